"""The built-in losses that need no inference: the hinges, the logistic loss, and the separation ranking loss."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import entr, expit

from hexmodel.arrays import Floats, Matrix, squared_norms, sums_by
from hexmodel.losses.balancing import clipped, rescaled, side_sums, tilted, within_range
from hexmodel.losses.row_loss import ConstrainedProgram, RowLoss, Smoothed, finite_shortfalls, strictly_inside
from hexmodel.rows.blocks import Block, Blocks
from hexmodel.targets import Signs


class LabelwiseLoss(RowLoss):
    """Σ_k ℓ(m_k): a sum over labels, so that each dual may lie anywhere from 0 to `max_slope`."""

    def balance(self, program: ConstrainedProgram, blocks: Blocks, z: Floats) -> tuple[Blocks, Floats]:
        capacity = self.max_slope * program.counts
        z = within_range(program.rows, program.depths, z, capacity)
        target = program.rows.column_sums(z)
        blocks = tilted(blocks.map(clipped, self.max_slope), target, self.max_slope)
        return rescaled(blocks, target, side_sums(blocks), capacity, self.max_slope), z


class KinkedLoss(LabelwiseLoss):
    """A label-wise loss whose slope jumps. A model does not reveal its duals, so a solution keeps them."""

    smooth = False

    @abstractmethod
    def proximal_step(self, m: Floats, signs: Signs, last: Floats | float, step: float) -> Floats:
        """Return, entry by entry, the valid w that maximises w·m − conjugate(w) − (w − last)² / (2·step)."""

    def smoothed(self, block: Block, scores: Floats, step: float) -> Smoothed:
        m = finite_shortfalls(scores, block.signs)
        last = 0.0 if block.duals is None else block.duals
        w = self.proximal_step(m, block.signs, last, step)
        block = replace(block, duals=w)
        proximal_terms = squared_norms(w - last) / (2 * step)
        losses = np.einsum("ik,ik->i", w, m) - self.conjugate(block) - proximal_terms
        return Smoothed(losses, block, float(block.weights @ proximal_terms))

    def duals_to_keep(self, blocks: Blocks) -> tuple[Matrix, ...]:
        return tuple(sparse.csr_array(block.duals) for block in blocks.parts) if blocks.local else ()

    def with_first_duals(self, blocks: Blocks, kept: Sequence[Matrix]) -> Blocks:
        if not blocks.local or [w.shape for w in kept] != [block.signs.shape for block in blocks.parts]:
            return blocks
        pairs = zip(blocks.parts, kept, strict=True)
        return Blocks(tuple(replace(block, duals=w.toarray() * (block.signs != 0)) for block, w in pairs))


class Hinge(KinkedLoss):
    """Σ max(0, m): the right side of (27) with δ = 1, to which Proposition 6 reduces the structured hinge.

    Its conjugate is 0 on [0, 1].
    """

    name = "hinge"

    def evaluate(self, m: Floats, signs: Signs) -> tuple[Floats, Floats]:
        return np.maximum(m, 0).sum(axis=1), (m > 0).astype(np.float64)

    def conjugate(self, block: Block) -> Floats:
        return np.zeros(len(block.duals))

    def proximal_step(self, m: Floats, signs: Signs, last: Floats | float, step: float) -> Floats:
        return np.clip(last + step * m, 0, 1)

    def smoothed(self, block: Block, scores: Floats, step: float) -> Smoothed:
        w, pairings, proximal_terms = _stepped_duals(block, scores, block.duals, step)
        return Smoothed(pairings - proximal_terms, replace(block, duals=w), float(block.weights @ proximal_terms))

    def value_and_derivatives(self, block: Block, scores: Floats, step: float) -> tuple[float, Floats]:
        return _stepped_value(block, scores, block.duals, step)

    def curvature(self, block: Block, scores: Floats, step: float, w: Floats) -> Floats:
        return step * strictly_inside(w)


class SmoothHinge(LabelwiseLoss):
    """Σ of 0 for m ≤ 0, m²/2 up to m = 1, and m − ½ beyond. Its conjugate is w²/2 on [0, 1]."""

    name = "smooth_hinge"
    max_curvature = 1.0

    def evaluate(self, m: Floats, signs: Signs) -> tuple[Floats, Floats]:
        positive = np.maximum(m, 0)
        w = np.minimum(positive, 1)
        return np.einsum("ik,ik->i", w, positive - w / 2), w

    def value(self, block: Block, scores: Floats) -> float:
        return self.value_and_derivatives(block, scores, 1.0)[0] if block.large else super().value(block, scores)

    def conjugate(self, block: Block) -> Floats:
        return squared_norms(block.duals) / 2

    def smoothed(self, block: Block, scores: Floats, step: float) -> Smoothed:
        w, pairings, conjugates = _stepped_duals(block, scores, None, 1.0)
        return Smoothed(pairings - conjugates, replace(block, duals=w))

    def value_and_derivatives(self, block: Block, scores: Floats, step: float) -> tuple[float, Floats]:
        return _stepped_value(block, scores, None, 1.0)

    def curvature(self, block: Block, scores: Floats, step: float, w: Floats) -> Floats:
        return strictly_inside(w)


class Logistic(LabelwiseLoss):
    """Σ log(1 + exp(−σ·s)), where −σ·s = m − 1. Its conjugate is w less the binary entropy of w."""

    name = "logistic"
    max_curvature = 1 / 4
    log_odds_per_score = 1.0
    has_margin = False

    def evaluate(self, m: Floats, signs: Signs) -> tuple[Floats, Floats]:
        return np.logaddexp(0, m - 1).sum(axis=1), expit(m - 1)

    def conjugate(self, block: Block) -> Floats:
        w = block.duals
        return (w - entr(w) - entr(1 - w)).sum(axis=1)

    def curvature(self, block: Block, scores: Floats, step: float, w: Floats) -> Floats:
        return w * (1 - w)


class SeparationRanking(RowLoss):
    """log(1 + Σ_true exp m) + log(1 + Σ_false exp m).

    It is a smooth upper bound on the worst true label's hinge plus the worst false label's. The paper smooths that
    loss as its reference [24] does; this smoothing is ours. A row's duals sum to at most 1 over its true labels and
    over its false ones, and the conjugate is minus the entropies of those two distributions.
    """

    name = "separation_ranking"
    max_curvature = 1 / 2

    def evaluate(self, m: Floats, signs: Signs) -> tuple[Floats, Floats]:
        # Few labels are true, so they are taken out as a list, and the matrix is left to the false ones.
        places = np.flatnonzero(signs > 0)
        rows = places // m.shape[1]
        of_true = m.take(places)
        w = m.copy()
        w.put(places, -np.inf)
        # Each sum is taken relative to its largest term, so that nothing overflows.
        false_peaks = w.max(axis=1, initial=0)
        w -= false_peaks[:, None]
        np.exp(w, out=w)
        false_totals = np.exp(-false_peaks) + w.sum(axis=1)
        w /= false_totals[:, None]

        true_peaks = np.zeros_like(false_peaks)
        np.maximum.at(true_peaks, rows, of_true)
        terms = np.exp(of_true - true_peaks[rows])
        true_totals = np.exp(-true_peaks) + sums_by(rows, terms, len(m))
        w.put(places, terms / true_totals[rows])
        return true_peaks + false_peaks + np.log(true_totals * false_totals), w

    def conjugate(self, block: Block) -> Floats:
        w = block.duals
        left_over = np.maximum(1 - np.hstack(_row_sums(w, block.signs)), 0)
        return -entr(w).sum(axis=1) - entr(left_over).sum(axis=1)

    def curvature(self, block: Block, scores: Floats, step: float, w: Floats) -> Floats:
        return w * (1 - w)

    def balance(self, program: ConstrainedProgram, blocks: Blocks, z: Floats) -> tuple[Blocks, Floats]:
        """Raising a dual could take a row's sum past 1, so they only shrink: the sums are their own capacity."""
        blocks = blocks.map(_projected)
        sums = side_sums(blocks)
        z = within_range(program.rows, program.depths, z, sums)
        return rescaled(blocks, program.rows.column_sums(z), sums, sums, self.max_slope), z


