"""Which columns of a table hold the labels, and how: as indicators, levels, tags, separate targets or lists."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from hexembed.data.label_lists import BITS, indicators, joiner_of, listed_labels, marked, truth_of
from hexembed.data.labels import LabelIndex, RowLabels
from hexembed.data.literals import listed_names
from hexembed.data.request import Request
from hexembed.data.schema import INDICATORS, LISTS, MARKS, VECTORS, Schema
from hexembed.data.values import marks_of, strings
from hexembed.io.formats import AUTO_BLANKS, COLUMN_FORMS, LEVELS, NO_LABELS, TAGS, TARGETS, UNKNOWN_BLANKS
from hexembed.io.readings import Choice, Unclear
from hexembed.io.table import Table, folded
from hexembed.io.wording import option, shown
from hexembed.io.words import PLACEHOLDERS
from hexmodel.arrays import Ints
from hexmodel.graph.paths import UNKNOWN, Steps, known_steps, split_path

#: Headers that need not be named to be read as the labels.
LABEL_HEADERS = ("labels", "label")
_HEADER_OF_TAGS = re.compile(r"(?i)(tag|keyword|label|genre|topic|theme)s?[ _.-]?[0-9a-z]?")


def label_columns(table: Table, request: Request) -> list[int]:
    """Return the columns that are named, declared, or headed as labels. A file that follows training may have none."""
    if request.labels:
        return table.select(request.labels, f"Correct {option('labels')}.")
    if request.skip_labels and request.schema.features:
        return []
    if any(table.find(name) is not None for name in request.schema.label_columns):
        return table.require(request.schema.label_columns, "The training file had it: give all label columns or none.")
    if len(table.hierarchies) > 1:
        cause = table.source.error(f"Several columns are hierarchical. Choose one with {option('labels')}.")
        raise Unclear(cause, [{"labels": table.names[k]} for k in table.hierarchies])
    columns = list(table.hierarchies) or table.label_columns or _headed_as_labels(table, request)
    if not columns and not request.follows:
        raise table.error(
            f"It is not clear which columns hold the labels. Name them with {option('labels')}, or give "
            f"Mulan's XML file as {option('graph')}. The columns are {table.listing()}."
        )
    return columns


def _headed_as_labels(table: Table, request: Request) -> list[int]:
    """The column headed "labels"; or those that bear the labels' names; or the keys of an object called labels."""
    features = {table.find(name) for name in (*request.schema.features, *request.text, *request.features)}
    known = request.known_labels()
    headed, named = (
        [k for k in dict.fromkeys(map(table.find, names)) if k is not None and k not in features]
        for names in (LABEL_HEADERS, known)
    )
    if request.label_names and (not headed or len(named) == len(known)):
        return table.require(request.label_names, f"Correct {option('label_names')}.")
    if headed and headed[0] not in named:
        # Among the words of a bag there may be "label". Its counts are then no names, and every label has a column.
        cells = set(table.cells(headed[0])) - {"", UNKNOWN}
        if not (len(named) == len(known) > 0 and all(map(marks_of, cells)) and cells.isdisjoint(known)):
            return headed[:1]
    if named:
        _refuse_row_as_header(table, named, request)
        return named
    keys = [k for k in table.matching(LABEL_HEADERS[0]) if k not in features]
    are_truths = all(truth_of(cell) in BITS for cells in table.texts(keys) for cell in set(cells))
    return keys if len(keys) > 1 and are_truths else []


def _refuse_row_as_header(table: Table, named: list[int], request: Request) -> None:
    """The first row of a file with no header holds a label's name too. Under an indicator's name there is none."""
    known = set(map(folded, request.known_labels()))
    for column, cells in zip(named, table.texts(named), strict=True) if table.header else ():
        odd = [cell for cell in set(cells) if truth_of(cell) not in BITS]
        if any(folded(piece) in known for cell in odd for piece in [cell, *re.split(r"""[|;,@>/\n\[\]{}'"]""", cell)]):
            message = f"{shown(table.names[column])} is a label, as are cells under it, so this may be a row."
            choices: list[Choice] = [{"header": False, "labels": str(column + 1)}, {"labels": table.names[column]}]
            raise Unclear(table.source.error(message, table.header or 0), choices)


