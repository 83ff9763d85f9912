"""Discover the rules that the rows of an indicator matrix obey."""

from typing import Any

import numpy as np
from scipy import sparse

from hexmodel.arrays import Bools, Ints, dense
from hexmodel.errors import LabelGraphError
from hexmodel.graph.pairs import as_pairs
from hexmodel.graph.rivals import Rivals
from hexmodel.graph.rules import Rules
from hexmodel.rows.targets import Signs


def column_names(Y: Any) -> list[Any]:
    """Return a DataFrame's columns, or the column numbers of another matrix."""
    try:
        return list(Y.columns if hasattr(Y, "columns") else range(np.shape(Y)[1]))
    except (IndexError, ValueError):
        raise LabelGraphError("Y must be a matrix of 0 and 1 with one column per label.") from None


def rules_of_data(signs: Signs, min_support: int) -> Rules:
    """Return the sparsest form of the rules that no row refutes and at least `min_support` rows support."""
    n_labels = signs.shape[1]
    true = signs > 0
    false = signs < 0
    both_true = _cooccurrences(true, true)
    only_first_true = _cooccurrences(true, false)
    implications = _implications(supported=both_true >= min_support, unrefuted=only_first_true == 0)

    closed = dense(Rules(n_labels, implications, Rivals.of(n_labels)).close(true))
    never_together = _cooccurrences(closed, closed) == 0
    each_seen_alone = np.minimum(only_first_true, only_first_true.T) >= min_support
    exclusions = as_pairs(np.argwhere(np.triu(never_together & each_seen_alone, 1)))
    return Rules(n_labels, implications, Rivals.of(n_labels, pairs=exclusions)).sparsest


def _cooccurrences(first: Bools, second: Bools) -> Ints:
    """Count, for each pair of columns (i, j), the rows with first[i] and second[j]."""
    return sparse.csr_array(first.T, dtype=np.int32) @ second.astype(np.int32)


def _implications(*, supported: Bools, unrefuted: Bools) -> Ints:
    """Give each label its parents, general labels first. Both matrices are indexed by (child, parent).

    A parent must come earlier, so equal columns make no cycle. All that it implies must be unrefuted for the child
    too, which does not follow where some entries are unknown.
    """
    ancestors = np.eye(len(supported), dtype=bool)
    placed = np.zeros(len(supported), dtype=bool)
    candidates = supported & unrefuted
    for child in np.argsort(candidates.sum(axis=1), kind="stable"):
        parents = np.flatnonzero(placed & candidates[child])
        has_refuted_ancestor = (ancestors[parents] & ~unrefuted[child]).any(axis=1)
        ancestors[child] |= ancestors[parents[~has_refuted_ancestor]].any(axis=0)
        placed[child] = True
    np.fill_diagonal(ancestors, False)
    return as_pairs(np.argwhere(ancestors))
