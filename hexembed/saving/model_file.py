"""Write a model to a file and read it back, and prove its guarantee both times."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from sklearn import pipeline

from hexembed import __version__
from hexembed.data.schema import Schema
from hexembed.estimators import CRFClassifier, HexClassifier, InferenceClassifier, NeuralClassifier
from hexembed.estimators.fitted.predictors import BallPredictor, CRFPredictor, balls_of, stretched
from hexembed.estimators.fitted.record import Fitted, fitted_of, set_record, settings_of
from hexembed.estimators.fitted.scorers import is_numeric
from hexembed.estimators.neural.network import balls_behind_network
from hexembed.estimators.pipeline import Pipeline
from hexembed.features.encoder import FeatureEncoder, checked_settings, encoding_of, fitted_encoder, reader_of
from hexembed.io.records import require
from hexembed.saving.checks import check_encoding, check_fitted, check_type
from hexembed.saving.codec import ESTIMATORS, FORMAT_VERSION, PREDICTORS, WRAPPED, Arrays, decode, encode
from hexembed.saving.container import read_container, widened, write_container
from hexembed.saving.released import LAST_FLAT_VERSION, released_contents
from hexmodel.arrays import frozen
from hexmodel.balls.proof import Proof, verify
from hexmodel.constraints import PaperConstraints, TangentConstraints
from hexmodel.errors import InputError
from hexmodel.files import FilePath
from hexmodel.graph import LabelGraph
from hexmodel.margins import Margins
from hexmodel.solution import Progress, without_multipliers
from hexmodel.text import placed

Classifier: TypeAlias = HexClassifier | InferenceClassifier | CRFClassifier | NeuralClassifier
Model: TypeAlias = Classifier | pipeline.Pipeline

#: What a record of the wrong form raises somewhere in being read.
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


def save(model: Model, path: FilePath) -> None:
    """Write a fitted model, with its graph, settings, preprocessing and certificate. The file holds no pickle.

    The file appears whole or not at all, so a save that fails leaves an older file as it was.

    Parameters
    ----------
    model : HexClassifier, CRFClassifier, InferenceClassifier, NeuralClassifier or Pipeline
        A classifier alone, or behind a `FeatureEncoder`. It may wrap a linear classifier. If the model has the
        attribute ``schema_``, set to that of the training `Dataset`, later files are read as that one was.
    path : str or path-like

    Raises
    ------
    InputError
        If the model is not fitted or has other parts, for which there is joblib, or the path cannot be written.

    Examples
    --------
    >>> save(pipeline, "shop.model")  # doctest: +SKIP
    >>> load("shop.model").predict(X)  # doctest: +SKIP
    """
    arrays: Arrays = {}
    record = encode(_contents(model), arrays)
    place = "The model cannot be saved"
    _require_proof(
        _read(FORMAT_VERSION, record, {name: widened(array) for name, array in arrays.items()}, place), place
    )
    write_container(path, record, arrays)


def load(path: FilePath) -> Model:
    """Read what `save` wrote: a pipeline or a bare classifier, which predicts exactly as the saved one did.

    No code in the file is run. Unless the model was trained without constraints, `verify` proves it again.

    Raises
    ------
    InputError
        If the file is cut short, altered or of a newer format, or the proof fails.
    """
    model = load_unproved(path)
    _require_proof(model, str(path))
    return model


def load_unproved(path: FilePath) -> Model:
    """Read and check a file, and leave the proof to the caller."""
    return _read(*read_container(path), str(path))


def classifier_of(model: Model) -> Any:
    """Return a pipeline's last step, or the classifier itself."""
    return model[-1] if isinstance(model, pipeline.Pipeline) else model


def prove(model: Model) -> Proof | None:
    """Verify a fitted model at the margin of its constraints, or return None if it has no constraints."""
    classifier = classifier_of(model)
    if (behind := balls_behind_network(classifier)) is not None:
        return verify(behind, classifier.graph_)
    balls = balls_of(classifier)
    return None if balls is None else balls.proof(classifier.graph_)


def _require_proof(model: Model, place: str) -> None:
    proof = prove(model)
    if proof is not None and not proof:
        raise InputError(placed(f"Its rules are {proof}. It was changed after training, so fit it again.", place))


