"""Every check in one report."""

from hexmodel.graph import LabelGraph
from validation.cases.catalogue import Catalogue
from validation.checks.coherence import judge_coherence
from validation.checks.hard_problems import judge_hard_problems
from validation.checks.lemmas import judge_lemmas
from validation.checks.propositions import judge_hinge, judge_prediction
from validation.checks.solvers import judge_solvers
from validation.checks.theorems import judge_models, judge_rows
from validation.report import Report


def validate(graph: LabelGraph | None = None, *, seed: int = 0, thorough: bool = False) -> Report:
    """Prove the paper's theorems and propositions and the tangent rows, and test them, the lemmas and the solvers.

    Parameters
    ----------
    graph : LabelGraph, optional
        By default the propositions are proved for every graph of up to five labels, and models are tried on a chain,
        a tree, a diamond, an exclusive group, the animals and random graphs. Past ten labels, the checks that train or
        enumerate use sampled sub-graphs, and the report says so.
    seed : int, default 0
    thorough : bool, default False
        Whether to try hundreds of random graphs and of numerically hard problems, or ten times as many draws on
        `graph`.

    Returns
    -------
    Report
        True if every claim held, in cases where it could have failed, and every negative control was caught.
    """
    catalogue = Catalogue(graph, seed, thorough)
    rows = judge_rows(catalogue)
    findings = [*judge_lemmas(catalogue.rng("lemmas")), *rows]
    if not all(finding.verdict for finding in rows):
        stopped = "The constraint rows failed, so the checks that rely on them were not run."
        return Report(tuple(findings), f"{catalogue.scope} {stopped}")
    for check in (judge_models, judge_prediction, judge_hinge, judge_coherence, judge_solvers):
        findings += check(catalogue)
    if thorough and graph is None:
        findings += judge_hard_problems(catalogue.rng("hard"))
    return Report(tuple(findings), catalogue.scope + catalogue.on_cases)
