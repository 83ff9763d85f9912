"""Satisfiability: complete a few true labels to a legal set, or find the rules that forbid it.

Only a clause can call for a label that is not implied. So the search adds what is implied, and then tries each label
of B for a clause (A, B) that is not met yet. On a taxonomy that is one walk down to a leaf. If it meets too many
dead ends, HiGHS decides the same question as an integer program.
"""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, KeysView
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from hexmodel.arrays import Bools, Floats, Matrix
from hexmodel.errors import MAX_LISTED, SolverError
from hexmodel.graph.rivals import Rivals
from hexmodel.graph.rules import Rules
from hexmodel.targets import Signs

#: The search may meet this many dead ends, and one more for each label on the right of a clause.
SPARE_DEAD_ENDS = 200
#: The status that `scipy.optimize.milp` gives a program with no solution.
_INFEASIBLE = 2
#: The effort of a question is its number of rules, and this much more if HiGHS has to answer it.
HIGHS_EFFORT = 100_000

#: The sides B of the clauses that wait to be met, as a linked stack: going back to an earlier one copies nothing.
Agenda: TypeAlias = "tuple[KeysView[int], Agenda] | None"


class Demand(NamedTuple):
    """The labels that a set must have, and those that it must not."""

    true: Collection[int] = ()
    false: Collection[int] = ()

    @classmethod
    def of_row(cls, signs: Signs) -> "Demand":
        """What the known entries of a row demand."""
        return cls(np.flatnonzero(signs > 0).tolist(), set(np.flatnonzero(signs < 0).tolist()))


@dataclass
class _Partial:
    """Where a search stands. `true` is ordered, so that the latest labels can be taken back."""

    false: Container[int]
    agenda: Agenda
    true: dict[int, None] = field(default_factory=dict)
    tried: set[int] = field(default_factory=set)
    #: The label of each exclusive group that was last made true. It may have been taken back since.
    latest: dict[int, int] = field(default_factory=dict)

    def go_back(self, n_true: int, agenda: Agenda) -> None:
        while len(self.true) > n_true:
            self.true.popitem()
        self.agenda = agenda

    def next_unmet(self) -> KeysView[int] | None:
        while self.agenda:
            conclusions, self.agenda = self.agenda
            if self.true.keys().isdisjoint(conclusions):
                return conclusions
        return None


class Outcome(NamedTuple):
    """A legal set, or None if there is none. Then the rules among the labels `involved` are enough to show it."""

    legal_set: Collection[int] | None
    involved: Collection[int]
    needed_highs: bool = False


