"""Move a solver's floats to rationals nearby at which the rows hold, and the duals balance, with no rounding at all."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np

from hexmodel.arrays import Floats, Ints
from validation.checker import ZERO, Matrix, Program, Row, Vector, total

#: A smaller dual of the loss is taken as 0. It is worth nothing, and would lengthen every fraction.
_NEGLIGIBLE = 1e-30


def rationals(array: Floats) -> list[list[Fraction]]:
    """Return a matrix of floats as the rationals that they are."""
    return [[Fraction(entry) for entry in row] for row in array.tolist()]


def feasible_gamma(program: Program, depths: Ints, B: Matrix, gamma: Floats) -> Vector:
    """Lower each γ that breaks a row, in the stages of `repair`.

    A repaired model has room for the rounding in its rows, but not for all of that in its centres ΨV.
    """
    given = [Fraction(each) for each in gamma.tolist()]
    lowered = list(given)
    rows = zip(program.rows, program.left_sides(B, given), strict=True)
    for row, left in sorted(rows, key=lambda pair: depths[pair[0].i] if pair[0].g_j < 0 else 0):
        excess = left + row.g_i * (lowered[row.i] - given[row.i]) + row.g_j * (lowered[row.j] - given[row.j])
        if excess > 0:
            lowered[row.i] = _float_below(lowered[row.i] - excess / row.g_i)
    return lowered


def balanced(program: Program, depths: Ints, w: Floats, z: Floats) -> tuple[Matrix, Vector]:
    """Lower some duals until each label's Σ weight·σ·w is its entry of Gᵀz. Lowering keeps them valid."""
    exact_w = rationals(np.where(w < _NEGLIGIBLE, 0, np.minimum(w, 1)))
    true, false = ([_side(program, exact_w, label, sign) for label in range(len(depths))] for sign in (1, -1))
    multipliers = _Multipliers(program.rows, z, len(depths))
    top_down = np.argsort(depths).tolist()
    # Lowering a row's z raises only the sum of its parent, and lowers only those of its other labels.
    for label in reversed(top_down):
        multipliers.bring_down_to(label, total(true[label].values()))
    for label in top_down:
        multipliers.bring_up_to(label, -total(false[label].values()))
    for label in top_down:
        excess = total(true[label].values()) - total(false[label].values()) - multipliers.column_sum(label)
        for sample, cut in _cuts((true if excess > 0 else false)[label].items(), abs(excess)):
            exact_w[sample][label] -= cut / program.weights[sample]
    return exact_w, multipliers.z


class _Multipliers:
    """The duals z, and the sums Gᵀz."""

    def __init__(self, rows: list[Row], z: Floats, n_labels: int) -> None:
        self._rows = rows
        self.z = [_short(Fraction(max(each, 0)), row) for each, row in zip(z.tolist(), rows, strict=True)]
        self._columns: list[dict[int, Fraction]] = [{} for _ in range(n_labels)]
        for place, row in enumerate(rows):
            self._columns[row.i][place] = row.g_i
            self._columns[row.j][place] = row.g_j

    def column_sum(self, label: int) -> Fraction:
        return total(g * self.z[place] for place, g in self._columns[label].items())

    def bring_down_to(self, label: int, limit: Fraction) -> None:
        """Lower the label's sum to at most `limit`."""
        for place, z in self._lowered(label, 1, self.column_sum(label) - limit):
            self.z[place] = _short(z, self._rows[place])

    def bring_up_to(self, label: int, limit: Fraction) -> None:
        """Raise the label's sum to `limit`, and no further, since its range may be that one point."""
        for place, z in self._lowered(label, -1, limit - self.column_sum(label)):
            self.z[place] = z

    def _lowered(self, label: int, sign: int, excess: Fraction) -> Iterator[tuple[int, Fraction]]:
        column = self._columns[label]
        terms = [(place, abs(g) * self.z[place]) for place, g in column.items() if sign * g > 0]
        for place, cut in _cuts(terms, excess):
            yield place, self.z[place] - cut / abs(column[place])


def _side(program: Program, w: Matrix, label: int, sign: int) -> dict[int, Fraction]:
    """weight·w for each of a label's true rows, or false ones."""
    samples = (sample for sample, signs in enumerate(program.signs) if signs[label] == sign and w[sample][label])
    return {sample: program.weights[sample] * w[sample][label] for sample in samples}


def _cuts(terms: Iterable[tuple[int, Fraction]], excess: Fraction) -> Iterator[tuple[int, Fraction]]:
    """Take `excess` off some terms, the largest first."""
    for place, term in sorted(terms, key=lambda pair: -pair[1]):
        if excess <= 0:
            return
        yield place, min(term, excess)
        excess -= term


def _short(z: Fraction, row: Row) -> Fraction:
    """Round z down so that its products with the row's coefficients, such as 1 + 1/β, have a power of 2 below."""
    denominator = math.lcm(row.a.denominator, row.g_j.denominator)
    odd = denominator // (denominator & -denominator)
    return max(_float_below(z / odd), ZERO) * odd


def _float_below(x: Fraction) -> Fraction:
    nearest = float(x)
    return Fraction(nearest if nearest <= x else math.nextafter(nearest, -math.inf))
