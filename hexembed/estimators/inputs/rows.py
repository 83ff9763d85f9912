"""Training rows: choose among them, and merge their twins."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse

from hexembed.estimators.inputs.weights import in_units, weight_unit
from hexmodel.arrays import Bools, Floats, Ints, Matrix
from hexmodel.balls.model import ScoreModel
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.from_rows import are_single_paths
from hexmodel.targets import KnownSigns, Signs

#: Rows are made sparse this many at a time, to be compared.
_BATCH = 1024
#: Rows repeat by their nature if each distinct one was given this many times on average.
_MANY_COPIES = 5


@dataclass(frozen=True, eq=False)
class Rows:
    """Features, targets as +1, −1 and 0 (unknown), and a weight for each row."""

    X: Any
    #: `KnownSigns` for a fit by family.
    signs: Any
    weights: Floats
    #: Each row's place in what `fit` was given, which is also its column in a precomputed kernel.
    places: Ints | None = None
    #: Whether they were merged from rows that repeat by their nature.
    were_repeats: bool = False

    def __len__(self) -> int:
        return len(self.signs)

    def __getitem__(self, keep: Bools | Ints) -> "Rows":
        if keep.dtype == bool:
            return self if keep.all() else self[np.flatnonzero(keep)]
        places = None if self.places is None else self.places[keep]
        return Rows(take_rows(self.X, keep), self.signs[keep], self.weights[keep], places)

    def evenly_spaced(self, count: int) -> "Rows":
        """Return at most this many rows."""
        return self if len(self) <= count else self[np.arange(count) * len(self) // count]

    def frequencies(self) -> Floats:
        """Return each label's weighted share of true entries among the known ones, or 0 if none is known."""
        true, known = self.label_weights()
        return np.divide(true, known, out=np.zeros_like(true), where=known > 0)

    def label_weights(self) -> tuple[Floats, Floats]:
        """Return the weight of each label's true entries, and of its known ones."""
        if isinstance(self.signs, KnownSigns):
            return self.weights @ self.signs.true, np.full(self.signs.shape[1], self.weights.sum())
        true = np.einsum("i,ij->j", self.weights, self.signs > 0)
        known = np.einsum("i,ij->j", self.weights, self.signs != 0)
        return true, known

    def merged(self) -> "Rows":
        """Return one row for each set of twins, with the summed weight, in an order that their content fixes.

        So repeating a row is exactly weighting it.
        """
        _, first, group = np.unique(np.array(self._digests()), return_index=True, return_inverse=True)
        weights = np.bincount(group, self.weights).astype(np.float64)
        return Rows(self.X[first], self.signs[first], weights, were_repeats=_are_repeats(group))

    def without_twins(self) -> "Rows":
        """Return the rows of `merged`, in the order in which they first come."""
        _, first = np.unique(self.twins, return_index=True)
        return replace(self[first], weights=self._weights_of_twins())

    @cached_property
    def twins(self) -> Ints:
        """A number for each row, shared by those with the same features and targets, counted as they first come."""
        numbers: dict[bytes, int] = {}
        return np.array([numbers.setdefault(digest, len(numbers)) for digest in self._digests()])

    def recurring(self) -> Bools:
        """Whether new rows are likely to have each row's very features.

        They are where most rows have many twins, as categories and short names do, or where the same features come with
        other targets too. Other twins may be copies, or stand for a weight.
        """
        if self.were_repeats or _are_repeats(self.twins):
            return np.ones(len(self), dtype=bool)
        numbers: dict[bytes, int] = {}
        alike = np.array([numbers.setdefault(blake2b(row).digest(), len(numbers)) for row in _row_bytes(self.X)])
        _, first = np.unique(self.twins, return_index=True)
        return np.bincount(alike[first])[alike] > 1

    def weight_unit(self) -> float:
        """Return the weight that counts as one row, once twins are merged."""
        return weight_unit(self._weights_of_twins())

    def in_units_of(self, unit: float) -> Self:
        """Return the rows with their weights divided by `unit`."""
        return replace(self, weights=in_units(self.weights, unit))

    def has_blank(self) -> bool:
        """Whether some row is known to have no label."""
        return bool((self.signs < 0).all(axis=1).any())

    def one_path_each(self, graph: LabelGraph) -> Signs | KnownSigns | None:
        """Return targets in memory that include those of every row, if each row has one path."""
        return self.signs if are_single_paths(rules_of(graph), self.signs) else None

    def in_memory(self) -> "Rows":
        """Return these rows, or a sample of them if this process does not hold them."""
        return self

    def for_calibration(self, model: ScoreModel) -> tuple[ScoreModel, "Rows"]:
        """Return rows in memory, and a model that gives them the embedding and the scores that `model` gives these."""
        return model, self

    def _weights_of_twins(self) -> Floats:
        return np.bincount(self.twins, self.weights).astype(np.float64)

    def _digests(self) -> list[bytes]:
        is_sparse = isinstance(self.signs, KnownSigns)
        targets = _nonzero_bytes(self.signs.true) if is_sparse else (signs.tobytes() for signs in self.signs)
        rows = zip(_row_bytes(self.X), targets, strict=True)
        return [blake2b(features + signs, digest_size=16).digest() for features, signs in rows]


def take_rows(X: Any, rows: Any) -> Any:
    """Return some rows of an array, a CSR matrix, a DataFrame or a list."""
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def _are_repeats(twins: Ints) -> bool:
    """Rows that were all copied alike are not."""
    counts = np.bincount(twins)
    return bool(counts.mean() >= _MANY_COPIES * np.gcd.reduce(counts))


def _row_bytes(X: Any) -> Iterator[bytes]:
    """Bytes that tell rows apart. A wrapped classifier may take rows of any kind, such as text."""
    X = X.to_numpy() if hasattr(X, "iloc") else X
    if getattr(X, "ndim", None) == 2 and X.dtype.kind in "biuf":
        return _nonzero_bytes(X)
    return (pickle.dumps(row.tolist() if isinstance(row, np.ndarray) else row) for row in X)


def _nonzero_bytes(X: Matrix) -> Iterator[bytes]:
    """Each row's nonzero entries, which are the same bytes whether X is dense or sparse."""
    for first_row in range(0, X.shape[0], _BATCH):
        batch = sparse.csr_array(X[first_row : first_row + _BATCH].astype(np.float64))
        batch.sum_duplicates()
        batch.eliminate_zeros()
        columns = batch.indices.astype(np.int64)
        for start, stop in pairwise(batch.indptr.tolist()):
            yield columns[start:stop].tobytes() + batch.data[start:stop].tobytes()
