"""A whole model as plain values and arrays: a classifier, perhaps behind an encoder, and its training file's schema."""

from typing import Any, TypeAlias

from sklearn.pipeline import Pipeline

from hexembed import __version__
from hexembed.data.schema import Schema
from hexembed.decisions.pipeline import Pipeline as LoadedPipeline
from hexembed.features.encoder import FeatureEncoder, encoding_of
from hexembed.io.records import as_type
from hexembed.saving.classifier import KINDS, Classifier, classifier_state, restore_classifier
from hexembed.saving.encoder import encoder_state, restore_encoder
from hexembed.saving.migrations import Arrays, Record
from hexmodel.errors import InputError

Model: TypeAlias = Classifier | Pipeline


def classifier_of(model: Model) -> Any:
    """Return a pipeline's last step, or the classifier itself."""
    return model[-1] if isinstance(model, Pipeline) else model


def model_state(model: Any) -> tuple[Record, Arrays]:
    """Return what `restore_model` needs, or say why the model cannot be saved."""
    steps = model.steps if type(model) in (Pipeline, LoadedPipeline) else []
    parts = [part for _, part in steps] or [model]
    *encoders, classifier = parts
    if type(classifier) not in KINDS or list(map(type, encoders)) not in ([], [FeatureEncoder]):
        raise InputError(
            "save takes one of hexembed's classifiers, alone or in a pipeline behind a FeatureEncoder; got "
            f"{' and '.join(type(part).__name__ for part in parts)}. Use joblib.dump for any other model."
        )
    if not all(part.__sklearn_is_fitted__() for part in parts):
        raise InputError("The model is not fitted. Call fit before save.")
    schema = getattr(model, "schema_", getattr(classifier, "schema_", None))
    if not isinstance(schema, Schema | None):
        raise InputError(f"schema_ must be the schema of the training Dataset; got {type(schema).__name__}.")
    state, arrays = classifier_state(classifier)
    record = {
        "written_by": __version__,
        "steps": [name for name, _ in steps] or None,
        "schema": None if schema is None else schema.to_dict(),
        "encoder": encoder_state(encoders[0]) if encoders else None,
        "classifier": state,
    }
    return record, arrays


def restore_model(record: Record, arrays: Arrays) -> Model:
    """Check what `model_state` returned, and rebuild the model. It does not run `verify`."""
    classifier = restore_classifier(record["classifier"], arrays)
    parts = [classifier] if record["encoder"] is None else [_encoder(record["encoder"], classifier), classifier]
    model = _assembled(record["steps"], parts)
    if record["schema"] is not None:
        model.schema_ = Schema.from_dict(record["schema"])
        if model.schema_.width not in (None, model.n_features_in_):
            raise InputError(
                f"schema_ describes {model.schema_.width:,} feature columns, and the model takes "
                f"{model.n_features_in_:,}. Use the schema of the data that it was trained on."
            )
    return model


def _assembled(names: Any, parts: list[Any]) -> Any:
    if names is None and len(parts) == 1:
        return parts[0]
    if names is None or not len(set(as_type(names, list[str], "steps"))) == len(names) == len(parts):
        raise InputError("The names of the pipeline's steps do not match its parts. Save the model again.")
    return LoadedPipeline(list(zip(names, parts, strict=True)))


def _encoder(state: Any, classifier: Classifier) -> FeatureEncoder:
    encoder = restore_encoder(state)
    if encoding_of(encoder).n_outputs != classifier.n_features_in_:
        raise InputError("The encoder and the classifier were fitted on different features. Fit the pipeline again.")
    # A classifier knows the names of its features only if the encoder handed it frames.
    return encoder.set_output(transform="pandas") if hasattr(classifier, "feature_names_in_") else encoder
