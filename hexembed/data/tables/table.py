"""Named columns of cells, whether from ARFF or CSV."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np

from hexembed.data.tables.numbers import plain_numbers
from hexembed.io.source import Source
from hexembed.io.wording import shown
from hexmodel.arrays import Matrix
from hexmodel.errors import did_you_mean


def folded(name: str) -> str:
    """Return a header as it is compared: whatever its case and spacing."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


@dataclass
class Table:
    """A file's columns. A subclass says what kind each is, and may store the cells otherwise.

    Attributes
    ----------
    header : int
        The line of the names, or 0 if they have a line each.
    lines : list of int
        Where each row starts.
    hierarchies : dict
        The paths or edges that a hierarchical column declares, with their line.
    """

    source: Source
    names: list[str]
    header: int
    lines: list[int]
    columns: Sequence[Sequence[str]]
    hierarchies: dict[int, tuple[list[str], int]] = field(default_factory=dict)
    index_base: int | None = None

    def cells(self, column: int) -> Sequence[str]:
        """Return a column's cells, stripped."""
        return self.columns[column]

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
            X[:, k] = self._as_numbers(column, self.cells(column))
        return X

    def find(self, name: str) -> int | None:
        """Return the column with this name, as it is spelt or else whatever its case and spacing."""
        found = self._exact.get(name) or self._folded.get(folded(name), [])
        if len(found) > 1:
            raise self.source.error(f"{len(found)} columns are called {shown(name)}. Rename them.", self.header)
        return found[0] if found else None

    def require(self, names: Iterable[str], remedy: str) -> list[int]:
        """Return the columns with these names, in this order."""
        columns = []
        for name in names:
            if (column := self.find(name)) is None:
                hint = did_you_mean(name, self.names) or f" among {self.listing()}"
                raise self.source.error(f"There is no column {name!r}{hint}. {remedy}", self.header)
            columns.append(column)
        return columns

    def select(self, patterns: Iterable[str], remedy: str) -> list[int]:
        """Like `require`, for names that a user typed, which may overlap and hold the wildcard ``*``."""
        found = (self._matching(pattern) or self.require([pattern], remedy) for pattern in patterns)
        return list(dict.fromkeys(column for columns in found for column in columns))

    def listing(self) -> str:
        """Name the columns, or the first and last of many."""
        names = [shown(name) for name in self.names]
        return ", ".join(names if len(names) <= 12 else [*names[:6], "...", *names[-5:]])

    def _as_numbers(self, column: int, cells: Sequence[str]) -> Matrix:
        return plain_numbers(self.source, cells, lambda row: (self.lines[row], f"column {self.names[column]!r}"))

    def _matching(self, pattern: str) -> list[int]:
        if "*" not in pattern or self.find(pattern) is not None:
            return []
        return [k for k, name in enumerate(self.names) if fnmatchcase(name.casefold(), pattern.casefold())]

    @cached_property
    def _exact(self) -> dict[str, list[int]]:
        return _positions(self.names)

    @cached_property
    def _folded(self) -> dict[str, list[int]]:
        return _positions(map(folded, self.names))


def _positions(names: Iterable[str]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for column, name in enumerate(names):
        positions.setdefault(name, []).append(column)
    return positions
