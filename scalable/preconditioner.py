"""A cheap approximation of the Lagrangian's Hessian, renewed each round, from which the inner solver starts.

It keeps the Gauss–Newton blocks of U and of the labels, and drops what couples them. With h the weighted second
derivative of the loss in each score (9):

- U: XᵀWX ⊗ M + 2λI, where M is the mean curvature of a row's loss in μ;
- the labels: H_k = Σ_rows h·(2μ, 1)(2μ, 1)ᵀ + ridge for each (ν_k, b_k), plus JᵀρJ for the Jacobian J of the active
  constraint rows. That part is exact, so a large penalty does not slow the inner solver down.

docs/low-rank.md has the formulas in full.
"""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import splu

from hexmodel.arrays import Floats, Ints, Matrix, squared_norms, sums_by
from hexmodel.balls.model import expanded_scores
from hexmodel.constraints import ConstraintRows
from hexmodel.losses import RowLoss
from hexmodel.rows.blocks import Block, Blocks, add_up, compressed, over_slices
from scalable.lagrangian import Balls, Lagrangian, unpack
from scalable.lbfgs import precision

#: At most this many constraint rows are treated exactly.
MAX_ACTIVE = 4000
#: Rows whose labels both have this many, as in a large exclusive group, fill the factor in. It can afford so many.
_CROWD = 4
_MAX_CROWDED = 1000
#: If the labels' blocks would have more entries than this, they share one shape and differ in size only.
MAX_BLOCK_ENTRIES = 2**22
#: A label's block leaves out the rows whose h is below this share of its largest.
_SIGNIFICANT = 1e-3
#: Shares of a diagonal that are added to it, to keep rounding from making the matrix singular.
_BLOCK_JITTER = 1e-12
_COUPLING_JITTER = 1e-10
_LEAST_RIDGE = 1e-8
Solve: TypeAlias = Callable[[Floats], Floats]

#: Up to this many features XᵀWX is diagonalised.
FULL_SPECTRUM = 500
#: Beyond that, leading eigenvectors are found: the fewest for tall data, and for wide data as many as a feature has
#: entries, so that a product with them costs about as much as one with X.
FEWEST_LEADING = 8
MOST_LEADING = 48
_POWER_STEPS = 3
#: What the leading eigenvectors leave of the diagonal is taken to be at least one part in this many.
_LEAST_REMAINDER = 10
#: Single precision can tell a factor from zero down to this share of the one that it corrects.
_RESOLUTION = 1e-5


class _Curvature(NamedTuple):
    """Sums over rows, with f = (2μ, 1) the gradient of a score in (ν, b)."""

    #: The curvature of the loss in μ.
    in_mu: Floats
    #: Σ weight·ffᵀ.
    moments: Floats
    #: Σ h for each label.
    in_bias: Floats
    #: Σ h·ffᵀ for each label or, if they share a shape, for all together.
    in_labels: Floats


