"""Which conic solvers to try, with what options, and one run of one."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scs
from cvxpy.atoms import EXP_ATOMS

from exact.limits import MAX_CLARABEL_SIDE
from exact.sdp import SDP

SOLVERS = ("auto", "clarabel", "scs")
#: Up to this side of θ, "auto" tries Clarabel first. SCS is slow on exponential cones, so they get the larger.
CLARABEL_FIRST = 25
CLARABEL_FIRST_WITH_EXP_CONES = 70
#: The most iterations of one run.
_SCS_ITERATIONS = 25_000
_CLARABEL_ITERATIONS = 200
#: Both solvers take a time limit of 0 for none.
_LEAST_SECONDS = 1e-3


class Attempt(NamedTuple):
    """A conic solver and its options."""

    solver: str
    options: dict[str, Any]


def attempts(sdp: SDP, solver: str, tol: float) -> Iterator[Attempt]:
    """Yield attempts, each worth making if those before it fell short."""
    side = sdp.theta.shape[0]
    splitting = [Attempt("scs", {"eps_abs": tol / 10**k, "eps_rel": tol / 10**k}) for k in (1, 2, 3, 4)]
    # Shorter steps keep an interior-point method away from the boundary, where its last iterations stall.
    interior = [_clarabel(min(tol * 1e-3, 1e-8), step=0.99), _clarabel(min(tol * 1e-5, 1e-10), step=0.8)]
    if side > MAX_CLARABEL_SIDE:
        interior = []
    has_exp_cones = any(atom in EXP_ATOMS for atom in sdp.problem.atoms())
    interior_first = side <= (CLARABEL_FIRST_WITH_EXP_CONES if has_exp_cones else CLARABEL_FIRST)
    in_order = interior + splitting if interior_first else splitting + interior
    return (attempt for attempt in in_order if solver in (attempt.solver, "auto"))


def run(sdp: SDP, attempt: Attempt, iterations: float, seconds: float) -> int | None:
    """Run one conic solver. Return its iteration count, or None if it left no finite point.

    These are the steps of ``sdp.problem.solve``, less its warning of an inaccurate answer: the gap will tell.
    """
    is_scs = attempt.solver == "scs"
    options = attempt.options | _limits(is_scs, iterations, seconds)
    data, chain, inverse = sdp.problem.get_problem_data(attempt.solver.upper(), solver_opts=options)
    try:
        raw = chain.solve_via_data(sdp.problem, data, warm_start=is_scs, solver_opts=options)
        if is_scs and raw["info"]["status_val"] == scs.SIGINT:  # SCS keeps the signal from Python
            raise KeyboardInterrupt
        answer = chain.invert(raw, inverse)
    except BaseException as error:
        # A failure inside Clarabel arrives as an exception whose class cannot be imported.
        if isinstance(error, cp.SolverError) or type(error).__name__ == "PanicException":
            return None
        raise
    if answer.status not in cp.settings.SOLUTION_PRESENT:
        return None
    sdp.problem.unpack(answer)
    values = [sdp.theta.value, sdp.gamma.value, sdp.score_equations.dual_value]
    if any(value is None or not np.isfinite(value).all() for value in values):
        return None
    return int(answer.attr.get(cp.settings.NUM_ITERS) or 0)


def _clarabel(eps: float, *, step: float) -> Attempt:
    return Attempt("clarabel", {"tol_gap_abs": eps, "tol_gap_rel": eps, "tol_feas": eps, "max_step_fraction": step})


def _limits(is_scs: bool, iterations: float, seconds: float) -> dict[str, Any]:
    limits: dict[str, Any]
    if is_scs:
        limits = {"max_iters": int(min(iterations, _SCS_ITERATIONS))}
    else:
        limits = {"max_iter": int(min(iterations, _CLARABEL_ITERATIONS)), "accept_unknown": True}
    if np.isfinite(seconds):
        limits["time_limit_secs" if is_scs else "time_limit"] = max(seconds, _LEAST_SECONDS)
    return limits
