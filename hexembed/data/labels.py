"""From the labels as a file names them to a graph and an indicator matrix."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from hexembed.io import limits
from hexembed.io.formats import TAGS
from hexembed.io.readings import Choice, Unclear
from hexembed.io.source import Source
from hexembed.io.wording import option, shown
from hexembed.io.words import are_ids
from hexembed.taxonomies.drafts import PATH_MARKS, checked_graph, draft_of_paths, steps_of
from hexmodel.arrays import Ints, Matrix
from hexmodel.errors import LabelGraphError, counted, did_you_mean
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.hex_format import GraphDraft, tidy
from hexmodel.graph.label_graph import former_names
from hexmodel.graph.paths import ARROW, SLASH, UNKNOWN, Steps, is_root, known_steps
from hexmodel.targets import MANY_ENTRIES


@dataclass(frozen=True)
class RowLabels:
    """The labels of each kind of row, as the file names them. Rows whose label cells are the same are of one kind.

    Attributes
    ----------
    lines : sequence of int
        Where each kind first comes.
    true : sequence
        Its true labels. What lies below a path's step ``?`` is unknown, so ``?`` alone leaves all others unknown.
    unknown : sequence
        For indicator columns, its labels whose cell is empty.
    columns : sequence or None
        For indicator columns, the labels that have one. The file is silent on the others.
    declared : GraphDraft or None
        The labels and rules that the file itself declares.
    numbered : bool
        Whether the labels are bare numbers, whose names may lie in another file.
    codes : ndarray or None
        The kind of each row, unless each is its own.
    """

    lines: Sequence[int]
    true: Sequence[Sequence[Steps]]
    joiner: str = ARROW
    unknown: Sequence[Sequence[Steps]] = ()
    columns: Sequence[Steps] | None = None
    declared: GraphDraft | None = None
    numbered: bool = False
    codes: Ints | None = None

    @classmethod
    def absent(cls, lines: Sequence[int]) -> "RowLabels":
        """Rows whose labels are all unknown."""
        return cls(lines[:1], [[(UNKNOWN,)]], codes=np.zeros(len(lines), dtype=np.int64))

    def by_row(self, values: Any) -> Any:
        """Return a value or a matrix's row for each row, from one for each kind."""
        values = values if sparse.issparse(values) else np.asarray(values)
        return values if self.codes is None else values[self.codes]

    def first_lines(self) -> dict[Steps, int]:
        """Each label that is named, with the line that first names it."""
        first = dict.fromkeys(self.columns or (), 0)
        for kind, steps in self.paths():
            first.setdefault(known_steps(steps), self.lines[kind])
        first.pop((), None)
        return first

    def paths(self) -> Iterator[tuple[int, Steps]]:
        """Each true label with its kind of row."""
        return ((kind, steps) for kind, names in enumerate(self.true) for steps in names)


def own_graph(source: Source, labels: RowLabels) -> LabelGraph:
    """Return the graph that the file declares, or else that of the labels in its rows, sorted by name."""
    if labels.declared is not None:
        return checked_graph(source, labels.declared, trusted=True)
    if not (first := labels.first_lines()):
        raise source.error("No row has a label. Add labels, or read the file for a model that is already trained.")
    paths = {steps: first[steps] for steps in sorted(first, key=lambda steps: list(map(_natural, steps)))}
    has_paths = any(len(steps) > 1 for steps in paths)
    return checked_graph(source, draft_of_paths(source.name, paths, labels.joiner, root=has_paths))


def true_entries(source: Source, labels: RowLabels, graph: LabelGraph, *, lenient: bool) -> Matrix:
    """Return sparse booleans: the true labels of each kind of row, with all that they imply.

    A label that the graph lacks is an error, or if `lenient` is left out with a warning.
    """
    index = LabelIndex(graph)
    first = labels.first_lines()
    found = {steps: index.find(steps) for steps in first}
    if missing := [steps for steps, (_, whole) in found.items() if not whole]:
        name, line = labels.joiner.join(missing[0]), first[missing[0]]
        message = f"The graph has no label {shown(name)}{index.hint(name)}."
        if not lenient:
            raise _missing(source, f"{message} {_remedy(labels, name, graph)}", line, missing[0], index)
        source.warn(
            f"{message} In all, {counted(len(missing), 'label')} that no training row had will be left out.", line
        )
    _warn_of_other_parents(source, graph, first, found)
    found[()] = [], True
    entries = [(kind, k) for kind, steps in labels.paths() for k in found[known_steps(steps)][0]]
    return rules_of(graph).close(_marked(entries, (len(labels.lines), len(graph))))


