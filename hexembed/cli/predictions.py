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

#: Rows times labels that are scored at once.
BATCH = 2**20

Record = dict[str, Any]


def records(model: Any, data: Dataset, kept: dict[str, Sequence[str]], probabilities: bool) -> Iterator[Record]:
    """Yield for each row its number, the kept cells, the predicted names and perhaps the probabilities."""
    names, step = list(map(str, data.graph.labels)), max(1, BATCH // len(data.graph))
    for rows in np.split(np.arange(len(data.Y)), range(step, len(data.Y), step)):
        X = rows_of(data, rows).X
        labels = data.graph.decode(model.predict(X))
        chances = model.predict_proba(X) if probabilities else None
        for k, row in enumerate(rows.tolist()):
            record: Record = {"row": row + 1}
            if kept:
                record["kept"] = {name: cells[row] for name, cells in kept.items()}
            record["predicted"] = labels[k]
            if chances is not None:
                record["probabilities"] = dict(zip(names, chances[k].tolist(), strict=True))
            yield record


def json_lines(records: Iterable[Record]) -> Iterator[str]:
    """One object a line. Characters outside ASCII are escaped, so that no name can break a line."""
    return (json.dumps(record, allow_nan=False) + "\n" for record in records)


def csv_lines(records: Iterable[Record], delimiter: str = ",") -> Iterator[str]:
    """A header, and then a line for each record."""
    for record in records:
        kept, chances = record.get("kept", {}), record.get("probabilities", {})
        if record["row"] == 1:
            names = ["row", *map(as_text, kept), "predicted", *(f"p({name})" for name in chances)]
            yield _line(names, delimiter, header=True)
        cells = (cell if _NUMBER.fullmatch(cell) else as_text(cell) for cell in kept.values())
        yield _line([record["row"], *cells, as_text(_listed(record["predicted"])), *chances.values()], delimiter)


def as_text(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would take for a formula."""
    return f"'{cell}" if re.match(r"[\t\r\n]|\s*[=+\-@＝＋－＠]", cell) else cell


@contextmanager
def destination(path: str | None, gzipped: bool) -> Iterator[BinaryIO | GzipFile]:
    """Open a file or standard output for bytes, so that predictions are UTF-8 whatever the locale."""
    if path is None:
        yield sys.stdout.buffer
        return
    with replacing(path) as file, GzipFile("", "wb", fileobj=file, mtime=0) if gzipped else nullcontext(file) as stream:
        yield stream


_NUMBER = re.compile(r"[+-]?[0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?")


def _listed(labels: list[Any]) -> str:
    """Join names with bars, or write a JSON list where that would be ambiguous."""
    names = list(map(str, labels))
    plain = all(name and "|" not in name and not name.startswith("[") for name in names)
    return "|".join(names) if plain else json.dumps(names, ensure_ascii=False)


def _line(cells: list[Any], delimiter: str, *, header: bool = False) -> str:
    """One line of CSV. In a header, a name that is already taken gets underscores after it."""
    if header:
        seen: set[str] = set()
        for k, name in enumerate(cells):
            while name in seen:
                name += "_"
            seen.add(name)
            cells[k] = name
    # A spreadsheet that expects semicolons or tabs would otherwise start a cell, and perhaps a formula, at one.
    risky = any(isinstance(cell, str) and re.search(r"[;\t]", cell) for cell in cells)
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC if risky else csv.QUOTE_MINIMAL).writerow(cells)
    return text.getvalue().removesuffix("\r\n") + "\n"
