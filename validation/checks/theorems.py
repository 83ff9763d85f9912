"""Theorems 3 and 4, and the tangent rows: a model that meets the rows obeys (5) and (6) everywhere."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from hexmodel.arrays import as_number
from hexmodel.balls.model import ScoreModel, rounding_unit
from hexmodel.balls.proof import verify
from hexmodel.constraints import ConstraintRows, PaperConstraints, RowKind
from hexmodel.graph import LabelGraph, describe, rules_of
from validation.cases.graphs import BOTH, rules_by_verb
from validation.cases.random_models import draw_model, tight_rows
from validation.cases.testbed import Material, Specimen, no_rows, own_graph
from validation.checks.conditions import ball_sizes, breach, find_breaches, numbers, rule_name
from validation.checks.lemmas import quadratic_scores
from validation.report import Evidence, Finding, Report, Verdict, control, judge

CLAIMS = {
    RowKind.PAPER_11: ("Theorem 3, with row (11) tight", "implies"),
    RowKind.PAPER_12: ("Theorem 3, with row (12) tight", "implies"),
    RowKind.PAPER_16: ("Theorem 4, with row (16) tight", "excludes"),
    RowKind.TANGENT_IMPLICATION: ("Tangent row of an implication, tight", "implies"),
    RowKind.TANGENT_EXCLUSION: ("Tangent row of an exclusion, tight", "excludes"),
}
VERIFY = "verify agrees with the scores"


def check_theorems(
    graph: LabelGraph | None = None,
    model: ScoreModel | None = None,
    *,
    margin: float = 0.0,
    seed: int = 0,
    thorough: bool = False,
) -> Report:
    """Check conditions (5) and (6) on scores, at random points, far points and each rule's worst points.

    The points are embeddings μ. If U has full column rank, each is that of some input.

    Parameters
    ----------
    graph : LabelGraph, optional
        By default, the built-in graphs.
    model : ScoreModel, optional
        Check this model of `graph`. By default, models are trained, and drawn with the constraint rows tight.
    margin : float, default 0
        The δ at which `model` is checked. Other models have their own.
    seed : int, default 0
    thorough : bool, default False
        Whether to try many more graphs and models.
    """
    material, margin = Material(graph, seed, thorough), as_number(margin, "margin", allow_zero=True)
    if model is None:
        return Report((*row_findings(material), *model_findings(material)), material.scope)
    graph, rng = own_graph(graph, model), material.rng("own")
    own = [Specimen(graph, model, margin)]
    findings = (
        judge("Implications (5)", _obeyed(own, ["implies"], rng), may_be_vacuous=True),
        judge("Exclusions (6)", _obeyed(own, ["excludes"], rng), may_be_vacuous=True),
        judge(VERIFY, _verified(own, rng), may_be_vacuous=True),
    )
    return Report(findings, f"Seed {seed}: {model} at margin {margin:g}, on all of a graph of {describe(graph)}.")


def row_findings(material: Material) -> list[Finding]:
    """Test each kind of row on random feasible models. No solver runs, and neither does `repair`."""
    findings = [judge(claim, _sound(material, kind, verb)) for kind, (claim, verb) in CLAIMS.items()]
    if failed := material.failed_draws:
        findings.append(Finding("The rows can be met", Verdict.FAILED, len(failed), len(failed), detail=failed[0]))
    return findings


def model_findings(material: Material) -> list[Finding]:
    """The controls of the rows, the trained models, and `verify`."""
    rng, paper = material.rng("theorems"), PaperConstraints()

    def flawed(verb: str, rows_of: Callable[[LabelGraph], ConstraintRows]) -> Iterator[Evidence]:
        return _obeyed(material.flawed([verb], rows_of, paper.margin), BOTH, rng)

    def without_12(graph: LabelGraph) -> ConstraintRows:
        return (rows := paper.rows(graph))[rows.kind != RowKind.PAPER_12]

    def without_half(graph: LabelGraph) -> ConstraintRows:
        return replace(rows := paper.rows(graph), a=2 * rows.a)

    def trained() -> Iterator[Specimen]:
        yield from material.trained

    def of_all_sorts() -> Iterator[Specimen]:
        yield from material.drawn + material.trained
        for graph in material.graphs:
            yield Specimen(graph, draw_model(graph, no_rows(graph), 0.5, 2, rng), 0.5)

    return [
        judge("Trained models obey (5) and (6)", _obeyed(trained(), BOTH, rng)),
        control("no constraints, implication", flawed("implies", no_rows)),
        control("no constraints, exclusion", flawed("excludes", no_rows)),
        control("(11) without (12)", flawed("implies", without_12)),
        control("(16) with D for D/2", flawed("excludes", without_half)),
        control("the rows hold, theta is indefinite", _indefinite(material.flawed(BOTH, paper.rows, 1.0), rng)),
        judge(VERIFY, _verified(of_all_sorts(), rng)),
        control("verify at too small a margin", _verified(material.flawed(BOTH, no_rows, 1.0), rng, at_margin=0.0)),
    ]


def _obeyed(specimens: Iterable[Specimen], verbs: list[str], rng: np.random.Generator) -> Iterator[Evidence]:
    """A rule is non-trivial if the balls that could break it are not empty."""
    for specimen in specimens:
        graph, model, margin = specimen.graph, specimen.model, specimen.margin
        for verb, pairs in rules_by_verb(rules_of(graph)).items():
            if verb in verbs:
                found, filled = find_breaches(model, verb, pairs, margin, rng), (model.gamma + margin > 0)[pairs]
                nontrivial = filled[:, 0] if verb == "implies" else filled.all(axis=1)
                example = found.describe(graph, int(found.residuals.argmax()))
                yield Evidence(len(pairs), nontrivial.sum(), found.residuals.max(), found.tolerance, example)


def _sound(material: Material, kind: RowKind, verb: str) -> Iterator[Evidence]:
    """Here a case is non-trivial only if the row is tight, and its labels are predicted somewhere."""
    rng, tried = material.rng(kind.name), False
    for specimen in material.drawn:
        if specimen.rows is not None and len(rows := specimen.rows[specimen.rows.kind == kind]):
            predicted, tried = specimen.model.gamma > 0, True
            telling = tight_rows(rows, specimen.model) & predicted[rows.i] & (predicted[rows.j] | (verb == "implies"))
            yield from (replace(found, nontrivial=telling.sum()) for found in _obeyed([specimen], [verb], rng))
    if verb in material.verbs and not tried:
        yield Evidence(0, 0, np.inf, 0, "The constraints have no row of this kind.")


def _verified(
    specimens: Iterable[Specimen], rng: np.random.Generator, at_margin: float | None = None
) -> Iterator[Evidence]:
    """No proved rule may be broken at a point, and no other may hold with room at its worst point."""
    for specimen in specimens:
        graph, model, margin = specimen.graph, specimen.model, specimen.margin
        unproved = set(verify(model, graph, margin=margin if at_margin is None else at_margin).unproved)
        for verb, pairs in rules_by_verb(rules_of(graph).sparsest).items():
            found = find_breaches(model, verb, pairs, margin, rng)
            refused = np.array([(graph.labels[i], verb, graph.labels[j]) in unproved for i, j in pairs.tolist()])
            errors = np.where(refused, -found.residuals, found.residuals)
            k = int(errors.argmax())
            example = f"verify {'refuses' if refused[k] else 'accepts'} {found.describe(graph, k)}"
            nontrivial = (np.abs(errors) > found.tolerance).sum()
            yield Evidence(len(pairs), nontrivial, errors[k], found.tolerance, example)


def _indefinite(specimens: Iterable[Specimen], rng: np.random.Generator) -> Iterator[Evidence]:
    """Set P to 0 in feasible models. The rows read only Q and γ, so they still hold."""
    for specimen in specimens:
        graph, model, margin = specimen.graph, specimen.model, specimen.margin
        ((verb, pairs),) = rules_by_verb(rules_of(graph)).items()
        theta, X = model.theta(), rng.standard_cauchy((500, 1)) * np.sqrt(ball_sizes(model).sum())
        theta[0, 0] = 0
        scores = quadratic_scores(theta, model.gamma, X, np.eye(2))
        residuals = breach(scores, verb, pairs, margin)[:, 0] / (margin + ball_sizes(model).sum() + X[:, 0] ** 2)
        k = residuals.argmax()
        example = (
            f"{rule_name(graph, verb, pairs[0])} at margin {margin:g}, with P = 0, A = {numbers(theta[0, 1:])}, "
            f"Q = A'A and gamma {numbers(model.gamma)}: x = {numbers(X[k])} scores {numbers(scores[k])}."
        )
        yield Evidence(1, 1, residuals[k], rounding_unit(len(theta)), example)
