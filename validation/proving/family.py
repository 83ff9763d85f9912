"""`prove`: decide every distinct set of rows that a family of constraints has."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hexmodel.constraints import (
    ConstraintFamily,
    ConstraintRows,
    Inequality,
    PaperConstraints,
    TangentConstraints,
    paper,
    tangent,
)
from hexmodel.constraints.family import has_rows_of, inequalities_of
from hexmodel.errors import InputError, counted
from hexmodel.files import FilePath, replacing
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.margins import Margins, as_margin, per_label
from hexmodel.text import Displayed, Part
from validation import checker
from validation.cases.graphs import BOTH, named_graphs, rules_by_verb
from validation.proving.rules import ROUNDING, Counterexample, RuleProof, RuleRows, exactly, terms_of

#: A result prints this many proofs or counterexamples.
MAX_SHOWN = 6
_NOUNS = {"implies": "implications", "excludes": "exclusions"}


@dataclass(frozen=True, eq=False, repr=False)
class FamilyProof(Displayed):
    """The result of `prove`: true if the rows give every rule. It prints its proofs, or else its counterexamples.

    Attributes
    ----------
    constraints : ConstraintFamily
    proofs : tuple of RuleProof
    counterexamples : tuple of Counterexample
        Rules that have the same rows and margins share one proof or counterexample, which names the first of them.
    unstated : tuple of str
        "implies" or "excludes", if no graph was given and the family has no row for that kind of rule.
    """

    constraints: ConstraintFamily
    proofs: tuple[RuleProof, ...]
    counterexamples: tuple[Counterexample, ...]
    unstated: tuple[str, ...]

    def __bool__(self) -> bool:
        return not self.counterexamples

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self._parts()))

    @property
    def caveat(self) -> str:
        """Name the kind of rule, if any, that was left out."""
        return "".join(
            f" It has no row for {_NOUNS[verb]}, so it serves only graphs with none." for verb in self.unstated
        )

    def write(self, path: FilePath) -> None:
        """Write the proofs as JSON, which ``python validation/checker.py FILE`` and ``hexembed check FILE`` check."""
        if not self:
            raise InputError(f"There is no proof to write: {self.counterexamples[0]}")
        if not self.proofs:
            raise InputError("There is no proof to write, since the graph has no implication or exclusion.")
        rules = ",\n".join(json.dumps(_record(proof), default=str) for proof in self.proofs)
        with replacing(path) as stream:
            stream.write(f'{{"format": "{checker.CONSTRAINTS_FORMAT}", "rules": [\n{rules}\n]}}\n'.encode())

    def _parts(self) -> list[Part]:
        if self.counterexamples:
            verdict = f"not proved: {self.constraints} lets a rule be broken."
        elif self.proofs:
            verdict = f"proved: {self.constraints} gives these rules in every dimension, for every input."
        else:
            verdict = "proved: the graph has no implication or exclusion."
        items, name = (self.proofs, "proofs") if self else (self.counterexamples, "counterexamples")
        rest = [f"{counted(len(items), 'set')} of rows in all: see {name}."] if len(items) > MAX_SHOWN else []
        return [verdict + self.caveat, *map(repr, items[:MAX_SHOWN]), *rest]


def prove(constraints: ConstraintFamily, graph: LabelGraph | None = None) -> FamilyProof:
    """Decide whether a family's rows give (5) and (6) at its margin, in every dimension and for every input.

    The arithmetic is exact. A float stands for just the double that it is, so write a number such as 1/3 as a
    `fractions.Fraction`. An exclusion's rows are strict, as (16) is.

    Parameters
    ----------
    constraints : ConstraintFamily
    graph : LabelGraph, optional
        The graph whose rules are decided. It matters only if the rows or margins differ from rule to rule. By default
        the toy graphs, without a kind of rule for which the family has no row.

    Returns
    -------
    FamilyProof
        True if proved. It has `proofs`, `counterexamples` and `write`.

    Examples
    --------
    >>> print(prove(PaperConstraints(margin=1, alpha=4)).proofs[0])
    'pet' implies 'animal'. With a = γ_i + 1 and c = γ_j − 1,
        1 × [a + 5 D − c ≤ 0]   row (11)
        1/2 × [a − 4 D ≤ 0]   row (12)
    sums to 3/2 a + 3 D − c ≤ 0, the tangent row at β = 1/2.
    """
    if not isinstance(constraints, ConstraintFamily):
        raise InputError(
            "constraints must be PaperConstraints(), TangentConstraints() or an instance of your own ConstraintFamily; "
            f"got {constraints!r}."
        )
    if graph is not None:
        return prove_on(constraints, {graph: constraints.rows(graph)}, leaves_out_unstated=False)
    try:
        rows_of = {toy: constraints.rows(toy) for toy in reversed(named_graphs())}  # the animals first
        return prove_on(constraints, rows_of, leaves_out_unstated=True)
    except InputError as error:
        raise InputError(f"{error} That was on a toy graph. If the family is for another, pass it as graph.") from None


def prove_on(
    constraints: ConstraintFamily, rows_of: Mapping[LabelGraph, ConstraintRows], *, leaves_out_unstated: bool
) -> FamilyProof:
    """Decide the rules of several graphs, if wanted without a kind of rule that has no row when the other has."""
    rules = list(_distinct_rules(constraints, rows_of))
    stated = {rule.rule[1] for rule in rules if rule.inequalities}
    unstated = tuple(verb for verb in BOTH if verb not in stated) if leaves_out_unstated and stated else ()
    results = [rule.decide() for rule in rules if rule.rule[1] not in unstated]
    proofs = tuple(result for result in results if isinstance(result, RuleProof))
    counterexamples = tuple(result for result in results if isinstance(result, Counterexample))
    return FamilyProof(constraints, proofs, counterexamples, unstated)


def _distinct_rules(constraints: ConstraintFamily, rows_of: Mapping[LabelGraph, ConstraintRows]) -> Iterator[RuleRows]:
    """Yield the first rule that has each set of margins and rows."""
    seen = set()
    for graph, rows in rows_of.items():
        rows_by_pair = _rows_by_pair(constraints, graph, rows)
        for verb, pairs in rules_by_verb(rules_of(graph).sparsest).items():
            deltas = _one_a_rule(_deltas(constraints, graph, verb), len(pairs))
            for (i, j), margins in zip(pairs.tolist(), deltas, strict=True):
                if (key := (verb, margins, *rows_by_pair[i, j])) in seen:
                    continue
                seen.add(key)
                inequalities = tuple(
                    Inequality(verb, D=D, gamma_i=g_i, gamma_j=g_j, constant=h, name=name)
                    for name, D, g_i, g_j, h in rows_by_pair[i, j]
                    if any((D, g_i, g_j, h))
                )
                yield RuleRows((graph.labels[i], verb, graph.labels[j]), margins, inequalities)


def _rows_by_pair(
    constraints: ConstraintFamily, graph: LabelGraph, rows: ConstraintRows
) -> dict[tuple[int, int], list[tuple[Any, ...]]]:
    """Return the name and the four coefficients of each row of each rule, with no rounding of ours."""
    rules = rules_of(graph).sparsest
    pairs_of = rules_by_verb(rules)
    table = rows.table()
    floats = table[:, 2:]
    if not np.isfinite(floats).all():
        name = rows.names[rows.kind[np.isfinite(floats).all(axis=1).argmin()]]
        raise InputError(f"In {constraints}, {name} cannot be used. Every coefficient must be finite.")
    found: dict[tuple[int, int], list[tuple[Any, ...]]] = defaultdict(list)
    stated = _unrounded(constraints, graph)
    rounded = ConstraintRows.of(rules, stated).table()
    if len(rounded) != len(rows) or not np.allclose(rounded, table, rtol=float(ROUNDING), atol=0):
        # A subclass hands the solvers other rows than it states. Those are the ones to decide.
        for kind, i, j, (D, g_i, g_j, h) in zip(rows.kind, rows.i, rows.j, floats.tolist(), strict=True):
            found[i, j].append((rows.names[kind], D, g_i, g_j, h))
            found[j, i].append((rows.names[kind], D, g_j, g_i, h))
        return found
    for inequality in stated:
        if (pairs := pairs_of.get(inequality.rule)) is not None:
            for (i, j), terms in zip(pairs.tolist(), _one_a_rule(terms_of(inequality), len(pairs)), strict=True):
                found[i, j].append((inequality.name, *terms))
    return found


def _unrounded(constraints: ConstraintFamily, graph: LabelGraph) -> list[Inequality]:
    """Work a built-in family out in fractions, since a float such as 1 + 1/0.3 misses. Take any other as it is."""
    fractions = np.frompyfunc(exactly, 1, 1)
    nested, apart = (map(fractions, _deltas(constraints, graph, verb)) for verb in BOTH)
    if isinstance(constraints, PaperConstraints) and has_rows_of(constraints, PaperConstraints):
        return [*paper.implication(exactly(constraints.alpha), *nested), *paper.exclusion(*apart)]
    if isinstance(constraints, TangentConstraints) and has_rows_of(constraints, TangentConstraints):
        rules = rules_of(graph).sparsest
        betas: Any = [constraints.beta] * 2
        if isinstance(constraints.beta, tuple):
            betas = np.split(tangent.beta_of_each(constraints, rules), [len(rules.implications)])
        return [*tangent.implication(fractions(betas[0]), *nested), *tangent.exclusion(fractions(betas[1]), *apart)]
    return inequalities_of(constraints, graph)


def _deltas(constraints: ConstraintFamily, graph: LabelGraph, verb: str) -> tuple[Any, Any]:
    """Return δ_i and δ_j, each as one number or as one for each rule of a kind."""
    margin = as_margin(constraints.margin, f"The margin of {constraints}")
    if not isinstance(margin, Margins):
        return constraints.margin, constraints.margin
    rules = rules_of(graph).sparsest
    return per_label(margin, len(graph)).of_pairs(verb, rules.implications if verb == "implies" else rules.exclusions)


def _one_a_rule(terms: Iterable[Any], n_rules: int) -> Iterator[tuple[Any, ...]]:
    """Yield each rule's value of some terms, of which each is one number or a sequence."""
    return zip(*(np.broadcast_to(np.array(term, dtype=object), n_rules) for term in terms), strict=True)


def _record(proof: RuleProof) -> dict[str, Any]:
    first, verb, second = proof.rule
    rows, multipliers = proof.multiples()
    return {
        "rule": verb,
        "labels": [first, second],
        "margins": proof.given.deltas,
        "rows": rows,
        "multipliers": multipliers,
    }
