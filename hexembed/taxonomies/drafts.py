"""From paths, edges or ids to the draft of a graph, and from a draft to a graph within the limits."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

import networkx as nx

from hexembed.io import limits
from hexembed.io.readings import Unclear
from hexembed.io.source import Source
from hexembed.io.wording import option, shown
from hexembed.io.words import most, plain_spelling
from hexembed.taxonomies.options import CHILD_FIRST, ORDERS, PARENT_FIRST
from hexmodel.errors import listed
from hexmodel.graph import LabelGraph
from hexmodel.graph.hex_format import GraphDraft
from hexmodel.graph.paths import ARROW, SLASH, Steps, is_root, split_path

#: What may stand between the steps of a path, from the likeliest down.
PATH_MARKS = (">>", ">", "&gt;", SLASH, "::", "--", "»", "›", "\\")
#: These also stand between cells or within words, so they make paths only where paths are known to be.
_WEAK_MARKS = ("->", "→", "|", " - ", ":", ";", ".", ",")
#: One end of the edges is the child's if it has this many times fewer labels that come twice.
_FEWER_REPEATS = 10


class Parsed(NamedTuple):
    """A file's labels and rules, its `graph_format`, and how it was read."""

    draft: GraphDraft
    form: str
    how: str
    #: The names of labels that are ids.
    captions: Mapping[str, str] = {}
    #: In a table, the line of each label's own row.
    rows: Mapping[str, int] = {}

    def agrees_with(self, other: "Parsed") -> bool:
        """Whether two readings give the same rules, between the same names or between the same rows."""
        by_name = [(side.draft.labels.keys(), side.draft.implies.keys()) for side in (self, other)]
        by_row = [
            {(side.rows.get(a, a), side.rows.get(b, b)) for a, b in side.draft.implies if a != b}
            for side in (self, other)
        ]
        return by_name[0] == by_name[1] or (by_row[0] == by_row[1] and bool(self.rows and other.rows))


def steps_of(text: str, mark: str) -> Steps:
    """Return the steps of a path, which may start or end with a slash."""
    return split_path(text.strip(SLASH) or text if mark == SLASH else text, mark)


def lists_every_parent(paths: Collection[Steps]) -> bool:
    """Whether some paths have several steps, and each of those continues another path."""
    parents = {steps[:-1] for steps in paths if len(steps) > 1}
    return bool(parents) and parents.issubset(paths)


def path_mark(texts: Collection[str]) -> str | None:
    """Return the mark that makes paths of these texts. Any but ``>`` must be in most, or have its parents listed."""
    whole = "\n".join(texts)
    for mark in (mark for mark in PATH_MARKS if mark in whole):
        paths = [steps_of(text, mark) for text in texts]
        are_split = [len(steps) > 1 for steps in paths]
        is_plain = re.search("[^-]>", whole) if mark == ">" else most(are_split) or all(t[:1] == mark for t in texts)
        if any(are_split) and (is_plain or lists_every_parent(set(paths))):
            return mark
    return None


def read_paths(source: Source, texts: Mapping[int, str], root: str | bool) -> Parsed:
    """Read texts that are known to be paths, given by line."""
    distinct = set(texts.values())
    marks = [mark for mark in (*_WEAK_MARKS, *PATH_MARKS) if any(mark in text for text in distinct)]
    closed = (mark for mark in marks if lists_every_parent({steps_of(text, mark) for text in distinct}))
    usual = (mark for mark in marks if most(mark in text for text in distinct))
    mark = path_mark(distinct) or next(closed, None) or next(usual, ">")
    paths = {line: steps_of(text, mark) for line, text in texts.items()}
    for line, steps in paths.items():
        if len(steps) == 1 and mark in steps[0]:
            raise source.error(f"The path {shown(texts[line])} has an empty step. Fill it in or remove it.", line)
    joiner = SLASH if mark == SLASH else ARROW
    return of_paths(source, paths.items(), root, "paths", f"paths with {mark!r} between the steps", joiner)


