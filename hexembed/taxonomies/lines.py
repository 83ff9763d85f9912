"""A taxonomy in plain lines with no header: paths, levels, codes, an outline, edges or a list."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from hexembed.io.readings import Choice, Unclear, the_one
from hexembed.io.table import Table
from hexembed.io.wording import option, shown
from hexembed.io.words import are_ids, most
from hexembed.taxonomies import drafts
from hexembed.taxonomies.codes import draft_of_codes, have_parts
from hexembed.taxonomies.drafts import Parsed, lists_every_parent, path_mark, steps_of
from hexembed.taxonomies.grid import CELLS, Grid, Rows
from hexembed.taxonomies.headers import role_of
from hexembed.taxonomies.outline import is_outline, read_outline
from hexembed.taxonomies.parents import NO_PARENT, closed_pairs
from hexembed.taxonomies.tables import read_table, table_choices
from hexmodel.graph.hex_format import GraphDraft
from hexmodel.graph.paths import is_root

_HEADER_OR_NOT: list[Choice] = [{"graph_header": True}, {"graph_header": False}]
_ID_AND_PATH = [
    *(rf"(?P<id>\S+?) *{mark} *(?P<path>.+)" for mark in (" - ", " : ", " = ", "\t", ",", ";", r"\|", ": ")),
    r"(?P<id>[0-9.]+|\S*[0-9][\])]) +(?P<path>.+)",
    *(rf"(?P<path>.+){mark}(?P<id>\S+)" for mark in ("\t", ",", ";", r"\|")),
    r"(?P<path>.+) [\[(]?(?P<id>[0-9]+)[\])]?",
]
_CODE_AND_NAME = re.compile(r"([A-Z]{0,3}[0-9]+(?:[.-][0-9A-Za-z]+)*?)[.):]?\s+(?:[-–—:]\s+)?(\S[^\t]*)")
#: A sign, a bullet or a relation; and between spaces, a word that joins the words of a name or numbers an item.
_NO_NAME = re.compile(r"(?i)[-*+•◦▪‣–—<>=|:;,.{}\[\]]+|[-*+•◦▪‣–—] .*|is[ _-]?a|(\w+:)?sub_?class_?of|implies")
_CONNECTIVE = re.compile(r"[^\w\s]+|and|or|not|of|for|the|is|are|\(?([0-9]+|[A-Za-z]|[IVXivx]+)[.)]")


def read_lines(grid: Grid) -> Parsed:
    """Read the form that the user names, or else the one that holds among those with the strongest evidence."""
    if not grid.lines:
        raise grid.source.error("It has no rows. Check that the file was saved in full.")
    form = grid.options.graph_format
    if grid.options.level_columns or form == "table" or (grid.options.columns and form != "paths"):
        return _headless_table(grid)
    forms = [form] if form else _proposed(grid)
    if grid.spans_lines and not {"edges", "levels"}.issuperset(forms):
        raise grid.source.error("This is a table with line breaks in its cells, so its lines are no labels.")
    readings = [({"graph_format": name}, partial(_READERS[name], grid)) for name in forms]
    parsed = the_one(grid.source, readings, Parsed.agrees_with, () if form else _choices(grid))
    if grid.options.graph_header is None and _may_be_header(grid, parsed):
        line = min(grid.lines)
        cause = grid.source.error(f"{shown(grid.lines[line])} may be labels, or a header or title.", line)
        raise Unclear(cause, _HEADER_OR_NOT)
    return parsed


def _proposed(grid: Grid) -> list[str]:
    """The forms for which the lines give the strongest evidence."""
    texts = list(_path_texts(grid).values())
    mark = "" if grid.spans_lines else path_mark(texts) or ""
    have_cells = [bool(CELLS.search(text)) for text in texts]
    are_spaced = [f" {mark} " in text for text in texts]
    is_closed = mark and lists_every_parent({steps_of(text, mark) for text in texts}) and "\t" not in "".join(texts)
    if is_closed or (mark and most(are_spaced) and not most(have_cells)):
        return ["paths"]
    is_outlined = is_outline(grid) and not grid.spans_lines
    rows = {} if grid.delimiter == " " or (is_outlined and '"' in grid.source.text) else grid.rows
    paths = [tuple(filter(None, row)) for row in _without_ids(rows).values()]
    if max(map(len, paths), default=0) > 2 and lists_every_parent(paths):
        return ["levels"]
    if not grid.spans_lines and any(map(_nest, _coded(grid, rows))):
        return ["codes"]
    # What is left is weaker evidence. Two words that each hold the mark are the ends of an edge.
    words = [text.split() for text in texts]
    are_pairs = "://" in "".join(texts) or all(len(line) > 1 and all(mark in word for word in line) for line in words)
    is_paths = mark and not are_pairs and (not any(have_cells) or (any(are_spaced) and not all(have_cells)))
    forms = ["outline"] * is_outlined + ["paths"] * bool(is_paths)
    if not forms:
        return ["edges" if any(any(row[1:]) for row in grid.rows.values()) else "list"]
    names = [list(filter(None, row)) for row in rows.values()] or (words if all(line[1:] for line in words) else [])
    return forms + ["edges"] * _is_chained(names)


def _choices(grid: Grid) -> Iterator[Choice]:
    """Yield the options for every other reading. If the first row is a header, the rows under it must hold alone."""
    if grid.delimiter != " ":
        for has_header in (False, True) if grid.options.graph_header is None else (grid.options.graph_header,):
            rows = dict(list(grid.rows.items())[has_header:])
            yield from (
                choice | {"graph_header": has_header} for choice in table_choices(Table.of_rows(grid.source, rows))
            )
    of_cells = ["codes", "edges", "levels"] if any(any(row[1:]) for row in grid.rows.values()) else []
    yield from ({"graph_format": form} for form in [*of_cells, "list", "paths", "outline"])


def _may_be_header(grid: Grid, parsed: Parsed) -> bool:
    """Whether the first line is made of the words of a header, or is tied to no other where the others are."""
    line, *others = grid.lines
    first = {name for name, place in parsed.draft.labels.items() if place == line}
    later = [edge for edge, place in parsed.draft.implies.items() if place != line]
    if not others or parsed.form in ("codes", "levels"):
        return False
    n_words = sum(role_of(name) not in (None, "level") for name in first)
    if any(first.intersection(edge) for edge in later):
        return n_words > 1 and parsed.form == "edges"
    if len(first) == 1:
        return n_words > 0 or others[0] > line + 1 or (parsed.form == "edges" and bool(later))
    are_tied = len({name for edge in later for name in edge}) < 2 * len(later)
    is_table = grid.source.suffix in (".csv", ".tsv", ".xlsx")
    is_as_wide = parsed.form == "edges" and (len(first) == 2 or grid.delimiter == " ")
    return is_as_wide and (n_words > 1 or (are_tied and (len(others) > 2 or is_table)))


def _headless_table(grid: Grid) -> Parsed:
    if grid.options.graph_header is None:
        message = f"No header is recognised. Name the columns with {option('id_column')} and {option('parent_column')}."
        raise Unclear(grid.source.error(message, min(grid.lines)), _HEADER_OR_NOT)
    return read_table(Table.of_rows(grid.source, grid.rows), grid.options)


def _paths(grid: Grid) -> Parsed:
    return drafts.read_paths(grid.source, _path_texts(grid), grid.options.root)


def _path_texts(grid: Grid) -> dict[int, str]:
    """The lines without a header such as ``path``, the ids beside them, and a spreadsheet's quotes and padding."""
    lines = {line: text.rstrip(",;") for line, text in grid.lines.items()}
    first, *others = lines.values()
    if others and grid.options.graph_header is None and role_of(first) == "path":
        lines = lines if any(text.startswith(first) for text in others) else dict(list(lines.items())[1:])
    for pattern in map(re.compile, _ID_AND_PATH):
        if not all(map(pattern.fullmatch, lines.values())):
            continue
        matches = {line: match for line, text in lines.items() if (match := pattern.fullmatch(text))}
        ids = [match["id"].strip('"') for match in matches.values()]
        texts = {line: _unquoted(match["path"].strip()) for line, match in matches.items()}
        if len(ids) > 2 and not are_ids(ids[:1]) and all(map(str.isdecimal, ids[1:])):  # a header in other words
            del ids[0], texts[min(texts)]
        paths = set(texts.values())
        is_first = pattern.pattern.startswith(r"(?P<id>\S") and are_ids(ids) and not are_ids(paths)
        mark = path_mark(paths) or (">" if is_first and " - " in pattern.pattern else None)
        # Distinct ids give distinct paths. They are known to be ids if they come first, count, or leave every parent.
        if mark and len(set(ids)) == len(paths) and paths.isdisjoint(ids):
            is_count = len(ids) > 2 and ids in ([str(start + k) for k in range(len(ids))] for start in (0, 1))
            if is_first or is_count or lists_every_parent({steps_of(path, mark) for path in paths}):
                return texts
    return {line: _unquoted(text) for line, text in lines.items()}


