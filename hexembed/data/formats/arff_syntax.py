"""The words of ARFF, as Weka reads them: comments, quotes, separators and dates."""

import re
from datetime import UTC, datetime

from hexembed.io.source import Source

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_CELL = re.compile(rf"""\s*+((?:[0-9]++\s++)?(?:{QUOTED})|(?!['"])[^,]*+)\s*+(,|$)""")
_WORD = re.compile(rf"{QUOTED}|[^\s,]+")
#: Weka starts a comment at any % outside quotes. People leave 50% and the %C3 of a URL unquoted, so those are kept.
_COMMENT = r"\s++%|%(?![0-9A-F]{2})(?=[^\W\d])|(?<![0-9])%(?=\s)"
_UNTIL_COMMENT = re.compile(rf"(?:{QUOTED}|(?!{_COMMENT})(?:\S|\s++))*+")
#: The fields of Java's date patterns, as strptime names them.
_DATE_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"}
_DATE_FIELDS |= {"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f", "a": "%p"}
_DATE_FIELDS |= {"Z": "%z", "X": "%z", "XXX": "%z", "EEE": "%a", "EEEE": "%A"}


class Quoted(str):
    """A question mark in quotes, which is a value and not the lack of one."""


def uncommented(content: str) -> str:
    """Cut a line at its comment."""
    return match[0] if "%" in content and (match := _UNTIL_COMMENT.match(content)) else content


def split(source: Source, line: int, content: str) -> list[str]:
    """Split at the commas that lie outside quotes, or if there are none at the tabs."""
    if "'" not in content and '"' not in content:
        cells = content.split("," if "," in content else "\t")
        return [cell.strip() for cell in cells] if len(content.split(None, 1)) > 1 else cells
    cells = []
    position = 0
    while match := _CELL.match(content, position):
        cells.append(match[1].strip())
        if not match[2]:
            return cells
        position = match.end()
    if all(re.fullmatch(rf"""{QUOTED}|[^'"]+""", word) for word in words(content)):
        return words(content)
    raise source.error("The quotation marks do not pair up. Close them, or escape one with a backslash.", line)


def words(content: str) -> list[str]:
    """Split at spaces as well as commas, as Weka does."""
    return _WORD.findall(content)


def unquoted(cell: str) -> str:
    """Return a value without its quotes and escapes."""
    if len(cell) < 2 or cell[0] not in "'\"" or cell[-1] != cell[0]:
        return cell.strip()
    if cell[1:-1] == "?":
        return Quoted("?")
    return re.sub(r"\\(.)", lambda m: {"n": "\n", "t": "\t", "r": "\r"}.get(m[1], m[1]), cell[1:-1]).strip()


def seconds(cell: str, pattern: str) -> float | None:
    """Return the seconds from 1970 to a date in Java's pattern or, with none, in ISO's; None if it is no such date."""
    form = re.sub(r"'([^']*)'|([a-zA-Z])\2*", lambda m: _DATE_FIELDS.get(m[0], m[1] or m[0]), pattern)
    try:
        moment = datetime.strptime(cell, form) if pattern else datetime.fromisoformat(cell)
    except (ValueError, re.error):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
