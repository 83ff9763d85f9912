"""A fitted classifier as plain values and numeric arrays, so that it can be saved with no pickle."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from hexembed.estimators import CRFClassifier, HexClassifier, InferenceClassifier, NeuralClassifier
from hexembed.estimators.fitted.balls import BallPredictor
from hexembed.estimators.fitted.record import Fitted, Predictor, fitted_of, set_record, settings_of
from hexembed.estimators.wrapping.scorers import is_numeric
from hexembed.io.records import require
from hexembed.saving.contents import Contents
from hexembed.saving.crf import crf_state, restore_crf
from hexembed.saving.layout import layout_state, restore_layout
from hexembed.saving.migrations import Arrays, Record
from hexembed.saving.neural import neural_state, restore_neural
from hexembed.saving.predictors import balls_state, inference_state, restore_balls, restore_inference
from hexembed.saving.settings import restore_settings, settings_state
from hexmodel.errors import InputError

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
    # The label features are among the predictor's arrays.
    settings = {name: value for name, value in fitted.settings.items() if name != "label_features"}
    record = {
        "kind": type(classifier).__name__,
        "settings": settings_state(settings, stand_ins),
        "has_graph": fitted.settings["graph"] is not None,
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
    settings["graph"] = layout.graph if contents.value("has_graph", bool) else None
    classifier = kind(**settings)

    n_labels = len(layout.graph)
    frequencies = contents.array("frequencies", n_labels)
    require(((frequencies >= 0) & (frequencies <= 1)).all(), "frequencies")
    predictor = KINDS[kind].restore(contents, contents.value("n_features", int), n_labels)
    if isinstance(predictor, BallPredictor) and predictor.label_features is not None:
        classifier.label_features = predictor.label_features.as_setting(layout.label_names)
    fitted = Fitted(settings=settings_of(classifier), layout=layout, frequencies=frequencies, predictor=predictor)
    set_record(classifier, fitted)
    return classifier
