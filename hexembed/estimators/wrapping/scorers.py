"""A fitted scikit-learn classifier as one score for each label."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from scipy.special import logit

from hexembed.estimators.probabilities.coherence import on_side
from hexembed.estimators.wrapping.kinds import gives_log_odds
from hexmodel.arrays import Bools, Floats, Ints, Matrix, as_features, count_rows, dense
from hexmodel.errors import InputError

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
    #: Whether `predict` overrules the signs of the scores, as it does with a tuned threshold.
    own_threshold: bool = False
    #: For a precomputed kernel, the training rows that each classifier was fitted to, and so its columns of X.
    kernel_columns: list[Ints] | None = None

    def scores(self, X: Any) -> Floats:
        """Return one score for each row and label, positive where the label is predicted."""
        scores = np.tile(self.constants, (count_rows(X), 1))
        for k, (estimator, columns) in enumerate(zip(self.estimators, self.columns, strict=True)):
            features = X if self.kernel_columns is None else kernel_against(X, self.kernel_columns[k])
            outputs = _outputs(estimator, features, len(columns))
            if self.own_threshold:
                outputs = on_side(outputs, _decisions(estimator, features, len(columns)))
            scores[:, columns] = outputs
        return scores


Scorer: TypeAlias = LinearScorer | FittedScorer


def kernel_against(kernel: Any, training_rows: Ints) -> Matrix:
    """Return the columns of a precomputed kernel that belong to some of the training rows."""
    return (kernel if sparse.issparse(kernel) else np.asarray(kernel))[:, training_rows]


def _outputs(estimator: Any, X: Any, width: int) -> Floats:
    """Log-odds if the classifier has probabilities, else its decision function, else its predictions as ±1."""
    if gives_log_odds(estimator):
        probabilities = np.clip(_true_probabilities(estimator, X, width), 0, 1)
        outputs = np.clip(logit(probabilities), -SURE, SURE)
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


def _decisions(estimator: Any, X: Any, width: int) -> Bools:
    """Its predictions, in the columns of `_outputs`. A single label's column is that of the last class."""
    predicted = dense(estimator.predict(X))
    return predicted == 1 if predicted.ndim == 2 else predicted[:, None] == estimator.classes_[-width:]
