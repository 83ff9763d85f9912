"""Split a table into labels, features and groups, and check that its rows are what they seem."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from hexembed.data.features import feature_reader, own_schema
from hexembed.data.label_columns import LABEL_HEADERS, label_columns, read_labels
from hexembed.data.labels import RowLabels
from hexembed.data.records import with_vectors_spread
from hexembed.data.request import Contents, Request, Unlabelled
from hexembed.data.schema import TEXT
from hexembed.data.values import marks_of, with_point
from hexembed.io.delimited import cells_of
from hexembed.io.readings import Choice, Unclear
from hexembed.io.table import Chunks, Table
from hexembed.io.wording import option, shown
from hexembed.io.words import MISSING
from hexembed.taxonomies.headers import having
from hexmodel.graph.paths import UNKNOWN

#: The fields of a schema that the features fix.
_OF_FEATURES = ("width", "features", "kinds", "categories", "index_base")
_TOTAL = re.compile(r"(?i)((grand|sub) ?)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt|合计|合計) ?:?")
_VERDICTS = {"accept", "reject", "ignore"}
#: A table with no ids may be long if this share of its lines repeats another line with another label.
_REPEATED_SHARE = 0.1


def read_table(table: Table, request: Request) -> Contents:
    """Split a table into features, labels and groups."""
    table = _spread(table, request)
    columns = label_columns(table, request)
    _refuse_numbers_as_header(table, request)
    has_labels = bool(columns) and not request.skip_labels
    table = table.filled() if has_labels else _with_empty_rows(table)
    table.texts(columns if has_labels else [])  # Asked for first, they cost no second pass.
    group, row_id = (
        table.select([name], f"Correct {option(key)}.")[:1] if name else []
        for key, name in (("group", request.group), ("row_id", request.row_id))
    )
    schema = request.schema if request.schema.features else own_schema(table, request, columns, group + row_id)
    X = feature_reader([table], schema)(table)
    groups = None
    if group:  # A row with an empty cell is a group of its own.
        numbers: dict[str | int, int] = {}
        keys = (row if cell in ("", "?") else cell for row, cell in enumerate(table.cells(group[0])))
        groups = np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.int64)
    if not has_labels:
        _warn_of_notes(table)
        return Contents(X, RowLabels.absent(table.lines), schema, table.lines, groups)
    labels, found = read_labels(table, columns, request)
    _warn_of_notes(table, labels)
    schema = replace(found, **{name: getattr(schema, name) for name in _OF_FEATURES})
    contents = Contents(X, labels, schema, table.lines, groups)
    if row_id:
        return _joined_by_id(table, contents, row_id[0])
    if not request.follows:
        _refuse_verdicts(table, labels, request)
    if request.row_id is None:
        _refuse_long(table, contents, follows=request.follows)
    return contents


def unlabelled_chunks(tables: Chunks[Table], request: Request) -> Chunks[Unlabelled]:
    """Return the features of a table to predict. Where training recorded no columns, its first chunk fixes them."""
    schema = request.schema
    if not schema.features:
        first = _spread(next(iter(tables)), request)
        _refuse_numbers_as_header(first, request)
        schema = own_schema(first, request, label_columns(first, request), [])
    tables = tables.map(lambda table: _with_empty_rows(_spread(table, replace(request, schema=schema))))
    features = feature_reader(tables, schema)

    def read() -> Iterator[Unlabelled]:
        for table in tables:
            kept = table.select(request.keep, "Correct --keep.")
            yield Unlabelled(features(table), dict(zip((table.names[k] for k in kept), table.texts(kept), strict=True)))
        _warn_of_notes(table)

    return Chunks(read)


def _spread(table: Table, request: Request) -> Table:
    labels = *request.labels, *request.schema.label_columns, *LABEL_HEADERS
    return with_vectors_spread(table, labels, request.schema.features)


def _with_empty_rows(table: Table) -> Table:
    for row in table.empty[:1]:
        message = "This row is empty, and is kept so that answers line up. Remove it if it is only spacing."
        table.source.warn(message, table.lines[row])
    return table


def _refuse_numbers_as_header(table: Table, request: Request) -> None:
    """Names may be numbers only if they rise, as positions, years and wavelengths do."""
    if table.header and not request.schema.features and all(map(marks_of, table.names)):
        numbers = [float(with_point(name, marks_of(name)[0])) for name in table.names]
        if any(left >= right for left, right in pairwise(numbers)):
            raise table.error("This looks like a row of numbers, and no header.")


def _warn_of_notes(table: Table, labels: RowLabels | None = None) -> None:
    """Point out a spreadsheet's last row if its one word says total, or a first or last row that alone has no label."""
    if not table.delimiter:
        return
    last = cells_of(table.values[0][-1], table.delimiter)
    words = [cell for cell in last if cell.lower() not in MISSING and not marks_of(cell)]
    if len(table.names) > 1 and len(words) == 1 and _TOTAL.fullmatch(words[0]):
        table.source.warn("This is read as a row like any other. If it holds totals, remove it.", table.lines[-1])
    elif labels and len(table.lines) > 3:
        bare = np.flatnonzero(labels.by_row([list(true) in ([], [(UNKNOWN,)]) for true in labels.true]))
        if len(bare) == 1 and bare[0] in (0, len(table.lines) - 1):
            message = "Only this row has no label. If it holds units, totals or a note, remove it."
            table.source.warn(message, table.lines[bare[0]])


