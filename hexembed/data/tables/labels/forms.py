"""The ways in which a table's columns hold labels: indicators, levels, tags, separate targets, or a list."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from hexembed.data.labels import LabelIndex, RowLabels
from hexembed.data.request import Request
from hexembed.data.schema import INDICATORS, LISTS, MARKS, VECTORS, Schema
from hexembed.data.tables.labels.lists import joiner_of, listed_labels
from hexembed.data.tables.labels.literals import listed_names
from hexembed.data.tables.labels.signs import are_headed_as_tags, share_names, warn_of_odd_levels, warn_of_placeholders
from hexembed.data.tables.table import Table, folded
from hexembed.io.formats import AUTO_BLANKS, LEVELS, NO_LABELS, TAGS, TARGETS, UNKNOWN_BLANKS
from hexembed.io.wording import option, setting, shown
from hexembed.taxonomies.label_paths import draft_of_paths
from hexmodel.graph.paths import UNKNOWN, Steps, known_steps, path_joiner, split_path

_TRUE = {"1", "1.0", "1,0", "1.00", "+1", "true", "yes", "y", "t", "x", "✓"}
_FALSE = {"0", "0.0", "0,0", "0.00", "-1", "false", "no", "n", "f"}
_UNKNOWN = {"", "?", "na", "n/a", "#n/a", "nan", "null"}


def read_labels(table: Table, columns: list[int], request: Request) -> tuple[RowLabels, Schema]:
    """Return each row's labels, and the part of the schema that says how the columns hold them."""
    as_trained = columns == [table.find(name) for name in request.schema.label_columns]
    known_form = request.label_form or (request.schema.label_form if as_trained else None)
    form = known_form or _form(table, columns, request)
    schema = Schema(label_form=form)
    if form in (LISTS, VECTORS):
        labels, schema = listed_labels(table, columns[0], known_form, request)
    elif form == LEVELS:
        if len(columns) > 1:
            warn_of_odd_levels(table, columns, request)
        labels = _levels(table, columns)
    elif form == TAGS:
        labels = _tags(table, columns, request)
    elif form == TARGETS:
        labels = _targets(table, columns, request)
    else:
        labels = _indicators(table, columns, form, request)
    if form in (LISTS, LEVELS, TAGS):
        as_in_training = request.schema.blanks if request.schema.label_columns else None
        blanks = request.blanks or as_in_training or _usual_blanks(table.cells(columns[0]), labels, schema, request)
        labels = _with_blanks(labels, blanks)
        schema = replace(schema, blanks=blanks)
    elif request.blanks:
        raise table.source.error(
            f"{option('blanks')} is for labels that are named, and these are {form}. Leave it out."
        )
    return labels, replace(schema, label_columns=tuple(table.names[column] for column in columns))


def is_indicator(cell: str) -> bool:
    """Whether a cell says true, false or unknown."""
    return any(cell.lower() in spellings for spellings in (_TRUE, _FALSE, _UNKNOWN))


def _form(table: Table, columns: list[int], request: Request) -> str:
    """Tell how the columns hold labels. A few odd cells among zeros and ones are mistakes, not levels."""
    if columns[0] in table.hierarchies and len(columns) == 1:
        return LISTS
    declared = {value.lower() for column in columns for value in table.categories(column)}
    if len(columns) > 1 and set(columns) <= set(table.label_columns) and declared - _TRUE - _FALSE:
        return TARGETS
    counts = Counter(cell.lower() for column in columns for cell in table.cells(column))
    true, false, unknown = (sum(counts[cell] for cell in cells) for cells in (_TRUE, _FALSE, _UNKNOWN))
    others = counts.total() - true - false - unknown
    if len(columns) == 1:
        known = set(map(folded, request.known_labels()))
        named = folded(table.names[columns[0]]) in known if known else true > 0 and false > 0
        if others or not named:
            return LISTS
    elif others > (true + false) / 4:
        return _form_of_names(table, columns, request)
    return INDICATORS if false else MARKS


def _form_of_names(table: Table, columns: list[int], request: Request) -> str:
    """Several columns of names are levels, unless both their headers and their cells say tags."""
    if not are_headed_as_tags(table, columns):
        return LEVELS
    if not request.graph:
        return TAGS if share_names(table, columns) else LEVELS
    index = LabelIndex(request.graph)
    rows = {tuple(cell for cell in cells if cell != "?") for cells in zip(*map(table.cells, columns), strict=True)}
    are_paths = all(all(steps[: len(named)]) and index.find(named)[1] for steps in rows if (named := _named(steps)))
    are_labels = all(index.find((name,))[1] for name in {name for steps in rows for name in _named(steps)})
    return TAGS if are_labels and not are_paths else LEVELS


