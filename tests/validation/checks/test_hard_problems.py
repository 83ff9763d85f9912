"""The hard problems, and the faults of scale that they stand for, in both solvers."""

from dataclasses import replace

import numpy as np
import pytest

import exact
import scalable.solver
from hexembed import PaperConstraints, Problem, Status, load_animals
from hexmodel.graph import rules_of
from hexmodel.graph.toy_graphs import chain
from validation import compare
from validation.cases.models import toy_problem
from validation.checks.hard_problems import COUNT, KINDS, LOSSES, hard_problems, judge_hard_problems
from validation.report import Verdict

ANIMALS = load_animals(n_samples=64)
PROBLEM = Problem(ANIMALS.X, ANIMALS.Y, ANIMALS.graph, fit_intercept=True)


@pytest.mark.slow
def test_the_set_is_as_hard_as_the_docs_say():
    drawn = list(hard_problems(COUNT, np.random.default_rng(0)))
    problems = [hard.problem for hard in drawn]
    assert len(drawn) >= 300
    assert {(hard.kind, hard.problem.loss) for hard in drawn} == {(kind, loss) for kind in KINDS for loss in LOSSES}
    assert max(rules_of(problem.graph).depths.max() + 1 for problem in problems) == 20
    for values, decades in [
        ([problem.regularization for problem in problems], 3.5),
        ([problem.sample_weight[0] for problem in problems], 5.5),
        ([np.abs(problem.X[:, 0]).mean() for problem in problems], 5.5),
    ]:
        assert min(values) < 10**-decades < 10**decades < max(values)


@pytest.mark.slow
def test_each_single_hardship_is_certified_under_every_loss():
    """All at once is where the allowed 1% falls, and six problems are too few to measure that. Its bounds must hold."""
    of_exact, of_scalable, bounds = judge_hard_problems(np.random.default_rng(1), len(KINDS) * len(LOSSES))
    for kind in KINDS.keys() - {"all at once"}:
        assert f"{kind} 6/6" in of_exact.detail
    assert of_scalable.verdict is bounds.verdict is Verdict.PASSED


def test_a_solver_that_stops_short_and_overstates_its_bound_fails(monkeypatch):
    def wrong(problem, solve=scalable.solver.solve_quietly, **options):
        solution = solve(problem, max_iter=3, **options)
        return replace(solution, lower_bound=0.99 * solution.objective)

    monkeypatch.setattr(scalable.solver, "solve_quietly", wrong)
    findings = judge_hard_problems(np.random.default_rng(1), 2)
    assert [finding.verdict for finding in findings] == [Verdict.PASSED, Verdict.FAILED, Verdict.FAILED]
    assert findings[1].detail.startswith("0 of 2 are certified")


@pytest.mark.parametrize(
    "changes",
    [
        {"X": ANIMALS.X * 1e5},
        {"X": ANIMALS.X * 1e6},
        {"X": ANIMALS.X * np.logspace(-5, 5, ANIMALS.X.shape[1])},
        {"sample_weight": np.full(64, 1e-8)},
        pytest.param({"sample_weight": np.full(64, 1e8)}, marks=pytest.mark.slow),
        pytest.param({"sample_weight": np.logspace(-8, 8, 64)}, marks=pytest.mark.slow),
    ],
)
def test_scales_do_not_stop_either_solver(changes):
    report = compare(replace(PROBLEM, **changes))
    assert report.exact.status is report.scalable.status is Status.OPTIMAL
    assert report


def test_light_regularization_leaves_no_noise_in_the_rank():
    report = compare(replace(PROBLEM, regularization=1e-4))
    assert report
    assert report.exact.rank == report.scalable.rank == 3


@pytest.mark.parametrize("depth", [10, 15])
def test_clarabel_solves_deep_chains(depth):
    problem = toy_problem(chain(depth), "hinge", PaperConstraints(), np.random.default_rng(0))
    solution = exact.solve(problem, solver="clarabel")
    assert (solution.status, solution.solver) == (Status.OPTIMAL, "clarabel")


def test_the_documented_recipe_solves_the_animals():
    optimum = exact.build(PROBLEM).problem.solve(solver="CLARABEL")
    assert optimum == pytest.approx(exact.solve(PROBLEM).objective, rel=1e-5)


def test_the_rank_is_that_of_theta_when_more_columns_were_asked_for():
    solution = scalable.solve(PROBLEM, rank=9)
    assert solution.rank == np.linalg.matrix_rank(solution.model.theta()) == 3
    assert solution.model.rank == 9
