"""The separation ranking loss of the paper's experiments."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import entr

from hexmodel.arrays import Floats
from hexmodel.losses.balancing import rescaled, side_sums, within_range
from hexmodel.losses.labelwise import clipped
from hexmodel.losses.row_loss import RowLoss
from hexmodel.rows.blocks import Block, Blocks
from hexmodel.targets import Signs

if TYPE_CHECKING:
    from hexmodel.program import Program


class SeparationRanking(RowLoss):
    """log(1 + Σ_true exp m) + log(1 + Σ_false exp m).

    It is a smooth upper bound on the worst true label's hinge plus the worst false label's. The paper smooths that
    loss as its reference [24] does; this smoothing is ours. A row's duals sum to at most 1 over its true labels and
    over its false ones, and the conjugate is minus the entropies of those two distributions.
    """

    name = "separation_ranking"
    max_curvature = 1 / 2

    def evaluate(self, m: Floats, signs: Signs) -> tuple[Floats, Floats]:
        is_true = signs > 0
        # Each sum is taken relative to its largest term, so that nothing overflows.
        peaks = [np.where(side, m, 0).max(axis=1, keepdims=True, initial=0) for side in (is_true, ~is_true)]
        terms = np.exp(m - np.where(is_true, *peaks))
        totals = [np.exp(-peak) + total for peak, total in zip(peaks, _row_sums(terms, signs), strict=True)]
        losses = peaks[0] + peaks[1] + np.log(totals[0] * totals[1])
        return losses.ravel(), terms / np.where(is_true, *totals)

    def conjugate(self, block: Block) -> Floats:
        w = block.duals
        left_over = np.maximum(1 - np.hstack(_row_sums(w, block.signs)), 0)
        return -entr(w).sum(axis=1) - entr(left_over).sum(axis=1)

    def curvature(self, block: Block, scores: Floats, step: float, w: Floats) -> Floats:
        return w * (1 - w)

    def balance(self, program: "Program", blocks: Blocks, z: Floats) -> tuple[Blocks, Floats]:
        """Raising a dual could take a row's sum past 1, so they only shrink: the sums are their own capacity."""
        blocks = blocks.map(_projected)
        sums = side_sums(blocks)
        z = within_range(program.rows, program.depths, z, sums)
        return rescaled(blocks, program.rows.column_sums(z), sums, sums, self.max_slope), z


def _projected(block: Block) -> Block:
    w = clipped(block, 1.0).duals
    own_sum = np.where(block.signs > 0, *_row_sums(w, block.signs))
    return replace(block, duals=w / np.maximum(own_sum, 1))


def _row_sums(values: Floats, signs: Signs) -> list[Floats]:
    """Sum each row over its true labels and over its false ones, as two columns."""
    return [np.einsum("ik,ik->i", values, side)[:, None] for side in (signs > 0, signs < 0)]
