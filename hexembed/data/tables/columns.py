"""Split a table into labels, features and groups."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hexembed.data.labels import RowLabels
from hexembed.data.request import Contents, Request
from hexembed.data.tables.feature_columns import features_as_trained, own_features
from hexembed.data.tables.label_columns import read_labels
from hexembed.data.tables.numbers import decimal_marks
from hexembed.data.tables.row_ids import joined_by_id, warn_if_long
from hexembed.data.tables.table import Table, folded, no_header_advice
from hexembed.io.wording import option, shown
from hexmodel.arrays import Ints
from hexmodel.errors import counted

#: Headers that need not be named to be read as the labels.
LABEL_HEADERS = ("labels", "label")
#: The fields of a schema that the features fix.
_OF_FEATURES = ("width", "features", "kinds", "categories", "index_base")


def read_table(table: Table, request: Request) -> Contents:
    """Split a table into features, labels and groups."""
    labels = _label_columns(table, request)
    has_labels = bool(labels) and not request.skip_labels
    if not has_labels:
        table = with_empty_rows(table)
    group = _column(table, request.group, "group")
    row_id = _column(table, request.row_id, "row_id")
    if request.schema.features:
        X = features_as_trained(table, request.schema)
        schema = request.schema
    else:
        X, schema = own_features(table, request, labels, group + row_id)
    groups = _group_numbers(table.cells(group[0])) if group else None
    if not has_labels:
        kept = {table.names[k]: table.cells(k) for k in table.select(request.keep, "Correct --keep.")}
        return Contents(X, RowLabels.absent(table.lines), schema, groups, kept)
    rows, found = read_labels(table, labels, request)
    _warn_of_notes(table, rows)
    schema = replace(found, **{name: getattr(schema, name) for name in _OF_FEATURES})
    if row_id:
        return joined_by_id(table, Contents(X, rows, schema, groups), row_id[0])
    warn_if_long(table, rows, schema)
    return Contents(X, rows, schema, groups)


def with_empty_rows(table: Table) -> Table:
    """Give each empty record a row, so that answers line up with the file."""
    if not table.empty:
        return table
    message = f"This row is empty ({counted(len(table.empty), 'row')} in all), and is kept so that answers line up."
    table.source.warn(f"{message} Remove it if it is only spacing.", table.empty[0])
    return table.with_rows(sorted([*table.lines, *table.empty]))


def _column(table: Table, name: str | None, of_option: str) -> list[int]:
    return table.select([name], f"Correct {option(of_option)}.")[:1] if name else []


def _warn_of_notes(table: Table, labels: RowLabels) -> None:
    """Point out a row of units under a spreadsheet's header, or of totals at its foot."""
    bare = [line for line, true in zip(labels.lines, labels.true, strict=True) if true == []]
    if table.header and len(table.lines) > 3 and bare in (table.lines[:1], table.lines[-1:]):
        table.source.warn("Only this row has no label. If it holds units, totals or a note, remove it.", bare[0])


def _label_columns(table: Table, request: Request) -> list[int]:
    if request.labels:
        return table.select(request.labels, f"Correct {option('labels')}.")
    if request.skip_labels and request.schema.features:
        return []
    trained = request.schema.label_columns
    if any(table.find(name) is not None for name in trained):
        return table.require(trained, "The training file had it: give all label columns or none.")
    if len(table.hierarchies) > 1:
        names = " and ".join(repr(table.names[column]) for column in table.hierarchies)
        raise table.source.error(f"{names} are all hierarchical. Choose one with {option('labels')}.")
    is_numbered = any(table.find(name) is not None for name in LABEL_HEADERS)
    if request.label_names and (not is_numbered or all(table.find(name) is not None for name in request.label_names)):
        return table.require(request.label_names, f"Correct {option('label_names')}.")
    columns = list(table.hierarchies) or table.label_columns or _columns_named_for_labels(table, request)
    if not columns and not request.follows:
        raise table.source.error(
            f"It is not clear which columns hold the labels. Name them with {option('labels')}, or give "
            f"Mulan's XML file as {option('graph')}. The columns are {table.listing()}.{table.doubt()}",
            table.header,
        )
    return columns


def _columns_named_for_labels(table: Table, request: Request) -> list[int]:
    """The column headed "labels", or else those that bear the names of the graph's labels."""
    features = {table.find(name) for name in (*request.schema.features, *request.text, *request.features)}
    headed, named = (
        [k for k in dict.fromkeys(map(table.find, names)) if k is not None and k not in features]
        for names in (LABEL_HEADERS, request.known_labels())
    )
    known = set(map(folded, request.known_labels()))
    for column in named if table.header else ():
        if not headed and any(folded(cell) in known and not decimal_marks(cell) for cell in table.cells(column)):
            message = f"{shown(table.names[column])} is a label, as are cells under it, so this looks like a row."
            raise table.source.error(message + no_header_advice(), table.header)
    if not headed or headed[0] in named:
        return named
    # Among the words of a bag there may be "label". Its counts are then no names, and every label has a column.
    cells = set(table.cells(headed[0])) - {"", "?"}
    is_word = len(named) == len(known) > 0 and all(map(decimal_marks, cells)) and known.isdisjoint(cells)
    return named if is_word else headed[:1]


def _group_numbers(cells: Sequence[str]) -> Ints:
    """Number the distinct cells. A row with an empty cell is a group of its own."""
    numbers: dict[str | int, int] = {}
    keys = (row if cell in ("", "?") else cell for row, cell in enumerate(cells))
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.int64)
