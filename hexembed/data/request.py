"""The options of `read_dataset` once checked, and what a format's reader hands back."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hexembed.data.labels import RowLabels
from hexembed.data.schema import Schema
from hexmodel.arrays import Ints
from hexmodel.graph import LabelGraph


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
    separator: str | None = None

    def known_labels(self) -> tuple[str, ...]:
        """The names that label columns may carry."""
        return self.label_names or (tuple(map(str, self.graph.labels)) if self.graph else ())


class Contents(NamedTuple):
    """A file's features, and its labels before they are matched to a graph."""

    X: Any
    labels: RowLabels
    schema: Schema
    groups: Ints | None = None
