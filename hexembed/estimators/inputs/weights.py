"""The weight that counts as one row.

Scaling the weights and λ together only scales the objective. But a gap is absolute once the objective is below 1,
and the priors of calibration are worth a few rows, so a fit divides both by this unit and works in rows.
"""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from hexmodel.arrays import Floats
from hexmodel.solution import Progress

#: A quotient keeps this many digits, so that the rounding of the scale is lost and the solver takes the same steps.
DIGITS = 10
#: That moves no weight, and so no objective, by more than this share.
ROUNDING = 10.0 ** (1 - DIGITS)
#: Multiples of the smallest weight are counts of it only if their median is at most this. Otherwise a few rows
#: were made light, and the others are ordinary.
MAX_MEDIAN_COUNT = 8
#: From here on every float is a whole number.
_ALL_WHOLE = 2.0**52

#: A `Solution`, or the like record of a CRF.
Solved = TypeVar("Solved", bound=Any)


def weight_unit(weights: Floats) -> float:
    """Return the greatest common divisor of weights that are counts, and the lower median of any others.

    So it is 1 for rows that were given no weights, unless all were repeated in proportion.

    Examples
    --------
    >>> [weight_unit(np.array(weights)) for weights in ([2.0, 3.0], [50.0, 100.0], [0.1, 0.2, 0.2], [0.3, 0.7, 0.9])]
    [1.0, 50.0, 0.1, 0.7]
    """
    weights = weights[weights > 0]
    if _are_whole(weights):
        return float(np.gcd.reduce(weights.astype(np.int64)))
    smallest = float(weights.min())
    median = float(np.quantile(weights, 0.5, method="lower"))
    if median <= (MAX_MEDIAN_COUNT + 0.5) * smallest and _are_whole(in_units(weights, smallest)):
        return smallest
    return median


def in_units(values: Any, unit: float) -> Any:
    """Divide a number or an array by the unit, to `DIGITS` digits. A unit of 1 changes nothing."""
    if unit == 1:
        return values
    distinct, places = np.unique(values, return_inverse=True)
    quotients = np.array([float(f"{value / unit:.{DIGITS}g}") for value in distinct.tolist()])
    return quotients[places] if np.ndim(values) else quotients.item()


def in_weights(solution: Solved, unit: float) -> Solved:
    """Return a solution with its objectives and bounds multiplied by the unit again."""
    history = tuple(progress_in_weights(progress, unit) for progress in solution.history)
    return replace(solution, history=history, **_figures_in_weights(solution, unit))


def progress_in_weights(progress: Progress, unit: float) -> Progress:
    """Return a solve's progress with its objective and bound multiplied by the unit again."""
    return replace(progress, **_figures_in_weights(progress, unit))


def _figures_in_weights(figures: Any, unit: float) -> dict[str, Any]:
    if unit == 1:
        return {}
    if figures.lower_bound is None:
        return {"objective": unit * figures.objective}
    bound = figures.lower_bound - ROUNDING * abs(figures.lower_bound)  # it must hold for the weights as they were given
    return {"objective": unit * figures.objective, "lower_bound": unit * bound}


def _are_whole(weights: Floats) -> bool:
    return bool(weights.max() < _ALL_WHOLE and (weights == weights.round()).all())
