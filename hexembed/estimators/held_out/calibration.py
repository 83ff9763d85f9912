"""The second step: the map from scores to the potentials of equation (2) under which held-out rows are likeliest.

There is one fit, `_likeliest`, and a map for each way in which scores come about.

Scores that were learnt together are potentials already, but the penalty has shrunk what the features say more than
each label's mean score, so common labels win too often. And on text, a row's scores spread with its share of familiar
words. With d = s − mean, a `Rescaling` mends both:

    s′ = stretch · (‖d‖ / typical)^power · d + prior · mean.

A classifier that is trained on each label alone packs its doubts into a narrow band of scores, where a small step says
much more than it does among scores that are already high. A `Curve` mends that.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from hexembed.estimators.deadline import Deadline
from hexembed.estimators.held_out.in_time import minimize_in_time, rows_in_time
from hexembed.estimators.inputs.rows import Rows
from hexmodel.arrays import Floats, Ints
from hexmodel.crf.likelihood import SumProduct, each_alone, negative_log_likelihood

#: From the potentials of some rows to their weighted −log likelihood, and its derivatives in those.
Loss: TypeAlias = Callable[[Floats], tuple[float, Floats]]
#: From a map's parameters to the potentials, and the function that takes derivatives in those to the parameters'.
_Map: TypeAlias = Callable[[Floats], tuple[Floats, Callable[[Floats], Floats]]]

#: Log-odds per unit of score that suit a margin of 1. `fit_slope` is drawn towards it.
MARGIN_SLOPE = 3.0
#: The standard deviations of Gaussian priors, which are centred on the map that changes nothing. That of log(stretch),
#: of the power and of the prior is as firm as about ten rows.
_DEVIATION = 10**-0.5
#: The logarithm of a curve's slope is a sum of four terms: one that all slopes share, one for its group, one for its
#: piece of the curve, and one of its own.
_SLOPE_DEVIATION = 0.5
_INTERCEPT_DEVIATION = 2.0
#: No parameter moves further than this many standard deviations.
_ANY = (-10.0, 10.0)
#: The limits of the power and of the prior. Above a power of −1, scores still grow with the evidence.
_POWERS = (-0.9, 0.0)
_PRIORS = (0.0, 2.0)
#: A curve bends at these quantiles of the scores of true entries.
_KNOT_QUANTILES = (0.1, 0.3, 0.5, 0.75)
#: L-BFGS stops at this relative gain, or after this many iterations.
_TOLERANCE = 1e-5
_ITERATIONS = 60
#: A curve is fitted to about this many entries of Y at most, but to no fewer than this many rows.
_MAX_ENTRIES = 1_000_000
_MIN_ROWS = 500


@dataclass(frozen=True, eq=False, kw_only=True)
class Rescaling:
    """The map above. `mean` holds each label's mean score over the rows that the model has learnt from."""

    mean: Floats
    typical: float
    stretch: float
    power: float
    prior: float

    def __call__(self, scores: Floats) -> Floats:
        with np.errstate(over="ignore"):
            deviations = scores - self.mean
            factors = self.stretch * np.exp(self.power * _log_sizes(deviations, self.typical))
            return np.nan_to_num(factors * deviations + self.prior * self.mean)


