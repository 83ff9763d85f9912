"""A taxonomy in a table. Its header proposes parents, levels, paths or codes, and each is tested on the rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, pairwise

from hexembed.io.readings import Choice, Unclear, the_one
from hexembed.io.table import Table
from hexembed.io.wording import option, shown
from hexembed.io.words import PLACEHOLDERS, most
from hexembed.taxonomies.codes import draft_of_codes, have_parts, is_code
from hexembed.taxonomies.drafts import Parsed, of_paths, path_mark, read_edges, read_paths, renamed, shared_catch_all
from hexembed.taxonomies.headers import having, level_columns, role_of, words_of
from hexembed.taxonomies.options import CHILD_FIRST, PARENT_FIRST, GraphOptions
from hexembed.taxonomies.parents import (
    MAX_TRIED,
    best_pairs,
    closed_pairs,
    n_distinct_rows,
    read_parents,
    refuse_lists,
)
from hexmodel.errors import listed
from hexmodel.graph.paths import ARROW

#: A form, and the columns that it reads.
_Proposal = tuple[str, Sequence[int]]


def read_table(table: Table, options: GraphOptions) -> Parsed:
    """Read a table by the one proposal of its header, or of the options, that holds."""
    source, line = table.source, table.header or 0
    if not table.lines:
        raise source.error("It has a header with no rows under it. Check that the file was saved in full.", line)
    if not (proposals := proposals_of(table, options)):
        message = f"This is a table, but none of {listed(table.names)} is known to hold parents, levels or paths."
        remedy = f"Name its columns with {option('id_column')} and {option('parent_column')}."
        raise Unclear(source.error(f"{message} {remedy}", line), table_choices(table))
    choices = [_choice(table, *proposal) for proposal in proposals]
    readings = [partial(_READERS[form], table, options, columns) for form, columns in proposals]
    others = chain(choices, table_choices(table))
    parsed = the_one(source, zip(choices, readings, strict=True), Parsed.agrees_with, others)
    if not options.graph_format and len(parsed.draft.labels) > 1 and all(a == b for a, b in parsed.draft.implies):
        cause = source.error(f"As {parsed.how}, it holds no rule.", line)
        raise Unclear(cause, [*table_choices(table), {"graph_format": "table"}])
    return parsed


def proposals_of(table: Table, options: GraphOptions) -> list[_Proposal]:
    """Return the readings that are rivals. Columns that are named, and a form that is, leave out the others."""
    names, form = table.names, options.graph_format
    filled = [k for k, name in enumerate(names[:MAX_TRIED]) if name and any(table.cells(k))]
    levels = level_columns(names)
    numbered = levels if levels and _are_numbered(table, levels) else []
    paths = _path_columns(table, [k for k in filled if k not in numbered])
    ids = _chosen(table, options, "id_column")
    codes = [k for k in ids or having(names, "id") if have_parts(table.cells(k))]
    if options.level_columns:
        return [("levels", [_column(table, name) for name in options.level_columns])]
    if form == "edges" or (len(names) > 2 and set(map(words_of, names[1:])) == {"children"}):
        return [("edges", _ends(table) or range(len(names)))]
    if form == "levels":
        return _each(form, [levels or [k for k in filled if role_of(names[k]) != "id"]])
    if form == "paths":
        return _each(form, zip(_chosen(table, options, "name_column") or paths or filled))
    if form == "codes":
        return _each(form, zip(ids or codes or filled))
    if parents := _each("parents", best_pairs(table, ids, _chosen(table, options, "parent_column"))):
        levels = levels if numbered or len(levels) > 2 else []  # Two are the parent and child again.
        return parents if options.columns else _each("levels", [levels]) + parents + _each("paths", zip(paths))
    surest = _each("levels", [numbered]) + _each("paths", zip(paths))
    return surest or _each("levels", [levels]) or _each("codes", zip(codes)) or _each("edges", [_ends(table)])


def table_choices(table: Table) -> Iterator[Choice]:
    """Yield the options for readings that the header does not propose, the likeliest first."""
    yield from (_choice(table, "parents", pair) for pair in closed_pairs(table))
    for k in range(min(len(table.names), MAX_TRIED)):
        if _holds_codes(table, k):
            yield _choice(table, "codes", [k])
    if table.header and len(table.names) - len(having(table.names, "id")) > 1:
        yield {"graph_format": "levels"}
    if table.header and len(table.names) == 2:
        yield {"graph_header": False}


def _each(form: str, found: Iterable[Sequence[int]]) -> list[_Proposal]:
    return [(form, columns) for columns in found if columns]


def _choice(table: Table, form: str, columns: Sequence[int]) -> Choice:
    """The options that select a proposal. A column goes by its name if that is its own, and else by its number."""
    is_named = [table.header is not None and table.names[k] and table.names.count(table.names[k]) == 1 for k in columns]
    names = [table.names[k] if named else str(k + 1) for k, named in zip(columns, is_named, strict=True)]
    choices: dict[str, Choice] = {
        "parents": {"id_column": names[0], "parent_column": names[-1]},
        "levels": {"level_columns": names},
        "paths": {"graph_format": form, "name_column": names[0]},
        "codes": {"graph_format": form, "id_column": names[0]},
        "edges": {"graph_format": form},
    }
    return choices[form]


def _column(table: Table, name: str) -> int:
    if name.isdecimal() and name not in table.names and 0 < int(name) <= len(table.names):
        return int(name) - 1
    return table.require([name], "Correct the option that names it.", of_data=False)[0]


def _chosen(table: Table, options: GraphOptions, name: str) -> list[int]:
    return [_column(table, options.columns[name])] if name in options.columns else []


def _parents(table: Table, options: GraphOptions, columns: Sequence[int]) -> Parsed:
    """No two rows may be merged, unless the user has named the column of ids. `order` overrides the header."""
    own, parent = columns
    if options.order == (CHILD_FIRST if parent < own else PARENT_FIRST):
        own, parent = parent, own
    if options.id_column is None:
        _check_relations(table)
        refuse_lists(table, own)
        if n_distinct_rows(table, own, parent) < n_distinct_rows(table):
            both = f"{table.names[own]!r} and {table.names[parent]!r}"
            raise Unclear(table.source.error(f"Different rows have the same {both}, and would be one label."))
        for k in set(having(table.names, "name")[:1] if role_of(table.names[own]) == "id" else ()) - {parent}:
            if n_distinct_rows(table, own, k) > n_distinct_rows(table, own):
                raise Unclear(table.source.error(f"Rows with different names have the same {table.names[own]!r}."))
    parsed = read_parents(table, options, own, parent)
    if options.id_column is None and (name := shared_catch_all(parsed.draft)):
        raise Unclear(table.source.error(f"{shown(name)} has several parents, as one label or as several."))
    return _with_names(table, options, own, parsed)


def _are_numbered(table: Table, columns: Sequence[int]) -> bool:
    return role_of(table.names[columns[-1]]) == "level" or table.header is None


def _levels(table: Table, options: GraphOptions, columns: Sequence[int]) -> Parsed:
    """Each row is a path with no gap. Numbered levels name each label by its whole path, as lines of paths do."""
    source = table.source
    is_asked = options.level_columns or options.graph_format
    paths = []
    for line, *cells in zip(table.lines, *table.texts(columns), strict=True):
        steps = tuple(filter(None, cells))
        if not all(cells[: len(steps)]):
            raise source.error("A level is missing from this path. Give every row its whole path.", line)
        if len(steps) > 1 and steps[-1].casefold() in PLACEHOLDERS and not is_asked:
            raise Unclear(source.error(f"{shown(steps[-1])} may be no label. If so, empty its cell.", line))
        paths += [(line, steps)] if steps else []
    is_numbered = _are_numbered(table, columns)
    for upper, lower in () if is_numbered or is_asked else pairwise(columns):
        _check_nesting(table, upper, lower, may_be_edges=len(columns) == 2)
    how = f"a table of levels in {listed(table.names[k] for k in columns)}"
    parsed = of_paths(source, paths, options.root, "table", how, ARROW if is_numbered else None)
    if options.level_columns:
        return parsed
    _check_further_level(table, columns)
    return _with_every_id(table, parsed, columns)


def _check_further_level(table: Table, levels: Sequence[int]) -> None:
    """The next column may be a level too, if it tells apart rows of one path, and has more names than the last."""
    following = range(max(levels) + 1, len(table.names))
    first_word = words_of(table.names[levels[-1]]).partition(" ")[0]
    others = (k for k in following if role_of(table.names[k]) in (None, "kind", "name") and table.names[k])
    for k in islice((k for k in others if not words_of(table.names[k]).startswith(f"{first_word} ")), 1):
        is_finer = n_distinct_rows(table, *levels, k) > n_distinct_rows(table, *levels)
        if is_finer and len(set(table.cells(k))) > len(set(table.cells(levels[-1]))):
            cause = table.source.error(f"Column {table.names[k]!r} may be a further level.", table.header or 0)
            raise Unclear(cause, [_choice(table, "levels", [*levels, k])])


def _check_nesting(table: Table, upper: int, lower: int, *, may_be_edges: bool) -> None:
    """Most names must lie under one name above, unless "sub" says that this is a level. Two columns may be edges."""
    refuse_lists(table, lower)
    pairs = {pair for pair in zip(*table.texts([upper, lower]), strict=True) if all(pair) and pair[0] != pair[1]}
    n_parents = Counter(name for _, name in pairs)
    is_sub = words_of(table.names[lower]).startswith("sub")
    shared = [] if is_sub else [name for name, count in n_parents.items() if count > 1]
    if may_be_edges and (twice := sorted(shared + [name for name, _ in pairs if name in n_parents])):
        cause = table.source.error(f"{shown(twice[0])} stands in two places, as one label or as two.")
        raise Unclear(cause, [{"graph_format": "edges"}])
    if len(shared) > len(n_parents) / 2:
        raise table.source.error(f"{table.names[lower]!r} does not lie under {table.names[upper]!r}.")


def _with_every_id(table: Table, parsed: Parsed, read: Sequence[int]) -> Parsed:
    """Check that distinct ids, if the table has any beside the columns that are `read`, give distinct labels."""
    lost = sorted(set(table.lines) - set(parsed.rows.values()))
    lost = lost if parsed.draft.root is None else lost[1:]
    for k in set(having(table.names, "id")) - set(read):
        ids = table.by_line(k)
        if len(set(ids.values())) == len(ids) and (line := next(filter(ids.get, lost), None)):
            message = f"The row with {table.names[k]!r} {shown(ids[line])} would get no label of its own."
            raise table.source.error(message, line)
    return parsed


def _path_columns(table: Table, columns: list[int]) -> list[int]:
    """The one that is headed as paths, or else is mostly paths. Two such columns are the ends of edges."""
    marks = {k: path_mark(table.by_line(k).values()) for k in columns if role_of(table.names[k]) != "id"}
    named = [k for k in marks if marks[k] and role_of(table.names[k]) == "path"]
    is_beside_ids = len(table.names) == 2 and len(marks) == 1  # Elsewhere slashes make addresses and dates.
    plain = {k: mark for k, mark in marks.items() if mark == ">" or (mark and is_beside_ids)}
    mostly = [k for k, mark in plain.items() if most(mark in cell for cell in table.cells(k)[1:])]
    return named[:1] or (mostly if len(mostly) == 1 else [])


def _paths(table: Table, options: GraphOptions, columns: Sequence[int]) -> Parsed:
    """A path must end in its row's own name or id, if the table has names, unless the user has named its column."""
    (column,) = columns
    texts = table.by_line(column)
    parsed = read_paths(table.source, texts, options.root)
    parsed = parsed._replace(form="table", how=f"a table of paths in {table.names[column]!r}")
    if options.graph_format == "paths" and options.name_column is not None:
        return parsed
    others = [table.by_line(k) for k in having(table.names, "name", "id", "kind") if k != column]
    ends = (any(text.rstrip("/").endswith(cells.get(line, "\0")) for cells in others) for line, text in texts.items())
    has_names = any(k != column and "description" not in words_of(table.names[k]) for k in having(table.names, "name"))
    if not parsed.draft.implies or (has_names and not most(ends)):
        raise table.source.error(f"The cells of {table.names[column]!r} are no paths that end in their rows' names.")
    return _with_every_id(table, parsed, columns)


