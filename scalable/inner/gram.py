"""The features' second moments, in a form that is quick to invert."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import linalg

from hexmodel.arrays import Floats
from hexmodel.program import Program
from hexmodel.rows.blocks import Block

Solve: TypeAlias = Callable[[Floats], Floats]

#: Up to this many features XᵀX is diagonalised.
FULL_SPECTRUM = 500
#: Beyond that, this many leading directions are kept for wide data, and a sixth as many for tall.
LEADING = 48


@dataclass(frozen=True, eq=False)
class Gram:
    """XᵀWX, exact along `basis` and approximate elsewhere.

    For wide data the `rest` is one number, so that steps stay in the span of the rows, where the optimum lies.
    For tall data it is a diagonal, since there the features' frequencies set the spectrum.
    """

    basis: Floats
    spectrum: Floats
    rest: float | Floats | None

    @classmethod
    def of(cls, program: Program, rng: np.random.Generator) -> "Gram":
        n, blocks = program.n_inputs, program.blocks
        if n <= FULL_SPECTRUM:
            spectrum, basis = np.linalg.eigh(blocks.sum(_block_gram, np.eye(n)))
            return cls(basis, np.maximum(spectrum, 0), None)
        wide = 2 * n > program.n_rows
        basis = rng.standard_normal((n, min(n, LEADING if wide else LEADING // 6)))
        for _ in range(3):
            basis = linalg.lu(blocks.sum(_block_gram, basis), permute_l=True, check_finite=False)[0]
        basis = linalg.qr(blocks.sum(_block_gram, basis), mode="economic", check_finite=False)[0]
        spectrum, rotation = np.linalg.eigh(basis.T @ blocks.sum(_block_gram, basis))
        basis, spectrum, diagonal = basis @ rotation, np.maximum(spectrum, 0), blocks.sum(_block_gram_diagonal)
        if wide:
            return cls(basis, spectrum, max(0.0, diagonal.sum() - spectrum.sum()) / min(n, program.n_rows))
        return cls(basis, spectrum, np.maximum(diagonal - basis**2 @ spectrum, diagonal / 10))

    def solver(self, M: Floats, ridge: float, dtype: type[Any]) -> Solve:
        """Return the inverse of G ↦ XᵀWX · G · M + ridge · G, in the precision `dtype`."""
        curvatures, rotation = np.linalg.eigh(M)
        curvatures = np.maximum(curvatures, 0)
        if isinstance(self.rest, np.ndarray):
            return self._woodbury(self.rest, curvatures, rotation.astype(dtype), ridge)
        along = 1 / (np.outer(self.spectrum, curvatures) + ridge)
        elsewhere = 0 * curvatures if self.rest is None else 1 / (self.rest * curvatures + ridge)
        along = np.maximum(along, 1e-5 * elsewhere)  # what single precision can still tell from zero
        parts = self.basis, rotation, along - elsewhere, (rotation * elsewhere) @ rotation.T
        cast: list[Floats] = [part.astype(dtype) for part in parts]
        basis, rotation, factors, flat = cast

        def solve(G: Floats) -> Floats:
            result = basis @ (((basis.T @ G @ rotation) * factors) @ rotation.T)
            if self.rest is not None:
                result += G @ flat
            return result

        return solve

    def _woodbury(self, diagonal: Floats, curvatures: Floats, rotation: Floats, ridge: float) -> Solve:
        """Invert diagonal plus low rank, once for each eigenvector of M."""
        factors, root = 1 / (np.outer(diagonal, curvatures) + ridge), self.basis * np.sqrt(self.spectrum)
        count, scale = root.shape[1], curvatures[:, None, None]
        inner = (factors.T @ (root[:, :, None] * root[:, None, :]).reshape(len(root), -1)).reshape(-1, count, count)
        inner = scale * np.linalg.inv(np.eye(count) + scale * inner)
        factors, root, inner = (part.astype(rotation.dtype) for part in (factors, root, inner))

        def solve(G: Floats) -> Floats:
            G = (G @ rotation) * factors
            G -= (root @ np.einsum("qab,bq->aq", inner, root.T @ G)) * factors
            return G @ rotation.T

        return solve


def _block_gram(block: Block, vectors: Floats) -> Floats:
    return block.gather(block.weights[:, None] * block.embed(vectors))


def _block_gram_diagonal(block: Block) -> Floats:
    return (block.XT * block.XT) @ block.weights
