"""Which conic solvers to try, with what options, and one run of one."""

import time
from enum import Enum, auto
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scs
from cvxpy.atoms import EXP_ATOMS

from exact.sdp import MAX_CLARABEL_SIDE, SDP
from hexmodel.errors import InputError

#: Up to this side of θ, "auto" tries Clarabel first. SCS is slow on exponential cones, so they get the larger.
CLARABEL_FIRST = 40
CLARABEL_FIRST_WITH_EXP_CONES = 70
#: The most iterations of one run.
_SCS_ITERATIONS = 25_000
_CLARABEL_ITERATIONS = 200
#: Both solvers take a time limit of 0 for none.
_LEAST_SECONDS = 1e-3
#: Clarabel is asked for this share of `tol` at first, and then for all that it can give.
_FIRST_SHARE = 1e-3
_LATER_SHARE = 1e-7
_LOOSEST_TOL = 1e-5
#: Refining the solutions of its linear systems takes a third of its time, and only hard problems need it.
_NO_REFINEMENT = {"iterative_refinement_enable": False}
_PATIENT_REFINEMENT = {
    "iterative_refinement_max_iter": 50,
    "iterative_refinement_stop_ratio": 1.2,
    "iterative_refinement_reltol": 1e-15,
    "iterative_refinement_abstol": 1e-15,
}


class Rescaling(Enum):
    """How the program is rescaled to suit the last answer, before an attempt."""

    NONE = auto()
    FEATURE_AXES = auto()
    ALL_AXES = auto()


class Attempt(NamedTuple):
    """A conic solver and its options."""

    solver: str
    options: dict[str, Any]
    rescaling: Rescaling = Rescaling.NONE


def as_solver(solver: Any) -> str:
    """Return "auto", or the name in lower case of a solver that CVXPY has and that takes semidefinite programs."""
    name = solver.lower() if isinstance(solver, str) else None
    if name in ("auto", "clarabel", "scs"):
        return name
    able = [each.lower() for each in cp.installed_solvers() if _takes_sdps(each)]
    if name not in able:
        raise InputError(
            f"Unknown solver {solver!r}. Choose from auto, {', '.join(able)}, or install another that CVXPY can give a "
            "semidefinite program."
        )
    return str(name)


def attempts(sdp: SDP, solver: str, tol: float) -> list[Attempt]:
    """Return attempts, each worth making if those before it fell short."""
    side = sdp.theta.shape[0]
    splitting = [Attempt("scs", {"eps_abs": tol / 10**k, "eps_rel": tol / 10**k}) for k in (1, 2, 3, 4)]
    interior = _interior_attempts(min(tol, _LOOSEST_TOL))
    if solver != "auto":
        at_its_defaults = [Attempt(solver, {}, rescaling) for rescaling in Rescaling]
        return {"scs": splitting, "clarabel": interior}.get(solver, at_its_defaults)
    if side > MAX_CLARABEL_SIDE:
        return splitting
    has_exp_cones = any(atom in EXP_ATOMS for atom in sdp.problem.atoms())
    interior_first = side <= (CLARABEL_FIRST_WITH_EXP_CONES if has_exp_cones else CLARABEL_FIRST)
    return interior + splitting if interior_first else splitting + interior


def run(sdp: SDP, attempt: Attempt, iterations: float, deadline: float) -> int | None:
    """Run one conic solver. Return its iteration count, or None if it left no finite point.

    These are the steps of ``sdp.problem.solve``, less its warning of an inaccurate answer: the gap will tell.
    """
    is_scs = attempt.solver == "scs"
    try:
        data, chain, inverse = sdp.problem.get_problem_data(attempt.solver.upper(), solver_opts=attempt.options)
    except cp.SolverError:
        raise InputError(f"The solver {attempt.solver!r} lacks a cone that this loss needs. Choose another.") from None
    options = attempt.options | _limits(attempt.solver, iterations, deadline - time.perf_counter())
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
    return int(answer.attr.get(cp.settings.NUM_ITERS) or 0) if _has_point(sdp) else None


def is_futile(attempt: Attempt, used: int | None, has_helped: bool) -> bool:
    """Whether this solver's later attempts can be skipped. Those of SCS only go on from where this one ended."""
    return attempt.solver == "scs" and used == _SCS_ITERATIONS and not has_helped


def _has_point(sdp: SDP) -> bool:
    """Whether a solver has left finite values in the variables and the duals."""
    values = [sdp.theta.value, sdp.gamma.value, sdp.score_equations.dual_value]
    return all(value is not None and np.isfinite(value).all() for value in values)


def _takes_sdps(solver: str) -> bool:
    trial = cp.Problem(cp.Minimize(0), [cp.Variable((2, 2), symmetric=True) >> 0])
    try:
        trial.get_problem_data(solver)
    except cp.SolverError:
        return False
    return True


def _interior_attempts(tol: float) -> list[Attempt]:
    """Shorter steps keep an interior-point method away from the boundary, where its last iterations stall.

    The shift of its linear systems keeps them from breaking down, and costs accuracy. No one value suits all problems.
    """
    later = [
        Attempt("clarabel", _clarabel(_LATER_SHARE * tol, step, shift) | _PATIENT_REFINEMENT, rescaling)
        for rescaling in (Rescaling.FEATURE_AXES, Rescaling.ALL_AXES)
        for step, shift in [(0.9, 1e-8), (0.9, 1e-7), (0.8, 1e-8), (0.8, 1e-7)]
    ]
    first = _clarabel(_FIRST_SHARE * tol, step=0.99, shift=1e-7) | _NO_REFINEMENT
    return [Attempt("clarabel", first), *later]


def _clarabel(eps: float, step: float, shift: float) -> dict[str, Any]:
    tolerances = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], eps)
    return tolerances | {"max_step_fraction": step, "static_regularization_constant": shift, "accept_unknown": True}


def _limits(solver: str, iterations: float, seconds: float) -> dict[str, Any]:
    """Other solvers have other names for these, so they run to their own ends."""
    seconds = max(seconds, _LEAST_SECONDS)
    if solver == "scs":
        clock = {"time_limit_secs": seconds} if np.isfinite(seconds) else {}
        return {"max_iters": int(min(iterations, _SCS_ITERATIONS)), **clock}
    if solver == "clarabel":
        return {"max_iter": int(min(iterations, _CLARABEL_ITERATIONS)), "time_limit": seconds}
    return {}
