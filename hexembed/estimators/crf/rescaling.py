"""Undo, on held-out rows, what the penalty does to scores.

The penalty shrinks what the features say more than it shrinks each label's mean score, so common labels win too often.
And on text, a row's scores spread with its share of familiar words, which makes confidence too high where it is high
and too low where it is low. With d = s − mean, three numbers mend both:

    s′ = stretch · (‖d‖ / typical)^power · d + prior · mean.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hexembed.estimators.crf.likelihood import negative_log_likelihood
from hexembed.estimators.deadline import Deadline
from hexembed.estimators.probabilities.in_time import minimize_in_time
from hexmodel.arrays import Bools, Floats
from hexmodel.crf.circuit import Circuit
from hexmodel.rows.targets import Signs

#: The three numbers are held to 1, 0 and 1 as firmly as by about this many rows.
_FIRMNESS = 10.0
#: The limits of log(stretch), of the power and of the prior. Above −1, scores still grow with the evidence.
LIMITS = ((-3.0, 3.0), (-0.9, 0.0), (0.0, 2.0))


@dataclass(frozen=True, eq=False, kw_only=True)
class Rescaling:
    """The map above. `mean` holds each label's mean score over the training rows."""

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


class HeldOut(NamedTuple):
    """Rows that a model has not seen: their scores, that model's mean scores once for each, and their targets."""

    scores: Floats
    means: Floats
    signs: Signs
    weights: Floats

    @classmethod
    def joined(cls, parts: Sequence["HeldOut"]) -> "HeldOut":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def only(self, rows: Bools) -> "HeldOut":
        return HeldOut(self.scores[rows], self.means[rows], self.signs[rows], self.weights[rows])


def fit_rescaling(held: HeldOut, circuit: Circuit, mean: Floats, deadline: Deadline) -> tuple[Rescaling, float]:
    """Return the likeliest rescaling, for a model with this mean, and the held-out loss that it leaves."""
    deviations = held.scores - held.means
    typical = float(np.median(np.linalg.norm(deviations, axis=1))) or 1.0
    log_sizes = _log_sizes(deviations, typical)
    unchanged = np.array([0.0, 0.0, 1.0])
    total_weight = held.weights.sum()

    def mean_cost(point: Floats) -> tuple[float, Floats]:
        log_stretch, power, prior = point
        stretched = np.exp(log_stretch + power * log_sizes) * deviations
        losses, derivatives = negative_log_likelihood(circuit, stretched + prior * held.means, held.signs)
        in_log_stretch = np.einsum("ik,ik->i", derivatives, stretched)
        in_prior = np.einsum("ik,ik->i", derivatives, held.means)
        gradient = np.array([in_log_stretch, in_log_stretch * log_sizes[:, 0], in_prior]) @ held.weights
        change = point - unchanged
        cost = held.weights @ losses + _FIRMNESS * (change @ change) / 2
        return cost / total_weight, (gradient + _FIRMNESS * change) / total_weight

    found = minimize_in_time(deadline, mean_cost, unchanged, bounds=LIMITS, options={"ftol": 1e-5, "maxiter": 30})
    log_stretch, power, prior = found.x.tolist()
    rescaling = Rescaling(mean=mean, typical=typical, stretch=float(np.exp(log_stretch)), power=power, prior=prior)
    return rescaling, float(found.fun)


def _log_sizes(deviations: Floats, typical: float) -> Floats:
    """log(‖d‖ / typical) as a column, finite for any d."""
    sizes = np.linalg.norm(deviations, axis=1, keepdims=True) / typical
    return np.log(np.clip(sizes, 1e-8, 1e150))
