"""The augmented Lagrangian of the factorised program, and its gradient.

The variables are B and b = γ − ‖ν‖², in one flat vector. With b in place of γ a score is b + 2μ·ν − ‖μ‖², which
is linear in the centres, and moving a centre does not drag its threshold along.
"""

from dataclasses import dataclass, replace

import numpy as np

from hexmodel.arrays import Floats, squared_norms
from hexmodel.balls.model import expanded_scores
from hexmodel.constraints import ConstraintRows
from hexmodel.losses import Hinge, Loss, SmoothHinge
from hexmodel.losses.structured_hinge import StructuredHinge
from hexmodel.program import Program
from hexmodel.rows.blocks import COMPILED_FROM, Block, Blocks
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
        z = self.multipliers(point)
        if z.any():
            centers, for_gamma = program.split(B)[1], rows.column_sums(z)
            for_centers += 2 * (rows.laplacian_times(z, centers) + for_gamma[:, None] * centers)
            for_bias += for_gamma
        gradient = 2 * lam * point
        for_B, own_bias = unpack(program, gradient)
        for_B[: program.n_inputs] += for_U
        for_B[program.n_inputs :] += program.onto_label_features(for_centers)
        own_bias[:] = for_bias
        return float(loss + lam * np.vdot(B, B) + ((z - self.z) / self.penalties) @ (z + self.z) / 2), gradient

    def parts(self, point: Floats) -> tuple[Floats, Floats, Floats]:
        """Return U, the centres and b as the loss sees them."""
        B, bias = unpack(self.program, point)
        return *self.program.split(B), bias + _FAR * self.drift

    def residuals(self, point: Floats) -> Floats:
        """Return c."""
        B, bias = unpack(self.program, point)
        centers = self.program.split(B)[1]
        rows, gamma = self.rows, bias + squared_norms(centers)
        if len(rows) * centers.shape[1] < COMPILED_FROM:
            return rows.residuals(centers, gamma)
        from hexmodel.rows.compiled import squared_distances

        return rows.a * squared_distances(centers, rows.i, rows.j) + rows.G @ gamma + rows.h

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
    mu = block.embed(U)
    scores = expanded_scores(mu, centers, bias)
    if block.large and isinstance(loss, Hinge | SmoothHinge):
        from hexmodel.rows.compiled import hinge_slopes

        last, sharpness = (None, 1.0) if loss.smooth else (block.duals, sharpness)
        return hinge_slopes(scores, block.signs, block.weights, last, sharpness), *pull_back(block, scores, mu, centers)
    at = smoothed(block, loss, sharpness, scores)
    return float(block.weights @ at.losses), *pull_back(block, at.block.slopes(), mu, centers)


def pull_back(block: Block, E: Floats, mu: Floats, centers: Floats) -> tuple[Floats, Floats, Floats]:
    """Turn the loss's derivatives E in the scores into those in U, in the centres and in b."""
    # A column of ones makes each product yield E's row or column sums as well.
    by_row, by_label = E @ _with_ones(centers), E.T @ _with_ones(mu)
    return block.gather(2 * (by_row[:, :-1] - by_row[:, -1:] * mu)), 2 * by_label[:, :-1], by_label[:, -1]


def _with_ones(M: Floats) -> Floats:
    wider = np.ones((len(M), M.shape[1] + 1))
    wider[:, :-1] = M
    return wider


def paired_loss(block: Block, loss: Loss, scores: Floats) -> float:
    """Return the affine minorant of the weighted loss that the block's duals stand for."""
    pairing = np.einsum("ik,ik->i", block.duals * block.signs, scores)
    return float(block.weights @ (loss.worth(block.duals, block.signs) - pairing))


def _block_plain(block: Block, loss: Loss, U: Floats, centers: Floats, bias: Floats) -> float:
    return paired_loss(block, loss, expanded_scores(block.embed(U), centers, bias))


def _block_update(block: Block, loss: Loss, sharpness: float, U: Floats, centers: Floats, bias: Floats) -> Block:
    return smoothed(block, loss, sharpness, expanded_scores(block.embed(U), centers, bias)).block


def _block_moved(block: Block, loss: Loss, sharpness: float, U: Floats, centers: Floats, bias: Floats) -> float:
    return smoothed(block, loss, sharpness, expanded_scores(block.embed(U), centers, bias)).moved


def _block_rivals(block: Block, loss: Loss, sharpness: float, U: Floats, centers: Floats, bias: Floats) -> Block:
    return with_rivals(block, loss, sharpness, expanded_scores(block.embed(U), centers, bias))
