"""The solves of the balls: tightening, and the walk over λ and the stretch that `regularization="auto"` asks for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from hexembed.estimators.deadline import Deadline, Stage
from hexembed.estimators.fitted.predictors import stretched
from hexembed.estimators.held_out import Fold, Folds, Path, Step
from hexembed.estimators.inputs.rows import Rows, progress_in_weights
from hexmodel import require_ours
from hexmodel.arrays import as_count, as_number
from hexmodel.errors import InputError
from hexmodel.problem import Problem, lean_program_of, restated, tighten
from hexmodel.solution import Solution, Status, relative_gap
from scalable import solver as low_rank

#: A rough solve is a provisional one to this gap, of at most this many iterations. The bound lags far behind the model.
ROUGH_GAP = 0.05
ROUGH_ITERATIONS = 150
#: Tightening ends with the first solve that lowers the objective by less than this share of `tol`.
LEAST_TIGHTENING_GAIN = 0.1

#: A count of errors is rough in λ, so each step only halves it, must gain this share, and has this many tries.
GAIN = 0.01
PATIENCE = 3
#: The factors by which `stretched` may spread the embedding, and the share of the error that one must gain.
STRETCHES = (1.1, 1.2, 1.35, 1.5)
STRETCH_GAIN = 3 * GAIN
#: Further folds are used until about this many rows are held out.
ENOUGH_ROWS = 400
MAX_FOLDS = 3


class Solved(NamedTuple):
    """A solution, and whether its solve went as far as was wanted: to `tol`, or far enough to go on from."""

    solution: Solution
    is_finished: bool


@dataclass(kw_only=True)
class Trainer:
    """The solver's settings. Once the callback or the clock has ended one solve, the deadline ends the others."""

    solver: str
    tol: float
    rounds: int
    max_iter: int
    seed: int
    verbose: bool
    deadline: Deadline
    stage: Stage = Stage.TRAINING
    #: The weight of one row, by which the objectives are multiplied again for the callback.
    unit: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.solver, str) or self.solver not in ("scalable", "exact"):
            raise InputError(f"solver must be 'scalable' or 'exact'; got {self.solver!r}.")
        as_number(self.tol, "tol")
        as_count(self.rounds, "tighten", least=0)
        as_count(self.max_iter, "max_iter")

    def train(self, problem: Problem, start: Solution | None = None) -> Solution:
        """Solve, then tighten until a solve gains next to nothing or stops short. Only the last one is certified."""
        previous = None
        for _ in range(self.rounds if self._can_tighten(problem) else 0):

            def gains(objective: float, previous: float | None = previous) -> bool:
                return previous is None or relative_gap(previous, objective) >= LEAST_TIGHTENING_GAIN * self.tol

            problem = self.tightened(problem, start)
            start, is_finished = self.solve(problem, start, is_provisional=gains)
            if not (is_finished and gains(start.objective)):
                return start
            if self.must_stop():
                return replace(start, status=self.deadline.stopped or start.status)
            previous = start.objective
        return self.solve(self.tightened(problem, start), start).solution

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
    ) -> Solved:
        """Solve to `tol`, or just far enough to judge the predictions. After a stop, only repair `start`."""
        tol = max(self.tol, ROUGH_GAP) if rough else self.tol
        is_handed_on = False

        def hands_on(objective: float) -> bool:
            nonlocal is_handed_on
            is_handed_on = rough or is_provisional(objective)
            return is_handed_on

        if self.must_stop():
            solution = low_rank.solve_quietly(
                problem,
                tol=self.tol,
                random_state=self.seed,
                max_iter=1,
                time_limit=self._time_left(),
                warm_start=start,
            )
            return Solved(replace(solution, status=self.deadline.stopped or solution.status), is_finished=False)
        if self.solver == "exact":
            require_ours("exact")
            from exact.solver import solve_quietly  # CVXPY loads only if it is asked for

            solution = solve_quietly(problem, tol=self.tol, max_iter=self.max_iter, time_limit=self._time_left())
        else:
            solution = low_rank.solve_quietly(
                problem,
                tol=tol,
                random_state=self.seed,
                max_iter=min(self.max_iter, ROUGH_ITERATIONS) if rough else self.max_iter,
                time_limit=self._time_left(),
                warm_start=start,
                callback=lambda progress: self.deadline.report(progress_in_weights(progress, self.unit)),
                progress=self.verbose,
                is_provisional=hands_on,
                wants_bound=not rough,
            )
        if solution.status is Status.TIME_LIMIT:  # the solver may end early, to have time for its bound
            self.deadline.stopped = self.deadline.stopped or Status.TIME_LIMIT
        return Solved(solution, is_handed_on or solution.gap <= tol)

    def must_stop(self) -> bool:
        """Whether the callback or the clock has ended the solves."""
        return self.deadline.must_stop(self.stage)

    def _can_tighten(self, problem: Problem) -> bool:
        """The paper's constraints are not adaptive, so that the paper's setting stays the paper's."""
        adaptive = problem.constraints is not None and problem.constraints.adaptive
        return bool(self.rounds and adaptive and lean_program_of(problem).rows)

    def _time_left(self) -> float | None:
        return max(self.deadline.left(self.stage), 1e-9) if self.deadline.is_limited else None


