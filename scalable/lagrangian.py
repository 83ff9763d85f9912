"""The augmented Lagrangian of the Burer–Monteiro form, and its gradient.

The variables are B and the bias b = γ − ‖ν‖², in one flat vector. With b in place of γ, the score (9) is
b + 2μ·ν − ‖μ‖². That is linear in the centres, so moving a centre does not drag its threshold along.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from hexmodel.arrays import Floats, orthonormal, squared_norms
from hexmodel.balls.model import expanded_scores, score_factors
from hexmodel.constraints import ConstraintRows
from hexmodel.losses import RowLoss
from hexmodel.presolve import Presolve
from hexmodel.program import Program
from hexmodel.rows.blocks import Block, Blocks
from hexmodel.solution import Multipliers
from scalable.barrier import Barrier
from scalable.settings import ACCELERATIONS

#: Added to the b of a label that presolve has set aside, which then has no loss and no slope.
_FAR = 1e30


def pack(B: Floats, bias: Floats) -> Floats:
    """Return the flat vector of B and b."""
    return np.concatenate([B.ravel(), bias])


def unpack(program: Program, point: Floats) -> tuple[Floats, Floats]:
    """Return B and b as views of a flat vector."""
    return point[: -program.n_labels].reshape(program.side, -1), point[-program.n_labels :]


def centered(program: Program, point: Floats) -> Floats:
    """Return the point with the offset and all centres moved together, to where their mean is 0.

    That changes no score and no constraint row, and makes tr θ least. A descent is slow to find it, since only λ pulls
    that way, and meanwhile Z has a low eigenvalue that spoils the bound.
    """
    if not program.fit_intercept or program.label_features is not None:
        return point
    B, bias = unpack(program, point.copy())
    centers = program.split(B)[1]
    gamma = bias + squared_norms(centers)
    offset_and_centers = B[program.n_inputs - 1 :]
    offset_and_centers -= offset_and_centers.mean(axis=0)
    return pack(B, gamma - squared_norms(centers))


class Balls(NamedTuple):
    """A point as the loss sees it: U with the offset as its last row, the centres ν, and b."""

    U: Floats
    centers: Floats
    bias: Floats

    def embed_and_score(self, block: Block) -> tuple[Floats, Floats]:
        """Return μ and the scores (9)."""
        mu = block.embed(self.U)
        return mu, expanded_scores(mu, self.centers, self.bias)

    def scores(self, block: Block) -> Floats:
        """Return the scores (9)."""
        return self.embed_and_score(block)[1]


@dataclass(frozen=True, eq=False, kw_only=True)
class Lagrangian:
    """loss + λ‖B‖² + Σ (max(0, z + ρ·c)² − z²) / 2ρ, where c ≤ 0 are the constraint rows, such as (11), (12), (16).

    A loss with kinks has multipliers too, its last duals w₀; see `hexmodel.losses.row_loss`.

    Attributes
    ----------
    blocks : Blocks
        The rows, with w₀.
    rows : ConstraintRows
        The constraint rows that presolve has left.
    drift : ndarray of shape (n_labels,)
        Nonzero for the labels that it has set aside.
    z, penalties : ndarray of shape (n_rows,)
        The multipliers, and ρ.
    proximal_step : float
        The t that smooths a loss with kinks. It is to w₀ what ρ is to z.
    barrier : Barrier
        It is taken off the value, if there is one.
    """

    program: Program
    blocks: Blocks
    rows: ConstraintRows
    drift: Floats
    z: Floats
    penalties: Floats
    proximal_step: float
    barrier: Barrier = field(default_factory=Barrier)

    def __call__(self, point: Floats) -> tuple[float, Floats]:
        """Return the value, and the gradient in the precision of the point."""
        of_loss = self.blocks.sum(_block_gradient, self.program.loss, self.balls(point), self.proximal_step)
        return self.with_trace_and_constraints(point, *of_loss)

    def with_trace_and_constraints(
        self, point: Floats, loss: float, for_U: Floats, for_centers: Floats, for_bias: Floats
    ) -> tuple[float, Floats]:
        """Complete a loss and its derivatives to the value and the gradient."""
        program = self.program
        B, _ = unpack(program, point)
        z = self.next_multipliers(point)
        if z.any():
            # The rows depend on the centres through D of (10), and through γ = b + ‖ν‖².
            centers = program.split(B)[1].astype(np.float64, copy=False)
            for_gamma = self.rows.column_sums(z)
            for_centers += 2 * (self.rows.laplacian_times(z, centers) + for_gamma[:, None] * centers)
            for_bias += for_gamma
        gradient = np.empty_like(point)
        in_B, in_bias = unpack(program, gradient)
        trace = self.barrier.off_trace(B, program.regularization, in_B)
        in_B[: program.n_inputs] += for_U
        in_B[program.n_inputs :] += program.onto_label_features(for_centers)
        in_bias[:] = for_bias
        penalty = ((z - self.z) / self.penalties) @ (z + self.z) / 2
        return float(loss + trace + penalty), gradient

    def balls(self, point: Floats) -> Balls:
        """Return a point as the loss sees it."""
        B, bias = unpack(self.program, point)
        return Balls(*self.program.split(B), bias + _FAR * self.drift)

    def residuals(self, point: Floats) -> Floats:
        """Return c."""
        B, bias = unpack(self.program, point)
        centers = self.program.split(B)[1].astype(np.float64, copy=False)
        return self.rows.residuals(centers, bias + squared_norms(centers))

    def next_multipliers(self, point: Floats) -> Floats:
        """Return max(0, z + ρ·c)."""
        return np.maximum(self.z + self.penalties * self.residuals(point), 0)

    def gain_from_z(self, point: Floats) -> float:
        """Return ‖next z − z‖² / 2ρ: what the dual function would gain if z were updated here."""
        return float(np.sum((self.next_multipliers(point) - self.z) ** 2 / self.penalties) / 2)

    def gain_from_update(self, point: Floats) -> float:
        """Return what the dual function would gain if z and w₀ were updated here."""
        gain = self.gain_from_z(point)
        if not self.program.loss.smooth:
            gain += self.blocks.sum(_block_proximal_term, self.program.loss, self.balls(point), self.proximal_step)
        return gain

    def without_penalty(self, point: Floats) -> float:
        """Return the ordinary Lagrangian, with the multipliers as they are."""
        B, _ = unpack(self.program, point)
        loss = self.blocks.sum(_block_minorant, self.program.loss, self.balls(point))
        return float(loss + self.program.regularization * np.vdot(B, B) + self.z @ self.residuals(point))

    def updated(self, point: Floats) -> "Lagrangian":
        """Return the Lagrangian with the multipliers that make `point` stationary."""
        blocks = self.blocks.map(_block_update, self.program.loss, self.balls(point), self.proximal_step)
        return replace(self, blocks=blocks, z=self.next_multipliers(point))

    def stiffened(self, factor: float) -> "Lagrangian":
        """Return the Lagrangian with ρ and t multiplied by a factor."""
        return replace(self, penalties=factor * self.penalties, proximal_step=factor * self.proximal_step)


def first_lagrangian(reduced: Presolve, earlier: Multipliers | None) -> Lagrangian:
    """Return the Lagrangian with zero multipliers, or with those of an earlier solve where their shapes fit."""
    program = reduced.program
    rows = program.rows[reduced.live]
    blocks = program.loss.with_first_duals(program.blocks, () if earlier is None else earlier.w)
    z = earlier.z if earlier is not None and len(earlier.z) == len(program.rows) else np.zeros(len(program.rows))
    return Lagrangian(
        program=program,
        blocks=blocks,
        rows=rows,
        drift=reduced.drift,
        z=z[reduced.live],
        penalties=_first_penalties(program, rows),
        proximal_step=1.0,
    )


def _first_penalties(program: Program, rows: ConstraintRows) -> Floats:
    """Give each row the ρ at which its penalty curves as much as the loss does along the row's gradient.

    The loss's curvature in a label's γ is about the weight of that label's rarer side. Where a row is tight, a large
    coefficient of D goes with centres that nearly coincide. So it counts for no more than those of γ.
    """
    curvature = program.counts.min(axis=0) + program.mean_weight
    of_i = curvature[rows.i]
    of_j = curvature[rows.j]
    a = np.minimum(np.abs(rows.a), np.maximum(np.abs(rows.g_i), np.abs(rows.g_j)))
    return 1 / (rows.g_i**2 / of_i + rows.g_j**2 / of_j + a**2 / np.minimum(of_i, of_j))


def chain_rule(block: Block, mu: Floats, by_row: Floats, by_label: Floats) -> tuple[Floats, Floats, Floats]:
    """Turn the loss's derivatives in the two `score_factors` into those in U, in the centres and in b."""
    for_mu = by_row[:, :-2] + 2 * by_row[:, -1:] * mu
    by_label = by_label.astype(np.float64, copy=False)
    return block.gather(for_mu), 2 * by_label[:, :-2], by_label[:, -2]


