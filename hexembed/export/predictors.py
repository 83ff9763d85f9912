"""Each kind of predictor, with its scorer and its calibration."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto

from hexembed.decisions.coherence import SURE
from hexembed.estimators.calibration import (
    MAX_EMBEDDING,
    MAX_SCORE,
    ROUNDING,
    Curve,
    Distribution,
    Link,
    OverLabels,
    OverPaths,
    OverSets,
    Rescaling,
)
from hexembed.estimators.fitted.predictors import BallPredictor, CRFPredictor, InferencePredictor
from hexembed.estimators.fitted.scorers import FamilyOdds, FamilyScorer, PathScorer
from hexembed.estimators.neural.network import MAX_INPUT, CRFOutput, Network, NeuralPredictor
from hexembed.export.coherence import (
    above_descendants,
    agreeing,
    as_log_odds,
    below_ancestors,
    breaks_clause,
    excluded_by,
    expit,
    is_illegal,
    on_side,
    reconciled,
    shared,
    within_groups,
)
from hexembed.export.features import Features
from hexembed.export.inference import map_inference, sum_product
from hexembed.export.tensors import Tensor, lists_of, maxima, product, stacked, sums, where
from hexmodel.balls.model import UNDERFLOW, ScoreModel, rounding_unit
from hexmodel.balls.proof import verify
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.rules import TOP, is_exclusive_forest, parents_in_forest


class Outputs(NamedTuple):
    """What a predictor's `decide` and `log_odds` give. The first is written only if a decision needs it."""

    decide: Callable[[], Tensor]
    log_odds: Tensor


def of_crf(predictor: CRFPredictor, X: Features, graph: LabelGraph) -> Outputs:
    scores = _scores(predictor.scorer, X)
    if predictor.rescaling is not None:
        scores = _rescaled(predictor.rescaling, scores)
    log_Z, marginals = sum_product(scores, predictor.summed or graph)
    if (tempering := predictor.tempering) is not None:
        entropy = (log_Z - (marginals * scores).sum()).clip(0, len(graph) * np.log(2))
        factors = tempering.scale * (0.1 + entropy).op("Pow", float(tempering.power))
        _, marginals = sum_product(factors * scores, predictor.summed or graph)
    return Outputs(lambda: map_inference(scores, graph), as_log_odds(marginals))


def of_inference(predictor: InferencePredictor, X: Features, graph: LabelGraph) -> Outputs:
    scores = _scores(predictor.scorer, X)
    rough = _linked(predictor.link, scores)
    best = cache(lambda: map_inference(scores, graph))
    if (distribution := predictor.distribution) is None:
        log_odds = below_ancestors(on_side(reconciled(rough, graph), best()), graph)
        return Outputs((lambda: map_inference(log_odds, graph)) if graph.clauses else best, log_odds)
    log_odds = _log_odds(distribution, rough, graph)
    if graph.clauses:
        return Outputs(lambda: map_inference(_potentials(distribution, rough, graph), graph), log_odds)
    return Outputs(best, agreeing(log_odds, best(), graph))


def of_balls(predictor: BallPredictor, X: Features, graph: LabelGraph) -> Outputs:
    if predictor.scorer is None:
        decisions, rough = _by_balls(predictor, X, graph)
    else:
        scores = _scores(predictor.scorer, X)
        rough = _linked(predictor.link, scores)
        cast = _votes(predictor, scores, rough, graph)
        decisions, _ = _by_balls(predictor, Features(cast, len(graph)), graph)
        if predictor.method.keeps_legal_votes:
            decisions = where(is_illegal(cast, graph), decisions, cast)
    if (distribution := predictor.distribution) is None:
        log_odds = on_side(rough if predictor.scorer is None else reconciled(rough, graph), decisions)
        return Outputs(lambda: decisions, log_odds)
    log_odds = _log_odds(distribution, rough, graph)
    if not graph.clauses:
        return Outputs(lambda: decisions, agreeing(log_odds, decisions, graph))
    best = map_inference(_potentials(distribution, rough, graph), graph)
    return Outputs(lambda: where(breaks_clause(decisions, graph), best, decisions), log_odds)


