"""Why lines of several names are not edges or families. Each objection names the likelier form and its line."""

import re
from collections import Counter
from collections.abc import Iterator

from hexembed.io.wording import option, setting, shown
from hexembed.taxonomies.form import GraphFile
from hexembed.taxonomies.grid import EDGE_ARROW, SPACE, Grid, Rows, are_ids, most
from hexembed.taxonomies.roles import role_of
from hexembed.taxonomies.signs import Sign
from hexmodel.graph.paths import ARROW, is_root

_RELATION = re.compile(r"\W+|is[ _-]?a|(\w+:)?sub_?class_?of|implies", re.I)
_CONNECTIVE = re.compile(r"[^\w\s]+|and|or|not|of|for|the|is|are|\(?([0-9]+|[A-Za-z]|[IVXivx]+)[.)]")
_WRITE_PATHS = "or write paths as in 'animal > cat > siamese'"


def objection(file: GraphFile) -> Sign | None:
    """Return the first objection, if there is one."""
    rows = {line: names for line, names in file.grid.names.items() if len(names) > 1}
    kinds = (_other_table, _relation, _repeated_head, _prose)
    return next((sign for kind in kinds for sign in kind(file, rows)), None) if rows else None


def _other_table(file: GraphFile, rows: Rows) -> Iterator[Sign]:
    grid = file.grid
    first = min(rows)
    if len(rows) == 1 and first == max(grid.rows) and all(map(role_of, rows[first])):
        yield "This looks like a header with no rows under it. Check that the file was saved in full.", first
    if grid.delimiter not in ("\t", SPACE) and most(ARROW in file.lines[line] for line in rows):
        remedy = f"Put a header such as 'id,path' over them, or if each line is one path, set {_as('paths')}."
        yield f"This looks like paths beside other cells. {remedy}", first
    if _is_table_of_ids(grid):
        yield (
            (
                f"This looks like a table with ids and no known header. Name its columns with {option('id_column')} "
                f"and {option('parent_column')}; with no header, by number and with {setting('graph_header', False)}. "
                f"If an id begins with its parent's, set {_as('codes')}."
            ),
            first,
        )
    # An empty first cell may mean no parent, but then its label has children somewhere.
    led_by_blank = {line: grid.names[line][0] for line, row in grid.rows.items() if not row[0] and line > first}
    named = {name for names in rows.values() for name in names}
    if led_by_blank and grid.rows[first][0] and named.isdisjoint(led_by_blank.values()):
        remedy = f"If it stands for the one above, fill it in. If the label has no parent, set {_as('edges')}."
        yield f"The first cell is empty. {remedy}", min(led_by_blank)


def _relation(file: GraphFile, rows: Rows) -> Iterator[Sign]:
    """The same word or sign in the middle of every line, as in ``cat is_a animal``."""
    wide = {line: names for line, names in rows.items() if len(names) > 2}
    line = min(wide, default=0)
    if wide and file.grid.delimiter == EDGE_ARROW:
        yield f"This line has several arrows. Write one edge a line, or set {_as('paths')}.", line
    if wide and _RELATION.fullmatch(word := wide[line][1]) and all(names[1:-1] == [word] for names in wide.values()):
        remedy = f"Write 'child => parent', or only the two names. If it joins a path's steps, set {_as('paths')}."
        yield f"{shown(word)} would be read as a label. {remedy}", line


def _repeated_head(file: GraphFile, rows: Rows) -> Iterator[Sign]:
    """Edges with a third column, or rows of levels, which would pass for families."""
    wide = {line: names for line, names in rows.items() if len(names) > 2}
    heads = Counter(names[0] for names in rows.values())
    repeats = Counter(tuple(names) for names in wide.values())
    is_weighted = len(wide) == len(rows) > 2 and len({names[-1] for names in wide.values()}) <= len(wide) / 2
    form = "paths" if file.grid.delimiter == SPACE else "levels"
    for line, names in wide.items():
        if is_weighted or heads[names[0]] > repeats[tuple(names)]:
            yield (
                (
                    f"This line has {len(names)} names, but the file does not give each parent one line with all "
                    "its children. Give two names a line, with a tab between names that hold spaces, "
                    f"{_WRITE_PATHS}. If each row is a path, set {_as(form)}."
                ),
                line,
            )


def _prose(file: GraphFile, rows: Rows) -> Iterator[Sign]:
    """A word that joins the words of a name, or numbers an item."""
    for line, names in rows.items() if file.grid.delimiter == SPACE else ():
        for word in filter(_CONNECTIVE.fullmatch, names):
            yield (
                (
                    f"{shown(word)} would be read as a label. Put a tab between names that hold spaces, "
                    f"{_WRITE_PATHS}. If each line is one label, set {_as('list')}."
                ),
                line,
            )


def _is_table_of_ids(grid: Grid) -> bool:
    """Whether one column tells the rows apart by ids, and another holds words that name them."""
    rows = [row for row in grid.rows.values() if len(row) > 1]
    if len(rows) < 2 or is_root(rows[0][0]) or not most(len(row) > 1 for row in grid.rows.values()):
        return False
    if grid.delimiter != SPACE and max(map(len, rows)) > min(map(len, rows)) + 1:
        return False  # A table's rows differ by an empty last cell at most.
    if len(rows) > 2 and not any(are_ids([cell]) for cell in rows[0]):
        del rows[0]  # It may be a header.
    columns = [column for column in zip(*rows, strict=False) if len(set(column)) > len(rows) * 3 / 4]
    ids = [column for column in columns if are_ids(column)]
    words = [column for column in columns if column not in ids and most(not are_ids([cell]) for cell in column)]
    return any(all(other) and set(column).isdisjoint(other) for column in ids for other in words)


def _as(form: str) -> str:
    return setting("graph_format", form)
