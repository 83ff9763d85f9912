"""Ontologies in OBO: terms by id, ``is_a`` as implication and ``disjoint_from`` as exclusion."""

import io
import re

import obonet

from hexembed.io.source import Source
from hexembed.io.wording import shown
from hexmodel.graph.text.draft import GraphDraft

_TAGS = ("id", "is_a", "disjoint_from", "is_obsolete")


def parse_obo(source: Source) -> GraphDraft:
    """Read the terms that are not obsolete. Other relations, such as ``part_of``, are not rules."""
    stanzas = _term_stanzas(source)
    text = "\n\n[Term]\n".join(["ontology: labels", *("\n".join(lines) for lines in stanzas.values())])
    ontology = obonet.read_obo(io.StringIO(text + "\n"))
    draft = GraphDraft(source.name)
    draft.add(ontology.nodes)
    for child, parent in ontology.edges():
        draft.imply(child, parent)
    for term, others in ontology.nodes(data="disjoint_from", default=()):
        for other in others:
            draft.exclude((term, other))
    return draft


def _term_stanzas(source: Source) -> dict[int, list[str]]:
    """Check and tidy the lines that matter, since obonet names no line and needs blank lines just so."""
    stanzas: dict[int, list[str]] = {}
    lines: list[str] | None = None
    for line, content in source.statements(("!", "#")):
        tag, colon, value = (part.strip() for part in content.partition(":"))
        if re.fullmatch(r"\[\w+\](\s*!.*)?", content):
            lines = stanzas.setdefault(line, []) if content.lower().startswith("[term]") else None
        elif lines is not None:
            if not colon or not re.fullmatch(r"[\w-]+", tag) or (tag.lower() in _TAGS and not value):
                raise source.error(f"Expected 'tag: value', found {shown(content)}. Correct the line.", line)
            if tag.lower() in _TAGS:
                lines.append(f"{tag.lower()}: {value.lower() if tag.lower() == 'is_obsolete' else value}")
    for line, lines in stanzas.items():
        if sum(content.startswith("id:") for content in lines) != 1:
            raise source.error("A [Term] needs exactly one 'id:' line. Add it, or split the stanza.", line)
    return stanzas
