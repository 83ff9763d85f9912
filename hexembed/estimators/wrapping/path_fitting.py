"""Wrap a multiclass classifier, each of whose classes is the deepest label of a path."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.multiclass import OneVsRestClassifier

from hexembed.estimators.deadline import Deadline
from hexembed.estimators.held_out.calibration import Curve, fit_curve, fit_slope
from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.probabilities.coherence import SURE
from hexembed.estimators.wrapping import kinds
from hexembed.estimators.wrapping.scorers import ClassScorer, LinearScorer, kernel_against
from hexembed.estimators.wrapping.weighting import fit_weighted
from hexmodel.arrays import Bools, Floats, Ints, count_rows, dense
from hexmodel.errors import InputError, counted
from hexmodel.graph import LabelGraph, rules_of

#: In place of a row's deepest label, if it has none or several.
NO_PATH = -1


@dataclass(frozen=True, eq=False)
class Classes:
    """A fitted multiclass classifier, and the label of each of its classes."""

    scorer: ClassScorer
    labels: Ints
    #: Whether the scores are the logarithms of its own probabilities, up to a constant for each row.
    has_probabilities: bool

    def scores(self, X: Any) -> Floats:
        """Return one score for each row and class."""
        return self.scorer.scores(X)


@dataclass(frozen=True, eq=False)
class FittedClasses:
    """A multiclass classifier that is kept as it is."""

    estimator: Any
    #: For a precomputed kernel, the training rows that it was fitted to, and so its columns of X.
    kernel_columns: Ints | None = None

    def scores(self, X: Any) -> Floats:
        """Return its log-probabilities, or else its decision function, or else its predictions as ±1."""
        estimator = self.estimator
        X = X if self.kernel_columns is None else kernel_against(X, self.kernel_columns)
        if kinds.gives_log_odds(estimator):
            scores = log_probabilities(estimator.predict_proba(X))
        elif hasattr(estimator, "decision_function"):
            scores = _for_each_class(estimator.decision_function(X).reshape(count_rows(X), -1))
        else:
            scores = 2.0 * (np.reshape(estimator.predict(X), (-1, 1)) == estimator.classes_) - 1
        if scores.shape[1] != len(estimator.classes_) or not np.isfinite(scores).all():
            raise InputError(f"{type(estimator).__name__} must give one finite score for each class, and does not.")
        return scores


@dataclass(frozen=True, eq=False)
class NoChoice:
    """In place of a classifier, if all training rows have the same class."""

    def scores(self, X: Any) -> Floats:
        return np.zeros((count_rows(X), 1))


def log_probabilities(probabilities: Any) -> Floats:
    """Return logarithms that are finite also at 0."""
    return np.log(np.maximum(np.asarray(probabilities, dtype=np.float64), np.exp(-SURE)))


def path_ends(rows: Rows, graph: LabelGraph) -> Ints:
    """Return the label that implies all of a row's true labels, or `NO_PATH`."""
    true = rows.signs > 0
    lengths = rules_of(graph).ancestors.sum(axis=1).astype(np.int32)
    deepest = (true * lengths).argmax(axis=1)
    return np.where(lengths[deepest] == true.sum(axis=1), deepest, NO_PATH)


def _deepest_labels(rows: Rows, graph: LabelGraph) -> tuple[Rows, Ints]:
    """Return the rows whose deepest label is known, and those labels. Refuse a row that has none, or several."""
    ends = path_ends(rows, graph)
    is_empty = ~(rows.signs > 0).any(axis=1)
    if (wrong := (ends == NO_PATH) & (~is_empty | rows.signs.all(axis=1))).any():
        first = int(wrong.argmax())
        raise InputError.at_row(
            first if rows.places is None else rows.places[first],
            f" of Y has {'no label' if is_empty[first] else 'labels on several paths'}, but multiclass=True needs one "
            f"deepest label a row. Leave out such rows ({counted(int(wrong.sum()), 'row')} in all), or that setting.",
        )
    known = ~is_empty & ~_may_go_deeper(rows, ends, graph)
    if not known.any():
        raise InputError("No row's deepest label is known, which multiclass=True needs. Leave that setting out.")
    return rows[known], ends[known]


