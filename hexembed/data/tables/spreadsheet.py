"""A table of bare cells, from which the kinds of its columns and its way of writing numbers are told."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from hexembed.data.schema import CATEGORY, NUMBER, TEXT
from hexembed.data.tables.marks import Marks, marks_of_columns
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
        is_row = self.header and self.survey(_is_headed_by_a_cell)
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

    def _decimal_mark(self, column: int) -> str:
        """The column's own cells decide; where all are like 1,234 or 1.234, the other columns do."""
        own = self._marks[column]
        if len(own.proofs) > 1:
            message = f"Column {self.names[column]!r} has both {own.proofs['.'].text!r} and {own.proofs[','].text!r}."
            raise self.source.error(f"{message} Use one decimal mark throughout.", max(own.proofs.values()).line)
        if own.proofs:
            return next(iter(own.proofs))
        of_file = {mark for marks in self._marks if marks.is_numeric and self.has_notes for mark in marks.proofs}
        if own.doubtful and len(of_file) == 1:
            return of_file.pop()
        if own.doubtful and ("," in own.doubtful.text) != (self.delimiter == ";"):
            raise self.source.error(
                f"{own.doubtful.text!r} in column {self.names[column]!r} may have a decimal or a thousands mark. "
                "Save the numbers with no thousands mark, or with another count of decimals.",
                own.doubtful.line,
            )
        return "," if self.delimiter == ";" else "."

    @cached_property
    def _marks(self) -> list[Marks]:
        return self.survey(marks_of_columns)


def _is_headed_by_a_cell(tables: Iterable[Table]) -> bool:
    return any(
        name and (decimal_marks(name) or count_words(name) > 2 or name in table.cells(column))
        for table in tables
        for column, name in enumerate(table.names)
    )
