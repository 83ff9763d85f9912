"""The outer loop: minimise, update the multipliers, bound, adapt the rank."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from hexmodel.arrays import as_count, as_generator, as_number
from hexmodel.balls.model import ScoreModel
from hexmodel.errors import InputError
from hexmodel.problem import Problem, check_shape, concluded, lean_program_of
from hexmodel.program import solver_gap
from hexmodel.rows.blocks import threads_over_blocks
from hexmodel.solution import (
    Multipliers,
    Progress,
    Solution,
    Status,
    multipliers_of,
    rank_diagnosis,
    relative_gap,
    warn_if_short,
)
from scalable.bundle import Bundle
from scalable.lbfgs import QuasiNewton
from scalable.rank import at_rank
from scalable.search import InnerSolver, Search
from scalable.settings import STOPPING
from scalable.stopping import Clock, Monitor

MAX_ITER = 20_000

_METHODS: dict[str, Callable[[], InnerSolver]] = {"lbfgs": QuasiNewton, "bundle": Bundle}
_BAR = "{desc}: {n} iterations in {elapsed}{postfix}"
REMEDIES = {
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
    max_iter: int = MAX_ITER,
    time_limit: float | None = None,
    warm_start: Solution | ScoreModel | None = None,
    callback: Callable[[Progress], bool | None] | None = None,
    progress: bool = False,
) -> Solution:
    """Solve the semidefinite program in the Burer–Monteiro form θ = BBᵀ, until the gap to its optimum is certified.

    θ is never formed, and sparse features stay sparse.

    Parameters
    ----------
    tol : float, default 1e-3
        The gap to certify, (objective − bound) / max(1, objective). The bound holds for every rank. If θ's
        side is above 400 it rests on randomised eigenvalue tests, each wrong less than once in a million.
    rank : int, optional
        The dimension of the embedding. By default it grows and shrinks to what the optimum needs; with hundreds of
        labels it may stay above that. If a small problem gets stuck at a given rank, it is solved on with the rank
        left free and then cut back, which leads out of a local minimum and shows how far above the optimum this
        rank ends.
    random_state : int, Generator or None, default 0
        The same seed gives the same solution, on the same machine.
    method : {"lbfgs", "bundle"}
        The inner solver. The proximal bundle method is the paper's choice for the hinges; it is much slower here,
        since L-BFGS can take them too once they have multipliers.
    max_iter : int, default 20000
        A limit on its iterations, in all.
    time_limit : float, optional
        Seconds, repair and the final bound included. A large problem that has no time for a bound reports 0.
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

    Raises
    ------
    InputError
        If the constraints turn out not to give the rules.
    """
    solution = solve_quietly(
        problem,
        tol=tol,
        rank=rank,
        random_state=random_state,
        method=method,
        max_iter=max_iter,
        time_limit=time_limit,
        warm_start=warm_start,
        callback=callback,
        progress=progress,
    )
    remedy = f"{rank_diagnosis(solution, solution.free_rank)} {REMEDIES[Status.RANK_LIMIT]}"
    warn_if_short(solution, tol, REMEDIES | {Status.RANK_LIMIT: remedy})
    return solution


def solve_quietly(
    problem: Problem,
    *,
    tol: float,
    rank: int | None = None,
    random_state: int | np.random.Generator | None = 0,
    method: str = "lbfgs",
    max_iter: int = MAX_ITER,
    time_limit: float | None = None,
    warm_start: Solution | ScoreModel | None = None,
    callback: Callable[[Progress], bool | None] | None = None,
    progress: bool = False,
    is_provisional: Callable[[float], bool] = lambda objective: False,
    wants_bound: bool = True,
    escapes: bool = True,
) -> Solution:
    """`solve` without its warning, for callers that report the status themselves.

    `is_provisional` is asked, with the objective, after each round that leaves a large problem roughly solved. A caller
    that would only go on to another solve from there answers true, which ends this one uncertified. Unless the
    caller `wants_bound`, a solve that stops short spends nothing on a last one. Unless it `escapes`, B never has more
    than `rank` columns.
    """
    clock = Clock(None if time_limit is None else as_number(time_limit, "time_limit"))
    program = lean_program_of(problem)
    tol = as_number(tol, "tol")
    max_rank = program.side if rank is None else min(as_count(rank, "rank"), program.side)
    if not isinstance(method, str) or method not in _METHODS:
        raise InputError(f"Unknown method {method!r}. Choose from {', '.join(_METHODS)}.")
    if not program.blocks.local and method == "bundle":
        raise InputError("The bundle method needs the rows in memory. Pass X.compute().")
    if not program.loss.has_duals:
        raise InputError(
            f"The low-rank solver needs {program.loss.name}.slope and .conjugate. Define both, or use exact."
        )
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function of one Progress; got {callback!r}.")
    max_iter = as_count(max_iter, "max_iter")
    model, multipliers = _resumed(problem, warm_start)
    rng = as_generator(random_state)

    with threads_over_blocks(), tqdm(desc="Training", bar_format=_BAR, disable=not progress) as bar:
        search = Search(program, _METHODS[method](), tol, max_rank, rng, model, multipliers)
        clock.after_setting_up(is_strict=program.blocks.large)
        monitor = Monitor(search, clock, bar, max_iter, callback, is_provisional, wants_bound)
        status = _run_rounds(search, monitor)
        may_escape = escapes and not program.blocks.large and program.side <= STOPPING.side_to_escape
        is_stuck = may_escape and monitor.is_stuck_at_rank
        monitor.take_last_bound()
        free_rank = _escape(search, monitor) if is_stuck else None
        # Only a bound needs every column. Predictions are as good with fewer, whose steps are cheaper.
        multipliers = search.multipliers(with_iterate=monitor.is_handed_on and wants_bound)

    solution = Solution(
        model=search.model if rank is None else at_rank(search.model, max_rank),
        status=Status.OPTIMAL if relative_gap(search.objective, search.lower_bound) <= tol else status,
        objective=search.objective,
        lower_bound=search.lower_bound,
        history=tuple(monitor.history),
        constrained=problem.constraints is not None,
        free_rank=free_rank,
    )
    return concluded(problem, solution, search.evidence, multipliers)


def _run_rounds(search: Search, monitor: Monitor) -> Status:
    """The paper's Section 5: an augmented Lagrangian method on B, where θ = BBᵀ. Return why it ended."""
    clock = monitor.clock
    while clock.allows_steps:
        # 1. Minimise the augmented Lagrangian in B and γ, with no constraints.
        search.minimize(monitor.after_step)

        # 2. Update the multipliers of the constraints, such as (11), (12) and (16).
        search.update_multipliers()

        # 3. Bound the optimum: from above by the repaired model, and from below by the multipliers.
        if not clock.allows_assessment:
            search.keep_if_best()
            break
        with clock.assessing():
            assessment = search.assess()
        if not monitor.hands_on():
            search.certify(clock.deadline)
        monitor.record(search.gap_to(assessment.estimated_bound), assessment.spectrum.B.shape[1])
        if reason := monitor.stop_reason():
            return reason

        # 4. Adapt the rank, since each negative direction of Z + λI is a column that B lacks, and the penalties.
        n_added = search.adapt_rank(assessment.spectrum)
        search.adapt_penalties(assessment, is_growing=n_added > 0)

    monitor.record(search.gap, search.model.rank)
    return Status.TIME_LIMIT


