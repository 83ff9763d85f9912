"""The features' Gram matrix XᵀWX, in a form that makes the preconditioner's block for U quick to invert."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from scipy import linalg, sparse

from hexmodel.arrays import Floats
from hexmodel.rows.blocks import Block, Blocks, add_up
from hexmodel.rows.threads import over_slices

Solve: TypeAlias = Callable[[Floats], Floats]

#: Up to this many features XᵀWX is diagonalised.
FULL_SPECTRUM = 500
#: Beyond that, this many leading eigenvectors are found, for wide and for tall data.
LEADING_IF_WIDE = 48
LEADING_IF_TALL = 8
_POWER_STEPS = 3
#: What the leading eigenvectors leave of the diagonal is taken to be at least one part in this many.
_LEAST_REMAINDER = 10
#: Single precision can tell a factor from zero down to this share of the one that it corrects.
_RESOLUTION = 1e-5


@dataclass(frozen=True, eq=False)
class Gram:
    """XᵀWX, exact along `basis` and approximate elsewhere.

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


class _Remembered(NamedTuple):
    """A Gram matrix, with the random generator's state before it was made (as bytes, to compare) and after."""

    before: bytes
    gram: Gram
    after: Any


#: The last Gram matrix of each set of rows that is still in use. All the solves of one fit share it.
_remembered: WeakKeyDictionary[Blocks, _Remembered] = WeakKeyDictionary()


def gram_of(blocks: Blocks, n: int, n_rows: int, rng: np.random.Generator) -> Gram:
    """Return the Gram matrix of rows with n features. Whether or not it is remembered, `rng` ends in the same state."""
    before = pickle.dumps(rng.bit_generator.state)
    last = _remembered.get(blocks)
    if last is None or last.before != before:
        gram = _computed(blocks, n, n_rows, rng)
        last = _remembered[blocks] = _Remembered(before, gram, rng.bit_generator.state)
    rng.bit_generator.state = last.after
    return last.gram


def _computed(blocks: Blocks, n: int, n_rows: int, rng: np.random.Generator) -> Gram:
    def times(vectors: Floats) -> Floats:
        return blocks.sum(_block_product, vectors)

    if n <= FULL_SPECTRUM:
        spectrum, basis = np.linalg.eigh(times(np.eye(n)))
        return Gram(basis, np.maximum(spectrum, 0), None)

    # Randomised subspace iteration. Between its steps, an LU factor keeps the columns apart more cheaply than QR.
    wide = 2 * n > n_rows
    basis = rng.standard_normal((n, min(n, LEADING_IF_WIDE if wide else LEADING_IF_TALL)))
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
