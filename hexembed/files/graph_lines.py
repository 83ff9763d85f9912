"""Graphs with one statement a line: edge lists, taxonomy lines and paths."""

import csv
import re
from collections import Counter
from typing import TypeAlias

from hexembed.files.paths import ARROW, SLASH, Steps, is_root, path_joiner, split_path
from hexembed.files.source import Source, option, shown
from hexmodel.graph_format import GraphDraft

ORDERS = PARENT_FIRST, CHILD_FIRST = "parent-child", "child-parent"

#: The names on each line, by line number.
Rows: TypeAlias = dict[int, list[str]]

_PARENT = re.compile(r"(parent|broader|superclass|hypernym)([ _-]?(id|name|label|category|code))?", re.I)
_CHILD = re.compile(r"(child|children|narrower|subclass|hyponym)([ _-]?(id|name|label|category|code))?", re.I)
_NEUTRAL = re.compile(r"id|name|label|category|code|node|source|target|from|to", re.I)


def path_lines(source: Source) -> tuple[dict[Steps, int], str] | None:
    """Return the paths with their lines and what joins their steps, or None if the lines are not paths."""
    lines = dict(source.statements("#"))
    if all(re.match(r"\d+ - ", content) for content in lines.values()):  # Google's taxonomy with ids
        lines = {line: content.split(" - ", 1)[1] for line, content in lines.items()}
    joiner = path_joiner(lines.values())
    if joiner == SLASH and any(re.search(r"[\t,;]|/\S*\s+\S*/", content) for content in lines.values()):
        return None  # Edges between names that hold slashes.
    if joiner == ARROW and not any(re.search(r"[^-,;]>", content) for content in _untabbed(lines)):
        return None
    paths: dict[Steps, int] = {}
    for line, content in lines.items():
        steps = split_path(_unquoted(content), joiner)
        if len(steps) == 1 and joiner.strip() in content:
            raise source.error(f"The path {shown(content)} has an empty step. Fill it in or remove it.", line)
        paths.setdefault(steps, line)
    return paths, joiner


def parse_lines(source: Source, order: str | None) -> GraphDraft:
    """Read edges, or lines of a parent and all its children. A name alone on a line is a label too."""
    rows, stated = _below_header(_rows(source))
    if any(len(names) > 2 for names in rows.values()):
        _refuse_other_tables(source, rows)
        order = order or stated or PARENT_FIRST
    elif any(len(names) == 2 for names in rows.values()):
        order = order or stated or _edge_order(source, [names for names in rows.values() if len(names) == 2])
    draft = GraphDraft(source.name)
    for line, (first, *others) in rows.items():
        draft.add([first, *others], line)
        for other in others:
            child, parent = (first, other) if order == CHILD_FIRST else (other, first)
            draft.imply(child, parent, line)
    _warn_of_title(source, rows, draft)
    return draft


def _untabbed(lines: dict[int, str]) -> list[str]:
    """The lines, unless tabs split them into names that may themselves be paths."""
    return [] if any("\t" in content for content in lines.values()) else list(lines.values())


def _unquoted(content: str) -> str:
    """Undo the quotes that a spreadsheet puts round a line with a comma."""
    return content[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")+"', content) else content


def _rows(source: Source) -> Rows:
    lines = {line: text for line, text in source.statements("#") if not re.fullmatch(r"sep=.?", text)}
    delimiter = _delimiter(list(lines.values()))
    rows = {line: _names(source, line, content, delimiter) for line, content in lines.items()}
    indents = {line: len(source.lines[line - 1]) - len(source.lines[line - 1].lstrip()) for line in rows}
    if len(set(indents.values())) > 1 and sum(len(names) == 1 for names in rows.values()) > len(rows) * 2 / 3:
        message = "An indented outline cannot be read. Write whole paths, as in 'animal > cat > siamese'."
        raise source.error(message, max(indents, key=indents.__getitem__))
    return {line: names for line, names in rows.items() if names}


def _delimiter(lines: list[str]) -> str:
    counts = {mark: sum(mark in content for content in lines) for mark in ("\t", "->", ";", "|", ",")}
    spaced = sum(" " in content for content in lines)
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] > spaced / 2 else "\t" if counts["\t"] else " "


def _names(source: Source, line: int, content: str, delimiter: str) -> list[str]:
    if delimiter == "->" and content.count("->") > 1:
        raise source.error("This line has several arrows. Write one edge a line.", line)
    if '"' not in content or delimiter == "->":
        cells = content.split(None if delimiter == " " else delimiter)
    else:
        try:
            cells = next(csv.reader([content], delimiter=delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            raise source.error("The quotation marks do not pair up. Quote whole names only.", line) from None
    names = [name for cell in cells if (name := cell.strip())]
    comment = next((k for k, name in enumerate(names) if name == "#" and delimiter == " "), len(names))
    return names[:comment]


def _below_header(rows: Rows) -> tuple[Rows, str | None]:
    """Drop a header such as ``parent,child`` with any title above it, and return the order that it states."""
    for header, names in list(rows.items())[:5]:
        roles = [[role for role in (_PARENT, _CHILD, _NEUTRAL) if role.fullmatch(name)] for name in names]
        if len(names) == 2 and all(roles) and not _recurs(names, header, rows):
            parent_first = roles[0] == [_PARENT] or roles[1] == [_CHILD]
            order = None if roles[0] == roles[1] else PARENT_FIRST if parent_first else CHILD_FIRST
            return {line: row for line, row in rows.items() if line > header and row != names}, order
    return rows, None


def _recurs(names: list[str], line: int, rows: Rows) -> bool:
    """Whether words that look like a header are labels, since other edges use them."""
    return any(name in row for other, row in rows.items() if other > line and row != names for name in names)


def _edge_order(source: Source, edges: list[list[str]]) -> str:
    firsts, seconds = zip(*{tuple(edge) for edge in edges}, strict=True)
    rooted = [any(map(is_root, names)) for names in (firsts, seconds)]
    forest = [len(set(children)) == len(children) for children in (seconds, firsts)]
    for evidence in (rooted, forest):
        if sum(evidence) == 1:
            return ORDERS[evidence.index(True)]
    source.warn(
        f"The edges could run either way. They are read with the parent first, so {shown(edges[0][1])} "
        f"implies {shown(edges[0][0])}. Set {option('order')} to parent-child or child-parent to say which."
    )
    return PARENT_FIRST


def _refuse_other_tables(source: Source, rows: Rows) -> None:
    """Refuse edges with a third column, or rows of levels, which would pass for taxonomy lines."""
    wide = {line: names for line, names in rows.items() if len(names) > 2}
    heads = Counter(names[0] for names in rows.values() if len(names) > 1)
    repeats = Counter(tuple(names) for names in wide.values())
    weighted = len(wide) == len(rows) > 2 and len({names[-1] for names in wide.values()}) <= len(wide) / 2
    for line, names in wide.items():
        if weighted or heads[names[0]] > repeats[tuple(names)]:
            raise source.error(
                f"This line has {len(names)} names, but the file does not give each parent one line with all "
                "its children. Give two names a line, with a tab between names that hold spaces, "
                "or write paths as in 'animal > cat > siamese'.",
                line,
            )


def _warn_of_title(source: Source, rows: Rows, draft: GraphDraft) -> None:
    line, names = next(iter(rows.items()), (0, [""]))
    if draft.implies and len(names) == 1 and not any(names[0] in edge for edge in draft.implies):
        source.warn(f"{shown(names[0])} is read as a label. If it is a title, start the line with #.", line)
