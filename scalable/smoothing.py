"""Smooth stand-ins for the two hinges, which L-BFGS could not minimise as they are.

A loss that is a maximum over duals becomes smooth once the duals pay ‖change‖² / (2 · sharpness) for leaving their
last values. Updating those values each round is the method of multipliers, so the stand-in leads to the optimum of
the loss itself, with no need for the sharpness to grow without limit.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from hexmodel.arrays import Floats, squared_norms, sums_by
from hexmodel.losses import Loss, shortfalls
from hexmodel.losses.structured_hinge import Mixture, StructuredHinge
from hexmodel.rows.blocks import Block


@dataclass(frozen=True, eq=False)
class Smoothed:
    """Each row's stand-in loss, and the block with the duals that attain it.

    `moved` is the weighted sum of what the duals paid, which is what updating them gains.
    """

    losses: Floats
    block: Block
    moved: float


def smoothed(block: Block, loss: Loss, sharpness: float, scores: Floats) -> Smoothed:
    """Evaluate the stand-in around the block's duals. A smooth loss stands for itself."""
    if loss.smooth:
        losses, w = loss.evaluate(shortfalls(scores, block.signs), block.signs)
        return Smoothed(losses, replace(block, duals=w), 0.0)
    m = (1 - block.signs * scores) * (block.signs != 0)
    if isinstance(loss, StructuredHinge):
        last = block.mixture
        shares = _onto_simplex(last.shares + sharpness * _values(last, m))
        mixture = Mixture(last.flips, shares)
        w, change = mixture.duals(), (shares - last.shares).T
    else:
        mixture, last = None, 0 if block.duals is None else block.duals
        w = np.clip(last + sharpness * m, 0, 1)
        change = w - last
    paid = squared_norms(change) / (2 * sharpness)
    updated = replace(block, duals=w, mixture=mixture)
    return Smoothed(np.einsum("ik,ik->i", w, m) - paid, updated, float(block.weights @ paid))


def with_rivals(block: Block, loss: Loss, sharpness: float, scores: Floats) -> Block:
    """Add to each row's mixture the legal set that inference finds, if it beats those already there.

    The structured hinge is smoothed over these few sets alone. A set with no share before or now may give up its slot.
    """
    n_rows, n_labels = scores.shape
    last = block.mixture or Mixture(sparse.csr_array((n_rows, n_labels)), np.zeros((1, n_rows)))
    m = (1 - block.signs * scores) * (block.signs != 0)
    (best, flips), values = loss.evaluate(m, block.signs), _values(last, m)
    new = np.flatnonzero(best > np.maximum(values.max(axis=0), 0) + 1e-9 * (1 + best))
    idle = (last.shares == 0) & (_onto_simplex(last.shares + sharpness * values) == 0)
    worth = np.where(idle, np.where(np.diff(last.flips.indptr).reshape(idle.shape), values, -np.inf), np.inf)
    shares, source = last.shares, np.arange(last.shares.size).reshape(idle.shape)
    pool = sparse.vstack([last.flips, sparse.csr_array(flips[new]), sparse.csr_array((1, n_labels))], format="csr")
    if not idle[:, new].any(axis=0).all() or len(shares) < SPARE_SLOTS:
        shares, worth = np.vstack([shares, np.zeros(n_rows)]), np.vstack([worth, np.full(n_rows, -np.inf)])
        source = np.vstack([source, np.full(n_rows, pool.shape[0] - 1)])
    source[worth[:, new].argmin(axis=0), new] = last.shares.size + np.arange(len(new))
    return replace(block, mixture=Mixture(pool[source.ravel()], shares))


#: No set gives up its slot until there are this many, since a set dropped too soon has to be found again.
SPARE_SLOTS = 8


def _values(mixture: Mixture, m: Floats) -> Floats:
    """Σ m over the flips of each legal set, with the shape of the shares."""
    entries = mixture.flips.tocoo()
    terms = m[entries.row % len(m), entries.col]
    return sums_by(entries.row, terms, mixture.shares.size).reshape(mixture.shares.shape)


def _onto_simplex(points: Floats) -> Floats:
    """Project each column onto p ≥ 0, Σp ≤ 1."""
    sums = np.cumsum(np.sort(points, axis=0)[::-1], axis=0)
    level = ((sums - 1) / np.arange(1, len(points) + 1)[:, None]).max(axis=0)
    return np.maximum(points - np.maximum(level, 0), 0)
