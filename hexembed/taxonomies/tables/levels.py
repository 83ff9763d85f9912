"""Rows that are paths, with a column for each level."""

from collections.abc import Iterable

from hexembed.io.source import Source
from hexembed.io.wording import setting, shown
from hexembed.taxonomies.form import Form, GraphFile, Parsed
from hexembed.taxonomies.grid import SPACE, Rows, are_ids
from hexembed.taxonomies.header import Table
from hexembed.taxonomies.label_paths import draft_of_paths, draft_of_tree, lists_every_parent
from hexembed.taxonomies.roles import Role, level_of, names_a_kind, words_of
from hexmodel.errors import listed
from hexmodel.graph.paths import ARROW, Steps


def numbered_levels(table: Table) -> list[int]:
    """Return the columns headed ``Level 1``, ``Level 2`` and so on, from the top down.

    The top may have a word instead, as in ``Category,Level 2`` and ``Category,Subcategory 1``.
    """
    levels: dict[int, int] = {}
    for column in table.having(Role.LEVEL):
        levels.setdefault(level_of(table.names[column]), column)
    columns = [levels[number] for number in sorted(levels)]
    if columns and (min(levels) == 2 or words_of(table.names[columns[0]]).startswith("sub")):
        kinds = table.having(Role.KIND)
        tops = [k for k in kinds if k < columns[0]] or kinds[:1]
        columns = tops + table.having(Role.SUBLEVEL) + columns
    return columns if len(columns) > 1 else []


def worded_levels(table: Table) -> list[int]:
    """Return columns such as ``Category,Subcategory`` or ``Family,Genus,Species``, from the top down."""
    columns = table.having(Role.KIND, Role.SUBLEVEL)
    if not table.having(Role.SUBLEVEL):
        # A higher level has fewer names. Without that order the words say nothing.
        sizes = [len(set(filter(None, table.cells(column)))) for column in columns]
        return columns if len(columns) > 2 and sizes[0] == min(sizes) else []
    if len(columns) == len(table.having(Role.SUBLEVEL)):
        columns = [*table.having(Role.NAME)[:1], *columns]
    first_sub = table.having(Role.SUBLEVEL)[0]
    if first_sub == min(columns):
        columns.sort(key=lambda column: words_of(table.names[column]).count("sub"))
    elif max(columns) not in table.having(Role.SUBLEVEL):
        columns = [k for k in columns if k <= max(table.having(Role.SUBLEVEL))]
    return columns if len(columns) > 1 else []


def read_levels(file: GraphFile, table: Table, columns: list[int]) -> Parsed:
    """Read the named columns. Numbered levels name each label by its whole path, as lines of paths do."""
    paths = _paths(file.source, {line: [row[k] for k in columns] for line, row in table.rows.items()})
    warn_of_unread_levels(file, table, columns)
    how = f"a table of levels in {listed([table.names[k] for k in columns])}"
    if columns == numbered_levels(table):
        return Parsed(draft_of_paths(file.source.name, paths, ARROW, file.options.root), how)
    if len(columns) == 2 and file.options.graph_format != "levels":
        _refuse_chain(file.source, paths)
    return Parsed(draft_of_tree(file.source.name, paths, file.options.root), how)


def warn_of_unread_levels(file: GraphFile, table: Table, read: list[int]) -> None:
    """Point out a column that is headed like a level, and lies above the top or splits the lowest that is read."""
    paths = list(zip(*map(table.cells, read), strict=True))
    for column, name in enumerate(table.names):
        if column in read or not names_a_kind(name):
            continue
        cells = table.cells(column)
        is_above = column == min(read) - 1 and any(cells) and set(cells).isdisjoint(table.cells(max(read)))
        if is_above or len(set(zip(paths, cells, strict=True))) > len(set(paths)):
            message = f"Column {name!r} is not read. If it is a level, head the levels 'Level 1', 'Level 2' and so on."
            file.source.warn(message, table.line)
            return


def _claims(file: GraphFile) -> bool:
    """Three levels or more, and a row for every beginning of a row."""
    if file.grid.delimiter == SPACE:
        return False
    paths = [tuple(filter(None, row)) for row in _without_ids(file.grid.rows).values()]
    return max(map(len, paths), default=0) > 2 and lists_every_parent(paths)


def _read(file: GraphFile) -> Parsed:
    if table := file.table:
        table.check_shape()
        ids = table.having(Role.ID)
        every = [k for k, name in enumerate(table.names) if name and k not in ids]
        return read_levels(file, table, numbered_levels(table) or worded_levels(table) or every)
    if file.options.graph_header is None and not _claims(file):
        choice = f"{setting('graph_header', True)} or {setting('graph_header', False)}"
        raise file.source.error(f"The first row could be a header or a path. Say which with {choice}.")
    file.grid.check_quotes()
    paths = _paths(file.source, _without_ids(file.grid.rows))
    return Parsed(draft_of_paths(file.source.name, paths, ARROW, file.options.root), "rows of levels, with no header")


def _without_ids(rows: Rows) -> Rows:
    firsts = [row[0] for row in rows.values()]
    has_ids = are_ids(firsts) and len(set(firsts)) == len(firsts) > 1 and all(any(row[1:]) for row in rows.values())
    return {line: row[1:] for line, row in rows.items()} if has_ids else rows


def _paths(source: Source, rows: Rows) -> dict[Steps, int]:
    paths: dict[Steps, int] = {}
    for line, names in rows.items():
        steps = tuple(filter(None, names))
        if not all(names[: len(steps)]):
            raise source.error("A level is missing from this path. Give every row its whole path.", line)
        if steps:
            paths.setdefault(steps, line)
    return paths


def _refuse_chain(source: Source, paths: Iterable[Steps]) -> None:
    """``Garden,Tools`` and ``Tools,Rakes`` are three levels if they are edges, and two trees if they are paths."""
    lower = {steps[1] for steps in paths if len(steps) > 1 and steps[0] != steps[1]}
    if both := next((steps[0] for steps in paths if steps[0] in lower), None):
        raise source.error(
            f"{shown(both)} stands in both columns. Set {setting('graph_format', 'edges')} if it is one label, "
            f"and {setting('graph_format', 'levels')} if it is two."
        )


LEVELS = Form("levels", "rows of levels", _claims, _read)
