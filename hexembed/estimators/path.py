"""Choose the regularization along a warm-started path, by the errors on held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn.utils.parallel import Parallel, delayed

from hexembed.estimators.rows import PARTS, Rows
from hexembed.estimators.training import Trainer
from hexmodel.problem import Problem, tighten
from hexmodel.solution import Solution

#: Each step divides the regularization by this.
STEP = 2.0
MAX_STEPS = 12
#: The path ends after this many steps that are worse than the best.
PATIENCE = 2
#: The gap at which a solve on the path ends.
ROUGH = 0.05
#: Further folds are used until about this many rows are held out.
ENOUGH_ROWS = 400


@dataclass(frozen=True, eq=False)
class Choice:
    """A regularization, a solution to start from, and the held-out rows with their scores as features."""

    regularization: float
    start: Solution | None = None
    scored: Rows | None = None


def choose_regularization(
    rows: Rows, pose: Callable[[Rows, float], Problem], trainer: Trainer, n_jobs: int | None, rng: np.random.Generator
) -> Choice:
    """Walk from strong regularization to weak until the held-out error has turned, and return the best step."""
    folds = rows.folds(max(1, round(ENOUGH_ROWS * PARTS / len(rows))), rng)
    if not folds:
        return Choice(1.0)
    first = _strongest(rows)
    states: list[tuple[Problem, Solution | None]] = [(pose(kept, first), None) for kept, _ in folds]
    best, least, worse = Choice(first), np.inf, 0
    for regularization in first / STEP ** np.arange(MAX_STEPS):
        solved = Parallel(n_jobs, require="sharedmem")(
            delayed(_advance)(trainer, *state, regularization) for state in states
        )
        if trainer.stopped and best.start is not None:
            break
        states, scored = solved, _held_out_scores([solution for _, solution in solved], [held for _, held in folds])
        if (error := held_out_error(scored)) < least:
            best, least, worse = Choice(float(regularization), states[0][1], scored), error, 0
        worse += error > least
        if worse == PATIENCE or trainer.stopped:
            break
    return best


def held_out_error(scored: Rows) -> float:
    """Return the wrong entries times 1 − F1, so that a relative gain in either counts the same."""
    predicted, true = (scored.X > 0) & (scored.signs != 0), scored.signs > 0
    wrong, right = (scored.weights @ mask.sum(axis=1) for mask in (predicted != true, predicted & true))
    return float(wrong * wrong / (wrong + 2 * right)) if wrong else 0.0


def _strongest(rows: Rows) -> float:
    """A regularization above any that is likely to be best: a power of two near the size of X, ‖X‖_F, over 2."""
    squares = (rows.X.multiply(rows.X) if sparse.issparse(rows.X) else rows.X**2).sum(axis=1)
    size = np.sqrt(rows.weights @ squares * rows.weights.min())
    return float(2 ** np.round(np.log2(size / 2))) if 0 < size < np.inf else 1.0


def _advance(
    trainer: Trainer, problem: Problem, last: Solution | None, regularization: float
) -> tuple[Problem, Solution | None]:
    if last is not None and trainer.stopped:
        return problem, last
    if last is not None and trainer.can_tighten(problem):
        problem = tighten(problem, last)
    problem = replace(problem, regularization=regularization)
    return problem, trainer.solve(problem, last, rough=ROUGH)


def _held_out_scores(solutions: list[Solution], held: list[Rows]) -> Rows:
    scores = [solution.model.scores(rows.X) for solution, rows in zip(solutions, held, strict=True)]
    signs, weights = [rows.signs for rows in held], [rows.weights for rows in held]
    return Rows(np.vstack(scores), np.vstack(signs), np.concatenate(weights))
