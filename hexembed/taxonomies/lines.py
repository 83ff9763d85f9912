"""Graphs with one statement a line: edge lists, taxonomy lines and paths."""

import csv
import re
from collections import Counter
from typing import TypeAlias

from hexembed.data.formats.delimited import parse_delimited
from hexembed.io.source import Source
from hexembed.io.wording import option, shown
from hexembed.taxonomies.label_paths import ARROW, SLASH, Steps, is_root, path_joiner, split_path
from hexmodel.graph.text.draft import GraphDraft

ORDERS = PARENT_FIRST, CHILD_FIRST = "parent-child", "child-parent"

#: The names on each line, by line number.
Rows: TypeAlias = dict[int, list[str]]

_COMMENTS = "#", "```"
_PARENT = re.compile(r"(parent|broader|superclass|hypernym)([ _-]?(id|name|label|category|code))?", re.I)
_CHILD = re.compile(r"(child|children|narrower|subclass|hyponym)([ _-]?(id|name|label|category|code))?", re.I)
_NEUTRAL = re.compile(r"id|name|label|category|code|node|source|target|from|to", re.I)
_ROLES = _PARENT, _CHILD, _NEUTRAL
_LEVEL = re.compile(r"(?:cat|category|level|lvl|l|tier)[ _-]?([0-9])", re.I)
_NO_PARENT = "null", "none", "nan", "\\n"
_RELATION = re.compile(r"\W+|is[ _-]?a|(\w+:)?sub_?class_?of|implies", re.I)


def level_rows(source: Source) -> tuple[dict[Steps, int], str] | None:
    """Like `path_lines`, for a table under a header such as ``Level 1,Level 2``. Other columns are ignored."""
    lines = (content for _, content in source.statements(_COMMENTS))
    levels = _levels_named(next(lines, ""))
    if len(levels) < 2 or any(map(_levels_named, lines)):  # Names that other lines use too are labels.
        return None
    table = parse_delimited(source, levels.values())
    columns = table.require([levels[number] for number in sorted(levels)], "Correct the header.")
    paths: dict[Steps, int] = {}
    for line, *names in zip(table.lines, *map(table.cells, columns), strict=True):
        steps = tuple(filter(None, names))
        if not all(names[: len(steps)]):
            raise source.error("A level is missing from this path. Give every row its whole path.", line)
        if steps:
            paths.setdefault(steps, line)
    return paths, ARROW


def path_lines(source: Source) -> tuple[dict[Steps, int], str] | None:
    """Return the paths with their lines and what joins their steps, or None if the lines are not paths."""
    lines = dict(source.statements(_COMMENTS))
    if all(re.match(r"\d+ - ", content) for content in lines.values()):  # Google's taxonomy with ids
        lines = {line: content.split(" - ", 1)[1] for line, content in lines.items()}
    joiner = path_joiner(lines.values())
    if joiner == SLASH and any(re.search(r"[\t,;]|/\S*\s+\S*/", content) for content in lines.values()):
        return None  # Edges between names that hold slashes.
    if joiner == ARROW and not _has_arrow_paths(list(lines.values())):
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
    _refuse_other_languages(source)
    cells, stated = _below_header(_rows(source))
    rows = {line: names for line, row in cells.items() if (names := list(filter(None, row)))}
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


def _levels_named(content: str) -> dict[int, str]:
    """The cells of a line that could head a level, by its number."""
    cells = (cell.strip(' "') for cell in re.split(r"[\t,;|]", content))
    return {int(match[1]): cell for cell in cells if (match := _LEVEL.fullmatch(cell))}


def _refuse_other_languages(source: Source) -> None:
    """Refuse Graphviz, and YAML or lines such as ``animal: cat, dog``, whose signs would pass for names."""
    lines = dict(source.statements((*_COMMENTS, "---")))
    line, first = next(iter(lines.items()), (0, ""))
    if re.match(r"(strict )?(di)?graph\b.*\{", first):
        raise source.error("Graphviz files are not read. Write one 'parent child' edge a line.", line)
    if ":" in first and all(re.match(r"[^\t,;|:]+:( |$)[^\t]*$|- ", content) for content in lines.values()):
        raise source.error(
            "YAML and lines such as 'parent: child' are not read. Put a tab between a parent and each child, "
            "or write paths as in 'animal > cat > siamese'.",
            line,
        )


def _has_arrow_paths(lines: list[str]) -> bool:
    """Whether lines with ``>`` are paths, and not edges between names that hold the sign."""
    paths = sum(bool(re.search(r"[^-,;]>", content)) for content in lines)
    edges = sum(">" not in content and bool(re.search(r"[,;|]\S", content)) for content in lines)
    return paths > edges and not any("\t" in content for content in lines)


