"""A table of bare cells, from which the kinds of its columns and its way of writing numbers are told."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from hexembed.data.schema import CATEGORY, NUMBER, TEXT
from hexembed.data.tables.numbers import MISSING, are_plain, decimal_marks, with_point
from hexembed.data.tables.table import Table, no_header_advice
from hexembed.io.wording import option, shown
from hexembed.io.words import count_words
from hexmodel.arrays import Floats

#: A cell with more words is prose, however often it recurs.
_MOST_WORDS_OF_A_NAME = 5


@dataclass
class Spreadsheet(Table):
    """CSV, TSV or a sheet of Excel."""

    has_notes: ClassVar[bool] = True

    delimiter: str = ""

    def doubt(self) -> str:
        is_row = self.header and any(map(self._is_headed_by_a_cell, range(len(self.names))))
        return no_header_advice() if is_row or (self.header and len(self.names) == 1) else ""

    def kind(self, column: int) -> str:
        if column in self.text_columns:
            return TEXT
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
        longest = max(map(count_words, words))
        is_prose = len(distinct) > len(cells) / 2 or longest > _MOST_WORDS_OF_A_NAME
        return TEXT if is_prose and longest > 1 else CATEGORY

    def _column_of_numbers(self, column: int) -> Floats:
        cells = self.cells(column)
        plain = {} if are_plain(cells) else with_point(set(cells), self._decimal_mark(column))
        return self._as_numbers(column, [plain.get(cell, cell) for cell in cells])

    def _is_headed_by_a_cell(self, column: int) -> bool:
        name = self.names[column]
        return bool(name) and (bool(decimal_marks(name)) or count_words(name) > 2 or name in self.cells(column))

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
