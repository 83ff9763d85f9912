"""The solves of one fit, which share a clock and a way to stop."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from sklearn import exceptions

from hexembed.estimators.deadline import TRAINING_SHARE, Deadline
from hexmodel import require_ours
from hexmodel.arrays import as_count, as_number
from hexmodel.errors import InputError
from hexmodel.problem import Problem, lean_program_of, tighten
from hexmodel.solution import NO_CONJUGATE, Progress, Solution, Status, StoppedShortWarning, relative_gap, warn_if_short
from scalable import solver as low_rank

#: A rough solve is a provisional one to this gap, of at most this many iterations. The bound lags far behind the model.
ROUGH_GAP = 0.05
ROUGH_ITERATIONS = 150
#: Tightening ends with the first solve that lowers the objective by less than this share of `tol`.
LEAST_GAIN = 0.1

REMEDIES = dict.fromkeys(
    Status, "Scale the features to about unit length (FeatureEncoder does), or raise regularization or tol."
) | {
    Status.MAX_ITER: "Raise max_iter, or scale the features to about unit length (FeatureEncoder does).",
    Status.TIME_LIMIT: "Raise time_limit.",
    Status.STATIONARY: NO_CONJUGATE,
    Status.INTERRUPTED: "Fit again, and let it finish.",
}


def as_regularization(setting: Any) -> float | None:
    """Return λ, or None for "auto"."""
    if not isinstance(setting, str):
        return as_number(setting, "regularization")
    if setting != "auto":
        raise InputError(f"regularization must be a number above 0, or 'auto'; got {setting!r}.")
    return None


class FitWarning(StoppedShortWarning, exceptions.ConvergenceWarning):
    """A fit stopped short. A filter for our ConvergenceWarning catches it, and so does one for scikit-learn's."""

    def outcome(self, tol: str) -> str:
        if self.gap <= self.tol:
            return f"Training stopped short ({self.status.value}) in a stage before or after the solve."
        return f"Training stopped short ({self.status.value}), at a gap of {self.gap:.1e} with {tol}."


@dataclass(kw_only=True)
class Trainer:
    """The solver's settings. Once the callback or the clock has ended one solve, `stopped` ends the others."""

    solver: str
    tol: float
    rounds: int
    max_iter: int
    time_limit: float | None
    seed: int
    callback: Callable[[Progress], bool | None] | None
    verbose: bool
    stopped: Status | None = field(default=None, init=False)
    #: That of the whole fit. The solves end earlier, by `_deadline`.
    deadline: Deadline = field(init=False)
    _deadline: float | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if not isinstance(self.solver, str) or self.solver not in ("scalable", "exact"):
            raise InputError(f"solver must be 'scalable' or 'exact'; got {self.solver!r}.")
        if self.callback is not None and not callable(self.callback):
            raise InputError(f"callback must be a function of one Progress; got {self.callback!r}.")
        as_number(self.tol, "tol")
        as_count(self.rounds, "tighten", least=0)
        as_count(self.max_iter, "max_iter")
        self.deadline = Deadline.after(self.time_limit)
        if self.time_limit is not None:
            self._deadline = self.deadline.part(TRAINING_SHARE).end

    def train(self, problem: Problem, start: Solution | None = None) -> Solution:
        """Solve, then tighten until a solve gains next to nothing or stops short. Only the last one is certified."""
        previous = None
        for _ in range(self.rounds if self._can_tighten(problem) else 0):

            def gains(objective: float, previous: float | None = previous) -> bool:
                return previous is None or relative_gap(previous, objective) >= LEAST_GAIN * self.tol

            problem = self.tightened(problem, start)
            start = self.solve(problem, start, is_provisional=gains)
            # A provisional solve ends as INTERRUPTED, with the fit itself not stopped.
            if not (start.status is Status.INTERRUPTED or (start.status is Status.OPTIMAL and gains(start.objective))):
                return start
            if self.stopped:
                return replace(start, status=self.stopped)
            previous = start.objective
        return self.solve(self.tightened(problem, start), start)

    def tightened(self, problem: Problem, solution: Solution | None) -> Problem:
        """Return the problem with its constraints moved to fit a solution, if there is one and they may move."""
        return tighten(problem, solution) if solution is not None and self._can_tighten(problem) else problem

    def solve(
        self,
        problem: Problem,
        start: Solution | None,
        *,
        rough: bool = False,
        is_provisional: Callable[[float], bool] = lambda objective: False,
    ) -> Solution:
        """Solve to `tol`, or just far enough to judge the predictions. After a stop, only repair `start`."""
        if self.stopped:
            solution = low_rank.solve_quietly(
                problem,
                tol=self.tol,
                random_state=self.seed,
                max_iter=1,
                time_limit=self._time_left(),
                warm_start=start,
            )
            return replace(solution, status=self.stopped)
        if self.solver == "exact":
            require_ours("exact")
            from exact.solver import solve_quietly  # CVXPY loads only if it is asked for

            solution = solve_quietly(problem, tol=self.tol, max_iter=self.max_iter, time_limit=self._time_left())
        else:
            solution = low_rank.solve_quietly(
                problem,
                tol=max(self.tol, ROUGH_GAP) if rough else self.tol,
                random_state=self.seed,
                max_iter=min(self.max_iter, ROUGH_ITERATIONS) if rough else self.max_iter,
                time_limit=self._time_left(),
                warm_start=start,
                callback=self._report,
                progress=self.verbose,
                is_provisional=lambda objective: rough or is_provisional(objective),
                wants_bound=not rough,
            )
        if solution.status is Status.TIME_LIMIT or (self._deadline and time.perf_counter() >= self._deadline):
            self.stopped = self.stopped or Status.TIME_LIMIT
        return solution

    def warn_if_short(self, solution: Solution, *, stacklevel: int = 2) -> None:
        """Warn unless the training ran to its end. `stacklevel` counts from the caller, as if that had warned."""
        warn_if_short(solution, self.tol, REMEDIES, category=FitWarning, stacklevel=stacklevel + 1)

    def _can_tighten(self, problem: Problem) -> bool:
        """The paper's constraints are not adaptive, so that the paper's setting stays the paper's."""
        adaptive = problem.constraints is not None and problem.constraints.adaptive
        return bool(self.rounds and adaptive and lean_program_of(problem).rows)

    def _report(self, progress: Progress) -> bool:
        if self.callback is not None and self.callback(progress):
            self.stopped = Status.INTERRUPTED
        return self.stopped is not None

    def _time_left(self) -> float | None:
        return None if self._deadline is None else max(self._deadline - time.perf_counter(), 1e-9)