class Choice(NamedTuple):
    """The settings of the final solve, and where it starts."""

    regularization: float
    stretch: float = 1.0
    start: Solution | None = None


@dataclass(eq=False)
class _Solves:
    """The latest solve on one fold."""

    fold: Fold
    problem: Problem
    solution: Solution | None = None
    is_finished: bool = False

    def advance(self, trainer: Trainer, regularization: float) -> None:
        """Tighten once, and solve roughly for the next λ from the last solution."""
        self.problem = restated(trainer.tightened(self.problem, self.solution), regularization=regularization)
        self.solution, self.is_finished = trainer.solve(self.problem, self.solution, rough=True)

    def counts(self, stretch: float) -> tuple[float, float]:
        """The weight of the held-out entries that are wrong, and of the true positives."""
        assert self.solution is not None
        model = self.solution.model
        held = self.fold.held
        predicted = stretched(model, model.embed(self.fold.kept.mean())[0], stretch).predict(held.X)
        wrong = held.signs * (2 * predicted - 1) < 0
        true_positive = held.signs * predicted > 0
        return held.weights @ wrong.sum(axis=1), held.weights @ true_positive.sum(axis=1)


def choose_settings(
    folds: Folds, pose: Callable[[Rows, float], Problem], trainer: Trainer, n_jobs: int | None
) -> Choice:
    """Return the best step of the path."""
    first = _strongest(folds.rows)
    solves = [_Solves(fold, pose(fold.kept, first)) for fold in folds.holding(ENOUGH_ROWS, most=MAX_FOLDS)]
    if not solves:
        return Choice(1.0)

    def attempt(regularization: float, _: Choice | None) -> Step[Choice]:
        Parallel(n_jobs, require="sharedmem")(delayed(each.advance)(trainer, regularization) for each in solves)
        errors = {stretch: _held_out_error(solves, stretch) for stretch in (1.0, *STRETCHES)}
        stretch = min(errors, key=lambda factor: errors[factor] * (1 if factor == 1 else 1 + STRETCH_GAIN))
        is_easy = all(each.is_finished for each in solves)
        return Step(regularization, errors[stretch], Choice(regularization, stretch, solves[0].solution), not is_easy)

    path = Path(first, factor=2, gain=GAIN, patience=PATIENCE, is_sure=len(solves) == 1)
    best, _ = path.walk(attempt, trainer.must_stop)
    return best.found


def _held_out_error(solves: list[_Solves], stretch: float) -> float:
    """The wrong entries times 1 − micro-F1, so that a relative gain in either counts the same."""
    wrong, true_positive = np.sum([each.counts(stretch) for each in solves], axis=0)
    return float(wrong * wrong / (wrong + 2 * true_positive)) if wrong else 0.0


def _strongest(rows: Rows) -> float:
    """A regularization above any that is likely to be best: the power of two nearest ‖X‖ / 2, in Frobenius norm."""
    size = np.sqrt(rows.weights @ rows.squares().sum(axis=1) * rows.weights.mean())
    return float(2 ** np.round(np.log2(size / 2))) if 0 < size < np.inf else 1.0
