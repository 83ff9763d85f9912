"""The logistic loss, label by label."""

import numpy as np
from scipy.special import entr, expit

from hexmodel.arrays import Floats
from hexmodel.losses.labelwise import LabelwiseLoss
from hexmodel.rows.blocks import Block
from hexmodel.targets import Signs


class Logistic(LabelwiseLoss):
    """Σ log(1 + exp(−σ·s)), where −σ·s = m − 1. Its conjugate is w less the binary entropy of w."""

    name = "logistic"
    max_curvature = 1 / 4
    log_odds_per_score = 1.0
    has_margin = False

    def evaluate(self, m: Floats, signs: Signs) -> tuple[Floats, Floats]:
        return np.logaddexp(0, m - 1).sum(axis=1), expit(m - 1)

    def conjugate(self, block: Block) -> Floats:
        w = block.duals
        return (w - entr(w) - entr(1 - w)).sum(axis=1)

    def curvature(self, block: Block, scores: Floats, step: float, w: Floats) -> Floats:
        return w * (1 - w)
