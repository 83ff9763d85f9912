"""From a training set to the balls: wrap, choose λ, solve and calibrate."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from hexembed.estimators.auto_regularization import Choice, choose_settings, mean_point, stretched
from hexembed.estimators.fitted.balls import BallPredictor, Method
from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.inputs.training_set import TrainingSet
from hexembed.estimators.inputs.weights import in_units, in_weights, progress_in_weights, weight_unit
from hexembed.estimators.probabilities.calibration import Link, fit_link
from hexembed.estimators.training import Trainer
from hexembed.estimators.wrapping.fitting import fit_wrapped
from hexembed.estimators.wrapping.imitation import imitation_rows, trusted_labels
from hexembed.estimators.wrapping.scorers import Scorer
from hexmodel.arrays import Bools
from hexmodel.balls.model import ScoreModel
from hexmodel.constraints import as_constraints, name_of
from hexmodel.graph import LabelGraph, without_clauses
from hexmodel.losses import as_loss
from hexmodel.problem import Problem
from hexmodel.rows.targets import CheckedSigns
from hexmodel.solution import Progress, Solution, Status, without_multipliers


@dataclass(frozen=True, eq=False, kw_only=True)
class _Lesson:
    """The rows that the balls learn from, and the classifier whose votes are their features, if there is one."""

    #: With weights in units of `unit`.
    rows: Rows
    unit: float
    #: The same rows, with weights in the user's units.
    given: Rows
    trusted: Bools
    scorer: Scorer | None = None
    link: Link | None = None


@dataclass(kw_only=True)
class BallFit:
    """One fit of a `HexClassifier`. The solves work in units of one row's weight, and report in the user's."""

    loss: Any
    constraints: Any
    #: None stands for "auto".
    regularization: float | None
    fit_intercept: bool
    estimator: Any
    n_jobs: int | None
    trainer: Trainer
    rng: np.random.Generator
    #: The last solve, in the units that it worked in, where its gap is what `tol` was compared with.
    last_solve: Solution = field(init=False)

    def __post_init__(self) -> None:
        self._callback = self.trainer.callback

    def train(self, data: TrainingSet) -> BallPredictor:
        """Train the balls on the rows, or on the votes of a classifier that is trained first."""
        graph = data.layout.graph
        method = self._method(graph)
        lesson = self._plain_lesson(data) if self.estimator is None else self._imitation_lesson(data)

        if lesson.scorer is not None:
            graph = without_clauses(graph)  # votes that break only a clause are repeated, and left to the decoder

        choice = self._choice(lesson, graph)
        regularization = self.regularization or lesson.unit * choice.regularization
        solution = self._solve(self._pose(graph, lesson.rows, choice.regularization), choice.start, lesson.unit)
        if solution.status is Status.OPTIMAL and solution.gap > self.trainer.tol:
            # An objective below one unit had an absolute gap, which the user's larger weights magnify.
            solution = self._solve(self._pose(graph, lesson.given, regularization), solution, unit=1.0)

        pivot = np.zeros(solution.rank) if choice.stretch == 1 else mean_point(solution.model, lesson.rows)
        return BallPredictor(
            method=method,
            solution=solution,
            regularization=regularization,
            model=stretched(solution.model, pivot, choice.stretch),
            stretch=choice.stretch,
            pivot=pivot,
            link=lesson.link or self._calibrate(solution.model, lesson.rows, graph),
            scorer=lesson.scorer,
            trusted=lesson.trusted,
        )

    def _plain_lesson(self, data: TrainingSet) -> _Lesson:
        given = data.rows.merged()
        unit = weight_unit(given.weights)
        trusted = np.zeros(len(data.layout.graph), dtype=bool)
        return _Lesson(rows=given.in_units_of(unit), unit=unit, given=given, trusted=trusted)

    def _imitation_lesson(self, data: TrainingSet) -> _Lesson:
        graph = data.layout.graph
        scorer, link = fit_wrapped(self.estimator, data, self.n_jobs, self.rng)
        unit = data.rows.weight_unit()
        scored = replace(data.rows.in_units_of(unit), X=scorer.scores(data.rows.X))
        trusted = trusted_labels(scored, graph)
        rows = imitation_rows(scored, without_clauses(graph), trusted)
        if self.regularization is not None:
            # Imitation cannot overfit, so light weights alone do not make λ stronger than its default of 1.
            unit = max(unit, min(self.regularization, 1.0))
        given = replace(rows, weights=unit * rows.weights)
        return _Lesson(rows=rows, unit=unit, given=given, trusted=trusted, scorer=scorer, link=link)

    def _method(self, graph: LabelGraph) -> Method:
        """Name the method. Posing a problem of one unknown row refuses bad settings before any work is done."""
        self._pose(graph, Rows(np.ones((1, 1)), np.zeros((1, len(graph)), dtype=np.int8), np.ones(1)), 1.0)
        loss = as_loss(self.loss, graph)
        family = as_constraints(self.constraints)
        return Method(
            loss=loss.name,
            constraints=None if family is None else name_of(family),
            margin=0.0 if family is None else float(family.margin),
            by_inference=family is None and loss.predicts_by_inference,
            wraps=None if self.estimator is None else type(self.estimator).__name__,
        )

    def _choice(self, lesson: _Lesson, graph: LabelGraph) -> Choice:
        if self.regularization is not None:
            return Choice(in_units(self.regularization, lesson.unit))
        if lesson.scorer is not None:
            return Choice(1.0)
        self._report_in(lesson.unit)
        return choose_settings(lesson.rows, partial(self._pose, graph), self.trainer, self.n_jobs, self.rng)

    def _calibrate(self, model: ScoreModel, rows: Rows, graph: LabelGraph) -> Link:
        model, rows = rows.for_calibration(model)
        return fit_link(model, rows, as_loss(self.loss, graph).log_odds_per_score, hurry=bool(self.trainer.stopped))

    def _pose(self, graph: LabelGraph, rows: Rows, regularization: float) -> Problem:
        return Problem(
            rows.X,
            CheckedSigns(rows.signs),
            graph,
            loss=self.loss,
            constraints=as_constraints(self.constraints),
            regularization=regularization,
            fit_intercept=self.fit_intercept,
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
