"""Predict by thresholding each label's ball."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hexembed.estimators.fitted.record import fitted_of
from hexembed.estimators.probabilities.calibration import Link
from hexembed.estimators.probabilities.coherence import below_ancestors, on_side, reconciled
from hexembed.estimators.wrapping.imitation import votes
from hexembed.estimators.wrapping.scorers import Scorer
from hexmodel.arrays import Bools, Floats, Ints
from hexmodel.balls.model import ScoreModel, ball_scores
from hexmodel.balls.proof import Proof, verify
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.inference import map_inference
from hexmodel.solution import Solution


@dataclass(frozen=True, kw_only=True)
class Method:
    """How the balls were trained, in plain values, so that a user's own loss or family need not be at hand."""

    loss: str
    #: The name of the family, or None for a model that promises nothing.
    constraints: str | None
    #: The δ at which the rules are proved.
    margin: float
    #: Whether the scores are decoded by `map_inference`, as those of an unconstrained structured loss must be.
    by_inference: bool
    #: The name of the wrapped classifier, if there is one.
    wraps: str | None


@dataclass(frozen=True, eq=False, kw_only=True)
class BallPredictor:
    """The balls, with the classifier in front of them if there is one."""

    method: Method
    solution: Solution
    regularization: float
    #: What predicts: the solution's model, with its embedding spread about `pivot` by the factor `stretch`.
    model: ScoreModel
    stretch: float
    pivot: Floats
    link: Link
    scorer: Scorer | None
    #: The labels whose votes count for their ancestors too.
    trusted: Bools

    def features(self, X: Any, graph: LabelGraph) -> Any:
        """Return rows as the balls see them: X itself, or the wrapped classifier's votes."""
        return X if self.scorer is None else votes(self.scorer.scores(X), graph, self.trusted)

    def decide(self, X: Any, graph: LabelGraph) -> Ints:
        decisions = self._decisions(self.model.scores(self.features(X, graph)), graph)
        if graph.clauses and (unmet := rules_of(graph).breaks_clause(decisions.T > 0)).any():
            decisions[unmet] = map_inference(self.potentials(X, graph)[unmet], graph)
        return decisions

    def scores(self, X: Any, graph: LabelGraph) -> Floats:
        # Behind a classifier the balls see only its decisions, so their own scores would rank poorly.
        return self.model.scores(X) if self.scorer is None else self.log_odds(X, graph)

    def log_odds(self, X: Any, graph: LabelGraph) -> Floats:
        if self.scorer is None:
            mu = self.model.embed(X)
            scores = ball_scores(mu, self.model.centers, self.model.gamma)
            log_odds = self.link(scores, mu)
        else:
            wrapped_scores = self.scorer.scores(X)
            scores = self.model.scores(votes(wrapped_scores, graph, self.trusted))
            log_odds = reconciled(self.link(wrapped_scores), graph)
        log_odds = on_side(log_odds, self._decisions(scores, graph) > 0)
        obeys_graph = self.solution.constrained or self.method.by_inference
        return below_ancestors(log_odds, graph) if obeys_graph else log_odds

    def potentials(self, X: Any, graph: LabelGraph) -> Floats:
        return self.log_odds(X, graph)

    def proof(self, graph: LabelGraph) -> Proof | None:
        """Verify the model that predicts at the margin of its constraints, or return None if it has none."""
        return verify(self.model, graph, margin=self.method.margin) if self.solution.constrained else None

    def _decisions(self, scores: Floats, graph: LabelGraph) -> Ints:
        """Each label alone, as in equation (22), unless the model needs inference."""
        return map_inference(scores, graph) if self.method.by_inference else (scores > 0).astype(np.int64)


def balls_of(classifier: Any) -> BallPredictor | None:
    """Return a fitted classifier's balls, or None if it predicts without any."""
    predictor = fitted_of(classifier).predictor
    return predictor if isinstance(predictor, BallPredictor) else None
