"""Refuse names as y where scikit-learn's model selection would compare them with our indicators.

Its scorers fail on that, but a search takes the failure for a score of NaN, and keeps its first candidate. Only an
error in `fit` stops it, and `fit` is not told how it will be scored, so this looks at the call that it comes from.
"""

import inspect
from typing import Any

from hexembed.estimators.inputs.targets import are_indicators
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph

_REMEDY = "Pass graph.close(graph.encode(y)) as y"


def refuse_names_in_search(classifier: Any, y: Any, graph: LabelGraph) -> None:
    """Raise if this fit is one of a cross-validation that needs indicators, and y is none."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__") != "sklearn.model_selection._validation":
        frame = frame.f_back
    call = frame.f_locals if frame else {}
    if _last_step(call.get("estimator")) is not classifier or are_indicators(y, graph):
        return
    if call.get("method", "predict") != "predict":
        raise InputError(f"cross_val_predict numbers the names in y in its own way. {_REMEDY}.")
    scorers = getattr(call.get("scorer"), "_scorers", {"": call.get("scorer")}).values()
    metrics = (getattr(scorer, "_score_func", None) for scorer in scorers)
    if any(getattr(metric, "__module__", "").startswith("sklearn.") for metric in metrics):
        raise InputError(
            f"scikit-learn's scorers cannot compare names with the indicators that predict gives. {_REMEDY}, or score "
            "by hexembed.metrics.scorer, such as scorer('exact_match')."
        )


def _last_step(estimator: Any) -> Any:
    return _last_step(estimator.steps[-1][1]) if hasattr(estimator, "steps") else estimator
