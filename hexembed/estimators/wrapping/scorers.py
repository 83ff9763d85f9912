"""Fit any scikit-learn classifier to all the labels, and read one score for each."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from scipy.special import logit
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import (
    LogisticRegression,
    LogisticRegressionCV,
    Perceptron,
    RidgeClassifier,
    RidgeClassifierCV,
    SGDClassifier,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC
from sklearn.utils import get_tags
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

from hexembed.estimators.probabilities.calibration import Link, fit_slope
from hexembed.estimators.rows import Rows
from hexmodel.arrays import Floats, Ints, as_features, dense
from hexmodel.errors import InputError, counted
from hexmodel.graph import LabelGraph
from hexmodel.rows.targets import Label

#: These are kept as their coefficients.
LINEAR = (
    LinearSVC,
    LogisticRegression,
    LogisticRegressionCV,
    Perceptron,
    RidgeClassifier,
    RidgeClassifierCV,
    SGDClassifier,
)
#: These only fit their `estimator` to each label, which is done here in their place.
PER_LABEL = (OneVsRestClassifier, MultiOutputClassifier)
#: The log-odds of a certainty: of a probability of 1, or a label that is true in every training row.
SURE = 35.0


@dataclass(frozen=True, eq=False)
class LinearScorer:
    """Linear classifiers as one matrix of shape (n_features, n_labels), and their intercepts."""

    coef: Floats
    intercept: Floats

    def scores(self, X: Any) -> Floats:
        """Return one score for each row and label, positive where the label is predicted."""
        with np.errstate(over="ignore", invalid="ignore"):
            scores = as_features(X) @ self.coef + self.intercept
        return scores if np.isfinite(scores).all() else np.nan_to_num(scores, nan=-SURE)


@dataclass(frozen=True, eq=False)
class FittedScorer:
    """Fitted classifiers, the columns that each predicts, and the scores of the labels that none does."""

    estimators: list[Any]
    columns: list[Ints]
    constants: Floats

    def scores(self, X: Any) -> Floats:
        """Return one score for each row and label, positive where the label is predicted."""
        scores = np.tile(self.constants, (X.shape[0] if hasattr(X, "shape") else len(X), 1))
        for estimator, columns in zip(self.estimators, self.columns, strict=True):
            scores[:, columns] = _outputs(estimator, X, len(columns))
        return scores


Scorer: TypeAlias = LinearScorer | FittedScorer


def is_linear(estimator: Any) -> bool:
    """Whether a classifier, perhaps in a one-vs-rest wrapper, is one of `LINEAR`."""
    return type(_unwrapped(estimator)) in LINEAR


def fit_wrapped(
    estimator: Any, rows: Rows, graph: LabelGraph, n_jobs: int | None, rng: np.random.Generator
) -> tuple[Scorer, Link]:
    """Fit a classifier, and the link from its scores to log-odds.

    One that has no probabilities of its own is fitted a second time, to find their scale on held-out rows.
    """
    if not isinstance(estimator, BaseEstimator) or not is_classifier(estimator):
        raise InputError(f"estimator must be a scikit-learn classifier, such as LinearSVC(); got {estimator!r}.")
    n_jobs = estimator.n_jobs if n_jobs is None and type(estimator) in PER_LABEL else n_jobs
    scorer = _fit_scorer(estimator, rows, graph, n_jobs)
    if _gives_log_odds(_unwrapped(estimator)):
        return scorer, Link.uniform(len(graph))
    try:
        ((kept, held),) = rows.folds(1, rng)
        scored = replace(held, X=_fit_scorer(estimator, kept, graph, n_jobs).scores(held.X))
    except ValueError:  # too few rows to hold some out, or too few are left for this classifier
        scored = replace(rows, X=scorer.scores(rows.X))
    return scorer, Link.uniform(len(graph), fit_slope(scored))


def _unwrapped(estimator: Any) -> Any:
    return estimator.estimator if type(estimator) in PER_LABEL else estimator


def _last_step(estimator: Any) -> Any:
    return _last_step(estimator.steps[-1][1]) if isinstance(estimator, Pipeline) else estimator


def _gives_log_odds(estimator: Any) -> bool:
    """The modified Huber loss has probabilities too, but most are exactly 0 and would tie."""
    return hasattr(estimator, "predict_proba") and getattr(estimator, "loss", None) != "modified_huber"


def _fit_scorer(estimator: Any, rows: Rows, graph: LabelGraph, n_jobs: int | None) -> Scorer:
    true, false = (rows.signs > 0).any(axis=0), (rows.signs < 0).any(axis=0)
    constants, varying = np.where(true, SURE, -SURE), np.flatnonzero(true & false)
    if isinstance(estimator, FrozenEstimator):
        return FittedScorer([estimator], [np.arange(len(graph))], constants)
    groups = _column_groups(estimator, rows, varying)
    fitted = Parallel(n_jobs)(
        delayed(_fit_one)(_unwrapped(estimator), replace(rows, signs=rows.signs[:, group]), graph.labels[group[0]])
        for group in groups
    )
    if not is_linear(estimator):
        return FittedScorer(fitted, groups, constants)
    coef = np.zeros((rows.X.shape[1], len(constants)))
    for one, columns in zip(fitted, groups, strict=True):
        coef[:, columns], constants[columns] = one.coef_.reshape(len(columns), -1).T, one.intercept_
    return LinearScorer(coef, constants)


def _column_groups(estimator: Any, rows: Rows, varying: Ints) -> list[Ints]:
    """One group of labels if the classifier can take them together, which it cannot where some are unknown."""
    last = _last_step(estimator)
    tags = get_tags(last)
    if not rows.signs.all() and type(estimator) not in PER_LABEL and not tags.target_tags.single_output:
        raise InputError(
            f"Y has unknown (NaN) entries, which {type(last).__name__} cannot leave out. "
            "Drop those rows, or wrap a classifier that can be fitted to one label at a time."
        )
    if type(estimator) not in PER_LABEL and rows.signs.all() and len(varying) > 1:
        if tags.classifier_tags.multi_label:
            return [np.arange(rows.signs.shape[1])]
        if tags.target_tags.multi_output:  # made of binary classifiers, which refuse a constant label
            return [varying]
    return list(varying[:, None])


def _fit_one(estimator: Any, rows: Rows, label: Label) -> Any:
    """Fit a copy of the classifier to one label's known rows, or to several labels that are all known."""
    rows = rows[np.count_nonzero(rows.signs, axis=1) == rows.signs.shape[1]]
    y, options = (rows.signs > 0).astype(np.int64), {}
    if (rows.weights != 1).any():
        options[_weight_name(estimator)] = rows.weights
    if y.shape[1] > 1 or not get_tags(_last_step(estimator)).target_tags.single_output:
        return clone(estimator).fit(rows.X, y, **options)
    try:
        return clone(estimator).fit(rows.X, y.ravel(), **options)
    except ValueError as error:
        raise InputError(
            f"{type(estimator).__name__} could not be fitted to label {label!r}, which is true in {y.sum():,} of "
            f"{counted(len(y), 'row')}: {error}"
        ) from error