def _unquoted(content: str) -> str:
    """Undo the quotes that a spreadsheet puts round a line with a comma."""
    return content[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")+"', content) else content


def _rows(source: Source) -> Rows:
    lines = {line: text for line, text in source.statements(_COMMENTS) if not re.fullmatch(r"sep=.?", text)}
    delimiter = _delimiter(list(lines.values()))
    rows = {line: _cells(source, line, delimiter) for line in lines}
    indents = {line: len(source.lines[line - 1]) - len(source.lines[line - 1].lstrip()) for line in rows}
    if len(set(indents.values())) > 1 and sum(sum(map(bool, row)) == 1 for row in rows.values()) > len(rows) * 2 / 3:
        message = "An indented outline cannot be read. Write whole paths, as in 'animal > cat > siamese'."
        raise source.error(message, max(indents, key=indents.__getitem__))
    return {line: row for line, row in rows.items() if any(row)}


def _delimiter(lines: list[str]) -> str:
    counts = {mark: sum(mark in content for content in lines) for mark in ("\t", "->", ";", "|", ",")}
    spaced = sum(" " in content for content in lines)
    best = max(counts, key=counts.__getitem__)
    if counts[best] > spaced / 2:
        return best
    return "\t" if counts["\t"] else " "


def _cells(source: Source, line: int, delimiter: str) -> list[str]:
    content = source.lines[line - 1].strip(" ")
    if delimiter == "->" and content.count("->") > 1:
        raise source.error("This line has several arrows. Write one edge a line.", line)
    if delimiter == "->":
        cells = content.rstrip(";").split(delimiter)
    elif '"' not in content:
        cells = content.split(None if delimiter == " " else delimiter)
    else:
        content = content if delimiter == " " else re.sub(rf'" ++(?=[{delimiter}])', '"', content)
        try:
            cells = next(csv.reader([content], delimiter=delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            raise source.error("The quotation marks do not pair up. Quote whole names only.", line) from None
    end = cells.index("#") if delimiter == " " and "#" in cells else len(cells)
    return [cell.strip() for cell in cells[:end]]


def _below_header(rows: Rows) -> tuple[Rows, str | None]:
    """Keep the two columns under a header such as ``parent,child``, and return the order that it states."""
    for header, names in list(rows.items())[:5]:
        roles = [[k for k, name in enumerate(names) if role.fullmatch(name)] for role in _ROLES]
        words = {names[k] for columns in roles for k in columns}
        if len(words) < 2:
            continue
        below = {line: row + [""] * len(names) for line, row in rows.items() if line > header and row != names}
        # Words that other lines use are labels. So are two plain words among a parent's children.
        if all(map(words.isdisjoint, below.values())) and (roles[0] or len(words) == sum(map(bool, names))):
            columns, order = _edge_columns(below, *roles)
            for row in below.values() if roles[0] else ():
                if row[roles[0][0]].lower() in _NO_PARENT:
                    row[roles[0][0]] = ""
            return {line: [row[k] for k in columns] + row[len(names) :] for line, row in below.items()}, order
    return rows, None


def _edge_columns(rows: Rows, parent: list[int], child: list[int], neutral: list[int]) -> tuple[list[int], str | None]:
    if not parent and not child:
        return neutral[:2], None
    if not parent:
        parent = neutral or child[1:]
    # Of an id and a name, the child is the one by which parents are cited.
    cited = {row[parent[0]] for row in rows.values()}
    own = max(child or neutral or parent[1:], key=lambda k: sum(row[k] in cited for row in rows.values()))
    return sorted([parent[0], own]), PARENT_FIRST if parent[0] < own else CHILD_FIRST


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
    first, (_, middle, *_) = next(iter(wide.items()))
    if _RELATION.fullmatch(middle) and all(names[1:-1] == [middle] for names in wide.values()):
        message = f"{shown(middle)} would be read as a label."
        raise source.error(f"{message} Write 'child => parent', or only the two names.", first)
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
    is_grid = len(rows) > 2 and len({len(names) for names in rows.values()}) == 1
    if is_grid and source.suffix == ".csv" and not any(name in heads for _, *rest in wide.values() for name in rest):
        source.warn(
            "Each line is read as a parent and all its children. If the columns are the levels of a path, "
            "head them 'Level 1', 'Level 2' and so on. If they are data, this is not the file of a graph."
        )


def _warn_of_title(source: Source, rows: Rows, draft: GraphDraft) -> None:
    line, names = next(iter(rows.items()), (0, [""]))
    if draft.implies and len(names) == 1 and not any(names[0] in edge for edge in draft.implies):
        source.warn(f"{shown(names[0])} is read as a label. If it is a title, start the line with #.", line)
