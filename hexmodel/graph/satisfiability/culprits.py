"""Find the labels that no legal set has, and the few rules that are to blame when a demand cannot be met."""

from collections.abc import Collection
from itertools import compress

import numpy as np

from hexmodel.arrays import Bools
from hexmodel.graph.rivals import Rivals
from hexmodel.graph.rules import Rules
from hexmodel.graph.satisfiability.completion import Completer, Demand


def impossible_labels(rules: Rules) -> list[int]:
    """Return the labels that are false in every legal set of their connected component, the most general first."""
    impossible = []
    for labels in rules.components():
        part = rules.of_component(labels)
        if not part.clauses and not len(part.self_excluding()):
            continue  # each label with what it implies is a legal set
        completer = Completer(part)
        seen: set[int] = set()
        for label in np.argsort(-rules.depths[labels], kind="stable").tolist():
            if label not in seen:
                seen.update(completer.complete(Demand([label]), reluctantly=seen).legal_set or ())
        impossible += np.delete(labels, list(seen)).tolist()
    return sorted(impossible, key=lambda label: (rules.depths[label], label))


def culprits(rules: Rules, demand: Demand, involved: Collection[int] | None = None) -> Rules:
    """Return rules that refuse a demand, and would not if any one of them were dropped.

    `rules` must refuse it. `involved` is that of the `Outcome` which showed so, if it is at hand. Runs of rules are
    dropped while the rest still refuse, and the runs are halved down to single rules.
    """
    suspects = _among(rules, Completer(rules).complete(demand).involved if involved is None else involved)
    kept = np.ones(len(suspects.implications) + len(suspects.exclusions) + len(suspects.clauses), dtype=bool)
    length = len(kept)
    while length > 1:
        length = (length + 1) // 2
        left = np.flatnonzero(kept)
        for start in range(0, len(left), length):
            run = left[start : start + length]
            kept[run] = False
            kept[run] = Completer(_chosen(suspects, kept)).allows(demand)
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
