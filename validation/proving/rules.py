"""The rows of one rule, and what they come to: a proof that reads as mathematics, or two balls that break the rule."""

import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import chain, tee
from numbers import Rational
from typing import Any

import numpy as np

from hexmodel.balls.model import ScoreModel
from hexmodel.balls.witnesses import Rule, rule_text
from hexmodel.constraints.family import Inequality, sum_text
from hexmodel.graph import LabelGraph
from hexmodel.margins import Margin, Margins
from validation import checker
from validation.cases.graphs import one_rule
from validation.proving.farkas import Vector, dot, plus, vector
from validation.proving.separation import FLAT, Derivation, Step, facts_of, separate

#: A float that is not a whole number may be this far, relative to its size, from the number that was meant.
ROUNDING = Fraction(8, 2**52)
#: A counterexample is sought in floats if its numbers are below this, so that their squares are finite.
_LARGEST = 1e150
_MAX_DIGITS = 17
#: A breach of this share of the balls' size can be seen in the scores.
_PLAIN = 1e-9


@dataclass(frozen=True, eq=False)
class RuleRows:
    """A rule by its labels' names, the margins δ_i and δ_j that it speaks of, and inequalities of single numbers."""

    rule: Rule
    margins: tuple[Any, Any]
    inequalities: tuple[Inequality, ...]

    @property
    def is_exclusion(self) -> bool:
        """Whether the rule is (6), whose rows are strict."""
        return self.rule[1] == "excludes"

    @cached_property
    def deltas(self) -> Vector:
        """The margins as fractions."""
        return tuple(map(exactly, self.margins))

    @cached_property
    def coefficients(self) -> list[Vector]:
        """Those of D, γ_i, γ_j and 1 in each row."""
        return [tuple(map(exactly, terms_of(each))) for each in self.inequalities]

    @cached_property
    def rows(self) -> list[Vector]:
        """The same for the p, q, r and 1 of `separation`."""
        return [in_balls(self.is_exclusion, *row, *self.deltas) for row in self.coefficients]

    def decide(self) -> "RuleProof | Counterexample":
        """Prove the rule from these rows, or refute it."""
        found = separate(self.rows, self.is_exclusion)
        if isinstance(found, Derivation):
            proof = RuleProof(self, found)
            checker.check_rule(not self.is_exclusion, self.deltas, *proof.multiples())
            return proof
        a, q, r, _ = found.point
        delta_i, delta_j = self.deltas
        D, gamma_j = (r, q - delta_j) if self.is_exclusion else (q, r + delta_j)
        exact = Counterexample(self, (a - delta_i, gamma_j), D, by_rounding=self._holds_but_for_rounding())
        genuine, again = tee(filter(_is_genuine, _in_floats(exact)))
        return next(chain(filter(_is_plain, genuine), again), exact)

    def _holds_but_for_rounding(self) -> bool:
        """Whether the rows give the rule once each float is moved by its rounding error, to the safe side."""
        stronger = []
        for row, inequality in zip(self.rows, self.inequalities, strict=True):
            D, g_i, g_j, h = map(_error_of, terms_of(inequality))
            for g, delta in zip((inequality.gamma_i, inequality.gamma_j), self.margins, strict=True):
                h += _error_of(g) * exactly(delta) + abs(exactly(g)) * _error_of(delta)
            stronger.append(plus(row, 1, in_balls(self.is_exclusion, D, g_i, g_j, h, 0, 0)))
        if stronger == self.rows:
            return False
        found = separate(stronger, self.is_exclusion)
        return isinstance(found, Derivation) and not found.is_vacuous


