"""Which rows no filling-in of their unknown entries makes legal, and why."""

from collections.abc import Sequence

import numpy as np

from hexmodel.arrays import Bools
from hexmodel.graph.rules import Rules
from hexmodel.graph.satisfiability.completion import Completer, Demand
from hexmodel.graph.satisfiability.culprits import culprits
from hexmodel.graph.text.wording import clause_text, listed, named_clauses, named_rules
from hexmodel.rows.targets import KnownSigns, Label, Signs, true_of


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
        f"{named_rules(culprits(rules, demand), labels)}. Correct the row or drop one of the rules."
    )


def _fault_of_clause(premises: tuple[Label, ...], conclusions: tuple[Label, ...]) -> str:
    clause = f"[{clause_text((premises, conclusions))}]"
    if not conclusions:
        return f"has every label of the clause {clause}. Correct the row or drop the rule."
    has = f"has {listed(premises)} but" if premises else "has"
    return f"{has} no label that meets the clause {clause}. Add one, mark them as unknown (NaN), or drop the rule."
