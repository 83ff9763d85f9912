"""A path a line, such as ``Garden > Tools``, perhaps beside an id. Each label is named by its whole path."""

import re
from collections.abc import Collection, Iterator

from hexembed.io.wording import option, shown
from hexembed.taxonomies.form import Form, GraphFile, Parsed
from hexembed.taxonomies.grid import SPACE, are_ids, most
from hexembed.taxonomies.header import Table
from hexembed.taxonomies.label_paths import PATH_MARKS, draft_of_paths, lists_every_parent
from hexembed.taxonomies.roles import Role, role_of
from hexmodel.graph.paths import ARROW, SLASH, Steps, split_path

#: These also stand between cells or within words, so they make paths only where paths are known to be.
_WEAK_MARKS = ("->", "→", "|", " - ", ":", ";", ".", ",")
_ID_AND_PATH = [
    *(rf"(?P<id>\S+?) *{mark} *(?P<path>.+)" for mark in (" - ", " : ", " = ", "\t", ",", ";", r"\|", ": ")),
    *(rf"(?P<path>.+){mark}(?P<id>\S+)" for mark in ("\t", ",", ";", r"\|")),
    r"(?P<id>[0-9.]+) +(?P<path>.+)",
    r"(?P<id>\S*[0-9][\])]) +(?P<path>.+)",
    r"(?P<path>.+) [\[(](?P<id>\S*[0-9])[\])]",
]
_GOOGLE_ID = re.compile(r"[0-9]+ - ")
_CELL_BOUNDARY = re.compile(r"\t|[,;|]\S")


def path_column(table: Table) -> list[int]:
    """Return the column of paths, if there is one. Two columns of them are the ends of edges."""
    marks = [_mark(table.cells(k)) for k in range(len(table.names))]
    arrows = [k for k, mark in enumerate(marks) if mark and _is_mostly_paths(table, k, mark)]
    closed = [k for k, mark in enumerate(marks) if mark and _is_closed(table.cells(k), mark)]
    named = table.having(Role.PATH)
    if len(table.having(Role.END)) == 2:
        return []
    found = [k for k in closed or arrows if k not in table.having(Role.ID, Role.OTHER)]
    return [k for k in named if marks[k]][:1] or (found if len(found) == 1 else named[:1])


def read_path_column(file: GraphFile, table: Table, column: int) -> Parsed:
    """Read the paths in one column of a table."""
    texts = {line: row[column] for line, row in table.rows.items() if row[column]}
    if table.having(Role.NAME) and not most(
        any(cell and row[column].endswith(cell) for k, cell in enumerate(row) if k != column)
        for row in table.rows.values()
    ):
        message = f"Only the paths in {table.names[column]!r} are read, and they do not end in their rows' names."
        file.doubt(f"{message} If those are labels too, add them to the paths.")
    return Parsed(read_paths(file, texts).draft, f"a table of paths in {table.names[column]!r}")


def read_paths(file: GraphFile, texts: dict[int, str]) -> Parsed:
    """Read texts that are known to be paths, by line."""
    mark = _mark(texts.values()) or _any_mark(texts.values())
    paths: dict[Steps, int] = {}
    for line, text in texts.items():
        steps = _steps(text, mark)
        if len(steps) == 1 and mark in steps[0]:
            raise file.source.error(f"The path {shown(text)} has an empty step. Fill it in or remove it.", line)
        paths.setdefault(steps, line)
    draft = draft_of_paths(file.source.name, paths, SLASH if mark == SLASH else ARROW, file.options.root)
    return Parsed(draft, f"paths with {mark!r} between the steps")


def are_paths(texts: Collection[str]) -> bool:
    """Whether some mark makes paths of these names."""
    return _mark(texts) is not None


def _is_mostly_paths(table: Table, column: int, mark: str) -> bool:
    """Slashes also make addresses and dates, so they count only in the one column beside ids."""
    is_beside_ids = len(table.names) == 2 and bool(table.having(Role.ID))
    return (mark == ">" or is_beside_ids) and most(mark in cell for cell in table.cells(column)[1:])


def _claims_surely(file: GraphFile) -> bool:
    """Every parent has a line of its own, or most lines have ``>``, or another mark between spaces."""
    texts = _texts(file).values()
    mark = _mark(texts)
    if mark is None or not _claims(file):
        return False
    sign = mark if mark == ">" and not any(map(_CELL_BOUNDARY.search, texts)) else f" {mark} "
    return _is_closed(texts, mark) or most(sign in text for text in texts)


