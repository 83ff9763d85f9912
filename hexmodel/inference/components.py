"""The connected components of a label graph, which are separate inference problems."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from hexmodel.arrays import Bools, Ints
from hexmodel.graph.rivals import Rivals
from hexmodel.graph.rules import Rules
from hexmodel.inference.row_blocks import row_blocks


def components(rules: Rules) -> Iterator[tuple[Ints, Rules]]:
    """Yield the labels of each component that has a rule, and its rules by position among those labels."""
    for labels in rules.components():
        yield labels, rules.of_component(labels)


def illegal_rows(rules: Rules, true: Bools) -> Ints:
    """Return the rows that break a rule. Here `true` has shape (n_labels, n_rows)."""
    bits = np.packbits(true, axis=1)  # eight rows to a byte
    child, parent = rules.implications.T
    broken = _clashes(rules.rivals, bits)
    for rows in row_blocks(len(broken), len(child)):
        block = bits[:, rows]
        broken[rows] |= np.bitwise_or.reduce(block[child] & ~block[parent])
    illegal = np.unpackbits(broken, count=true.shape[1]).view(bool)
    return np.flatnonzero(illegal | rules.breaks_clause(true) if rules.clauses else illegal)


def clashing_rows(rivals: Rivals, true: Bools) -> Ints:
    """Return the rows that break an exclusion. Here `true` has shape (n_labels, n_rows)."""
    return np.flatnonzero(np.unpackbits(_clashes(rivals, np.packbits(true, axis=1)), count=true.shape[1]))


def _clashes(rivals: Rivals, bits: NDArray[np.uint8]) -> NDArray[np.uint8]:
    first, second = rivals.pairs.T
    broken = np.empty(bits.shape[1], dtype=np.uint8)
    for rows in row_blocks(len(broken), len(first)):
        block = bits[:, rows]
        broken[rows] = np.bitwise_or.reduce(block.take(first, axis=0) & block.take(second, axis=0))
    for group in rivals.groups:
        members = bits[group]
        broken |= np.bitwise_or.reduce(members[1:] & np.bitwise_or.accumulate(members[:-1]))
    return broken
