"""The structured hinge's proximal step on the circuit, and the duals that it leaves."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from benchmarks.datasets import presence
from benchmarks.generated import documents, hierarchy
from hexembed import LabelGraph, Problem, ProblemTooLargeError, Status, exact, scalable
from hexmodel.certificate.dual import balance
from hexmodel.graph import toy_graphs
from hexmodel.inference import legal_sets
from hexmodel.losses import shortfalls, structured_hinge
from hexmodel.problem import program_of
from tests.problems import CONSTRAINTS, generators, small_problem

steps = st.sampled_from([0.01, 1.0, 30.0])


def random_problem(rng, *, unknown=0.2, constraints=None):
    graph = toy_graphs.random_graph_with_clauses(6, rng)
    Y = rng.choice(legal_sets(graph), 12)
    Y = np.where(rng.random(Y.shape) < unknown, np.nan, Y)
    X, weights = rng.normal(size=(12, 2)), rng.uniform(0.5, 2, 12)
    return Problem(X, Y, graph, loss="structured_hinge", constraints=constraints, sample_weight=weights)


def loss_and_block(problem):
    program = program_of(problem)
    (block,) = program.loss.with_first_duals(program.blocks, ()).parts
    return program.loss, block


@given(generators, steps)
def test_with_no_rules_its_steps_are_the_plain_hinges(rng, step):
    problem = replace(random_problem(rng), graph=LabelGraph(range(6)))
    structured, ours = loss_and_block(problem)
    plain, theirs = loss_and_block(replace(problem, loss="hinge"))
    for scores in 2 * rng.normal(size=(3, 12, 6)):
        found, expected = structured.smoothed(ours, scores, step), plain.smoothed(theirs, scores, step)
        ours, theirs = found.block, expected.block
        assert_allclose(found.losses, expected.losses, atol=1e-10)
        assert_allclose(ours.duals, theirs.duals, atol=1e-12)
        assert found.proximal_term == pytest.approx(expected.proximal_term, abs=1e-9)


@given(generators, steps)
def test_the_smoothed_loss_is_below_the_loss_and_reaches_it_as_the_duals_settle(rng, step):
    loss, block = loss_and_block(random_problem(rng))
    scores = rng.integers(-3, 4, size=(12, 6)) / step + block.signs
    losses, _ = loss.evaluate(shortfalls(scores, block.signs), block.signs)
    for _ in range(20):
        smoothed = loss.smoothed(block, scores, step)
        block = smoothed.block
        assert (smoothed.losses <= losses + 1e-9).all()
    assert_allclose(smoothed.losses, losses, atol=1e-9)


@settings(max_examples=25)
@given(generators, steps, st.sampled_from([0, 0.3]), st.sampled_from(["paper", "none"]))
def test_any_step_balances_into_duals_that_bound_the_loss_from_below(rng, step, unknown, constraints):
    problem = random_problem(rng, unknown=unknown, constraints=CONSTRAINTS[constraints])
    program = program_of(problem)
    loss = program.loss
    blocks = loss.with_first_duals(program.blocks, ())
    blocks = blocks.map(lambda block: loss.smoothed(block, rng.normal(size=(12, 6)), step).block)
    dual = balance(program, blocks, rng.normal(size=len(program.rows)))
    (block,) = dual.blocks.parts
    assert_allclose(block.weights @ (block.signs * block.duals), program.rows.G.T @ dual.z, atol=1e-10)
    for m in 3 * rng.normal(size=(20, 12, 6)):
        assert ((block.duals * m).sum(axis=1) <= loss.evaluate(m, block.signs)[0] + 1e-10).all()


@given(generators, steps)
@settings(deadline=None)
def test_the_compiled_step_is_numpys(rng, step):
    loss, block = loss_and_block(random_problem(rng))
    for scores in 2 * rng.normal(size=(2, 12, 6)):
        expected, found = (loss.smoothed(replace(block, large=large), scores, step) for large in (False, True))
        block = expected.block
        assert_allclose(found.losses, expected.losses, atol=1e-10)
        assert_allclose(found.block.flows, block.flows, atol=1e-12)


@pytest.mark.parametrize("method", ["lbfgs", "bundle"])
def test_with_clauses_and_unknown_targets_it_reaches_the_exact_optimum(method):
    problem = random_problem(np.random.default_rng(0))
    truth, fast = exact.solve(problem), scalable.solve(problem, method=method)
    assert truth.status is fast.status is Status.OPTIMAL
    assert max(truth.lower_bound, fast.lower_bound) <= min(truth.objective, fast.objective)


@pytest.mark.slow
def test_rows_may_stay_in_dask_chunks():
    problem = small_problem(loss="structured_hinge", constraints=None)
    chunked = replace(problem, X=da.from_array(problem.X, 20), Y=da.from_array(problem.Y, 20))
    assert scalable.solve(chunked, tol=0.05).objective == pytest.approx(exact.solve(problem).objective, rel=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["hinge", "structured_hinge"])
def test_long_separable_rows_are_certified(loss):
    graph = hierarchy(20, branching=3)
    X, Y = documents(150, 2000, graph)
    problem = Problem(presence(X), Y, graph.with_sibling_exclusions(Y), loss=loss, constraints=None)
    assert scalable.solve(problem, tol=1e-2, max_iter=4000).status is Status.OPTIMAL


def test_a_graph_with_no_circuit_has_an_objective_and_is_refused_for_training(monkeypatch):
    graph = toy_graphs.diamond()
    problem = Problem(np.eye(2), legal_sets(graph)[:2], graph, loss="structured_hinge")
    solution = scalable.solve(problem)
    monkeypatch.setattr(structured_hinge, "MAX_TANGLE", 0)
    tangled = replace(problem)
    assert tangled.objective(solution.model) == pytest.approx(solution.objective)
    with pytest.raises(ProblemTooLargeError, match=r"too tangled.*'hinge'"):
        scalable.solve(tangled)
