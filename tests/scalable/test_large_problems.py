"""What only large problems do: single precision, tiles, a barrier, a subspace, a strict clock. Here small ones do."""

import time
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hexembed import ConvergenceWarning, Problem, Status, TangentConstraints, scalable, verify
from hexmodel.graph import toy_graphs
from hexmodel.presolve import presolve
from hexmodel.problem import program_of
from scalable.barrier import Barrier
from scalable.lagrangian import Subspace, first_lagrangian, unpack
from scalable.rank import first_point
from scalable.search import Search
from scalable.settings import Accelerations
from scalable.stopping import Monitor

GRAPH = toy_graphs.tree(2, 2)


@pytest.fixture
def as_large(monkeypatch):
    def pose(problem):
        monkeypatch.setattr("hexmodel.rows.blocks.COMPILED_FROM", 0)
        return replace(problem)

    return pose


def wide_problem(loss="smooth_hinge", n_features=70, **options):
    X, Y = toy_graphs.sample_rows(GRAPH, 60, n_features, np.random.default_rng(0), noise=2)
    X /= np.sqrt(n_features)
    return Problem(X, Y, GRAPH, loss=loss, constraints=TangentConstraints(), fit_intercept=True, **options)


@pytest.mark.parametrize("loss", [pytest.param("hinge", marks=pytest.mark.slow), "smooth_hinge", "logistic"])
def test_the_optimum_is_the_same_far_below_single_precision(loss, as_large):
    problem = wide_problem(loss)
    plain = scalable.solve(problem, tol=1e-7)
    fast = scalable.solve(as_large(problem), tol=1e-7)
    assert fast.objective == pytest.approx(plain.objective, rel=2e-7)
    assert fast.lower_bound <= plain.objective
    assert fast.model.U.dtype == np.float64


@pytest.mark.parametrize("weight", [1e-45, 1e-11, 1e11, 1e45])
def test_weights_at_the_ends_of_single_precision_change_nothing(weight, as_large, monkeypatch):
    unit = scalable.solve(wide_problem())
    monkeypatch.setattr("hexmodel.certificate.dual.DENSE_SIDE", 0)
    scaled = scalable.solve(as_large(wide_problem(sample_weight=np.full(60, weight), regularization=weight)))
    assert scaled.objective / weight == pytest.approx(unit.objective, rel=2e-3)


def test_features_whose_squares_overflow_single_precision_give_a_model(as_large, monkeypatch):
    monkeypatch.setattr("hexmodel.certificate.dual.DENSE_SIDE", 0)
    problem = wide_problem()
    with pytest.warns(ConvergenceWarning):
        solution = scalable.solve(as_large(replace(problem, X=1e20 * problem.X)), max_iter=3)
    assert verify(solution.model, GRAPH)


def test_the_subspace_has_the_same_lagrangian(as_large):
    rng = np.random.default_rng(1)
    program = program_of(as_large(wide_problem("hinge")))
    lagrangian = first_lagrangian(presolve(program), None)
    point = first_point(program, None, 3, rng)
    assert Subspace.suits(program, point)
    within = Subspace.at(lagrangian, point)
    assert_allclose(within.lifted(within.point), point, atol=1e-12)
    other = rng.normal(size=len(within.point))
    assert within.lagrangian(other)[0] == pytest.approx(lagrangian(within.lifted(other))[0], rel=1e-12)


@pytest.mark.parametrize("loss", ["hinge", "smooth_hinge", "separation_ranking", "structured_hinge", "crf"])
def test_tiles_change_neither_the_value_nor_the_gradient(loss, as_large, monkeypatch):
    rng = np.random.default_rng(2)
    program = program_of(as_large(wide_problem(loss, sample_weight=rng.uniform(0, 2, 60))))
    earlier, point = (first_point(program, None, 3, rng) for _ in range(2))
    lagrangian = first_lagrangian(presolve(program), None).updated(earlier)
    value, gradient = lagrangian(point)
    monkeypatch.setattr("hexmodel.rows.blocks.BLOCK_ENTRIES", 50)
    assert len(list(program.blocks.parts[0].tiles())) > 2
    assert lagrangian(point)[0] == pytest.approx(value, rel=1e-12)
    assert_allclose(lagrangian(point)[1], gradient, atol=1e-11)


@pytest.mark.parametrize("rank", [2, 9])
def test_the_gradient_under_a_barrier_is_that_of_the_value(rank):
    rng = np.random.default_rng(3)
    program = program_of(wide_problem("logistic"))
    plain = first_lagrangian(presolve(program), None)
    lagrangian = replace(plain, barrier=Barrier(weight=5, short=0.1))
    point, direction = 0.2 * rng.normal(size=(2, program.side * rank + program.n_labels))
    value, gradient = lagrangian(point)
    B, _ = unpack(program, point)
    assert plain(point)[0] - value == pytest.approx(5 * np.linalg.slogdet(np.eye(len(B)) + B @ B.T / 0.1)[1])
    rise = lagrangian(point + 1e-6 * direction)[0] - lagrangian(point - 1e-6 * direction)[0]
    assert gradient @ direction == pytest.approx(rise / 2e-6, rel=1e-5)


@pytest.fixture
def with_barrier(as_large, monkeypatch):
    monkeypatch.setattr("scalable.search.ACCELERATIONS", Accelerations(barrier_labels=0))
    return as_large


@pytest.mark.parametrize("tol", [1e-2, 1e-4])
def test_the_barrier_lifts_the_columns_and_is_in_neither_the_objective_nor_the_bound(tol, with_barrier, monkeypatch):
    problem = wide_problem(regularization=0.1)
    optimum = scalable.solve(problem, tol=1e-8)
    assess, assessments = Search.assess, []
    monkeypatch.setattr(Search, "assess", lambda search: assessments.append(assess(search)) or assessments[-1])
    solution = scalable.solve(with_barrier(problem), tol=tol)
    assert assessments[-1].spectrum.quotients.min() > tol / 20
    assert solution.objective == pytest.approx(problem.objective(solution.model), rel=1e-12)
    assert solution.lower_bound <= optimum.objective
    assert solution.objective <= optimum.objective / (1 - tol)


@pytest.mark.parametrize("regularization", [1e6, 1e20])
def test_the_barrier_keeps_no_column_that_regularization_has_crushed(regularization, with_barrier):
    problem = wide_problem(regularization=regularization)
    optimum = scalable.solve(problem, tol=1e-8)
    solution = scalable.solve(with_barrier(problem), tol=0.3, max_iter=100)
    assert solution.model.rank == 0
    assert solution.objective == pytest.approx(optimum.objective, rel=1e-3)


def test_a_solve_with_no_time_for_a_bound_claims_none(as_large):
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        solution = scalable.solve(as_large(wide_problem()), time_limit=1e-9)
    assert (solution.status, solution.lower_bound) == (Status.TIME_LIMIT, 0)
    assert verify(solution.model, GRAPH)


def test_time_is_set_aside_for_the_bound(as_large, monkeypatch):
    """On a clock that only the steps and the assessments move."""
    now = [0.0]

    def taking(seconds, function):
        def timed(*arguments):
            now[0] += seconds
            return function(*arguments)

        return timed

    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(Search, "assess", taking(20, Search.assess))
    monkeypatch.setattr(Monitor, "after_step", taking(1, Monitor.after_step))
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        solution = scalable.solve(as_large(wide_problem()), tol=1e-9, time_limit=200)
    assert 150 < now[0] <= 200
    assert solution.gap < 0.5
