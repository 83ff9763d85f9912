"""Predict by exact inference on a wrapped classifier's scores."""

from dataclasses import dataclass
from typing import Any

from hexembed.estimators.probabilities.calibration import Link
from hexembed.estimators.probabilities.coherence import below_ancestors, on_side, reconciled
from hexembed.estimators.wrapping.scorers import Scorer
from hexmodel.arrays import Floats, Ints
from hexmodel.graph import LabelGraph
from hexmodel.inference import map_inference


@dataclass(frozen=True, eq=False)
class InferencePredictor:
    """A fitted classifier, and the link from its scores to log-odds."""

    scorer: Scorer
    link: Link

    def decide(self, X: Any, graph: LabelGraph) -> Ints:
        return map_inference(self.scorer.scores(X), graph)

    def scores(self, X: Any, graph: LabelGraph) -> Floats:
        return self.scorer.scores(X)

    def log_odds(self, X: Any, graph: LabelGraph) -> Floats:
        scores = self.scorer.scores(X)
        log_odds = reconciled(self.link(scores), graph)
        return below_ancestors(on_side(log_odds, map_inference(scores, graph) > 0), graph)

    def potentials(self, X: Any, graph: LabelGraph) -> Floats:
        return self.log_odds(X, graph)
