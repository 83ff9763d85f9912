"""From the reading options to data that is fit to train or to test on."""

import warnings
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import click
import numpy as np
from scipy import sparse

from hexembed.data.dataset import Dataset, read_dataset
from hexembed.io.wording import shown
from hexembed.taxonomies.graph_file import GraphReading, graph_reading
from hexembed.taxonomies.options import GraphOptions
from hexmodel.arrays import Bools, Ints, dense
from hexmodel.errors import InputError, LabelGraphError, counted
from hexmodel.graph import LabelGraph, broken_rule, describe, rules_of
from hexmodel.graph.paths import is_missing
from hexmodel.targets import as_signs

MAX_LISTED_COLUMNS = 5
#: A sample row shows this much of a text.
SAMPLE_LENGTH = 40


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The options that say how files are read."""

    text: list[str] | None = None
    features: list[str] | None = None
    labels: list[str] | None = None
    input_format: str | None = None
    no_header: bool = False
    label_form: str | None = None
    blanks: str | None = None
    unknown: str | None = None
    row_id: str | None = None
    no_row_id: bool = False
    encoding: str | None = None
    separator: str | None = None
    label_names: str | None = None
    graph: str | None = None
    graph_format: str | None = None
    graph_header: bool | None = None
    id_column: str | None = None
    parent_column: str | None = None
    name_column: str | None = None
    level_columns: list[str] | None = None
    part_of: bool = False
    order: str | None = None
    root: str | None = None
    keep_root: bool = False
    group: str | None = None
    prune: bool = False
    exclude_siblings: bool = False
    #: None leaves it to the classifier.
    exactly_one: bool | None = None
    drop_conflicts: bool = False

    def __post_init__(self) -> None:
        if self.graph is None and self.graph_options != GraphOptions():
            raise click.UsageError(
                "--graph-format, --order, --root and the like say how to read --graph. Give that file too."
            )
        if self.keep_root and self.root is not None:
            raise click.UsageError("--root drops the top node and --keep-root keeps it. Give one of them.")

    @classmethod
    def take(cls, options: dict[str, Any]) -> "Reading":
        """Remove the reading options from a command's options."""
        return cls(**{field.name: options.pop(field.name) for field in fields(cls) if field.name in options})

    @property
    def graph_options(self) -> GraphOptions:
        given = {field.name: getattr(self, field.name) for field in fields(GraphOptions)}
        given["root"] = not self.keep_root if self.root is None else self.root
        return GraphOptions(**given)

    @cached_property
    def graph_file(self) -> GraphReading | None:
        return None if self.graph is None else graph_reading(self.graph, self.graph_options, self.encoding)

    @property
    def rules(self) -> LabelGraph | None:
        """The graph in the file, before any pruning."""
        return None if self.graph_file is None else self.graph_file.graph

    def graph_as_read(self) -> tuple[dict[str, str], dict[str, str]]:
        """Say how the graph's file was read, in words and for a JSON report, where our own form needs no saying."""
        if (file := self.graph_file) is None:
            return {}, {}
        found = {"graph_format": file.form, "graph_read_as": file.how, "sample_rule": file.sample_rule}
        return {"Graph file": file.how, "Sample rule": file.sample_rule}, {} if file.form == "hex" else found

    def first(self, path: str, *, sparse_labels: bool = False) -> Dataset:
        """Read the training file."""
        columns: dict[str, Any] = {"text": self.text, "features": self.features, "group": self.group}
        data = read_dataset(path, prune=self.prune, sparse_labels=sparse_labels, **columns, **self._labelling())
        return _labelled(data, path)

    def like(self, path: str, trained: Any) -> Dataset:
        """Read a test file as the training file, or that of a model, was read."""
        return _labelled(read_dataset(path, like=trained, sparse_labels=True, **self._labelling()), path)

    def for_training(self, data: Dataset, path: str) -> Dataset:
        """Deal with rows that break a rule, and then add the rules that the others suggest."""
        broken = data.graph.violations(data.Y)
        if broken.any():
            data = rows_of(data, self._legal_rows(data, broken, path))
        graph = data.graph
        if self.exactly_one:
            graph = graph.with_exactly_one(data.Y)
            if not graph.clauses:
                warnings.warn(
                    f"{path}: --exactly-one added no clause, since no family has exactly one member in every row of "
                    "its parent. Those that never have two are exclusive.",
                    stacklevel=2,
                )
        if self.exclude_siblings:
            graph = graph.with_sibling_exclusions(data.Y)
        return replace(data, graph=graph)

    def _labelling(self) -> dict[str, Any]:
        return {
            "graph": self.rules,
            "label_names": self.label_names,
            "labels": self.labels,
            "separator": self.separator,
            "label_form": self.label_form,
            "blanks": self.blanks,
            "unknown": self.unknown,
            "row_id": self.row_id or (False if self.no_row_id else None),
            "encoding": self.encoding,
            "input_format": self.input_format,
            "header": not self.no_header,
        }

    def _legal_rows(self, data: Dataset, broken: Bools, path: str) -> Ints:
        first = int(broken.argmax())
        place = path if data.lines is None else f"{path}, line {data.lines[first]}"
        signs = as_signs(data.Y[[first]], data.graph.labels)[0]
        fault = f"{place}: The row {broken_rule(data.graph, signs)}"
        rows = counted(int(broken.sum()), "row")
        if broken.all():
            raise LabelGraphError(f"{fault} Every row breaks a rule.")
        if not self.drop_conflicts:
            raise LabelGraphError(f"{fault} --drop-conflicts would leave out {rows}.")
        warnings.warn(f"{fault} Left out {rows} of this kind.", stacklevel=2)
        return np.flatnonzero(~broken)


