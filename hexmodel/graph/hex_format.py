"""A label graph as text that can be written by hand.

::

    # A comment.
    labels: animal, cat, dog, siamese, lynx, "guinea pig, tame"
    siamese, lynx => cat => animal
    dog, "guinea pig, tame" => animal
    exclusive: cat, dog, "guinea pig, tame"

The ``labels:`` lines are optional. They fix the order of the columns, and make any other name an error.
"""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import pairwise, product

from hexmodel.errors import LabelGraphError, did_you_mean
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.draft import GraphDraft

MAX_IMPLICATIONS = 5_000_000
#: How many names `format_graph` puts on one ``labels:`` line.
LABELS_PER_LINE = 8

_KEYWORD = re.compile(r"\s*(labels|exclusive)\s*:", re.IGNORECASE)
_QUOTED_NAME = r'"(?:[^"\\]|\\.)*+"'
_BARE_NAME = r'(?:[^",#=]|=(?!>))++'
#: A name, a sign, a comment, or a quotation mark that is never closed.
_TOKEN = re.compile(rf'\s*+({_QUOTED_NAME}|=>|,|#.*|{_BARE_NAME}|")')
#: Signs of a mistyped rule. A name that holds one must be quoted.
_SUSPECT = re.compile(r"->|<-|<=|=\s+>|[;\t⇒→“”]|:\s|:$|^'.*'$")


def parse_graph(text: str, source: str = "the graph") -> LabelGraph:
    """Read a graph from text in the format above. Errors name `source` and the line."""
    return parse_draft(text, source).build()


def parse_draft(text: str, source: str) -> GraphDraft:
    """Read the labels and rules, without yet looking for contradictions."""
    draft = GraphDraft(source)
    declared = GraphDraft(source)  # what the ``labels:`` lines list
    for line, content in enumerate(re.split(r"\r\n?|\n", text), start=1):
        keyword = _KEYWORD.match(content)
        try:
            lists = _name_lists(content[keyword.end() :] if keyword else content)
            _add_statement(keyword[1].lower() if keyword else "", lists, line, draft, declared)
        except LabelGraphError as error:
            raise draft.error(str(error), line) from None
    if declared.labels:
        _refuse_undeclared(draft, declared)
        draft.labels = declared.labels
    return draft


def format_graph(graph: LabelGraph) -> str:
    """Return text that `parse_graph` reads back as the same graph. Integer labels come back as strings."""
    rules = rules_of(graph)
    names = [_quoted(str(label)) for label in graph.labels]
    if len(set(names)) < len(names):
        raise LabelGraphError("Two labels, a number and a string, would be written alike. Rename one of them.")
    starts = range(0, len(names), LABELS_PER_LINE)
    sections = [
        [f"labels: {', '.join(names[start : start + LABELS_PER_LINE])}" for start in starts],
        [f"{names[child]} => {names[parent]}" for child, parent in rules.implications.tolist()],
        [f"exclusive: {', '.join(names[k] for k in group)}" for group in _cliques(rules.exclusions.tolist())],
    ]
    return "\n\n".join("\n".join(section) for section in sections if section) + "\n"


def is_graph_text(lines: Iterable[str]) -> bool:
    """Whether some line can only be a statement of this format."""
    return any(_KEYWORD.match(line) or "=>" in line for line in lines if not line.lstrip().startswith("#"))


def tidy(text: str) -> str:
    """Remove differences that no one can see: decomposed accents and no-break spaces."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def _add_statement(keyword: str, lists: list[list[str]], line: int, draft: GraphDraft, declared: GraphDraft) -> None:
    if keyword and len(lists) != 1:
        raise LabelGraphError(f"'{keyword}:' takes names between commas. Give each rule a line of its own.")
    if keyword == "labels":
        for name in lists[0]:
            if name in declared.labels:
                raise LabelGraphError(f"Label {name!r} is repeated. List each label once.")
            declared.add([name], line)
    elif keyword == "exclusive":
        if len(lists[0]) < 2:
            raise LabelGraphError("'exclusive:' needs two or more labels. Put commas between them.")
        draft.exclude(lists[0], line)
    elif len(lists) == 1:
        raise LabelGraphError("This is not a rule. Write 'child => parent', 'exclusive: a, b' or 'labels: a, b'.")
    for children, parents in pairwise(lists):
        if len(draft.implies) + len(children) * len(parents) > MAX_IMPLICATIONS:
            raise LabelGraphError(f"The limit is {MAX_IMPLICATIONS:,} implications. Leave some labels out.")
        draft.add([*children, *parents], line)
        for child, parent in product(children, parents):
            draft.imply(child, parent, line)


def _name_lists(content: str) -> list[list[str]]:
    """Turn ``a, b => c`` into ``[["a", "b"], ["c"]]``, and a blank line or comment into ``[]``."""
    tokens = [token.strip() for token in _TOKEN.findall(content.strip()) if not token.startswith("#")]
    if tokens[-1:] == [","]:
        tokens.pop()
    if '"' in tokens:
        raise LabelGraphError("A quotation mark is never closed. Close it on the same line.")
    lists: list[list[str]] = []
    if not tokens:
        return lists
    # Names and signs alternate. The first name opens a list, and a sign at the very end meets a comma for a name.
    signs = ["=>", *tokens[1::2]]
    names = [*tokens[::2], ","]
    for before, name in zip(signs, names, strict=False):
        if before not in (",", "=>"):
            raise LabelGraphError(f"Expected ',' or '=>' before {before!r}. Put a whole name in double quotes.")
        if name in (",", "=>"):
            raise LabelGraphError("A name is missing beside ',' or '=>'. Add it, or remove the sign.")
        if before == "=>":
            lists.append([])
        lists[-1].append(_unquoted(name))
    return lists


def _unquoted(token: str) -> str:
    if not token.startswith('"'):
        if _SUSPECT.search(token):
            raise LabelGraphError(
                f"Cannot read {token!r}. Write 'child => parent', 'exclusive: a, b' or 'labels: a, b', "
                "or put it in double quotes if it is one name."
            )
        return tidy(token)
    try:
        return json.loads(tidy(token), strict=False)
    except ValueError:
        raise LabelGraphError(f"{token} has a bad escape. Write a backslash as two.") from None


def _quoted(name: str) -> str:
    awkward = re.search(r'[",#]|=>', name) or _SUSPECT.search(name) or _KEYWORD.match(name)
    if name and name == tidy(name).strip() and name.isprintable() and not awkward:
        return name
    return json.dumps(name, ensure_ascii=not name.isprintable() or name != tidy(name))


def _refuse_undeclared(draft: GraphDraft, declared: GraphDraft) -> None:
    for name, line in draft.labels.items():
        if name not in declared.labels:
            hint = did_you_mean(name, declared.labels)
            raise draft.error(f"Unknown label {name!r}{hint}. Correct it, or add it to a 'labels:' line.", line)


def _cliques(pairs: list[list[int]]) -> Iterator[list[int]]:
    """Gather pairs (i, j), i < j, greedily into groups, so that each pair lies in exactly one."""
    later: dict[int, set[int]] = {}
    for i, j in pairs:
        later.setdefault(i, set()).add(j)
    for first, partners in later.items():
        while partners:
            group = [first]
            candidates = set(partners)
            while candidates:
                group.append(min(candidates))
                candidates &= later.get(group[-1], set())
            for member in group:
                later.get(member, set()).difference_update(group)
            yield group
