"""Whether a family's inequalities give conditions (5) and (6): by `prove`, and apart from that on random models.

The built-in families are also proved for every α, β and δ, by the same sums with symbols for numbers. Those rows come
from the functions that write them for the solvers, with δ_i and δ_j apart, which covers the paper's section 4.2.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import sympy

from hexmodel.constraints import (
    ConstraintFamily,
    ConstraintRows,
    Inequality,
    PaperConstraints,
    TangentConstraints,
    paper,
    repairable_rows,
    tangent,
)
from hexmodel.errors import counted
from hexmodel.graph import LabelGraph, describe, rules_of
from hexmodel.margins import Margin, as_margin, margin_text
from validation.cases.catalogue import MAX_RULES_DRAWN, Case, Catalogue
from validation.cases.graphs import BOTH, count_rules
from validation.cases.models import draw_margins, draw_model
from validation.checks.conditions import obeyed
from validation.proving.family import FamilyProof, prove, prove_on
from validation.proving.rules import Counterexample, RuleProof, in_balls, terms_of
from validation.report import Evidence, Finding, Report, control, judge

#: The random models drawn for a user's graph. A thorough run draws ten times as many.
N_DRAWS = 20
_CLAIMS = {
    "implies": "The inequalities give implications (5)",
    "excludes": "The inequalities give exclusions (6)",
}
_BY_ROUNDING = (
    " Some rows miss by no more than the rounding of their floats, for which the solvers leave room. That is a pass and"
    " no proof. For a proof, write those numbers as Fractions."
)
ALPHA, BETA = sympy.symbols("α β", positive=True)
DELTAS = sympy.symbols("δ_i δ_j", nonnegative=True)


def check_family(catalogue: Catalogue, constraints: ConstraintFamily) -> Report:
    """Decide each rule's inequalities, and try random models of whole graphs."""
    is_built_in = catalogue.graph is None
    graphs = catalogue.graphs if catalogue.graph is None else [catalogue.graph]
    # This refuses a family that no solver could train with.
    rows_of = {graph: repairable_rows(constraints, graph) for graph in graphs}
    proof = prove_on(constraints, rows_of, leaves_out_unstated=is_built_in)
    findings = []
    for verb, claim in _CLAIMS.items():
        results = [result for result in _results(proof) if result.rule[1] == verb]
        findings.append(judge(claim, _evidence(results)))
        bare = (replace(result.given, inequalities=()).decide() for result in results[:1])
        findings.append(control(f"no inequalities for '{verb}'", _evidence(bare)))

    rng = catalogue.rng("family")
    drawn = [graph for graph in graphs if 0 < count_rules(rules_of(graph).sparsest) <= MAX_RULES_DRAWN]
    drawn *= 1 if is_built_in else N_DRAWS * (10 if catalogue.thorough else 1)
    margin = as_margin(constraints.margin)
    cases = (_random_case(graph, rows_of[graph], margin, rng) for graph in drawn)
    stated = [verb for verb in BOTH if verb not in proof.unstated]
    findings.append(judge("Random feasible models obey (5) and (6)", obeyed(cases, stated, rng), may_be_vacuous=True))

    where = counted(len(graphs), "built-in graph") if is_built_in else f"a graph of {describe(graphs[0])}"
    scope = f"Seed {catalogue.seed}: {constraints} at {margin_text(margin)}, on {where}.{proof.caveat}"
    rounding = _BY_ROUNDING if any(example.by_rounding for example in proof.counterexamples) else ""
    return Report(tuple(findings), scope + rounding + catalogue.on_clauses)