def _unquoted(text: str) -> str:
    return text[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")+"', text) else text


def _without_ids(rows: Rows) -> Rows:
    firsts = [row[0] for row in rows.values()]
    has_ids = are_ids(firsts) and len(set(firsts)) == len(firsts) > 1 and all(any(row[1:]) for row in rows.values())
    return {line: row[1:] for line, row in rows.items()} if has_ids else rows


def _levels(grid: Grid) -> Parsed:
    rows = _without_ids(grid.rows)
    paths = [tuple(filter(None, row)) for row in rows.values()]
    if grid.options.graph_header is None and not lists_every_parent(paths):
        raise Unclear(grid.source.error("The first row could be a header or a path.", min(grid.lines)), _HEADER_OR_NOT)
    parsed = read_table(Table.of_rows(grid.source, rows), grid.options.given({"graph_format": "levels"}))
    return parsed._replace(form="levels", how="rows of levels, with no header")


def _coded(grid: Grid, rows: Rows) -> Iterator[dict[int, tuple[str, str]]]:
    """Yield each way in which most lines are a code and a name: as two cells in either order, or with a space."""
    pairs = {line: (row[0], row[1]) for line, row in rows.items() if len(row) > 1 and all(row[:2]) and not any(row[2:])}
    swapped = {line: (name, code) for line, (code, name) in pairs.items()}
    spaced = {line: (m[1], m[2]) for line, text in grid.lines.items() if (m := _CODE_AND_NAME.fullmatch(text))}
    if {code for code, _ in spaced.values()}.isdisjoint(c[:-2] for c, _ in spaced.values() if c.endswith(".0")):
        spaced = {line: (code.removesuffix(".0"), name) for line, (code, name) in spaced.items()}  # 1.0 heads 1.1.
    for entries in pairs, swapped, spaced:
        if len(entries) > len(grid.lines) / 2 and are_ids([code for code, _ in entries.values()]):
            yield entries


def _nest(entries: dict[int, tuple[str, str]]) -> bool:
    """Whether the codes nest, and the names are no codes, as they are in edges between codes."""
    codes = {code for code, _ in entries.values()}
    words = [name.split()[0] for _, name in entries.values()]
    return have_parts(codes) and most(codes.isdisjoint([word, re.sub(r"[-._/]\w+$", "", word)]) for word in words)


def _codes(grid: Grid) -> Parsed:
    rows = {} if grid.delimiter == " " else grid.rows
    entries = max(_coded(grid, rows), key=_nest, default={})
    if rows and not entries:
        return _headless_table(grid)
    if missing := [line for line in grid.lines if line not in entries]:
        cause = grid.source.error("Expected a code and a name. If this line is a title, start it with #.", missing[0])
        raise Unclear(cause, _HEADER_OR_NOT[:1])
    draft = draft_of_codes(grid.source, {line: code for line, (code, _) in entries.items()})
    parsed = Parsed(draft, "codes", "an outline numbered by nested codes")
    return drafts.renamed(grid.source, parsed, dict(entries.values()), grid.options.root)


def _is_chained(rows: list[list[str]]) -> bool:
    """Whether a name starts one line and follows in another, as a label with a parent and children does."""
    return not {names[0] for names in rows if len(names) > 1}.isdisjoint(name for names in rows for name in names[1:])


def _edges(grid: Grid) -> Parsed:
    for doubt in () if grid.options.graph_format else _doubts_about_edges(grid):
        raise Unclear(grid.source.error(*doubt))
    parsed = drafts.read_edges(grid.source, grid.rows, grid.options.order)
    if not grid.options.graph_format and (name := drafts.shared_catch_all(parsed.draft)):
        raise Unclear(grid.source.error(f"{shown(name)} has several parents, as one label or as several."))
    return parsed


def _doubts_about_edges(grid: Grid) -> Iterator[tuple[str, int]]:
    """Yield each way in which the rows are not those of a parent and its children, with its line."""
    rows = {line: list(filter(None, row)) for line, row in grid.rows.items()}
    names = [name for row in rows.values() for name in row]
    wide = [row for row in rows.values() if len(row) > 2]
    heads = Counter(row[0] for row in set(map(tuple, rows.values())) if len(row) > 1)
    has_spaces = grid.delimiter == " "
    is_weighted = len(wide) > 2 and len({row[-1] for row in wide}) == 1
    nulls = NO_PARENT - {"none", "nil", str(grid.options.root).casefold()}
    top = min(rows, default=0)
    for line, row in rows.items():
        for name in row:
            is_path = " > " in name and grid.delimiter != "\t"
            if (
                name.casefold() in nulls
                or is_path
                or _NO_NAME.fullmatch(name)
                or (has_spaces and _CONNECTIVE.fullmatch(name))
            ):
                yield f"{shown(name)} would be read as a label.", line
        if len(row) > 2 and (heads[row[0]] > 1 or is_weighted or grid.delimiter == "->"):
            yield f"This line has {len(row)} names, but the file does not give each parent one line of children.", line
        if not grid.rows[line][0] and line > top and row[0] not in heads:
            yield "The first cell is empty. If it stands for the one above, fill it in.", line
    is_table = not has_spaces and len(set(map(len, grid.rows.values()))) == 1
    below_top = {line: row for line, row in grid.rows.items() if line > top}
    if grid.options.order:
        return
    if wide and is_table and any(any(closed_pairs(Table.of_rows(grid.source, t))) for t in (grid.rows, below_top)):
        yield "This may be a table of ids and parents, with no known header.", top
    is_chained = _is_chained(list(rows.values()))
    is_rooted = any(is_root(row[0]) or (len(row) == 2 and is_root(row[1])) for row in rows.values())
    if is_rooted and (is_chained or not has_spaces):
        return
    columns = [set(column) for column in zip(*(row for row in rows.values() if len(row) > 1), strict=False)]
    number = r"-?[0-9][0-9.]*" if is_chained else r"\S*[0-9]\S*"
    has_numbers = any(most(re.fullmatch(number, name) for name in column) for column in columns)
    has_words = any(most(not are_ids([name]) and not is_root(name) for name in column) for column in columns)
    if len(rows) > 1 and has_numbers and has_words:
        yield "One column holds numbers and another words, as in a table of ids and their names.", top
    if is_chained:
        return
    firsts = [row[0] for row in rows.values()]
    is_prose = len(set(map(len, rows.values()))) > 1 or most(name.istitle() and not is_root(name) for name in firsts)
    if has_spaces and is_prose and not are_ids(names):
        yield "The spaces may stand between labels, or within names.", top
    if wide and len(rows) > 1 and (is_table or grid.delimiter == "|"):
        yield "This may be a table with no known header, since no label has both a parent and children.", top


def _list(grid: Grid) -> Parsed:
    names = {line: _unquoted(text.rstrip(",;") or text) for line, text in grid.lines.items()}
    if not grid.options.graph_format and len(names) > 1 and _paths(grid).draft.implies:
        raise Unclear(grid.source.error("These may be names with no rules, or paths."))
    draft = GraphDraft(grid.source.name)
    for line, name in names.items():
        draft.add([name], line)
    return Parsed(draft, "list", "a list of labels, one a line")


_READERS: dict[str, Callable[[Grid], Parsed]] = {
    "paths": _paths,
    "levels": _levels,
    "codes": _codes,
    "outline": read_outline,
    "edges": _edges,
    "list": _list,
}
