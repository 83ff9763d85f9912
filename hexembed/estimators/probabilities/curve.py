"""A rising curve from scores to the potentials of equation (2), fitted by maximum likelihood.

One slope is not enough. A classifier that is trained on each label alone packs its doubts into a narrow band of
scores, where a small step says much more than it does among scores that are already high.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from scipy import optimize

from hexembed.estimators.deadline import Deadline
from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.probabilities.in_time import minimize_in_time
from hexmodel.arrays import Floats, Ints

#: From potentials to each row's log Z and marginals.
SumProduct: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]

#: The curve bends at these quantiles of the scores of true entries.
_KNOT_QUANTILES = (0.1, 0.3, 0.5, 0.75)
#: The standard deviations of Gaussian priors. The logarithm of a slope is a sum of four terms: one that all slopes
#: share, one for its group, one for its piece of the curve, and one of its own.
_SLOPE_DEVIATION = 0.5
_INTERCEPT_DEVIATION = 2.0
#: No parameter moves further than this many standard deviations.
_MAX_DEVIATIONS = 10.0
#: L-BFGS stops at this relative gain, or after this many iterations.
_TOLERANCE = 1e-5
_ITERATIONS = 60
#: A fit reads about this many entries of Y at most, but no fewer than this many rows.
_MAX_ENTRIES = 1_000_000
_MIN_ROWS = 500
#: A potential this far beyond all the others fixes its label's value.
_CLAMP = 40.0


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


def fit_curve(scored: Rows, groups: Ints, sum_product: SumProduct, deadline: Deadline) -> Curve:
    """Return the likeliest curve for rows whose features are rough log-odds. The columns of a group share theirs.

    The prior is centred on the identity, and unknown targets are summed out.
    """
    scored = sample_for_curve(scored)
    true_scores = scored.X[scored.signs > 0]
    knots = np.unique(np.quantile(true_scores, _KNOT_QUANTILES)) if len(true_scores) else np.zeros(0)
    runs = np.array([_run(scored.X, *ends) for ends in _pieces(knots)])
    to_log_slopes, to_intercepts = _parameter_maps(len(runs), groups.max() + 1)
    members = np.eye(len(to_intercepts))[groups]

    def curve_at(point: Floats) -> Curve:
        return Curve(knots, np.exp(to_log_slopes @ point)[:, groups], (to_intercepts @ point)[groups])

    def negative_log_posterior(point: Floats) -> tuple[float, Floats]:
        curve = curve_at(point)
        potentials = np.einsum("pik,pk->ik", runs, curve.slopes) + curve.intercepts
        log_Z, marginals = sum_product(potentials)
        log_Z_given, marginals_given = _given_targets(potentials, scored.signs, sum_product)
        residuals = scored.weights[:, None] * (marginals - marginals_given)
        by_log_slope = np.einsum("pik,ik->pk", runs, residuals) * curve.slopes
        gradient = np.tensordot(by_log_slope @ members, to_log_slopes) + residuals.sum(axis=0) @ members @ to_intercepts
        return float(scored.weights @ (log_Z - log_Z_given) + point @ point / 2), gradient + point

    found = minimize_in_time(
        deadline,
        negative_log_posterior,
        np.zeros(to_intercepts.shape[1]),
        bounds=optimize.Bounds(-_MAX_DEVIATIONS, _MAX_DEVIATIONS),
        options={"maxiter": _ITERATIONS, "ftol": _TOLERANCE},
    )
    return curve_at(found.x)


def sample_for_curve(rows: Rows) -> Rows:
    """Return as many of the rows as the few parameters of a curve have use for."""
    return rows.evenly_spaced(max(_MIN_ROWS, _MAX_ENTRIES // rows.signs.shape[1]))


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


def _given_targets(potentials: Floats, signs: Ints, sum_product: SumProduct) -> tuple[Floats, Floats]:
    """Return log Z and the marginals over only those legal sets that agree with each row's known targets."""
    marginals = (signs > 0).astype(np.float64)
    log_Z = np.einsum("ik,ik->i", potentials, marginals)
    if (partial := ~signs.all(axis=1)).any():
        known = signs[partial]
        unknown_potentials = np.where(known == 0, potentials[partial], 0)
        clamps = _CLAMP + (np.abs(unknown_potentials) + np.log(2)).sum(axis=1)
        log_Z_clamped, marginals[partial] = sum_product(unknown_potentials + clamps[:, None] * known)
        log_Z[partial] += log_Z_clamped - clamps * (known > 0).sum(axis=1)
    return log_Z, marginals