def _refuse_verdicts(table: Table, labels: RowLabels, request: Request) -> None:
    """Some label must vary. A tool for annotation gives the label that it offered, and a verdict in another column."""
    named = {k for name in (*request.text, *request.features) for k in table.matching(name)}
    is_constant = len(labels.true) == 1 and len(table.lines) > 3 and bool(labels.first_lines())
    for k in () if request.labels or table.is_declared else sorted(set(range(len(table.names))) - named):
        cells = set() if table.floats(k) is not None else set(map(str.lower, set(table.cells(k))))
        if 1 < len(cells) <= len(_VERDICTS) and (is_constant or cells <= _VERDICTS):
            message = f"Column {table.names[k]!r} may say whether each row's label is right. If so, leave out the"
            raise table.source.error(f"{message} labels that are not; if not, name them with {option('labels')}.")


def _refuse_long(table: Table, contents: Contents, *, follows: bool) -> None:
    """Lines that are alike in their id or text and in their features, but for their one label, may be one row.

    With no id or text, lines may be alike by chance. Then they would not all be neighbours with other labels.
    """
    labels, schema = contents.labels, contents.schema
    if labels.columns is not None or any(len(true) > 1 for true in labels.true):
        return
    texts = [name for name, kind in zip(schema.features, schema.kinds, strict=False) if kind == TEXT]
    ids = [k for k in having(table.names[:100], "id") if table.names[k] not in schema.label_columns]
    ids = [k for k in ids if len(set(table.cells(k))) < len(table.lines)]
    least = 0 if ids and not follows else _REPEATED_SHARE * len(table.lines)
    keys = (ids + table.require(texts, ""))[:1]
    if not (ids if follows else keys or (table.delimiter and len(schema.features) > 1)):
        return
    columns = keys + table.require(schema.features, "")
    leading = table.cells(columns[0]) if keys else table.column(columns[0])
    if len(table.lines) - len(set(leading)) <= least:
        return
    first: dict[tuple[str, ...], int] = {}
    codes = labels.by_row(range(len(labels.true)))
    rows = zip(*table.texts(columns), strict=True)
    earliest = np.array([first.setdefault(cells, row) if cells[0] else row for row, cells in enumerate(rows)])
    repeats = np.flatnonzero(codes != codes[earliest])
    are_runs = len(repeats) == len(earliest) - len(set(earliest)) and (np.diff(earliest) >= 0).all()
    if len(repeats) > least and (keys or are_runs):
        message = f"This repeats {table.source.unit} {table.lines[earliest[repeats[0]]]} with another label."
        remedy = "" if keys else f" To join such lines, name a column of ids in {option('row_id')}."
        choices: list[Choice] = [*({"row_id": table.names[key]} for key in keys), {"row_id": False}]
        raise Unclear(table.source.error(message + remedy, table.lines[repeats[0]]), choices)


def _joined_by_id(table: Table, contents: Contents, column: int) -> Contents:
    """Make one row of all the lines with one id. It has their labels, and the features on which they agree."""
    X, labels, schema, _, groups = contents
    if labels.columns is not None:
        raise table.source.error(f"{option('row_id')} joins lines that name labels. Leave it out for these columns.")
    members: dict[str, list[int]] = {}
    for row, name in enumerate(table.cells(column)):
        if not name:
            raise table.source.error(f"Column {table.names[column]!r} is empty. Give each an id.", table.lines[row])
        members.setdefault(name, []).append(row)
    for feature, cells in zip(schema.features, table.texts(table.require(schema.features, "")), strict=True):
        for name, (top, *others) in members.items():
            for row in (row for row in others if cells[row] not in ("", cells[top])):
                raise table.source.error(
                    f"The id {shown(name)} has another {feature!r} here than at {table.source.unit} "
                    f"{table.lines[top]}. Correct it, or leave the column out of {option('features')}.",
                    table.lines[row],
                )
    first = [rows[0] for rows in members.values()]
    lines = [table.lines[row] for row in first]
    codes = labels.by_row(range(len(labels.true)))
    lists = ([labels.true[codes[row]] for row in rows] for rows in members.values())
    true = [[steps for row in rows if row != [(UNKNOWN,)] for steps in row] or rows[0] for rows in lists]
    X = X.iloc[first].reset_index(drop=True) if hasattr(X, "iloc") else X[first]
    labels = replace(labels, lines=lines, true=true, codes=None)
    return Contents(X, labels, schema, lines, None if groups is None else groups[first])
