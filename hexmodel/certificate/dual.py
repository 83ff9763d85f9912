"""A lower bound on the semidefinite program's optimum, from any duals of the loss and of the constraints.

With E = −weight·σ·w, the Lagrangian is linear in γ and θ:

    Σ weight · worth(w) + zᵀh  +  γᵀ(Eᵀ1 + Gᵀz)  +  ⟨Z + λI, θ⟩.

Its first part bounds the optimum once the second vanishes (`balance`) and Z + λI ⪰ 0 (`DualPoint.bound`).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from hexmodel.arrays import Floats, Ints, Matrix, dense, sums_by
from hexmodel.certificate.spectrum import Floor, dense_floor, probable_floor
from hexmodel.constraints import ConstraintRows
from hexmodel.losses import Hinge, Loss
from hexmodel.losses.structured_hinge import StructuredHinge, balance_mixtures
from hexmodel.program import Program
from hexmodel.rows.blocks import Block, Blocks
from hexmodel.solution import Multipliers

#: Up to this side Z is formed, and its lowest eigenvalue is computed outright.
DENSE_SIDE = 400
#: Taken off every bound, relative to its terms, for the rounding in their sums.
ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class DualPoint:
    """Valid duals, w in the blocks and z ≥ 0, under which γ drops out of the Lagrangian."""

    program: Program
    blocks: Blocks
    z: Floats

    def bound(self, lowest: float) -> float:
        """Return the bound that holds if no eigenvalue of Z is below `lowest`. No objective is below 0."""
        program = self.program
        scale = program.regularization / max(program.regularization, -lowest)
        worth = self.blocks.sum(_block_worth, program.loss, scale)
        return max(0.0, float(worth + scale * (self.z @ program.rows.h)) * (1 - ROUNDING))

    def floor(self, rng: np.random.Generator, *, guess: float | None = None, accuracy: float = 1e-3) -> Floor:
        """Return a number below Z's eigenvalues; see `probable_floor` for how sure that is when Z is large.

        A `guess` at the lowest one, and the relative `accuracy` wanted, affect only time and tightness.
        """
        if self.program.side <= DENSE_SIDE:
            return Floor(dense_floor(self.matrix))
        lam = self.program.regularization
        return probable_floor(self.apply, self.diagonal, -lam if guess is None else min(guess, -lam), accuracy, rng)

    def certify(self, rng: np.random.Generator, *, accuracy: float = 1e-3) -> float:
        """Return a certified lower bound."""
        return self.bound(self.floor(rng, accuracy=accuracy).value)

    @cached_property
    def _slopes(self) -> Blocks:
        """The blocks with (E, E1, Eᵀ) in place of w."""
        return self.blocks.map(_with_slopes)

    @cached_property
    def _label_part(self) -> tuple[Matrix, Floats]:
        """Laplacian(z·a) and Eᵀ1."""
        return self.program.rows.laplacian(self.z), self._slopes.sum(_block_column_sums)

    def apply(self, vectors: Floats) -> Floats:
        """Multiply columns by Z = [[−Xᵀdiag(E1)X, XᵀEΨ], [ΨᵀEᵀX, Ψᵀ(Laplacian(z·a) − diag(Eᵀ1))Ψ]]."""
        program, (laplacian, column_sums) = self.program, self._label_part
        U, centers = program.split(vectors)
        top, bottom = self._slopes.sum(_block_apply, U, centers)
        bottom += laplacian @ centers - column_sums[:, None] * centers
        return program.join(top, bottom)

    @cached_property
    def matrix(self) -> Floats:
        """Z itself."""
        Z = self.apply(np.eye(self.program.side))
        return (Z + Z.T) / 2

    @cached_property
    def diagonal(self) -> Floats:
        """The diagonal of Z."""
        (laplacian, column_sums), psi = self._label_part, self.program.label_features
        if psi is None:
            bottom = laplacian.diagonal() - column_sums
        else:
            bottom = (psi * (laplacian @ psi - column_sums[:, None] * psi)).sum(axis=0)
        return np.concatenate([self._slopes.sum(_block_diagonal), bottom])


def balance(program: Program, blocks: Blocks, z: Floats) -> DualPoint:
    """Move any duals a little, so that each label's Σ weight·σ·w equals its entry of Gᵀz."""
    if isinstance(program.loss, StructuredHinge):
        return DualPoint(program, *balance_mixtures(blocks, program.rows, z))
    blocks = blocks.map(_projected, program.loss)
    (true, false), spread = blocks.sum(_block_sums)
    labelwise = program.loss.labelwise
    most, least = program.counts if labelwise else (true, false)
    z = _within_reach(program.rows, program.depths, np.maximum(z, 0), most, least)
    target = program.rows.column_sums(z)
    if labelwise:
        # Entries strictly between 0 and 1 go first: at an optimum they move the bound only to second order.
        blocks = blocks.map(_tilted, np.clip(_ratio(target - (true - false), spread), -1, 1))
        (true, false), _ = blocks.sum(_block_sums)
    missing = target - (true - false)
    # Then the side that is too heavy shrinks, and only if that is not enough does the other one grow.
    shrink = np.clip([_ratio(-missing, true), _ratio(missing, false)], 0, 1)
    grow = np.clip([_ratio(missing - false, most - true), _ratio(-missing - true, least - false)], 0, 1)
    return DualPoint(program, blocks.map(_rescaled, shrink, grow * labelwise), z)


