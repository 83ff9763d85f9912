"""`compare`, and the check of the solvers against one that is wrong."""

from dataclasses import replace

import numpy as np
import pytest

import scalable.solver
from hexmodel.constraints import TangentConstraints
from hexmodel.errors import ConvergenceWarning
from hexmodel.graph.toy_graphs import chain, exclusive_group
from hexmodel.solution import Status
from validation import check_solvers, compare
from validation.cases.catalogue import Catalogue
from validation.cases.hard_problems import stacked_diamonds
from validation.cases.toy_problems import toy_problem
from validation.report import Verdict


@pytest.fixture
def problem():
    return toy_problem(exclusive_group(4), "smooth_hinge", TangentConstraints(), np.random.default_rng(0))


def test_the_solvers_agree(problem):
    report = compare(problem)
    assert report.to_dict()["agree"]
    assert report.n_determined > 0
    assert "The solvers agree." in str(report)


def test_too_low_a_rank_is_inconclusive(problem):
    with pytest.warns(ConvergenceWarning):
        report = compare(problem, rank=1)
    assert not report
    assert report.bounds_hold
    assert "INCONCLUSIVE" in str(report)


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
