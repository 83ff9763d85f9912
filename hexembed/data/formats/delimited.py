"""CSV and TSV as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from hexembed.data.schema import CATEGORY, NUMBER, TEXT
from hexembed.data.tables.numbers import MISSING, are_plain, decimal_marks, with_point
from hexembed.data.tables.table import Table, folded
from hexembed.io import limits
from hexembed.io.source import Source
from hexembed.io.wording import option, shown
from hexmodel.arrays import Matrix
from hexmodel.errors import InputError, counted

#: The header is sought among this many rows that are not blank.
_HEADER_ROWS = 30


class Header(NamedTuple):
    """A row that may be the header. The greatest is the likeliest."""

    known_names: int
    is_full: bool
    filled: int
    minus_line: int
    delimiter: str


@dataclass
class DelimitedTable(Table):
    """A table whose kinds, and way of writing numbers, are told from the cells."""

    delimiter: str = ","

    def kind(self, column: int) -> str:
        cells = self.cells(column)
        distinct = set() if are_plain(cells) else set(cells)
        words = {cell for cell in distinct if cell.lower() not in MISSING and not decimal_marks(cell)}
        if not words:
            return NUMBER
        if sum(cell in words for cell in cells) <= sum(cell.lower() not in MISSING for cell in cells) / 2:
            row = next(row for row, cell in enumerate(cells) if cell in words)
            raise self.source.error(
                f"Column {self.names[column]!r} holds mostly numbers, but also {shown(cells[row])}. "
                f"Correct it, name the column in {option('text')}, or leave it out of {option('features')}.",
                self.lines[row],
            )
        if all(re.fullmatch(r"\W{0,3}[0-9][0-9\W]*+\w{0,3}", word) for word in words):
            self.source.warn(
                f"Column {self.names[column]!r} is not read as numbers, because of cells such as "
                f"{shown(min(words))}. If it holds amounts or dates, write them as plain numbers."
            )
        is_prose = len(distinct) > len(cells) / 2 or max(len(word.split()) for word in words) > 5
        return TEXT if is_prose and any(len(word.split()) > 1 for word in words) else CATEGORY

    def numbers(self, columns: Sequence[int]) -> Matrix:
        X = np.empty((len(self.lines), len(columns)))
        for k, column in enumerate(columns):
            cells = self.cells(column)
            plain = {} if are_plain(cells) else with_point(set(cells), self._decimal_mark(column))
            X[:, k] = self._as_numbers(column, [plain.get(cell, cell) for cell in cells])
        return X

    def _decimal_mark(self, column: int) -> str:
        """The column's own cells decide; where all are like 1,234 or 1.234, the other columns do."""
        cells = self.cells(column)
        own = self._proven_marks(column)
        if len(own) > 1:
            row = max(cells.index(cell) for cell in own.values())
            message = f"Column {self.names[column]!r} has both {own['.']!r} and {own[',']!r}."
            raise self.source.error(f"{message} Use one decimal mark throughout.", self.lines[row])
        if own:
            return next(iter(own))
        row = next((row for row, cell in enumerate(cells) if re.search("[.,]", cell) and decimal_marks(cell)), -1)
        if row >= 0 and len(self._marks_of_file) == 1:
            return next(iter(self._marks_of_file))
        if row >= 0 and ("," in cells[row]) != (self.delimiter == ";"):
            raise self.source.error(
                f"{cells[row]!r} in column {self.names[column]!r} may have a decimal or a thousands mark. "
                "Save the numbers with no thousands mark, or with another count of decimals.",
                self.lines[row],
            )
        return "," if self.delimiter == ";" else "."

    def _proven_marks(self, column: int) -> dict[str, str]:
        """Each decimal mark that some cell cannot do without, and the first such cell."""
        marks = {decimal_marks(cell): cell for cell in reversed(dict.fromkeys(self.cells(column)))}
        return {mark: cell for mark, cell in marks.items() if len(mark) == 1}

    @cached_property
    def _marks_of_file(self) -> set[str]:
        numeric = (
            column
            for column, cells in enumerate(self.columns)
            if all(cell.lower() in MISSING or decimal_marks(cell) for cell in set(cells))
        )
        return {mark for column in numeric for mark in self._proven_marks(column)}


