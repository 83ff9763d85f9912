"""A cheap stand-in for the Lagrangian's Hessian, renewed each round, from which L-BFGS starts.

It keeps the Gauss–Newton blocks of U and of the labels, and drops what couples them:

- U: XᵀX ⊗ M + 2λI, where M is the mean curvature of a row's loss in μ;
- the labels: one (rank + 1)² block for each (ν, b), plus the penalty of the active constraint rows. That
  part is exact, so a large penalty does not slow L-BFGS down.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from hexmodel.arrays import Floats, Matrix, squared_norms
from hexmodel.blocks import Block
from hexmodel.constraints import ConstraintRows
from hexmodel.losses import Loss, SmoothHinge
from hexmodel.model import expanded_scores
from scalable.gram import Gram, Solve
from scalable.lagrangian import Lagrangian, unpack
from scalable.smoothing import smoothed

#: At most this many constraint rows are treated exactly.
MAX_ACTIVE = 4000


class Preconditioner:
    """The inverse of the stand-in at one point."""

    def __init__(self, lagrangian: Lagrangian, point: Floats, gram: Gram) -> None:
        program = self._program = lagrangian.program
        U, centers, bias = lagrangian.parts(point)
        M, moments, blocks = lagrangian.blocks.sum(
            _block_curvature, program.loss, lagrangian.sharpness, U, centers, bias
        )
        ridge, psi = 2 * program.regularization, program.label_features
        self._solve_inputs = gram.solver(M / (program.mean_weight * program.n_rows), ridge)
        # A label that no row is pressing on just now will meet one as soon as it moves.
        blocks += moments * (1 if program.loss.smooth else lagrangian.sharpness) / program.n_rows
        # With label features, steps are found for the centres and then fitted by V, stiff labels first.
        self._fit = None
        if psi is not None:
            root = np.sqrt(blocks[:, -1, -1])
            self._fit = np.linalg.pinv(root[:, None] * psi) * root
            ridge = ridge * squared_norms(self._fit.T) + 1e-8 * root**2
        rows, z = lagrangian.rows, lagrangian.multipliers(point)
        bending = 2 * np.maximum(rows.laplacian(z).diagonal() + rows.G.T @ z, 0)
        diagonal = np.arange(U.shape[1])
        blocks[:, diagonal, diagonal] += (ridge + bending)[:, None]
        self._inverses: Matrix = np.linalg.inv(blocks)
        pressing = np.maximum(z, lagrangian.z)
        active = np.argsort(-pressing, kind="stable")[: min(MAX_ACTIVE, np.count_nonzero(pressing))]
        self._correct = _penalty_correction(rows[active], lagrangian.penalties[active], centers, self._inverses)

    def __call__(self, gradient: Floats) -> Floats:
        B, bias = unpack(self._program, gradient)
        U, V = B[: self._program.n_inputs], B[self._program.n_inputs :]
        labels = np.column_stack([V if self._fit is None else self._fit.T @ V, bias])
        labels = self._correct((self._inverses @ labels[:, :, None])[:, :, 0])
        V = labels[:, :-1] if self._fit is None else self._fit @ labels[:, :-1]
        return np.concatenate([self._solve_inputs(U).ravel(), V.ravel(), labels[:, -1]])


def _penalty_correction(rows: ConstraintRows, penalties: Floats, centers: Floats, inverses: Floats) -> Solve:
    """Return the map from H⁻¹g to (H + JᵀρJ)⁻¹g, by Woodbury's identity, for the rows' Jacobian J."""
    if not len(rows):
        return lambda step: step
    n_labels, width = inverses.shape[:2]
    apart = rows.a[:, None] * (centers[rows.i] - centers[rows.j])
    ends = [
        np.column_stack([2 * (g[:, None] * centers[labels] + sign * apart), g])
        for labels, g, sign in [(rows.i, rows.g_i, 1), (rows.j, rows.g_j, -1)]
    ]
    labels, starts = np.column_stack([rows.i, rows.j]).ravel(), 2 * np.arange(len(rows) + 1)
    J = sparse.bsr_array((np.hstack(ends).reshape(-1, 1, width), labels, starts), shape=(len(rows), n_labels * width))
    scaled = (J @ sparse.bsr_array((inverses, np.arange(n_labels), np.arange(n_labels + 1)))).T
    coupling = sparse.csc_array(J @ scaled)
    coupling += sparse.diags_array(1 / penalties + 1e-10 * coupling.diagonal())
    factor = splu(coupling, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    J, scaled = J.tocsr(), scaled.tocsr()
    return lambda step: step - (scaled @ factor.solve(J @ step.ravel())).reshape(step.shape)


def _block_curvature(
    block: Block, loss: Loss, sharpness: float, U: Floats, centers: Floats, bias: Floats
) -> tuple[Floats, Floats, Floats]:
    mu = block.X @ U
    w = smoothed(block, loss, sharpness, expanded_scores(mu, centers, bias)).block.duals
    h = w * (1 - w)
    if isinstance(loss, SmoothHinge) or not loss.smooth:
        h = (h > 1e-12) * (1.0 if loss.smooth else sharpness)
    h *= block.weights[:, None]
    cross = mu.T @ (h @ centers)
    M = 4 * ((centers.T * h.sum(axis=0)) @ centers + (mu.T * h.sum(axis=1)) @ mu - cross - cross.T)
    M += 2 * (block.weights @ np.maximum(np.einsum("ik,ik->i", w, block.signs), 0)) * np.eye(len(M))
    features = np.column_stack([2 * mu, np.ones(len(mu))])
    blocks = np.empty((len(centers), len(M) + 1, len(M) + 1))
    for k, column in enumerate(h.T):
        live = np.flatnonzero(column > 1e-3 * column.max())
        part = features[live]
        blocks[k] = (part.T * column[live]) @ part
    return M, (features.T * block.weights) @ features, blocks
