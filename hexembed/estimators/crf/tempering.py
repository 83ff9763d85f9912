"""A temperature for each row, from how sure the model is of it.

Some rows that look certain are mislabelled or mislead, and no one temperature allows for those without making the
doubtful rows too doubtful. With H the entropy of a row's distribution under equation (2),

    s′ = scale · (H + floor)^power · s.

The order of a row's label sets stays as it is.
"""

from dataclasses import dataclass

import numpy as np

from hexembed.estimators.crf.likelihood import negative_log_likelihood
from hexembed.estimators.deadline import Deadline
from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.probabilities.in_time import minimize_in_time
from hexmodel.arrays import Floats
from hexmodel.crf.circuit import Circuit

#: Added to the entropy, in nats, so that the factor of a certain row is not 0.
_FLOOR = 0.1
#: log(scale) and the power are held to 0 as firmly as by about this many rows, and within these limits.
_FIRMNESS = 10.0
_LIMITS = ((-2.0, 2.0), (0.0, 0.5))


@dataclass(frozen=True, kw_only=True)
class Tempering:
    """The map above."""

    scale: float
    power: float

    def __call__(self, scores: Floats, circuit: Circuit) -> Floats:
        with np.errstate(over="ignore"):
            return np.nan_to_num(self.scale * _doubt(scores, circuit) ** self.power * scores)


def fit_tempering(scored: Rows, circuit: Circuit, deadline: Deadline) -> Tempering:
    """Return the likeliest tempering for held-out rows whose features are their scores."""
    design = np.column_stack([np.ones(len(scored)), np.log(_doubt(scored.X, circuit))])
    total_weight = scored.weights.sum()

    def mean_cost(point: Floats) -> tuple[float, Floats]:
        tempered = np.exp(design @ point)[:, None] * scored.X
        losses, derivatives = negative_log_likelihood(circuit, tempered, scored.signs)
        in_log_factor = scored.weights * np.einsum("ik,ik->i", derivatives, tempered)
        cost = scored.weights @ losses + _FIRMNESS * (point @ point) / 2
        return cost / total_weight, (in_log_factor @ design + _FIRMNESS * point) / total_weight

    log_scale, power = minimize_in_time(deadline, mean_cost, np.zeros(2), bounds=_LIMITS, options={"ftol": 1e-6}).x
    return Tempering(scale=float(np.exp(log_scale)), power=float(power))


def _doubt(scores: Floats, circuit: Circuit) -> Floats:
    """H + floor as a column, where H = log Z − E[y]·s. Huge scores leave only rounding, so H is kept in its range."""
    log_Z, marginals = circuit.marginals(scores)
    with np.errstate(over="ignore", invalid="ignore"):
        entropy = np.nan_to_num(log_Z - np.einsum("ik,ik->i", marginals, scores))
    return _FLOOR + np.clip(entropy, 0, scores.shape[1] * np.log(2))[:, None]
