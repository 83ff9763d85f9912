"""Tables whose values have types: JSON's records, a DataFrame, Parquet, and fastText's labelled lines."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, count, islice, pairwise
from typing import Any, TypeAlias

import numpy as np

from hexembed.data.schema import CATEGORY, TEXT
from hexembed.io import limits
from hexembed.io import table as tables
from hexembed.io.source import BLOCK, Source
from hexembed.io.table import Chunks, Table, as_cell, in_chunks
from hexembed.io.wording import shown
from hexmodel.errors import InputError

_Columns: TypeAlias = list[tuple[str, Any]]

_GAP = re.compile(r"[\s,]*+")
_REMEDY = 'Write one object for each row, as in {"text": "...", "labels": ["a", "b"]}.'
FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


def read_json_lines(source: Source) -> Chunks[Table]:
    """Read the objects, however they are spread over the lines. Where several share a line, messages count rows."""
    chunks = in_chunks(source, lambda: _records(source))
    first = list(islice(chain.from_iterable(chunks), 2))
    if not first or (len(first) == 1 and _is_whole_table(first[0][2])):
        raise source.error(f"This JSON is not a series of rows. {_REMEDY}")
    by_row = any(one[0] == other[0] for one, other in pairwise(chain.from_iterable(chunks)))

    def columns(chunk: list[Any]) -> tuple[list[int], _Columns]:
        keys = dict.fromkeys(key for _, _, record, _ in chunk for key in record)
        if len(keys) * len(chunk) > limits.MAX_CELLS:
            raise source.error(f"Its records and keys make more than {limits.MAX_CELLS:,} cells. Use fewer of either.")
        lines = [row if by_row else line for line, _, _, row in chunk]
        return lines, [flat for key in keys for flat in _flattened(source, key, [row[2].get(key) for row in chunk])]

    return _aligned(replace(source, unit="row") if by_row else source, "JSON Lines", chunks.map(columns))


def _records(source: Source) -> Iterator[tuple[int, str, dict[str, Any], int]]:
    """Yield the line, text, values and number of each record. A row that is a list of records is called items."""
    # A list round all the rows is passed over. One that ends on its first line, with another under it, is a row.
    is_listed = re.match(r"\[\s*[{\[\]]", source.opening) and not re.match(r"\[\s*\{.*\]\s*\n\s*\[", source.opening)
    blocks = source.blocks(whole_lines=False)
    decoder = json.JSONDecoder(object_pairs_hook=_object)
    text = ""
    while not text.strip():
        text += next(blocks)
    text = text.replace("[", " ", 1) if is_listed else text
    line = row = 1
    start = end = 0
    while True:
        following = _GAP.match(text, end).end()  # type: ignore[union-attr]
        line, start = line + text.count("\n", start, following), following
        try:
            values, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            # No string or word goes past a line break, so the text to come cannot mend a fault before one.
            may_go_on = isinstance(error, json.JSONDecodeError) and not text[error.pos :].strip().count("\n")
            if may_go_on and (more := "".join(islice(blocks, 1 + (len(text) - start) // BLOCK))):
                source.check_row_length(len(text) - start, line)
                text, start, end = text[start:] + more, 0, 0
                continue
            if text[start:].strip() == ("]" if is_listed else ""):
                return
            cause = getattr(error, "msg", error) if text[start:] else "the list does not end"
            raise source.error(f"This is not valid JSON ({cause}). {_REMEDY}", line) from None
        values = {"items": values} if _are_records(values) else values
        if not isinstance(values, dict):
            raise source.error(f"Expected an object, found {shown(text[start:end])}. {_REMEDY}", line)
        yield line, text[start:end], values, row
        row += 1


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        raise ValueError(f"the key {shown(Counter(key for key, _ in pairs).most_common(1)[0][0])} comes twice")
    return record


def _are_records(value: Any) -> bool:
    return isinstance(value, list | np.ndarray) and len(value) > 0 and all(isinstance(item, Mapping) for item in value)


def _is_whole_table(record: dict[str, Any]) -> bool:
    """Whether an object holds columns, or wraps a list of rows, and so is no row itself."""
    wraps_rows = any(_are_records(value) and len(value) > 1 and "score" not in value[0] for value in record.values())
    holds_columns = len(record) > 1 and all(isinstance(value, list | dict) for value in record.values())
    return (holds_columns and "scores" not in record) or (wraps_rows and len(record) < 3)


def _flattened(source: Source, name: str, values: Any) -> _Columns:
    """A column for each key of the objects in a column, named as in ``kept.id``. A list of objects gives lists."""
    if name.count(".") > limits.MAX_DEPTH:
        raise source.error(f"The JSON is nested too deeply. {_REMEDY}")
    if isinstance(values, np.ndarray) or not any(isinstance(value, Mapping) or _are_records(value) for value in values):
        return [(as_cell(name), values)]
    objects = [_by_key(value) if _are_records(value) else value for value in values]
    columns = [(as_cell(name), [None if isinstance(value, Mapping) else value for value in objects])]
    objects = [value if isinstance(value, Mapping) else {} for value in objects]
    for key in dict.fromkeys(key for value in objects for key in value):
        columns += _flattened(source, f"{name}.{key}", [value.get(key) for value in objects])
    return columns


def _by_key(records: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    return {key: [record.get(key) for record in records] for key in records[0]}


def _aligned(source: Source, form: str, chunks: Iterable[tuple[Sequence[int], _Columns]]) -> Chunks[Table]:
    """Give every chunk the columns of the whole file. A column of objects gives way to those of their keys."""
    chunks = chunks if source.is_streamed else list(chunks)
    is_filled: dict[tuple[str, int], bool] = {}
    for _, columns in chunks:
        for key, values in _by_name(columns).items():
            is_filled[key] = is_filled.get(key) or any(value is not None and as_cell(value) != "[]" for value in values)
    owners = {name[:dot] for name, _ in is_filled for dot, sign in enumerate(name) if sign == "."}
    keys = [key for key, filled in is_filled.items() if filled or key[0] not in owners]
    if source.is_streamed:  # An object's keys stay together, also those that a later chunk brings.
        place = {name: k for k, (name, _) in enumerate(is_filled)}
        keys.sort(key=lambda key: place.get(key[0].partition(".")[0], place[key[0]]))

    def table(lines: Sequence[int], columns: _Columns) -> Table:
        found = _by_name(columns)
        values = [found.get(key, [None] * len(lines)) for key in keys]
        return Table(source, form, [name for name, _ in keys], lines, values)

    return Chunks(lambda: (table(*chunk) for chunk in chunks))


def _by_name(columns: _Columns) -> dict[tuple[str, int], Any]:
    """The columns by their names, and by how many before them have the same."""
    found: dict[tuple[str, int], Any] = {}
    for name, values in columns:
        found[next((name, k) for k in count() if (name, k) not in found)] = values
    return found


def with_vectors_spread(table: Table, but: Collection[str], trained: Sequence[str]) -> Table:
    """Give each entry of equally long lists of numbers a column, such as ``mean.0``. A missing list is all NaN."""
    if table.delimiter or table.is_declared:
        return table
    whole = {column for pattern in but for column in table.matching(pattern)}
    widths = Counter(name.rpartition(".")[0] for name in trained if name.rpartition(".")[2].isdecimal())
    parts: list[tuple[int, str, Any]] = []
    for k, (name, values) in enumerate(zip(table.names, table.values, strict=True)):
        matrix = None if k in whole or (trained and not widths[name]) else _vectors(table, k, widths[name])
        parts += [(k, name, values)] if matrix is None else [(-1, f"{name}.{j}", v) for j, v in enumerate(matrix.T)]
    moved = {k: place for place, (k, _, _) in enumerate(parts)}
    return replace(
        table,
        names=[name for _, name, _ in parts],
        values=[values for _, _, values in parts],
        kinds={moved[k]: kind for k, kind in table.kinds.items()},
        categories={moved[k]: known for k, known in table.categories.items()},
        identifiers={moved[k] for k in table.identifiers if k in moved},
    )


def _vectors(table: Table, column: int, width: int) -> Any:
    """The column's lists as a matrix. If training had no `width` for them, None unless they all fit one."""
    values = table.values[column]
    rows = [] if isinstance(values, np.ndarray) else [row for row, value in enumerate(values) if value is not None]
    if column in table.kinds or not (width or (rows and isinstance(values[rows[0]], list | tuple | np.ndarray))):
        return None
    matrix = np.full((len(values), width or len(values[rows[0]])), np.nan)
    for row in rows:
        try:
            vector = np.asarray(values[row])
        except ValueError:  # It holds lists of different lengths.
            vector = np.array("")
        if vector.shape != matrix.shape[1:] or vector.dtype.kind not in "iuf" or not vector.size:
            if not width:
                return None
            message = f"Expected a list of {width:,} numbers in {table.names[column]!r}, as in training. Correct it."
            raise table.source.error(message, table.lines[row])
        matrix[row] = vector
    return matrix


