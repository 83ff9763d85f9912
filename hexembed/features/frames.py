"""Take numbers and strings out of a pandas DataFrame, and make one of rows that are dicts."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from hexmodel.arrays import Floats
from hexmodel.errors import InputError


def is_frame(X: Any) -> bool:
    """Whether X is a DataFrame, without importing pandas."""
    return hasattr(X, "iloc") and X.ndim == 2


def dicts_as_frame(X: Any, fitted: Any = None) -> Any:
    """Return a list of dicts as a DataFrame with one row for each, and any other X as it is.

    The keys of a dict have no order that counts, so they take that of the columns that an estimator was `fitted` on.
    """
    if isinstance(X, Mapping) and not sparse.issparse(X):  # a DOK matrix is a dict too
        raise InputError("X is a dict. Put one row in a list, as [row], or columns in a pandas DataFrame.")
    if not (isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X)):
        return X
    import pandas as pd

    frame = pd.DataFrame([dict(row) for row in X], dtype=object)
    if fitted is None:
        return frame
    if not hasattr(fitted, "feature_names_in_"):
        raise InputError("The rows are dicts, but the columns had no names in fit. Pass each row as a list.")
    names = list(fitted.feature_names_in_)
    return frame[names] if set(names) == set(frame.columns) else frame


def holds_numbers(frame: Any, column: int) -> bool:
    """Whether a column is numeric, as opposed to text or categories."""
    cells = frame.iloc[:, column]
    if cells.dtype == np.dtype(object):
        cells = cells.dropna().infer_objects()
    if cells.dtype.kind in "mMc":
        raise InputError(f"Column {frame.columns[column]!r} of X has type {cells.dtype}. Convert it to real numbers.")
    if cells.dtype.kind in "biuf" or cells.dtype == "category":
        return cells.dtype.kind in "biuf"
    # NumPy has no type for a database's decimals, for fractions or for very large integers.
    known = cells.dropna()
    return len(known) > 0 and all(isinstance(cell, Real | Decimal) and not isinstance(cell, bool) for cell in known)


def numbers_in(frame: Any, columns: Sequence[int]) -> Floats:
    """Return some columns as floats, with NaN where a cell is missing."""
    values = np.empty((len(frame), len(columns)))
    for place, column in enumerate(columns):
        try:
            values[:, place] = frame.iloc[:, column].to_numpy(dtype=np.float64, na_value=np.nan)
            usable = not np.isinf(values[:, place]).any()
        except (TypeError, ValueError, OverflowError):
            usable = False
        if not usable:
            raise InputError(f"Column {frame.columns[column]!r} of X must hold finite numbers, or NaN where missing.")
    return values


def strings_in(frame: Any, column: int) -> list[str]:
    """Return a column's cells, empty where missing. 1.0 is spelt 1, since a gap turns whole numbers into floats."""
    cells = frame.iloc[:, column]
    return [
        "" if missing else str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
        for cell, missing in zip(cells, cells.isna(), strict=True)
    ]
