"""Named columns of cells, whatever the format that they came in, and a file as chunks of them."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import zip_longest
from typing import Any, Generic, Self, TypeVar

import numpy as np

from hexembed.io.source import Source
from hexembed.io.wording import setting, shown
from hexmodel.arrays import Floats, Matrix
from hexmodel.errors import InputError, did_you_mean
from hexmodel.graph.hex_format import tidy
from hexmodel.graph.paths import is_missing

#: A chunk of a streamed file ends at this many rows, or once it has this many characters.
ROWS = 2000
CHARACTERS = 2**20

_NUMBERS = (int, float, Decimal, np.number)

Chunk = TypeVar("Chunk")
Value = TypeVar("Value")


class Chunks(Generic[Chunk]):
    """Each loop over these reads them anew, from the first. A file that is not streamed is one chunk."""

    def __init__(self, read: Callable[[], Iterable[Chunk]]) -> None:
        self._read = read

    def __iter__(self) -> Iterator[Chunk]:
        return iter(self._read())

    def map(self, function: Callable[[Chunk], Value]) -> "Chunks[Value]":
        """Return what a function makes of each chunk."""
        return Chunks(lambda: map(function, self))


def in_chunks(source: Source, read: Callable[[], Iterable[tuple[Any, ...]]]) -> Chunks[list[Any]]:
    """Gather a file's rows, each of which starts with its line and its text."""

    def gathered() -> Iterator[list[Any]]:
        chunk = []
        size = 0
        for row in read():
            chunk.append(row)
            size += len(row[1])
            if len(chunk) >= ROWS or size >= CHARACTERS:
                yield chunk
                chunk, size = [], 0
        yield from filter(None, [chunk])

    return Chunks(gathered if source.is_streamed else list(filter(None, [list(read())])).copy)


