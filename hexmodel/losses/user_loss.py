"""A user's own label-wise loss: the three functions that define it, and what the solvers derive from them.

The loss is first tried on a grid, to refuse one that would falsify the bound and to learn its kinks and slopes.
"""

from abc import ABC
from typing import Any

import numpy as np

from hexmodel.arrays import Bools, Floats
from hexmodel.errors import InputError
from hexmodel.losses.unstructured import KinkedLoss, LabelwiseLoss
from hexmodel.rows.blocks import Block
from hexmodel.targets import Signs

#: A shortfall below this is that of an unknown target, or of a label that presolve has set aside.
_IGNORED_BELOW = -1e20
#: Curvature is a difference of slopes this far to either side.
_DIFFERENCE = 1e-4
#: These many halvings pin a proximal step down to rounding.
_BISECTIONS = 60
#: The shortfalls that are tried: closely around the margin, and ever farther out on both sides.
_NEAR = np.linspace(-8, 8, 513)
_FAR = np.geomspace(8, 1e6, 60)[1:]
_GRID = np.concatenate([-_FAR[::-1], _NEAR, _FAR])
#: Duals are kept below this, however steep the loss is.
_STEEPEST = 1e12
#: The error allowed in an identity, relative to its terms.
_TOLERANCE = 1e-9
#: A rise of the slope is a jump if this share of it is left after these many halvings of its interval.
_JUMP_SHARE = 1e-3
_HALVINGS = 40


class Loss(ABC):  # noqa: B024 (which methods are needed depends on the solver)
    """A loss ℓ(m) of each label's shortfall m = 1 − σ·s, where σ is +1 for a true label and −1 for a false one.

    Subclass it, and pass an instance as `loss`. ℓ must be convex, never fall as m grows, and tend to 0 as m → −∞.
    It may have kinks. Each method takes an array of any shape, and works entry by entry. `loss_margin` replaces the 1.

    The lower bound rests on `conjugate`, so the three methods are tested against each other before any solve. With
    `cvxpy_form` alone, `exact` gives an answer with no bound.

    Examples
    --------
    >>> class SquaredHinge(Loss):
    ...     def value(self, m):
    ...         return np.maximum(m, 0) ** 2
    ...
    ...     def slope(self, m):
    ...         return 2 * np.maximum(m, 0)
    ...
    ...     def conjugate(self, w):
    ...         return w**2 / 4
    """

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def value(self, m: Floats) -> Floats:
        """Return ℓ(m). By default, `cvxpy_form` is evaluated."""
        import cvxpy as cp

        found = in_cvxpy(self, cp.Constant(m.ravel())).value if _defines(self, "cvxpy_form") else None
        if found is None:  # a form may have variables of its own
            raise InputError(f"Define {type(self).__name__}.value(m), since there is no cvxpy_form to evaluate.")
        return np.reshape(found, m.shape)

    def slope(self, m: Floats) -> Floats:
        """Return ℓ′(m), or any subgradient at a kink."""
        raise NotImplementedError

    def conjugate(self, w: Floats) -> Floats:
        """Return ℓ*(w) = sup_m (w·m − ℓ(m)). It is asked only between 0 and a slope that ℓ has."""
        raise NotImplementedError

    def cvxpy_form(self, m: Any) -> Any:
        """Return ℓ of a CVXPY vector, as a convex expression of the same shape. Only `exact` needs it."""
        raise InputError(
            f"The exact solver needs {type(self).__name__}.cvxpy_form(m), the loss of a CVXPY vector. "
            "Define it, or use the scalable solver."
        )


def in_cvxpy(loss: Loss, m: Any) -> Any:
    """Return a loss of a CVXPY vector, or say what is wrong with its `cvxpy_form`."""
    import cvxpy as cp

    name = f"{type(loss).__name__}.cvxpy_form"
    try:
        losses = loss.cvxpy_form(m)
    except (AttributeError, RuntimeError, TypeError) as error:
        raise InputError(
            f"{name} failed on a CVXPY vector ({type(error).__name__}). Write it with CVXPY's functions, such as "
            "cp.pos and cp.square, and not with NumPy's."
        ) from error
    if not isinstance(losses, cp.Expression) or losses.shape != m.shape or not losses.is_convex():
        raise InputError(f"{name} must return a CVXPY expression with the shape of m that is convex by CVXPY's rules.")
    return losses


def adapted(loss: Loss, name: str) -> LabelwiseLoss:
    """Test a user's loss, and return it in the form that solvers take."""
    if not (_defines(loss, "slope") and _defines(loss, "conjugate")):
        if not _defines(loss, "cvxpy_form"):
            raise InputError(f"{name} needs the methods value, slope and conjugate, or else cvxpy_form. Define them.")
        _check_rising(loss)
        return _ValueOnlyLoss(loss, name, np.inf)
    max_slope = _largest_slope(loss)
    _check_convex_pair(loss, max_slope)
    return _KinkedUserLoss(loss, name, max_slope) if _has_kink(loss) else _UserLoss(loss, name, max_slope)


def _defines(loss: Loss, method: str) -> bool:
    return getattr(getattr(loss, method), "__func__", None) is not getattr(Loss, method)


