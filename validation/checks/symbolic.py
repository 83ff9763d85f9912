"""Theorems 3 and 4 and the tangent rows for every α, β and δ: the sums that `prove` finds, with symbols for numbers.

The rows come from the functions that write them for the solvers. δ_i and δ_j are apart, which covers section 4.2.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import sympy

from hexmodel.constraints import Inequality, paper, tangent
from validation.proving.rules import in_balls, terms_of
from validation.report import Evidence, Finding, control, judge

ALPHA, BETA = sympy.symbols("α β", positive=True)
DELTAS = sympy.symbols("δ_i δ_j", nonnegative=True)


def judge_symbolically() -> list[Finding]:
    """Prove that a tangent row gives its rule, and that each family's rows sum to one."""
    theorem_3 = list(paper.implication(ALPHA, *DELTAS))
    theorem_4 = list(paper.exclusion(*DELTAS))
    return [
        judge("Tangent rows give (5) and (6), for every β", _tangent_rows()),
        judge("Theorem 3, for every α and δ", _sum_to_tangent(theorem_3, [1, 2 / ALPHA], 2 / ALPHA)),
        judge("Theorem 4, for every δ", _sum_to_tangent(theorem_4, [2], 1)),
        control("the multiplier 1 for 2/α", _sum_to_tangent(theorem_3, [1, 1], 2 / ALPHA)),
    ]


def _tangent_rows() -> Iterator[Evidence]:
    """The identity holds for each coordinate of two vectors, and so for their squared lengths in every dimension."""
    p, q = sympy.symbols("p q", real=True)
    square = (BETA * p - q) ** 2 / BETA
    excess = (1 + BETA) * p**2 + (1 + 1 / BETA) * q**2 - (p + q) ** 2
    holds = sympy.expand(excess - square) == 0 and bool(square.is_nonnegative)
    yield Evidence.decided(1, 1, holds=holds, example="(1 + β)‖p‖² + (1 + 1/β)‖q‖² − ‖p + q‖² = ‖βp − q‖²/β ≥ 0.")
    yield from _sum_to_tangent(tangent.implication(BETA, *DELTAS), [1], BETA)
    yield from _sum_to_tangent(tangent.exclusion(BETA, *DELTAS), [1], BETA)


def _sum_to_tangent(inequalities: Iterable[Inequality], multipliers: list[Any], beta: Any) -> Iterator[Evidence]:
    """The multipliers and β must be positive, and the sum must be the tangent row, coefficient by coefficient."""
    rest = -sympy.Matrix([1 + beta, 1 + 1 / sympy.S(beta), -1, 0])
    terms = []
    for y, row in zip(multipliers, inequalities, strict=True):
        exact = (sympy.Rational(term) if isinstance(term, float) else term for term in terms_of(row))
        rest += y * sympy.Matrix(in_balls(row.rule == "excludes", *exact, *DELTAS))
        terms.append(f"{y} × {row.name}")
    rest = list(rest.expand())
    holds = rest == [0] * len(rest) and all(sympy.S(each).is_positive for each in [*multipliers, beta])
    outcome = "is" if holds else f"differs by the coefficients {rest} from"
    yield Evidence.decided(1, 1, holds=holds, example=f"{' + '.join(terms)} {outcome} the tangent row at β = {beta}.")
