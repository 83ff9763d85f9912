"""A table with a header, which says how the columns hold the graph."""

from hexembed.io.wording import option, setting, shown
from hexembed.taxonomies.form import Form, GraphFile, Parsed
from hexembed.taxonomies.forms.edges import read_rows
from hexembed.taxonomies.forms.paths import path_column, read_path_column
from hexembed.taxonomies.grid import most
from hexembed.taxonomies.header import Table, numbered_table
from hexembed.taxonomies.options import CHILD_FIRST, PARENT_FIRST
from hexembed.taxonomies.roles import Role, words_of
from hexembed.taxonomies.tables.codes import code_column, read_code_table
from hexembed.taxonomies.tables.levels import numbered_levels, read_levels, warn_of_unread_levels, worded_levels
from hexembed.taxonomies.tables.parents import parent_columns, read_parents
from hexmodel.errors import listed


def read_table(file: GraphFile, table: Table) -> Parsed:
    """Read a table by the first kind of column that it has: levels, parents, paths, codes, or an edge's two ends."""
    options = file.options
    if _lists_children(table):
        return read_rows(file, table.rows, options.order or PARENT_FIRST)
    table.check_shape()
    _refuse_listed_children(table)
    _warn_of_relations(table)
    has_parents = options.parent_column is not None or table.having(Role.PARENT)
    if (levels := numbered_levels(table)) and not (has_parents and options.columns):
        return read_levels(file, table, levels)
    if has_parents or table.having(Role.CHILD):
        return _read_in_order(file, table)
    if columns := path_column(table):
        return read_path_column(file, table, columns[0])
    if levels := worded_levels(table):
        return read_levels(file, table, levels)
    if columns := code_column(file, table):
        return read_code_table(file, table, columns[0])
    if ends := _ends(table):
        return read_rows(file, {line: [row[k] for k in ends] for line, row in table.rows.items()}, options.order)
    raise file.source.error(
        f"This is a table, but none of {listed(table.names)} is known to hold parents, levels or paths. "
        f"Name its columns with {option('id_column')} and {option('parent_column')}. If each is a level, set "
        f"{setting('graph_format', 'levels')}; if a code begins with its parent's, {setting('graph_format', 'codes')}; "
        f"if this row is no header, {setting('graph_header', False)}.",
        table.line,
    )


def _claims(file: GraphFile) -> bool:
    return file.table is not None or bool(file.options.columns)


def _read(file: GraphFile) -> Parsed:
    if file.table:
        parsed = read_table(file, file.table)
        has_banner = any(line < file.table.line for line in file.lines)
        return parsed._replace(how=f"{parsed.how}, from line {file.table.line}") if has_banner else parsed
    if file.options.graph_header is None:
        line, row = next(iter(file.grid.rows.items()), (0, []))
        raise file.source.error(
            f"No header is recognised in {listed(row)}. Name its columns with {option('id_column')} and "
            f"{option('parent_column')}. If it has none, give their numbers and {setting('graph_header', False)}.",
            line,
        )
    return read_table(file, numbered_table(file.grid))


def _read_in_order(file: GraphFile, table: Table) -> Parsed:
    """`order` overrides the header, as it overrides all other evidence."""
    own, parent = parent_columns(file, table)
    if file.options.order == (CHILD_FIRST if parent < own else PARENT_FIRST):
        own, parent = parent, own
    if not (file.options.columns or table.having(Role.ID)):
        warn_of_unread_levels(file, table, [parent, own])
    return read_parents(file, table, own, parent)


def _refuse_listed_children(table: Table) -> None:
    """A cell under ``children`` or ``subcategories`` may hold several, and is read unless each row names its parent."""
    if table.having(Role.ID, Role.NAME) and table.having(Role.PARENT):
        return
    for column, name in enumerate(table.names):
        cells = table.cells(column)
        is_plural = words_of(name).replace(" ", "") in ("children", "subcategories")
        if is_plural and most(set(cell) & set(",;|") for cell in cells if cell):
            message = f"{shown(max(cells, key=len))} would be read as one label. Give each child a row of its own."
            raise table.grid.source.error(message, table.line)


def _lists_children(table: Table) -> bool:
    """Under ``parent,children`` a row goes on for as long as there are children."""
    is_longer = any(any(row[2:]) for row in table.rows.values())
    return is_longer and [words_of(name) for name in table.names if name][1:] == ["children"]


def _ends(table: Table) -> list[int]:
    """The columns of an edge's two ends. An id and its name are no edge."""
    if len(table.having(Role.END)) == 2:
        return table.having(Role.END)
    columns = [k for k, name in enumerate(table.names) if name]
    is_one_to_one = all(len(set(table.cells(k))) == len(table.rows) for k in columns)
    is_naming = len(table.having(Role.ID)) == 1 and (is_one_to_one or table.having(Role.NAME))
    return columns if len(columns) == 2 and not is_naming and not table.having(Role.OTHER) else []


def _warn_of_relations(table: Table) -> None:
    types = [k for k, name in enumerate(table.names) if words_of(name) == "type" and table.having(Role.END)]
    for column in table.having(Role.RELATION) + types:
        if len(relations := sorted(set(table.cells(column)) - {""})) > 1:
            table.grid.source.warn(
                f"Column {table.names[column]!r} is not read, so {listed(relations)} all count as implications. "
                "Keep only the rows that are."
            )


TABLE = Form("table", "a table with a header", _claims, _read)
