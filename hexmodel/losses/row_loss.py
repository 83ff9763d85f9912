"""All that the solvers and the lower bound ask of a loss.

With m = 1 − σ·s the shortfall of each entry from its margin, the loss of a row is convex in m, and so

    loss(m) = max_w  w·m − conjugate(w).

The duals w lie in a convex set that holds 0, are never negative, and are 0 for unknown targets. The best w is the
slope of the loss in m.

A loss with kinks is smoothed by a proximal step on its duals: w pays ‖w − w₀‖² / 2t for leaving its last value w₀.
Updating w₀ each round is the method of multipliers, so this leads to the optimum of the loss itself, with no need
for the step t to grow without limit.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from hexmodel.arrays import Bools, Floats, Ints, Matrix, dense
from hexmodel.constraints import ConstraintRows
from hexmodel.graph import LabelGraph
from hexmodel.margins import LabelMargins
from hexmodel.rows.blocks import Block, Blocks
from hexmodel.targets import Signs

#: A dual within this of 0 or 1 counts as being there.
AT_BOUND = 1e-12


def shortfalls(scores: Floats, signs: Signs) -> Floats:
    """Return m = 1 − σ·s, and −∞ for unknown targets, which then cost nothing under any loss."""
    m = 1 - signs * scores
    if not signs.all():
        m[signs == 0] = -np.inf
    return m


def finite_shortfalls(scores: Floats, signs: Signs) -> Floats:
    """Return m = 1 − σ·s, and 0 for unknown targets, whose duals a proximal step then leaves at 0."""
    return (1 - signs * scores) * (signs != 0)


def strictly_inside(w: Floats) -> Floats:
    """Return 1 where 0 < w < 1, which is where a clipped slope still moves with m, and 0 elsewhere."""
    return (w * (1 - w) > AT_BOUND).astype(w.dtype)


@dataclass(frozen=True, eq=False)
class Smoothed:
    """Each row's smoothed loss, and the block with the duals that attain it.

    `proximal_term` is the weighted sum of ‖w − w₀‖² / 2t, which is what updating the duals gains.
    """

    losses: Floats
    block: Block
    proximal_term: float = 0.0


class ConstrainedProgram(Protocol):
    """What `RowLoss.balance` reads of a `hexmodel.program.Program`."""

    @property
    def rows(self) -> ConstraintRows: ...

    @property
    def depths(self) -> Ints: ...

    @property
    def counts(self) -> Floats: ...

    @property
    def n_rows(self) -> int: ...

    @property
    def mean_weight(self) -> float: ...


class RowLoss(ABC):
    """A convex loss of one row's scores. Arrays have shape (n_samples, n_labels), and `step` is the t above."""

    name: str
    #: Whether the slopes are continuous. If not, the loss overrides `smoothed`.
    smooth = True
    #: Whether it has slopes and a conjugate, which the low-rank solver and the lower bound need.
    has_duals = True
    #: No valid dual is above this.
    max_slope = 1.0
    #: No second derivative is above this.
    max_curvature = np.inf
    #: What a unit of score is taken to be worth before probabilities are calibrated. This suits a margin of 1.
    log_odds_per_score = 3.0
    #: Whether m is a shortfall from a margin, so that `WithMargins` can set another. A likelihood has none.
    has_margin = True
    #: Whether a model trained with no constraints needs inference to predict.
    predicts_by_inference = False
    #: Whether `hexmodel.presolve` may set aside the labels that are always or never true.
    allows_presolve = True
    #: It gives them a score this far on the right side, where the loss is below 1e-16.
    sure_score = 40.0
    #: The share that is taken off a bound if `balance` is less exact than the rounding of a sum.
    imbalance_allowance = 0.0

    @classmethod
    def over(cls, graph: LabelGraph) -> Self:
        """Return this loss for the labels of a graph."""
        return cls()

    def check_targets(self, blocks: Blocks) -> None:  # noqa: B027
        """Refuse targets that this loss cannot take. Most take any."""

    # The value and the conjugate.

    @abstractmethod
    def evaluate(self, m: Floats, signs: Signs) -> tuple[Floats, Floats]:
        """Return each row's loss, and the slopes w."""

    def value(self, block: Block, scores: Floats) -> float:
        """Return the weighted sum of the rows' losses. It may overwrite the scores."""
        return float(block.weights @ self.evaluate(shortfalls(scores, block.signs), block.signs)[0])

    @abstractmethod
    def conjugate(self, block: Block) -> Floats:
        """Return each row's conjugate at the block's valid duals, or a number above it."""

    def dual_objective(self, block: Block) -> float:
        """Return the block's term of the lower bound: the part of w·m − conjugate(w) that is free of the scores."""
        return float(block.weights @ (block.duals.sum(axis=1) - self.conjugate(block)))

    def shrunk(self, block: Block, scale: float) -> Block:
        """Return the block with its valid duals, which may be sparse, times a number from 0 to 1."""
        return replace(block, duals=np.minimum(scale * dense(block.duals), self.max_slope))

    def bends_at(self, w: Floats, clearance: float) -> Bools:
        """Mark the duals that are at least `clearance` from every slope of a straight part of the loss."""
        return (clearance < w) & (w < self.max_slope - clearance)

    # Smoothing and curvature, for the low-rank solver.

    def smoothed(self, block: Block, scores: Floats, step: float) -> Smoothed:
        """Evaluate the loss after a proximal step from the block's duals. A smooth loss needs none."""
        losses, w = self.evaluate(shortfalls(scores, block.signs), block.signs)
        return Smoothed(losses, replace(block, duals=w))

    def value_and_derivatives(self, block: Block, scores: Floats, step: float) -> tuple[float, Floats]:
        """Return the weighted sum of `smoothed`, and its derivatives E in the scores, which it may overwrite."""
        smoothed = self.smoothed(block, scores, step)
        return float(block.weights @ smoothed.losses), smoothed.block.slopes()

    @abstractmethod
    def curvature(self, block: Block, scores: Floats, step: float, w: Floats) -> Floats:
        """Estimate the second derivative of `smoothed` in each score, where its duals are w. Only speed rests on it."""

    def with_mean_slopes(self, block: Block, slopes: Sequence[Matrix], shares: Floats) -> Block:
        """Return the block with a convex combination of slopes from `evaluate`, each sparse, as its duals."""
        return replace(block, duals=sum(share * w.toarray() for share, w in zip(shares, slopes, strict=True)))

    def duals_to_keep(self, blocks: Blocks) -> tuple[Matrix, ...]:
        """Return the duals that a solution should keep for `with_first_duals`, one matrix a block."""
        return ()

    def with_first_duals(self, blocks: Blocks, kept: Sequence[Matrix]) -> Blocks:
        """Return the blocks with the duals to begin from: those `kept` by an earlier solve, if they are of use."""
        return blocks

    # Balancing, for the lower bound.

    @abstractmethod
    def balance(self, program: ConstrainedProgram, blocks: Blocks, z: Floats) -> tuple[Blocks, Floats]:
        """Move any duals to valid ones nearby, at which each label's Σ weight·σ·w equals its entry of Gᵀz."""


class WithMargins:
    """A `RowLoss` at other margins than 1.

    The shortfall δ − σ·s is 1 − σ·s′ for the moved score s′ = s − σ·(δ − 1). So the loss is handed moved scores, its
    slopes and valid duals stay as they are, and its conjugate falls by w·(δ − 1). All other attributes are its own.
    """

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

    def value(self, block: Block, scores: Floats) -> float:
        return self.at_unit_margin.value(block, self._moved(scores, block.signs))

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

    def _of_entries(self, signs: Signs) -> Floats:
        """δ for each entry. That of an unknown target counts for nothing."""
        return np.where(signs > 0, self.margins.true, self.margins.false)

    def _moved(self, scores: Floats, signs: Signs) -> Floats:
        return scores + np.where(signs > 0, 1 - self.margins.true, self.margins.false - 1)
