"""From a training set to the balls: wrap, choose λ, solve and calibrate."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hexembed.estimators.auto_regularization import Choice, choose_settings, mean_point, stretched
from hexembed.estimators.fitted.balls import BallPredictor, Method
from hexembed.estimators.held_out.calibration import sample_for_curve
from hexembed.estimators.held_out.decision import Trained, Trial
from hexembed.estimators.held_out.folds import Fold, Folds
from hexembed.estimators.inputs.label_features import LabelFeatures
from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.inputs.training_set import TrainingSet
from hexembed.estimators.inputs.weights import in_units, in_weights, progress_in_weights, weight_unit
from hexembed.estimators.probabilities.distributions import Distribution, fit_distribution
from hexembed.estimators.probabilities.link import Link, fit_link
from hexembed.estimators.training import Trainer
from hexembed.estimators.wrapping.fitting import Wrapping
from hexembed.estimators.wrapping.imitation import imitation_rows, labels_without_ball, trusted_labels
from hexembed.estimators.wrapping.path_balls import has_single_paths, solve_for_paths
from hexembed.estimators.wrapping.scorers import Scorer
from hexmodel.arrays import Bools, Ints
from hexmodel.balls.model import ScoreModel
from hexmodel.constraints import as_constraints, name_of
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, without_clauses
from hexmodel.losses import as_loss
from hexmodel.margins import Margin, as_margin
from hexmodel.problem import Problem
from hexmodel.solution import Progress, Solution, Status, without_multipliers
from hexmodel.targets import CheckedSigns, KnownSigns

#: With this many rows for each feature, the training rows are hardly easier than new ones, and can calibrate.
_ROWS_PER_FEATURE = 30
#: The share of the time that a wrapped classifier may take, if the balls behind it are still to be solved for.
_CLASSIFIER_SHARE = 0.75

#: The balls of all the rows, the folds of those, and how the like of such balls is tried on a fold.
_Learnt: TypeAlias = tuple[BallPredictor, Folds, Callable[[BallPredictor, Fold], Trial | None]]


@dataclass(frozen=True, eq=False)
class _Lesson:
    """The rows that the balls learn from."""

    #: With weights in units of `unit`.
    rows: Rows
    unit: float
    #: The same rows, with weights in the user's units.
    given: Rows


class _Imitation(NamedTuple):
    """Balls that repeat a classifier's votes, the λ that they are the solution for, and how the votes are read."""

    solution: Solution
    regularization: float
    trusted: Bools


