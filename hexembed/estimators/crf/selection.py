"""Choose λ along a path, and how to calibrate the scores, by the likelihood of held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hexembed.estimators.crf.likelihood import Likelihood
from hexembed.estimators.crf.rescaling import HeldOut, Rescaling, fit_rescaling
from hexembed.estimators.crf.solver import Solver
from hexembed.estimators.crf.tempering import Tempering, fit_tempering
from hexembed.estimators.deadline import Deadline
from hexembed.estimators.inputs.held_out import encoded_as_new, novel
from hexembed.estimators.inputs.rows import PARTS, Rows
from hexembed.estimators.wrapping.scorers import LinearScorer
from hexmodel.arrays import Floats, Matrix

#: The path starts at this multiple of a row's mean squared length, and each step divides λ by `FACTOR`.
FIRST = 16
FACTOR = 4
MAX_STEPS = 12
#: A column is constant if its variance is below this share of its mean square.
_ROUNDING = 1e-13
#: A step must gain this share of the loss, since a weaker λ takes longer to solve. The path ends when one does not.
GAIN = 0.005
#: With fewer distinct rows than this, held-out ones say too little, and λ is `UNTESTED` times that length.
FEWEST_ROWS = 40
UNTESTED = 1 / 16
#: The solves along the path end at this gap, or after this many iterations.
ROUGH_GAP = 0.05
ROUGH_ITERATIONS = 80
#: Further folds are used until about this many rows are held out, and no more of a fold are judged than the last.
ENOUGH_ROWS = 1000
MOST_ROWS = 5000


class Choice(NamedTuple):
    """The λ of the final solve, where that starts, and how its scores are calibrated."""

    regularization: float
    start: LinearScorer | None = None
    rescaling: Rescaling | None = None
    tempering: Tempering | None = None


@dataclass(eq=False)
class _Fold:
    kept: Rows
    held: Rows
    likelihood: Likelihood
    W: Floats | None = None

    def advance(self, solver: Solver, regularization: float) -> tuple[LinearScorer, HeldOut]:
        self.W, _ = solver.solve(self.likelihood, regularization, ROUGH_GAP, self.W, most=ROUGH_ITERATIONS)
        scorer = self.likelihood.scorer(self.W)
        scores = scorer.scores(self.held.X)
        means = np.broadcast_to(mean_scores(scorer, self.kept), scores.shape)
        return scorer, HeldOut(scores, means, self.held.signs, self.held.weights)


def choose(
    rows: Rows, pose: Callable[[Rows], Likelihood], solver: Solver, rng: np.random.Generator, deadline: Deadline
) -> Choice:
    """Walk from strong regularization to weak while the held-out loss falls, and return the best step.

    The walk ends by the solver's deadline, and the calibration by `deadline`.
    """
    if len(rows) < FEWEST_ROWS:
        return Choice(UNTESTED * squared_length(rows))
    n_folds = max(1, round(ENOUGH_ROWS * PARTS / len(rows)))
    folds = [
        _Fold(kept, _at_most(encoded_as_new(held, kept), rng), pose(kept)) for kept, held in rows.folds(n_folds, rng)
    ]
    circuit = folds[0].likelihood.circuit
    regularization = FIRST * squared_length(rows)
    least_loss = previous_loss = np.inf
    has_gained = False
    blind_steps = _blind_steps(rows)
    for step in range(blind_steps + MAX_STEPS):
        scorers, parts = zip(*(fold.advance(solver, regularization) for fold in folds), strict=True)
        held = HeldOut.joined(parts)
        _, loss = fit_rescaling(held, circuit, held.means[0], solver.deadline)
        if step == 0 or loss < (1 - GAIN) * least_loss:
            best = Choice(regularization, scorers[0])
            best_held = held
            least_loss = loss
            has_gained = step > blind_steps
        elif step > blind_steps and (has_gained or loss > max(least_loss, previous_loss)):
            break  # but not on the plateau with which tiny features start
        previous_loss = loss
        if solver.must_stop():
            break
        regularization /= FACTOR
    new = np.concatenate([novel(fold.held, fold.kept, deadline.part(1 / 4)) for fold in folds])
    held = best_held.only(new)
    rescaling, _ = fit_rescaling(held, circuit, held.means[0], deadline.part(1 / 2))
    rescaled = replace(rescaling, mean=held.means)(held.scores)
    return best._replace(
        rescaling=rescaling, tempering=fit_tempering(Rows(rescaled, held.signs, held.weights), circuit, deadline)
    )


def mean_scores(scorer: LinearScorer, rows: Rows) -> Floats:
    """Return each label's weighted mean score over some rows."""
    return scorer.scores((rows.weights @ rows.X)[None] / rows.weights.sum())[0]


def centred_on(rescaling: Rescaling | None, scorer: LinearScorer, rows: Rows) -> Rescaling | None:
    """Return a rescaling that was chosen on folds, for the model of all the rows."""
    return rescaling and replace(rescaling, mean=mean_scores(scorer, rows))


def _at_most(held: Rows, rng: np.random.Generator) -> Rows:
    return held if len(held) <= MOST_ROWS else held[np.sort(rng.permutation(len(held))[:MOST_ROWS])]


def squared_length(rows: Rows) -> float:
    """Return the mean squared length of a row, as a power of two, so that rounding in the features does not show."""
    squared_lengths = _squared(rows.X).sum(axis=1)
    size = rows.weights @ squared_lengths / len(rows)
    return float(2 ** np.round(np.log2(size))) if size > 0 else 1.0


def _blind_steps(rows: Rows) -> int:
    """How many steps pass before a column of median variance has a say. The path does not end within them.

    A column such as a year or a price can make up nearly all of a row's length, and so of the first λ.
    """
    shares = rows.weights / rows.weights.sum()
    mean_squares = shares @ _squared(rows.X)
    variances = mean_squares - (shares @ rows.X) ** 2
    variances = variances[variances > _ROUNDING * mean_squares]
    if not len(variances):
        return 0
    excess = np.log(mean_squares.sum()) - np.log(len(variances) * np.median(variances))
    return int(np.clip(excess / np.log(FACTOR), 0, MAX_STEPS))


def _squared(X: Matrix) -> Matrix:
    return X.multiply(X) if sparse.issparse(X) else X**2
