"""Propositions 5 and 6: neither prediction nor training needs inference. These are the checks on models' scores.

The maxima are taken over a list of all legal sets. `map_inference` would prove nothing here, since it returns
a legal thresholded row without searching.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from hexmodel.arrays import Floats
from hexmodel.balls.model import ScoreModel, rounding_unit
from hexmodel.constraints import ConstraintFamily, PaperConstraints, TangentConstraints
from hexmodel.graph import LabelGraph, describe, rules_of
from hexmodel.graph.toy_graphs import tree
from hexmodel.inference import legal_sets
from hexmodel.margins import Margin, as_margin, largest, of_labels, per_label
from validation.agreement import difference, overlap
from validation.cases.catalogue import MIX_UPS, Case, Catalogue, no_rows, on_empty_balls, own_graph
from validation.cases.graphs import BOTH, SMALL, count_engaged, grow_part, rules_by_verb, sample_parts, subgraph
from validation.cases.models import TOL, draw_margins, solve_exactly, solve_low_rank, toy_problem
from validation.checks.by_cases import judge_hinge_by_cases, judge_prediction_by_cases
from validation.checks.conditions import (
    ball_sizes,
    exact_margin,
    find_breaches,
    numbers,
    random_points,
    restricted,
    worst_points,
)
from validation.checks.decoding import judge_decoding, judge_own_decoding
from validation.proving.rules import float_text
from validation.report import Evidence, Finding, Report, control, judge

PREDICTION = "Proposition 5: thresholding is the maximum"
HINGE = "Proposition 6: the two hinges are equal"
HINGE_BY_LABEL = "Proposition 6, with margins for each label"


def check_prediction(
    graph: LabelGraph | None = None, model: ScoreModel | None = None, *, seed: int = 0, thorough: bool = False
) -> Report:
    """Check Proposition 5: the positive scores sum to the maximum over all legal label sets.

    Without a model it is proved by cases, for every graph of up to five labels or for yours if it is small enough.
    It is a claim about implications and exclusions. Under clauses, thresholding finished by decoding must obey
    them and reach the maximum.

    Parameters
    ----------
    graph : LabelGraph, optional
        By default, the built-in graphs. Past ten labels, sub-graphs are sampled.
    model : ScoreModel, optional
        Check this model of `graph`. By default, trained and random feasible models.
    seed : int, default 0
    thorough : bool, default False
        Whether to try many more graphs and models.
    """
    catalogue = Catalogue(graph, seed, thorough)
    if model is None:
        return Report(tuple(judge_prediction(catalogue)), catalogue.scope + catalogue.on_cases)
    report = _check_own(catalogue, model, 0.0, PREDICTION, _prediction)
    if graph is None or not graph.clauses:
        return report
    return replace(report, findings=(*report.findings, judge_own_decoding(catalogue, graph, model)))


def check_hinge(
    graph: LabelGraph | None = None,
    model: ScoreModel | None = None,
    *,
    margin: Margin = 1.0,
    seed: int = 0,
    thorough: bool = False,
) -> Report:
    """Check Proposition 6: the structured hinge (26) equals the label-wise hinge, for every legal target.

    Without a model it is proved by cases as well, and training under the paper's constraints must have one optimal
    value for both.

    Parameters
    ----------
    graph, model, seed, thorough
        As for `check_prediction`.
    margin : float or Margins, default 1
        The margin of the loss, for `model`. The claim needs constraints with at least this margin, on each side.
    """
    catalogue = Catalogue(graph, seed, thorough)
    margin = as_margin(margin, allow_zero=False)
    if model is None:
        return Report(tuple(judge_hinge(catalogue)), catalogue.scope + catalogue.on_cases)
    return _check_own(catalogue, model, margin, HINGE, _hinge)


def judge_prediction(catalogue: Catalogue) -> list[Finding]:
    """Proposition 5, what decoding adds under clauses, and their controls."""
    rng = catalogue.rng("prediction")
    return [
        *judge_prediction_by_cases(catalogue),
        judge(PREDICTION, _prediction(_feasible(catalogue), rng)),
        control("thresholding with no constraints", _prediction(catalogue.flawed(BOTH, no_rows, 0.0), rng)),
        *judge_decoding(catalogue),
    ]


def judge_hinge(catalogue: Catalogue) -> list[Finding]:
    """Proposition 6, what it means for training, and their controls."""
    rng = catalogue.rng("hinge")
    narrow = catalogue.flawed(BOTH, TangentConstraints(margin=0.25).rows, 0.25)
    graphs = catalogue.to_solve(4) if catalogue.verbs else []
    return [
        *judge_hinge_by_cases(catalogue),
        judge(HINGE, _hinge((case for case in _feasible(catalogue) if largest(case.margin) > 0), rng)),
        control("margin 1/4 in the rows, 1 in the loss", _hinge((replace(s, margin=1.0) for s in narrow), rng)),
        judge("Both hinges train to the same optimum", _optima(graphs, PaperConstraints(), rng)),
        control("both hinges with no constraints", _optima([tree(2, 2)] * 10, None, rng, noise=2.0)),
        *_judge_label_margins(catalogue),
    ]


def _judge_label_margins(catalogue: Catalogue) -> list[Finding]:
    rng = catalogue.rng("hinge by label")

    def drawn() -> Iterator[Case]:
        yield from _listable(catalogue.drawn_with_label_margins)

    def optima() -> Iterator[Evidence]:
        for graph in catalogue.to_solve(2) if catalogue.verbs else []:
            margins = draw_margins(len(graph), rng)
            yield from _optima([graph], TangentConstraints(margin=margins), rng, loss_margin=margins)

    return [
        judge(HINGE_BY_LABEL, _hinge(drawn(), rng)),
        *(control(f"hinges, {flaw}", _hinge(catalogue.with_margins_mixed_up(flaw), rng)) for flaw in MIX_UPS),
        judge("Both hinges train alike at those margins", optima()),
    ]


def _feasible(catalogue: Catalogue) -> Iterator[Case]:
    yield from _listable(catalogue.drawn + catalogue.trained)


def _listable(cases: Iterable[Case]) -> Iterator[Case]:
    """The cases that have a rule, and few enough labels for their legal sets to be listed."""
    return (case for case in cases if len(case.graph) <= SMALL and rules_by_verb(rules_of(case.graph)))


def _check_own(
    catalogue: Catalogue,
    model: ScoreModel,
    margin: Margin,
    claim: str,
    measure: Callable[[Iterable[Case], np.random.Generator], Iterator[Evidence]],
) -> Report:
    """Check a user's model: whole if it is small, and else around its worst rules and some random ones."""
    graph = own_graph(catalogue.graph, model)
    per_label(margin, len(graph))  # a wrong length is bad input, and not a finding
    rng = catalogue.rng("own")
    kinds = rules_by_verb(rules_of(graph))
    scope = f"Seed {catalogue.seed}: {model}, on a graph of {describe(graph)}.{on_empty_balls(graph, model)}"
    parts = [np.arange(len(graph))] if kinds else []
    if kinds and len(graph) > SMALL:
        parts = sample_parts(graph, 200 if catalogue.thorough else 20, rng)
        for verb, pairs in kinds.items():
            worst = np.argsort(find_breaches(model, verb, pairs, margin, rng).residuals)[-3:]
            parts += [grow_part(graph, pair, rng) for pair in pairs[worst]]
        scope += (
            f" Legal sets are listed for a sample: {len(parts)} sub-graphs of at most {SMALL} labels, "
            "among them those around the rules that come closest to breaking."
        )
    cases = (Case(subgraph(graph, labels), restricted(model, labels), of_labels(margin, labels)) for labels in parts)
    return Report((judge(claim, measure(cases, rng), may_be_vacuous=True),), scope + catalogue.on_clauses)


