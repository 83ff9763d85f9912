"""Every check in one report."""

from hexmodel.graph import LabelGraph
from validation.cases.testbed import Material
from validation.checks.lemmas import lemma_findings
from validation.checks.propositions import hinge_findings, prediction_findings
from validation.checks.solvers import solver_findings
from validation.checks.theorems import model_findings, row_findings
from validation.report import Report


def validate(graph: LabelGraph | None = None, *, seed: int = 0, thorough: bool = False) -> Report:
    """Test the paper's lemmas, theorems and propositions, the tangent rows, and that the solvers agree.

    Parameters
    ----------
    graph : LabelGraph, optional
        By default a chain, a tree, a diamond, an exclusive group, the animals and random graphs. Past ten labels,
        the checks that train or enumerate use sampled sub-graphs, and the report says so.
    seed : int, default 0
    thorough : bool, default False
        Whether to try hundreds of random graphs, or ten times as many draws on `graph`.

    Returns
    -------
    Report
        True if every claim held, in cases where it could have failed, and every negative control was caught.
    """
    material = Material(graph, seed, thorough)
    rows = row_findings(material)
    findings = [*lemma_findings(material.rng("lemmas")), *rows]
    if not all(finding.verdict for finding in rows):
        stopped = "The constraint rows failed, so the checks that rely on them were not run."
        return Report(tuple(findings), f"{material.scope} {stopped}")
    for check in (model_findings, prediction_findings, hinge_findings, solver_findings):
        findings += check(material)
    return Report(tuple(findings), material.scope)