def rows_of(data: Dataset, rows: Ints) -> Dataset:
    """Return some rows of a data set."""
    groups, lines = (None if values is None else values[rows] for values in (data.groups, data.lines))
    X = data.X.iloc[rows] if hasattr(data.X, "iloc") else data.X[rows]
    return replace(data, X=X, Y=data.Y[rows], groups=groups, lines=lines)


def graph_counts(graph: LabelGraph) -> dict[str, int]:
    """Count labels and rules, for a JSON report. Clauses are counted if there are any."""
    rules = rules_of(graph)
    counts = {"n_labels": len(graph), "n_implications": len(rules.implications), "n_exclusions": len(rules.rivals)}
    return counts | {"n_clauses": len(rules.clauses)} if rules.clauses else counts


def sizes(data: Dataset) -> tuple[str, dict[str, int]]:
    """Describe a data set in words, and for a JSON report."""
    rows, columns = data.X.shape
    text = f"{counted(rows, 'row')}, {counted(columns, 'feature column')}, {describe(data.graph)}"
    return text, {"n_samples": rows, "n_features": columns, **graph_counts(data.graph)}


def as_read(train: Dataset, test: Dataset | None) -> dict[str, str]:
    """Say how each file was read, with a sample row."""
    facts = {"Read as": train.read_as, "Sample row": _sample_row(train)}
    if test is not None:
        facts |= {"Test read as": test.read_as, "Test row": _sample_row(test)}
    return facts


def _sample_row(data: Dataset) -> str:
    """The first row that has a label. Among many numbers, zeros are left out."""
    row = int(((data.Y == 1).sum(axis=1) > 0).argmax())
    X = rows_of(data, np.array([row])).X
    if hasattr(X, "iloc"):
        cells = list(X.iloc[0].items())
    else:
        values = dense(X)[0]
        places = np.flatnonzero(values) if len(values) > MAX_LISTED_COLUMNS else range(len(values))
        names = data.schema.features
        cells = [(names[k] if names else k + (data.schema.index_base or 0), values[k]) for k in places]
    features = [f"{name}={_sample_cell(value)}" for name, value in cells]
    labels = [shown(str(label)) for label in data.graph.decode(data.Y[[row]] == 1)[0]]
    return f"{_first_of(features) or 'all 0'}; labels {_first_of(labels) or 'none'}"


def _sample_cell(value: Any) -> str:
    if is_missing(value):
        return "?"
    return shown(value, SAMPLE_LENGTH) if isinstance(value, str) else f"{value:g}"


def _first_of(items: list[str]) -> str:
    return ", ".join(items[:MAX_LISTED_COLUMNS] + ["..."] * (len(items) > MAX_LISTED_COLUMNS))


def knows_a_label(Y: Any) -> bool:
    """Whether some entry is known, as all those of a sparse matrix are."""
    return sparse.issparse(Y) or not np.isnan(Y).all()


def _labelled(data: Dataset, path: str) -> Dataset:
    """Refuse a file in which no label is known."""
    if knows_a_label(data.Y):
        return data
    if data.schema.label_columns:
        columns = ", ".join(map(repr, data.schema.label_columns[:MAX_LISTED_COLUMNS]))
        hint = f" In training they were in {columns}; name other columns with --labels."
    elif data.schema.features:
        hint = " Name the label columns with --labels."
    else:
        hint = ""
    raise InputError(f"{path}: No label is known in any row.{hint} `hexembed predict` takes such a file.")
