"""`compare`, and the check of the solvers against one that is wrong."""

from dataclasses import replace

import numpy as np
import pytest

import scalable.solver
from hexmodel.constraints import TangentConstraints
from hexmodel.errors import ConvergenceWarning
from hexmodel.graph.toy_graphs import chain, exclusive_group
from validation import check_solvers, compare
from validation.cases.catalogue import Catalogue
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


def test_too_low_a_rank_is_a_disagreement(problem):
    with pytest.warns(ConvergenceWarning):
        report = compare(problem, rank=1)
    assert not report
    assert report.bounds_hold
    assert "DO NOT AGREE" in str(report)


def test_a_solver_that_is_off_by_a_thousandth_fails(monkeypatch):
    def off(problem, solve=scalable.solver.solve_quietly, **options):
        return solve(replace(problem, regularization=1.001 * problem.regularization), **options)

    monkeypatch.setattr(scalable.solver, "solve_quietly", off)
    monkeypatch.setattr(Catalogue, "to_solve", lambda self, count: self.graphs[:2])
    failed = [finding.claim for finding in check_solvers(chain(2)).findings if finding.verdict is Verdict.FAILED]
    assert {"The solvers certify the same objective", "No lower bound exceeds an objective"} <= set(failed)
