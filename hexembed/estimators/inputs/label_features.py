"""The features ψ of the labels, from an array, or from a table that is matched by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from hexmodel.arrays import Floats, as_floats, check_magnitude, frozen
from hexmodel.errors import InputError, counted, did_you_mean

#: Features that a text model computes again move by less than this share of the largest.
_SINGLE_PRECISION = 1e-5


@dataclass(frozen=True, eq=False)
class LabelFeatures:
    """Ψ, with a row for each label, and the names of its columns if they are strings."""

    values: Floats
    columns: tuple[str, ...] = ()

    @classmethod
    def read(cls, given: Any, labels: Sequence[Any]) -> "LabelFeatures":
        """Take the rows of these labels from a table or a dict, or an array whose rows are in their order."""
        if isinstance(given, Mapping) and given and all(isinstance(row, pd.Series) for row in given.values()):
            given = _table_of(given)
        columns = tuple(given.columns) if isinstance(given, pd.DataFrame) else ()
        by_name = _rows_by_name(given)
        values = _numbers(given if by_name is None else [_row_of(label, by_name) for label in labels])
        if values.ndim != 2 or len(values) != len(labels) or not values.size:
            raise InputError(
                f"label_features must have {counted(len(labels), 'row')}, one for each label, and at least one column; "
                f"got shape {values.shape}. A DataFrame is matched by its index instead."
            )
        if not (finite := np.isfinite(values).all(axis=1)).all():
            culprit = labels[int(finite.argmin())]
            raise InputError(f"The label_features of {culprit!r} are not all finite. Fill them in.")
        check_magnitude(values, "label_features")
        return cls(frozen(values), columns if all(isinstance(name, str) for name in columns) else ())

    def extended(self, given: Any, old: Sequence[Any], labels: Sequence[Any]) -> "LabelFeatures":
        """Return the features of `labels`, where these are those of `old` and `given` has at least all the others."""
        known = dict(zip(old, self.values, strict=True))
        by_name = _rows_by_name(given)
        if by_name is None:
            has_all = _numbers(given).shape[:1] == (len(labels),)
            described = [label for label in labels if label not in known or has_all]
        else:
            described = [label for label in labels if label not in known or label in by_name]
        rows = dict(zip(described, self._in_same_columns(self.read(given, described)), strict=True))
        noise = _SINGLE_PRECISION * np.abs(self.values).max()
        for label in described:
            if label in known and not np.allclose(rows[label], known[label], atol=noise):
                raise InputError(
                    f"The label_features of {label!r} are not those of training. Encode and scale the new labels' "
                    "features as the old ones were."
                )
        rows |= known
        return LabelFeatures(frozen(np.array([rows[label] for label in labels])), self.columns)

    def as_setting(self, labels: Sequence[Any]) -> Any:
        """Return a value for `label_features` from which `read` gives these again."""
        return pd.DataFrame(self.values, list(labels), list(self.columns), copy=True) if self.columns else self.values

    def _in_same_columns(self, other: "LabelFeatures") -> Floats:
        width = self.values.shape[1]
        if other.values.shape[1] != width:
            raise InputError(
                f"label_features has {counted(other.values.shape[1], 'column')}, and had {width:,} in training. "
                "Describe the new labels as the old ones were."
            )
        if not self.columns or other.columns in ((), self.columns):
            return other.values
        if missing := [name for name in self.columns if name not in other.columns]:
            raise InputError(f"label_features lacks the column {missing[0]!r}, which it had in training. Add it.")
        return other.values[:, [other.columns.index(name) for name in self.columns]]


def _numbers(rows: Any) -> Floats:
    return np.array(as_floats(rows.toarray() if sparse.issparse(rows) else rows, "label_features"))


def _table_of(rows: Mapping[Any, pd.Series]) -> pd.DataFrame:
    """Line up rows that name their entries, each in any order."""
    for label, row in rows.items():
        if row.index.has_duplicates:
            raise InputError(f"The label_features of {label!r} repeat a name. Rename them.")
    return pd.DataFrame(list(rows.values()), index=list(rows))


def _rows_by_name(given: Any) -> Mapping[Any, Any] | None:
    """The rows of a table or a dict, or None for an array."""
    if not isinstance(given, pd.DataFrame):
        return given if isinstance(given, Mapping) else None
    if given.index.has_duplicates:
        repeated = given.index[given.index.duplicated()].tolist()[0]
        raise InputError(f"label_features has several rows for {repeated!r}. Keep one.")
    if repeats := given.columns[given.columns.duplicated()].tolist():
        raise InputError(f"label_features has several columns named {repeats[0]!r}. Rename them.")
    return dict(zip(given.index, given.to_numpy(), strict=True))


def _row_of(label: Any, by_name: Mapping[Any, Any]) -> Any:
    if label not in by_name:
        raise InputError(
            f"label_features has no row for the label {label!r}{did_you_mean(label, by_name)}. Add one. "
            "The index of a DataFrame must hold the names: use set_index."
        )
    return by_name[label]
