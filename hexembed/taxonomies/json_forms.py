"""A taxonomy in JSON: paths, flat records that are a table's rows, records that cite their children, or a tree."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from hexembed.io import limits
from hexembed.io.readings import Unclear
from hexembed.io.source import Source
from hexembed.io.table import Table
from hexembed.io.wording import shown
from hexembed.taxonomies.drafts import Parsed, of_paths, path_mark, read_edges, read_paths, renamed, shared_catch_all
from hexembed.taxonomies.headers import having, role_of, words_of
from hexembed.taxonomies.options import CHILD_FIRST, ORDERS, GraphOptions
from hexembed.taxonomies.tables import proposals_of, read_table, table_choices
from hexmodel.errors import did_you_mean
from hexmodel.graph.hex_format import GraphDraft
from hexmodel.graph.paths import ARROW, Steps

_CHILDREN = re.compile("children(_data)?|child(ren)?_?ids|narrower|sub_?(categor(y|ies)|classes|topics)")
_NAME_KEYS = ("name", "labelname", "label", "id", "title", "category")
#: Keys that wrap a taxonomy and are no label.
_WRAPPERS = {"categories", "taxonomy", "hierarchy", "ontology", "labels", "classes", "paths"}
#: These may be labels too, so they wrap only records, and only if the other keys hold plain values.
_RECORD_WRAPPERS = {"data", "items", "results", "records", "rows", "nodes", "edges", "tree", "terms", "topics", "tags"}


def is_json(source: Source) -> bool:
    return bool(re.match(r'\{\s*["}]|\[\s*["{\[\]]', source.opening))


def read_json(source: Source, options: GraphOptions) -> Parsed:
    """Read JSON, or JSON Lines as a list. Messages count its items, since those are not its lines."""
    value, keys = _unwrapped(_by_rows(_document(source)))
    items = replace(source, unit="item")
    records = _records(value)
    if _is_list_of(value, str) and (options.graph_format == "paths" or path_mark(value)):
        parsed = read_paths(items, dict(enumerate(map(str.strip, value), start=1)), options.root)
    elif isinstance(value, list) and any(isinstance(item, list) for item in value):
        parsed = _read_lists(items, options, value)
    elif key := _key_of_cited_children(records):
        parsed = _read_cited_children(items, options, records, key)
    elif (table := _table(items, records)) and _is_table(table, options, records, is_keyed=isinstance(value, dict)):
        parsed = read_table(table, options)
    elif table and not options.graph_format and not any(map(_children, records)):
        cause = source.error("Its records have no children, and no key that is known to hold parents or paths.")
        raise Unclear(cause, [*table_choices(table), {"graph_format": "json"}])
    else:
        parsed = _read_tree(source, options, value)
    draft = parsed.draft
    draft = replace(draft, labels=dict.fromkeys(draft.labels, 0), implies=dict.fromkeys(draft.implies, 0))
    return parsed._replace(draft=draft, form="json", how=f"JSON{''.join(f' under {k!r}' for k in keys)}: {parsed.how}")


def _document(source: Source) -> Any:
    """Numbers stay as they are written, since they can only be names. A repeated key keeps both its values."""

    def merged(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            found[key] = [found[key], value] if key in found else value
        return found

    lines = [content for _, content in source.statements()]
    is_by_line = len(lines) > 1 and all(content[0] + content[-1] == "{}" for content in lines)
    text = "[" + re.sub(r"}(?= *\n\s*{)", "},", source.text) + "]" if is_by_line else source.text
    try:
        return json.loads(text, parse_int=str, parse_float=str, parse_constant=lambda _: None, object_pairs_hook=merged)
    except json.JSONDecodeError as error:
        raise source.error(f"This is not valid JSON: {error.msg}. Correct it there.", error.lineno) from None
    except RecursionError:
        raise source.error(f"The nesting is deeper than the limit of {limits.MAX_DEPTH} levels. Merge some.") from None


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)


def _fields(node: Any) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in node.items()} if isinstance(node, dict) else {}


def _name_of(node: Any, keys: tuple[str, ...] = _NAME_KEYS) -> str | None:
    return next((name for key in keys if isinstance(name := _fields(node).get(key), str)), None)


def _children(node: Any) -> list[Any]:
    return [value for key, value in _fields(node).items() if _CHILDREN.fullmatch(key)]


def _by_rows(document: Any) -> Any:
    """Turn a table that is saved by columns, or split into its header and rows, into records, as pandas has them."""
    fields = document if isinstance(document, dict) else {}
    if _is_list_of(names := fields.get("columns", ()), str) and _is_list_of(fields.get("data"), list):
        return [dict(zip(names, row, strict=False)) for row in fields["data"]]
    columns = [dict(enumerate(cells)) if isinstance(cells, list) else cells for cells in fields.values()]
    is_table = _is_list_of(columns, dict) and len(set(map(tuple, columns))) == 1 and columns[0]
    if is_table and having(list(fields), "parent") and having(list(fields), "id", "name", "kind", "child"):
        return [{name: cells[row] for name, cells in zip(fields, columns, strict=True)} for row in columns[0]]
    return document


def _unwrapped(document: Any) -> tuple[Any, list[str]]:
    """Look into ``{"version": 2, "categories": [...]}``, and return the keys that were passed."""
    fields = document if isinstance(document, dict) and not _children(document) else {}
    nested = {key: value for key, value in fields.items() if isinstance(value, list | dict)}
    for key, value in nested.items():
        is_alone = len(nested) == 1
        holds_records = _is_list_of(value, dict) or bool(_name_of(value))
        word = words_of(key).rpartition(" ")[2] if is_alone and holds_records else key.lower()
        if word in _WRAPPERS and value and (is_alone or holds_records):
            return value, [key]
        inner, keys = _unwrapped(value) if is_alone and word in _RECORD_WRAPPERS else (value, [])
        is_table = _is_list_of(value, dict) and all(having(list(record), "parent") for record in value[1:] or [{}])
        if is_alone and ((is_table and _records(value)) or (word in _RECORD_WRAPPERS and (holds_records or keys))):
            return inner, [key, *keys]
    return document, []


def _records(value: Any) -> list[dict[str, Any]]:
    """The records of a list, or those of an object that is keyed by their ids. A record has a plain field."""
    found = list(value.values()) if isinstance(value, dict) else value
    if not _is_list_of(found, dict):
        return []
    records = [{"id": key} | record for key, record in value.items()] if isinstance(value, dict) else value
    fields = (field for record in found for field in record.items())
    is_plain = any(isinstance(field, str) or key in ("parents", "parent_ids") for key, field in fields)
    return records if is_plain or (isinstance(value, dict) and _key_of_cited_children(records)) else []


def _table(source: Source, records: list[dict[str, Any]]) -> Table | None:
    def cell(key: str, field: Any) -> str:
        if isinstance(field, dict):
            return cell(key, _fields(field).get("id") or field.get("$oid") or _name_of(field))
        if isinstance(field, list):
            return (ARROW if role_of(key) == "path" else "|").join(item for item in field if isinstance(item, str))
        return field.strip() if isinstance(field, str) else ""

    keys = list(dict.fromkeys(key for record in records for key in record))
    rows = {row: [cell(key, record.get(key)) for key in keys] for row, record in enumerate(records, start=1)}
    return Table.of_rows(source, rows, [key.strip() for key in keys], 0) if records else None


def _is_table(table: Table, options: GraphOptions, records: list[dict[str, Any]], *, is_keyed: bool) -> bool:
    """Records with children, or with nothing that could be a rule, are the top of a tree."""
    children = [value for record in records for value in _children(record) if value]
    if any(isinstance(value, dict) or _is_list_of(value, dict) for value in children):
        return False
    if children:
        return bool(having(table.names, "parent")) and not is_keyed
    return is_keyed or options.graph_format not in (None, "json") or bool(proposals_of(table, options))


def _read_lists(source: Source, options: GraphOptions, lists: list[Any]) -> Parsed:
    """Lists of steps are paths if some are not pairs, and none starts with another's later step."""
    if not all(_is_list_of(item, str) and all(map(str.strip, item)) for item in lists):
        raise source.error("A list of lists must hold names only. Correct it.")
    paths = {row: tuple(map(str.strip, item)) for row, item in enumerate(lists, start=1)}
    if options.graph_format == "edges":
        return read_edges(source, {row: list(steps) for row, steps in paths.items()}, options.order)
    is_chained = not {item[0] for item in lists}.isdisjoint(step for item in lists for step in item[1:])
    if options.graph_format not in ("paths", "levels") and (is_chained or max(map(len, lists)) == 2):
        cause = source.error("A list of lists could hold edges or paths.")
        raise Unclear(cause, [{"graph_format": "edges"}, {"graph_format": "paths"}])
    return of_paths(source, paths.items(), options.root, "json", "lists of steps")


