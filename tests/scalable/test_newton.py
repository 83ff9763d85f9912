from dataclasses import replace

import pytest

import exact
import scalable
from hexembed import Status
from scalable.settings import Accelerations
from tests.problems import LOSSES, small_problem


@pytest.mark.parametrize("loss", LOSSES)
def test_newtons_method_alone_reaches_the_exact_optimum(monkeypatch, loss):
    monkeypatch.setattr("scalable.search.ACCELERATIONS", Accelerations(newton_after=0))
    monkeypatch.setattr("scalable.lbfgs.QuasiNewton.run", pytest.fail)
    problem = small_problem(loss=loss, n_samples=15, n_labels=4, fit_intercept=True)
    solution = scalable.solve(problem, tol=1e-6)
    assert solution.status is Status.OPTIMAL
    assert solution.objective == pytest.approx(exact.solve(problem).objective, rel=1e-5)


@pytest.mark.slow
def test_it_certifies_what_is_too_ill_conditioned_for_lbfgs(monkeypatch):
    problem = replace(small_problem(n_samples=20, n_labels=4, fit_intercept=True), regularization=1e-6)
    assert scalable.solve(problem, tol=1e-5, max_iter=700).status is Status.OPTIMAL
    monkeypatch.setattr("scalable.search.ACCELERATIONS", Accelerations(newton_after=700))
    with pytest.warns(match="max_iter"):
        scalable.solve(problem, tol=1e-5, max_iter=700)
