"""Balancing: the steps that bring each label's Σ weight·σ·w onto its entry of Gᵀz, so that γ drops out of the bound.

Duals that may be lowered one by one are rescaled by side. A *side* is a label's true rows or its false ones, and
arrays by side have shape (2, n_labels), the true side first. Other duals are balanced in `hexmodel.losses.flows`.
"""

from dataclasses import replace

import numpy as np

from hexmodel.arrays import Floats, Ints, sums_by
from hexmodel.constraints import ConstraintRows
from hexmodel.rows.blocks import Block, Blocks, compressed

#: Duals with a smaller share of nonzero entries are kept sparse.
_SPARSE_BELOW = 1 / 8


def clipped(block: Block, max_slope: float) -> Block:
    """Return the block with each dual between 0 and `max_slope`, and 0 for unknown targets."""
    return replace(block, duals=np.where(block.signs == 0, 0, np.clip(block.duals, 0, max_slope)))


def side_sums(blocks: Blocks) -> Floats:
    """Return Σ weight·w by side."""
    return blocks.sum(_block_side_sums)


def within_range(rows: ConstraintRows, depths: Ints, z: Floats, capacity: Floats) -> Floats:
    """Scale the multipliers down until Gᵀz lies between minus the false side's capacity and the true side's.

    Scaling a child's rows raises only its parent's sum, and scaling a parent's lowers only its children's, so
    one sweep up the graph and one down are enough.
    """
    active = np.flatnonzero(z > 0)
    part = rows[active]
    labels = np.array([part.i, part.j])
    g = np.array([part.g_i, part.g_j])
    top_down = np.unique(depths)
    kept = z[active]
    for sign, limit, order in [(1, capacity[0], top_down[::-1]), (-1, capacity[1], top_down)]:
        outward = sign * g > 0
        for depth in order:
            terms = np.abs(g) * kept
            towards_limit = sums_by(labels[outward], terms[outward], len(limit))
            room = limit + sums_by(labels[~outward], terms[~outward], len(limit))
            beyond = (depths == depth) & (towards_limit > room)
            if beyond.any():
                factor = np.where(beyond, _ratio(room, towards_limit), 1)
                kept = kept * np.where(outward, factor[labels], 1).prod(axis=0)
    z = np.zeros_like(z)
    z[active] = kept
    return z


def tilted(blocks: Blocks, target: Floats, max_slope: float) -> Blocks:
    """Move towards the target by the duals strictly inside their range, which costs the bound only second order."""
    (true, false), mobility = blocks.sum(_block_sums_and_mobility, max_slope)
    tilt = np.clip(_ratio(target - (true - false), mobility), -1, 1)
    return blocks.map(_block_tilted, tilt, max_slope)


def rescaled(blocks: Blocks, target: Floats, sums: Floats, capacity: Floats, max_slope: float) -> Blocks:
    """Reach the target: shrink the side that is too heavy and, only if that is not enough, grow the other."""
    true, false = sums
    missing = target - (true - false)
    shrink = np.clip([_ratio(-missing, true), _ratio(missing, false)], 0, 1)
    grow = np.clip(_ratio(np.array([missing - false, -missing - true]), capacity - sums), 0, 1)
    return blocks.map(_block_rescaled, shrink, grow, max_slope)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """top / bottom, and 0 where there is nothing to divide by."""
    with np.errstate(over="ignore"):
        return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)


def _block_side_sums(block: Block) -> Floats:
    return np.array([block.weights @ (block.duals * side) for side in (block.signs > 0, block.signs < 0)])


def _block_sums_and_mobility(block: Block, max_slope: float) -> tuple[Floats, Floats]:
    w = block.duals
    return _block_side_sums(block), block.weights @ (w * (1 - w / max_slope))


def _block_tilted(block: Block, tilt: Floats, max_slope: float) -> Block:
    w = block.duals
    return replace(block, duals=w + tilt * block.signs * w * (1 - w / max_slope))


def _block_rescaled(block: Block, shrink: Floats, grow: Floats, max_slope: float) -> Block:
    is_true = block.signs > 0
    w = block.duals * np.where(is_true, *(1 - shrink))
    if grow.any():
        w += (max_slope - w) * np.where(is_true, *grow) * (block.signs != 0)
    # The best dual point is kept from round to round, and under the hinges most of w is zero.
    return replace(block, duals=compressed(w, _SPARSE_BELOW) if block.large else w)
