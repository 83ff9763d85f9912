"""Restate clauses and large groups with auxiliary labels that score 0, so that a junction tree's cliques stay small.

A clause lies in one clique, and "any of" 1,000 free labels would give that 2¹⁰⁰⁰ states. So a few labels at a time
are gathered under an *or-label*, which is true if and only if one of them is, and which takes over the parents that
they share. A tree thereby stays a tree. Many premises are gathered likewise under *and-labels*.

A clique lists its states, which for an exclusive group of g labels takes g² entries. So a large group is cut into runs.
The labels of a run exclude each other and imply a *head*, and the heads exclude each other.

A clause with no premise gets one, the *anchor*, which the junction tree holds true at its root. Below the root the
empty set is then legal, as it is without clauses, and messages can be measured from it.
"""

import math
from collections.abc import Callable, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csgraph

from hexmodel.graph.rivals import Rivals, as_pairs
from hexmodel.graph.rules import Clause, Rules, as_clauses
from hexmodel.inference.tree_decomposition import has_few_states

#: How many labels an auxiliary label gathers, and how many a side of a clause may keep whatever their rules.
FAN_IN = 4
#: The most labels in a run of an exclusive group.
RUN = 128


class Narrowed(NamedTuple):
    """Rules on the same labels and then the auxiliary ones. Where the anchor is true, they allow the same sets."""

    rules: Rules
    anchor: int | None


def narrowed(rules: Rules) -> Narrowed:
    """Return rules in which every clause has a premise, and each side of it has few legal states."""
    while any(len(group) > RUN for group in rules.rivals.groups):
        rules = _in_runs(rules)
    if not rules.clauses:
        return Narrowed(rules, None)
    draft = _Draft(rules)
    anchor = None if all(premises for premises, _ in rules.clauses) else draft.new_label()
    for premises, conclusions in rules.clauses:
        groups = _groups(rules, conclusions)
        if len(groups) > 1:
            heads = [group[0] if len(group) == 1 else draft.or_label(group) for group in groups]
            conclusions = _gathered(heads, draft.or_label)
        premises = _gathered(premises, draft.and_label) if premises or anchor is None else (anchor,)
        draft.clauses.append((premises, conclusions))
    return Narrowed(draft.rules(), anchor)


def _in_runs(rules: Rules) -> Rules:
    """Cut each large group into runs. A head stands in for its run in each clause that any of the run would meet."""
    draft = _Draft(rules)
    sides = [set(conclusions) for _, conclusions in rules.clauses]
    meets = rules.clause_sides[1].T.tolil().rows
    draft.groups = [group for group in draft.groups if len(group) <= RUN]
    for group in (group.tolist() for group in rules.rivals.groups if len(group) > RUN):
        heads = []
        for members in _runs(group, [(meets[label], sorted(draft.parents[label])) for label in group]):
            met = set.intersection(*(set(meets[label]) for label in members))
            heads.append(draft.or_label(members) if met else draft.head(members))
            for clause in met:
                sides[clause].difference_update(members)
                sides[clause].add(heads[-1])
            draft.groups.append(np.array(members))
        draft.groups.append(np.array(heads))
    draft.clauses += [(premises, tuple(side)) for (premises, _), side in zip(rules.clauses, sides, strict=True)]
    return draft.rules()


def _runs(group: list[int], kinds: list[Any]) -> list[list[int]]:
    """Cut a group so that a run's labels are of one kind if they can be. It then hangs from its head alone."""
    ordered = sorted(zip(kinds, group, strict=True))
    parts = [[label for _, label in alike] for _, alike in groupby(ordered, itemgetter(0))]
    if len(parts) > len(group) // 2:
        parts = [[label for _, label in ordered]]
    return [run.tolist() for part in parts for run in np.array_split(part, math.ceil(len(part) / RUN))]


class _Draft:
    """The rules while auxiliary labels are added."""

    def __init__(self, rules: Rules) -> None:
        self.clauses: list[Clause] = []
        self.groups = list(rules.rivals.groups)
        self._pairs = rules.rivals.pairs
        self.parents: list[set[int]] = [set() for _ in range(rules.n_labels)]
        for child, parent in rules.implications.tolist():
            self.parents[child].add(parent)

    def new_label(self) -> int:
        self.parents.append(set())
        return len(self.parents) - 1

    def head(self, members: Sequence[int]) -> int:
        """They all imply it, and it takes over the parents that they share."""
        label = self.new_label()
        shared = set.intersection(*(self.parents[member] for member in members))
        self.parents[label] = shared
        for member in members:
            self.parents[member] = self.parents[member] - shared | {label}
        return label

    def or_label(self, members: Sequence[int]) -> int:
        label = self.head(members)
        self.clauses.append(((label,), tuple(members)))
        return label

    def and_label(self, members: Sequence[int]) -> int:
        """It is true if they all are. Being true besides never helps, so no rule need forbid that."""
        label = self.new_label()
        self.clauses.append((tuple(members), (label,)))
        return label

    def rules(self) -> Rules:
        implications = [(child, parent) for child, parents in enumerate(self.parents) for parent in parents]
        rivals = Rivals(
            len(self.parents), self._pairs, tuple(np.sort(group) for group in self.groups if len(group) > 1)
        )
        return Rules(len(self.parents), as_pairs(implications), rivals, as_clauses(self.clauses))


def _gathered(labels: Sequence[int], gather: Callable[[Sequence[int]], int]) -> tuple[int, ...]:
    """Gather neighbours level by level, until few labels are left."""
    while len(labels) > FAN_IN:
        runs = [labels[start : start + FAN_IN] for start in range(0, len(labels), FAN_IN)]
        labels = [run[0] if len(run) == 1 else gather(run) for run in runs]
    return tuple(labels)


def _groups(rules: Rules, labels: tuple[int, ...]) -> list[Sequence[int]]:
    """Split labels into groups that each have few states, such as those that all exclude each other.

    A tangle of exclusions with many states is split into single labels, with neighbours near each other.
    """
    if len(labels) <= FAN_IN or rules.rivals.all_exclude(labels):
        return [labels]
    ancestors = rules.ancestors[np.array(labels)]
    above = np.unique(ancestors.indices)
    excluded = (ancestors[:, above] @ rules.rivals.rows(above) @ ancestors.T).tocsr()
    if excluded.nnz == len(labels) * (len(labels) - 1):
        return [labels]
    _, tangle_of = csgraph.connected_components(excluded, directed=False)
    tangles: dict[int, list[int]] = {}
    for k in csgraph.reverse_cuthill_mckee(excluded, symmetric_mode=True) if excluded.nnz else range(len(labels)):
        tangles.setdefault(tangle_of[k], []).append(labels[k])
    groups: list[Sequence[int]] = []
    for tangle in tangles.values():
        is_small = len(tangle) <= FAN_IN or has_few_states(rules, frozenset(tangle), maximal_only=False)
        groups += [tangle] if is_small else [[label] for label in tangle]
    return groups
