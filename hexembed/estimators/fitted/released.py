"""Build the record for a pickle of release 0.1.0, whose classifiers kept what they learnt in loose attributes."""

from typing import Any

import numpy as np

from hexembed.estimators.fitted.balls import BallPredictor, Method
from hexembed.estimators.fitted.inference import InferencePredictor
from hexembed.estimators.fitted.record import Fitted
from hexembed.estimators.inputs.training_set import Layout
from hexmodel.constraints import PaperConstraints

#: All that a fit could set there, also one that failed halfway. Only one that succeeded set ``link_``.
LOOSE_ATTRIBUTES = (
    "n_features_in_",
    "feature_names_in_",
    "graph_",
    "classes_",
    "multilabel_",
    "label_frequencies_",
    "estimator_",
    "link_",
    "solution_",
    "model_",
    "regularization_",
    "stretch_",
    "_pivot",
    "_trusted",
)


def released_record(state: dict[str, Any], settings: dict[str, Any]) -> Fitted:
    """Return the record of a fitted classifier whose ``__dict__`` was `state`."""
    layout = Layout(
        n_features=state.get("n_features_in_"),
        feature_names=state.get("feature_names_in_"),
        graph=state["graph_"],
        classes=state["classes_"],
        multilabel=state["multilabel_"],
    )
    predictor = _balls(state) if "solution_" in state else InferencePredictor(state["estimator_"], state["link_"])
    return Fitted(settings=settings, layout=layout, frequencies=state["label_frequencies_"], predictor=predictor)


def _balls(state: dict[str, Any]) -> BallPredictor:
    return BallPredictor(
        method=_method(state),
        solution=state["solution_"],
        regularization=state["regularization_"],
        model=state["model_"],
        stretch=state["stretch_"],
        pivot=state["_pivot"],
        link=state["link_"],
        scorer=state["estimator_"],
        trusted=state.get("_trusted", np.zeros(len(state["graph_"]), dtype=bool)),
    )


def _method(state: dict[str, Any]) -> Method:
    """What the release read from the settings whenever it needed it."""
    constrained = state["solution_"].constrained
    family = PaperConstraints() if state["constraints"] == "paper" else state["constraints"]
    name = "paper" if isinstance(family, PaperConstraints) else "tangent"
    wraps = "a classifier" if state["estimator"] is None else type(state["estimator"]).__name__
    return Method(
        loss=state["loss"],
        constraints=name if constrained else None,
        margin=getattr(family, "margin", 0.0) if constrained else 0.0,
        by_inference=state["loss"] == "structured_hinge" and not constrained,
        wraps=None if state["estimator_"] is None else wraps,
    )
