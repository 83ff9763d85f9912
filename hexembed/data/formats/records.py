"""Tables whose values have types: a DataFrame, and the records of JSON."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, NamedTuple, Self

import numpy as np

from hexembed.data.formats.shapes import Examples
from hexembed.data.schema import CATEGORY, NUMBER
from hexembed.data.tables.spreadsheet import Spreadsheet
from hexembed.io import limits
from hexembed.io.source import Source
from hexmodel.arrays import Floats
from hexmodel.graph.hex_format import tidy
from hexmodel.graph.paths import is_missing

#: JSON can hold half an emoji, where a text was cut short, and UTF-8 cannot.
_HALF_A_CHARACTER = re.compile(r"[\ud800-\udfff]")


class _Column(NamedTuple):
    name: str
    values: Any
    #: Values that show every shape that the column has in the whole file.
    examples: Any


@dataclass
class RecordTable(Spreadsheet):
    """A table whose numbers and categories are known by their types. Its strings are told as a spreadsheet's are."""

    has_notes = False
    values: Sequence[Sequence[Any]] = ()
    #: For each column, values that stand for those of the whole file.
    examples: Sequence[Sequence[Any]] = ()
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
        cells = super().with_rows(lines).columns
        return replace(self, lines=lines, values=cells, examples=cells, _cells={})

    def with_vectors_spread(self, but: Collection[str]) -> Self:
        whole = {column for pattern in but for column in self.matching(pattern)}
        columns: list[_Column] = []
        moved = {}
        for k, column in enumerate(map(_Column, self.names, self.values, self.examples)):
            moved[k] = len(columns)
            columns += [column] if k in whole else _spread(column)
        names, values, examples = ([column[part] for column in columns] for part in range(len(_Column._fields)))
        return replace(
            self,
            names=names,
            values=values,
            examples=examples,
            declared={moved[column]: categories for column, categories in self.declared.items()},
            identifiers={moved[column] for column in self.identifiers},
            _cells={},
        )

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
        if isinstance(self.values[column], np.ndarray):
            return True
        return all(is_missing(value) or _is_number(value) for value in self.examples[column])


def parse_frame(
    source: Source, frame: Any, form: str = "a DataFrame", *, first_row: int = 1, examples: Examples | None = None
) -> RecordTable:
    """Read a DataFrame. An index with a name is a column too, but no feature unless it is named as one."""
    if not len(frame):
        raise source.error("There are no rows. Check where the table came from.")
    series = _series(frame)
    table = _table(source, form, list(range(first_row, first_row + len(frame))), columns_of_frame(frame), examples)
    for name, cells in series:
        if cells.dtype == "category":
            names = dict.fromkeys(filter(None, map(_text, cells.cat.categories)))
            table.declared[table.names.index(_text(str(name)))] = list(names)
    table.identifiers = set(range(len(table.names) - (len(series) - frame.shape[1]), len(table.names)))
    return table


def columns_of_frame(frame: Any) -> list[tuple[str, Any]]:
    """Return the name and the values of each column."""
    return [(str(name), _values(cells)) for name, cells in _series(frame)]


def table_of_records(
    source: Source, form: str, records: Sequence[tuple[int, Mapping[str, Any]]], examples: Examples | None = None
) -> RecordTable:
    """Make a column of each key that some record has, here or in the `examples`. The records come with their lines."""
    columns = columns_of_records(source, records, examples or ())
    return _table(source, form, [line for line, _ in records], columns, examples)


def columns_of_records(
    source: Source, records: Sequence[tuple[int, Mapping[str, Any]]], keys: Iterable[str] = ()
) -> list[tuple[str, Any]]:
    """Return the name and the values of each column: those of `keys`, and then any others."""
    keys = dict.fromkeys(keys) | dict.fromkeys(key for _, record in records for key in record)
    if len(keys) * len(records) > limits.MAX_CELLS:
        raise source.error(f"Its records and keys make more than {limits.MAX_CELLS:,} cells. Use fewer of either.")
    return [(key, [record.get(key) for _, record in records]) for key in keys]


def _series(frame: Any) -> list[tuple[Any, Any]]:
    index = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return [*frame.items(), *((name, frame.index.get_level_values(name).to_series()) for name in index)]


def _table(
    source: Source, form: str, lines: list[int], given: list[tuple[str, Any]], examples: Examples | None
) -> RecordTable:
    nested = (_Column(name, values, values if examples is None else examples[name]) for name, values in given)
    columns = [column for whole in nested for column in _flattened(whole)]
    names = [_text(column.name) for column in columns]
    objects = sorted({_text(name) for name, _ in given}.difference(names))
    table = RecordTable(source, form, names, 0, lines, (), objects=objects)
    table.values = [column.values for column in columns]
    table.examples = [column.examples for column in columns]
    return table


def _values(cells: Any) -> Any:
    """A Series as an array if it is one of numbers, and otherwise as a list with None for what is missing."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iuf":
        return cells.to_numpy()
    return [None if missing else value for value, missing in zip(cells, cells.isna().tolist(), strict=True)]


def _flattened(column: _Column) -> Iterator[_Column]:
    """Yield a column, or if it holds objects a column for each of their keys, named as in ``kept.id``."""
    objects = [] if isinstance(column.values, np.ndarray) else [value for value in column.examples if value is not None]
    if not all(isinstance(value, Mapping) for value in objects) or not any(objects):
        yield column
        return
    for key in dict.fromkeys(key for value in objects for key in value):
        values, examples = ([None if value is None else value.get(key) for value in part] for part in column[1:])
        yield from _flattened(_Column(f"{column.name}.{key}", values, examples))


def _spread(column: _Column) -> list[_Column]:
    """A column for each entry, if the values are equally long lists of numbers. A missing one is all NaN."""
    if isinstance(column.values, np.ndarray) or not (width := _width_of_vectors(column.examples)):
        return [column]
    matrix = np.full((len(column.values), width), np.nan)
    if rows := [row for row, value in enumerate(column.values) if value is not None]:
        matrix[rows] = [column.values[row] for row in rows]
    return [_Column(f"{column.name}.{k}", values, values) for k, values in enumerate(matrix.T)]


def _width_of_vectors(values: Sequence[Any]) -> int:
    if not all(value is None or isinstance(value, list | tuple | np.ndarray) for value in values):
        return 0
    try:
        given = np.array([value for value in values if value is not None])
    except ValueError:  # Their lengths differ.
        return 0
    return given.shape[1] if given.ndim == 2 and given.dtype.kind in "iuf" else 0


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
