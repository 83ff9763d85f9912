"""The curve from scores to potentials."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from hexembed import LabelGraph, map_inference, marginals
from hexembed.estimators.calibration import Curve, fit_curve
from hexembed.estimators.deadline import Deadline
from hexembed.estimators.inputs.rows import Rows
from hexmodel.inference.crf import circuit_of

GRAPH = LabelGraph(range(6), excludes=[range(6)], clauses=[([], range(6))])
GROUPS = np.array([0, 0, 0, 1, 1, 1])


def drawn(n_rows, unknown):
    """Rows from equation (2) under a curve that is steep below 0 and flat above, and their true marginals."""
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(n_rows, 6))
    potentials = np.minimum(3 * scores, scores / 2) + GROUPS
    signs = 2 * map_inference(potentials + rng.gumbel(size=scores.shape), GRAPH).astype(np.int8) - 1
    signs[rng.random(signs.shape) < unknown] = 0
    return Rows(scores, signs, np.ones(n_rows)), marginals(potentials, GRAPH)


def test_a_curve_by_hand():
    curve = Curve(knots=np.array([-1.0, 1.0]), slopes=np.array([[4.0], [2.0], [1.0]]), intercepts=np.array([10.0]))
    assert curve(np.array([[-2.0], [-1.0], [0.0], [0.5], [3.0]])).ravel().tolist() == [4, 8, 10, 11, 14]


@pytest.mark.parametrize("unknown", [0, 0.4])
def test_the_curve_that_drew_the_rows_is_found(unknown):
    rows, truth = drawn(20_000, unknown)
    curve = fit_curve(rows, GROUPS, circuit_of(GRAPH).marginals, Deadline())
    assert np.abs(marginals(curve(rows.X), GRAPH) - truth).mean() < 0.01
    assert np.abs(marginals(rows.X, GRAPH) - truth).mean() > 0.05


@pytest.mark.parametrize("unknown", [0, 0.4])
def test_the_gradient_is_that_of_the_objective(monkeypatch, unknown):
    minimize = optimize.minimize
    posed = []
    monkeypatch.setattr(
        optimize, "minimize", lambda *given, **options: posed.append(given) or minimize(*given, **options)
    )
    fit_curve(drawn(40, unknown)[0], GROUPS, circuit_of(GRAPH).marginals, Deadline())
    ((function, start),) = posed
    point, step = np.random.default_rng(1).normal(size=(2, len(start))) * [[0.5], [1e-5]]
    assert_allclose(function(point)[1] @ step, (function(point + step)[0] - function(point - step)[0]) / 2, rtol=1e-5)
