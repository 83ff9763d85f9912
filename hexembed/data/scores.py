"""Read other models' output: a probability or score for each row and label, in columns, in lists or a line each."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np

from hexembed.data.label_columns import LABEL_HEADERS
from hexembed.data.label_lists import unescaped
from hexembed.data.labels import LabelIndex
from hexembed.data.literals import listed_names
from hexembed.data.opening import open_data
from hexembed.data.request import Kept, Request, Unlabelled
from hexembed.data.values import decimal_marks, marks_of, numbers, plain_numbers
from hexembed.io import table as tables
from hexembed.io.source import Source, open_source
from hexembed.io.table import Chunks, Table, as_cell
from hexembed.io.wording import shown
from hexembed.io.words import most
from hexembed.taxonomies.headers import role_of
from hexmodel.arrays import Floats, dense
from hexmodel.errors import counted, did_you_mean, listed
from hexmodel.files import FilePath
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.paths import ARROW, split_path

#: The probabilities of a softmax, as they are printed, add up to 1 within this.
_ROUNDING = 0.02
#: Labels and their scores are sought among this many columns and rows.
_SAMPLED = 50
_HEADER_OF_SCORES = re.compile("(?i)score|prob|conf|logit")

#: A row's first line, its cells to keep, and its labels with their scores.
_Listing: TypeAlias = tuple[int, list[str], list[tuple[str, float]]]


class _Scored(NamedTuple):
    """Some rows, with NaN for a label that a row does not give."""

    lines: Sequence[int]
    values: Floats
    kept: Kept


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
    encoding: str | None = None,
) -> Iterator[Chunks[Unlabelled]]:
    """Open a table of scores, as chunks of its numbers in the order of the graph's labels.

    With no `keep`, all the other columns are kept.
    """
    names = list(map(str, graph.labels))
    request = Request(input_format=input_format, header=header)
    with open_source(path, encoding) as source:
        if (file := open_data(source, request, [*names, *map(probability_header, names), *LABEL_HEADERS])) is None:
            raise source.error("Scores are not read from svmlight. Save them as CSV, with a column for each label.")
        file = Chunks(partial(_without_empty_rows, file))
        first = next(iter(file))
        columns = {} if first.header is None else _label_columns(first, names)
        if pair := len(columns) < 2 and _names_and_numbers(first, LabelIndex(graph)):
            rows = _listed(file, pair, _kept(file, first, pair, keep), graph, are_named=bool(keep))
        else:
            columns = _all_or_leaves(first, columns, graph, are_scores=are_scores)
            rows = _wide(file, columns, _kept(file, first, list(columns.values()), keep), len(graph))
        yield _completed(first.source, rows, graph, are_scores=are_scores, are_listed=bool(pair))


def _without_empty_rows(file: Chunks[Table]) -> Iterator[Table]:
    for table in file:
        for row in table.empty[:1]:
            table.source.warn("Empty rows are left out, so later answers move up.", table.lines[row])
        if len(table.empty) < len(table.lines):
            yield table.filled()


def _label_columns(table: Table, names: list[str]) -> dict[int, int]:
    """The column of each label that has one, in the spelling that most have: ``cat``, ``p(cat)`` or ``scores.cat``."""
    exact = set(table.names)
    owners = dict.fromkeys(name.partition(".")[0] + "." for name in table.names if "." in name and not table.header)
    spellings = [map(probability_header, names), *(map(owner.__add__, names) for owner in owners), names]

    def found(headers: list[str]) -> dict[int, int]:
        # Where two labels differ only by case or spacing, each needs its exact name.
        exact_last = sorted(enumerate(headers), key=lambda pair: pair[1] in exact)
        label_of = {table.find(header): label for label, header in exact_last}
        return {label: column for column, label in label_of.items() if column is not None}

    return max((found(list(map(as_cell, headers))) for headers in spellings), key=len)


def _all_or_leaves(table: Table, columns: dict[int, int], graph: LabelGraph, *, are_scores: bool) -> dict[int, int]:
    """Check that every label has a column; or, for probabilities, that just the leaves have."""
    if table.header is None and len(table.names) == len(graph):
        table.source.warn(f"With no header, the columns are taken in the graph's order: {listed(graph.labels)}.")
        return {k: k for k in range(len(graph))}
    parents = set(rules_of(graph).implications[:, 1].tolist())
    missing = [k for k in range(len(graph)) if k not in columns]
    if missing and (are_scores or set(missing) != parents):
        name = str(graph.labels[missing[0]])
        spare = [name for k, name in enumerate(table.names) if k not in columns.values()]
        hint = did_you_mean(name, spare) or f" among {table.listing()}"
        others = "" if are_scores else ", or probabilities to each leaf; or give an id, a label and a score a line"
        raise table.error(
            f"There is no column {shown(name)}{hint}. Give one to each of the {counted(len(graph), 'label')}{others}."
        )
    return columns


def _kept(file: Chunks[Table], table: Table, taken: Sequence[int], keep: Sequence[str] | None) -> dict[str, int]:
    """The columns to copy, by name. By default all others, but for those that `predict` wrote and are written anew."""

    def is_written_anew(column: int) -> bool:
        cells = (cell for chunk in file for cell in chunk.cells(column))
        if table.names[column] == "row":
            return is_ours and all(cell == str(row) for row, cell in enumerate(cells, start=1))
        return is_ours if table.names[column] == "predicted" else not (table.names[column] or any(cells))

    is_ours = table.names[taken[0]].startswith(("p(", "probabilities."))
    others = sorted(set(range(len(table.names))) - set(taken))
    columns = table.select(keep, "Correct --keep.") if keep else [k for k in others if not is_written_anew(k)]
    table.require([table.names[k] for k in columns if table.names[k]], "")  # Refuses a repeated name.
    names = {k: table.names[k] or f"column {k + 1}" for k in columns}
    return {name if (own := name.removeprefix("kept.")) in table.names else own: k for k, name in names.items()}


def _numbers(table: Table, columns: list[int], marks: dict[int, str]) -> Floats:
    values = dense(numbers(table, columns, marks))
    for row, k in np.argwhere(np.isnan(values)):
        message = f"Column {table.names[columns[k]]!r} has no value. Write a number such as 0.25."
        raise table.source.error(message, table.lines[row])
    return values


def _wide(file: Chunks[Table], columns: dict[int, int], kept: dict[str, int], n_labels: int) -> Chunks[_Scored]:
    marks = decimal_marks(file, list(columns.values()))

    def scored(table: Table) -> _Scored:
        values = np.full((len(table.lines), n_labels), np.nan)
        values[:, list(columns)] = _numbers(table, list(columns.values()), marks)
        cells = table.texts(list(kept.values()))
        if table.delimiter and "predicted" in table.names:  # We wrote it.
            cells = [list(map(unescaped, column)) for column in cells]
        return _Scored(table.lines, values, dict(zip(kept, cells, strict=True)))

    return file.map(scored)


def _items(cell: str) -> list[str]:
    return list(filter(None, [cell])) if (items := listed_names(cell)) is None else items


def _holds_lists(table: Table, column: int) -> bool:
    return any(listed_names(cell) is not None for cell in table.cells(column)[:_SAMPLED])


def _names_and_numbers(table: Table, index: LabelIndex) -> tuple[int, int] | None:
    """The one column of labels or of lists of them, and the one of their numbers, if the first rows have those."""
    columns = range(min(len(table.names), _SAMPLED))
    items = [[item for cell in cells[:_SAMPLED] for item in _items(cell)] for cells in table.texts(columns)]
    named = [k for k in columns if most(index.find(split_path(name, ARROW))[1] for name in items[k])]
    named = [k for k in named if role_of(table.names[k]) != "id"] or named
    numeric = [k for k in columns if most(map(marks_of, items[k]))]
    # Ids and ranks are numbers too, but whole ones.
    likely = [k for k in numeric if _HEADER_OF_SCORES.search(table.names[k]) or not all(map(str.isdecimal, items[k]))]
    are_lists = [_holds_lists(table, k) for k in columns]
    pairs = [(k, j) for k in named for j in likely or numeric if j != k and are_lists[j] == are_lists[k]]
    if len(pairs) > 1:
        names = listed(table.names[k] for k in sorted({k for pair in pairs for k in pair}))
        raise table.source.error(f"The labels and scores could be in any of {names}. Keep one column of each.")
    return pairs[0] if pairs else None


def _listed(
    file: Chunks[Table], pair: tuple[int, int], kept: dict[str, int], graph: LabelGraph, *, are_named: bool
) -> Chunks[_Scored]:
    """Rows that list their labels and scores; or one label a line, in which case the file is held in memory."""
    first = next(iter(file))
    source = first.source
    if first.header and marks_of(first.names[pair[1]]):
        raise first.error("This looks like a label and its score, and no header.")
    index = LabelIndex(graph)

    @cache
    def column_of(name: str) -> int | None:
        found, is_whole = index.find(split_path(name, ARROW))
        return found[-1] if is_whole else None

    def scored(rows: list[_Listing]) -> _Scored:
        values = np.full((len(rows), len(graph)), np.nan)
        for row, (line, _, entries) in zip(values, rows, strict=True):
            for name, value in entries:
                if (k := column_of(name)) is None:
                    raise source.error(f"The graph has no label {shown(name)}{index.hint(name)}. Correct it.", line)
                if not np.isnan(row[k]) or np.isnan(value):
                    raise source.error(f"{shown(name)} needs exactly one score in this row. Correct it.", line)
                row[k] = value
        lines, cells, _ = zip(*rows, strict=True)
        return _Scored(lines, values, dict(zip(kept, zip(*cells, strict=True), strict=True)))

    rows: Iterable[_Listing]
    if _holds_lists(first, pair[0]):
        rows = Chunks(partial(_rows_of_lists, file, [*pair, *kept.values()]))
    else:
        rows, kept = _rows_of_lines(file, pair, kept, are_named=are_named)
    size = max(1, min(tables.ROWS, tables.CHARACTERS // len(graph)))

    def batches() -> Iterator[_Scored]:
        rest = iter(rows)
        while batch := list(islice(rest, size)):
            yield scored(batch)

    return Chunks(batches)


def _rows_of_lists(file: Chunks[Table], columns: list[int]) -> Iterator[_Listing]:
    for table in file:
        for line, names, scores, *kept in zip(table.lines, *table.texts(columns), strict=True):
            names, scores = _items(names), _items(scores)
            if len(names) != len(scores):
                raise table.source.error("This row does not have one score for each of its labels. Correct it.", line)
            values = plain_numbers(table.source, scores, "the scores", [line] * len(scores))
            yield line, kept, list(zip(names, values, strict=True))


def _rows_of_lines(
    file: Chunks[Table], pair: tuple[int, int], kept: dict[str, int], *, are_named: bool
) -> tuple[list[_Listing], dict[str, int]]:
    """Make a row of the lines with one id, wherever they stand. A column that varies within a row cannot be kept."""
    chunks = list(file)  # Each loop over the file would read it anew.
    first = chunks[0]
    marks = decimal_marks(chunks, pair[1:])
    lines = [line for table in chunks for line in table.lines]
    values = [value for table in chunks for value in _numbers(table, [pair[1]], marks)[:, 0].tolist()]
    cells = {k: [cell for table in chunks for cell in table.cells(k)] for k in range(len(first.names))}
    names, others = cells[pair[0]], {k: column for k, column in cells.items() if k not in pair}
    tops = _first_of_rows(first, lines, names, others, list(kept.values()) if are_named else [])
    varying = [
        name for name, k in kept.items() if any(cell != cells[k][t] for cell, t in zip(cells[k], tops, strict=True))
    ]
    for name in varying[:1]:
        if are_named:
            raise first.source.error(f"Column {name!r} differs among the lines of one row. Leave it out of --keep.")
        first.source.warn(f"Column {name!r} differs among the lines of one row, and is left out.")
    kept = {name: k for name, k in kept.items() if name not in varying}
    rows: dict[int, _Listing] = {top: (lines[top], [cells[k][top] for k in kept.values()], []) for top in tops}
    for top, name, value in zip(tops, names, values, strict=True):
        rows[top][2].append((name, value))
    return list(rows.values()), kept


def _first_of_rows(
    table: Table, lines: list[int], names: list[str], cells: dict[int, list[str]], named: list[int]
) -> list[int]:
    """Return the first line of each line's row. The ids are the column under which no row has a label twice."""

    def tops(columns: Sequence[int]) -> tuple[int, ...]:
        first: dict[tuple[str, ...], int] = {}
        return tuple(
            first.setdefault(key, k) for k, key in enumerate(zip(*map(cells.__getitem__, columns), strict=True))
        )

    if not cells and (len(set(names)) < len(names) or not table.delimiter):
        return list(range(len(lines)))  # Each row has only its best label.
    others = [k for k in cells if table.names[k] and all(cells[k])]
    if not others:
        line = next((line for line, *row in zip(lines, *cells.values(), strict=True) if not all(row)), lines[0])
        raise table.source.error("With one label a line, each line needs the id of its row. Add it.", line)
    headed = [k for k in others if role_of(table.names[k]) == "id"] or others
    ids = [k for k in headed if len(set(zip(cells[k], names, strict=True))) == len(names)]
    readings = {tops([k]) for k in [k for k in ids if k in named] or ids} or {tops(headed)}
    if len(readings) > 1:
        columns = listed(table.names[k] for k in ids)
        raise table.source.error(f"The rows' ids could be in any of {columns}. Name one of them with --keep.")
    return list(readings.pop())


