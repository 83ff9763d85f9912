"""From scores to probabilities: the maps to the potentials of equation (2), and the distributions that they give.

There is one fit, `_likeliest`, and a map for each way in which scores come about.

Scores that were learnt together are potentials already, but the penalty has shrunk what the features say more than
each label's mean score, so common labels win too often. And on text, a row's scores spread with its share of familiar
words. With d = s − mean, a `Rescaling` mends both:

    s′ = stretch · (‖d‖ / typical)^power · d + prior · mean.

A classifier that is trained on each label alone packs its unsure rows into a narrow band of scores, where a small step
says much more than it does among scores that are already high. A `Link` makes rough log-odds of such scores, and a
`Curve` mends those. Where labels compete for a row, a low score for one is evidence for the others, and `OverSets`
weighs that. Where they do not, it would count a label's evidence and its ancestors' twice, so `OverLabels` is used.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from scipy import optimize
from scipy.special import expit

from hexembed.decisions.coherence import SURE, as_log_odds, below_ancestors, reconciled, within_groups
from hexembed.estimators.deadline import Deadline, Stage
from hexembed.estimators.inputs.rows import Rows
from hexembed.io.source import level_of_caller
from hexmodel.arrays import Floats, Ints
from hexmodel.graph import LabelGraph, describe, rules_of
from hexmodel.graph.rules import TOP, is_exclusive_forest, parents_in_forest
from hexmodel.inference.crf import (
    SumProduct,
    circuit_of,
    each_alone,
    marginals,
    negative_log_likelihood,
    tractable_part,
)
from hexmodel.solution import Status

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
#: Scores and embeddings are clipped here, so that the log-odds of far rows stay finite.
MAX_SCORE = 1e12
MAX_EMBEDDING = 1e6
#: A curve is fitted to about this many entries of Y at most, but to no fewer than this many rows.
_MAX_ENTRIES = 1_000_000
_MIN_ROWS = 500
#: Summing over legal sets is dear, so once training has used up its time, that is done for only this many rows.
_ROWS_WHEN_LATE = 250

#: `_no_surer` scales the potentials by no less than this, and finds the factor to within `_FACTOR_TOLERANCE`.
_LEAST_FACTOR = 0.02
_FACTOR_TOLERANCE = 0.01
#: Probabilities that fall short of 1 by less than this do so by rounding.
ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Link:
    """Each label's log-odds, as slope · score + intercept + μ · tilt for a row embedded at μ.

    The tilt lets the probability vary around a ball whose place the rules have dictated. It has shape
    (rank, n_labels), and no rows where the scores are a wrapped classifier's.
    """

    slope: Floats
    intercept: Floats
    tilt: Floats

    @classmethod
    def uniform(cls, n_labels: int, slope: float = 1.0) -> "Link":
        """Return the link that scales every label alike, and so keeps their order and their signs."""
        return cls(np.full(n_labels, slope), np.zeros(n_labels), np.zeros((0, n_labels)))

    def __call__(self, scores: Floats, mu: Floats | None = None) -> Floats:
        log_odds = self.slope * np.clip(scores, -MAX_SCORE, MAX_SCORE) + self.intercept
        if mu is None:
            return log_odds
        return log_odds + np.clip(np.nan_to_num(mu), -MAX_EMBEDDING, MAX_EMBEDDING) @ self.tilt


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


def fit_factor(scores: Floats, loss: Loss, deadline: Deadline) -> tuple[float, float]:
    """Return the likeliest factor on all scores, which keeps their order and their signs, and the loss that is left."""

    def multiplied(point: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        potentials = np.exp(_DEVIATION * point[0]) * scores
        return potentials, lambda derivatives: np.array([_DEVIATION * np.vdot(derivatives, potentials)])

    point, least_loss = _likeliest(multiplied, [_ANY], loss, deadline)
    return float(np.exp(_DEVIATION * point[0])), least_loss


def fit_slope(scored: Rows, deadline: Deadline) -> float:
    """Return the log-odds per unit of score, for all labels alike, for rows whose features are their scores."""
    scored = sample_for_curve(scored)
    guess = MARGIN_SLOPE / float(np.median(np.abs(scored.X)) or 1.0)
    factor, _ = fit_factor(guess * scored.X, loss_of(scored, each_alone), deadline)
    return guess * factor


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


def minimize_in_time(deadline: Deadline, function: Callable[..., Any], start: Floats, **options: Any) -> Any:
    """Minimise a function that returns its gradient too, and stop at the first step that ends after the deadline."""

    def stop_if_late(_: Any) -> None:
        if not deadline.allows(Stage.FIT):
            raise StopIteration

    return optimize.minimize(function, start, jac=True, callback=stop_if_late, **options)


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


@dataclass(frozen=True, eq=False)
class OverLabels:
    """A probability for each label alone, mended where it disagrees with a rule."""

    curve: Curve

    def log_odds(self, rough: Floats, graph: LabelGraph) -> Floats:
        """Return the log-odds of each label."""
        return below_ancestors(within_groups(reconciled(self.curve(rough), graph), graph), graph)

    def potentials(self, rough: Floats, graph: LabelGraph) -> Floats:
        """Return the log-odds, for want of a distribution over label sets."""
        return self.log_odds(rough, graph)


@dataclass(frozen=True, eq=False)
class OverSets:
    """Equation (2), with a curve of each label's rough log-odds as its potential."""

    curve: Curve
    #: The part of the graph whose legal sets are summed over, if the whole is too tangled.
    summed: LabelGraph | None = None

    def log_odds(self, rough: Floats, graph: LabelGraph) -> Floats:
        """Return the log-odds of the marginals."""
        if self.summed is None:
            return as_log_odds(marginals(self.curve(rough), graph))
        return below_ancestors(within_groups(as_log_odds(marginals(self.curve(rough), self.summed)), graph), graph)

    def potentials(self, rough: Floats, graph: LabelGraph) -> Floats:
        """Return the s of equation (2)."""
        return self.curve(rough)


