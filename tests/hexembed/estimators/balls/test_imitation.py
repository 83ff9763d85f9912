"""Balls that are written down."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from hexembed import HexClassifier, LabelGraph, PaperConstraints, Problem, Status, TangentConstraints, verify
from hexembed.estimators.balls.imitation import solve_for_paths
from hexmodel.losses import as_loss
from tests.fixtures.own_method import Halves, SquaredHinge


def exclusive_forest(parents):
    tree = LabelGraph(range(len(parents)), implies=[(k, int(p)) for k, p in enumerate(parents) if p >= 0])
    return tree.with_sibling_exclusions(np.zeros((1, len(parents))))


def written_down(graph, constraints, loss="smooth_hinge"):
    return solve_for_paths(graph, as_loss(loss, graph), constraints, fit_intercept=True, tol=1e-9)


@pytest.mark.parametrize(
    "constraints", [TangentConstraints(), TangentConstraints(margin=9), PaperConstraints(), Halves()]
)
@settings(max_examples=15)
@given(seed=st.integers(0, 10**6))
def test_a_path_is_repeated_and_two_keep_what_they_share(constraints, seed):
    rng = np.random.default_rng(seed)
    n_inner = rng.integers(6)
    graph = exclusive_forest([rng.integers(-1, min(k, n_inner)) for k in range(rng.integers(1, 90))])
    model = written_down(graph, constraints).model
    assert verify(model, graph, margin=constraints.margin)
    assert (constraints.rows(graph).residuals(model.centers, model.gamma) < 0).all()
    paths = graph.close(np.eye(len(graph) + 1, len(graph)))
    assert_array_equal(model.predict(paths), paths)
    others = rng.permutation(paths)
    on_one_path = ~graph.violations(paths | others)[:, None]
    assert_array_equal(model.predict(paths | others), np.where(on_one_path, paths | others, paths & others))


@pytest.mark.parametrize("loss", ["hinge", "logistic", "separation_ranking", "structured_hinge", SquaredHinge()])
def test_the_objective_is_that_of_the_stated_problem(loss):
    graph = exclusive_forest([-1, -1, 0, 0, 2])
    solution = written_down(graph, PaperConstraints(), loss)
    paths = graph.close(np.eye(6, 5))
    problem = Problem(paths, paths, graph, loss=loss, regularization=1e-300, fit_intercept=True)
    assert solution.objective == pytest.approx(problem.objective(solution.model), rel=1e-9, abs=1e-200)
    assert (solution.status, solution.lower_bound) == (Status.OPTIMAL, 0)


@pytest.mark.parametrize("constraints", [TangentConstraints(), TangentConstraints(margin=9)])
@settings(max_examples=10)
@given(seed=st.integers(0, 10**6))
def test_in_a_deep_forest_a_path_is_repeated_and_two_reach_no_leaf(constraints, seed):
    rng = np.random.default_rng(seed)
    spine = range(-1, rng.integers(20, 60))
    twigs = [rng.integers(-1, len(spine) + k) for k in range(80)]
    graph = exclusive_forest([*spine, *twigs, *[rng.choice(spine)] * rng.integers(50)])
    model = written_down(graph, constraints).model
    assert verify(model, graph, margin=constraints.margin)
    paths = graph.close(np.eye(len(graph) + 1, len(graph)))
    assert_array_equal(model.predict(paths), paths)
    pairs = paths | rng.permutation(paths)
    assert not model.predict(pairs[graph.violations(pairs)])[:, paths.sum(axis=0) == 1].any()


@pytest.mark.slow
@pytest.mark.parametrize("depth", [12, 13, 14, 60, 200])
def test_no_tree_is_too_deep_to_be_written_down(depth):
    graph = exclusive_forest([2 * (k // 2) - 2 if k > 1 else -1 for k in range(2 * depth)])
    Y = graph.close(np.eye(2 * depth)[[*range(1, 2 * depth, 2), -2]])
    graph, X = graph.with_exactly_one(Y), 10.0 * Y
    clf = HexClassifier(graph, estimator=LogisticRegression(), multiclass=depth > 14).fit(X, Y)
    assert (clf.regularization_, clf.n_iter_, clf.solution_.gap) == (0, 1, 0)
    assert verify(clf.model_, graph)
    assert_array_equal(clf.model_.predict(Y), Y)


def test_the_rank_does_not_grow_with_the_labels():
    graph = exclusive_forest([-1] * 12 + [k // 12 for k in range(144 + 1728)])
    assert written_down(graph, TangentConstraints()).rank == 3 * 12


@pytest.mark.parametrize(("depth", "constraints"), [(20, PaperConstraints()), (3, PaperConstraints(alpha=50))])
def test_where_they_cannot_be_written_down_the_solver_takes_over(depth, constraints):
    graph = exclusive_forest(range(-1, depth - 1))
    assert written_down(graph, constraints) is None
    X = np.eye(2).repeat(10, axis=0)
    clf = HexClassifier(graph, estimator=LinearSVC(), constraints=constraints, tol=0.5, tighten=0)
    assert clf.fit(X, 10 * [0] + 10 * [1]).regularization_ == 1
    assert verify(clf.model_, graph)


@pytest.mark.parametrize("rules", ["with_exactly_one", "with_sibling_exclusions", None])
def test_no_rare_leaf_is_lost(rules):
    leaves = 2 * [f"{k % 3} > {k % 12} > {k}" for k in range(120)]
    tree = LabelGraph.from_paths(leaves)
    Y = tree.close(tree.encode(leaves))
    graph = getattr(tree, rules)(Y) if rules else tree
    X = 3 * np.tile(np.eye(120), (2, 1))
    heard = []
    clf = HexClassifier(graph, estimator=LinearSVC(), callback=heard.append).fit(X, Y)
    assert_array_equal(clf.predict(X), Y)
    assert_array_equal(clf.model_.predict(Y), Y)
    assert (clf.regularization_, clf.solution_.gap, tuple(heard)) == (0, 0, clf.solution_.history)
