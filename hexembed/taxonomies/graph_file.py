"""Read a label graph from a file of any supported form, and write one in our own."""

import re
import unicodedata
from itertools import islice

import networkx as nx

from hexembed.io import limits
from hexembed.io.output import replacing
from hexembed.io.source import FilePath, Source, read_source
from hexembed.io.wording import shown
from hexembed.taxonomies.label_paths import artificial_root, draft_of_paths
from hexembed.taxonomies.lines import ORDERS, level_rows, parse_lines, path_lines
from hexembed.taxonomies.nested import parse_json, parse_xml
from hexembed.taxonomies.obo import parse_obo
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph
from hexmodel.graph.text.draft import GraphDraft
from hexmodel.graph.text.hex_format import format_graph, glued_quantifiers, is_graph_text, parse_draft

_PARSERS = {".obo": parse_obo, ".json": parse_json, ".xml": parse_xml}


def read_graph(path: FilePath, *, order: str | None = None, root: str | bool = True) -> LabelGraph:
    """Read a label graph. The form is told from the content, and labels are always strings.

    The forms are our own (``child => parent``), edge lists, taxonomy lines, ``A > B > C`` paths, nested
    JSON, AudioSet's JSON, Mulan's XML and OBO. Any of them may be gzipped.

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

    Raises
    ------
    InputError
        If the file is unreadable, ambiguous, contradictory or past a limit. It names the file and the line.
    """
    if order is not None and order not in ORDERS:
        raise InputError(f"order must be 'parent-child' or 'child-parent'; got {order!r}.")
    if not isinstance(root, str | bool):
        raise InputError(f"root must be True, False or the name of the top node as a string; got {root!r}.")
    return checked_graph(_parse(read_source(path), order, root))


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
    del draft.labels[name]
    draft.implies = {edge: line for edge, line in draft.implies.items() if edge[1] != name}
    clauses = draft.clauses
    draft.clauses = {}
    for (premises, conclusions), line in clauses.items():
        if name not in conclusions:
            draft.require([label for label in premises if label != name], conclusions, line)
    return draft


def warn_of_lookalikes(source: Source, draft: GraphDraft) -> None:
    """Point out labels that differ only in case, spacing, width or a full stop, or as 1 does from 1.0 and +1."""
    seen: dict[str, str] = {}
    for name, line in draft.labels.items():
        key = " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())
        key = re.sub(r"^\+?([0-9]+)(\.0)?$", r"\1", key)
        if (other := seen.setdefault(key, name)) != name:
            source.warn(f"{shown(name)} and {shown(other)} are read as two labels. If they are one, respell it.", line)
            return


def _parse(source: Source, order: str | None, root: str | bool) -> GraphDraft:
    form = _form(source)
    named_root = root if isinstance(root, str) else False
    if form == ".hex":
        draft = parse_draft(source.text, source.name)
        for line, name in islice(glued_quantifiers(source.lines), 1):
            remedy = "For a clause, put a space after the colon. For a label, put it in double quotes."
            source.warn(f"{shown(name)} is read as the name of a label. {remedy}", line)
        return without_root(draft, named_root)
    source = source.tidied()
    if form in _PARSERS:
        draft = without_root(_PARSERS[form](source), named_root if form == ".xml" else root)
    elif found := level_rows(source) or path_lines(source):
        draft = draft_of_paths(source.name, *found, root)
    else:
        draft = without_root(parse_lines(source, order), root)
    warn_of_lookalikes(source, draft)
    return draft


def _form(source: Source) -> str | None:
    """Return the usual suffix of the file's form, or None for edges, taxonomy lines and paths."""
    if source.suffix in (".hex", *_PARSERS):
        return source.suffix
    if re.search(r"(?im)^[ \t]*\[Term\][ \t]*$", source.text):
        return ".obo"
    if re.match(r'\s*(\{\s*["}]|\[\s*["{\[\]])', source.text):
        return ".json"
    if re.match(r"\s*<(\?xml|!--|labels\b)", source.text):
        return ".xml"
    return ".hex" if is_graph_text(source.lines) else None
