"""Predict by thresholding each label's ball."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from hexembed.estimators.fitted.record import fitted_of
from hexembed.estimators.inputs.label_features import LabelFeatures
from hexembed.estimators.probabilities.coherence import agreeing, below_ancestors, on_side, reconciled
from hexembed.estimators.probabilities.distributions import Distribution, OverSets
from hexembed.estimators.probabilities.link import Link
from hexembed.estimators.wrapping.scorers import Scorer
from hexmodel.arrays import Bools, Floats, Ints, Matrix
from hexmodel.balls.model import ScoreModel, ball_scores
from hexmodel.balls.proof import Proof, verify
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.inference import map_inference
from hexmodel.inference.components import clashing_rows, illegal_rows
from hexmodel.margins import Margin
from hexmodel.solution import Solution


@dataclass(frozen=True, kw_only=True)
class Method:
    """How the balls were trained, in plain values, so that a user's own loss or family need not be at hand."""

    loss: str
    #: The name of the family, or None for a model that promises nothing.
    constraints: str | None
    #: The δ at which the rules are proved.
    margin: Margin
    #: Whether the scores are decoded by `map_inference`, as those of an unconstrained structured loss must be.
    by_inference: bool
    #: The name of the wrapped classifier, if there is one.
    wraps: str | None
    #: Whether votes that obey the graph stand as they are. In release 0.1.0 the balls decided every row.
    keeps_legal_votes: bool = False

    def decisions(self, scores: Floats, graph: LabelGraph) -> Ints:
        """Return each label alone, as in equation (22), unless the model needs inference."""
        return map_inference(scores, graph) if self.by_inference else (scores > 0).astype(np.int64)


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
    #: None if each label has a probability of its own. With clauses there always is one.
    distribution: Distribution | None = None
    #: None stands for the unit vectors.
    label_features: LabelFeatures | None = None

    def features(self, X: Any, graph: LabelGraph) -> Any:
        """Return rows as the balls see them: X itself, or the wrapped classifier's votes."""
        return X if self.scorer is None else _as_features(self._votes(self.scorer.scores(X), graph))

    def decide(self, X: Any, graph: LabelGraph) -> Ints:
        if self.distribution is None or not graph.clauses:
            if self.scorer is None:
                return self._decided_by_balls(X, graph)
            return self._decided_by_votes(self.scorer.scores(X), graph)
        decisions, rough = self._decisions_and_rough_log_odds(X, graph)
        if (unmet := rules_of(graph).breaks_clause(decisions.T > 0)).any():
            decisions[unmet] = map_inference(self.distribution.potentials(rough[unmet], graph), graph)
        return decisions

    def scores(self, X: Any, graph: LabelGraph) -> Floats:
        # Behind a classifier the balls see only its decisions, so their own scores would rank poorly.
        return self.model.scores(X) if self.scorer is None else self.log_odds(X, graph)

    def log_odds(self, X: Any, graph: LabelGraph) -> Floats:
        decisions, rough = self._decisions_and_rough_log_odds(X, graph)
        obeys_graph = self.solution.constrained or self.method.by_inference
        if self.distribution is None:
            log_odds = on_side(rough if self.scorer is None else reconciled(rough, graph), decisions > 0)
            return below_ancestors(log_odds, graph) if obeys_graph else log_odds
        log_odds = self.distribution.log_odds(rough, graph)
        if graph.clauses:
            return log_odds
        return agreeing(log_odds, decisions > 0, graph) if obeys_graph else on_side(log_odds, decisions > 0)

    def potentials(self, X: Any, graph: LabelGraph) -> Floats:
        if self.distribution is None:
            return self.log_odds(X, graph)
        return self.distribution.potentials(self._decisions_and_rough_log_odds(X, graph)[1], graph)

    def proof(self, graph: LabelGraph) -> Proof | None:
        """Verify the model that predicts at the margin of its constraints, or return None if it has none."""
        return verify(self.model, graph, margin=self.method.margin) if self.solution.constrained else None

    def _votes(self, scores: Floats, graph: LabelGraph) -> Bools:
        cast = self._cast(scores, graph)
        if graph.clauses or not isinstance(self.distribution, OverSets):
            return cast
        # Balls that were written down would drop both of two rival paths, so the probabilities choose between them.
        if len(torn := clashing_rows(rules_of(graph).rivals, cast.T)):
            cast[torn] = self._cast(self.distribution.log_odds(self.link(scores[torn]), graph), graph)
        return cast

    def _cast(self, scores: Floats, graph: LabelGraph) -> Bools:
        """What `imitation.votes` gives, but dense as the scores are: a sparse step costs more than a whole row does."""
        cast = scores > 0
        rows, labels = np.divmod(np.flatnonzero(cast & self.trusted), len(graph))
        ancestors = rules_of(graph).ancestors
        counts = ancestors.indptr[labels + 1] - ancestors.indptr[labels]
        entries = np.arange(counts.sum()) + (ancestors.indptr[labels + 1] - counts.cumsum()).repeat(counts)
        cast[rows.repeat(counts), ancestors.indices[entries]] = True
        return cast

    def _decided_by_votes(self, scores: Floats, graph: LabelGraph) -> Ints:
        cast = self._votes(scores, graph)
        if not self.method.keeps_legal_votes:
            return self._decided_by_balls(_as_features(cast), graph)
        # No arrangement of balls holds every legal set of every graph, so they decide only where they are needed.
        decisions = cast.astype(np.int64)
        if len(broken := illegal_rows(rules_of(graph), cast.T)):
            decisions[broken] = self._decided_by_balls(_as_features(cast[broken]), graph)
        return decisions

    def _decided_by_balls(self, features: Any, graph: LabelGraph) -> Ints:
        return self.method.decisions(self.model.scores(features), graph)

    def _decisions_and_rough_log_odds(self, X: Any, graph: LabelGraph) -> tuple[Ints, Floats]:
        """What the balls decide, and each label's log-odds before the rules have had a say."""
        if self.scorer is None:
            mu = self.model.embed(X)
            scores = ball_scores(mu, self.model.centers, self.model.gamma)
            return self.method.decisions(scores, graph), self.link(scores, mu)
        wrapped_scores = self.scorer.scores(X)
        return self._decided_by_votes(wrapped_scores, graph), self.link(wrapped_scores)


def balls_of(classifier: Any) -> BallPredictor | None:
    """Return a fitted classifier's balls, or None if it predicts without any."""
    predictor = fitted_of(classifier).predictor
    return predictor if isinstance(predictor, BallPredictor) else None


def _as_features(cast: Bools) -> Matrix:
    """Sparse 0 and 1."""
    rows, labels = np.divmod(np.flatnonzero(cast), cast.shape[1])
    return sparse.csr_array((np.ones(len(rows)), labels, rows.searchsorted(np.arange(len(cast) + 1))), shape=cast.shape)
