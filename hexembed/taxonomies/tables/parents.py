"""A table in which each row names a label and its parent."""

import re

from hexembed.io.wording import option, setting, shown
from hexembed.io.words import NULLS
from hexembed.taxonomies.form import GraphFile, Parsed
from hexembed.taxonomies.grid import are_ids, most
from hexembed.taxonomies.header import Table
from hexembed.taxonomies.label_paths import renamed
from hexembed.taxonomies.roles import Role, role_of, words_of
from hexmodel.graph.hex_format import GraphDraft
from hexmodel.graph.paths import is_root

#: What a program writes for no parent, unless a row has it as its id.
NO_PARENT = NULLS | {"-1", "-1.0", "#", "no parent", "(no parent)", "top level", "top-level", "(top)", "(root)"}
#: The same, but each may also be a top label that has no row.
_NULLS_OR_LABELS = re.compile(r"(?i)0[-0]*|0\.0|n/?a|false")
_POINT_ZERO = re.compile(r"(?<=[0-9])[.,]0+$")


def read_parents(file: GraphFile, table: Table, own: int, parent: int) -> Parsed:
    """Read the table by its ids, or by the names of `name_column`."""
    ids = set(table.cells(own)) - {""}
    cited = {cell: _parents_in(cell, ids) for cell in table.cells(parent)}
    strays = {name for names in cited.values() for name in names} - ids
    nulls = _nulls(file, table, own, strays)
    draft = GraphDraft(file.source.name)
    for line, row in table.rows.items():
        parents = [name for name in cited[row[parent]] if name not in nulls]
        if parents and not row[own] and sum(map(bool, row)) > 1 and own not in table.having(Role.CHILD):
            raise file.source.error(f"This row has a parent but no {table.names[own]!r}. Fill it in.", line)
        draft.add(filter(None, [row[own], *parents] if own < parent else [*parents, row[own]]), line)
        for name in parents if row[own] else ():
            draft.imply(row[own], name, line)
    _warn_of_strays(file, table, own, {name: draft.labels[name] for name in strays - nulls})
    _warn_of_cells(file, table, own, parent)
    how = f"a table of labels in {table.names[own]!r} and their parents in {table.names[parent]!r}"
    return with_names(file, table, own, Parsed(draft, how))


def with_names(file: GraphFile, table: Table, own: int, parsed: Parsed) -> Parsed:
    """Call the labels by `name_column`. Without it they keep their ids, and the names only caption them."""
    chosen = table.chosen(file.options, "name_column")
    columns = [k for k in chosen or table.having(Role.NAME) or table.having(Role.KIND) if k != own]
    if not columns:
        return parsed
    names: dict[str, str] = {}
    for line, row in table.rows.items():
        label = row[own]
        name = row[columns[0]]
        if chosen and label and not name:
            raise file.source.error(
                f"{shown(label)} has no name. Give it one, or leave out {option('name_column')}.", line
            )
        if label and name and names.setdefault(label, name) != name and own in table.having(Role.ID):
            file.source.warn(f"{shown(names[label])} and {shown(name)} have one id, so they are one label.", line)
    if not chosen:
        return parsed._replace(captions=names)
    return Parsed(renamed(parsed.draft, names, file.options.root), f"{parsed.how}, named by {table.names[chosen[0]]!r}")


def parent_columns(file: GraphFile, table: Table) -> tuple[int, int]:
    """Return the labels' column and the parents': of all pairs, the one in which parents are best found again."""
    parents = table.chosen(file.options, "parent_column") or table.having(Role.PARENT)
    children = [k for k in table.having(Role.CHILD) if k not in parents]
    if not parents:
        parents = table.having(Role.ID, Role.NAME, Role.KIND, Role.END)[:1] or children[1:]
    elif table.having(Role.ID, Role.NAME) and all(words_of(table.names[k]) == "children" for k in children):
        children = []
    others = [k for k in range(len(table.names)) if any(table.cells(k))]
    owns = table.chosen(file.options, "id_column") or children or others
    fits = {(own, parent): _fit(table, own, parent) for parent in parents for own in owns if own not in parents}
    best = max(fits.values(), default=None)
    pairs = [pair for pair, fit in fits.items() if fit == best]
    remedy = f"Name the columns with {option('id_column')} and {option('parent_column')}."
    if not pairs:
        raise file.source.error(f"The labels and their parents need a column each. {remedy}", table.line)
    own, parent = pairs[0]
    for rival, same_parent in pairs:
        if same_parent == parent and table.cells(rival) != table.cells(own):
            either = f"{table.names[own]!r} or {table.names[rival]!r}"
            raise file.source.error(f"The labels could be those of {either}. {remedy}", table.line)
    return own, parent


