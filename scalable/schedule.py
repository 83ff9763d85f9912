"""How hard to penalise and how long to minimise, judged by which part of the gap is larger.

The gap has two parts. The *primal* one, from the repaired objective down to the Lagrangian, is owed to the
multipliers and closes faster under a higher penalty. The *dual* one, from there down to the bound, is owed to
an unfinished minimisation, which a higher penalty makes harder. A penalty that only ever rose would therefore
freeze the bound with the objective long converged. docs/low-rank.md has the rules as a table.
"""

from dataclasses import dataclass

from scalable.settings import ACCELERATIONS, ROUNDS


@dataclass
class Schedule:
    """The settings of the next round.

    Attributes
    ----------
    has_kinks : bool
        Whether the loss has kinks, which a higher penalty leaves sharper.
    length : int
        It takes at most this many iterations.
    accuracy : float
        It ends early once the inner solver expects less than this share of what a multiplier update would gain.
    level : float
        The penalties, as a multiple of the first ones times `unit`.
    unit : float
        The size of the duals, as a share of the weights.
    """

    has_kinks: bool
    length: int = ROUNDS.first_length
    accuracy: float = ROUNDS.loosest_accuracy
    level: float = 1.0
    unit: float = 1.0

    @classmethod
    def resumed(cls, has_kinks: bool) -> "Schedule":
        """Return the first settings of a large problem that carries on from a solution."""
        return cls(has_kinks, length=ACCELERATIONS.resumed_length, level=ACCELERATIONS.resumed_level)

    def is_too_stiff(self, primal: float, dual: float, iterations: int) -> bool:
        """Whether a round ran out of iterations so far from its minimum that the penalties must be to blame."""
        multiple = ROUNDS.dominates if self.has_kinks else ROUNDS.overwhelms
        return iterations >= self.length and dual > multiple * primal

    def adapt(self, primal: float, dual: float, iterations: int) -> float:
        """Learn from a round's two parts of the gap. Return the factor by which to change the penalties."""
        factor = 1.0
        if primal > dual:  # the multipliers lag
            factor = 2.0
            self.accuracy = min(ROUNDS.loosest_accuracy, 2 * self.accuracy)
        elif iterations < self.length:  # the minimisation ended too soon
            factor = 2.0 if 0 < iterations <= ROUNDS.easy else 1.0
            self.accuracy /= 4
        elif dual > ROUNDS.dominates * primal:  # the minimisation ran out of iterations
            factor = 0.5 if self.length >= ROUNDS.long or self.is_too_stiff(primal, dual, iterations) else 1.0
            self.length = max(min(ROUNDS.long, self.length * 3 // 2), min(ROUNDS.longest, self.length * 11 // 10))
        return self._scaled(factor)

    def adapt_to_newton(self, primal: float, tol: float, iterations: int) -> float:
        """The same for Newton's method, which a high penalty harms only by magnifying the rounding in the duals."""
        finished = iterations < self.length
        self.length = ROUNDS.long
        if not finished:
            return 1.0
        return self._scaled(ROUNDS.newton_factor if primal > ROUNDS.primal_share * tol else 1 / ROUNDS.newton_factor)

    def follow(self, objective_per_weight: float) -> float:
        """Return the factor that keeps the penalties in step with the duals, which a tiny objective shows to be tiny.

        The first penalties suit duals as large as the weights. Separable rows and a small λ have far smaller ones.
        """
        before = self.unit
        self.unit = min(before, max(objective_per_weight / ROUNDS.small_objective, ROUNDS.least_unit))
        return self.unit / before

    def _scaled(self, factor: float) -> float:
        if not ROUNDS.lowest_level <= self.level * factor <= ROUNDS.highest_level:
            return 1.0
        self.level *= factor
        return factor