def _holds_codes(table: Table, column: int) -> bool:
    cells = table.by_line(column).values()
    return most(map(is_code, cells)) and not all(map(str.isalpha, cells))


def _codes(table: Table, options: GraphOptions, columns: Sequence[int]) -> Parsed:
    (column,) = columns
    if options.id_column is None and not _holds_codes(table, column):
        raise table.source.error(f"No column holds codes that nest. Name it with {option('id_column')}.")
    codes = table.by_line(column)
    how = f"a table of nested codes in {table.names[column]!r}"
    rows = {code: line for line, code in codes.items()}
    return _with_names(table, options, column, Parsed(draft_of_codes(table.source, codes), "table", how, rows=rows))


def _ends(table: Table) -> list[int]:
    """The columns of an edge's two ends. An id and its name are no edge."""
    for ends in having(table.names, "end"), having(table.names, "parent", "child"):
        if len(ends) == 2:
            return ends
    columns = [k for k, name in enumerate(table.names) if name]
    is_naming = len(having(table.names, "id")) == 1 or having(table.names, "other")
    return columns if len(columns) == 2 and not is_naming else []


def _edges(table: Table, options: GraphOptions, columns: Sequence[int]) -> Parsed:
    def is_above(upper: str, lower: str) -> bool:
        return role_of(upper) == "parent" or role_of(lower) == "child" or words_of(lower).startswith("sub")

    if not options.graph_format:
        _check_relations(table)
    first, last = table.names[columns[0]], table.names[columns[-1]]
    stated = PARENT_FIRST if is_above(first, last) else CHILD_FIRST if is_above(last, first) else None
    rows = {line: cells for line, *cells in zip(table.lines, *table.texts(columns), strict=True)}
    return read_edges(table.source, rows, options.order or stated)._replace(form="table")


