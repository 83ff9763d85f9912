"""Predict by equation (1), and give the probabilities of equation (2)."""

from dataclasses import dataclass
from typing import Any

from hexembed.estimators.crf.rescaling import Rescaling
from hexembed.estimators.crf.solver import CRFSolution
from hexembed.estimators.crf.tempering import Tempering
from hexembed.estimators.probabilities.calibration import Link
from hexembed.estimators.probabilities.coherence import as_log_odds
from hexembed.estimators.wrapping.scorers import LinearScorer
from hexmodel.arrays import Floats, Ints
from hexmodel.crf import circuit_of
from hexmodel.crf.sum_product import coherent
from hexmodel.graph import LabelGraph
from hexmodel.inference import map_inference


@dataclass(frozen=True, eq=False, kw_only=True)
class CRFPredictor:
    """Linear scores, with the evidence for them."""

    scorer: LinearScorer
    rescaling: Rescaling | None
    tempering: Tempering | None
    #: The graph whose legal sets are summed over, if it is not the classifier's own.
    summed: LabelGraph | None
    solution: CRFSolution
    regularization: float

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