def _key_of_cited_children(records: list[dict[str, Any]]) -> str | None:
    """The key under which records list their children by id, as AudioSet's ``child_ids``."""
    fields = list(map(_fields, records))
    ids = {record["id"] for record in fields if isinstance(record.get("id"), str)}
    for key in filter(_CHILDREN.fullmatch, dict.fromkeys(key for record in fields for key in record)):
        lists = [record[key] for record in fields if record.get(key)]
        if key.endswith("ids") or (lists and all(_is_list_of(cited, str) and ids & set(cited) for cited in lists)):
            return key
    return None


def _read_cited_children(source: Source, options: GraphOptions, records: list[dict[str, Any]], key: str) -> Parsed:
    by_id = {(_name_of(record, ("id",)) or "").strip(): _fields(record) for record in records}
    if "" in by_id or len(by_id) < len(records):
        raise source.error(f"Each record beside those with {key!r} needs an 'id' of its own. Give it one.")
    draft = GraphDraft(source.name, dict.fromkeys(by_id, 0))
    for parent, record in by_id.items():
        for child in map(str, cited if isinstance(cited := record.get(key) or [], list) else [cited]):
            if child.strip() not in by_id:
                raise source.error(
                    f"The child {shown(child)} of {parent!r} has no record{did_you_mean(child, by_id)}. Add one."
                )
            draft.imply(child.strip(), parent)
    name_key = options.columns.get("name_column", "name").lower()
    names = {label: name for label, record in by_id.items() if (name := _name_of(record, (name_key,)))}
    parsed = Parsed(draft, "json", f"records that list their children in {key!r}")
    if options.name_column is None:
        return parsed._replace(captions=names)
    if not names:
        raise source.error(f"No record has the key {name_key!r}. Correct it.")
    return renamed(source, parsed, names, options.root)


