"""Each example runs, saves its figure, and gives the answer that the gallery states."""

import ast
import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest

import hexembed as hx

ROOT = Path(__file__).parents[1]
SCRIPTS = sorted((ROOT / "examples").glob("plot_*.py"))
GALLERY = " ".join((ROOT / "docs" / "examples.md").read_text(encoding="utf-8").split())


@pytest.fixture(autouse=True)
def no_windows():
    plt.switch_backend("Agg")
    yield
    plt.close("all")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run an example, and return its variables with what it printed."""

    def run(name):
        script, picture = str(ROOT / "examples" / f"plot_{name}.py"), tmp_path / "figure.png"
        monkeypatch.setattr(sys, "argv", [script, str(picture)])
        variables = runpy.run_path(script, run_name="__main__")
        printed = capsys.readouterr().out
        assert plt.imread(picture).std() > 0.05
        assert 1 <= len(printed.splitlines()) <= 2
        return SimpleNamespace(**variables, printed=printed)

    return run


def test_nested_balls(run):
    result = run("nested_balls")
    assert result.model.rank == 2
    assert (result.model.gamma > 0).all()
    assert (result.model.predict(result.data.X) == result.data.Y).mean() > 0.99
    assert result.reach <= result.radius[result.cat]
    assert "\nproved: 13 rules" in result.printed


def test_no_inference(run):
    result = run("no_inference")
    assert result.problem.constraints == hx.PaperConstraints()
    assert f"they differ on {result.changed['Without constraints'].mean():.0%} of the grid" in GALLERY
    assert "With constraints, inference changes the prediction at 0 of 90,000" in result.printed
    assert (result.scores > 0).any(axis=0).all()


@pytest.mark.slow
def test_structured_hinge(run):
    result = run("structured_hinge")
    assert type(result.problem.constraints) is hx.PaperConstraints
    assert (result.worst[result.margins < 0.5] > 0.1).all()
    assert (result.worst[result.margins >= 1] < 1e-9).all()
    assert f"by up to {result.worst[0]:.2f}" in result.printed


@pytest.mark.slow
def test_paper_setting(run):
    result = run("paper_setting")
    assert "9 of 9 models are proved at δ = 1, and the objective is lowest at α = 1.4." in result.printed
    assert list(result.useful) == [0.7, 1, 1.4, 2]


@pytest.mark.slow
def test_depth(run):
    result = run("depth")
    paper, tangent = result.families
    radii = result.radii[paper][3]
    assert len(radii) == 5
    assert (radii[:-1] >= 2 * radii[1:]).all()
    assert np.diff(np.log(result.objectives[paper][1:5])) == pytest.approx(np.log(4), abs=0.15)
    assert max(result.errors[paper][:4] + result.errors[tangent]) == 0 < min(result.errors[paper][4:])
    assert result.objectives[paper][-1] > 100 * result.objectives[tangent][-1]


@pytest.mark.slow
def test_thresholding_vs_crf(run):
    result = run("thresholding_vs_crf")
    inferred, signs, thresholded, decoded = result.shares.values()
    assert inferred[0] > decoded[0] > thresholded[0] > 0.5
    assert inferred[3] == thresholded[3] == decoded[3] == 0
    assert signs[3] > 0.9
    assert f"gets {inferred[0]:.0%} of the other half right" in GALLERY
    assert f"get {thresholded[0]:.0%} right" in GALLERY
    assert thresholded[1] > 2 * thresholded[2]


def test_limits_of_balls(run):
    result = run("limits_of_balls")
    in_pieces, with_product, with_gaps, with_clause = result.errors
    assert min(in_pieces, with_gaps) > 0.05 > 0.02 > max(with_product, with_clause)
    assert result.blank[2] > 0.03
    assert result.blank[3] == 0


def test_rank_vs_exact(run):
    result = run("rank_vs_exact")
    optimum = result.truth.objective
    assert result.objectives[0] > 1.2 * optimum
    assert result.objectives[result.certified] == pytest.approx(optimum, rel=1e-3)
    assert max(solution.lower_bound for solution in result.solutions) <= optimum
    assert "31 × 31 and has rank 5" in result.printed
    assert "Rank 5 is the first certified" in result.printed


def test_regularization_vs_rank(run):
    result = run("regularization_vs_rank")
    assert (result.ranks[0], max(result.ranks), result.ranks[-1]) == (6, 7, 1)
    assert (np.diff([model.trace() for model in result.models]) < 0).all()
    assert f"{result.ranks}, of a possible 79" in result.printed


def test_feasible_regions(run):
    # The tangent regions are quarter discs of radius 1/√2 in a triangle of area 1/2: π/4. The paper's
    # implication is a sector of the ellipse 3u² + v² = 1, of area π/(12√3).
    result = run("feasible_regions")
    assert f"Implication: the paper allows {np.pi / 6 / 3**0.5:.0%} of the exact region" in result.printed
    assert result.printed.count(f"the tangent {np.pi / 4:.0%}") == 2
    assert all((result.exact[residual < 0] < 1e-12).all() for residual in result.residual.values())


def test_closing_gap(run):
    result = run("closing_gap")
    assert result.solution.history[0].gap > 100 * result.tol > 100 * result.solution.gap
    assert max(result.lower) <= min(result.upper)
    assert "the status is optimal" in result.printed


def test_duality(run):
    result = run("duality")
    assert "θ has rank 2, and Z + λI has 2 zero eigenvalues" in result.printed
    assert result.duals.w[result.m < -0.01].max() < 1e-4 < 1 - 1e-4 < result.duals.w[result.m > 0.01].min()
    assert 0 <= float(result.upper) - float(result.lower) < 1e-5 * result.solution.objective


@pytest.mark.parametrize("arguments", [[], ["-f", "kernel.json"], ["--f=kernel.json"]], ids=str)
def test_without_a_path_the_figure_is_shown_as_in_a_notebook(monkeypatch, tmp_path, arguments):
    monkeypatch.chdir(tmp_path)
    shown, script = [], str(ROOT / "examples" / "plot_closing_gap.py")
    monkeypatch.setattr(sys, "argv", [script, *arguments])
    monkeypatch.setattr(plt, "show", lambda: shown.append(plt.gcf()))
    figure = runpy.run_path(script, run_name="__main__")["figure"]
    assert shown == [figure]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_each_example_is_one_tested_question_in_public_names(script):
    source, name = script.read_text(encoding="utf-8"), script.stem.removeprefix("plot_")
    tree = ast.parse(source)
    attributes = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    assert {node.attr for node in attributes if ast.unparse(node.value) == "hx"} <= set(hx.__all__)
    assert not any(node.attr.startswith("_") for node in attributes)
    assert ast.get_docstring(tree).splitlines()[0].endswith("?")
    code, exercises = source.split("\n# Exercises\n")
    assert len(code.splitlines()) <= 50
    assert (
        code.splitlines()[-4:] == SCRIPTS[0].read_text(encoding="utf-8").split("\n# Exercises\n")[0].splitlines()[-4:]
    )
    assert re.fullmatch(r"# 1\. .+\n(#    .+\n)*# 2\. .+\n(#    .+\n)*", exercises)
    assert f"test_{name}" in globals()
    assert f"figures/{name}.png" in (ROOT / "docs" / "examples.md").read_text(encoding="utf-8")
    assert (ROOT / "docs" / "figures" / f"{name}.png").stat().st_size < 100_000
