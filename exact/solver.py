"""Solve the full program, and measure the answer instead of trusting the conic solver's word."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
import scs
from scipy import sparse
from scipy.linalg import block_diag

from exact.limits import MAX_CLARABEL_SIDE, check_size, side_of
from exact.sdp import SDP, build_part
from hexmodel.arrays import Floats, as_count, as_number, dense
from hexmodel.balls.model import ScoreModel
from hexmodel.certificate.dual import DualPoint, balance, multipliers_of
from hexmodel.errors import InputError, SolverError
from hexmodel.inference import legal_sets
from hexmodel.losses.structured_hinge import Mixture, StructuredHinge, with_mixture
from hexmodel.presolve import Presolve, presolve
from hexmodel.problem import Problem, program_of
from hexmodel.rows.blocks import Blocks, with_intercept
from hexmodel.solution import Progress, Solution, Status, relative_gap, warn_if_short

#: Up to this side of θ, "auto" tries Clarabel first. SCS is slow on exponential cones, so they get the larger.
CLARABEL_FIRST = {"logistic": 70, "separation_ranking": 70}
CLARABEL_FIRST_OTHERWISE = 25

_REMEDIES = {
    Status.MAX_ITER: "Raise max_iter.",
    Status.TIME_LIMIT: "Raise time_limit.",
    Status.INACCURATE: "Scale the features to about unit length, raise regularization or tol, or try scalable.solve.",
}


def solve(
    problem: Problem,
    *,
    tol: float = 1e-5,
    solver: str = "auto",
    max_iter: int | None = None,
    time_limit: float | None = None,
) -> Solution:
    """Solve the semidefinite program over the whole of θ ⪰ 0.

    The conic solver's answer is repaired, its objective is computed again, and its duals are turned into a
    lower bound. While the gap between the two is above `tol`, the solve is repeated more accurately.

    Parameters
    ----------
    tol : float, default 1e-5
        The gap to certify, (objective − bound) / max(1, objective).
    solver : {"auto", "clarabel", "scs"}
        "auto" starts with Clarabel if θ is small and with SCS otherwise, and falls back on the other.
    max_iter : int, optional
        A limit on the conic solvers' iterations, in all.
    time_limit : float, optional
        Seconds, checked between the conic solver's iterations.

    Returns
    -------
    Solution
        Its status is OPTIMAL only if the measured gap is at most `tol`; otherwise a ConvergenceWarning says
        why. ``solution.model.theta()`` is θ.

    Raises
    ------
    ProblemTooLargeError
        At once, if the problem is past this solver's limits.
    SolverError
        If no attempt returned a point.
    """
    started, tol = time.perf_counter(), as_number(tol, "tol")
    iterations_left = np.inf if max_iter is None else as_count(max_iter, "max_iter")
    deadline = np.inf if time_limit is None else started + as_number(time_limit, "time_limit")
    if not isinstance(solver, str) or (solver := solver.lower()) not in ("auto", "clarabel", "scs"):
        raise InputError(f"Unknown solver {solver!r}. Choose from auto, clarabel, scs.")
    check_size(problem, solver)
    reduced, scale = presolve(program_of(problem)), _scale(problem)
    sdp = build_part(problem, reduced.drift == 0, reduced.live, scale)

    best, objective, bound, iterations, status = None, np.inf, 0.0, 0, Status.INACCURATE
    history: list[Progress] = []
    for name, options in _attempts(problem, solver, tol):
        used = _run(sdp, name, options, iterations_left - iterations, deadline - time.perf_counter())
        if used is not None:
            iterations += used
            dual = _dual_point(sdp, reduced)
            bound = max(bound, dual.certify(np.random.default_rng(0), accuracy=tol / 4))
            model, value = _best_model(sdp, reduced, scale, tol)
            best, objective = (model, value) if value < objective else (best, objective)
            violation = 0.0 if sdp.rules is None else float(np.max(sdp.rules.violation()))
            history.append(
                Progress(
                    iteration=iterations,
                    seconds=time.perf_counter() - started,
                    objective=objective,
                    lower_bound=bound,
                    estimated_gap=relative_gap(value, bound),
                    violation=violation,
                    rank=model.rank,
                )
            )
        if history and history[-1].gap <= tol:
            status = Status.OPTIMAL
        elif iterations >= iterations_left:
            status = Status.MAX_ITER
        elif time.perf_counter() >= deadline:
            status = Status.TIME_LIMIT
        else:
            continue
        break
    if best is None:
        raise SolverError(f"The conic solver returned no point. {_REMEDIES[status]}")
    solution = Solution(
        model=best,
        status=status,
        objective=objective,
        lower_bound=bound,
        history=tuple(history),
        constrained=problem.constraints is not None,
        _multipliers=multipliers_of(reduced.program, dual.blocks, dual.z),
    )
    warn_if_short(solution, tol, _REMEDIES)
    return solution


def _scale(problem: Problem) -> Floats:
    """Return a change of basis that shrinks large features, since a conic solver cannot rescale within one cone."""
    X = dense(with_intercept(problem.X, problem.fit_intercept))
    psi = np.eye(len(problem.graph)) if problem.label_features is None else problem.label_features
    return block_diag(_shrinking(X), _shrinking(psi))


def _shrinking(rows: Floats) -> Floats:
    """Scale each column to a mean square of at most 1, or each principal axis if the rows are dense anyway."""
    moments = rows.T @ rows / len(rows)
    if np.count_nonzero(rows) < 0.8 * rows.size:
        return np.diag(np.maximum(moments.diagonal(), 1) ** -0.5)
    sizes, axes = np.linalg.eigh(moments)
    return axes / np.sqrt(np.maximum(sizes, 1))


def _attempts(problem: Problem, solver: str, tol: float) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield (solver, options), each worth trying if those before it fell short."""
    splitting = [("scs", {"eps_abs": tol / 10**k, "eps_rel": tol / 10**k}) for k in (1, 2, 3, 4)]
    # Shorter steps keep an interior-point method away from the boundary, where its last iterations stall.
    clarabel = [
        ("clarabel", {"tol_gap_abs": eps, "tol_gap_rel": eps, "tol_feas": eps, "max_step_fraction": step})
        for eps, step in [(min(tol * 1e-3, 1e-8), 0.99), (min(tol * 1e-5, 1e-10), 0.8)]
    ]
    side = side_of(problem)
    small = side <= CLARABEL_FIRST.get(problem.loss, CLARABEL_FIRST_OTHERWISE)
    for name, options in clarabel + splitting if small else splitting + clarabel:
        if solver in (name, "auto") and (name == "scs" or side <= MAX_CLARABEL_SIDE):
            yield name, options


