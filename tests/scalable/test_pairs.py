"""Groups with too many pairs to list. The limit is lowered here, so that the listed program can be solved beside it."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hexembed import (
    ConvergenceWarning,
    HexClassifier,
    LabelGraph,
    PaperConstraints,
    Problem,
    TangentConstraints,
    scalable,
    tighten,
    verify,
    write_certificate,
)
from hexmodel.constraints.repair import nearest_pairs
from hexmodel.problem import lean_program_of, program_of
from scalable.settings import Accelerations
from validation import checker

LEAVES = range(2, 42)
GRAPH = LabelGraph(range(42), implies=[(k, 0) for k in LEAVES], excludes=[LEAVES, (0, 1)])


@pytest.fixture
def unlisted(monkeypatch):
    # The default keeps more pairs than these 40 leaves have.
    monkeypatch.setattr("scalable.search.ACCELERATIONS", Accelerations(kept_per_label=4))
    return lambda: monkeypatch.setattr("hexmodel.graph.rivals.MAX_LISTED_PAIRS", 100)


def rows(n_used=40):
    rng = np.random.default_rng(0)
    leaves = 2 + np.arange(80) % n_used
    X = rng.normal(size=(42, 4))[leaves] + 0.1 * rng.normal(size=(80, 4))
    return X, GRAPH.close(np.eye(42)[leaves])


@pytest.mark.parametrize(
    ("constraints", "n_used"),
    [(TangentConstraints(beta=2), 40), (PaperConstraints(), 30), (TangentConstraints(margin=50), 1)],
)
def test_the_tight_pairs_alone_give_the_optimum_of_all(constraints, n_used, unlisted):
    listed = Problem(*rows(n_used), GRAPH, loss="smooth_hinge", constraints=constraints, fit_intercept=True)
    truth = scalable.solve(listed, tol=1e-2)
    unlisted()
    solution = scalable.solve(replace(listed), tol=1e-2)
    assert solution.lower_bound <= truth.objective
    assert truth.lower_bound <= solution.objective
    assert len(solution.certificate.z) < len(truth.certificate.z) * 2 / 3
    assert program_of(listed).rows.residuals(solution.model.centers, solution.model.gamma).max() <= 0


@pytest.mark.slow
def test_pairs_that_come_and_go_do_not_keep_the_hinge_from_its_optimum():
    n_labels = 460
    y = np.arange(2 * n_labels) % n_labels
    X = np.random.default_rng(0).normal(size=(n_labels, 30))[y]
    graph = LabelGraph(range(n_labels), excludes=[range(n_labels)])
    options = {"constraints": TangentConstraints(), "regularization": 0.05, "fit_intercept": True}
    solution = scalable.solve(Problem(X, np.eye(n_labels)[y], graph, loss="hinge", **options), tol=0.01, max_iter=3000)
    assert solution.gap <= 0.01
    assert len(solution.certificate.z) < len(graph.excludes) / 4


def test_tightening_leaves_the_groups_out_and_keeps_the_solution_feasible(unlisted):
    unlisted()
    problem = Problem(*rows(), GRAPH, loss="smooth_hinge", regularization=0.1)
    solution = scalable.solve(problem, tol=0.05)
    tighter = pickle.loads(pickle.dumps(tighten(problem, solution)))
    assert len(tighter.constraints.beta) == len(lean_program_of(tighter).rows) == 41
    assert len(program_of(tighter).rows) == 41 + 780
    assert program_of(tighter).rows.residuals(solution.model.centers, solution.model.gamma).max() <= 0
    assert scalable.solve(tighter, tol=0.01, warm_start=solution).objective < solution.objective


@pytest.mark.slow
def test_the_checker_proves_the_bound_under_every_pair(unlisted, tmp_path):
    unlisted()
    problem = Problem(*rows(), GRAPH, loss="smooth_hinge", regularization=0.1)
    problem = tighten(problem, scalable.solve(problem, tol=0.05))
    solution = scalable.solve(problem, tol=0.05)
    write_certificate(problem, solution, tmp_path / "certificate.json")
    lower, _ = checker.check((tmp_path / "certificate.json").read_text())
    assert float(lower) == pytest.approx(solution.lower_bound, rel=1e-6)


@pytest.mark.slow
def test_a_group_whose_pairs_cannot_be_written_out_is_trained():
    graph = LabelGraph(range(6000), excludes=[range(6000)])
    with pytest.warns(ConvergenceWarning):
        classifier = HexClassifier(graph, max_iter=5).fit(np.eye(50), np.eye(50, 6000))
    assert verify(classifier.model_, graph)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 12), st.integers(1, 4))
def test_each_label_gets_its_tightest_pairs(seed, size, count):
    rng = np.random.default_rng(seed)
    centers = rng.normal(size=(15, 3))
    first, second = rng.normal(size=(2, 15))
    group = np.sort(rng.choice(15, size, replace=False))

    def room(pair):
        i, j = pair
        return np.sum((centers[i] - centers[j]) ** 2) - first[i] - second[j]

    own = (sorted((tuple(sorted((i, j))) for j in group if j != i), key=room)[:count] for i in group)
    assert set(map(tuple, nearest_pairs(centers, [group], first, second, count))) == set().union(*own)
