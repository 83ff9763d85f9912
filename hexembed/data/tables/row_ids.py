"""A long table, which gives a row one line for each of its labels."""

import re
from collections.abc import Sequence
from dataclasses import replace

from hexembed.data.labels import RowLabels
from hexembed.data.request import Contents
from hexembed.data.schema import TEXT, Schema
from hexembed.data.tables.table import Table
from hexembed.io.wording import option, setting, shown

_HEADER_OF_IDS = re.compile(r"(?i:(.*[ _.-])?(id|uid|uuid|key|sku|doc|document|file|filename|url))|.*[a-z]I[dD]")
#: Without ids, texts are taken to repeat by design if this share of the lines repeats one with another label.
_REPEATED_SHARE = 0.1


def joined_by_id(table: Table, contents: Contents, column: int) -> Contents:
    """Make one row of all the lines with one id. It has their labels, and the features on which they agree."""
    X, labels, schema, groups = contents
    if labels.columns is not None:
        raise table.source.error(f"{option('row_id')} joins lines that name labels. Leave it out for these columns.")
    members: dict[str, list[int]] = {}
    for row, name in enumerate(table.cells(column)):
        if not name:
            raise table.source.error(f"Column {table.names[column]!r} is empty. Give each an id.", table.lines[row])
        members.setdefault(name, []).append(row)
    for feature in table.require(schema.features, ""):
        _refuse_disagreement(table, feature, members)
    first = [rows[0] for rows in members.values()]
    known = [[listed for row in rows if (listed := labels.true[row]) is not None] for rows in members.values()]
    true = [[steps for listed in lists for steps in listed] if lists else None for lists in known]
    labels = replace(labels, lines=[table.lines[row] for row in first], true=true)
    X = X.iloc[first].reset_index(drop=True) if hasattr(X, "iloc") else X[first]
    return Contents(X, labels, schema, None if groups is None else groups[first])


def warn_if_long(table: Table, labels: RowLabels, schema: Schema) -> None:
    """Point out lines that are alike but for their one label."""
    ids = [column for column, name in enumerate(table.names) if _HEADER_OF_IDS.fullmatch(name)]
    texts = [table.find(name) for name, kind in zip(schema.features, schema.kinds, strict=False) if kind == TEXT]
    ids = [column for column in ids if table.names[column] not in schema.label_columns]
    key = next((column for column in [*ids, *texts] if column is not None), None)
    if labels.columns is not None or any(len(true or ()) > 1 for true in labels.true):
        return
    if key is None:
        _warn_of_runs(table, labels, schema)
        return
    first: dict[Sequence[str], int] = {}
    repeats = []
    for row, cells in enumerate(zip(*map(table.cells, [key, *table.require(schema.features, "")]), strict=True)):
        if cells[0] and labels.true[first.setdefault(cells, row)] != labels.true[row]:
            repeats.append((table.lines[row], table.lines[first[cells]]))
    if len(repeats) > (0 if ids else _REPEATED_SHARE * len(table.lines)):
        line, earlier = repeats[0]
        table.source.warn(
            f"This repeats {table.source.unit} {earlier} with another label, and is read as a row of its own. "
            f"To give one row all the labels of its lines, add {setting('row_id', table.names[key])}.",
            line,
        )


def _warn_of_runs(table: Table, labels: RowLabels, schema: Schema) -> None:
    """With no id or text, lines may be alike by chance. Then they would not all be neighbours with other labels."""
    if not table.has_notes or len(schema.features) < 2:
        return
    rows = list(zip(*map(table.cells, table.require(schema.features, "")), strict=True))
    repeats = [k for k in range(1, len(rows)) if rows[k] == rows[k - 1] and labels.true[k] != labels.true[k - 1]]
    if len(repeats) > _REPEATED_SHARE * len(rows) and len(repeats) == len(rows) - len(set(rows)):
        table.source.warn(
            f"This repeats the {table.source.unit} above with another label, and is read as a row of its own. "
            f"To give one row all the labels of its lines, name a column of ids in {option('row_id')}.",
            table.lines[repeats[0]],
        )


def _refuse_disagreement(table: Table, feature: int, members: dict[str, list[int]]) -> None:
    cells = table.cells(feature)
    for name, (first, *others) in members.items():
        if differing := [row for row in others if cells[row] not in ("", cells[first])]:
            raise table.source.error(
                f"The id {shown(name)} has another {table.names[feature]!r} here than at {table.source.unit} "
                f"{table.lines[first]}. Correct it, or leave the column out of {option('features')}.",
                table.lines[differing[0]],
            )
