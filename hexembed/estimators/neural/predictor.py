"""Predict from a trained network and its head, without PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from hexembed.estimators.fitted.record import fitted_of
from hexembed.estimators.neural.network import Dense, Network
from hexembed.estimators.neural.recipe import Training
from hexembed.estimators.probabilities.coherence import as_log_odds
from hexembed.estimators.probabilities.link import Link
from hexmodel.arrays import Floats, Ints, as_features
from hexmodel.balls.model import ScoreModel
from hexmodel.crf import marginals
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.inference import map_inference
from hexmodel.probabilities import ball_probabilities, coherent, shared, signed_distances

_ROWS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class CRFOutput:
    """What a `CRFHead` has learnt."""

    linear: Dense
    #: The graph whose legal sets are summed over, if it is not the classifier's own.
    summed: LabelGraph | None

    def scores(self, activations: Floats) -> Floats:
        return activations @ self.linear.weights + self.linear.bias

    def log_odds(self, scores: Floats, graph: LabelGraph) -> Floats:
        if self.summed is None:
            return as_log_odds(marginals(scores, graph))
        return as_log_odds(coherent(shared(marginals(scores, self.summed), rules_of(graph).rivals), graph))


@dataclass(frozen=True, eq=False)
class BallOutput:
    """What a `BallHead` has learnt."""

    model: ScoreModel
    temperature: float

    def scores(self, activations: Floats) -> Floats:
        return signed_distances(self.model, activations) / self.temperature

    def log_odds(self, scores: Floats, graph: LabelGraph) -> Floats:
        probabilities = ball_probabilities(scores, graph)
        return np.where(probabilities == expit(scores), scores, as_log_odds(probabilities))


@dataclass(frozen=True, eq=False)
class NeuralPredictor:
    """Hidden layers, a head, and how they were trained."""

    network: Network
    output: CRFOutput | BallOutput
    training: Training

    @property
    def scorer(self) -> None:
        """No classifier is wrapped."""

    @property
    def link(self) -> Link:
        """The scores need none."""
        output = self.output
        return Link.uniform(len(output.model.gamma if isinstance(output, BallOutput) else output.linear.bias))

    def activations(self, X: Any, graph: LabelGraph) -> Floats:
        return _in_batches(self.network, X)

    def scores(self, X: Any, graph: LabelGraph) -> Floats:
        return _in_batches(lambda rows: self.output.scores(self.network(rows)), X)

    def potentials(self, X: Any, graph: LabelGraph) -> Floats:
        return self.scores(X, graph)

    def decide(self, X: Any, graph: LabelGraph) -> Ints:
        """Equation (1). A row whose thresholded scores are legal is not searched, and the balls' break only clauses."""
        return map_inference(self.scores(X, graph), graph)

    def log_odds(self, X: Any, graph: LabelGraph) -> Floats:
        return self.output.log_odds(self.scores(X, graph), graph)


def balls_behind_network(classifier: Any) -> ScoreModel | None:
    """Return the balls of a fitted `NeuralClassifier`, or None for another head or classifier."""
    output = getattr(fitted_of(classifier).predictor, "output", None)
    return output.model if isinstance(output, BallOutput) else None


def _in_batches(function: Callable[[Any], Floats], X: Any) -> Floats:
    X = as_features(X)
    starts = range(0, max(1, X.shape[0]), _ROWS_AT_ONCE)
    return np.vstack([function(X[start : start + _ROWS_AT_ONCE]) for start in starts])
