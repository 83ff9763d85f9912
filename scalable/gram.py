"""The features' second moments, in a form that is quick to invert."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from hexmodel.arrays import Floats
from hexmodel.blocks import Block
from hexmodel.program import Program

Solve: TypeAlias = Callable[[Floats], Floats]

#: Up to this many features XᵀX is diagonalised. Beyond, its leading directions and its diagonal stand in.
FULL_SPECTRUM = 500
LEADING = 8


@dataclass(frozen=True, eq=False)
class Gram:
    """XᵀWX ≈ basis · diag(spectrum) · basisᵀ + diag(rest), where `rest` is None if the basis is complete."""

    basis: Floats
    spectrum: Floats
    rest: Floats | None

    @classmethod
    def of(cls, program: Program, rng: np.random.Generator) -> "Gram":
        n, blocks = program.n_inputs, program.blocks
        if n <= FULL_SPECTRUM:
            spectrum, basis = np.linalg.eigh(blocks.sum(_block_gram, np.eye(n)))
            return cls(basis, np.maximum(spectrum, 0), None)
        basis = rng.standard_normal((n, LEADING))
        for _ in range(4):
            basis = np.linalg.qr(blocks.sum(_block_gram, basis))[0]
        spectrum, rotation = np.linalg.eigh(basis.T @ blocks.sum(_block_gram, basis))
        basis, spectrum, diagonal = (
            basis @ rotation,
            np.maximum(spectrum, 0),
            blocks.sum(_block_gram_diagonal),
        )
        return cls(basis, spectrum, np.maximum(diagonal - basis**2 @ spectrum, diagonal / 10))

    def solver(self, M: Floats, ridge: float) -> Solve:
        """Return the inverse of G ↦ XᵀWX · G · M + ridge · G."""
        curvatures, rotation = np.linalg.eigh(M)
        curvatures, basis = np.maximum(curvatures, 0), self.basis
        if self.rest is None:
            factors = 1 / (np.outer(self.spectrum, curvatures) + ridge)
            return lambda G: basis @ (((basis.T @ G @ rotation) * factors) @ rotation.T)
        factors, root = 1 / (np.outer(self.rest, curvatures) + ridge), basis * np.sqrt(self.spectrum)
        # Woodbury's identity, once for each eigenvector of M.
        inner = np.array([root.T @ (root * column[:, None]) for column in factors.T]).reshape(len(M), LEADING, LEADING)
        inner = curvatures[:, None, None] * np.linalg.inv(np.eye(LEADING) + curvatures[:, None, None] * inner)

        def solve(G: Floats) -> Floats:
            G = (G @ rotation) * factors
            G -= (root @ np.einsum("qab,bq->aq", inner, root.T @ G)) * factors
            return G @ rotation.T

        return solve


def _block_gram(block: Block, vectors: Floats) -> Floats:
    return block.X.T @ (block.weights[:, None] * (block.X @ vectors))


def _block_gram_diagonal(block: Block) -> Floats:
    return (block.X * block.X).T @ block.weights
