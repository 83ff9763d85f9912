"""Warnings about features that tell a model less than their owner would think."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hexembed.features.encoding import Encoding
from hexembed.features.frames import strings_in
from hexembed.io.source import level_of_caller
from hexembed.io.wording import shown
from hexembed.io.words import plain_spelling
from hexmodel.arrays import Matrix
from hexmodel.errors import counted

#: Features that all lie below this are suspected when a model has learnt nothing.
TINY = 0.1


def warn_of_lookalike_categories(encoding: Encoding, X: Any) -> None:
    """Point out categories that differ only by case, spacing, width or a full stop."""
    for column in encoding.terms:
        seen: dict[str, str] = {}
        for term in () if column.is_text else column.terms:
            if (other := seen.setdefault(plain_spelling(term), term)) != term:
                message = f"{shown(term)} and {shown(other)} in column {X.columns[column.column]!r} are two categories."
                warnings.warn(f"{message} If they are one, respell it.", stacklevel=level_of_caller())
                break


@dataclass
class UnknownRows:
    """A count, over any number of batches, of the rows that hold words or categories and yet encode to nothing."""

    encoding: Encoding
    n_rows: int = 0
    n_unknown: int = 0
    example: str = ""

    def add(self, X: Any, encoded: Matrix) -> Self:
        """Count some more rows."""
        self.n_rows += encoded.shape[0]
        if not self.encoding.terms:
            return self
        # The encoder stores no zeros.
        sizes = encoded.indptr[1:] - encoded.indptr[:-1] if sparse.issparse(encoded) else encoded.any(axis=1)
        if not len(blank := np.flatnonzero(sizes == 0)):
            return self
        rows = zip(*(strings_in(X.iloc[blank], column) for column in self.encoding.string_columns), strict=True)
        if unknown := [text for cells in rows if (text := " ".join(cells).strip())]:
            self.n_unknown += len(unknown)
            self.example = self.example or unknown[0]
        return self

    def warn(self) -> None:
        """Point them out, if there are any."""
        if self.n_unknown:
            warnings.warn(
                f"No word or category is known in {counted(self.n_unknown, 'row')} of {self.n_rows:,}, such as "
                f"{shown(self.example)}. All such rows get the same answer. Check the language and the columns, "
                "or train on rows like them.",
                stacklevel=level_of_caller(),
            )


def warn_if_too_small(X: Any, signs: NDArray[Any], predict: Callable[[Any], NDArray[Any]]) -> None:
    """Point out tiny features, if the model gives one answer to training rows whose labels differ."""
    values = X.tocsr().data if sparse.issparse(X) else X
    if not isinstance(values, np.ndarray) or values.dtype.kind != "f":  # A wrapped classifier may take anything.
        return
    if not 0 < (largest := max(values.max(initial=0), -values.min(initial=0))) < TINY:
        return
    predicted = predict(X)
    labels_differ = ((signs > 0).any(axis=0) & (signs < 0).any(axis=0)).any()
    if labels_differ and (predicted == predicted[0]).all():
        warnings.warn(
            f"The model gives every training row the same answer, and no feature is larger than {largest:.2g}. "
            "Scale the features, as FeatureEncoder does.",
            stacklevel=level_of_caller(),
        )