@dataclass(frozen=True, eq=False)
class Curve:
    """For each column, a continuous, rising and piecewise linear function.

    Attributes
    ----------
    knots : ndarray of shape (n_pieces − 1,)
    slopes : ndarray of shape (n_pieces, n_columns)
    intercepts : ndarray of shape (n_columns,)
        The values at 0.
    """

    knots: Floats
    slopes: Floats
    intercepts: Floats

    @classmethod
    def identity(cls, n_columns: int) -> "Curve":
        """Return the curve that changes nothing."""
        return cls(np.zeros(0), np.ones((1, n_columns)), np.zeros(n_columns))

    def __call__(self, scores: Floats) -> Floats:
        values = np.tile(self.intercepts, (len(scores), 1))
        for slopes, ends in zip(self.slopes, _pieces(self.knots), strict=True):
            values += slopes * _run(scores, *ends)
        return values

    def repeated(self, n_columns: int) -> "Curve":
        """Return the first column's function for so many columns."""
        first = np.zeros(n_columns, dtype=np.int64)
        return replace(self, slopes=self.slopes[:, first], intercepts=self.intercepts[first])

    def shifted(self, shifts: Floats) -> "Curve":
        """Return the curve with a number added to each column's values."""
        return replace(self, intercepts=self.intercepts + shifts)

    def scaled(self, factor: float) -> "Curve":
        """Return the curve with its values multiplied by a positive factor."""
        return replace(self, slopes=factor * self.slopes, intercepts=factor * self.intercepts)


def loss_of(rows: Rows, sum_product: SumProduct) -> Loss:
    """Return the loss of some rows' targets under equation (2). Unknown ones are summed out."""

    def loss(potentials: Floats) -> tuple[float, Floats]:
        losses, derivatives = negative_log_likelihood(sum_product, potentials, rows.signs)
        return float(rows.weights @ losses), rows.weights[:, None] * derivatives

    return loss


