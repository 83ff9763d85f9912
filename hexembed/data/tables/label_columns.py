"""The ways in which a table's columns hold labels: indicators, levels, lists and Clus hierarchies."""

from collections import Counter
from collections.abc import Sequence

from hexembed.data.labels import LabelIndex, RowLabels
from hexembed.data.request import Request
from hexembed.data.schema import INDICATORS, LEVELS, LISTS, MARKS
from hexembed.data.tables.list_literals import listed_names
from hexembed.data.tables.table import Table, folded
from hexembed.io.wording import option, shown
from hexembed.taxonomies.graph_file import without_root
from hexembed.taxonomies.label_paths import ARROW, SLASH, Steps, draft_of_paths, is_root, path_joiner, split_path
from hexmodel.graph.text.draft import GraphDraft

_TRUE = {"1", "1.0", "1,0", "1.00", "+1", "true", "yes", "y", "t", "x", "✓"}
_FALSE = {"0", "0.0", "0,0", "0.00", "-1", "false", "no", "n", "f"}
_UNKNOWN = {"", "?", "na", "n/a", "#n/a", "nan", "null"}


def label_form(table: Table, columns: list[int], request: Request) -> str:
    """Tell how the columns hold labels. A few odd cells among zeros and ones are mistakes, not levels."""
    if columns[0] in table.hierarchies and len(columns) == 1:
        return LISTS
    counts = Counter(cell.lower() for column in columns for cell in table.cells(column))
    true, false, unknown = (sum(counts[cell] for cell in cells) for cells in (_TRUE, _FALSE, _UNKNOWN))
    others = counts.total() - true - false - unknown
    if len(columns) == 1:
        known = set(map(folded, request.known_labels()))
        named = folded(table.names[columns[0]]) in known if known else true > 0 and false > 0
        if others or not named:
            return LISTS
    elif others > (true + false) / 4:
        return LEVELS
    return INDICATORS if false else MARKS


def read_labels(table: Table, columns: list[int], form: str, request: Request) -> tuple[RowLabels, str | None]:
    """Return each row's labels, and the separator that was found between listed ones."""
    if form == LEVELS:
        _warn_of_odd_levels(table, columns, request.separator or "|")
        return _levels(table, columns), None
    if form != LISTS:
        return _indicators(table, columns, form, request), None
    if columns[0] in table.hierarchies:
        return _hierarchy(table, columns[0]), "@"
    return _lists(table, columns[0], request)


def _indicators(table: Table, columns: list[int], form: str, request: Request) -> RowLabels:
    """An empty cell is unknown where false is written out, and false where only true is marked."""
    known = request.known_labels()
    spelling = {folded(name): name for name in known} | {name: name for name in known}
    names = [spelling.get(name) or spelling.get(folded(name), name) for name in (table.names[k] for k in columns)]
    joiner = path_joiner(names)
    paths = [split_path(name, joiner) for name in names]
    true: list[list[Steps]] = [[] for _ in table.lines]
    unknown: list[list[Steps]] = [[] for _ in table.lines]
    for column, steps in zip(columns, paths, strict=True):
        for row, cell in enumerate(map(str.lower, table.cells(column))):
            if cell in _FALSE or (form == MARKS and not cell):
                continue
            if cell not in _TRUE and cell not in _UNKNOWN:
                message = f"{shown(cell)} in label column {table.names[column]!r} is not 0 or 1."
                raise table.source.error(f"{message} Correct it, or write ? if it is unknown.", table.lines[row])
            (true if cell in _TRUE else unknown)[row].append(steps)
    declared = draft_of_paths(table.source.name, dict.fromkeys(paths, table.header), joiner, root=False)
    return RowLabels(table.lines, true, joiner, unknown, paths, declared)


def _levels(table: Table, columns: list[int]) -> RowLabels:
    true: list[list[Steps] | None] = []
    for line, *cells in zip(table.lines, *map(table.cells, columns), strict=True):
        steps = tuple(filter(None, cells))
        if set(steps) == {"?"}:
            true.append(None)
            continue
        if "?" in steps or not all(cells[: len(steps)]):
            gap = next(table.names[k] for k, cell in zip(columns, cells, strict=True) if cell in ("", "?"))
            raise table.source.error(
                f"Level {gap!r} is missing from a path. Fill it in, or leave it and all lower levels empty. "
                f"The columns of {option('labels')} are read as levels, from the top down.",
                line,
            )
        true.append([steps] if steps else [])
    return RowLabels(table.lines, true)


