"""The hinge with its kink rounded off."""

from dataclasses import replace

import numpy as np

from hexmodel.arrays import Floats, squared_norms
from hexmodel.losses.hinge_step import stepped_duals, stepped_value
from hexmodel.losses.labelwise import LabelwiseLoss
from hexmodel.losses.row_loss import Smoothed, strictly_inside
from hexmodel.rows.blocks import Block
from hexmodel.targets import Signs


class SmoothHinge(LabelwiseLoss):
    """Σ of 0 for m ≤ 0, m²/2 up to m = 1, and m − ½ beyond. Its conjugate is w²/2 on [0, 1]."""

    name = "smooth_hinge"
    max_curvature = 1.0

    def evaluate(self, m: Floats, signs: Signs) -> tuple[Floats, Floats]:
        positive = np.maximum(m, 0)
        w = np.minimum(positive, 1)
        return np.einsum("ik,ik->i", w, positive - w / 2), w

    def conjugate(self, block: Block) -> Floats:
        return squared_norms(block.duals) / 2

    def smoothed(self, block: Block, scores: Floats, step: float) -> Smoothed:
        w, pairings, conjugates = stepped_duals(block, scores, None, 1.0)
        return Smoothed(pairings - conjugates, replace(block, duals=w))

    def value_and_derivatives(self, block: Block, scores: Floats, step: float) -> tuple[float, Floats]:
        return stepped_value(block, scores, None, 1.0)

    def curvature(self, block: Block, scores: Floats, step: float, w: Floats) -> Floats:
        return strictly_inside(w)
