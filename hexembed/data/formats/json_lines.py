"""JSON Lines, and a JSON list of objects: one object for each row."""

import json
import re
from collections.abc import Iterator
from typing import Any

from hexembed.data.formats.records import RecordTable, table_of_records
from hexembed.io.source import RowSource, Source
from hexembed.io.wording import shown

_GAP = re.compile(r"[\s,]*+")
_REMEDY = 'Write one object for each row, as in {"text": "...", "labels": ["a", "b"]}.'


def is_json(source: Source) -> bool:
    """Whether the file opens with an object, or with a list of objects or lists."""
    return bool(re.match(r'\s*(\{\s*["}]|\[\s*[{\[])', source.text))


def parse_json_lines(source: Source) -> RecordTable:
    """Read the objects, however they are spread over the lines."""
    try:
        records = list(_records(source))
        if not records or (len(records) == 1 and _is_whole_table(records[0][1])):
            raise source.error(f"This JSON is not a series of rows. {_REMEDY}")
        if len(dict(records)) < len(records):  # Several share a line, so messages count rows.
            source = RowSource(source.name)
            records = [(row, record) for row, (_, record) in enumerate(records, start=1)]
        return table_of_records(source, "JSON Lines", records)
    except RecursionError:
        raise source.error(f"The JSON is nested too deeply. {_REMEDY}") from None


def _records(source: Source) -> Iterator[tuple[int, dict[str, Any]]]:
    text = source.text.rstrip()
    is_list = bool(re.match(r"\s*\[\s*[{\]]", text))
    if is_list and not text.endswith("]"):
        raise source.error("The JSON list does not end. Check that the file was saved in full.")
    if is_list:
        text = text[:-1].replace("[", " ", 1)
    decoder = json.JSONDecoder(object_pairs_hook=_object)
    line = 1
    counted_to = end = 0
    while (gap := _GAP.match(text, end)) and (start := gap.end()) < len(text):
        line += text.count("\n", counted_to, start)
        counted_to = start
        try:
            record, end = decoder.raw_decode(text, start)
        except ValueError as error:
            raise source.error(f"This is not valid JSON ({getattr(error, 'msg', error)}). {_REMEDY}", line) from None
        if not isinstance(record, dict):
            raise source.error(f"Expected an object, found {shown(text[start:end])}. {_REMEDY}", line)
        yield line, record


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key {shown(next(key for key in keys if keys.count(key) > 1))} comes twice")
    return record


def _is_whole_table(record: dict[str, Any]) -> bool:
    """Whether an object holds columns, or wraps a list of rows, and so is no row itself."""
    values = record.values()
    wraps_rows = any(isinstance(value, list) and len(value) > 1 and isinstance(value[0], dict) for value in values)
    holds_columns = bool(record) and all(isinstance(value, list | dict) for value in values)
    return holds_columns or (wraps_rows and len(record) < 3)