def pairing(block: Block, scores: Floats) -> float:
    """Return Σ weight·σ·w·s. The dual objective less this is an affine function below the loss."""
    return float(block.weights @ np.einsum("ik,ik->i", block.duals * block.signs, scores))


def _block_gradient(block: Block, loss: RowLoss, balls: Balls, step: float) -> tuple[float, Floats, Floats, Floats]:
    mu = block.embed(balls.U)
    points, labels = score_factors(mu, balls.centers, balls.bias)
    total = 0.0
    by_row = np.zeros_like(points)
    by_label = np.zeros_like(labels)
    for rows, tile in block.tiles():
        value, E = loss.value_and_derivatives(tile, points[rows] @ labels.T, step)
        total += value
        E = E.astype(mu.dtype, copy=False)
        if not (block.large and _add_if_sparse(E, points[rows], labels, by_row[rows], by_label)):
            by_row[rows] = E @ labels
            by_label += E.T @ points[rows]
    return total, *chain_rule(block, mu, by_row, by_label)


def _add_if_sparse(E: Floats, *factors_and_sums: Floats) -> bool:
    from hexmodel.rows.compiled import add_sparse_products

    return E.flags.c_contiguous and add_sparse_products(E, ACCELERATIONS.sparse_slopes, *factors_and_sums)


