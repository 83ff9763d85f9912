"""The structured hinge (26): the loss that needs inference, and that Proposition 6 makes unnecessary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from hexmodel.arrays import Floats, Matrix, sums_by
from hexmodel.graph import LabelGraph
from hexmodel.inference import map_inference
from hexmodel.losses.balancing import refined
from hexmodel.losses.row_loss import ConstrainedProgram, RowLoss, Smoothed, finite_shortfalls, strictly_inside
from hexmodel.rows.blocks import Block, Blocks
from hexmodel.targets import Signs

#: No set gives up its slot until there are this many, since a set dropped too soon has to be found again.
SPARE_SLOTS = 8
#: A set joins the working set if it beats those already there by this, relative to the loss.
_LEAST_GAIN = 1e-9
#: Balancing solves its linear program up to this many times.
_REFINEMENTS = 4


@dataclass(frozen=True, eq=False)
class Mixture:
    """A working set: for each row, some legal label sets y′ and their shares. What is left of 1 goes to the target.

    Attributes
    ----------
    flips : sparse array of shape (n_slots · n_rows, n_labels)
        |y′ − y| on the known labels, slot by slot.
    shares : ndarray of shape (n_slots, n_rows)
    """

    flips: Matrix
    shares: Floats

    def as_duals_of(self, block: Block) -> Block:
        """Return the block with this working set, and with w = Σ share · |y′ − y|."""
        n_rows, n_labels = block.signs.shape
        entries = self.flips.tocoo()
        places = entries.row % n_rows * np.int64(n_labels) + entries.col
        w = sums_by(places, self.shares.ravel()[entries.row], n_rows * n_labels)
        return replace(block, duals=w.reshape(n_rows, n_labels), working_set=self)

    def values(self, m: Floats) -> Floats:
        """Return Σ m over the flips of each set, with the shape of the shares."""
        entries = self.flips.tocoo()
        terms = m[entries.row % len(m), entries.col]
        return sums_by(entries.row, terms, self.shares.size).reshape(self.shares.shape)


@dataclass(frozen=True)
class StructuredHinge(RowLoss):
    """The largest Σ m over the labels on which a legal set y′ differs from the target y.

    A row of w is a valid dual only if it is a convex combination of such |y′ − y|, so it travels with the
    `Mixture` that shows this. There the conjugate is 0.
    """

    graph: LabelGraph
    name = "structured_hinge"
    smooth = False
    predicts_by_inference = True
    allows_presolve = False  # it ties labels together, and it attains its optimum
    allows_remote_rows = False  # one linear program balances all the rows
    has_working_set = True

    @classmethod
    def over(cls, graph: LabelGraph) -> Self:
        return cls(graph)

    def evaluate(self, m: Floats, signs: Signs) -> tuple[Floats, Floats]:
        m = np.where(signs == 0, 0, m)
        most_violated = map_inference(-signs * m, self.graph)
        w = ((2 * most_violated - 1) * signs < 0).astype(np.float64)
        return np.einsum("ik,ik->i", w, m), w

    def conjugate(self, block: Block) -> Floats:
        return np.zeros(len(block.duals))

    def smoothed(self, block: Block, scores: Floats, step: float) -> Smoothed:
        """Take the proximal step on the shares of the working set."""
        m = finite_shortfalls(scores, block.signs)
        last = block.working_set
        shares = _onto_simplex(last.shares + step * last.values(m))
        block = Mixture(last.flips, shares).as_duals_of(block)
        return Smoothed.after_step(block, np.einsum("ik,ik->i", block.duals, m), (shares - last.shares).T, step)

    def curvature(self, block: Block, scores: Floats, step: float, w: Floats) -> Floats:
        return step * strictly_inside(w)

    def with_working_set(self, block: Block, scores: Floats, step: float) -> Block:
        """Add each row's most violated set, if it beats those already there. An idle set may give up its slot."""
        n_rows, n_labels = scores.shape
        last = block.working_set or Mixture(sparse.csr_array((n_rows, n_labels)), np.zeros((1, n_rows)))
        m = finite_shortfalls(scores, block.signs)
        losses, flips = self.evaluate(m, block.signs)
        values = last.values(m)
        gaining = np.flatnonzero(losses > np.maximum(values.max(axis=0), 0) + _LEAST_GAIN * (1 + losses))

        # An empty slot is filled first, and then that of the idle set with the lowest value.
        idle = (last.shares == 0) & (_onto_simplex(last.shares + step * values) == 0)
        occupied = np.diff(last.flips.indptr).reshape(idle.shape) > 0
        priority = np.where(idle, np.where(occupied, values, -np.inf), np.inf)

        # Each slot names its row of the pool: an old set, a new one, or the empty row at the end.
        pool = sparse.vstack([last.flips, sparse.csr_array(flips[gaining]), sparse.csr_array((1, n_labels))], "csr")
        slots = np.arange(last.shares.size).reshape(idle.shape)
        shares = last.shares
        if len(shares) < SPARE_SLOTS or not idle[:, gaining].any(axis=0).all():
            shares = np.vstack([shares, np.zeros(n_rows)])
            priority = np.vstack([priority, np.full(n_rows, -np.inf)])
            slots = np.vstack([slots, np.full(n_rows, pool.shape[0] - 1)])
        slots[priority[:, gaining].argmin(axis=0), gaining] = last.shares.size + np.arange(len(gaining))
        return replace(block, working_set=Mixture(pool[slots.ravel()], shares))

    def with_mean_slopes(self, block: Block, slopes: Sequence[Matrix], shares: Floats) -> Block:
        by_row = np.repeat(shares[:, None], len(block.signs), axis=1)
        return Mixture(sparse.vstack(slopes, format="csr"), by_row).as_duals_of(block)

    def balance(self, program: ConstrainedProgram, blocks: Blocks, z: Floats) -> tuple[Blocks, Floats]:
        """Give up as little of the shares and of z as will do: a linear program, which giving up all would solve."""
        shares = [_at_most_one(block.working_set.shares) for block in blocks.parts]
        amounts = np.concatenate([*(part.ravel() for part in shares), np.maximum(z, 0)])
        effects = sparse.vstack([*map(_label_sums_per_share, blocks.parts), -program.rows.G], format="csr")
        active = np.flatnonzero(amounts)
        amounts[active] = _lowered_into_kernel(effects[active].T, amounts[active])
        *lowered, z = np.split(amounts, np.cumsum([part.size for part in shares]))
        balanced = (
            Mixture(block.working_set.flips, part.reshape(-1, len(block.signs))).as_duals_of(block)
            for block, part in zip(blocks.parts, lowered, strict=True)
        )
        return Blocks(tuple(balanced)), z


