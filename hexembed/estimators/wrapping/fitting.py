"""Fit any scikit-learn classifier to all the labels."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags
from sklearn.utils.parallel import Parallel, delayed

from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.inputs.training_set import TrainingSet
from hexembed.estimators.probabilities.calibration import Link, fit_slope
from hexembed.estimators.wrapping import kinds
from hexembed.estimators.wrapping.scorers import SURE, FittedScorer, LinearScorer, Scorer, kernel_against
from hexembed.estimators.wrapping.weighting import fit_weighted
from hexmodel.arrays import Ints
from hexmodel.errors import InputError, counted


def fit_wrapped(estimator: Any, data: TrainingSet, n_jobs: int | None, rng: np.random.Generator) -> tuple[Scorer, Link]:
    """Fit a classifier, and the link from its scores to log-odds.

    One that has no probabilities of its own is fitted a second time, to find their scale on held-out rows.
    """
    if not isinstance(estimator, BaseEstimator) or not is_classifier(estimator):
        raise InputError(f"estimator must be a scikit-learn classifier, such as LinearSVC(); got {estimator!r}.")
    if kinds.takes_kernel(estimator) and data.layout.n_features != data.n_given:
        raise InputError(
            f"{type(estimator).__name__} takes a precomputed kernel, so X must have a column for each of its "
            f"{counted(data.n_given, 'row')}; got {data.layout.n_features}."
        )
    if n_jobs is None and type(estimator) in kinds.PER_LABEL:
        n_jobs = estimator.n_jobs
    rows = data.rows
    names = data.layout.label_names
    scorer = _fit_scorer(estimator, rows, names, n_jobs)
    if kinds.gives_log_odds(kinds.unwrapped(estimator)):
        return scorer, Link.uniform(len(names))
    try:
        ((kept, held),) = rows.folds(1, rng)
        scored = _scored(_fit_scorer(estimator, kept, names, n_jobs), held)
    except ValueError:  # too few rows to hold some out, or too few are left for this classifier
        scored = _scored(scorer, rows)
    return scorer, Link.uniform(len(names), fit_slope(scored.in_units_of(rows.weight_unit())))


def _scored(scorer: Scorer, rows: Rows) -> Rows:
    """The distinct rows, with their scores as features."""
    rows = rows.without_twins()
    return replace(rows, X=scorer.scores(rows.X))


def _fit_scorer(estimator: Any, rows: Rows, names: list[Any], n_jobs: int | None) -> Scorer:
    ever_true = (rows.signs > 0).any(axis=0)
    ever_false = (rows.signs < 0).any(axis=0)
    constants = np.where(ever_true, SURE, -SURE)
    own_threshold = kinds.has_own_threshold(estimator)
    if isinstance(estimator, FrozenEstimator):
        return FittedScorer([estimator], [_frozen_columns(estimator, rows, names)], constants, own_threshold)

    groups = _column_groups(estimator, rows, varying=np.flatnonzero(ever_true & ever_false))
    tasks = (
        delayed(_fit_group)(kinds.unwrapped(estimator), replace(rows, signs=rows.signs[:, group]), names[group[0]])
        for group in groups
    )
    results = Parallel(n_jobs)(tasks)
    fitted = [one for one, _ in results]
    if not kinds.is_linear(estimator):
        kernel_columns = [places for _, places in results] if kinds.takes_kernel(estimator) else None
        return FittedScorer(fitted, groups, constants, own_threshold, kernel_columns)
    coef = np.zeros((rows.X.shape[1], len(names)))
    for one, columns in zip(fitted, groups, strict=True):
        coef[:, columns] = one.coef_.reshape(len(columns), -1).T
        constants[columns] = one.intercept_
    return LinearScorer(coef, constants)


def _frozen_columns(estimator: Any, rows: Rows, names: list[Any]) -> Ints:
    """The label of each of a fitted classifier's outputs: by name if its classes are labels, and otherwise in order."""
    in_order = np.arange(len(names))
    is_multiclass = len(names) > 1 and np.ndim(estimator.predict(rows[np.array([0])].X)) == 1
    classes = np.asarray(getattr(estimator, "classes_", ())).tolist() if is_multiclass else []
    column = {name: k for k, name in enumerate(names)}
    if set(classes) == column.keys():
        return np.array([column[name] for name in classes])
    if column.keys().isdisjoint(classes) or classes == in_order.tolist():
        return in_order
    odd = next(name for name in (*classes, *names) if (name in column) != (name in classes))
    raise InputError(
        f"The classes of the frozen classifier must be exactly the labels, but {odd!r} is only "
        f"{'a label' if odd in column else 'a class'}. Fit it to an indicator matrix whose columns follow graph.labels."
    )


def _column_groups(estimator: Any, rows: Rows, varying: Ints) -> list[Ints]:
    """One group of labels if the classifier can take them together, which it cannot where some are unknown."""
    one_each = list(varying[:, None])
    if type(estimator) in kinds.PER_LABEL:
        return one_each
    last = kinds.last_step(estimator)
    all_known = rows.signs.all()
    if not all_known and kinds.needs_matrix(last):
        raise InputError(
            f"Y has unknown (NaN) entries, which {type(last).__name__} cannot leave out. "
            "Drop those rows, or wrap a classifier that can be fitted to one label at a time."
        )
    if not all_known or len(varying) < 2:
        return one_each
    tags = get_tags(last)
    if tags.classifier_tags.multi_label:
        return [np.arange(rows.signs.shape[1])]
    if tags.target_tags.multi_output or kinds.needs_matrix(last):
        return [varying]  # it is made of binary classifiers, which refuse a constant label
    return one_each


def _fit_group(estimator: Any, rows: Rows, first_label: Any) -> tuple[Any, Any]:
    """Fit a copy of the classifier to the rows in which its labels are known. Return it, and those rows' places."""
    rows = rows[rows.signs.all(axis=1)]
    X = rows.X if rows.places is None or not kinds.takes_kernel(estimator) else kernel_against(rows.X, rows.places)
    y = (rows.signs > 0).astype(np.int64)
    if y.shape[1] > 1 or kinds.needs_matrix(estimator):
        return fit_weighted(clone(estimator), X, y, rows.weights), rows.places
    try:
        return fit_weighted(clone(estimator), X, y.ravel(), rows.weights), rows.places
    except InputError:
        raise
    except ValueError as error:
        raise InputError(
            f"{type(estimator).__name__} could not be fitted to label {first_label!r}, which is true in {y.sum():,} of "
            f"{counted(len(y), 'row')}: {error}"
        ) from error
