"""The legal states of a group of labels: the ways to set them that extend to a legal label set."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hexmodel.arrays import Bools, Ints, dense
from hexmodel.errors import ProblemTooLargeError
from hexmodel.graph.rules import Rules

MAX_STATES = 100_000
MAX_ENTRIES = 100_000_000


class States(NamedTuple):
    """The states of some labels, of shape (n_states, n_labels), and which of the labels are optional."""

    truth: Bools
    optional: Bools


def legal_states(rules: Rules, labels: Ints, *, free: Bools | None = None) -> States:
    """List the legal states of `labels`, under every rule that follows from `rules`.

    Labels join parents first, each extending the states that allow it, so no illegal state is ever formed.

    Parameters
    ----------
    free : ndarray of shape (len(labels),), optional
        Those of these labels that no other of `labels` implies are *optional*: switching one off keeps a
        state legal. A state to which an optional label could be added is left out.
    """
    limit = min(MAX_STATES, MAX_ENTRIES // len(labels))
    _refuse_past(limit, len(labels) + 1, labels)  # the empty state, and each label with what it implies
    ancestors = rules.ancestors[labels]
    implied = dense(ancestors[:, labels])
    excluded = dense(ancestors @ rules.excluded @ ancestors.T)
    # A state is a set of bits. Label k can join it if, of the labels relevant to k, just the required ones are true.
    required = _as_bitsets(implied & ~np.eye(len(labels), dtype=bool))
    relevant = _as_bitsets(implied | excluded)

    states = [0]
    for k in np.argsort(rules.depths[labels], kind="stable").tolist():
        bit = 1 << k
        states += [state | bit for state in states if state & relevant[k] == required[k]]
        _refuse_past(limit, len(states), labels)

    implied_by_no_other = implied.sum(axis=0) == 1
    optional = np.zeros(len(labels), dtype=bool) if free is None else free & implied_by_no_other
    for k in np.flatnonzero(optional).tolist():
        states = [state for state in states if state & relevant[k] != required[k]]
    return States(_as_rows(states, len(labels)), optional)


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
