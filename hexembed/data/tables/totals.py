"""A row of totals at the foot of a spreadsheet."""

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


def without_totals(table: Table) -> Table:
    """Leave out a last row that both says and holds totals, and point out one that does either."""
    if not table.has_notes or len(table.lines) < 2 or len(table.names) < 2:
        return table
    columns = [cells for cells in table.columns if cells[-1].lower() not in MISSING]
    words = [cells for cells in columns if not decimal_marks(cells[-1])]
    if len(words) > 1 or not all(_TOTAL.fullmatch(cells[-1]) and cells[-1] not in cells[:-1] for cells in words):
        return table
    sums = [_ends_in_its_sum(cells) for cells in columns if decimal_marks(cells[-1])]
    if words and any(sums) and len(table.lines) > _FEWEST_ROWS:
        table.source.warn("This row holds totals, and is left out.", table.lines[-1])
        return table.with_rows(table.lines[:-1])
    if words or (sums and all(sums) and len(table.lines) > _FEWEST_ROWS):
        table.source.warn("This is read as a row like any other. If it holds totals, remove it.", table.lines[-1])
    return table


def _ends_in_its_sum(cells: Sequence[str]) -> bool:
    for mark in decimal_marks(cells[-1]):
        plain = with_point(set(cells), mark)
        *above, last = (float(plain[cell]) for cell in cells if cell in plain)
        if sum(map(bool, above)) > 1 and math.isclose(sum(above), last, rel_tol=_ROUNDING):
            return True
    return False
