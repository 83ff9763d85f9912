"""An outline: each item lies under the last one that is less indented, or whose heading or bullet is higher."""

import re
from typing import NamedTuple

from hexembed.io import limits
from hexembed.io.readings import Unclear
from hexembed.io.wording import shown
from hexembed.io.words import most
from hexembed.taxonomies.drafts import Parsed, of_paths
from hexembed.taxonomies.grid import CELLS, Grid

#: Spaces, the empty cells of a spreadsheet, and the lines that `tree` draws.
_INDENT = re.compile(r"(?:[ \t\u3000,;│]|\|(?=  |--)|[├└`]?(?<=[├└`|])[─-]+ |[├└]───|[+\\]---)*")
#: A bullet, which is repeated for a lower level in wikis and in menus.
_BULLET = re.compile(r"(?:[-*+•◦▪▫‣·●○■–—]+ +)+(?:\[[ x]\] +)?|[•◦▪‣●○]\t?|[-*]+(?=[^\W\d_][^*]*$)")
#: Word's bullets as they are pasted: the letter o, and characters of its symbol fonts.
_WORD_BULLETS = {"o": "◦", "\uf0b7": "•", "\uf0a7": "▪", "§": "▪"}
#: Each level has its own bullet, which is all that is left of it when a list is pasted without its indents.
_GLYPHS = ("•●", "◦○", "▪■")
_LINK = re.compile(r"\[(.+)\]\(\S*\)")
_ENUMERATOR = re.compile(r"\(?([0-9]+|[A-Za-z]|[ivx]+|[IVX]+)[.)]\s+")
_HEADING = re.compile(r"(#+) +(\S.*)")
#: Below every heading.
_BODY = 99


class _Item(NamedTuple):
    heading: int
    indent: str
    bullets: int
    name: str

    @property
    def depth(self) -> tuple[int, int, int]:
        return self.heading, len(self.indent), self.bullets


def is_outline(grid: Grid) -> bool:
    """Whether most lines have bullets, or the lines are indented below the first and are not rows of cells."""
    items = list(_items(grid).values())
    if most(item.bullets or item.heading < _BODY for item in items):
        return True
    depths = [item.depth for item in items] or [(0, 0, 0)]
    return max(depths) > min(depths) == depths[0] and not most(CELLS.search(item.name) for item in items)


def read_outline(grid: Grid) -> Parsed:
    """Read an outline, whose items must line up."""
    items = _items(grid)
    first, *others = list(items.values()) or [_Item(0, "", 0, "")]
    is_over_bullets = others and others[0].indent == first.indent and all(item.bullets for item in others)
    if is_over_bullets and first.depth == (_BODY, len(first.indent), 0) and grid.options.graph_header is None:
        cause = grid.source.error(f"{shown(first.name)} could be a title or the top label.", min(items))
        if not grid.options.graph_format:
            raise Unclear(cause, [{"graph_header": True}, {"graph_header": False}])
    paths = {}
    above: list[_Item] = []
    for line, item in items.items():
        closed = []
        while above and above[-1].depth >= item.depth:
            closed.append(above.pop())
        sibling = closed[-1] if closed and closed[-1].heading == item.heading == _BODY else item
        if sibling.indent != item.indent or (above and not item.indent.startswith(above[-1].indent)):
            message = f"{shown(item.name)} lines up with no item above it."
            raise grid.source.error(f"{message} Indent each level alike, by tabs or by spaces.", line)
        above.append(item)
        paths[line] = tuple(step.name for step in above[: limits.MAX_DEPTH + 1])
    return of_paths(grid.source, paths.items(), grid.options.root, "outline", "an outline", joiner=None)


def _items(grid: Grid) -> dict[int, _Item]:
    texts = {line: grid.texts[line - 1] for line in grid.lines}
    if texts and texts[min(texts)].lstrip().startswith(("•", "·", "\uf0b7")):
        texts = {line: re.sub(r"^(\s*)(\S)\s+", _plain_bullet, text) for line, text in texts.items()}
    items = {line: _item(text) for line, text in texts.items()}
    items = {line: item for line, item in items.items() if item.name not in ("", ".", "C:.")}
    if len({item.depth for item in items.values()}) == 1:
        items = {line: item._replace(bullets=item.bullets + _glyph_level(texts[line])) for line, item in items.items()}
    items |= {line: _without_number(items[line]) for line in _numbered(items)}
    return dict(sorted((items | _headings(grid, items)).items()))


def _plain_bullet(start: re.Match[str]) -> str:
    return f"{start[1]}{_WORD_BULLETS.get(start[2], start[2])} "


def _glyph_level(text: str) -> int:
    return next((level for level, glyphs in enumerate(_GLYPHS) if text.lstrip()[0] in glyphs), 0)


def _numbered(items: dict[int, _Item]) -> list[int]:
    """The lines that are numbered from the start. Unless all are, capitals do not count: A. thaliana is a name."""
    found = {line: _ENUMERATOR.match(item.name) for line, item in items.items() if not item.bullets}
    marks = {line: match[1] for line, match in found.items() if match}
    if len(marks) < len(found):
        marks = {line: mark for line, mark in marks.items() if not mark.isupper()}
    return list(marks) if marks and marks[min(marks)] in "1aAiI" else []


def _item(text: str) -> _Item:
    indent = _INDENT.match(text)
    rest = text[indent.end() :] if indent else text
    bullet = _BULLET.match(rest)
    name = rest[bullet.end() :] if bullet else rest
    name = re.sub(r'^(\*\*|"|`)(.+)\1$', r"\2", name.strip().rstrip(",;:").rstrip())
    name = link[1] if (link := _LINK.fullmatch(name)) else re.sub(r"\s\s+# .*", "", name)
    marks = len(re.sub(r"\[.\]|\s", "", bullet[0])) if bullet else 0
    return _Item(_BODY, re.sub(r"[^\t]", " ", indent[0]) if indent else "", marks, name)


def _without_number(item: _Item) -> _Item:
    return item._replace(name=_ENUMERATOR.sub("", item.name, count=1), bullets=int(bool(item.indent)))


def _headings(grid: Grid, items: dict[int, _Item]) -> dict[int, _Item]:
    """Markdown's headings, but for one that stands over all as a title. Among plain lines, # starts a comment."""
    found = {line: match for line, text in grid.source.statements() if (match := _HEADING.fullmatch(text))}
    headings = {line: _Item(len(match[1]), "", 0, match[2].rstrip("# ")) for line, match in found.items()}
    levels = [item.heading for item in headings.values()]
    is_markdown = grid.source.suffix in (".md", ".markdown") or (max(levels, default=0) > 1 and len(levels) > 1)
    if not headings or not is_markdown or not all(item.bullets for item in items.values()):
        return {}
    if levels[0] == 1 and levels.count(1) == 1:
        del headings[min(headings)]
    return headings
