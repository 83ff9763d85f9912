"""The low-rank solver against the ground truth."""

import itertools
import warnings
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import hexmodel.certificate.dual
import hexmodel.rows.blocks
import scalable.lbfgs
import scalable.preconditioner
from hexembed import ConvergenceWarning, Problem, Status, TangentConstraints, compare, exact, tighten, verify
from tests.problems import CONSTRAINTS, LOSSES, small_problem, with_constant_labels

CASES = list(itertools.product(LOSSES, CONSTRAINTS))


def assert_agree(problem, **options):
    truth, fast = exact.solve(problem), scalable.solve(problem, **{"tol": 1e-5} | options)
    assert truth.status is fast.status is Status.OPTIMAL
    assert truth.rank > 0
    assert abs(truth.objective - fast.objective) <= options.get("tol", 1e-5) * max(1, fast.objective, truth.objective)
    assert fast.lower_bound <= truth.objective
    assert truth.lower_bound <= fast.objective
    for solution in truth, fast:
        assert solution.objective == pytest.approx(problem.objective(solution.model), rel=1e-12)
        if problem.constraints is not None:
            assert verify(solution.model, problem.graph, margin=problem.constraints.margin)
    return truth, fast


@pytest.mark.parametrize(("loss", "constraints"), CASES)
def test_plain_trees(loss, constraints):
    seed = CASES.index((loss, constraints))
    assert_agree(small_problem(seed, max_parents=1, loss=loss, constraints=CONSTRAINTS[constraints]))


@pytest.mark.parametrize(("loss", "constraints"), CASES)
def test_dags_with_label_features_offset_weights_and_unknown_targets(loss, constraints):
    seed = CASES.index((loss, constraints))
    rng, problem = np.random.default_rng(seed), small_problem(seed, loss=loss, constraints=CONSTRAINTS[constraints])
    problem = replace(
        problem,
        X=sparse.csr_array(np.column_stack([problem.X, np.zeros(40)])),
        Y=np.where(rng.random((40, 6)) < 0.1, np.nan, problem.Y),
        label_features=rng.normal(size=(6, 5 + seed % 4)),
        fit_intercept=True,
        sample_weight=rng.integers(0, 4, 40),
    )
    assert_agree(problem)


@pytest.mark.parametrize(("loss", "constraints"), CASES)
def test_labels_that_are_always_or_never_true(loss, constraints):
    X, Y, graph = with_constant_labels(small_problem(1, n_labels=4))
    problem = Problem(X, Y, graph, loss=loss, constraints=CONSTRAINTS[constraints], regularization=0.5)
    for solution in assert_agree(problem):
        assert np.abs(solution.model.gamma).max() < 1e5
        if loss != "structured_hinge":  # whose unconstrained models predict by inference
            assert (solution.model.predict(X)[:, -3:] == [1, 0, 0]).all()


@pytest.mark.parametrize(("loss", "constraints"), CASES)
def test_the_bound_and_the_proof_survive_a_low_rank_or_an_early_stop(loss, constraints):
    problem = small_problem(5, loss=loss, constraints=CONSTRAINTS[constraints], fit_intercept=True, regularization=0.3)
    truth = exact.solve(problem)
    assert truth.rank > 1
    for limit in [{"rank": 1, "max_iter": 300}, {"max_iter": 1}, {"max_iter": 7}, {"max_iter": 25}]:
        with pytest.warns(ConvergenceWarning):
            fast = scalable.solve(problem, tol=1e-7, **limit)
        assert fast.lower_bound <= truth.objective
        assert truth.lower_bound <= fast.objective
        assert constraints == "none" or verify(fast.model, problem.graph, margin=problem.constraints.margin)


@pytest.fixture
def as_if_large(monkeypatch):
    """Take the paths of a large problem: blocks, compiled loops, a rough preconditioner, and Z by products only."""
    monkeypatch.setattr(hexmodel.certificate.dual, "DENSE_SIDE", 0)
    monkeypatch.setattr(scalable.preconditioner, "FULL_SPECTRUM", 0)
    monkeypatch.setattr(hexmodel.rows.blocks, "BLOCK_ENTRIES", 100)
    monkeypatch.setattr(hexmodel.rows.blocks, "COMPILED_FROM", 0)
    monkeypatch.setattr(scalable.lbfgs, "SINGLE_FROM", 0)
    monkeypatch.setattr(scalable.preconditioner, "MAX_BLOCK_ENTRIES", 0)


@pytest.mark.slow
@pytest.mark.usefixtures("as_if_large")
@pytest.mark.parametrize(
    ("loss", "n_samples"), [("hinge", 40), ("smooth_hinge", 90), ("separation_ranking", 90), ("structured_hinge", 40)]
)
def test_the_paths_of_a_large_problem(loss, n_samples):
    problem = small_problem(2, n_samples=n_samples, n_features=24, loss=loss, constraints=TangentConstraints())
    lone = sparse.csr_array((np.arange(1.0, 5), ([0, 0, 0, 7], range(4))), shape=(n_samples, 4))
    problem = replace(
        problem, X=sparse.hstack([sparse.csr_array(problem.X), lone]), sample_weight=np.arange(n_samples) % 3
    )
    truth, _ = assert_agree(problem, tol=1e-4)
    for rank in 1, 2:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            assert 0 < scalable.solve(problem, rank=rank, max_iter=300).lower_bound <= truth.objective


@pytest.mark.parametrize(
    ("loss", "constraints"),
    [("hinge", "paper"), ("hinge", "none"), ("structured_hinge", "tangent"), ("logistic", "paper")],
)
def test_the_bundle_method(loss, constraints):
    problem = small_problem(1, n_samples=25, n_labels=4, n_features=3, loss=loss, constraints=CONSTRAINTS[constraints])
    assert_agree(problem, method="bundle", tol=1e-4)


def test_tightening_never_raises_the_optimum():
    problem = small_problem(4, loss="smooth_hinge")
    solutions = [exact.solve(problem)]
    for _ in range(3):
        problem = tighten(problem, solutions[-1])
        solutions.append(assert_agree(problem, warm_start=solutions[-1])[0])
    for before, after in itertools.pairwise(solutions):
        assert after.lower_bound <= before.objective
    assert solutions[-1].objective < 0.99 * solutions[0].objective


@pytest.mark.parametrize("loss", LOSSES[:4])
def test_compare_reports_agreement_in_the_scores_that_are_determined(loss):
    report = compare(small_problem(4, loss=loss))
    assert report
    assert report.n_determined > 0
    assert report.score_difference < 0.05
    assert report.to_dict()["scalable"]["proved"] is True
    assert "The solvers agree." in str(report)


def test_compare_reports_disagreement():
    with pytest.warns(ConvergenceWarning, match="rank"):
        report = compare(small_problem(4, loss="logistic", constraints=None), rank=1)
    assert not report
    assert report.bounds_hold
    assert report.score_difference > 0.5
    assert "no promise" in str(report)
