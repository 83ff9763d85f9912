"""Solve the full program, and measure the answer instead of trusting the conic solver's word."""

import time

import numpy as np

from exact import conic
from exact.limits import check_size
from exact.losses import Form, form_of
from exact.scaling import change_of_basis
from exact.sdp import SDP, build_part
from hexmodel.arrays import Floats, as_count, as_number
from hexmodel.balls.model import ScoreModel
from hexmodel.certificate.dual import DualPoint, balance
from hexmodel.certificate.kkt import Evidence, certified
from hexmodel.errors import InputError, SolverError
from hexmodel.presolve import Presolve, presolve
from hexmodel.problem import Problem, program_of, require_sound
from hexmodel.rows.blocks import Blocks
from hexmodel.solution import Multipliers, Progress, Solution, Status, relative_gap, warn_if_short, with_multipliers

#: θ is factored at the ranks where its eigenvalues fall below these shares of the largest.
_RANK_FLOORS = (1e-4, 1e-6, 1e-8, 0)
#: The shares of `tol` that a lower rank may cost, and that the eigenvalue test may take off the bound.
_FOR_RANK = 1 / 20
_FOR_EIGENVALUE = 1 / 4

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
    if not isinstance(solver, str) or (solver := solver.lower()) not in conic.SOLVERS:
        raise InputError(f"Unknown solver {solver!r}. Choose from {', '.join(conic.SOLVERS)}.")
    check_size(problem, solver)
    answers = _Answers(problem, tol, started)

    status = Status.INACCURATE
    for attempt in conic.attempts(answers.sdp, solver, tol):
        used = conic.run(answers.sdp, attempt, most_iterations - answers.iterations, deadline - time.perf_counter())
        if used is not None:
            answers.measure(used)
        if answers.history and answers.history[-1].gap <= tol:
            status = Status.OPTIMAL
        elif answers.iterations >= most_iterations:
            status = Status.MAX_ITER
        elif time.perf_counter() >= deadline:
            status = Status.TIME_LIMIT
        if status is not Status.INACCURATE:
            break
    if not answers.history:
        raise SolverError(f"The conic solver returned no point. {_REMEDIES[status]}")
    solution = answers.best(status)
    require_sound(problem, solution)
    return solution


class _Answers:
    """The program in CVXPY, with the best repaired model and the best bound that its solves have given."""

    def __init__(self, problem: Problem, tol: float, started: float) -> None:
        self._problem = problem
        self._tol = tol
        self._started = started
        self._reduced = presolve(program_of(problem))
        self._T = change_of_basis(problem)
        self._objective = np.inf
        self._lower_bound = 0.0
        self._evidence: Evidence | None = None
        self.sdp = build_part(problem, self._reduced.drift == 0, self._reduced.live, self._T)
        self.iterations = 0
        self.history: list[Progress] = []

    def measure(self, iterations: int) -> None:
        """Read the point that a conic solver has just left in the variables."""
        self.iterations += iterations
        self._dual = _dual_point(self.sdp, form_of(self._problem), self._reduced)
        floor = self._dual.floor(np.random.default_rng(0), accuracy=_FOR_EIGENVALUE * self._tol)
        if (bound := self._dual.bound(floor.value)) > self._lower_bound:
            self._lower_bound = bound
            self._evidence = Evidence(self._dual, floor.value)
        model, objective = _lowest_rank_model(self.sdp, self._reduced, self._T, _FOR_RANK * self._tol)
        if objective < self._objective or not self.history:
            self._model = model
            self._objective = objective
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

    def best(self, status: Status) -> Solution:
        solution = Solution(
            model=self._model,
            status=status,
            objective=self._objective,
            lower_bound=self._lower_bound,
            history=tuple(self.history),
            constrained=self._problem.constraints is not None,
        )
        kept = self._reduced.program.loss.duals_to_keep(self._dual.blocks)
        return with_multipliers(certified(solution, self._problem, self._evidence), Multipliers(self._dual.z, kept))


def _lowest_rank_model(sdp: SDP, reduced: Presolve, T: Floats, allowance: float) -> tuple[ScoreModel, float]:
    """Factor θ at the lowest rank that costs no more than `allowance`. Return the repaired model and its objective."""
    program = reduced.program
    eigenvalues, vectors = np.linalg.eigh(sdp.theta.value)
    B = (T @ vectors * np.sqrt(np.maximum(eigenvalues, 0)))[:, ::-1]
    n_features = program.basis.shape[0]
    B = np.vstack([program.basis.T @ B[:n_features], B[n_features:]])
    ranks = sorted({int(np.sum(eigenvalues > floor * max(1, eigenvalues[-1]))) for floor in _RANK_FLOORS})
    models = [reduced.finish(B[:, :rank], sdp.gamma.value) for rank in ranks]
    objectives = [program.objective(model) for model in models]
    first = next(k for k, objective in enumerate(objectives) if relative_gap(objective, min(objectives)) <= allowance)
    return models[first], objectives[first]


def _dual_point(sdp: SDP, form: Form, reduced: Presolve) -> DualPoint:
    """Turn the conic solver's duals into w and z, and balance them."""
    program = reduced.program
    z = np.zeros(len(reduced.live))
    if sdp.rules is not None:
        z[reduced.live] = sdp.rules.dual_value
    ends = np.cumsum([len(block.signs) for block in program.blocks.parts])
    by_block = np.split(form.conic_duals(sdp.score_equations, sdp.epigraph), ends[:-1])
    parts = []
    for block, weighted in zip(program.blocks.parts, by_block, strict=True):
        weights = block.weights[:, None]
        unweighted = np.divide(weighted, weights, out=np.zeros(weighted.shape), where=weights > 0)
        parts.append(form.with_duals(block, unweighted, reduced.drift == 0))
    return balance(program, Blocks(tuple(parts)), z)