def judge_built_in(catalogue: Catalogue) -> list[Finding]:
    """Decide the rows that the solvers are given for some of the graphs, and the same rows a little weakened."""
    rng = catalogue.rng("built in")

    def results() -> Iterator[RuleProof | Counterexample]:
        for graph in catalogue.graphs[:5]:
            margins = draw_margins(len(graph), rng)
            for family in PaperConstraints, TangentConstraints:
                yield from _results(prove(family(), graph))
                yield from _results(prove(family(margin=margins), graph))

    def weakened() -> Iterator[RuleProof | Counterexample]:
        for result in _results(prove(PaperConstraints(), catalogue.graphs[0])):
            rows = tuple(replace(row, gamma_i=1 - 1e-9) for row in result.given.inequalities)
            yield replace(result.given, inequalities=rows).decide()

    return [
        judge("The solvers' rows, before rounding", _evidence(results())),
        control("a coefficient too small by 1e-9", _evidence(weakened())),
    ]


def _results(proof: FamilyProof) -> list[RuleProof | Counterexample]:
    return [*proof.counterexamples, *proof.proofs]


def _evidence(results: Iterable[RuleProof | Counterexample]) -> Iterator[Evidence]:
    for result in results:
        if isinstance(result, RuleProof):
            yield Evidence.decided(1, not result.is_vacuous, holds=True, example=str(result))
        else:
            found = Evidence.decided(1, 1, holds=result.by_rounding, example=str(result))
            yield replace(found, is_exact=not result.by_rounding)


def _random_case(graph: LabelGraph, rows: ConstraintRows, margin: Margin, rng: np.random.Generator) -> Case:
    rank = int(rng.integers(1, 6))
    return Case(graph, draw_model(graph, rows, margin, rank, rng), margin)


def judge_symbolically() -> list[Finding]:
    """Prove that a tangent row gives its rule, and that each family's rows sum to one."""
    theorem_3 = list(paper.implication(ALPHA, *DELTAS))
    theorem_4 = list(paper.exclusion(*DELTAS))
    return [
        judge("Tangent rows give (5) and (6), for every β", _tangent_rows()),
        judge("Theorem 3, for every α and δ", _sum_to_tangent(theorem_3, [1, 2 / ALPHA], 2 / ALPHA)),
        judge("Theorem 4, for every δ", _sum_to_tangent(theorem_4, [2], 1)),
        control("the multiplier 1 for 2/α", _sum_to_tangent(theorem_3, [1, 1], 2 / ALPHA)),
    ]


def _tangent_rows() -> Iterator[Evidence]:
    """The identity holds for each coordinate of two vectors, and so for their squared lengths in every dimension."""
    p, q = sympy.symbols("p q", real=True)
    square = (BETA * p - q) ** 2 / BETA
    excess = (1 + BETA) * p**2 + (1 + 1 / BETA) * q**2 - (p + q) ** 2
    holds = sympy.expand(excess - square) == 0 and bool(square.is_nonnegative)
    yield Evidence.decided(1, 1, holds=holds, example="(1 + β)‖p‖² + (1 + 1/β)‖q‖² − ‖p + q‖² = ‖βp − q‖²/β ≥ 0.")
    yield from _sum_to_tangent(tangent.implication(BETA, *DELTAS), [1], BETA)
    yield from _sum_to_tangent(tangent.exclusion(BETA, *DELTAS), [1], BETA)


def _sum_to_tangent(inequalities: Iterable[Inequality], multipliers: list[Any], beta: Any) -> Iterator[Evidence]:
    """The multipliers and β must be positive, and the sum must be the tangent row, coefficient by coefficient."""
    rest = -sympy.Matrix([1 + beta, 1 + 1 / sympy.S(beta), -1, 0])
    terms = []
    for y, row in zip(multipliers, inequalities, strict=True):
        exact = (sympy.Rational(term) if isinstance(term, float) else term for term in terms_of(row))
        rest += y * sympy.Matrix(in_balls(row.rule == "excludes", *exact, *DELTAS))
        terms.append(f"{y} × {row.name}")
    rest = list(rest.expand())
    holds = rest == [0] * len(rest) and all(sympy.S(each).is_positive for each in [*multipliers, beta])
    outcome = "is" if holds else f"differs by the coefficients {rest} from"
    yield Evidence.decided(1, 1, holds=holds, example=f"{' + '.join(terms)} {outcome} the tangent row at β = {beta}.")
