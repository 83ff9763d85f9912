"""Ontologies in OBO 1.2 and 1.4: terms by id, ``is_a`` as implication and ``disjoint_from`` as exclusion."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hexembed.io.source import Source
from hexembed.io.wording import option, shown
from hexembed.taxonomies.drafts import Parsed
from hexmodel.errors import counted
from hexmodel.graph.hex_format import GraphDraft

_PART_OF = ("part_of", "BFO:0000050")
_TAGS = {"id", "name", "alt_id", "is_a", "intersection_of", "relationship", "disjoint_from"}
_TAGS |= {"union_of", "equivalent_to", "is_obsolete", "replaced_by"}
#: A value ends at its qualifiers, which are in braces, or at a comment. A backslash escapes either sign.
_VALUE = re.compile(r'(?P<value>(?:[^\\!{]|\\.)*+)(?P<qualifiers>(?:[^"!]|"(?:[^"\\]|\\.)*+")*+)')
#: These qualifiers make a statement hold only in some circumstances, or deny it.
_CONDITION = re.compile(r'[{,]\s*(gci_relation|gci_filler|all_only|(max|min)?[cC]ardinality(?=\s*=\s*"?0))\s*=')
_ESCAPES = {"n": "\n", "W": " ", "t": "\t"}


class _Statement(NamedTuple):
    term: str
    tag: str
    value: str
    line: int


def is_obo(source: Source) -> bool:
    return bool(re.search(r"(?im)^[ \t]*\[Term\][ \t]*$", source.text))


def read_obo(source: Source, *, part_of: bool) -> Parsed:
    """The stanzas of one id add up, and a rule that names an obsolete term is left out."""
    statements = list(_statements(source))
    obsolete = {said.term for said in statements if said.tag == "is_obsolete" and said.value.lower() == "true"}
    current = [said for said in statements if said.term not in obsolete]
    draft = GraphDraft(source.name)
    for said in current:
        draft.add([said.term], said.line)
    draft.aliases = {
        said.value: said.term for said in current if said.tag == "alt_id" and said.value not in draft.labels
    }
    draft.obsolete = dict.fromkeys(sorted(obsolete - draft.aliases.keys()), ())
    for said in statements:
        if said.tag == "replaced_by" and said.term in draft.obsolete:
            draft.obsolete[said.term] += (said.value,)
    n_parts = 0
    for term, tag, value, line in current:
        relation, other = _relation(tag, value)
        other = draft.aliases.get(other, other)
        n_parts += relation in _PART_OF
        if other in draft.obsolete:
            continue
        if relation == "is_a" or (relation in _PART_OF and part_of):
            draft.imply(term, other, line)
        elif relation == "disjoint_from":
            draft.exclude((term, other), line)
        elif relation == "union_of":
            draft.imply(other, term, line)
        elif relation == "equivalent_to":
            message = f"'equivalent_to' is left out, here between {term!r} and {other!r}, since two labels cannot imply"
            source.warn(f"{message} each other. Merge the terms with alt_id.", line, about="equivalent_to")
    how = "OBO terms, with is_a and part_of as implications" if part_of else "OBO terms"
    if n_parts and not part_of:
        how += f", less {counted(n_parts, 'part_of link')} (see {option('part_of')})"
        if not draft.implies:
            source.warn(f"Its only links are part_of, which are left out. To make them rules, set {option('part_of')}.")
    return Parsed(draft, "obo", how, {said.term: said.value for said in current if said.tag == "name"})


def _relation(tag: str, value: str) -> tuple[str, str]:
    """What a statement says of its term, and of which other. An intersection lies under each of its operands."""
    if tag not in ("relationship", "intersection_of"):
        return tag, value
    *relation, other = value.split(maxsplit=1)
    return (relation[0] if relation else "is_a" if tag == "intersection_of" else ""), other


def _statements(source: Source) -> Iterator[_Statement]:
    """Yield what the [Term] stanzas say without condition, by the tags that matter."""
    for start, lines in _term_stanzas(source).items():
        said = [pair for line, content in lines.items() if (pair := _tagged(source, content, line))]
        ids = [value for tag, value, _ in said if tag == "id"]
        if len(ids) != 1:
            raise source.error("A [Term] needs exactly one 'id:' line. Add it, or split the stanza.", start)
        yield from (_Statement(ids[0], *pair) for pair in said)


def _tagged(source: Source, content: str, line: int) -> tuple[str, str, int] | None:
    tag, colon, rest = (part.strip() for part in content.partition(":"))
    tag = tag.lower()
    parts = _VALUE.match(rest) if tag in _TAGS else None
    if not colon or not re.fullmatch(r"[\w-]+", tag) or (parts and tag != "name" and not parts["value"].strip()):
        raise source.error(f"Expected 'tag: value', found {shown(content)}. Correct the line.", line)
    if parts is None or _CONDITION.search(parts["qualifiers"]):
        return None
    return tag, re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), parts["value"].strip()), line


def _term_stanzas(source: Source) -> dict[int, dict[int, str]]:
    """The lines of each [Term], by its first. A backslash at the end of a line joins the next to it."""
    stanzas: dict[int, dict[int, str]] = {}
    lines: dict[int, str] = {}
    start = 0
    for line, text in enumerate(source.lines(), start=1):
        content = text.strip()
        if start:
            lines[start] = lines[start][:-1] + content
        elif re.fullmatch(r"\[\w+\](\s*!.*)?", content):
            lines = stanzas.setdefault(line, {}) if content.lower().startswith("[term]") else {}
        elif content and not content.startswith(("!", "#", "```")):
            lines[start := line] = content
        if (len(content) - len(content.rstrip("\\"))) % 2 == 0:
            start = 0
    return stanzas
