"""Choose the label columns: those that are named, declared, or headed as labels."""

import re

from hexembed.data.request import Request
from hexembed.data.tables.header import is_headed_by_a_row_of_numbers
from hexembed.data.tables.labels.forms import is_indicator
from hexembed.data.tables.numbers import are_plain, decimal_marks
from hexembed.data.tables.table import Table, folded, no_header_advice
from hexembed.io.wording import option, shown
from hexmodel.graph import LabelGraph, rules_of

#: Headers that need not be named to be read as the labels.
LABEL_HEADERS = ("labels", "label")
_BETWEEN_NAMES = re.compile(r"""[|;,@>/\n\[\]{}'"]""")


def label_columns(table: Table, request: Request) -> list[int]:
    """Return the label columns. A file that follows training may have none."""
    if request.labels:
        columns = table.select(request.labels, f"Correct {option('labels')}.")
        if is_headed_by_a_row_of_numbers(table):
            table.source.warn(f"These numbers are read as the names of the columns.{no_header_advice()}", table.header)
        return columns
    if request.skip_labels and request.schema.features:
        return []
    trained = request.schema.label_columns
    if any(table.find(name) is not None for name in trained):
        return table.require(trained, "The training file had it: give all label columns or none.")
    if len(table.hierarchies) > 1:
        names = " and ".join(repr(table.names[column]) for column in table.hierarchies)
        raise table.source.error(f"{names} are all hierarchical. Choose one with {option('labels')}.")
    is_numbered = any(table.find(name) is not None for name in LABEL_HEADERS)
    if request.label_names and (not is_numbered or all(table.find(name) is not None for name in request.label_names)):
        return table.require(request.label_names, f"Correct {option('label_names')}.")
    columns = list(table.hierarchies) or table.label_columns or _columns_named_for_labels(table, request)
    columns = columns or _keys_of_labels(table, request)
    if not columns and not request.follows:
        raise table.source.error(
            f"It is not clear which columns hold the labels. Name them with {option('labels')}, or give "
            f"Mulan's XML file as {option('graph')}. The columns are {table.listing()}."
            + (no_header_advice() if table.header else ""),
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
    known = set(map(folded, request.known_labels()))
    if table.header and named and not headed:
        _refuse_row_as_header(table, named, request)
    if not headed or headed[0] in named:
        return named
    # Among the words of a bag there may be "label". Its counts are then no names, and every label has a column.
    cells = set(table.cells(headed[0])) - {"", "?"}
    is_word = len(named) == len(known) > 0 and all(map(decimal_marks, cells)) and known.isdisjoint(cells)
    return named if is_word else headed[:1]


def _keys_of_labels(table: Table, request: Request) -> list[int]:
    """The columns of an object called labels that says true or false of each."""
    columns = [k for k in table.matching(LABEL_HEADERS[0]) if table.names[k] not in request.schema.features]
    return columns if len(columns) > 1 and all(is_indicator(cell) for k in columns for cell in table.cells(k)) else []


def _refuse_row_as_header(table: Table, named: list[int], request: Request) -> None:
    """The first row of a file with no header holds a label's name too. Under an indicator's name there is none."""
    known = set(map(folded, request.known_labels()))
    for column in named:
        name = table.names[column]
        cells = [cell for cell in set(table.cells(column)) if not is_indicator(cell)]
        below = {piece for cell in cells for piece in map(folded, [cell, *_BETWEEN_NAMES.split(cell)])} & known
        if not below and not is_headed_by_a_row_of_numbers(table):
            continue
        message = f"{shown(name)} is a label, as are cells under it, so this looks like a row.{no_header_advice()}"
        message += f" If it is the header, name the label columns with {option('labels')}."
        if not (below and _has_plain_names(table, named) and _is_above_all(request.graph, folded(name), below)):
            raise table.source.error(message, table.header)
        table.source.warn(f"The label {shown(name)} is read as a column's name.{no_header_advice()}", table.header)


def _has_plain_names(table: Table, labels: list[int]) -> bool:
    """Whether each other column is headed by a plain word, or holds numbers under a name that is none."""
    others = set(range(len(table.names))) - set(labels)
    are_names = (re.fullmatch(r"[^\W\d]+", table.names[k]) or are_plain(table.cells(k)) for k in others)
    return all(are_names) and not table.doubt()


def _is_above_all(graph: LabelGraph | None, name: str, others: set[str]) -> bool:
    """Whether a label could head a column of the others, as animal heads cat and dog."""
    if graph is None:
        return False
    column = {folded(str(label)): k for k, label in enumerate(graph.labels)}
    return name in column and all(
        other in column and rules_of(graph).ancestors[column[other], column[name]] for other in others
    )
