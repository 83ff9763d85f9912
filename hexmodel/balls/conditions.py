"""The exact form of conditions (5) and (6) on two balls, in rationals and, where that is enough, in floats.

With δ_i and δ_j the margins of a rule's two labels, a = γ_i + δ_i, b = γ_j + δ_j and c = γ_j − δ_j.
"""

from fractions import Fraction
from itertools import chain

import numpy as np

from hexmodel.arrays import Bools, Floats, Ints
from hexmodel.balls.model import UNDERFLOW, ScoreModel, exact_squared_distance, rounding_unit, squared_distances
from hexmodel.balls.neighbours import near_pairs
from hexmodel.graph.pairs import as_pairs
from hexmodel.graph.rivals import Rivals
from hexmodel.margins import LabelMargins


def nested(a: Fraction, c: Fraction, D: Fraction) -> bool:
    """Whether √a + √D ≤ √c, or the first ball is empty; squared twice to stay rational."""
    e = c - a - D
    return a < 0 or (e >= 0 and 4 * a * D <= e * e)


def apart(a: Fraction, b: Fraction, D: Fraction) -> bool:
    """Whether √a + √b < √D, or a ball is empty; squared twice to stay rational."""
    e = D - a - b
    return a < 0 or b < 0 or (e > 0 and 4 * a * b < e * e)


def holds(model: ScoreModel, verb: str, pairs: Ints, margins: LabelMargins) -> Bools:
    """Decide each rule of one kind as rational arithmetic does, and in floats where they cannot be wrong.

    A rounded sum of two floats has the sign of the exact one, and nothing cancels after that, so both `_sides` have a
    small relative error.
    """
    needed, available = _sides(model, verb, pairs, margins)
    verdicts = (needed == -np.inf) | _clearly_below(needed, available, model.rank)
    refuted = _clearly_below(available, needed, model.rank)
    for rule in np.flatnonzero(~verdicts & ~refuted):
        i, j = pairs[rule]
        a = Fraction(model.gamma[i]) + Fraction(margins.false[i])
        D = exact_squared_distance(model.centers[i], model.centers[j])
        if verb == "implies":
            verdicts[rule] = nested(a, Fraction(model.gamma[j]) - Fraction(margins.true[j]), D)
        else:
            verdicts[rule] = apart(a, Fraction(model.gamma[j]) + Fraction(margins.false[j]), D)
    return verdicts


def not_apart(model: ScoreModel, rivals: Rivals, margins: LabelMargins) -> Ints:
    """Return, in order, the exclusions that do not hold. A group's pairs are decided only where the balls are near."""
    with np.errstate(over="ignore"):
        radii = _radii(model.gamma + margins.false) * (1 + rounding_unit(model.rank))

    def needed(i: Ints, j: Ints) -> Floats:
        reach = radii[i] + radii[j]
        return reach * np.abs(reach)  # it stays −∞ beside an empty ball

    suspects = chain([rivals.pairs], near_pairs(model.centers, rivals.groups, needed))
    return as_pairs(np.vstack([pairs[~holds(model, "excludes", pairs, margins)] for pairs in suspects]))


def slack(model: ScoreModel, verb: str, pairs: Ints, margins: LabelMargins, verdicts: Bools) -> Floats:
    """Return √c − √a − √D or √D − √a − √b for each rule, and 0 where floats contradict its exact verdict."""
    needed, available = _sides(model, verb, pairs, margins)
    with np.errstate(invalid="ignore"):
        room = np.where(needed == -np.inf, np.inf, available - needed)
    return np.where(verdicts, np.fmax(room, 0), np.fmin(room, 0))


def _sides(model: ScoreModel, verb: str, pairs: Ints, margins: LabelMargins) -> tuple[Floats, Floats]:
    """The length that each rule needs, and the length that it has. The radius of an empty ball is −∞."""
    i, j = pairs.T
    with np.errstate(over="ignore", invalid="ignore"):
        outer = _radii(model.gamma + margins.false)
        distance = np.sqrt(squared_distances(model.centers, i, j))
        if verb == "implies":
            return outer[i] + distance, _radii(model.gamma - margins.true)[j]
        return outer[i] + outer[j], distance


def _radii(squared: Floats) -> Floats:
    return np.where(squared < 0, -np.inf, np.sqrt(np.abs(squared)))


def _clearly_below(first: Floats, second: Floats, rank: int) -> Bools:
    """Whether one length is below another by more than rounding, underflow or overflow can account for."""
    return (first * (1 + rounding_unit(rank)) + np.sqrt(UNDERFLOW) < second) & np.isfinite(second)
