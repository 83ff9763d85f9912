"""The augmented Lagrangian of the factorised program, and its gradient.

The variables are B and b = γ − ‖ν‖², in one flat vector. With b in place of γ a score is b + 2μ·ν − ‖μ‖², which
is linear in the centres, and moving a centre does not drag its threshold along.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hexmodel.arrays import Floats, squared_norms
from hexmodel.blocks import Block, Blocks
from hexmodel.constraints import ConstraintRows
from hexmodel.losses import Loss
from hexmodel.model import expanded_scores
from hexmodel.program import Program
from hexmodel.structured import StructuredHinge
from scalable.smoothing import smoothed, with_rivals

#: Added to the b of a label that presolve has set aside, which then has no loss and no slope.
_FAR = 1e30


def pack(B: Floats, bias: Floats) -> Floats:
    """Return the flat vector of B and b."""
    return np.concatenate([B.ravel(), bias])


def unpack(program: Program, point: Floats) -> tuple[Floats, Floats]:
    """Return B and b as views of a flat vector."""
    return point[: -program.n_labels].reshape(program.side, -1), point[-program.n_labels :]


@dataclass(frozen=True, eq=False, kw_only=True)
class Lagrangian:
    """loss + λ‖B‖² + Σ (max(0, z + ρ·c)² − z²) / 2ρ, where c ≤ 0 are the constraint rows.

    The two hinges have multipliers too, their last duals w₀; see `scalable.smoothing`.

    Attributes
    ----------
    blocks : Blocks
        The rows, with w₀.
    rows : ConstraintRows
        The constraint rows that presolve has left.
    drift : ndarray of shape (n_labels,)
        Nonzero for the labels that it has set aside.
    z, penalties : ndarray of shape (n_rows,)
    """

    program: Program
    blocks: Blocks
    rows: ConstraintRows
    drift: Floats
    z: Floats
    penalties: Floats
    sharpness: float

    def __call__(self, point: Floats) -> tuple[float, Floats]:
        """Return the value and the gradient."""
        terms = self.blocks.sum(_block_gradient, self.program.loss, self.sharpness, *self.parts(point))
        return self.completed(point, *terms)

    def completed(
        self, point: Floats, loss: float, for_U: Floats, for_centers: Floats, for_bias: Floats
    ) -> tuple[float, Floats]:
        """Add the trace and the constraints to a loss and its derivatives."""
        program, rows, lam = self.program, self.rows, self.program.regularization
        B, _ = unpack(program, point)
        centers = program.split(B)[1]
        z = self.multipliers(point)
        if z.any():
            for_gamma = self._G_transposed @ z
            for_centers += 2 * (rows.laplacian(z) @ centers + for_gamma[:, None] * centers)
            for_bias += for_gamma
        value = loss + lam * np.vdot(B, B) + np.sum((z - self.z) * (z + self.z) / self.penalties) / 2
        return float(value), pack(program.join(for_U, for_centers) + 2 * lam * B, for_bias)

    @cached_property
    def _G_transposed(self) -> Floats:
        return self.rows.G.T.tocsr()

    def parts(self, point: Floats) -> tuple[Floats, Floats, Floats]:
        """Return U, the centres and b as the loss sees them."""
        B, bias = unpack(self.program, point)
        return *self.program.split(B), bias + _FAR * self.drift

    def residuals(self, point: Floats) -> Floats:
        """Return c."""
        B, bias = unpack(self.program, point)
        centers = self.program.split(B)[1]
        return self.rows.residuals(centers, bias + squared_norms(centers))

    def multipliers(self, point: Floats) -> Floats:
        """Return the next z."""
        return np.maximum(self.z + self.penalties * self.residuals(point), 0)

    def distance_moved(self, point: Floats) -> float:
        """Return how much the dual function would gain if the multipliers were updated here."""
        moved = np.sum((self.multipliers(point) - self.z) ** 2 / self.penalties) / 2
        if not self.program.loss.smooth:
            moved += self.blocks.sum(_block_moved, self.program.loss, self.sharpness, *self.parts(point))
        return float(moved)

    def plain(self, point: Floats) -> float:
        """Return the ordinary Lagrangian, with the multipliers as they are and no penalty."""
        B, _ = unpack(self.program, point)
        loss = self.blocks.sum(_block_plain, self.program.loss, *self.parts(point))
        return float(loss + self.program.regularization * np.vdot(B, B) + self.z @ self.residuals(point))

    def with_rivals(self, point: Floats) -> "Lagrangian":
        """Return the Lagrangian with the legal sets that attain the structured hinge at `point` taken in."""
        if not isinstance(self.program.loss, StructuredHinge):
            return self
        blocks = self.blocks.map(_block_rivals, self.program.loss, self.sharpness, *self.parts(point))
        return replace(self, blocks=blocks)

    def updated(self, point: Floats) -> "Lagrangian":
        """Return the Lagrangian with the multipliers that make `point` stationary."""
        blocks = self.blocks.map(_block_update, self.program.loss, self.sharpness, *self.parts(point))
        return replace(self, blocks=blocks, z=self.multipliers(point))


def _block_gradient(
    block: Block, loss: Loss, sharpness: float, U: Floats, centers: Floats, bias: Floats
) -> tuple[float, Floats, Floats, Floats]:
    mu = block.X @ U
    at = smoothed(block, loss, sharpness, expanded_scores(mu, centers, bias))
    return float(block.weights @ at.losses), *pull_back(at.block, mu, centers)


def pull_back(block: Block, mu: Floats, centers: Floats) -> tuple[Floats, Floats, Floats]:
    """Turn a block's slopes w into the loss's derivatives in U, in the centres and in b."""
    E, weights = block.duals * block.signs, -block.weights[:, None]
    for_mu = 2 * weights * (E @ centers - E.sum(axis=1, keepdims=True) * mu)
    return block.X.T @ for_mu, E.T @ (2 * weights * mu), weights[:, 0] @ E


def paired_loss(block: Block, loss: Loss, scores: Floats) -> float:
    """Return the affine minorant of the weighted loss that the block's duals stand for."""
    pairing = np.einsum("ik,ik->i", block.duals * block.signs, scores)
    return float(block.weights @ (loss.worth(block.duals, block.signs) - pairing))


def _block_plain(block: Block, loss: Loss, U: Floats, centers: Floats, bias: Floats) -> float:
    return paired_loss(block, loss, expanded_scores(block.X @ U, centers, bias))


def _block_update(block: Block, loss: Loss, sharpness: float, U: Floats, centers: Floats, bias: Floats) -> Block:
    return smoothed(block, loss, sharpness, expanded_scores(block.X @ U, centers, bias)).block


def _block_moved(block: Block, loss: Loss, sharpness: float, U: Floats, centers: Floats, bias: Floats) -> float:
    return smoothed(block, loss, sharpness, expanded_scores(block.X @ U, centers, bias)).moved


def _block_rivals(block: Block, loss: Loss, sharpness: float, U: Floats, centers: Floats, bias: Floats) -> Block:
    return with_rivals(block, loss, sharpness, expanded_scores(block.X @ U, centers, bias))
