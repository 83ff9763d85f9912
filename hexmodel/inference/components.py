"""The connected components of a label graph, which are separate inference problems."""

from collections.abc import Iterator

import networkx as nx
import numpy as np

from hexmodel.arrays import Bools, Ints
from hexmodel.graph.rules import Rules
from hexmodel.inference.blocks import row_blocks


def components(rules: Rules) -> Iterator[tuple[Ints, Rules]]:
    """Yield the labels of each component that has a rule, and its rules by position among those labels."""
    for members in nx.connected_components(nx.Graph(np.vstack([rules.implications, rules.exclusions]).tolist())):
        labels = np.array(sorted(members))
        yield labels, Rules(len(labels), _among(labels, rules.implications), _among(labels, rules.exclusions))


def illegal_rows(rules: Rules, true: Bools) -> Ints:
    """Return the rows that break a rule. Here `true` has shape (n_labels, n_rows)."""
    bits = np.packbits(true, axis=1)
    (child, parent), (first, second) = rules.implications.T, rules.exclusions.T
    broken = np.empty(bits.shape[1], dtype=np.uint8)
    for rows in row_blocks(len(broken), len(child) + len(first)):
        block = bits[:, rows]
        broken[rows] = np.bitwise_or.reduce(block[child] & ~block[parent])
        broken[rows] |= np.bitwise_or.reduce(block[first] & block[second])
    return np.flatnonzero(np.unpackbits(broken))


def _among(labels: Ints, pairs: Ints) -> Ints:
    return np.searchsorted(labels, pairs[np.isin(pairs[:, 0], labels)])
