"""From the labels as a file names them to a graph and an indicator matrix."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from hexembed.io import limits
from hexembed.io.formats import TAGS
from hexembed.io.source import Source
from hexembed.io.wording import option, setting, shown
from hexembed.taxonomies.graph_file import checked_graph
from hexembed.taxonomies.grid import are_ids
from hexembed.taxonomies.label_paths import PATH_MARKS, draft_of_paths
from hexembed.taxonomies.signs import warn_of_lookalikes
from hexmodel.arrays import Bools, Matrix
from hexmodel.errors import LabelGraphError, counted, did_you_mean
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.hex_format import GraphDraft, tidy
from hexmodel.graph.label_graph import former_names
from hexmodel.graph.paths import ARROW, SLASH, Steps, is_root, known_steps, split_path
from hexmodel.targets import MANY_ENTRIES

#: What people put between labels.
JOINING_MARKS = ("|", ";", ",", "、", "，", "；", "#", "+", "&", "/", " and ", " ")
#: The marks of paths at which a graph's file is split, and a cell is not unless the graph calls for it.
_RARE_MARKS = tuple(mark for mark in PATH_MARKS if mark not in (">", SLASH))


@dataclass(frozen=True)
class RowLabels:
    """The labels of each row, as the file names them.

    Attributes
    ----------
    lines : sequence of int
        Where each row starts.
    true : sequence
        Each row's true labels, or None if they are unknown. What lies below a path's step ``?`` is unknown too.
    unknown : sequence
        For indicator columns, each row's labels whose cell is empty.
    columns : sequence or None
        For indicator columns, the labels that have one. The file is silent on the others.
    declared : GraphDraft or None
        The labels and rules that the file itself declares.
    numbered : bool
        Whether the labels are bare numbers, whose names may lie in another file.
    """

    lines: Sequence[int]
    true: Sequence[Sequence[Steps] | None]
    joiner: str = ARROW
    unknown: Sequence[Sequence[Steps]] = ()
    columns: Sequence[Steps] | None = None
    declared: GraphDraft | None = None
    numbered: bool = False

    @classmethod
    def absent(cls, lines: Sequence[int]) -> "RowLabels":
        """Rows whose labels are all unknown."""
        return cls(lines, [None] * len(lines))

    def first_lines(self) -> dict[Steps, int]:
        """Each label that is named, with the line that first names it."""
        first = dict.fromkeys(self.columns or (), 0)
        for row, steps in self.paths():
            first.setdefault(self.known(steps), self.lines[row])
        first.pop((), None)
        return first

    def known(self, steps: Steps) -> Steps:
        """The part of a path that is known. The header of a column is a name, whatever it holds."""
        return known_steps(steps) if self.columns is None else steps

    def paths(self) -> Iterator[tuple[int, Steps]]:
        """Each true label with its row."""
        return ((row, steps) for row, names in enumerate(self.true) for steps in names or ())


def own_graph(source: Source, labels: RowLabels) -> LabelGraph:
    """Return the graph that the file declares, or else that of the labels in its rows, sorted by name."""
    if labels.declared is not None:
        return checked_graph(labels.declared)
    first = labels.first_lines()
    if not first:
        raise source.error("No row has a label. Add labels, or read the file for a model that is already trained.")
    paths = {steps: first[steps] for steps in sorted(first, key=lambda steps: list(map(_natural, steps)))}
    draft = draft_of_paths(source.name, paths, labels.joiner, root=any(len(steps) > 1 for steps in paths))
    warn_of_lookalikes(source, draft)
    return checked_graph(draft)


def true_entries(source: Source, labels: RowLabels, graph: LabelGraph, *, lenient: bool) -> Matrix:
    """Return sparse booleans: each row's true labels with all that they imply.

    A label that the graph lacks is an error, or if `lenient` is left out with a warning.
    """
    index = LabelIndex(graph)
    first = labels.first_lines()
    found = {steps: index.find(steps) for steps in first}
    if missing := [steps for steps, (_, whole) in found.items() if not whole]:
        name = labels.joiner.join(missing[0])
        message = f"The graph has no label {shown(name)}{index.hint(name)}."
        if not lenient:
            raise source.error(f"{message} {_remedy(labels, missing[0], index)}", first[missing[0]], LabelGraphError)
        lost = counted(len(missing), "label")
        source.warn(f"{message} In all, {lost} that no training row had will be left out.", first[missing[0]])
    _warn_of_other_parents(source, graph, first, found)
    found[()] = [], True
    entries = [(row, k) for row, steps in labels.paths() for k in found[labels.known(steps)][0]]
    return rules_of(graph).close(_marked(entries, (len(labels.lines), len(graph))))


def indicator_matrix(
    source: Source, labels: RowLabels, true: Matrix, graph: LabelGraph, *, as_sparse: bool, follows: bool
) -> Matrix:
    """Return 0/1 integers, sparse if so wished, or floats with NaN if some entry is unknown.

    In a large file, some unlabelled rows do not make all the others dense.
    """
    is_unlabelled = np.array([names is None for names in labels.true])
    below_unknown = _below_unknown_steps(labels, graph) > true
    is_large = true.shape[0] * true.shape[1] > MANY_ENTRIES
    if is_unlabelled.all() and is_large:
        return np.broadcast_to(np.nan, true.shape)  # it takes no memory
    if as_sparse and labels.columns is None:
        if not is_unlabelled.any() and not below_unknown.nnz:
            return sparse.csr_array(true, dtype=np.int64)
        stays_sparse = follows or not below_unknown.nnz  # training writes out rows that are known in part
        if is_large and stays_sparse and int(is_unlabelled.sum()) * true.shape[1] <= limits.MAX_CELLS:
            whole_rows = sparse.csr_array(is_unlabelled[:, None]) @ sparse.csr_array(np.ones((1, len(graph)), bool))
            return true + (whole_rows + below_unknown).multiply(np.nan)
    if true.shape[0] * true.shape[1] > limits.MAX_CELLS:
        remedy = "Use" if follows else f"Keep only the labels in use with {option('prune')}, or use"
        raise source.error(
            f"{true.shape[0]:,} rows by {true.shape[1]:,} labels is past the limit of {limits.MAX_CELLS:,} "
            f"entries. {remedy} fewer rows{', such as the labelled ones' * bool(is_unlabelled.any())}."
        )
    Y = true.toarray()
    unknown = (_unknown_entries(source, labels, graph) | below_unknown.toarray()) & ~Y
    if unknown.any():
        return np.where(unknown, np.nan, Y)
    return sparse.csr_array(true, dtype=np.int64) if as_sparse else Y.astype(np.int64)


def joining_mark(name: str, labels: Container[str]) -> str | None:
    """Return the mark at which a name falls apart into other labels or into numbers, if there is one."""
    for mark in JOINING_MARKS:
        parts = [part.strip() for part in name.split(mark)]
        is_numbers = mark == " " and all(map(str.isdecimal, parts))
        if len(parts) > 1 and (is_numbers or all(part in labels for part in parts)):
            return mark
    return None


class LabelIndex:
    """Finds a file's names among a graph's labels, by name and never by position."""

    def __init__(self, graph: LabelGraph) -> None:
        self._graph = graph
        self._column = {str(label): k for k, label in enumerate(graph.labels)}
        aliases = former_names(graph).aliases
        self._column |= {alias: self._column[name] for alias, name in aliases.items() if name in self._column}
        self._loose = {_canonical(name): k for name, k in self._column.items()}

    def __contains__(self, name: object) -> bool:
        return name in self._column

    def has_ids(self) -> bool:
        """Whether the labels are ids, and not names."""
        return are_ids(self._column)

    def find(self, steps: Steps) -> tuple[list[int], bool]:
        """Return the columns of a label and of the path to it, and whether all of it was found.

        The graph may name a step by its whole path, or by its own name if it lies under the step before.
        """
        if (column := self._whole(steps)) is not None:
            return [column], True
        for mark in _RARE_MARKS if len(steps) == 1 else ():
            if len(path := split_path(steps[0], mark)) > 1 and (found := self.find(path))[1]:
                return found
        if is_root(steps[0]) and steps[0] not in self._column:
            steps = steps[1:]
        columns: list[int] = []
        for end in range(1, min(len(steps), limits.MAX_DEPTH) + 1):
            column = self._whole(steps[:end])
            if column is None and columns:
                column = self._under(steps[end - 1], columns[-1])
            if column is None:
                break
            columns.append(column)
        return columns, len(columns) == len(steps)

    def hint(self, name: str) -> str:
        """Suggest the path that ends in this name, or else the nearest name. An obsolete term has no near one."""
        if (heirs := former_names(self._graph).obsolete.get(name)) is not None:
            return f" (it is obsolete{', replaced by ' if heirs else ''}{', '.join(map(repr, heirs))})"
        ending = next((label for label in self._column if label.endswith(ARROW + name)), None)
        return f" (did you mean {ending!r}?)" if ending else did_you_mean(name[:200], self._column)

    def _whole(self, steps: Steps) -> int | None:
        names = [ARROW.join(steps), SLASH.join(steps)]
        for columns, keys in ((self._column, names), (self._loose, map(_canonical, names))):
            if found := [columns[key] for key in keys if key in columns]:
                return found[0]
        return None

    def _under(self, name: str, above: int) -> int | None:
        column = self._whole((name,))
        return column if column is not None and rules_of(self._graph).ancestors[column, above] else None


def _marked(entries: list[tuple[int, int]], shape: tuple[int, int]) -> Matrix:
    """Sparse booleans that are true at each (row, column)."""
    rows, columns = np.array(entries, dtype=np.int64).reshape(-1, 2).T
    return sparse.csr_array((np.ones(len(rows), dtype=bool), (rows, columns)), shape)


def _below_unknown_steps(labels: RowLabels, graph: LabelGraph) -> Matrix:
    """Sparse booleans: the labels that each row's paths may go on to, where they end in a step that is unknown."""
    shape = len(labels.lines), len(graph)
    cut = [(row, known) for row, steps in labels.paths() if (known := labels.known(steps)) != steps]
    if not cut:
        return _marked([], shape)
    index = LabelIndex(graph)
    ends: dict[Steps, list[int]] = {(): np.flatnonzero(rules_of(graph).depths == 0).tolist()}
    for steps in {steps for _, steps in cut} - {()}:
        columns, is_whole = index.find(steps)
        ends[steps] = columns[-1:] if is_whole else []
    return _marked([(row, k) for row, steps in cut for k in ends[steps]], shape) @ rules_of(graph).ancestors.T


