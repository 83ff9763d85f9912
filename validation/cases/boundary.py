"""For one rule, the two balls that meet its constraint rows and come nearest to breaking it.

A rule's rows involve three numbers: D, γ_i and γ_j. Given the first two, the worst γ_j is an end of the interval that
the rows allow. So for each of many distances, what is left is a search over the first ball's radius.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from hexmodel.arrays import Floats, Ints
from hexmodel.balls.model import ScoreModel
from hexmodel.constraints import ConstraintRows
from hexmodel.margins import LabelMargins, Margin, of_labels, per_label

#: The distances between the centres, nearest to 1 first so that a counterexample is easy to read.
DISTANCES = np.append(10 ** np.array(sorted(np.arange(-40, 41) / 10, key=abs)), 0)
#: The first ball's radius is tried on this grid of powers of ten, and then on finer ones around the worst.
_EXPONENTS = np.linspace(-6, 6, 241)
_ZOOMS = 6
_ZOOM_POINTS = 21
#: Among overlaps that are this clear, the radius nearest to 1 is the easiest to read.
_CLEAR = 0.1
_TIE_BREAK = 1e-14
#: Rows are met with this much room, relative to their terms, so that a tight row is not broken by rounding.
_SLACK = 1e-10
#: Where no row bounds γ_j, it is taken this many times the size of the rest.
_UNBOUNDED = 4


@dataclass(frozen=True)
class RuleRows:
    """The coefficients (a, g_i, g_j, h) of each row of one rule, and the margin of its two labels."""

    verb: str
    coefficients: tuple[tuple[float, ...], ...]
    margin: Margin

    @classmethod
    def of_each(cls, rows: ConstraintRows, verb: str, pairs: Ints, margin: Margin) -> list["RuleRows"]:
        """Gather the rows of each pair of labels, whichever of the two a row names first."""
        by_pair = defaultdict(list)
        for i, j, a, g_i, g_j, h in np.column_stack([rows.i, rows.j, rows.a, rows.g_i, rows.g_j, rows.h]).tolist():
            by_pair[i, j].append((a, g_i, g_j, h))
            by_pair[j, i].append((a, g_j, g_i, h))
        return [cls(verb, tuple(by_pair[tuple(pair)]), of_labels(margin, pair)) for pair in pairs]


def worst_models(rule: RuleRows) -> list[tuple[ScoreModel, float]]:
    """Return two labels on a line, for each distance at which the rows allow balls that are not empty.

    Each comes with its overlap, which is positive if the exact condition fails.
    """
    margins = per_label(rule.margin, 2)
    distance = DISTANCES[:, None]
    exponents = np.tile(_EXPONENTS, (len(DISTANCES), 1))
    spacing = _EXPONENTS[1] - _EXPONENTS[0]
    for _ in range(_ZOOMS):
        overlap, _ = _overlap(rule, margins, distance, 10**exponents)
        preference = np.minimum(overlap, _CLEAR) - _TIE_BREAK * np.abs(exponents)
        worst = np.take_along_axis(exponents, preference.argmax(axis=1, keepdims=True), axis=1)
        exponents = worst + spacing * np.linspace(-1, 1, _ZOOM_POINTS)
        spacing *= 2 / (_ZOOM_POINTS - 1)
    radius = 10**worst
    overlap, gamma_j = _overlap(rule, margins, distance, radius)
    found = np.hstack([distance, radius**2 - margins.false[0], gamma_j, overlap])[np.isfinite(overlap[:, 0])]
    return [(ScoreModel(np.eye(1), np.array([[0], [row[0]]]), row[1:3]), row[3]) for row in found]


def _overlap(rule: RuleRows, margins: LabelMargins, distance: Floats, radius: Floats) -> tuple[Floats, Floats]:
    """Return by how much the exact condition fails, or −∞ if the rows cannot be met, and the γ_j that is worst."""
    D = distance**2
    gamma_i = radius**2 - margins.false[0]
    size = np.max(margins) + D + np.abs(gamma_i)
    lowest = np.full(size.shape, -np.inf)
    highest = np.full(size.shape, np.inf)
    feasible = np.ones(size.shape, dtype=bool)
    for a, g_i, g_j, h in rule.coefficients:
        rest = a * D + g_i * gamma_i + h + _SLACK * (abs(a) * D + np.abs(g_i * gamma_i) + abs(h))
        if g_j < 0:
            lowest = np.maximum(lowest, -rest / g_j)
        elif g_j > 0:
            highest = np.minimum(highest, -rest / g_j)
        else:
            feasible &= rest <= 0
    feasible &= lowest <= highest
    if rule.verb == "implies":
        gamma_j = np.where(np.isfinite(lowest), lowest, np.minimum(highest, -_UNBOUNDED * size))
        excess = (radius + distance) ** 2 - (gamma_j - margins.true[1])
    else:
        gamma_j = np.where(np.isfinite(highest), highest, np.maximum(lowest, _UNBOUNDED * size))
        feasible &= gamma_j + margins.false[1] > 0
        excess = (radius + np.sqrt(np.maximum(gamma_j + margins.false[1], 0))) ** 2 - D
    return np.where(feasible, excess / (size + np.abs(gamma_j)), -np.inf), gamma_j
