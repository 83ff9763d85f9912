"""Fit any scikit-learn classifier to the labels, and calibrate it."""

import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator

from hexembed.estimators.by_family.wrapped import fit_by_family
from hexembed.estimators.deadline import TRAINING_SHARE
from hexembed.estimators.held_out.calibration import Curve, fit_slope, sample_for_curve
from hexembed.estimators.held_out.decision import Trial
from hexembed.estimators.held_out.folds import Fold, Folds
from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.inputs.training_set import TrainingSet
from hexembed.estimators.probabilities.coherence import SURE
from hexembed.estimators.probabilities.distributions import Distribution, OverPaths, fit_distribution
from hexembed.estimators.probabilities.link import Link
from hexembed.estimators.wrapping import kinds
from hexembed.estimators.wrapping.frozen_paths import frozen_classes
from hexembed.estimators.wrapping.label_fitting import fit_to_labels
from hexembed.estimators.wrapping.path_fitting import Classes, fit_class_curve, fit_to_paths
from hexembed.estimators.wrapping.scorers import PathScorer, Scorer
from hexembed.io.source import level_of_caller
from hexmodel.errors import InputError, counted
from hexmodel.graph import LabelGraph


class Wrapped(NamedTuple):
    """A fitted classifier, the link from its scores to log-odds, and the distribution that is made of those."""

    scorer: Scorer
    link: Link
    #: None after a fit with no graph and one class a row.
    distribution: Distribution | None


@dataclass(eq=False)
class Wrapping:
    """One fit of a classifier: to all the rows, and a second time to most of them, to calibrate it on the others."""

    estimator: Any
    data: TrainingSet
    folds: Folds
    multiclass: bool
    n_jobs: int | None
    #: Fits a copy of the classifier to some rows. None for a frozen one.
    _fit: Callable[[Rows], Any] | None = field(default=None, init=False)
    #: How long that took for all the rows.
    _seconds: float = field(default=0.0, init=False)
    #: For each fold, the copy and the rows to judge it by.
    _tried: dict[Fold, tuple[Any, Rows] | None] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        _check(self.estimator, self.data, self.multiclass)
        self._training = self.folds.deadline.part(TRAINING_SHARE)

    def fit(self) -> Wrapped:
        """Return the classifier of all the rows, calibrated."""
        estimator = self.estimator
        graph = self.data.layout.graph
        if self.data.is_by_family:
            fit = partial(fit_by_family, estimator, graph=graph, rng=self.folds.rng, deadline=self.folds.deadline)
            odds = self._fitted_by(fit)
            return Wrapped(odds, Link.uniform(len(graph)), OverPaths(odds.ends))
        names = self.data.layout.label_names
        by_label = partial(fit_to_labels, estimator, names=names, n_jobs=self.n_jobs, deadline=self._training)
        if isinstance(estimator, FrozenEstimator):
            classes = frozen_classes(estimator, self.data, multiclass=self.multiclass)
            return self._around_paths(classes) if classes else self._around_labels(by_label(self.data.rows))
        if self.multiclass:
            return self._around_paths(self._fitted_by(partial(fit_to_paths, estimator, graph=graph)))
        return self._around_labels(self._fitted_by(by_label))

    def trial(self, predictor: Any, fold: Fold) -> Trial | None:
        """Return a predictor that has a fold's classifier in place of its own. A frozen one stays as it is."""
        if self._fit is None:
            return Trial(predictor, fold.held)
        if (tried := self._tried_on(fold)) is None:
            return None
        scorer, rows = tried
        if isinstance(scorer, Classes):
            scorer = _over_paths(scorer, predictor.scorer.curve, self.data.layout.graph)
        return Trial(replace(predictor, scorer=scorer), rows)

    def _fitted_by(self, fit: Callable[[Rows], Any]) -> Any:
        started = time.perf_counter()
        fitted = fit(self.data.rows)
        self._fit = fit
        self._seconds = time.perf_counter() - started
        return fitted

    def _around_labels(self, scorer: Scorer) -> Wrapped:
        layout = self.data.layout
        deadline = self.folds.deadline
        if self._training.was_felt:
            warnings.warn(
                f"The time ran out before {type(self.estimator).__name__} was fitted to every label. The rarest labels "
                "keep their commoner value in every row.",
                stacklevel=level_of_caller(),
            )
        has_probabilities = kinds.gives_log_odds(kinds.unwrapped(self.estimator))
        if has_probabilities and not layout.multilabel:
            return Wrapped(scorer, Link.uniform(len(layout.graph)), None)

        tried = self._tried_first()
        judged, rows = tried or (scorer, _distinct(self.data))
        rows = sample_for_curve(rows)
        scored = _without_surprises(replace(rows, X=judged.scores(rows.X)))
        link = Link.uniform(len(layout.graph), 1.0 if has_probabilities else fit_slope(scored, deadline.part(1 / 2)))
        if not layout.multilabel:
            return Wrapped(scorer, link, None)

        rough = replace(scored, X=link(scored.X))
        distribution = fit_distribution(rough, layout.graph, deadline, no_surer=tried is None and has_probabilities)
        if self._fit is None:
            return Wrapped(scorer, link, distribution)
        never_true = ~(self.data.rows.signs > 0).any(axis=0)
        return Wrapped(scorer, link, replace(distribution, curve=distribution.curve.shifted(-SURE * never_true)))

    def _around_paths(self, classes: Classes) -> Wrapped:
        graph = self.data.layout.graph
        tried = self._tried_first()
        if tried is None and classes.has_probabilities:
            curve = Curve.identity(1)
        else:
            judged, rows = tried or (classes, _distinct(self.data))
            curve = fit_class_curve(judged, rows, graph, self.folds.deadline)
        scorer = _over_paths(classes, curve, graph)
        return Wrapped(scorer, Link.uniform(len(graph)), OverPaths(scorer.ends))

    def _tried_first(self) -> tuple[Any, Rows] | None:
        return None if self._fit is None else next(map(self._tried_on, self.folds.holding()), None)

    def _tried_on(self, fold: Fold) -> tuple[Any, Rows] | None:
        """None if the rows are too few for this classifier, or there is less time left than all of them took."""
        assert self._fit is not None
        if fold not in self._tried and self._training.allows(self._seconds):
            rows = fold.new.in_units_of(self.data.rows.weight_unit())
            self._tried[fold] = None
            with suppress(ValueError):
                fitted = self._fit(fold.kept)
                fitted.scores(rows[np.array([0])].X)
                self._tried[fold] = None if self._training.was_felt else (fitted, rows)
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


def _over_paths(classes: Classes, curve: Curve, graph: LabelGraph) -> PathScorer:
    return PathScorer.over(graph, classes.scorer, classes.labels, curve.repeated(len(classes.labels)))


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