def multipliers_of(program: Program, blocks: Blocks, z: Floats) -> Multipliers:
    """Return the duals in the compact form that a solution keeps."""
    kept = blocks.parts if isinstance(program.loss, Hinge) and blocks.local else ()
    return Multipliers(z, tuple(sparse.csr_array(block.duals) for block in kept))


def _within_reach(rows: ConstraintRows, depths: Ints, z: Floats, most: Floats, least: Floats) -> Floats:
    """Scale multipliers down until −least ≤ Gᵀz ≤ most.

    Easing a child's rows raises only its parent's sum, and easing a parent's lowers only its children's, so
    one sweep up the graph and one down are enough.
    """
    live = np.flatnonzero(z)
    part, kept, levels = rows[live], z[live], np.unique(depths)
    labels, g = np.array([part.i, part.j]), np.array([part.g_i, part.g_j])
    for sign, limit, order in [(1, most, levels[::-1]), (-1, least, levels)]:
        pushing = sign * g > 0
        for depth in order:
            forces = np.abs(g) * kept
            push, ease = (sums_by(labels[side], forces[side], len(limit)) for side in (pushing, ~pushing))
            if (over := (depths == depth) & (push > limit + ease)).any():
                factor = np.where(over, _ratio(limit + ease, push), 1)
                kept = kept * np.where(pushing, factor[labels], 1).prod(axis=0)
    z = np.zeros_like(z)
    z[live] = kept
    return z


def _ratio(top: Floats, bottom: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)


def _projected(block: Block, loss: Loss) -> Block:
    return replace(block, duals=loss.project(block.duals, block.signs))


def _block_sums(block: Block) -> tuple[Floats, Floats]:
    """Each label's weighted sums of w over true and over false rows, and of w(1 − w)."""
    w = block.duals
    sides = [block.weights @ (w * side) for side in (block.signs > 0, block.signs < 0)]
    return np.array(sides), block.weights @ (w * (1 - w))


def _tilted(block: Block, tilt: Floats) -> Block:
    w = block.duals
    return replace(block, duals=w + tilt * block.signs * w * (1 - w))


def _rescaled(block: Block, shrink: Floats, grow: Floats) -> Block:
    true = block.signs > 0
    w = block.duals * np.where(true, *(1 - shrink))
    if grow.any():
        w += (1 - w) * np.where(true, *grow) * (block.signs != 0)
    # The best dual point is kept from round to round, and under the hinges most of w is zero.
    return replace(block, duals=sparse.csr_array(w) if block.large and np.count_nonzero(w) < w.size / 8 else w)


def _block_worth(block: Block, loss: Loss, scale: float) -> float:
    return float(block.weights @ loss.worth(np.minimum(scale * dense(block.duals), 1), block.signs))


def _with_slopes(block: Block) -> Block:
    E = replace(block, duals=dense(block.duals)).slopes()
    row_sums, E = E.sum(axis=1)[:, None], sparse.csr_array(E) if sparse.issparse(block.duals) else E
    return replace(block, duals=(E, row_sums, E.T))


def _block_column_sums(block: Block) -> Floats:
    return block.duals[0].sum(axis=0)


def _block_apply(block: Block, U: Floats, centers: Floats) -> tuple[Floats, Floats]:
    (E, row_sums, transposed), mu = block.duals, block.embed(U)
    return block.gather(E @ centers - row_sums * mu), transposed @ mu


def _block_diagonal(block: Block) -> Floats:
    return -((block.XT * block.XT) @ block.duals[1][:, 0])