@dataclass
class Table:
    """Some rows of a file, by column.

    Attributes
    ----------
    form : str
        The format, in words.
    lines : sequence of int
        Where each row starts.
    values : sequence
        Each column as an array of numbers, or as a list of any values.
    header : int or None
        The line of the names; 0 if there is no one such line, and None if the columns have only numbers.
    empty : list of int
        The rows that hold nothing. They teach nothing, but each needs its prediction.
    kinds, categories, hierarchies : dict
        What the file declares of some columns. A hierarchy is its paths or edges, and their line.
    label_columns, identifiers
        The columns that the file declares as labels, and as naming the rows.
    matrix, index_base
        In a sparse file, the columns of numbers, and the number of the first.
    delimiter : str
        In a spreadsheet, which people lay out by hand, what stands between the cells.
    """

    source: Source
    form: str
    names: list[str]
    lines: Sequence[int]
    values: Sequence[Any]
    header: int | None = 0
    empty: list[int] = field(default_factory=list)
    kinds: dict[int, str] = field(default_factory=dict)
    categories: dict[int, Sequence[str]] = field(default_factory=dict)
    hierarchies: dict[int, tuple[Sequence[str], int]] = field(default_factory=dict)
    label_columns: list[int] = field(default_factory=list)
    identifiers: set[int] = field(default_factory=set)
    matrix: Matrix | None = None
    index_base: int | None = None
    delimiter: str = ""
    _cells: dict[int, list[str]] = field(default_factory=dict, init=False)

    @property
    def is_declared(self) -> bool:
        """Whether the format declares every column, so that nothing is told from the cells."""
        return self.form.endswith("ARFF")

    @classmethod
    def of_rows(
        cls, source: Source, rows: Mapping[int, list[str]], names: Sequence[str] = (), header: int | None = None
    ) -> Self:
        """Make a table of rows of cells, given by line. A short row is padded."""
        names = list(names) or numbered(max(map(len, rows.values()), default=0))
        columns = [column[1:] for column in zip_longest(names, *rows.values(), fillvalue="")]
        return cls(source, "a table", names, list(rows), columns, header)

    def column(self, k: int) -> Any:
        """Return a column's values as the format gives them."""
        return self.matrix[:, [k]].toarray()[:, 0] if self.values[k] is None else self.values[k]  # type: ignore[index]

    def texts(self, columns: Sequence[int]) -> list[list[str]]:
        """Return some columns as stripped text."""
        if unread := [k for k in columns if k not in self._cells]:
            self._cells |= zip(unread, self._as_text(unread), strict=True)
        return [self._cells[k] for k in columns]

    def cells(self, column: int) -> list[str]:
        """Return one column as stripped text."""
        return self.texts([column])[0]

    def by_line(self, column: int) -> dict[int, str]:
        """Return the cells of a column that are not empty."""
        return {line: cell for line, cell in zip(self.lines, self.cells(column), strict=True) if cell}

    def floats(self, column: int) -> Floats | None:
        """Return a column with NaN for what is missing, if the format gives it as numbers."""
        values = self.column(column)
        if isinstance(values, np.ndarray):
            return values
        if all(value is None or (isinstance(value, _NUMBERS) and not isinstance(value, bool)) for value in values):
            return np.array([np.nan if value is None else float(str(value)) for value in values])
        return None

    def filled(self) -> Self:
        """Return the table without its empty rows."""
        if not self.empty:
            return self
        rows = sorted(set(range(len(self.lines))) - set(self.empty))
        values = [[column[row] for row in rows] for column in self.values]
        return replace(self, lines=[self.lines[row] for row in rows], values=values, empty=[])

    def find(self, name: str) -> int | None:
        """Return the column with this name, as it is spelt or else whatever its case and spacing."""
        if self.header is None and name.isdecimal():
            name = f"column {name}"
        found = self._places.get(name) or self._places.get((folded(name),), [])
        if len(found) > 1:
            raise self.error(f"{len(found)} columns are called {shown(name)}. Rename them.")
        return found[0] if found else None

    def require(self, names: Iterable[str], remedy: str, *, of_data: bool = True) -> list[int]:
        """Return the columns with these names, in this order."""
        columns = []
        for name in names:
            if (column := self.find(name)) is None:
                hint = did_you_mean(name, self.names) or f" among {self.listing()}"
                message = f"There is no column {name!r}{hint}. {remedy}"
                raise self.error(message) if of_data else self.source.error(message, self.header or 0)
            columns.append(column)
        return columns

    def select(self, patterns: Iterable[str], remedy: str) -> list[int]:
        """Like `require`, for names that a user typed, which may overlap and hold the wildcard ``*``."""
        found = (self.matching(pattern) or self.require([pattern], remedy) for pattern in patterns)
        return list(dict.fromkeys(column for columns in found for column in columns))

    def matching(self, pattern: str) -> list[int]:
        """Return the columns that a typed name stands for: itself, those of a wildcard, or the parts of an object."""
        if (column := self.find(pattern)) is not None:
            return [column]
        if "*" in pattern:
            return [k for k, name in enumerate(self.names) if fnmatchcase(name.casefold(), pattern.casefold())]
        return [k for k, name in enumerate(self.names) if name.startswith(f"{pattern}.") and not self.header]

    def listing(self) -> str:
        """Name the columns, or the first and last of many."""
        names = [shown(name) for name in self.names]
        return ", ".join(names if len(names) <= 12 else [*names[:6], "...", *names[-5:]])

    def error(self, message: str) -> InputError:
        """Return an error about the names of the columns. The line that gave them may have been a row."""
        advice = f" If the file has no header, add {setting('header', False)}; its columns are then numbered from 1."
        return self.source.error(message + advice * bool(self.header), self.header or 0)

    def _as_text(self, columns: list[int]) -> Iterable[list[str]]:
        return (list(map(as_cell, self.column(k))) for k in columns)

    @cached_property
    def _places(self) -> dict[Hashable, list[int]]:
        places = defaultdict[Hashable, list[int]](list)
        for column, name in enumerate(self.names):
            places[name].append(column)
            places[folded(name),].append(column)
        return places


def folded(name: str) -> str:
    """Return a header as it is compared: whatever its case and spacing."""
    return " ".join(tidy(name).casefold().replace("_", " ").split())


def numbered(width: int) -> list[str]:
    """Name the columns of a file with no header."""
    return [f"column {number}" for number in range(1, width + 1)]


def as_cell(value: Any) -> str:
    """Write a value as a cell of CSV: a list as JSON, and 1.0 as 1, since a gap turns whole numbers into floats."""
    if isinstance(value, str):  # JSON can hold half an emoji, where a text was cut short, and UTF-8 cannot.
        return (value if value.isascii() else tidy(re.sub("[\ud800-\udfff]", "\ufffd", value))).strip()
    if isinstance(value, bytes):
        return as_cell(value.decode(errors="backslashreplace"))
    if isinstance(value, list | tuple | set | frozenset | np.ndarray):
        return json.dumps(_listed(value), ensure_ascii=False)
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(int(value) if value.is_integer() else value)
    return "" if is_missing(value) else str(value)


def _listed(values: Any) -> list[Any]:
    values = sorted(values, key=str) if isinstance(values, set | frozenset) else values
    return [_listed(value) if isinstance(value, list | tuple | np.ndarray) else as_cell(value) for value in values]
