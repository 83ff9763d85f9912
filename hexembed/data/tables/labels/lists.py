"""One column that lists each row's labels: as names, paths, numbers, a vector of 0 and 1, or a Clus hierarchy."""

import re
from collections.abc import Sequence
from dataclasses import replace

from hexembed.data.label_names import named_labels
from hexembed.data.labels import JOINING_MARKS, LabelIndex, RowLabels
from hexembed.data.request import Request
from hexembed.data.schema import LISTS, VECTORS, Schema
from hexembed.data.tables.labels.literals import listed_names
from hexembed.data.tables.labels.signs import warn_of_absent_lists, warn_of_joined_names, warn_of_placeholders
from hexembed.data.tables.table import Table
from hexembed.io.wording import option, shown
from hexembed.taxonomies.graph_file import without_root
from hexembed.taxonomies.label_paths import draft_of_paths
from hexmodel.graph.hex_format import GraphDraft
from hexmodel.graph.paths import ARROW, SLASH, Steps, is_root, path_joiner, split_path

_BITS = {"0": False, "0.0": False, "false": False, "1": True, "1.0": True, "true": True}
_SCORE = re.compile(r"[+-]?(0(\.[0-9]*)?|1(\.0*)?|[0-9.]+e-[0-9]+)")
#: What Clus writes for a row with no label.
_EMPTY_SET = "n"


def listed_labels(table: Table, column: int, form: str | None, request: Request) -> tuple[RowLabels, Schema]:
    """Return each row's labels, and what a later file needs to be read alike. `form` is that of training."""
    if column in table.hierarchies:
        return _hierarchy(table, column), Schema(label_form=LISTS, separator="@")
    cells = table.cells(column)
    names, separator = _split(table, column, request)
    rows = {line: names[cell] for line, cell in zip(table.lines, cells, strict=True)}
    known = [listed for cell, listed in names.items() if cell not in ("", "?")]
    label_names = request.label_names or request.schema.label_names
    if form == VECTORS or (form is None and _are_vectors(known)):
        schema = Schema(label_form=VECTORS, separator=separator, label_names=label_names)
        return _vectors(table, rows, label_names), schema
    _refuse_scores(table, column, known)
    warn_of_absent_lists(table, column)
    schema = Schema(label_form=LISTS, separator=separator)
    distinct = dict.fromkeys(name for listed in known for name in listed)
    if label_names and all(map(str.isdecimal, distinct)) and not set(distinct) <= set(label_names):
        labels, base = named_labels(table.source, rows, label_names, request.known_base())
        return labels, replace(schema, label_names=label_names, label_base=base)
    joiner = joiner_of(list(distinct), request)
    if not request.graph:
        # Where some cell lists several labels, a name with a space or an ampersand is plainly one.
        marks = set("|;," if any(len(listed) > 1 for listed in known) else JOINING_MARKS) - {joiner}
        warn_of_joined_names(table, column, distinct, () if request.separator else marks)
        warn_of_placeholders(table, [column])
    paths = {name: split_path(name, joiner) for name in [*distinct, "?"]}
    true = [None if row == ["?"] else [paths[name] for name in row] for row in rows.values()]
    return RowLabels(table.lines, true, joiner, numbered=all(map(str.isdecimal, distinct))), schema


def joiner_of(names: Sequence[str], request: Request) -> str:
    """Tell what joins the steps of paths. With a graph a whole name is tried first, so any slash may be tried."""
    return SLASH if request.graph and not any(">" in name for name in names) else path_joiner(names)


def _split(table: Table, column: int, request: Request) -> tuple[dict[str, list[str]], str | None]:
    """The names in each distinct cell, and the separator that was found between them."""
    cells = dict.fromkeys(table.cells(column))
    whole = {cell: listed for cell in cells if (listed := listed_names(cell)) is not None}
    if request.graph:  # A name that the graph knows is never split.
        index = LabelIndex(request.graph)
        whole |= {cell: [cell] for cell in cells if index.find(split_path(cell, ARROW))[1]}
    plain = [cell for cell in cells if cell not in whole]
    separator = request.separator or request.schema.separator or _separator(table, column, plain, request)
    items = {cell: whole.get(cell, cell.split(separator) if separator else [cell]) for cell in cells}
    return {cell: [name for item in row if (name := item.strip())] for cell, row in items.items()}, separator


