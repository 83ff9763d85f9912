"""Equation (2) as a loss of the balls."""

from dataclasses import replace
from functools import cache

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from hexembed import HexClassifier, InputError, LabelGraph, Problem, Status, exact, map_inference, scalable
from hexmodel.certificate.dual import balance
from hexmodel.graph import toy_graphs
from hexmodel.inference import legal_sets
from hexmodel.problem import program_of
from tests.problems import CONSTRAINTS, PETS, generators, random_model, small_problem, with_constant_labels


@cache
def example(kind, constraints):
    rng = np.random.default_rng(1)
    plain = small_problem(3, n_samples=30)
    X, Y, graph = plain.X, plain.Y.astype(float), plain.graph
    options = {}
    if kind == "clauses":
        graph = toy_graphs.random_graph_with_clauses(6, rng)
        X, Y = toy_graphs.sample_rows(graph, 30, 4, rng, noise=1)
    elif kind == "one path":
        graph = toy_graphs.tree(2, 2)
        Y = graph.close(np.eye(6)[2 + np.arange(30) % 4])
        X, graph = Y[:, 2:] + rng.normal(size=(30, 4)), graph.with_exactly_one(Y)
    elif kind == "constant labels":
        X, Y, graph = with_constant_labels(small_problem(1, n_labels=4, n_samples=30))
    elif kind == "weights":
        Y[0] = np.nan
        options = {"sample_weight": rng.integers(4, size=30), "label_features": rng.normal(size=(6, 7))}
    return Problem(X, Y, graph, loss="crf", constraints=CONSTRAINTS[constraints], fit_intercept=True, **options)


KINDS = ["plain", "clauses", "one path", "constant labels", "weights"]
truth_of = cache(exact.solve)


@given(generators)
def test_the_objective_is_that_of_enumeration(rng):
    graph = toy_graphs.random_graph_with_clauses(6, rng)
    X, Y = toy_graphs.sample_rows(graph, 5, 2, rng)
    model = random_model(graph, rng, spread=0.3)
    scores = model.scores(X)
    expected = logsumexp(scores @ legal_sets(graph).T, axis=1).sum() - np.vdot(scores, Y) + model.trace()
    assert Problem(X, Y, graph, loss="crf").objective(model) == pytest.approx(expected)


@pytest.mark.parametrize("constraints", CONSTRAINTS)
@pytest.mark.parametrize("kind", KINDS)
def test_both_solvers_certify_one_optimum(kind, constraints):
    problem = example(kind, constraints)
    truth, fast = truth_of(problem), scalable.solve(problem, tol=1e-5)
    assert truth.status is fast.status is Status.OPTIMAL
    assert truth.rank > 0
    assert max(truth.lower_bound, fast.lower_bound) <= min(truth.objective, fast.objective)
    assert all(progress.lower_bound <= truth.objective for progress in fast.history)


@given(st.sampled_from(KINDS), st.sampled_from(["paper", "none"]), generators, st.sampled_from([0.1, 3, 300]))
def test_any_duals_balance_into_a_distribution_and_a_valid_bound(kind, constraints, rng, scale):
    problem = example(kind, constraints)
    program = program_of(problem)
    circuit = program.loss.circuit
    blocks = program.blocks.map(lambda b: program.loss.smoothed(b, scale * rng.normal(size=b.signs.shape), 1).block)
    dual = balance(program, blocks, scale * rng.normal(size=len(program.rows)))
    (block,) = dual.blocks.parts
    flows = block.flows
    inflows = circuit.factors[:, circuit.n_labels :].T @ flows
    inflows[-1] = 1
    assert min(flows.min(), dual.z.min(initial=0)) >= 0
    assert_allclose(circuit.owners @ flows, inflows, atol=1e-13)
    assert_allclose(block.weights @ (block.signs * block.duals), program.rows.G.T @ dual.z, atol=1e-10)
    assert 0 <= dual.bound(dual.floor(rng)) <= truth_of(problem).objective


def test_with_no_rules_it_is_the_logistic_loss():
    problem = small_problem(loss="crf", constraints=None)
    problem = replace(problem, graph=LabelGraph(range(6)))
    expected = exact.solve(replace(problem, loss="logistic")).objective
    assert scalable.solve(problem, tol=1e-5).objective == pytest.approx(expected, rel=1e-5)


def test_the_bundle_method_and_dask_reach_it_too():
    problem = example("plain", "tangent")
    chunked = replace(problem, X=da.from_array(problem.X, 16), Y=da.from_array(problem.Y, 16))
    for solution in scalable.solve(problem, method="bundle"), scalable.solve(chunked):
        assert solution.objective == pytest.approx(truth_of(problem).objective, rel=1e-3)


def test_a_partly_unknown_row_is_refused():
    with pytest.raises(InputError, match=r"1 row with some unknown.*CRFClassifier"):
        Problem([[0], [1]], [[np.nan, 1, 0], [0, 0, 1]], PETS, loss="crf")


def test_an_unconstrained_classifier_predicts_by_inference():
    problem = example("plain", "none")
    clf = HexClassifier(problem.graph, loss="crf", constraints=None).fit(problem.X, problem.Y)
    assert_array_equal(clf.predict(problem.X), map_inference(clf.decision_function(problem.X), problem.graph))