def _usual_blanks(cells: Sequence[str], labels: RowLabels, schema: Schema, request: Request) -> str:
    """A list of labels may be empty, but a row of a taxonomy has a path.

    Plain names are taken for paths of one step if there are several, and most rows have one.
    """
    if schema.label_form != LISTS:
        return AUTO_BLANKS if schema.label_form == LEVELS else NO_LABELS
    if schema.separator or request.row_id or any(listed_names(cell) is not None for cell in set(cells)):
        return NO_LABELS
    named = [row[0] for row in labels.true if row]
    are_classes = len(set(named)) > 1 and len(named) > labels.true.count([])
    return AUTO_BLANKS if are_classes or any(len(steps) > 1 for steps in named) else NO_LABELS


def _with_blanks(labels: RowLabels, blanks: str) -> RowLabels:
    if blanks == NO_LABELS:
        return labels
    true = [row or None for row in labels.true]
    if blanks == UNKNOWN_BLANKS and all(len(row) == 1 for row in true if row):
        true = [row and [(*row[0], UNKNOWN)] for row in true]
    return replace(labels, true=true)


def _named(cells: Steps) -> Steps:
    return tuple(filter(None, cells))


def _indicators(table: Table, columns: list[int], form: str, request: Request) -> RowLabels:
    """An empty cell is unknown where false is written out, and false where only true is marked."""
    known = request.known_labels()
    spelling = {folded(name): name for name in known} | {name: name for name in known}
    names = [spelling.get(name) or spelling.get(folded(name), name) for name in _headers(table, columns, known)]
    joiner = path_joiner(names)
    paths = [split_path(name, joiner) for name in names]
    true: list[list[Steps]] = [[] for _ in table.lines]
    unknown: list[list[Steps]] = [[] for _ in table.lines]
    for column, steps in zip(columns, paths, strict=True):
        for row, cell in enumerate(map(str.lower, table.cells(column))):
            if cell in _FALSE or (form == MARKS and not cell):
                continue
            if cell not in _TRUE and cell not in _UNKNOWN:
                message = f"{shown(cell)} in label column {table.names[column]!r} is not 0 or 1."
                raise table.source.error(f"{message} Correct it, or write ? if it is unknown.", table.lines[row])
            (true if cell in _TRUE else unknown)[row].append(steps)
    declared = draft_of_paths(table.source.name, dict.fromkeys(paths, table.header), joiner, root=False)
    return RowLabels(table.lines, true, joiner, unknown, paths, declared)


def _headers(table: Table, columns: list[int], known: Collection[str]) -> list[str]:
    """The names of some columns. Those of one object, such as ``cats.oak`` and ``cats.elm``, are its keys."""
    names = [table.names[column] for column in columns]
    owner = next((owner for owner in table.objects if all(name.startswith(f"{owner}.") for name in names)), None)
    return names if owner is None or names[0] in known else [name.removeprefix(f"{owner}.") for name in names]


def _levels(table: Table, columns: list[int]) -> RowLabels:
    true: list[list[Steps] | None] = []
    for line, *cells in zip(table.lines, *map(table.cells, columns), strict=True):
        steps = tuple(filter(None, cells))
        known = known_steps(steps)
        if not all(cells[: len(known)]):
            gap = table.names[columns[cells.index("")]]
            raise table.source.error(
                f"Level {gap!r} is missing from a path. Fill it in, or write ? there if it is unknown. "
                f"The columns of {option('labels')} are read as levels, from the top down; if they are "
                f"not, set {setting('label_form', TAGS)}.",
                line,
            )
        true.append([steps] if known else None if steps else [])
    return RowLabels(table.lines, true)


def _tags(table: Table, columns: list[int], request: Request) -> RowLabels:
    """Each cell is one of the row's labels, and it does not matter in which column."""
    if not request.graph:
        warn_of_placeholders(table, columns)
    rows = [_named(cells) for cells in zip(*map(table.cells, columns), strict=True)]
    joiner = joiner_of(list({name for names in rows for name in names} - {"?"}), request)
    true = [None if "?" in names else [split_path(name, joiner) for name in names] for names in rows]
    return RowLabels(table.lines, true, joiner)


def _targets(table: Table, columns: list[int], request: Request) -> RowLabels:
    """Each column is a question of its own, with a label ``column=value`` for each answer. A gap is unknown."""
    true: list[list[Steps]] = [[] for _ in table.lines]
    unknown: list[list[Steps]] = [[] for _ in table.lines]
    every: list[Steps] = []
    for column in columns:
        prefix = f"{table.names[column]}="
        cells = table.strings(column)
        names = [prefix + value for value in [*table.categories(column), *sorted(set(filter(None, cells)))]]
        names += [name for name in request.known_labels() if name.startswith(prefix)]
        answers: list[Steps] = [(name,) for name in dict.fromkeys(names)]
        every += answers
        for row, cell in enumerate(cells):
            if cell is None:
                unknown[row] += answers
            else:
                true[row].append((prefix + cell,))
    return RowLabels(table.lines, true, unknown=unknown, columns=every)
