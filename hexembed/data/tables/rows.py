"""Make tables of the rows under a spreadsheet's header."""

from collections.abc import Iterable, Iterator
from itertools import chain, takewhile

from hexembed.data.tables.header import Rows
from hexembed.data.tables.spreadsheet import Spreadsheet
from hexembed.data.tables.table import Table, no_header_advice, unnamed
from hexembed.io.chunks import Chunks
from hexembed.io.source import Source
from hexembed.io.wording import setting
from hexmodel.errors import counted


def spreadsheets(
    source: Source, form: str, chunks: Iterable[Rows], header: int | None, delimiter: str = ""
) -> Chunks[Table]:
    """Make tables of the rows under line `header`, or of all if that is None. A blank line is a row of no cells."""

    def rows_under(top: int) -> Iterator[tuple[int, list[str]]]:
        return (row for row in chain.from_iterable(chunks) if row[0] > top)

    top = header or 0
    above = dict(takewhile(lambda row: row[0] <= top, (row for row in rows_under(0) if any(row[1]))))
    if header is None:
        width = max((len(_trimmed(cells)) for _, cells in rows_under(0)), default=0)
        names = [unnamed(column) for column in range(width)]
    else:
        names = _trimmed(above.pop(header, []))
    if not any(any(cells) for _, cells in rows_under(top)):
        advice = no_header_advice() if names else ""
        raise source.error(f"Expected a header with rows under it. Check that the file was saved in full.{advice}")
    blanks_end = _end_of_blank_records(rows_under(top)) if len(names) == 1 else 0

    def read() -> Iterator[Table]:
        for chunk in chunks:
            rows = [row for row in chunk if row[0] > top]
            filled = {line: _fitted(source, line, cells, names, header) for line, cells in rows if any(cells)}
            columns = list(zip(*filled.values(), strict=True)) or [()] * len(names)
            empty = [line for line, cells in rows if not any(cells) and (len(cells) >= len(names) or line < blanks_end)]
            if filled or empty:
                yield Spreadsheet(source, form, names, top, list(filled), columns, empty, delimiter=delimiter)

    if wide := [line for line, cells in above.items() if sum(map(bool, cells)) >= len(names)]:
        message = f"This is left out as a title, since the header is taken to be {source.unit} {header}."
        source.warn(message + no_header_advice(), wide[0])
    return Chunks(read)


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


def _end_of_blank_records(rows: Iterable[tuple[int, list[str]]]) -> int:
    """In a table of one column, a blank line is an empty record up to the last filled one, unless it is spacing."""
    n_filled = last_line = 0
    alternates = True
    for k, (line, cells) in enumerate(rows):
        if any(cells):
            alternates &= k == 2 * n_filled + 1
            n_filled += 1
            last_line = line
    return 0 if alternates and n_filled > 1 else last_line