def read_labels(table: Table, columns: list[int], request: Request) -> tuple[RowLabels, Schema]:
    """Return each row's labels, and the part of the schema that says how the columns hold them."""
    _refuse_objects_among_labels(table, columns)
    unknown = request.unknown or request.schema.unknown
    cells, codes = _distinct(table, columns, unknown)
    counts = np.bincount(codes)
    as_trained = columns == [table.find(name) for name in request.schema.label_columns]
    known_form = request.label_form or (request.schema.label_form if as_trained else None)
    form = known_form or _form(cells, counts, request)
    schema = Schema(label_form=form)
    if form in (LISTS, LEVELS, TAGS) and not (request.graph or unknown or cells.categories or cells.hierarchies):
        _refuse_placeholders(cells)
    if form in (LISTS, VECTORS):
        labels, schema = listed_labels(cells, counts, known_form, request)
    elif form in (INDICATORS, MARKS):
        labels = _indicators(cells, form, request, unknown)
    else:
        labels = {LEVELS: _levels, TAGS: _tags, TARGETS: _targets}[form](cells, request)
    if schema.label_form in (LISTS, LEVELS, TAGS):
        as_in_training = request.schema.blanks if request.schema.label_columns else None
        blanks = request.blanks or as_in_training or _usual_blanks(cells, counts, labels, schema, request)
        labels, schema = _with_blanks(labels, blanks), replace(schema, blanks=blanks)
    elif request.blanks:
        raise table.source.error(
            f"{option('blanks')} is for labels that are named, and these are {form}. Leave it out."
        )
    return replace(labels, codes=codes), replace(schema, label_columns=tuple(cells.names), unknown=unknown)


def _refuse_objects_among_labels(table: Table, columns: list[int]) -> None:
    """A JSON object's keys are columns of their own, so its row would seem to have no label."""
    name = table.names[columns[0]]
    parts = [other for k, other in enumerate(table.names) if other.startswith(f"{name}.") and k not in columns]
    if parts and table.form == "JSON Lines":
        raise table.source.error(f"Some rows have their labels in {name!r}, and some in {parts[0]!r}. Write all alike.")


def _distinct(table: Table, columns: list[int], unknown: str | None) -> tuple[Table, Ints]:
    """The label columns of the first row of each kind, with ? for the mark `unknown`; and each row's kind."""
    kinds: dict[tuple[str, ...], int] = defaultdict(count().__next__)
    codes = np.fromiter(map(kinds.__getitem__, zip(*table.texts(columns), strict=True)), np.int64)
    lines = [table.lines[row] for row in np.unique(codes, return_index=True)[1]]
    values = [[marked(cell, unknown) for cell in cells] for cells in zip(*kinds, strict=True)]
    cells = Table(table.source, table.form, [table.names[k] for k in columns], lines, values, table.header)
    for place, column in enumerate(columns):
        if table.is_declared and column in table.categories:
            cells.categories[place] = table.categories[column]
        if column in table.hierarchies:
            cells.hierarchies[place] = table.hierarchies[column]
    cells.label_columns = [place for place, column in enumerate(columns) if column in table.label_columns]
    cells.delimiter = table.delimiter
    return cells, codes


def _form(cells: Table, counts: Ints, request: Request) -> str:
    """Tell how the columns hold labels. A few odd cells among zeros and ones are mistakes, not levels."""
    declared = {truth_of(value) for values in cells.categories.values() for value in values}
    if len(cells.label_columns) == len(cells.names) > 1 and declared - BITS:
        return TARGETS
    truths = Counter[str]()
    for column in cells.values:
        for cell, n_rows in zip(column, counts, strict=True):
            truths[truth_of(cell)] += n_rows
    true, false = truths["1"], truths["0"] + truths["-1"]
    others = [n_cells for truth, n_cells in truths.items() if truth not in BITS]
    known = set(map(folded, request.known_labels()))
    are_named = known.issuperset(map(folded, cells.names))
    if len(cells.names) == 1:
        if cells.hierarchies or others or not (are_named if known else true and false):
            return LISTS
    elif sum(others) > (true + false) / 4 and not (len(others) == 1 and (are_named or (true and false))):
        return _form_of_names(cells, request)
    return INDICATORS if false or declared else MARKS


