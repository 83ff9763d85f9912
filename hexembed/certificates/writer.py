"""Write a solution as a proof, which is checked before it is written."""

import json
import warnings
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction
from typing import Any

from hexembed.certificates.rounding import balanced, feasible_gamma, rationals
from hexembed.certificates.statement import check_certifiable, statement_of
from hexembed.io.output import check_writable
from hexmodel.arrays import Floats, Ints
from hexmodel.certificate.record import Certificate, duals_of
from hexmodel.errors import InputError, SolverError
from hexmodel.files.output import replacing
from hexmodel.files.paths import FilePath
from hexmodel.problem import Problem, check_model, lean_program_of, program_of
from hexmodel.solution import Solution, relative_gap
from validation import checker

#: The duals are scaled down by the first of these shares that leaves Z + λI ⪰ 0 in exact arithmetic.
_RETREATS = (1e-11, 1e-9, 1e-7, 1e-5, 1e-3, 1e-1, 1.0)
#: The claim is rounded outwards to this many digits.
_DIGITS = 13
#: A claim that is weaker than the solver's by more than this share is not the same to rounding.
_CLOSE = 1e-6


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
