"""The training rows in blocks. Everything that a solver needs of them is a sum over blocks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from hexmodel.arrays import Floats, Ints, Matrix
from hexmodel.targets import Signs

#: A block holds about this many targets, which keeps its temporaries in cache.
BLOCK_ENTRIES = 2**18


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive rows: features, σ, row weights and, once a solver has them, the duals w of the loss."""

    X: Matrix
    signs: Signs
    weights: Floats
    duals: Any = None
    #: For the structured hinge, the `Mixture` of legal label sets that the duals come from.
    mixture: Any = None


@dataclass(frozen=True, eq=False)
class Blocks:
    """All the rows. Functions passed here must leave their block unchanged."""

    parts: tuple[Block, ...]

    def map(self, function: Callable[..., Block], *arguments: Any) -> "Blocks":
        """Return the blocks ``function(block, *arguments)``."""
        return Blocks(tuple(function(block, *arguments) for block in self.parts))

    def sum(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Add up ``function(block, *arguments)``: a number, a new array, or a tuple of those."""
        return add_up(function(block, *arguments) for block in self.parts)


def add_up(terms: Iterable[Any]) -> Any:
    """Sum numbers, arrays or tuples of them, in order and into the first term."""
    terms = iter(terms)
    total = next(terms)
    for term in terms:
        if isinstance(term, tuple):
            total = tuple(add_up(pair) for pair in zip(total, term, strict=True))
        else:
            total += term
    return total


def used_columns(X: Matrix) -> Ints:
    """Return the features that are nonzero somewhere. At an optimum, U is zero on the others."""
    if sparse.issparse(X):
        return np.flatnonzero(np.bincount(X.indices[X.data != 0], minlength=X.shape[1]))
    return np.flatnonzero(X.any(axis=0))


def design_matrix(X: Matrix, columns: Ints, fit_intercept: bool) -> Matrix:
    """Return the given columns of X, followed by a constant 1 if there is an offset."""
    ones = np.ones((X.shape[0], int(fit_intercept)))
    if sparse.issparse(X):
        return sparse.hstack([X[:, columns], sparse.csr_array(ones)], format="csr")
    return np.hstack([X[:, columns], ones])


def split_rows(X: Matrix, signs: Signs, weights: Floats, columns: Ints, fit_intercept: bool) -> Blocks:
    """Cut the rows into blocks of equal size, with `design_matrix` as their features."""
    # Each block returns a gradient with a row for every feature, so wide data wants few blocks.
    count = max(1, min(-(-signs.size // BLOCK_ENTRIES), -(-4 * len(signs) // max(1, len(columns))), len(signs)))
    edges = np.linspace(0, len(signs), count + 1).astype(int)
    parts = map(slice, edges[:-1], edges[1:])
    return Blocks(tuple(Block(design_matrix(X[p], columns, fit_intercept), signs[p], weights[p]) for p in parts))
