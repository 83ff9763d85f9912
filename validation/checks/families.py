"""Whether a user's own inequalities are sufficient for conditions (5) and (6)."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from hexmodel.balls.model import ScoreModel
from hexmodel.balls.proof import Proof, verify
from hexmodel.balls.witnesses import rule_text
from hexmodel.constraints import ConstraintFamily, repairable_rows
from hexmodel.errors import counted
from hexmodel.graph import LabelGraph, describe, rules_of
from hexmodel.margins import margin_text
from validation.cases.boundary import DISTANCES, RuleRows, worst_models
from validation.cases.catalogue import MAX_RULES_DRAWN, Case, Catalogue
from validation.cases.graphs import BOTH, count_rules, one_rule, rules_by_verb
from validation.cases.random_models import draw_model
from validation.checks.conditions import exact_margin, obeyed
from validation.report import Evidence, Report, control, judge

#: Every rule is searched. This many, of those with coefficients of their own, are tried on scores as well.
MAX_SCORED = 20
#: The random models drawn for a user's graph. A thorough run draws ten times as many.
N_DRAWS = 20
_CLAIMS = {
    "implies": "The inequalities give implications (5)",
    "excludes": "The inequalities give exclusions (6)",
}


def check_family(catalogue: Catalogue, constraints: ConstraintFamily) -> Report:
    """Search each rule's inequalities for balls that break it, and try random models of whole graphs."""
    rng = catalogue.rng("family")
    effort = 10 if catalogue.thorough else 1
    graphs = catalogue.graphs if catalogue.graph is None else [catalogue.graph]
    rules = _distinct_rules(constraints, graphs)
    findings = []
    for verb, claim in _CLAIMS.items():
        of_kind = [(rule, graph) for rule, graph in rules.items() if rule.verb == verb]
        findings.append(judge(claim, _at_worst(of_kind, rng)))
        bare = [(replace(rule, coefficients=()), graph) for rule, graph in of_kind[:1]]
        findings.append(control(f"no inequalities for '{verb}'", _at_worst(bare, rng)))

    drawn = [graph for graph in graphs if 0 < count_rules(rules_of(graph).sparsest) <= MAX_RULES_DRAWN]
    drawn *= 1 if catalogue.graph is None else effort * N_DRAWS
    cases = (_random_case(graph, constraints, rng) for graph in drawn)
    findings.append(judge("Random feasible models obey (5) and (6)", obeyed(cases, BOTH, rng), may_be_vacuous=True))
    where = counted(len(graphs), "built-in graph") if catalogue.graph is None else f"a graph of {describe(graphs[0])}"
    scope = f"Seed {catalogue.seed}: {constraints} at {margin_text(constraints.margin)}, on {where}."
    return Report(tuple(findings), scope + catalogue.on_clauses)


def _distinct_rules(constraints: ConstraintFamily, graphs: Iterable[LabelGraph]) -> dict[RuleRows, LabelGraph]:
    """Each set of rows that some rule has, with the first such rule as a graph of two labels."""
    found: dict[RuleRows, LabelGraph] = {}
    for graph in graphs:
        rows = repairable_rows(constraints, graph)
        for verb, pairs in rules_by_verb(rules_of(graph).sparsest).items():
            for rule, pair in zip(RuleRows.of_each(rows, verb, pairs, constraints.margin), pairs, strict=True):
                if rule not in found:
                    found[rule] = one_rule(graph, verb, pair)
    return found


def _at_worst(rules: list[tuple[RuleRows, LabelGraph]], rng: np.random.Generator) -> Iterator[Evidence]:
    for number, (rule, graph) in enumerate(rules):
        found = worst_models(rule)
        # A rule with no model holds, but only because a ball is always empty.
        yield Evidence(len(DISTANCES), len(found), -np.inf if found else 0, 0, "")
        for model, overlap in found:
            if overlap <= 0 and number >= MAX_SCORED:
                continue
            (evidence,) = obeyed([Case(graph, model, rule.margin)], BOTH, rng)
            if evidence.excess <= 0 and not (proof := verify(model, graph, margin=rule.margin)):
                evidence = Evidence(0, 0, np.inf, 0, _too_thin_for_scores(model, proof))
            yield replace(evidence, cases=0, nontrivial=0)
            if evidence.excess > 0:  # the first counterexample is the easiest to read
                return


def _too_thin_for_scores(model: ScoreModel, proof: Proof) -> str:
    return (
        f"{rule_text(proof.unproved[0])} fails in exact arithmetic at {exact_margin(proof.margin)}, by less than "
        f"scores can show, with centres {model.centers.ravel().tolist()} and gamma {model.gamma.tolist()}."
    )


def _random_case(graph: LabelGraph, constraints: ConstraintFamily, rng: np.random.Generator) -> Case:
    rank = int(rng.integers(1, 6))
    return Case(graph, draw_model(graph, constraints.rows(graph), constraints.margin, rank, rng), constraints.margin)
