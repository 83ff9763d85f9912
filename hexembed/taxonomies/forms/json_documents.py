"""JSON: a list of paths, flat records that are a table's rows, records that cite their children, or a nested tree."""

import json
import re
from dataclasses import replace
from typing import Any

from hexembed.io.source import Source
from hexembed.io.wording import setting, shown
from hexembed.taxonomies.form import Form, GraphFile, Parsed, file_of_cells
from hexembed.taxonomies.forms.edges import read_rows
from hexembed.taxonomies.forms.json_trees import CHILDREN_KEYS, fields_of, name_of, read_tree, too_deep
from hexembed.taxonomies.forms.paths import are_paths, path_column, read_paths
from hexembed.taxonomies.forms.table import read_table
from hexembed.taxonomies.header import Table
from hexembed.taxonomies.label_paths import draft_of_paths, renamed
from hexembed.taxonomies.roles import Role, role_of, words_of
from hexembed.taxonomies.tables.codes import code_column
from hexembed.taxonomies.tables.levels import numbered_levels, worded_levels
from hexmodel.errors import did_you_mean
from hexmodel.graph.hex_format import GraphDraft
from hexmodel.graph.paths import ARROW

#: Keys that wrap a taxonomy and are no label.
_WRAPPERS = {"categories", "taxonomy", "hierarchy", "ontology", "labels", "classes", "paths"}
#: These may be labels too, so they wrap only records, and only if the other keys hold plain values.
_RECORD_WRAPPERS = {"data", "items", "results", "records", "rows", "nodes", "edges", "tree", "terms", "topics", "tags"}


def _claims(file: GraphFile) -> bool:
    return bool(re.match(r'\s*(\{\s*["}]|\[\s*["{\[\]])', file.source.text))


def _read(file: GraphFile) -> Parsed:
    document, keys = _unwrapped(_by_rows(_document(file.source)))
    parsed = _read_value(file, document)
    draft = replace(  # The readers of rows count items, which are not the file's lines.
        parsed.draft,
        source=file.source.name,
        labels=dict.fromkeys(parsed.draft.labels, 0),
        implies=dict.fromkeys(parsed.draft.implies, 0),
    )
    return parsed._replace(draft=draft, how=f"JSON{''.join(f' under {key!r}' for key in keys)}: {parsed.how}")


def _read_value(file: GraphFile, value: Any) -> Parsed:
    if _is_list_of(value, str) and (file.options.graph_format == "paths" or are_paths(value)):
        return read_paths(_as_rows(file, []), dict(enumerate(map(str.strip, value), start=1)))
    if isinstance(value, list) and any(isinstance(item, list) for item in value):
        return _read_lists(file, value)
    records = _records(value)
    if key := _key_of_cited_children(records):
        return _read_cited_children(file, records, key)
    if records and not any(map(_nests, records)):
        rows, table = _as_table(file, records)
        if not isinstance(value, list) or _holds_rules(rows, table):
            return read_table(rows, table)
    return read_tree(file, value)


def _document(source: Source) -> Any:
    """Parse JSON, or JSON Lines as a list. Numbers stay as they are written, since they can only be names."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, object_pairs_hook=_merged)
    lines = [content for _, content in source.statements()]
    is_by_line = len(lines) > 1 and all(content[0] + content[-1] == "{}" for content in lines)
    text = "[" + re.sub(r"}(?= *\n\s*{)", "},", source.text) + "]" if is_by_line else source.text
    try:
        return decoder.decode(text)
    except json.JSONDecodeError as error:
        raise source.error(f"This is not valid JSON: {error.msg}. Correct it there.", error.lineno) from None
    except RecursionError:
        raise too_deep(source) from None


def _merged(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Keep both values of a repeated key, where `json` would keep the last."""
    merged: dict[str, Any] = {}
    for key, value in pairs:
        merged[key] = [merged[key], value] if key in merged else value
    return merged


def _by_rows(document: Any) -> Any:
    """Turn a table that is saved by columns, or split into its header and rows, into records, as pandas has them."""
    if not isinstance(document, dict):
        return document
    if _is_list_of(names := document.get("columns"), str) and _is_list_of(document.get("data"), list):
        return [dict(zip(names or (), row, strict=False)) for row in document["data"]]
    roles = set(map(role_of, document))
    if Role.PARENT not in roles or roles.isdisjoint((Role.ID, Role.NAME, Role.KIND, Role.CHILD)):
        return document
    columns = [dict(enumerate(cells)) if isinstance(cells, list) else cells for cells in document.values()]
    if not _is_list_of(columns, dict) or len(set(map(tuple, columns))) > 1 or not columns[0]:
        return document
    return [{name: cells[row] for name, cells in zip(document, columns, strict=True)} for row in columns[0]]


def _unwrapped(document: Any) -> tuple[Any, list[str]]:
    """Look into ``{"version": 2, "categories": [...]}``, and return the keys that were passed."""
    if not isinstance(document, dict) or any(key in fields_of(document) for key in CHILDREN_KEYS):
        return document, []
    nested = {key: value for key, value in document.items() if isinstance(value, list | dict)}
    for key, value in nested.items():
        is_alone = len(nested) == 1
        holds_records = _is_list_of(value, dict) or (isinstance(value, dict) and bool(name_of(value)))
        inner, keys = _unwrapped(value) if is_alone and key.lower() in _RECORD_WRAPPERS else (value, [])
        word = words_of(key).rpartition(" ")[2] if is_alone and holds_records else key.lower()
        if word in _WRAPPERS and value and (is_alone or holds_records):
            return value, [key]
        is_table = _is_list_of(value, dict) and all(_cites_parent(record) for record in value[1:] or [{}])
        if is_alone and (is_table or (key.lower() in _RECORD_WRAPPERS and (holds_records or keys))):
            return inner, [key, *keys]
    return document, []


