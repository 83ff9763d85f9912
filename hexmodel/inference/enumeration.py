"""Every legal label set, listed. This shares nothing with the circuit, so it is the oracle for it."""

import math
from collections.abc import Iterable

import numpy as np

from hexmodel.arrays import Bools
from hexmodel.errors import ProblemTooLargeError
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.rules import Rules

_MAX_SETS = 100_000
_MAX_ENTRIES = 100_000_000


def legal_sets(graph: LabelGraph) -> Bools:
    """Return every label set that obeys the graph, smallest first.

    Returns
    -------
    ndarray of bool, shape (n_sets, n_labels)
        The first row is the empty set, unless a clause forbids it. Columns follow ``graph.labels``.

    Raises
    ------
    ProblemTooLargeError
        If there are more than 100,000 sets, or the matrix would have more than 10⁸ entries. Under clauses the
        partial sets on the way count too.

    Examples
    --------
    >>> graph = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])
    >>> graph.decode(legal_sets(graph))
    [[], ['cat'], ['dog'], ['siamese', 'cat']]
    """
    return sets_that_obey(rules_of(graph))


def sets_that_obey(rules: Rules) -> Bools:
    """Return the legal sets of some rules, smallest first.

    Labels join parents first, each extending the sets that allow it, so no set that breaks a pair is ever formed.
    A clause sifts the sets once its last label has joined. Until the end, a set is the bits of an integer.
    """
    n_labels = rules.n_labels
    _refuse_too_many(n_labels + 1, n_labels)  # the empty set, and each label with what it implies
    parents, rivals = _parents_and_rivals(rules)
    order = np.argsort(rules.depths, kind="stable").tolist()
    turn = {label: step for step, label in enumerate(order)}
    completed_by: list[list[tuple[int, int]]] = [[] for _ in order]
    for A, B in rules.clauses:
        completed_by[max(A + B, key=turn.__getitem__)].append((_as_bits(A + B), _as_bits(A)))

    sets = [0]
    for label in order:
        relevant = parents[label] | rivals[label]
        sets += [true | 1 << label for true in sets if true & relevant == parents[label]]
        for named, premises in completed_by[label]:
            sets = [true for true in sets if true & named != premises]
        _refuse_too_many(len(sets), n_labels)

    n_bytes = math.ceil(n_labels / 8)
    packed = b"".join(true.to_bytes(n_bytes, "little") for true in sorted(sets, key=int.bit_count))
    rows = np.frombuffer(packed, dtype=np.uint8).reshape(-1, n_bytes)
    return np.unpackbits(rows, axis=1, count=n_labels, bitorder="little").view(bool)


def _parents_and_rivals(rules: Rules) -> tuple[list[int], list[int]]:
    """Those of each label, as bits. A member of a group counts as its own rival, which is harmless before it joins."""
    parents = [0] * rules.n_labels
    for child, parent in rules.implications.tolist():
        parents[child] |= 1 << parent
    rivals = [_as_bits(row) for row in rules.rivals.loose.tolil().rows]
    for group in rules.rivals.groups:
        members = _as_bits(group.tolist())
        for label in group:
            rivals[label] |= members
    return parents, rivals


def _as_bits(labels: Iterable[int]) -> int:
    return sum(1 << label for label in labels)


def _refuse_too_many(n_sets: int, n_labels: int) -> None:
    limit = min(_MAX_SETS, _MAX_ENTRIES // n_labels)
    if n_sets > limit:
        raise ProblemTooLargeError(
            f"{n_labels:,} labels that must be listed together have more than {limit:,} legal states, "
            'which is the limit. map_inference with method="auto" or "milp" has none.'
        )
