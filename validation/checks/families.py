"""Whether a family's inequalities give conditions (5) and (6): by `prove`, and apart from that on random models."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from hexmodel.constraints import ConstraintFamily, PaperConstraints, TangentConstraints, repairable_rows
from hexmodel.errors import counted
from hexmodel.graph import LabelGraph, describe, rules_of
from hexmodel.margins import margin_text
from validation.cases.catalogue import MAX_RULES_DRAWN, Case, Catalogue
from validation.cases.graphs import BOTH, count_rules
from validation.cases.random_models import draw_margins, draw_model
from validation.checks.conditions import obeyed
from validation.proving.family import FamilyProof, prove, prove_on
from validation.proving.rules import Counterexample, RuleProof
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


def check_family(catalogue: Catalogue, constraints: ConstraintFamily) -> Report:
    """Decide each rule's inequalities, and try random models of whole graphs."""
    is_built_in = catalogue.graph is None
    graphs = catalogue.graphs if catalogue.graph is None else [catalogue.graph]
    for graph in graphs:
        repairable_rows(constraints, graph)  # this refuses a family that no solver could train with
    proof = prove_on(constraints, graphs, leaves_out_unstated=is_built_in)
    findings = []
    for verb, claim in _CLAIMS.items():
        results = [result for result in _results(proof) if result.rule[1] == verb]
        findings.append(judge(claim, _evidence(results)))
        bare = (replace(result.given, inequalities=()).decide() for result in results[:1])
        findings.append(control(f"no inequalities for '{verb}'", _evidence(bare)))

    rng = catalogue.rng("family")
    drawn = [graph for graph in graphs if 0 < count_rules(rules_of(graph).sparsest) <= MAX_RULES_DRAWN]
    drawn *= 1 if is_built_in else N_DRAWS * (10 if catalogue.thorough else 1)
    cases = (_random_case(graph, constraints, rng) for graph in drawn)
    stated = [verb for verb in BOTH if verb not in proof.unstated]
    findings.append(judge("Random feasible models obey (5) and (6)", obeyed(cases, stated, rng), may_be_vacuous=True))

    where = counted(len(graphs), "built-in graph") if is_built_in else f"a graph of {describe(graphs[0])}"
    scope = f"Seed {catalogue.seed}: {constraints} at {margin_text(constraints.margin)}, on {where}.{proof.caveat}"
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
        judge("The rows as the solvers take them", _evidence(results())),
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


def _random_case(graph: LabelGraph, constraints: ConstraintFamily, rng: np.random.Generator) -> Case:
    rank = int(rng.integers(1, 6))
    return Case(graph, draw_model(graph, constraints.rows(graph), constraints.margin, rank, rng), constraints.margin)
