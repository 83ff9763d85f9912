"""The values in a table's cells: numbers as programs and spreadsheets write them, categories, or text."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from hexembed.data.schema import CATEGORY, NUMBER, TEXT
from hexembed.io.source import Source
from hexembed.io.table import Table
from hexembed.io.wording import option, shown
from hexembed.io.words import MISSING, count_words
from hexmodel.arrays import Floats, Ints, Matrix

_SPACES = " '’\u202f"
#: A number with each decimal mark, and how to respell it with a point and no grouping.
_NUMBERS = {
    mark: (
        re.compile(
            rf"[+\-−]?(([0-9]++|[1-9][0-9]{{0,2}}([{other}{_SPACES}][0-9]{{3}})+)([{mark}][0-9]*)?|[{mark}][0-9]+)"
            r"([eE][+-]?[0-9]+)?"
        ),
        str.maketrans({mark: ".", "−": "-"} | dict.fromkeys(other + _SPACES)),
    )
    for mark, other in (".,", ",.")
}
#: A cell with more words is prose, however often it recurs.
_MOST_WORDS_OF_A_NAME = 5


def marks_of(cell: str) -> str:
    """Return the decimal marks with which a cell is a number: both for ``1,234``, none for a word."""
    return "".join(mark for mark, (pattern, _) in _NUMBERS.items() if pattern.fullmatch(cell))


def with_point(cell: str, mark: str) -> str:
    """Respell a number that has this decimal mark with a point, and no grouping. Any other cell stays."""
    pattern, to_plain = _NUMBERS[mark]
    return cell.translate(to_plain) if pattern.fullmatch(cell) else cell


def kind_of(table: Table, column: int) -> str:
    """Tell whether a column holds numbers, categories or text."""
    if column in table.kinds or table.floats(column) is not None:
        return table.kinds.get(column, NUMBER)
    cells, name = table.cells(column), table.names[column]
    if not (words := {cell for cell in set(cells) if cell.lower() not in MISSING and not marks_of(cell)}):
        return NUMBER
    rows = [row for row, cell in enumerate(cells) if cell in words]
    if len(rows) <= sum(cell.lower() not in MISSING for cell in cells) / 2:
        raise table.source.error(
            f"Column {name!r} holds mostly numbers, but also {shown(cells[rows[0]])}. "
            f"Correct it, name the column in {option('text')}, or leave it out of {option('features')}.",
            table.lines[rows[0]],
        )
    if all(re.fullmatch(r"\W{0,3}[0-9][0-9\W]*+\w{0,3}", word) for word in words):
        message = f"Column {name!r} is not read as numbers, because of cells such as {shown(min(words))}."
        table.source.warn(f"{message} If it holds amounts or dates, write them as plain numbers.")
    longest = max(map(count_words, words))
    is_prose = len(set(cells)) > len(cells) / 2 or longest > _MOST_WORDS_OF_A_NAME
    return TEXT if is_prose and longest > 1 else CATEGORY


def decimal_marks(tables: Iterable[Table], columns: Sequence[int]) -> dict[int, str]:
    """Return the decimal mark of each column, unless the whole file writes its numbers as programs do.

    A column's own cells decide. Where all are like 1,234 or 1.234, the other columns of a spreadsheet do.
    """
    odd: set[int] = set()
    for table in tables if columns else ():
        found = [k for k in columns if k not in table.kinds and (table.delimiter == ";" or table.floats(k) is None)]
        odd.update(columns if found and table.delimiter else found)
    firsts: dict[int, dict[str, tuple[int, str]]] = {column: {} for column in sorted(odd)}
    for table in tables if odd else ():
        for first, cells in zip(firsts.values(), table.texts(list(firsts)), strict=True):
            for line, cell in zip(table.lines, cells, strict=True):
                if "," in cell or ("." in cell and "." not in first):
                    first.setdefault(marks_of(cell), (line, cell))
    of_file = {mark for first in firsts.values() for mark in ".," if mark in first}
    return {k: _decimal_mark(table, k, first, of_file if table.delimiter else set()) for k, first in firsts.items()}


def _decimal_mark(table: Table, column: int, first: dict[str, tuple[int, str]], of_file: set[str]) -> str:
    own = first.keys() & {".", ","}
    name = table.names[column]
    if len(own) > 1:
        message = f"Column {name!r} has both {first['.'][1]!r} and {first[','][1]!r}."
        raise table.source.error(f"{message} Use one decimal mark throughout.", max(first["."], first[","])[0])
    if own or len(of_file) == 1:
        return min(own or of_file)
    usual = "," if table.delimiter == ";" else "."
    line, cell = first.get(".,", (0, usual))
    if usual not in cell:
        message = f"{cell!r} in column {name!r} may have a decimal or a thousands mark."
        raise table.source.error(f"{message} Save it with no thousands mark, or another count of decimals.", line)
    return usual


def numbers(table: Table, columns: Sequence[int], marks: Mapping[int, str]) -> Matrix:
    """Return some columns as floats, with NaN where a value is missing. They are sparse if the file is."""
    if table.matrix is not None and all(table.values[k] is None for k in columns):
        return table.matrix[:, columns].tocsr()
    X = np.empty((len(table.lines), len(columns)))
    for k, column in enumerate(columns):
        values = None if column in marks else table.floats(column)
        if values is None or np.isinf(values).any():
            cells = [with_point(cell, marks.get(column, ".")) for cell in table.cells(column)]
            values = plain_numbers(table.source, cells, f"column {table.names[column]!r}", table.lines)
        X[:, k] = values
    return X


def plain_numbers(source: Source, cells: Sequence[str], place: str, lines: Sequence[int] | Ints) -> Floats:
    """Convert cells with a decimal point; a missing one gives NaN. An error names the `place` and the cell's line."""
    try:
        values = np.array(cells, dtype=np.float64)
    except ValueError:
        values = np.array([_plain_number(cell) for cell in cells], dtype=np.float64)
    if "_" in "".join(cells):  # Python would read 1_0 as ten.
        values[["_" in cell for cell in cells]] = np.inf
    for bad in np.flatnonzero(np.isinf(values)).tolist():
        message = f"{shown(cells[bad])} in {place} is not a finite number."
        raise source.error(f"{message} Correct it, or write ? if it is missing.", lines[bad])
    return values


def _plain_number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan if cell.lower() in MISSING else math.inf


def strings(table: Table, column: int) -> list[str | None]:
    """Return a column's text or categories, with None where one is missing."""
    missing = {"", "?"}.difference(table.categories.get(column, ()))
    return [None if cell in missing else cell for cell in table.cells(column)]