def of_network(predictor: NeuralPredictor, X: Features, graph: LabelGraph) -> Outputs:
    activations = _activations(predictor.network, X)
    if isinstance(output := predictor.output, CRFOutput):
        scores = activations.times(output.linear.weights) + output.linear.bias
        _, marginals = sum_product(scores, output.summed or graph)
        probabilities = marginals if output.summed is None else shared(marginals, graph)
        return Outputs(lambda: map_inference(scores, graph), as_log_odds(probabilities))
    model = output.model
    _, scores = _ball_scores(model, activations)
    radii = np.copysign(np.sqrt(np.abs(model.gamma)), model.gamma)
    logits = (radii - (model.gamma - scores).at_least(0).sqrt()) / output.temperature
    log_odds = as_log_odds(shared(expit(logits), graph))
    return Outputs(lambda: map_inference(logits, graph) if graph.clauses else _inside(model, scores, graph), log_odds)


#: The function for each kind of predictor.
OUTPUTS: dict[type, Callable[..., Outputs]] = {
    BallPredictor: of_balls,
    CRFPredictor: of_crf,
    InferencePredictor: of_inference,
    NeuralPredictor: of_network,
}


def _ball_scores(model: ScoreModel, X: Features) -> tuple[Tensor, Tensor]:
    """μ, and equation (9) as γ − ‖ν‖² + 2 μ·ν − ‖μ‖². A score that overflows is in no ball."""
    mu = X.times(model.U) if model.offset is None else X.times(model.U) + model.offset
    scores = product(2 * model.centers.T, mu) + (model.gamma - (model.centers**2).sum(axis=1)) - (mu * mu).sum()
    return mu, where(scores < np.inf, scores, -np.inf)


def _inside(model: ScoreModel, scores: Tensor, graph: LabelGraph) -> Tensor:
    """The labels whose scores, and whose ancestors', are above their rounding error. docs/export.md has the proof."""
    if not (proof := verify(model, graph)):
        raise InputError(f"The rules are {proof}. Only balls that keep them are exported: fit with constraints.")
    errors = rounding_unit(model.rank) * (np.abs(model.gamma) + (model.centers**2).sum(axis=1)) + UNDERFLOW
    return below_ancestors(scores > errors, graph)


def _by_balls(predictor: BallPredictor, X: Features, graph: LabelGraph) -> tuple[Tensor, Tensor]:
    """What the balls decide, and their rough log-odds."""
    mu, scores = _ball_scores(predictor.model, X)
    by_inference = predictor.method.by_inference
    decisions = map_inference(scores, graph) if by_inference else _inside(predictor.model, scores, graph)
    rough = _linked(predictor.link, scores)
    if len(tilt := predictor.link.tilt):
        rough = rough + product(tilt, mu.without_nan(0).clip(-MAX_EMBEDDING, MAX_EMBEDDING))
    return decisions, rough


def _votes(predictor: BallPredictor, scores: Tensor, rough: Tensor, graph: LabelGraph) -> Tensor:
    def votes(scores: Tensor) -> Tensor:
        positive = scores > 0
        return positive.at_least(above_descendants(positive * predictor.trusted, graph))

    cast = votes(scores)
    if graph.clauses or not isinstance(predictor.distribution, OverSets):
        return cast
    is_torn = (cast * excluded_by(cast, graph)).max()
    return where(is_torn, votes(_log_odds(predictor.distribution, rough, graph)), cast)


def _activations(network: Network, X: Features) -> Features:
    scaling = network.scaling
    X = X if scaling.is_wide else X.dense()
    scale = np.where(scaling.scale > 0, scaling.scale, np.inf)
    values = (X.values - X.own(scaling.mean[:, None])) / X.own(scale[:, None])
    scaled = Features(values.clip(-MAX_INPUT, MAX_INPUT), X.count, X.places)
    last = []
    for layers in network.members:
        own = scaled
        for layer in layers:
            totals = own.times(layer.weights) + layer.bias
            erf = (totals / np.sqrt(2)).cast(TensorProto.FLOAT).op("Erf").cast()  # onnxruntime has none in float64
            own = Features(totals * (1 + erf) / 2, len(layer.bias))
        last.append(own.values)
    return Features(stacked(last), network.width)