def _unknown_entries(source: Source, labels: RowLabels, graph: LabelGraph) -> Bools:
    unknown = np.zeros((len(labels.lines), len(graph)), dtype=bool)
    unknown[[names is None for names in labels.true]] = True
    if labels.columns is None:
        return unknown
    index = LabelIndex(graph)
    rules = rules_of(graph)
    found = {steps: index.find(steps) for steps in labels.columns}
    column = {steps: path[-1] for steps, (path, is_whole) in found.items() if is_whole}
    for row, names in enumerate(labels.unknown):
        unknown[row, [column[steps] for steps in names if steps in column]] = True
    # A parent with no column of its own is true when a child is, and unknown when a child is.
    given = np.isin(np.arange(len(graph)), list(column.values()))
    unknown |= rules.close(unknown).toarray() & ~given
    if len(silent := np.flatnonzero(~rules.close(given[None]).toarray()[0])):
        source.warn(
            f"No column speaks of {counted(len(silent), 'label')} of the graph, such as "
            f"{graph.labels[silent[0]]!r}. They are read as unknown; add their columns if that is not meant."
        )
        unknown[:, silent] = True
    return unknown


def _warn_of_other_parents(
    source: Source, graph: LabelGraph, lines: dict[Steps, int], found: dict[Steps, tuple[list[int], bool]]
) -> None:
    """Point out a path with a step that the graph also has elsewhere, as "other" may be under tea and coffee."""
    for steps, (columns, _) in found.items():
        for upper, lower in pairwise(columns):
            ancestors = rules_of(graph).ancestors
            above = set(ancestors[[lower]].indices) - set(ancestors[[upper]].indices)
            if aside := [k for k in sorted(above) if not ancestors[k, upper]]:
                source.warn(
                    f"{shown(ARROW.join(steps))} also gets the label {graph.labels[aside[0]]!r}, since the graph has "
                    f"one {graph.labels[lower]!r} under both. If those are two labels, write the graph as paths.",
                    lines[steps],
                )
                return