class _UserLoss(LabelwiseLoss):
    def __init__(self, loss: Loss, name: str, max_slope: float) -> None:
        self.loss = loss
        self.max_slope = max_slope
        self.name = name
        self.sure_score = _sure_score(loss, self.sure_score)

    def evaluate(self, m: Floats, signs: Signs) -> tuple[Floats, Floats]:
        counted = m >= _IGNORED_BELOW
        m = np.where(counted, m, 0)
        losses = np.where(counted, entrywise(self.loss, "value", m), 0)
        return losses.sum(axis=1), np.where(counted, self._slope(m), 0)

    def conjugate(self, block: Block) -> Floats:
        return entrywise(self.loss, "conjugate", np.clip(block.duals, 0, self.max_slope)).sum(axis=1)

    def bends_at(self, w: Floats, clearance: float) -> Bools:
        bends = super().bends_at(w, clearance)
        for slope in _straight_slopes(self.loss):
            bends &= np.abs(w - slope) > clearance
        return bends

    def curvature(self, block: Block, scores: Floats, step: float, w: Floats) -> Floats:
        above = self.smoothed(block, scores + _DIFFERENCE, step).block.duals
        below = self.smoothed(block, scores - _DIFFERENCE, step).block.duals
        return np.abs(above - below) / (2 * _DIFFERENCE)

    def _slope(self, m: Floats) -> Floats:
        return entrywise(self.loss, "slope", m)


class _ValueOnlyLoss(_UserLoss):
    """Only `exact` takes it, which reads no slope."""

    has_duals = False

    def _slope(self, m: Floats) -> Floats:
        return np.full(m.shape, np.nan)


class _KinkedUserLoss(_UserLoss, KinkedLoss):
    def proximal_step(self, m: Floats, signs: Signs, last: Floats | float, step: float) -> Floats:
        """Solve w = ℓ′(m − (w − last)/step) by bisection. The root lies between `last` and ℓ′(m)."""
        slope = np.where((signs != 0) & (m >= _IGNORED_BELOW), self._slope(m), 0)
        low = np.minimum(np.minimum(last, slope), self.max_slope)
        high = np.minimum(np.maximum(last, slope), self.max_slope)
        w = low.copy()
        # Most entries are far from every kink, and have nothing to solve.
        unsettled = low < high
        m = m[unsettled]
        last = np.broadcast_to(last, w.shape)[unsettled]
        low, high = low[unsettled], high[unsettled]
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            too_low = middle <= self._slope(m - (middle - last) / step)
            low = np.where(too_low, middle, low)
            high = np.where(too_low, high, middle)
        w[unsettled] = low
        return w


def entrywise(loss: Loss, method: str, points: Floats) -> Floats:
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


def _largest_slope(loss: Loss) -> float:
    """Return a slope that the loss attains far out. Its conjugate is finite from 0 to there."""
    slopes = entrywise(loss, "slope", _GRID)
    slopes = slopes[slopes <= _STEEPEST]
    if not (slopes > 0).any():
        raise InputError(f"{type(loss).__name__}.slope is never above 0. The loss must rise with m = 1 − σ·s.")
    return float(slopes.max())


def _check_rising(loss: Loss) -> None:
    """Refuse a loss that is negative, or that falls as m grows."""
    m = _GRID[_NEAR[-1] >= _GRID]
    values = entrywise(loss, "value", m)
    if not (usable := np.diff(values, prepend=0) >= -_TOLERANCE * np.abs(values)).all():
        k = np.argmin(usable)
        raise InputError(
            f"{type(loss).__name__} is {values[k]:g} at m = {m[k]:g}. It must be 0 or more, and never fall as m grows."
        )


def _check_convex_pair(loss: Loss, max_slope: float) -> None:
    """Refuse a loss unless ℓ(m) ≥ w·m − ℓ*(w) for every m and w tried, with equality at w = ℓ′(m)."""
    name = type(loss).__name__
    values = entrywise(loss, "value", _GRID)
    slopes = entrywise(loss, "slope", _GRID)
    # Far out on the wrong side a loss may overflow, and a solver backs away from there.
    tried = (_NEAR[-1] >= _GRID) | (np.isfinite(values) & (slopes <= max_slope))
    m = _GRID[tried]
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


def _has_kink(loss: Loss) -> bool:
    """Whether the slope jumps: follow each interval of the grid into its steeper half."""
    points = _GRID[entrywise(loss, "slope", _GRID) <= _STEEPEST]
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


def _sure_score(loss: Loss, least: float) -> float:
    """Return how far on the right side a score must be to cost next to nothing, and at least `least`."""
    scores = np.append(least, _FAR[least < _FAR])
    values = entrywise(loss, "value", 1 - scores)
    negligible = values <= np.finfo(np.float64).eps * entrywise(loss, "value", np.ones(1))
    return float(scores[negligible.argmax() if negligible.any() else -1])


def _straight_slopes(loss: Loss) -> Floats:
    """Return the slopes of the loss's straight parts: those that it has at several points of the grid."""
    slopes, counts = np.unique(entrywise(loss, "slope", _GRID), return_counts=True)
    return slopes[counts > 1]


def _duals_between(slopes: Floats) -> Floats:
    """Duals that no point of the grid has as its slope, such as those inside a jump."""
    distinct = np.unique(slopes)
    return np.concatenate([distinct[:-1] + share * np.diff(distinct) for share in (0.1, 0.5, 0.9)])
