"""Take many rows a few at a time, so that nothing but a result has an entry for every row and label."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hexembed.estimators.inputs.rows import take_rows
from hexmodel.errors import InputError

Result = TypeVar("Result")

#: A batch has about this many rows times labels, but no fewer rows than repay a step for each label.
ENTRIES = 2**20
FEWEST_ROWS = 64


def batches_of(n_rows: int, n_labels: int) -> list[slice]:
    """Return the rows of each batch."""
    step = max(FEWEST_ROWS, ENTRIES // n_labels)
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def each_batch(function: Callable[[Any], Result], X: Any, n_labels: int) -> Iterator[Result]:
    """Yield a function's result for each batch of a matrix or a DataFrame. Anything else is one batch."""
    is_table = (isinstance(X, np.ndarray) or sparse.issparse(X) or hasattr(X, "iloc")) and X.ndim == 2
    if not is_table or len(batches := batches_of(X.shape[0], n_labels)) < 2:
        yield function(X)
        return
    X = X.tocsr() if sparse.issparse(X) else X
    for rows in batches:
        yield on_rows(function, X, rows)


def on_rows(function: Callable[[Any], Result], X: Any, rows: slice) -> Result:
    """Apply a function to some rows. An error that names one of them gives its number among all."""
    try:
        return function(take_rows(X, rows))
    except InputError as error:
        if error.row is None:
            raise
        raise error.counted_from(rows.start) from None


def in_batches(function: Callable[[Any], NDArray[Any]], X: Any, n_labels: int) -> NDArray[Any]:
    """Return ``function(X)``, for a function that treats each row alone."""
    parts = each_batch(function, X, n_labels)
    first = next(parts)
    if (second := next(parts, None)) is None:
        return first
    whole = np.empty((X.shape[0], *first.shape[1:]), first.dtype)
    for rows, part in zip(batches_of(len(whole), n_labels), chain([first, second], parts), strict=True):
        whole[rows] = part
    return whole