def _escape(search: Search, monitor: Monitor) -> int | None:
    """Leave a fixed rank: follow Z's negative eigenvalues up to the optimum, and descend again from its longest axes.

    Return the optimum's rank: or None if it was not reached, or if the model was within `tol` of it all along. All this
    counts as one round, whose model is the better of the two at the rank that was asked for.
    """

    def run_off_the_record() -> None:
        silent = replace(monitor, callback=None)  # it has a history of its own
        _run_rounds(search, silent)
        silent.take_last_bound()

    rank, stuck_model, stuck_objective = search.max_rank, search.model, search.objective
    search.max_rank = search.program.side
    run_off_the_record()
    was_short = solver_gap(search.program, stuck_objective, search.objective) > search.tol
    free_rank = search.model.rank if search.is_certified and was_short else None
    if search.model.rank > rank:
        search.cut_to(rank)
        if not monitor.is_at_limit:
            run_off_the_record()
    if stuck_objective < search.objective:
        search.model, search.objective = stuck_model, stuck_objective
    monitor.record(search.gap, search.model.rank)
    return free_rank


def _resumed(
    problem: Problem, warm_start: Solution | ScoreModel | None
) -> tuple[ScoreModel | None, Multipliers | None]:
    """Return the model and the multipliers to start from."""
    if warm_start is None:
        return None, None
    if isinstance(warm_start, Solution):
        check_shape(problem, warm_start.model)
        return warm_start.model, multipliers_of(warm_start)
    check_shape(problem, warm_start)
    return warm_start, None
