"""Signs that label columns have been read in another way than was meant."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from hexembed.data.labels import joining_mark
from hexembed.data.request import Request
from hexembed.data.tables.table import Table
from hexembed.io.formats import LEVELS, TAGS, TARGETS
from hexembed.io.wording import option, setting, shown
from hexembed.io.words import NULLS
from hexmodel.errors import counted

#: What R, SQL, pandas and spreadsheets write in an empty cell. In lower case, none is a common label.
_PLACEHOLDERS = NULLS - {"none", "nil"} | {"n/a"}
#: These may also be names.
_PLACEHOLDERS_OR_NAMES = {"NA", "None", "-"}
#: What is left of a printed list or object that was split, or was not: quotes, fastText's prefix, <a><b> and #a #b.
_PIECE_OF_A_LIST = re.compile(r"""\.\.\.|\{['"].*|'[^']+'|__label__.* __label__.*|<.+><.+>|#\S+( #\S+)+""")
_PATH_BY_ANOTHER_MARK = re.compile(r"\w.*?(>>|::|&gt;|»|›) ?\w")
_HEADER_OF_TAGS = re.compile(r"(tag|keyword)s?[ _.-]?[0-9a-z]?", re.IGNORECASE)
_HEADER_OF_TAGS_OR_LEVELS = re.compile(r"(tag|keyword|label|genre|topic|theme)s?[ _.-]?[0-9a-z]?", re.IGNORECASE)


def are_headed_as_tags(table: Table, columns: list[int]) -> bool:
    """Whether columns have names such as tag1 and tag2, or genre_a and genre_b."""
    return all(_HEADER_OF_TAGS_OR_LEVELS.fullmatch(table.names[column]) for column in columns)


def share_names(table: Table, columns: list[int]) -> bool:
    """Whether half the names of the second column stand in the first too, as those of two levels would not."""
    lower = {lower for upper, lower in _pairs(table, columns) if lower != upper and not lower.isdecimal()}
    return bool(lower) and len(lower.intersection(table.cells(columns[0]))) >= len(lower) / 2


def warn_of_odd_levels(table: Table, columns: list[int], request: Request) -> None:
    """Point out levels that hold lists, that seem to run from the bottom up, or that seem to be no levels."""
    for column in columns:
        cells = table.cells(column)
        if listed := next((cell for cell in cells if (request.separator or "|") in cell), None):
            table.source.warn(
                f"{shown(listed)} is read as one name, since several label columns are the levels of one path. "
                "To give a row several paths, list them in one column, as in 'a > b|a > c'.",
                table.lines[cells.index(listed)],
            )
            break
    if not request.graph:
        warn_of_placeholders(table, columns)
    if not request.label_form and (doubt := _doubt_about_levels(table, columns, has_graph=bool(request.graph))):
        upper, lower = (table.names[column] for column in columns[:2])
        table.source.warn(
            f"{lower!r} is read as the level under {upper!r}, but {doubt}. If these are no levels, set "
            f"{setting('label_form', TAGS)} for labels in any order, or {setting('label_form', TARGETS)} for "
            f"separate questions; {setting('label_form', LEVELS)} says that they are."
        )


def warn_of_placeholders(table: Table, columns: list[int]) -> None:
    """Point out NA or NULL among the labels. NA is taken for a name where other cells are left empty."""
    for column in columns:
        cells = table.cells(column)
        found = {cell for cell in set(cells) if cell.lower() in _PLACEHOLDERS or cell in _PLACEHOLDERS_OR_NAMES}
        found -= _PLACEHOLDERS_OR_NAMES if "" in cells else set()
        found |= {"-1"}.intersection(cells) if column != columns[0] else set()  # It pads paths of integers.
        if found and not (table.has_types(column) and table.categories(column)):
            row = min(map(cells.index, found))
            message = f"{shown(cells[row])} is read as the name of a label."
            table.source.warn(f"{message} Leave a cell empty for no label, or write ? if unknown.", table.lines[row])
            return


def warn_of_absent_lists(table: Table, column: int) -> None:
    """Point out a row with no list at all, where a row with no label could have had an empty one."""
    cells = table.cells(column)
    has_lists = any(cell.startswith("[") for cell in cells)
    if has_lists and (absent := table.nulls(column)):
        table.source.warn(
            f"There is no {table.names[column]!r} in {counted(len(absent), 'row')}, which is read as having no label. "
            'Write [] for none, or "?" if they are unknown.',
            absent[0],
        )


def warn_of_joined_names(table: Table, column: int, names: Collection[str], marks: Collection[str]) -> None:
    """Point out a name that is other labels joined by one of the `marks`, or that is a piece of a list."""
    free_words = _free_words(names)
    for name in names:
        if (mark := joining_mark(name, names) or joining_mark(name, free_words)) and mark in marks:
            advice = f"If {mark!r} stands between labels, set {setting('separator', mark)}."
        elif _PIECE_OF_A_LIST.fullmatch(name) or any(name.count(a) != name.count(b) for a, b in ("[]", "{}", "()")):
            advice = "If it is a piece of a list, write the whole list as a|b or as JSON."
        elif marks and (path := _PATH_BY_ANOTHER_MARK.match(name)):
            advice = f"If it is a path, write > for {path[1]!r}, or give the taxonomy as {option('graph')}."
        else:
            continue
        lines = (line for line, cell in zip(table.lines, table.cells(column), strict=True) if name in cell)
        table.source.warn(f"{shown(name)} is read as one label. {advice}", next(lines, 0))
        return


def _free_words(names: Collection[str]) -> set[str]:
    """The words of the names, if they combine as tags do: few make many names, and one may lead or follow."""
    phrases = [name.split() for name in names if ">" not in name and "/" not in name]
    words = {word for phrase in phrases for word in phrase}
    leading = {phrase[0] for phrase in phrases if len(phrase) > 1}
    following = {word for phrase in phrases for word in phrase[1:]}
    return words if len(words) <= len(phrases) and leading & following else set()


def _doubt_about_levels(table: Table, columns: list[int], *, has_graph: bool) -> str | None:
    pairs = _pairs(table, columns)
    if len(pairs) == len({upper for upper, _ in pairs}) > len({lower for _, lower in pairs}) > 1:
        return f"looks like the one above it. Name the levels from the top down in {option('labels')}"
    if has_graph:
        return None
    if share_names(table, columns):
        return "the two hold the same names"
    if all(_HEADER_OF_TAGS.fullmatch(table.names[column]) for column in columns):
        return "they are headed as tags"
    n_parents = Counter(lower for _, lower in pairs if not lower.isdecimal())
    n_shared = sum(count > 1 for count in n_parents.values())
    return "most of its names stand under several" if n_shared > max(1, len(n_parents) / 2) else None


def _pairs(table: Table, columns: Sequence[int]) -> set[tuple[str, str]]:
    rows = zip(table.cells(columns[0]), table.cells(columns[1]), strict=True)
    return {pair for pair in rows if {"", "?"}.isdisjoint(pair)}
