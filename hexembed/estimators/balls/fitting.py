"""From a training set to the balls: wrap, choose λ, solve and calibrate."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize

from hexembed.estimators.balls.imitation import (
    imitation_rows,
    labels_without_ball,
    solve_for_paths,
    suits_path_balls,
    trusted_labels,
    warn_of_labels_without_ball,
)
from hexembed.estimators.balls.training import Choice, Trainer, choose_settings
from hexembed.estimators.calibration import Distribution, Link, fit_distribution, minimize_in_time, sample_for_curve
from hexembed.estimators.deadline import REMEDIES, Deadline, FitWarning, Stage
from hexembed.estimators.decision import FoldTrial, Trained
from hexembed.estimators.fitted.predictors import BallPredictor, Method, stretched
from hexembed.estimators.fitted.scorers import Scorer
from hexembed.estimators.held_out import Fold, Folds
from hexembed.estimators.inputs.label_features import LabelFeatures
from hexembed.estimators.inputs.rows import Rows, in_units, in_weights, weight_unit
from hexembed.estimators.inputs.training_set import Layout, TrainingSet
from hexembed.estimators.wrapping.fitting import Wrapping
from hexembed.io.source import level_of_caller
from hexmodel.arrays import Bools, Floats, Ints
from hexmodel.balls.model import ScoreModel, ball_scores
from hexmodel.constraints import as_constraints, name_of
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, without_clauses
from hexmodel.losses import as_loss
from hexmodel.margins import Margin, as_margin
from hexmodel.problem import Problem
from hexmodel.rows.blocks import add_up, over_slices, threads_over_blocks
from hexmodel.solution import Solution, Status, warn_if_short, without_multipliers
from hexmodel.targets import CheckedSigns, KnownSigns

#: With this many rows for each feature, the training rows are hardly easier than new ones, and can calibrate.
_ROWS_PER_FEATURE = 30

#: The precisions of Gaussian priors, in rows: on a label's slope and intercept, and on its tilt. The rows are those
#: that trained the balls, so a fit with no prior would be overconfident.
_SLOPE_PRIOR = 10.0
_TILT_PRIOR = 0.1
#: A label's slope falls by at most this share, so that it stays positive.
_MAX_SLOPE_LOSS = 0.9
#: The likelihood's curvature is about 1 for this many rows of a label's rarer value.
_ROWS_PER_CURVATURE = 10
#: L-BFGS stops at this relative gain or after this many iterations, which are fewer once a fit was told to stop.
_TOLERANCE = 1e-4
_ITERATIONS = 50
_HURRIED_ITERATIONS = 5
#: A link reads about this many entries of Y at most, but no fewer than this many rows.
_MAX_ENTRIES = 1_000_000
_MIN_ROWS = 2000
#: Each label has a problem of its own. This many are solved together.
_LABELS_AT_ONCE = 500


@dataclass(frozen=True, eq=False)
class _WeightedRows:
    """The rows that the balls learn from, in two units."""

    #: With weights in units of `unit`.
    rows: Rows
    unit: float
    #: The same rows, with weights in the user's units.
    given: Rows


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
    _last_solve: Solution = field(init=False)
    #: The labels that the wrapped classifier votes for, and that no ball holds.
    _without_ball: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64), init=False)

    #: `label_features`, once it is matched to the labels.
    _psi: LabelFeatures | None = field(default=None, init=False)

    def on_features(self, data: TrainingSet) -> Trained:
        """Train the balls on the rows."""
        method = self._method(data.layout)
        deadline = self.trainer.deadline
        graph = data.layout.graph
        given = data.rows.merged()
        unit = weight_unit(given.weights)
        weighted = _WeightedRows(given.in_units_of(unit), unit, given)
        folds = Folds(weighted.rows, self.rng, deadline)
        choice = self._choice(folds, unit, graph)
        regularization = self.regularization or unit * choice.regularization

        def predictor_of(solution: Solution, rows: Rows) -> BallPredictor:
            pivot = np.zeros(solution.model.rank) if choice.stretch == 1 else solution.model.embed(rows.mean())[0]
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

        def trial(fold: Fold) -> FoldTrial | None:
            solution = self.trainer.train(self._pose(graph, fold.kept, choice.regularization))
            return None if deadline.stopped else FoldTrial(predictor_of(solution, fold.kept), fold.new)

        predictor = predictor_of(self._learn(graph, weighted, choice, regularization), weighted.rows)
        return Trained(self._with_status(predictor), folds, trial)

    def behind_classifier(self, data: TrainingSet) -> Trained:
        """Fit and calibrate the wrapped classifier, and let the balls imitate its votes."""
        method = self._method(data.layout)
        # Votes that break only a clause are repeated too, and left to the decoder.
        pairs = without_clauses(data.layout.graph)
        # Balls that can be written down come first, so that the classifier may have all the time that is left.
        solution = self._written_down(pairs) if suits_path_balls(data) else None
        folds = Folds(data.rows, self.rng, self.trainer.deadline)
        wrapping = Wrapping(self.estimator, data, folds, self.multiclass, self.n_jobs)
        wrapped = wrapping.fit()
        regularization = 0.0
        trusted = np.ones(len(pairs), dtype=bool)
        if solution is None:
            weighted, regularization, trusted = self._imitation(wrapped.scorer, data.rows, pairs)
            self.trainer.stage = Stage.FIT  # no calibration follows
            solution = self._learn(pairs, weighted, Choice(in_units(regularization, weighted.unit)), regularization)
            if solution.status is Status.OPTIMAL:  # a fit that stops short warns once, and of that
                decisions = method.decisions(solution.model.scores(weighted.rows.X), pairs)
                self._without_ball = labels_without_ball(weighted.rows, decisions)
        predictor = BallPredictor(
            method=method,
            solution=solution,
            regularization=regularization,
            model=solution.model,
            stretch=1.0,
            pivot=np.zeros(solution.model.rank),
            link=wrapped.link,
            distribution=wrapped.distribution,
            scorer=wrapped.scorer,
            trusted=trusted,
        )
        return Trained(self._with_status(predictor), folds, partial(wrapping.trial, predictor))

    def warn(self, graph: LabelGraph) -> None:
        """Warn if the training stopped short, or left labels without a ball."""
        warn_if_short(self._last_solve, self.trainer.tol, REMEDIES, category=FitWarning, stacklevel=level_of_caller())
        warn_of_labels_without_ball(self._without_ball, graph)

    def _with_status(self, predictor: BallPredictor) -> BallPredictor:
        """Let the solution say so if any stage ran out of time."""
        self._last_solve = self.trainer.deadline.noted_in(self._last_solve)
        return replace(predictor, solution=self.trainer.deadline.noted_in(predictor.solution))

    def _written_down(self, graph: LabelGraph) -> Solution | None:
        loss = as_loss(self.loss, graph, self.loss_margin)
        family = as_constraints(self.constraints)
        solution = solve_for_paths(graph, loss, family, fit_intercept=self.fit_intercept, tol=self.trainer.tol)
        if solution is not None:
            self._last_solve = solution
            self.trainer.deadline.report(replace(solution.history[-1], model=solution.model))
        return solution

    def _imitation(self, scorer: Scorer, rows: Rows, graph: LabelGraph) -> tuple[_WeightedRows, float, Bools]:
        """The rows from which the balls learn to repeat a classifier's votes, their λ, and the trusted labels."""
        if isinstance(rows.signs, KnownSigns):
            rows = replace(rows, signs=rows.signs.written_out())
        unit = rows.weight_unit()
        scored = replace(rows.in_units_of(unit), X=scorer.scores(rows.X))
        trusted = trusted_labels(scored, graph)
        rows = imitation_rows(scored, graph, trusted)
        regularization = self.regularization or unit
        # Imitation cannot overfit, so light weights alone do not make λ stronger than its default of 1.
        unit = max(unit, min(regularization, 1.0))
        return _WeightedRows(rows, unit, given=rows.reweighted(unit * rows.weights)), regularization, trusted

    def _learn(self, graph: LabelGraph, weighted: _WeightedRows, choice: Choice, regularization: float) -> Solution:
        """Solve with the λ of `choice`, which is `regularization` in the units of the rows."""
        start = choice.start
        # An objective below one unit has an absolute gap, which the user's larger weights may magnify beyond `tol`.
        # A second solve, in the user's weights, then closes it.
        for rows, unit, strength in (
            (weighted.rows, weighted.unit, choice.regularization),
            (weighted.given, 1.0, regularization),
        ):
            self.trainer.unit = unit
            self._last_solve = without_multipliers(self.trainer.train(self._pose(graph, rows, strength), start))
            start = solution = in_weights(self._last_solve, unit)
            if solution.status is not Status.OPTIMAL or solution.gap <= self.trainer.tol:
                break
        return solution

    def _method(self, layout: Layout) -> Method:
        """Check the settings, and name the method. Posing a problem of one unknown row refuses bad ones at no cost."""
        graph = layout.graph
        self._psi = self._read_label_features(layout.label_names)
        if self.estimator is None and self.multiclass:
            raise InputError("multiclass=True says how to fit estimator, which is None. Pass one, such as LinearSVC().")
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

    def _read_label_features(self, labels: list[Any]) -> LabelFeatures | None:
        if self.label_features is None:
            return None
        if self.estimator is not None:
            raise InputError(
                "label_features cannot be used with estimator, since the balls then see only its votes for the labels "
                "that it was trained on. Set one of the two to None."
            )
        return LabelFeatures.read(self.label_features, labels)

    def _choice(self, folds: Folds, unit: float, graph: LabelGraph) -> Choice:
        if self.regularization is not None:
            return Choice(in_units(self.regularization, unit))
        self.trainer.unit = unit
        return choose_settings(folds, partial(self._pose, graph), self.trainer, self.n_jobs)

    def _calibrate(self, model: ScoreModel, rows: Rows, graph: LabelGraph) -> tuple[Link, Distribution | None]:
        may_overfit = len(rows) < _ROWS_PER_FEATURE * len(model.U)
        model, rows = rows.for_calibration(model)
        slope = as_loss(self.loss, graph, self.loss_margin).log_odds_per_score
        deadline = self.trainer.deadline
        link = _fit_link(model, rows, slope, deadline)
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


