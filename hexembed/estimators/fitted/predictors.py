"""What each linear or wrapping classifier learns, and how that predicts: by balls, by inference, or as a CRF."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from hexembed.decisions.coherence import agreeing, as_log_odds, below_ancestors, on_side, reconciled
from hexembed.estimators.calibration import Distribution, Link, OverSets, Rescaling
from hexembed.estimators.fitted.record import fitted_of
from hexembed.estimators.fitted.scorers import LinearScorer, Scorer
from hexembed.estimators.inputs.label_features import LabelFeatures
from hexmodel.arrays import Bools, Floats, Ints, Matrix
from hexmodel.balls.model import ScoreModel, ball_scores
from hexmodel.balls.proof import Proof, verify
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.inference import map_inference
from hexmodel.inference.best_sets import clashing_rows, illegal_rows
from hexmodel.inference.circuit import Circuit
from hexmodel.inference.crf import circuit_of
from hexmodel.margins import Margin
from hexmodel.probabilities import coherent
from hexmodel.solution import Progress, Solution, Status, relative_gap
from hexmodel.text import Displayed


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
        return X if self.scorer is None else votes_as_features(self._votes(self.scorer.scores(X), graph))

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
        cast = votes(scores, graph, self.trusted)
        if graph.clauses or not isinstance(self.distribution, OverSets):
            return cast
        # Balls that were written down would drop both of two rival paths, so the probabilities choose between them.
        if len(torn := clashing_rows(rules_of(graph).rivals, cast.T)):
            cast[torn] = votes(self.distribution.log_odds(self.link(scores[torn]), graph), graph, self.trusted)
        return cast

    def _decided_by_votes(self, scores: Floats, graph: LabelGraph) -> Ints:
        cast = self._votes(scores, graph)
        if not self.method.keeps_legal_votes:
            return self._decided_by_balls(votes_as_features(cast), graph)
        # No arrangement of balls holds every legal set of every graph, so they decide only where they are needed.
        decisions = cast.astype(np.int64)
        if len(broken := illegal_rows(rules_of(graph), cast.T)):
            decisions[broken] = self._decided_by_balls(votes_as_features(cast[broken]), graph)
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


def stretched(model: ScoreModel, pivot: Floats, stretch: float) -> ScoreModel:
    """Spread the embedding about `pivot`, its mean in training, or about 0 if the model has no offset.

    With many features, new rows land nearer the mean than training rows did, and so fall short of the small balls.
    The balls do not move, so whatever `verify` proves of them still holds.
    """
    if stretch == 1:
        return model
    offset = None if model.offset is None else pivot + stretch * (model.offset - pivot)
    return replace(model, U=stretch * model.U, offset=offset)


def balls_of(classifier: Any) -> BallPredictor | None:
    """Return a fitted classifier's balls, or None if it predicts without any."""
    predictor = fitted_of(classifier).predictor
    return predictor if isinstance(predictor, BallPredictor) else None


def votes(scores: Floats, graph: LabelGraph, trusted: Bools) -> Bools:
    """Return the labels that score above 0. A vote for a `trusted` label is a vote for its ancestors too."""
    cast = scores > 0
    # A product with the sparse matrix of ancestors would take longer than all the rest of predicting one row.
    rows, labels = np.divmod(np.flatnonzero(cast & trusted), len(graph))
    ancestors = rules_of(graph).ancestors
    counts = ancestors.indptr[labels + 1] - ancestors.indptr[labels]
    entries = np.arange(counts.sum()) + (ancestors.indptr[labels + 1] - counts.cumsum()).repeat(counts)
    cast[rows.repeat(counts), ancestors.indices[entries]] = True
    return cast


def votes_as_features(cast: Bools) -> Matrix:
    """Return the votes as the balls take them: sparse 0 and 1."""
    rows, labels = np.divmod(np.flatnonzero(cast), cast.shape[1])
    return sparse.csr_array((np.ones(len(rows)), labels, rows.searchsorted(np.arange(len(cast) + 1))), shape=cast.shape)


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


@dataclass(frozen=True, kw_only=True, repr=False)
class CRFSolution(Displayed):
    """How a `CRFClassifier`'s last solve ended.

    Attributes
    ----------
    status : Status
        OPTIMAL only if the certified gap is at most `tol`. With unknown targets the best is STATIONARY.
    objective : float
        Σ weight · (log Z − y·s) + λ‖W‖²/2.
    lower_bound : float or None
        No coefficients have a lower objective. None if some targets were unknown, which is not a convex problem.
    history : tuple of Progress
        One for each iteration. Its `violation` and `rank` are 0, since they speak of balls.
    """

    status: Status
    objective: float
    lower_bound: float | None
    history: tuple[Progress, ...]

    @property
    def gap(self) -> float | None:
        """(objective − lower_bound) / max(1, objective), or None if there is no bound."""
        return None if self.lower_bound is None else relative_gap(self.objective, self.lower_bound)

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as plain values fit for JSON."""
        figures = {name: getattr(self, name) for name in ("objective", "lower_bound", "gap")}
        return {"status": self.status.value, **figures}

    def __repr__(self) -> str:
        bound = "no bound" if self.gap is None else f"lower bound {self.lower_bound:.7g}, gap {self.gap:.1e}"
        return f"<CRFSolution: {self.status.value}, objective {self.objective:.7g}, {bound}>"


@dataclass(frozen=True, kw_only=True)
class Tempering:
    """A temperature for each row, which only a model of format 2 has: s′ = scale · (H + 0.1)^power · s.

    H = log Z − E[y]·s is the entropy of the row's distribution. The order of its label sets stays as it is.
    """

    scale: float
    power: float

    def __call__(self, scores: Floats, circuit: Circuit) -> Floats:
        log_Z, marginals = circuit.marginals(scores)
        with np.errstate(over="ignore", invalid="ignore"):
            entropy = np.nan_to_num(log_Z - np.einsum("ik,ik->i", marginals, scores))
            floored = 0.1 + np.clip(entropy, 0, scores.shape[1] * np.log(2))  # huge scores leave only rounding
            return np.nan_to_num(self.scale * floored[:, None] ** self.power * scores)


@dataclass(frozen=True, eq=False, kw_only=True)
class CRFPredictor:
    """Linear scores, with the evidence for them."""

    scorer: LinearScorer
    rescaling: Rescaling | None
    tempering: Tempering | None = None
    #: The graph whose legal sets are summed over, if it is not the classifier's own.
    summed: LabelGraph | None
    solution: CRFSolution
    regularization: float
    #: The factor on heavy columns among words, as the penalty saw them.
    heavy_scale: float = 1.0

    @property
    def link(self) -> Link:
        """The scores need none: they are those of equation (2) already."""
        return Link.uniform(len(self.scorer.intercept))

    def potentials(self, X: Any, graph: LabelGraph) -> Floats:
        scores = self._rescaled(X)
        return scores if self.tempering is None else self.tempering(scores, circuit_of(self.summed or graph))

    def scores(self, X: Any, graph: LabelGraph) -> Floats:
        return self.potentials(X, graph)

    def decide(self, X: Any, graph: LabelGraph) -> Ints:
        return map_inference(self._rescaled(X), graph)

    def log_odds(self, X: Any, graph: LabelGraph) -> Floats:
        _, marginals = circuit_of(self.summed or graph).marginals(self.potentials(X, graph))
        return as_log_odds(coherent(marginals, graph))

    def _rescaled(self, X: Any) -> Floats:
        scores = self.scorer.scores(X)
        return scores if self.rescaling is None else self.rescaling(scores)
