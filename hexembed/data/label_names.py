"""The names behind label numbers: a list, or a file with one name a line."""

import os
import re
from collections.abc import Iterable, Mapping

from hexembed.data.labels import RowLabels
from hexembed.io.source import Source, read_source
from hexembed.io.wording import option, shown
from hexembed.taxonomies.drafts import draft_of_paths
from hexmodel.files import FilePath
from hexmodel.graph.paths import path_joiner, split_path

_WORD = r"(label|class|category)?[ _]?(id|index|number|name|label|class|category)s?"
_HEADER = re.compile(rf"{_WORD}(\s*[\t,;]\s*{_WORD})?", re.IGNORECASE)
#: A space alone does not set a number apart, since "1 star" is a name.
_NUMBERED = (
    re.compile(r"(?P<number>[0-9]{1,18})(\t| *[,;]|: )\s*(?P<name>.+)"),
    re.compile(r"(?P<name>.*\S)(\t| *[,;]) *(?P<number>[0-9]{1,18})"),
)


def read_label_names(given: FilePath | Iterable[str], encoding: str | None) -> tuple[tuple[str, ...], int | None]:
    """Return the names, and the number of the first if the lines are numbered as ``0 TAB name``."""
    if isinstance(given, str | os.PathLike):
        source = read_source(given, encoding)
        entries = _entries(source)
    else:
        source = Source("label_names")
        if isinstance(given, set | frozenset) or not isinstance(given, Iterable):
            raise source.error(f"Expected a path or a list of names in order, got {type(given).__name__}.")
        pairs = given.items() if isinstance(given, Mapping) else ((None, name) for name in given)
        entries = [(0, number, str(name)) for number, name in pairs]
    if not entries:
        raise source.error("There are no names. Give one for each label.")
    base = None if entries[0][1] is None else int(entries[0][1] != 0)
    names: dict[str, None] = {}
    for line, number, name in entries:
        if base is not None and number != base + len(names):
            raise source.error(f"Expected number {base + len(names)}. Number the names in order, from 0 or 1.", line)
        if name in names:
            raise source.error(f"The name {name!r} is repeated. Give each label its own.", line)
        names[name] = None
    return tuple(names), base


def _entries(source: Source) -> list[tuple[int, int | None, str]]:
    """The line, number and name of each label. They have numbers if all lines are numbered in the same way."""
    if source.opening.startswith(("<?xml", "<labels")):
        raise source.error(f"This is XML, not one name a line. Give Mulan's file as {option('graph')}.")
    if re.match(r'[\[{]\s*"', source.opening):
        raise source.error("This is JSON. Write one name a line.")
    lines = list(source.statements("# "))
    has_header = len(lines) > 1 and bool(_HEADER.fullmatch(lines[0][1]))
    for pattern in _NUMBERED:
        matches = {line: match for line, text in lines[has_header:] if (match := pattern.fullmatch(text))}
        if len(matches) == len(lines) - has_header:
            return [(line, int(m["number"]), re.sub(r'^"(.+)"$', r"\1", m["name"])) for line, m in matches.items()]
    if has_header:
        message = f"{lines[0][1]!r} may be a header or the first name. Remove it, or number the lines, as in '0,cat'."
        raise source.error(message, lines[0][0])
    for expected, (line, _) in enumerate(lines, start=lines[0][0]):
        if line != expected:
            message = "This line has no name, so the numbers of those below it are unclear. Remove or fill it."
            raise source.error(message, expected)
    return [(line, None, name) for line, name in lines]


def named_labels(
    source: Source, tokens: dict[int, list[str]], names: tuple[str, ...], base: int | None
) -> tuple[RowLabels, int]:
    """Name the numbers on each line. Return the labels, and the number of the first name if that was not given."""
    numbers = label_numbers(source, tokens)
    if base is None and (base := label_base(numbers, len(names))) is None:
        raise source.error(
            f"Its labels could be numbered from 0 or from 1. To say which, start each line of {option('label_names')} "
            f"with its number and a comma, or give a dict such as {{0: {names[0]!r}, ...}}."
        )
    for number, line in numbers.items():
        if not 0 <= number - base < len(names):
            message = f"Label {number} has no name: the names run from {base} to {base + len(names) - 1}."
            raise source.error(f"{message} Check {option('label_names')}.", line)
    joiner = path_joiner(names)
    paths = [split_path(name, joiner) for name in names]
    true = [[("?",) if token == "?" else paths[int(token) - base] for token in row] for row in tokens.values()]
    declared = draft_of_paths(source.name, dict.fromkeys(paths, 0), joiner, root=False)
    return RowLabels(list(tokens), true, joiner, declared=declared), base


def label_numbers(source: Source, tokens: dict[int, list[str]]) -> dict[int, int]:
    """Return each label number with the line that first has it."""
    numbers: dict[int, int] = {}
    for line, row in tokens.items():
        for token in filter("?".__ne__, row):
            if not re.fullmatch(r"[0-9]{1,18}", token):
                raise source.error(f"Expected a label's number, found {shown(token)}. Correct it.", line)
            numbers.setdefault(int(token), line)
    return numbers


def label_base(numbers: dict[int, int], n_labels: int) -> int | None:
    """Tell whether labels count from 0 or from 1, if the numbers show it."""
    return 0 if 0 in numbers else 1 if n_labels in numbers else None
