from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
import scs
from scipy import sparse

from hexembed import (
    ConvergenceWarning,
    InputError,
    LabelGraph,
    Problem,
    ProblemTooLargeError,
    SolverError,
    Status,
    exact,
    verify,
)
from hexmodel.graph import toy_graphs
from tests.problems import LOSSES, small_problem, with_constant_labels


def test_an_optimum_worked_by_hand():
    # With one label and x = ±1, the two scores differ by 4uv. That is 2 at the least trace when u² = v² = 1/2.
    solution = exact.solve(Problem([[1], [-1]], [[1], [0]], LabelGraph(["a"]), regularization=0.25))
    assert solution.objective == pytest.approx(0.25, abs=1e-6)
    np.testing.assert_allclose(solution.model.theta(), 0.5, atol=1e-3)
    assert solution.rank == 1


@pytest.mark.parametrize("loss", LOSSES)
def test_the_built_program_has_the_same_optimum(loss):
    problem = small_problem(loss=loss, n_samples=20, fit_intercept=True)
    problem = replace(problem, X=3 * problem.X)
    sdp = exact.build(problem)
    assert sdp.problem.solve(solver="CLARABEL") == pytest.approx(exact.solve(problem).objective, rel=1e-5)
    assert sdp.theta.shape == (12, 12)
    assert np.linalg.eigvalsh(sdp.theta.value)[0] > -1e-6
    assert np.vdot(sdp.psd.dual_value, sdp.theta.value) == pytest.approx(0, abs=1e-4)


def test_setting_constant_labels_aside_leaves_the_optimum_as_it_is():
    problem = Problem(*with_constant_labels(small_problem(n_labels=3, n_samples=20)))
    assert exact.build(problem).problem.solve(solver="SCS", eps=1e-8) == pytest.approx(
        exact.solve(problem).objective, rel=1e-5
    )


def test_both_conic_solvers_reach_the_gap():
    problem = small_problem(loss="smooth_hinge")
    first, second = (exact.solve(problem, solver=name) for name in ("SCS", "clarabel"))
    assert max(first.gap, second.gap) <= 1e-5
    assert first.objective == pytest.approx(second.objective, rel=1e-5)


def test_features_far_from_the_origin():
    problem = small_problem(loss="smooth_hinge")
    assert exact.solve(replace(problem, X=problem.X + 100)).status is Status.OPTIMAL


@pytest.mark.slow
def test_two_hundred_rows_twenty_features_and_twelve_labels():
    graph = toy_graphs.tree(3, 2)
    solution = exact.solve(Problem(*toy_graphs.sample_rows(graph, 200, 20, np.random.default_rng(0)), graph))
    assert solution.status is Status.OPTIMAL
    assert solution.rank > 1


@pytest.mark.parametrize(("solver", "max_iter"), [("scs", 30), ("clarabel", 3)])
def test_an_inaccurate_answer_is_not_passed_off_as_optimal(solver, max_iter):
    problem = small_problem()
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        rough = exact.solve(problem, solver=solver, max_iter=max_iter)
    assert rough.status is Status.MAX_ITER
    assert rough.lower_bound <= exact.solve(problem).objective < rough.objective
    assert verify(rough.model, problem.graph, margin=1)


def test_a_gap_beyond_floating_point_is_not_claimed():
    with pytest.warns(ConvergenceWarning, match="inaccurate"):
        assert exact.solve(small_problem(n_samples=10), tol=1e-14, solver="clarabel").status is Status.INACCURATE


def test_a_solver_that_fails_raises(monkeypatch):
    def fail(*arguments, **options):
        raise cp.SolverError

    monkeypatch.setattr("cvxpy.reductions.solvers.solving_chain.SolvingChain.solve_via_data", fail)
    with pytest.raises(SolverError, match="no point"):
        exact.solve(small_problem())


def test_ctrl_c_inside_scs_is_passed_on(monkeypatch):
    monkeypatch.setattr("scs.solve", lambda *arguments, **options: {"info": {"status_val": scs.SIGINT}})
    with pytest.raises(KeyboardInterrupt):
        exact.solve(small_problem(), solver="scs")


@pytest.mark.parametrize(
    ("X", "n_labels", "loss", "message"),
    [
        (sparse.eye_array(5, 10**6), 3, "hinge", "side of 1,000,003, and the limit is 200"),
        (np.ones((30_000, 1)), 4, "hinge", "120,000, and the limit is 100,000"),
        (np.ones((1000, 150)), 2, "hinge", "coefficients"),
        (np.ones((200, 1)), 10, "structured_hinge", "legal label sets"),
        (np.ones((2, 1)), 40, "structured_hinge", "100,000"),
    ],
)
def test_a_large_problem_is_refused_before_anything_is_built(monkeypatch, X, n_labels, loss, message):
    monkeypatch.delattr(cp, "Variable")
    problem = Problem(X, np.zeros((X.shape[0], n_labels)), LabelGraph(range(n_labels)), loss=loss)
    for function in exact.solve, exact.build:
        with pytest.raises(ProblemTooLargeError, match=f"{message}.*scalable"):
            function(problem)


@pytest.mark.parametrize("options", [{"solver": "mosek"}, {"tol": 0}, {"max_iter": 0.5}, {"time_limit": -1}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        exact.solve(small_problem(), **options)


@pytest.mark.parametrize("solver", ["clarabel", "SCS"])
def test_a_solution_names_its_conic_solver(solver):
    solution = exact.solve(small_problem(n_samples=10, n_labels=3), solver=solver)
    assert solution.solver == solution.to_dict()["solver"] == solver.lower()
    assert f"from {solver.lower()}" in repr(solution)


def test_any_installed_solver_of_semidefinite_programs_is_taken():
    problem = small_problem(n_samples=10, n_labels=3)
    solution = exact.solve(problem, solver="cvxopt")
    assert (solution.solver, solution.status) == ("cvxopt", Status.OPTIMAL)
    assert solution.objective == pytest.approx(exact.solve(problem).objective, rel=1e-5)


def test_a_solver_of_linear_programs_is_refused():
    with pytest.raises(InputError, match="Choose from auto, clarabel"):
        exact.solve(small_problem(n_samples=10, n_labels=3), solver="scipy")


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_features_that_are_all_zero_and_no_offset(form):
    solution = exact.solve(Problem(form(np.zeros((3, 2))), [[1], [1], [0]], LabelGraph(["a"])))
    assert solution.status is Status.OPTIMAL
    assert solution.objective == pytest.approx(2, rel=1e-5)  # every score is 1
