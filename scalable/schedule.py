"""How hard to penalise and how long to minimise, judged by which part of the gap is larger.

The gap has two parts. The *primal* one, from the repaired objective down to the Lagrangian, is owed to the
multipliers and closes faster under a higher penalty. The *dual* one, from there down to the bound, is owed to
an unfinished minimisation, which a higher penalty makes harder. A penalty that only ever rose would therefore
freeze the bound with the objective long converged.
"""

from dataclasses import dataclass

#: Rounds lengthen quickly up to the first of these, and slowly up to the second.
_LONG, _LONGEST = 100, 400
_LOOSEST = 1e-2
_LEVELS = (0.1, 1e6)


@dataclass
class Pace:
    """The settings of the next round.

    Attributes
    ----------
    length : int
        It takes at most this many iterations.
    accuracy : float
        It ends early once L-BFGS expects less than this share of what a multiplier update would gain.
    level : float
        The penalties, as a multiple of the first ones.
    """

    length: int = 20
    accuracy: float = _LOOSEST
    level: float = 1.0

    def adapt(self, primal: float, dual: float, taken: int) -> float:
        """Learn from a round of `taken` iterations. Return the factor by which to change the penalties."""
        factor = 1.0
        if primal > dual:
            factor, self.accuracy = 2.0, min(_LOOSEST, 2 * self.accuracy)
        elif taken < self.length:
            factor, self.accuracy = 2.0 if 0 < taken <= 15 else 1.0, self.accuracy / 4
        elif dual > 3 * primal:
            factor = 0.5 if self.length >= _LONG or dual > 30 * primal else 1.0
            self.length = max(min(_LONG, self.length * 3 // 2), min(_LONGEST, self.length * 11 // 10))
        if not _LEVELS[0] <= self.level * factor <= _LEVELS[1]:
            return 1.0
        self.level *= factor
        return factor
