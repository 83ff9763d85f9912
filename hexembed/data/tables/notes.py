"""Rows of a spreadsheet that may be no data: units or totals."""

import math
import re
from collections.abc import Sequence

from hexembed.data.tables.numbers import MISSING, decimal_marks, with_point
from hexembed.data.tables.table import Table

_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt|合计|合計) ?:?", re.I)
#: With fewer rows above it, a row is too often their sum by chance.
_FEWEST_ROWS = 3
#: A total is shown rounded, like the numbers that it adds up.
_ROUNDING = 1e-3


def warn_of_notes(table: Table, unlabelled: Sequence[int] = ()) -> None:
    """Point out a row of totals at the foot, or a first or last row that alone is among the `unlabelled` lines."""
    if not table.has_notes:
        return
    if len(table.lines) > 1 and len(table.names) > 1 and _ends_in_totals(table):
        table.source.warn("This is read as a row like any other. If it holds totals, remove it.", table.lines[-1])
    elif len(table.lines) > _FEWEST_ROWS and unlabelled in (table.lines[:1], table.lines[-1:]):
        table.source.warn("Only this row has no label. If it holds units, totals or a note, remove it.", unlabelled[0])


def _ends_in_totals(table: Table) -> bool:
    """Whether the last row's only word says so, or it has no word and each of its numbers is a sum."""
    columns = [cells for cells in table.columns if cells[-1].lower() not in MISSING]
    if words := [cells for cells in columns if not decimal_marks(cells[-1])]:
        return len(words) == 1 and bool(_TOTAL.fullmatch(words[0][-1])) and words[0][-1] not in words[0][:-1]
    return len(table.lines) > _FEWEST_ROWS and bool(columns) and all(map(_ends_in_its_sum, columns))


def _ends_in_its_sum(cells: Sequence[str]) -> bool:
    for mark in decimal_marks(cells[-1]):
        plain = with_point(set(cells), mark)
        *above, last = (float(plain[cell]) for cell in cells if cell in plain)
        if sum(map(bool, above)) > 1 and math.isclose(sum(above), last, rel_tol=_ROUNDING):
            return True
    return False
