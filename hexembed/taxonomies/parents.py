"""A table in which each row names a label and its parent."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice, permutations

from hexembed.io.readings import Unclear
from hexembed.io.table import Table
from hexembed.io.wording import shown
from hexembed.io.words import NULLS, most
from hexembed.taxonomies.codes import is_code
from hexembed.taxonomies.drafts import Parsed
from hexembed.taxonomies.headers import having, role_of, words_of
from hexembed.taxonomies.options import GraphOptions
from hexmodel.graph.hex_format import GraphDraft
from hexmodel.graph.paths import is_root

#: What a program writes for no parent, unless a row has it as its id.
NO_PARENT = NULLS | {"-1", "-1.0", "#", "no parent", "(no parent)", "top level", "top-level", "(top)", "(root)"}
#: The same, but each may also be a top label that has no row.
_NULL_OR_LABEL = re.compile(r"(?i)0[-0]*|0\.0|n/?a|false")
#: Columns that no header proposes are tried among the first so many.
MAX_TRIED = 30


def best_pairs(table: Table, owns: list[int], parents: list[int]) -> list[tuple[int, int]]:
    """Return the columns of labels and of parents that fit best: by the rows first, and by the header among equals."""
    names = table.names
    parents = parents or having(names, "parent")
    children = having(names, "child")
    if parents and having(names, "id", "name"):  # A list of children only says again what the parents say.
        children = [k for k in children if words_of(names[k]) != "children"]
    if children and not parents:
        parents = having(names, "id", "name", "kind", "end")[:1]
    owns = owns or children or [k for k, name in enumerate(names[:MAX_TRIED]) if name]
    n_rows = n_distinct_rows(table)

    def fit(own: int, parent: int) -> tuple[bool, ...]:
        ids = set(table.cells(own)) - {""}
        cited = _labels_among(_parents_by_cell(table, own, parent), ids)
        is_key = bool(ids) and n_distinct_rows(table, own, parent) >= n_rows
        role = role_of(names[own])
        is_headed = role in ("id", "name", "kind", "child") and "description" not in words_of(names[own])
        cites_ids = role_of(words_of(names[parent]).rpartition(" ")[2]) == "id"
        return bool(cited & ids), is_key, cited <= ids, is_headed, cited <= ids or (role == "id") == cites_ids

    fits = {(own, parent): fit(own, parent) for parent in parents for own in owns if own not in parents}
    return [pair for pair in fits if fits[pair] == max(fits.values())]


def closed_pairs(table: Table) -> Iterator[tuple[int, int]]:
    """Yield the pairs of columns in which every parent is an id and no rows are merged, whatever their headers."""
    distinct = [set(cells) - {""} for cells in table.texts(range(min(len(table.names), MAX_TRIED)))]
    for own, parent in permutations(range(len(distinct)), 2):
        if any(cell.removesuffix(".0") in distinct[own] for cell in islice(distinct[parent], 20)):
            cited = _labels_among(_parents_by_cell(table, own, parent), distinct[own])
            if cited <= distinct[own] and n_distinct_rows(table, own, parent) >= n_distinct_rows(table):
                yield own, parent


def n_distinct_rows(table: Table, *columns: int) -> int:
    """Count the rows that differ in some columns, by default in any that has a name."""
    return len(set(zip(*table.texts(columns or [k for k, name in enumerate(table.names) if name]), strict=True)))


def read_parents(table: Table, options: GraphOptions, own: int, parent: int) -> Parsed:
    """Every row must name a label. Every parent must have a row, unless no top label has one, as in a list of edges."""
    source, names = table.source, table.names
    _refuse_notes(table, own)
    ids = table.by_line(own)
    by_cell = _parents_by_cell(table, own, parent)
    cited = _labels_among(by_cell, set(ids.values()))
    is_edge_list = role_of(names[own]) == "child"
    marks = {name for parents in by_cell.values() for name in parents if not is_root(name)} - cited - {options.root}
    if unsure := sorted(filter(_NULL_OR_LABEL.fullmatch, marks)):
        if is_edge_list and options.root is True:
            cause = source.error(f"{shown(unsure[0])} may be a label, or mean no parent.")
            raise Unclear(cause, [{"root": unsure[0]}, {"root": False}])
        if is_edge_list or options.root is False:
            marks -= set(unsure)
    draft = GraphDraft(source.name)
    for line, label, cell in zip(table.lines, *table.texts([own, parent]), strict=True):
        parents = [name for name in by_cell[cell] if name not in marks]
        if parents and not label and not is_edge_list:
            raise source.error(f"This row has a parent but no {names[own]!r}. Fill it in.", line)
        draft.add(filter(None, [label, *parents] if own < parent else [*parents, label]), line)
        for name in parents if label else ():
            draft.imply(label, name, line)
    rows = {label: line for line, label in reversed(ids.items())}
    below, above = ({edge[end] for edge in draft.implies if edge[0] != edge[1]} for end in (0, 1))
    has_top_rows = any(label in above or (label, label) not in draft.implies for label in rows.keys() - below)
    needs_rows = has_top_rows or (role_of(names[own]) == "id" and len(names) > 2)
    for name, line in draft.labels.items() if needs_rows and options.root is True else ():
        if name in cited and name not in rows:
            cause = source.error(f"The parent {shown(name)} has no row. Add one, or correct it.", line)
            raise Unclear(cause, [{"root": name}, {"root": False}])
    how = f"a table of labels in {names[own]!r} and their parents in {names[parent]!r}"
    return Parsed(draft, "table", how, rows=rows)


def refuse_lists(table: Table, column: int) -> None:
    """Refuse a column of children whose cells each list several."""
    cells = table.by_line(column).values()
    is_plural = words_of(table.names[column]).endswith(("children", "ies"))
    if is_plural and most(set(cell) & set(",;|") for cell in cells):
        message = f"{shown(max(cells, key=len))} would be read as one label. Give each child a row of its own."
        raise table.source.error(message, table.header or 0)


def _refuse_notes(table: Table, column: int) -> None:
    """Refuse a row with only words in place of its id, such as a line under the table that names its source."""
    if most(map(is_code, table.by_line(column).values())):
        for line, *row in zip(table.lines, *table.texts(range(len(table.names))), strict=True):
            if " " in row[column] and not is_code(row[column]) and sum(map(bool, row)) == 1:
                raise table.source.error(f"{shown(row[column])} is no id. If it is a note, start it with #.", line)


def _parents_by_cell(table: Table, own: int, parent: int) -> dict[str, list[str]]:
    """What each distinct cell names. pandas writes the id 1 as 1.0, and a cell may list several."""
    ids = set(table.cells(own)) - {""}
    by_cell = {}
    for cell in set(table.cells(parent)):
        spellings = [name for name in (cell, re.sub("(?<=[0-9])[.,]0+$", "", cell), f"{cell}.0") if name in ids]
        parts = [name for part in re.split("[|;,]", cell.strip("[]{}")) if (name := part.strip(" '\""))]
        by_cell[cell] = spellings[:1] or (parts if ids.issuperset(parts) else [cell])
    return by_cell


def _labels_among(by_cell: Mapping[str, list[str]], ids: set[str]) -> set[str]:
    """The parents, but for the marks of a top label."""
    names = {name for parents in by_cell.values() for name in parents}
    marks = {name for name in names if name.casefold() in NO_PARENT or _NULL_OR_LABEL.fullmatch(name) or is_root(name)}
    return names - (marks - ids)
