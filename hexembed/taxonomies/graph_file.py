"""Read a label graph from a file of any supported form, and write one in our own."""

from typing import NamedTuple

import networkx as nx

from hexembed.io import limits
from hexembed.io.text import read_source
from hexembed.io.wording import option
from hexembed.io.workbook import is_workbook, sheet_rows
from hexembed.taxonomies.form import Form, GraphFile, Parsed, file_of_cells
from hexembed.taxonomies.label_paths import artificial_root
from hexembed.taxonomies.options import GraphOptions
from hexembed.taxonomies.recognition import recognise
from hexembed.taxonomies.signs import warn_of_lookalikes, warn_of_misreading
from hexmodel.files import FilePath, as_path, replacing
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.hex_format import GraphDraft, format_graph
from hexmodel.graph.violations import clause_text


class GraphReading(NamedTuple):
    """A graph, the `graph_format` of its file, and in words how that was read and one rule that came of it."""

    graph: LabelGraph
    form: str
    how: str
    sample_rule: str


def read_graph(
    path: FilePath,
    *,
    order: str | None = None,
    root: str | bool = True,
    graph_format: str | None = None,
    graph_header: bool | None = None,
    id_column: str | int | None = None,
    parent_column: str | int | None = None,
    name_column: str | int | None = None,
    part_of: bool = False,
) -> LabelGraph:
    """Read a label graph from text, perhaps gzipped, or from an Excel workbook. Labels are always strings.

    The forms are our own (``child => parent``), tables of parents, levels or codes, paths, outlines, edge lists,
    JSON, Mulan's XML and OBO. A file that shows none of them, or two, is refused, and a result that shows signs
    of a misreading draws a warning.

    Parameters
    ----------
    path : str or path-like
    order : {"parent-child", "child-parent"}, optional
        Which name comes first in an edge list. By default a header, a node called root, or the only reading
        that is a forest decides. Failing these the parent comes first, and a warning says so.
    root : str or bool, default True
        A top node that only holds the hierarchy together is not a label. True drops a sole top node called
        root, in any case (except in our own form and Mulan's, which list labels only); a string names
        another; False keeps it.
    graph_format : {"hex", "obo", "json", "mulan", "table", "levels", "codes", "paths", "outline", "edges", "list"}
        The form. By default it is recognised.
    graph_header : bool, optional
        Whether the file has a header. By default it has one if a row near the top is made of the usual words.
    id_column, parent_column : str or int, optional
        The columns, or JSON keys, of each label's id and of its parent's: by name, or by number from 1.
    name_column : str or int, optional
        Call the labels by this column and not by their ids; by their whole paths if two have one name.
    part_of : bool, default False
        In OBO, let a part imply its whole, as ``is_a`` does.

    Raises
    ------
    InputError
        If the file is unreadable, ambiguous, contradictory or past a limit. It names the file and the line.
    """
    options = GraphOptions(
        order=order,
        root=root,
        graph_format=graph_format,
        graph_header=graph_header,
        id_column=id_column,
        parent_column=parent_column,
        name_column=name_column,
        part_of=part_of,
    )
    return graph_reading(path, options).graph


def graph_reading(path: FilePath, options: GraphOptions) -> GraphReading:
    """Like `read_graph`, and say how the file was read."""
    if is_workbook(path):
        file = file_of_cells(str(as_path(path)), sheet_rows(path), options)
    else:
        file = GraphFile(read_source(path), options)
    form = recognise(file)
    _refuse_idle_options(file, form)
    parsed = form.read(file)
    draft = parsed.draft
    if form.name != "hex":  # Elsewhere a label that is its own parent is how a top is written.
        draft.implies = {(child, parent): line for (child, parent), line in draft.implies.items() if child != parent}
    lists_labels_only = form.name in ("hex", "mulan")
    if draft.root is None and (isinstance(options.root, str) or not lists_labels_only):
        draft = without_root(draft, options.root)
    if form.name in ("mulan", "obo"):
        warn_of_lookalikes(file.source, draft)
    elif form.name != "hex":
        warn_of_misreading(file, draft)
    graph = checked_graph(draft)
    return GraphReading(graph, form.name, parsed.how, _sample_rule(graph, parsed))


def write_graph(graph: LabelGraph, path: FilePath) -> None:
    """Write a graph as text in our own form, whose usual suffix is ``.hex``. `read_graph` reads it back."""
    text = format_graph(graph).encode()
    with replacing(path) as stream:
        stream.write(text)


def checked_graph(draft: GraphDraft) -> LabelGraph:
    """Build a graph that keeps within the limits on labels and depth."""
    if len(draft.labels) > limits.MAX_LABELS:
        raise draft.error(
            f"There are {len(draft.labels):,} labels, and the limit is {limits.MAX_LABELS:,}. Leave some out."
        )
    try:
        levels = list(nx.topological_generations(nx.DiGraph((parent, child) for child, parent in draft.implies)))
    except nx.NetworkXUnfeasible:
        levels = []  # Building the graph names the cycle.
    if len(levels) > limits.MAX_DEPTH:
        name = levels[limits.MAX_DEPTH][0]
        message = f"{name!r} lies deeper than the limit of {limits.MAX_DEPTH} levels. Merge some levels."
        raise draft.error(message, draft.labels[name])
    return draft.build()


def without_root(draft: GraphDraft, root: str | bool = True) -> GraphDraft:
    """Remove the top node if it is not a label. It is true in every row, so clauses need not name it."""
    below = {child for child, _ in draft.implies}
    below.update(label for premises, conclusions in draft.clauses if premises == (root,) for label in conclusions)
    name = artificial_root(draft, draft.labels.keys() - below, root)
    if name is None or any(name in group for group in draft.excludes) or ((name,), ()) in draft.clauses:
        return draft
    draft.root = name
    del draft.labels[name]
    draft.implies = {edge: line for edge, line in draft.implies.items() if edge[1] != name}
    clauses = draft.clauses
    draft.clauses = {}
    for (premises, conclusions), line in clauses.items():
        if name not in conclusions:
            draft.require([label for label in premises if label != name], conclusions, line)
    return draft


def _refuse_idle_options(file: GraphFile, form: Form) -> None:
    idle = ["part_of"] if file.options.part_of and form.name != "obo" else []
    if form.name not in ("table", "json", "codes", "paths"):
        idle += file.options.columns
    if idle:
        raise file.source.error(f"It is read as {form.title}, to which {option(idle[0])} does not apply. Leave it out.")


def _sample_rule(graph: LabelGraph, parsed: Parsed) -> str:
    if graph.implies:
        pair = [str(label) for label in graph.implies[0]]
        captions = [parsed.captions[label] for label in pair if label in parsed.captions]
        rule = " => ".join(map(repr, pair))
        return f"{rule} ({' => '.join(captions)})" if len(captions) == len(pair) else rule
    if graph.clauses:
        return clause_text(graph.clauses[0])
    columns = rules_of(graph).rivals.first()
    return "none" if columns is None else "exclusive: {!r}, {!r}".format(*(graph.labels[k] for k in columns))
