"""CSV, TSV and sheets as tables, for data, taxonomies and scores alike.

pandas splits the cells and reads the numbers. It pads a short row and drops a stray quotation mark in silence, and
knows no line numbers, so `records` first finds where each row starts and how many cells it has.
"""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, compress, count, islice, repeat, takewhile
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hexembed.io import limits
from hexembed.io.source import Source
from hexembed.io.table import Chunks, Table, folded, in_chunks, numbered
from hexembed.io.wording import setting
from hexembed.io.words import MISSING
from hexmodel.errors import InputError, counted

#: Where several split every row alike, the later ones are likelier to lie inside cells.
DELIMITERS = "\t;,|"
#: The header is sought among this many rows that are not blank.
HEADER_ROWS = 30
#: Lines that are looked at together, and rows that pandas gets together.
_BATCH, _PIECE = 100, 10_000
_MISSING = ["NaN", *MISSING, *map(str.upper, MISSING)]
_NUMBER = re.compile(r"[+-]?[.,]?[0-9][0-9.,e+-]*")
_FORMS = {",": "CSV", ";": "CSV with semicolons", "|": "CSV with bars", "\t": "TSV"}

#: A row's first line, its text, and the number of delimiters between its cells.
Record: TypeAlias = tuple[int, str, int]


def records(
    source: Source, delimiter: str, lines: Iterable[str] | None = None, *, is_wary: bool = False
) -> Iterator[Record]:
    """Yield each row of the file, or of some `lines` in its place. A quoted cell may hold line breaks.

    Two stray quotation marks would make one row of lines that are each a whole row. If it `is_wary`, that is refused.
    """
    rest = iter(source.lines() if lines is None else lines)
    quoted_cell = re.compile(rf'"(?<![^{delimiter}]")(?:[^"]|"")*+"(?![^{delimiter}])')
    line = 1
    while batch := list(islice(rest, _BATCH)):
        has_quotes = '"' in "".join(batch)
        bare = list(map(quoted_cell.sub, repeat(""), batch)) if has_quotes else batch
        if not (has_quotes and '"' in "".join(bare)):  # Each line is a row.
            yield from zip(count(line), batch, map(str.count, bare, repeat(delimiter)))
            line += len(batch)
            continue
        for text in (pending := iter(batch)):
            text, n_cells = _quoted_row(source, line, text, chain(pending, rest), delimiter, is_wary)
            yield line, text, n_cells - 1
            line += 1 + (text.count("\n") if source.unit == "line" else 0)


def cells_of(text: str, delimiter: str) -> list[str]:
    """Return the stripped cells of one row."""
    return [cell.strip() for cell in (_split([text], delimiter) if '"' in text else text.split(delimiter))]


def _split(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> list[str]:
    limit = csv.field_size_limit(limits.MAX_BYTES - 1)  # It belongs to the whole process, so it is put back.
    try:
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict))
    finally:
        csv.field_size_limit(limit)


def _quoted_row(
    source: Source, line: int, first: str, rest: Iterator[str], delimiter: str, is_wary: bool
) -> tuple[str, int]:
    taken = [first]

    def unpadded() -> Iterator[str]:
        while True:
            yield re.sub(rf'" ++(?=[{delimiter}]|\Z)', '"', taken[-1]) + "\n"
            if (following := next(rest, None)) is None:
                return
            taken.append(following)

    with suppress(csv.Error):
        cells = _split(unpadded(), delimiter, strict=True)
        spanned = taken[: 1 + sum(cell.strip().count("\n") for cell in cells)]
        is_joined = len(spanned) > 1 and {text.count(delimiter) for text in spanned if text} == {len(cells) - 1} != {0}
        if not (is_joined and is_wary):
            return "\n".join(taken), len(cells)
    message = "The quotation marks of this row do not pair up. Double any that lie inside a quoted cell."
    raise source.error(message, line)


def _tab_records(source: Source) -> Iterator[Record]:
    """The rows of TSV whose quotes are plain text, written with the quotes that keep them so."""
    for line, text in enumerate(source.lines(), start=1):
        cells = ['"' + cell.replace('"', '""') + '"' if '"' in cell else cell for cell in text.split("\t")]
        yield line, "\t".join(cells), len(cells) - 1


class Header(NamedTuple):
    """A row that may be the header. The greatest is the likeliest."""

    known_names: int = 0
    is_full: bool = False
    filled: int = 0
    minus_line: int = 0