def _run(sdp: SDP, name: str, options: dict[str, Any], iterations: float, seconds: float) -> int | None:
    """Run one conic solver. Return its iteration count, or None if it left no finite point."""
    if name == "scs":
        options = options | {"max_iters": int(min(iterations, 25_000))}
    else:
        options = options | {"max_iter": int(min(iterations, 200)), "accept_unknown": True}
    if np.isfinite(seconds):
        options["time_limit_secs" if name == "scs" else "time_limit"] = max(seconds, 1e-3)
    data, chain, inverse = sdp.problem.get_problem_data(name.upper(), solver_opts=options)
    try:
        raw = chain.solve_via_data(sdp.problem, data, warm_start=name == "scs", solver_opts=options)
        if name == "scs" and raw["info"]["status_val"] == scs.SIGINT:  # SCS keeps the signal from Python
            raise KeyboardInterrupt
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Solution may be inaccurate")  # the gap will tell
            sdp.problem.unpack_results(raw, chain, inverse)
    except BaseException as error:
        # A failure inside Clarabel arrives as an exception whose class cannot be imported.
        if isinstance(error, cp.SolverError) or type(error).__name__ == "PanicException":
            return None
        raise
    values = [sdp.theta.value, sdp.gamma.value, sdp.score_equations.dual_value]
    if any(value is None or not np.isfinite(value).all() for value in values):
        return None
    return int(sdp.problem.solver_stats.num_iters or 0)


def _best_model(sdp: SDP, reduced: Presolve, scale: Floats, tol: float) -> tuple[ScoreModel, float]:
    """Factor θ at the lowest rank that costs next to nothing. Return the repaired model and its objective."""
    program = reduced.program
    eigenvalues, vectors = np.linalg.eigh(sdp.theta.value)
    B = (scale @ vectors * np.sqrt(np.maximum(eigenvalues, 0)))[:, ::-1]
    n_features = program.basis.shape[0]
    B = np.vstack([program.basis.T @ B[:n_features], B[n_features:]])
    ranks = sorted({int(np.sum(eigenvalues > floor * max(1, eigenvalues[-1]))) for floor in (1e-4, 1e-6, 1e-8, 0)})
    models = [reduced.finish(B[:, :rank], sdp.gamma.value) for rank in ranks]
    values = [program.objective(model) for model in models]
    return next(pair for pair in zip(models, values, strict=True) if relative_gap(pair[1], min(values)) <= tol / 20)


def _dual_point(sdp: SDP, reduced: Presolve) -> DualPoint:
    program, z = reduced.program, np.zeros(len(reduced.live))
    if sdp.rules is not None:
        z[reduced.live] = sdp.rules.dual_value
    structured = isinstance(program.loss, StructuredHinge)
    duals = (sdp.epigraph[0] if structured else sdp.score_equations).dual_value
    parts, ends = [], np.cumsum([len(block.signs) for block in program.blocks.parts])
    for block, own in zip(program.blocks.parts, np.split(duals, ends[:-1]), strict=True):
        weights = block.weights[:, None]
        own = np.divide(own, weights, out=np.zeros(own.shape), where=weights > 0)
        if isinstance(program.loss, StructuredHinge):
            flips = np.where(legal_sets(program.loss.graph)[:, None], block.signs < 0, block.signs > 0)
            mixture = Mixture(sparse.csr_array(flips.reshape(-1, program.n_labels), dtype=float), own.T)
            parts.append(with_mixture(block, mixture))
        else:
            parts.append(replace(block, duals=block.signs * own * (reduced.drift == 0)))
    return balance(program, Blocks(tuple(parts)), z)
