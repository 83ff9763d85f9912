"""Matrices with one row per sample and one column per label: the targets, and tables of scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import sparse

from hexmodel.arrays import Floats, Matrix, as_floats, dense
from hexmodel.errors import InputError, did_you_mean

Label: TypeAlias = str | int
#: Beyond this many rows times labels, targets are kept sparse wherever that can be done.
MANY_ENTRIES = 50_000_000
#: σ of each entry: +1 for true, −1 for false and 0 for unknown.
Signs: TypeAlias = NDArray[np.int8]


@dataclass(frozen=True, eq=False)
class CheckedSigns:
    """Targets that are already σ, in memory or in a Dask array. It stands for Y, so that they are not read again."""

    signs: Any


@dataclass(frozen=True, eq=False)
class KnownSigns:
    """Targets with no unknown entry, held as sparse booleans: those that are true."""

    true: Matrix

    @property
    def shape(self) -> tuple[int, int]:
        return self.true.shape

    def __len__(self) -> int:
        return self.true.shape[0]

    def __getitem__(self, rows: Any) -> Any:
        """Return some rows in this form, or a single one as σ."""
        return KnownSigns(self.true[[rows]]).written_out()[0] if isinstance(rows, int) else KnownSigns(self.true[rows])

    def written_out(self) -> Signs:
        """Return σ of every entry."""
        return 2 * self.true.toarray().view(np.int8) - 1


def as_lean_signs(Y: Any, labels: Sequence[Label]) -> Signs | KnownSigns:
    """Read an indicator matrix as `as_signs` does, but leave a sparse one of 0 and 1 sparse."""
    if sparse.issparse(Y) and Y.shape[1:] == (len(labels),):
        values = sparse.csr_array(Y, copy=True)
        values.sum_duplicates()
        if np.isin(values.data, (0, 1)).all():
            return KnownSigns(values == 1)
    return as_signs(Y, labels)


def true_of(signs: Signs | KnownSigns) -> Matrix:
    """Return sparse booleans: the entries that are true."""
    return signs.true if isinstance(signs, KnownSigns) else sparse.csr_array(signs > 0)


def unknown_of(signs: Signs | KnownSigns) -> Matrix:
    """Return sparse booleans: the entries that are unknown."""
    return sparse.csr_array(signs.shape, dtype=bool) if isinstance(signs, KnownSigns) else sparse.csr_array(signs == 0)


def as_signs(Y: Any, labels: Sequence[Label], *, among_zeros: bool = False) -> Signs:
    """Read an indicator matrix of 0/1, booleans or ±1, with NaN for unknown.

    `Y` may be dense, sparse or a DataFrame, whose columns are matched to `labels` by name. `among_zeros` says that
    it is a chunk of a larger matrix that has a 0 somewhere.
    """
    if isinstance(Y, CheckedSigns):
        return Y.signs
    values = _frame_in_label_order(Y, labels) if hasattr(Y, "columns") else _numbers(Y)
    if values.ndim != 2 or values.shape[1] != len(labels):
        raise InputError(
            f"Y must have one row per sample and one column per label, {len(labels)} in all, but its shape "
            f"is {values.shape}. The columns follow graph.labels; graph.encode builds Y from names."
        )
    true = values == 1
    false = values == 0
    if not (among_zeros or false.any()):  # beside zeros, −1 could mean either false or unknown
        false = values == -1
    invalid = ~(true | false | np.isnan(values))
    if invalid.any():
        row, column = np.argwhere(invalid)[0]
        raise InputError.at_row(
            row,
            f" of Y has {values[row, column]:g} for label {labels[column]!r}. "
            "Use 0 and 1 throughout, or -1 and 1 throughout, and NaN for unknown.",
        )
    return true.view(np.int8) - false.view(np.int8)


def has_zero(Y: Any) -> bool:
    """Whether an indicator matrix writes false as 0."""
    return bool((_numbers(Y) == 0).any())


def as_indicators(signs: Signs, dtype: DTypeLike = np.int64) -> NDArray[Any]:
    """Return 0 and 1 as `dtype` or, if some entry is unknown, as the smallest floats that hold it, with NaN there."""
    if signs.all():
        return (signs > 0).astype(dtype)
    indicators = (signs > 0).astype(np.promote_types(dtype, np.float32))
    indicators[signs == 0] = np.nan
    return indicators


def _numbers(Y: Any) -> NDArray[Any]:
    try:
        values = as_floats(Y, "Y") if np.ma.isMaskedArray(Y) else dense(Y)
        return values if values.dtype.kind in "biuf" else as_floats(values, "Y")
    except ValueError:
        raise InputError(
            "Y must be a matrix of 0 and 1 with one column per label. "
            "For lists of label names, pass graph.close(graph.encode(Y))."
        ) from None


def _frame_in_label_order(frame: Any, labels: Sequence[Label]) -> NDArray[Any]:
    names = list(frame.columns)
    position = {name: column for column, name in enumerate(names)}
    missing = [label for label in labels if label not in position]
    if missing and names != list(range(len(labels))):  # a frame with no names of its own goes by position
        raise _no_column("Y", missing[0], set(names) - set(labels))
    if len(names) > len(labels):
        known = set(labels)
        extra = next(name for k, name in enumerate(names) if name not in known or position[name] != k)
        raise InputError(f"Column {extra!r} of Y is repeated or is not a label of the graph. Drop it.")
    values = _numbers(frame.astype("float64") if _is_numeric(frame) else frame)
    return values if missing else values[:, [position[label] for label in labels]]


def _is_numeric(frame: Any) -> bool:
    """Whether a pandas frame holds numbers only, perhaps in nullable columns that NumPy cannot read."""
    return all(getattr(dtype, "kind", "O") in "biuf" for dtype in frame.dtypes)


def in_label_order(
    values: Floats, given: Any, labels: Sequence[Label], name: str, *, numbers_are_names: bool = False
) -> Floats:
    """Put the last axis of `values`, the numbers of the argument `name`, in the order of `labels`.

    A DataFrame's columns and a Series' index are matched by name. Anything else goes by position, as do names
    that do not contradict it. So do the numbers 0, 1, 2, … with which pandas heads columns that have no names,
    unless `numbers_are_names` and they are the labels. The caller has checked that there is one column for each label.
    """
    names = _names(given)
    is_numbered = names == list(range(len(names)))
    if not names or (is_numbered and not numbers_are_names):
        return values
    position = {column: k for k, column in enumerate(names)}
    missing = [label for label in labels if label not in position]
    if not missing:
        return values[..., [position[label] for label in labels]]
    is_misplaced = any(position.get(label, k) != k for k, label in enumerate(labels))
    if is_misplaced and not is_numbered:
        raise _no_column(name, missing[0], set(names) - set(labels))
    return values


def _names(given: Any) -> list[Any]:
    if hasattr(given, "columns"):
        return list(given.columns)
    return list(given.keys()) if hasattr(given, "keys") and getattr(given, "ndim", None) == 1 else []


def _no_column(name: str, label: Label, other_names: set[Any]) -> InputError:
    return InputError(
        f"{name} has no column for label {label!r}{did_you_mean(label, other_names)}. "
        "Rename the columns to graph.labels, or pass an array in that order."
    )