def find_header(source: Source, expected: Collection[str], delimiters: str = DELIMITERS) -> tuple[Header, str]:
    """Return the likeliest header and its delimiter: the first row with an expected name, or as wide as most.

    A row of data may hold an expected name too. It is told by its numbers, and by a full row above it.
    """
    known = {folded(name) for name in expected if not name.isdecimal()}  # Any row may hold a number.

    def likeliest(delimiter: str) -> Header:
        rows = _first_rows(source, delimiter)
        widths = {line: sum(map(bool, cells)) for line, cells in rows.items()}
        usual = sorted(widths.values())[len(rows) // 2] if rows else 0
        wide = {line: filled for line, filled in widths.items() if filled >= min(usual, 2)}  # A title is narrower.
        first_full = next((line for line, filled in wide.items() if filled >= usual - 1), 0)
        for line, filled in wide.items():
            cells = set(map(folded, rows[line]))
            is_data = line > first_full and any(map(_NUMBER.fullmatch, cells.difference(known, expected)))
            if (matches := len(known & cells)) and not is_data:
                return Header(matches, filled >= usual, filled, -line)
        return next((Header(0, n >= usual > 1, n, -line) for line, n in wide.items() if n >= usual - 1), Header())

    return max(((likeliest(delimiter), delimiter) for delimiter in delimiters), key=lambda pair: pair[0])


def _first_rows(source: Source, delimiter: str) -> dict[int, list[str]]:
    rows: dict[int, list[str]] = {}
    with suppress(InputError):
        found = _tab_records(source) if delimiter == "\t" and '"' in source.opening else records(source, delimiter)
        for line, text, _ in islice((row for row in found if not _is_blank(row[1], delimiter)), HEADER_ROWS):
            rows[line] = [cell.strip('"') for cell in cells_of(text, delimiter)]
    return rows


def _delimiter_of_rows(source: Source, delimiters: str) -> str:
    """The delimiter that most of the first rows hold. Where none is, each line is one cell."""

    def evidence(delimiter: str) -> tuple[bool, ...]:
        widths = list(map(len, _first_rows(source, delimiter).values()))
        is_split = sum(width > 1 for width in widths) > len(widths) / 2
        return is_split and len(set(widths)) == 1, is_split, len(set(widths)) == 1

    return max(delimiters, key=evidence)


def _is_blank(text: str, delimiter: str) -> bool:
    return not text.strip(f' \t"{delimiter}') and not any(cells_of(text, delimiter))


@dataclass
class DelimitedTable(Table):
    """`values` has one column, the text of each row."""

    #: At least the delimiters of the widest row, which may end in empty cells that have no names.
    width: int = 0

    #: The columns as pandas reads them, once one is asked for.
    _frame: Any = field(default=None, init=False)

    def column(self, k: int) -> Any:
        self._frame = self._read() if self._frame is None else self._frame
        return self._frame[k].to_numpy() if self._frame[k].dtype.kind in "iuf" else self.cells(k)

    def _as_text(self, columns: list[int]) -> Iterable[list[str]]:
        """Columns that are asked for first are read as text with all the others. A later one may be read again."""
        frame = self._frame = self._read(columns) if self._frame is None else self._frame
        if any(frame[k].dtype.kind != "O" or set(map(type, frame[k].tolist())) != {str} for k in columns):
            frame = self._read(columns, usecols=columns)
        return (list(map(str.strip, frame[k].tolist())) for k in columns)

    def _read(self, as_text: Sequence[int] = (), usecols: Sequence[int] | None = None) -> Any:
        import pandas as pd  # Slow to import, and most benchmark files do without it.

        names = range(self.width + 1)
        is_exact = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)  # Earlier ones round the last digit.
        read = partial(
            pd.read_csv,
            sep=self.delimiter,
            header=0,
            names=names,
            usecols=usecols,
            dtype=dict.fromkeys(as_text, object),
            na_values=dict.fromkeys(set(names) - set(as_text), _MISSING),
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            **{} if is_exact else {"float_precision": "round_trip"},
        )
        top, rows = self.delimiter * self.width, self.values[0]
        pieces = ([top, *rows[start : start + _PIECE], ""] for start in range(0, len(rows), _PIECE))
        return pd.concat(read(io.BytesIO("\n".join(piece).encode())) for piece in pieces)