def of_paths(
    source: Source,
    paths: Iterable[tuple[int, Steps]],
    root: str | bool,
    form: str,
    how: str,
    joiner: str | None = ARROW,
) -> Parsed:
    """Name each label by its whole path. With no `joiner`, use its own name, unless some name comes twice."""
    first_lines: dict[Steps, int] = {}
    for line, steps in paths:
        first_lines.setdefault(steps, line)
    draft = draft_of_paths(source.name, first_lines, joiner or ARROW, root)
    start = 0 if draft.root is None else 1
    nodes = {steps[start:end] for steps in first_lines for end in range(start + 1, len(steps) + 1)}
    names = {steps: (joiner or ARROW).join(steps) for steps in nodes}
    if len(nodes) > len(draft.labels):
        raise draft.error("A name holds ' > ' and cannot be told from a path. Respell it.")
    if joiner is None and len({steps[-1] for steps in nodes}) == len(nodes):
        draft = _called(draft, {name: steps[-1] for steps, name in names.items()})
        names = {steps: steps[-1] for steps in nodes}
    rows = {names[steps[start:]]: line for steps, line in first_lines.items() if steps[start:]}
    return Parsed(draft, form, how, rows=rows)


def draft_of_paths(source: str, paths: Mapping[Steps, int], joiner: str, root: str | bool = True) -> GraphDraft:
    """Make a label of every beginning of the paths, given with their lines, but for the root."""
    draft = GraphDraft(source)
    draft.root = _artificial_root(draft, {steps[0] for steps in paths}, root)
    start = 0 if draft.root is None else 1
    for steps, line in paths.items():
        if len(steps) > limits.MAX_DEPTH:
            raise draft.error(f"This path is deeper than the limit of {limits.MAX_DEPTH} levels. Shorten it.", line)
        names = [joiner.join(steps[start:end]) for end in range(start + 1, len(steps) + 1)]
        draft.add(names, line)
        for parent, child in pairwise(names):
            draft.imply(child, parent, line)
    return draft


def read_edges(source: Source, cells: Mapping[int, list[str]], order: str | None) -> Parsed:
    """Read edges, or rows of a parent and all its children. A name alone in its row is a label too."""
    rows = {line: names for line, row in cells.items() if (names := list(filter(None, row)))}
    is_wide = any(len(names) > 2 for names in rows.values())
    order = order or (PARENT_FIRST if is_wide else _order(source, rows.values()))
    draft = GraphDraft(source.name)
    for line, (first, *others) in rows.items():
        draft.add([first, *others], line)
        for other in others:
            draft.imply(*((first, other) if order == CHILD_FIRST else (other, first)), line)
    return Parsed(draft, "edges", f"{'a family' if is_wide else 'an edge'} a line, the {order.split('-')[0]} first")


def _order(source: Source, rows: Iterable[list[str]]) -> str:
    """A node called root tells which end is the parent; or else the reading that is nearly a forest, if only one is."""
    if not (pairs := {(names[0], names[-1]) for names in rows if names[0] != names[-1]}):
        return PARENT_FIRST
    ends = list(zip(*pairs, strict=True))
    first, second = (len(names) - len(set(names)) for names in ends)
    rooted = [any(map(is_root, names)) for names in ends]
    for evidence in rooted, [first > _FEWER_REPEATS * second, second > _FEWER_REPEATS * first]:
        if sum(evidence) == 1:
            return ORDERS[evidence.index(True)]
    raise Unclear(source.error("The edges could run either way."), ({"order": order} for order in ORDERS))


def renamed(source: Source, parsed: Parsed, names: Mapping[str, str], root: str | bool) -> Parsed:
    """Give labels that are ids their names. If two have one name, all are called by their whole paths."""
    draft = parsed.draft
    names = {label: names.get(label, label) for label in draft.labels}
    edges = [(child, parent) for child, parent in draft.implies if child != parent]
    if len(parent_of := dict(edges)) < len(edges):
        if len(set(names.values())) < len(names):
            message = "Two labels have one name, and paths cannot tell them apart."
            raise draft.error(f"{message} Leave out {option('name_column')}.")
        return parsed._replace(draft=_called(draft, names), rows={names[k]: line for k, line in parsed.rows.items()})
    check_size(draft, deepest=limits.MAX_DEPTH)
    lines: dict[Steps, int] = {}
    for label, line in (draft.labels | dict(parsed.rows)).items():
        chain = [label]
        while chain[-1] in parent_of:
            chain.append(parent_of[chain[-1]])
        if (steps := tuple(names[step] for step in reversed(chain))) in lines:
            raise draft.error(f"Two labels in one place are called {shown(steps[-1])}. Rename one.", line)
        lines[steps] = line
    return of_paths(source, zip(lines.values(), lines, strict=True), root, parsed.form, parsed.how, joiner=None)


