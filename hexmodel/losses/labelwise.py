"""Losses that are a sum over labels, so that each dual may lie anywhere from 0 to `max_slope`."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from hexmodel.arrays import Floats, Matrix
from hexmodel.losses.balancing import rescaled, side_sums, tilted, within_range
from hexmodel.losses.row_loss import RowLoss, Smoothed, finite_shortfalls
from hexmodel.rows.blocks import Block, Blocks
from hexmodel.targets import Signs

if TYPE_CHECKING:
    from hexmodel.program import Program


class LabelwiseLoss(RowLoss):
    """Σ_k ℓ(m_k)."""

    def balance(self, program: "Program", blocks: Blocks, z: Floats) -> tuple[Blocks, Floats]:
        capacity = self.max_slope * program.counts
        z = within_range(program.rows, program.depths, z, capacity)
        target = program.rows.column_sums(z)
        blocks = tilted(blocks.map(clipped, self.max_slope), target, self.max_slope)
        return rescaled(blocks, target, side_sums(blocks), capacity, self.max_slope), z


class KinkedLoss(LabelwiseLoss):
    """A label-wise loss whose slope jumps. A model does not reveal its duals, so a solution keeps them."""

    smooth = False

    @abstractmethod
    def proximal_step(self, m: Floats, signs: Signs, last: Floats | float, step: float) -> Floats:
        """Return, entry by entry, the valid w that maximises w·m − conjugate(w) − (w − last)² / (2·step)."""

    def smoothed(self, block: Block, scores: Floats, step: float) -> Smoothed:
        m = finite_shortfalls(scores, block.signs)
        last = 0.0 if block.duals is None else block.duals
        w = self.proximal_step(m, block.signs, last, step)
        block = replace(block, duals=w)
        unpenalized = np.einsum("ik,ik->i", w, m) - self.conjugate(block)
        return Smoothed.after_step(block, unpenalized, w - last, step)

    def duals_to_keep(self, blocks: Blocks) -> tuple[Matrix, ...]:
        return tuple(sparse.csr_array(block.duals) for block in blocks.parts) if blocks.local else ()

    def with_kept_duals(self, blocks: Blocks, kept: Sequence[Matrix]) -> Blocks:
        if not blocks.local or [w.shape for w in kept] != [block.signs.shape for block in blocks.parts]:
            return blocks
        pairs = zip(blocks.parts, kept, strict=True)
        return Blocks(tuple(replace(block, duals=w.toarray() * (block.signs != 0)) for block, w in pairs))


def clipped(block: Block, max_slope: float) -> Block:
    """Return the block with each dual between 0 and `max_slope`, and 0 for unknown targets."""
    duals = np.where(block.signs == 0, 0, np.clip(block.duals, 0, max_slope))
    return replace(block, duals=duals, earlier_duals=None)  # a bound may outlive the round, and has no use for those
