"""Conditions (5) and (6), evaluated on scores. Neither the constraint rows nor `verify` is consulted."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from hexmodel.arrays import Floats, Ints, squared_norms
from hexmodel.balls.model import ScoreModel, rounding_unit
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.margins import Margin, Margins, largest, of_labels, per_label
from validation.cases.catalogue import Case
from validation.cases.graphs import rules_by_verb
from validation.proving.rules import float_text
from validation.report import Evidence

#: Far points lie this many times the model's extent from the origin.
FAR = (1e1, 1e3, 1e6, 1e12)
_RULES_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class Breaches:
    """How nearly a model breaks each of some rules, at the worst point tried.

    A residual is the `breach` relative to the size of the two balls, to which the rounding error of their
    scores is proportional. Above `tolerance`, the rule is broken.
    """

    model: ScoreModel
    verb: str
    pairs: Ints
    margin: Margin
    residuals: Floats
    points: Floats

    @property
    def tolerance(self) -> float:
        """The rounding error of a score near ±δ."""
        return rounding_unit(self.model.rank)

    def describe(self, graph: LabelGraph, rule: int) -> str:
        """Write out one rule's balls and its worst point, so that `ScoreModel` can repeat the scores."""
        pair = self.pairs[rule]
        point = self.points[rule]
        part = restricted(self.model, pair)
        centers = " and ".join(map(numbers, part.centers))
        margin = exact_margin(of_labels(self.margin, pair))
        return (
            f"{rule_name(graph, self.verb, pair)} at {margin}, with centres {centers} and gamma "
            f"{numbers(part.gamma)}: the point {numbers(point)} scores {numbers(part.scores([point])[0])}."
        )


def obeyed(cases: Iterable[Case], verbs: list[str], rng: np.random.Generator) -> Iterator[Evidence]:
    """Try each model's rules of these kinds. A rule is non-trivial if the balls that could break it are not empty."""
    for case in cases:
        graph = case.graph
        model = case.model
        margin = case.margin
        for verb, pairs in rules_by_verb(rules_of(graph)).items():
            if verb in verbs:
                found = find_breaches(model, verb, pairs, margin, rng)
                filled = (model.gamma + per_label(margin, len(graph)).false > 0)[pairs]
                nontrivial = filled[:, 0] if verb == "implies" else filled.all(axis=1)
                example = found.describe(graph, int(found.residuals.argmax()))
                yield Evidence(len(pairs), nontrivial.sum(), found.residuals.max(), found.tolerance, example)


def breach(scores: Floats, verb: str, pairs: Ints, margin: Margin) -> Floats:
    """Return, for each point and rule, a number that is positive only where (5) or (6) fails."""
    true, false = per_label(margin, scores.shape[1])
    i, j = pairs.T
    second = true[j] - scores[:, j] if verb == "implies" else scores[:, j] + false[j]
    return np.minimum(scores[:, i] + false[i], second)


def find_breaches(model: ScoreModel, verb: str, pairs: Ints, margin: Margin, rng: np.random.Generator) -> Breaches:
    """Try some rules at random points, at far points and at their worst points."""
    residuals = []
    worst = []
    for start in range(0, len(pairs), _RULES_AT_ONCE):
        labels, local = np.unique(pairs[start : start + _RULES_AT_ONCE], return_inverse=True)
        local = local.reshape(-1, 2)
        part = restricted(model, labels)
        own = of_labels(margin, labels)
        points = np.vstack([worst_points(part, verb, local, own), random_points(part, own, rng)])
        amounts = breach(part.scores(points), verb, local, own)
        residuals.append(amounts.max(axis=0) / (largest(own) + ball_sizes(part)[local].sum(axis=1)))
        worst.append(points[amounts.argmax(axis=0)])
    return Breaches(model, verb, pairs, margin, np.concatenate(residuals), np.vstack(worst))


def worst_points(model: ScoreModel, verb: str, pairs: Ints, margin: Margin) -> Floats:
    """Return three points for each rule, on the line through its centres.

    Two are where the balls' surfaces come closest. The third has the largest `breach` of any point: there
    the two terms of the minimum are equal, unless a centre comes first.
    """
    i, j = pairs.T
    nu = model.centers
    d = np.sqrt(squared_norms(nu[j] - nu[i]))
    towards = np.where(d[:, None] > 0, (nu[j] - nu[i]) / np.where(d > 0, d, 1)[:, None], np.eye(1, model.rank))
    true, false = per_label(margin, len(nu))
    a = model.gamma[i] + false[i]
    if verb == "implies":
        c = model.gamma[j] - true[j]
        along = [-_root(a), d - _root(c), np.minimum(d - _root(2 * (a + c) - d**2), 0) / 2]
    else:
        b = model.gamma[j] + false[j]
        along = [_root(a), d - _root(b), np.clip((a - b + d**2) / np.where(d > 0, 2 * d, 1), 0, d)]
    return np.vstack([nu[i] + t[:, None] * towards for t in along])


def random_points(model: ScoreModel, margin: Margin, rng: np.random.Generator) -> Floats:
    """Return points inside, on and around each ball s ≥ −δ, and some far from them all."""
    radii = _root(model.gamma + per_label(margin, len(model.gamma)).false)
    extent = np.sqrt(ball_sizes(model).max())
    lengths = [radii * rng.random(len(radii)), radii, (1 + radii) * rng.lognormal(size=len(radii))]
    near = [model.centers + length[:, None] * _directions(len(length), model.rank, rng) for length in lengths]
    return np.vstack([*near, extent * np.array(FAR)[:, None] * _directions(len(FAR), model.rank, rng)])


def restricted(model: ScoreModel, labels: Ints) -> ScoreModel:
    """Return some of a model's balls, as a model whose input is μ itself. It has at least one dimension."""
    centers = model.centers[labels] if model.rank else np.zeros((len(labels), 1))
    return ScoreModel(np.eye(centers.shape[1]), centers, model.gamma[labels])


def ball_sizes(model: ScoreModel) -> Floats:
    """Return |γ| + ‖ν‖² for each label, and never 0."""
    return np.abs(model.gamma) + squared_norms(model.centers) + np.finfo(np.float64).tiny


def rule_name(graph: LabelGraph, verb: str, pair: Ints) -> str:
    """Return ``'cat' excludes 'dog'``."""
    return f"{graph.labels[pair[0]]!r} {verb} {graph.labels[pair[1]]!r}"


def numbers(values: Floats) -> str:
    """Write a vector with every entry and every digit, since a violation may lie in the last of either."""
    text = ", ".join(map(float_text, values))
    return text if len(values) == 1 else f"({text})"


def exact_margin(margin: Margin) -> str:
    """Write the margins with every digit."""
    if not isinstance(margin, Margins):
        return f"margin {float_text(margin)}"
    true, false = (numbers(np.atleast_1d(side)) for side in (margin.true, margin.false))
    return f"Margins(true={true}, false={false})"


def _root(values: Floats) -> Floats:
    return np.sqrt(np.maximum(values, 0))


def _directions(count: int, rank: int, rng: np.random.Generator) -> Floats:
    vectors = rng.normal(size=(count, rank))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
