"""Balls that obey the graph give coherent probabilities, if the logits are a multiple of t = r − ‖μ − ν‖."""

from collections.abc import Callable, Iterable, Iterator

import networkx as nx
import numpy as np
from scipy.special import expit

from hexmodel.arrays import Floats
from hexmodel.balls.model import ScoreModel, rounding_unit
from hexmodel.constraints import TangentConstraints
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.probabilities import ball_probabilities, signed_distances
from validation.cases.catalogue import Case, Catalogue, no_rows
from validation.cases.graphs import BOTH, SMALL, rules_by_verb
from validation.checks.conditions import ball_sizes, numbers, random_points, restricted, rule_name, worst_points
from validation.report import Evidence, Finding, control, judge

PAIRS = "Signed distances are coherent logits"
GROUPS = "Exclusive groups share a probability of 1"
#: At most this many rules of each kind are tried on one model.
_MAX_RULES = 30
_SUM_TOLERANCE = 1e-12


def judge_coherence(catalogue: Catalogue) -> list[Finding]:
    """The claims about pairs and about groups, and their controls."""
    rng = catalogue.rng("coherence")
    cases = [*catalogue.trained, *catalogue.drawn]
    nested = catalogue.flawed(["implies"], TangentConstraints().rows, 0.0)
    return [
        judge(PAIRS, _pairs(cases, signed_distances, rng)),
        control("the scores s as logits", _pairs(nested, ScoreModel.scores, rng)),
        control(
            "signed distances, no constraints", _pairs(catalogue.flawed(BOTH, no_rows, 0.0), signed_distances, rng)
        ),
        judge(GROUPS, _groups(cases, ball_probabilities, rng)),
        control("the logistic function alone", _groups(cases, lambda logits, _: expit(logits), rng)),
    ]


def _pairs(
    cases: Iterable[Case], logits_of: Callable[[ScoreModel, Floats], Floats], rng: np.random.Generator
) -> Iterator[Evidence]:
    """t_i ≤ t_j where i implies j, and t_i + t_j < 0 where they exclude each other, for balls that are not empty."""
    for case in cases:
        for verb, pairs in rules_by_verb(rules_of(case.graph)).items():
            filled = pairs[(case.model.gamma[pairs] > 0).all(axis=1)]
            for pair in rng.permutation(filled)[:_MAX_RULES]:
                balls = restricted(case.model, pair)
                points = np.vstack([worst_points(balls, verb, np.array([[0, 1]]), 0.0), random_points(balls, 0.0, rng)])
                first, second = logits_of(balls, points).T
                excess = first - second if verb == "implies" else first + second
                residuals = excess / (np.sqrt(ball_sizes(balls).sum()) + np.linalg.norm(points, axis=1))
                k = residuals.argmax()
                example = (
                    f"{rule_name(case.graph, verb, pair)}, but at μ = {numbers(points[k])} their logits are "
                    f"{first[k]:.4g} and {second[k]:.4g}."
                )
                # A distance near 0 is the root of a difference, and so has the root of its rounding error.
                yield Evidence(1, 1, residuals[k], np.sqrt(rounding_unit(balls.rank)), example)


def _groups(
    cases: Iterable[Case], probabilities_of: Callable[[Floats, LabelGraph], Floats], rng: np.random.Generator
) -> Iterator[Evidence]:
    """Three or more rivals sum to at most 1, and each is above ½ exactly in its ball. Otherwise the residual is 1."""
    for case in (case for case in cases if len(case.graph) <= SMALL):
        balls = restricted(case.model, np.arange(len(case.graph)))
        distances = signed_distances(balls, random_points(balls, 0.0, rng))
        extent = np.sqrt(ball_sizes(balls).max())
        logits = np.vstack([distances / temperature for temperature in (extent / 10, extent, 10 * extent)])
        probabilities = probabilities_of(logits, case.graph)
        on_wrong_side = ((probabilities > 0.5) != (logits > 0)) & (np.abs(logits) > _SUM_TOLERANCE)
        for group in nx.find_cliques(nx.Graph(rules_of(case.graph).exclusions.tolist())):
            if len(group) > 2:
                residuals = np.where(on_wrong_side[:, group].any(axis=1), 1, probabilities[:, group].sum(axis=1) - 1)
                k = residuals.argmax()
                example = (
                    f"{[case.graph.labels[label] for label in group]} exclude each other. Their logits are "
                    f"{numbers(logits[k, group])}, and their probabilities {numbers(probabilities[k, group])}."
                )
                crowded = expit(logits[:, group]).sum(axis=1) > 1
                yield Evidence(len(logits), int(crowded.sum()), residuals[k], _SUM_TOLERANCE, example)