def _form_of_names(cells: Table, request: Request) -> str:
    """Several columns of names are tags if their headers and their cells say so, and else levels if they nest."""
    rows = [[cell for cell in row if cell not in ("", UNKNOWN)] for row in zip(*cells.values, strict=True)]
    pairs = {pair for pair in zip(*cells.values[:2], strict=True) if {"", UNKNOWN}.isdisjoint(pair)}
    n_parents = Counter(lower for upper, lower in pairs if lower != upper and not lower.isdecimal())
    share_names = len(n_parents.keys() & cells.values[0]) >= max(1, len(n_parents) / 2)
    are_tags = all(map(_HEADER_OF_TAGS.fullmatch, cells.names))
    if request.graph:
        index = LabelIndex(request.graph)
        are_paths = all(index.find(tuple(row))[1] for row in rows if row) and not any(_gaps(cells))
        are_labels = all(index.find((name,))[1] for row in rows for name in row)
        return TAGS if are_tags and are_labels and not are_paths else LEVELS
    if are_tags and share_names:
        return TAGS
    is_upside_down = len(pairs) == len(dict(pairs)) > len({lower for _, lower in pairs}) > 1
    doubts = {
        "it looks like the level above": is_upside_down,
        "the two hold the same names": share_names,
        "they are headed as tags": all(re.match("(?i)tag|keyword", name) for name in cells.names),
        "most of its names stand under several": sum(n > 1 for n in n_parents.values()) > max(1, len(n_parents) / 2),
        "some cells hold lists": any((request.separator or "|") in name for row in rows for name in row),
    }
    if doubt := next(filter(doubts.get, doubts), None):
        cause = cells.source.error(f"{cells.names[1]!r} may be the level under {cells.names[0]!r}, but {doubt}.")
        turned: list[Choice] = [{"labels": cells.names[::-1]}] if is_upside_down else []
        raise Unclear(cause, [*turned, *({"label_form": form} for form in COLUMN_FORMS)])
    return LEVELS


def _refuse_placeholders(cells: Table) -> None:
    """NULL is what a program writes for nothing. So are NA and None, unless other cells are left empty."""
    for k, column in enumerate(cells.values):
        nulls = PLACEHOLDERS - {"-"} | ({"-1"} if k else set())  # -1 pads paths of integers.
        for line, cell in zip(cells.lines, column, strict=True):
            if cell.lower() in nulls or (cell in ("NA", "None", "-") and "" not in column):
                cause = cells.source.error(f"{shown(cell)} may be a label, or a mark for one that is unknown.", line)
                raise Unclear(cause, [{"unknown": cell}, {"unknown": UNKNOWN}])


def _usual_blanks(cells: Table, counts: Ints, labels: RowLabels, schema: Schema, request: Request) -> str:
    """A list of labels may be empty, but a row of a taxonomy has a path.

    Plain names are taken for paths of one step if there are several, and most rows have one.
    """
    if schema.label_form != LISTS:
        return AUTO_BLANKS if schema.label_form == LEVELS else NO_LABELS
    column = cells.values[0]
    has_lists = any(listed_names(cell) is not None for cell in column)
    if has_lists and "" in column and not cells.delimiter:
        cause = cells.source.error("This row has no list of labels, not even [].", cells.lines[column.index("")])
        raise Unclear(cause, [{"blanks": NO_LABELS}, {"blanks": AUTO_BLANKS}])
    if request.row_id or has_lists or cells.hierarchies or any(len(row) > 1 for row in labels.true):
        return NO_LABELS
    named = {row[0]: n for row, n in zip(labels.true, counts, strict=True) if row and row != [(UNKNOWN,)]}
    are_classes = len(named) > 1 and sum(named.values()) > sum(counts[[not row for row in labels.true]])
    return AUTO_BLANKS if are_classes or any(len(steps) > 1 for steps in named) else NO_LABELS


