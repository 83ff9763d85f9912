"""Predict by exact inference on a wrapped classifier's scores."""

from dataclasses import dataclass
from typing import Any

from hexembed.estimators.probabilities.coherence import agreeing, below_ancestors, on_side, reconciled
from hexembed.estimators.probabilities.distributions import Distribution
from hexembed.estimators.probabilities.link import Link
from hexembed.estimators.wrapping.scorers import Scorer
from hexmodel.arrays import Floats, Ints
from hexmodel.graph import LabelGraph
from hexmodel.inference import map_inference


@dataclass(frozen=True, eq=False)
class InferencePredictor:
    """A fitted classifier, the link from its scores to log-odds, and the distribution that is made of those."""

    scorer: Scorer
    link: Link
    #: None if each label has a probability of its own: with no graph and one class a row, and in release 0.1.0.
    distribution: Distribution | None = None

    def decide(self, X: Any, graph: LabelGraph) -> Ints:
        # A clause makes labels compete whose scores are all below 0, and those are comparable only as potentials.
        return map_inference(self.potentials(X, graph) if graph.clauses else self.scorer.scores(X), graph)

    def scores(self, X: Any, graph: LabelGraph) -> Floats:
        return self.scorer.scores(X)

    def log_odds(self, X: Any, graph: LabelGraph) -> Floats:
        scores = self.scorer.scores(X)
        if self.distribution is None:
            log_odds = reconciled(self.link(scores), graph)
            return below_ancestors(on_side(log_odds, map_inference(scores, graph) > 0), graph)
        log_odds = self.distribution.log_odds(self.link(scores), graph)
        return log_odds if graph.clauses else agreeing(log_odds, map_inference(scores, graph) > 0, graph)

    def potentials(self, X: Any, graph: LabelGraph) -> Floats:
        if self.distribution is None:
            return self.log_odds(X, graph)
        return self.distribution.potentials(self.link(self.scorer.scores(X)), graph)