def fit_to_paths(estimator: Any, rows: Rows, graph: LabelGraph) -> Classes:
    """Fit a copy of a classifier to each row's deepest label. Its classes are column numbers of the graph."""
    rows, y = _deepest_labels(rows, graph)
    if (y == y[0]).all():
        is_linear = kinds.is_linear(estimator)
        scorer = LinearScorer(np.zeros((rows.X.shape[1], 1)), np.zeros(1)) if is_linear else NoChoice()
        return Classes(scorer, y[:1], has_probabilities=True)
    kernel_columns = rows.places if kinds.takes_kernel(estimator) else None
    X = rows.X if kernel_columns is None else kernel_against(rows.X, kernel_columns)
    try:
        fitted = fit_weighted(clone(estimator), X, y, rows.weights)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{type(estimator).__name__} could not be fitted to the deepest labels: {error}") from error
    return classes_of(fitted, fitted.classes_, kernel_columns)


def classes_of(fitted: Any, labels: Ints, kernel_columns: Ints | None = None) -> Classes:
    """Keep a fitted multiclass classifier, as its coefficients if it is linear."""
    if not kinds.is_linear(fitted):
        return Classes(FittedClasses(fitted, kernel_columns), labels, kinds.gives_log_odds(fitted))
    return Classes(linear_classes(fitted), labels, isinstance(fitted, LogisticRegression | LogisticRegressionCV))


def linear_classes(fitted: Any) -> LinearScorer:
    """Return the coefficients of a fitted linear classifier, with a column for each class."""
    parts = fitted.estimators_ if isinstance(fitted, OneVsRestClassifier) else [fitted]
    coef = np.vstack([dense(part.coef_) for part in parts])
    intercept = np.hstack([np.broadcast_to(part.intercept_, len(np.atleast_2d(dense(part.coef_)))) for part in parts])
    return LinearScorer(_for_each_class(coef.T), _for_each_class(intercept[None])[0])


def fit_class_curve(classes: Classes, rows: Rows, graph: LabelGraph, deadline: Deadline) -> Curve:
    """Fit one curve for all classes, which keeps their order, to the rows that have one of them."""
    ends = path_ends(rows, graph)
    is_class = ends[:, None] == classes.labels
    usable = (is_class.sum(axis=1) == 1) & ~_may_go_deeper(rows, ends, graph)
    if not usable.any():
        return Curve.identity(1)
    rows = rows[usable]
    scored = Rows(classes.scores(rows.X), 2 * is_class[usable].astype(np.int8) - 1, rows.weights)
    slope = 1.0 if classes.has_probabilities else fit_slope(scored, deadline.part(1 / 2))
    curve = fit_curve(replace(scored, X=slope * scored.X), np.zeros_like(classes.labels), _over_classes, deadline)
    return replace(curve, knots=curve.knots / slope, slopes=slope * curve.slopes)


def _for_each_class(columns: Floats) -> Floats:
    """A binary classifier has one column, which is by how much the second class is ahead."""
    columns = np.asarray(columns, dtype=np.float64)
    return np.ascontiguousarray(np.hstack([-columns, columns]) / 2 if columns.shape[1] == 1 else columns)


def _may_go_deeper(rows: Rows, ends: Ints, graph: LabelGraph) -> Bools:
    """Whether some label below the end of each row's path is unknown."""
    descendants = rules_of(graph).ancestors.T.tocsr()
    return descendants[ends].multiply(rows.signs == 0).sum(axis=1) > 0


def _over_classes(potentials: Floats) -> tuple[Floats, Floats]:
    return logsumexp(potentials, axis=1), softmax(potentials, axis=1)


# The name that released pickles have for this class.
_NoChoice = NoChoice
