"""Solve a problem, and then its tightened successors."""

import time
from collections.abc import Callable
from typing import Any

import scalable
from hexmodel.constraints import Constraints, PaperConstraints, TangentConstraints
from hexmodel.errors import InputError
from hexmodel.packages import require_ours
from hexmodel.problem import Problem, program_of, tighten
from hexmodel.solution import Progress, Solution, Status, relative_gap


def as_constraints(constraints: Any) -> Constraints | None:
    """Read the estimator's `constraints` setting."""
    named = {"tangent": TangentConstraints(), "paper": PaperConstraints()}
    if isinstance(constraints, Constraints | None):
        return constraints
    if isinstance(constraints, str) and constraints in named:
        return named[constraints]
    raise InputError(
        f"constraints must be 'tangent', 'paper', None, TangentConstraints(...) or PaperConstraints(...); "
        f"got {constraints!r}."
    )


def train(
    problem: Problem,
    *,
    solver: str,
    tol: float,
    rounds: int,
    random_state: Any,
    max_iter: int,
    time_limit: float | None,
    callback: Callable[[Progress], bool | None] | None,
    progress: bool,
) -> Solution:
    """Solve, then tighten up to `rounds` times. Tightening ends once it gains less than `tol`, or a solve stops short.

    Only tangent constraints are tightened, so that the paper's setting stays the paper's.
    """
    if solver not in ("scalable", "exact"):
        raise InputError(f"solver must be 'scalable' or 'exact'; got {solver!r}.")

    def solve(problem: Problem, previous: Solution | None) -> Solution:
        left = None if time_limit is None else max(time_limit - (time.perf_counter() - started), 1e-9)
        if solver == "exact":
            require_ours("exact")
            import exact  # CVXPY loads only if it is asked for

            return exact.solve(problem, tol=tol, max_iter=max_iter, time_limit=left)
        return scalable.solve(
            problem,
            tol=tol,
            random_state=random_state,
            max_iter=max_iter,
            time_limit=left,
            warm_start=previous,
            callback=callback,
            progress=progress,
        )

    started = time.perf_counter()
    solution = solve(problem, None)
    if isinstance(problem.constraints, TangentConstraints) and len(program_of(problem).rows):
        for _ in range(rounds):
            if solution.status is not Status.OPTIMAL:
                break
            problem, previous = tighten(problem, solution), solution
            solution = solve(problem, previous)
            if relative_gap(previous.objective, solution.objective) < tol:
                break
    return solution
