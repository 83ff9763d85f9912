"""Write a solution as a proof that `validation/checker.py` accepts. It is checked before it is written."""

import json
import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction
from typing import Any

import numpy as np

from hexembed.io.output import check_writable
from hexmodel import require_ours
from hexmodel.arrays import Floats, Ints, dense
from hexmodel.certificate.record import Certificate, duals_of
from hexmodel.constraints import PaperConstraints, TangentConstraints
from hexmodel.constraints.tangent import beta_of_each
from hexmodel.errors import InputError, ProblemTooLargeError, SolverError
from hexmodel.files import FilePath, replacing
from hexmodel.graph import rules_of
from hexmodel.margins import Margin, Margins, per_label
from hexmodel.problem import Problem, check_model, lean_program_of, program_of
from hexmodel.solution import Solution, relative_gap
from hexmodel.targets import as_signs

require_ours("validation")

from validation import checker  # noqa: E402
from validation.checker import ZERO, Matrix, Program, Row, Vector, total  # noqa: E402

#: The duals are scaled down by the first of these shares that leaves Z + λI ⪰ 0 in exact arithmetic.
_RETREATS = (1e-11, 1e-9, 1e-7, 1e-5, 1e-3, 1e-1, 1.0)
#: The claim is rounded outwards to this many digits.
_DIGITS = 13
#: A claim that is weaker than the solver's by more than this share is not the same to rounding.
_CLOSE = 1e-6
#: The solvers' rows are the checker's, rounded by no more than this share.
_ROUNDING = 1e-10
_REMEDY = "solution.certificate has the duals all the same, in floating point."
#: A smaller dual of the loss is taken as 0. It is worth nothing, and would lengthen every fraction.
_NEGLIGIBLE = 1e-30


def write_certificate(problem: Problem, solution: Solution, path: FilePath) -> None:
    """Write a file from which anyone can prove that the problem's optimum lies within the solution's bounds.

    ``python validation/checker.py FILE`` and ``hexembed check FILE`` check it in exact arithmetic. It is JSON, and
    holds the whole problem, with the training rows, as well as the model and the duals.

    Parameters
    ----------
    problem : Problem
        With the loss "hinge", "smooth_hinge", "logistic" or "separation_ranking", and with `PaperConstraints`,
        `TangentConstraints` or none. The side of θ may be up to 150.
    solution : Solution
        What `exact.solve` or `scalable.solve` returned for it, whatever the status.
    path : str or path

    Raises
    ------
    InputError
        For any other problem, or a solution that is not of this problem or no longer has its duals.

    Warns
    -----
    UserWarning
        If the bounds in the file are weaker than the solution's by more than 1e-6, relative to max(1, objective).
    """
    check_certifiable(problem)
    every_z = _checked_z(problem, solution)
    check_writable(path)
    statement = statement_of(problem)
    program = checker.Program(statement)
    depths = lean_program_of(problem).depths
    B = rationals(solution.model.factor())
    gamma = feasible_gamma(program, depths, B, solution.model.gamma)
    objective = program.objective(B, gamma)
    w, z, bound = _exact_duals(program, depths, replace(solution.certificate, z=every_z))
    contents = {
        "format": checker.FORMAT,
        "lower_bound": _decimal(bound, ROUND_FLOOR),
        "objective": _decimal(objective, ROUND_CEILING),
        "problem": statement,
        "B": B,
        "gamma": gamma,
        "w": w,
        "z": z,
    }
    text = f"{_json(contents)}\n"
    lower, upper = map(float, checker.check(text))
    with replacing(path) as stream:
        stream.write(text.encode())
    if max(relative_gap(upper, solution.objective), relative_gap(solution.lower_bound, lower)) > _CLOSE:
        warnings.warn(
            f"The file proves only that the optimum is from {lower:.10g} to {upper:.10g}, where the "
            f"solution says {solution.lower_bound:.10g} to {solution.objective:.10g}. Check that it is the solution "
            "of this very problem. If so, rounding is the cause: scale the features to about unit length.",
            stacklevel=2,
        )


def _checked_z(problem: Problem, solution: Solution) -> Floats:
    """Return the dual of every constraint row, if the solution is of this problem."""
    if not isinstance(solution, Solution):
        raise InputError(f"Expected the Solution that a solver returned, got {type(solution).__name__}.")
    certificate = solution.certificate
    check_model(problem, solution.model)
    program = lean_program_of(problem)
    z = duals_of(certificate, program_of(problem).rows)
    sizes = len(certificate.w), len(solution.model.factor()) - len(solution.model.U)
    fits = sizes == (program.n_rows, program.side - program.basis.shape[1]) and len(certificate.z) >= len(program.rows)
    if z is None or not fits or abs(relative_gap(solution.objective, problem.objective(solution.model))) > _CLOSE:
        raise InputError("The solution is of another problem. Pass the problem that was solved, or solve this one.")
    return z


