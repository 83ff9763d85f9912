"""One column that lists each row's labels: as names, paths, numbers, a vector of 0 and 1, or a Clus hierarchy."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from hexembed.data.label_names import named_labels
from hexembed.data.labels import LabelIndex, RowLabels
from hexembed.data.literals import listed_names
from hexembed.data.request import Request
from hexembed.data.schema import LISTS, VECTORS, Schema
from hexembed.io.formats import LEVELS
from hexembed.io.readings import Unclear
from hexembed.io.table import Table
from hexembed.io.wording import option, shown
from hexembed.io.words import FORMULA, most
from hexembed.taxonomies.drafts import draft_of_paths, path_mark, without_root
from hexmodel.arrays import Ints
from hexmodel.graph.hex_format import GraphDraft
from hexmodel.graph.paths import ARROW, SLASH, UNKNOWN, Steps, is_root, path_joiner, split_path

#: What `truth_of` gives for true, for false, and for unknown.
BITS = {"1", "0", "-1", UNKNOWN}
_TRUTHS = dict.fromkeys(("true", "yes", "y", "t", "x", "✓"), "1") | dict.fromkeys(("false", "no", "n", "f"), "0")
_TRUTHS |= dict.fromkeys(("", "na", "n/a", "#n/a", "nan", "null"), UNKNOWN)
#: These stand between labels, and hardly ever within a name.
_SEPARATORS = {"|": r"\|", "\n": r"\n", "@": r"\S@\S"}
#: These do both, so the cells must show which. The later ones are never taken unasked.
_PUNCTUATION = (";", ",", "、", "，", "；", "#", "+", "&", "/", " ")
#: HTML's ``&amp;``, and a thousands mark after a word.
_WITHIN_A_NAME = re.compile(r"&#?\w+;|(?<=[^\d,]) [$€£]?[0-9]{1,3}(,000)+")
#: What is left of a printed list that was not read as one: quotes, fastText's prefix, <a><b> and #a #b.
_PIECE_OF_A_LIST = re.compile(
    r"""\.\.\.|[{\[]+['"].*|'.+'|__label__.* __label__.*|<.+><.+>|#\S+( #\S+)+|\w+\(.*,.*\)"""
)


def truth_of(cell: str) -> str:
    """Return 1, 0, -1 or ? for their usual spellings, and any other cell in lower case."""
    return _TRUTHS.get(cell.lower()) or re.sub(r"^\+|(?<=[01])[.,]0*$", "", cell.lower())


def marked(cell: str, unknown: str | None) -> str:
    """Return ? for the user's mark for unknown, in any case, and for -1.0 as for -1. Any other cell stays."""
    is_mark = unknown and re.sub(r"[.,]0+$", "", cell.lower()) == re.sub(r"[.,]0+$", "", unknown.lower())
    return UNKNOWN if is_mark else cell


def indicators(cells: Table, names: Sequence[str], rows: Sequence[Sequence[str]], *, is_settled: bool) -> RowLabels:
    """Read rows that say true, false or unknown of each name. -1 is false, but beside 0 it may mean unknown."""
    truths = {cell: truth_of(cell) for row in rows for cell in row}
    allowed = BITS - {"-1"} if "0" in truths.values() and not is_settled else BITS
    for line, row in zip(cells.lines, rows, strict=True) if not allowed.issuperset(truths.values()) else ():
        for name, cell in zip(names, row, strict=True):
            if truths[cell] not in allowed:
                message = f"{shown(cell)} in label column {name!r} is not 0 or 1."
                cause = cells.source.error(f"{message} Correct it, or write ? if it is unknown.", line)
                as_levels = [{"label_form": LEVELS}] * (cell.isdecimal() and len(cells.names) > 1)
                raise Unclear(cause, [{"unknown": truths[cell]}, {"unknown": UNKNOWN}, *as_levels])
    joiner = path_joiner(names)
    paths = [split_path(name, joiner) for name in names]
    true, unknown = (
        [[steps for steps, cell in zip(paths, row, strict=True) if truths[cell] == truth] for row in rows]
        for truth in ("1", UNKNOWN)
    )
    declared = draft_of_paths(cells.source.name, dict.fromkeys(paths, cells.header or 0), joiner, root=False)
    return RowLabels(cells.lines, true, joiner, unknown, paths, declared)


def listed_labels(cells: Table, counts: Ints, form: str | None, request: Request) -> tuple[RowLabels, Schema]:
    """Return each row's labels, and what a later file needs to be read alike. `form` is that of training."""
    if cells.hierarchies:
        return _hierarchy(cells, request), Schema(label_form=LISTS, separator="@")
    rows, separator = _split(cells, counts, request)
    known = [row for row in rows if row not in ([], [UNKNOWN])]
    label_names = request.label_names or request.schema.label_names
    schema = Schema(label_form=LISTS, separator=separator)
    if form == VECTORS or (form is None and _are_vectors(known)):
        return _vectors(cells, rows, label_names, request), replace(schema, label_form=VECTORS, label_names=label_names)
    names = {name for row in known for name in row} - {UNKNOWN}
    are_numbers = all(map(str.isdecimal, names))
    if label_names and are_numbers and not names <= set(label_names):
        by_line = dict(zip(cells.lines, rows, strict=True))
        labels, base = named_labels(cells.source, by_line, label_names, request.known_base())
        return labels, replace(schema, label_names=label_names, label_base=base)
    for line, row in zip(cells.lines, rows, strict=True) if not (request.graph or request.separator) else ():
        for name in filter(_PIECE_OF_A_LIST.fullmatch, row):
            cause = cells.source.error(f"{shown(name)} may be a list, which should be written as a|b or as JSON.", line)
            raise Unclear(cause, [{"separator": "|"}])
    joiner = joiner_of(names, request)
    mark = (None if request.graph else _mark_of_paths(names)) or joiner
    paths = {name: split_path(name, mark) for name in [*names, UNKNOWN]}
    return RowLabels(cells.lines, [[paths[name] for name in row] for row in rows], joiner, numbered=are_numbers), schema


def _mark_of_paths(names: Collection[str]) -> str | None:
    """The mark between steps, as in a taxonomy's file. But a slash must be in most names, since TCP may be a label."""
    mark = path_mark(names) or ("->" if any("->" in name for name in names) else None)
    return None if mark == SLASH and path_joiner(names) != SLASH else mark


def joiner_of(names: Collection[str], request: Request) -> str:
    """Tell what joins the steps of paths. With a graph a whole name is tried first, so any slash may be tried."""
    return SLASH if request.graph and not any(">" in name for name in names) else path_joiner(names)


def _split(cells: Table, counts: Ints, request: Request) -> tuple[list[list[str]], str | None]:
    """The names in each cell, and the separator between them. A name that the graph knows is never split."""
    column = list(map(unescaped, cells.values[0])) if cells.delimiter else cells.values[0]
    whole = {cell: listed for cell in column if (listed := listed_names(cell)) is not None}
    index = request.graph and LabelIndex(request.graph)
    whole |= {cell: [cell] for cell in column if index and index.find(split_path(cell, ARROW))[1]}
    plain = {cell: count for cell, count in zip(column, counts, strict=True) if cell not in whole and cell}
    separator = request.separator or request.schema.separator
    used = (mark for mark, pattern in _SEPARATORS.items() if any(re.search(pattern, cell) for cell in plain))
    separator = separator or next(used, None)
    if (not separator or separator == "@") and not cells.categories:  # Each value that ARFF declares is one name.
        lines = dict(zip(column, cells.lines, strict=True))
        separator = next((mark for mark in _PUNCTUATION if _separates(cells, mark, plain, lines, request)), separator)
    rows = [whole.get(cell, cell.split(separator) if separator else [cell]) for cell in column]
    return [[name for item in row if (name := item.strip())] for row in rows], separator


def unescaped(cell: str) -> str:
    """Remove the apostrophe that ``hexembed predict`` puts before what a spreadsheet would run."""
    return cell[1:].strip() if cell.startswith("'") and FORMULA.match(cell, 1) else cell


def _separates(cells: Table, mark: str, counts: Mapping[str, int], lines: Mapping[str, int], request: Request) -> bool:
    """Whether a mark stands between labels: the graph has the parts, or they also occur apart. Doubt is refused."""
    parts = {cell: [name for part in cell.split(mark) if (name := part.strip())] for cell in counts}
    joined = {cell: names for cell, names in parts.items() if len(names) > 1}
    is_in_names = all(mark not in _WITHIN_A_NAME.sub("", cell) for cell in joined)
    if is_in_names or (request.graph and mark not in ";,"):
        return False
    if request.graph:
        index = LabelIndex(request.graph)
        return any(index.find(split_path(name, ARROW))[1] for names in joined.values() for name in names[1:])
    n_cells = Counter(name for names in parts.values() for name in set(names))
    apart = {name for names in joined.values() for name in names if n_cells[name] > 1}
    later = {name for names in joined.values() for name in names[1:]}
    are_numbers = all(name.isdecimal() for names in joined.values() for name in names)
    if mark in ";,":
        is_spaced = any(f"{mark} " in cell for cell in joined)
        if is_spaced and not apart and sum(map(counts.__getitem__, joined)) >= 2 * len(joined):
            return False  # The same words always come together.
        is_by_program = are_numbers or (not is_spaced and (apart or len(joined) >= len(parts) / 2))
        are_lists = most(len(apart.intersection(names)) > 1 or counts.keys() & names[1:] for names in joined.values())
        # In "Pneumonia, viral" a part never stands alone, and always in one place.
        are_lists &= any(names[0] in later or not counts.keys().isdisjoint(names) for names in joined.values())
        if mark == ";" or ((is_by_program or are_lists) and ">" not in "".join(joined)):
            return True
    else:
        # Words may also combine freely, as tags do: few make many names, and one may lead or follow.
        are_free = len(n_cells) <= len(parts) and any(names[0] in later for names in joined.values())
        are_labels = most(counts.keys() >= set(names) for names in joined.values())
        if _mark_of_paths(counts) or not (are_labels or are_free or (are_numbers and mark == " ")):
            return False
    cell = next(iter(joined))
    message = f"{mark!r} in {shown(cell)} may be part of a name, or stand between labels."
    raise Unclear(cells.source.error(message, lines[cell]), [{"separator": mark}, {"separator": "|"}])


def _are_vectors(rows: list[list[str]]) -> bool:
    """Whether lists hold only 0 and 1, in a way that no set of the labels 0 and 1 would; or are as long, of scores."""
    lengths = set(map(len, rows))
    if all(re.fullmatch(r"(?i)[01](\.0)?|true|false", name) for row in rows for name in row):
        return max(lengths, default=0) > 2 or (lengths == {2} and any(row != ["0", "1"] for row in rows))
    score = re.compile(r"[+-]?(0(\.[0-9]*)?|1(\.0*)?|[0-9.]+e-[0-9]+)")
    return len(lengths) == 1 and lengths != {1} and all(score.fullmatch(name) for row in rows for name in row)


def _vectors(cells: Table, rows: list[list[str]], names: Sequence[str], request: Request) -> RowLabels:
    width = len(names) or max(map(len, rows))
    unknown = request.unknown or request.schema.unknown
    rows = [[marked(bit, unknown) for bit in row] for row in rows]
    rows = [[UNKNOWN] * width if row in ([], [UNKNOWN]) else row for row in rows]
    for line, row in zip(cells.lines, rows, strict=True):
        if len(row) != width or not {"0", "1", UNKNOWN}.issuperset(map(truth_of, row)):
            message = f"Expected a 0 or 1 for each of {width:,} labels, found {shown(' '.join(row))}."
            cause = cells.source.error(f"{message} Correct it, or list the names of the true labels.", line)
            raise Unclear(cause, [{"unknown": "-1"}] * any("0" in map(truth_of, row) for row in rows))
    labels = indicators(cells, names or list(map(str, range(width))), rows, is_settled=True)
    return replace(labels, numbered=not names)


def _hierarchy(cells: Table, request: Request) -> RowLabels:
    """Clus lists a tree's paths or a DAG's edges, joined by a slash or a dot. It writes n for no label."""
    entries, line = cells.hierarchies[0]
    dotted = [] if any(SLASH in entry for entry in entries) else [entry for entry in entries if "." in entry]
    nests = not set(entries).isdisjoint(entry.rpartition(".")[0] for entry in dotted)
    if len(dotted) > len(entries) / 2 and not nests and not request.graph:
        message = "The dots of this hierarchy may join the steps of paths. If so, make them slashes;"
        raise cells.source.error(f"{message} if not, list its labels in the file given as {option('graph')}.", line)
    joiner = "." if nests else SLASH
    paths = [split_path(entry, joiner) for entry in entries]
    nothing = "" if any("n" in steps for steps in paths) or not paths else "n"
    listed = [[] if cell == nothing else filter(None, map(str.strip, cell.split("@"))) for cell in cells.values[0]]
    true = [[split_path(name, SLASH) for name in names] for names in listed]
    used = {steps for row in true for steps in row} - {(UNKNOWN,)}
    if joiner != SLASH or not _lists_edges(paths, used):
        draft = draft_of_paths(cells.source.name, dict.fromkeys(paths, line), joiner)
        return RowLabels(cells.lines, true, SLASH, declared=draft if paths else None)
    draft = GraphDraft(cells.source.name)
    for steps in paths:
        draft.add(steps, line)
        if len(steps) == 2:
            draft.imply(steps[1], steps[0], line)
    return RowLabels(cells.lines, true, SLASH, declared=without_root(draft))


def _lists_edges(entries: list[Steps], used: set[Steps]) -> bool:
    """Whether a header lists a DAG's edges, not a tree's paths. Only a tree's rows hold paths."""
    if any(len(steps) > 2 for steps in entries) or any(len(steps) > 1 for steps in used):
        return False
    tops = {steps[0] for steps in entries if len(steps) == 1}
    return bool(entries) and (not tops or any(map(is_root, tops)) or any(steps[0] not in tops for steps in used))
