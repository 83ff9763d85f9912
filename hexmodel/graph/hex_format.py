"""A label graph as text that can be written by hand.

::

    # A comment.
    labels: animal, cat, dog, siamese, lynx, "guinea pig, tame"
    siamese, lynx => cat => animal
    dog, "guinea pig, tame" => animal
    exclusive: cat, dog, "guinea pig, tame"
    animal => one of: cat, dog, "guinea pig, tame"
    cat => any of: siamese, lynx

The ``labels:`` lines are optional. They fix the order of the columns, and make any other name an error.
A clause has ``all of:`` on its left, or ``any of:`` or ``one of:`` on its right, or is ``not all of: a, b``.
"""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise, product
from typing import Any, NamedTuple, cast

import numpy as np

from hexmodel.errors import LabelGraphError, did_you_mean
from hexmodel.graph.label_graph import FormerNames, LabelGraph, rules_of, with_former_names
from hexmodel.graph.rivals import Rivals, as_pairs
from hexmodel.graph.violations import ContradictionError, NamedRules, spelled_clause
from hexmodel.text import placed

MAX_IMPLICATIONS = 5_000_000
#: How many names `format_graph` puts on one ``labels:`` line.
LABELS_PER_LINE = 8

_KEYWORD = re.compile(r"\s*(labels|exclusive)\s*:", re.IGNORECASE)
_QUANTIFIER_WORDS = r"(one|any|all|not\s+all)\s+of\s*:"
#: No name may follow the colon without a space, since ``one of:a`` is a name, as ``GO:1`` is.
_QUANTIFIER = re.compile(rf'\s*{_QUANTIFIER_WORDS}(?=[\s"]|$)', re.IGNORECASE)
_GLUED_QUANTIFIER = re.compile(rf"{_QUANTIFIER_WORDS}\S", re.IGNORECASE)
_CHOICES = ("one", "any")
_FORMS = "'child => parent', 'exclusive: a, b', 'one of: a, b', 'any of: a, b' or 'labels: a, b'"
_QUOTED_NAME = r'"(?:[^"\\]|\\.)*+"'
_BARE_NAME = r'(?:[^",#=]|=(?!>))++'
#: A name, a sign, a comment, or a quotation mark that is never closed.
_TOKEN = re.compile(rf'\s*+({_QUOTED_NAME}|=>|,|#.*|{_BARE_NAME}|")')
#: Signs of a mistyped rule. A name that holds one must be quoted.
_SUSPECT = re.compile(r"->|<-|<=|[\w ]<$|=\s+>|[;\t⇒→“”]|:\s|:$|^'.*'$")


@dataclass
class GraphDraft:
    """The labels and rules met so far in a file, each with the line that first gave it (0 if unknown)."""

    source: str
    labels: dict[str, int] = field(default_factory=dict)
    implies: dict[tuple[str, str], int] = field(default_factory=dict)
    excludes: dict[tuple[str, ...], int] = field(default_factory=dict)
    clauses: dict[tuple[tuple[str, ...], tuple[str, ...]], int] = field(default_factory=dict)
    #: The top node that was dropped, since it is no label.
    root: str | None = None
    #: See `FormerNames`.
    aliases: dict[str, str] = field(default_factory=dict)
    obsolete: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def error(self, message: str, line: int = 0) -> LabelGraphError:
        """Return an error that starts with its place."""
        return LabelGraphError(placed(message, self.source, line))

    def add(self, names: Iterable[str], line: int = 0) -> None:
        """Note some labels."""
        for name in names:
            self.labels.setdefault(name, line)

    def imply(self, child: str, parent: str, line: int = 0) -> None:
        """Note an implication and its labels."""
        self.add((parent, child), line)
        self.implies.setdefault((child, parent), line)

    def exclude(self, group: Iterable[str], line: int = 0) -> None:
        """Note an exclusive group and its labels."""
        names = tuple(group)
        self.add(names, line)
        self.excludes.setdefault(names, line)

    def require(self, premises: Iterable[str], conclusions: Iterable[str], line: int = 0) -> None:
        """Note a clause and its labels."""
        clause = tuple(premises), tuple(conclusions)
        self.add(clause[0] + clause[1], line)
        self.clauses.setdefault(clause, line)

    def build(self) -> LabelGraph:
        """Return the graph. A contradiction is blamed on the last of the rules that make it."""
        try:
            graph = LabelGraph(self.labels, implies=self.implies, excludes=self.excludes, clauses=self.clauses)
        except ContradictionError as error:
            raise ContradictionError(placed(str(error), self.source, self._last_of(error.rules)), error.rules) from None
        except LabelGraphError as error:
            raise self.error(str(error)) from None
        if self.aliases or self.obsolete:
            return with_former_names(graph, FormerNames(self.aliases, self.obsolete))
        return graph

    def _last_of(self, blamed: NamedRules) -> int:
        """The line that gives the last of some rules. An exclusion may be a pair within a larger group."""
        implies, excludes, clauses = cast(tuple[Any, Any, Any], blamed)  # a file's labels are all strings
        groups_with = defaultdict(set)
        for number, group in enumerate(self.excludes):
            for name in group:
                groups_with[name].add(number)
        group_lines = list(self.excludes.values())
        clause_lines = {(frozenset(A), frozenset(B)): line for (A, B), line in reversed(self.clauses.items())}
        lines = [self.implies[pair] for pair in implies]
        lines += [clause_lines[frozenset(A), frozenset(B)] for A, B in clauses]
        for names in excludes:
            first_group = min(groups_with[names[0]] & groups_with[names[1]])
            lines.append(self.excludes.get(names, group_lines[first_group]))
        return max(lines)


