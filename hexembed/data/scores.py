"""Read a table with a probability or score for each row and label."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hexembed.data.formats.delimited import parse_delimited
from hexembed.data.tables.numbers import MISSING, are_plain, decimal_marks
from hexembed.data.tables.table import Table
from hexembed.io.source import FilePath, read_source
from hexembed.io.wording import shown
from hexmodel.arrays import Floats
from hexmodel.errors import counted, did_you_mean
from hexmodel.graph import LabelGraph
from hexmodel.graph.text.hex_format import tidy


class ScoreTable(NamedTuple):
    """The numbers, with columns in the order of the graph's labels, and the cells of some other columns."""

    values: Floats
    kept: dict[str, Sequence[str]]


def probability_header(label: object) -> str:
    """Return the header under which ``hexembed predict`` writes a label's probability."""
    return f"p({label})"


def read_scores(path: FilePath, graph: LabelGraph, *, are_scores: bool, keep: Sequence[str] | None) -> ScoreTable:
    """Read CSV or TSV with a column for each label. With no `keep`, all the other columns are kept."""
    source = read_source(path).tidied()
    if re.match(r'\s*(\{\s*"|\[\s*[{\[])', source.text):
        raise source.error("Scores are not read from JSON. Save them as CSV, with a column for each label.")
    names = [tidy(str(label)).strip() for label in graph.labels]
    marked = [probability_header(tidy(str(label))) for label in graph.labels]
    table = parse_delimited(source, [*names, *marked])
    is_marked = _count_found(table, marked) >= max(1, _count_found(table, names))
    columns = _label_columns(table, marked if is_marked else names)
    for column in columns:
        _check_cells(table, column)
    values = table.numbers(columns)
    if are_scores:
        _warn_if_not_scores(table, values)
    else:
        _check_probabilities(table, columns, values)
    others = _other_columns(table, columns, is_marked) if keep is None else table.select(keep, "Correct --keep.")
    return ScoreTable(values, {table.names[k] or f"column {k + 1}": table.cells(k) for k in others})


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
            f"There is no column {shown(missing[0])}{hint}{more}. Every label of the graph needs one, parents too.",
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
