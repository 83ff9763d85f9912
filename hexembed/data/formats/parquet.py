"""Parquet, through PyArrow and pandas."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hexembed.data.formats.records import columns_of_frame, parse_frame
from hexembed.data.formats.shapes import examples_of
from hexembed.data.tables.table import Table
from hexembed.io import chunks, limits
from hexembed.io.chunks import Chunks
from hexembed.io.content import BLOCK, Content
from hexembed.io.source import RowSource, Source
from hexmodel.errors import InputError

_MARK = b"PAR1"


def is_parquet(content: Content) -> bool:
    """Whether a file starts as Parquet does, and ends or is named so."""
    is_named = Source(content.name).suffix == ".parquet"
    return content.head(len(_MARK)) == _MARK and (is_named or content.tail(len(_MARK)) == _MARK)


def parse_parquet(content: Content) -> Chunks[Table]:
    """Read the rows."""
    source = RowSource(content.name)
    with _explained(source):
        file = _opened(content)
        if content.is_streamed and file.metadata.num_rows:
            return _in_chunks(source, content)
        if file.metadata.num_rows * file.metadata.num_columns <= limits.MAX_CELLS:
            return Chunks.held([parse_frame(source, _as_frame(file.read()), "Parquet")])
    raise source.error(f"It holds more than the limit of {limits.MAX_CELLS:,} cells. Use fewer rows.")


def _in_chunks(source: Source, content: Content) -> Chunks[Table]:
    frames = Chunks(lambda: _frames(source, content))
    examples = examples_of(columns_of_frame(frame) for _, frame in frames)
    return frames.map(lambda chunk: parse_frame(source, chunk[1], "Parquet", first_row=chunk[0], examples=examples))


def _frames(source: Source, content: Content) -> Iterator[tuple[int, Any]]:
    """Yield each chunk, with the number of its first row."""
    import pandas as pd

    with _explained(source):
        file = _opened(content)
        n_rows = file.metadata.num_rows
        n_bytes = sum(file.metadata.row_group(k).total_byte_size for k in range(file.num_row_groups))
        size = max(1, min(chunks.ROWS, chunks.CHARACTERS * n_rows // max(1, n_bytes)))
        # pandas stores an index of consecutive numbers as its two ends, which PyArrow applies only to a whole table.
        indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
        span = next((index for index in indexes if isinstance(index, dict)), None)
        index = span and pd.RangeIndex(span["start"], span["stop"], span["step"], name=span["name"])
        start = 0
        for batch in file.iter_batches(size, use_threads=False):
            frame = _as_frame(batch)
            if index is not None and len(index) == n_rows:
                frame.index = index[start : start + len(frame)]
            if len(frame):
                yield start + 1, frame
            start += len(frame)


def _opened(content: Content) -> Any:
    import pyarrow.parquet

    return pyarrow.parquet.ParquetFile(content.reader(), buffer_size=BLOCK, pre_buffer=False)


def _as_frame(table: Any) -> Any:
    """A gap would otherwise turn long ids into rounded floats."""
    return table.to_pandas(integer_object_nulls=True, use_threads=False)


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    try:
        import pyarrow.parquet
    except ImportError:
        message = "Reading Parquet needs an extra: pip install 'hexembed[tables]'."
        raise source.error(f"{message} Or save it as CSV.") from None
    try:
        yield
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise source.error(f"Cannot read it as Parquet ({error}). Write or fetch the file again.") from None
