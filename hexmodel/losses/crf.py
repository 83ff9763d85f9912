"""The negative log-likelihood of equation (2), on the balls' scores."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hexmodel.arrays import Bools, Floats
from hexmodel.errors import InputError, counted
from hexmodel.graph import LabelGraph
from hexmodel.inference.circuit import Circuit
from hexmodel.inference.crf import circuit_of, part_with_warning
from hexmodel.losses.flows import LossOverSets, duals_of_marginals
from hexmodel.losses.row_loss import Smoothed
from hexmodel.rows.blocks import Block, Blocks
from hexmodel.targets import Signs


@dataclass(frozen=True, eq=False)
class CRF(LossOverSets):
    """log Z − y·s, which is log Σ exp Σ (m − 1) over the labels on which each legal set y′ differs from y.

    A valid dual is w = E|y′ − y| under some distribution over the legal sets, and the conjugate is at most Σw less
    that distribution's entropy.
    """

    graph: LabelGraph
    circuit: Circuit
    name = "crf"
    log_odds_per_score = 1.0
    has_margin = False

    @classmethod
    def over(cls, graph: LabelGraph) -> Self:
        part = part_with_warning(graph)
        return cls(part, circuit_of(part))

    @property
    def max_curvature(self) -> float:  # type: ignore[override]
        """The trace of the labels' covariance is at most this."""
        return len(self.graph) / 4

    def check_targets(self, blocks: Blocks) -> None:
        if count := blocks.sum(_block_partly_unknown):
            raise InputError(
                f"Y has {counted(count, 'row')} with some unknown (NaN) targets. Summing those out is not convex, so "
                "the loss 'crf' cannot take them. Use CRFClassifier, which can, or another loss."
            )

    def evaluate(self, m: Floats, signs: Signs) -> tuple[Floats, Floats]:
        scores = signs * (1 - np.where(signs == 0, 0, m))
        log_Z, marginals = self.circuit.marginals(scores)
        return _losses(log_Z, scores, signs), duals_of_marginals(marginals, signs)

    def conjugate(self, block: Block) -> Floats:
        return block.duals.sum(axis=1) - self.circuit.entropy(block.flows) * block.signs.any(axis=1)

    def shrunk(self, block: Block, scale: float) -> Block:
        """Mix each row's distribution with its target."""
        if scale == 1:
            return block
        of_targets = self.circuit.flows_of_sets(block.signs > 0)
        return self.with_flows(block, scale * block.flows + (1 - scale) * of_targets)

    def bends_at(self, w: Floats, clearance: float) -> Bools:
        """Under a clause, several scores can move together at no cost."""
        return super().bends_at(w, clearance) & (not self.graph.clauses)

    def smoothed(self, block: Block, scores: Floats, step: float) -> Smoothed:
        log_Z, flows = self.circuit.upward(scores)
        self.circuit.downward(flows)
        return Smoothed(_losses(log_Z, scores, block.signs), self.with_flows(block, np.vstack(flows)))

    def value_and_derivatives(self, block: Block, scores: Floats, step: float) -> tuple[float, Floats]:
        log_Z, E = self.circuit.marginals(scores)
        E -= block.signs > 0
        E *= _known_weights(block)[:, None]
        return float(block.weights @ _losses(log_Z, scores, block.signs)), E

    def curvature(self, block: Block, scores: Floats, step: float, w: Floats) -> Floats:
        return w * (1 - w)


def _losses(log_Z: Floats, scores: Floats, signs: Signs) -> Floats:
    return (log_Z - np.einsum("ik,ik->i", scores, signs > 0)) * signs.any(axis=1)


def _known_weights(block: Block) -> Floats:
    return block.weights * block.signs.any(axis=1)


def _block_partly_unknown(block: Block) -> int:
    return int(np.count_nonzero(~block.signs.all(axis=1) & (_known_weights(block) > 0)))
