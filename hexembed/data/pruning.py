"""Cut a graph down to some of its labels, so that whatever obeyed the whole obeys the part."""

import warnings
from collections.abc import Callable

import numpy as np

from hexmodel.arrays import Bools, Ints
from hexmodel.errors import counted
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.label_graph import former_names, with_former_names
from hexmodel.graph.rules import Clause, Rules
from hexmodel.graph.violations import clause_text


def subgraph(graph: LabelGraph, columns: Ints, warn: Callable[[str], None] = warnings.warn) -> LabelGraph:
    """Keep some labels, among them all their ancestors, and the rules between them.

    A clause that names another label is weakened or dropped, with a warning.
    """
    rules = rules_of(graph)
    labels = graph.labels
    kept = np.isin(np.arange(len(graph)), columns)
    implies, excludes = (
        [[labels[k] for k in pair] for pair in pairs[kept[pairs].all(axis=1)]]
        for pairs in (rules.implications, rules.rivals.pairs)
    )
    excludes += [[labels[k] for k in group[kept[group]]] for group in rules.rivals.groups if kept[group].sum() > 1]
    results = [_weakened(rules, clause, kept) for clause in rules.clauses]
    changed = [k for k, result in enumerate(results) if result != rules.clauses[k]]
    if changed:
        n_dropped = results.count(None)
        warn(
            f"Leaving labels out drops {counted(n_dropped, 'clause')} and weakens {len(changed) - n_dropped:,}, "
            f"such as [{clause_text(graph.clauses[changed[0]])}]. Keep every label to keep every clause."
        )
    clauses = [([labels[k] for k in A], [labels[k] for k in B]) for A, B in filter(None, results)]
    part = LabelGraph([labels[k] for k in columns], implies=implies, excludes=excludes, clauses=clauses)
    return with_former_names(part, former_names(graph))


def _weakened(rules: Rules, clause: Clause, kept: Bools) -> Clause | None:
    """Return what a clause still says of the kept labels, or None if that is nothing.

    A new row may meet it by a label that is cut, so that label cannot just be struck out. Its nearest kept ancestor
    stands in for it.
    """
    premises, conclusions = clause
    if kept[list(premises + conclusions)].all():
        return clause
    if not kept[list(premises)].all():
        return None
    stand_ins = set()
    for label in conclusions:
        above = rules.ancestors[[label]].indices
        above = above[kept[above]]
        if not len(above):
            return None
        stand_ins.add(int(above[rules.depths[above].argmax()]))
    implied = rules.ancestors[np.array(premises, dtype=np.int64)].indices
    return (premises, tuple(sorted(stand_ins))) if stand_ins.isdisjoint(implied.tolist()) else None
