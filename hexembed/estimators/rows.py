"""Training rows: choose, merge and hold out."""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from hexmodel.arrays import Bools, Floats, Ints, Matrix
from hexmodel.rows.targets import Signs

#: Rows are held out one part in this many at a time.
PARTS = 5


@dataclass(frozen=True, eq=False)
class Rows:
    """Features, labels as +1, −1 and 0 (unknown), and a weight for each row."""

    X: Any
    signs: Signs
    weights: Floats

    def __len__(self) -> int:
        return len(self.signs)

    def __getitem__(self, keep: Bools | Ints) -> "Rows":
        if keep.dtype == bool:
            return self if keep.all() else self[np.flatnonzero(keep)]
        return Rows(_take(self.X, keep), self.signs[keep], self.weights[keep])

    def frequencies(self) -> Floats:
        """Return each label's weighted share of true entries among the known ones, or 0 if none is known."""
        true, known = (np.einsum("i,ij->j", self.weights, mask) for mask in (self.signs > 0, self.signs != 0))
        return np.divide(true, known, out=np.zeros_like(true), where=known > 0)

    def merged(self) -> "Rows":
        """Return one row for each distinct row, with the summed weight, in an order that their content fixes.

        So repeating a row is exactly weighting it, and no held-out row has a twin in training.
        """
        keys = [
            blake2b(features + signs.tobytes(), digest_size=16).digest()
            for features, signs in zip(_row_bytes(self.X), self.signs, strict=True)
        ]
        _, first, group = np.unique(np.array(keys), return_index=True, return_inverse=True)
        return Rows(self.X[first], self.signs[first], np.bincount(group, self.weights).astype(np.float64))

    def folds(self, count: int, rng: np.random.Generator) -> list[tuple["Rows", "Rows"]]:
        """Return up to `count` pairs of kept and held-out rows. No row is held out twice."""
        part = rng.permutation(len(self)) % PARTS
        return [(self[part != k], self[part == k]) for k in range(min(count, PARTS))] if len(self) >= PARTS else []


def _take(X: Any, rows: Any) -> Any:
    """Return some rows of an array, a CSR matrix, a DataFrame or a list."""
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def _row_bytes(X: Matrix) -> Iterator[bytes]:
    """Each row's nonzero entries, which are the same bytes whether X is dense or sparse."""
    for start in range(0, X.shape[0], 1024):
        part = sparse.csr_array(X[start : start + 1024], dtype=np.float64, copy=True)
        part.sum_duplicates()
        part.eliminate_zeros()
        columns = part.indices.astype(np.int64)
        yield from (columns[a:b].tobytes() + part.data[a:b].tobytes() for a, b in pairwise(part.indptr.tolist()))
