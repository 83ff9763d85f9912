"""A label graph while it is read from a file, with the line that gave each label and rule."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from hexmodel.errors import LabelGraphError
from hexmodel.graph.contradictions import ContradictionError
from hexmodel.graph.label_graph import LabelGraph
from hexmodel.rows.targets import Label
from hexmodel.text import placed


@dataclass
class GraphDraft:
    """The labels and rules met so far in a file, each with the line that first gave it (0 if unknown)."""

    source: str
    labels: dict[str, int] = field(default_factory=dict)
    implies: dict[tuple[str, str], int] = field(default_factory=dict)
    excludes: dict[tuple[str, ...], int] = field(default_factory=dict)

    def error(self, message: str, line: int = 0) -> LabelGraphError:
        """Return an error that starts with its place."""
        return LabelGraphError(placed(message, self.source, line))

    def add(self, names: Iterable[str], line: int = 0) -> None:
        """Note some labels."""
        for name in names:
            self.labels.setdefault(name, line)

    def imply(self, child: str, parent: str, line: int = 0) -> None:
        """Note an implication and its labels."""
        self.add((parent, child), line)
        self.implies.setdefault((child, parent), line)

    def exclude(self, group: Iterable[str], line: int = 0) -> None:
        """Note an exclusive group and its labels."""
        names = tuple(group)
        self.add(names, line)
        self.excludes.setdefault(names, line)

    def build(self) -> LabelGraph:
        """Return the graph. A contradiction is blamed on the last rule between the labels it involves."""
        try:
            return LabelGraph(self.labels, implies=self.implies, excludes=self.excludes)
        except ContradictionError as error:
            line = self._last_rule_between(error.labels)
            raise ContradictionError(placed(str(error), self.source, line), error.labels) from None
        except LabelGraphError as error:
            raise self.error(str(error)) from None

    def _last_rule_between(self, labels: frozenset[Label]) -> int:
        rules = [*self.implies.items(), *self.excludes.items()]
        return max((line for names, line in rules if sum(name in labels for name in names) > 1), default=0)
