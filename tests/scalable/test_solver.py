import pickle
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

from hexembed import (
    ConvergenceWarning,
    InputError,
    LabelGraph,
    Problem,
    ScoreModel,
    Status,
    TangentConstraints,
    make_dataset,
    scalable,
    verify,
)
from hexmodel.graph import toy_graphs
from hexmodel.presolve import presolve
from hexmodel.problem import program_of
from scalable.lagrangian import centered, first_lagrangian, unpack
from scalable.settings import Ranks
from scalable.solver import solve_quietly
from tests.problems import CONSTRAINTS, LOSSES, OWN_LOSSES, PETS, small_problem


@pytest.fixture(scope="module")
def problem():
    return small_problem(4, loss="smooth_hinge", constraints=TangentConstraints(), fit_intercept=True)


@pytest.mark.parametrize("constraints", CONSTRAINTS)
@pytest.mark.parametrize("loss", LOSSES + OWN_LOSSES, ids=str)
def test_the_gradient_of_the_lagrangian(loss, constraints):
    rng = np.random.default_rng(0)
    problem = small_problem(loss=loss, constraints=CONSTRAINTS[constraints], fit_intercept=True)
    Y = np.where(rng.random((40, 6)) < 0.1, np.nan, problem.Y)
    program = program_of(replace(problem, Y=Y, sample_weight=rng.random(40), label_features=rng.normal(size=(6, 4))))
    earlier, point, direction = 0.4 * rng.normal(size=(3, program.side * 3 + 6))
    lagrangian = first_lagrangian(presolve(program), None).updated(earlier)
    numeric = (lagrangian(point + 1e-6 * direction)[0] - lagrangian(point - 1e-6 * direction)[0]) / 2e-6
    assert lagrangian(point)[1] @ direction == pytest.approx(numeric, rel=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_centering_keeps_scores_and_rows_and_no_other_shift_has_a_lower_trace(problem, seed):
    program, rng = program_of(problem), np.random.default_rng(seed)
    lagrangian = first_lagrangian(presolve(program), None)
    before = 1 + rng.normal(size=program.side * 3 + 6)
    after = centered(program, before)
    (block,) = program.blocks.parts
    assert_allclose(lagrangian.balls(after).scores(block), lagrangian.balls(before).scores(block), atol=1e-10)
    assert_allclose(lagrangian.residuals(after), lagrangian.residuals(before), atol=1e-10)
    B, _ = unpack(program, after)
    moves = np.arange(program.side)[:, None] >= program.n_inputs - 1
    assert all(np.sum((B + moves * shift) ** 2) > np.sum(B**2) for shift in 0.01 * rng.normal(size=(20, 3)))


def test_even_a_solve_that_is_cut_short_is_centered(problem):
    with pytest.warns(ConvergenceWarning):
        model = scalable.solve(problem, max_iter=8).model
    assert_allclose(model.offset + model.centers.sum(axis=0), 0, atol=1e-12)


def test_a_seed_repeats_exactly_and_another_reaches_the_same_optimum(problem):
    first, again, other = (scalable.solve(problem, random_state=seed) for seed in (1, 1, 2))
    assert_array_equal(first.model.U, again.model.U)
    assert first.objective == again.objective != other.objective
    assert other.objective == pytest.approx(first.objective, rel=1e-3)


def test_the_rank_grows_from_nothing_and_shrinks_from_too_much(problem):
    rng, cold = np.random.default_rng(0), scalable.solve(problem, tol=1e-6)
    for rank in 0, 11:
        start = ScoreModel(rng.normal(size=(5, rank)), rng.normal(size=(6, rank)), np.zeros(6))
        solution = scalable.solve(problem, tol=1e-6, warm_start=start)
        assert 1 < solution.rank == cold.rank < 7


def test_a_direction_that_the_estimate_misses_is_found_by_the_certificate(problem, monkeypatch):
    def only_the_guesses(dual, basis, count, guesses, resolution, precision, rng):
        vectors = np.hstack([guesses, np.eye(len(basis))[:, :count]])[:, :count]
        return np.linalg.qr(vectors - basis @ (basis.T @ vectors))[0]

    monkeypatch.setattr("scalable.rank.lowest_directions", only_the_guesses)
    monkeypatch.setattr("scalable.rank.RANKS", Ranks(first=1))
    wide = replace(problem, X=np.hstack([1e-3 * np.random.default_rng(0).normal(size=(40, 400)), problem.X]))
    solution = scalable.solve(wide, tol=1e-2, max_iter=2000)
    assert solution.status is Status.OPTIMAL
    assert solution.rank > 1


def test_heavy_regularization_leaves_rank_zero(problem):
    solution = scalable.solve(replace(problem, regularization=1e4), tol=1e-6)
    assert solution.rank == 0
    assert len(np.unique(solution.model.predict(problem.X), axis=0)) == 1


def test_a_given_rank_is_the_dimension_of_the_model(problem):
    assert scalable.solve(problem, rank=10).model.centers.shape == (6, 10)
    with pytest.warns(ConvergenceWarning, match="Raise rank"):
        low = scalable.solve(problem, rank=1)
    assert (low.status, low.rank) == (Status.RANK_LIMIT, 1)


def test_a_rank_that_is_too_low_is_kept_and_gets_the_optimum_as_its_bound(problem):
    best = scalable.solve(problem)
    rounds = []
    with pytest.warns(ConvergenceWarning, match="Rank 1 seems too low"):
        low = scalable.solve(problem, rank=1, callback=rounds.append)
    assert low.lower_bound == pytest.approx(best.objective, rel=2e-3)
    assert low.free_rank > 1 == max(each.model.rank for each in rounds)
    assert low.objective == pytest.approx(problem.objective(low.model)) == low.history[-1].objective
    assert low.objective <= low.history[-2].objective


def test_a_model_that_lacked_only_its_bound_is_not_said_to_have_escaped():
    data = make_dataset(toy_graphs.diamond(), n_samples=30, n_features=4)
    problem = Problem(data.X, data.Y, data.graph, loss="smooth_hinge", regularization=0.2, fit_intercept=True)
    solution = scalable.solve(problem, rank=2, tol=1e-2)
    assert solution.history[-2].gap > 1e-2 > solution.gap
    assert solution.free_rank is None


def test_a_local_minimum_at_a_rank_that_suffices_is_escaped():
    data = make_dataset(toy_graphs.chain(4), n_samples=30, n_features=4)
    problem = Problem(data.X, data.Y, data.graph, loss="smooth_hinge", regularization=0.2, fit_intercept=True)
    solutions = [scalable.solve(problem, rank=2, random_state=seed) for seed in range(6)]
    assert {(solution.status, solution.model.rank) for solution in solutions} == {(Status.OPTIMAL, 2)}
    assert any(each.free_rank and each.history[-2].objective > 1.01 * each.objective for each in solutions)


@pytest.mark.parametrize("loss", ["hinge", "smooth_hinge"])
def test_a_warm_start_saves_iterations_and_loses_nothing(problem, loss):
    problem = replace(problem, loss=loss)
    cold = scalable.solve(problem, tol=1e-5)
    warm = scalable.solve(problem, tol=1e-4, warm_start=cold)
    assert warm.history[-1].iteration < cold.history[-1].iteration / 3
    assert warm.objective <= cold.objective * (1 + 1e-12)


def test_a_warm_start_may_differ_in_offset_and_label_features(problem):
    other = replace(problem, fit_intercept=False, label_features=np.random.default_rng(0).normal(size=(6, 4)))
    for first, second in (problem, other), (other, problem):
        warm = scalable.solve(second, warm_start=scalable.solve(first))
        assert warm.objective == pytest.approx(scalable.solve(second).objective, rel=1e-3)


def test_threads_change_nothing_and_are_given_back(problem, monkeypatch):
    monkeypatch.setattr("hexmodel.rows.blocks.BLOCK_ENTRIES", 50)
    problem, both_inside = replace(problem), threading.Barrier(2, timeout=60)

    def meet_once(progress):
        if progress.iteration == alone.history[0].iteration:
            both_inside.wait()

    with threadpool_limits(1):
        alone = scalable.solve(problem)
    with threadpool_limits(2), ThreadPoolExecutor(2) as pool:
        before = threadpool_info()
        solves = [pool.submit(scalable.solve, problem, callback=meet_once) for _ in range(2)]
        assert [solve.result().objective for solve in solves] == [alone.objective] * 2
        assert threadpool_info() == before


@pytest.mark.parametrize(
    ("options", "status", "advice"),
    [
        ({"max_iter": 1}, Status.MAX_ITER, "Raise max_iter"),
        ({"time_limit": 1e-9}, Status.TIME_LIMIT, "Raise time_limit"),
        ({"callback": lambda progress: True}, Status.INTERRUPTED, "warm_start"),
        ({"tol": 1e-15}, Status.INACCURATE, "raise regularization or tol"),
    ],
)
def test_stopping_short_warns_and_returns_a_proved_model(problem, options, status, advice):
    with pytest.warns(ConvergenceWarning, match=f"Stopped at a gap of .*obeys the graph.*{advice}") as caught:
        solution = scalable.solve(problem, **options)
    assert caught[0].filename == __file__
    assert solution.status is status
    assert verify(solution.model, problem.graph)


def test_one_gamma_pushed_too_far_is_rejected(problem):
    model = scalable.solve(problem).model
    child, parent = next(pair for pair in problem.graph.sparsest().implies if model.gamma[pair[0]] > 0)
    room = np.sqrt(model.gamma[parent]) - np.linalg.norm(model.centers[child] - model.centers[parent])
    for factor, rejected in (1 - 1e-9, False), (1 + 1e-9, True):
        pushed = replace(model, gamma=np.where(np.arange(6) == child, room**2 * factor, model.gamma))
        assert ((child, "implies", parent) in verify(pushed, problem.graph).unproved) == rejected


def test_history_callback_and_progress_bar(problem, capsys):
    seen = []
    solution = scalable.solve(problem, tol=1e-6, callback=seen.append)
    assert capsys.readouterr().err == ""
    assert tuple(seen) == solution.history
    assert (np.diff([entry.objective for entry in seen]) <= 0).all()
    assert (np.diff([entry.lower_bound for entry in seen]) >= 0).all()
    assert seen[0].gap > 1e-6 >= seen[-1].gap == solution.gap
    scalable.solve(problem, progress=True)
    out, err = capsys.readouterr()
    assert out == ""
    assert "gap about" in err


def test_wide_sparse_features_stay_sparse():
    rng, graph = np.random.default_rng(0), toy_graphs.tree(2, 2)
    _, Y = toy_graphs.sample_rows(graph, 400, 1, rng)
    noise = sparse.random_array((400, 200_000), density=2e-5, rng=rng)
    X = sparse.hstack([sparse.csr_array(Y * (rng.random(Y.shape) < 0.9)), noise], format="csr")
    tracemalloc.start()
    solution = scalable.solve(Problem(X, Y, graph, loss="smooth_hinge"), tol=1e-2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * np.prod(X.shape) / 8  # an eighth of X, were it dense
    assert (solution.model.predict(X) == Y).mean() > 0.85


@pytest.mark.parametrize(
    ("X", "Y"),
    [
        (np.zeros((3, 2)), [[1, 1, 0], [0, 1, 0], [0, 0, 1]]),
        ([[1.0]], [[1, 1, 0]]),
        (np.eye(3), np.zeros((3, 3))),
        (np.eye(3), np.full((3, 3), np.nan)),
        (np.ones((4, 2)), [[1, 1, 0], [0, 0, 1]] * 2),
    ],
)
@pytest.mark.parametrize("loss", ["hinge", "logistic", "structured_hinge"])
def test_degenerate_data(X, Y, loss):
    solution = scalable.solve(Problem(X, Y, PETS, loss=loss), tol=1e-4)
    assert solution.status is Status.OPTIMAL
    assert verify(solution.model, PETS, margin=1)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_scaling_the_weights_with_the_regularization_scales_the_objective(problem, scale):
    scaled = replace(problem, sample_weight=np.full(40, scale), regularization=scale)
    solution = scalable.solve(scaled, tol=1e-4 * min(1, scale))
    assert solution.objective / scale == pytest.approx(scalable.solve(problem, tol=1e-5).objective, rel=1e-4)


def test_a_single_label():
    solution = scalable.solve(Problem([[1], [-1]], [[1], [0]], LabelGraph(["a"]), regularization=0.25), tol=1e-6)
    assert solution.objective == pytest.approx(0.25, abs=1e-6)


@pytest.mark.parametrize(
    "options",
    [{"tol": 0}, {"rank": 0}, {"max_iter": 1.5}, {"method": "newton"}, {"callback": 3}, {"random_state": "a"}],
)
def test_bad_options_are_refused(problem, options):
    with pytest.raises(InputError, match=next(iter(options))):
        scalable.solve(problem, **options)


@pytest.fixture(scope="module")
def wide(problem):
    """Too wide for Z to be formed, or for the Gram matrix to be diagonalised."""
    return replace(problem, X=np.hstack([problem.X, 0.1 * np.random.default_rng(0).normal(size=(40, 500))]))


def test_a_solve_leaves_nothing_behind_that_changes_the_next(wide):
    first, again, other_seed = (scalable.solve(wide, tol=0.01, random_state=seed) for seed in (1, 1, 2))
    assert_array_equal(first.model.U, again.model.U)
    assert_array_equal(other_seed.model.U, scalable.solve(replace(wide), tol=0.01, random_state=2).model.U)


def test_a_provisional_solve_skips_the_certificate_and_claims_none(wide):
    certified = scalable.solve(wide, tol=0.01)
    provisional = solve_quietly(wide, tol=0.01 / 20, is_provisional=lambda objective: True)
    assert (provisional.status, provisional.lower_bound) == (Status.INTERRUPTED, 0)
    assert provisional.objective == pytest.approx(certified.objective, rel=0.01)


def test_a_provisional_solve_is_handed_on_with_the_model_nearer_than_the_bound(wide):
    optimum = scalable.solve(wide).objective
    provisional = solve_quietly(wide, tol=0.01, is_provisional=lambda objective: True)
    estimated_gap = provisional.history[-1].estimated_gap
    assert 0.01 < estimated_gap <= 0.2
    assert 1 - optimum / provisional.objective < estimated_gap / 2


@pytest.mark.parametrize("wants_bound", [True, False])
def test_a_solve_that_stops_short_finds_a_last_bound_only_if_it_is_wanted(wide, wants_bound):
    solution = solve_quietly(wide, tol=1e-6, max_iter=40, wants_bound=wants_bound)
    assert (solution.status, solution.lower_bound > 0) == (Status.MAX_ITER, wants_bound)


def test_a_warning_that_is_raised_in_a_worker_can_be_sent_back(problem):
    with pytest.warns(ConvergenceWarning) as caught:
        scalable.solve(problem, max_iter=1)
    assert str(pickle.loads(pickle.dumps(caught[0].message))) == str(caught[0].message)


def test_a_provisional_solve_that_meets_a_limit_is_certified_after_all(wide):
    solve = partial(solve_quietly, wide, tol=0.01 / 20, is_provisional=lambda objective: True)
    at_limit = solve(max_iter=solve().history[-1].iteration)
    assert at_limit.status is Status.MAX_ITER
    assert at_limit.gap < 0.02


@pytest.mark.parametrize("method", ["lbfgs", "bundle"])
def test_a_problem_whose_optimum_is_the_origin(method):
    solution = scalable.solve(Problem([[1.0]], [[1]], LabelGraph(["a"])), method=method)
    assert (solution.status, solution.objective) == (Status.OPTIMAL, 0)
    assert np.all(solution.model.predict([[1.0]]) == 1)