def read_delimited(source: Source, expected: Collection[str], delimiters: str, *, header: bool) -> Chunks[Table]:
    """Read a table. The `expected` names of columns help to tell the delimiter, and the header from a title."""
    found, delimiter = find_header(source, expected, delimiters) if header else (Header(), "")
    delimiter = delimiter or _delimiter_of_rows(source, delimiters)
    top = -found.minus_line
    is_plain = delimiter == "\t" and not _has_paired_quotes(source)

    def rows() -> Iterator[Record]:
        return _tab_records(source) if is_plain else records(source, delimiter)

    above = {line: cells_of(text, delimiter) for line, text, _ in takewhile(lambda row: row[0] <= top, rows())}
    n_above = len(above)

    def below() -> Iterator[Record]:
        return islice(rows(), n_above, None)

    def filled_rows() -> Iterator[Record]:
        return (row for row in below() if not _is_blank(row[1], delimiter))

    if header:
        names = _trimmed(above.pop(top, []))
    else:
        names = numbered(max((len(_trimmed(cells_of(text, delimiter))) for _, text, _ in filled_rows()), default=0))
    form = _FORMS[delimiter] if source.unit == "line" else "Excel"
    blank = DelimitedTable(source, form, names, [], [], top if header else None, delimiter=delimiter)
    if not names or not any(filled_rows()):
        raise blank.error("Expected a header with rows under it. Check that the file was saved in full.")
    for line, cells in above.items():
        if sum(map(bool, cells)) >= len(names):
            message = f"This is left out as a title, since the header is {source.unit} {top}. If there is none, add"
            source.warn(f"{message} {setting('header', False)}.", line, about="title")
    # In a table of one column a blank line is an empty row, up to the last filled one, unless it is only spacing.
    blanks_end = 0
    if len(names) == 1 and any(line != top + 2 * k for k, (line, _, _) in enumerate(filled_rows(), start=1)):
        blanks_end = max(line for line, _, _ in filled_rows())
    chunks: Iterable[Iterable[Record]] = in_chunks(source, below) if source.is_streamed else Chunks(lambda: [below()])
    return Chunks(lambda: (table for chunk in chunks if (table := _checked(blank, chunk, blanks_end)).lines))


def _has_paired_quotes(source: Source) -> bool:
    try:
        for _ in records(source, "\t", is_wary=True) if any('"' in block for block in source.blocks()) else ():
            pass
    except InputError:
        return False
    return True


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((k + 1 for k, cell in enumerate(cells) if cell), default=0)]


def _checked(blank: DelimitedTable, chunk: Iterable[Record], blanks_end: int) -> DelimitedTable:
    """Make a table of some rows, each of which must have the header's cells."""
    source, names, delimiter = blank.source, blank.names, blank.delimiter
    width = len(names)
    flat: list[Any] = list(chain.from_iterable(chunk))  # A tuple for each row would keep the garbage collector busy.
    lines, texts, n_delimiters = flat[0::3], flat[1::3], flat[2::3]
    # Only a row of another width, or one that starts so, can be blank or be the header again.
    starts = (" ", "\t", '""', '" ', delimiter, names[0] + delimiter, f'"{names[0]}"') if width > 1 else ""
    are_odd = np.fromiter(map(str.startswith, texts, repeat(starts)), bool) | (np.array(n_delimiters) != width - 1)
    empty, spacing = set[int](), set[int]()
    for line, text in ((lines[row], texts[row]) for row in np.flatnonzero(are_odd)):
        cells = cells_of(text, delimiter)
        n_cells = len(cells)
        if not any(cells):
            (empty if (n_cells >= width and text.strip(" ")) or line < blanks_end else spacing).add(line)
        elif n_cells < width or any(cells[width:]):
            one_column = f" If each line is one text, set {setting('input_format', 'tsv')}."
            raise source.error(
                f"This row has {counted(n_cells, 'cell')}, but {'the header names' if blank.header else 'another has'} "
                f"{width:,}. Quote a cell that holds the delimiter, keep empty cells, and remove notes from the table."
                + one_column
                * (width == 1 or not blank.header),
                line,
            )
        elif cells[:width] == names:
            raise source.error("The header comes again here. Remove this line.", line)
    if spacing:
        is_row = [line not in spacing for line in lines]
        lines, texts = list(compress(lines, is_row)), list(compress(texts, is_row))
    places = np.flatnonzero(np.isin(lines, list(empty))).tolist() if empty else []
    return replace(blank, lines=lines, values=[texts], empty=places, width=max(1, width - 1, max(n_delimiters)))
