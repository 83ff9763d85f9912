"""Read a label graph from a file of any supported form, and write one in our own."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hexembed.io.readings import Choice, read_or_offer
from hexembed.io.source import Source, read_source
from hexembed.io.wording import option, shown
from hexembed.io.words import most
from hexembed.io.workbook import first_sheet, is_workbook
from hexembed.taxonomies.drafts import Parsed, check_size, checked_graph, without_root
from hexembed.taxonomies.foreign import refuse_foreign_lines, refuse_foreign_syntax
from hexembed.taxonomies.grid import Grid
from hexembed.taxonomies.json_forms import is_json, read_json
from hexembed.taxonomies.lines import read_lines
from hexembed.taxonomies.mulan import is_xml, read_mulan
from hexembed.taxonomies.obo import is_obo, read_obo
from hexembed.taxonomies.options import GraphOptions
from hexembed.taxonomies.tables import read_table
from hexmodel.errors import LabelGraphError, counted, listed
from hexmodel.files import FilePath, as_path, replacing
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.hex_format import GraphDraft, format_graph, glued_quantifiers, is_graph_text, parse_draft
from hexmodel.graph.violations import clause_text

_BY_SUFFIX = {".hex": "hex", ".obo": "obo", ".json": "json", ".jsonl": "json", ".xml": "mulan"}
_CONNECTIVES = re.compile(r"(?i)\b(?:and|or|not|xor) (?<![-']....)|[&|∧∨¬]|(?:^|(?<=[ (]))[!~]|[()]")
#: Signs that are not written so in a name, as they are in ``Home & Garden``.
_OPERATOR = re.compile(r"\b(AND|OR|NOT|XOR) .*[a-z]|&&|\|\||[∧∨¬]|(^|[ (])[!~][^\W\d]")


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
    level_columns: Sequence[str] | None = None,
    part_of: bool = False,
    encoding: str | None = None,
) -> LabelGraph:
    """Read a label graph from text, perhaps compressed, or from an Excel workbook. Labels are always strings.

    The forms are our own (``child => parent``), tables of parents, levels or codes, paths, outlines, edge lists,
    JSON, Mulan's XML and OBO. Each reading is tested against the rows. If none holds, or several do, the file is
    refused, with a sample of each reading and the options that select it.

    Parameters
    ----------
    path : str or path-like
    order : {"parent-child", "child-parent"}, optional
        Which name comes first in an edge list. By default a header, a node called root, or the only reading
        that is nearly a forest decides.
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
    level_columns : list of str, optional
        The columns that hold a path's steps, from the top down.
    part_of : bool, default False
        In OBO, let a part imply its whole, as ``is_a`` does.
    encoding : str, optional
        That of a file with no byte-order mark, such as ``"cp1252"``. By default UTF-8.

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
        level_columns=level_columns,
        part_of=part_of,
    )
    return graph_reading(path, options, encoding).graph


def graph_reading(path: FilePath, options: GraphOptions, encoding: str | None = None, where: str = "") -> GraphReading:
    """Like `read_graph`, and say how the file was read. See `read_or_offer` for `where`."""

    def read(source: Source, choice: Choice) -> GraphReading:
        parsed = _parsed(source, options.given(choice))
        draft = parsed.draft
        if parsed.form != "hex":  # Elsewhere a label that is its own parent is how a top is written.
            draft.implies = {edge: line for edge, line in draft.implies.items() if edge[0] != edge[1]}
        root = options.given(choice).root
        if draft.root is None and (isinstance(root, str) or parsed.form not in ("hex", "mulan")):
            draft = without_root(draft, root)
        graph = checked_graph(source, draft, trusted=parsed.form == "hex")
        return GraphReading(graph, parsed.form, parsed.how, _sample_rule(graph, parsed))

    def sample(found: GraphReading, line: int) -> str:
        sizes = f"{counted(len(found.graph), 'label')} and {counted(len(found.graph.implies), 'rule')}"
        return f"{sizes}, such as {found.sample_rule if found.graph.implies else listed(found.graph.labels[:3])}"

    file = read_source(path, encoding)
    return read_or_offer(first_sheet(file) if is_workbook(file) else file, read, sample, where)