def _projected(block: Block) -> Block:
    w = clipped(block, 1.0).duals
    own_sum = np.where(block.signs > 0, *_row_sums(w, block.signs))
    return replace(block, duals=w / np.maximum(own_sum, 1))


def _row_sums(values: Floats, signs: Signs) -> list[Floats]:
    """Sum each row over its true labels and over its false ones, as two columns."""
    return [np.einsum("ik,ik->i", values, side)[:, None] for side in (signs > 0, signs < 0)]


def _stepped_duals(block: Block, scores: Floats, last: Floats | None, step: float) -> tuple[Floats, Floats, Floats]:
    """Return the hinge's w after a proximal step, and each row's Σ w·m and Σ (w − last)² / (2·step).

    The difference of those two is greatest over [0, 1] at w = clip(last + step·m, 0, 1). `last` is 0 if it is None.
    The smooth hinge is a step of 1 from 0.
    """
    signs = block.signs.astype(np.float64)
    m = signs - scores
    m *= signs  # 1 − σs, or 0 where the label is unknown
    w = (step * m if last is None else last + step * m).clip(0, 1)
    return w, np.einsum("ik,ik->i", w, m), squared_norms(w if last is None else w - last) / (2 * step)


def _stepped_value(block: Block, scores: Floats, last: Floats | None, step: float) -> tuple[float, Floats]:
    """Return the weighted loss and its derivatives −weight·σ·w in the scores, which it may overwrite."""
    if block.large:
        from hexmodel.rows.compiled import hinge_slopes

        return hinge_slopes(scores, block.signs, block.weights, last, step), scores
    E, pairings, proximal_terms = _stepped_duals(block, scores, last, step)
    E *= block.signs
    E *= -block.weights[:, None]
    return float(block.weights @ (pairings - proximal_terms)), E
