"""A cheap stand-in for the Lagrangian's Hessian, renewed each round, from which the inner solver starts.

It keeps the Gauss–Newton blocks of U and of the labels, and drops what couples them:

- U: XᵀX ⊗ M + 2λI, where M is the mean curvature of a row's loss in μ;
- the labels: one (rank + 1)² block for each (ν, b), plus the penalty of the active constraint rows. That
  part is exact, so a large penalty does not slow the inner solver down.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from hexmodel.arrays import Floats, Ints, squared_norms, sums_by
from hexmodel.balls.model import expanded_scores
from hexmodel.constraints import ConstraintRows
from hexmodel.losses import Loss, SmoothHinge
from hexmodel.rows.blocks import Block
from scalable.inner.gram import Gram, Solve
from scalable.inner.lbfgs import precision
from scalable.lagrangian import Lagrangian, unpack
from scalable.smoothing import smoothed

#: At most this many constraint rows are treated exactly.
MAX_ACTIVE = 4000
#: If the labels' blocks would have more entries than this, they share one shape and differ in size only.
MAX_BLOCK_ENTRIES = 2**22


class Preconditioner:
    """The inverse of the stand-in at one point."""

    def __init__(self, lagrangian: Lagrangian, point: Floats, gram: Gram) -> None:
        program = self._program = lagrangian.program
        U, centers, bias = lagrangian.parts(point)
        shared = len(centers) * (U.shape[1] + 1) ** 2 > MAX_BLOCK_ENTRIES
        M, moments, sizes, blocks = lagrangian.blocks.sum(
            _block_curvature, program.loss, lagrangian.sharpness, U, centers, bias, shared
        )
        ridge, psi = 2 * program.regularization, program.label_features
        self._solve_inputs = gram.solver(M / (program.mean_weight * program.n_rows), ridge, precision(len(point)))
        # A label that no row is pressing on just now will meet one as soon as it moves.
        one_row = moments * (1 if program.loss.smooth else lagrangian.sharpness) / program.n_rows
        sizes += one_row[-1, -1]
        ridges = np.full(len(centers), ridge)
        # With label features, steps are found for the centres and then fitted by V, stiff labels first.
        self._fit = None
        if psi is not None:
            self._fit = np.linalg.pinv(np.sqrt(sizes)[:, None] * psi) * np.sqrt(sizes)
            ridges = ridge * squared_norms(self._fit.T) + 1e-8 * sizes
        rows, z = lagrangian.rows, lagrangian.multipliers(point)
        # Each row is a quadratic in its two centres, which bends them in proportion to its multiplier.
        for labels, g in (rows.i, rows.g_i), (rows.j, rows.g_j):
            ridges += 2 * sums_by(labels, z * np.maximum(rows.a + g, 0), len(centers))
        self._blocks = (
            _SharedBlocks(blocks + one_row, sizes, ridges) if shared else _OwnBlocks(blocks + one_row, ridges)
        )
        pressing = np.maximum(z, lagrangian.z)
        active = np.argsort(-pressing, kind="stable")[: min(MAX_ACTIVE, np.count_nonzero(pressing))]
        self._correct = _penalty_correction(rows[active], lagrangian.penalties[active], centers, self._blocks)

    def __call__(self, gradient: Floats) -> Floats:
        (B, bias), n = unpack(self._program, gradient), self._program.n_inputs
        labels = np.column_stack([B[n:] if self._fit is None else self._fit.T @ B[n:], bias])
        labels = self._correct(self._blocks.solve(labels.astype(np.float64, copy=False), slice(None)))
        V = labels[:, :-1] if self._fit is None else self._fit @ labels[:, :-1]
        return np.concatenate([self._solve_inputs(B[:n]).ravel(), V.ravel(), labels[:, -1]], dtype=gradient.dtype)


class _OwnBlocks:
    """A matrix for each label, with `ridge` added for its centre."""

    def __init__(self, blocks: Floats, ridge: Floats) -> None:
        diagonal = np.arange(blocks.shape[1] - 1)
        blocks[:, diagonal, diagonal] += ridge[:, None] + 1e-12 * blocks[:, diagonal, diagonal]
        self._inverses = np.linalg.inv(blocks)

    def solve(self, vectors: Floats, labels: Ints | slice) -> Floats:
        if isinstance(labels, slice):
            return (self._inverses @ vectors[:, :, None])[:, :, 0]
        solved = np.empty_like(vectors)
        for part in np.array_split(np.arange(len(labels)), 1 + len(labels) // len(self._inverses)):
            solved[part] = (self._inverses[labels[part]] @ vectors[part, :, None])[:, :, 0]
        return solved


class _SharedBlocks:
    """One matrix, scaled for each label so that its entry for b is that label's size."""

    def __init__(self, pooled: Floats, sizes: Floats, ridge: Floats) -> None:
        pooled = pooled / pooled[-1, -1]
        self._mean, self._sizes = pooled[-1, :-1], sizes
        spread, self._rotation = np.linalg.eigh(pooled[:-1, :-1] - np.outer(self._mean, self._mean))
        self._factors = 1 / (np.outer(sizes, np.maximum(spread, 0)) + ridge[:, None])

    def solve(self, vectors: Floats, labels: Ints | slice) -> Floats:
        centred = vectors[:, :-1] - vectors[:, -1:] * self._mean
        centers = ((centred @ self._rotation) * self._factors[labels]) @ self._rotation.T
        return np.column_stack([centers, vectors[:, -1] / self._sizes[labels] - centers @ self._mean])


