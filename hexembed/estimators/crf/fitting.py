"""One fit of a conditional random field, whole or by family: settle λ on held-out rows, and then solve on all."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import takewhile
from typing import TypeAlias

import numpy as np
from tqdm import tqdm

from hexembed.estimators.calibration import Rescaling, fit_rescaling, loss_of
from hexembed.estimators.crf.solver import Likelihood, Solver
from hexembed.estimators.deadline import Stage
from hexembed.estimators.decision import FoldTrial, Trained
from hexembed.estimators.families import Draw, Family, draws_of, families_of, fit_families, held_out_factor, in_time
from hexembed.estimators.fitted.predictors import CRFPredictor, CRFSolution
from hexembed.estimators.fitted.scorers import FamilyScorer, LinearScorer
from hexembed.estimators.held_out import FEWEST_ROWS, MAX_STEPS, Fold, Folds, Path, Step, heavy_columns, scaled
from hexembed.estimators.inputs.rows import Rows
from hexmodel.arrays import Bools, Floats
from hexmodel.graph import LabelGraph
from hexmodel.solution import Progress, Status, relative_gap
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


#: The model of each family that was drawn, and the factor that calibrates them.
_FamilyScorers: TypeAlias = tuple[dict[Family, LinearScorer], float]


@dataclass(eq=False)
class WholeFit:
    """One model of the whole graph, with its λ and its rescaling."""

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
        has_all_rows = rows is self.folds.rows
        # Posing checks the chunks of a Dask array, so it comes before a sample of them is learnt from.
        checked = None if has_all_rows else self.pose(rows)
        regularization, rescaling = self._settle(given, has_all_rows=has_all_rows)
        likelihood = checked or self._posed(rows)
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
        step = path.settle(given, self._attempt, self.folds.deadline.must_stop)
        self._scorers = step.found
        rescaling, loss = self._rescaling(step.found, lambda fold: fold.new)
        if has_all_rows and (is_heavy := heavy_columns(rows)).any():
            rescaling = self._lighten(is_heavy, step.regularization, rescaling, loss)
        self._likelihoods.clear()  # the final solve needs the memory
        return step.regularization, rescaling

    def _lighten(self, is_heavy: Bools, regularization: float, rescaling: Rescaling, least_loss: float) -> Rescaling:
        """Scale the heavy columns down while new rows gain by it, and return the rescaling that then suits.

        A λ that suits the words hardly holds such a column back, so a model can learn its rows by a useless one.
        """
        for scale in HEAVY_SCALES:
            if self.folds.deadline.must_stop():
                break
            best_scales, self._scales = self._scales, np.where(is_heavy, scale, 1)
            self.solver.start_afresh()
            scorers = {fold: self.solver.rough(self._posed(fold.kept), regularization) for fold in self._scorers}
            lighter, loss = self._rescaling(scorers, lambda fold: fold.new)
            if loss >= least_loss or self.folds.deadline.stopped:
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

    def _trial(self, predictor: CRFPredictor, fold: Fold) -> FoldTrial | None:
        if (scorer := self._scorers.get(fold)) is None:
            if self.folds.deadline.must_stop():
                return None
            scorer = self.solver.rough(self._posed(fold.kept), predictor.regularization)
            if self.folds.deadline.stopped:
                return None
        scorer = self._unscaled(scorer)
        rescaling = _centred_on(predictor.rescaling, scorer, fold.kept)
        rows = fold.new
        if self.class_factors is not None:  # New rows will come as often as they did.
            factors = self.class_factors(rows.signs)
            rows = replace(rows, weights=np.divide(rows.weights, factors, out=np.ones(len(rows)), where=factors > 0))
        return FoldTrial(replace(predictor, scorer=scorer, rescaling=rescaling), rows)

    def _attempt(self, regularization: float, starts: _Scorers | None) -> Step[_Scorers]:
        """The loss is that which calibration leaves, so a λ is not blamed for what can be undone."""
        if starts is None:
            self.solver.start_afresh()
        scorers = {
            fold: self.solver.rough(likelihood, regularization, None if starts is None else starts[fold])
            for fold, likelihood in self._likelihoods.items()
        }
        _, loss = self._rescaling(scorers, lambda fold: fold.encoded)
        return Step(regularization, loss, scorers)

    def _rescaling(self, scorers: _Scorers, judged: Callable[[Fold], Rows]) -> tuple[Rescaling, float]:
        """The likeliest rescaling for some rows of each fold, and the mean loss that it leaves."""
        parts = []
        for fold, scorer in zip(scorers, map(self._unscaled, scorers.values()), strict=True):
            rows = judged(fold)
            means = np.tile(_mean_scores(scorer, fold.kept), (len(rows), 1))
            parts.append((scorer.scores(rows.X), means, rows.signs, rows.weights))
        scores, means, signs, weights = map(np.concatenate, zip(*parts, strict=True))
        circuit = self._likelihoods[self.folds.made[0]].circuit
        loss = loss_of(Rows(scores, signs, weights), circuit.marginals)
        rescaling, least_loss = fit_rescaling(scores, means, loss, self.folds.deadline)
        return rescaling, least_loss / weights.sum()


def _mean_scores(scorer: LinearScorer, rows: Rows) -> Floats:
    """Return each label's weighted mean score over some rows."""
    return scorer.scores(rows.mean())[0]


def _centred_on(rescaling: Rescaling | None, scorer: LinearScorer, rows: Rows) -> Rescaling | None:
    """Return the rescaling for a model that has learnt from these rows."""
    return rescaling and replace(rescaling, mean=_mean_scores(scorer, rows))


