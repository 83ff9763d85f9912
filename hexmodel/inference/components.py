"""The connected components of a label graph, which are separate inference problems."""

from collections.abc import Iterator

import numpy as np

from hexmodel.arrays import Bools, Ints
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
    first, second = rules.rivals.pairs.T
    broken = np.empty(bits.shape[1], dtype=np.uint8)
    for rows in row_blocks(len(broken), len(child) + len(first)):
        block = bits[:, rows]
        broken[rows] = np.bitwise_or.reduce(block[child] & ~block[parent])
        broken[rows] |= np.bitwise_or.reduce(block[first] & block[second])
    for group in rules.rivals.groups:
        members = bits[group]
        broken |= np.bitwise_or.reduce(members[1:] & np.bitwise_or.accumulate(members[:-1]))
    illegal = np.unpackbits(broken, count=true.shape[1]).view(bool)
    return np.flatnonzero(illegal | rules.breaks_clause(true) if rules.clauses else illegal)
