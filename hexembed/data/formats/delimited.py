"""CSV and TSV as spreadsheets save them."""

import csv
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import islice

from hexembed.data.tables.header import HEADER_ROWS, Header, Rows, likeliest_header, spreadsheet
from hexembed.data.tables.spreadsheet import Spreadsheet
from hexembed.io import limits
from hexembed.io.source import Source
from hexmodel.errors import InputError

DELIMITERS = {"csv": ",;|", "tsv": "\t"}
_ANY = "".join(DELIMITERS.values())
_FORMS = {",": "CSV", ";": "CSV with semicolons", "|": "CSV with bars", "\t": "TSV"}
#: Where several delimiters split every row alike, the others are likelier to lie inside cells than the first.
_PREFERRED = "\t;,|"


def parse_delimited(
    source: Source, expected: Collection[str], *, delimiters: str = _ANY, header: bool = True
) -> Spreadsheet:
    """Read a table. The `expected` column names help to tell the delimiter, and the header from a title."""
    if header:
        found, delimiter = find_header(source, expected, delimiters)
    else:
        delimiter = _delimiter_of_rows(source, delimiters)
    with _cells_of_any_length():
        rows = _all_rows(source, delimiter)
    return spreadsheet(source, _FORMS[delimiter], rows, -found.minus_line if header else None, delimiter)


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


@contextmanager
def _cells_of_any_length() -> Iterator[None]:
    limit = csv.field_size_limit(limits.MAX_BYTES - 1)
    try:
        yield
    finally:
        csv.field_size_limit(limit)


def _first_rows(source: Source, delimiter: str) -> Rows:
    rows: list[tuple[int, list[str]]] = []
    with suppress(InputError), _cells_of_any_length():
        rows += islice((row for row in _rows(source, delimiter, strict=False) if any(row[1])), HEADER_ROWS)
    return rows


def _rows(source: Source, delimiter: str, *, strict: bool, quoted: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Yield the first line and the stripped cells of each row. A blank line has none."""
    reader = csv.reader(
        (content + "\n" for content in source.lines),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )
    line = 1
    try:
        for row in reader:
            is_blank = len(row) == 1 and not source.lines[line - 1].strip()
            yield line, [] if is_blank else [cell.strip() for cell in row]
            line = reader.line_num + 1
    except csv.Error:
        message = "The quotation marks of this row do not pair up. Double any that lie inside a quoted cell."
        raise source.error(message, line) from None


def _all_rows(source: Source, delimiter: str) -> Rows:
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
