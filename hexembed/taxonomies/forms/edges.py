"""Lines of names with no header: an edge a line, a parent and all its children, or labels with no rules."""

from collections import Counter
from collections.abc import Collection

from hexembed.io.wording import option, setting, shown
from hexembed.taxonomies.form import Form, GraphFile, Parsed
from hexembed.taxonomies.forms.objections import objection
from hexembed.taxonomies.grid import SPACE, Rows, are_ids, most
from hexembed.taxonomies.options import CHILD_FIRST, ORDERS, PARENT_FIRST
from hexembed.taxonomies.roles import Role
from hexmodel.graph.hex_format import GraphDraft
from hexmodel.graph.paths import is_root


def read_rows(file: GraphFile, cells: Rows, order: str | None) -> Parsed:
    """Read edges, or rows of a parent and all its children. A name alone in its row is a label too."""
    rows = {line: names for line, row in cells.items() if (names := list(filter(None, row)))}
    edges = [names for names in rows.values() if len(names) > 1]
    is_wide = any(len(names) > 2 for names in edges)
    order = order or (_order(file, edges) if edges and not is_wide else PARENT_FIRST)
    draft = GraphDraft(file.source.name)
    for line, (first, *others) in rows.items():
        draft.add([first, *others], line)
        for other in others:
            child, parent = (first, other) if order == CHILD_FIRST else (other, first)
            draft.imply(child, parent, line)
    first_end = "child" if order == CHILD_FIRST else "parent"
    kind = "a family a line" if is_wide else "an edge a line"
    return Parsed(draft, f"{kind}, the {first_end} first")


def _claims(file: GraphFile) -> bool:
    return any(len(names) > 1 for names in file.grid.names.values()) and objection(file) is None


def _claims_surely(file: GraphFile) -> bool:
    """Some names come again. Words do so in any text, so between spaces every line must have several."""
    rows = list(file.grid.names.values())
    is_split = file.grid.delimiter != SPACE or all(len(names) > 1 for names in rows)
    return is_split and _share_names(rows) and _claims(file)


def _read(file: GraphFile) -> Parsed:
    file.grid.check_quotes()
    if table := file.table:
        order = CHILD_FIRST if 0 in table.having(Role.SUBLEVEL, Role.CHILD) or 1 in table.having(Role.PARENT) else None
        is_stated = table.having(Role.SUBLEVEL, Role.CHILD, Role.PARENT)
        return read_rows(file, table.rows, file.options.order or order or (PARENT_FIRST if is_stated else None))
    _warn_of_first_line(file)
    if not file.options.order:
        _warn_of_other_readings(file)
    return read_rows(file, file.grid.rows, file.options.order)


def _claims_list(file: GraphFile) -> bool:
    return all(len(names) == 1 for names in file.grid.names.values())


def _read_list(file: GraphFile) -> Parsed:
    draft = GraphDraft(file.source.name)
    for line, content in file.lines.items():
        names = file.grid.names.get(line, [])
        draft.add(names if len(names) == 1 else [content], line)
    return Parsed(draft, "a list of labels, one a line")


def _order(file: GraphFile, edges: list[list[str]]) -> str:
    """A node called root, or else the only reading that is a forest, tells which end is the parent."""
    pairs = {(first, second) for first, second in edges if first != second}
    if not pairs:
        return PARENT_FIRST
    firsts, seconds = zip(*pairs, strict=True)
    rooted = [any(map(is_root, names)) for names in (firsts, seconds)]
    forest = [len(set(children)) == len(children) for children in (seconds, firsts)]
    for evidence in (rooted, forest):
        if sum(evidence) == 1:
            return ORDERS[evidence.index(True)]
    file.source.warn(
        f"The edges could run either way. They are read with the parent first, so {shown(edges[0][1])} "
        f"implies {shown(edges[0][0])}. Set {option('order')} to parent-child or child-parent to say which."
    )
    return PARENT_FIRST


def _share_names(rows: Collection[list[str]]) -> bool:
    counts = Counter(name for names in rows for name in set(names))
    return max(counts.values(), default=0) > 1


def _is_chained(rows: Collection[list[str]]) -> bool:
    """Whether a name starts one line and follows in another, as a label with a parent and children does."""
    return not {names[0] for names in rows if len(names) > 1}.isdisjoint(name for names in rows for name in names[1:])


def _warn_of_first_line(file: GraphFile) -> None:
    """Point out a title, or a header in words that we do not know: a first line that no other is tied to."""
    if file.options.graph_header is not None or len(file.grid.names) < 2:
        return
    (line, first), *others = file.grid.names.items()
    rest = [names for _, names in others]
    if not set(first).isdisjoint(name for names in rest for name in names):
        return
    if len(first) == 1:
        file.source.warn(f"{shown(first[0])} is read as a label. If it is a title, start the line with #.", line)
        return
    is_like_header = len(first) in (2, len(rest[0])) or file.grid.delimiter == SPACE
    if is_like_header and _share_names(rest) and (len(rest) > 2 or file.source.suffix in (".csv", ".tsv", ".xlsx")):
        choice = f"{setting('graph_header', True)}, and otherwise {setting('graph_header', False)}"
        message = f"{shown(file.lines[line])} is read as labels, but no other line has them."
        file.source.warn(f"{message} If it is a header or a title, set {choice}.", line)


def _warn_of_other_readings(file: GraphFile) -> None:
    """Without a chain or a root, nothing shows that the names on a line are a parent and its children."""
    rows = list(file.grid.names.values())
    names = [name for row in rows for name in row]
    if _is_chained(rows) or any(map(is_root, names)):
        return
    widths = {len(row) for row in rows}
    is_prose = len(widths) > 1 or most(name[0].isupper() and not name.isupper() for name in names)
    is_like_levels = len(widths) == 1 or len(set(map(len, file.grid.rows.values()))) == 1 or file.grid.delimiter == "|"
    if file.grid.delimiter == SPACE and is_prose and not are_ids(names):
        file.doubt(
            f"Spaces are read as standing between labels, as in {max(rows, key=len)[:3]}. If each line is one label, "
            f"set {setting('graph_format', 'list')}, and otherwise {setting('graph_format', 'edges')}."
        )
    elif len(rows) > 1 and max(widths) > 2 and is_like_levels and file.grid.delimiter != SPACE:
        file.doubt(
            "Each line is read as a parent and all its children. If the columns are the levels of a path, "
            f"set {setting('graph_format', 'levels')}. If they are data, this is not the file of a graph."
        )


SURE_EDGES = Form("edges", "edges", _claims_surely, _read)
EDGES = Form("edges", "edges", _claims, _read)
LIST = Form("list", "a list of labels", _claims_list, _read_list)