class Completer:
    """Finds legal sets under some rules. It is built once, in time linear in the rules, for any number of demands."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._parents = defaultdict(list)
        for child, parent in rules.implications.tolist():
            self._parents[child].append(parent)
        self._excluded = defaultdict(set)
        for i, j in rules.rivals.pairs.tolist():
            self._excluded[i].add(j)
            self._excluded[j].add(i)
        self._group_of = {k: number for number, group in enumerate(rules.rivals.groups) for k in group.tolist()}
        self._with_premise = defaultdict(list)
        self._unconditional: Agenda = None
        for premises, listed in rules.clauses:
            conclusions = dict.fromkeys(listed).keys()  # in order, and quick to look up
            if not premises:
                self._unconditional = (conclusions, self._unconditional)
            for label in premises:
                self._with_premise[label].append((premises, conclusions))
        self._max_dead_ends = SPARE_DEAD_ENDS + sum(len(conclusions) for _, conclusions in rules.clauses)

    def allows(self, demand: Demand) -> bool:
        """Whether some legal set meets the demand."""
        return self.complete(demand).legal_set is not None

    def complete(self, demand: Demand, *, last: Container[int] = ()) -> Outcome:
        """Look for a legal set that meets the demand. Given a choice, try the labels of `last` last."""
        partial = _Partial(demand.false, self._unconditional)
        choices: list[tuple[Iterator[int], int, Agenda]] = []  # the labels left to try, and the place to go back to
        dead_ends = 0
        is_consistent = self._add(demand.true, partial)
        while dead_ends <= self._max_dead_ends:
            if is_consistent:
                unmet = partial.next_unmet()
                if unmet is None:
                    return Outcome(partial.true.keys(), ())
                choices.append((iter(sorted(unmet, key=last.__contains__)), len(partial.true), partial.agenda))
            elif not choices:
                return Outcome(None, partial.tried)
            options, n_true, agenda = choices[-1]
            partial.go_back(n_true, agenda)
            label = next(options, None)
            if label is None:
                choices.pop()
            is_consistent = label is not None and self._add([label], partial)
            dead_ends += not is_consistent
        return Outcome(self._by_integer_program(demand), range(self._rules.n_labels), needed_highs=True)

    def _add(self, labels: Iterable[int], partial: _Partial) -> bool:
        """Make labels true with all that they imply, and note the clauses that now apply. False at a dead end."""
        true = partial.true
        waiting = list(labels)
        while waiting:
            label = waiting.pop()
            if label in true:
                continue
            partial.tried.add(label)
            if label in partial.false or not true.keys().isdisjoint(self._excluded[label]):
                return False
            if (group := self._group_of.get(label)) is not None:
                if partial.latest.get(group) in true:
                    return False
                partial.latest[group] = label
            true[label] = None
            waiting += self._parents[label]
            for premises, conclusions in self._with_premise[label]:
                if all(premise in true for premise in premises):
                    partial.agenda = (conclusions, partial.agenda)
        return True

    @cached_property
    def _inequalities(self) -> tuple[Matrix, Floats]:
        return inequalities(self._rules)

    def _by_integer_program(self, demand: Demand) -> list[int] | None:
        from scipy import optimize  # slow to import, and seldom needed

        A, b = self._inequalities
        labels = np.arange(self._rules.n_labels)
        result = optimize.milp(
            np.zeros(len(labels)),
            integrality=1,
            bounds=optimize.Bounds(np.isin(labels, list(demand.true)), ~np.isin(labels, list(demand.false))),
            constraints=optimize.LinearConstraint(A, ub=b),
        )
        if result.status == _INFEASIBLE:
            return None
        if not result.success:
            raise SolverError(f"HiGHS did not decide whether the rules can be satisfied: {result.message}")
        return np.flatnonzero(result.x > 0.5).tolist()


def inequalities(rules: Rules) -> tuple[Matrix, Floats]:
    """Return (A, b), such that the solutions of A y ≤ b in 0 and 1 are the legal sets.

    A clause says that its premises' sum, less its conclusions', is below the number of premises.
    """
    A, b = _pair_inequalities(rules)
    premises, conclusions = (side.astype(np.float64) for side in rules.clause_sides)
    return sparse.vstack([A, premises - conclusions], format="csc"), np.concatenate([b, premises.sum(axis=1) - 1])


def _pair_inequalities(rules: Rules) -> tuple[Matrix, Floats]:
    """A clique of exclusions sums to at most each parent that it shares, or else to at most 1."""
    parents = rules.digraph().succ
    rows: list[tuple[list[int], int | None]] = []  # the labels to sum, and the parent that bounds the sum
    uncovered = set(map(tuple, rules.implications.tolist()))
    for clique in rules.rivals.cliques():
        shared = sorted(set.intersection(*(set(parents[label]) for label in clique)))
        rows += [(clique, parent) for parent in shared] or [(clique, None)]
        uncovered -= {(label, parent) for label in clique for parent in shared}
    rows += [([child], parent) for child, parent in sorted(uncovered)]

    entries = [(row, label, 1) for row, (labels, _) in enumerate(rows) for label in labels]
    entries += [(row, parent, -1) for row, (_, parent) in enumerate(rows) if parent is not None]
    row, column, sign = np.array(entries, dtype=np.int64).reshape(-1, 3).T
    A = sparse.csc_array((sign, (row, column)), shape=(len(rows), rules.n_labels), dtype=np.float64)
    b = np.array([1.0 if parent is None else 0.0 for _, parent in rows])
    return A, b


def impossible_labels(rules: Rules) -> Iterator[int]:
    """Yield the labels that are false in every legal set of their connected component, each as it is found.

    The deepest labels are tried first, since a legal set that has one also clears all its ancestors.
    """
    for labels in rules.components():
        part = rules.of_component(labels)
        if not part.clauses and not len(part.self_excluding()):
            continue  # each label with what it implies is a legal set
        completer = Completer(part)
        seen: set[int] = set()
        for label in np.argsort(-rules.depths[labels], kind="stable").tolist():
            if label not in seen:
                seen.update(completer.complete(Demand([label]), last=seen).legal_set or ())
            if label not in seen:
                yield int(labels[label])


def culprits(
    rules: Rules, demand: Demand, involved: Collection[int] | None = None, *, max_effort: float = np.inf
) -> Rules:
    """Return rules that refuse a demand, and would not if any one of them were dropped.

    `rules` must refuse it. `involved` is that of the `Outcome` which showed so, if it is at hand. Runs of rules are
    dropped while the rest still refuse, and the runs are halved down to single rules.

    That takes about two questions for each rule of the answer, and each can be as hard as the first. So once
    `max_effort` is spent, an answer that is known to need more rules than a message lists is left with some to spare.
    """
    suspects = _among(rules, Completer(rules).complete(demand).involved if involved is None else involved)
    kept = np.ones(len(suspects.implications) + len(suspects.exclusions) + len(suspects.clauses), dtype=bool)
    effort = 0
    length = len(kept)
    while length > 1:
        length = (length + 1) // 2
        left = np.flatnonzero(kept)
        n_needed = 0  # the runs that could not be dropped, each of which has a rule of the answer
        for start in range(0, len(left), length):
            run = left[start : start + length]
            kept[run] = False
            outcome = Completer(_chosen(suspects, kept)).complete(demand)
            effort += int(kept.sum()) + HIGHS_EFFORT * outcome.needed_highs
            if outcome.legal_set is not None:
                kept[run] = True
                n_needed += 1
            if effort > max_effort and n_needed > MAX_LISTED:
                return _chosen(suspects, kept)
    return _chosen(suspects, kept)


def _among(rules: Rules, labels: Collection[int]) -> Rules:
    """The rules that name no other labels."""
    columns = np.array(sorted(labels), dtype=np.int64)
    implications = rules.implications[np.isin(rules.implications, columns).all(axis=1)]
    rivals = Rivals(rules.n_labels, columns[rules.rivals.among(columns).written_out()])
    return Rules(rules.n_labels, implications, rivals, tuple(rules.clauses_within(labels)))


def _chosen(rules: Rules, kept: Bools) -> Rules:
    """`kept` has an entry for each implication, then each exclusion, then each clause."""
    implications, exclusions, clauses = np.split(kept, np.cumsum([len(rules.implications), len(rules.exclusions)]))
    return Rules(
        rules.n_labels,
        rules.implications[implications],
        Rivals(rules.n_labels, rules.exclusions[exclusions]),
        tuple(compress(rules.clauses, clauses)),
    )
