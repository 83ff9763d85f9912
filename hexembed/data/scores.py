"""Read a table with a probability or score for each row and label."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np

from hexembed.data.formats.recognition import open_data
from hexembed.data.request import Request, Unlabelled
from hexembed.data.tables.notes import warn_of_notes
from hexembed.data.tables.numbers import MISSING, are_plain, decimal_marks
from hexembed.data.tables.table import Table, empty_rows, linked, unnamed
from hexembed.io.chunks import Chunks
from hexembed.io.source import Source
from hexembed.io.wording import shown
from hexmodel.arrays import Floats, dense
from hexmodel.errors import counted, did_you_mean
from hexmodel.files import FilePath
from hexmodel.graph import LabelGraph
from hexmodel.graph.hex_format import tidy


def probability_header(label: object) -> str:
    """Return the header under which ``hexembed predict`` writes a label's probability."""
    return f"p({label})"


@contextmanager
def open_scores(
    path: FilePath,
    graph: LabelGraph,
    *,
    are_scores: bool,
    keep: Sequence[str] | None,
    input_format: str | None = None,
    header: bool = True,
) -> Iterator[Chunks[Unlabelled]]:
    """Open a table with a column for each label, as chunks of its numbers in the order of the graph's labels.

    With no `keep`, all the other columns are kept.
    """
    names = [tidy(str(label)).strip() for label in graph.labels]
    marked = [probability_header(tidy(str(label))) for label in graph.labels]
    with ExitStack() as streams:
        tables = open_data(path, Request(input_format=input_format, header=header), [*names, *marked], streams)
        if isinstance(tables, Source):
            raise tables.error("Scores are not read from svmlight. Save them as CSV, with a column for each label.")
        file = linked(tables)
        first = next(iter(file))
        headers = _spelling(first, names, marked)
        columns = _columns_in_order(first, graph) if first.is_headerless else _label_columns(first, headers)
        if keep is None:
            others = _other_columns(first, columns, is_marked=headers is not names)
        else:
            others = first.select(keep, "Correct --keep.")
        yield Chunks(partial(_read, file, columns, {_kept_name(first, k): k for k in others}, are_scores))


def _read(file: Chunks[Table], columns: list[int], kept: dict[str, int], are_scores: bool) -> Iterator[Unlabelled]:
    least, most = np.inf, -np.inf
    for table in file:
        if table.empty:
            message = f"Left out {counted(table.survey(empty_rows), 'empty row')}, so later answers move up."
            table.once(empty_rows, partial(table.source.warn, message, table.empty[0]))
        if not table.lines:
            continue
        for column in columns:
            _check_cells(table, column)
        values = dense(table.numbers(columns))
        if not are_scores:
            _check_probabilities(table, columns, values)
        least, most = min(least, values.min()), max(most, values.max())
        last = table
        yield Unlabelled(values, {name: table.cells(k) for name, k in kept.items()})
    file.once(warn_of_notes, partial(warn_of_notes, last))
    if are_scores:
        file.once(_warn_if_not_scores, partial(_warn_if_not_scores, last.source, least, most))


def _spelling(table: Table, names: list[str], marked: list[str]) -> list[str]:
    """The headers of the labels' columns: of the usual ways to spell them, the one that most columns have."""
    # A JSON object of probabilities, such as predict writes, has become the columns "probabilities.cat" and so on.
    objects = [name.removesuffix(names[0]) for name in table.names if name.endswith(f".{names[0]}")]
    spellings = [marked, *([prefix + name for name in names] for prefix in objects), names]
    found = [_count_found(table, spelling) for spelling in spellings]
    return spellings[found.index(max(found))] if any(found) else names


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


def _warn_if_not_scores(source: Source, least: float, most: float) -> None:
    meaning = "--scores reads them as log-odds, for which 0 is even"
    if least >= 0 and most <= 1:
        source.warn(f"Every value is from 0 to 1, and {meaning}. If they are probabilities, leave it out.")
    elif least >= 0 or most <= 0:
        source.warn(f"All values have the same sign, and {meaning}. Turn percentages or logarithms into probabilities.")


def _other_columns(table: Table, taken: list[int], is_marked: bool) -> list[int]:
    """The columns to keep by default: not the empty ones with no name, nor those of `predict` that are written anew."""

    def is_written_anew(column: int) -> bool:
        name = table.names[column]
        return is_marked and (name == "predicted" or (name == "row" and table.survey(_counts_rows, column)))

    others = sorted(set(range(len(table.names))) - set(taken))
    others = [k for k in others if (table.names[k] or table.survey(_has_cells, k)) and not is_written_anew(k)]
    table.require([table.names[k] for k in others if table.names[k]], "")  # Refuses a repeated name.
    return others


def _has_cells(tables: Iterable[Table], column: int) -> bool:
    return any(any(table.cells(column)) for table in tables)


def _counts_rows(tables: Iterable[Table], column: int) -> bool:
    cells = (cell for table in tables for cell in table.cells(column))
    return all(cell == str(row) for row, cell in enumerate(cells, start=1))