def _exact_duals(
    program: checker.Program, depths: Ints, certificate: Certificate
) -> tuple[checker.Matrix, checker.Vector, Fraction]:
    """Return w and z that the checker accepts, and their worth."""
    for retreat in _RETREATS:
        w, z = balanced(program, depths, (1 - retreat) * certificate.w, (1 - retreat) * certificate.z)
        try:
            return w, z, program.lower_bound(w, z)
        except checker.NotProvedError as error:
            reason = error
    raise SolverError(f"The checker accepts no duals for this problem: {reason}.")


def _decimal(x: Fraction, rounding: str) -> str:
    return str(Context(prec=_DIGITS, rounding=rounding).divide(x.numerator, x.denominator))


def _json(value: Any, indent: str = "") -> str:
    """JSON with a line for each key and for each row of a matrix."""
    inner = f"{indent} "
    if isinstance(value, dict):
        lines = (f'{inner}"{key}": {_json(item, inner)}' for key, item in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], list):
        return "[\n" + ",\n".join(inner + _json(row) for row in value) + f"\n{indent}]"
    return json.dumps(value, default=_number)


def _number(x: Fraction) -> float | str:
    """A float if that is exact, and otherwise the fraction."""
    return float(x) if float(x) == x else str(x)


# The problem as a file states it.


def check_certifiable(problem: Problem) -> None:
    """Refuse a problem that the checker does not know, or that is too large for it."""
    program = program_of(problem)
    if not program.blocks.local:
        raise InputError("A certificate file holds the rows, so they must be in memory. Solve with X.compute().")
    if not isinstance(problem.loss, str) or problem.loss not in checker.LOSSES:
        known = ", ".join(checker.LOSSES)
        raise InputError(f"The checker knows the losses {known}, and not {program.loss.name}. {_REMEDY}")
    side = problem.X.shape[1] + problem.fit_intercept + program.side - program.n_inputs
    if side > checker.MAX_SIDE:
        raise ProblemTooLargeError(f"θ has a side of {side:,}, and the checker takes {checker.MAX_SIDE}. {_REMEDY}")
    rules = _rules(problem)
    stated = checker.constraint_rows(rules["constraints"], rules["implies"], rules["excludes"], len(problem.graph))
    rounded = program.rows.table()
    exact = np.array(stated, dtype=float).reshape(-1, rounded.shape[1])
    if exact.shape != rounded.shape or not np.allclose(exact, rounded, rtol=_ROUNDING, atol=0):
        raise _unknown_family(problem)


def statement_of(problem: Problem) -> dict[str, Any]:
    """Return a problem as plain values, fit for JSON."""
    signs = as_signs(problem.Y, problem.graph.labels)
    weights = np.ones(len(signs)) if problem.sample_weight is None else problem.sample_weight
    return {
        "labels": list(problem.graph.labels),
        **_rules(problem),
        "loss": problem.loss,
        "loss_margin": _margin(problem.loss_margin, len(problem.graph)),
        "regularization": float(problem.regularization),
        "fit_intercept": bool(problem.fit_intercept),
        "label_features": None if problem.label_features is None else problem.label_features.tolist(),
        "sample_weight": weights.tolist(),
        "X": dense(problem.X).tolist(),
        "Y": [[int(sign > 0) if sign else None for sign in row] for row in signs.tolist()],
    }


def _rules(problem: Problem) -> dict[str, Any]:
    rules = rules_of(problem.graph).sparsest
    return {
        "constraints": _family(problem),
        "implies": rules.implications.tolist(),
        "excludes": rules.exclusions.tolist(),
    }


def _family(problem: Problem) -> dict[str, Any] | None:
    family = problem.constraints
    if family is None:
        return None
    if not isinstance(family, PaperConstraints | TangentConstraints):
        raise _unknown_family(problem)
    margin = _margin(family.margin, len(problem.graph))
    if isinstance(family, PaperConstraints):
        return {"family": "paper", "margin": margin, "alpha": family.alpha}
    return {
        "family": "tangent",
        "margin": margin,
        "beta": beta_of_each(family, rules_of(problem.graph).sparsest).tolist(),
    }


def _margin(margin: Margin, n_labels: int) -> float | dict[str, list[float]]:
    if not isinstance(margin, Margins):
        return float(margin)
    margins = per_label(margin, n_labels)
    return {"true": margins.true.tolist(), "false": margins.false.tolist()}


def _unknown_family(problem: Problem) -> InputError:
    return InputError(
        "The checker builds the constraint rows itself. It knows those of PaperConstraints and TangentConstraints, "
        f"and not those of {problem.constraints}. {_REMEDY}"
    )


# From the solver's floats to rationals nearby, at which the rows hold and the duals balance with no rounding at all.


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
