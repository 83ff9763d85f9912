"""Read a data set from a file of any supported form."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hexembed.data.description import description
from hexembed.data.formats.recognition import open_data
from hexembed.data.formats.svmlight import read_svmlight, svmlight_chunks
from hexembed.data.label_names import read_label_names
from hexembed.data.labels import indicator_matrix, own_graph, true_entries
from hexembed.data.pruning import subgraph
from hexembed.data.request import Contents, Request, Unlabelled
from hexembed.data.schema import Schema, schema_and_graph
from hexembed.data.tables.columns import read_table, unlabelled_chunks
from hexembed.data.tables.feature_columns import named_as_fitted
from hexembed.data.tables.labels.choice import LABEL_HEADERS
from hexembed.data.tables.table import Table
from hexembed.io.chunks import Chunks
from hexembed.io.formats import BLANKS, COLUMN_FORMS, DATA_FORMATS
from hexembed.io.source import Source
from hexembed.io.wording import option
from hexembed.taxonomies.graph_file import read_graph
from hexmodel.arrays import Ints
from hexmodel.errors import InputError, counted
from hexmodel.files import FilePath
from hexmodel.graph import LabelGraph


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """The features, labels and label graph of a file.

    Attributes
    ----------
    X : ndarray, CSR array or DataFrame of shape (n_samples, n_features)
        The features as in the file, with NaN where one is missing: a DataFrame if there are categories
        or text, or if ``like=`` is a model that was fitted on one, and otherwise sparse if the file is.
        `FeatureEncoder` takes any of them.
    Y : ndarray of shape (n_samples, n_labels)
        0 and 1 with every implied label added, and NaN where a label is unknown. Rows may break other rules.
    graph : LabelGraph
        Its labels name the columns of Y.
    schema : Schema
        What ``like=`` needs to read another file in the same way.
    groups : ndarray of shape (n_samples,) or None
        If ``group=`` named a column, one number for each of its values, as `GroupShuffleSplit` takes them.
    lines : ndarray of shape (n_samples,) or None
        The line of the file on which each row starts, counted from 1; or its row, if the table is not text.
    read_as : str
        The format, and what each column was taken for. It is meant for people, and its wording may change.
    """

    X: Any
    Y: NDArray[Any]
    graph: LabelGraph
    schema: Schema
    groups: Ints | None = None
    lines: Ints | None = None
    read_as: str = ""

    def __repr__(self) -> str:
        sizes = {"row": self.X.shape[0], "feature": self.X.shape[1], "label": len(self.graph)}
        return f"<Dataset: {', '.join(counted(size, noun) for noun, size in sizes.items())}>"


def read_dataset(
    path: FilePath | Any,
    *,
    graph: LabelGraph | FilePath | None = None,
    label_names: FilePath | Iterable[str] | None = None,
    like: Any = None,
    labels: str | Iterable[str] | bool | None = None,
    text: str | Iterable[str] | None = None,
    features: str | Iterable[str] | None = None,
    group: str | None = None,
    separator: str | None = None,
    prune: bool = False,
    input_format: str | None = None,
    header: bool = True,
    label_form: str | None = None,
    blanks: str | None = None,
    row_id: str | None = None,
    sparse_labels: bool = False,
) -> Dataset:
    """Read features and labels from CSV, TSV, JSON Lines, Excel, Parquet, ARFF, svmlight, fastText or a DataFrame.

    Parameters
    ----------
    path : str, path-like or DataFrame
        A file, which may be gzipped. ``"-"`` is standard input.
    graph : LabelGraph or path, optional
        The rules, to which the file's labels are matched by name. By default, those that the file declares
        or that its paths imply.
    label_names : path or list of str, optional
        The names behind label numbers, in order.
    like : Dataset or fitted model, optional
        Gives this file the training file's columns, numbering, categories and graph. The file may then have
        no labels, and Y is all NaN. `text`, `features` and `prune` have no effect beside it.
    labels : str, list of str or False, optional
        A table's label columns: one of names, paths or lists; several levels from the top down; or
        indicators. ``*`` is a wildcard in any column name. With `like`, False leaves the labels unread.
    text, features : str or list of str, optional
        A table's columns of free text, and its other features. Once either is given, no other column is a
        feature. By default all are, but for the labels and the group.
    group : str, optional
        A column whose equal values mark rows that a split must keep together.
    separator : str, optional
        What stands between the labels in a cell. By default it is detected.
    prune : bool, default False
        Cut the graph down to the labels that some row has, with their ancestors. A clause that names another
        label is weakened or dropped, with a warning.
    input_format : {"csv", "tsv", "jsonl", "excel", "parquet", "arff", "svmlight", "fasttext"}, optional
        By default it is recognised, and a file that could be of no format or of two is refused.
    header : bool, default True
        False says that a table's first line is a row. Its columns are then named by number, from ``"1"``.
    label_form : {"levels", "tags", "targets"}, optional
        What several label columns hold: one path from the top down, labels in any order, or separate
        questions, whose answers become labels such as ``colour=red``.
    blanks : {"auto", "unknown", "none"}, optional
        What a blank among a table's names means. "auto" is the default for levels and paths: a wholly blank row is
        unlabelled, and a path that stops early stands. "unknown" leaves the rest of such a path unknown too. "none"
        is the default for lists and tags: a blank is no label.
    row_id : str, optional
        A column whose equal values join several lines, each with some of the labels, into one row.
    sparse_labels : bool, default False
        Give Y as a CSR array if every label is known, so that its rows times labels have no limit. A large Y is
        sparse even if some labels are unknown, and those hold NaN.

    Raises
    ------
    InputError
        If the file is unreadable, ambiguous or past a limit. It names the file, the line and the remedy.

    Examples
    --------
    >>> train = read_dataset("train.csv", text="review", labels=["department", "aisle"])  # doctest: +SKIP
    >>> test = read_dataset("test.csv", like=train)  # doctest: +SKIP
    """
    request = Request(
        graph=graph if graph is None or isinstance(graph, LabelGraph) else read_graph(graph),
        labels=() if labels is False else _column_names(labels, "labels"),
        skip_labels=labels is False,
        text=_column_names(text, "text"),
        features=_column_names(features, "features"),
        group=_word(group, "group"),
        separator=_word(separator, "separator"),
        row_id=_word(row_id, "row_id"),
        label_form=_choice(label_form, "label_form", COLUMN_FORMS),
        blanks=_choice(blanks, "blanks", BLANKS),
        input_format=_choice(input_format, "input_format", DATA_FORMATS),
        header=header,
        sparse_labels=bool(sparse_labels),
    )
    if not isinstance(header, bool):
        raise InputError(f"header must be True, or False if the first line is a row; got {header!r}.")
    if label_names is not None:
        names, base = read_label_names(label_names)
        request = replace(request, label_names=names, label_base=base)
    if like is not None:
        schema, fitted_graph = schema_and_graph(like)
        data = _read_like(path, request, schema, fitted_graph)
        return replace(data, X=named_as_fitted(data.X, schema, like))
    if request.skip_labels:
        raise InputError("labels=False needs like=, the training data or model that says what the labels are.")
    return _read_first(path, request, prune)


def _read_first(path: Any, request: Request, prune: bool) -> Dataset:
    source, opened = _opened(path, request)
    if not (request.graph or request.labels) and (companion := _mulan_companion(source)):
        request = replace(request, graph=read_graph(companion))
    X, labels, schema, groups = _contents(opened, request)
    graph = request.graph or own_graph(source, labels)
    true = true_entries(source, labels, graph, lenient=False)
    if prune:
        if not len(used := np.flatnonzero(true.sum(axis=0))):
            raise source.error(f"No row has a label, so {option('prune')} would leave none. Add labels.")
        graph = subgraph(graph, used, source.warn)
        true = true[:, used]
    schema = replace(schema, open_labels=bool(prune) or not (request.graph or labels.declared))
    Y = indicator_matrix(source, labels, true, graph, as_sparse=request.sparse_labels, follows=False)
    return Dataset(X, Y, graph, schema, groups, np.array(labels.lines), description(opened, schema))


def _read_like(path: Any, request: Request, schema: Schema, graph: LabelGraph) -> Dataset:
    """Read a later file. A graph given beside `like` is the whole of one that training cut down."""
    whole = request.graph or graph
    column = {label: k for k, label in enumerate(whole.labels)}
    if stray := [label for label in graph.labels if label not in column]:
        raise InputError(f"The graph lacks the label {stray[0]!r} of training. Leave out {option('graph')}.")
    lenient = schema.open_labels and not request.graph
    request = replace(request, graph=whole, schema=schema, follows=True)
    source, opened = _opened(path, request)
    X, labels, own, groups = _contents(opened, request)
    true = true_entries(source, labels, whole, lenient=lenient)
    true = true[:, [column[label] for label in graph.labels]]
    Y = indicator_matrix(source, labels, true, graph, as_sparse=request.sparse_labels, follows=True)
    is_recorded = schema.label_columns or schema.index_base is not None
    schema = schema if is_recorded else own
    return Dataset(X, Y, graph, schema, groups, np.array(labels.lines), description(opened, own))


@contextmanager
def open_unlabelled(
    path: FilePath, like: Any, keep: Sequence[str], *, input_format: str | None = None, header: bool = True
) -> Iterator[Chunks[Unlabelled]]:
    """Open a file to predict, which may be a pipe, as chunks of its features and of the text of the columns `keep`."""
    schema, graph = schema_and_graph(like)
    options: dict[str, Any] = {"keep": tuple(keep), "input_format": input_format, "header": header}
    request = Request(graph=graph, schema=schema, follows=True, skip_labels=True, **options)
    with ExitStack() as streams:
        opened = open_data(path, request, _expected_names(request), streams)
        chunks = svmlight_chunks(opened, request) if isinstance(opened, Source) else unlabelled_chunks(opened, request)
        yield chunks.map(lambda chunk: chunk._replace(X=named_as_fitted(chunk.X, schema, like)))


def _opened(path: Any, request: Request) -> tuple[Source, Table | Source]:
    """What messages point into, and what `open_data` found."""
    opened = open_data(path, request, _expected_names(request))
    if isinstance(opened, Source):
        return opened, opened
    (table,) = opened
    return table.source, table


def _expected_names(request: Request) -> tuple[str, ...]:
    labels = request.labels or request.schema.label_columns or LABEL_HEADERS
    return *request.labels, *request.text, *request.features, *request.schema.features, *labels


def _contents(opened: Table | Source, request: Request) -> Contents:
    return read_table(opened, request) if isinstance(opened, Table) else read_svmlight(opened, request)


def xml_beside(path: str) -> Path | None:
    """Find ``name.xml`` beside an ARFF file such as ``name-train.arff``."""
    match = re.fullmatch(r"(.+?)([-_.](train|test|valid))?\.arff(\.gz)?", path, re.IGNORECASE)
    return Path(f"{match[1]}.xml") if match and Path(f"{match[1]}.xml").is_file() else None


def _mulan_companion(source: Source) -> Path | None:
    """The XML file beside an ARFF file that has no hierarchy of its own."""
    xml = xml_beside(source.name)
    return xml if xml and not re.search(r"(?i)\shierarchical[ \t]", source.text) else None


def _column_names(given: Any, name: str) -> tuple[str, ...]:
    several = isinstance(given, Iterable) and not isinstance(given, str | set)
    names = () if given is None else tuple(given) if several else (given,)
    if not all(isinstance(column, str) for column in names):
        raise InputError(f"{name} must be a column's name or a list of names; got {given!r}.")
    return names


def _choice(given: Any, name: str, choices: Collection[str]) -> str | None:
    if given is not None and not (isinstance(given, str) and given in choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; got {given!r}.")
    return given


def _word(given: Any, name: str) -> str | None:
    if given is not None and not (isinstance(given, str) and given):
        raise InputError(f"{name} must be a string that is not empty; got {given!r}.")
    return given
