"""The rules as linear inequalities A y ≤ b, whose solutions in 0 and 1 are the legal sets."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from hexmodel.arrays import Floats, Matrix
from hexmodel.graph.rules import Rules


def inequalities(rules: Rules) -> tuple[Matrix, Floats]:
    """Return (A, b). A clause says that its premises' sum, less its conclusions', is below the number of premises."""
    A, b = _pair_inequalities(rules)
    premises, conclusions = (side.astype(np.float64) for side in rules.clause_sides)
    return sparse.vstack([A, premises - conclusions], format="csc"), np.concatenate([b, premises.sum(axis=1) - 1])


def _pair_inequalities(rules: Rules) -> tuple[Matrix, Floats]:
    """A clique of exclusions sums to at most each parent that it shares, or else to at most 1."""
    parents = rules.digraph().succ
    rows: list[tuple[list[int], int | None]] = []  # the labels to sum, and the parent that bounds the sum
    uncovered = set(map(tuple, rules.implications.tolist()))
    for clique in _cover_with_cliques(rules):
        shared = sorted(set.intersection(*(set(parents[label]) for label in clique)))
        rows += [(clique, parent) for parent in shared] or [(clique, None)]
        uncovered -= {(label, parent) for label in clique for parent in shared}
    rows += [([child], parent) for child, parent in sorted(uncovered)]

    entries = [(row, label, 1) for row, (labels, _) in enumerate(rows) for label in labels]
    entries += [(row, parent, -1) for row, (_, parent) in enumerate(rows) if parent is not None]
    row, column, sign = np.array(entries, dtype=np.int64).reshape(-1, 3).T
    A = sparse.csc_array((sign, (row, column)), shape=(len(rows), rules.n_labels), dtype=np.float64)
    b = np.array([1.0 if parent is None else 0.0 for _, parent in rows])
    return A, b


def _cover_with_cliques(rules: Rules) -> Iterator[list[int]]:
    """Yield maximal sets of labels that exclude each other, greedily, until every exclusion is in one.

    A large group is taken as it is.
    """
    groups = {int(group[0]): group.tolist() for group in rules.rivals.groups}
    excluded = [set(row) for row in rules.rivals.loose.tolil().rows]
    uncovered = [set(others) for others in excluded]
    for label in range(rules.n_labels):
        if label in groups:
            yield groups[label]
        while uncovered[label]:
            clique = [label]
            candidates = set(excluded[label])
            while candidates:
                preferred = candidates & uncovered[label]
                clique.append(min(preferred or candidates))
                candidates &= excluded[clique[-1]]
            for member in clique:
                uncovered[member].difference_update(clique)
            yield clique
