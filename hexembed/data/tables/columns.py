"""Which columns of a table are labels and which are features, and the features as an array or a frame."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hexembed.data.labels import RowLabels
from hexembed.data.request import Contents, Request
from hexembed.data.schema import CATEGORY, NUMBER, TEXT, Schema
from hexembed.data.tables.label_columns import label_form, read_labels
from hexembed.data.tables.table import Table, folded
from hexembed.io import limits
from hexembed.io.wording import option, shown
from hexmodel.arrays import Ints, dense
from hexmodel.errors import counted

#: Headers that need not be named to be read as the labels.
LABEL_HEADERS = ("labels", "label")


def read_table(table: Table, request: Request) -> Contents:
    """Split a table into features, labels and groups."""
    labels = _label_columns(table, request)
    group = table.select([request.group], f"Correct {option('group')}.")[0] if request.group else None
    if request.schema.features:
        X = _features_as_trained(table, request.schema)
        schema = request.schema
    else:
        X, schema = _own_features(table, request, labels, group)
    groups = None if group is None else _group_numbers(table.cells(group))
    if not labels or request.skip_labels:
        return Contents(X, RowLabels.absent(table.lines), schema, groups)
    as_trained = labels == [table.find(name) for name in request.schema.label_columns]
    form = (as_trained and request.schema.label_form) or label_form(table, labels, request)
    rows, separator = read_labels(table, labels, form, request)
    _warn_of_notes(table, rows)
    names = tuple(table.names[column] for column in labels)
    return Contents(X, rows, replace(schema, label_columns=names, label_form=form, separator=separator), groups)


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
    if request.label_names:
        return table.require(request.label_names, f"Correct {option('label_names')}.")
    columns = list(table.hierarchies) or _columns_named_for_labels(table, request)
    if not columns and not request.follows:
        raise table.source.error(
            f"It is not clear which columns hold the labels. Name them with {option('labels')}, or give "
            f"Mulan's XML file as {option('graph')}. The columns are {table.listing()}.",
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
    return headed[:1] if headed and headed[0] not in named else named


def _features_as_trained(table: Table, schema: Schema) -> Any:
    found = table.require(schema.features, "The training file had it as a feature: add or rename it.")
    if schema.kinds and set(schema.kinds) == {NUMBER}:
        return table.numbers(found)
    for column, known in zip(found, schema.categories, strict=False):
        _warn_of_respelling(table, column, known)
    kinds = schema.kinds or tuple(map(table.kind, found))
    return _frame(table, found, replace(schema, kinds=kinds, categories=schema.categories or ((),) * len(found)))


def _warn_of_respelling(table: Table, column: int, known: Sequence[str]) -> None:
    """Point out a category that is new only by its case or spacing, since the model ignores a new one."""
    spelling = {folded(name): name for name in known}
    cells = table.cells(column)
    for cell in _categories(table, column, known)[len(known) :] if known else ():
        if name := spelling.get(folded(cell)):
            message = f"{shown(cell)} in column {table.names[column]!r} is read as a new category."
            table.source.warn(f"{message} If it is {shown(name)}, respell it.", table.lines[cells.index(cell)])
            return


def _own_features(table: Table, request: Request, labels: list[int], group: int | None) -> tuple[Any, Schema]:
    text = table.select(request.text, f"Correct {option('text')}.")
    columns = sorted({*text, *table.select(request.features, f"Correct {option('features')}.")})
    if both := set(columns) & set(labels):
        raise table.source.error(f"Column {table.names[min(both)]!r} is named as a feature and as labels. Choose.")
    if not columns:
        taken = {*labels, group}
        columns = [k for k in range(len(table.names)) if k not in taken and _is_feature(table, k, labels)]
    if not columns or request.schema.width not in (None, len(columns)):
        needed = f"the {request.schema.width:,} of training" if request.schema.width else "at least one"
        message = f"It has {counted(len(columns), 'feature column')}, not {needed}."
        how = "features= in Python" if request.follows else option("features")
        raise table.source.error(f"{message} Check the file, or name them with {how}.", table.header)
    names = tuple(table.names[column] for column in columns)
    table.require(names, "")  # Refuses a repeated name.
    if request.follows and table.header and not request.features and len(names) > 1:
        table.source.warn(
            f"Training recorded no column names, so this header is not checked: {shown(names[0])} is taken as the "
            "first feature, and the others in the file's order. See that this is the order of training.",
            table.header,
        )
    kinds = tuple(TEXT if column in text else table.kind(column) for column in columns)
    categories = tuple(
        _categories(table, column, table.categories(column)) if kind == CATEGORY else ()
        for column, kind in zip(columns, kinds, strict=True)
    )
    schema = Schema(len(columns), names, kinds, categories, table.index_base)
    return table.numbers(columns) if set(kinds) == {NUMBER} else _frame(table, columns, schema), schema


def _is_feature(table: Table, column: int, labels: list[int]) -> bool:
    """Whether a column that was not named is fit to learn from."""
    if re.fullmatch(r"(Unnamed: [0-9]+)?", table.names[column]):  # As pandas heads a column with no name.
        if any(table.cells(column)):
            table.source.warn(f"Column {column + 1} is left out. Give it a name to use it.", table.header)
        return False
    declared = not table.header  # An ARFF header is taken at its word.
    if labels and not declared and _repeats_labels(table.cells(column), [table.cells(k) for k in labels]):
        table.source.warn(
            f"Column {table.names[column]!r} repeats the labels and is left out. "
            f"Name the features with {option('text')} or {option('features')} to choose."
        )
        return False
    return True


def _repeats_labels(cells: Sequence[str], labels: list[Sequence[str]]) -> bool:
    """Whether the labels fix each cell, and the cell spells them out."""
    seen: dict[tuple[str, ...], str] = {}
    for cell, *names in zip(cells, *labels, strict=True):
        if not all(name in cell for name in names) or seen.setdefault(tuple(names), cell) != cell:
            return False
    return 1 < len(seen) < len(cells) and any(letter.isalpha() for cell in seen.values() for letter in cell)


def _categories(table: Table, column: int, known: Sequence[str]) -> tuple[str, ...]:
    """The known categories, and after them any others that the cells hold."""
    return (*known, *sorted(set(table.cells(column)) - {*known, "", "?"}))


def _frame(table: Table, columns: list[int], schema: Schema) -> Any:
    import pandas as pd  # Slow to import, and most benchmark files do without it.

    if len(table.lines) * len(columns) > limits.MAX_CELLS:
        raise table.source.error(
            f"A table with text or categories is dense, and the limit is {limits.MAX_CELLS:,} cells. "
            f"Name only numeric columns in {option('features')}, or use fewer rows."
        )
    numeric = [column for column, kind in zip(columns, schema.kinds, strict=True) if kind == NUMBER]
    data: dict[int, Any] = dict(zip(numeric, dense(table.numbers(numeric)).T, strict=True))
    for column, kind, known in zip(columns, schema.kinds, schema.categories, strict=True):
        if kind != NUMBER:
            cells = [None if cell in ("", "?") else cell for cell in table.cells(column)]
            dtype = "string" if kind == TEXT else pd.CategoricalDtype(_categories(table, column, known))
            data[column] = pd.array(cells, dtype=dtype)
    return pd.DataFrame({name: data[column] for name, column in zip(schema.features, columns, strict=True)})


def _group_numbers(cells: Sequence[str]) -> Ints:
    """Number the distinct cells. A row with an empty cell is a group of its own."""
    numbers: dict[str | int, int] = {}
    keys = (row if cell in ("", "?") else cell for row, cell in enumerate(cells))
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.int64)
