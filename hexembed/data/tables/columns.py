"""Split a table into labels, features and groups."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hexembed.data.labels import RowLabels
from hexembed.data.request import Contents, Request, Unlabelled
from hexembed.data.tables.feature_columns import features_as_trained, own_features
from hexembed.data.tables.labels.choice import LABEL_HEADERS, label_columns
from hexembed.data.tables.labels.forms import read_labels
from hexembed.data.tables.notes import warn_of_notes
from hexembed.data.tables.row_ids import joined_by_id, warn_if_long
from hexembed.data.tables.table import Table, empty_rows, linked
from hexembed.io.chunks import Chunks
from hexembed.io.wording import option
from hexmodel.arrays import Ints
from hexmodel.errors import counted

#: The fields of a schema that the features fix.
_OF_FEATURES = ("width", "features", "kinds", "categories", "index_base")


def read_table(table: Table, request: Request) -> Contents:
    """Split a table into features, labels and groups."""
    table = _spread(request, table)
    labels = label_columns(table, request)
    has_labels = bool(labels) and not request.skip_labels
    if not has_labels:
        table = _with_empty_rows(table)
    group = _column(table, request.group, "group")
    row_id = _column(table, request.row_id, "row_id")
    if request.schema.features:
        X = features_as_trained(table, request.schema)
        schema = request.schema
    else:
        X, schema = own_features(table, request, labels, group + row_id)
    groups = _group_numbers(table.cells(group[0])) if group else None
    if not has_labels:
        warn_of_notes(table)
        return Contents(X, RowLabels.absent(table.lines), schema, groups)
    rows, found = read_labels(table, labels, request)
    warn_of_notes(table, [line for line, true in zip(rows.lines, rows.true, strict=True) if not true])
    schema = replace(found, **{name: getattr(schema, name) for name in _OF_FEATURES})
    if row_id:
        return joined_by_id(table, Contents(X, rows, schema, groups), row_id[0])
    warn_if_long(table, rows, schema)
    return Contents(X, rows, schema, groups)


def unlabelled_chunks(tables: Chunks[Table], request: Request) -> Chunks[Unlabelled]:
    """Return the features of a table to predict. Where training recorded no columns, its first chunk fixes them."""
    file = linked(linked(tables.map(partial(_spread, request))).map(_with_empty_rows))
    schema = request.schema
    if not schema.features:
        first = next(iter(file))
        _, schema = own_features(first, request, label_columns(first, request), [])

    def read() -> Iterator[Unlabelled]:
        for table in file:
            X = features_as_trained(table, schema)
            kept = table.select(request.keep, "Correct --keep.")
            yield Unlabelled(X, {table.names[k]: table.cells(k) for k in kept})
        table.once(warn_of_notes, partial(warn_of_notes, table))

    return Chunks(read)


def _spread(request: Request, table: Table) -> Table:
    return table.with_vectors_spread(but=(*request.labels, *request.schema.label_columns, *LABEL_HEADERS))


def _with_empty_rows(table: Table) -> Table:
    """Give each empty record a row, so that answers line up with the file."""
    if not table.empty:
        return table
    n_empty = counted(table.survey(empty_rows), "row")
    message = f"This row is empty ({n_empty} in all), and is kept so that answers line up."
    table.once(empty_rows, partial(table.source.warn, f"{message} Remove it if it is only spacing.", table.empty[0]))
    return table.with_rows(sorted([*table.lines, *table.empty]))


def _column(table: Table, name: str | None, of_option: str) -> list[int]:
    return table.select([name], f"Correct {option(of_option)}.")[:1] if name else []


def _group_numbers(cells: Sequence[str]) -> Ints:
    """Number the distinct cells. A row with an empty cell is a group of its own."""
    numbers: dict[str | int, int] = {}
    keys = (row if cell in ("", "?") else cell for row, cell in enumerate(cells))
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.int64)
