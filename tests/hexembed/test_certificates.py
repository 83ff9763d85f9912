import json
from dataclasses import replace
from fractions import Fraction

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import hexembed as hx
from hexembed.certificates import balanced, check_certifiable, feasible_gamma, rationals, statement_of
from hexmodel.graph import rules_of, toy_graphs
from scalable.solver import solve_quietly
from tests.problems import (
    CONSTRAINTS,
    PETS,
    Midpoint,
    SquaredHinge,
    constraint_sets,
    generators,
    graphs,
    small_problem,
    with_constant_labels,
)
from validation import checker


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("certificates") / "certificate.json"


@pytest.fixture(scope="module")
def solved():
    problem = small_problem(n_samples=15, constraints=hx.TangentConstraints())
    return problem, hx.scalable.solve(problem)


def assert_proves_the_solver_s_bounds(problem, solution, path):
    hx.write_certificate(problem, solution, path)
    lower, upper = map(Fraction, checker.check(path.read_text()))
    assert lower <= upper
    assert (lower, upper) == pytest.approx((solution.lower_bound, solution.objective), rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("solve", [hx.exact.solve, hx.scalable.solve])
@pytest.mark.parametrize("constraints", CONSTRAINTS)
@pytest.mark.parametrize("loss", checker.LOSSES)
def test_each_loss_and_family_from_each_solver(loss, constraints, solve, path):
    problem = small_problem(n_samples=12, n_features=3, n_labels=4, loss=loss, constraints=CONSTRAINTS[constraints])
    solution = solve(problem, tol=1e-3)
    assert solution.lower_bound > 1
    assert_proves_the_solver_s_bounds(problem, solution, path)


@settings(max_examples=12)
@given(generators, st.sampled_from(list(checker.LOSSES)), constraint_sets, st.booleans(), st.sampled_from([1, 40]))
def test_every_option_at_once_and_a_solve_that_stopped_short(path, rng, loss, constraints, has_psi, max_iter):
    X, Y, graph = with_constant_labels(small_problem(rng.integers(100), n_samples=10, n_features=3, n_labels=4))
    problem = hx.Problem(
        sparse.csr_array(np.column_stack([X, np.zeros(10), np.eye(10, 1)])),
        np.where(rng.random(Y.shape) < 0.2, np.nan, Y),
        graph,
        loss=loss,
        constraints=constraints,
        regularization=10 ** rng.uniform(-2, 1),
        fit_intercept=True,
        label_features=rng.normal(size=(len(graph), 3)) if has_psi else None,
        sample_weight=np.append(rng.random(9), 0),
    )
    assert_proves_the_solver_s_bounds(problem, solve_quietly(problem, tol=1e-3, max_iter=max_iter), path)


@pytest.mark.parametrize("family", [hx.PaperConstraints, hx.TangentConstraints])
@pytest.mark.parametrize("loss", ["hinge", "smooth_hinge", "separation_ranking"])
def test_margins_by_label_and_by_side(loss, family, path):
    options = {
        "loss_margin": hx.Margins(true=[3, 0, 1, 0.4], false=[0.5, 2, 0, 1]),
        "constraints": family(margin=hx.Margins(true=0.3, false=[0, 0.7, 0.1, 0.2])),
    }
    problem = small_problem(n_samples=12, n_features=3, n_labels=4, loss=loss, **options)
    solution = hx.exact.solve(problem)
    assert solution.certificate.z.max() > 0.01
    assert_proves_the_solver_s_bounds(problem, solution, path)


def test_a_row_whose_constant_cancels_is_still_known():
    constraints = hx.TangentConstraints(beta=1e-4, margin=hx.Margins(true=1, false=[0.1, 0.7, 0]))
    check_certifiable(hx.Problem([[1.0]], [[1, 1, 0]], PETS, constraints=constraints))


def test_a_model_of_rank_zero(path):
    problem = small_problem(n_samples=10, regularization=1e4)
    solution = hx.exact.solve(problem)
    assert solution.rank == 0
    assert_proves_the_solver_s_bounds(problem, solution, path)


@pytest.mark.slow
def test_a_side_of_sixty_with_a_beta_for_each_rule(path):
    data = hx.make_dataset(toy_graphs.tree(5, 2), n_samples=100, n_features=30)
    problem = hx.Problem(data.X, data.Y, data.graph, loss="smooth_hinge", constraints=hx.TangentConstraints())
    problem = hx.tighten(problem, hx.scalable.solve(problem, tol=0.1))
    assert_proves_the_solver_s_bounds(problem, hx.scalable.solve(problem, tol=0.01), path)


@given(graphs(), constraint_sets, generators)
def test_any_model_is_made_feasible_and_any_duals_are_balanced(graph, constraints, rng):
    X, Y = toy_graphs.sample_rows(graph, 4, 2, rng)
    problem = hx.Problem(X, Y, graph, constraints=constraints, regularization=1e9, sample_weight=rng.random(4))
    program, depths = checker.Program(statement_of(problem)), rules_of(graph).depths
    B = rationals(rng.normal(size=(program.side, 2)))
    gamma = feasible_gamma(program, depths, B, 10 * rng.normal(size=len(graph)))
    assert all(left <= 0 for left in program.left_sides(B, gamma))
    w, z = balanced(program, depths, rng.uniform(-1, 1.1, Y.shape), rng.normal(size=len(program.rows)))
    assert 0 <= program.lower_bound(w, z) <= program.objective(B, gamma)


def test_the_file_states_the_problem(solved, path):
    problem, solution = solved
    hx.write_certificate(problem, solution, path)
    stated = json.loads(path.read_text())["problem"]
    assert (stated["X"], stated["Y"]) == (problem.X.tolist(), problem.Y.tolist())
    assert hx.LabelGraph(stated["labels"], implies=stated["implies"], excludes=stated["excludes"]) == (
        problem.graph.sparsest()
    )


class Stricter(hx.TangentConstraints):
    def inequalities(self, graph):
        return [replace(each, constant=1) for each in super().inequalities(graph)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"loss": "structured_hinge"}, "not structured_hinge"),
        ({"loss": "crf"}, "not crf"),
        ({"loss": SquaredHinge()}, "not SquaredHinge"),
        ({"constraints": Midpoint()}, "not those of Midpoint"),
        ({"constraints": Stricter()}, "not those of Stricter"),
        ({"X": np.ones((15, 145))}, "side of 151"),
        ({"X": da.ones((15, 5))}, "in memory"),
        ({"regularization": 2}, "another problem"),
        ({"loss_margin": 2}, "another problem"),
        ({"constraints": None}, "another problem"),
        ({"fit_intercept": True}, "another problem"),
        ({"X": np.ones((15, 2))}, "same features"),
    ],
)
def test_refusals_write_nothing(solved, change, message, tmp_path):
    problem, solution = solved
    with pytest.raises(hx.InputError, match=message):
        hx.write_certificate(replace(problem, **change), solution, tmp_path / "file")
    assert not list(tmp_path.iterdir())


def test_a_model_is_not_a_solution(solved, path):
    with pytest.raises(hx.InputError, match="got ScoreModel"):
        hx.write_certificate(solved[0], solved[1].model, path)


def test_duals_for_other_constraints_give_a_weaker_bound_and_a_warning(solved, path):
    problem, solution = solved
    tighter = hx.tighten(problem, solution)
    with pytest.warns(UserWarning, match="proves only"):
        hx.write_certificate(tighter, solution, path)
    assert float(checker.check(path.read_text())[0]) <= hx.exact.solve(tighter).objective < solution.lower_bound
