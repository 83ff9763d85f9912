"""The names behind label numbers: a list, or a file with one name a line."""

import os
import re
from collections.abc import Iterable

from hexembed.data.labels import RowLabels
from hexembed.io.source import Source
from hexembed.io.text import read_source
from hexembed.io.wording import option, shown
from hexembed.taxonomies.label_paths import draft_of_paths
from hexmodel.files import FilePath
from hexmodel.graph.paths import path_joiner, split_path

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


def named_labels(
    source: Source, tokens: dict[int, list[str]], names: tuple[str, ...], base: int | None
) -> tuple[RowLabels, int]:
    """Name the numbers on each line. Return the labels, and the number of the first name if that was not given."""
    numbers = label_numbers(source, tokens)
    if base is None and (base := label_base(numbers, len(names))) is None:
        base = 0
        source.warn(
            f"Labels could be numbered from 0 or from 1. They are read from 0, so 0 is {names[0]!r}. To say "
            f"which, start each line of {option('label_names')} with its number and a tab."
        )
    for number, line in numbers.items():
        if not 0 <= number - base < len(names):
            message = f"Label {number} has no name: the names run from {base} to {base + len(names) - 1}."
            raise source.error(f"{message} Check {option('label_names')}.", line)
    joiner = path_joiner(names)
    paths = [split_path(name, joiner) for name in names]
    true = [None if row == ["?"] else [paths[int(token) - base] for token in row] for row in tokens.values()]
    declared = draft_of_paths(source.name, dict.fromkeys(paths, 0), joiner, root=False)
    return RowLabels(list(tokens), true, joiner, declared=declared), base


def label_numbers(source: Source, tokens: dict[int, list[str]]) -> dict[int, int]:
    """Return each label number with the line that first has it."""
    numbers: dict[int, int] = {}
    for line, row in tokens.items():
        for token in row if row != ["?"] else ():
            if not re.fullmatch(r"[0-9]{1,18}", token):
                raise source.error(f"Expected a label's number, found {shown(token)}. Correct it.", line)
            numbers.setdefault(int(token), line)
    return numbers


def label_base(numbers: dict[int, int], n_labels: int) -> int | None:
    """Tell whether labels count from 0 or from 1, if the numbers show it."""
    return 0 if 0 in numbers else 1 if n_labels in numbers else None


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
