"""A graph as a picture, or else as a table of its first labels."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from hexmodel.arrays import Ints
from hexmodel.display.parts import Part, Table, as_html
from hexmodel.display.pictures import picture_of
from hexmodel.graph.rules import Rules
from hexmodel.graph.text.wording import abridged, clause_text
from hexmodel.rows.targets import Label

if TYPE_CHECKING:
    from hexmodel.graph import LabelGraph

#: The table shows this many labels and clauses, and a cell this many names.
MAX_LABELS = 20
MAX_CLAUSES = 5
MAX_NAMES = 4


def graph_html(graph: "LabelGraph", summary: str, rules: Rules) -> str:
    """Show a graph under the words that count its rules."""
    picture = picture_of(graph)
    return as_html([summary, *(_tables(graph, rules) if picture is None else [picture])])


def _tables(graph: "LabelGraph", rules: Rules) -> list[Part]:
    labels = graph.labels
    rows = [["label", "implies", "excludes"]]
    for k, label in enumerate(labels[:MAX_LABELS]):
        parents = rules.implications[rules.implications[:, 0] == k, 1]
        rivals = rules.rivals.rows([k]).indices
        rows.append([str(label), _names(parents, labels), _names(rivals, labels)])
    parts: list[Part] = [Table(rows, text_columns=3)]
    if graph.clauses:
        parts.append(Table([["clause"], *([clause_text(clause)] for clause in graph.clauses[:MAX_CLAUSES])]))
    if len(labels) > MAX_LABELS or len(graph.clauses) > MAX_CLAUSES:
        parts.append("These are only the first. write_graph lists them all.")
    return parts


def _names(columns: Ints, labels: Sequence[Label]) -> str:
    return abridged([repr(labels[k]) for k in columns.tolist()], MAX_NAMES)