def _contents(model: Any) -> dict[str, Any]:
    """All that a file holds of a model, or an error that says why it cannot be saved."""
    steps = model.steps if type(model) in (pipeline.Pipeline, Pipeline) else []
    parts = [part for _, part in steps] or [model]
    *encoders, classifier = parts
    if type(classifier) not in PREDICTORS or list(map(type, encoders)) not in ([], [FeatureEncoder]):
        raise InputError(
            "save takes one of hexembed's classifiers, alone or in a pipeline behind a FeatureEncoder; got "
            f"{' and '.join(type(part).__name__ for part in parts)}. Use joblib.dump for any other model."
        )
    if not all(part.__sklearn_is_fitted__() for part in parts):
        raise InputError("The model is not fitted. Call fit before save.")
    schema = getattr(model, "schema_", getattr(classifier, "schema_", None))
    if not isinstance(schema, Schema | None):
        raise InputError(f"schema_ must be the schema of the training Dataset; got {type(schema).__name__}.")
    return {
        "written_by": __version__,
        "steps": tuple(name for name, _ in steps) or None,
        "classifier": {
            "kind": type(classifier).__name__,
            "labels": classifier.graph_.labels,
            "fitted": _savable(fitted_of(classifier)),
        },
        "encoder": _encoder_contents(encoders[0]) if encoders else None,
        "schema": schema,
    }


def _encoder_contents(encoder: FeatureEncoder) -> dict[str, Any]:
    ngram_range, min_df = checked_settings(encoder.ngram_range, encoder.min_df)
    reader = reader_of(encoder)
    return {
        "names": tuple(map(str, getattr(encoder, "feature_names_in_", ()))),
        "settings": {
            "ngram_range": ngram_range,
            "min_df": min_df,
            "text_model": reader.name,
            "text_prompt": reader.prompt,
        },
        "encoding": encoding_of(encoder),
    }


def _savable(fitted: Fitted) -> Fitted:
    """A classifier's record without what only a pickle can hold, and without what `_classifier` works out again."""
    predictor = fitted.predictor
    wrapped = type(fitted.settings.get("estimator")).__name__
    if not is_numeric(predictor.scorer):
        raise InputError(
            f"A wrapped {wrapped} cannot be saved without pickle; only linear classifiers such as LinearSVC and "
            "LogisticRegression can. Use joblib.dump(model, path) for it."
        )
    # What only an object can express is saved as its name, so that fitting the loaded model asks for it again.
    stand_ins = {"estimator": wrapped, "decision": np.asarray(fitted.decision.threshold).tolist()}
    if isinstance(predictor, BallPredictor):
        stand_ins |= {"loss": predictor.method.loss, "constraints": predictor.method.constraints}
        predictor = _unstretched(predictor)
    if isinstance(predictor, BallPredictor | CRFPredictor):
        solution: Any = replace(predictor.solution, history=tuple(map(_finite, predictor.solution.history)))
        predictor = replace(predictor, solution=solution)
    settings = {name: value for name, value in sorted(fitted.settings.items()) if name != "label_features"}
    layout = fitted.layout
    if layout.feature_names is not None:  # a user may have assigned a list
        layout = replace(layout, feature_names=np.asarray(layout.feature_names, dtype=object))
    if layout.classes.dtype.kind == "u" and layout.classes.max() >= 2**63:
        raise InputError(f"The class {layout.classes.max()} is too large for a file. Use joblib.dump, or names.")
    return replace(fitted, settings=_plain_settings(settings, stand_ins), layout=layout, predictor=predictor)


def _unstretched(balls: BallPredictor) -> BallPredictor:
    """The model that predicts follows from the solution's and the stretch, so a file holds only the solution's."""
    expected = stretched(balls.solution.model, balls.pivot, balls.stretch)
    names = ("U", "offset", "centers", "gamma")
    if not all(np.array_equal(getattr(balls.model, name), getattr(expected, name)) for name in names):
        raise InputError(
            "model_ is no longer solution_.model stretched by stretch_, so the file would predict otherwise. "
            "Assign them so that they agree, or use joblib.dump."
        )
    return replace(balls, model=balls.solution.model, solution=without_multipliers(balls.solution))


