"""A loss from outside the packages."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import entr, expit

from hexembed import ConvergenceWarning, InputError, Loss, Problem, SolverError, Status, compare, exact, scalable
from hexmodel.losses import as_loss
from tests.problems import (
    CONSTRAINTS,
    OWN_LOSSES,
    PETS,
    SquaredHinge,
    TwoKinks,
    generators,
    small_problem,
    with_constant_labels,
)


def variant(base=SquaredHinge, **methods):
    return type("Mine", (base,), {name: staticmethod(method) for name, method in methods.items()})()


#: Built-in losses as a user might write them, overflow and all.
TWINS = {
    "hinge": variant(Loss, value=lambda m: np.maximum(m, 0), slope=lambda m: m > 0, conjugate=np.zeros_like),
    "smooth_hinge": variant(
        Loss,
        value=lambda m: np.where(m > 1, m - 0.5, np.maximum(m, 0) ** 2 / 2),
        slope=lambda m: np.clip(m, 0, 1),
        conjugate=lambda w: w**2 / 2,
    ),
    "logistic": variant(
        Loss,
        value=lambda m: np.log(1 + np.exp(m - 1)),
        slope=lambda m: np.exp(m - 1) / (1 + np.exp(m - 1)),
        conjugate=lambda w: w - entr(w) - entr(1 - w),
    ),
}


@pytest.mark.parametrize("constraints", CONSTRAINTS)
@pytest.mark.parametrize("loss", OWN_LOSSES, ids=str)
def test_both_solvers_agree_with_weights_unknown_targets_and_constant_labels(loss, constraints):
    rng = np.random.default_rng(0)
    X, Y, graph = with_constant_labels(small_problem(2, n_labels=4, n_samples=30))
    Y = np.where(rng.random(Y.shape) < 0.1, np.nan, Y)
    weights = rng.integers(4, size=30)
    report = compare(Problem(X, Y, graph, loss=loss, constraints=CONSTRAINTS[constraints], sample_weight=weights))
    assert report, report
    assert report.exact.rank > 0
    assert report.n_determined > 0
    assert report.score_difference < 0.05


@pytest.mark.parametrize("name", TWINS)
def test_a_built_in_loss_written_anew_has_the_same_kinks_and_optimum(name):
    problem = small_problem(4, loss=name)
    assert as_loss(TWINS[name], PETS).smooth == as_loss(name, PETS).smooth
    theirs = scalable.solve(replace(problem, loss=TWINS[name]), tol=1e-5)
    assert theirs.objective == pytest.approx(exact.solve(problem).objective, rel=1e-5)


@pytest.mark.parametrize("loss", OWN_LOSSES[:2], ids=str)
def test_the_bundle_method_takes_it_too(loss):
    problem = small_problem(1, n_samples=25, n_labels=4, n_features=3, loss=loss)
    bundle = scalable.solve(problem, method="bundle")
    assert bundle.lower_bound <= exact.solve(problem).objective <= bundle.objective * (1 + 1e-5)


@given(generators, st.floats(0.1, 1e4))
def test_bisection_finds_the_hinges_proximal_step(rng, step):
    m, last = 3 * rng.normal(size=(5, 3)) / step, rng.random((5, 3)).round(1)
    found, expected = (
        as_loss(loss, PETS).proximal_step(m, np.ones((5, 3)), last, step) for loss in (TWINS["hinge"], "hinge")
    )
    assert_allclose(found, expected, atol=1e-14)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (
            variant(conjugate=lambda w: w**2 / 2),
            r"do not fit together: at m = 1 and w = 2, value\(m\) is 1 and .* is 0",
        ),
        (variant(conjugate=lambda w: w**2 / 4.0001), "do not fit together"),
        (variant(slope=lambda m: np.maximum(m, 0)), "do not fit together"),
        (variant(TwoKinks, conjugate=lambda w: np.maximum(w - 0.5, 0) * (w >= 3)), "do not fit together"),
        (
            variant(value=lambda m: np.clip(m, 0, 2), slope=lambda m: (m > 0) & (m < 2), conjugate=np.zeros_like),
            "convex",
        ),
        (variant(value=lambda m: m**2, slope=lambda m: 2 * m), "Mine.slope is -2e.06 at m = -1e.06"),
        (variant(conjugate=lambda w: w * np.log(w)), "Mine.conjugate is nan at w = 0.*xlogy"),
        (variant(value=lambda m: np.maximum(m, 0) ** 2 + 1, conjugate=lambda w: w**2 / 4 - 1), "must tend to 0"),
        (variant(value=lambda m: (np.maximum(m, 0) ** 2).sum()), "Mine.value .* entry by entry"),
        (variant(slope=lambda m: max(m, 0)), "Mine.slope .* NumPy array"),
        (
            variant(
                Loss,
                value=lambda m: 1e-10 * np.maximum(m, 0) ** 2,
                slope=lambda m: 2e-10 * np.maximum(m, 0),
                conjugate=np.zeros_like,
            ),
            "do not fit",
        ),
        (variant(slope=np.zeros_like), "never above 0"),
        (SquaredHinge, "an instance of your own Loss"),
    ],
)
def test_a_loss_that_would_falsify_the_bound_is_refused(loss, message):
    with pytest.raises(InputError, match=message):
        small_problem(loss=loss)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (TWINS["hinge"], r"needs Mine\.cvxpy_form"),
        (variant(cvxpy_form=cp.pos), "cvxpy_form is 0.25 at m = 0.25, where value is 0.0625"),
        (variant(cvxpy_form=lambda m: cp.sum_squares(cp.pos(m))), "the shape of m"),
        (variant(cvxpy_form=lambda m: np.maximum(m, 0) ** 2), "CVXPY's functions"),
        (variant(cvxpy_form=lambda m: -cp.square(m)), "convex"),
    ],
)
def test_exact_never_solves_for_another_loss(loss, message):
    with pytest.raises(InputError, match=message):
        exact.solve(small_problem(loss=loss))


def test_exact_refuses_a_built_in_loss_that_it_has_no_form_of(monkeypatch):
    monkeypatch.setattr("exact.losses._FORMS", {})
    with pytest.raises(InputError, match="no form of the loss 'hinge'"):
        exact.solve(small_problem())


def test_a_loss_may_write_into_its_argument():
    def value(m):
        m[m < 0] = 0
        return m**2

    careless, careful = (scalable.solve(small_problem(loss=loss)) for loss in (variant(value=value), SquaredHinge()))
    assert careless.objective == careful.objective
    assert exact.solve(small_problem(loss=variant(value=value))).status is Status.OPTIMAL


@pytest.mark.parametrize(
    "loss",
    [
        variant(Loss, value=lambda m: np.maximum(m + 9, 0), slope=lambda m: m > -9, conjugate=lambda w: -9 * w),
        variant(
            Loss,
            value=lambda m: 10 * np.logaddexp(0, m / 10),
            slope=lambda m: expit(m / 10),
            conjugate=lambda w: -10 * (entr(w) + entr(1 - w)),
        ),
    ],
    ids=["a far kink", "a long tail"],
)
def test_a_loss_on_another_scale(loss):
    X, Y, graph = with_constant_labels(small_problem(n_labels=3))
    assert scalable.solve(Problem(X, Y, graph, loss=loss)).status is Status.OPTIMAL


@pytest.mark.parametrize("solver", [exact, scalable])
def test_a_bound_above_the_objective_is_never_called_optimal(solver, monkeypatch):
    monkeypatch.setattr("hexmodel.losses.user_loss._check_convex_pair", lambda *_: None)
    with pytest.raises(SolverError, match="check its conjugate"):
        solver.solve(small_problem(loss=variant(conjugate=np.zeros_like)))


def test_a_class_is_not_taken_for_the_built_in_loss_of_its_name():
    assert as_loss(type("hinge", (SquaredHinge,), {})(), PETS).name.endswith(".hinge")


@pytest.mark.parametrize(("form", "built_in"), [(cp.pos, "hinge"), (lambda m: cp.logistic(m - 1), "logistic")])
def test_a_cvxpy_form_alone_gets_an_answer_with_no_bound(form, built_in):
    problem = Problem(*with_constant_labels(small_problem(0)), loss=variant(Loss, cvxpy_form=form))
    with pytest.warns(ConvergenceWarning, match="only a loss with a slope and a conjugate"):
        solution = exact.solve(problem)
    assert (solution.status, solution.lower_bound) == (Status.STATIONARY, 0)
    assert solution.objective == pytest.approx(exact.solve(replace(problem, loss=built_in)).objective, rel=1e-5)
    with pytest.raises(InputError, match=r"needs Mine\.slope and \.conjugate"):
        scalable.solve(problem)


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({}, "needs the methods value, slope and conjugate"),
        ({"slope": expit, "conjugate": entr}, r"Define Mine\.value"),
        ({"cvxpy_form": cp.square}, "never fall"),
        ({"cvxpy_form": lambda m: np.maximum(m, 0)}, "CVXPY's functions"),
    ],
)
def test_a_loss_with_too_few_methods_or_a_bad_form_is_refused(methods, message):
    with pytest.raises(InputError, match=message):
        replace(small_problem(0), loss=variant(Loss, **methods))
