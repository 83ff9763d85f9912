"""The balls' λ and stretch, by the errors on held-out rows along a warm-started path."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.parallel import Parallel, delayed

from hexembed.estimators.held_out.folds import Fold, Folds
from hexembed.estimators.held_out.walk import Path, Step
from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.training import Trainer
from hexmodel.arrays import Floats
from hexmodel.balls.model import ScoreModel
from hexmodel.problem import Problem, restated
from hexmodel.solution import Solution, Status

#: A count of errors is rough in λ, so each step only halves it, must gain this share, and has this many tries.
GAIN = 0.01
PATIENCE = 3
#: The factors by which `stretched` may spread the embedding, and the share of the error that one must gain.
STRETCHES = (1.1, 1.2, 1.35, 1.5)
STRETCH_GAIN = 3 * GAIN
#: Further folds are used until about this many rows are held out.
ENOUGH_ROWS = 400
MAX_FOLDS = 3
#: How an easy step ends. A large problem is handed on before it is certified.
_FINISHED = (Status.OPTIMAL, Status.INTERRUPTED)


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

    def advance(self, trainer: Trainer, regularization: float) -> None:
        """Tighten once, and solve roughly for the next λ from the last solution."""
        self.problem = restated(trainer.tightened(self.problem, self.solution), regularization=regularization)
        self.solution = trainer.solve(self.problem, self.solution, rough=True)

    def counts(self, stretch: float) -> tuple[float, float]:
        """The weight of the held-out entries that are wrong, and of the true positives."""
        assert self.solution is not None
        model = self.solution.model
        held = self.fold.held
        predicted = stretched(model, mean_point(model, self.fold.kept), stretch).predict(held.X)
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
        is_easy = all(each.solution and each.solution.status in _FINISHED for each in solves)
        return Step(regularization, errors[stretch], Choice(regularization, stretch, solves[0].solution), not is_easy)

    path = Path(first, factor=2, gain=GAIN, patience=PATIENCE, is_sure=len(solves) == 1)
    best, _ = path.walk(attempt, lambda: trainer.stopped is not None)
    return best.found


def mean_point(model: ScoreModel, rows: Rows) -> Floats:
    """Return the mean embedding of some rows."""
    return model.embed((rows.weights @ rows.X)[None] / rows.weights.sum())[0]


def stretched(model: ScoreModel, pivot: Floats, stretch: float) -> ScoreModel:
    """Spread the embedding about `pivot`, its mean in training, or about 0 if the model has no offset.

    With many features, new rows land nearer the mean than training rows did, and so fall short of the small balls.
    The balls do not move, so whatever `verify` proves of them still holds.
    """
    if stretch == 1:
        return model
    offset = None if model.offset is None else pivot + stretch * (model.offset - pivot)
    return replace(model, U=stretch * model.U, offset=offset)


def _held_out_error(solves: list[_Solves], stretch: float) -> float:
    """The wrong entries times 1 − micro-F1, so that a relative gain in either counts the same."""
    wrong, true_positive = np.sum([each.counts(stretch) for each in solves], axis=0)
    return float(wrong * wrong / (wrong + 2 * true_positive)) if wrong else 0.0


def _strongest(rows: Rows) -> float:
    """A regularization above any that is likely to be best: the power of two nearest ‖X‖ / 2, in Frobenius norm."""
    squares = (rows.X.multiply(rows.X) if sparse.issparse(rows.X) else rows.X**2).sum(axis=1)
    size = np.sqrt(rows.weights @ squares * rows.weights.mean())
    return float(2 ** np.round(np.log2(size / 2))) if 0 < size < np.inf else 1.0
