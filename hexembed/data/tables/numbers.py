"""Numbers in files: as programs write them, and as spreadsheets do."""

import math
import re
from collections.abc import Callable, Collection, Sequence

import numpy as np

from hexembed.io.source import Source
from hexembed.io.wording import shown
from hexmodel.arrays import Floats

#: What stands for a missing number, in lower case.
MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "-", "–", "—", "."})

_SPACES = " '’\u00a0\u202f"
_PATTERNS = {
    mark: re.compile(
        rf"[+\-−]?(([0-9]++|[1-9][0-9]{{0,2}}([{other}{_SPACES}][0-9]{{3}})+)([{mark}][0-9]*)?|[{mark}][0-9]+)"
        r"([eE][+-]?[0-9]+)?"
    )
    for mark, other in (".,", ",.")
}
_PLAIN_LINES = re.compile(r"(?:(?:[+-]?[0-9]++(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?)?\n)*+")
_TO_PLAIN = {
    mark: str.maketrans({mark: ".", "−": "-"} | dict.fromkeys(other + _SPACES)) for mark, other in (".,", ",.")
}


def plain_numbers(source: Source, cells: Sequence[str], place: Callable[[int], tuple[int, str]]) -> Floats:
    """Convert cells with a decimal point; a missing one gives NaN. `place` gives a cell's line and column."""
    try:
        values = np.array(cells, dtype=np.float64)
    except ValueError:
        values = np.array([_plain_number(cell) for cell in cells], dtype=np.float64)
    if "_" in "".join(cells):  # Python would read 1_0 as ten.
        values[["_" in cell for cell in cells]] = np.inf
    if np.isinf(values).any():
        bad = int(np.argmax(np.isinf(values)))
        line, column = place(bad)
        message = f"{shown(cells[bad])} in {column} is not a finite number."
        raise source.error(f"{message} Correct it, or write ? if it is missing.", line)
    return values


def are_plain(cells: Sequence[str]) -> bool:
    """Tell quickly whether cells are empty or numbers as programs write them, with no doubt about a point."""
    text = "\n".join(cells) + "\n"
    if not _PLAIN_LINES.fullmatch(text):
        return False
    return "." not in text or any(decimal_marks(cell) == "." for cell in cells)


def decimal_marks(cell: str) -> str:
    """Return the decimal marks with which a cell is a number: both for ``1,234``, none for a word."""
    return "".join(mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(cell))


def with_point(cells: Collection[str], mark: str) -> dict[str, str]:
    """Respell with a decimal point, and no grouping, those cells that are numbers with this decimal mark."""
    return {cell: cell.translate(_TO_PLAIN[mark]) for cell in cells if _PATTERNS[mark].fullmatch(cell)}


def _plain_number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan if cell.lower() in MISSING else math.inf
