"""Farkas' lemma in rational arithmetic: an inequality is a sum of others, or some point meets those and not it."""

from collections.abc import Sequence
from fractions import Fraction
from operator import mul
from typing import NamedTuple

#: A point z, or the coefficients f of an inequality f·z ≤ 0.
Vector = tuple[Fraction, ...]


class Sum(NamedTuple):
    """The facts, times multipliers that are 0 or more, add up to the target."""

    multipliers: Vector


class Outside(NamedTuple):
    """The point meets every fact, and target·point > 0."""

    point: Vector


def vector(*entries: float | Fraction) -> Vector:
    """Return the entries as fractions."""
    return tuple(Fraction(entry) for entry in entries)


def dot(first: Sequence[Fraction], second: Sequence[Fraction]) -> Fraction:
    """Return the inner product."""
    return sum(map(mul, first, second), Fraction(0))


def plus(first: Vector, factor: int | Fraction, second: Vector) -> Vector:
    """Return first + factor · second. Zeros are passed over, since they are many and fractions are slow."""
    return tuple(x + factor * y if factor and y else x for x, y in zip(first, second, strict=True))


def derive(target: Vector, facts: Sequence[Vector]) -> Sum | Outside:
    """Solve Σ y_k fact_k = target for y ≥ 0 by the first phase of the simplex method. Bland's rule makes it end."""
    n = len(target)
    m = len(facts)
    # A row for each coordinate, turned so that its right side is not negative, with an artificial variable of its own.
    signs = [-1 if entry < 0 else 1 for entry in target]
    tableau = [
        vector(*(sign * fact[i] for fact in facts), *(int(i == k) for k in range(n)), sign * target[i])
        for i, sign in enumerate(signs)
    ]
    basis = list(range(m, m + n))
    while True:
        # How fast each variable lowers the sum of the artificial ones, and last that sum.
        artificial = [row for row, variable in zip(tableau, basis, strict=True) if variable >= m]
        gains = [sum(column) for column in zip(*artificial, strict=True)]
        if not artificial or gains[-1] == 0:
            values = {variable: row[-1] for row, variable in zip(tableau, basis, strict=True)}
            return Sum(vector(*(values.get(k, 0) for k in range(m))))
        entering = next((k for k in range(m) if gains[k] > 0), None)
        if entering is None:  # the dual solution is the point
            return Outside(vector(*map(mul, signs, gains[m:-1])))
        *_, leaving = min((row[-1] / row[entering], basis[i], i) for i, row in enumerate(tableau) if row[entering] > 0)
        pivot = tuple(entry / tableau[leaving][entering] for entry in tableau[leaving])
        tableau = [pivot if i == leaving else plus(row, -row[entering], pivot) for i, row in enumerate(tableau)]
        basis[leaving] = entering
