"""Encode a file a few rows at a time, and warn as if it had been encoded whole."""

import warnings
from typing import Any

import numpy as np

from hexembed.decisions.pipeline import encoded_by
from hexembed.features.encoder import FeatureEncoder, encoding_of
from hexembed.features.frames import strings_in
from hexembed.io.wording import shown
from hexmodel.errors import counted


class BatchEncoder:
    """A model's first steps. It counts the rows with no known word, of which the encoder would warn for each batch."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._string_columns: list[int] = []
        self._n_rows = self._n_unknown = 0
        self._example = ""
        first = model.steps[0][1] if hasattr(model, "steps") else None
        if isinstance(first, FeatureEncoder):
            first.set_params(verbose=False)  # a text model would draw a bar for each batch
            if encoding_of(first).embedding is None:
                self._string_columns = encoding_of(first).string_columns

    def __call__(self, X: Any) -> Any:
        self._n_rows += X.shape[0]
        if not self._string_columns:
            return encoded_by(self._model, X)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            encoded = encoded_by(self._model, X)
        blank = X.iloc[np.flatnonzero(abs(encoded).sum(axis=1) == 0)]
        rows = zip(*(strings_in(blank, column) for column in self._string_columns), strict=True)
        if unknown := [text for cells in rows if (text := " ".join(cells).strip())]:
            self._n_unknown += len(unknown)
            self._example = self._example or unknown[0]
        return encoded

    def warn(self) -> None:
        """Speak of all the rows so far."""
        if self._n_unknown:
            warnings.warn(
                f"No word or category is known in {counted(self._n_unknown, 'row')} of {self._n_rows:,}, such as "
                f"{shown(self._example)}. All such rows get the same answer. Check the language and the columns, "
                "or train on rows like them.",
                stacklevel=2,
            )
