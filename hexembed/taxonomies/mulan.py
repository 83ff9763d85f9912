"""Mulan's XML, in which each ``<label name="...">`` implies the one around it."""

import re
from xml.parsers import expat

from hexembed.io import limits
from hexembed.io.source import Source
from hexembed.taxonomies.drafts import Parsed
from hexmodel.graph.hex_format import GraphDraft


def is_xml(source: Source) -> bool:
    return bool(re.match(r"<(\?xml|!--|labels\b)", source.opening))


def read_mulan(source: Source) -> Parsed:
    """Read the labels, and refuse any other XML."""
    draft = GraphDraft(source.name)
    parser = expat.ParserCreate(namespace_separator=" ")
    around: list[str] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        line = parser.CurrentLineNumber
        tag = tag.split(" ")[-1].lower()
        name = next((value.strip() for key, value in attributes.items() if key.lower() == "name"), "")
        if len(around) > limits.MAX_DEPTH:
            raise draft.error(f"The nesting is deeper than the limit of {limits.MAX_DEPTH} levels. Merge some.", line)
        if tag != ("label" if around else "labels") or (around and not name):
            raise draft.error('Expected Mulan\'s <label name="..."> inside <labels>. No other XML is read.', line)
        if len(around) > 1:
            draft.imply(name, around[-1], line)
        elif around:
            draft.add([name], line)
        around.append(name)

    def refuse_entity(*_: object) -> None:
        raise draft.error("XML entities are not read. Write the names out.", parser.CurrentLineNumber)

    parser.StartElementHandler = start
    parser.EntityDeclHandler = refuse_entity
    parser.EndElementHandler = lambda _: around.pop()
    try:
        parser.Parse(source.text, True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        raise draft.error(f"This is not valid XML: {cause}. Correct it there.", error.lineno) from None
    return Parsed(draft, "mulan", "Mulan's XML")
