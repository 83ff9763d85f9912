"""Tables whose values have types: a DataFrame, Parquet, and the records of JSON."""

import io
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Self

import numpy as np

from hexembed.data.schema import CATEGORY, NUMBER
from hexembed.data.tables.spreadsheet import Spreadsheet
from hexembed.io import limits
from hexembed.io.source import Source
from hexmodel.arrays import Floats
from hexmodel.graph.text.hex_format import tidy
from hexmodel.graph.text.paths import is_missing

PARQUET_MARK = b"PAR1"
#: JSON can hold half an emoji, where a text was cut short, and UTF-8 cannot.
_HALF_A_CHARACTER = re.compile(r"[\ud800-\udfff]")


@dataclass
class RecordTable(Spreadsheet):
    """A table whose numbers and categories are known by their types. Its strings are told as a spreadsheet's are."""

    has_notes = False
    values: Sequence[Sequence[Any]] = ()
    declared: dict[int, Sequence[str]] = field(default_factory=dict)
    _cells: dict[int, list[str]] = field(default_factory=dict)

    def cells(self, column: int) -> Sequence[str]:
        if column not in self._cells:
            self._cells[column] = [_text(value) for value in self.values[column]]
        return self._cells[column]

    def kind(self, column: int) -> str:
        if column in self.declared:
            return CATEGORY
        return NUMBER if self._holds_numbers(column) else super().kind(column)

    def categories(self, column: int) -> Sequence[str]:
        return self.declared.get(column, ())

    def with_rows(self, lines: list[int]) -> Self:
        return replace(self, lines=lines, values=super().with_rows(lines).columns, _cells={})

    def with_vectors_spread(self, but: Collection[str]) -> Self:
        whole = {column for pattern in but for column in self.matching(pattern)}
        names: list[str] = []
        values: list[Any] = []
        moved = {}
        for column, name in enumerate(self.names):
            moved[column] = len(names)
            matrix = None if column in whole else _vectors(self.values[column])
            names += [name] if matrix is None else [f"{name}.{k}" for k in range(matrix.shape[1])]
            values += [self.values[column]] if matrix is None else list(matrix.T)
        declared = {moved[column]: categories for column, categories in self.declared.items()}
        identifiers = {moved[column] for column in self.identifiers}
        return replace(self, names=names, values=values, declared=declared, identifiers=identifiers, _cells={})

    def has_types(self, column: int) -> bool:
        return self._holds_numbers(column)

    def nulls(self, column: int) -> list[int]:
        return [line for line, value in zip(self.lines, self.values[column], strict=True) if value is None]

    def _column_of_numbers(self, column: int) -> Floats:
        values = self.values[column]
        if isinstance(values, np.ndarray) and not np.isinf(values).any():
            return values
        if self._holds_numbers(column):
            return self._as_numbers(column, self.cells(column))
        return super()._column_of_numbers(column)

    def _holds_numbers(self, column: int) -> bool:
        values = self.values[column]
        return isinstance(values, np.ndarray) or all(is_missing(value) or _is_number(value) for value in values)


def parse_frame(source: Source, frame: Any, form: str = "a DataFrame") -> RecordTable:
    """Read a DataFrame. An index with a name is a column too, but no feature unless it is named as one."""
    if not len(frame):
        raise source.error("There are no rows. Check where the table came from.")
    index = [name for name in frame.index.names if name is not None and name not in frame.columns]
    series = [*frame.items(), *((name, frame.index.get_level_values(name).to_series()) for name in index)]
    table = _table(
        source, form, list(range(1, len(frame) + 1)), [(str(name), _values(cells)) for name, cells in series]
    )
    for name, cells in series:
        if cells.dtype == "category":
            names = dict.fromkeys(filter(None, map(_text, cells.cat.categories)))
            table.declared[table.names.index(_text(str(name)))] = list(names)
    table.identifiers = set(range(len(table.names) - len(index), len(table.names)))
    return table


