"""Signs, in the labels and rules that came out of a file, that it was misread. Each draws a warning."""

import re
from collections import defaultdict
from collections.abc import Iterator

from hexembed.io.source import Source
from hexembed.io.wording import option, setting, shown
from hexembed.io.words import plain_spelling
from hexembed.taxonomies.form import GraphFile
from hexembed.taxonomies.grid import are_ids, most
from hexembed.taxonomies.roles import Role, role_of
from hexembed.taxonomies.tables.parents import NO_PARENT
from hexmodel.graph.hex_format import GraphDraft
from hexmodel.graph.paths import ARROW

#: A warning and its line.
Sign = tuple[str, int]

_CONNECTIVES = re.compile(r"(?i)\b(?:and|or|not|xor)\b(?![-'])(?<![-']...)|[&|∧∨¬]|(?:^|(?<=[ (]))[!~]|[()]")
_MARKUP = re.compile(r"[-*+•◦▪‣–—>|:;,.{}\[\]]+|[-*+•◦▪‣–—] .*|.*</?[a-z]+")
#: Names that mean something else under each parent.
_CATCH_ALL = re.compile(r"(?i)others?|misc\.?|miscellaneous|general|unknown|uncategori[sz]ed|accessories|children")


def warn_of_misreading(file: GraphFile, draft: GraphDraft) -> None:
    """Give the first sign of each kind."""
    for signs in (_no_rules, _header_words, _markup, _names_and_ids, _formulas, _merged_names, _commented_rows):
        if sign := next(signs(file, draft), None):
            file.source.warn(*sign)
    warn_of_lookalikes(file.source, draft)


def warn_of_lookalikes(source: Source, draft: GraphDraft) -> None:
    """Point out labels that differ only in case, spacing, width or a full stop, or as 1 does from 1.0 and +1."""
    seen: dict[str, str] = {}
    for name, line in draft.labels.items():
        key = plain_spelling(name)
        key = re.sub(r"^\+?([0-9]+)(\.0)?$", r"\1", key)
        if (other := seen.setdefault(key, name)) != name:
            source.warn(f"{shown(name)} and {shown(other)} are read as two labels. If they are one, respell it.", line)
            return


def joined_names(draft: GraphDraft) -> Iterator[tuple[str, list[str]]]:
    """Yield each name made with and, or, not or their signs, and its parts. One that heads its parts is a group."""
    for name in draft.labels:
        if re.search(r"[&|∧∨¬!~]|(?i:\b(and|or|not|xor) )", name) and ARROW not in name:
            parts = [part for piece in _CONNECTIVES.split(name) if (part := piece.strip())]
            is_group = any((part, name) in draft.implies or (name, part) in draft.implies for part in parts)
            if parts and parts != [name] and not is_group:
                yield name, parts


def _no_rules(file: GraphFile, draft: GraphDraft) -> Iterator[Sign]:
    has_rules = draft.implies or draft.root is not None
    if draft.labels and not has_rules and file.options.graph_format is None:
        found = f"No rule is found, only labels such as {shown(list(draft.labels)[-1])}."
        yield f"{found} If that is all, or if they are paths, say so with {option('graph_format')}.", 0


def _header_words(file: GraphFile, draft: GraphDraft) -> Iterator[Sign]:
    """Two words of a header on the first line, or a name in no rule that is such a word or is set apart."""
    line = min(draft.labels.values(), default=0)
    if not line or file.options.graph_header is not None or file.table:
        return
    first = [name for name, place in draft.labels.items() if place == line]
    words = [name for name in first if role_of(name) not in (None, Role.LEVEL)]
    is_alone = len(first) == 1 and not any(first[0] in edge for edge in draft.implies)
    is_set_apart = "".join(file.source.lines[line : line + 1]).strip(" ,;\t-=") == "" and len(file.lines) > 1
    if len(words) > 1 or (is_alone and (words or is_set_apart)):
        choice = f"{setting('graph_header', True)}, and otherwise {setting('graph_header', False)}"
        yield (
            f"{shown((words or first)[0])} is read as a label. If this line is a header or a title, set {choice}.",
            line,
        )


def _markup(file: GraphFile, draft: GraphDraft) -> Iterator[Sign]:
    """A bullet, a stray sign, half an HTML tag, or a parent or a step of a path such as NULL."""
    parents = {parent for _, parent in draft.implies}
    has_levels = bool(file.table and file.table.having(Role.SUBLEVEL))
    for name, line in draft.labels.items():
        step = name.rpartition(ARROW)[2].casefold()
        is_inner = name in parents or ARROW in name or has_levels
        if _MARKUP.fullmatch(name) or (is_inner and (step in NO_PARENT or step == "n/a")):
            yield f"{shown(name)} is read as a label. If it is none, remove it or set {option('graph_format')}.", line


def _names_and_ids(file: GraphFile, draft: GraphDraft) -> Iterator[Sign]:
    """Words that each imply a number, where ids and their names were taken for edges."""
    numbers = {parent for _, parent in draft.implies}
    if len(numbers) < 2 or not all(map(str.isdecimal, numbers)) or file.options.order or file.options.graph_format:
        return
    if most(not are_ids([child]) and not child.startswith(parent) for child, parent in draft.implies):
        (child, parent), line = next(iter(draft.implies.items()))
        yield (
            (
                f"Names imply numbers, as {shown(child)} implies {shown(parent)}. If the numbers are ids, name the "
                f"columns with {option('id_column')} and {option('parent_column')}."
            ),
            line,
        )


def _formulas(file: GraphFile, draft: GraphDraft) -> Iterator[Sign]:
    for name, parts in joined_names(draft):
        is_arrow_rule = "->" in file.lines.get(draft.labels[name], "") and name.islower()
        if (is_arrow_rule or all(part in draft.labels for part in parts)) and file.options.graph_format is None:
            yield (
                (
                    f"{shown(name)} is read as one label, though it joins other names. If it is a formula, write the "
                    f"rules in a .hex file; if not, name the form with {option('graph_format')}."
                ),
                draft.labels[name],
            )


def _merged_names(file: GraphFile, draft: GraphDraft) -> Iterator[Sign]:
    parents = defaultdict(list)
    for (child, parent), line in draft.implies.items():
        if _CATCH_ALL.fullmatch(child) and child != parent:
            parents[child].append(parent)
            if len(parents[child]) == 2:
                both = " and ".join(map(shown, parents[child]))
                yield (
                    f"{shown(child)} is read as one label, which implies both {both}. If it is two, write paths.",
                    line,
                )


def _commented_rows(file: GraphFile, draft: GraphDraft) -> Iterator[Sign]:
    """A line such as ``#1 Hits,Pop`` among the rows."""
    first = min(draft.labels.values(), default=0)
    read = file.table.rows if first and file.table else {}
    start = min(file.lines, default=first)
    for line, content in file.source.statements() if first else ():
        if re.match(r"#[^\s#]", content) and line > start and line not in read:
            yield (
                (
                    f"{shown(content)} is skipped as a comment. If it is one, put a space after the #. "
                    "If a name starts with #, put it in double quotes."
                ),
                line,
            )