def _weight_name(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_name(last)}"
    if not any(has_fit_parameter(estimator, name) for name in ("sample_weight", "params", "fit_params")):
        raise InputError(
            f"{type(estimator).__name__} takes no sample_weight. Leave it out, or wrap another classifier."
        )
    return "sample_weight"


def _outputs(estimator: Any, X: Any, width: int) -> Floats:
    """Log-odds if the classifier has probabilities, else its decision function, else its predictions as ±1."""
    if _gives_log_odds(estimator):
        outputs = np.clip(logit(np.clip(_true_probabilities(estimator, X, width), 0, 1)), -SURE, SURE)
    elif hasattr(estimator, "decision_function"):
        outputs = estimator.decision_function(X)
    else:
        outputs = 2.0 * dense(estimator.predict(X)) - 1
    outputs = outputs.reshape(len(outputs), -1)
    if outputs.shape[1] != width or not np.isfinite(outputs).all():
        raise InputError(
            f"{type(estimator).__name__} must give {width} finite scores a row, one for each label, and does not. "
            "If it is frozen, fit it to an indicator matrix whose columns follow graph.labels."
        )
    return outputs


def _true_probabilities(estimator: Any, X: Any, width: int) -> Floats:
    found = estimator.predict_proba(X)
    if isinstance(found, list):  # one array for each label, with a column for each value that it took
        pairs = zip(found, estimator.classes_, strict=True)
        found = np.column_stack([columns @ (np.asarray(values) == 1) for columns, values in pairs])
    return np.asarray(found[:, -1] if width == 1 else found, dtype=np.float64)
