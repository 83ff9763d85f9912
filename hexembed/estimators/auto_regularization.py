"""Choose the regularization along a warm-started path, by the errors on held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn.utils.parallel import Parallel, delayed

from hexembed.estimators.inputs.rows import PARTS, Rows
from hexembed.estimators.training import Trainer
from hexmodel.arrays import Floats
from hexmodel.balls.model import ScoreModel
from hexmodel.problem import Problem, restated
from hexmodel.solution import Solution, Status

#: Each step halves the regularization. There are at most this many.
MAX_STEPS = 14
#: A step must lower the error by this share.
GAIN = 0.01
#: Or by this share, if it was hard to solve, as the final solve would be. A rise by as much is a clear loss.
CLEAR_GAIN = 0.05
#: The path ends after this many steps that do not gain or, if there are plenty of rows, after one clear loss.
PATIENCE = 3
#: With plenty of rows it also ends at a hard step that gains less than this share of the clear gain before it.
_LEVEL = 0.2
#: The factors by which `stretched` may spread the embedding, and the share of the error that one must gain.
STRETCHES = (1.1, 1.2, 1.35, 1.5)
STRETCH_GAIN = 3 * GAIN
#: Further folds are used until about this many rows are held out.
ENOUGH_ROWS = 400
MAX_FOLDS = 3
#: How an easy step ends. A large problem is handed on before it is certified.
_FINISHED = (Status.OPTIMAL, Status.INTERRUPTED)


@dataclass(frozen=True, eq=False)
class Choice:
    """The settings of the final solve, where it starts, and the held-out error that they had."""

    regularization: float
    stretch: float = 1.0
    start: Solution | None = None
    error: float = np.inf


@dataclass(eq=False)
class _Fold:
    kept: Rows
    held: Rows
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
        predicted = stretched(model, mean_point(model, self.kept), stretch).predict(self.held.X)
        wrong = self.held.signs * (2 * predicted - 1) < 0
        true_positive = self.held.signs * predicted > 0
        return self.held.weights @ wrong.sum(axis=1), self.held.weights @ true_positive.sum(axis=1)


def choose_settings(
    rows: Rows, pose: Callable[[Rows, float], Problem], trainer: Trainer, n_jobs: int | None, rng: np.random.Generator
) -> Choice:
    """Walk from strong regularization to weak until the held-out error stops falling, and return the best step."""
    first = _strongest(rows)
    n_folds = min(MAX_FOLDS, max(1, round(ENOUGH_ROWS * PARTS / len(rows))))
    folds = [_Fold(kept, held, pose(kept, first)) for kept, held in rows.folds(n_folds, rng)]
    if not folds:
        return Choice(1.0)
    best = Choice(first)
    idle_steps = 0
    errors: list[float] = []
    for regularization in (first / 2**step for step in range(MAX_STEPS)):
        Parallel(n_jobs, require="sharedmem")(delayed(fold.advance)(trainer, regularization) for fold in folds)
        step = _best_stretch(folds, regularization)
        easy = all(fold.solution and fold.solution.status in _FINISHED for fold in folds)
        if step.error < (1 - (GAIN if easy else CLEAR_GAIN)) * best.error:
            best = step
            idle_steps = 0
        elif step.error != best.error or best.regularization < first:  # the model may start out constant for a while
            idle_steps += 1
        errors.append(step.error)
        is_loss = step.error > (1 + CLEAR_GAIN) * best.error
        clearly_past = len(folds) == 1 and (is_loss or (not easy and _levels_off(errors)))
        if idle_steps == PATIENCE or clearly_past or not best.error or trainer.stopped:
            break
    return best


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


def _levels_off(errors: list[float]) -> bool:
    """Whether the last step gained little beside the one before, which gained clearly."""
    if len(errors) < 3:
        return False
    first, second, third = errors[-3:]
    before, now = 1 - second / first, 1 - third / second
    return before > CLEAR_GAIN and now < min(CLEAR_GAIN, _LEVEL * before)


def _best_stretch(folds: list[_Fold], regularization: float) -> Choice:
    errors = {stretch: _held_out_error(folds, stretch) for stretch in (1.0, *STRETCHES)}
    stretch = min(errors, key=lambda factor: errors[factor] * (1 if factor == 1 else 1 + STRETCH_GAIN))
    return Choice(regularization, stretch, folds[0].solution, errors[stretch])


def _held_out_error(folds: list[_Fold], stretch: float) -> float:
    """The wrong entries times 1 − micro-F1, so that a relative gain in either counts the same."""
    wrong, true_positive = np.sum([fold.counts(stretch) for fold in folds], axis=0)
    return float(wrong * wrong / (wrong + 2 * true_positive)) if wrong else 0.0


def _strongest(rows: Rows) -> float:
    """A regularization above any that is likely to be best: the power of two nearest ‖X‖ / 2, in Frobenius norm."""
    squares = (rows.X.multiply(rows.X) if sparse.issparse(rows.X) else rows.X**2).sum(axis=1)
    size = np.sqrt(rows.weights @ squares * rows.weights.mean())
    return float(2 ** np.round(np.log2(size / 2))) if 0 < size < np.inf else 1.0