def fit_stretch(scores: Floats, loss: Loss, deadline: Deadline) -> tuple[float, float]:
    """Return the likeliest factor on all scores, which keeps their order and their signs, and the loss that is left."""

    def stretched(point: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        potentials = np.exp(_DEVIATION * point[0]) * scores
        return potentials, lambda derivatives: np.array([_DEVIATION * np.vdot(derivatives, potentials)])

    point, least_loss = _likeliest(stretched, [_ANY], loss, deadline)
    return float(np.exp(_DEVIATION * point[0])), least_loss


def fit_slope(scored: Rows, deadline: Deadline) -> float:
    """Return the log-odds per unit of score, for all labels alike, for rows whose features are their scores."""
    scored = calibrating_rows(scored, each_alone, deadline)
    guess = MARGIN_SLOPE / float(np.median(np.abs(scored.X)) or 1.0)
    stretch, _ = fit_stretch(guess * scored.X, loss_of(scored, each_alone), deadline)
    return guess * stretch


def fit_rescaling(scores: Floats, means: Floats, loss: Loss, deadline: Deadline) -> tuple[Rescaling, float]:
    """Return the likeliest rescaling, and the loss that is left. `means` has the mean scores of each row's model."""
    deviations = scores - means
    typical = float(np.median(np.linalg.norm(deviations, axis=1))) or 1.0
    log_sizes = _log_sizes(deviations, typical)
    unchanged = np.array([0.0, 0.0, 1.0])

    def rescaled(point: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        log_stretch, power, prior = unchanged + _DEVIATION * point
        stretched = np.exp(log_stretch + power * log_sizes) * deviations

        def gradient(derivatives: Floats) -> Floats:
            by_row = np.einsum("ik,ik->i", derivatives, stretched)
            return _DEVIATION * np.array([by_row.sum(), by_row @ log_sizes[:, 0], np.vdot(derivatives, means)])

        return stretched + prior * means, gradient

    bounds = [_ANY, np.array(_POWERS) / _DEVIATION, (np.array(_PRIORS) - 1) / _DEVIATION]
    point, least_loss = _likeliest(rescaled, bounds, loss, deadline)
    log_stretch, power, prior = (unchanged + _DEVIATION * point).tolist()
    stretch = float(np.exp(log_stretch))
    return Rescaling(mean=means[0], typical=typical, stretch=stretch, power=power, prior=prior), least_loss


def fit_curve(scored: Rows, groups: Ints, sum_product: SumProduct, deadline: Deadline) -> Curve:
    """Return the likeliest curve for rows whose features are rough log-odds. The columns of a group share theirs."""
    scored = sample_for_curve(scored)
    true_scores = scored.X[scored.signs > 0]
    knots = np.unique(np.quantile(true_scores, _KNOT_QUANTILES)) if len(true_scores) else np.zeros(0)
    runs = np.array([_run(scored.X, *ends) for ends in _pieces(knots)])
    to_log_slopes, to_intercepts = _parameter_maps(len(runs), groups.max() + 1)
    members = np.eye(len(to_intercepts))[groups]

    def curve_at(point: Floats) -> Curve:
        return Curve(knots, np.exp(to_log_slopes @ point)[:, groups], (to_intercepts @ point)[groups])

    def curved(point: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        curve = curve_at(point)

        def gradient(derivatives: Floats) -> Floats:
            in_log_slopes = (np.einsum("pik,ik->pk", runs, derivatives) * curve.slopes) @ members
            in_intercepts = derivatives.sum(axis=0) @ members
            return np.tensordot(in_log_slopes, to_log_slopes) + in_intercepts @ to_intercepts

        return np.einsum("pik,pk->ik", runs, curve.slopes) + curve.intercepts, gradient

    point, _ = _likeliest(curved, [_ANY] * to_intercepts.shape[1], loss_of(scored, sum_product), deadline)
    return curve_at(point)


def sample_for_curve(rows: Rows) -> Rows:
    """Return as many of the rows as the few parameters of a curve have use for."""
    return rows.evenly_spaced(max(_MIN_ROWS, _MAX_ENTRIES // rows.signs.shape[1]))


def calibrating_rows(scored: Rows, sum_product: SumProduct, deadline: Deadline) -> Rows:
    """Return no more of those than there is time for."""
    return rows_in_time(sample_for_curve(scored), lambda rows: sum_product(rows.X), deadline)


def _likeliest(potentials_at: _Map, bounds: list[Any], loss: Loss, deadline: Deadline) -> tuple[Floats, float]:
    """Return the likeliest parameters of a map under a standard normal prior, and −log of their posterior."""

    def negative_log_posterior(point: Floats) -> tuple[float, Floats]:
        potentials, gradient = potentials_at(point)
        value, derivatives = loss(potentials)
        return value + float(point @ point) / 2, gradient(derivatives) + point

    options = {"maxiter": _ITERATIONS, "ftol": _TOLERANCE}
    found = minimize_in_time(deadline, negative_log_posterior, np.zeros(len(bounds)), bounds=bounds, options=options)
    return found.x, float(found.fun)


def _log_sizes(deviations: Floats, typical: float) -> Floats:
    """log(‖d‖ / typical) as a column, finite for any d."""
    sizes = np.linalg.norm(deviations, axis=1, keepdims=True) / typical
    return np.log(np.clip(sizes, 1e-8, 1e150))


def _pieces(knots: Floats) -> list[tuple[float, float]]:
    return list(pairwise([-np.inf, *knots, np.inf]))


def _run(scores: Floats, low: float, high: float) -> Floats:
    """The part of the way from 0 to each score that lies within one piece."""
    return np.minimum(np.maximum(scores, low), high) - min(max(0, low), high)


def _parameter_maps(n_pieces: int, n_groups: int) -> tuple[Floats, Floats]:
    """The linear maps from parameters with a standard normal prior to the slopes' logarithms, and to the intercepts."""
    piece, group = np.indices((n_pieces, n_groups))
    terms = np.zeros_like(piece), group, piece, piece * n_groups + group
    for_slopes = _SLOPE_DEVIATION * np.concatenate([np.eye(term.max() + 1)[term] for term in terms], axis=2)
    to_log_slopes = np.concatenate([for_slopes, np.zeros((n_pieces, n_groups, n_groups))], axis=2)
    to_intercepts = np.hstack([np.zeros(for_slopes.shape[1:]), _INTERCEPT_DEVIATION * np.eye(n_groups)])
    return to_log_slopes, to_intercepts
