"""Try a user's loss on a grid: to refuse one that would falsify the bound, and to learn its kinks and slopes."""

from typing import TYPE_CHECKING

import numpy as np

from hexmodel.arrays import Floats
from hexmodel.errors import InputError

if TYPE_CHECKING:
    from hexmodel.losses.user_loss import Loss

#: The shortfalls that are tried: closely around the margin, and ever farther out on both sides.
_NEAR = np.linspace(-8, 8, 513)
_FAR = np.geomspace(8, 1e6, 60)[1:]
GRID = np.concatenate([-_FAR[::-1], _NEAR, _FAR])
#: Duals are kept below this, however steep the loss is.
_STEEPEST = 1e12
#: The error allowed in an identity, relative to its terms.
_TOLERANCE = 1e-9
#: A rise of the slope is a jump if this share of it is left after these many halvings of its interval.
_JUMP_SHARE = 1e-3
_HALVINGS = 40


def entrywise(loss: "Loss", method: str, points: Floats) -> Floats:
    """Call one of a loss's methods. It may write into its argument, and overflow on its way to a limit."""
    try:
        with np.errstate(all="ignore"):
            values = np.asarray(getattr(loss, method)(points.copy()), dtype=np.float64)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{type(loss).__name__}.{method} failed on a NumPy array: {error}. Write it with NumPy's functions, such "
            "as np.maximum and np.where."
        ) from error
    if values.shape != points.shape:
        raise InputError(
            f"{type(loss).__name__}.{method} turned an array of shape {points.shape} into one of shape {values.shape}. "
            "It must work entry by entry."
        )
    return values


def largest_slope(loss: "Loss") -> float:
    """Return a slope that the loss attains far out. Its conjugate is finite from 0 to there."""
    slopes = entrywise(loss, "slope", GRID)
    slopes = slopes[slopes <= _STEEPEST]
    if not (slopes > 0).any():
        raise InputError(f"{type(loss).__name__}.slope is never above 0. The loss must rise with m = 1 − σ·s.")
    return float(slopes.max())


def check_rising(loss: "Loss") -> None:
    """Refuse a loss that is negative, or that falls as m grows."""
    m = GRID[_NEAR[-1] >= GRID]
    values = entrywise(loss, "value", m)
    if not (usable := np.diff(values, prepend=0) >= -_TOLERANCE * np.abs(values)).all():
        k = np.argmin(usable)
        raise InputError(
            f"{type(loss).__name__} is {values[k]:g} at m = {m[k]:g}. It must be 0 or more, and never fall as m grows."
        )


def check_convex_pair(loss: "Loss", max_slope: float) -> None:
    """Refuse a loss unless ℓ(m) ≥ w·m − ℓ*(w) for every m and w tried, with equality at w = ℓ′(m)."""
    name = type(loss).__name__
    values = entrywise(loss, "value", GRID)
    slopes = entrywise(loss, "slope", GRID)
    # Far out on the wrong side a loss may overflow, and a solver backs away from there.
    tried = (_NEAR[-1] >= GRID) | (np.isfinite(values) & (slopes <= max_slope))
    m = GRID[tried]
    values = values[tried]
    slopes = slopes[tried]
    for method, found in ("value", values), ("slope", slopes):
        if not (usable := np.isfinite(found) & (found >= 0)).all():
            k = np.argmin(usable)
            raise InputError(f"{name}.{method} is {found[k]:g} at m = {m[k]:g}. It must be finite, and 0 or more.")

    w = np.concatenate([slopes, _duals_between(slopes), [0.0]])
    conjugates = entrywise(loss, "conjugate", w)
    if not (finite := np.isfinite(conjugates)).all():
        k = np.argmin(finite)
        raise InputError(
            f"{name}.conjugate is {conjugates[k]:g} at w = {w[k]:g}. It must be finite from 0 to the loss's largest "
            "slope. For w·log(w), use scipy.special.xlogy."
        )
    size = values[values > 0][np.abs(m[values > 0] - 1).argmin()] if values.any() else 0.0  # the loss's own scale
    if abs(conjugates[-1]) > np.finfo(np.float64).eps * size:
        raise InputError(
            f"{name}.conjugate is {conjugates[-1]:g} at w = 0. It must be 0, since the loss must tend to 0 as m → −∞."
        )

    # A row for each m, and a column for each w. The diagonal pairs each m with its own slope.
    products = np.outer(m, w)
    gaps = values[:, None] + conjugates - products
    allowed = _TOLERANCE * (size + values[:, None] + np.abs(conjugates) + np.abs(products))
    wrong = (gaps < -allowed) | (np.eye(len(m), len(w), dtype=bool) & (gaps > allowed))
    if wrong.any():
        row = min(np.flatnonzero(wrong.any(axis=1)), key=lambda row: abs(m[row] - 1))
        column = row if wrong[row, row] else np.argmin(gaps[row])
        raise InputError(
            f"The methods of {name} do not fit together: at m = {m[row]:.6g} and w = {w[column]:.6g}, value(m) is "
            f"{values[row]:.10g} and w·m − conjugate(w) is {products[row, column] - conjugates[column]:.10g}. The "
            "first must never be the smaller, and the two must be equal at w = slope(m). Check the slope and the "
            "conjugate, and that the loss is convex."
        )


def has_kink(loss: "Loss") -> bool:
    """Whether the slope jumps: follow each interval of the grid into its steeper half."""
    points = GRID[entrywise(loss, "slope", GRID) <= _STEEPEST]
    low, high = points[:-1], points[1:]

    def rise(start: Floats, end: Floats) -> Floats:
        return entrywise(loss, "slope", end) - entrywise(loss, "slope", start)

    whole = rise(low, high)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        lower_half = rise(low, middle) >= rise(middle, high)
        low, high = np.where(lower_half, low, middle), np.where(lower_half, middle, high)
    rounding = _TOLERANCE * np.maximum(entrywise(loss, "slope", high), entrywise(loss, "slope", _NEAR[-1:]))
    return bool((rise(low, high) > _JUMP_SHARE * whole + rounding).any())


def sure_score(loss: "Loss", least: float) -> float:
    """Return how far on the right side a score must be to cost next to nothing, and at least `least`."""
    scores = np.append(least, _FAR[least < _FAR])
    values = entrywise(loss, "value", 1 - scores)
    negligible = values <= np.finfo(np.float64).eps * entrywise(loss, "value", np.ones(1))
    return float(scores[negligible.argmax() if negligible.any() else -1])


def straight_slopes(loss: "Loss") -> Floats:
    """Return the slopes of the loss's straight parts: those that it has at several points of the grid."""
    slopes, counts = np.unique(entrywise(loss, "slope", GRID), return_counts=True)
    return slopes[counts > 1]


def _duals_between(slopes: Floats) -> Floats:
    """Duals that no point of the grid has as its slope, such as those inside a jump."""
    distinct = np.unique(slopes)
    return np.concatenate([distinct[:-1] + share * np.diff(distinct) for share in (0.1, 0.5, 0.9)])
