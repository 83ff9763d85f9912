"""An outline: each item lies under the last one that is less indented, or whose heading or bullet is higher."""

import re
from typing import NamedTuple

from hexembed.io import limits
from hexembed.io.wording import setting, shown
from hexembed.taxonomies.form import Form, GraphFile, Parsed
from hexembed.taxonomies.label_paths import Steps, draft_of_tree
from hexembed.taxonomies.tables.grid import SPACE, most

#: Spaces, the empty cells of a spreadsheet, and the lines that `tree` draws.
_INDENT = re.compile(r"(?:[ \t,;│]|\|(?=  |--)|[├└`]?(?<=[├└`|])[─-]+ )*")
#: A bullet, which is repeated for a lower level in wikis and in menus.
_BULLET = re.compile(r"(?:[-*+•◦▪▫‣·●○■–—]+ +)+(?:\[[ x]\] +)?|[•◦▪‣●○]|[-*]+(?=[^\W\d_][^*]*$)")
_ENUMERATOR = re.compile(r"\(?([0-9]+|[A-Za-z]|[ivx]+|[IVX]+)[.)] +")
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


def _claims(file: GraphFile) -> bool:
    """Most lines have bullets, or they are indented to several depths and are not rows of cells."""
    items = list(_items(file).values())
    if most(item.bullets or item.heading < _BODY for item in items):
        return True
    if len({item.depth for item in items}) < 2 or items[0].depth > min(item.depth for item in items):
        return False
    if most(re.search(r"\t|->|[,;|]\S", item.name) for item in items):
        return False
    starts = "".join(file.source.lines[line - 1][0] for line in file.lines)
    if any(re.search(rf"{mark}\S", item.name) for mark in "\t,;" if mark in starts for item in items):
        return False  # The indents are empty cells, and some rows have several that are not.
    # An indented line that goes on from a name above it is a parent with its children.
    children = {word for item in items for word in item.name.split()[1:]}
    lower = [item.name.split() for item in items if item.depth > items[0].depth]
    return not all(len(words) > 1 and words[0] in children for words in lower)


def _read(file: GraphFile) -> Parsed:
    items = _items(file)
    _refuse_unclear_top(file, items)
    paths: dict[Steps, int] = {}
    above: list[_Item] = []
    for line, item in items.items():
        closed = []
        while above and above[-1].depth >= item.depth:
            closed.append(above.pop())
        sibling = closed[-1] if closed and closed[-1].heading == item.heading == _BODY else item
        if sibling.indent != item.indent or (above and not item.indent.startswith(above[-1].indent)):
            raise file.source.error(
                f"{shown(item.name)} lines up with no item above it. Indent each level alike, by tabs or by spaces.",
                line,
            )
        above.append(item)
        if len(above) > limits.MAX_DEPTH:
            raise file.source.error(f"This is deeper than the limit of {limits.MAX_DEPTH} levels. Merge some.", line)
        paths.setdefault(tuple(step.name for step in above), line)
    return Parsed(draft_of_tree(file.source.name, paths, file.options.root), "an outline")


def _items(file: GraphFile) -> dict[int, _Item]:
    items = {line: _item(file.source.lines[line - 1]) for line in file.lines}
    items = {line: item for line, item in items.items() if item.name not in ("", ".")}
    numbered = [_ENUMERATOR.match(item.name) for item in items.values() if not item.bullets]
    if numbered and all(numbered) and numbered[0] and numbered[0][1] in "1aAiI":
        items = {line: item if item.bullets else _without_number(item) for line, item in items.items()}
    return dict(sorted((items | _headings(file, items)).items()))


def _item(text: str) -> _Item:
    indent = _INDENT.match(text)
    rest = text[indent.end() :] if indent else text
    bullet = _BULLET.match(rest)
    name = rest[bullet.end() :] if bullet else rest
    name = re.sub(r'^(\*\*|")(.+)\1$', r"\2", name.strip().rstrip(",;:").rstrip())
    marks = len(re.sub(r"\[.\]| ", "", bullet[0])) if bullet else 0
    return _Item(_BODY, re.sub(r"[^\t]", SPACE, indent[0]) if indent else "", marks, name)


def _without_number(item: _Item) -> _Item:
    return item._replace(name=_ENUMERATOR.sub("", item.name, count=1), bullets=int(bool(item.indent)))


def _headings(file: GraphFile, items: dict[int, _Item]) -> dict[int, _Item]:
    """Markdown's headings, but for one that stands over all as a title. Among plain lines, # starts a comment."""
    found = {line: match for line, text in file.source.statements() if (match := _HEADING.fullmatch(text))}
    headings = {line: _Item(len(match[1]), "", 0, match[2].rstrip("# ")) for line, match in found.items()}
    levels = [item.heading for item in headings.values()]
    is_markdown = file.source.suffix in (".md", ".markdown") or (max(levels, default=0) > 1 and len(levels) > 1)
    if not headings or not is_markdown or not all(item.bullets for item in items.values()):
        return {}
    if levels[0] == 1 and levels.count(1) == 1:
        del headings[min(headings)]
    return headings


def _refuse_unclear_top(file: GraphFile, items: dict[int, _Item]) -> None:
    """Refuse a sole plain line above bullets that are not indented under it."""
    if file.options.graph_format or not items:
        return
    line = min(items)
    first, *others = items.values()
    is_plain = not first.bullets and first.heading == _BODY
    if others and is_plain and others[0].indent == first.indent and all(item.bullets for item in others):
        raise file.source.error(
            f"{shown(first.name)} could be a title or the top label. Start a title with #; "
            f"for a label, set {setting('graph_format', 'outline')}.",
            line,
        )


OUTLINE = Form("outline", "an outline", _claims, _read)
