"""Fit any scikit-learn classifier by label or by class, and calibrate it on held-out rows."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator

from hexembed.decisions.coherence import SURE
from hexembed.estimators import kinds
from hexembed.estimators.calibration import Curve, Link, OverPaths, fit_distribution, fit_slope, sample_for_curve
from hexembed.estimators.deadline import Stage
from hexembed.estimators.decision import FoldTrial
from hexembed.estimators.fitted.predictors import InferencePredictor
from hexembed.estimators.fitted.scorers import FamilyOdds, FittedScorer, Scorer
from hexembed.estimators.held_out import Fold, Folds
from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.inputs.training_set import TrainingSet
from hexembed.estimators.wrapping.by_class import Classes, fit_by_class, fit_by_family, fit_class_curve, match_frozen
from hexembed.estimators.wrapping.by_label import fit_by_label
from hexembed.io.source import level_of_caller
from hexmodel.errors import InputError, counted


@dataclass(eq=False)
class Wrapping:
    """One fit of a classifier: to all the rows, and a second time to most of them, to calibrate it on the others."""

    estimator: Any
    data: TrainingSet
    folds: Folds
    multiclass: bool
    n_jobs: int | None
    #: How long the classifier took to fit all the rows.
    _seconds: float = field(default=0.0, init=False)
    #: For each fold, the copy and the rows to judge it by.
    _tried: dict[Fold, tuple[Any, Rows] | None] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        _check(self.estimator, self.data, self.multiclass)

    def fit(self) -> InferencePredictor:
        """Return the classifier of all the rows, calibrated."""
        started = self.folds.deadline.elapsed
        fitted = self._frozen() if self._is_frozen else self._fit(self.data.rows)
        self._seconds = self.folds.deadline.elapsed - started
        if isinstance(fitted, FamilyOdds):  # calibrated already
            return InferencePredictor(fitted, Link.uniform(len(fitted.graph)), OverPaths(fitted.ends))
        return self._calibrated_classes(fitted) if isinstance(fitted, Classes) else self._calibrated_labels(fitted)

    def trial(self, predictor: Any, fold: Fold) -> FoldTrial | None:
        """Return a predictor that has a fold's classifier in place of its own. A frozen one stays as it is."""
        if self._is_frozen:
            return FoldTrial(predictor, fold.held)
        if (tried := self._tried_on(fold)) is None:
            return None
        scorer, rows = tried
        if isinstance(scorer, Classes):
            scorer = scorer.as_paths(predictor.scorer.curve, self.data.layout.graph)
        return FoldTrial(replace(predictor, scorer=scorer), rows)

    @property
    def _is_frozen(self) -> bool:
        return isinstance(self.estimator, FrozenEstimator)

    def _frozen(self) -> Classes | Scorer:
        outputs = match_frozen(self.estimator, self.data, multiclass=self.multiclass)
        if isinstance(outputs, Classes):
            return outputs
        own_threshold = kinds.has_own_threshold(self.estimator)
        return FittedScorer([self.estimator], [outputs], np.zeros(len(outputs)), own_threshold)

    def _fit(self, rows: Rows) -> Classes | Scorer:
        layout = self.data.layout
        if self.data.is_by_family:
            return fit_by_family(self.estimator, rows, layout.graph, self.folds.rng, self.folds.deadline)
        if self.multiclass:
            return fit_by_class(self.estimator, rows, layout.graph)
        return fit_by_label(self.estimator, rows, layout.label_names, self.n_jobs, self.folds.deadline)

    def _calibrated_labels(self, scorer: Scorer) -> InferencePredictor:
        layout = self.data.layout
        deadline = self.folds.deadline
        if deadline.was_felt:
            warnings.warn(
                f"The time ran out before {type(self.estimator).__name__} was fitted to every label. The rarest labels "
                "keep their commoner value in every row.",
                stacklevel=level_of_caller(),
            )
        has_probabilities = kinds.gives_log_odds(kinds.unwrapped(self.estimator))
        if has_probabilities and not layout.multilabel:
            return InferencePredictor(scorer, Link.uniform(len(layout.graph)), None)

        tried = self._tried_first()
        judged, rows = tried or (scorer, _distinct(self.data))
        rows = sample_for_curve(rows)
        scored = _without_surprises(replace(rows, X=judged.scores(rows.X)))
        link = Link.uniform(len(layout.graph), 1.0 if has_probabilities else fit_slope(scored, deadline))
        if not layout.multilabel:
            return InferencePredictor(scorer, link, None)

        rough = replace(scored, X=link(scored.X))
        distribution = fit_distribution(rough, layout.graph, deadline, no_surer=tried is None and has_probabilities)
        if self._is_frozen:
            return InferencePredictor(scorer, link, distribution)
        never_true = ~(self.data.rows.signs > 0).any(axis=0)
        curve = distribution.curve.shifted(-SURE * never_true)
        return InferencePredictor(scorer, link, replace(distribution, curve=curve))

    def _calibrated_classes(self, classes: Classes) -> InferencePredictor:
        graph = self.data.layout.graph
        tried = self._tried_first()
        if tried is None and classes.has_probabilities:
            curve = Curve.identity(1)
        else:
            judged, rows = tried or (classes, _distinct(self.data))
            curve = fit_class_curve(judged, rows, graph, self.folds.deadline)
        scorer = classes.as_paths(curve, graph)
        return InferencePredictor(scorer, Link.uniform(len(graph)), OverPaths(scorer.ends))

    def _tried_first(self) -> tuple[Any, Rows] | None:
        return None if self._is_frozen else next(map(self._tried_on, self.folds.holding()), None)

    def _tried_on(self, fold: Fold) -> tuple[Any, Rows] | None:
        """None if the rows are too few for this classifier, or there is less time left than all of them took."""
        deadline = self.folds.deadline
        if fold not in self._tried and not deadline.was_felt and deadline.allows(Stage.TRAINING, self._seconds):
            rows = fold.new.in_units_of(self.data.rows.weight_unit())
            self._tried[fold] = None
            with suppress(ValueError):
                fitted = self._fit(fold.kept)
                fitted.scores(rows[np.array([0])].X)
                self._tried[fold] = None if deadline.was_felt else (fitted, rows)
        return self._tried.get(fold)