class _Names(NamedTuple):
    """Names between commas, and what stands before them: "one", "any", "all", "not all" or nothing."""

    quantifier: str
    names: list[str]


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

    def spell(columns: Iterable[int]) -> str:
        return ", ".join(names[k] for k in columns)

    starts = range(0, len(names), LABELS_PER_LINE)
    clauses = []
    pairs = set(map(tuple, rules.rivals.pairs.tolist()))
    groups = {int(group[0]): group for group in rules.rivals.groups}
    for A, B in rules.clauses:
        is_exclusive = len(B) > 1 and rules.rivals.all_exclude(B)
        if is_exclusive:
            said = set(B)
            ends = np.column_stack(rules.rivals.loose[list(B)].nonzero()).tolist()
            pairs.difference_update((B[place], other) for place, other in ends if other in said)
            for label in said & groups.keys():
                if said.issuperset(groups[label].tolist()):
                    del groups[label]
        clauses.append(spelled_clause((A, B), spell, is_exclusive=is_exclusive))
    unsaid = Rivals(len(graph), as_pairs(list(pairs)), tuple(groups.values()))
    sections = [
        [f"labels: {', '.join(names[start : start + LABELS_PER_LINE])}" for start in starts],
        [f"{names[child]} => {names[parent]}" for child, parent in rules.implications.tolist()],
        [f"exclusive: {spell(group)}" for group in sorted(map(sorted, unsaid.cliques()))],
        clauses,
    ]
    return "\n\n".join("\n".join(section) for section in sections if section) + "\n"


def is_graph_text(lines: Iterable[str]) -> bool:
    """Whether some line can only be a statement of this format, or every line starts as a clause does."""
    statements = [line for line in lines if line.strip() and not line.lstrip().startswith("#")]
    if any(_KEYWORD.match(line) or "=>" in line for line in statements):
        return True
    return bool(statements) and all(map(_QUANTIFIER.match, statements))


