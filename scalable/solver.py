"""The outer loop: minimise, update the multipliers, bound, adapt the rank."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from hexmodel.arrays import as_count, as_generator, as_number
from hexmodel.balls.model import ScoreModel
from hexmodel.certificate.dual import ROUNDING
from hexmodel.errors import InputError
from hexmodel.problem import Problem, check_shape, program_of
from hexmodel.rows.threads import threads_over_blocks
from hexmodel.solution import Multipliers, Progress, Solution, Status, relative_gap, warn_if_short
from scalable.inner.bundle import Bundle
from scalable.inner.quasi_newton import Inner, QuasiNewton
from scalable.rank import at_rank
from scalable.search import Assessment, Search

#: The solve gives up after this many rounds in which the estimated gap has not fallen by a twentieth.
PATIENCE = 60

_METHODS: dict[str, Callable[[], Inner]] = {"lbfgs": QuasiNewton, "bundle": Bundle}
_BAR = "{desc}: {n} iterations in {elapsed}{postfix}"
_REMEDIES = {
    Status.MAX_ITER: "Raise max_iter, or carry on with warm_start=solution.",
    Status.TIME_LIMIT: "Raise time_limit, or carry on with warm_start=solution.",
    Status.RANK_LIMIT: "Raise rank, or leave it None so that it adapts.",
    Status.INTERRUPTED: "Carry on with warm_start=solution.",
    Status.INACCURATE: "Scale rows to about unit length, keep alpha and beta near 1, or raise regularization or tol.",
}


def solve(
    problem: Problem,
    *,
    tol: float = 1e-3,
    rank: int | None = None,
    random_state: int | np.random.Generator | None = 0,
    method: str = "lbfgs",
    max_iter: int = 20_000,
    time_limit: float | None = None,
    warm_start: Solution | ScoreModel | None = None,
    callback: Callable[[Progress], bool | None] | None = None,
    progress: bool = False,
) -> Solution:
    """Solve the semidefinite program as θ = BBᵀ, until the gap to its optimum is certified.

    θ is never formed, and sparse features stay sparse.

    Parameters
    ----------
    tol : float, default 1e-3
        The gap to certify, (objective − bound) / max(1, objective). The bound holds for every rank. If θ's
        side is above 400 it rests on randomised eigenvalue tests, each wrong less than once in a million.
    rank : int, optional
        The dimension of the embedding. By default it grows and shrinks to what the optimum needs.
    random_state : int, Generator or None, default 0
        The same seed gives the same solution, on the same machine.
    method : {"lbfgs", "bundle"}
        The inner solver. The proximal bundle method is the paper's choice for the hinges; it is much slower here,
        since L-BFGS can take them too once they have multipliers.
    max_iter : int, default 20000
        A limit on its iterations, in all.
    time_limit : float, optional
        Seconds, checked after each iteration. Repair and the final bound take a little longer.
    warm_start : Solution or ScoreModel, optional
        Where to begin. It needs the same features and labels; anything else may differ.
    callback : callable, optional
        Called with a `Progress` after each round. Return True to stop.
    progress : bool, default False
        Whether to show a progress bar on standard error.

    Returns
    -------
    Solution
        The best repaired model found. Its status is OPTIMAL only if the gap is at most `tol`; otherwise a
        ConvergenceWarning says why, and the model obeys the graph all the same.
    """
    started, program, tol = time.perf_counter(), program_of(problem), as_number(tol, "tol")
    deadline = np.inf if time_limit is None else started + as_number(time_limit, "time_limit")
    limits = _Limits(tol, as_count(max_iter, "max_iter"), deadline)
    max_rank = program.side if rank is None else min(as_count(rank, "rank"), program.side)
    if not isinstance(method, str) or method not in _METHODS:
        raise InputError(f"Unknown method {method!r}. Choose from {', '.join(_METHODS)}.")
    if not program.blocks.local and (method == "bundle" or problem.loss == "structured_hinge"):
        raise InputError("The bundle method and the structured hinge need the rows in memory. Pass X.compute().")
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function of one Progress; got {callback!r}.")
    start, rng = _resumed(problem, warm_start), as_generator(random_state)

    with threads_over_blocks(), tqdm(desc="Training", bar_format=_BAR, disable=not progress) as bar:
        search = Search(program, _METHODS[method](), tol, max_rank, rng, *start)
        status, history = _run(search, limits, started, callback, bar)

    solution = Solution(
        model=search.model if rank is None else at_rank(search.model, max_rank),
        status=Status.OPTIMAL if search.gap <= tol else status,
        objective=search.objective,
        lower_bound=search.lower_bound,
        history=tuple(history),
        constrained=problem.constraints is not None,
        _multipliers=search.multipliers(),
    )
    warn_if_short(solution, tol, _REMEDIES)
    return solution


def _run(
    search: Search, limits: "_Limits", started: float, callback: Callable[[Progress], bool | None] | None, bar: tqdm
) -> tuple[Status, list[Progress]]:
    def after_step() -> bool:
        bar.update()
        return limits.reached(search.iterations) is not None

    history = []
    while True:
        search.minimize(after_step)
        report = search.assess()
        search.certify()
        history.append(now := _progress(search, report, started))
        bar.set_postfix_str(f"gap about {now.estimated_gap:.1e} of {limits.tol:g}, rank {now.rank}")
        interrupted = callback is not None and bool(callback(now))
        if status := _stop_reason(search, report, history, limits, interrupted):
            break
        search.adapt(report)
    if status is not Status.OPTIMAL:
        search.certify(last_chance=True)
        history[-1] = _progress(search, report, started)
    return status, history


@dataclass(frozen=True)
class _Limits:
    tol: float
    max_iter: int
    deadline: float

    def reached(self, iterations: int) -> Status | None:
        if iterations >= self.max_iter:
            return Status.MAX_ITER
        return Status.TIME_LIMIT if time.perf_counter() >= self.deadline else None


def _stop_reason(
    search: Search, report: Assessment, history: list[Progress], limits: _Limits, interrupted: bool
) -> Status | None:
    gaps = [entry.estimated_gap for entry in history]
    stalled = len(gaps) > PATIENCE and min(gaps[-PATIENCE:]) >= 0.95 * min(gaps[:-PATIENCE])
    stalled |= search.gap <= 10 * ROUNDING  # nothing but rounding is left
    if search.gap <= limits.tol:
        return Status.OPTIMAL
    if interrupted:
        return Status.INTERRUPTED
    if search.is_rank_bound(report, stalled):
        return Status.RANK_LIMIT
    return limits.reached(search.iterations) or (Status.INACCURATE if stalled else None)


def _progress(search: Search, report: Assessment, started: float) -> Progress:
    return Progress(
        iteration=search.iterations,
        seconds=time.perf_counter() - started,
        objective=search.objective,
        lower_bound=search.lower_bound,
        estimated_gap=max(0.0, relative_gap(search.objective, report.estimate)),
        violation=report.violation,
        rank=report.found.B.shape[1],
    )


def _resumed(
    problem: Problem, warm_start: Solution | ScoreModel | None
) -> tuple[ScoreModel | None, Multipliers | None]:
    """Return the model and the multipliers to start from."""
    model, resume = (
        (warm_start.model, warm_start._multipliers) if isinstance(warm_start, Solution) else (warm_start, None)
    )
    if model is not None:
        check_shape(problem, model)
    return model, resume
