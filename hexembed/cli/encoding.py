"""Encode a file a few rows at a time, and warn as if it had been encoded whole."""

import warnings
from typing import Any

from hexembed.decisions.pipeline import encoded_by
from hexembed.features.doubts import UnknownRows
from hexembed.features.encoder import FeatureEncoder, encoding_of


class BatchEncoder:
    """A model's first steps. It counts the rows with no known word, of which the encoder would warn for each batch."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._unknown: UnknownRows | None = None
        first = model.steps[0][1] if hasattr(model, "steps") else None
        if isinstance(first, FeatureEncoder):
            first.set_params(verbose=False)  # a text model would draw a bar for each batch
            encoding = encoding_of(first)
            if encoding.terms and encoding.embedding is None:
                self._unknown = UnknownRows(encoding)

    def __call__(self, X: Any) -> Any:
        if self._unknown is None:
            return encoded_by(self._model, X)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            encoded = encoded_by(self._model, X)
        self._unknown.add(X, encoded)
        return encoded

    def warn(self) -> None:
        """Speak of all the rows so far."""
        if self._unknown is not None:
            self._unknown.warn()
