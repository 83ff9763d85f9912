"""A part of a graph that is never too tangled: a forest whose families are exclusive groups."""

import warnings
from dataclasses import replace

import numpy as np

from hexmodel.crf.families import TOP, Families
from hexmodel.crf.sum_product import circuit_within
from hexmodel.graph import LabelGraph, describe, rules_of, with_rules
from hexmodel.graph.rivals import Rivals, as_pairs
from hexmodel.graph.rules import among_siblings

#: Training passes over the circuit hundreds of times, so it takes only this much tangle: in all, and for each label.
_TANGLE = 5_000
_TANGLE_PER_LABEL = 30


def tractable_part(graph: LabelGraph) -> LabelGraph:
    """Return the graph itself if it is quick to sum over, and otherwise the same labels with some of its rules.

    Each label then keeps its deepest parent. Each family is cut greedily into groups that exclude each other, and a
    clause is kept if it is about whole groups of one family. Whatever obeys the graph obeys that part.
    """
    if circuit_within(graph, _TANGLE + _TANGLE_PER_LABEL * len(graph)) is not None:
        return graph
    rules = rules_of(graph).sparsest
    parents = np.full(rules.n_labels, TOP)
    for child, parent in sorted(rules.implications.tolist(), key=lambda pair: rules.depths[pair[1]]):
        parents[child] = parent
    children = np.flatnonzero(parents != TOP)
    implications = as_pairs(np.column_stack([children, parents[children]]))
    rivals = Rivals.of(rules.n_labels, _exclusive_groups(among_siblings(rules, parents)))
    forest = replace(rules, implications=implications, rivals=rivals)
    return with_rules(graph, replace(forest, clauses=tuple(Families(forest).plain_clauses())))


def part_with_warning(graph: LabelGraph, *, stacklevel: int = 2) -> LabelGraph:
    """Return `tractable_part` to train on, and say so if it is not the whole. `stacklevel` counts from the caller."""
    part = tractable_part(graph)
    if part is not graph:
        warnings.warn(
            f"The graph ({describe(graph)}) is too tangled for quick exact sums, so the likelihood sums over a part "
            f"of it ({describe(part)}). Predictions obey all of it.",
            stacklevel=stacklevel + 1,
        )
    return part


def _exclusive_groups(siblings: Rivals) -> list[list[int]]:
    """Keep the large groups. Grow the others from the label with the most rivals, until every label is in one."""
    groups = [group.tolist() for group in siblings.groups]
    rivals = [set(row) for row in siblings.loose.tolil().rows]
    free = set(range(siblings.n_labels)).difference(*groups)
    for first in sorted(free, key=lambda label: (-len(rivals[label]), label)):
        candidates = {first} & free
        group = []
        while candidates:
            group.append(min(candidates, key=lambda label: (-len(rivals[label]), label)))
            free.remove(group[-1])
            candidates = (free if len(group) == 1 else candidates) & rivals[group[-1]]
        groups.append(group)
    return groups
