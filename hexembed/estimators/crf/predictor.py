"""Predict by equation (1), and give the probabilities of equation (2)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hexembed.estimators.crf.solver import CRFSolution
from hexembed.estimators.held_out.calibration import Rescaling
from hexembed.estimators.probabilities.coherence import as_log_odds
from hexembed.estimators.probabilities.link import Link
from hexembed.estimators.wrapping.scorers import LinearScorer
from hexmodel.arrays import Floats, Ints
from hexmodel.crf import circuit_of
from hexmodel.crf.circuit import Circuit
from hexmodel.graph import LabelGraph
from hexmodel.inference import map_inference
from hexmodel.probabilities import coherent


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
            doubt = 0.1 + np.clip(entropy, 0, scores.shape[1] * np.log(2))  # huge scores leave only rounding
            return np.nan_to_num(self.scale * doubt[:, None] ** self.power * scores)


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
