"""Refuse names as y where scikit-learn's model selection would compare them with our indicators.

Its scorers fail on that, but a search takes the failure for a score of NaN, and keeps its first candidate. Only an
error in `fit` stops it, and `fit` is not told how it will be scored, so this looks at the call that it comes from.
"""

import inspect
from collections.abc import Mapping
from typing import Any

from hexembed.estimators.inputs.targets import are_indicators
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph

_REMEDY = "Pass y as indicators, such as graph.close(graph.encode(names)) or read_dataset's Y"


def refuse_names_in_search(classifier: Any, y: Any, graph: LabelGraph) -> None:
    """Raise if this fit is one of a cross-validation that needs indicators, and y is none."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__") == "sklearn.model_selection._validation":
            call = frame.f_locals
            if type(_innermost(call.get("estimator"))) is type(classifier) and not are_indicators(y, graph):
                _refuse(call)


def _refuse(call: Mapping[str, Any]) -> None:
    if call.get("method", "predict") != "predict":
        raise InputError(f"cross_val_predict numbers the names in y in its own way. {_REMEDY}.")
    scorers = getattr(call.get("scorer"), "_scorers", {"": call.get("scorer")}).values()
    metrics = (getattr(scorer, "_score_func", None) for scorer in scorers)
    if any(getattr(metric, "__module__", "").startswith("sklearn.") for metric in metrics):
        raise InputError(
            f"scikit-learn's scorers cannot compare names with the indicators that predict gives. {_REMEDY}, or score "
            "by hexembed.metrics.scorer, such as scorer('exact_match')."
        )


def _innermost(estimator: Any) -> Any:
    """What a pipeline or a search passes its predictions on from."""
    if hasattr(estimator, "steps"):
        return _innermost(estimator.steps[-1][1])
    return _innermost(estimator.estimator) if hasattr(estimator, "refit") else estimator
