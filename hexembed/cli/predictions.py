"""Predictions as lines of CSV or JSON."""

import csv
import io
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from gzip import GzipFile
from typing import Any, BinaryIO

import numpy as np

from hexembed.cli.reading import rows_of
from hexembed.data.dataset import Dataset
from hexembed.io.output import replacing
from hexmodel.text import visible_lines

#: Rows times labels that are scored at once.
BATCH = 2**20

_NUMBER = re.compile(r"[+-]?[0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?")
#: How a cell starts that a spreadsheet would run.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")

Record = dict[str, Any]


def records(model: Any, data: Dataset, kept: dict[str, Sequence[str]], probabilities: bool) -> Iterator[Record]:
    """Yield for each row its number, the kept cells, the predicted names and perhaps the probabilities."""
    names = list(map(str, data.graph.labels))
    step = max(1, BATCH // len(data.graph))
    for rows in np.split(np.arange(len(data.Y)), range(step, len(data.Y), step)):
        X = rows_of(data, rows).X
        labels = data.graph.decode(model.predict(X))
        P = model.predict_proba(X) if probabilities else None
        for k, row in enumerate(rows.tolist()):
            record: Record = {"row": row + 1}
            if kept:
                record["kept"] = {name: cells[row] for name, cells in kept.items()}
            record["predicted"] = labels[k]
            if P is not None:
                record["probabilities"] = dict(zip(names, P[k].tolist(), strict=True))
            yield record


def json_lines(records: Iterable[Record]) -> Iterator[str]:
    """One object a line. Characters outside ASCII are escaped, so that no name can break a line."""
    return (json.dumps(record, allow_nan=False) + "\n" for record in records)


def csv_lines(records: Iterable[Record], delimiter: str = ",") -> Iterator[str]:
    """A header, and then a line for each record."""
    for record in records:
        kept = record.get("kept", {})
        probabilities = record.get("probabilities", {})
        if record["row"] == 1:
            header = ["row", *map(as_text, kept), "predicted", *(f"p({name})" for name in probabilities)]
            yield _line(_distinct(header), delimiter)
        cells = (cell if _NUMBER.fullmatch(cell) else as_text(cell) for cell in kept.values())
        predicted = as_text(_listed(record["predicted"]))
        yield _line([record["row"], *cells, predicted, *probabilities.values()], delimiter)


def as_text(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would take for a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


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
    return "|".join(names) if plain else json.dumps(names, ensure_ascii=False)


def _distinct(header: list[str]) -> list[str]:
    """Put underscores after each name that is already taken."""
    names: dict[str, None] = {}
    for name in header:
        while name in names:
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
