"""A label graph while it is read from a file, with the line that gave each label and rule."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from hexmodel.errors import LabelGraphError
from hexmodel.graph.label_graph import FormerNames, LabelGraph, with_former_names
from hexmodel.graph.satisfiability.contradictions import ContradictionError
from hexmodel.graph.text.wording import NamedRules
from hexmodel.rows.targets import Label
from hexmodel.text import placed


@dataclass
class GraphDraft:
    """The labels and rules met so far in a file, each with the line that first gave it (0 if unknown)."""

    source: str
    labels: dict[str, int] = field(default_factory=dict)
    implies: dict[tuple[str, str], int] = field(default_factory=dict)
    excludes: dict[tuple[str, ...], int] = field(default_factory=dict)
    clauses: dict[tuple[tuple[str, ...], tuple[str, ...]], int] = field(default_factory=dict)
    #: The top node that was dropped, since it is no label.
    root: str | None = None
    #: See `FormerNames`.
    aliases: dict[str, str] = field(default_factory=dict)
    obsolete: dict[str, tuple[str, ...]] = field(default_factory=dict)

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

    def require(self, premises: Iterable[str], conclusions: Iterable[str], line: int = 0) -> None:
        """Note a clause and its labels."""
        clause = tuple(premises), tuple(conclusions)
        self.add(clause[0] + clause[1], line)
        self.clauses.setdefault(clause, line)

    def build(self) -> LabelGraph:
        """Return the graph. A contradiction is blamed on the last of the rules that make it."""
        try:
            graph = LabelGraph(self.labels, implies=self.implies, excludes=self.excludes, clauses=self.clauses)
        except ContradictionError as error:
            line = self._last_of(error.rules) if error.rules else self._last_rule_between(error.labels)
            raise ContradictionError(placed(str(error), self.source, line), error.labels, error.rules) from None
        except LabelGraphError as error:
            raise self.error(str(error)) from None
        if self.aliases or self.obsolete:
            return with_former_names(graph, FormerNames(self.aliases, self.obsolete))
        return graph

    def _last_of(self, blamed: NamedRules) -> int:
        """The line on which the last of some rules is first given."""
        lines = [line for pair, line in self.implies.items() if pair in blamed.implies]
        for pair in blamed.excludes:
            lines.append(min(line for group, line in self.excludes.items() if set(pair) <= set(group)))
        for A, B in blamed.clauses:
            same = (line for sides, line in self.clauses.items() if list(map(set, sides)) == [set(A), set(B)])
            lines.append(min(same))
        return max(lines)

    def _last_rule_between(self, labels: frozenset[Label]) -> int:
        rules = [*self.implies.items(), *self.excludes.items()]
        return max((line for names, line in rules if sum(name in labels for name in names) > 1), default=0)