def _fit_link(model: ScoreModel, rows: Rows, slope: float, deadline: Deadline) -> Link:
    """Fit a penalised logistic regression for each label, on its score and the embedding, starting from `slope`.

    The balls hold no rows out, so these are the training rows. The commonest labels come first, and those for which
    no time is left keep that slope.
    """
    rows = rows.evenly_spaced(max(_MIN_ROWS, _MAX_ENTRIES // rows.signs.shape[1]))
    mu = model.embed(rows.X)
    mean = np.average(mu, axis=0, weights=rows.weights)
    design = np.column_stack([np.ones(len(mu)), mu - mean])
    n_labels = len(model.gamma)
    coefficients = np.zeros((2 + model.rank, n_labels))
    order = np.argsort(-(rows.signs > 0).sum(axis=0), kind="stable")
    batches = map(np.sort, np.split(order, range(_LABELS_AT_ONCE, n_labels, _LABELS_AT_ONCE)))
    for labels in deadline.during(Stage.FIT, batches):
        scored = Rows(ball_scores(mu, model.centers[labels], model.gamma[labels]), rows.signs[:, labels], rows.weights)
        with threads_over_blocks():
            coefficients[:, labels] = _regressions(scored, design, slope, deadline)
    tilt = coefficients[2:]
    return Link(slope + coefficients[0], coefficients[1] - mean @ tilt, tilt)


def _regressions(scored: Rows, design: Floats, slope: float, deadline: Deadline) -> Floats:
    """A column for each label. Row 0 is the change of slope, row 1 the intercept, and the rest are the tilt."""
    scores = scored.X
    signs = scored.signs.astype(np.float64, order="C")
    weights = np.ascontiguousarray(scored.weights[:, None] * (scored.signs != 0))
    prior = np.r_[_SLOPE_PRIOR, _SLOPE_PRIOR, np.full(design.shape[1] - 1, _TILT_PRIOR)][:, None]
    # Scaling each coefficient by about its curvature lets all labels converge together.
    rarer = np.minimum((weights * (signs > 0)).sum(axis=0), (weights * (signs < 0)).sum(axis=0))
    scale = 1 / np.sqrt(rarer / _ROWS_PER_CURVATURE + prior)

    def of_rows(coefficients: Floats, rows: slice) -> tuple[float, Floats]:
        margins = signs[rows] * ((slope + coefficients[0]) * scores[rows] + design[rows] @ coefficients[1:])
        log_likelihood = np.minimum(margins, 0) - np.log1p(np.exp(-np.abs(margins)))  # log_expit, but vectorised
        residuals = weights[rows] * signs[rows] * np.expm1(log_likelihood)  # weight · (probability − target)
        gradient = np.vstack([np.einsum("ij,ij->j", residuals, scores[rows]), design[rows].T @ residuals])
        return -float(np.vdot(weights[rows], log_likelihood)), gradient

    def negative_log_posterior(point: Floats) -> tuple[float, Floats]:
        coefficients = point.reshape(scale.shape) * scale
        loss, gradient = add_up(over_slices(partial(of_rows, coefficients), len(scores), scores.size))
        value = loss + np.vdot(prior * coefficients, coefficients) / 2
        return value, ((gradient + prior * coefficients) * scale).ravel()

    lower = np.full(scale.shape, -np.inf)
    lower[0] = -_MAX_SLOPE_LOSS * slope / scale[0]
    found = minimize_in_time(
        deadline,
        negative_log_posterior,
        np.zeros(scale.size),
        bounds=optimize.Bounds(lower.ravel()),
        options={"maxiter": _HURRIED_ITERATIONS if deadline.is_interrupted else _ITERATIONS, "ftol": _TOLERANCE},
    )
    return found.x.reshape(scale.shape) * scale