def glued_quantifiers(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield the line and text of each unquoted name such as ``one of:a``, which was probably meant as a clause."""
    for line, content in enumerate(lines, start=1):
        if _GLUED_QUANTIFIER.search(content):
            yield from ((line, token) for token in _tokens(content) if _GLUED_QUANTIFIER.match(token))


def tidy(text: str) -> str:
    """Remove differences that no one can see: decomposed accents and no-break spaces."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def _add_statement(keyword: str, lists: list[_Names], line: int, draft: GraphDraft, declared: GraphDraft) -> None:
    if keyword and (len(lists) != 1 or lists[0].quantifier):
        raise LabelGraphError(f"'{keyword}:' takes names between commas. Give each rule a line of its own.")
    if keyword == "labels":
        for name in lists[0].names:
            if name in declared.labels:
                raise LabelGraphError(f"Label {name!r} is repeated. List each label once.")
            declared.add([name], line)
    elif keyword == "exclusive":
        if len(lists[0].names) < 2:
            raise LabelGraphError("'exclusive:' needs two or more labels. Put commas between them.")
        draft.exclude(lists[0].names, line)
    elif len(lists) == 1:
        _add_lone_list(lists[0], line, draft)
    for left, right in pairwise(lists):
        _add_arrow(left, right, line, draft)


def _add_lone_list(only: _Names, line: int, draft: GraphDraft) -> None:
    if only.quantifier in _CHOICES:
        _add_arrow(_Names("all", []), only, line, draft)
    elif only.quantifier == "not all":
        draft.require(only.names, [], line)
    elif only.quantifier == "all":
        raise LabelGraphError("'all of:' needs something that follows from it. Write 'all of: a, b => c'.")
    else:
        raise LabelGraphError(f"This is not a rule. Write {_FORMS}.")


def _add_arrow(left: _Names, right: _Names, line: int, draft: GraphDraft) -> None:
    """A list with a quantifier is one side of a clause. In a list without, each name is a side by itself."""
    if left.quantifier not in ("", "all"):
        raise LabelGraphError(
            f"'{left.quantifier} of:' cannot stand before '=>'. Write 'a, b => c' if each of them implies c, "
            "and 'all of: a, b => c' if they do together."
        )
    if right.quantifier not in ("", *_CHOICES):
        raise LabelGraphError(
            f"'{right.quantifier} of:' cannot stand after '=>'. Write 'p => a, b' if p implies them all, "
            "and 'not all of: p, a, b' if these are never all true."
        )
    left_sides, right_sides = (
        [side.names] if side.quantifier else [[name] for name in side.names] for side in (left, right)
    )
    n_written = len(left_sides) * len(right.names) + len(right_sides) * (len(left.names) - len(left_sides))
    if len(draft.implies) + len(draft.clauses) + n_written > MAX_IMPLICATIONS:
        raise LabelGraphError(f"The limit is {MAX_IMPLICATIONS:,} implications. Leave some labels out.")
    draft.add([*left.names, *right.names], line)
    for premises, conclusions in product(left_sides, right_sides):
        if left.quantifier or right.quantifier:
            draft.require(premises, conclusions, line)
        else:
            draft.imply(premises[0], conclusions[0], line)
    if right.quantifier == "one" and len(right.names) > 1:
        draft.exclude(right.names, line)


def _tokens(content: str) -> list[str]:
    return [token.strip() for token in _TOKEN.findall(content.strip()) if not token.startswith("#")]


def _name_lists(content: str) -> list[_Names]:
    """Turn ``a, b => any of: c, d`` into its two lists, and a blank line or comment into none."""
    tokens = _tokens(content)
    if tokens[-1:] == [","]:
        tokens.pop()
    if '"' in tokens:
        raise LabelGraphError("A quotation mark is never closed. Close it on the same line.")
    arrows = [-1, *(k for k, token in enumerate(tokens) if token == "=>"), len(tokens)]
    return [_name_list(tokens[before + 1 : after]) for before, after in pairwise(arrows)] if tokens else []


def _name_list(tokens: list[str]) -> _Names:
    quantifier = ""
    if tokens and (found := _QUANTIFIER.match(tokens[0])):
        quantifier = " ".join(found[1].casefold().split())
        first = tokens[0][found.end() :].strip()
        tokens = [first, *tokens[1:]] if first else tokens[1:]
    # Names and commas alternate. A list that is empty, or ends in a comma, meets another comma for a name.
    names = []
    for before, name in zip([",", *tokens[1::2]], [*tokens[::2], ","], strict=False):
        if before != ",":
            raise LabelGraphError(f"Expected ',' or '=>' before {before!r}. Put a whole name in double quotes.")
        if name == ",":
            raise LabelGraphError("A name is missing beside ',', ':' or '=>'. Add it, or remove the sign.")
        names.append(_unquoted(name))
    return _Names(quantifier, names)


def _unquoted(token: str) -> str:
    if not token.startswith('"'):
        if _SUSPECT.search(token):
            raise LabelGraphError(
                f"Cannot read {token!r}. Write {_FORMS}, or put it in double quotes if it is one name."
            )
        return tidy(token)
    try:
        return json.loads(tidy(token), strict=False)
    except ValueError:
        raise LabelGraphError(f"{token} has a bad escape. Write a backslash as two.") from None


def _quoted(name: str) -> str:
    awkward = (
        re.search(r'[",#]|=>', name) or _SUSPECT.search(name) or _KEYWORD.match(name) or _GLUED_QUANTIFIER.match(name)
    )
    if name and name == tidy(name).strip() and name.isprintable() and not awkward:
        return name
    return json.dumps(name, ensure_ascii=not name.isprintable() or name != tidy(name))


def _refuse_undeclared(draft: GraphDraft, declared: GraphDraft) -> None:
    for name, line in draft.labels.items():
        if name not in declared.labels:
            hint = did_you_mean(name, declared.labels)
            raise draft.error(f"Unknown label {name!r}{hint}. Correct it, or add it to a 'labels:' line.", line)
