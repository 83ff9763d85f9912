"""Set aside the labels whose γ runs off to infinity, and give them a finite one afterwards.

A label with no true row gains from a lower γ, and one with no false row from a higher. If no constraint row
stands in the way, its loss falls to zero and its rows hold whatever the other labels do. Solvers leave these
labels out. The objective and the lower bound are still those of the whole program, so nothing here is
taken on trust.
"""

from dataclasses import dataclass

import numpy as np

from hexmodel.arrays import Bools, Floats, Ints, squared_norms
from hexmodel.balls.model import ScoreModel
from hexmodel.balls.repair import excess, repaired_gamma
from hexmodel.losses.structured_hinge import StructuredHinge
from hexmodel.program import Program
from hexmodel.rows.blocks import Block

#: A score this far on the right side costs less than 1e-16 under every loss.
SURE_SCORE = 40.0


@dataclass(frozen=True, eq=False)
class Presolve:
    """Which labels and constraint rows of a program are left to solve for.

    Attributes
    ----------
    drift : ndarray of shape (n_labels,)
        −1 or +1 where γ runs down or up, and 0 for the labels that are left.
    live : ndarray of shape (n_rows,)
        The constraint rows that are left.
    rounds : list of (labels, rows)
        What was set aside, in order.
    """

    program: Program
    drift: Floats
    live: Bools
    rounds: list[tuple[Bools, Ints]]

    def finish(self, B: Floats, gamma: Floats) -> ScoreModel:
        """Turn a solver's iterate into a model that meets every constraint."""
        program = self.program
        (U, centers), depths = program.split(B), program.depths
        gamma = repaired_gamma(program.rows[self.live], depths, centers, np.where(self.drift, 0, gamma))
        gamma[self.drift < 0] = -SURE_SCORE
        if (rising := self.drift > 0).any():
            farthest = program.blocks.sum(_block_reach, U) + np.sqrt(squared_norms(centers[rising]))
            gamma[rising] = SURE_SCORE + (2 * farthest) ** 2  # twice as far as any training row, for new rows
        for labels, indices in reversed(self.rounds):
            rows = program.rows[indices]
            owner = np.where(labels[rows.i], rows.i, rows.j)
            steps = excess(rows, centers, gamma) / np.abs(np.where(owner == rows.i, rows.g_i, rows.g_j))
            moves = np.zeros_like(gamma)
            np.maximum.at(moves, owner, steps * (1 + 1e-6))
            gamma += self.drift * moves
        return program.model(B, repaired_gamma(program.rows, depths, centers, gamma))


def presolve(program: Program) -> Presolve:
    """Find the labels that are free to drift, and then those that their going sets free."""
    rows, (positives, negatives) = program.rows, program.counts
    drift, live = np.zeros(rows.n_labels), np.ones(len(rows), dtype=bool)
    if isinstance(program.loss, StructuredHinge):  # it ties labels together, and it attains its optimum
        return Presolve(program, drift, live, [])
    held_up, held_down, rounds = (rows.G < 0).T, (rows.G > 0).T, []
    for direction, constant, held in [(-1, positives == 0, held_up), (1, negatives == 0, held_down)]:
        while (labels := constant & (drift == 0) & ~(held @ live)).any():
            freed = live & (labels[rows.i] | (labels[rows.j] & (rows.g_j != 0)))
            drift[labels], live[freed] = direction, False
            rounds.append((labels, np.flatnonzero(freed)))
    return Presolve(program, drift, live, rounds)


def _block_reach(block: Block, U: Floats) -> float:
    """The largest ‖μ‖ in a block; the sum over blocks bounds them all."""
    return float(np.sqrt(squared_norms(block.embed(U)).max(initial=0)))
