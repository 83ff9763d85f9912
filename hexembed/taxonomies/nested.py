"""Graphs as nested documents: JSON in its usual shapes, and Mulan's XML. A repeated name is one label."""

import json
from typing import Any
from xml.parsers import expat

from hexembed.io import limits
from hexembed.io.source import Source
from hexembed.io.wording import shown
from hexmodel.errors import did_you_mean
from hexmodel.graph.text.draft import GraphDraft

_NAME_KEYS = ("name", "labelname", "label", "id")
_CHILDREN_KEYS = ("children", "subcategory", "subcategories")


def parse_json(source: Source) -> GraphDraft:
    """Read objects keyed by label, records with ``name`` and ``children``, or AudioSet's list."""
    draft = GraphDraft(source.name)
    try:
        # Numbers stay as they are written, since they can only be names.
        document = json.loads(source.text, parse_int=str, parse_float=str, object_pairs_hook=_merged)
    except json.JSONDecodeError as error:
        raise draft.error(f"This is not valid JSON: {error.msg}. Correct it there.", error.lineno) from None
    except RecursionError:
        raise _too_deep(draft) from None
    if isinstance(document, list) and any(isinstance(node, list) for node in document):
        raise draft.error('A list of lists could hold edges or paths. Write {"parent": ["child", ...]} instead.')
    if isinstance(document, list) and any("child_ids" in _fields(node) for node in document):
        _add_audioset(draft, [_fields(node) for node in document])
    else:
        _add_nodes(draft, document, None, 0)
    return draft


def parse_xml(source: Source) -> GraphDraft:
    """Read Mulan's ``<label name="...">`` elements, each of which implies the one around it."""
    draft = GraphDraft(source.name)
    parser = expat.ParserCreate(namespace_separator=" ")
    around: list[str | None] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        line = parser.CurrentLineNumber
        tag = tag.split(" ")[-1].lower()
        name = _fields(attributes).get("name", "").strip()
        if len(around) > limits.MAX_DEPTH:
            raise _too_deep(draft, line)
        if tag != ("label" if around else "labels") or (around and not name):
            raise draft.error('Expected Mulan\'s <label name="..."> inside <labels>. Correct this element.', line)
        around.append(_add(draft, name, around[-1], line) if around else None)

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
    return draft


def _merged(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Keep both values of a repeated key, where `json` would keep the last."""
    merged: dict[str, Any] = {}
    for key, value in pairs:
        merged[key] = [merged[key], value] if key in merged else value
    return merged


def _fields(node: Any) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in node.items()} if isinstance(node, dict) else {}


def _name_of(node: Any) -> str | None:
    fields = _fields(node)
    return next((fields[key] for key in _NAME_KEYS if isinstance(fields.get(key), str)), None)


def _add(draft: GraphDraft, name: Any, parent: str | None, line: int = 0) -> str:
    if not isinstance(name, str) or not name.strip():
        place = "at the top" if parent is None else f"under {parent!r}"
        raise draft.error(f"Expected a label's name {place}, found {shown(json.dumps(name))}. Correct it.", line)
    draft.add([name := name.strip()], line)
    if parent is not None:
        draft.imply(name, parent, line)
    return name


def _add_nodes(draft: GraphDraft, node: Any, parent: str | None, depth: int) -> None:
    if depth > 2 * limits.MAX_DEPTH + 1:  # A level may take an object and a list.
        raise _too_deep(draft)
    if isinstance(node, list):
        below = [(parent, child) for child in node]
    elif isinstance(node, dict):
        below = _add_object(draft, node, parent)
    else:
        below = [] if node is None else [(_add(draft, node, parent), None)]
    for name, child in below:
        if child is not None:
            _add_nodes(draft, child, name, depth + 1)


def _add_object(draft: GraphDraft, node: dict[str, Any], parent: str | None) -> list[tuple[str | None, Any]]:
    """Add an object's labels, and return each with what lies under it."""
    fields = _fields(node)
    name = _name_of(node)
    children = [fields[key] for key in _CHILDREN_KEYS if key in fields]
    # "Children" may well be a label, with no records under it.
    is_record = any(isinstance(value, list) and any(map(_name_of, value)) for value in children)
    if name is None and is_record:
        raise draft.error(f"A record under {parent or 'the top'} has children but no name. Give it a 'name'.")
    if name is None:
        for key, value in node.items():
            if isinstance(value, str):
                raise draft.error(
                    f"It is unclear whether {shown(value)} is the parent or the child of {shown(key)}. "
                    'Put children in a list, or write records as {"name": ..., "children": [...]}.'
                )
        return [(_add(draft, key, parent), value) for key, value in node.items()]
    for key, value in fields.items():
        nested = isinstance(value, list) and any(isinstance(item, dict) for item in value)
        if key not in (*_CHILDREN_KEYS, "part") and (nested or key.startswith(("parent", "child"))):
            raise draft.error(f"The key {key!r} of {shown(name)} is not read. Nest labels under 'children'.")
    name = _add(draft, name, parent)
    return [(name, value) for value in children]


def _add_audioset(draft: GraphDraft, records: list[dict[str, Any]]) -> None:
    ids = [_add(draft, record.get("id"), None) for record in records]
    known = set(ids)
    for parent, record in zip(ids, records, strict=True):
        children = record.get("child_ids") or []
        for child in children if isinstance(children, list) else [children]:
            if _add(draft, child, parent) not in known:
                hint = did_you_mean(child, known)
                raise draft.error(f"The child {shown(child)} of {parent!r} has no record{hint}. Add one.")


def _too_deep(draft: GraphDraft, line: int = 0) -> Exception:
    return draft.error(f"The nesting is deeper than the limit of {limits.MAX_DEPTH} levels. Merge some.", line)