def _called(draft: GraphDraft, names: Mapping[str, str]) -> GraphDraft:
    labels = {names[label]: line for label, line in draft.labels.items()}
    implies = {(names[child], names[parent]): line for (child, parent), line in draft.implies.items()}
    return GraphDraft(draft.source, labels, implies, root=draft.root)


def without_root(draft: GraphDraft, root: str | bool = True) -> GraphDraft:
    """Remove the top node if it is not a label. It is true in every row, so clauses need not name it."""
    below = {child for child, _ in draft.implies}
    below.update(label for premises, conclusions in draft.clauses if premises == (root,) for label in conclusions)
    name = _artificial_root(draft, draft.labels.keys() - below, root)
    if name is None or any(name in group for group in draft.excludes) or ((name,), ()) in draft.clauses:
        return draft
    draft.root = name
    del draft.labels[name]
    draft.implies = {edge: line for edge, line in draft.implies.items() if edge[1] != name}
    clauses, draft.clauses = draft.clauses, {}
    for (premises, conclusions), line in clauses.items():
        if name not in conclusions:
            draft.require([label for label in premises if label != name], conclusions, line)
    return draft


def _artificial_root(draft: GraphDraft, tops: Iterable[str], root: str | bool) -> str | None:
    """The top node that is not a label, if there is one. See `read_graph` for `root`."""
    tops = sorted(tops)
    if isinstance(root, bool):
        return tops[0] if root and len(tops) == 1 and is_root(tops[0]) else None
    if tops != [root]:
        message = f"{root!r} cannot be the root, which must be the only node at the top. The top holds: {listed(tops)}."
        raise draft.error(f"{message} Correct {option('root')}, or leave it out.")
    return root


def check_size(draft: GraphDraft, deepest: float = float("inf")) -> None:
    """Refuse a cycle, too many labels, or so many levels that the labels' ancestors would not fit in memory."""
    if len(draft.labels) > limits.MAX_LABELS:
        message = f"There are {len(draft.labels):,} labels, and the limit is {limits.MAX_LABELS:,}."
        raise draft.error(f"{message} Leave some out.")
    edges = [(parent, child) for child, parent in draft.implies if child != parent]
    try:
        levels = list(nx.topological_generations(nx.DiGraph(edges)))
    except nx.NetworkXUnfeasible:
        levels = []
        draft.build()  # This names the cycle.
    n_ancestors = sum(depth * len(level) for depth, level in enumerate(levels))
    if len(levels) > deepest or n_ancestors > limits.MAX_ANCESTORS:
        raise draft.error(f"With {len(levels):,} levels, the graph is past the limit on depth. Merge some levels.")


def checked_graph(source: Source, draft: GraphDraft, *, trusted: bool = False) -> LabelGraph:
    """Build a graph within the limits. Unless its names are `trusted`, point out two that are nearly the same."""
    check_size(draft)
    seen: dict[str, str] = {}
    for name, line in () if trusted else draft.labels.items():
        key = re.sub(r"^\+?([0-9]+)(\.0)?$", r"\1", plain_spelling(name))
        if (other := seen.setdefault(key, name)) != name:
            source.warn(f"{shown(name)} and {shown(other)} are read as two labels. If they are one, respell it.", line)
            break
    return draft.build()


def shared_catch_all(draft: GraphDraft) -> str | None:
    """Return a name such as Other, which means something else under each parent, if it has several."""
    n_parents = Counter(child for child, parent in draft.implies if child != parent)
    pattern = re.compile(r"(?i)others?|misc\.?|miscellaneous|general|unknown|uncategori[sz]ed|accessories")
    return next((name for name, count in n_parents.items() if count > 1 and pattern.fullmatch(name)), None)