def parse_delimited(source: Source, expected: Collection[str]) -> DelimitedTable:
    """Read a table. The `expected` column names help to tell the delimiter, and the header from a title."""
    limit = csv.field_size_limit(limits.MAX_BYTES - 1)
    try:
        known = {folded(name) for name in expected}
        header = max(_header(source, delimiter, known) for delimiter in ",;\t|")
        rows = {line: cells for line, cells in _all_rows(source, header.delimiter) if line >= -header.minus_line}
    finally:
        csv.field_size_limit(limit)
    if len(rows) < 2:
        raise source.error("Expected a header with rows under it. Check that the file was saved in full.")
    line = next(iter(rows))
    names = rows.pop(line)
    while not names[-1]:
        names.pop()
    cells = [_fitted(source, row, values, names) for row, values in rows.items()]
    columns = list(zip(*cells, strict=True))
    return DelimitedTable(source, names, line, list(rows), columns, delimiter=header.delimiter)


def _rows(source: Source, delimiter: str, *, strict: bool, quoted: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Yield the first line and the stripped cells of each row that is not blank."""
    reader = csv.reader(
        io.StringIO(source.text),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )
    line = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        message = "The quotation marks of this row do not pair up. Double any that lie inside a quoted cell."
        raise source.error(message, line) from None


def _all_rows(source: Source, delimiter: str) -> list[tuple[int, list[str]]]:
    try:
        rows = list(_rows(source, delimiter, strict=True))
    except InputError:
        # Tabs need no quotes, and spaces may follow a closing quote. Neither reading can merge rows.
        if delimiter == "\t":
            return list(_rows(source, delimiter, strict=True, quoted=False))
        tidy = re.sub(rf'" ++(?=[{delimiter}\n]|\Z)', '"', source.text)
        list(_rows(Source(source.name, tidy), delimiter, strict=True))
        return list(_rows(source, delimiter, strict=False))
    if delimiter == "\t" and any(_joins_rows(source, line, cells) for line, cells in rows):
        return list(_rows(source, delimiter, strict=True, quoted=False))
    return rows


def _joins_rows(source: Source, line: int, cells: list[str]) -> bool:
    """Whether two stray quotation marks have made one row of lines that each have a whole row's tabs."""
    breaks = sum(cell.count("\n") for cell in cells)
    lines = source.lines[line - 1 : line + breaks] if breaks else []
    return {content.count("\t") for content in lines if content} == {len(cells) - 1} != {0}


def _header(source: Source, delimiter: str, known: set[str]) -> Header:
    rows: list[tuple[int, list[str]]] = []
    with suppress(InputError):
        rows += islice(_rows(source, delimiter, strict=False), _HEADER_ROWS)
    widths = [sum(map(bool, cells)) for _, cells in rows]
    usual = sorted(widths)[len(widths) // 2] if rows else 0
    # A title is narrower than the table. Rows of data may hold the names of labels too, so the first wins.
    for (line, cells), filled in zip(rows, widths, strict=True):
        matches = len(known.intersection(map(folded, cells)))
        if matches and filled >= min(usual, 2):
            return Header(matches, filled >= usual, filled, -line, delimiter)
    for (line, _), filled in zip(rows, widths, strict=True):
        if filled >= usual - 1 and filled >= min(usual, 2):
            return Header(0, filled >= usual > 1, filled, -line, delimiter)
    return Header(0, False, 0, 0, delimiter)


def _fitted(source: Source, line: int, cells: list[str], names: list[str]) -> list[str]:
    width = len(names)
    if len(cells) < width or any(cells[width:]):
        raise source.error(
            f"This row has {counted(len(cells), 'cell')}, but the header names {width:,}. "
            "Quote a cell that holds the delimiter, keep empty cells, and remove notes from the table.",
            line,
        )
    if cells[:width] == names:
        raise source.error("The header comes again here. Remove this line.", line)
    return cells[:width]
