"""The names behind label numbers: a list, or a file with one name a line."""

import os
import re
from collections.abc import Iterable

from hexembed.io.source import FilePath, Source, read_source
from hexembed.io.wording import option

_WORD = r"(label|class|category)?[ _]?(id|index|number|name|label|class|category)s?"
_HEADER = re.compile(rf"{_WORD}(\s*[\t,;]\s*{_WORD})?", re.IGNORECASE)
#: A space alone does not set a number apart, since "1 star" is a name.
_NUMBERED = (
    re.compile(r"(?P<number>[0-9]{1,18})(\t| *[,;]|: )\s*(?P<name>.+)"),
    re.compile(r"(?P<name>.*\S)(\t| *[,;]) *(?P<number>[0-9]{1,18})"),
)


def read_label_names(given: FilePath | Iterable[str]) -> tuple[tuple[str, ...], int | None]:
    """Return the names, and the number of the first if the lines are numbered as ``0 TAB name``."""
    if not isinstance(given, str | os.PathLike):
        source = Source("label_names")
        if isinstance(given, set | frozenset | dict) or not isinstance(given, Iterable):
            raise source.error(f"Expected a path or a list of names in order, got {type(given).__name__}.")
        return _distinct(source, [(0, str(name)) for name in given]), None
    source = read_source(given).tidied()
    if source.text.lstrip().startswith(("<?xml", "<labels")):
        raise source.error(f"This is XML, not one name a line. Give Mulan's file as {option('graph')}.")
    if re.match(r'\s*[\[{]\s*"', source.text):
        raise source.error("This is JSON. Write one name a line.")
    lines = list(source.statements("# "))
    has_header = len(lines) > 1 and bool(_HEADER.fullmatch(lines[0][1]))
    if numbered := _numbered(lines[has_header:]):
        base = min(numbered[0][1], 1)
        for expected, (line, number, _) in enumerate(numbered, start=base):
            if number != expected:
                raise source.error(f"Expected number {expected}. Number the names in order, from 0 or 1.", line)
        return _distinct(source, [(line, name) for line, _, name in numbered]), base
    if has_header:
        source.warn(f"{lines[0][1]!r} is read as the first label's name. If it is a header, remove it.", lines[0][0])
    _refuse_gaps(source, lines)
    return _distinct(source, lines), None


def _numbered(lines: list[tuple[int, str]]) -> list[tuple[int, int, str]]:
    """The line, number and name of each label, if all lines are numbered in the same way."""
    for pattern in _NUMBERED:
        found = [
            (line, int(match["number"]), re.sub(r'^"(.+)"$', r"\1", match["name"]))
            for line, content in lines
            if (match := pattern.fullmatch(content))
        ]
        if found and len(found) == len(lines):
            return found
    return []


def _refuse_gaps(source: Source, lines: list[tuple[int, str]]) -> None:
    for position, (line, _) in enumerate(lines):
        if line != lines[0][0] + position:
            message = "This line has no name, so the numbers of those below it are unclear. Remove or fill it."
            raise source.error(message, lines[0][0] + position)


def _distinct(source: Source, lines: list[tuple[int, str]]) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for line, name in lines:
        if name in names:
            raise source.error(f"The name {name!r} is repeated. Give each label its own.", line)
        names[name] = None
    if not names:
        raise source.error("There are no names. Give one for each label.")
    return tuple(names)
