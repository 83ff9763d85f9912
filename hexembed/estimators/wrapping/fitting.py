"""Fit any scikit-learn classifier to the labels, and calibrate it."""

import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator

from hexembed.estimators.by_family.wrapped import fit_by_family
from hexembed.estimators.deadline import TRAINING_SHARE, Deadline
from hexembed.estimators.inputs.held_out import encoded_as_new, novel
from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.inputs.training_set import TrainingSet
from hexembed.estimators.probabilities.calibration import Link, fit_slope, sample_for_link
from hexembed.estimators.probabilities.coherence import SURE
from hexembed.estimators.probabilities.curve import Curve
from hexembed.estimators.probabilities.distributions import Distribution, OverPaths, fit_distribution
from hexembed.estimators.wrapping import kinds
from hexembed.estimators.wrapping.frozen_paths import frozen_classes
from hexembed.estimators.wrapping.label_fitting import fit_to_labels
from hexembed.estimators.wrapping.path_fitting import Classes, fit_class_curve, fit_to_paths
from hexembed.estimators.wrapping.scorers import PathScorer, Scorer
from hexembed.io.source import level_of_caller
from hexmodel.errors import InputError, counted


class Wrapped(NamedTuple):
    """A fitted classifier, the link from its scores to log-odds, and the distribution that is made of those."""

    scorer: Scorer
    link: Link
    #: None after a fit with no graph and one class a row.
    distribution: Distribution | None


def fit_wrapped(
    estimator: Any,
    data: TrainingSet,
    deadline: Deadline,
    *,
    multiclass: bool,
    n_jobs: int | None,
    rng: np.random.Generator,
) -> Wrapped:
    """Fit a classifier to all the rows, and a second time to most of them, to calibrate it on the others."""
    _check(estimator, data, multiclass)
    if data.is_by_family:
        odds = fit_by_family(estimator, data.rows, data.layout.graph, rng, deadline)
        return Wrapped(odds, Link.uniform(len(data.layout.graph)), OverPaths(odds.ends))
    if isinstance(estimator, FrozenEstimator):
        if classes := frozen_classes(estimator, data, multiclass=multiclass):
            return _around_paths(classes, None, data, deadline)
    elif multiclass:
        fit = partial(fit_to_paths, estimator, graph=data.layout.graph)
        training = deadline.part(TRAINING_SHARE)
        started = time.perf_counter()
        return _around_paths(fit(data.rows), _fit_to_most(fit, data, rng, started, training), data, deadline)
    return _around_labels(estimator, data, n_jobs, rng, deadline)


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


def _around_labels(
    estimator: Any, data: TrainingSet, n_jobs: int | None, rng: np.random.Generator, deadline: Deadline
) -> Wrapped:
    graph = data.layout.graph
    training = deadline.part(TRAINING_SHARE)
    fit = partial(fit_to_labels, estimator, names=data.layout.label_names, n_jobs=n_jobs, deadline=training)
    started = time.perf_counter()
    scorer = fit(data.rows)
    if training.was_felt:
        warnings.warn(
            f"The time ran out before {type(estimator).__name__} was fitted to every label. The rarest labels keep "
            "their commoner value in every row.",
            stacklevel=level_of_caller(),
        )
    has_probabilities = kinds.gives_log_odds(kinds.unwrapped(estimator))
    if has_probabilities and not data.layout.multilabel:
        return Wrapped(scorer, Link.uniform(len(graph)), None)

    is_frozen = isinstance(estimator, FrozenEstimator)
    trial = None if is_frozen else _fit_to_most(fit, data, rng, started, training)
    trial_scorer, rows = trial or (scorer, _distinct(data))
    scored = _without_surprises(replace(rows, X=trial_scorer.scores(rows.X)))
    link = Link.uniform(len(graph), 1.0 if has_probabilities else fit_slope(scored, deadline.part(1 / 2)))
    if not data.layout.multilabel:
        return Wrapped(scorer, link, None)

    rough = replace(scored, X=link(scored.X))
    distribution = fit_distribution(rough, graph, deadline, no_surer=trial is None and has_probabilities)
    if is_frozen:
        return Wrapped(scorer, link, distribution)
    never_true = ~(data.rows.signs > 0).any(axis=0)
    return Wrapped(scorer, link, replace(distribution, curve=distribution.curve.shifted(-SURE * never_true)))


def _around_paths(
    classes: Classes, trial: tuple[Classes, Rows] | None, data: TrainingSet, deadline: Deadline
) -> Wrapped:
    graph = data.layout.graph
    if trial is None and classes.has_probabilities:
        curve = Curve.identity(1)
    else:
        curve = fit_class_curve(*(trial or (classes, _distinct(data))), graph, deadline)
    scorer = PathScorer.over(graph, classes.scorer, classes.labels, curve.repeated(len(classes.labels)))
    return Wrapped(scorer, Link.uniform(len(graph)), OverPaths(scorer.ends))


def _fit_to_most(
    fit: Callable[[Rows], Any], data: TrainingSet, rng: np.random.Generator, started: float, deadline: Deadline
) -> tuple[Any, Rows] | None:
    """Return a fit to some rows, and others that it has not seen; or None if the rows are too few for that.

    It is None too unless there is as much time left as the fit to all rows has taken since it `started`.
    """
    folds = data.rows.folds(1, rng) if deadline.allows(time.perf_counter() - started) else []
    if not folds:
        return None
    ((kept, held),) = folds
    held = sample_for_link(encoded_as_new(held.without_twins(), kept))
    held = held[novel(held, kept, deadline)]
    try:
        fitted = fit(kept)
        fitted.scores(held[np.array([0])].X)
    except ValueError:  # too few are left for this classifier
        return None
    return None if deadline.was_felt else (fitted, held.in_units_of(data.rows.weight_unit()))


def _distinct(data: TrainingSet) -> Rows:
    """The rows to calibrate on where none can be held out."""
    return sample_for_link(data.rows.without_twins()).in_units_of(data.rows.weight_unit())


def _without_surprises(scored: Rows) -> Rows:
    """Leave out the rows that contradict a label's constant score, as those do whose label the fit never saw.

    They say nothing of the other scores' scale, and a single one would outweigh many rows.
    """
    is_constant = (np.abs(scored.X) == SURE).all(axis=0) & (scored.X[0] == scored.X).all(axis=0)
    expected = (scored.signs[:, is_constant] * scored.X[:, is_constant] >= 0).all(axis=1)
    return scored[expected] if expected.any() else scored