class Preconditioner:
    """The inverse of the approximate Hessian at one point."""

    def __init__(self, lagrangian: Lagrangian, point: Floats, gram: "Gram") -> None:
        program = self._program = lagrangian.program
        balls = lagrangian.balls(point)
        n_labels, rank = balls.centers.shape
        shared = n_labels * (rank + 1) ** 2 > MAX_BLOCK_ENTRIES
        step = lagrangian.proximal_step
        curvature = _Curvature(*lagrangian.blocks.sum(_block_curvature, program.loss, balls, step, shared))
        ridge = 2 * program.regularization

        M = curvature.in_mu / (program.mean_weight * program.n_rows)
        self._solve_inputs = gram.solver(M, ridge, precision(len(point)))

        # Where the loss is flat in a label just now, it will curve once that label moves. So each gets a mean row.
        mean_row = curvature.moments * (1 if program.loss.smooth else step) / program.n_rows
        in_bias = curvature.in_bias + mean_row[-1, -1]
        ridges = np.full(n_labels, ridge)

        # With label features, steps are found for the centres and then fitted by V, in weighted least squares.
        self._fit_V = None
        if (psi := program.label_features) is not None:
            self._fit_V = np.linalg.pinv(np.sqrt(in_bias)[:, None] * psi) * np.sqrt(in_bias)
            ridges = ridge * squared_norms(self._fit_V.T) + _LEAST_RIDGE * in_bias

        # Each row is a quadratic in its two centres, whose second derivative enters times its multiplier.
        rows = lagrangian.rows
        z = lagrangian.next_multipliers(point)
        for labels, g in (rows.i, rows.g_i), (rows.j, rows.g_j):
            ridges += 2 * sums_by(labels, z * np.maximum(rows.a + g, 0), n_labels)
        blocks = curvature.in_labels + mean_row

        exact, lumped = _active_rows(rows, np.maximum(z, lagrangian.z))
        if len(lumped):  # each adds to its two labels' blocks, and what couples those is dropped
            pieces, labels = _jacobian(rows[lumped], balls.centers)
            entries = lagrangian.penalties[lumped].repeat(2), (labels, np.arange(len(labels)))
            penalties = sparse.csr_array(entries, shape=(n_labels, len(labels)))
            in_bias = in_bias + penalties @ pieces[:, -1] ** 2
            blocks += 0 if shared else _moments_by_label(penalties, pieces)
        self._blocks = _SharedBlocks(blocks, in_bias, ridges) if shared else _OwnBlocks(blocks, ridges)
        self._add_penalty = _penalty_correction(rows[exact], lagrangian.penalties[exact], balls.centers, self._blocks)

    def __call__(self, gradient: Floats) -> Floats:
        in_B, in_bias = unpack(self._program, gradient)
        in_U, in_V = np.split(in_B, [self._program.n_inputs])
        in_centers = in_V if self._fit_V is None else self._fit_V.T @ in_V
        in_labels = np.column_stack([in_centers, in_bias]).astype(np.float64, copy=False)
        labels = self._add_penalty(self._blocks.solve(in_labels, slice(None)))
        V = labels[:, :-1] if self._fit_V is None else self._fit_V @ labels[:, :-1]
        return np.concatenate([self._solve_inputs(in_U).ravel(), V.ravel(), labels[:, -1]], dtype=gradient.dtype)


