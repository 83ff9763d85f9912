"""Pairs of labels, as rows of two column numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from hexmodel.arrays import Bools, Ints, Matrix, frozen
from hexmodel.errors import LabelGraphError

#: The most pairs that are ever written out at once.
MAX_EXCLUSIONS = 5_000_000


class TooManyPairsError(LabelGraphError):
    """Something needs every pair of exclusive labels, and they are too many."""


def as_pairs(pairs: object) -> Ints:
    """Return index pairs as a sorted, read-only array of shape (n_pairs, 2) with no repeats."""
    array = np.asarray(pairs, dtype=np.int64).reshape(-1, 2)
    # Each pair as one number, since those sort far faster than rows.
    width = array.max(initial=0) + 1
    codes = np.unique(array[:, 0] * width + array[:, 1])
    return frozen(np.column_stack(np.divmod(codes, width)))


def n_pairs_in(size: Any) -> Any:
    """Return the number of pairs in a group of this size, or in each of several."""
    return size * (size - 1) // 2


def pairs_within(groups: Sequence[Sequence[int] | Ints]) -> Ints:
    """Return every pair (i, j), i < j, that lies in one group."""
    count = sum(n_pairs_in(len(group)) for group in groups)
    if count > MAX_EXCLUSIONS:
        raise TooManyPairsError(
            f"The exclusive groups make {count:,} pairs of labels. This step needs each of them, and the limit is "
            f"{MAX_EXCLUSIONS:,}. Split the largest group ({max(map(len, groups)):,} labels) under new parents, or "
            "leave out rare labels. CRFClassifier (--method crf) and map_inference need no pairs."
        )
    # Groups of two may number millions, so they are converted all at once.
    pairs = [np.array([group for group in groups if len(group) == 2], dtype=np.int64).reshape(-1, 2)]
    for group in groups:
        if len(group) > 2:
            positions = np.column_stack(np.triu_indices(len(group), 1))
            pairs.append(np.asarray(group)[positions])
    return as_pairs(np.sort(np.vstack(pairs), axis=1))


def pairs_across(split_groups: Sequence[Sequence[Ints]]) -> Ints:
    """Return every pair (i, j), i < j, whose labels lie in different parts of one group."""
    count = sum(
        n_pairs_in(sum(map(len, parts))) - sum(n_pairs_in(len(part)) for part in parts) for parts in split_groups
    )
    if count > MAX_EXCLUSIONS:
        raise TooManyPairsError(
            f"The exclusions overlap so much that {count:,} pairs of labels lie in no one group, and the limit is "
            f"{MAX_EXCLUSIONS:,}. Let large groups share fewer labels, or leave out rare labels."
        )
    pairs = [np.zeros((0, 2), dtype=np.int64)]
    for parts in split_groups:
        later = np.concatenate(parts)
        for part in parts[:-1]:
            later = later[len(part) :]
            pairs.append(np.column_stack([np.repeat(part, len(later)), np.tile(later, len(part))]))
    return as_pairs(np.sort(np.vstack(pairs), axis=1))


def adjacency(pairs: Ints, n_labels: int) -> Matrix:
    """Return sparse booleans with an entry at each pair."""
    ones = np.ones(len(pairs), dtype=bool)
    return sparse.csr_array((ones, (pairs[:, 0], pairs[:, 1])), shape=(n_labels, n_labels))


def entries(matrix: Matrix, rows: Ints, columns: Ints) -> Bools:
    """Return the entries (rows[k], columns[k]) of a sparse boolean matrix."""
    matrix.sort_indices()
    return matrix[rows, columns].astype(bool) if len(rows) else np.zeros(0, dtype=bool)
