"""One fit of a conditional random field: settle λ and the rescaling on folds, and then solve on all the rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy import sparse

from hexembed.estimators.crf.likelihood import Likelihood
from hexembed.estimators.crf.predictor import CRFPredictor
from hexembed.estimators.crf.solver import Solver
from hexembed.estimators.deadline import Deadline
from hexembed.estimators.held_out.calibration import Rescaling, fit_rescaling, loss_of
from hexembed.estimators.held_out.decision import Trained, Trial
from hexembed.estimators.held_out.folds import FEWEST_ROWS, Fold, Folds
from hexembed.estimators.held_out.texts import heavy_columns, scaled
from hexembed.estimators.held_out.walk import MAX_STEPS, Path, Step
from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.wrapping.scorers import LinearScorer
from hexmodel.arrays import Bools, Floats, Matrix
from hexmodel.graph import LabelGraph
from hexmodel.targets import Signs

#: The path starts at this multiple of a row's mean squared length.
FIRST = 16
#: Where the rows are too few to try any λ, it is this multiple.
UNTESTED = 1 / 16
#: Further folds are used until about this many rows are held out.
ENOUGH_ROWS = 1000
#: The factors that are tried in turn on heavy columns among words.
HEAVY_SCALES = (1 / 5, 1 / 25)
#: A column is constant if its variance is below this share of its mean square.
_ROUNDING = 1e-13


#: The model of each fold, of the features as they are scaled.
_Scorers: TypeAlias = dict[Fold, LinearScorer]


@dataclass(eq=False)
class WholeFit:
    """The solves of one fit. They end by the solver's deadline, and the calibration by that of the folds."""

    folds: Folds
    pose: Callable[[Rows], Likelihood]
    solver: Solver
    tol: float
    #: What `class_weight` has multiplied the weight of each row by, given its targets.
    class_factors: Callable[[Signs], Floats] | None = None
    _likelihoods: dict[Fold, Likelihood] = field(default_factory=dict, init=False)
    #: Those at the λ that was settled on.
    _scorers: _Scorers = field(default_factory=dict, init=False)
    #: The factor on each feature before the penalty sees it. None stands for 1.
    _scales: Floats | None = field(default=None, init=False)

    def train(self, rows: Rows, given: float | None, summed: LabelGraph | None) -> Trained:
        """Learn from the rows, of which the folds may have only a sample. λ is chosen unless it is given."""
        likelihood = self.pose(rows)
        regularization, rescaling = self._settle(given, has_all_rows=rows is self.folds.rows)
        if self._scales is not None:
            likelihood = self._posed(rows)
        start = likelihood.coefficients(self._scorers[self.folds.made[0]]) if self._scorers else None
        W, solution = self.solver.solve(likelihood, regularization, self.tol, start)
        scorer = self._unscaled(likelihood.scorer(W))
        predictor = CRFPredictor(
            scorer=scorer,
            rescaling=_centred_on(rescaling, scorer, self.folds.rows),
            summed=summed,
            solution=solution,
            regularization=regularization,
            heavy_scale=1.0 if self._scales is None else float(self._scales.min()),
        )
        return Trained(predictor, self.folds, partial(self._trial, predictor))

    def _settle(self, given: float | None, *, has_all_rows: bool) -> tuple[float, Rescaling | None]:
        rows = self.folds.rows
        if self.folds.size < FEWEST_ROWS:
            return given or UNTESTED * squared_length(rows), None
        self._likelihoods = {fold: self.pose(fold.kept) for fold in self.folds.holding(ENOUGH_ROWS)}
        path = Path(FIRST * squared_length(rows), blind_steps=_blind_steps(rows))
        step = path.settle(given, self._attempt, self.solver.must_stop)
        self._scorers = step.found
        rescaling, loss = self._rescaling(step.found, lambda fold: fold.new, self.folds.deadline)
        if has_all_rows and (is_heavy := heavy_columns(rows)).any():
            rescaling = self._lighten(is_heavy, step.regularization, rescaling, loss)
        self._likelihoods.clear()  # the final solve needs the room
        return step.regularization, rescaling

    def _lighten(self, is_heavy: Bools, regularization: float, rescaling: Rescaling, least_loss: float) -> Rescaling:
        """Scale the heavy columns down while new rows gain by it, and return the rescaling that then suits.

        A λ that suits the words hardly holds such a column back, so a model can learn its rows by a useless one.
        """
        for scale in HEAVY_SCALES:
            if self.solver.must_stop():
                break
            best_scales, self._scales = self._scales, np.where(is_heavy, scale, 1)
            self.solver.start_afresh()
            scorers = {fold: self.solver.rough(self._posed(fold.kept), regularization) for fold in self._scorers}
            lighter, loss = self._rescaling(scorers, lambda fold: fold.new, self.folds.deadline)
            if loss >= least_loss or self.solver.stopped:
                self._scales = best_scales
                break
            self._scorers = scorers
            rescaling = lighter
            least_loss = loss
        return rescaling

    def _posed(self, rows: Rows) -> Likelihood:
        return self.pose(rows if self._scales is None else replace(rows, X=scaled(rows.X, self._scales)))

    def _unscaled(self, scorer: LinearScorer) -> LinearScorer:
        """From a model of the scaled features to that of the user's."""
        return scorer if self._scales is None else replace(scorer, coef=self._scales[:, None] * scorer.coef)

    def _trial(self, predictor: CRFPredictor, fold: Fold) -> Trial | None:
        if (scorer := self._scorers.get(fold)) is None:
            if self.solver.must_stop():
                return None
            scorer = self.solver.rough(self._posed(fold.kept), predictor.regularization)
            if self.solver.stopped:
                return None
        scorer = self._unscaled(scorer)
        rescaling = _centred_on(predictor.rescaling, scorer, fold.kept)
        rows = fold.new
        if self.class_factors is not None:  # New rows will come as often as they did.
            factors = self.class_factors(rows.signs)
            rows = replace(rows, weights=np.divide(rows.weights, factors, out=np.ones(len(rows)), where=factors > 0))
        return Trial(replace(predictor, scorer=scorer, rescaling=rescaling), rows)

    def _attempt(self, regularization: float, starts: _Scorers | None) -> Step[_Scorers]:
        """The loss is that which calibration leaves, so a λ is not blamed for what can be undone."""
        if starts is None:
            self.solver.start_afresh()
        scorers = {
            fold: self.solver.rough(likelihood, regularization, None if starts is None else starts[fold])
            for fold, likelihood in self._likelihoods.items()
        }
        _, loss = self._rescaling(scorers, lambda fold: fold.encoded, self.solver.deadline)
        return Step(regularization, loss, scorers)

    def _rescaling(
        self, scorers: _Scorers, judged: Callable[[Fold], Rows], deadline: Deadline
    ) -> tuple[Rescaling, float]:
        """The likeliest rescaling for some rows of each fold, and the mean loss that it leaves."""
        parts = []
        for fold, scorer in zip(scorers, map(self._unscaled, scorers.values()), strict=True):
            rows = judged(fold)
            means = np.tile(_mean_scores(scorer, fold.kept), (len(rows), 1))
            parts.append((scorer.scores(rows.X), means, rows.signs, rows.weights))
        scores, means, signs, weights = map(np.concatenate, zip(*parts, strict=True))
        circuit = self._likelihoods[self.folds.made[0]].circuit
        loss = loss_of(Rows(scores, signs, weights), circuit.marginals)
        rescaling, least_loss = fit_rescaling(scores, means, loss, deadline)
        return rescaling, least_loss / weights.sum()


def _mean_scores(scorer: LinearScorer, rows: Rows) -> Floats:
    """Return each label's weighted mean score over some rows."""
    return scorer.scores((rows.weights @ rows.X)[None] / rows.weights.sum())[0]


def _centred_on(rescaling: Rescaling | None, scorer: LinearScorer, rows: Rows) -> Rescaling | None:
    """Return the rescaling for a model that has learnt from these rows."""
    return rescaling and replace(rescaling, mean=_mean_scores(scorer, rows))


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
    return int(np.clip(excess / np.log(Path.factor), 0, MAX_STEPS))


def _squared(X: Matrix) -> Matrix:
    return X.multiply(X) if sparse.issparse(X) else X**2
