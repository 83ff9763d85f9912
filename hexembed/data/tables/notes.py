"""Rows of a spreadsheet that may be no data: units or totals."""

import math
import re
from collections.abc import Iterable, Sequence

from hexembed.data.tables.numbers import MISSING, decimal_marks, with_point
from hexembed.data.tables.table import Table

_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt|合计|合計) ?:?", re.I)
#: With fewer rows above it, a row is too often their sum by chance.
_FEWEST_ROWS = 3
#: A total is shown rounded, like the numbers that it adds up.
_ROUNDING = 1e-3


def warn_of_notes(table: Table, unlabelled: Sequence[int] = ()) -> None:
    """Point out a row of totals at the foot, or a first or last row that alone is among the `unlabelled` lines.

    Of a file in chunks, `table` is the last.
    """
    if not table.has_notes:
        return
    if len(table.names) > 1 and _ends_in_totals(table):
        table.source.warn("This is read as a row like any other. If it holds totals, remove it.", table.lines[-1])
    elif len(table.lines) > _FEWEST_ROWS and unlabelled in (table.lines[:1], table.lines[-1:]):
        table.source.warn("Only this row has no label. If it holds units, totals or a note, remove it.", unlabelled[0])


def _ends_in_totals(table: Table) -> bool:
    """Whether the last row's only word says so, or it has no word and each of its numbers is a sum."""
    last = {k: cells[-1] for k, cells in enumerate(table.columns) if cells[-1].lower() not in MISSING}
    if words := [column for column, cell in last.items() if not decimal_marks(cell)]:
        word = last[words[0]]
        return len(words) == 1 and bool(_TOTAL.fullmatch(word)) and table.survey(_is_new, words[0], word)
    return bool(last) and all(table.survey(_ends_in_its_sum, column, cell) for column, cell in last.items())


def _is_new(tables: Iterable[Table], column: int, word: str) -> bool:
    """Whether there are rows above the last, and none has its word."""
    n_rows = n_words = 0
    for table in tables:
        n_rows += len(table.lines)
        n_words += table.cells(column).count(word)
    return n_rows > 1 and n_words == 1


def _ends_in_its_sum(tables: Iterable[Table], column: int, last: str) -> bool:
    marks = decimal_marks(last)
    sums = dict.fromkeys(marks, 0.0)
    n_terms = dict.fromkeys(marks, 0)
    n_rows = 0
    for table in tables:
        cells = table.cells(column)
        n_rows += len(cells)
        for mark in marks:
            plain = with_point(set(cells), mark)
            numbers = [float(plain[cell]) for cell in cells if cell in plain]
            sums[mark] += sum(numbers)
            n_terms[mark] += sum(map(bool, numbers))
    totals = {mark: float(with_point([last], mark)[last]) for mark in marks}
    return n_rows > _FEWEST_ROWS and any(
        n_terms[mark] - bool(total) > 1 and math.isclose(sums[mark] - total, total, rel_tol=_ROUNDING)
        for mark, total in totals.items()
    )
