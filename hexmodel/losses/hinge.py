"""The label-wise hinge, to which Proposition 6 reduces the structured one."""

from dataclasses import replace

import numpy as np

from hexmodel.arrays import Floats
from hexmodel.losses.hinge_step import stepped_duals, stepped_value
from hexmodel.losses.labelwise import KinkedLoss
from hexmodel.losses.row_loss import Smoothed, strictly_inside
from hexmodel.rows.blocks import Block
from hexmodel.targets import Signs


class Hinge(KinkedLoss):
    """Σ max(0, m): the right side of (27) with δ = 1. Its conjugate is 0 on [0, 1]."""

    name = "hinge"

    def evaluate(self, m: Floats, signs: Signs) -> tuple[Floats, Floats]:
        return np.maximum(m, 0).sum(axis=1), (m > 0).astype(np.float64)

    def conjugate(self, block: Block) -> Floats:
        return np.zeros(len(block.duals))

    def proximal_step(self, m: Floats, signs: Signs, last: Floats | float, step: float) -> Floats:
        return np.clip(last + step * m, 0, 1)

    def smoothed(self, block: Block, scores: Floats, step: float) -> Smoothed:
        w, pairings, proximal_terms = stepped_duals(block, scores, block.duals, step)
        return Smoothed(pairings - proximal_terms, replace(block, duals=w), float(block.weights @ proximal_terms))

    def value_and_derivatives(self, block: Block, scores: Floats, step: float) -> tuple[float, Floats]:
        return stepped_value(block, scores, block.duals, step)

    def curvature(self, block: Block, scores: Floats, step: float, w: Floats) -> Floats:
        return step * strictly_inside(w)