def _onto_simplex(points: Floats) -> Floats:
    """Project each column onto p ≥ 0, Σp ≤ 1."""
    sums = np.cumsum(np.sort(points, axis=0)[::-1], axis=0)
    level = ((sums - 1) / np.arange(1, len(points) + 1)[:, None]).max(axis=0)
    return np.maximum(points - np.maximum(level, 0), 0)


def _at_most_one(shares: Floats) -> Floats:
    shares = np.maximum(shares, 0)
    return shares / np.maximum(shares.sum(axis=0), 1)


def _label_sums_per_share(block: Block) -> Matrix:
    """What a unit share of each legal set adds to each label's Σ weight·σ·w."""
    entries = block.working_set.flips.tocoo()
    row = entries.row % len(block.signs)
    values = block.weights[row] * block.signs[row, entries.col]
    return sparse.csr_array((values, (entries.row, entries.col)), shape=entries.shape)


def _lowered_into_kernel(A: Matrix, amounts: Floats) -> Floats:
    """Return 0 ≤ x ≤ amounts with Ax = 0 to rounding."""

    def lowered(amounts: Floats, unit: float, least: Floats, most: Floats) -> Floats | None:
        falls = LinearConstraint(A, -most, -least)
        bounds = Bounds(0, amounts / unit)
        result = milp(abs(A).sum(axis=0), bounds=bounds, constraints=falls, options={"presolve": False})
        return np.clip(amounts - unit * result.x, 0, amounts) if result.success else None

    found = refined(A, 0.0, amounts, lowered, _REFINEMENTS)
    return np.zeros_like(amounts) if found is None else found
