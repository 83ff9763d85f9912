"""Separate the pairs of balls that meet one rule's rows from those that break the rule, or find a pair that does both.

Both kinds of rule are broken where p, q ≥ 0 and r < (√p + √q)². In an implication (p, q, r) is (a, D, c). In an
exclusion it is (a, b, D); equality breaks that too, and its rows are strict. A point is z = (p, q, r, τ), and stands
for (p, q, r) / τ, or for a direction if τ = 0. A row is the f of f·z ≤ 0.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import combinations
from typing import NamedTuple

from validation.proving.farkas import Outside, Sum, Vector, derive, dot, plus, vector

ORIGIN = vector(0, 0, 0, 0)
#: The facts −1 ≤ 0, −p ≤ 0, −q ≤ 0 and −r ≤ 0.
SIGNS = (vector(0, 0, 0, -1), vector(-1, 0, 0, 0), vector(0, -1, 0, 0), vector(0, 0, -1, 0))
#: p + q ≤ r, which is the exact condition where p or q is 0.
FLAT = vector(1, 1, -1, 0)


class Step(NamedTuple):
    """An inequality, and the multipliers of `facts_of` that sum to it."""

    conclusion: Vector
    multipliers: Vector


class Derivation(NamedTuple):
    """One step, to the tangent row at `beta` or to a contradiction; or two, to p ≤ 0 or q ≤ 0 and then to `FLAT`."""

    steps: tuple[Step, ...]
    beta: Fraction | None = None

    @property
    def is_vacuous(self) -> bool:
        """Whether the rows leave a ball empty, or a single point: the first step then has no term in q or r."""
        return not any(self.steps[0].conclusion[1:3])


def tangent_row(beta: Fraction) -> Vector:
    """Return (1 + β) p + (1 + 1/β) q − r ≤ 0."""
    return vector(1 + beta, 1 + 1 / beta, -1, 0)


def facts_of(rows: Sequence[Vector], is_exclusion: bool) -> list[Vector]:
    """Return the rows, and then the signs that hold wherever the rule could be broken."""
    return [*rows, *(SIGNS if is_exclusion else SIGNS[:3])]


def separate(rows: Sequence[Vector], is_exclusion: bool) -> Derivation | Outside:
    """Derive the rule from its rows, or return a point with τ = 1 that meets them and breaks it."""
    facts = facts_of(rows, is_exclusion)
    inside, equalities = _interior(facts)
    one, p, q = range(len(rows), len(rows) + 3)
    if one in equalities:
        return Derivation((equalities[one],))
    if is_exclusion and equalities:  # a fact and its opposite add up to 0 < 0
        k, opposite = next(iter(equalities.items()))
        return Derivation((Step(ORIGIN, tuple(y + (i == k) for i, y in enumerate(opposite.multipliers))),))

    if (zero := equalities.get(p) or equalities.get(q)) is None:
        found = _tangent_or_breach(facts, inside)
    elif isinstance(answer := derive(FLAT, facts), Sum):
        found = Derivation((zero, Step(FLAT, answer.multipliers)))
    else:
        found = answer
    return found if isinstance(found, Derivation) else Outside(_off_the_boundary(found.point, inside, rows))


def _interior(facts: Sequence[Vector]) -> tuple[Vector, dict[int, Step]]:
    """Return a point that meets strictly every fact that can be met so. For each other fact, derive its opposite."""
    inside = ORIGIN
    equalities = {}
    for k, fact in enumerate(facts):
        if dot(fact, inside) == 0:
            opposite = plus(ORIGIN, -1, fact)
            if isinstance(answer := derive(opposite, facts), Sum):
                equalities[k] = Step(opposite, answer.multipliers)
            else:
                inside = plus(inside, 1, _normalized(answer.point))
    return inside, equalities


def _tangent_or_breach(facts: Sequence[Vector], inside: Vector) -> Derivation | Outside:
    """Try a tangent row that all the points so far meet. If it does not follow, that yields one more point.

    The β that suit a point form an interval. If two intervals are disjoint, a point between those two breaks the rule.
    Otherwise some β suits them all. The simplex method can yield only finitely many points, so this ends.
    """
    points: list[Vector] = []
    newest = inside
    while True:
        for point in (newest, *(_worst_between(newest, earlier) for earlier in points)):
            if _breaks(point):
                return Outside(point)
        points.append(newest)
        beta = next(beta for beta in _slopes(points) if all(dot(tangent_row(beta), z) <= 0 for z in points))
        if isinstance(answer := derive(tangent_row(beta), facts), Sum):
            return Derivation((Step(tangent_row(beta), answer.multipliers),), beta)
        newest = answer.point


def _parabola(z: Vector) -> Vector:
    """Return (p, q, e) with e = r − p − q. The point meets the tangent row at β if pβ² − eβ + q ≤ 0."""
    p, q, r, _ = z
    return p, q, r - p - q


def _breaks(z: Vector) -> bool:
    """Whether r < (√p + √q)², squared to stay rational."""
    p, q, e = _parabola(z)
    return e < 0 or 4 * p * q > e * e


def _worst_between(first: Vector, second: Vector) -> Vector:
    """Return the point of a segment at which 4pq − e² peaks, or its first end if there is no peak."""
    direction = plus(second, -1, first)
    p, q, e = _parabola(first)
    dp, dq, de = _parabola(direction)
    curvature = 4 * dp * dq - de * de
    peak = (e * de - 2 * (p * dq + q * dp)) / curvature if curvature < 0 else 0
    return plus(first, peak, direction) if 0 < peak < 1 else first


def _slopes(points: Sequence[Vector]) -> Iterator[Fraction]:
    """Yield values of β, simple ones first, among which is one that suits all the points if any does.

    Divided by their p, any two parabolas differ by a linear function. So the highest of them is lowest at a rational
    β: the vertex of one, or where two cross.
    """
    parabolas = list(map(_parabola, points))
    ratios = [(e, 2 * p) for p, _, e in parabolas]
    ratios += [(q * P - Q * p, e * P - E * p) for (p, q, e), (P, Q, E) in combinations(parabolas, 2)]
    exact = [above / below for above, below in ratios if above * below > 0]
    yield Fraction(1)
    yield from filter(None, (beta.limit_denominator(10**digits) for digits in range(4) for beta in exact))
    yield from exact


def _off_the_boundary(breach: Vector, inside: Vector, rows: Sequence[Vector]) -> Vector:
    """Move a point that breaks the rule towards one inside, so that it is finite and has room for rounding."""
    breach = _normalized(breach)
    share = Fraction(1)
    while not _breaks(plus(breach, 2 * share, inside)):
        share /= 2
    *balls, tau = plus(breach, share, inside)
    # A larger τ makes the balls smaller and easier to read. It goes at most half of the way to the nearest row.
    halfway = ((tau - dot(row[:3], balls) / row[3]) / 2 for row in rows if row[3] > 0)
    tau = min([max(tau, *balls[:2]), *halfway])
    return vector(*(entry / tau for entry in balls), 1)


def _normalized(z: Vector) -> Vector:
    return plus(ORIGIN, 1 / max(map(abs, z)), z)