def _scores(case: Case, margin: Margin, rng: np.random.Generator) -> tuple[Floats, Floats, float]:
    """Return points of every sort, their scores, and the size to which rounding in a sum of those is due."""
    balls = restricted(case.model, np.arange(len(case.graph)))
    kinds = rules_by_verb(rules_of(case.graph).sparsest)
    points = [random_points(balls, margin, rng), *(worst_points(balls, *kind, margin) for kind in kinds.items())]
    if case.points is not None and case.model.rank:
        points.append(case.points)
    size = ball_sizes(balls).sum() + largest(margin) * len(balls.gamma)
    return np.vstack(points), balls.scores(np.vstack(points)), size


def _prediction(cases: Iterable[Case], rng: np.random.Generator) -> Iterator[Evidence]:
    for case in cases:
        graph = case.graph
        points, scores, size = _scores(case, 0.0, rng)
        local = np.maximum(scores, 0).sum(axis=1)
        best = (scores @ legal_sets(graph).T).max(axis=1)
        errors = np.abs(local - best) / size
        k = errors.argmax()
        example = (
            f"{list(graph.labels)} score {numbers(scores[k])} at the point {numbers(points[k])}. "
            f"Thresholding sums to {float_text(local[k])}, and the best legal set to {float_text(best[k])}."
        )
        yield Evidence(len(points), count_engaged(graph, scores > 0), errors[k], rounding_unit(len(graph)), example)


