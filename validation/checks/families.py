"""Whether a user's own inequalities are sufficient for conditions (5) and (6)."""

from collections.abc import Iterable, Iterator

import numpy as np

from hexmodel.constraints import ConstraintFamily, repairable_rows
from hexmodel.errors import counted
from hexmodel.graph import LabelGraph, describe, rules_of
from validation.cases.boundary import RuleRows, worst_models
from validation.cases.catalogue import MAX_RULES_DRAWN, Case, Catalogue
from validation.cases.graphs import BOTH, count_rules, one_rule, rules_by_verb
from validation.cases.random_models import draw_model
from validation.checks.conditions import obeyed
from validation.report import Evidence, Report, control, judge

#: The most rules with coefficients of their own that are searched, and the random models drawn for a user's graph.
#: A thorough run takes ten times as many.
MAX_SEARCHED = 20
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
    notes = []
    for verb, claim in _CLAIMS.items():
        of_kind = [(rule, graph) for rule, graph in rules.items() if rule.verb == verb]
        searched = of_kind[: effort * MAX_SEARCHED]
        if len(searched) < len(of_kind):
            notes.append(f"Of {len(of_kind):,} different '{verb}' rules, the first {len(searched)} are searched.")
        findings.append(judge(claim, _at_worst(searched, constraints.margin, rng)))
        bare = [(RuleRows(verb, ()), graph) for _, graph in searched[:1]]
        findings.append(control(f"no inequalities for '{verb}'", _at_worst(bare, constraints.margin, rng)))

    drawn = [graph for graph in graphs if 0 < count_rules(rules_of(graph).sparsest) <= MAX_RULES_DRAWN]
    drawn *= 1 if catalogue.graph is None else effort * N_DRAWS
    cases = (_random_case(graph, constraints, rng) for graph in drawn)
    findings.append(judge("Random feasible models obey (5) and (6)", obeyed(cases, BOTH, rng), may_be_vacuous=True))
    where = counted(len(graphs), "built-in graph") if catalogue.graph is None else f"a graph of {describe(graphs[0])}"
    scope = f"Seed {catalogue.seed}: {constraints} at margin {constraints.margin:g}, on {where}.{catalogue.on_clauses}"
    return Report(tuple(findings), " ".join([scope, *notes]))


def _distinct_rules(constraints: ConstraintFamily, graphs: Iterable[LabelGraph]) -> dict[RuleRows, LabelGraph]:
    """Each set of rows that some rule has, with the first such rule as a graph of two labels."""
    found: dict[RuleRows, LabelGraph] = {}
    for graph in graphs:
        rows = repairable_rows(constraints, graph)
        for verb, pairs in rules_by_verb(rules_of(graph).sparsest).items():
            for rule, pair in zip(RuleRows.of_each(rows, verb, pairs), pairs, strict=True):
                if rule not in found:
                    found[rule] = one_rule(graph, verb, pair)
    return found


def _at_worst(rules: list[tuple[RuleRows, LabelGraph]], margin: float, rng: np.random.Generator) -> Iterator[Evidence]:
    for rule, graph in rules:
        models = worst_models(rule, margin)
        if not models:  # the rule holds, but only because a ball is always empty
            yield Evidence(1, 0, 0, 0, "")
        for evidence in obeyed((Case(graph, model, margin) for model in models), BOTH, rng):
            yield evidence
            if evidence.excess > 0:  # the first counterexample is the easiest to read
                return


def _random_case(graph: LabelGraph, constraints: ConstraintFamily, rng: np.random.Generator) -> Case:
    rank = int(rng.integers(1, 6))
    return Case(graph, draw_model(graph, constraints.rows(graph), constraints.margin, rank, rng), constraints.margin)
