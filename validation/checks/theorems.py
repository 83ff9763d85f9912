"""Theorems 3 and 4, and the tangent rows: a model that meets the rows obeys (5) and (6) everywhere."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from hexmodel.balls.model import ScoreModel, rounding_unit
from hexmodel.balls.proof import verify
from hexmodel.constraints import ConstraintFamily, ConstraintRows, PaperConstraints
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, describe, rules_of
from hexmodel.margins import Margin, as_margin, largest, margin_text, per_label
from validation.cases.catalogue import MIX_UPS, Case, Catalogue, no_rows, on_empty_balls, own_graph
from validation.cases.graphs import BOTH, rules_by_verb
from validation.cases.models import draw_margins, draw_model, tight_rows
from validation.checks.conditions import ball_sizes, breach, exact_margin, find_breaches, numbers, obeyed, rule_name
from validation.checks.families import check_family, judge_built_in, judge_symbolically
from validation.checks.lemmas import quadratic_scores
from validation.report import Evidence, Finding, Report, Verdict, control, judge

#: For each built-in inequality by name, the claim about it and the kind of rule that it serves.
CLAIMS = {
    "row (11)": ("Theorem 3, with row (11) tight", "implies"),
    "row (12)": ("Theorem 3, with row (12) tight", "implies"),
    "row (16)": ("Theorem 4, with row (16) tight", "excludes"),
    "nesting": ("Tangent row of an implication, tight", "implies"),
    "separation": ("Tangent row of an exclusion, tight", "excludes"),
}
VERIFY = "verify agrees with the scores"
LABEL_MARGINS = "All rows, with margins for each label"


def check_theorems(
    graph: LabelGraph | None = None,
    model: ScoreModel | None = None,
    *,
    constraints: ConstraintFamily | None = None,
    margin: Margin = 0.0,
    seed: int = 0,
    thorough: bool = False,
) -> Report:
    """Prove that the constraints give (5) and (6), and check that on scores as well.

    Scores are taken at random points, far points and each rule's worst points. These are embeddings μ. If U has full
    column rank, each is that of some input.

    Parameters
    ----------
    graph : LabelGraph, optional
        By default, the built-in graphs.
    model : ScoreModel, optional
        Check this model of `graph`. By default, models are trained, and drawn with the constraint rows tight.
    constraints : ConstraintFamily, optional
        Decide by `prove` whether these give (5) and (6) at their own margin, in place of the built-in ones.
    margin : float or Margins, default 0
        The δ at which `model` is checked. Other models have their own.
    seed : int, default 0
    thorough : bool, default False
        Whether to try many more graphs and models.
    """
    catalogue = Catalogue(graph, seed, thorough)
    margin = as_margin(margin)
    if constraints is not None:
        if model is not None or margin:
            raise InputError("Constraints are checked at their own margin, and with no model. Leave those two out.")
        return check_family(catalogue, constraints)
    if model is None:
        return Report((*judge_rows(catalogue), *judge_models(catalogue)), catalogue.scope)
    graph = own_graph(graph, model)
    per_label(margin, len(graph))  # a wrong length is bad input, and not a finding
    rng = catalogue.rng("own")
    own = [Case(graph, model, margin)]
    findings = (
        judge("Implications (5)", obeyed(own, ["implies"], rng), may_be_vacuous=True),
        judge("Exclusions (6)", obeyed(own, ["excludes"], rng), may_be_vacuous=True),
        judge(VERIFY, _verified(own, rng), may_be_vacuous=True),
    )
    scope = f"Seed {seed}: {model} at {margin_text(margin)}, on all of a graph of {describe(graph)}."
    return Report(findings, scope + on_empty_balls(graph, model) + catalogue.on_clauses)


def judge_rows(catalogue: Catalogue) -> list[Finding]:
    """Prove the rows, and test each kind on random feasible models. No solver runs, and neither does `repair`."""
    findings = [*judge_symbolically(), *judge_built_in(catalogue)]
    findings += [judge(claim, _sound(catalogue, name, verb)) for name, (claim, verb) in CLAIMS.items()]
    if failed := catalogue.failed_draws:
        findings.append(Finding("The rows can be met", Verdict.FAILED, len(failed), len(failed), detail=failed[0]))
    return findings


def judge_models(catalogue: Catalogue) -> list[Finding]:
    """The controls of the rows, the trained models, and `verify`."""
    rng = catalogue.rng("theorems")
    paper = PaperConstraints()

    def flawed(verb: str, rows_of: Callable[[LabelGraph], ConstraintRows]) -> Iterator[Evidence]:
        return obeyed(catalogue.flawed([verb], rows_of, paper.margin), BOTH, rng)

    def without_12(graph: LabelGraph) -> ConstraintRows:
        rows = paper.rows(graph)
        return rows[~rows.named("row (12)")]

    def without_half(graph: LabelGraph) -> ConstraintRows:
        rows = paper.rows(graph)
        return replace(rows, a=2 * rows.a)

    def trained() -> Iterator[Case]:
        yield from catalogue.trained

    def with_label_margins() -> Iterator[Case]:
        yield from catalogue.drawn_with_label_margins

    def of_all_sorts() -> Iterator[Case]:
        yield from catalogue.drawn + catalogue.trained + catalogue.drawn_with_label_margins
        for graph in catalogue.graphs:
            yield Case(graph, draw_model(graph, no_rows(graph), 0.5, 2, rng), 0.5)
            margins = draw_margins(len(graph), rng)
            yield Case(graph, draw_model(graph, no_rows(graph), margins, 2, rng), margins)

    return [
        judge("Trained models obey (5) and (6)", obeyed(trained(), BOTH, rng)),
        control("no constraints, implication", flawed("implies", no_rows)),
        control("no constraints, exclusion", flawed("excludes", no_rows)),
        control("(11) without (12)", flawed("implies", without_12)),
        control("(16) with D for D/2", flawed("excludes", without_half)),
        control("the rows hold, theta is indefinite", _indefinite(catalogue.flawed(BOTH, paper.rows, 1.0), rng)),
        judge(LABEL_MARGINS, obeyed(with_label_margins(), BOTH, rng)),
        *(control(flaw, obeyed(catalogue.with_margins_mixed_up(flaw), BOTH, rng)) for flaw in MIX_UPS),
        judge(VERIFY, _verified(of_all_sorts(), rng)),
        control("verify at too small a margin", _verified(catalogue.flawed(BOTH, no_rows, 1.0), rng, at_margin=0.0)),
    ]


def _sound(catalogue: Catalogue, name: str, verb: str) -> Iterator[Evidence]:
    """Here a case is non-trivial only if the row is tight, and its labels are predicted somewhere."""
    rng = catalogue.rng(name)
    tried = False
    for case in catalogue.drawn:
        if case.rows is not None and len(rows := case.rows[case.rows.named(name)]):
            tried = True
            predicted = case.model.gamma > 0
            could_fail = tight_rows(rows, case.model) & predicted[rows.i] & (predicted[rows.j] | (verb == "implies"))
            yield from (replace(found, nontrivial=could_fail.sum()) for found in obeyed([case], [verb], rng))
    if verb in catalogue.verbs and not tried:
        yield Evidence(0, 0, np.inf, 0, "The constraints have no row of this kind.")


def _verified(cases: Iterable[Case], rng: np.random.Generator, at_margin: float | None = None) -> Iterator[Evidence]:
    """No proved rule may be broken at a point, and no other may hold with room at its worst point."""
    for case in cases:
        graph = case.graph
        model = case.model
        margin = case.margin
        unproved = set(verify(model, graph, margin=margin if at_margin is None else at_margin).unproved)
        for verb, pairs in rules_by_verb(rules_of(graph).sparsest).items():
            found = find_breaches(model, verb, pairs, margin, rng)
            refused = np.array([(graph.labels[i], verb, graph.labels[j]) in unproved for i, j in pairs.tolist()])
            errors = np.where(refused, -found.residuals, found.residuals)
            k = int(errors.argmax())
            example = f"verify {'refuses' if refused[k] else 'accepts'} {found.describe(graph, k)}"
            nontrivial = (np.abs(errors) > found.tolerance).sum()
            yield Evidence(len(pairs), nontrivial, errors[k], found.tolerance, example)


def _indefinite(cases: Iterable[Case], rng: np.random.Generator) -> Iterator[Evidence]:
    """Set P to 0 in feasible models. The rows read only Q and γ, so they still hold."""
    for case in cases:
        graph = case.graph
        model = case.model
        margin = case.margin
        ((verb, pairs),) = rules_by_verb(rules_of(graph)).items()
        X = rng.standard_cauchy((500, 1)) * np.sqrt(ball_sizes(model).sum())
        theta = model.theta()
        theta[0, 0] = 0
        scores = quadratic_scores(theta, model.gamma, X, np.eye(2))
        sizes = largest(margin) + ball_sizes(model).sum() + X[:, 0] ** 2
        residuals = breach(scores, verb, pairs, margin)[:, 0] / sizes
        k = residuals.argmax()
        example = (
            f"{rule_name(graph, verb, pairs[0])} at {exact_margin(margin)}, with P = 0, A = {numbers(theta[0, 1:])}, "
            f"Q = A'A and gamma {numbers(model.gamma)}: x = {numbers(X[k])} scores {numbers(scores[k])}."
        )
        yield Evidence(1, 1, residuals[k], rounding_unit(len(theta)), example)
