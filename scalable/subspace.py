"""The same Lagrangian, with U held to the span of its present columns.

With many features, what converges last is how the columns of U, the centres and the radii fit together, and the
lower bound is first order in that error. Within U = QT it is a problem of as many features as B has columns, XQ.
Its steps need no product with X and no long vector, and its preconditioner has the Gram matrix exactly.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse

from hexmodel.arrays import Floats, orthonormal
from hexmodel.program import Program
from hexmodel.rows.blocks import Block
from scalable.lagrangian import Lagrangian, pack, unpack

#: It pays from this many features for each column of B.
_FEATURES_PER_COLUMN = 8


def suits(program: Program, point: Floats) -> bool:
    """Whether steps in the subspace are much cheaper. A working set that grew there would be lost on the way back."""
    rank = unpack(program, point)[0].shape[1]
    is_wide = 0 < _FEATURES_PER_COLUMN * rank <= program.n_inputs
    return is_wide and program.blocks.large and not program.loss.has_working_set


@dataclass(frozen=True, eq=False)
class Subspace:
    """The orthonormal Q, the Lagrangian in T, V and b, and the point that it was made at, in those variables."""

    Q: Floats
    lagrangian: Lagrangian
    point: Floats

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
