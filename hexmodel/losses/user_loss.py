"""A user's own label-wise loss: the three functions that define it, and what the solvers derive from them."""

from abc import ABC
from typing import Any

import numpy as np

from hexmodel.arrays import Bools, Floats
from hexmodel.errors import InputError
from hexmodel.losses.labelwise import KinkedLoss, LabelwiseLoss
from hexmodel.losses.probing import (
    check_convex_pair,
    check_rising,
    entrywise,
    has_kink,
    largest_slope,
    straight_slopes,
    sure_score,
)
from hexmodel.rows.blocks import Block
from hexmodel.targets import Signs

#: A shortfall below this is that of an unknown target, or of a label that presolve has set aside.
_IGNORED_BELOW = -1e20
#: Curvature is a difference of slopes this far to either side.
_DIFFERENCE = 1e-4
#: These many halvings pin a proximal step down to rounding.
_BISECTIONS = 60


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
        check_rising(loss)
        return _ValueOnlyLoss(loss, name, np.inf)
    max_slope = largest_slope(loss)
    check_convex_pair(loss, max_slope)
    return _KinkedUserLoss(loss, name, max_slope) if has_kink(loss) else _UserLoss(loss, name, max_slope)


def _defines(loss: Loss, method: str) -> bool:
    return getattr(getattr(loss, method), "__func__", None) is not getattr(Loss, method)


class _UserLoss(LabelwiseLoss):
    def __init__(self, loss: Loss, name: str, max_slope: float) -> None:
        self.loss = loss
        self.max_slope = max_slope
        self.name = name
        self.sure_score = sure_score(loss, self.sure_score)

    def evaluate(self, m: Floats, signs: Signs) -> tuple[Floats, Floats]:
        counted = m >= _IGNORED_BELOW
        m = np.where(counted, m, 0)
        losses = np.where(counted, entrywise(self.loss, "value", m), 0)
        return losses.sum(axis=1), np.where(counted, self._slope(m), 0)

    def conjugate(self, block: Block) -> Floats:
        return entrywise(self.loss, "conjugate", np.clip(block.duals, 0, self.max_slope)).sum(axis=1)

    def bends_at(self, w: Floats, clearance: float) -> Bools:
        bends = super().bends_at(w, clearance)
        for slope in straight_slopes(self.loss):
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
