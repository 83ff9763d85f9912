"""The solves of one fit, which share a clock and a way to stop."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from sklearn import exceptions

import scalable
from hexmodel import errors
from hexmodel.arrays import as_count, as_number
from hexmodel.constraints import Constraints, PaperConstraints, TangentConstraints
from hexmodel.errors import InputError
from hexmodel.imports.shadowing import require_ours
from hexmodel.problem import Problem, program_of, tighten
from hexmodel.solution import Progress, Solution, Status, relative_gap

#: A rough solve ends at this gap, or after this many iterations. The bound lags far behind the model.
ROUGH_GAP, ROUGH_ITERATIONS = 0.05, 150
_REMEDIES = {
    Status.MAX_ITER: "Raise max_iter, or scale the features to about unit length (FeatureEncoder does).",
    Status.TIME_LIMIT: "Raise time_limit.",
    Status.INTERRUPTED: "Fit again, and let it finish.",
}
_REMEDY = "Scale the features to about unit length (FeatureEncoder does), or raise regularization or tol."


class FitWarning(errors.ConvergenceWarning, exceptions.ConvergenceWarning):
    """A fit stopped short. A filter for our ConvergenceWarning catches it, and so does one for scikit-learn's."""


def as_constraints(constraints: Any) -> Constraints | None:
    """Read the estimator's `constraints` setting."""
    named: dict[str, Constraints] = {"tangent": TangentConstraints(), "paper": PaperConstraints()}
    if isinstance(constraints, Constraints | None):
        return constraints
    if isinstance(constraints, str) and constraints in named:
        return named[constraints]
    raise InputError(
        f"constraints must be 'tangent', 'paper', None, TangentConstraints(...) or PaperConstraints(...); "
        f"got {constraints!r}."
    )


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
    _deadline: float | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if not isinstance(self.solver, str) or self.solver not in ("scalable", "exact"):
            raise InputError(f"solver must be 'scalable' or 'exact'; got {self.solver!r}.")
        if self.callback is not None and not callable(self.callback):
            raise InputError(f"callback must be a function of one Progress; got {self.callback!r}.")
        as_number(self.tol, "tol")
        as_count(self.rounds, "tighten", least=0)
        as_count(self.max_iter, "max_iter")
        if self.time_limit is not None:
            as_number(self.time_limit, "time_limit")

    def train(self, problem: Problem, start: Solution | None = None) -> Solution:
        """Solve, then tighten until a round gains next to nothing or stops short."""
        problem = self.tightened(problem, start)
        solution = self.solve(problem, start)
        for _ in range(self.rounds if self._can_tighten(problem) else 0):
            if solution.status is not Status.OPTIMAL:
                break
            if self.stopped:
                return replace(solution, status=self.stopped)
            problem, previous = self.tightened(problem, solution), solution
            solution = self.solve(problem, previous)
            if relative_gap(previous.objective, solution.objective) < self.tol / 10:
                break
        return solution

    def tightened(self, problem: Problem, solution: Solution | None) -> Problem:
        """Return the problem with its constraints moved to fit a solution, if there is one and they may move."""
        return tighten(problem, solution) if solution is not None and self._can_tighten(problem) else problem

    def _can_tighten(self, problem: Problem) -> bool:
        """Only tangent constraints are tightened, so that the paper's setting stays the paper's."""
        return bool(self.rounds and isinstance(problem.constraints, TangentConstraints) and program_of(problem).rows)

    def solve(self, problem: Problem, start: Solution | None, *, rough: bool = False) -> Solution:
        """Solve to `tol`, or just far enough to judge the predictions. After a stop, only repair `start`."""
        if self.stopped:
            solution = scalable.solve(problem, tol=self.tol, random_state=self.seed, max_iter=1, warm_start=start)
            return replace(solution, status=self.stopped)
        if self.solver == "exact":
            require_ours("exact")
            import exact  # CVXPY loads only if it is asked for

            solution = exact.solve(problem, tol=self.tol, max_iter=self.max_iter, time_limit=self._time_left())
        else:
            solution = scalable.solve(
                problem,
                tol=max(self.tol, ROUGH_GAP) if rough else self.tol,
                random_state=self.seed,
                max_iter=min(self.max_iter, ROUGH_ITERATIONS) if rough else self.max_iter,
                time_limit=self._time_left(),
                warm_start=start,
                callback=self._report,
                progress=self.verbose,
            )
        if self._deadline is not None and time.perf_counter() >= self._deadline:
            self.stopped = self.stopped or Status.TIME_LIMIT
        return solution

    def warn_if_short(self, solution: Solution) -> None:
        """Warn the caller of `fit` unless the training ran to its end."""
        if solution.status is not Status.OPTIMAL:
            promise = "obeys the graph but " if solution.constrained else ""
            warnings.warn(
                f"Training stopped short ({solution.status.value}), at a gap of {solution.gap:.1e} with "
                f"tol={self.tol:g}. The model {promise}may not be optimal. {_REMEDIES.get(solution.status, _REMEDY)}",
                FitWarning,
                stacklevel=3,
            )

    def _report(self, progress: Progress) -> bool:
        if self.callback is not None and self.callback(progress):
            self.stopped = Status.INTERRUPTED
        return self.stopped is not None

    def _time_left(self) -> float | None:
        if self.time_limit is None:
            return None
        self._deadline = self._deadline or time.perf_counter() + self.time_limit
        return max(self._deadline - time.perf_counter(), 1e-9)


@contextmanager
def quiet_solvers() -> Iterator[None]:
    """Hold back the warnings of single solves, since the fit gives one of its own."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Stopped at a gap", errors.ConvergenceWarning)
        yield