def _cites_parent(record: dict[str, Any]) -> bool:
    return _has_plain_field(record) and any(role_of(key) is Role.PARENT for key in record)


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)


def _read_lists(file: GraphFile, lists: list[Any]) -> Parsed:
    """Lists of steps are paths if some are not pairs, and none starts with another's later step."""
    if not all(_is_list_of(item, str) and all(map(str.strip, item)) for item in lists):
        raise file.source.error("A list of lists must hold names only. Correct it.")
    paths = [tuple(map(str.strip, item)) for item in lists]
    if file.options.graph_format == "edges":
        return read_rows(file, dict(enumerate(map(list, paths), start=1)), file.options.order)
    is_chained = not {steps[0] for steps in paths}.isdisjoint(step for steps in paths for step in steps[1:])
    if file.options.graph_format not in ("paths", "levels") and (is_chained or max(map(len, paths)) == 2):
        choice = f"{setting('graph_format', 'edges')} or {setting('graph_format', 'paths')}"
        raise file.source.error(f"A list of lists could hold edges or paths. Say which with {choice}.")
    return Parsed(draft_of_paths(file.source.name, dict.fromkeys(paths, 0), ARROW, file.options.root), "lists of steps")


def _records(value: Any) -> list[dict[str, Any]]:
    """The records of a list, or those of an object that is keyed by their ids."""
    if isinstance(value, dict) and _is_list_of(list(value.values()), dict):
        records = [{"id": key} | record for key, record in value.items()]
        cites_ids = _key_of_cited_children(records) is not None
        has_children = any(fields_of(record).get(key) for record in records for key in CHILDREN_KEYS)
        return records if cites_ids or (any(map(_has_plain_field, value.values())) and not has_children) else []
    return value if _is_list_of(value, dict) and any(map(_has_plain_field, value)) else []


def _has_plain_field(record: dict[str, Any]) -> bool:
    return any(isinstance(field, str) or key in ("parents", "parent_ids") for key, field in record.items())


def _nests(record: dict[str, Any]) -> bool:
    """Whether a record holds others."""
    return any(
        _is_list_of(field, dict) or (key in CHILDREN_KEYS and isinstance(field, dict) and bool(field))
        for key, field in fields_of(record).items()
    )


def _key_of_cited_children(records: list[dict[str, Any]]) -> str | None:
    """The key under which records list their children by id, as AudioSet's ``child_ids``."""
    ids = {record["id"] for record in map(fields_of, records) if isinstance(record.get("id"), str)}
    for key in dict.fromkeys(key for record in records for key in fields_of(record)):
        lists = [field for record in records if (field := fields_of(record).get(key))]
        is_citing = bool(lists) and all(_is_list_of(cited, str) and not ids.isdisjoint(cited) for cited in lists)
        if key.replace("_", "") in ("childids", "childrenids") or (key in CHILDREN_KEYS and is_citing):
            return key
    return None


def _read_cited_children(file: GraphFile, records: list[dict[str, Any]], key: str) -> Parsed:
    draft = GraphDraft(file.source.name)
    records = list(map(fields_of, records))
    ids = [record.get("id") for record in records]
    if not all(isinstance(name, str) and name.strip() for name in ids):
        raise draft.error(f"A record beside those with {key!r} has no 'id'. Give it one.")
    draft.add(record["id"].strip() for record in records)
    for record in records:
        children = record.get(key) or []
        for child in map(str, children if isinstance(children, list) else [children]):
            if child.strip() not in draft.labels:
                hint = did_you_mean(child, draft.labels)
                raise draft.error(f"The child {shown(child)} of {record['id']!r} has no record{hint}. Add one.")
            draft.imply(child.strip(), record["id"].strip())
    how = f"records that list their children in {key!r}"
    name_key = file.options.columns.get("name_column", "name").lower()
    names = {record["id"].strip(): name for record in records if isinstance(name := record.get(name_key), str)}
    if file.options.name_column is None:
        return Parsed(draft, how, names)
    if not names:
        raise draft.error(f"No record has the key {name_key!r}. Correct it.")
    return Parsed(renamed(draft, names, file.options.root), f"{how}, named by {name_key!r}")


def _as_rows(file: GraphFile, cells: list[list[str]]) -> GraphFile:
    return file_of_cells(f"{file.source.name} (at one item a line)", cells, file.options)


def _as_table(file: GraphFile, records: list[dict[str, Any]]) -> tuple[GraphFile, Table]:
    keys = list(dict.fromkeys(key for record in records for key in record))
    cells = [[_cell(key, record.get(key)) for key in keys] for record in records]
    rows = _as_rows(file, cells)
    assert rows.sheet is not None
    return rows, Table(rows.sheet, [key.strip() for key in keys], 0)


def _cell(key: str, field: Any) -> str:
    if isinstance(field, dict):
        return _cell(key, fields_of(field).get("id") or field.get("$oid") or name_of(field))
    if isinstance(field, list):
        return (ARROW if role_of(key) is Role.PATH else "|").join(item for item in field if isinstance(item, str))
    return field.strip() if isinstance(field, str) else ""


def _holds_rules(rows: GraphFile, table: Table) -> bool:
    """Records without a parent, a path or levels are the top of a tree, which may be all there is."""
    if any(words_of(name) in CHILDREN_KEYS and any(table.cells(k)) for k, name in enumerate(table.names)):
        return bool(table.having(Role.PARENT))
    found = table.having(Role.PARENT, Role.END) or numbered_levels(table) or worded_levels(table)
    return bool(found or path_column(table) or code_column(rows, table) or rows.options.parent_column is not None)


JSON = Form("json", "JSON", _claims, _read)