def _completed(
    source: Source, file: Chunks[_Scored], graph: LabelGraph, *, are_scores: bool, are_listed: bool
) -> Chunks[Unlabelled]:
    """Check the numbers, and give a probability to each label that has none.

    A leaf gets 0. A parent gets the sum of its leaves if the numbers are a softmax over those, and else their greatest.
    """
    ancestors = rules_of(graph).ancestors.astype(float)
    parents = np.unique(rules_of(graph).implications[:, 1])
    least, greatest, is_softmax = np.inf, -np.inf, len(parents) > 0
    for lines, values, _ in file:
        _check_range(source, lines, values, graph, are_scores=are_scores)
        least, greatest = min(least, values.min()), max(greatest, values.max())
        is_over = np.nansum(values, axis=1) > 1 + _ROUNDING
        is_softmax &= bool(np.isnan(values[:, parents]).all())
        if is_softmax and is_over.any() and not are_listed:
            message = "Only the leaves have columns, but this row adds up to more than 1, so it is no softmax."
            raise source.error(f"{message} Give the parents columns too.", lines[is_over.argmax()])
        is_softmax &= not is_over.any()
    if are_scores and (least >= 0 or greatest <= 0):
        are_shares = 0 <= least <= greatest <= 1
        advice = "If they are probabilities, leave it out" if are_shares else "Turn them into probabilities"
        source.warn(f"All values have the same sign, but --scores reads log-odds, for which 0 is even. {advice}.")

    def completed(rows: _Scored) -> Unlabelled:
        is_missing = np.isnan(rows.values)
        values = np.nan_to_num(rows.values)
        if is_softmax:
            return Unlabelled(np.minimum(values @ ancestors, 1), rows.kept)
        for row, k in np.argwhere(values * is_missing.any(axis=1, keepdims=True)):
            above = ancestors.indices[ancestors.indptr[k] : ancestors.indptr[k + 1]]
            above = above[is_missing[row, above]]
            values[row, above] = np.maximum(values[row, above], values[row, k])
        return Unlabelled(values, rows.kept)

    return file.map(completed)


def _check_range(source: Source, lines: Sequence[int], values: Floats, graph: LabelGraph, *, are_scores: bool) -> None:
    for row, k in np.argwhere(np.isnan(values) if are_scores else (values < 0) | (values > 1)):
        if are_scores:
            raise source.error(f"With --scores, {graph.labels[k]!r} needs a score too. Add it.", lines[row])
        raise source.error(
            f"{graph.labels[k]!r} has {values[row, k]:g}, which is no probability from 0 to 1. For log-odds or margins "
            "add --scores, and divide percentages by 100.",
            lines[row],
        )
