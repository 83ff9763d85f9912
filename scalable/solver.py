"""The outer loop: minimise, update the multipliers, bound, adapt the rank."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from hexmodel.arrays import as_count, as_generator, as_number
from hexmodel.balls.model import ScoreModel
from hexmodel.certificate.dual import ROUNDING
from hexmodel.certificate.kkt import certified
from hexmodel.errors import InputError
from hexmodel.problem import Problem, check_shape, lean_program_of, require_sound
from hexmodel.rows.threads import threads_over_blocks
from hexmodel.solution import (
    Multipliers,
    Progress,
    Solution,
    Status,
    multipliers_of,
    rank_diagnosis,
    relative_gap,
    warn_if_short,
    with_multipliers,
)
from scalable.clock import Clock
from scalable.inner import InnerSolver
from scalable.inner.bundle import Bundle
from scalable.inner.quasi_newton import QuasiNewton
from scalable.rank import at_rank
from scalable.search import Assessment, Search

MAX_ITER = 20_000
#: The solve gives up after `PATIENCE` rounds in which the estimated gap has not fallen below this share of its best.
PATIENCE = 60
_PROGRESS = 0.95
#: Nothing but rounding is left of a gap this small.
_SMALLEST_GAP = 10 * ROUNDING
#: A provisional solve may end at this multiple of `tol`, up to this gap. The model is then far nearer than the bound.
_ROUGH_MULTIPLE = 20
_ROUGHEST_GAP = 0.2
#: Up to this side of θ, a solve that is stuck at its rank can afford to go on at a higher one.
_SIDE_TO_ESCAPE = 400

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
        The dimension of the embedding. By default it grows and shrinks to what the optimum needs. If a small problem
        gets stuck at a given rank, it is solved on with the rank left free and then cut back, which leads out of a
        local minimum and shows how far above the optimum this rank ends.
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
    that would only go on to another solve from there answers true, and this one ends as INTERRUPTED. Unless the
    caller `wants_bound`, a solve that stops short spends nothing on a last one. Unless it `escapes`, B never has more
    than `rank` columns.
    """
    clock = Clock(None if time_limit is None else as_number(time_limit, "time_limit"))
    program = lean_program_of(problem)
    tol = as_number(tol, "tol")
    max_rank = program.side if rank is None else min(as_count(rank, "rank"), program.side)
    if not isinstance(method, str) or method not in _METHODS:
        raise InputError(f"Unknown method {method!r}. Choose from {', '.join(_METHODS)}.")
    if not program.blocks.local and (method == "bundle" or not program.loss.allows_remote_rows):
        culprit = "bundle method" if method == "bundle" else f"loss {program.loss.name}"
        raise InputError(f"The {culprit} needs the rows in memory. Pass X.compute().")
    if not program.loss.has_duals:
        raise InputError(
            f"The low-rank solver needs {program.loss.name}.slope and .conjugate. Define both, or use exact."
        )
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function of one Progress; got {callback!r}.")
    loop = _Loop(clock, as_count(max_iter, "max_iter"), callback, is_provisional, wants_bound)
    model, multipliers = _resumed(problem, warm_start)
    rng = as_generator(random_state)

    with threads_over_blocks(), tqdm(desc="Training", bar_format=_BAR, disable=not progress) as bar:
        search = Search(program, _METHODS[method](), tol, max_rank, rng, model, multipliers)
        clock.after_setting_up(is_strict=program.blocks.large)
        status, history = loop.run(search, bar)
        free_rank = None
        if status is Status.RANK_LIMIT and escapes and not program.blocks.large and program.side <= _SIDE_TO_ESCAPE:
            free_rank = loop.escape(search, bar, history)

    solution = Solution(
        model=search.model if rank is None else at_rank(search.model, max_rank),
        status=Status.OPTIMAL if relative_gap(search.objective, search.lower_bound) <= tol else status,
        objective=search.objective,
        lower_bound=search.lower_bound,
        history=tuple(history),
        constrained=problem.constraints is not None,
        free_rank=free_rank,
    )
    require_sound(problem, solution)
    return with_multipliers(certified(solution, problem, search.evidence), search.multipliers())


