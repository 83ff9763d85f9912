"""CSV and TSV as spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, TypeAlias

from hexembed.data.tables.header import HEADER_ROWS, Header, Rows, likeliest_header
from hexembed.data.tables.rows import spreadsheets
from hexembed.data.tables.table import Table
from hexembed.io import limits
from hexembed.io.chunks import Chunks, rows_in_chunks
from hexembed.io.source import Source
from hexmodel.errors import InputError

DELIMITERS = {"csv": ",;|", "tsv": "\t"}
_ANY = "".join(DELIMITERS.values())
_FORMS = {",": "CSV", ";": "CSV with semicolons", "|": "CSV with bars", "\t": "TSV"}
#: Where several delimiters split every row alike, the others are likelier to lie inside cells than the first.
_PREFERRED = "\t;,|"

#: The number of a row's first line, its cells as they stand, and its lines.
_Record: TypeAlias = tuple[int, list[str], list[str]]


def parse_delimited(
    source: Source, expected: Collection[str], *, delimiters: str = _ANY, header: bool = True
) -> Chunks[Table]:
    """Read a table. The `expected` column names help to tell the delimiter, and the header from a title."""
    if header:
        found, delimiter = find_header(source, expected, delimiters)
    else:
        delimiter = _delimiter_of_rows(source, delimiters)
    records = _reader(source, delimiter)
    rows = rows_in_chunks(source, lambda: _rows(records()), lambda row: sum(map(len, row[1])) + len(row[1]))
    return spreadsheets(source, _FORMS[delimiter], rows, -found.minus_line if header else None, delimiter)


def find_header(source: Source, expected: Collection[str], delimiters: str = _ANY) -> tuple[Header, str]:
    """Return the likeliest header, and the delimiter that gives it."""
    preferred = sorted(delimiters, key=_PREFERRED.index)
    found = ((likeliest_header(_first_rows(source, delimiter), expected), delimiter) for delimiter in preferred)
    return max(found, key=lambda pair: pair[0])


def _delimiter_of_rows(source: Source, delimiters: str) -> str:
    """The delimiter that most of the first rows hold. Where none is, each line is one cell."""

    def evidence(delimiter: str) -> tuple[bool, bool, bool, int]:
        widths = [len(cells) for _, cells in _first_rows(source, delimiter)]
        n_split = sum(width > 1 for width in widths)
        is_even = len(set(widths)) == 1
        return is_even and n_split > 0, n_split > len(widths) / 2, is_even, -_PREFERRED.index(delimiter)

    return max(delimiters, key=evidence)


def _first_rows(source: Source, delimiter: str) -> Rows:
    rows: list[tuple[int, list[str]]] = []
    with suppress(InputError):
        all_rows = _rows(_records(source, source.each_line(), delimiter, strict=False))
        rows += islice((row for row in all_rows if any(row[1])), HEADER_ROWS)
    return rows


def _rows(records: Iterable[_Record]) -> Iterator[tuple[int, list[str]]]:
    """Yield the first line and the stripped cells of each row. A blank line has none."""
    for line, cells, lines in records:
        yield line, [] if len(cells) == 1 and not lines[0].strip() else list(map(str.strip, cells))


def _records(
    source: Source, lines: Iterable[str], delimiter: str, *, strict: bool, quoted: bool = True
) -> Iterator[_Record]:
    taken: list[str] = []

    def take(content: str) -> str:
        taken.append(content)
        return content + "\n"

    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(map(take, lines), delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=strict)
    line = 1
    while True:
        # The limit belongs to the whole process, so it is lifted only while a row is read.
        limit = csv.field_size_limit(limits.MAX_BYTES - 1)
        try:
            cells = next(reader, None)
        except csv.Error:
            message = "The quotation marks of this row do not pair up. Double any that lie inside a quoted cell."
            raise source.error(message, line) from None
        finally:
            csv.field_size_limit(limit)
        if cells is None:
            return
        yield line, cells, taken
        line += len(taken)
        taken = []


def _reader(source: Source, delimiter: str) -> Callable[[], Iterator[_Record]]:
    """Choose how quotes are read. One row can decide that for all the others."""

    def read(*, strict: bool = True, quoted: bool = True) -> Iterator[_Record]:
        return _records(source, source.each_line(), delimiter, strict=strict, quoted=quoted)

    if not any('"' in block for block in source.blocks()):
        return read
    try:
        has_stray_quotes = any(delimiter == "\t" and _joins_rows(cells, lines) for _, cells, lines in read())
    except InputError:
        # Tabs need no quotes, and spaces may follow a closing quote. Neither reading can merge rows.
        if delimiter == "\t":
            return partial(read, quoted=False)
        tidy = partial(re.compile(rf'" ++(?=[{delimiter}]|\Z)').sub, '"')
        for _ in _records(source, map(tidy, source.each_line()), delimiter, strict=True):
            pass
        return partial(read, strict=False)
    return partial(read, quoted=not has_stray_quotes)


def _joins_rows(cells: list[str], lines: list[str]) -> bool:
    """Whether two stray quotation marks have made one row of lines that each have a whole row's tabs."""
    breaks = sum(cell.strip().count("\n") for cell in cells) if len(lines) > 1 else 0
    joined = lines[: breaks + 1] if breaks else []
    return {content.count("\t") for content in joined if content} == {len(cells) - 1} != {0}
