"""Write the predictions for a file as lines of CSV or JSON, a chunk at a time, once all of it has been checked."""

import csv
import io
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from gzip import GzipFile
from typing import Any, BinaryIO

from tqdm import tqdm

from hexembed.cli.messages import on_terminal
from hexembed.cli.options import Target
from hexembed.cli.records import Record
from hexembed.data.request import Unlabelled
from hexembed.data.scores import probability_header
from hexembed.io.words import FORMULA
from hexmodel.files import replacing
from hexmodel.text import visible_lines

_NUMBER = re.compile(r"[+-]?[0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?")


def answer(
    chunks: Iterable[Unlabelled], records_of: Callable[[Iterable[Unlabelled]], Iterator[Record]], target: Target
) -> None:
    """Write a record for each row. A fault anywhere in the file is found before any work is done or line written."""
    n_rows = 0
    with tqdm(desc="Checking", unit=" rows", leave=False, disable=not on_terminal()) as bar:
        for chunk in chunks:
            n_rows += chunk.X.shape[0]
            bar.update(chunk.X.shape[0])
    # Where the answers scroll by on the terminal, they are the progress.
    is_shown = on_terminal() and not target.is_terminal
    with tqdm(records_of(chunks), "Answering", n_rows, unit=" rows", leave=False, disable=not is_shown) as records:
        write(records, target)


def write(records: Iterable[Record], target: Target) -> None:
    """Write the records, to a file whole or not at all."""
    lines = json_lines(records) if target.as_json else csv_lines(records, target.delimiter)
    with destination(target.path, target.gzipped) as stream:
        for line in lines:
            stream.write(line.encode(errors="backslashreplace"))


def json_lines(records: Iterable[Record]) -> Iterator[str]:
    """One object a line. Characters outside ASCII are escaped, so that no name can break a line."""
    return (json.dumps(record, allow_nan=False) + "\n" for record in records)


def csv_lines(records: Iterable[Record], delimiter: str = ",") -> Iterator[str]:
    """A header, and then a line for each record."""
    for record in records:
        kept = record.get("kept", {})
        decided = _decided_cells(record)
        if record["row"] == 1:
            yield _line(["row", *_distinct(map(as_text, kept), taken={"row", *decided}), *decided], delimiter)
        cells = (cell if _NUMBER.fullmatch(cell) else as_text(cell) for cell in kept.values())
        yield _line([record["row"], *cells, *decided.values()], delimiter)


def _decided_cells(record: Record) -> dict[str, Any]:
    """The cells after the kept ones, by their headers."""
    cells: dict[str, Any] = {"predicted": _listed(record["predicted"])}
    for noun in "path", "set":
        for rank, entry in enumerate(record.get(f"top_{noun}s", ()), start=1):
            cells[f"{noun}_{rank}"] = _listed(entry["labels"])
            cells[f"{noun}_{rank}_probability"] = entry["probability"]
    if "top_features" in record:
        cells["top_features"] = _listed([entry["feature"] for entry in record["top_features"]])
    return cells | {probability_header(name): value for name, value in record.get("probabilities", {}).items()}


def as_text(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would take for a formula."""
    return f"'{cell}" if FORMULA.match(cell) else cell


class _Terminal:
    """Shows the control characters that a terminal would obey. It takes whole lines of UTF-8."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def write(self, lines: bytes) -> None:
        self._stream.write(visible_lines(lines.decode()).encode())


@contextmanager
def destination(path: str | None, gzipped: bool) -> Iterator[BinaryIO | GzipFile | _Terminal]:
    """Open a file or standard output for bytes, so that predictions are UTF-8 whatever the locale."""
    with nullcontext(sys.stdout.buffer) if path is None else replacing(path) as stream:
        if gzipped:
            with GzipFile("", "wb", fileobj=stream, mtime=0) as compressed:
                yield compressed
        else:
            yield _Terminal(stream) if stream.isatty() else stream


def _listed(labels: list[Any]) -> str:
    """Join names with bars, or write a JSON list where that would be ambiguous."""
    names = list(map(str, labels))
    plain = all(name and "|" not in name and not name.startswith("[") for name in names)
    return as_text("|".join(names) if plain else json.dumps(names, ensure_ascii=False))


def _distinct(header: Iterable[str], taken: set[str]) -> list[str]:
    """Put underscores after each name that is already taken."""
    names: dict[str, None] = {}
    for name in header:
        while name in names or name in taken:
            name += "_"
        names[name] = None
    return list(names)


def _line(cells: list[Any], delimiter: str) -> str:
    """One line of CSV."""
    # A spreadsheet that expects semicolons or tabs would otherwise start a cell, and perhaps a formula, at one.
    risky = any(isinstance(cell, str) and re.search(r"[;\t]", cell) for cell in cells)
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC if risky else csv.QUOTE_MINIMAL).writerow(cells)
    return text.getvalue().removesuffix("\r\n") + "\n"