@dataclass(frozen=True, eq=False, repr=False)
class RuleProof:
    """Why the rows of one rule give it. It prints as the sums that prove this.

    Attributes
    ----------
    rule : tuple
        Such as ``("siamese", "implies", "cat")``.
    beta : Fraction or None
        That of the tangent row to which the rows sum. None if they leave a ball no room, or force the centres together.
    multipliers : tuple of Fraction
        One for each inequality that the rule has, in the last sum.
    is_vacuous : bool
        Whether the rule holds only because a ball is empty, or a single point.
    """

    given: RuleRows
    derivation: Derivation

    @property
    def rule(self) -> Rule:
        return self.given.rule

    @property
    def beta(self) -> Fraction | None:
        return self.derivation.beta

    @property
    def multipliers(self) -> Vector:
        return self.derivation.steps[-1].multipliers[: len(self.given.inequalities)]

    @property
    def is_vacuous(self) -> bool:
        return self.derivation.is_vacuous

    def multiples(self) -> tuple[list[Vector], list[Vector]]:
        """Return the coefficients of the rows that the proof uses, and their multipliers in each sum."""
        sums = [step.multipliers for step in self.derivation.steps]
        used = [k for k in range(len(self.given.inequalities)) if any(ys[k] for ys in sums)]
        return [self.given.coefficients[k] for k in used], [tuple(ys[k] for k in used) for ys in sums]

    def __repr__(self) -> str:
        delta_i, delta_j = self.given.deltas
        a = sum_text([(1, "γ_i"), (delta_i, "")], number_text)
        other = sum_text([(1, "γ_j"), (delta_j if self.given.is_exclusion else -delta_j, "")], number_text)
        letter = "b" if self.given.is_exclusion else "c"
        opening = f"{rule_text(self.rule)}. With a = {a} and {letter} = {other},"
        return "\n".join([opening, *(line for step in self.derivation.steps for line in self._lines(step))])

    def _lines(self, step: Step) -> Iterator[str]:
        given = self.given
        facts = facts_of(given.rows, given.is_exclusion)
        relation = "<" if given.is_exclusion else "≤"
        for k, (y, fact) in enumerate(zip(step.multipliers, facts, strict=True)):
            if y and k < len(given.inequalities):
                yield f"    {number_text(y)} × [{self._side(fact)} {relation} 0]   {given.inequalities[k].name}"
            elif y:
                yield f"    {number_text(y)} × [{self._side(fact)} ≤ 0]   true wherever the rule could be broken"
        yield f"sums to {self._side(step.conclusion)} {relation} 0, {self._meaning(step)}."

    def _side(self, row: Vector) -> str:
        letters = ("a", "b", "D", "") if self.given.is_exclusion else ("a", "D", "c", "")
        return sum_text(zip(row, letters, strict=True), number_text)

    def _meaning(self, step: Step) -> str:
        if self.beta is not None:
            return f"the tangent row at β = {number_text(self.beta)}"
        if len(self.derivation.steps) == 1:
            return "which is absurd. So the rows leave a ball empty, and the rule holds vacuously"
        return "which is then √a + √D ≤ √c" if step.conclusion == FLAT else "so the product aD is 0"


@dataclass(frozen=True, eq=False, repr=False)
class Counterexample:
    """Two balls on a line that meet the rows of a rule and break it.

    Attributes
    ----------
    rule : tuple
        Such as ``("siamese", "implies", "cat")``.
    gamma : pair of Fraction
    D : Fraction
        The squared distance between the centres, which are 0 and √D.
    point : float or None
        An input whose scores break the rule. None if no floats were found that do, as after a miss by rounding.
        `gamma` and `D` are exact all the same, and `model` is only near them.
    by_rounding : bool
        Whether the rows would be sufficient if each float in them moved by a few units in its last place.
    model : ScoreModel
    graph : LabelGraph
    margin : float or Margins
        If there is a `point`, ``verify(model, graph, margin=margin)`` fails.
    """

    given: RuleRows
    gamma: tuple[Fraction, Fraction]
    D: Fraction
    by_rounding: bool
    point: float | None = None

    @property
    def rule(self) -> Rule:
        return self.given.rule

    @property
    def model(self) -> ScoreModel:
        return ScoreModel(np.eye(1), np.array([[0], [_root(self.D)]]), np.array(self.gamma))

    @property
    def graph(self) -> LabelGraph:
        return one_rule(*self.rule)

    @property
    def margin(self) -> Margin:
        delta_i, delta_j = map(float, self.given.deltas)
        return delta_i if delta_i == delta_j else Margins(true=(delta_i, delta_j), false=(delta_i, delta_j))

    def __repr__(self) -> str:
        margins = " and ".join(dict.fromkeys(map(number_text, self.given.deltas)))
        opening = f"{rule_text(self.rule)} at margin {margins} is broken by balls that meet its rows"
        if self.point is None:
            gamma = ", ".join(map(number_text, self.gamma))
            balls = f"gamma ({gamma}) and D {number_text(self.D)}. It takes their exact values, which are not floats."
        else:
            gamma, scores = (", ".join(map(float_text, pair)) for pair in (self.model.gamma, _scores(self)))
            balls = (
                f"centres 0 and {float_text(_root(self.D))} and gamma ({gamma}): "
                f"the point {float_text(self.point)} scores ({scores})."
            )
        remedy = " The rows miss only by the rounding of their floats. Write those as Fractions."
        return f"{opening}, with {balls}{remedy if self.by_rounding else ''}"


