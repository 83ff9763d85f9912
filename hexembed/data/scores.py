"""Read a table with a probability or score for each row and label."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hexembed.data.formats.recognition import open_data
from hexembed.data.request import Kept, Request
from hexembed.data.tables.notes import warn_of_notes
from hexembed.data.tables.numbers import MISSING, are_plain, decimal_marks
from hexembed.data.tables.table import Table, unnamed
from hexembed.io.source import FilePath
from hexembed.io.wording import shown
from hexmodel.arrays import Floats, dense
from hexmodel.errors import counted, did_you_mean
from hexmodel.graph import LabelGraph
from hexmodel.graph.text.hex_format import tidy


class ScoreTable(NamedTuple):
    """The numbers, with columns in the order of the graph's labels, and the cells of some other columns."""

    values: Floats
    kept: Kept


def probability_header(label: object) -> str:
    """Return the header under which ``hexembed predict`` writes a label's probability."""
    return f"p({label})"


def read_scores(
    path: FilePath,
    graph: LabelGraph,
    *,
    are_scores: bool,
    keep: Sequence[str] | None,
    input_format: str | None = None,
    header: bool = True,
) -> ScoreTable:
    """Read a table with a column for each label. With no `keep`, all the other columns are kept."""
    names = [tidy(str(label)).strip() for label in graph.labels]
    marked = [probability_header(tidy(str(label))) for label in graph.labels]
    table = open_data(path, Request(input_format=input_format, header=header), [*names, *marked])
    if not isinstance(table, Table):
        raise table.error("Scores are not read from svmlight. Save them as CSV, with a column for each label.")
    # A JSON object of probabilities, such as predict writes, has become the columns "probabilities.cat" and so on.
    objects = [name.removesuffix(names[0]) for name in table.names if name.endswith(f".{names[0]}")]
    spellings = [marked, *([prefix + name for name in names] for prefix in objects), names]
    found = [_count_found(table, spelling) for spelling in spellings]
    headers = spellings[found.index(max(found))] if any(found) else names
    is_marked = headers is not names
    columns = _columns_in_order(table, graph) if table.is_headerless else _label_columns(table, headers)
    warn_of_notes(table)
    for line in table.empty[:1]:
        table.source.warn(f"Left out {counted(len(table.empty), 'empty row')}, so later answers move up.", line)
    for column in columns:
        _check_cells(table, column)
    values = dense(table.numbers(columns))
    if are_scores:
        _warn_if_not_scores(table, values)
    else:
        _check_probabilities(table, columns, values)
    others = _other_columns(table, columns, is_marked) if keep is None else table.select(keep, "Correct --keep.")
    return ScoreTable(values, {_kept_name(table, k): table.cells(k) for k in others})


def _kept_name(table: Table, column: int) -> str:
    """A column that predict kept has its own name again."""
    name = table.names[column] or unnamed(column)
    return name if name.removeprefix("kept.") in table.names else name.removeprefix("kept.")


def _columns_in_order(table: Table, graph: LabelGraph) -> list[int]:
    if len(table.names) != len(graph):
        message = f"It has {counted(len(table.names), 'column')} and no header, for {counted(len(graph), 'label')}."
        raise table.source.error(f"{message} Add a header, or give just one column for each label.")
    order = ", ".join(repr(label) for label in graph.labels[:3]) + (" and so on" if len(graph) > 3 else "")
    table.source.warn(f"With no header, the columns are taken in the order of the graph's labels: {order}.")
    return list(range(len(graph)))


def _count_found(table: Table, headers: list[str]) -> int:
    return sum(table.find(header) is not None for header in headers)


def _label_columns(table: Table, headers: list[str]) -> list[int]:
    """Each label's column. Where two labels differ only by case or spacing, each needs its exact name."""
    header_of: dict[int, str] = {}
    for header in headers:
        column = table.find(header)
        if column is not None and (column not in header_of or table.names[column] == header):
            header_of[column] = header
    column_of = {header: column for column, header in header_of.items()}
    if missing := [header for header in headers if header not in column_of]:
        spare = [name for k, name in enumerate(table.names) if k not in header_of]
        hint = did_you_mean(missing[0], spare) or f" among {table.listing()}"
        more = f", nor for {counted(len(missing) - 1, 'other label')}" if len(missing) > 1 else ""
        raise table.source.error(
            f"There is no column {shown(missing[0])}{hint}{more}. Every label of the graph needs one, parents too."
            + table.doubt(),
            table.header,
        )
    return [column_of[header] for header in headers]


def _check_cells(table: Table, column: int) -> None:
    cells = table.cells(column)
    if all(cells) and are_plain(cells):
        return
    for line, cell in zip(table.lines, cells, strict=True):
        if not decimal_marks(cell):
            fault = "has no value" if cell.lower() in MISSING else f"holds {shown(cell)}, which is not a plain number"
            raise table.source.error(f"Column {table.names[column]!r} {fault}. Write a number such as 0.25.", line)


def _check_probabilities(table: Table, columns: list[int], values: Floats) -> None:
    for row, k in np.argwhere((values < 0) | (values > 1))[:1]:
        raise table.source.error(
            f"Column {table.names[columns[k]]!r} holds {shown(table.cells(columns[k])[row])}, which is no probability "
            "from 0 to 1. For log-odds or margins add --scores, and divide percentages by 100.",
            table.lines[row],
        )


def _warn_if_not_scores(table: Table, values: Floats) -> None:
    meaning = "--scores reads them as log-odds, for which 0 is even"
    if values.min() >= 0 and values.max() <= 1:
        table.source.warn(f"Every value is from 0 to 1, and {meaning}. If they are probabilities, leave it out.")
    elif values.min() >= 0 or values.max() <= 0:
        table.source.warn(
            f"All values have the same sign, and {meaning}. Turn percentages or logarithms into probabilities."
        )


def _other_columns(table: Table, taken: list[int], is_marked: bool) -> list[int]:
    """The columns to keep by default: not the empty ones with no name, nor those of `predict` that are written anew."""
    numbering = tuple(str(row + 1) for row in range(len(table.lines)))

    def is_written_anew(column: int) -> bool:
        name = table.names[column]
        return is_marked and (name == "predicted" or (name == "row" and tuple(table.cells(column)) == numbering))

    others = sorted(set(range(len(table.names))) - set(taken))
    others = [k for k in others if (table.names[k] or any(table.cells(k))) and not is_written_anew(k)]
    table.require([table.names[k] for k in others if table.names[k]], "")  # Refuses a repeated name.
    return others
