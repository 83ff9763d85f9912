"""What kind of scikit-learn classifier is being wrapped, and how a copy of it is fitted to weighted rows."""

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context, get_config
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
from sklearn.metrics import get_scorer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from hexembed.estimators.inputs.rows import Rows
from hexmodel.arrays import Floats, Ints
from hexmodel.errors import InputError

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

#: These pass weights on by metadata routing alone.
_ROUTERS = (ClassifierChain, OneVsRestClassifier, *THRESHOLDED)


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


def obstacle_to_families(estimator: Any) -> str | None:
    """Say what keeps a classifier from being fitted to each family, if anything does."""
    if not is_linear(estimator):
        return f"estimator={estimator!r}, since it needs a linear one such as LinearSVC()"
    if hasattr(unwrapped(estimator), "cv"):
        return "an estimator that has a cv, for which a family may have too few rows"
    if isinstance(getattr(unwrapped(estimator), "class_weight", None), dict):
        return "an estimator that has a dict as its class_weight"
    return None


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


def kernel_against(X: Any, training_rows: Ints | None) -> Any:
    """Return the columns of a precomputed kernel that belong to some of the training rows, or with None all of X."""
    if training_rows is None:
        return X
    return (X if sparse.issparse(X) else np.asarray(X))[:, training_rows]


def kernel_columns_of(estimator: Any, rows: Rows) -> Ints | None:
    """Return the columns of X that a classifier of a precomputed kernel reads, once it is fitted to these rows."""
    return rows.places if takes_kernel(estimator) else None


def fit_copy(estimator: Any, rows: Rows, y: Any, target: str) -> Any:
    """Fit a copy of a classifier to the features and weights of some rows. `target` is what an error calls y."""
    X = kernel_against(rows.X, kernel_columns_of(estimator, rows))
    try:
        return _fit_weighted(clone(estimator), X, y, rows.weights)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{type(estimator).__name__} could not be fitted to {target}: {error}") from error


def _fit_weighted(estimator: Any, X: Any, y: Any, weights: Floats) -> Any:
    """Fit an estimator that is ours to change. With metadata routing on, the user's requests decide who is weighted."""
    if (weights == 1).all():
        return estimator.fit(X, y)
    parameter = _weight_parameter(estimator)
    user_routes = get_config()["enable_metadata_routing"]
    if not user_routes and not any(isinstance(part, _ROUTERS) for part in parts(estimator)):
        return estimator.fit(X, y, **{parameter: weights})
    if not any(has_fit_parameter(part, "sample_weight") for part in parts(estimator)):
        raise _refusal(estimator)
    with config_context(enable_metadata_routing=True):  # for this thread only
        if not user_routes:
            _request_weights(estimator)
        return estimator.fit(X, y, sample_weight=weights)


def _weight_parameter(estimator: Any) -> str:
    """The argument of `fit` that reaches the final classifier without routing."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_parameter(last)}"
    if is_search(estimator):
        return _weight_parameter(estimator.estimator)
    parameters = inspect.signature(estimator.fit).parameters.values()
    if not any(
        parameter.name == "sample_weight" or parameter.kind is parameter.VAR_KEYWORD for parameter in parameters
    ):
        raise _refusal(estimator)
    return "sample_weight"


def _request_weights(estimator: Any) -> None:
    """Route the weights to the classifiers and scorers, and not to the transformers, as happens without routing."""
    for part in parts(estimator):
        if isinstance(getattr(part, "scoring", None), str):
            part.set_params(scoring=get_scorer(part.scoring).set_score_request(sample_weight=True))
        for method in ("fit", "score"):
            request = getattr(part, f"set_{method}_request", None)
            if request is not None and "sample_weight" in inspect.signature(request).parameters:
                request(sample_weight=is_classifier(part))


def _refusal(estimator: Any) -> InputError:
    return InputError(f"{type(estimator).__name__} takes no sample_weight. Leave it out, or wrap another classifier.")
