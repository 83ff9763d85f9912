"""A third solver, CSDP, reads the exported problem and agrees."""

import os
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import exact
from exact import export
from hexembed import (
    InputError,
    LabelGraph,
    Margins,
    PaperConstraints,
    Problem,
    ProblemTooLargeError,
    ScoreModel,
    repair,
    verify,
)
from tests.problems import CONSTRAINTS, Midpoint, small_problem, with_constant_labels

#: CSDP fell short of its own 1e-8, as it may where a constant label leaves γ unbounded. We measure its answer anyway.
PARTIAL_SUCCESS = 3


@pytest.fixture
def csdp(tmp_path):
    """Solve a problem with CSDP. Return its optimal value, and its θ and γ as a model."""
    if shutil.which("csdp") is None:
        (pytest.fail if os.environ.get("HEXEMBED_NEEDS_CSDP") else pytest.skip)("csdp is absent; install coinor-csdp")

    def solve(problem):
        exact.write_sdpa(problem, tmp_path / "problem.dat-s")
        run = subprocess.run(["csdp", "problem.dat-s", "answer.txt"], cwd=tmp_path, check=False, capture_output=True)
        assert run.returncode in (0, PARTIAL_SUCCESS), run.stdout
        y = np.loadtxt(tmp_path / "answer.txt", max_rows=1)
        header = (tmp_path / "problem.dat-s").read_text().splitlines()
        side, costs = int(header[3].split()[0]), np.array(header[4].split(), dtype=float)
        gamma, upper, _ = np.split(y, np.cumsum([len(problem.graph), side * (side + 1) // 2]))
        theta = np.zeros((side, side))
        theta[np.triu_indices(side)] = theta.T[np.triu_indices(side)] = upper
        options = {"fit_intercept": problem.fit_intercept, "label_features": problem.label_features}
        return costs @ y, ScoreModel.from_theta(theta, gamma, **options)

    return solve


def assert_agrees(csdp, problem):
    truth = exact.solve(problem)
    value, model = csdp(problem)
    assert truth.rank > 0
    assert value == pytest.approx(truth.objective, rel=1e-5)
    if problem.constraints is not None:
        model = repair(model, problem.graph, problem.constraints)
        assert verify(model, problem.graph, margin=problem.constraints.margin)
    assert truth.lower_bound <= problem.objective(model) <= truth.objective * (1 + 1e-5)


@pytest.mark.parametrize("loss", ["hinge", "structured_hinge"])
@pytest.mark.parametrize("constraints", [*CONSTRAINTS.values(), Midpoint(margin=0.5)], ids=str)
def test_csdp_agrees_and_its_answer_comes_back_proved(csdp, loss, constraints):
    assert_agrees(csdp, small_problem(n_samples=20, n_features=3, loss=loss, constraints=constraints))


@pytest.mark.parametrize("loss", ["hinge", "structured_hinge"])
def test_with_every_option(csdp, loss):
    rng = np.random.default_rng(0)
    X, Y, graph = with_constant_labels(small_problem(n_samples=20, n_features=3))
    graph = LabelGraph([*graph.labels, "unknown"], implies=graph.implies, excludes=graph.excludes)
    Y = np.column_stack([np.where(rng.random(Y.shape) < 0.2, np.nan, Y), np.full(len(Y), np.nan)])
    options = {"sample_weight": rng.integers(3, size=len(Y)) / 3, "label_features": rng.normal(size=(len(graph), 5))}
    assert_agrees(csdp, Problem(X, Y, graph, loss=loss, regularization=0.3, fit_intercept=True, **options))


@pytest.mark.parametrize("loss", ["hinge", "structured_hinge"])
def test_with_margins_by_label_and_by_side(csdp, loss):
    margins = Margins(true=[3, 0, 1, 0.4], false=[0.5, 2, 0, 1])
    options = {"loss_margin": margins, "constraints": PaperConstraints(margin=Margins(true=0.2, false=[0, 1, 0.1, 0]))}
    assert_agrees(csdp, small_problem(n_samples=20, n_features=3, n_labels=4, loss=loss, **options))


def test_a_file_that_can_be_worked_by_hand(tmp_path):
    # y = (γ, P, A, Q, t). With x = 2 the hinge is t ≥ 0 and t ≥ 1 − (γ − 4P + 4A − Q).
    exact.write_sdpa(Problem([[2]], [[1]], LabelGraph(["a"]), regularization=3), tmp_path / "file")
    lines = (tmp_path / "file").read_text().splitlines()[1:]
    assert lines[:4] == ["5", "2", "2 -2", "0.0 3.0 0.0 3.0 1.0"]
    assert lines[4:8] == ["2 1 1 1 1", "3 1 1 2 1", "4 1 2 2 1", "5 2 1 1 1.0"]
    assert lines[8:] == [f"{k} 2 2 2 {value}" for k, value in enumerate([1.0, 1.0, -4.0, 4.0, -1.0, 1.0])]


def test_refusals(tmp_path, monkeypatch):
    problem = small_problem()
    with pytest.raises(InputError, match="not logistic"):
        exact.write_sdpa(replace(problem, loss="logistic"), tmp_path / "file")
    with pytest.raises(InputError, match="Cannot write"):
        exact.write_sdpa(problem, tmp_path / "absent" / "file")
    with pytest.raises(InputError, match="path of a file"):
        exact.write_sdpa(problem, None)
    monkeypatch.setattr(export, "MAX_COEFFICIENTS", 100)
    with pytest.raises(ProblemTooLargeError, match="more than 100 entries"):
        exact.write_sdpa(problem, tmp_path / "file")
    assert not list(tmp_path.iterdir())
