"""The names behind label numbers: a list, or a file with one name a line."""

import os
import re
from collections.abc import Iterable

from hexembed.files.source import FilePath, Source, option, read_source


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
    lines = list(source.statements("# "))
    numbered = [match for _, content in lines if (match := re.fullmatch(r"([0-9]{1,18})\t\s*(.+)", content))]
    if not lines or len(numbered) < len(lines):
        _refuse_gaps(source, lines)
        return _distinct(source, lines), None
    base = min(int(numbered[0][1]), 1)
    for expected, ((line, _), match) in enumerate(zip(lines, numbered, strict=True), start=base):
        if int(match[1]) != expected:
            raise source.error(f"Expected number {expected}. Number the names in order, from 0 or 1.", line)
    return _distinct(source, [(line, match[2]) for (line, _), match in zip(lines, numbered, strict=True)]), base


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
