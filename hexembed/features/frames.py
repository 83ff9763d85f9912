"""Take numbers and strings out of a pandas DataFrame, and make one of rows that are dicts."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from hexmodel.arrays import Floats
from hexmodel.errors import InputError, did_you_mean

#: An error names this many missing columns, and counts the rest.
MAX_LISTED = 10


def is_frame(X: Any) -> bool:
    """Whether X is a DataFrame, without importing pandas."""
    return hasattr(X, "iloc") and X.ndim == 2


def has_columns(frame: Any, names: Iterable[str]) -> bool:
    """Whether a DataFrame has just these columns, in this order, and at least one."""
    columns = frame.columns.tolist()
    return bool(columns) and all(isinstance(name, str) for name in columns) and columns == list(names)


def dicts_as_frame(X: Any, fitted: Any = None) -> Any:
    """Return a list of dicts as a DataFrame with one row for each, and any other X as it is.

    The keys of a dict have no order that counts, so they take that of the columns that an estimator was `fitted` on.
    """
    if isinstance(X, Mapping) and not sparse.issparse(X):  # a DOK matrix is a dict too
        raise InputError("X is a dict. Put one row in a list, as [row], or columns in a pandas DataFrame.")
    if not _has_dicts(X):
        return X
    if (odd := next((k for k, row in enumerate(X) if not isinstance(row, Mapping)), None)) is not None:
        raise InputError.at_row(odd, f" of X is {X[odd]!r:.40}, and other rows are dicts. Make it one, such as {{}}.")
    import pandas as pd

    frame = pd.DataFrame([dict(row) for row in X], dtype=object)
    if fitted is None:
        return frame
    if not hasattr(fitted, "feature_names_in_"):
        raise InputError("The rows are dicts, but the columns had no names in fit. Pass each row as a list.")
    names = list(fitted.feature_names_in_)
    return frame[names] if set(names) == set(frame.columns) else frame


def by_name(X: Any, names: list[str]) -> Any:
    """Return just these columns of a DataFrame, of a list of dicts, or of one dict or Series; any other X as it is."""
    is_series = hasattr(X, "iloc") and X.ndim == 1 and not set(names).isdisjoint(X.index)
    if is_series or (isinstance(X, Mapping) and not sparse.issparse(X)):
        X = [dict(X)]
        if several := [name for name in names if _is_several(X[0].get(name))]:
            raise InputError(f"A dict is one row, but {several[0]!r} has several values. Put columns in a DataFrame.")
    if _has_dicts(X) and all(isinstance(row, Mapping) and all(name in row for name in names) for row in X):
        return _picked(X, names)
    frame = dicts_as_frame(X)
    if not is_frame(frame) or has_columns(frame, names):
        return frame
    if missing := [name for name in names if name not in frame.columns]:
        spare = set(frame.columns) - set(names)
        listed = ", ".join(f"{name!r}{did_you_mean(name, spare)}" for name in missing[:MAX_LISTED])
        more = f" and {len(missing) - MAX_LISTED:,} more" if len(missing) > MAX_LISTED else ""
        raise InputError(f"X lacks {listed}{more}, which training had. Add each, with None where there is no value.")
    return frame[names]


def _picked(rows: Sequence[Mapping[str, Any]], names: list[str]) -> Any:
    """A DataFrame of these keys, which every row has. pandas' own way with dicts takes longer than predicting does."""
    import pandas as pd

    cells = np.fromiter((row[name] for row in rows for name in names), object).reshape(len(rows), len(names))
    return pd.DataFrame(cells, columns=_index_of(tuple(names)), dtype=object, copy=False)


@lru_cache(maxsize=16)
def _index_of(names: tuple[str, ...]) -> Any:
    import pandas as pd

    return pd.Index(names, dtype=object)


def _has_dicts(X: Any) -> bool:
    return isinstance(X, list | tuple) and any(isinstance(row, Mapping) for row in X)


def _is_several(value: Any) -> bool:
    return isinstance(value, list | tuple | set | Mapping) or getattr(value, "ndim", 0) > 0


def holds_numbers(frame: Any, column: int) -> bool:
    """Whether a column is numeric, as opposed to text or categories."""
    cells = frame.iloc[:, column]
    if cells.dtype == np.dtype(object):
        with suppress(OverflowError):  # Older pandas fails on an integer that no float can hold.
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
    if set(map(type, listed := cells.tolist())) == {str}:
        return listed
    return [
        "" if missing else str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
        for cell, missing in zip(cells, cells.isna(), strict=True)
    ]