def _scores(scorer: Any, X: Features) -> Tensor:
    """The scorer is linear, or makes paths of the classes of one that is."""
    if isinstance(scorer, PathScorer):
        curved = _curved(scorer.curve, _scores(scorer.classes, X).clip(-MAX_SCORE, MAX_SCORE))
        return as_log_odds(product(scorer.labels_of_classes.astype(np.float64), curved.op("Softmax", axis=0)))
    scores = (X.times(scorer.coef.astype(np.float64)) + scorer.intercept).finite(nan=-SURE)
    return _by_family(scorer, scores) if isinstance(scorer, FamilyScorer) else scores


def _by_family(scorer: FamilyScorer, scores: Tensor) -> Tensor:
    rules = rules_of(scorer.graph)
    scores = (scorer.stretch * scores).clip(-MAX_SCORE, MAX_SCORE)
    parents = parents_in_forest(rules) % (rules.n_labels + 1)  # the top level's family comes last
    families = lists_of(parents, rules.n_labels + 1)
    of_stopping = np.where(scorer.may_stop | (families.sum(axis=1) == 0), 0.0, -np.inf)
    peaks = maxima(scores, families).at_least(of_stopping)
    totals = peaks + (sums((scores - peaks[parents]).exp(), families) + (of_stopping - peaks).exp()).log()
    if isinstance(scorer, FamilyOdds):
        return as_log_odds(sums(scores - totals[parents], rules.ancestors).exp())
    return scores - totals[np.arange(rules.n_labels)]


def _linked(link: Link, scores: Tensor) -> Tensor:
    return link.slope * scores.clip(-MAX_SCORE, MAX_SCORE) + link.intercept


def _rescaled(rescaling: Rescaling, scores: Tensor) -> Tensor:
    deviations = scores - rescaling.mean
    sizes = ((deviations * deviations).sum().sqrt() / rescaling.typical).at_least(1e-8)
    factors = rescaling.stretch * sizes.op("Pow", float(rescaling.power))
    return factors * deviations + rescaling.prior * rescaling.mean


def _curved(curve: Curve, scores: Tensor) -> Tensor:
    pieces = zip(curve.slopes, pairwise([-np.inf, *curve.knots, np.inf]), strict=True)
    first, *rest = [slopes * (scores.clip(*ends) - np.clip(0, *ends)) for slopes, ends in pieces]
    return sum(rest, first + curve.intercepts)


def _log_odds(distribution: Distribution, rough: Tensor, graph: LabelGraph) -> Tensor:
    if isinstance(distribution, OverPaths):
        return below_ancestors(rough, graph)
    curved = _curved(distribution.curve, rough)
    if isinstance(distribution, OverLabels):
        return below_ancestors(within_groups(reconciled(curved, graph), graph), graph)
    log_odds = as_log_odds(sum_product(curved, distribution.summed or graph)[1])
    return below_ancestors(log_odds if distribution.summed is None else within_groups(log_odds, graph), graph)


def _potentials(distribution: Distribution, rough: Tensor, graph: LabelGraph) -> Tensor:
    if isinstance(distribution, OverLabels):
        return _log_odds(distribution, rough, graph)
    if isinstance(distribution, OverSets):
        return _curved(distribution.curve, rough)
    if not is_exclusive_forest(rules_of(graph)):
        return rough
    parents = parents_in_forest(rules_of(graph))
    labels = np.arange(len(graph))
    reaches = expit(rough)
    of_families = sums(reaches, lists_of(parents % (len(graph) + 1), len(graph) + 1))
    of_empty = 1 - of_families[[TOP]]
    constant = where(of_empty > ROUNDING, -of_empty.at_least(ROUNDING).log(), SURE)
    stops = (reaches - of_families[labels]).at_least(np.exp(-SURE))
    totals = (constant + stops.log()) * np.isin(labels, distribution.ends)
    return totals - totals[parents] * (parents != TOP)