def terms_of(inequality: Inequality) -> tuple[Any, ...]:
    """Return the coefficients of D, γ_i and γ_j, and the constant."""
    return inequality.D, inequality.gamma_i, inequality.gamma_j, inequality.constant


def in_balls(is_exclusion: bool, D: Any, g_i: Any, g_j: Any, h: Any, delta_i: Any, delta_j: Any) -> tuple[Any, ...]:
    """Rewrite a row in (a, b, D, 1) for an exclusion, and otherwise in (a, D, c, 1)."""
    if is_exclusion:
        return g_i, g_j, D, h - g_i * delta_i - g_j * delta_j
    return g_i, D, g_j, h - g_i * delta_i + g_j * delta_j


def exactly(value: Any) -> Fraction:
    """Return a number as a fraction. A float stands for just the double that it is."""
    if isinstance(value, Rational):
        return Fraction(int(value.numerator), int(value.denominator))  # NumPy's integers would overflow
    return Fraction(value if isinstance(value, Decimal) else float(value))


def number_text(value: Fraction) -> str:
    """Write a short fraction as it is, a double as Python does, and any other number to twelve digits."""
    if max(abs(value.numerator), value.denominator) < 10**6:
        return str(value)
    if abs(value) <= sys.float_info.max and float(value) == value:
        return float_text(float(value))
    mantissa, e, exponent = f"{Decimal(value.numerator) / value.denominator:.12g}".partition("e")
    return f"≈{float_text(float(mantissa))}{e}{exponent}"


def float_text(value: float) -> str:
    """Write the shortest text that reads back as this float."""
    return repr(float(value)).removesuffix(".0")


def _error_of(value: Any) -> Fraction:
    is_rounded = isinstance(value, float) and not value.is_integer()
    return ROUNDING * abs(exactly(value)) if is_rounded else Fraction(0)


def _root(value: Fraction) -> float:
    """The root of a float's exact square is that float."""
    return float(Decimal(value.numerator).sqrt() / Decimal(value.denominator).sqrt())


def _in_floats(exact: Counterexample) -> Iterator[Counterexample]:
    """Yield a counterexample rounded to more and more digits, with the point at which it breaks its rule the most."""
    if max(exact.D, *map(abs, exact.gamma)) >= _LARGEST:
        return
    delta_i, delta_j = map(float, exact.given.deltas)
    for digits in range(1, _MAX_DIGITS + 1):
        d, gamma_i, gamma_j = (float(f"{float(x):.{digits}g}") for x in (_root(exact.D), *exact.gamma))
        a = gamma_i + delta_i
        if exact.given.is_exclusion:
            point = min(max((a - gamma_j - delta_j + d * d) / (2 * d), 0), d) if d else 0.0
        else:
            point = min(d - math.sqrt(max(2 * (a + gamma_j - delta_j) - d * d, 0)), 0) / 2
        gamma = Fraction(gamma_i), Fraction(gamma_j)
        yield replace(exact, gamma=gamma, D=Fraction(d) ** 2, point=float(f"{point:.{digits}g}"))


def _is_genuine(example: Counterexample) -> bool:
    """Whether balls in floats meet the rows, and their point breaks the rule: exactly, and in floats as well."""
    given = example.given
    highest = max((dot(row, vector(example.D, *example.gamma, 1)) for row in given.coefficients), default=-1)
    if highest > 0 or (highest == 0 and given.is_exclusion):
        return False
    mu = exactly(example.point)
    s_i = example.gamma[0] - mu**2
    s_j = example.gamma[1] - (mu - Fraction(_root(example.D))) ** 2
    rounded = vector(*map(float, given.deltas))
    return all(
        first >= -delta_i and (second >= -delta_j if given.is_exclusion else second < delta_j)
        for first, second in [(s_i, s_j), vector(*_scores(example))]
        for delta_i, delta_j in [given.deltas, rounded]
    )


def _is_plain(example: Counterexample) -> bool:
    """Whether a reader can see that the second score is on the wrong side of its margin."""
    delta_j = float(example.given.deltas[1])
    room = _scores(example)[1] + (delta_j if example.given.is_exclusion else -delta_j)
    return abs(room) > _PLAIN * (delta_j + example.D + abs(example.gamma[1]))


def _scores(example: Counterexample) -> list[float]:
    return example.model.scores([[example.point]])[0].tolist()