def write_graph(graph: LabelGraph, path: FilePath) -> None:
    """Write a graph as text in our own form, whose usual suffix is ``.hex``. `read_graph` reads it back."""
    edges = {(str(child), str(parent)): 0 for child, parent in graph.implies}
    check_size(GraphDraft(str(as_path(path)), dict.fromkeys(map(str, graph.labels), 0), edges))
    text = format_graph(graph).encode()
    with replacing(path) as stream:
        stream.write(text)


def _parsed(source: Source, options: GraphOptions) -> Parsed:
    """Read a form with a syntax of its own, or else a table with a header, or else plain lines."""
    grid = Grid(source, options)
    form = options.graph_format
    if is_json(source) and form in ("table", "levels", "codes", "paths", "edges"):
        form = "json"
    if not form and source.suffix != ".hex":
        refuse_foreign_syntax(source)
    tests = {"obo": is_obo, "json": is_json, "mulan": is_xml, "hex": lambda _: _is_rules(grid)}
    form = form or _BY_SUFFIX.get(source.suffix) or next((name for name, test in tests.items() if test(source)), None)
    idle = ["part_of"] * (options.part_of and form != "obo")
    if idle := idle + [*options.columns] * (form in ("hex", "obo", "mulan", "outline", "list")):
        raise source.error(f"{option(idle[0])} does not apply to a file of this form. Leave it out.")
    if form == "hex":
        return _read_rules(source, is_named=bool(options.graph_format) or source.suffix == ".hex")
    if form == "obo":
        return read_obo(source, part_of=options.part_of)
    if form in ("json", "mulan"):
        return read_json(source, options) if form == "json" else read_mulan(source)
    if not form:
        refuse_foreign_lines(source, grid.lines)
    parsed = read_table(grid.table, options) if form not in ("outline", "list") and grid.table else read_lines(grid)
    for line, text in source.statements() if grid.lines and not grid.spans_lines else ():
        if re.match(r"#[^\s#]", text) and line > min(grid.lines) and line not in parsed.rows.values():
            message = f"{shown(text)} is left out as a comment. If it is one, put a space after the #."
            source.warn(f"{message} If a name starts with #, put it in double quotes.", line, about="comments")
    return parsed


def _is_rules(grid: Grid) -> bool:
    """One statement of our own form is enough, unless it is a name in a table."""
    if not is_graph_text(grid.texts):
        return False
    if most("=>" in text for text in grid.lines.values()) or re.match(r"(?i)labels\s*:", grid.source.opening):
        return True
    return is_graph_text(grid.texts[: grid.table.header]) if grid.table else not grid.spans_lines


def _read_rules(source: Source, *, is_named: bool) -> Parsed:
    """Read our own form. A name that looks like a formula or a clause needs quotes, or a ``labels:`` line."""
    try:
        draft = parse_draft(source.text, source.name)
    except LabelGraphError as error:
        advice = "" if is_named else f" If this is no file of rules, set {option('graph_format')}."
        raise LabelGraphError(f"{error}{advice}") from None
    for line, name in glued_quantifiers(source.lines()):
        remedy = "For a clause, put a space after the colon. For a label, put it in double quotes."
        raise draft.error(f"{shown(name)} could be a clause or a label. {remedy}", line)
    for name, line in () if re.search(r"(?im)^\s*labels\s*:", source.text) else draft.labels.items():
        parts = [part for piece in _CONNECTIVES.split(name) if (part := piece.strip())]
        if parts in ([], [name]) or not _CONNECTIVES.search(re.sub("[()]", "", name)) or " > " in name:
            continue
        is_group = any((part, name) in draft.implies or (name, part) in draft.implies for part in parts)
        are_labels = any(part in draft.labels for part in parts) or all(re.fullmatch(r"[a-z]\w*", p) for p in parts)
        if (are_labels or _OPERATOR.search(name)) and not is_group and f'"{name}"' not in source.text:
            message = f"{shown(name)} could be a formula or one label. For a label, put it in double quotes."
            raise draft.error(
                f"{message} For a formula, write 'all of: a, b => c', 'a => any of: b, c' or 'exclusive: a, b'.", line
            )
    return Parsed(draft, "hex", "rules in hexembed's own form")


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
