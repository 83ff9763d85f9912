"""Check a file that proves where a hexembed program's optimum lies, or that some constraints give their rules.

    python checker.py FILE

The exit code is 0 for a proof, and otherwise 1. This file needs only the standard library, and imports nothing of
hexembed. `check_rule` says how constraints are proved. The rest is about the optimum.

The program is to minimise Σ weight·loss(m) + λ tr θ over θ = BBᵀ and γ, where B = [U; V], and

    m = δ − σ·s,   s = γ_k − ‖Uᵀx − Vᵀψ_k‖²,   each row a·‖Vᵀψ_i − Vᵀψ_j‖² + g_i·γ_i + g_j·γ_j + h ≤ 0.

The file's model meets the rows, so the optimum is at most its objective. For valid w, loss(m) ≥ w·m − conjugate(w).
So with z ≥ 0 and E = −weight·σ·w, every model that meets the rows has an objective of at least

    Σ weight·(w·δ − conjugate(w)) + zᵀh  +  γᵀ(Eᵀ1 + Gᵀz)  +  ⟨Z + λI, θ⟩,

and the first part is a lower bound if Eᵀ1 + Gᵀz = 0 and Z + λI ⪰ 0.
"""

import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from decimal import Context, Decimal
from fractions import Fraction
from operator import mul
from pathlib import Path
from typing import Any, NamedTuple

Vector = Sequence[Fraction]
Matrix = Sequence[Vector]
#: Each label's δ where it is true, and where it is false.
Margins = tuple[Vector, Vector]

FORMAT = "hexembed certificate 1"
CONSTRAINTS_FORMAT = "hexembed proof of constraints 1"
#: Limits on the side of θ, with whose fifth power the time grows, and on the common denominator of an array.
MAX_SIDE = 150
MAX_BITS = 2**14
#: A product of matrices is refused if the bits of its two factors' entries multiply to more than the first of these,
#: and that times the number of multiplications is more than the second, which is about a second's work.
LONG_NUMBERS = 2**21
MAX_WORK = 2**40
#: The test of Z + λI keeps this many bits of each entry.
PRECISION = 80
RATIONAL = re.compile(r"-?\d{1,2000}(/[1-9]\d{0,1999}|(\.\d{1,2000})?([eE][-+]?\d{1,3})?)", re.ASCII)
#: Decimal's exp and ln are correctly rounded, so at 40 digits they err here by far less than ALLOWANCE.
DIGITS = Context(prec=40)
ALLOWANCE = Fraction(1, 10**30)
ZERO = Fraction(0)
ONE = Fraction(1)


