"""Which columns of a table are features, and their values as an array or a frame."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from hexembed.data.request import Request
from hexembed.data.schema import CATEGORY, NUMBER, TEXT, Schema
from hexembed.data.tables.header import is_headed_by_a_row_of_numbers
from hexembed.data.tables.numbers import decimal_marks
from hexembed.data.tables.table import Table, no_header_advice
from hexembed.io import limits
from hexembed.io.wording import option, shown
from hexembed.io.words import TEXT_COLUMNS, plain_spelling
from hexmodel.arrays import dense
from hexmodel.errors import counted


def features_as_trained(table: Table, schema: Schema) -> Any:
    """Return the columns of the training file, found by name. With no header, a file of just those is in order."""
    if table.is_headerless and len(table.names) == len(schema.features):
        found = list(range(len(table.names)))
    elif table.is_headerless and table.find(schema.features[0]) is None:
        raise table.source.error(
            f"It has {counted(len(table.names), 'column')} and no header, and training had "
            f"{counted(len(schema.features), 'feature')}. Add a header, or give just the features, in order."
        )
    else:
        advice = no_header_advice() if schema.features[0].startswith("column ") and not table.doubt() else ""
        found = table.require(schema.features, f"The training file had it as a feature: add or rename it.{advice}")
    if schema.kinds and set(schema.kinds) == {NUMBER}:
        return table.numbers(found)
    for column, known in zip(found, schema.categories, strict=False):
        _warn_of_respelling(table, column, known)
    kinds = schema.kinds or tuple(map(table.kind, found))
    return _frame(table, found, replace(schema, kinds=kinds, categories=schema.categories or ((),) * len(found)))


def named_as_fitted(X: Any, schema: Schema, model: Any) -> Any:
    """Return the schema's columns under the names that the model was fitted with and in their order, or under none."""
    names = list(getattr(model, "feature_names_in_", ()))
    if not (names or schema.features) and hasattr(model, "n_features_in_") and hasattr(X, "columns"):
        return X.set_axis(range(X.shape[1]), axis="columns")
    if not names or set(names) != set(schema.features):
        return X
    import pandas as pd

    if X.shape[0] * X.shape[1] > limits.MAX_CELLS:  # A frame is dense, so this can only be put in order.
        return X[:, pd.Index(schema.features).get_indexer(names)]
    if not isinstance(X, pd.DataFrame):
        X = pd.DataFrame(dense(X), columns=schema.features)
    return X[names]


def _warn_of_respelling(table: Table, column: int, known: Sequence[str]) -> None:
    """Point out a category that is new only by its case or spacing, since the model ignores a new one."""
    spelling = {plain_spelling(name): name for name in known}
    spelt_so = set(known)
    for cell in dict.fromkeys(table.strings(column)) if known else ():
        if cell and cell not in spelt_so and (name := spelling.get(plain_spelling(cell))):
            message = f"{shown(cell)} in column {table.names[column]!r} is read as a new category."
            line = table.lines[table.cells(column).index(cell)]
            warn = partial(table.source.warn, f"{message} If it is {shown(name)}, respell it.", line)
            table.once((_warn_of_respelling, column), warn)
            return


def own_features(table: Table, request: Request, labels: list[int], others: list[int]) -> tuple[Any, Schema]:
    """Return the columns that are named, or else all but the labels, the `others` and the file's identifiers."""
    text = table.select(request.text, f"Correct {option('text')}.")
    columns = sorted({*text, *table.select(request.features, f"Correct {option('features')}.")})
    if both := set(columns) & set(labels):
        raise table.source.error(f"Column {table.names[min(both)]!r} is named as a feature and as labels. Choose.")
    if not columns:
        taken = {*labels, *others, *table.identifiers}
        columns = [k for k in range(len(table.names)) if k not in taken and _is_feature(table, k, labels)]
    if not columns or request.schema.width not in (None, len(columns)):
        needed = f"the {request.schema.width:,} of training" if request.schema.width else "at least one"
        message = f"It has {counted(len(columns), 'feature column')}, not {needed}."
        how = "features= in Python" if request.follows else option("features")
        raise table.source.error(f"{message} Check the file, or name them with {how}.{table.doubt()}", table.header)
    names = tuple(table.names[column] for column in columns)
    table.require(names, "")  # Refuses a repeated name.
    if request.follows and table.header and not request.features:
        _check_unrecorded_header(table, names)
    kinds = tuple(TEXT if column in text else table.kind(column) for column in columns)
    categories = tuple(
        _categories(table, column, table.categories(column)) if kind == CATEGORY else ()
        for column, kind in zip(columns, kinds, strict=True)
    )
    schema = Schema(len(columns), names, kinds, categories, table.index_base)
    return table.numbers(columns) if set(kinds) == {NUMBER} else _frame(table, columns, schema), schema


def _check_unrecorded_header(table: Table, names: Sequence[str]) -> None:
    """With no names from training, nothing else tells a header from a first row."""
    if is_headed_by_a_row_of_numbers(table):
        raise table.source.error(f"This looks like a row, and no header.{no_header_advice()}", table.header)
    is_numbers = all(map(decimal_marks, names))
    if len(names) > 1 or is_numbers:
        table.source.warn(
            f"Training recorded no column names, so this header is not checked: {shown(names[0])} is taken as the "
            "first feature, and the others in the file's order. See that this is the order of training."
            + (no_header_advice() if is_numbers else ""),
            table.header,
        )


def _is_feature(table: Table, column: int, labels: list[int]) -> bool:
    """Whether a column that was not named is fit to learn from."""
    if re.fullmatch(r"(Unnamed: [0-9]+)?", table.names[column]):  # As pandas heads a column with no name.
        if any(table.cells(column)):
            table.source.warn(f"Column {column + 1} is left out. Give it a name to use it.", table.header)
        return False
    if labels and not table.has_types(column) and _repeats_labels(table.cells(column), list(map(table.cells, labels))):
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
    return (*known, *sorted(set(filter(None, table.strings(column))) - set(known)))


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
            dtype = "string" if kind == TEXT else pd.CategoricalDtype(_categories(table, column, known))
            data[column] = pd.array(table.strings(column), dtype=dtype)
    frame = pd.DataFrame({name: data[column] for name, column in zip(schema.features, columns, strict=True)})
    frame.attrs[TEXT_COLUMNS] = [name for name, kind in zip(schema.features, schema.kinds, strict=True) if kind == TEXT]
    return frame
