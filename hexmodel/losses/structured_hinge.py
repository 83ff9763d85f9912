"""The structured hinge (26): the loss that needs inference, and that Proposition 6 makes unnecessary."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from hexmodel.arrays import Floats, Matrix, sums_by
from hexmodel.constraints import ConstraintRows
from hexmodel.graph import LabelGraph
from hexmodel.inference import map_inference
from hexmodel.losses import Loss
from hexmodel.rows.blocks import Block, Blocks
from hexmodel.rows.targets import Signs


@dataclass(frozen=True)
class StructuredHinge(Loss):
    """The largest Σ m over the labels on which a legal set y′ differs from the target y.

    A row of w is a valid dual only if it is a convex combination of such |y′ − y|, so it travels with the
    `Mixture` that shows this.
    """

    graph: LabelGraph
    labelwise = False
    smooth = False

    def evaluate(self, m: Floats, signs: Signs) -> tuple[Floats, Floats]:
        m = np.where(signs == 0, 0, m)
        rival = map_inference(-signs * m, self.graph)
        w = ((2 * rival - 1) * signs < 0).astype(np.float64)
        return np.einsum("ik,ik->i", w, m), w

    def worth(self, w: Floats, signs: Signs) -> Floats:
        return w.sum(axis=1)


@dataclass(frozen=True, eq=False)
class Mixture:
    """For each row, some legal label sets and their shares. What is left of 1 goes to the target itself.

    Attributes
    ----------
    flips : sparse array of shape (n_slots · n_rows, n_labels)
        |y′ − y| on the known labels, slot by slot.
    shares : ndarray of shape (n_slots, n_rows)
    """

    flips: Matrix
    shares: Floats

    def duals(self) -> Floats:
        """Return w."""
        n_rows, n_labels = self.shares.shape[1], self.flips.shape[1]
        entries = self.flips.tocoo()
        places = entries.row % n_rows * np.int64(n_labels) + entries.col
        return sums_by(places, self.shares.ravel()[entries.row], n_rows * n_labels).reshape(n_rows, n_labels)


def with_mixture(block: Block, mixture: Mixture) -> Block:
    """Return the block with these duals."""
    return replace(block, duals=mixture.duals(), mixture=mixture)


def balance_mixtures(blocks: Blocks, rows: ConstraintRows, z: Floats) -> tuple[Blocks, Floats]:
    """Give up as little of the shares and of z as will make each label's Σ weight·σ·w equal its entry of Gᵀz.

    That is a linear program, and giving up everything is always a solution of it.
    """
    mixtures = [_valid(block.mixture) for block in blocks.parts]
    shares = [mixture.shares.ravel() for mixture in mixtures]
    pulls = [_pulls(block, mixture) for block, mixture in zip(blocks.parts, mixtures, strict=True)]
    amounts, pull = np.concatenate([*shares, np.maximum(z, 0)]), sparse.vstack([*pulls, -rows.G], format="csr")
    live = np.flatnonzero(amounts)
    amounts[live] = _balanced(pull[live].T, amounts[live])
    *shares, z = np.split(amounts, np.cumsum([len(part) for part in shares]))
    triples = zip(blocks.parts, mixtures, shares, strict=True)
    return Blocks(tuple(with_mixture(b, Mixture(m.flips, p.reshape(m.shares.shape))) for b, m, p in triples)), z


def _valid(mixture: Mixture) -> Mixture:
    shares = np.maximum(mixture.shares, 0)
    return Mixture(mixture.flips, shares / np.maximum(shares.sum(axis=0), 1))


def _pulls(block: Block, mixture: Mixture) -> Matrix:
    """What a unit share of each legal set adds to the labels' sums."""
    entries = mixture.flips.tocoo()
    row = entries.row % len(block.signs)
    values = block.weights[row] * block.signs[row, entries.col]
    return sparse.csr_array((values, (entries.row, entries.col)), shape=entries.shape)


def _balanced(A: Matrix, amounts: Floats) -> Floats:
    """Return 0 ≤ x ≤ amounts with Ax = 0 to rounding. Each pass removes what the last one's tolerance left."""
    sizes = abs(A)
    for _ in range(4):
        residual = A @ amounts
        unit = np.abs(residual).max(initial=0)
        if unit <= 1e-14 * (sizes @ amounts).max(initial=0):
            return amounts
        bounds = np.column_stack([np.zeros(len(amounts)), amounts / unit])
        result = linprog(sizes.sum(axis=0), A_eq=A, b_eq=residual / unit, bounds=bounds, options={"presolve": False})
        if not result.success:
            break
        amounts = np.clip(amounts - unit * result.x, 0, amounts)
    return np.zeros_like(amounts)
