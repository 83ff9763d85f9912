"""Save a fitted model in one file that holds no code, and load it with its guarantee proved again."""

from typing import Any

from sklearn.pipeline import Pipeline

from hexembed import __version__
from hexembed.data.schema import Schema
from hexembed.estimators import HexClassifier, InferenceClassifier
from hexembed.features import FeatureEncoder
from hexembed.io.source import FilePath
from hexembed.saving.classifier import Classifier, classifier_state, restore_classifier
from hexembed.saving.container import Arrays, read_container, write_container
from hexembed.saving.encoder import encoder_state, restore_encoder
from hexmodel.balls.proof import Proof, verify
from hexmodel.constraints import as_constraints
from hexmodel.errors import InputError


def save(model: Classifier | Pipeline, path: FilePath) -> None:
    """Write a fitted model, with its graph, settings, preprocessing and certificate. The file holds no pickle.

    The file appears whole or not at all, so a save that fails leaves an older file as it was.

    Parameters
    ----------
    model : HexClassifier, InferenceClassifier or Pipeline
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
    record, arrays = _state(model)
    _require_proof(_restored(record, arrays), "The model cannot be saved")
    write_container(path, record, arrays)


def load(path: FilePath) -> Classifier | Pipeline:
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


def load_unproved(path: FilePath) -> Classifier | Pipeline:
    """Read and check a file, and leave the proof to the caller."""
    record, arrays = read_container(path)
    try:
        return _restored(record, arrays)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (KeyError, TypeError, ValueError, OverflowError):
        raise InputError(f"{path}: The record of the model is incomplete. Save the model again.") from None


def classifier_of(model: Classifier | Pipeline) -> Any:
    """Return a pipeline's last step, or the classifier itself."""
    return model[-1] if isinstance(model, Pipeline) else model


def prove(model: Classifier | Pipeline) -> Proof | None:
    """Verify a fitted model at the margin of its constraints, or return None if it has no constraints."""
    classifier = classifier_of(model)
    if not isinstance(classifier, HexClassifier) or not classifier.solution_.constrained:
        return None
    constraints = as_constraints(classifier.constraints)
    return verify(classifier.model_, classifier.graph_, margin=constraints.margin if constraints else 0.0)


def _require_proof(model: Classifier | Pipeline, place: str) -> None:
    if (proof := prove(model)) is not None and not proof:
        raise InputError(f"{place}: Its rules are {proof}. It was changed after training, so fit it again.")


def _state(model: Any) -> tuple[dict[str, Any], Arrays]:
    names, parts = zip(*model.steps, strict=True) if type(model) is Pipeline and model.steps else (None, [model])
    *encoders, classifier = parts
    if type(classifier) not in (HexClassifier, InferenceClassifier) or [*map(type, encoders)] not in (
        [],
        [FeatureEncoder],
    ):
        raise InputError(
            "save takes a HexClassifier or an InferenceClassifier, alone or in a pipeline behind a FeatureEncoder; got "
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
        "steps": names and list(names),
        "schema": schema and schema.to_dict(),
        "encoder": encoder_state(encoders[0]) if encoders else None,
        "classifier": state,
    }
    return record, arrays


def _restored(record: dict[str, Any], arrays: Arrays) -> Classifier | Pipeline:
    names, classifier = record["steps"], restore_classifier(record["classifier"], arrays)
    parts = [classifier] if record["encoder"] is None else [_encoder(record["encoder"], classifier), classifier]
    if names is None and len(parts) == 1:
        model: Any = classifier
    elif isinstance(names, list) and all(isinstance(name, str) for name in names) and len(set(names)) == len(parts):
        model = Pipeline(list(zip(names, parts, strict=True)))
    else:
        raise InputError("The names of the pipeline's steps do not match its parts. Save the model again.")
    if record["schema"] is not None:
        model.schema_ = Schema.from_dict(record["schema"])
        if model.schema_.width not in (None, model.n_features_in_):
            raise InputError(
                f"schema_ describes {model.schema_.width:,} feature columns, and the model takes "
                f"{model.n_features_in_:,}. Use the schema of the data that it was trained on."
            )
    return model


def _encoder(state: Any, classifier: Classifier) -> FeatureEncoder:
    encoder = restore_encoder(state)
    if state["numbers"]["count"] + sum(len(block["terms"]) for block in state["terms"]) != classifier.n_features_in_:
        raise InputError("The encoder and the classifier were fitted on different features. Fit the pipeline again.")
    # A classifier knows the names of its features only if the encoder handed it frames.
    return encoder.set_output(transform="pandas") if hasattr(classifier, "feature_names_in_") else encoder