def _check(estimator: Any, data: TrainingSet, multiclass: Any) -> None:
    # A classifier of levels, such as HiClass's, does not have the tag of a classifier.
    is_fitted = isinstance(estimator, FrozenEstimator) and hasattr(estimator, "predict") and not is_regressor(estimator)
    if not isinstance(estimator, BaseEstimator) or not (is_classifier(estimator) or is_fitted):
        raise InputError(f"estimator must be a scikit-learn classifier, such as LinearSVC(); got {estimator!r}.")
    if not isinstance(multiclass, bool | np.bool_):
        raise InputError(f"multiclass must be True or False; got {multiclass!r}.")
    if kinds.takes_kernel(estimator) and data.layout.n_features != data.n_given:
        raise InputError(
            f"{type(estimator).__name__} takes a precomputed kernel, so X must have a column for each of its "
            f"{counted(data.n_given, 'row')}; got {data.layout.n_features}."
        )


def _distinct(data: TrainingSet) -> Rows:
    """The rows to calibrate on where none can be held out."""
    return sample_for_curve(data.rows.without_twins()).in_units_of(data.rows.weight_unit())


def _without_surprises(scored: Rows) -> Rows:
    """Leave out the rows that contradict a label's constant score, as those do whose label the fit never saw.

    They say nothing of the other scores' scale, and a single one would outweigh many rows.
    """
    is_constant = (np.abs(scored.X) == SURE).all(axis=0) & (scored.X[0] == scored.X).all(axis=0)
    expected = (scored.signs[:, is_constant] * scored.X[:, is_constant] >= 0).all(axis=1)
    return scored[expected] if expected.any() else scored
