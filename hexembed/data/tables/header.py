"""Find the header among a spreadsheet's rows."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from hexembed.data.tables.numbers import decimal_marks, with_point
from hexembed.data.tables.table import Table, folded

#: The header is sought among this many rows that are not blank.
HEADER_ROWS = 30

#: The first line and the stripped cells of each row.
Rows: TypeAlias = Sequence[tuple[int, list[str]]]


class Header(NamedTuple):
    """A row that may be the header. The greatest is the likeliest."""

    known_names: int = 0
    is_full: bool = False
    filled: int = 0
    minus_line: int = 0


def likeliest_header(rows: Rows, expected: Collection[str]) -> Header:
    """Choose among the first rows that are not blank: one with an expected name, or else one as wide as most."""
    known = {folded(name) for name in expected if not name.isdecimal()}  # Any row may hold a number.
    widths = [sum(map(bool, cells)) for _, cells in rows]
    usual = sorted(widths)[len(widths) // 2] if rows else 0
    # A title is narrower than the table. Rows of data may hold the names of labels too, so the first wins.
    for (line, cells), filled in zip(rows, widths, strict=True):
        matches = len(known.intersection(map(folded, cells)))
        if matches and filled >= min(usual, 2):
            return Header(matches, filled >= usual, filled, -line)
    for (line, _), filled in zip(rows, widths, strict=True):
        if filled >= usual - 1 and filled >= min(usual, 2):
            return Header(0, filled >= usual > 1, filled, -line)
    return Header()


def is_headed_by_a_row_of_numbers(table: Table) -> bool:
    """Whether the header is all numbers, which do not rise as positions, years or wavelengths do."""
    if not table.header or not all(map(decimal_marks, table.names)):
        return False
    numbers = [float(with_point([name], decimal_marks(name)[0])[name]) for name in table.names]
    return not all(left < right for left, right in pairwise(numbers))
