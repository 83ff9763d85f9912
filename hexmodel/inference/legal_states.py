"""The legal states of a group of labels: the ways to set them that break no rule among them."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hexmodel.arrays import Bools, Ints, Matrix, dense
from hexmodel.errors import ProblemTooLargeError
from hexmodel.graph.rules import Rules

MAX_STATES = 100_000
MAX_ENTRIES = 100_000_000


class States(NamedTuple):
    """The states of some labels, of shape (n_states, n_labels), and which of the labels are optional."""

    truth: Bools
    optional: Bools


def legal_states(rules: Rules, labels: Ints, *, free: Bools | None = None) -> States:
    """List the legal states of `labels`, under every pair that follows from the pairs, and the clauses among them.

    Labels join parents first, each extending the states that allow it, so no state that breaks a pair is ever formed.
    A clause sifts the states once its last label has joined.

    Parameters
    ----------
    free : ndarray of shape (len(labels),), optional
        Those of these labels that no other of `labels` implies, and none of those clauses names, are *optional*:
        switching one off keeps a state legal. A state to which an optional label could be added is left out.
    """
    limit = min(MAX_STATES, MAX_ENTRIES // len(labels))
    _refuse_past(limit, len(labels) + 1, labels)  # the empty state, and each label with what it implies
    ancestors = rules.ancestors[labels]
    implied = dense(ancestors[:, labels])
    excluded = _excluded_among(rules, ancestors)
    # A state is a set of bits. Label k can join it if, of the labels relevant to k, just the required ones are true.
    required = _as_bitsets(implied & ~np.eye(len(labels), dtype=bool))
    relevant = _as_bitsets(implied | excluded)

    order = np.argsort(rules.depths[labels], kind="stable").tolist()
    sieves, in_clause = _sieves(rules, labels, order)

    states = [0]
    for k in order:
        bit = 1 << k
        states += [state | bit for state in states if state & relevant[k] == required[k]]
        for named, premises in sieves[k]:
            states = [state for state in states if state & named != premises]
        _refuse_past(limit, len(states), labels)

    implied_by_no_other = implied.sum(axis=0) == 1
    optional = np.zeros(len(labels), dtype=bool) if free is None else free & implied_by_no_other & ~in_clause
    for k in np.flatnonzero(optional).tolist():
        states = [state for state in states if state & relevant[k] != required[k]]
    return States(_as_rows(states, len(labels)), optional)


def _excluded_among(rules: Rules, ancestors: Matrix) -> Bools:
    """Whether each two of some labels exclude each other, also by inheritance, given their rows of `ancestors`."""
    above, columns = np.unique(ancestors.indices, return_inverse=True)
    implied = sparse.csr_array((ancestors.data, columns, ancestors.indptr), shape=(ancestors.shape[0], len(above)))
    return implied @ (implied @ rules.rivals.table(above)).T


def _sieves(rules: Rules, labels: Ints, order: list[int]) -> tuple[list[list[tuple[int, int]]], Bools]:
    """Return the clauses that each label is the last to join, and which labels are in any.

    A clause is two sets of bits: its labels, and its premises. A state breaks it if it has just the premises.
    """
    position = {label: k for k, label in enumerate(labels.tolist())}
    turn = {k: step for step, k in enumerate(order)}
    sieves: list[list[tuple[int, int]]] = [[] for _ in order]
    in_clause = np.zeros(len(labels), dtype=bool)
    for A, B in rules.clauses_within(position):
        named = [position[label] for label in A + B]
        bits = [1 << k for k in named]
        sieves[max(named, key=turn.__getitem__)].append((sum(bits), sum(bits[: len(A)])))
        in_clause[named] = True
    return sieves, in_clause


def _refuse_past(limit: int, count: int, labels: Ints) -> None:
    if count > limit:
        raise ProblemTooLargeError(
            f"{len(labels):,} labels that must be listed together have more than {limit:,} legal states, "
            'which is the limit. map_inference with method="auto" or "milp" has none.'
        )


def _as_bitsets(rows: Bools) -> list[int]:
    return [int.from_bytes(row.tobytes(), "little") for row in np.packbits(rows, axis=1, bitorder="little")]


def _as_rows(bitsets: Iterable[int], width: int) -> Bools:
    n_bytes = math.ceil(width / 8)
    packed = np.frombuffer(b"".join(bits.to_bytes(n_bytes, "little") for bits in bitsets), dtype=np.uint8)
    return np.unpackbits(packed.reshape(-1, n_bytes), axis=1, count=width, bitorder="little").view(bool)