@dataclass(kw_only=True)
class BallFit:
    """One fit of a `HexClassifier`. The solves work in units of one row's weight, and report in the user's."""

    loss: Any
    loss_margin: Margin
    constraints: Any
    #: None stands for "auto".
    regularization: float | None
    fit_intercept: bool
    label_features: Any
    estimator: Any
    multiclass: bool
    n_jobs: int | None
    trainer: Trainer
    rng: np.random.Generator
    #: The last solve, in the units that it worked in, where its gap is what `tol` was compared with.
    last_solve: Solution = field(init=False)
    #: The labels that the wrapped classifier votes for, and that no ball holds.
    without_ball: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64), init=False)

    #: `label_features`, once it is matched to the labels.
    _psi: LabelFeatures | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self._callback = self.trainer.callback

    def train(self, data: TrainingSet) -> Trained:
        """Train the balls on the rows, or on the votes of a classifier that is trained first."""
        self._psi = self._read_label_features(data.layout.label_names)
        method = self._method(data.layout.graph)
        if self.estimator is None and self.multiclass:
            raise InputError("multiclass=True says how to fit estimator, which is None. Pass one, such as LinearSVC().")
        learn = self._on_features if self.estimator is None else self._behind_classifier
        predictor, folds, trial = learn(data, method)
        self.last_solve = self.trainer.deadline.noted_in(self.last_solve)
        predictor = replace(predictor, solution=self.trainer.deadline.noted_in(predictor.solution))
        return Trained(predictor, folds, partial(trial, predictor))

    def _read_label_features(self, labels: list[Any]) -> LabelFeatures | None:
        if self.label_features is None:
            return None
        if self.estimator is not None:
            raise InputError(
                "label_features cannot be used with estimator, since the balls then see only its votes for the labels "
                "that it was trained on. Set one of the two to None."
            )
        return LabelFeatures.read(self.label_features, labels)

    def _on_features(self, data: TrainingSet, method: Method) -> _Learnt:
        graph = data.layout.graph
        given = data.rows.merged()
        unit = weight_unit(given.weights)
        lesson = _Lesson(given.in_units_of(unit), unit, given)
        folds = Folds(lesson.rows, self.rng, self.trainer.deadline)
        choice = self._choice(folds, unit, graph)
        regularization = self.regularization or unit * choice.regularization

        def predictor_of(solution: Solution, rows: Rows) -> BallPredictor:
            pivot = np.zeros(solution.model.rank) if choice.stretch == 1 else mean_point(solution.model, rows)
            link, distribution = self._calibrate(solution.model, rows, graph)
            return BallPredictor(
                method=method,
                solution=solution,
                regularization=regularization,
                model=stretched(solution.model, pivot, choice.stretch),
                stretch=choice.stretch,
                pivot=pivot,
                link=link,
                distribution=distribution,
                scorer=None,
                trusted=np.zeros(len(graph), dtype=bool),
                label_features=self._psi,
            )

        def trial(_: BallPredictor, fold: Fold) -> Trial | None:
            solution = self.trainer.train(self._pose(graph, fold.kept, choice.regularization))
            return None if self.trainer.stopped else Trial(predictor_of(solution, fold.kept), fold.new)

        return predictor_of(self._learn(graph, lesson, choice, regularization), lesson.rows), folds, trial

    def _behind_classifier(self, data: TrainingSet, method: Method) -> _Learnt:
        # Votes that break only a clause are repeated too, and left to the decoder.
        pairs = without_clauses(data.layout.graph)
        # Balls that can be written down come first, so that the classifier may have all the time that is left.
        written_down = self._written_down(pairs) if has_single_paths(data.rows, pairs) else None
        deadline = self.trainer.deadline
        folds = Folds(data.rows, self.rng, deadline if written_down else deadline.part(_CLASSIFIER_SHARE))
        wrapping = Wrapping(self.estimator, data, folds, self.multiclass, self.n_jobs)
        wrapped = wrapping.fit()
        imitation = written_down or self._solved(wrapped.scorer, data.rows, pairs, method)
        predictor = BallPredictor(
            method=method,
            model=imitation.solution.model,
            stretch=1.0,
            pivot=np.zeros(imitation.solution.model.rank),
            **imitation._asdict(),
            **wrapped._asdict(),
        )
        return predictor, folds, wrapping.trial

    def _written_down(self, graph: LabelGraph) -> _Imitation | None:
        loss = as_loss(self.loss, graph, self.loss_margin)
        family = as_constraints(self.constraints)
        solution = solve_for_paths(graph, loss, family, fit_intercept=self.fit_intercept, tol=self.trainer.tol)
        if solution is None:
            return None
        self.last_solve = solution
        if self._callback is not None:
            self._callback(replace(solution.history[-1], model=solution.model))
        return _Imitation(solution, 0.0, trusted=np.ones(len(graph), dtype=bool))

    def _solved(self, scorer: Scorer, rows: Rows, graph: LabelGraph, method: Method) -> _Imitation:
        if isinstance(rows.signs, KnownSigns):
            rows = replace(rows, signs=rows.signs.written_out())
        unit = rows.weight_unit()
        scored = replace(rows.in_units_of(unit), X=scorer.scores(rows.X))
        trusted = trusted_labels(scored, graph)
        rows = imitation_rows(scored, graph, trusted)
        regularization = self.regularization or unit
        # Imitation cannot overfit, so light weights alone do not make λ stronger than its default of 1.
        unit = max(unit, min(regularization, 1.0))
        lesson = _Lesson(rows, unit, given=replace(rows, weights=unit * rows.weights))
        solution = self._learn(graph, lesson, Choice(in_units(regularization, unit)), regularization)
        if solution.status is Status.OPTIMAL:  # a fit that stops short warns once, and of that
            self.without_ball = labels_without_ball(rows, method.decisions(solution.model.scores(rows.X), graph))
        return _Imitation(solution, regularization, trusted)

    def _learn(self, graph: LabelGraph, lesson: _Lesson, choice: Choice, regularization: float) -> Solution:
        """Solve with the λ of `choice`, which is `regularization` in the lesson's units."""
        solution = self._solve(self._pose(graph, lesson.rows, choice.regularization), choice.start, lesson.unit)
        if solution.status is Status.OPTIMAL and solution.gap > self.trainer.tol:
            # An objective below one unit had an absolute gap, which the user's larger weights magnify.
            solution = self._solve(self._pose(graph, lesson.given, regularization), solution, unit=1.0)
        return solution

    def _method(self, graph: LabelGraph) -> Method:
        """Name the method. Posing a problem of one unknown row refuses bad settings before any work is done."""
        family = as_constraints(self.constraints)
        self._pose(graph, Rows(np.ones((1, 1)), np.zeros((1, len(graph)), dtype=np.int8), np.ones(1)), 1.0)
        loss = as_loss(self.loss, graph)
        return Method(
            loss=loss.name,
            constraints=None if family is None else name_of(family),
            margin=0.0 if family is None else as_margin(family.margin),
            by_inference=family is None and loss.predicts_by_inference,
            wraps=None if self.estimator is None else type(self.estimator).__name__,
            keeps_legal_votes=self.estimator is not None,
        )

    def _choice(self, folds: Folds, unit: float, graph: LabelGraph) -> Choice:
        if self.regularization is not None:
            return Choice(in_units(self.regularization, unit))
        self._report_in(unit)
        return choose_settings(folds, partial(self._pose, graph), self.trainer, self.n_jobs)

    def _calibrate(self, model: ScoreModel, rows: Rows, graph: LabelGraph) -> tuple[Link, Distribution | None]:
        may_overfit = len(rows) < _ROWS_PER_FEATURE * len(model.U)
        model, rows = rows.for_calibration(model)
        slope = as_loss(self.loss, graph, self.loss_margin).log_odds_per_score
        deadline = self.trainer.deadline
        hurry = self.trainer.stopped is Status.INTERRUPTED
        link = fit_link(model, rows, slope, deadline.part(1 / 2) if graph.clauses else deadline, hurry=hurry)
        if not graph.clauses:
            return link, None
        rows = sample_for_curve(rows)
        scored = replace(rows, X=link(model.scores(rows.X), model.embed(rows.X)))
        return link, fit_distribution(scored, graph, deadline, no_surer=may_overfit)

    def _pose(self, graph: LabelGraph, rows: Rows, regularization: float) -> Problem:
        return Problem(
            rows.X,
            CheckedSigns(rows.signs),
            graph,
            loss=self.loss,
            loss_margin=self.loss_margin,
            constraints=as_constraints(self.constraints),
            regularization=regularization,
            fit_intercept=self.fit_intercept,
            label_features=None if self._psi is None else self._psi.values,
            sample_weight=rows.weights,
        )

    def _solve(self, problem: Problem, start: Solution | None, unit: float) -> Solution:
        self._report_in(unit)
        self.last_solve = without_multipliers(self.trainer.train(problem, start))
        return in_weights(self.last_solve, unit)

    def _report_in(self, unit: float) -> None:
        """Let the user's callback hear of solves that work in this unit as if they worked in the user's weights."""
        if self._callback is not None:
            self.trainer.callback = partial(_call_in_weights, self._callback, unit)


def _call_in_weights(callback: Callable[[Progress], bool | None], unit: float, progress: Progress) -> bool | None:
    return callback(progress_in_weights(progress, unit))
