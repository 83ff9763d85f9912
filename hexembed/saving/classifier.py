"""A fitted classifier as plain values and numeric arrays, so that it can be saved with no pickle."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hexembed.decisions.beliefs import Decision, as_threshold, check_cutoffs
from hexembed.estimators import CRFClassifier, HexClassifier, InferenceClassifier, NeuralClassifier
from hexembed.estimators.fitted.balls import BallPredictor
from hexembed.estimators.fitted.record import Fitted, Predictor, fitted_of, set_record, settings_of
from hexembed.estimators.wrapping.scorers import is_numeric
from hexembed.io.records import as_record, require
from hexembed.saving.contents import Contents
from hexembed.saving.crf import crf_state, restore_crf
from hexembed.saving.layout import layout_state, restore_layout
from hexembed.saving.migrations import Arrays, Record
from hexembed.saving.neural import neural_state, restore_neural
from hexembed.saving.predictors import balls_state, inference_state, restore_balls, restore_inference
from hexembed.saving.settings import restore_settings, settings_state
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph

Classifier: TypeAlias = HexClassifier | InferenceClassifier | CRFClassifier | NeuralClassifier


class _Codec(NamedTuple):
    """How the predictor of one kind of classifier is written, and read for so many features and labels."""

    state: Callable[[Any], tuple[Record, Arrays]]
    restore: Callable[[Contents, int, int], Predictor]


#: The classifiers that can be saved. A file names one by its class.
KINDS: dict[type, _Codec] = {
    HexClassifier: _Codec(balls_state, restore_balls),
    InferenceClassifier: _Codec(inference_state, restore_inference),
    CRFClassifier: _Codec(crf_state, restore_crf),
    NeuralClassifier: _Codec(neural_state, restore_neural),
}


def classifier_state(classifier: Classifier) -> tuple[Record, Arrays]:
    """Return what `restore_classifier` needs: values fit for JSON, and numeric arrays by name.

    Raises
    ------
    InputError
        If the classifier wraps an estimator that is not linear.
    """
    fitted = fitted_of(classifier)
    if not is_numeric(fitted.predictor.scorer):
        raise InputError(
            f"A wrapped {type(fitted.settings['estimator']).__name__} cannot be saved without pickle; only linear "
            "classifiers such as LinearSVC and LogisticRegression can. Use joblib.dump(model, path) for it."
        )
    layout, layout_arrays = layout_state(fitted.layout)
    learnt, learnt_arrays = KINDS[type(classifier)].state(fitted.predictor)
    # What only an object can express is saved as its name, so that fitting the loaded model asks for it again.
    stand_ins = learnt.get("method", {}) | {"estimator": type(fitted.settings.get("estimator")).__name__}
    stand_ins["decision"] = (decision := _decision_state(fitted.decision))["threshold"]
    # The label features are among the predictor's arrays.
    settings = {name: value for name, value in fitted.settings.items() if name != "label_features"}
    # A pickle of release 0.1.0 lacks these, and has those of its class.
    for name in sorted({"decision", "exactly_one"} & classifier.get_params(deep=False).keys()):
        settings.setdefault(name, getattr(type(classifier), name))
    record = {
        "kind": type(classifier).__name__,
        "settings": settings_state(dict(sorted(settings.items())), stand_ins),
        "has_graph": fitted.settings["graph"] is not None,
        "decision": decision,
        **layout,
        **learnt,
    }
    return record, layout_arrays | {"frequencies": fitted.frequencies} | learnt_arrays


def restore_classifier(record: Record, arrays: Arrays) -> Classifier:
    """Check what `classifier_state` returned, and rebuild the classifier. It does not run `verify`.

    Raises
    ------
    InputError
        If anything is missing, or has the wrong type or shape.
    """
    try:
        return _restored(Contents(record, arrays))
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"The record of the classifier is damaged: {cause}. Save the model again.") from None


def _restored(contents: Contents) -> Classifier:
    kind = {kind.__name__: kind for kind in KINDS}[contents.value("kind", str)]
    layout = restore_layout(contents)
    settings = restore_settings(contents.value("settings", dict))
    given = LabelGraph(layout.graph.labels, implies=layout.graph.implies) if layout.has_found_rules else layout.graph
    settings["graph"] = given if contents.value("has_graph", bool) else None
    classifier = kind(**settings)

    n_labels = len(layout.graph)
    frequencies = contents.array("frequencies", n_labels)
    require(((frequencies >= 0) & (frequencies <= 1)).all(), "frequencies")
    predictor = KINDS[kind].restore(contents, contents.value("n_features", int), n_labels)
    if isinstance(predictor, BallPredictor) and predictor.label_features is not None:
        classifier.label_features = predictor.label_features.as_setting(layout.label_names)
    fitted = Fitted(
        settings=settings_of(classifier),
        layout=layout,
        frequencies=frequencies,
        predictor=predictor,
        decision=_decision(contents.part("decision"), layout.graph),
    )
    set_record(classifier, fitted)
    return classifier


def _decision_state(decision: Decision) -> Record:
    return as_record(decision) | {"threshold": np.asarray(decision.threshold).tolist()}


def _decision(contents: Contents, graph: LabelGraph) -> Decision:
    threshold = contents.value("threshold", int | float | list | None)
    back_off = contents.value("back_off", int | float | None)
    check_cutoffs(None, back_off)
    return Decision(
        threshold=None if threshold is None else as_threshold(threshold, graph, "threshold"),
        never_blank=contents.value("never_blank", bool),
        back_off=back_off,
    )
