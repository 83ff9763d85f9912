"""Rules that contradict each other and rows that break them, found and then named in the words of a ``.hex`` file."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias, TypeVar

import networkx as nx
import numpy as np

from hexmodel.arrays import Bools
from hexmodel.errors import LabelGraphError, abridged, listed
from hexmodel.graph.rules import Rules
from hexmodel.graph.satisfiability import Completer, Demand, culprits, impossible_labels
from hexmodel.targets import KnownSigns, Label, Signs, true_of

T = TypeVar("T")
NamedClause: TypeAlias = tuple[tuple[Label, ...], tuple[Label, ...]]

#: The effort that `culprits` may spend on a message: a few seconds.
MAX_EFFORT = 1_000_000


class NamedRules(NamedTuple):
    """Some rules, by the names of their labels."""

    implies: tuple[tuple[Label, Label], ...] = ()
    excludes: tuple[tuple[Label, ...], ...] = ()
    clauses: tuple[NamedClause, ...] = ()

    def __str__(self) -> str:
        rules = [
            *map(clause_text, self.clauses),
            *(f"{child!r} => {parent!r}" for child, parent in self.implies),
            *(f"exclusive: {listed(group)}" for group in self.excludes),
        ]
        return abridged([f"[{rule}]" for rule in rules])


def named_clauses(rules: Rules, labels: Sequence[Label]) -> tuple[NamedClause, ...]:
    """Return the clauses with names for column numbers."""
    return tuple((tuple(labels[k] for k in A), tuple(labels[k] for k in B)) for A, B in rules.clauses)


def _blamed(rules: Rules, demand: Demand, labels: Sequence[Label]) -> NamedRules:
    """The few rules that refuse a demand, with names for column numbers."""
    few = culprits(rules, demand, max_effort=MAX_EFFORT)
    implies = tuple((labels[i], labels[j]) for i, j in few.implications.tolist())
    excludes = tuple((labels[i], labels[j]) for i, j in few.exclusions.tolist())
    return NamedRules(implies, excludes, named_clauses(few, labels))


def clause_text(clause: NamedClause) -> str:
    """Return such as ``'pets' => any of: 'cats', 'dogs'``."""
    return spelled_clause(clause, listed)


def spelled_clause(
    clause: tuple[Sequence[T], Sequence[T]], spell: Callable[[Sequence[T]], str], *, is_exclusive: bool = False
) -> str:
    """Return a clause as a line of a ``.hex`` file, with `spell` to write each list of labels."""
    premises, conclusions = clause
    if not conclusions:
        return f"not all of: {spell(premises)}"
    choice = f"{'one' if is_exclusive else 'any'} of: {spell(conclusions)}"
    if not premises:
        return choice
    if len(premises) == 1:
        return f"{spell(premises)} => {choice}"
    return f"all of: {spell(premises)} => {spell(conclusions) if len(conclusions) == 1 else choice}"


class ContradictionError(LabelGraphError):
    """The rules are well formed, but contradict each other. `rules` holds those that are to blame."""

    def __init__(self, message: str, rules: NamedRules | None = None) -> None:
        super().__init__(message)
        self.rules = rules or NamedRules()


def refuse_contradictions(rules: Rules, labels: Sequence[Label]) -> None:
    """Raise a `ContradictionError` for the first contradiction that is found."""
    _refuse_cycles(rules, labels)  # first, since a label's ancestors are only defined without cycles
    _refuse_impossible_labels(rules, labels)
    _refuse_unsatisfiable_clauses(rules, labels)


def refuse_self_exclusion(group: Sequence[int], labels: Sequence[Label]) -> None:
    """Refuse an exclusive group that lists a column twice."""
    if len(set(group)) < len(group):
        repeated = labels[int(np.argmax(np.bincount(group)))]
        raise ContradictionError(
            f"Label {repeated!r} is repeated in an exclusion, so it could never be true. List it once.",
            NamedRules(excludes=(tuple(labels[k] for k in group),)),
        )


def _refuse_cycles(rules: Rules, labels: Sequence[Label]) -> None:
    digraph = rules.digraph()
    if nx.is_directed_acyclic_graph(digraph):
        return
    start = next(nx.nodes_with_selfloops(digraph), None)
    if start is None:
        start = next(min(part) for part in nx.strongly_connected_components(digraph) if len(part) > 1)
    cycle = tuple((labels[child], labels[parent]) for child, parent in nx.find_cycle(digraph, start))
    path = " => ".join(repr(child) for child, _ in [*cycle, cycle[0]])
    raise ContradictionError(
        f"The implications form a cycle: {path}. Drop one of them, or merge the labels.", NamedRules(cycle)
    )


def _refuse_impossible_labels(rules: Rules, labels: Sequence[Label]) -> None:
    """Refuse a label that implies both sides of an exclusion. Of several, the most general is named."""
    if not len(suspects := rules.self_excluding()):
        return
    column = int(suspects[np.argmin(rules.depths[suspects])])
    blamed = _blamed(replace(rules, clauses=()), Demand([column]), labels)
    impossible = labels[column]
    first, second = blamed.excludes[0]
    if impossible in (first, second):
        cause = f"it both implies and excludes {first if impossible == second else second!r}"
    else:
        cause = f"it implies both {first!r} and {second!r}, which exclude each other"
    raise ContradictionError(f"Label {impossible!r} can never be true: {cause}. Drop one of these rules.", blamed)


def _refuse_unsatisfiable_clauses(rules: Rules, labels: Sequence[Label]) -> None:
    """Refuse clauses that leave no legal set, or none with some label. Its most general such ancestor is named."""
    if not rules.clauses:
        return
    completer = Completer(rules)
    if not completer.allows(Demand()):
        demand = Demand()
        fault = "No label set obeys all of these rules"
    elif (found := next(impossible_labels(rules), None)) is not None:
        general_first = sorted(rules.ancestors[[found]].indices.tolist(), key=rules.depths.__getitem__)
        impossible = next(label for label in general_first if not completer.allows(Demand([label])))
        demand = Demand([impossible])
        fault = f"Label {labels[impossible]!r} can never be true under these rules"
    else:
        return
    blamed = _blamed(rules, demand, labels)
    raise ContradictionError(f"{fault}: {blamed}. Drop or correct one of them.", blamed)


def breaks_rule(rules: Rules, signs: Signs | KnownSigns) -> Bools:
    """Whether each row breaks a rule, however its unknown entries are filled in."""
    closed = rules.close(true_of(signs))
    implied_but_false = closed != signs.true if isinstance(signs, KnownSigns) else closed.multiply(signs < 0)
    broken = (implied_but_false.sum(axis=1) > 0) | (rules.rivals.clashes(closed) > 0)
    if not rules.clauses:
        return broken
    # Filling in with false is best for the pairs. Where that leaves a clause unmet, another filling may meet it.
    unmet = rules.sets_break_clause(closed)
    if isinstance(signs, KnownSigns):
        return broken | unmet
    in_doubt = np.flatnonzero(unmet & ~broken & ~signs.all(axis=1))
    if len(in_doubt):
        completer = Completer(rules)
        distinct = {signs[row].tobytes(): row for row in in_doubt}
        allowed = {key: completer.allows(Demand.of_row(signs[row])) for key, row in distinct.items()}
        unmet[in_doubt] = [not allowed[signs[row].tobytes()] for row in in_doubt]
    return broken | unmet


def fault_of_row(rules: Rules, labels: Sequence[Label], signs: Signs) -> str:
    """Say which rule a broken row breaks and what to do, as words that follow "Row 3"."""
    true = np.flatnonzero(signs > 0)
    positions, implied = rules.ancestors[true].nonzero()
    for child, ancestor in zip(true[positions], implied, strict=True):
        if signs[ancestor] < 0:
            return (
                f"has {labels[child]!r} but not {labels[ancestor]!r}, which it implies. "
                "Add the label (graph.close(Y) does) or drop the rule."
            )
    closure = np.unique(implied)
    if pair := rules.rivals.among(closure).first():
        i, j = closure[pair]
        return f"has both {labels[i]!r} and {labels[j]!r}, which exclude each other. Correct the row or drop the rule."
    demand = Demand.of_row(signs)
    closed = set(implied.tolist())
    for (A, B), clause in zip(rules.clauses, named_clauses(rules, labels), strict=True):
        if closed.issuperset(A) and all(label in demand.false for label in B):
            return _fault_of_clause(*clause)
    return (
        "breaks one of these rules, however its unknown entries are filled in: "
        f"{_blamed(rules, demand, labels)}. Correct the row or drop one of the rules."
    )


def _fault_of_clause(premises: tuple[Label, ...], conclusions: tuple[Label, ...]) -> str:
    clause = f"[{clause_text((premises, conclusions))}]"
    if not conclusions:
        return f"has every label of the clause {clause}. Correct the row or drop the rule."
    has = f"has {listed(premises)} but" if premises else "has"
    return f"{has} no label that meets the clause {clause}. Add one, mark them as unknown (NaN), or drop the rule."