def _with_blanks(labels: RowLabels, blanks: str) -> RowLabels:
    true = [row or [(UNKNOWN,)] for row in labels.true]
    if blanks == UNKNOWN_BLANKS and all(len(row) == 1 for row in true):
        true = [[(*known_steps(row[0]), UNKNOWN)] for row in true]
    return labels if blanks == NO_LABELS else replace(labels, true=true)


def _indicators(cells: Table, form: str, request: Request, unknown: str | None) -> RowLabels:
    """The names are those of the columns, or of their keys if they are of one object, as ``cats.oak`` is."""
    known = request.known_labels()
    spelling = {folded(name): name for name in known} | {name: name for name in known}
    owner = "" if cells.header or cells.names[0] in known or cells.is_declared else _owner(cells.names)
    names = [name.removeprefix(owner) for name in cells.names]
    names = [spelling.get(name) or spelling.get(folded(name), name) for name in names]
    # An empty cell is unknown where false is written out, and false where only true is marked.
    rows = [[cell or ("0" if form == MARKS else UNKNOWN) for cell in row] for row in zip(*cells.values, strict=True)]
    truths = {truth_of(cell) if cell else "" for column in cells.values for cell in column}
    if {"-1", ""} <= truths and not (unknown or request.follows or "0" in truths):
        line = next(line for line, row in zip(cells.lines, rows, strict=True) if "-1" in map(truth_of, row))
        cause = cells.source.error("Of -1 and an empty cell, either may be false and the other unknown.", line)
        raise Unclear(cause, [{"unknown": "-1"}, {"unknown": UNKNOWN}])
    return indicators(cells, names, rows, is_settled=bool(unknown))


def _owner(names: Sequence[str]) -> str:
    owners = (names[0][: dot + 1] for dot, sign in enumerate(names[0]) if sign == ".")
    return next((owner for owner in owners if all(name.startswith(owner) for name in names)), "")


def _gaps(cells: Table) -> Iterator[tuple[int, str]]:
    """Yield the line and column of each empty level above one that is named."""
    for line, *row in zip(cells.lines, *cells.values, strict=True):
        if not all(row[: len(known_steps(tuple(filter(None, row))))]):
            yield line, cells.names[row.index("")]


def _levels(cells: Table, request: Request) -> RowLabels:
    for line, name in _gaps(cells):
        message = f"Level {name!r} is missing from a path. Fill it in, or write ? there if it is unknown."
        raise Unclear(cells.source.error(message, line), [{"label_form": TAGS}] * (not request.label_form))
    paths = [tuple(filter(None, row)) for row in zip(*cells.values, strict=True)]
    return RowLabels(cells.lines, [[steps] if steps else [] for steps in paths])


def _tags(cells: Table, request: Request) -> RowLabels:
    """Each cell is one of the row's labels, and it does not matter in which column."""
    joiner = joiner_of({cell for column in cells.values for cell in column} - {"", UNKNOWN}, request)
    true = [[split_path(cell, joiner) for cell in row if cell] for row in zip(*cells.values, strict=True)]
    return RowLabels(cells.lines, true, joiner)


def _targets(cells: Table, request: Request) -> RowLabels:
    """Each column is a question of its own, with a label ``column=value`` for each answer. A gap is unknown."""
    true: list[list[Steps]] = [[] for _ in cells.lines]
    unknown: list[list[Steps]] = [[] for _ in cells.lines]
    every: list[Steps] = []
    for k, name in enumerate(cells.names):
        given = strings(cells, k)
        names = [f"{name}={value}" for value in [*cells.categories.get(k, ()), *sorted(set(filter(None, given)))]]
        names += [label for label in request.known_labels() if label.startswith(f"{name}=")]
        answers: list[Steps] = [(label,) for label in dict.fromkeys(names)]
        every += answers
        for row, value in enumerate(given):
            if value is None:
                unknown[row] += answers
            else:
                true[row].append((f"{name}={value}",))
    return RowLabels(cells.lines, true, unknown=unknown, columns=every)
