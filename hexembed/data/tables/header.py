"""Find the header among a spreadsheet's rows, or do without one, and make a table of the rest."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from hexembed.data.tables.numbers import decimal_marks, with_point
from hexembed.data.tables.spreadsheet import Spreadsheet
from hexembed.data.tables.table import Table, folded, no_header_advice, unnamed
from hexembed.io.source import Source
from hexembed.io.wording import setting
from hexmodel.errors import counted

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


def spreadsheet(source: Source, form: str, rows: Rows, header: int | None, delimiter: str = "") -> Spreadsheet:
    """Make a table of the rows under line `header`, or of all if that is None. A blank line is a row of no cells."""
    filled = {line: cells for line, cells in rows if any(cells) and line >= (header or 0)}
    if header is None:
        width = max((len(_trimmed(cells)) for cells in filled.values()), default=0)
        names = [unnamed(column) for column in range(width)]
    else:
        names = _trimmed(filled.pop(header, []))
    if not filled:
        advice = no_header_advice() if names else ""
        raise source.error(f"Expected a header with rows under it. Check that the file was saved in full.{advice}")
    cells = [_fitted(source, line, values, names, header) for line, values in filled.items()]
    table = Spreadsheet(source, form, names, header or 0, list(filled), list(zip(*cells, strict=True)))
    table.delimiter = delimiter
    table.empty = _empty_records([row for row in rows if row[0] > table.header], len(names))
    if wide := [line for line, cells in rows if line < table.header and sum(map(bool, cells)) >= len(names)]:
        message = f"This is left out as a title, since the header is taken to be {source.unit} {header}."
        source.warn(message + no_header_advice(), wide[0])
    return table


def is_headed_by_a_row_of_numbers(table: Table) -> bool:
    """Whether the header is all numbers, which do not rise as positions, years or wavelengths do."""
    if not table.header or not all(map(decimal_marks, table.names)):
        return False
    numbers = [float(with_point([name], decimal_marks(name)[0])[name]) for name in table.names]
    return not all(left < right for left, right in pairwise(numbers))


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((k + 1 for k, cell in enumerate(cells) if cell), default=0)]


def _fitted(source: Source, line: int, cells: list[str], names: list[str], header: int | None) -> list[str]:
    width = len(names)
    if len(cells) < width or any(cells[width:]):
        one_column = (
            f" If each line is one text, set {setting('input_format', 'tsv')}." if width == 1 or not header else ""
        )
        raise source.error(
            f"This row has {counted(len(cells), 'cell')}, but {'the header names' if header else 'another has'} "
            f"{width:,}. Quote a cell that holds the delimiter, keep empty cells, and remove notes from the table."
            + one_column,
            line,
        )
    if cells[:width] == names:
        raise source.error("The header comes again here. Remove this line.", line)
    return cells[:width]


def _empty_records(rows: Rows, width: int) -> list[int]:
    """The lines whose cells are all empty. In a table of one column a blank line is such, unless it is spacing."""
    filled = [k for k, (_, cells) in enumerate(rows) if any(cells)]
    is_double_spaced = len(filled) > 1 and filled == list(range(1, 2 * len(filled), 2))
    end = filled[-1] if width == 1 and not is_double_spaced else 0
    return [line for k, (line, cells) in enumerate(rows) if not any(cells) and (len(cells) >= width or k < end)]