@dataclass(frozen=True, eq=False)
class OverPaths:
    """The distribution of a multiclass classifier or a fit by family, whose log-odds are calibrated marginals."""

    #: The labels at which a path may end.
    ends: Ints

    def log_odds(self, rough: Floats, graph: LabelGraph) -> Floats:
        """Return the log-odds, with no child above its parent, as rounding can leave it."""
        return below_ancestors(rough, graph)

    def potentials(self, rough: Floats, graph: LabelGraph) -> Floats:
        """Return steps that add up, along each path, to the logarithm of its probability plus a constant.

        Where several paths together are legal, no potentials can rule them out, and these are the log-odds.
        """
        if not is_exclusive_forest(rules_of(graph)):
            return rough
        parents = parents_in_forest(rules_of(graph))
        children = np.flatnonzero(parents != TOP)
        reaches = expit(rough)
        stops = reaches.copy()
        np.subtract.at(stops.T, parents[children], reaches.T[children])
        # The empty set totals 0 and has what the top level leaves, which sets the constant.
        of_empty = 1 - reaches[:, parents == TOP].sum(axis=1, keepdims=True)
        constant = np.where(of_empty > ROUNDING, -np.log(np.maximum(of_empty, ROUNDING)), SURE)
        totals = np.zeros_like(stops)
        totals[:, self.ends] = constant + np.log(np.maximum(stops[:, self.ends], np.exp(-SURE)))
        totals[:, children] -= totals[:, parents[children]]
        return totals


Distribution: TypeAlias = OverLabels | OverSets | OverPaths


def fit_distribution(
    scored: Rows, graph: LabelGraph, deadline: Deadline, *, no_surer: bool = False
) -> OverLabels | OverSets:
    """Fit a curve for each depth, to rows whose features are rough log-odds.

    Rows that a model was trained on would teach it to be too sure. For those, `no_surer` keeps the probabilities as
    near to the rough ones as their form allows.
    """
    rules = rules_of(graph)
    if not rules.clauses and not (len(rules.rivals) and is_exclusive_forest(rules)):
        if no_surer:
            return OverLabels(Curve.identity(len(graph)))
        return OverLabels(fit_curve(scored, rules.depths, each_alone, deadline))
    part = tractable_part(graph)
    is_late = deadline.stopped is Status.TIME_LIMIT or not deadline.left(Stage.TRAINING)
    scored = scored.evenly_spaced(_ROWS_WHEN_LATE) if is_late else sample_for_curve(scored)
    curve = fit_curve(scored, rules.depths, circuit_of(part).marginals, deadline)
    return OverSets(_no_surer(curve, scored, part) if no_surer else curve, summed=None if part is graph else part)


def warn_if_partial(distribution: Distribution | None, graph: LabelGraph) -> None:
    """Warn if the probabilities leave out rules."""
    if isinstance(distribution, OverSets) and distribution.summed is not None:
        warnings.warn(
            f"The graph ({describe(graph)}) is too tangled for quick exact sums, so the probabilities use a part of it "
            f"({describe(distribution.summed)}). Predictions obey all of it.",
            stacklevel=level_of_caller(),
        )


def _no_surer(curve: Curve, scored: Rows, graph: LabelGraph) -> Curve:
    """Scale the potentials down until their marginals are nearest the probabilities that they were made from."""
    potentials = curve(scored.X)
    rough = expit(scored.X)

    def cross_entropy(factor: float) -> float:
        log_odds = as_log_odds(marginals(factor * potentials, graph))
        return float(scored.weights @ (np.logaddexp(0, log_odds) - rough * log_odds).sum(axis=1))

    found = optimize.minimize_scalar(cross_entropy, bounds=(_LEAST_FACTOR, 1), options={"xatol": _FACTOR_TOLERANCE})
    return curve.scaled(found.x)