class _OwnBlocks:
    """A matrix for each label, with `ridge` added for its centre."""

    def __init__(self, blocks: Floats, ridge: Floats) -> None:
        diagonal = np.arange(blocks.shape[1] - 1)
        blocks[:, diagonal, diagonal] += ridge[:, None] + _BLOCK_JITTER * blocks[:, diagonal, diagonal]
        self._inverses = np.linalg.inv(blocks)

    def solve(self, vectors: Floats, labels: Ints | slice) -> Floats:
        if isinstance(labels, slice):
            return (self._inverses @ vectors[:, :, None])[:, :, 0]
        solved = np.empty_like(vectors)
        # Indexing copies the inverses, so take no more at a time than there are.
        for part in np.array_split(np.arange(len(labels)), 1 + len(labels) // len(self._inverses)):
            solved[part] = (self._inverses[labels[part]] @ vectors[part, :, None])[:, :, 0]
        return solved


class _SharedBlocks:
    """One matrix, scaled for each label to that label's curvature in b, and solved by its Schur complement."""

    def __init__(self, pooled: Floats, in_bias: Floats, ridge: Floats) -> None:
        pooled = pooled / pooled[-1, -1]
        self._mean = pooled[-1, :-1]
        self._in_bias = in_bias
        variances, self._rotation = np.linalg.eigh(pooled[:-1, :-1] - np.outer(self._mean, self._mean))
        self._factors = 1 / (np.outer(in_bias, np.maximum(variances, 0)) + ridge[:, None])

    def solve(self, vectors: Floats, labels: Ints | slice) -> Floats:
        centred = vectors[:, :-1] - vectors[:, -1:] * self._mean
        centers = ((centred @ self._rotation) * self._factors[labels]) @ self._rotation.T
        return np.column_stack([centers, vectors[:, -1] / self._in_bias[labels] - centers @ self._mean])


def _active_rows(rows: ConstraintRows, z: Floats) -> tuple[Ints, Ints]:
    """Return the rows with a multiplier that can be treated exactly, and the others."""
    active = np.argsort(-z, kind="stable")[: np.count_nonzero(z)]
    ends = np.array([rows.i[active], rows.j[active]])
    crowded = np.bincount(ends.ravel())[ends].min(axis=0) >= _CROWD
    is_exact = ~crowded if crowded.sum() > _MAX_CROWDED else np.ones(len(active), dtype=bool)
    is_exact &= np.cumsum(is_exact) <= MAX_ACTIVE
    return active[is_exact], active[~is_exact]


def _jacobian(rows: ConstraintRows, centers: Floats) -> tuple[Floats, Ints]:
    """Return the two pieces of each row of J, its gradients in (ν_i, b_i) and in (ν_j, b_j), and their labels."""
    of_D = rows.a[:, None] * (centers[rows.i] - centers[rows.j])
    in_i = np.column_stack([2 * (rows.g_i[:, None] * centers[rows.i] + of_D), rows.g_i])
    in_j = np.column_stack([2 * (rows.g_j[:, None] * centers[rows.j] - of_D), rows.g_j])
    return np.hstack([in_i, in_j]).reshape(-1, centers.shape[1] + 1), np.column_stack([rows.i, rows.j]).ravel()


def _penalty_correction(
    rows: ConstraintRows, penalties: Floats, centers: Floats, blocks: _OwnBlocks | _SharedBlocks
) -> Solve:
    """Return the map from H⁻¹g to (H + JᵀρJ)⁻¹g = H⁻¹g − H⁻¹Jᵀ(1/ρ + JH⁻¹Jᵀ)⁻¹JH⁻¹g: Woodbury's identity."""
    if not len(rows):
        return lambda step: step
    pieces, labels = _jacobian(rows, centers)
    width = pieces.shape[1]
    columns = (labels[:, None] * width + np.arange(width)).ravel()
    starts = 2 * width * np.arange(len(rows) + 1)
    shape = len(rows), len(centers) * width
    J = sparse.csr_array((pieces.ravel(), columns, starts), shape=shape)
    solved_JT = sparse.csr_array((blocks.solve(pieces, labels).ravel(), columns, starts), shape=shape).T
    coupling = (J @ solved_JT).T
    coupling.setdiag(coupling.diagonal() * (1 + _COUPLING_JITTER) + 1 / penalties)
    factor = splu(coupling, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return lambda step: step - (solved_JT @ factor.solve(J @ step.ravel())).reshape(step.shape)


def _block_curvature(block: Block, loss: RowLoss, balls: Balls, step: float, shared: bool) -> _Curvature:
    centers = balls.centers
    mu = block.embed(balls.U)
    curvatures = []
    pulls = np.empty(len(mu))
    for rows, tile in block.tiles():
        scores = expanded_scores(mu[rows], centers, balls.bias)
        w = loss.smoothed(tile, scores, step).block.duals
        curvatures.append(compressed(loss.curvature(tile, scores, step, w)))
        pulls[rows] = np.einsum("ik,ik->i", w, tile.signs)
    h = sparse.vstack(curvatures).T.tocsr()  # a row for each label
    h.data *= block.weights[h.indices]
    by_label = h.sum(axis=1)
    by_row = h.sum(axis=0)

    # 4 Σ h·(ν − μ)(ν − μ)ᵀ, multiplied out. The score's own second derivative is added where it is convex.
    cross = centers.T @ block.times(h, mu)
    in_mu = 4 * ((centers.T * by_label) @ centers + (mu.T * by_row) @ mu - cross - cross.T)
    in_mu += 2 * (block.weights @ np.maximum(pulls, 0)) * np.eye(len(in_mu))

    f = np.column_stack([2 * mu, np.ones(len(mu))])
    moments = (f.T * block.weights) @ f
    if shared:
        return _Curvature(in_mu, moments, by_label, (f.T * by_row) @ f)
    return _Curvature(in_mu, moments, by_label, _moments_by_label(h, f))


def _moments_by_label(h: Matrix, f: Floats) -> Floats:
    """Return Σ_n h_kn·f_n f_nᵀ for each row k of a CSR matrix."""
    moments = np.zeros((h.shape[0], f.shape[1], f.shape[1]))
    for k in np.flatnonzero(np.diff(h.indptr)):
        entries = slice(h.indptr[k], h.indptr[k + 1])
        own = h.data[entries]
        significant = own > _SIGNIFICANT * own.max()
        part = f[h.indices[entries][significant]]
        moments[k] = (part.T * own[significant]) @ part
    return moments


@dataclass(frozen=True, eq=False)
class Gram:
    """The features' Gram matrix XᵀWX, exact along `basis` and approximate elsewhere.

    For wide data the `rest` is one number, so that steps stay in the span of the rows, where the optimum lies.
    For tall data it is a diagonal, since there the features' frequencies set the spectrum.
    """

    basis: Floats
    spectrum: Floats
    rest: float | Floats | None

    def solver(self, M: Floats, ridge: float, dtype: type[Any]) -> Solve:
        """Return the inverse of G ↦ XᵀWX · G · M + ridge · G, in the precision `dtype`.

        M may be given as its diagonal alone.
        """
        curvatures, rotation = np.linalg.eigh(M) if M.ndim == 2 else (M, sparse.eye_array(len(M), format="csr"))
        curvatures = np.maximum(curvatures, 0)
        if isinstance(self.rest, np.ndarray):
            return self._woodbury(self.rest, curvatures, rotation.astype(dtype), ridge)
        # In the eigenvectors of both matrices, the map multiplies each entry by a number.
        along_basis = 1 / (np.outer(self.spectrum, curvatures) + ridge)
        elsewhere = np.zeros_like(curvatures) if self.rest is None else 1 / (self.rest * curvatures + ridge)
        correction = (np.maximum(along_basis, _RESOLUTION * elsewhere) - elsewhere).astype(dtype)
        everywhere = ((rotation * elsewhere) @ rotation.T).astype(dtype)
        basis = self.basis.astype(dtype)
        rotation = rotation.astype(dtype)

        def solve(G: Floats) -> Floats:
            projected = add_up(over_slices(lambda rows: basis[rows].T @ G[rows], len(G), G.size))
            along = ((projected @ rotation) * correction) @ rotation.T
            result = np.empty(G.shape, along.dtype)

            def fill(rows: slice) -> None:
                np.matmul(basis[rows], along, out=result[rows])
                if self.rest is not None:
                    result[rows] += G[rows] @ everywhere

            list(over_slices(fill, len(G), G.size))
            return result

        return solve

    def _woodbury(self, diagonal: Floats, curvatures: Floats, rotation: Floats, ridge: float) -> Solve:
        """Invert diagonal + root·rootᵀ by Woodbury's identity, once for each eigenvector of M."""
        inverse_diagonals = 1 / (np.outer(diagonal, curvatures) + ridge)
        root = self.basis * np.sqrt(self.spectrum)
        count = root.shape[1]
        outer_products = (root[:, :, None] * root[:, None, :]).reshape(len(root), -1)
        projected = (inverse_diagonals.T @ outer_products).reshape(-1, count, count)
        scale = curvatures[:, None, None]
        core = scale * np.linalg.inv(np.eye(count) + scale * projected)
        inverse_diagonals, root, core = (part.astype(rotation.dtype) for part in (inverse_diagonals, root, core))

        def solve(G: Floats) -> Floats:
            G = (G @ rotation) * inverse_diagonals
            G -= (root @ np.einsum("qab,bq->aq", core, root.T @ G)) * inverse_diagonals
            return G @ rotation.T

        return solve


def gram_of(blocks: Blocks, n: int, n_rows: int, rng: np.random.Generator) -> Gram:
    """Return the Gram matrix of rows with n features."""

    def times(vectors: Floats) -> Floats:
        return blocks.sum(_block_product, vectors)

    if n <= FULL_SPECTRUM:
        spectrum, basis = np.linalg.eigh(times(np.eye(n)))
        return Gram(basis, np.maximum(spectrum, 0), None)

    # Randomised subspace iteration. Between its steps, an LU factor keeps the columns apart more cheaply than QR.
    wide = 2 * n > n_rows
    count = np.clip(blocks.sum(attrgetter("X.size")) // n, FEWEST_LEADING, MOST_LEADING) if wide else FEWEST_LEADING
    basis = rng.standard_normal((n, min(n, count)))
    for _ in range(_POWER_STEPS):
        basis = linalg.lu(times(basis), permute_l=True, check_finite=False)[0]
    basis = linalg.qr(times(basis), mode="economic", check_finite=False)[0]
    spectrum, rotation = np.linalg.eigh(basis.T @ times(basis))
    spectrum = np.maximum(spectrum, 0)
    basis = basis @ rotation

    diagonal = blocks.sum(_block_diagonal)
    if wide:
        return Gram(basis, spectrum, max(0.0, diagonal.sum() - spectrum.sum()) / min(n, n_rows))
    return Gram(basis, spectrum, np.maximum(diagonal - basis**2 @ spectrum, diagonal / _LEAST_REMAINDER))


def _block_product(block: Block, vectors: Floats) -> Floats:
    return block.gather(block.weights[:, None] * block.embed(vectors))


def _block_diagonal(block: Block) -> Floats:
    return (block.XT * block.XT) @ block.weights
