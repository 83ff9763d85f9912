"""A loss at other margins than 1.

The shortfall δ − σ·s is 1 − σ·s′ for the moved score s′ = s − σ·(δ − 1). So the loss is handed moved scores, its
slopes and valid duals stay as they are, and its conjugate falls by w·(δ − 1).
"""

from typing import Any

import numpy as np

from hexmodel.arrays import Floats
from hexmodel.losses.row_loss import RowLoss, Smoothed
from hexmodel.margins import LabelMargins
from hexmodel.rows.blocks import Block
from hexmodel.targets import Signs


class WithMargins:
    """Stands for a `RowLoss`. Whatever involves neither the scores nor the conjugate is that loss's own."""

    def __init__(self, loss: RowLoss, margins: LabelMargins) -> None:
        self.at_unit_margin = loss
        self.margins = margins
        self.sure_score = loss.sure_score + float(np.max(margins))
        self.log_odds_per_score = loss.log_odds_per_score / float(np.mean(margins))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # pickle asks for such names before there is a loss
            raise AttributeError(name)
        return getattr(self.at_unit_margin, name)

    def evaluate(self, m: Floats, signs: Signs) -> tuple[Floats, Floats]:
        return self.at_unit_margin.evaluate(m + (self._of_entries(signs) - 1), signs)

    def conjugate(self, block: Block) -> Floats:
        moved_by = np.einsum("ik,ik->i", block.duals, self._of_entries(block.signs) - 1)
        return self.at_unit_margin.conjugate(block) - moved_by

    def dual_objective(self, block: Block) -> float:
        worth = np.einsum("ik,ik->i", block.duals, self._of_entries(block.signs))
        return float(block.weights @ (worth - self.at_unit_margin.conjugate(block)))

    def smoothed(self, block: Block, scores: Floats, step: float) -> Smoothed:
        return self.at_unit_margin.smoothed(block, self._moved(scores, block.signs), step)

    def value_and_derivatives(self, block: Block, scores: Floats, step: float) -> tuple[float, Floats]:
        return self.at_unit_margin.value_and_derivatives(block, self._moved(scores, block.signs), step)

    def curvature(self, block: Block, scores: Floats, step: float, w: Floats) -> Floats:
        return self.at_unit_margin.curvature(block, self._moved(scores, block.signs), step, w)

    def with_working_set(self, block: Block, scores: Floats, step: float) -> Block:
        return self.at_unit_margin.with_working_set(block, self._moved(scores, block.signs), step)

    def _of_entries(self, signs: Signs) -> Floats:
        """δ for each entry. That of an unknown target counts for nothing."""
        return np.where(signs > 0, self.margins.true, self.margins.false)

    def _moved(self, scores: Floats, signs: Signs) -> Floats:
        return scores + np.where(signs > 0, 1 - self.margins.true, self.margins.false - 1)