def _remedy(labels: RowLabels, steps: Steps, index: LabelIndex) -> str:
    name = labels.joiner.join(steps)
    if labels.numbered and name.isdecimal():
        return f"Numbers are not matched to a graph by position: give their names with {option('label_names')}."
    remedy = f"Correct it, or add it to the file given as {option('graph')}."
    if len(steps) > 1 and labels.joiner == ARROW and all(step in index for step in steps):
        return f"{remedy} If several columns hold labels that are no levels, set {setting('label_form', TAGS)}."
    if mark := joining_mark(name, index):
        return f"{remedy} If {mark!r} stands between labels, set {option('separator')} to {mark!r}."
    if index.has_ids() and not are_ids([name]):
        return f"{remedy} Its labels are ids: if its file has a column of names, read it with {option('name_column')}."
    return remedy


def _canonical(name: str) -> str:
    """A name whatever the spaces round the signs between its steps, and with 7 for pandas' 7.0."""
    name = re.sub(r" ?([/>]) ?", r"\1", " ".join(tidy(name).split()))
    return re.sub(r"(?<![^>])([0-9]+)\.0(?![^>])", r"\1", name)


def _natural(name: str) -> Iterable[tuple[int, str]]:
    """A key that sorts ``9`` before ``10``."""
    return [(len(part) * (k % 2), part) for k, part in enumerate(re.split(r"([0-9]+)", name))]