def _read_tree(source: Source, options: GraphOptions, document: Any) -> Parsed:
    """A repeated name is one label with several parents, unless the tree is read as paths."""
    key = options.columns.get("name_column") or options.columns.get("id_column")
    nodes = list(_nodes(source, document, (), (key.lower(),) if key else _NAME_KEYS))
    # {"a": {"children": [...]}, "b": {"children": [...]}} has no label called children, since that is all they hold.
    seconds = [steps[1] for steps, _ in nodes if len(steps) == 2]
    if len(set(seconds)) == 1 and _CHILDREN.fullmatch(word := seconds[0]) and seconds != ["children"]:
        nodes = [(tuple(filter(word.__ne__, steps)), number) for steps, number in nodes if steps[-1] != word]
    if options.graph_format == "paths":
        return of_paths(source, ((0, steps) for steps, _ in nodes), options.root, "json", "nested labels")
    draft = GraphDraft(source.name, {steps[-1]: 0 for steps, _ in nodes})
    for outer, inner in (steps[-2:] for steps, _ in nodes if len(steps) > 1):
        draft.imply(*((outer, inner) if options.order == CHILD_FIRST else (inner, outer)))
    if options.graph_format is None and options.order is None:
        n_ids = Counter(name for name, _ in {(steps[-1], number) for steps, number in nodes if number})
        if name := shared_catch_all(draft) or next((name for name, count in n_ids.items() if count > 1), None):
            cause = source.error(f"{shown(name)} stands in several places, as one label or as several.")
            raise Unclear(cause, [{"graph_format": "paths"}, {"id_column": "id"}, {"graph_format": "json"}])
        lists = list(_fields(document).values())
        are_shared = len({child for child, _ in draft.implies}) < len(draft.implies)
        if are_shared and _is_list_of(lists, list) and max(map(len, lists)) == 1:
            cause = source.error("Each key lists one name, which may be its child or its parent.")
            raise Unclear(cause, ({"order": order} for order in ORDERS))
    return Parsed(draft, "json", "nested labels")


def _nodes(source: Source, node: Any, above: Steps, keys: tuple[str, ...]) -> Iterator[tuple[Steps, str | None]]:
    """Yield the path of each label, and its id if it has one. A node is a name, a record, a list or an object."""
    place = f"under {above[-1]!r}" if above else "at the top"
    if len(above) > limits.MAX_DEPTH:
        raise source.error(f"The nesting is deeper than the limit of {limits.MAX_DEPTH} levels. Merge some.")
    if isinstance(node, list):
        if any(_is_list_of(item, str) and len(item) == 2 for item in node) and above[-1:] and _is_list_of(node, list):
            raise source.error(f"The pairs {place} are not read. Write 'a => b' or 'exclusive: a, b', a rule a line.")
        yield from (found for item in node for found in _nodes(source, item, above, keys))
        return
    entries: list[tuple[Any, Any]]
    if (name := _name_of(node, keys)) is not None:
        for key, value in _fields(node).items():
            is_link = key.startswith("child") or (
                isinstance(value, list) and any(isinstance(item, dict) for item in value)
            )
            is_other_parent = key == "parent" and not above and value not in (None, "", "0", "-1")
            if (is_link and key != "part" and not _CHILDREN.fullmatch(key)) or is_other_parent:
                raise source.error(f"The key {key!r} of {shown(name)} is not read. Nest labels under 'children'.")
        entries = [(name, _children(node))]
    elif isinstance(node, dict):
        entries = list(node.items())
        if any(isinstance(value, list) and any(map(_name_of, value)) for value in _children(node)):
            raise source.error(f"A record {place} has children but no name. Give it a {keys[0]!r}.")
        for key, value in entries:
            if isinstance(value, str):
                message = f"It is unclear whether {shown(value)} is the parent or the child of {shown(key)}."
                raise source.error(message + ' Put children in a list, or write {"name": ..., "children": [...]}.')
    else:
        entries = [] if node is None else [(node, None)]
    for name, _ in entries:
        if not isinstance(name, str) or not name.strip():
            raise source.error(f"Expected a label's name {place}, found {shown(json.dumps(name))}. Correct it.")
        yield (*above, name.strip()), _name_of(node, ("id",))
    for name, below in entries:
        yield from _nodes(source, below, (*above, name.strip()), keys)