@dataclass(frozen=True)
class _Loop:
    """The rounds of one solve, and all that may end them."""

    clock: Clock
    max_iter: int
    callback: Callable[[Progress], bool | None] | None
    is_provisional: Callable[[float], bool]
    wants_bound: bool

    def run(self, search: Search, bar: tqdm) -> tuple[Status, list[Progress]]:
        history: list[Progress] = []
        while True:
            if (assessment := self._round(search, bar)) is None:
                history.append(self._progress(search, search.gap, search.model.rank))
                return self._ended(search, Status.TIME_LIMIT, history)
            handed_on = _is_roughly_solved(search, assessment) and self.is_provisional(search.objective)
            if not handed_on:
                search.certify(self.clock.deadline)
            now = self._progress(search, search.gap_to(assessment.estimated_bound), assessment.spectrum.B.shape[1])
            history.append(now)
            bar.set_postfix_str(f"gap about {now.estimated_gap:.1e} of {search.tol:g}, rank {now.rank}")
            interrupted = self.callback is not None and bool(self.callback(replace(now, model=search.model)))
            if handed_on and not (interrupted or self._limit_reached(search)):
                return Status.INTERRUPTED, history
            if status := self._stop_reason(search, assessment, history, interrupted):
                return self._ended(search, status, history)
            search.adapt(assessment)

    def escape(self, search: Search, bar: tqdm, history: list[Progress]) -> int | None:
        """Follow Z's negative eigenvalues up to the optimum, and descend again from its longest axes.

        Return the optimum's rank, or None if it was not reached. All this counts as one round, whose model is the
        better of the two at the rank that was asked for.
        """
        rank, stuck_model, stuck_objective = search.max_rank, search.model, search.objective
        unheard = replace(self, callback=None)
        search.max_rank = search.program.side
        status, _ = unheard.run(search, bar)
        free_rank = search.model.rank if status is Status.OPTIMAL else None
        if search.model.rank > rank:
            search.cut_to(rank)
            if not self._limit_reached(search):
                unheard.run(search, bar)
        if stuck_objective < search.objective:
            search.model, search.objective = stuck_model, stuck_objective
        history.append(self._progress(search, search.gap, search.model.rank))
        if self.callback is not None:
            self.callback(replace(history[-1], model=search.model))
        return free_rank

    def _round(self, search: Search, bar: tqdm) -> Assessment | None:
        """Minimise and assess, as far as the clock allows."""

        def after_step() -> bool:
            bar.update()
            return self._limit_reached(search) is not None

        if not self.clock.allows_steps:
            return None
        search.minimize(after_step)
        if not self.clock.allows_assessment:
            search.keep_if_best()
            return None
        with self.clock.assessing():
            return search.assess()

    def _ended(self, search: Search, status: Status, history: list[Progress]) -> tuple[Status, list[Progress]]:
        if status is not Status.OPTIMAL and self.wants_bound:
            search.certify(self.clock.deadline, last_chance=True)
            history[-1] = replace(history[-1], seconds=self.clock.seconds, lower_bound=search.lower_bound)
        return status, history

    def _stop_reason(
        self, search: Search, assessment: Assessment, history: list[Progress], interrupted: bool
    ) -> Status | None:
        if search.gap <= search.tol:
            return Status.OPTIMAL
        if interrupted:
            return Status.INTERRUPTED
        stalled = _has_stalled(history) or search.gap <= _SMALLEST_GAP
        if search.is_rank_bound(assessment, stalled):
            return Status.RANK_LIMIT
        return self._limit_reached(search) or (Status.INACCURATE if stalled else None)

    def _limit_reached(self, search: Search) -> Status | None:
        if search.iterations >= self.max_iter:
            return Status.MAX_ITER
        return Status.TIME_LIMIT if self.clock.is_up else None

    def _progress(self, search: Search, estimated_gap: float, rank: int) -> Progress:
        return Progress(
            iteration=search.iterations,
            seconds=self.clock.seconds,
            objective=search.objective,
            lower_bound=search.lower_bound,
            estimated_gap=max(0.0, estimated_gap),
            violation=search.violation,
            rank=rank,
        )


def _is_roughly_solved(search: Search, assessment: Assessment) -> bool:
    """Whether a costly solve is far enough along to hand on. A small one is finished, and so matches `exact`."""
    is_costly = search.program.blocks.large or not assessment.dual.is_dense
    return is_costly and search.estimated_gap <= max(search.tol, min(_ROUGH_MULTIPLE * search.tol, _ROUGHEST_GAP))


def _has_stalled(history: list[Progress]) -> bool:
    gaps = [entry.estimated_gap for entry in history]
    return len(gaps) > PATIENCE and min(gaps[-PATIENCE:]) >= _PROGRESS * min(gaps[:-PATIENCE])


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