class NotProvedError(Exception):
    """The file is malformed, or does not prove its claim."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise NotProvedError(reason)


# The losses. Each function takes the m, or the w, of one row's true labels or of its false ones.


def log_above(x: Fraction) -> Fraction:
    return Fraction(DIGITS.ln(decimal(x))) + ALLOWANCE


def softplus_above(m: Vector) -> Fraction:
    """At least log(1 + Σ exp m)."""
    peak = max([ZERO, *m])
    exponents = (decimal(max(each - peak, Fraction(-100))) for each in [ZERO, *m])
    return peak + log_above(total(Fraction(DIGITS.exp(each)) + ALLOWANCE for each in exponents))


def entropy_below(w: Vector) -> Fraction:
    """At most the entropy of the distribution (w, 1 − Σ w)."""
    require(total(w) <= 1, "the duals w of a row's true labels, or of its false ones, sum to more than 1")
    return -total(p * log_above(p) for p in [*w, 1 - total(w)] if p)


class Loss(NamedTuple):
    """Never less than the loss at m, and never less than its conjugate at w."""

    value: Callable[[Vector], Fraction]
    conjugate: Callable[[Vector], Fraction]


LOSSES = {
    "hinge": Loss(value=lambda ms: total(m for m in ms if m > 0), conjugate=lambda ws: ZERO),
    "smooth_hinge": Loss(
        value=lambda ms: total(m * m / 2 if m < 1 else m - ONE / 2 for m in ms if m > 0),
        conjugate=lambda ws: squared(ws) / 2,
    ),
    "logistic": Loss(
        value=lambda ms: total(softplus_above([m - 1]) for m in ms),
        conjugate=lambda ws: total(w - entropy_below([w]) for w in ws),
    ),
    "separation_ranking": Loss(value=softplus_above, conjugate=lambda ws: -entropy_below(ws)),
}


# The problem.


class Row(NamedTuple):
    """a·D + g_i·γ_i + g_j·γ_j + h ≤ 0, where D is the squared distance between the centres of labels i and j."""

    i: int
    j: int
    a: Fraction
    g_i: Fraction
    g_j: Fraction
    h: Fraction


def constraint_rows(setting: Any, implies: list[list[int]], excludes: list[list[int]], n_labels: int) -> list[Row]:
    if setting is None:
        return []
    family = setting.get("family") if isinstance(setting, dict) else None
    require(family in ("paper", "tangent"), "the family of constraints must be paper or tangent")
    _, margin, slope = fields(setting, "constraints", f"family margin {'alpha' if family == 'paper' else 'beta'}")
    true, false = margins(margin, "margin", n_labels)
    if family == "paper":
        alpha = number(slope, "alpha")
        require(alpha > 0, "alpha must be above 0")
        row_11 = [Row(i, j, 1 + alpha, ONE, -ONE, false[i] + true[j]) for i, j in implies]
        row_12 = [Row(i, j, -alpha * alpha / 4, ONE, ZERO, false[i]) for i, j in implies]
        row_16 = [Row(i, j, -ONE / 2, ONE, ONE, false[i] + false[j]) for i, j in excludes]
        return row_11 + row_12 + row_16
    betas = vector(slope, "beta", len(implies) + len(excludes))
    require(all(b > 0 for b in betas), "each beta must be above 0")
    nested = zip(implies, betas[: len(implies)], strict=True)
    apart = zip(excludes, betas[len(implies) :], strict=True)
    nesting = [Row(i, j, 1 + 1 / b, 1 + b, -ONE, (1 + b) * false[i] + true[j]) for (i, j), b in nested]
    separation = [Row(i, j, -ONE, 1 + b, 1 + 1 / b, (1 + b) * (false[i] + false[j] / b)) for (i, j), b in apart]
    return nesting + separation


class Program:
    """The semidefinite program that a file states."""

    def __init__(self, problem: Any) -> None:
        keys = "labels implies excludes constraints loss loss_margin regularization fit_intercept label_features"
        *settings, weights, X, Y = fields(problem, "problem", f"{keys} sample_weight X Y")
        labels, implies, excludes, constraints, loss, margin, lam, offset, psi = settings
        n_labels = len(listed(labels, "labels"))
        require(isinstance(loss, str) and loss in LOSSES, f"the loss must be one of {', '.join(LOSSES)}")
        require(isinstance(offset, bool), "fit_intercept must be true or false")
        self.loss = LOSSES[loss]
        self.regularization = number(lam, "regularization")
        self.phi = [[*x, *[ONE] * offset] for x in matrix(X, "X")]
        self.weights = vector(weights, "sample_weight", len(X))
        require(self.phi and self.phi[0] and n_labels, "the problem must have a row, a feature and a label")
        require(self.regularization > 0, "regularization must be above 0")
        require(min(self.weights) >= 0, "no sample_weight may be negative")
        self.signs = [[sign(y) for y in listed(row, "each row of Y", n_labels)] for row in listed(Y, "Y", len(X))]
        true, false = margins(margin, "loss_margin", n_labels)
        self.delta = [[(true if sigma > 0 else false)[k] for k, sigma in enumerate(row)] for row in self.signs]
        given = None if psi is None else matrix(psi, "label_features", n_labels)
        self.side = len(self.phi[0]) + (len(given[0]) if given else n_labels)
        require(self.side <= MAX_SIDE, f"the side of theta is {self.side}, and the limit is {MAX_SIDE}")
        self.psi = given or [[Fraction(j == k) for j in range(n_labels)] for k in range(n_labels)]
        require(self.psi[0], "label_features must have a column")
        self.rows = constraint_rows(constraints, pairs(implies, n_labels), pairs(excludes, n_labels), n_labels)

    def left_sides(self, B: Matrix, gamma: Vector) -> Vector:
        """The left side of each constraint row."""
        nu = dots(self.psi, columns(B[len(self.phi[0]) :]))
        D = (total((p - q) ** 2 for p, q in zip(nu[row.i], nu[row.j], strict=True)) for row in self.rows)
        return [r.a * d + r.g_i * gamma[r.i] + r.g_j * gamma[r.j] + r.h for r, d in zip(self.rows, D, strict=True)]

    def objective(self, B: Matrix, gamma: Vector) -> Fraction:
        """At least the objective of a model, which must meet the rows."""
        for place, left in enumerate(self.left_sides(B, gamma)):
            require(left <= 0, f"the model breaks constraint row {place}")
        mu = dots(self.phi, columns(B[: len(self.phi[0])]))
        nu = dots(self.psi, columns(B[len(self.phi[0]) :]))
        bias = [g - squared(center) for g, center in zip(gamma, nu, strict=True)]
        m = []
        for delta, signs, products, length in zip(self.delta, self.signs, dots(mu, nu), map(squared, mu), strict=True):
            m.append([delta[k] - signs[k] * (bias[k] + 2 * products[k] - length) for k in range(len(gamma))])
        return self.over_sides(self.loss.value, m) + self.regularization * total(map(squared, B))

    def lower_bound(self, w: Matrix, z: Vector) -> Fraction:
        """At most what some duals are worth. They must be valid and balanced, and leave Z + λI ⪰ 0."""
        require(all(0 <= each <= 1 for row in w for each in row), "a dual w is not between 0 and 1")
        require(all(each >= 0 for each in z), "a dual z is negative")
        by_row = zip(self.weights, self.signs, w, strict=True)
        E = [[-weight * each for each in map(mul, signs, row)] for weight, signs, row in by_row]
        balance = [total(column) for column in columns(E)]
        for row, dual in zip(self.rows, z, strict=True):
            balance[row.i] += dual * row.g_i
            balance[row.j] += dual * row.g_j
        for label, residual in enumerate(balance):
            require(residual == 0, f"the duals of label {label} do not balance")
        Z = self.Z(E, z)
        for k in range(self.side):
            Z[k][k] += self.regularization
        require(is_semidefinite(Z), "Z + lambda I is not shown to be positive semidefinite")
        w_delta = [list(map(mul, duals, delta)) for duals, delta in zip(w, self.delta, strict=True)]
        of_loss = self.over_sides(total, w_delta) - self.over_sides(self.loss.conjugate, w)
        return of_loss + total(dual * row.h for row, dual in zip(self.rows, z, strict=True))

    def Z(self, E: Matrix, z: Vector) -> list[list[Fraction]]:
        """[[−Xᵀdiag(E1)X, XᵀEΨ], [ΨᵀEᵀX, Ψᵀ(Laplacian(z·a) − diag(Eᵀ1))Ψ]]."""
        left = [[-each * x for x in phi] for each, phi in zip(map(total, E), self.phi, strict=True)]
        right = [[-each * p for p in psi] for each, psi in zip(map(total, columns(E)), self.psi, strict=True)]
        for row, dual in zip(self.rows, z, strict=True):
            for column, (p, q) in enumerate(zip(self.psi[row.i], self.psi[row.j], strict=True)):
                if p != q:
                    right[row.i][column] += dual * row.a * (p - q)
                    right[row.j][column] -= dual * row.a * (p - q)
        P = dots(columns(self.phi), columns(left))
        A = dots(dots(columns(self.phi), columns(E)), columns(self.psi))
        Q = dots(columns(self.psi), columns(right))
        return [[*first, *second] for first, second in zip(P + columns(A), A + Q, strict=True)]

    def over_sides(self, function: Callable[[Vector], Fraction], entries: Matrix) -> Fraction:
        """Σ weight·(function of the true labels' entries + function of the false labels' entries)."""
        return total(
            weight * function([entry for entry, sigma in zip(row, signs, strict=True) if sigma == side])
            for weight, signs, row in zip(self.weights, self.signs, entries, strict=True)
            for side in (1, -1)
        )


# Constraints that give their rules.


def check_rule(is_implication: bool, deltas: Vector, rows: Matrix, multipliers: Matrix) -> bool:
    """Require that sums of rows (D, γ_i, γ_j, constant) give (5) or (6). Return whether that is only by an empty ball.

    With a = γ_i + δ_i, write (p, q, r) for (a, D, γ_j − δ_j) in an implication, and for (a, γ_j + δ_j, D) in an
    exclusion, whose rows are strict. A point breaks the rule only if p, q ≥ 0 and r < (√p + √q)², or with equality in
    an exclusion. Each list of multipliers sums the rows to P·p + Q·q + R·r + h ≤ 0.
    """
    require(all(delta >= 0 for delta in deltas), "a margin is negative")
    require(all(any(row) for row in rows), "a row is all zeros")
    require(all(any(ys) and min(ys) >= 0 for ys in multipliers), "multipliers must be 0 or more, and not all 0")
    require(len(multipliers) in (1, 2), "a rule needs one list of multipliers, or two")
    sums = []
    for D, g_i, g_j, constant in dots(multipliers, columns(rows)):
        h = constant - g_i * deltas[0] + g_j * (deltas[1] if is_implication else -deltas[1])
        require(h >= 0, "a sum of rows has a negative constant")
        sums.append((g_i, D, g_j, h) if is_implication else (g_i, g_j, D, h))
    P, Q, R, h = sums[0]
    if len(sums) == 2:  # pq = 0, so that (√p + √q)² is p + q
        require(is_implication and R == 0 and min(P, Q) >= 0 and P + Q > 0, "the first sum does not force p or q to 0")
        P, Q, R, _ = sums[1]
        require(R < 0 and min(P, Q) >= -R, "the second sum does not give p + q <= r")
        return False
    if R < 0:  # (1 + β)p + (1 + 1/β)q ≥ (√p + √q)², with β = P/|R| − 1
        require(P + R > 0 and (P + R) * (Q + R) >= R * R, "the sum of the rows gives no tangent row")
        return False
    is_absurd = min(P, Q) >= 0 and (R == 0 and h > 0 if is_implication else R >= 0)
    require(is_absurd, "the sum of the rows is neither a tangent row nor a contradiction")
    return True


# Exact arithmetic.


def total(terms: Iterable[Fraction]) -> Fraction:
    return sum(terms, ZERO)


def squared(v: Vector) -> Fraction:
    return total(each * each for each in v)


def decimal(x: Fraction) -> Decimal:
    return DIGITS.divide(x.numerator, x.denominator)


def columns(M: Matrix) -> list[list[Fraction]]:
    return [list(column) for column in zip(*M, strict=True)]


def whole(M: Matrix) -> tuple[list[list[int]], int]:
    """A matrix as whole numbers over one denominator."""
    denominator = 1
    for each in {entry.denominator for row in M for entry in row}:
        denominator = math.lcm(denominator, each)
        require(denominator.bit_length() <= MAX_BITS, f"the fractions need a denominator of over {MAX_BITS} bits")
    return [[entry.numerator * (denominator // entry.denominator) for entry in row] for row in M], denominator


def longest(M: list[list[int]]) -> int:
    return max((entry.bit_length() for row in M for entry in row), default=0)


def dots(A: Matrix, B: Matrix) -> list[list[Fraction]]:
    """ABᵀ."""
    first, p = whole(A)
    second, q = whole(B)
    length = longest(first) * longest(second)
    work = length * len(first) * sum(map(len, second))
    require(length <= LONG_NUMBERS or work <= MAX_WORK, "the numbers are too long for a problem of this size")
    return [[Fraction(sum(map(mul, a, b)), p * q) for b in second] for a in first]


def is_semidefinite(matrix: Matrix) -> bool:
    """True only if a symmetric matrix is positive semidefinite: Bareiss's fraction-free LDLᵀ.

    To keep the numbers short, it is scaled on both sides by powers of 2 and rounded down. Each entry that loses a
    fraction takes 1 off its row's diagonal, so that all that is lost is diagonally dominant, and so is semidefinite.
    """
    exact, _ = whole(matrix)
    halves = [row[k].bit_length() // 2 for k, row in enumerate(exact)]
    M = []
    for k, row in enumerate(exact):
        parts = [divmod(entry << PRECISION, 1 << (halves[k] + half)) for entry, half in zip(row, halves, strict=True)]
        M.append([kept for kept, _ in parts[k:]])  # from the diagonal on
        M[k][0] -= sum(lost > 0 for _, lost in parts)
    previous = 1
    while M:
        pivot, *top = M.pop(0)
        if pivot < 0 or (pivot == 0 and any(top)):
            return False
        if pivot > 0:
            M = [
                [(pivot * entry - top[k] * above) // previous for entry, above in zip(row, top[k:], strict=True)]
                for k, row in enumerate(M)
            ]
            previous = pivot
    return True


# Reading.


def fields(value: Any, name: str, keys: str) -> list[Any]:
    require(isinstance(value, dict) and set(value) == set(keys.split()), f"{name} must have just the keys: {keys}")
    return [value[key] for key in keys.split()]


def without_repeats(items: list[tuple[str, Any]]) -> dict[str, Any]:
    require(len(dict(items)) == len(items), "a key is repeated")
    return dict(items)


def listed(value: Any, name: str, length: int | None = None) -> list[Any]:
    require(isinstance(value, list), f"{name} must be a list")
    require(length in (None, len(value)), f"{name} must have length {length}, not {len(value)}")
    return value


def number(value: Any, name: str) -> Fraction:
    """A JSON number stands for the nearest double, and a string for just what it says."""
    is_double = type(value) in (int, float) and abs(value) <= sys.float_info.max
    is_text = isinstance(value, str) and RATIONAL.fullmatch(value)
    require(is_double or is_text, f'{name} must hold finite numbers, such as 0.5, "0.1" or "1/3"')
    return Fraction(float(value) if is_double else value)


def matrix(value: Any, name: str, height: int | None = None, width: int | None = None) -> Matrix:
    M: list[Vector] = []
    for row in listed(value, name, height):
        M.append([number(entry, name) for entry in listed(row, f"each row of {name}", len(M[0]) if M else width)])
    whole(M)  # refuses denominators that would swamp the sums
    return M


def vector(value: Any, name: str, length: int) -> Vector:
    return matrix([listed(value, name, length)], name)[0]


def margins(value: Any, name: str, n_labels: int) -> Margins:
    sides = fields(value, name, "true false") if isinstance(value, dict) else [[value] * n_labels] * 2
    true, false = matrix(sides, name, 2, n_labels)
    require(all(delta >= 0 for delta in [*true, *false]), f"{name} must be 0 or more")
    return true, false


def sign(y: Any) -> int:
    require(y is None or (type(y) in (int, float) and y in (0, 1)), "Y must hold 0, 1 and null")
    return 0 if y is None else 2 * int(y) - 1


def pairs(value: Any, n_labels: int) -> list[list[int]]:
    rules = [listed(rule, "each rule", 2) for rule in listed(value, "implies and excludes")]
    are_columns = (type(k) in (int, float) and k in range(n_labels) for rule in rules for k in rule)
    require(all(are_columns), "a rule names no label's column")
    return [[int(k) for k in rule] for rule in rules]


def parsed(text: str | bytes) -> Any:
    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        raise NotProvedError(f"the file is not JSON ({error})") from None


def check(text: str | bytes) -> tuple[str, str]:
    """Return the lower bound and the objective that a certificate proves, or raise NotProvedError."""
    return check_optimum(parsed(text))


def check_optimum(file: Any) -> tuple[str, str]:
    keys = "format lower_bound objective problem B gamma w z"
    version, lower, upper, problem, B, gamma, w, z = fields(file, "the file", keys)
    require(version == FORMAT, f"the format must be {FORMAT!r}")
    require(isinstance(lower, str) and isinstance(upper, str), "lower_bound and objective must be strings")
    low, high = vector([lower, upper], "lower_bound and objective", 2)
    program = Program(problem)
    n_labels = len(program.psi)
    objective = program.objective(matrix(B, "B", program.side), vector(gamma, "gamma", n_labels))
    require(objective <= high, f"the model's objective is {decimal(objective):.17g}, above {upper}")
    worth = program.lower_bound(matrix(w, "w", len(program.phi), n_labels), vector(z, "z", len(program.rows)))
    require(worth >= low, f"the duals are worth {decimal(worth):.17g}, below {lower}")
    return lower, upper


def check_constraints(file: Any) -> dict[str, int]:
    """Count the sets of rows that a file proves to give their rules, or raise NotProvedError."""
    _, rules = fields(file, "the file", "format rules")
    require(listed(rules, "rules"), "the file has no rule")
    counts = {"implications": 0, "exclusions": 0, "vacuous": 0}
    for rule in rules:
        verb, _, deltas, rows, multipliers = fields(rule, "each rule", "rule labels margins rows multipliers")
        require(verb in ("implies", "excludes"), "a rule must be implies or excludes")
        rows = matrix(rows, "rows", width=4)
        multipliers = matrix(multipliers, "multipliers", width=len(rows))
        counts["implications" if verb == "implies" else "exclusions"] += 1
        counts["vacuous"] += check_rule(verb == "implies", vector(deltas, "margins", 2), rows, multipliers)
    return counts


def claim(text: str | bytes) -> tuple[str, dict[str, Any]]:
    """Return what a file of either format proves, in words and in figures, or raise NotProvedError."""
    file = parsed(text)
    if isinstance(file, dict) and file.get("format") == CONSTRAINTS_FORMAT:
        counts = check_constraints(file)
        listing = ", ".join(f"{name}: {count}" for name, count in counts.items() if count)
        return f"the rows in the file give their rules for every input ({listing})", counts
    lower, upper = check_optimum(file)
    return f"{lower} <= optimum <= {upper}", {"lower_bound": lower, "objective": upper}


def main(arguments: list[str]) -> int:
    try:
        require(len(arguments) == 1, "give one file, as in: python checker.py FILE")
        words, _ = claim(Path(arguments[0]).read_bytes())
    except (NotProvedError, OSError) as error:
        print(f"not proved: {error}")
        return 1
    print(f"proved: {words}")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
