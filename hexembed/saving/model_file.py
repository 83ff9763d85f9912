"""Write a model to a file and read it back, and prove its guarantee both times."""

from hexembed.estimators.fitted.balls import balls_of
from hexembed.estimators.neural.predictor import balls_behind_network
from hexembed.saving.container import read_container, write_container
from hexembed.saving.pipeline import Model, classifier_of, model_state, restore_model
from hexmodel.balls.proof import Proof, verify
from hexmodel.errors import InputError
from hexmodel.files import FilePath
from hexmodel.text import placed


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
    record, arrays = model_state(model)
    _require_proof(restore_model(record, arrays), "The model cannot be saved")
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
    record, arrays = read_container(path)
    try:
        return restore_model(record, arrays)
    except InputError as error:
        raise InputError(placed(str(error), str(path))) from None
    except (KeyError, TypeError, ValueError, OverflowError):
        raise InputError(placed("The record of the model is incomplete. Save the model again.", str(path))) from None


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