def squared_length(rows: Rows) -> float:
    """Return the mean squared length of a row, as a power of two, so that rounding in the features does not show."""
    squared_lengths = rows.squares().sum(axis=1)
    size = rows.weights @ squared_lengths / len(rows)
    return float(2 ** np.round(np.log2(size))) if size > 0 else 1.0


def _blind_steps(rows: Rows) -> int:
    """How many steps pass before a column of median variance has a say. The path does not end within them.

    A column such as a year or a price can make up nearly all of a row's length, and so of the first λ.
    """
    shares = rows.weights / rows.weights.sum()
    mean_squares = shares @ rows.squares()
    variances = mean_squares - (shares @ rows.X) ** 2
    variances = variances[variances > _ROUNDING * mean_squares]
    if not len(variances):
        return 0
    excess = np.log(mean_squares.sum()) - np.log(len(variances) * np.median(variances))
    return int(np.clip(excess / np.log(Path.factor), 0, MAX_STEPS))


@dataclass
class FamilyFit:
    """A conditional random field for each family. Their objectives add up to the taxonomy's, and so do their bounds."""

    folds: Folds
    graph: LabelGraph
    solver: Solver
    fit_intercept: bool
    tol: float
    _solutions: dict[Family, CRFSolution] = field(default_factory=dict, init=False)

    def train(self, given: float | None) -> Trained:
        """Learn from all the rows of the folds. λ is chosen unless it is given."""
        started = time.perf_counter()
        rows = self.folds.rows
        families = families_of(rows, self.graph)
        verbose = self.solver.verbose
        self.solver = replace(self.solver, verbose=False)  # one bar serves for all the families
        regularization, factor = self._settle(given, draws_of(families, rows, self.folds.rng), squared_length(rows))
        counted = tqdm(
            in_time(families, self.solver.deadline), "Training", len(families), unit="family", disable=not verbose
        )
        coef, intercept = fit_families(counted, rows, partial(self._learn, regularization))
        self._solutions |= {family: _untrained(family, rows) for family in families if family not in self._solutions}
        predictor = CRFPredictor(
            scorer=FamilyScorer(coef, intercept, self.graph, factor),
            rescaling=None,
            summed=None,
            solution=self._sum(time.perf_counter() - started),
            regularization=regularization,
        )
        return Trained(predictor, self.folds, partial(self._trial, predictor))

    def _settle(self, given: float | None, drawn: Iterator[Draw], first: float) -> tuple[float, float]:
        """Return λ, and the factor that calibrates the scores."""
        deadline = self.folds.deadline
        draws = list(deadline.during(Stage.SEARCH, drawn))

        def attempt(regularization: float, before: _FamilyScorers | None) -> Step[_FamilyScorers]:
            if before is None:
                self.solver.start_afresh()
            starts = {} if before is None else before[0]
            scorers = {
                family: self.solver.rough(self._likelihood(family, kept), regularization, starts.get(family))
                for family, kept, _ in deadline.during(Stage.SEARCH, draws)
            }
            factor, loss = held_out_factor(draws, scorers)
            return Step(regularization, loss if len(scorers) == len(draws) else np.inf, (scorers, factor))

        step = Path(first).settle(given, attempt, lambda: deadline.must_stop() or deadline.was_felt)
        if not 0 < step.loss < np.inf:
            return given or UNTESTED * first, 1.0
        return step.regularization, step.found[1]

    def _trial(self, predictor: CRFPredictor, fold: Fold) -> FoldTrial | None:
        def learn(family: Family, rows: Rows) -> LinearScorer:
            return self.solver.rough(self._likelihood(family, rows), predictor.regularization)

        families = takewhile(lambda _: not self.folds.deadline.must_stop(), families_of(fold.kept, self.graph))
        coef, intercept = fit_families(families, fold.kept, learn)
        scorer = replace(predictor.scorer, coef=coef, intercept=intercept)
        return None if self.folds.deadline.stopped else FoldTrial(replace(predictor, scorer=scorer), fold.new)

    def _learn(self, regularization: float, family: Family, rows: Rows) -> LinearScorer:
        likelihood = self._likelihood(family, rows)
        W, solution = self.solver.solve(likelihood, regularization, self.tol)
        self._solutions[family] = solution
        return likelihood.scorer(W)

    def _likelihood(self, family: Family, rows: Rows) -> Likelihood:
        graph = _choice_among(len(family.members), family.may_stop)
        return Likelihood.of(rows, graph, graph, self.fit_intercept)

    def _sum(self, seconds: float) -> CRFSolution:
        solutions = self._solutions.values()
        objective = float(sum(solution.objective for solution in solutions))
        bound = float(sum(solution.lower_bound or 0.0 for solution in solutions))
        short = (solution.status for solution in solutions if solution.status is not Status.OPTIMAL)
        progress = Progress(
            iteration=max((len(solution.history) for solution in solutions), default=1),
            seconds=seconds,
            objective=objective,
            lower_bound=bound,
            estimated_gap=relative_gap(objective, bound),
            violation=0.0,
            rank=0,
        )
        status = Status.OPTIMAL if objective - bound <= self.tol * objective else next(short, Status.INACCURATE)
        return CRFSolution(status=status, objective=objective, lower_bound=bound, history=(progress,))


def _untrained(family: Family, rows: Rows) -> CRFSolution:
    """That of a family for which no time was left, and whose choices stay equally likely."""
    objective = float(rows.weights[family.places].sum() * np.log(len(family.members) + family.may_stop))
    return CRFSolution(status=Status.TIME_LIMIT, objective=objective, lower_bound=0.0, history=())


@lru_cache(maxsize=256)
def _choice_among(n_members: int, may_stop: bool) -> LabelGraph:
    members = range(n_members)
    return LabelGraph(members, excludes=[members] * (n_members > 1), clauses=[] if may_stop else [([], members)])
