"""`compare`, and the check of the solvers against one that is wrong."""

import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.linalg import norm

import scalable.solver
from hexmodel.constraints import TangentConstraints
from hexmodel.errors import ConvergenceWarning
from hexmodel.graph.toy_graphs import chain, exclusive_group
from hexmodel.solution import Status
from validation import check_solvers, compare
from validation.cases.catalogue import Catalogue
from validation.cases.models import toy_problem
from validation.checks.hard_problems import stacked_diamonds
from validation.report import Verdict


@pytest.fixture
def problem():
    return toy_problem(exclusive_group(4), "smooth_hinge", TangentConstraints(), np.random.default_rng(0))


def test_the_solvers_agree(problem):
    report = compare(problem)
    assert report.to_dict()["agree"]
    assert report.n_determined > 0
    assert "The solvers agree." in str(report)


def test_the_figures_are_those_of_the_two_models(problem):
    with pytest.warns(ConvergenceWarning):
        report = compare(problem, rank=2)
    models = report.exact.model, report.scalable.model
    first, second = (model.theta() for model in models)
    assert report.theta_distance == pytest.approx(norm(first - second) / max(norm(first), norm(second)))
    assert report.spectra[0] == pytest.approx(np.linalg.eigvalsh(first)[::-1][:3])
    assert report.spectra[1] == pytest.approx(np.linalg.eigvalsh(second)[::-1][:2])
    scores = [model.scores(problem.X) for model in models]
    assert report.largest_score_difference == np.abs(scores[0] - scores[1]).max() > 0.1
    same = [list(a) == list(b) for a, b in zip(*(model.predict(problem.X) for model in models), strict=True)]
    assert report.equal_predictions == np.mean(same)
    assert "need not determine θ" in str(report)
    assert json.loads(json.dumps(report.to_dict()))["exact"]["spectrum"] == list(report.spectra[0])


def test_too_low_a_rank_says_how_far_above_the_optimum_it_ends(problem):
    with pytest.warns(ConvergenceWarning, match="Rank 1 seems too low"):
        report = compare(problem, rank=1)
    assert report.verdict == "inconclusive"
    assert report.excess == pytest.approx(report.scalable.objective / report.exact.objective - 1)
    assert f"Rank 1 ends {report.excess:.0%} above the optimum. Rank 1 seems too low" in str(report)
    assert "INCONCLUSIVE" not in str(report)


def test_being_stuck_at_a_rank_that_suffices_is_called_a_local_minimum(problem):
    report = compare(problem, rank=3)
    stuck = replace(report.scalable, status=Status.RANK_LIMIT, objective=1.02 * report.exact.objective)
    assert "Rank 3 ends 2% above the optimum. This is a local minimum" in str(replace(report, scalable=stuck))


def test_a_limit_of_iterations_is_not_blamed_on_the_rank(problem):
    report = compare(problem, rank=3)
    stopped = replace(report.scalable, status=Status.MAX_ITER, objective=1.02 * report.exact.objective)
    assert "INCONCLUSIVE" in str(replace(report, scalable=stopped))


def test_nothing_is_said_of_the_optimums_scores_after_a_time_limit(problem):
    report = compare(problem)
    stopped = replace(report, exact=replace(report.exact, status=Status.TIME_LIMIT))
    assert "not known which scores" in str(stopped)
    assert "differ by at most" not in str(stopped)


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ((100, 100), (99.9999, 100.0001), "agree"),
        ((100, 100), (50, 100.0001), "agree"),  # one bound serves for both
        ((93, 100), (93, 100), "inconclusive"),
        ((100, 100), (80, 120), "inconclusive"),
        ((100, 100), (100.0001, 100.0001), "disagree"),
        ((80, 90), (95, 120), "disagree"),
    ],
)
def test_the_verdict_follows_from_the_intervals(problem, first, second, verdict):
    report = compare(problem)
    exact, fast = (replace(report.exact, lower_bound=low, objective=high) for low, high in (first, second))
    report = replace(report, exact=exact, scalable=fast)
    assert report.verdict == report.to_dict()["verdict"] == verdict
    assert bool(report) == (verdict == "agree")


def test_a_solver_that_stops_short_leaves_the_check_inconclusive(monkeypatch):
    def brief(problem, solve=scalable.solver.solve_quietly, **options):
        return solve(problem, **options | ({} if "rank" in options else {"max_iter": 25}))

    monkeypatch.setattr(scalable.solver, "solve_quietly", brief)
    monkeypatch.setattr(Catalogue, "to_solve", lambda self, count: self.graphs[:2])
    verdicts = {finding.claim: finding.verdict for finding in check_solvers(chain(3)).findings}
    assert verdicts["The solvers certify the same objective"] is Verdict.INCONCLUSIVE
    assert Verdict.FAILED not in verdicts.values()


@pytest.mark.slow
def test_stacked_diamonds_pass():
    report = check_solvers(stacked_diamonds(4))
    assert report, report


@pytest.mark.slow
def test_a_counterexample_counts_only_the_rules_that_do_not_follow_from_others(monkeypatch):
    monkeypatch.setattr("validation.checks.solvers.difference", lambda first, second: 1)
    monkeypatch.setattr(Catalogue, "to_solve", lambda self, count: self.graphs[:1])
    assert "7 labels, 8 implications" in check_solvers(stacked_diamonds(2)).findings[0].detail


@pytest.mark.slow
def test_a_solver_that_is_off_by_a_thousandth_fails(monkeypatch):
    def off(problem, solve=scalable.solver.solve_quietly, **options):
        return solve(replace(problem, regularization=1.001 * problem.regularization), **options)

    monkeypatch.setattr(scalable.solver, "solve_quietly", off)
    monkeypatch.setattr(Catalogue, "to_solve", lambda self, count: self.graphs[:2])
    failed = [finding.claim for finding in check_solvers(chain(2)).findings if finding.verdict is Verdict.FAILED]
    assert {"The solvers certify the same objective", "No lower bound exceeds an objective"} <= set(failed)
