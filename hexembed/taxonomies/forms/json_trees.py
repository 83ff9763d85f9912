"""A tree in nested JSON: objects keyed by label, or records with a name and children. A repeated name is one label."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from hexembed.io import limits
from hexembed.io.source import Source
from hexembed.io.wording import setting, shown
from hexembed.taxonomies.form import GraphFile, Parsed
from hexmodel.errors import InputError
from hexmodel.graph.hex_format import GraphDraft

CHILDREN_KEYS = (
    *("children", "children_data", "narrower"),
    *("subcategory", "subcategories", "sub_categories", "subclasses", "subtopics"),
)
_NAME_KEYS = ("name", "labelname", "label", "id", "title", "category")
#: Keys under which another program lists pairs of names.
_RULE_KEYS = ("implies", "implications", "excludes", "exclusions", "clauses", "rules", "edges", "links")


def read_tree(file: GraphFile, document: Any) -> Parsed:
    """Read nested labels. A record is called by `name_column`, by `id_column`, or by the first usual key."""
    columns = file.options.columns
    key = columns.get("name_column") or columns.get("id_column")
    tree = _Tree(file.source, GraphDraft(file.source.name), (key.lower(),) if key else _NAME_KEYS)
    tree.add_nodes(document, None, 0)
    if name := next((name for name, ids in tree.ids.items() if len(ids) > 1), None):
        message = f"The records called {shown(name)} have different ids, but are read as one label."
        file.source.warn(f"{message} To keep them apart, set {setting('id_column', 'id')}.")
    _warn_if_upside_down(file, document)
    return Parsed(tree.draft, "nested labels")


def _warn_if_upside_down(file: GraphFile, document: Any) -> None:
    """Keys with one name each, which several share, are likelier to be children with their parents."""
    lists = list(document.values()) if isinstance(document, dict) else []
    if not all(isinstance(names, list) and len(names) < 2 for names in lists):
        return
    listed = Counter(name for names in lists for name in names if isinstance(name, str))
    if shared := next((name for name, count in listed.items() if count > 1), None):
        file.doubt(
            f"{shown(shared)} is read as the child of each key that lists it. If it is their parent, "
            'write records such as {"id": ..., "parent": ...}.'
        )


def fields_of(node: Any) -> dict[str, Any]:
    """Return an object with its keys in lower case, and nothing for any other value."""
    return {key.strip().lower(): value for key, value in node.items()} if isinstance(node, dict) else {}


def name_of(node: Any, keys: tuple[str, ...] = _NAME_KEYS) -> str | None:
    """Return a record's name, or None if the node is no record."""
    fields = fields_of(node)
    return next((fields[key] for key in keys if isinstance(fields.get(key), str)), None)


def too_deep(source: Source) -> InputError:
    """Return the error for nesting past the limit."""
    return source.error(f"The nesting is deeper than the limit of {limits.MAX_DEPTH} levels. Merge some.")


@dataclass
class _Tree:
    source: Source
    draft: GraphDraft
    name_keys: tuple[str, ...]
    #: The ids of the records of each name.
    ids: dict[str, set[str]] = field(default_factory=dict)
    #: Whether "children" has shown itself to be a key, and so is no label further down.
    has_children_keys: bool = False

    def add_nodes(self, node: Any, parent: str | None, depth: int) -> None:
        if depth > 2 * limits.MAX_DEPTH + 1:  # A level may take an object and a list.
            raise too_deep(self.source)
        if isinstance(node, list):
            below = [(parent, child) for child in node]
        elif isinstance(node, dict):
            name = name_of(node, self.name_keys)
            below = self._add_keys(node, parent) if name is None else self._add_record(node, name, parent)
        else:
            below = [] if node is None else [(self._add(node, parent), None)]
        for name, child in below:
            if child is not None:
                self.add_nodes(child, name, depth + 1)

    def _add_keys(self, node: dict[str, Any], parent: str | None) -> list[tuple[str | None, Any]]:
        for key, value in node.items():
            # "Children" may well be a label, with no records under it.
            if key.strip().lower() in CHILDREN_KEYS and isinstance(value, list) and any(map(name_of, value)):
                place = parent or "the top"
                raise self.draft.error(
                    f"A record under {place} has children but no name. Give it a {self.name_keys[0]!r}."
                )
        for key, value in node.items():
            if key in _RULE_KEYS and isinstance(value, list) and any(isinstance(item, list) for item in value):
                raise self.draft.error(
                    f"The pairs under {key!r} are not read. Write 'a => b' or 'exclusive: a, b', a rule a line."
                )
            if isinstance(value, str):
                raise self.draft.error(
                    f"It is unclear whether {shown(value)} is the parent or the child of {shown(key)}. "
                    'Put children in a list, or write records as {"name": ..., "children": [...]}.'
                )
        # {"a": {"children": [...]}, "b": {"children": [...]}} has no label called children.
        inner = {tuple(value) for value in node.values() if isinstance(value, dict) and value}
        wrapper = next((key for key in CHILDREN_KEYS if inner == {(key,)}), "")
        if wrapper == "children" and sum(wrapper in fields_of(value) for value in node.values()) > 1:
            self.has_children_keys = True
        if wrapper and (wrapper != "children" or self.has_children_keys):
            node = {key: fields_of(value).get(wrapper, value) for key, value in node.items()}
        return [(self._add(key, parent), value) for key, value in node.items()]

    def _add_record(self, node: dict[str, Any], name: str, parent: str | None) -> list[tuple[str | None, Any]]:
        fields = fields_of(node)
        # A key for the parent may say again what the nesting says.
        as_nested = [None, "", "0", "-1"] if parent is None else [parent, *self.ids.get(parent, ())]
        for key, value in fields.items():
            holds_records = isinstance(value, list) and any(isinstance(item, dict) for item in value)
            is_link = holds_records or key.startswith("child") or (key.startswith("parent") and value not in as_nested)
            if is_link and key not in (*CHILDREN_KEYS, "part"):
                raise self.draft.error(f"The key {key!r} of {shown(name)} is not read. Nest labels under 'children'.")
        name = self._add(name, parent)
        if isinstance(fields.get("id"), str):
            self.ids.setdefault(name, set()).add(fields["id"])
        return [(name, fields[key]) for key in CHILDREN_KEYS if key in fields]

    def _add(self, name: Any, parent: str | None) -> str:
        if not isinstance(name, str) or not name.strip():
            place = "at the top" if parent is None else f"under {parent!r}"
            raise self.draft.error(f"Expected a label's name {place}, found {shown(json.dumps(name))}. Correct it.")
        self.draft.add([name := name.strip()])
        if parent is not None:
            self.draft.imply(name, parent)
        return name
