"""The tree-like parts of a graph, whose circuit is linear in their labels.

A *group* is one label, or several that all exclude each other and no others. It is *plain* if its labels have the same
one parent, or none. A clause is plain if it says that this parent has a label in some whole plain groups, of which no
other clause speaks. From the leaves up, each plain group is folded into its parent as one more factor.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hexmodel.arrays import Ints
from hexmodel.crf.circuit import Builder
from hexmodel.graph.rules import Clause, Rules

#: In place of a label's one parent: it has none, or several.
TOP = -1
SEVERAL = -2


@dataclass(frozen=True)
class Folded:
    """What is left of a graph once its plain groups are folded.

    Attributes
    ----------
    factors : list of list of int
        For each label, the factors that stand for its being true: itself and its folded groups. The list after the
        last label's, at `TOP`, holds the top level's folded groups.
    labels, clauses
        Those that are not folded. The labels hold all that they imply and exclude.
    """

    factors: list[list[int]]
    labels: list[int]
    clauses: list[Clause]


class Families:
    """The groups of a graph with no rule to spare, and which of them and of its clauses are plain."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._parent = _sole_parents(rules).tolist()
        group_of = rules.rivals.components()
        n_groups = group_of.max() + 1
        self._group_of = group_of.tolist()
        self._groups: list[list[int]] = [[] for _ in range(n_groups)]
        for label, group in enumerate(self._group_of):
            self._groups[group].append(label)
        n_pairs = (np.bincount(group_of, rules.rivals.counts).astype(np.int64) // 2).tolist()
        self._is_plain = [self._is_plain_group(*pair) for pair in zip(self._groups, n_pairs, strict=True)]

    def plain_clauses(self) -> list[Clause]:
        """Return the clauses that are plain."""
        candidates = [clause for clause in self._rules.clauses if self._covers_plain_groups(clause)]
        mentions = Counter(label for _, any_of in candidates for label in any_of)
        return [clause for clause in candidates if all(mentions[label] == 1 for label in clause[1])]

    def fold(self, builder: Builder) -> Folded:
        """Add the circuit of every plain group that has only plain groups below it."""
        rules = self._rules
        plain = self.plain_clauses()
        clauses = sorted(set(rules.clauses) - set(plain))
        tangled = {label for all_of, any_of in clauses for label in (*all_of, *any_of)}
        tangled.update(label for label, group in enumerate(self._group_of) if not self._is_plain[group])
        tangled.update(rules.implications[np.isin(rules.implications[:, 0], list(tangled)), 1].tolist())

        # A unit is what is folded together: the groups of a plain clause, or one group that is in none.
        covered = {label for _, any_of in plain for label in any_of}
        units: list[tuple[Sequence[int], Clause | None]] = [(clause[1], clause) for clause in plain]
        units += [(group, None) for group in self._groups if group[0] not in covered]
        factors = [[label] for label in range(rules.n_labels)] + [[]]
        for labels, clause in sorted(units, key=lambda unit: -rules.depths[unit[0][0]]):
            parent = self._parent[labels[0]]
            if not tangled.isdisjoint(labels):
                tangled.update(labels, [parent])
                clauses += [clause] if clause else []
            elif clause:
                groups = [[factors[label] for label in self._groups[group]] for group in self._groups_among(labels)]
                factors[parent].append(_at_least_one(groups, builder))
            else:
                factors[parent].append(builder.node([(), *(factors[label] for label in labels)]))
        return Folded(factors, sorted(tangled - {TOP, SEVERAL}), clauses)

    def _is_plain_group(self, labels: list[int], n_pairs: int) -> bool:
        parents = {self._parent[label] for label in labels}
        return n_pairs == len(labels) * (len(labels) - 1) // 2 and len(parents) == 1 and SEVERAL not in parents

    def _covers_plain_groups(self, clause: Clause) -> bool:
        all_of, any_of = clause
        groups = self._groups_among(any_of)
        whole = all(self._is_plain[group] for group in groups)
        whole &= sum(len(self._groups[group]) for group in groups) == len(any_of)
        return whole and len(all_of) <= 1 and {self._parent[label] for label in any_of} == set(all_of or [TOP])

    def _groups_among(self, labels: Sequence[int]) -> list[int]:
        return sorted({self._group_of[label] for label in labels})


def _sole_parents(rules: Rules) -> Ints:
    child, parent = rules.implications.T
    parents = np.full(rules.n_labels, TOP)
    parents[child] = parent
    parents[np.bincount(child, minlength=rules.n_labels) > 1] = SEVERAL
    return parents


def _at_least_one(groups: list[list[list[int]]], builder: Builder) -> int:
    """The node in which some group has a label: the first half has one, or else the second does.

    Subtracting the case of no label from that of any would cancel. Halving keeps the circuit shallow.
    """
    if len(groups) == 1:
        return builder.node(groups[0])
    first = _at_least_one(groups[: len(groups) // 2], builder)
    second = _at_least_one(groups[len(groups) // 2 :], builder)
    second_or_not = builder.node([(), (second,)])
    return builder.node([(first, second_or_not), (second,)])