def _block_minorant(block: Block, loss: RowLoss, balls: Balls) -> float:
    return loss.dual_objective(block) - pairing(block, balls.scores(block))


def _block_update(block: Block, loss: RowLoss, balls: Balls, step: float) -> Block:
    return loss.smoothed(block, balls.scores(block), step).block


def _block_proximal_term(block: Block, loss: RowLoss, balls: Balls, step: float) -> float:
    return loss.smoothed(block, balls.scores(block), step).proximal_term


@dataclass(frozen=True, eq=False)
class Subspace:
    """The same Lagrangian with U = QT, where the orthonormal Q spans the present U, and the point in T, V and b.

    With many features, what converges last is how the columns of U, the centres and the radii fit together, and the
    lower bound is first order in that error. This is a problem of as many features as B has columns, XQ. Its steps
    need no product with X and no long vector, and its preconditioner has the Gram matrix exactly.
    """

    Q: Floats
    lagrangian: Lagrangian
    point: Floats

    @staticmethod
    def suits(program: Program, point: Floats) -> bool:
        """Whether its steps are much cheaper."""
        rank = unpack(program, point)[0].shape[1]
        is_wide = 0 < ACCELERATIONS.features_per_column * rank <= program.n_inputs
        return is_wide and program.blocks.large

    @classmethod
    def at(cls, lagrangian: Lagrangian, point: Floats) -> "Subspace":
        program = lagrangian.program
        B, bias = unpack(program, point)
        U, V = np.split(B, [program.n_inputs])
        n_features = program.basis.shape[1]
        of_features = orthonormal(U[:n_features])
        Q = linalg.block_diag(of_features, np.eye(program.n_inputs - n_features))  # the offset stays free
        blocks = lagrangian.blocks.map(_block_within, Q)
        within = replace(program, blocks=blocks, basis=sparse.eye_array(of_features.shape[1]))
        return cls(Q, replace(lagrangian, program=within, blocks=blocks), pack(np.vstack([Q.T @ U, V]), bias))

    def lifted(self, point: Floats) -> Floats:
        """Return a point of the subspace as one of the whole problem."""
        B, bias = unpack(self.lagrangian.program, point)
        T, V = np.split(B, [self.Q.shape[1]])
        return pack(np.vstack([self.Q @ T, V]), bias)


def _block_within(block: Block, Q: Floats) -> Block:
    X = block.embed(Q)
    return replace(block, X=X, XT=X.T)
