"""Which columns of a table are features, and their values as an array or a frame."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from hexembed.data.request import Request
from hexembed.data.schema import CATEGORY, NUMBER, TEXT, Schema
from hexembed.data.values import decimal_marks, kind_of, numbers, strings
from hexembed.io import limits
from hexembed.io.table import Table
from hexembed.io.wording import option, shown
from hexembed.io.words import TEXT_COLUMNS, plain_spelling
from hexmodel.arrays import dense
from hexmodel.errors import counted


def feature_reader(tables: Iterable[Table], schema: Schema) -> Callable[[Table], Any]:
    """Return a function that gives the schema's columns of each chunk. With no header, just those are in order."""
    first = next(iter(tables))
    if first.header is None and len(first.names) == len(schema.features):
        columns = list(range(len(first.names)))
    elif first.header is None and first.find(schema.features[0]) is None:
        raise first.source.error(
            f"It has {counted(len(first.names), 'column')} and no header, and training had "
            f"{counted(len(schema.features), 'feature')}. Add a header, or give just the features, in order."
        )
    else:
        columns = first.require(schema.features, "The training file had it as a feature: add or rename it.")
    kinds = schema.kinds or tuple(kind_of(first, column) for column in columns)
    numeric = [column for column, kind in zip(columns, kinds, strict=True) if kind == NUMBER]
    marks = decimal_marks(tables, numeric)
    others = [column for column, kind in zip(columns, kinds, strict=True) if kind != NUMBER]

    def frame(table: Table) -> Any:
        import pandas as pd  # Slow to import, and most benchmark files do without it.

        if len(table.lines) * len(columns) > limits.MAX_CELLS:
            raise table.source.error(
                f"A table with text or categories is dense, and the limit is {limits.MAX_CELLS:,} cells. "
                f"Name only numeric columns in {option('features')}, or use fewer rows."
            )
        table.texts(others)
        data: dict[int, Any] = dict(zip(numeric, dense(numbers(table, numeric, marks)).T, strict=True))
        for column, kind, known in zip(columns, kinds, schema.categories or [()] * len(kinds), strict=True):
            if kind != NUMBER:
                dtype = "string" if kind == TEXT else pd.CategoricalDtype(_categories(table, column, known))
                data[column] = pd.array(strings(table, column), dtype=dtype)
        X = pd.DataFrame({name: data[column] for name, column in zip(schema.features, columns, strict=True)})
        X.attrs[TEXT_COLUMNS] = [name for name, kind in zip(schema.features, kinds, strict=True) if kind == TEXT]
        return X

    return (lambda table: numbers(table, columns, marks)) if schema.kinds and numeric == columns else frame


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


def own_schema(table: Table, request: Request, labels: list[int], others: list[int]) -> Schema:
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
        raise table.error(f"{message} Check the file, or name them with {how}.")
    names = tuple(table.names[column] for column in columns)
    table.require(names, "")  # Refuses a repeated name.
    if request.follows and table.header and not request.features and len(names) > 1:
        table.source.warn(
            f"Training recorded no column names, so this header is not checked: {shown(names[0])} is taken as the "
            "first feature, and the others in the file's order. See that this is the order of training.",
            table.header,
        )
    kinds = tuple(TEXT if column in text else kind_of(table, column) for column in columns)
    categories = tuple(
        (*(known := table.categories.get(column, ())), *_others(table, column, known)) if kind == CATEGORY else ()
        for column, kind in zip(columns, kinds, strict=True)
    )
    return Schema(len(columns), names, kinds, categories, table.index_base)


def _is_feature(table: Table, column: int, labels: list[int]) -> bool:
    """Whether a column that was not named is fit to learn from."""
    if re.fullmatch(r"(Unnamed: [0-9]+)?", table.names[column]):  # As pandas heads a column with no name.
        if any(table.cells(column)):
            table.source.warn(f"Column {column + 1} is left out. Give it a name to use it.", table.header or 0)
        return False
    is_typed = table.is_declared or table.floats(column) is not None
    if labels and not is_typed and _repeats_labels(table.cells(column), table.texts(labels)):
        table.source.warn(
            f"Column {table.names[column]!r} repeats the labels and is left out. "
            f"Name the features with {option('text')} or {option('features')} to choose."
        )
        return False
    return True


def _repeats_labels(cells: Sequence[str], labels: list[list[str]]) -> bool:
    """Whether the labels fix each cell, and the cell spells them out."""
    seen: dict[tuple[str, ...], str] = {}
    for cell, *names in zip(cells, *labels, strict=True):
        if not all(name in cell for name in names) or seen.setdefault(tuple(names), cell) != cell:
            return False
    return 1 < len(seen) < len(cells) and any(letter.isalpha() for cell in seen.values() for letter in cell)


def _others(table: Table, column: int, known: Sequence[str]) -> list[str]:
    return sorted(set(filter(None, strings(table, column))) - set(known))


def _categories(table: Table, column: int, known: Sequence[str]) -> list[str]:
    """The known categories, and then any others. The model ignores those, so a respelling is pointed out."""
    others = _others(table, column, known)
    spelling = {plain_spelling(name): name for name in known} if others else {}
    for line, cell in zip(table.lines, table.cells(column), strict=True) if spelling else ():
        if (name := spelling.get(plain_spelling(cell))) and cell not in known:
            message = f"{shown(cell)} in column {table.names[column]!r} is read as a new category."
            table.source.warn(f"{message} If it is {shown(name)}, respell it.", line, about=("spelling", column))
            break
    return [*known, *others]