def _penalty_correction(
    rows: ConstraintRows, penalties: Floats, centers: Floats, blocks: _OwnBlocks | _SharedBlocks
) -> Solve:
    """Return the map from H⁻¹g to (H + JᵀρJ)⁻¹g, by Woodbury's identity, for the rows' Jacobian J."""
    if not len(rows):
        return lambda step: step
    width, apart = centers.shape[1] + 1, rows.a[:, None] * (centers[rows.i] - centers[rows.j])
    ends = np.hstack(
        [
            np.column_stack([2 * (g[:, None] * centers[labels] + sign * apart), g])
            for labels, g, sign in [(rows.i, rows.g_i, 1), (rows.j, rows.g_j, -1)]
        ]
    ).reshape(-1, width)
    labels = np.column_stack([rows.i, rows.j]).ravel()
    layout = (labels[:, None] * width + np.arange(width)).ravel(), 2 * width * np.arange(len(rows) + 1)
    J, scaled = (
        sparse.csr_array((entries.ravel(), *layout), shape=(len(rows), len(centers) * width))
        for entries in (ends, blocks.solve(ends, labels))
    )
    scaled = scaled.T
    coupling = (J @ scaled).T
    coupling.setdiag(coupling.diagonal() * (1 + 1e-10) + 1 / penalties)
    factor = splu(coupling, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return lambda step: step - (scaled @ factor.solve(J @ step.ravel())).reshape(step.shape)


def _block_curvature(
    block: Block, loss: Loss, sharpness: float, U: Floats, centers: Floats, bias: Floats, shared: bool
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return M; the moments of (2μ, 1); each label's total curvature; and the labels' blocks, or their sum."""
    mu = block.embed(U)
    w = smoothed(block, loss, sharpness, expanded_scores(mu, centers, bias)).block.duals
    h = w * (1 - w)
    if isinstance(loss, SmoothHinge) or not loss.smooth:
        h = (h > 1e-12) * (1.0 if loss.smooth else sharpness)
    h *= block.weights[:, None]
    by_label, by_row, cross = h.sum(axis=0), h.sum(axis=1), mu.T @ (h @ centers)
    M = 4 * ((centers.T * by_label) @ centers + (mu.T * by_row) @ mu - cross - cross.T)
    M += 2 * (block.weights @ np.maximum(np.einsum("ik,ik->i", w, block.signs), 0)) * np.eye(len(M))
    features = np.column_stack([2 * mu, np.ones(len(mu))])
    moments = (features.T * block.weights) @ features
    if shared:
        return M, moments, by_label, (features.T * by_row) @ features
    blocks = np.empty((len(centers), len(M) + 1, len(M) + 1))
    for k, (column, telling) in enumerate(zip(h.T, (h > 1e-3 * h.max(axis=0, initial=0)).T.copy(), strict=True)):
        part = features[telling]
        blocks[k] = (part.T * column[telling]) @ part
    return M, moments, by_label, blocks