def _check_relations(table: Table) -> None:
    """Every edge becomes an implication, so a column that names several kinds of edge is in the way."""
    for k, name in enumerate(table.names):
        is_relation = role_of(name) == "relation" or (words_of(name) == "type" and having(table.names, "end"))
        if is_relation and len(kinds := sorted(set(table.cells(k)) - {""})) > 1:
            message = f"Column {name!r} holds {listed(kinds)}, which would all be implications. Keep the rows that are."
            raise Unclear(table.source.error(message, table.header or 0))


def _with_names(table: Table, options: GraphOptions, own: int, parsed: Parsed) -> Parsed:
    """Call the labels by `name_column`. Without it they keep their ids, and the names only caption them."""
    chosen = _chosen(table, options, "name_column")
    columns = [k for k in chosen or having(table.names, "name") or having(table.names, "kind") if k != own]
    cells = table.by_line(columns[0]) if columns else {}
    names = {label: cells[line] for label, line in parsed.rows.items() if line in cells}
    if not (chosen and columns):
        return parsed._replace(captions=names)
    if nameless := [label for label in parsed.rows if label not in names]:
        message = f"{shown(nameless[0])} has no name. Give it one, or leave out {option('name_column')}."
        raise table.source.error(message, parsed.rows[nameless[0]])
    parsed = parsed._replace(how=f"{parsed.how}, named by {table.names[chosen[0]]!r}")
    return renamed(table.source, parsed, names, options.root)


_READERS: dict[str, Callable[[Table, GraphOptions, Sequence[int]], Parsed]] = {
    "parents": _parents,
    "levels": _levels,
    "paths": _paths,
    "codes": _codes,
    "edges": _edges,
}
