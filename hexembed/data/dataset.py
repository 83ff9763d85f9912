"""Read a data set from a file of any supported form."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hexembed.data.columns import read_table, unlabelled_chunks
from hexembed.data.features import named_as_fitted
from hexembed.data.label_columns import LABEL_HEADERS
from hexembed.data.label_names import read_label_names
from hexembed.data.labels import indicator_matrix, own_graph, true_entries
from hexembed.data.opening import open_data
from hexembed.data.pruning import subgraph
from hexembed.data.records import read_frame
from hexembed.data.request import Request, Unlabelled
from hexembed.data.schema import CATEGORY, INDICATORS, LISTS, NUMBER, TEXT, VECTORS, Schema, schema_and_graph
from hexembed.data.svmlight import read_svmlight
from hexembed.io.formats import BLANKS, COLUMN_FORMS, DATA_FORMATS
from hexembed.io.readings import Choice, read_or_offer
from hexembed.io.source import Source, open_source, read_source
from hexembed.io.table import Chunks, Table
from hexembed.io.wording import option, shown
from hexembed.taxonomies.graph_file import graph_reading, read_graph
from hexembed.taxonomies.options import GraphOptions
from hexmodel.arrays import Ints, dense
from hexmodel.errors import InputError, abridged, counted, listed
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
    unknown: str | None = None,
    row_id: str | Literal[False] | None = None,
    sparse_labels: bool = False,
    encoding: str | None = None,
) -> Dataset:
    """Read features and labels from CSV, TSV, JSON Lines, Excel, Parquet, ARFF, svmlight, fastText or a DataFrame.

    Parameters
    ----------
    path : str, path-like or DataFrame
        A file, which may be compressed. ``"-"`` is standard input.
    graph : LabelGraph or path, optional
        The rules, to which the file's labels are matched by name. By default, those that the file declares
        or that its paths imply.
    label_names : path, list of str or dict, optional
        The names behind label numbers: in order, or by number.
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
    unknown : str, optional
        A cell among the labels that means what ``?`` does, such as ``"-1"``. ``"?"`` says that no other does.
    row_id : str or False, optional
        A column whose equal values join several lines, each with some of the labels, into one row. False says that
        each line is a row, however alike some are.
    sparse_labels : bool, default False
        Give Y as a CSR array if every label is known, so that its rows times labels have no limit. A large Y is
        sparse even if some labels are unknown, and those hold NaN.
    encoding : str, optional
        That of the files with no byte-order mark, such as ``"cp1252"``. By default UTF-8.

    Raises
    ------
    InputError
        If the file is unreadable, ambiguous or past a limit. It names the file, the line and the remedy.

    Examples
    --------
    >>> train = read_dataset("train.csv", text="review", labels=["department", "aisle"])  # doctest: +SKIP
    >>> test = read_dataset("test.csv", like=train)  # doctest: +SKIP
    """
    if not isinstance(graph, LabelGraph | None):
        graph = graph_reading(graph, GraphOptions(), encoding, ", with graph=read_graph(path, ...)").graph
    request = Request(
        graph=graph,
        labels=() if labels is False else _column_names(labels, "labels"),
        skip_labels=labels is False,
        text=_column_names(text, "text"),
        features=_column_names(features, "features"),
        group=_word(group, "group"),
        separator=_word(separator, "separator"),
        row_id=False if row_id is False else _word(row_id, "row_id"),
        unknown=_word(unknown, "unknown"),
        label_form=_choice(label_form, "label_form", COLUMN_FORMS),
        blanks=_choice(blanks, "blanks", BLANKS),
        input_format=_choice(input_format, "input_format", DATA_FORMATS),
        header=header,
        sparse_labels=bool(sparse_labels),
    )
    if not isinstance(header, bool):
        raise InputError(f"header must be True, or False if the first line is a row; got {header!r}.")
    if label_names is not None:
        names, base = read_label_names(label_names, encoding)
        request = replace(request, label_names=names, label_base=base)
    if request.skip_labels and like is None:
        raise InputError("labels=False needs like=, the training data or model that says what the labels are.")
    is_frame = hasattr(path, "iloc") and path.ndim == 2  # type: ignore[union-attr]
    if is_frame and (input_format or not header):
        raise InputError("A DataFrame has no format and names its columns. Leave out input_format= and header=.")
    trained = None
    if like is not None:
        schema, trained = schema_and_graph(like)
        request = replace(request, schema=schema, follows=True)

    def read(source: Source, choice: Choice) -> Dataset:
        asked = replace(request, **choice)
        asked = replace(asked, labels=_column_names(asked.labels, "labels"))
        tables = read_frame(source, [path], "a DataFrame") if is_frame else open_data(source, asked, _expected(asked))
        table = None if tables is None else next(iter(tables))
        if table and table.is_declared and not (asked.graph or trained or asked.labels or table.hierarchies):
            xml = xml_beside(source.name)
            asked = replace(asked, graph=read_graph(xml, encoding=encoding) if xml else None)
        return _dataset(table.source if table else source, table, asked, trained, prune=bool(prune))

    source = Source("The DataFrame", unit="row") if is_frame else read_source(path, encoding)
    data = read_or_offer(source, read, _sample)
    return data if like is None else replace(data, X=named_as_fitted(data.X, request.schema, like))


def _dataset(source: Source, table: Table | None, request: Request, trained: LabelGraph | None, prune: bool) -> Dataset:
    """Read a table, or else svmlight. A graph that is given beside the `trained` one is the whole that was cut down."""
    lenient = request.schema.open_labels and not request.graph
    request = replace(request, graph=request.graph or trained)
    X, labels, schema, lines, groups = (
        read_table(table, request) if table else next(iter(read_svmlight(source, request)))
    )
    graph = request.graph or own_graph(source, labels)
    true = true_entries(source, labels, graph, lenient=lenient)
    read_as = _description(table, schema)
    if trained:
        column = {label: k for k, label in enumerate(graph.labels)}
        if stray := [label for label in trained.labels if label not in column]:
            raise InputError(f"The graph lacks the label {stray[0]!r} of training. Leave out {option('graph')}.")
        graph, true = trained, true[:, [column[label] for label in trained.labels]]
        schema = request.schema if request.schema.label_columns or request.schema.index_base is not None else schema
    else:
        schema = replace(schema, open_labels=prune or not (request.graph or labels.declared))
    if prune and not trained:
        if not len(used := np.flatnonzero(true.sum(axis=0))):
            raise source.error(f"No row has a label, so {option('prune')} would leave none. Add labels.")
        graph, true = subgraph(graph, used, source.warn), true[:, used]
    Y = indicator_matrix(source, labels, true, graph, as_sparse=request.sparse_labels, follows=request.follows)
    return Dataset(X, Y, graph, schema, groups, np.array(lines), read_as)


def _sample(data: Dataset, line: int) -> str:
    """Say enough of a reading to tell it from the others: the row on this line, or else the one with most labels."""
    assert data.lines is not None
    row = int((data.lines == line if line in data.lines else (data.Y == 1).sum(axis=1)).argmax())
    values = dense(data.Y[[row]])
    true, unknown = (listed(data.graph.decode(marks)[0]) for marks in (values == 1, np.isnan(values)))
    sizes = f"{counted(len(data.lines), 'row')} of {counted(len(data.graph), 'label')}"
    return f"{sizes}; on line {data.lines[row]}: {true or 'none'}" + f", with {unknown} unknown" * bool(unknown)


def _description(table: Table | None, schema: Schema) -> str:
    """Name the format, the header, and what each column was taken for."""
    numbering = "" if schema.index_base is None else f", features numbered from {schema.index_base}"
    naming = "" if schema.label_base is None else f", where {schema.label_base} is {shown(schema.label_names[0])}"
    if table is None:
        return f"svmlight{numbering}; labels by number{naming}"
    header = f", header on {table.source.unit} {table.header}" if table.header else ""
    parts = [table.form + (", no header" if table.header is None else header) + numbering]
    if form := schema.label_form:
        form = {INDICATORS: "0 or 1", LISTS: "names", VECTORS: "vectors of 0 and 1"}.get(form, form)
        split = f" split at {schema.separator!r}" if schema.separator else ""
        parts.append(f"labels as {form}{split} in {abridged(list(map(shown, schema.label_columns)), 3)}{naming}")
    for kind, noun in {TEXT: "text", CATEGORY: "categories", NUMBER: "numbers"}.items():
        if names := [shown(name) for name, own in zip(schema.features, schema.kinds, strict=False) if own == kind]:
            parts.append(f"{noun} in {abridged(names, 3)}")
    return "; ".join(parts)


@contextmanager
def open_unlabelled(
    path: FilePath,
    like: Any,
    keep: Sequence[str],
    *,
    input_format: str | None = None,
    header: bool = True,
    encoding: str | None = None,
) -> Iterator[Chunks[Unlabelled]]:
    """Open a file to predict, which may be a pipe, as chunks of its features and of the text of the columns `keep`."""
    schema, graph = schema_and_graph(like)
    options: dict[str, Any] = {"keep": tuple(keep), "input_format": input_format, "header": header}
    request = Request(graph=graph, schema=schema, follows=True, skip_labels=True, **options)
    with open_source(path, encoding) as source:
        if (tables := open_data(source, request, _expected(request))) is None:
            chunks = read_svmlight(source, request).map(lambda contents: Unlabelled(contents.X, {}))
        else:
            chunks = unlabelled_chunks(tables, request)
        yield chunks.map(lambda chunk: chunk._replace(X=named_as_fitted(chunk.X, schema, like)))


def _expected(request: Request) -> tuple[str, ...]:
    """The names by which a header is known."""
    labels = request.labels or request.schema.label_columns or LABEL_HEADERS
    return *request.text, *request.features, *request.schema.features, *labels


def xml_beside(path: str) -> Path | None:
    """Find ``name.xml`` beside an ARFF file such as ``name-train.arff``."""
    match = re.fullmatch(r"(.+?)([-_.](train|test|valid))?\.arff(\.gz)?", path, re.IGNORECASE)
    return Path(f"{match[1]}.xml") if match and Path(f"{match[1]}.xml").is_file() else None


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
