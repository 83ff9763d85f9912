"""Solve the full program, and measure the answer instead of trusting the conic solver's word."""

import time
from dataclasses import replace

import cvxpy as cp
import numpy as np

from exact import conic
from exact.losses import Form, form_of
from exact.scaling import LastAnswer, first_scaling, next_scaling
from exact.sdp import SDP, Coefficients, check_size, written
from hexmodel.arrays import Floats, as_count, as_number
from hexmodel.balls.model import ScoreModel
from hexmodel.certificate.dual import DualPoint, Evidence, balance
from hexmodel.errors import SolverError
from hexmodel.presolve import Presolve, Repaired, presolve
from hexmodel.problem import Problem, concluded, program_of
from hexmodel.program import gap_scale, solver_gap
from hexmodel.rows.blocks import Blocks
from hexmodel.solution import (
    NO_CONJUGATE,
    Multipliers,
    Progress,
    Solution,
    Status,
    relative_gap,
    warn_if_short,
)

#: The shares of `tol` that a lower rank may cost, and that the eigenvalue test may take off the bound.
_FOR_RANK = 1 / 20
_FOR_EIGENVALUE = 1 / 4

_REMEDIES = {
    Status.STATIONARY: NO_CONJUGATE,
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
    solver : str, default "auto"
        "clarabel", "scs", or any other that CVXPY has installed and can give a semidefinite program. "auto" starts
        with Clarabel if θ is small and with SCS otherwise, and falls back on the other.
    max_iter : int, optional
        A limit on the conic solvers' iterations, in all.
    time_limit : float, optional
        Seconds, checked between the conic solver's iterations. It cannot be stopped while it factors a matrix, which
        near the limits of size takes SCS seconds and Clarabel half a minute. So it may run over by one or two of those.

    Returns
    -------
    Solution
        Its `solver` names the one that answered. Its status is OPTIMAL only if the measured gap is at most `tol`;
        otherwise a ConvergenceWarning says why. ``solution.model.theta()`` is θ.

    Raises
    ------
    ProblemTooLargeError
        At once, if the problem is past this solver's limits.
    InputError
        If the constraints turn out not to give the rules.
    SolverError
        If no attempt returned a point.
    """
    solution = solve_quietly(problem, tol=tol, solver=solver, max_iter=max_iter, time_limit=time_limit)
    warn_if_short(solution, tol, _REMEDIES)
    return solution


def solve_quietly(
    problem: Problem, *, tol: float, solver: str = "auto", max_iter: int | None = None, time_limit: float | None = None
) -> Solution:
    """`solve` without its warning, for callers that report the status themselves."""
    started = time.perf_counter()
    tol = as_number(tol, "tol")
    most_iterations = np.inf if max_iter is None else as_count(max_iter, "max_iter")
    deadline = np.inf if time_limit is None else started + as_number(time_limit, "time_limit")
    solver = conic.as_solver(solver)
    check_size(problem, solver)
    answers = _Answers(problem, tol, started)

    status = None
    given_up = set()
    for attempt in conic.attempts(answers.sdp, solver, tol):
        if attempt.solver in given_up:
            continue
        gap_before = answers.gap
        if attempt.rescaling is not conic.Rescaling.NONE:
            answers.rescale(turn_labels=attempt.rescaling is conic.Rescaling.ALL_AXES)
        used = conic.run(answers.sdp, attempt, most_iterations - answers.iterations, deadline)
        if used is not None:
            answers.measure(used, attempt.solver)
        if conic.is_futile(attempt, used, has_helped=answers.gap < gap_before):
            given_up.add(attempt.solver)
        if status := answers.stop_reason(most_iterations, deadline):
            break
    return answers.best(status or Status.INACCURATE)


class _Answers:
    """The program in CVXPY, with the best repaired model and the best bound that its solves have given."""

    def __init__(self, problem: Problem, tol: float, started: float) -> None:
        self._problem = problem
        self._tol = tol
        self._started = started
        self._reduced = presolve(program_of(problem))
        self._objective = np.inf
        self._lower_bound = 0.0
        self._evidence: Evidence | None = None
        #: For a loss with no duals: whether the conic solver claims an optimum that the repaired model attains.
        self._is_taken_on_trust = False
        self._form = form_of(problem)
        self._given = _presolved(Coefficients.of(problem), self._reduced)
        self._scaling = first_scaling(self._reduced.program, self._given)
        self._last: LastAnswer | None = None
        self.sdp = written(self._scaling.applied_to(self._given), self._form)
        self.iterations = 0
        self.history: list[Progress] = []

    @property
    def gap(self) -> float:
        """The gap so far, which is relative down to the weight of one row."""
        if not self.history:
            return np.inf
        return solver_gap(self._reduced.program, self._objective, self._lower_bound)

    def rescale(self, *, turn_labels: bool) -> None:
        """Write the program again, in units that suit the last answer, if there has been one."""
        if self._last is None:
            return
        self._scaling = next_scaling(self._reduced.program, self._last, self._tol, turn_labels=turn_labels)
        self.sdp = written(self._scaling.applied_to(self._given), self._form)

    def measure(self, iterations: int, solver: str) -> None:
        """Read the point that a conic solver has just left in the variables."""
        self.iterations += iterations
        has_duals = self._reduced.program.loss.has_duals
        if has_duals:
            self._bound()
        model, objective = _lowest_rank_model(self.sdp, self._reduced, self._scaling.T, self._tol)
        if objective < self._objective or not self.history:
            self._model = model
            self._objective = objective
            self._solver = solver
        if not has_duals and self.sdp.problem.status == cp.OPTIMAL:
            claimed = self._scaling.cost * self.sdp.problem.value
            self._is_taken_on_trust = abs(solver_gap(self._reduced.program, self._objective, claimed)) <= self._tol
        slopes = self._scaling.cost * self.sdp.score_equations.dual_value
        self._last = LastAnswer(self._scaling, self.sdp.theta.value, slopes, self._model, self._objective)
        progress = Progress(
            iteration=self.iterations,
            seconds=time.perf_counter() - self._started,
            objective=self._objective,
            lower_bound=self._lower_bound,
            estimated_gap=relative_gap(objective, self._lower_bound),
            violation=0.0 if self.sdp.rules is None else float(np.max(self.sdp.rules.violation())),
            rank=model.rank,
        )
        self.history.append(progress)

    def _bound(self) -> None:
        """Keep the bound of the conic solver's duals, if it is the best."""
        dual = _dual_point(self.sdp, self._form, self._reduced, self._scaling.cost)
        floor = dual.floor(np.random.default_rng(0), accuracy=_FOR_EIGENVALUE * self._tol)
        evidence = Evidence.of(dual, floor)
        if evidence.bound > self._lower_bound or self._evidence is None:
            self._evidence = evidence
            self._lower_bound = evidence.bound

    def stop_reason(self, most_iterations: float, deadline: float) -> Status | None:
        """Say why no further attempt should be made, if none should."""
        if self.gap <= self._tol:
            return Status.OPTIMAL
        if self._is_taken_on_trust:
            return Status.STATIONARY
        if self.iterations >= most_iterations:
            return Status.MAX_ITER
        return Status.TIME_LIMIT if time.perf_counter() >= deadline else None

    def best(self, status: Status) -> Solution:
        """Return the best model with the best bound."""
        if not self.history:
            raise SolverError(f"The conic solver returned no point. {_REMEDIES[status]}")
        solution = Solution(
            model=self._model,
            status=Status.OPTIMAL if self.history[-1].gap <= self._tol else status,
            objective=self._objective,
            lower_bound=self._lower_bound,
            history=tuple(self.history),
            constrained=self._problem.constraints is not None,
            solver=self._solver,
        )
        if self._evidence is None:
            return concluded(self._problem, solution, None, None)
        dual = self._evidence.dual
        kept = self._reduced.program.loss.duals_to_keep(dual.blocks)
        return concluded(self._problem, solution, self._evidence, Multipliers(dual.z, kept))


def _presolved(given: Coefficients, reduced: Presolve) -> Coefficients:
    """Leave out the targets and the constraint rows of the labels that presolve has set aside."""
    return replace(given, signs=given.signs * (reduced.drift == 0), rows=given.rows[reduced.live])


def _lowest_rank_model(sdp: SDP, reduced: Presolve, T: Floats, tol: float) -> tuple[ScoreModel, float]:
    """Factor θ at the lowest rank that costs only a little of `tol`. Return the repaired model and its objective."""
    program = reduced.program
    eigenvalues, vectors = np.linalg.eigh(sdp.theta.value)
    B = (T @ vectors * np.sqrt(np.maximum(eigenvalues, 0)))[:, eigenvalues > 0][:, ::-1]
    n_features = program.basis.shape[0]
    B = np.vstack([program.basis.T @ B[:n_features], B[n_features:]])
    U, centers = program.split(B)
    # A column may be long and yet do nothing that γ does not undo. Without it, γ falls by its part of ‖ν − u‖².
    undone = (centers - (U[-1] if program.fit_intercept else 0)) ** 2

    def at_rank(rank: int) -> Repaired:
        return reduced.enlarged(reduced.repaired(B[:, :rank], sdp.gamma.value - undone[:, rank:].sum(axis=1)), tol)

    whole = at_rank(B.shape[1])
    most = whole.objective + _FOR_RANK * tol * gap_scale(program, whole.objective)
    lowest = next((found for found in map(at_rank, range(B.shape[1])) if found.objective <= most), whole)
    return program.model(lowest.B, lowest.gamma), lowest.objective


def _dual_point(sdp: SDP, form: Form, reduced: Presolve, cost: float) -> DualPoint:
    """Turn the conic solver's duals into w and z, and balance them."""
    program = reduced.program
    z = np.zeros(len(reduced.live))
    if sdp.rules is not None:
        z[reduced.live] = cost * sdp.rules.dual_value
    ends = np.cumsum([len(block.signs) for block in program.blocks.parts])
    by_block = np.split(cost * form.conic_duals(sdp.score_equations, sdp.epigraph), ends[:-1])
    parts = []
    for block, weighted in zip(program.blocks.parts, by_block, strict=True):
        weights = block.weights[:, None]
        unweighted = np.divide(weighted, weights, out=np.zeros(weighted.shape), where=weights > 0)
        parts.append(form.with_duals(block, unweighted, reduced.drift == 0))
    return balance(program, Blocks(tuple(parts)), z)