def parse_parquet(source: Source, data: bytes) -> RecordTable:
    """Read Parquet through pandas."""
    try:
        import pandas as pd
        import pyarrow.parquet
    except ImportError:
        message = "Reading Parquet needs an extra: pip install 'hexembed[tables]'."
        raise source.error(f"{message} Or save it as CSV.") from None
    try:
        shape = pyarrow.parquet.read_metadata(io.BytesIO(data))
        fits = shape.num_rows * shape.num_columns <= limits.MAX_CELLS
        frame = pd.read_parquet(io.BytesIO(data), engine="pyarrow") if fits else None
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise source.error(f"Cannot read it as Parquet ({error}). Write or fetch the file again.") from None
    if frame is None:
        raise source.error(f"It holds more than the limit of {limits.MAX_CELLS:,} cells. Use fewer rows.")
    return parse_frame(source, frame, "Parquet")


def table_of_records(source: Source, form: str, records: Sequence[tuple[int, Mapping[str, Any]]]) -> RecordTable:
    """Make a column of each key that some record has. The records come with their lines."""
    keys = dict.fromkeys(key for _, record in records for key in record)
    if len(keys) * len(records) > limits.MAX_CELLS:
        raise source.error(f"Its records and keys make more than {limits.MAX_CELLS:,} cells. Use fewer of either.")
    columns = [(key, [record.get(key) for _, record in records]) for key in keys]
    return _table(source, form, [line for line, _ in records], columns)


def _table(source: Source, form: str, lines: list[int], given: list[tuple[str, Any]]) -> RecordTable:
    columns = [column for name, values in given for column in _flattened(name, values)]
    names = [_text(name) for name, _ in columns]
    objects = sorted({_text(name) for name, _ in given}.difference(names))
    return RecordTable(source, form, names, 0, lines, (), objects=objects, values=[values for _, values in columns])


def _values(cells: Any) -> Any:
    """A Series as an array if it is one of numbers, and otherwise as a list with None for what is missing."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iuf":
        return cells.to_numpy()
    return [None if missing else value for value, missing in zip(cells, cells.isna(), strict=True)]


def _flattened(name: str, values: Any) -> Iterator[tuple[str, Any]]:
    """Yield a column, or if it holds objects a column for each of their keys, named as in ``kept.id``."""
    objects = [] if isinstance(values, np.ndarray) else [value for value in values if value is not None]
    if not all(isinstance(value, Mapping) for value in objects) or not any(objects):
        yield name, values
        return
    for key in dict.fromkeys(key for value in objects for key in value):
        yield from _flattened(f"{name}.{key}", [None if value is None else value.get(key) for value in values])


def _vectors(values: Sequence[Any]) -> Floats | None:
    """The rows of a column as a matrix, if they are equally long lists of numbers. A missing one is all NaN."""
    if not all(value is None or isinstance(value, list | tuple | np.ndarray) for value in values):
        return None
    try:
        given = np.array([value for value in values if value is not None])
    except ValueError:  # Their lengths differ.
        return None
    if given.ndim != 2 or not given.size or given.dtype.kind not in "iuf":
        return None
    matrix = np.full((len(values), given.shape[1]), np.nan)
    matrix[[value is not None for value in values]] = given
    return matrix


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal | np.number) and not isinstance(value, bool)


def _text(value: Any) -> str:
    """Write a value as a cell of CSV: a list as JSON, and 1.0 as 1, since a gap turns whole numbers into floats."""
    if isinstance(value, str):
        return tidy(_HALF_A_CHARACTER.sub("\ufffd", value)).strip()
    if isinstance(value, bytes):
        return _text(value.decode(errors="backslashreplace"))
    if isinstance(value, list | tuple | set | frozenset | np.ndarray):
        return json.dumps(_listed(value), ensure_ascii=False)
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(int(value) if value.is_integer() else value)
    return "" if is_missing(value) else str(value)


def _listed(values: Any) -> list[Any]:
    if isinstance(values, set | frozenset):
        values = sorted(values, key=str)
    is_list = list | tuple | np.ndarray
    return [_listed(value) if isinstance(value, is_list) else _text(value) for value in values]
