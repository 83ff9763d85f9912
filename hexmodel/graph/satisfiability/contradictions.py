"""Refuse rules that contradict each other. Each kind of contradiction is one function."""

from collections.abc import Iterable, Sequence

import networkx as nx
import numpy as np
from scipy import sparse

from hexmodel.arrays import dense
from hexmodel.errors import LabelGraphError
from hexmodel.graph.pairs import as_pairs
from hexmodel.graph.rules import Rules
from hexmodel.graph.satisfiability.completion import Completer, Demand
from hexmodel.graph.satisfiability.culprits import culprits, impossible_labels
from hexmodel.graph.text.wording import NamedRules, named_rules
from hexmodel.rows.targets import Label


class ContradictionError(LabelGraphError):
    """The rules are well formed, but contradict each other.

    `labels` holds those that are involved. If clauses are, `rules` holds the rules that are to blame.
    """

    def __init__(self, message: str, labels: Iterable[Label] = (), rules: NamedRules | None = None) -> None:
        super().__init__(message)
        self.labels = frozenset(labels)
        self.rules = rules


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
            f"Label {repeated!r} is repeated in an exclusion, so it could never be true. List it once.", [repeated]
        )


def _refuse_cycles(rules: Rules, labels: Sequence[Label]) -> None:
    digraph = rules.digraph()
    if nx.is_directed_acyclic_graph(digraph):
        return
    start = next(nx.nodes_with_selfloops(digraph), None)
    if start is None:
        start = next(min(part) for part in nx.strongly_connected_components(digraph) if len(part) > 1)
    cycle = [labels[child] for child, _ in nx.find_cycle(digraph, start)]
    path = " => ".join(map(repr, [*cycle, cycle[0]]))
    raise ContradictionError(f"The implications form a cycle: {path}. Drop one of them, or merge the labels.", cycle)


def _refuse_impossible_labels(rules: Rules, labels: Sequence[Label]) -> None:
    """Refuse a label that implies both sides of an exclusion. Of several, the most general is named."""
    if not len(suspects := rules.self_excluding()):
        return
    implied = rules.ancestors[suspects]
    pairs = as_pairs(np.column_stack(sparse.triu(implied.T @ implied, 1).nonzero()))
    pair = pairs[np.argmax(rules.rivals.between(*pairs.T))]
    descendants = np.flatnonzero(dense(rules.ancestors[:, pair]).all(axis=1))
    impossible = labels[descendants[np.argmin(rules.depths[descendants])]]
    first, second = (labels[k] for k in pair)
    if impossible in (first, second):
        cause = f"it both implies and excludes {first if impossible == second else second!r}"
    else:
        cause = f"it implies both {first!r} and {second!r}, which exclude each other"
    raise ContradictionError(
        f"Label {impossible!r} can never be true: {cause}. Drop one of these rules.", [impossible, first, second]
    )


def _refuse_unsatisfiable_clauses(rules: Rules, labels: Sequence[Label]) -> None:
    """Refuse clauses that leave no legal set, or none with some label."""
    if not rules.clauses:
        return
    if not Completer(rules).allows(Demand()):
        demand = Demand()
        fault = "No label set obeys all of these rules"
    elif impossible := impossible_labels(rules):
        demand = Demand(impossible[:1])
        fault = f"Label {labels[impossible[0]]!r} can never be true under these rules"
    else:
        return
    blamed = named_rules(culprits(rules, demand), labels)
    groups = [*blamed.implies, *blamed.excludes, *(A + B for A, B in blamed.clauses)]
    involved = [label for group in groups for label in group]
    raise ContradictionError(f"{fault}: {blamed}. Drop or correct one of them.", involved, blamed)