def _claims(file: GraphFile) -> bool:
    texts = list(_texts(file).values())
    mark = _mark(texts)
    if mark is None:
        return bool(texts) and all(map(_GOOGLE_ID.match, file.lines.values()))
    if any("\t" in text for text in texts):
        return False
    if _is_closed(texts, mark):
        return True
    if mark == ">":  # unless they are edges between names that hold the sign
        cells = list(map(_CELL_BOUNDARY.search, texts))
        is_plain = any(ARROW in text for text in texts) or most(">" in text for text in texts) or not any(cells)
        return is_plain and not all(cells) and any(re.search(r"[^-,;]>", text) for text in texts)
    return not any(map(_CELL_BOUNDARY.search, texts)) and not any(_is_pair(text, mark) for text in texts)


def _read(file: GraphFile) -> Parsed:
    if table := file.table:
        table.check_shape()
        columns = table.chosen(file.options, "name_column") or path_column(table)
        if not columns:
            raise file.source.error(f"Name the column of paths with {option('name_column')}.", table.line)
        return read_path_column(file, table, columns[0])
    return read_paths(file, _texts(file))


def _texts(file: GraphFile) -> dict[int, str]:
    """The lines without a header such as ``path``, the ids beside them, and a spreadsheet's quotes and padding."""
    lines = {line: content.rstrip(",;") for line, content in file.lines.items()}
    if len(lines) > 1 and file.options.graph_header is None and role_of(lines[min(lines)]) is Role.PATH:
        header = lines[min(lines)]
        if sum(content.startswith(header) for content in lines.values()) == 1:
            del lines[min(lines)]
    return next(_beside_ids(lines), None) or {line: _unquoted(content) for line, content in lines.items()}


def _beside_ids(lines: dict[int, str]) -> Iterator[dict[int, str]]:
    """Yield the paths for each way in which every line is an id and a path."""
    if all(map(_GOOGLE_ID.match, lines.values())):
        yield {line: _GOOGLE_ID.sub("", content, count=1) for line, content in lines.items()}
    for pattern in map(re.compile, _ID_AND_PATH):
        if len(lines) < 2 or not all(map(pattern.fullmatch, lines.values())):
            continue
        matches = {line: match for line, content in lines.items() if (match := pattern.fullmatch(content))}
        ids = [match["id"].strip('"') for match in matches.values()]
        texts = {line: _unquoted(match["path"].strip()) for line, match in matches.items()}
        if len(ids) > 2 and not are_ids(ids[:1]) and all(map(str.isdecimal, ids[1:])):  # a header in other words
            del ids[0], texts[min(texts)]
        paths = set(texts.values())
        mark = _mark(paths)
        if mark and len(set(ids)) == len(paths) and paths.isdisjoint(ids):
            # Without their parents, paths are known only after ids that are plainly so.
            are_ids_first = pattern.pattern.startswith(r"(?P<id>\S") and are_ids(ids) and not are_ids(paths)
            if are_ids_first or _is_closed(paths, mark):
                yield texts


def _mark(texts: Collection[str]) -> str | None:
    """The mark that makes paths of these texts. Any but ``>`` must be in most, or have its parents listed."""
    whole = "\n".join(texts)
    for mark in (mark for mark in PATH_MARKS if mark in whole):
        are_split = [len(_steps(text, mark)) > 1 for text in texts]
        if mark == ">":
            if any(are_split) and re.search(r"[^-]>", whole):
                return mark
        elif most(are_split) or _is_closed(texts, mark) or (any(are_split) and all(t[:1] == mark for t in texts)):
            return mark
    return None


def _any_mark(texts: Collection[str]) -> str:
    marks = [mark for mark in (*_WEAK_MARKS, *PATH_MARKS) if any(mark in text for text in texts)]
    closed = (mark for mark in marks if _is_closed(texts, mark))
    return next(closed, None) or next((mark for mark in marks if most(mark in text for text in texts)), ">")


def _is_closed(texts: Collection[str], mark: str) -> bool:
    return lists_every_parent({_steps(text, mark) for text in texts if text})


def _steps(text: str, mark: str) -> Steps:
    return split_path(text.strip(SLASH) if mark == SLASH else text, mark)


def _is_pair(text: str, mark: str) -> bool:
    """Whether a line is rather two names that hold the mark, as in ``a/b a/c`` or two addresses."""
    first, *others = text.split(SPACE)
    return "://" in text or (len(others) == 1 and others[0].startswith(first.partition(mark)[0].rstrip(",") + mark))


def _unquoted(text: str) -> str:
    """Undo the quotes that a spreadsheet puts round a cell with a comma."""
    return text[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")+"', text) else text


SURE_PATHS = Form("paths", "paths", _claims_surely, _read)
PATHS = Form("paths", "paths", _claims, _read)