def _separator(table: Table, column: int, cells: Sequence[str], request: Request) -> str | None:
    # Each value that ARFF declares is one name, whatever its punctuation.
    marks = "|@" if table.has_types(column) and table.categories(column) else "|;\n@,"
    separator = next((mark for mark in marks if any(mark in cell for cell in cells)), None)
    unclear = next((cell for cell in cells if "," in cell and ">" in cell), None)
    if separator == "," and unclear and any("," in name for name in request.known_labels()):
        return None
    if separator == "," and unclear and not request.graph:
        raise table.source.error(
            f"The comma in {shown(unclear)} could be part of a name, or stand between two labels. "
            f"Set {option('separator')} to ',' if it stands between labels, and otherwise to '|'.",
            table.lines[table.cells(column).index(unclear)],
        )
    return separator


def _are_vectors(rows: list[list[str]]) -> bool:
    """Whether lists hold only 0 and 1, in a way that no set of the labels 0 and 1 would."""
    if not all(name.lower() in _BITS for row in rows for name in row):
        return False
    lengths = set(map(len, rows)) - {0}
    return max(lengths, default=0) > 2 or (lengths == {2} and any(row != ["0", "1"] for row in rows))


def _refuse_scores(table: Table, column: int, rows: list[list[str]]) -> None:
    """Equally long lists of probabilities or signs would be read as labels named 0.9 or -1."""
    if len(set(map(len, rows))) == 1 and len(rows[0]) > 1:
        entries = [entry for row in rows for entry in row]
        if all(map(_SCORE.fullmatch, entries)) and not _BITS.keys() >= set(entries):
            message = f"Column {table.names[column]!r} holds vectors such as {shown(' '.join(rows[0]))}."
            raise table.source.error(f"{message} Write each entry as 0 or 1, or list the names of the true labels.")


def _vectors(table: Table, rows: dict[int, list[str]], names: Sequence[str]) -> RowLabels:
    width = len(names) or max(map(len, rows.values()))
    joiner = path_joiner(names)
    paths = [split_path(name, joiner) for name in names or map(str, range(width))]
    true: list[list[Steps] | None] = []
    for line, row in rows.items():
        if row in ([], ["?"]):
            true.append(None)
            continue
        if len(row) != width or not all(bit.lower() in _BITS for bit in row):
            message = f"Expected a 0 or 1 for each of {width:,} labels, found {shown(' '.join(row))}."
            raise table.source.error(f"{message} Correct it, or check {option('label_names')}.", line)
        true.append([steps for steps, bit in zip(paths, row, strict=True) if _BITS[bit.lower()]])
    declared = draft_of_paths(table.source.name, dict.fromkeys(paths, 0), joiner, root=False)
    return RowLabels(table.lines, true, joiner, declared=declared, numbered=not names)


def _hierarchy(table: Table, column: int) -> RowLabels:
    entries, line = table.hierarchies[column]
    joiner = _joiner_of_hierarchy(table, entries, line)
    paths = [split_path(entry, joiner) for entry in entries]
    nothing = {""} if any(_EMPTY_SET in steps for steps in paths) or not paths else {"", _EMPTY_SET}
    true = [
        None if cell == "?" else [split_path(name, SLASH) for name in map(str.strip, cell.split("@")) if name]
        for cell in ("" if cell in nothing else cell for cell in table.cells(column))
    ]
    if joiner != SLASH or not _lists_edges(paths, {steps for row in true for steps in row or ()}):
        draft = draft_of_paths(table.source.name, dict.fromkeys(paths, line), joiner)
        return RowLabels(table.lines, true, SLASH, declared=draft if paths else None)
    draft = GraphDraft(table.source.name)
    for steps in paths:
        draft.add(steps, line)
        if len(steps) == 2:
            draft.imply(steps[1], steps[0], line)
    return RowLabels(table.lines, true, SLASH, declared=without_root(draft))


def _joiner_of_hierarchy(table: Table, entries: list[str], line: int) -> str:
    """Clus takes the joiner from its settings, which are in another file. It is a slash or a dot."""
    if any(SLASH in entry for entry in entries) or not any("." in entry for entry in entries):
        return SLASH
    if not set(entries).isdisjoint(entry.rpartition(".")[0] for entry in entries):
        return "."
    table.source.warn("The hierarchy is read as flat. If its dots join the steps of paths, make them slashes.", line)
    return SLASH


def _lists_edges(entries: list[Steps], used: set[Steps]) -> bool:
    """Whether a header lists a DAG's edges, not a tree's paths. Only a tree's rows hold paths."""
    if any(len(steps) > 2 for steps in entries) or any(len(steps) > 1 for steps in used):
        return False
    tops = {steps[0] for steps in entries if len(steps) == 1}
    return bool(entries) and (not tops or any(map(is_root, tops)) or any(steps[0] not in tops for steps in used))