def _hinge(cases: Iterable[Case], rng: np.random.Generator) -> Iterator[Evidence]:
    """Both sides of (27), with each case's margin as that of the loss."""
    for case in cases:
        graph = case.graph
        true, false = per_label(case.margin, len(graph))
        sets = legal_sets(case.graph).astype(np.float64)
        points, scores, size = _scores(case, case.margin, rng)
        local = np.empty((len(sets), len(points)))
        best = np.empty((len(sets), len(points)))
        engaged = 0
        for t, target in enumerate(sets):
            delta = np.where(target, true, false)
            shortfalls = delta - (2 * target - 1) * scores
            local[t] = np.maximum(shortfalls, 0).sum(axis=1)
            best[t] = (scores @ (sets - target).T + np.abs(sets - target) @ delta).max(axis=1)
            engaged += count_engaged(graph, ((shortfalls > 0) != target)[local[t] > 0])
        errors = np.abs(local - best) / (size + local)
        t, k = divmod(int(errors.argmax()), len(points))
        example = (
            f"{list(graph.labels)} score {numbers(scores[k])} at the point {numbers(points[k])}. For the target "
            f"{graph.decode(sets[[t]])[0]} and {exact_margin(case.margin)}, the label-wise hinge is "
            f"{float_text(local[t, k])} and the structured hinge {float_text(best[t, k])}."
        )
        yield Evidence(errors.size, engaged, errors[t, k], rounding_unit(len(graph) + case.model.rank), example)


def _optima(
    graphs: list[LabelGraph],
    constraints: ConstraintFamily | None,
    rng: np.random.Generator,
    noise: float = 0.5,
    loss_margin: Margin = 1.0,
) -> Iterator[Evidence]:
    """Objectives that are each within TOL of one optimum are within TOL of each other."""
    for graph in graphs:
        labelwise = replace(toy_problem(graph, "hinge", constraints, rng, noise=noise), loss_margin=loss_margin)
        structured = replace(labelwise, loss="structured_hinge")
        truth = solve_exactly(labelwise)
        for name, other in ("exact", solve_exactly(structured)), ("scalable", solve_low_rank(structured)):
            example = (
                f"On a graph of {describe(graph.sparsest())}, the label-wise hinge reaches {truth.objective:.7g} "
                f"and the structured hinge {other.objective:.7g} ({name} solver, {other.status.value})."
            )
            yield Evidence(1, truth.rank > 0, difference(truth, other), TOL, example, overlap(truth, other) < 0)
