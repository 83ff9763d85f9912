"""What kind of scikit-learn classifier is being wrapped."""

from collections.abc import Iterator
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import (
    LogisticRegression,
    LogisticRegressionCV,
    Perceptron,
    RidgeClassifier,
    RidgeClassifierCV,
    SGDClassifier,
)
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC
from sklearn.utils import get_tags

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
#: These decide at a threshold of their own, and pass on their `estimator`'s scores unchanged.
THRESHOLDED = (FixedThresholdClassifier, TunedThresholdClassifierCV)


def default_logistic_regression() -> LogisticRegression:
    """Return the one that suits rows of about unit length: C = 10, which scikit-learn 1.10 renamed to alpha = 1 / C."""
    strength = {"alpha": 0.1} if "alpha" in LogisticRegression().get_params() else {"C": 10}
    return LogisticRegression(max_iter=1000, **strength)


def unwrapped(estimator: Any) -> Any:
    """Return the classifier inside a one-vs-rest wrapper, and any other as it is."""
    return estimator.estimator if type(estimator) in PER_LABEL else estimator


def last_step(estimator: Any) -> Any:
    """Return the classifier at the end of a pipeline, and any other as it is."""
    return last_step(estimator.steps[-1][1]) if isinstance(estimator, Pipeline) else estimator


def parts(estimator: Any) -> Iterator[BaseEstimator]:
    """Yield an estimator and all those inside it, some perhaps twice."""
    yield estimator
    for value in estimator.get_params(deep=True).values():
        if isinstance(value, BaseEstimator):
            yield from parts(value)


def is_search(estimator: Any) -> bool:
    """Whether it is a search over settings, which hands its inputs on to its `estimator`."""
    return hasattr(estimator, "param_grid") or hasattr(estimator, "param_distributions")


def is_linear(estimator: Any) -> bool:
    """Whether a classifier, perhaps in a one-vs-rest wrapper, is one of `LINEAR`."""
    return type(unwrapped(estimator)) in LINEAR


def gives_log_odds(estimator: Any) -> bool:
    """Whether it has probabilities. The modified Huber loss has too, but most are exactly 0 and would tie."""
    return hasattr(estimator, "predict_proba") and getattr(estimator, "loss", None) != "modified_huber"


def has_own_threshold(estimator: Any) -> bool:
    """Whether its decisions may differ from the signs of its scores."""
    return any(isinstance(part, THRESHOLDED) for part in parts(estimator))


def needs_matrix(estimator: Any) -> bool:
    """Whether it refuses a single column of targets. The tags of a search do not say so for its `estimator`."""
    last = last_step(estimator)
    return needs_matrix(last.estimator) if is_search(last) else not get_tags(last).target_tags.single_output


def takes_kernel(estimator: Any) -> bool:
    """Whether X has a column for each training row. A frozen classifier's columns are its own training rows."""
    return not isinstance(estimator, FrozenEstimator) and get_tags(unwrapped(estimator)).input_tags.pairwise
