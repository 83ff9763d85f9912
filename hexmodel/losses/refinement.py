"""Solve balancing equations to rounding, by linear programs whose own tolerance is far coarser."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from hexmodel.arrays import Floats, Matrix

#: The equations hold once the residual is this share of their terms.
_BALANCED = 1e-14

#: Given x, a unit, and the least and most by which Ax must change in that unit, it returns the next x, or None.
Correction: TypeAlias = Callable[[Floats, float, Floats, Floats], Floats | None]


def refined(A: Matrix, b: Floats | float, amounts: Floats, correct: Correction, passes: int) -> Floats | None:
    """Return x with Ax = b to rounding, if one is found. Each pass removes what the last one's tolerance left."""
    sizes = abs(A)
    for _ in range(passes):
        residual = b - A @ amounts
        unit = np.abs(residual).max(initial=0)
        rounding = _BALANCED * (sizes @ amounts).max(initial=0)
        if unit <= rounding:
            return amounts
        # Clauses make A's rows dependent. The residual's rounding is then outside its range, and needs this slack.
        slack = rounding / 4 / unit
        if (corrected := correct(amounts, unit, residual / unit - slack, residual / unit + slack)) is None:
            break
        amounts = corrected
    return None
