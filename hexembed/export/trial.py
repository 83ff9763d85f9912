"""Run a file on made-up rows, beside the model that it was written from."""

from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
from numpy.typing import NDArray

from hexembed.estimators.fitted.record import fitted_of
from hexembed.features.embedding import Reader
from hexembed.features.encoding import Encoding
from hexmodel.arrays import Bools, Floats
from hexmodel.errors import SolverError

N_ROWS = 200
#: How far a probability may be from the model's, and two answers from a tie.
TOLERANCE = 1e-5
#: A made-up row has about this many words, or numbers that are not 0, at most.
_ENTRIES = 100


def try_out(content: bytes, classifier: Any, encoding: Encoding | None) -> None:
    """Raise SolverError unless the file gives the classifier's probabilities and, but for ties, its labels."""
    if encoding is None:
        X = features = _numbers(classifier.n_features_in_)
    else:
        X, features = _cells_and_features(encoding)
    if hasattr(classifier, "feature_names_in_"):
        features = pd.DataFrame(features, columns=classifier.feature_names_in_)
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    labels, probabilities = session.run(["labels", "probabilities"], {"X": X})
    own = classifier.predict_proba(features)
    changes = labels - classifier.predict(features)
    is_tied = _is_tied(changes, classifier, features, own)
    is_near = (np.abs(probabilities - own) <= TOLERANCE).all(axis=1)
    # Some models move their probabilities to the side of their labels, so those of a tie may differ too.
    if not (agrees := np.where(changes.any(axis=1), is_tied, is_near)).all():
        raise SolverError(
            f"In onnxruntime {onnxruntime.__version__} the file disagrees with the model on {np.sum(~agrees)} of "
            f"{N_ROWS} made-up rows, so it was not written. Please report this. `save` keeps the model whole."
        )


def _is_tied(changes: NDArray[Any], classifier: Any, features: Any, probabilities: Floats) -> Bools:
    """Whether a change of labels gains nothing: in the scores, in the potentials, or against a cut-off."""
    fitted = fitted_of(classifier)
    rows = features.to_numpy() if isinstance(features, pd.DataFrame) else features
    gains = [classifier.decision_function(features), fitted.predictor.potentials(rows, classifier.graph_)]
    cutoffs = fitted.decision.threshold, fitted.decision.back_off
    gains += [probabilities - cutoff for cutoff in cutoffs if cutoff is not None]
    return np.any([np.abs((changes * gain).sum(axis=1)) <= TOLERANCE for gain in gains], axis=0)


def _numbers(count: int) -> Floats:
    """Rows of many sizes, since nothing says which the model knows."""
    random = np.random.default_rng(0)
    is_set = random.random((N_ROWS, count)) < _ENTRIES / count
    return np.geomspace(0.01, 10, N_ROWS)[:, None] * random.normal(size=is_set.shape) * is_set


def _cells_and_features(encoding: Encoding) -> tuple[NDArray[Any], Any]:
    """Rows with gaps, and with known and unknown terms: as the file takes them, and as the encoder gives them."""
    random = np.random.default_rng(1)
    numbers = encoding.numbers
    X = _numbers(numbers.count) if numbers.count else np.zeros((N_ROWS, 0))
    if numbers.standardise:
        X = numbers.fill + X * numbers.scale
    X[::10, ::3] = np.nan
    if not encoding.terms:
        return X, encoding.encode(X, Reader())
    frame = pd.DataFrame(X)
    for column in encoding.terms:
        terms = np.array([*column.terms, "unheard_of", ""], dtype=object)
        lengths = random.integers(_ENTRIES, size=N_ROWS) if column.is_text else [1] * N_ROWS
        cells = [" ".join(random.choice(terms, length)) for length in lengths]
        frame.insert(column.column, f"strings {column.column}", cells)
    return frame.astype(object).where(frame.notna(), "").map(str).to_numpy(object), encoding.encode(frame, Reader())
