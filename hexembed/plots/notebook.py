"""What a notebook shows for a result: its sentences and tables as HTML, and for a graph its picture."""

import heapq
from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from io import BytesIO
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font

from hexembed.plots.canvas import display_name
from hexembed.plots.graph import draw_graph
from hexmodel.arrays import Ints
from hexmodel.balls.proof import Proof
from hexmodel.balls.witnesses import rule_text
from hexmodel.errors import InputError, ProblemTooLargeError, abridged, counted
from hexmodel.graph import LabelGraph, describe, rules_of
from hexmodel.graph.violations import clause_text
from hexmodel.solution import Solution
from hexmodel.text import Part, Table, visible

#: More labels than this make a picture that is several screens long.
MAX_DRAWN = 60
#: A table shows this many labels or rules, or this many clauses, and a cell this many names.
MAX_ROWS = 20
MAX_CLAUSES = 5
MAX_NAMES = 4
CSS_PIXELS_PER_INCH = 96
#: Twice the page's resolution stays sharp on a dense screen.
DOTS_PER_INCH = 2 * CSS_PIXELS_PER_INCH
#: Notebooks typeset whatever lies between dollar signs, except within an element of these classes.
_NO_MATH = "tex2jax_ignore mathjax_ignore"
_FIGURES = {"status": "", "objective": ".7g", "lower_bound": ".7g", "gap": ".1e", "rank": ",", "solver": ""}


def html_of(result: object, parts: list[Part]) -> str:
    """Return one element, in which no text is taken for markup. Graphs, proofs and solutions show more than `parts`."""
    if isinstance(result, LabelGraph):
        content = _elements([describe(result)]) + (_picture(result) or _elements(_graph_tables(result)))
    elif isinstance(result, Proof):
        content = _elements([*parts, *_slack_table(result)])
    elif hasattr(result, "history"):  # a Solution, or a CRF's
        content = _elements(_solution_table(result))
    else:
        content = _elements(parts)
    return f'<div class="{_NO_MATH}">{content}</div>'


def _picture(graph: LabelGraph) -> str | None:
    """What `plot_graph` draws, or None if the graph is too large or the font cannot write its names."""
    if len(graph) > MAX_DRAWN or not _font_has("".join(map(display_name, graph.labels))):
        return None
    figure = Figure(layout="constrained")  # not pyplot's, which the notebook would show a second time

    def axes_for(inches: tuple[float, float]) -> Axes:
        figure.set_size_inches(inches)
        return figure.add_subplot()

    try:
        draw_graph(graph, axes_for)
    except ProblemTooLargeError:
        return None
    png = BytesIO()
    figure.savefig(png, format="png", dpi=DOTS_PER_INCH, facecolor="white", transparent=False)
    source = f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
    width = round(figure.get_figwidth() * CSS_PIXELS_PER_INCH)
    description = f"The rules between {', '.join(map(display_name, graph.labels))}"
    return f'<img src="{source}" width="{width}" alt="{_literal(description)}">'


def _font_has(text: str) -> bool:
    font = get_font(findfont(FontProperties()))
    return all(font.get_char_index(ord(character)) for character in set(text))


def _graph_tables(graph: LabelGraph) -> list[Part]:
    """The first labels with their rules, and the first clauses."""
    rules = rules_of(graph)

    def names(columns: Ints) -> str:
        return abridged([repr(graph.labels[k]) for k in columns.tolist()], MAX_NAMES)

    rows = [["label", "implies", "excludes"]]
    for k, label in enumerate(graph.labels[:MAX_ROWS]):
        parents = rules.implications[rules.implications[:, 0] == k, 1]
        rows.append([str(label), names(parents), names(rules.rivals.rows([k]).indices)])
    parts: list[Part] = [Table(rows, text_columns=3)]
    if graph.clauses:
        parts.append(Table([["clause"], *([clause_text(clause)] for clause in graph.clauses[:MAX_CLAUSES])]))
    if len(graph) > MAX_ROWS or len(graph.clauses) > MAX_CLAUSES:
        parts.append("These are only the first. write_graph lists them all.")
    return parts


def _slack_table(proof: Proof) -> list[Part]:
    """The rules that are nearest to being broken, the unproved ones first."""
    try:
        slack = proof.slack
    except InputError:  # it was stored without its model, or has too many rules to list
        return []
    unproved = set(proof.unproved)
    nearest = heapq.nsmallest(MAX_ROWS, slack, key=lambda rule: (rule not in unproved, slack[rule]))
    rows = [[rule_text(rule), "NO" if rule in unproved else "yes", f"{slack[rule]:.3g}"] for rule in nearest]
    table = Table([["rule", "proved", "slack"], *rows], text_columns=2)
    rest = f"These have the least slack of {len(slack):,} rules: see slack." if len(slack) > MAX_ROWS else ""
    return [table, rest] if rows else []


def _solution_table(solution: Any) -> list[Part]:
    """A solution's figures, and what it does not promise. A CRF has no rank, and may have no bound."""
    figures = solution.to_dict()
    names = [name for name in _FIGURES if figures.get(name) is not None]
    header = [name.replace("_", " ") for name in names]
    parts: list[Part] = [Table([header, [format(figures[name], _FIGURES[name]) for name in names]])]
    if figures["lower_bound"] is None:
        parts.append("There is no lower bound.")
    if not figures.get("constrained", True):
        parts.append("The model is unconstrained, so it may break the rules.")
    if isinstance(solution, Solution) and (n_empty := int((solution.model.gamma <= 0).sum())):
        parts.append(f"The model has {counted(n_empty, 'empty ball')}, which verify(model, graph) names.")
    return parts


def _elements(parts: Iterable[Part]) -> str:
    return "".join(_paragraph(part) if isinstance(part, str) else _table(part) for part in parts if part)


def _paragraph(text: str) -> str:
    lines = "\n".join(map(_literal, text.split("\n")))
    return f'<p style="white-space: pre-wrap">{lines}</p>'


def _table(table: Table) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        sides = ["left" if k < table.text_columns else "right" for k in range(len(cells))]
        elements = (
            f'<{tag} style="text-align: {side}; white-space: pre-wrap">{_literal(cell)}</{tag}>'
            for side, cell in zip(sides, cells, strict=True)
        )
        return f"<tr>{''.join(elements)}</tr>"

    header = row(table.rows[0], "th") if table.has_header else ""
    body = "".join(row(cells, "td") for cells in (table.rows[1:] if table.has_header else table.rows))
    return f"<table><thead>{header}</thead><tbody>{body}</tbody></table>"


def _literal(text: str) -> str:
    return escape(visible(text))
