"""JSON Lines, and a JSON list of objects: one object for each row."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

from hexembed.data.formats.records import columns_of_records, table_of_records
from hexembed.data.formats.shapes import examples_of
from hexembed.data.tables.table import Table
from hexembed.io.chunks import Chunks, rows_in_chunks
from hexembed.io.source import RowSource, Source, without_ending
from hexembed.io.wording import shown

_GAP = re.compile(r"[\s,]*+")
_REMEDY = 'Write one object for each row, as in {"text": "...", "labels": ["a", "b"]}.'


class _Record(NamedTuple):
    line: int
    #: Its number among the records, from 1.
    row: int
    length: int
    values: dict[str, Any]


def is_json(source: Source) -> bool:
    """Whether the file opens with an object, or with a list of objects or lists."""
    return bool(re.match(r'\s*(\{\s*["}]|\[\s*[{\[])', source.opening))


def parse_json_lines(source: Source) -> Chunks[Table]:
    """Read the objects, however they are spread over the lines."""
    chunks = rows_in_chunks(source, lambda: _records(source), lambda record: record.length)
    first = list(islice(chain.from_iterable(chunks), 2))
    if not first or (len(first) == 1 and _is_whole_table(first[0].values)):
        raise source.error(f"This JSON is not a series of rows. {_REMEDY}")
    # Where several share a line, messages count rows.
    by_row = any(one.line == other.line for one, other in pairwise(chain.from_iterable(chunks)))
    placed = chunks.map(lambda chunk: [(record.row if by_row else record.line, record.values) for record in chunk])
    with _within_depth(source):
        examples = examples_of(columns_of_records(source, chunk) for chunk in placed) if source.is_streamed else None

    def table(records: list[tuple[int, dict[str, Any]]]) -> Table:
        with _within_depth(source):
            return table_of_records(RowSource(source.name) if by_row else source, "JSON Lines", records, examples)

    return placed.map(table)


@contextmanager
def _within_depth(source: Source) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise source.error(f"The JSON is nested too deeply. {_REMEDY}") from None


def _records(source: Source) -> Iterator[_Record]:
    blocks = _between_brackets(source)
    decoder = json.JSONDecoder(object_pairs_hook=_object)
    line = row = 1
    text = ""
    counted_to = end = 0
    with _within_depth(source):
        while True:
            start = gap.end() if (gap := _GAP.match(text, end)) else end
            line += text.count("\n", counted_to, start)
            counted_to = start
            try:
                values, end = decoder.raw_decode(text, start)
            except ValueError as error:
                # No string or word goes past a line break, so the text to come cannot mend a fault before one.
                may_go_on = isinstance(error, json.JSONDecodeError) and text.find("\n", error.pos) < 0
                if may_go_on and (more := _at_least(len(text) - start, blocks)):
                    text, counted_to, end = text[start:] + more, 0, 0
                    source.check_row_length(len(text) - len(more), line)
                    continue
                if start == len(text):
                    return
                raise source.error(
                    f"This is not valid JSON ({getattr(error, 'msg', error)}). {_REMEDY}", line
                ) from None
            if not isinstance(values, dict):
                raise source.error(f"Expected an object, found {shown(text[start:end])}. {_REMEDY}", line)
            yield _Record(line, row, end - start, values)
            row += 1


def _between_brackets(source: Source) -> Iterator[str]:
    """The text, and if it is a list of objects, without the brackets round them."""
    if not re.match(r"\[\s*[{\]]", source.opening):
        return without_ending(source.blocks())
    if not source.ends_with("]"):
        raise source.error("The JSON list does not end. Check that the file was saved in full.")
    blocks = without_ending(source.blocks(), "]")
    opening = ""
    while "[" not in opening:
        opening += next(blocks)
    return chain([opening.replace("[", " ", 1)], blocks)


def _at_least(length: int, blocks: Iterator[str]) -> str:
    """More text than so many characters, if there is that much. A long record is then not tried too often."""
    taken = []
    while length >= 0 and (block := next(blocks, None)) is not None:
        taken.append(block)
        length -= len(block)
    return "".join(taken)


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
