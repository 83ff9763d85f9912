"""A cell that holds a list as JSON, Python, NumPy, R or Postgres prints it."""

import re
import sys
from typing import Any

from hexmodel.graph.paths import ARROW

_CLOSERS = {"[": "]", "(": ")", "{": "}"}
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_NUMBER = r"[+-]?[0-9]++\.?+[0-9]*+|True|False"
#: What a program prints round a list.
_CALL = re.compile(
    r"(?:array|tensor|list|set|frozenset)\(([\[{].*[\]}]|)(?:,\s*dtype=[^()]+)?\)|c(\(\".*\"\))", re.DOTALL
)
#: A name in quotes, or in NumPy's np.str_('cat') or np.int64(3).
_QUOTED = re.compile(rf"[ub]?({_STRING})|(?:np|numpy)\.\w+\(({_STRING}|{_NUMBER})\)", re.DOTALL)
_BARE = {closer: re.compile(rf"""[^,'"\{closer}][^,\{closer}]*+""") for closer in _CLOSERS.values()}
_SPACED_NUMBERS = re.compile(rf"(?:(?:{_NUMBER})(?:\s++|$))++")
_GAP = re.compile(r"[\s,]*+")
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[\\/'\"nrt])")
_NOTHING = ("None", "null", "NULL", "nan", "NaN")
#: A list of names, or a list of paths.
_MAX_NESTING = 2


def listed_names(cell: str) -> list[str] | None:
    """Return the names in a list, or None if the cell is not one. A list inside it is a path."""
    if cell == "character(0)":  # R's empty list.
        return []
    if call := _CALL.fullmatch(cell):
        cell = call[1] or call[2] or "[]"
    if not cell or _CLOSERS.get(cell[0]) != cell[-1]:
        return None
    items, end = _items(cell, 0, _MAX_NESTING)
    if end != len(cell):
        return cell[1:-1].split(",") if cell[0] == "[" else None
    if cell[0] == "(" and not re.fullmatch(r"""\((.*['"].*|[0-9\s,.()\[\]+-]*)\)""", cell, re.DOTALL):
        return None  # Such as "(other)".
    return [ARROW.join(filter(None, item)) if isinstance(item, list) else item for item in items]


def _items(cell: str, start: int, nesting: int) -> tuple[list[Any], int]:
    """Read the list that opens at `start`. Return its items and where it ends, which is 0 if it is no list."""
    closer = _CLOSERS[cell[start]]
    items: list[Any] = []
    position = start + 1
    while (position := _after_gap(cell, position)) < len(cell):
        if cell[position] == closer:
            return items, position + 1
        if cell[position] in _CLOSERS:
            inner, position = _items(cell, position, nesting - 1) if nesting > 1 else ([], 0)
            items.append(inner)
        elif match := _QUOTED.match(cell, position):
            items.append(_unquoted(match[1] or match[2]))
            position = match.end()
        elif match := _BARE[closer].match(cell, position):
            items += _bare_names(match[0].strip(), is_alone="," not in cell)
            position = match.end()
        else:
            break
        if not position or not re.match(rf"[\s,\{closer}]", cell[position : position + 1]):
            break
    return [], 0


def _after_gap(cell: str, position: int) -> int:
    return gap.end() if (gap := _GAP.match(cell, position)) else position


def _bare_names(text: str, *, is_alone: bool) -> list[str]:
    """NumPy puts only spaces between numbers, and writes 1.0 as ``1.``."""
    if (is_alone or " " not in text) and _SPACED_NUMBERS.fullmatch(text):
        return [number.removesuffix(".") for number in text.split()]
    return [] if text in _NOTHING else [text]


def _unquoted(text: str) -> str:
    r"""Undo the escapes. An unknown one, as in ``AC\DC``, keeps its backslash."""
    if text[0] not in "'\"":
        return text
    # JSON writes a character outside the basic plane as two surrogates.
    return _ESCAPE.sub(_character, text[1:-1]).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _character(escape: re.Match[str]) -> str:
    if len(code := escape[1]) > 1:
        return chr(number) if (number := int(code[1:], 16)) <= sys.maxunicode else escape[0]
    return {"n": "\n", "r": "\r", "t": "\t"}.get(code, code)