def read_frame(source: Source, frames: Iterable[Any], form: str) -> Chunks[Table]:
    """Read DataFrames as one table. An index with a name is a column too, but no feature unless it is named as one."""
    first = next(iter(frames), None)
    if first is None or not len(first):
        raise source.error("There are no rows. Check where the table came from.")
    index = [name for name in first.index.names if name is not None and name not in first.columns]

    def columns() -> Iterator[tuple[range, _Columns]]:
        start = 1
        for frame in frames:
            series = [*frame.items(), *((name, frame.index.get_level_values(name).to_series()) for name in index)]
            flat = [part for name, cells in series for part in _flattened(source, str(name), _values(cells))]
            yield range(start, start + len(frame)), flat
            start += len(frame)

    def declared(table: Table) -> Table:
        for name, cells in first.items():
            if cells.dtype == "category":
                column = table.names.index(as_cell(str(name)))
                table.kinds[column] = CATEGORY
                table.categories[column] = list(dict.fromkeys(filter(None, map(as_cell, cells.cat.categories))))
        table.identifiers = set(range(len(table.names) - len(index), len(table.names)))
        return table

    return _aligned(source, form, Chunks(columns)).map(declared)


def _values(cells: Any) -> Any:
    """A Series as an array if it is one of numbers, and otherwise as a list with None for what is missing."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iuf":
        return cells.to_numpy()
    return [None if missing else value for value, missing in zip(cells, cells.isna().tolist(), strict=True)]


def read_parquet(file: Source) -> Chunks[Table]:
    """Read Parquet through PyArrow."""
    source = replace(file, unit="row")

    def frames() -> Iterator[Any]:
        import pandas as pd

        with _arrow(source) as parquet:
            opened = parquet.ParquetFile(source.open(), buffer_size=BLOCK, pre_buffer=False)
            size = n_rows = opened.metadata.num_rows
            if source.is_streamed:
                n_bytes = sum(opened.metadata.row_group(k).total_byte_size for k in range(opened.num_row_groups))
                size = min(tables.ROWS, tables.CHARACTERS * n_rows // max(1, n_bytes))
            elif n_rows * opened.metadata.num_columns > limits.MAX_CELLS:
                raise source.error(f"It holds more than the limit of {limits.MAX_CELLS:,} cells. Use fewer rows.")
            # pandas stores an index of consecutive numbers as its ends, which PyArrow applies only to a whole table.
            indexes = (opened.schema_arrow.pandas_metadata or {}).get("index_columns", ())
            spans = [
                pd.RangeIndex(i["start"], i["stop"], i["step"], name=i["name"]) for i in indexes if isinstance(i, dict)
            ]
            start = 0
            for batch in (
                opened.iter_batches(max(1, size), use_threads=False) if source.is_streamed else [opened.read()]
            ):
                frame = batch.to_pandas(integer_object_nulls=True, use_threads=False)  # A gap would round long ids.
                if spans and len(spans[0]) == n_rows:
                    frame.index = spans[0][start : start + len(frame)]
                start += len(frame)
                yield frame

    return read_frame(source, Chunks(frames) if source.is_streamed else list(frames()), "Parquet")


@contextmanager
def _arrow(source: Source) -> Iterator[Any]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise source.error(
            "Reading Parquet needs an extra: pip install 'hexembed[tables]'. Or save it as CSV."
        ) from None
    try:
        yield pyarrow.parquet
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, EOFError) as error:
        raise source.error(f"Cannot read it as Parquet ({error}). Write or fetch the file again.") from None


def read_fasttext(source: Source, text_column: str) -> Chunks[Table]:
    """Read lines such as ``__label__cat some words`` as a column of text, and one of labels if any line has one."""
    has_labels = any(map(FASTTEXT_LABEL.search, source.blocks()))
    last = max((line for line, _ in source.statements()), default=0)

    def table(chunk: list[tuple[int, str]]) -> Table:
        labels = [FASTTEXT_LABEL.findall(text) for _, text in chunk]
        for (line, _), names in zip(chunk, labels, strict=True):
            if odd := [name for name in names if "__label__" in name or name.endswith((",", ";"))]:
                raise source.error(f"Cannot read the label {shown(odd[0])}. Put only spaces round each label.", line)
        texts = [FASTTEXT_LABEL.sub("", text) for _, text in chunk]
        names, values = ([text_column, "labels"], [texts, labels]) if has_labels else ([text_column], [texts])
        empty = [row for row, (_, text) in enumerate(chunk) if not text.strip()]
        return Table(source, "fastText", names, [line for line, _ in chunk], values, empty=empty, kinds={0: TEXT})

    return in_chunks(source, lambda: islice(enumerate(source.lines(), start=1), last)).map(table)
