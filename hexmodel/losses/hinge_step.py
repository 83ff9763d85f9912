"""The hinge after a proximal step on its duals, which both hinges minimise. Large blocks run it compiled.

With the shortfall m = 1 − σs, an entry's loss is the maximum over w in [0, 1] of w·m − (w − last)² / (2·step), and
w = clip(last + step·m, 0, 1) attains it. The smooth hinge is a step of 1 from 0.
"""

import numpy as np

from hexmodel.arrays import Floats, squared_norms
from hexmodel.rows.blocks import Block


def stepped_duals(block: Block, scores: Floats, last: Floats | None, step: float) -> tuple[Floats, Floats, Floats]:
    """Return w, and each row's Σ w·m and Σ (w − last)² / (2·step). `last` is 0 if it is None."""
    if block.large:
        from hexmodel.rows.compiled import hinge_duals

        return hinge_duals(scores, block.signs, last, step)
    signs = block.signs.astype(np.float64)
    m = signs - scores
    m *= signs  # 1 − σs, or 0 where the label is unknown
    w = (step * m if last is None else last + step * m).clip(0, 1)
    return w, np.einsum("ik,ik->i", w, m), squared_norms(w if last is None else w - last) / (2 * step)


def stepped_value(block: Block, scores: Floats, last: Floats | None, step: float) -> tuple[float, Floats]:
    """Return the weighted loss and its derivatives −weight·σ·w in the scores, which it may overwrite."""
    if block.large:
        from hexmodel.rows.compiled import hinge_slopes

        return hinge_slopes(scores, block.signs, block.weights, last, step), scores
    E, pairings, proximal_terms = stepped_duals(block, scores, last, step)
    E *= block.signs
    E *= -block.weights[:, None]
    return float(block.weights @ (pairings - proximal_terms)), E
