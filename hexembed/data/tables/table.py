"""Named columns of cells, whatever the format that they came in."""

import unicodedata
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import ClassVar, Self, TypeVar

import numpy as np

from hexembed.data.tables.numbers import plain_numbers
from hexembed.io.chunks import Chunks
from hexembed.io.source import Source
from hexembed.io.wording import setting, shown
from hexmodel.arrays import Floats, Matrix
from hexmodel.errors import did_you_mean

Value = TypeVar("Value")


def folded(name: str) -> str:
    """Return a header as it is compared: whatever its case and spacing."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


def unnamed(column: int) -> str:
    """Name a column of a file with no header."""
    return f"column {column + 1}"


def no_header_advice() -> str:
    """What ends a message about a header that may be a row."""
    return f" If the file has no header, add {setting('header', False)}; its columns are then numbered from 1."


@dataclass
class Table:
    """A file's columns. A subclass says what kind each is, and may store the cells otherwise.

    Attributes
    ----------
    form : str
        The format, in words.
    header : int
        The line of the names, or 0 if there is no one such line.
    lines : list of int
        Where each row starts.
    empty : list of int
        The lines of the records that hold nothing. They teach nothing, but each needs its prediction.
    hierarchies : dict
        The paths or edges that a hierarchical column declares, with their line.
    label_columns, text_columns, identifiers
        The columns that the file itself declares as labels, as text, and as naming the rows.
    objects : list of str
        The columns of objects, which have given way to a column for each key.
    file : Chunks or None
        If these rows are one chunk of a file, all the chunks. What depends on other rows is asked of `survey`.
    """

    #: Whether people lay the format out by hand, with titles, units and totals.
    has_notes: ClassVar[bool] = False

    source: Source
    form: str
    names: list[str]
    header: int
    lines: list[int]
    columns: Sequence[Sequence[str]]
    empty: list[int] = field(default_factory=list)
    hierarchies: dict[int, tuple[list[str], int]] = field(default_factory=dict)
    label_columns: list[int] = field(default_factory=list)
    text_columns: set[int] = field(default_factory=set)
    identifiers: set[int] = field(default_factory=set)
    objects: list[str] = field(default_factory=list)
    index_base: int | None = None
    file: "Chunks[Table] | None" = field(default=None, init=False)

    @property
    def is_headerless(self) -> bool:
        return self.has_notes and not self.header

    def survey(self, function: Callable[..., Value], *arguments: Hashable) -> Value:
        """Return ``function(tables, *arguments)`` for the tables of the whole file."""
        return self.file.survey(function, *arguments) if self.file else function([self], *arguments)

    def once(self, key: Hashable, action: Callable[[], None]) -> None:
        """Do something, such as warn, unless a chunk of the same file has done it."""
        return self.file.once(key, action) if self.file else action()

    def cells(self, column: int) -> Sequence[str]:
        """Return a column's cells, stripped."""
        return self.columns[column]

    def strings(self, column: int) -> list[str | None]:
        """Return a column's text or categories, with None where one is missing."""
        return [None if cell in ("", "?") else cell for cell in self.cells(column)]

    def with_rows(self, lines: list[int]) -> Self:
        """Return the rows that start on these lines. A line that has no row gets empty cells."""
        row_of = {line: row for row, line in enumerate(self.lines)}
        columns = map(self.cells, range(len(self.names)))
        chosen = [[cells[row_of[line]] if line in row_of else "" for line in lines] for cells in columns]
        return replace(self, lines=lines, columns=chosen)

    def with_vectors_spread(self, but: Collection[str]) -> Self:
        """Return the table with a column such as ``mean.0`` for each entry of its vectors, `but` for some columns."""
        return self

    def has_types(self, column: int) -> bool:
        """Whether the file says what a column holds, so that nothing is told from its cells."""
        return False

    def nulls(self, column: int) -> list[int]:
        """Return the lines that have no value at all in a column, where a format tells that from an empty one."""
        return []

    def doubt(self) -> str:
        """Return what to add to a message about the header, if that looks like a row."""
        return ""

    def kind(self, column: int) -> str:
        """Tell whether a column holds numbers, categories or text."""
        raise NotImplementedError

    def categories(self, column: int) -> Sequence[str]:
        """Return the categories that the file declares for a column."""
        return ()

    def numbers(self, columns: Sequence[int]) -> Matrix:
        """Return some columns as floats, with NaN where a value is missing."""
        X = np.empty((len(self.lines), len(columns)))
        for k, column in enumerate(columns):
            X[:, k] = self._column_of_numbers(column)
        return X

    def find(self, name: str) -> int | None:
        """Return the column with this name, as it is spelt or else whatever its case and spacing."""
        if self.is_headerless and name.isdecimal():
            name = f"column {name}"
        found = self._exact.get(name) or self._folded.get(folded(name), [])
        if len(found) > 1:
            message = f"{len(found)} columns are called {shown(name)}. Rename them."
            raise self.source.error(message + self.doubt(), self.header)
        return found[0] if found else None

    def require(self, names: Iterable[str], remedy: str) -> list[int]:
        """Return the columns with these names, in this order."""
        columns = []
        for name in names:
            if (column := self.find(name)) is None:
                hint = did_you_mean(name, self.names) or f" among {self.listing()}"
                raise self.source.error(f"There is no column {name!r}{hint}. {remedy}{self.doubt()}", self.header)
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

    def _column_of_numbers(self, column: int) -> Floats:
        return self._as_numbers(column, self.cells(column))

    def _as_numbers(self, column: int, cells: Sequence[str]) -> Floats:
        return plain_numbers(self.source, cells, lambda row: (self.lines[row], f"column {self.names[column]!r}"))

    @cached_property
    def _exact(self) -> dict[str, list[int]]:
        return _positions(self.names)

    @cached_property
    def _folded(self) -> dict[str, list[int]]:
        return _positions(map(folded, self.names))


def linked(tables: Chunks[Table]) -> Chunks[Table]:
    """Return the same chunks, each of which knows the others."""

    def link(table: Table) -> Table:
        table.file = file
        return table

    file = tables.map(link)
    return file


def empty_rows(tables: Iterable[Table]) -> int:
    """Count the records that hold nothing."""
    return sum(len(table.empty) for table in tables)


def _positions(names: Iterable[str]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for column, name in enumerate(names):
        positions.setdefault(name, []).append(column)
    return positions
