"""Graphs in which no label has two parents."""

import numpy as np

from hexmodel.arrays import Ints
from hexmodel.graph.pairs import n_pairs_in
from hexmodel.graph.rivals import Rivals
from hexmodel.graph.rules import Rules

#: In place of the parent of a top-level label.
TOP = -1


def is_forest(rules: Rules) -> bool:
    """Whether no label has two parents, once the implications that follow from others are left out."""
    children = rules.sparsest.implications[:, 0]
    return len(np.unique(children)) == len(children)


def parents_in_forest(rules: Rules) -> Ints:
    """Return each label's one parent, or `TOP`."""
    child, parent = rules.sparsest.implications.T
    parents = np.full(rules.n_labels, TOP)
    parents[child] = parent
    return parents


def is_exclusive_forest(rules: Rules) -> bool:
    """Whether it is a forest in which all siblings exclude each other, so that a legal set is one path or empty."""
    if not is_forest(rules):
        return False
    parents = parents_in_forest(rules)
    _, sizes = np.unique(parents, return_counts=True)
    return bool(len(among_siblings(rules, parents)) == n_pairs_in(sizes).sum())


def among_siblings(rules: Rules, parents: Ints) -> Rivals:
    """Return the exclusions between labels that have the same entry in `parents`."""
    rivals = rules.rivals
    first, second = parents[rivals.pairs.T]
    groups = [group[parents[group] == parent] for group in rivals.groups for parent in np.unique(parents[group])]
    return Rivals.of(rules.n_labels, groups, rivals.pairs[first == second])
