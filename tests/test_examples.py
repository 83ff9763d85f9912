"""Each lesson runs as a script and in a kernel, gives the answer that the course states, and has its solutions."""

import ast
import os
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest

import hexembed as hx

ROOT = Path(__file__).parents[1]
LESSONS = sorted((ROOT / "examples").glob("plot_[0-9][0-9]_*.py"))
COURSE = (ROOT / "docs" / "examples.md").read_text(encoding="utf-8")
SOLUTIONS = (ROOT / "examples" / "solutions.md").read_text(encoding="utf-8").split("\n## Lesson ")
CODE_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"\d+(?:\.\d+)?%?")

each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.stem)


def number_of(lesson):
    return LESSONS.index(lesson) + 1


def answer_to(lesson):
    """The course's words on a lesson, without the numbers of equations and theorems."""
    (answer,) = re.findall(rf"\(\.\./examples/{lesson.name}\) \| (.*) \|", COURSE)
    return re.sub(r"\(\d+\)|(Theorem|Proposition|Table|Section) \d", "", answer)


def is_in_order_among(quoted, printed):
    remaining = iter(printed)
    return all(number in remaining for number in quoted)


@pytest.mark.slow
@each_lesson
def test_a_lesson_as_a_script_and_then_its_solutions(lesson, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("Agg")
    monkeypatch.setattr(plt, "show", plt.close)
    variables = runpy.run_path(str(lesson), run_name="__main__")
    printed = capsys.readouterr().out
    assert is_in_order_among(NUMBER.findall(answer_to(lesson)), NUMBER.findall(printed)), printed
    check_claims = globals()[lesson.stem.split("_", 2)[2]]
    check_claims(SimpleNamespace(**variables))
    assert not list(tmp_path.iterdir())

    solutions = SOLUTIONS[number_of(lesson)]
    exec(compile("\n".join(CODE_BLOCK.findall(solutions)), "solutions.md", "exec"), variables)

    # Elsewhere, a share or a decimal in the text is one that the code holds or prints.
    source = lesson.read_text(encoding="utf-8")
    tree = ast.parse(source)
    text = [ast.get_docstring(tree), *re.findall(r"# .*", source), CODE_BLOCK.sub("", solutions)]
    code = [*map(ast.unparse, tree.body[1:]), *CODE_BLOCK.findall(solutions), printed, capsys.readouterr().out]
    assert {number for number in NUMBER.findall(" ".join(text)) if not number.isdigit()} <= set(
        NUMBER.findall(" ".join(code))
    )


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    from jupyter_client.manager import run_kernel

    folder = tmp_path_factory.mktemp("notebook")
    environment = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    with run_kernel(cwd=folder, env=environment | {"PYTHONPATH": str(ROOT), "IPYTHONDIR": str(folder)}) as kernel:
        yield kernel


@pytest.mark.slow
@each_lesson
def test_a_lesson_cell_by_cell_in_a_real_kernel_shows_its_figures(lesson, kernel):
    source, messages = lesson.read_text(encoding="utf-8"), []
    for cell in ["%reset -f", *source.split("\n# %%\n")]:
        reply = kernel.execute_interactive(cell, output_hook=messages.append, timeout=300)["content"]
        assert reply["status"] == "ok", reply
    outputs = [message["content"] for message in messages]
    assert sum("image/png" in output.get("data", ()) for output in outputs) == source.count("plt.show()") > 0
    assert not [output["text"] for output in outputs if output.get("name") == "stderr" and "Warning" in output["text"]]


@each_lesson
def test_a_lesson_is_one_question_in_public_names_with_solved_exercises(lesson):
    source, number = lesson.read_text(encoding="utf-8"), number_of(lesson)
    tree = ast.parse(source)
    attributes = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    assert {node.attr for node in attributes if ast.unparse(node.value) == "hx"} <= set(hx.__all__)
    assert not any(node.attr.startswith("_") for node in attributes)

    question = ast.get_docstring(tree).splitlines()[0]
    assert lesson.name.startswith(f"plot_{number:02}_")
    assert re.fullmatch(rf"{number}\. .*\?", question)
    assert f"[{question}](../examples/{lesson.name})" in COURSE

    exercises = re.findall(r"^# (\d)\. ", source.partition("\n# Exercises\n")[2], re.MULTILINE)
    assert SOLUTIONS[number].startswith(f"{number}\n")
    assert re.findall(r"^\*\*(\d)\.\*\* ", SOLUTIONS[number], re.MULTILINE) == exercises != []


@pytest.mark.parametrize("lesson", LESSONS[:2], ids=lambda lesson: lesson.stem)
def test_the_solvers_from_scratch_take_only_the_data_from_the_library(lesson):
    solver, _ = lesson.read_text(encoding="utf-8").split("# The library finds the same optimum")
    assert re.findall(r"hx\.\w+", solver) == ["hx.load_animals"]


# What each lesson says in words, held to its variables by the function of its name.


def paper_in_cvxpy(result):
    assert result.optimum == pytest.approx(result.solution.objective, rel=1e-4)
    assert (result.on_grid > 0).any(axis=0).all()
    assert not result.graph.violations(result.on_grid > 0).any()


def section_5_in_numpy(result):
    assert result.objectives[-1] == pytest.approx(result.solution.objective, rel=1e-4)
    assert 1 < result.B.shape[1] == result.solution.rank
    assert (np.diff(result.objectives) < 0).all()


def nested_balls(result):
    assert result.model.rank == 2
    assert (result.model.gamma > 0).all()
    assert (result.model.predict(result.data.X) == result.data.Y).mean() > 0.99
    assert result.reach <= result.radius[result.cat]
    assert hx.verify(result.model, result.graph)


def no_inference(result):
    assert not result.changed["With constraints"].any()
    assert (result.scores > 0).any(axis=0).all()  # an empty ball would obey its rules for nothing
    assert (result.worst[result.margins < 0.5] > 0.1).all()
    assert (result.worst[result.margins >= 1] < 1e-9).all()


def paper_setting(result):
    assert result.n_proved == len(result.alphas)
    assert list(result.useful) == [0.7, 1, 1.4, 2]


def depth(result):
    paper, tangent = result.families
    radii = result.radii[paper][3]
    assert len(radii) == 5
    assert (radii[:-1] >= 2 * radii[1:]).all()
    assert np.diff(np.log(result.objectives[paper][1:5])) == pytest.approx(np.log(4), abs=0.15)
    assert max(result.errors[paper][:4] + result.errors[tangent]) == 0 < min(result.errors[paper][4:])
    assert result.objectives[paper][-1] > 100 * result.objectives[tangent][-1]


def feasible_regions(result):
    # A tangent region is a quarter disc of radius 1/√2 in a triangle of area 1/2.
    assert result.share[result.tangent] == pytest.approx(np.pi / 4, abs=0.005)
    assert all((result.exact[residual < 0] < 1e-12).all() for residual in result.residual.values())


def own_condition(result):
    assert result.proved
    assert "Nesting(p=2, q=2)" in str(result.proved)
    assert not result.prove(result.Nesting(0, 0), result.graph)
    assert result.counterexample.model.predict([[result.counterexample.point]]).tolist() == [[1, 0]]
    assert (result.sound == ((result.p - 1) * (result.q - 1) >= 1)).all()


def rank(result):
    optimum = result.truth.objective
    assert result.objectives[0] > 1.2 * optimum
    assert result.objectives[result.certified] == pytest.approx(optimum, rel=1e-3)
    assert max(solution.lower_bound for solution in result.solutions) <= optimum
    assert result.needed[0] > result.needed[-1]


def local_minimum(result):
    assert np.abs(result.in_theta @ result.stuck).max() < 1e-4
    assert result.eigenvalues[0] < -1
    assert result.at_stuck > 3 * result.at_freed
    assert result.rank == 1


def duality(result):
    assert np.sum(result.of_Z < 1e-4) == result.model.rank
    assert result.duals.w[result.m < -0.01].max() < 1e-4 < 1 - 1e-4 < result.duals.w[result.m > 0.01].min()
    assert 0 <= float(result.upper) - float(result.lower) < 1e-5 * result.solution.objective
    assert result.low_rank.history[0].gap > 100 * result.tol > 100 * result.low_rank.gap


def overfitting(result):
    free, constrained = result.models.values()
    assert all((model.predict(result.X) == result.Y).all() for model in (free, constrained))
    assert free.gamma.min() > constrained.gamma.max()
    assert free.centers.std(axis=0).sum() < constrained.centers.std(axis=0).sum()
    errors = result.wrong["without constraints"]
    assert errors[result.lengths == 5].mean() > 5 * errors[result.lengths == 160].mean()


def limits_of_balls(result):
    in_pieces, with_product, with_gaps, with_clause = result.errors
    assert min(in_pieces, with_gaps) > 0.05 > 0.02 > max(with_product, with_clause)
    assert result.blank[2] > 0.03
    assert result.blank[3] == 0


def thresholding_vs_crf(result):
    inferred, signs, thresholded, decoded = result.shares.values()
    assert inferred[0] > decoded[0] > thresholded[0] > 0.5
    assert inferred[3] == thresholded[3] == decoded[3] == 0
    assert signs[3] > 0.9
    assert thresholded[1] > 2 * thresholded[2]
