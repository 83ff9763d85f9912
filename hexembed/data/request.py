"""The options of `read_dataset` once checked, and what a format's reader hands back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from hexembed.data.labels import RowLabels
from hexembed.data.schema import Schema
from hexmodel.arrays import Ints
from hexmodel.graph import LabelGraph

#: The cells of the columns that are copied beside the predictions, by name.
Kept: TypeAlias = dict[str, Sequence[str]]


@dataclass(frozen=True)
class Request:
    """What was asked for. `schema` is the training file's if `follows`, and otherwise empty."""

    graph: LabelGraph | None = None
    schema: Schema = field(default_factory=Schema)
    follows: bool = False
    label_names: tuple[str, ...] = ()
    label_base: int | None = None
    labels: tuple[str, ...] = ()
    skip_labels: bool = False
    text: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    group: str | None = None
    row_id: str | Literal[False] | None = None
    unknown: str | None = None
    separator: str | None = None
    label_form: str | None = None
    blanks: str | None = None
    input_format: str | None = None
    header: bool = True
    sparse_labels: bool = False
    keep: tuple[str, ...] = ()

    def known_base(self) -> int | None:
        """The number of the first of the `label_names`, if they or the training file say."""
        return self.schema.label_base if self.label_base is None else self.label_base

    def known_labels(self) -> tuple[str, ...]:
        """The names that label columns may carry."""
        return self.label_names or (tuple(map(str, self.graph.labels)) if self.graph else ())


class Contents(NamedTuple):
    """A file's features, and its labels before they are matched to a graph."""

    X: Any
    labels: RowLabels
    schema: Schema
    lines: Sequence[int]
    groups: Ints | None = None


class Unlabelled(NamedTuple):
    """Some rows to answer for: their features or scores, and the cells to copy."""

    X: Any
    kept: Kept