def _finite(progress: Progress) -> Progress:
    """A solver's early rounds may have no bound or gap yet, and JSON has no infinity."""
    numbers = {name: float(np.nan_to_num(value)) for name, value in vars(progress).items() if isinstance(value, float)}
    return replace(progress, model=None, **numbers)  # type: ignore[arg-type]


class _NotPlain(Exception):
    """Only an object can express this value."""


def _plain_settings(settings: Mapping[str, Any], stand_ins: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that a file can hold. Each other one gets its stand-in, or is left out."""
    kept = {}
    for name, value in settings.items():
        try:
            kept[name] = _plain(value)
        except _NotPlain:
            if name in stand_ins:
                kept[name] = stand_ins[name]
    return kept


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, str | int | LabelGraph | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if type(value) in (PaperConstraints, TangentConstraints, Margins):
        return value
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if type(value) in WRAPPED:
        return type(value)(**_plain_settings(value.get_params(deep=False), stand_ins={}))
    raise _NotPlain


def _read(version: int, record: dict[str, Any], arrays: Arrays, place: str) -> Model:
    """Check a file's record, and rebuild the model. It does not run `verify`."""
    try:
        contents = decode(record, arrays) if version > LAST_FLAT_VERSION else released_contents(version, record, arrays)
        parts = [_classifier(**contents["classifier"])]
        if contents["encoder"] is not None:
            parts.insert(0, _encoder(**contents["encoder"]))
        check_type(contents["steps"], tuple[str, ...] | None, "steps")
        schema = None if contents["schema"] is None else Schema.from_dict(contents["schema"].to_dict())
    except _DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(placed(f"The record of the model is damaged: {cause}. Save the model again.", place)) from None
    try:
        return _assembled(contents["steps"], parts, schema)
    except InputError as error:
        raise InputError(placed(str(error), place)) from None


def _classifier(kind: str, labels: tuple[Any, ...], fitted: Fitted) -> Any:
    check_fitted(fitted)
    require(labels == fitted.layout.graph.labels, "labels")
    predictor = fitted.predictor
    require(type(predictor) is PREDICTORS[ESTIMATORS[kind]], "predictor")
    classifier = ESTIMATORS[kind](**fitted.settings)
    if isinstance(predictor, BallPredictor):
        if (psi := predictor.label_features) is not None:
            psi = replace(psi, values=frozen(psi.values.copy()))
            classifier.label_features = psi.as_setting(fitted.layout.label_names)
        model = stretched(predictor.solution.model, predictor.pivot, predictor.stretch)
        predictor = replace(predictor, model=model, label_features=psi)
    set_record(classifier, replace(fitted, settings=settings_of(classifier), predictor=predictor))
    return classifier


def _encoder(names: tuple[str, ...], settings: dict[str, Any], encoding: Any) -> FeatureEncoder:
    """A text model is not opened until there is a row to encode."""
    check_encoding(encoding, names)
    encoder = fitted_encoder(encoding, names, **settings)
    checked_settings(encoder.ngram_range, encoder.min_df)
    reader_of(encoder)
    return encoder


def _assembled(names: tuple[str, ...] | None, parts: list[Any], schema: Schema | None) -> Model:
    """Put the parts together, if they fit."""
    *encoders, classifier = parts
    for encoder in encoders:
        if encoding_of(encoder).n_outputs != classifier.n_features_in_:
            raise InputError(
                "The encoder and the classifier were fitted on different features. Fit the pipeline again."
            )
        # A classifier knows the names of its features only if the encoder handed it frames.
        if hasattr(classifier, "feature_names_in_"):
            encoder.set_output(transform="pandas")
    if names is None and not encoders:
        model = classifier
    elif names is not None and len(set(names)) == len(names) == len(parts):
        model = Pipeline(list(zip(names, parts, strict=True)))
    else:
        raise InputError("The names of the pipeline's steps do not match its parts. Save the model again.")
    if schema is not None:
        if schema.width not in (None, model.n_features_in_):
            raise InputError(
                f"schema_ describes {schema.width:,} feature columns, and the model takes "
                f"{model.n_features_in_:,}. Use the schema of the data that it was trained on."
            )
        model.schema_ = schema
    return model
