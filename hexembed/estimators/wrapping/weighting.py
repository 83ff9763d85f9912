"""Get `sample_weight` through to a wrapped classifier, however it is nested."""

import inspect
from typing import Any

from sklearn import config_context, get_config
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from hexembed.estimators.wrapping.kinds import THRESHOLDED, is_search, parts
from hexmodel.arrays import Floats
from hexmodel.errors import InputError

#: These pass weights on by metadata routing alone.
_ROUTERS = (ClassifierChain, OneVsRestClassifier, *THRESHOLDED)


def fit_weighted(estimator: Any, X: Any, y: Any, weights: Floats) -> Any:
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