def _warn_of_odd_levels(table: Table, columns: list[int], separator: str) -> None:
    """Point out levels that hold lists, or that seem to run from the bottom up."""
    for column in columns:
        cells = table.cells(column)
        if listed := next((cell for cell in cells if separator in cell), None):
            table.source.warn(
                f"{shown(listed)} is read as one name, since several label columns are the levels of one path. "
                "To give a row several paths, list them in one column, as in 'a > b|a > c'.",
                table.lines[cells.index(listed)],
            )
            break
    pairs = {pair for pair in zip(*map(table.cells, columns[:2]), strict=True) if {"", "?"}.isdisjoint(pair)}
    if len(pairs) == len({upper for upper, _ in pairs}) > len({lower for _, lower in pairs}) > 1:
        upper, lower = (table.names[column] for column in columns[:2])
        table.source.warn(
            f"{lower!r} is read as the level under {upper!r}, but looks like the one above it. "
            f"Name the levels from the top down in {option('labels')}."
        )


def _lists(table: Table, column: int, request: Request) -> tuple[RowLabels, str | None]:
    cells = table.cells(column)
    whole = {cell: listed for cell in set(cells) if (listed := listed_names(cell)) is not None}
    plain = [cell for cell in dict.fromkeys(cells) if cell not in whole]
    if request.graph:  # A name that the graph knows is never split.
        index = LabelIndex(request.graph)
        whole |= {cell: [cell] for cell in plain if index.find(split_path(cell, ARROW))[1]}
        plain = [cell for cell in plain if cell not in whole]
    separator = request.separator or request.schema.separator or _separator(table, column, plain, request)
    items = whole | {cell: cell.split(separator) if separator else [cell] for cell in plain}
    names = {cell: [name for item in row if (name := item.strip())] for cell, row in items.items()}
    distinct = {name for listed in names.values() for name in listed}
    # With a graph at hand a whole name is tried first, so any slash may be tried as a step.
    joiner = SLASH if request.graph and not any(">" in name for name in distinct) else path_joiner(distinct)
    paths = {cell: [split_path(name, joiner) for name in listed] for cell, listed in names.items()}
    return RowLabels(table.lines, [None if cell == "?" else paths[cell] for cell in cells], joiner), separator


def _separator(table: Table, column: int, cells: Sequence[str], request: Request) -> str | None:
    separator = next((mark for mark in "|;\n@," if any(mark in cell for cell in cells)), None)
    unclear = next((cell for cell in cells if "," in cell and ">" in cell), None)
    if separator == "," and unclear and any("," in name for name in request.known_labels()):
        return None
    if separator == "," and unclear and not request.graph:
        raise table.source.error(
            f"The comma in {shown(unclear)} could be part of a name, or stand between two labels. "
            f"Set {option('separator')} to ',' if it stands between labels, and otherwise to '|'.",
            table.lines[table.cells(column).index(unclear)],
        )
    return separator


def _hierarchy(table: Table, column: int) -> RowLabels:
    entries, line = table.hierarchies[column]
    true = [
        None if cell == "?" else [split_path(name, SLASH) for part in cell.split("@") if (name := part.strip())]
        for cell in table.cells(column)
    ]
    paths = [split_path(entry, SLASH) for entry in entries]
    if not _lists_edges(paths, {steps for row in true for steps in row or ()}):
        draft = draft_of_paths(table.source.name, dict.fromkeys(paths, line), SLASH)
        return RowLabels(table.lines, true, SLASH, declared=draft if paths else None)
    draft = GraphDraft(table.source.name)
    for steps in paths:
        draft.add(steps, line)
        if len(steps) == 2:
            draft.imply(steps[1], steps[0], line)
    return RowLabels(table.lines, true, SLASH, declared=without_root(draft))


def _lists_edges(entries: list[Steps], used: set[Steps]) -> bool:
    """Whether a header lists a DAG's edges, not a tree's paths. Only a tree's rows hold paths."""
    if any(len(steps) > 2 for steps in entries) or any(len(steps) > 1 for steps in used):
        return False
    tops = {steps[0] for steps in entries if len(steps) == 1}
    return bool(entries) and (not tops or any(map(is_root, tops)) or any(steps[0] not in tops for steps in used))
