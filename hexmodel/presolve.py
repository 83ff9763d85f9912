"""Set aside the labels whose γ runs off to infinity, and give them a finite one afterwards.

A label with no true row gains from a lower γ, and one with no false row from a higher. If no constraint row
stands in the way, its loss falls to zero and its rows hold whatever the other labels do. Solvers leave these
labels out. The objective and the lower bound are still those of the whole program, so nothing here is
taken on trust.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hexmodel.arrays import Bools, Floats, Ints, squared_norms
from hexmodel.constraints import ConstraintRows
from hexmodel.constraints.repair import excess, repaired_gamma
from hexmodel.program import Program
from hexmodel.rows.blocks import Block

#: A γ that makes room for a row moves this share further, since the slack that the row needs grows with it.
_OVERSHOOT = 1e-6
#: θ and γ are first enlarged by this share of `tol`, and each time after that by this many times as much.
_FIRST_ENLARGEMENT = 1 / 10
_ENLARGEMENT_GROWTH = 3


class Repaired(NamedTuple):
    """A B and a γ that meet every constraint, and their objective."""

    B: Floats
    gamma: Floats
    objective: float


@dataclass(frozen=True, eq=False)
class Presolve:
    """Which labels and constraint rows of a program are left to solve for.

    Attributes
    ----------
    drift : ndarray of shape (n_labels,)
        −1 or +1 where γ runs down or up, and 0 for the labels that are left.
    live : ndarray of shape (n_rows,)
        The constraint rows that are left.
    stages : list of (labels, rows)
        What was set aside, in order.
    """

    program: Program
    drift: Floats
    live: Bools
    stages: list[tuple[Bools, Ints]]

    def repaired(self, B: Floats, gamma: Floats) -> Repaired:
        """Turn a solver's iterate into one that meets every constraint."""
        program = self.program
        U, centers = program.split(B)
        gamma = repaired_gamma(program.rows, program.depths, centers, self.with_drifts(B, gamma), program.groups)
        return Repaired(B, gamma, program.loss_at(U, centers, gamma) + program.regularization * float(np.vdot(B, B)))

    def enlarged(self, start: Repaired, tol: float) -> Repaired:
        """Multiply θ and γ by ever larger t > 1, for as long as the objective falls.

        Every score grows by t. So scores that miss their margin by ε cost a share ε of λ·tr θ, and not ε times their
        weights, which is far less where the weights dwarf λ.
        """
        best = start
        extra = _FIRST_ENLARGEMENT * tol
        while extra < 1:
            trial = self.repaired(np.sqrt(1 + extra) * start.B, (1 + extra) * start.gamma)
            if not trial.objective < best.objective:
                break
            best = trial
            extra *= _ENLARGEMENT_GROWTH
        return best

    def with_drifts(self, B: Floats, gamma: Floats) -> Floats:
        """Repair the rows that are left, and then give the labels that were set aside a γ that meets theirs."""
        program = self.program
        U, centers = program.split(B)
        gamma = repaired_gamma(program.rows[self.live], program.depths, centers, np.where(self.drift, 0, gamma))
        gamma[self.drift < 0] = -program.loss.sure_score
        if (rising := self.drift > 0).any():
            farthest = program.blocks.sum(_block_radius, U) + np.sqrt(squared_norms(centers[rising]))
            # The ball reaches twice as far as any training row, so that it holds new rows too.
            gamma[rising] = program.loss.sure_score + (2 * farthest) ** 2
        for labels, indices in reversed(self.stages):
            gamma += self.drift * _moves_needed(program.rows[indices], labels, centers, gamma)
        return gamma


def presolve(program: Program) -> Presolve:
    """Find the labels that are free to drift, and then those that their going sets free."""
    rows = program.rows
    drift = np.zeros(rows.n_labels)
    live = np.ones(len(rows), dtype=bool)
    stages: list[tuple[Bools, Ints]] = []
    if not program.loss.allows_presolve:
        return Presolve(program, drift, live, stages)
    never_true, never_false = program.counts == 0
    for direction, constant in (-1, never_true), (1, never_false):
        in_the_way = (direction * rows.G > 0).T
        while (labels := constant & (drift == 0) & ~(in_the_way @ live)).any():
            freed = live & (labels[rows.i] | (labels[rows.j] & (rows.g_j != 0)))
            drift[labels] = direction
            live[freed] = False
            stages.append((labels, np.flatnonzero(freed)))
    return Presolve(program, drift, live, stages)


def _moves_needed(rows: ConstraintRows, labels: Bools, centers: Floats, gamma: Floats) -> Floats:
    """How far the γ of each of `labels` must drift for the rows that were set aside with it to hold."""
    first_drifts = labels[rows.i]
    steps = excess(rows, centers, gamma) / np.abs(np.where(first_drifts, rows.g_i, rows.g_j))
    moves = np.zeros_like(gamma)
    np.maximum.at(moves, np.where(first_drifts, rows.i, rows.j), steps * (1 + _OVERSHOOT))
    return moves


def _block_radius(block: Block, U: Floats) -> float:
    """The largest ‖μ‖ in a block; the sum over blocks bounds them all."""
    return float(np.sqrt(squared_norms(block.embed(U)).max(initial=0)))