def indicator_matrix(
    source: Source, labels: RowLabels, true: Matrix, graph: LabelGraph, *, as_sparse: bool, follows: bool
) -> Matrix:
    """Return each row's 0/1 integers, sparse if so wished, or floats with NaN if some entry is unknown.

    In a large file, some unlabelled rows do not make all the others dense.
    """
    unknown = _unknown_entries(source, labels, graph) > true
    n_unknown = labels.by_row(unknown.sum(axis=1))
    shape = len(n_unknown), len(graph)
    is_large = shape[0] * shape[1] > MANY_ENTRIES
    if is_large and (n_unknown == len(graph)).all():
        return np.broadcast_to(np.nan, shape)  # it takes no memory
    Y = sparse.csr_array(true + unknown.multiply(np.nan) if unknown.nnz else true.astype(np.int64))
    may_be_sparse = is_large and labels.columns is None and n_unknown.sum() <= limits.MAX_CELLS
    # Training writes out rows that are known in part.
    if as_sparse and (not unknown.nnz or (may_be_sparse and (follows or set(n_unknown) <= {0, len(graph)}))):
        return labels.by_row(Y)
    if shape[0] * shape[1] > limits.MAX_CELLS:
        remedy = "Use" if follows else f"Keep only the labels in use with {option('prune')}, or use"
        raise source.error(
            f"{shape[0]:,} rows by {shape[1]:,} labels is past the limit of {limits.MAX_CELLS:,} "
            f"entries. {remedy} fewer rows{', such as the labelled ones' * bool((n_unknown == len(graph)).any())}."
        )
    return labels.by_row(Y.toarray())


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

    def find(self, steps: Steps) -> tuple[list[int], bool]:
        """Return the columns of a label and of the path to it, and whether all of it was found.

        The graph may name a step by its whole path, or by its own name if it lies under the step before.
        """
        if (column := self._whole(steps)) is not None:
            return [column], True
        for mark in PATH_MARKS if len(steps) == 1 else ():
            if (path := steps_of(steps[0], mark)) != steps and (found := self.find(path))[1]:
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


def _unknown_entries(source: Source, labels: RowLabels, graph: LabelGraph) -> Matrix:
    """Sparse booleans: what lies below a step ``?``, or of which an indicator column says nothing."""
    rules = rules_of(graph)
    index = LabelIndex(graph)
    shape = len(labels.lines), len(graph)
    cut = [(kind, known_steps(steps)) for kind, steps in labels.paths() if UNKNOWN in steps]
    ends: dict[Steps, list[int]] = {(): np.flatnonzero(rules.depths == 0).tolist()}
    for steps in {*(steps for _, steps in cut), *(labels.columns or ())} - {()}:
        columns, is_whole = index.find(steps)
        ends[steps] = columns[-1:] if is_whole else []
    if labels.columns is None:
        return _marked([(kind, k) for kind, steps in cut for k in ends[steps]], shape) @ rules.ancestors.T
    given = np.isin(np.arange(len(graph)), [k for steps in labels.columns for k in ends[steps]])
    empty = _marked([(kind, k) for kind, row in enumerate(labels.unknown) for steps in row for k in ends[steps]], shape)
    if len(silent := np.flatnonzero(~rules.close(given[None]).toarray()[0]).tolist()):
        source.warn(
            f"No column speaks of {counted(len(silent), 'label')} of the graph, such as "
            f"{graph.labels[silent[0]]!r}. They are read as unknown; add their columns if that is not meant."
        )
    # A parent with no column of its own is true when a child is, and unknown when a child is.
    everywhere = sparse.csr_array(np.ones((shape[0], 1), dtype=bool)) @ _marked(
        [(0, k) for k in silent], (1, len(graph))
    )
    return empty + rules.close(empty).multiply(~given) + everywhere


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


def _remedy(labels: RowLabels, name: str, graph: LabelGraph) -> str:
    if labels.numbered and name.isdecimal():
        return f"Numbers are not matched to a graph by position: give their names with {option('label_names')}."
    remedy = f"Correct it, or add it to the file given as {option('graph')}."
    if are_ids(list(map(str, graph.labels))) and not are_ids([name]):
        return f"{remedy} Its labels are ids: if its file has a column of names, read it with {option('name_column')}."
    return remedy


def _missing(source: Source, message: str, line: int, steps: Steps, index: LabelIndex) -> Exception:
    """The error for a label that the graph lacks. It may be several that the graph has, as tags or as a list."""
    choices: list[Choice] = [{"label_form": TAGS}] if len(steps) > 1 and all(step in index for step in steps) else []
    name = SLASH.join(steps)
    for mark in dict.fromkeys(re.findall(r"\W", name)):
        choices += [{"separator": mark}] if all(part.strip() in index for part in name.split(mark)) else []
    error = source.error(message, line, LabelGraphError)
    return Unclear(error, choices) if choices else error


def _canonical(name: str) -> str:
    """A name whatever the spaces round the signs between its steps, and with 7 for pandas' 7.0."""
    name = re.sub(r" ?([/>]) ?", r"\1", " ".join(tidy(name).split()))
    return re.sub(r"(?<![^>])([0-9]+)\.0(?![^>])", r"\1", name)


def _natural(name: str) -> Iterable[tuple[int, str]]:
    """A key that sorts ``9`` before ``10``."""
    return [(len(part) * (k % 2), part) for k, part in enumerate(re.split(r"([0-9]+)", name))]