def _fit(table: Table, own: int, parent: int) -> tuple[float, ...]:
    """The evidence that the parents are cited by this column, from the strongest down."""
    ids = set(table.cells(own)) - {""}
    cells = {cell for cell in table.cells(parent) if cell.casefold() not in NO_PARENT}
    cells = {cell for cell in cells if not _NULLS_OR_LABELS.fullmatch(cell)}
    cited = {name for cell in cells for name in _parents_in(cell, ids)}
    role = role_of(table.names[own])
    is_key = role in (Role.ID, Role.NAME, Role.KIND, Role.CHILD, Role.SUBLEVEL)
    own_words, parent_words = (re.sub("parent|child|super| ", "", words_of(table.names[k])) for k in (own, parent))
    return (
        bool(cited & ids) and (is_key or len(ids) == len(table.rows)),
        is_key,
        len(cited & ids) / max(len(cited), 1),
        -parent,
        are_ids(ids) == are_ids(cited) or not cited,
        own_words == parent_words,
        len(ids),
        # Ids that fit equally well are rivals. Of several names, the first is the main one.
        0 if role is Role.ID and (cited or not own_words.endswith("id")) else -own,
    )


def _parents_in(cell: str, ids: set[str]) -> list[str]:
    """The ids in a cell, which pandas may have written as 1.0, and of which there may be a list."""
    if cell in ids or not cell:
        return [cell] if cell else []
    for spelling in (_POINT_ZERO.sub("", cell), f"{cell}.0"):
        if spelling in ids:
            return [spelling]
    parts = [name for part in re.split(r"[|;,]", cell.strip("[]{}")) if (name := part.strip(" '\""))]
    return parts if ids.issuperset(parts) else [cell]


def _nulls(file: GraphFile, table: Table, own: int, strays: set[str]) -> set[str]:
    """Of the parents with no row, those that stand for no parent. In a list of edges, tops never have a row."""
    nulls = {name for name in strays if name.casefold() in NO_PARENT}
    if own not in table.having(Role.CHILD) and file.options.root is not False:
        doubtful = set(filter(_NULLS_OR_LABELS.fullmatch, strays))
        if strays == nulls | doubtful or own in table.having(Role.ID):
            nulls |= doubtful
    return nulls - {file.options.root}


def _warn_of_cells(file: GraphFile, table: Table, own: int, parent: int) -> None:
    """Point out ids such as 1.0, and empty cells that may stand for the parent above them."""
    ids = list(filter(None, table.cells(own)))
    if ids and all(map(_POINT_ZERO.search, ids)) and file.options.name_column is None:
        file.source.warn(f"Ids such as {shown(ids[0])} stay as written. If the data has whole numbers, save these so.")
    parents = table.cells(parent)
    tops = {row[own]: line for line, row in table.rows.items() if not row[parent]}
    if parent < own and parents and parents[0] and tops and tops.keys().isdisjoint(parents):
        name, line = next(iter(tops.items()))
        file.doubt(f"{shown(name)} is read as having no parent. If it has the one above, fill in the cell.", line)


def _warn_of_strays(file: GraphFile, table: Table, own: int, strays: dict[str, int]) -> None:
    """Point out a parent with no row, where the others have one or where it may mean none."""
    name = min(strays, key=strays.__getitem__, default="root")
    if is_root(name) or file.options.root is not True:
        return
    if len(strays) == 1 and _NULLS_OR_LABELS.fullmatch(name):
        file.source.warn(f"{shown(name)} is read as a label. If it means no parent, set {setting('root', name)}.")
    elif own in table.having(Role.ID) and (table.having(Role.NAME) or most(are_ids([stray]) for stray in strays)):
        message = f"The parent {shown(name)} has no row, and is read as a label at the top."
        file.source.warn(f"{message} Add its row, or correct it.", strays[name])
