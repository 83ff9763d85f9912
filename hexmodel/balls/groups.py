"""The constraint rows of large exclusive groups, made for the few pairs that matter and never for all."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hexmodel.arrays import Floats, Ints, squared_norms
from hexmodel.balls.model import rounding_unit
from hexmodel.balls.neighbours import near_pairs, nearest_pairs
from hexmodel.constraints import ConstraintFamily, ConstraintRows
from hexmodel.graph import LabelGraph, rules_of, with_rules
from hexmodel.graph.rivals import NO_GROUP, Rivals
from hexmodel.graph.rules import Rules
from hexmodel.margins import per_label


@dataclass(frozen=True, eq=False)
class GroupRows:
    """A graph's groups under `constraints`, which give every pair of them the row of the family `alike`."""

    graph: LabelGraph
    constraints: ConstraintFamily
    alike: ConstraintFamily

    @classmethod
    def of(cls, graph: LabelGraph, constraints: ConstraintFamily | None) -> "GroupRows | None":
        """Return None if the graph has no large group, or the family needs every pair written out."""
        if not rules_of(graph).sparsest.rivals.groups or not isinstance(constraints, ConstraintFamily):
            return None
        alike = constraints.within_groups(graph)
        return None if alike is None else cls(graph, constraints, alike)

    @property
    def other_rules(self) -> LabelGraph:
        """The graph without the groups."""
        return with_rules(self.graph, rules_of(self.graph).sparsest.outside_groups())

    def holds(self, pairs: Ints) -> bool:
        """Whether each of these pairs lies in a group."""
        if pairs.max(initial=0) >= len(self.graph):
            return False
        first, second = rules_of(self.graph).sparsest.rivals.group_of[pairs.T]
        return bool(((first == second) & (first != NO_GROUP)).all())

    def rows(self, pairs: Ints) -> ConstraintRows:
        """Return the row of each of some sorted pairs."""
        n_labels = len(self.graph)
        alone = Rules(n_labels, pairs[:0], Rivals(n_labels, pairs))
        return self.alike.rows(with_rules(self.graph, alone))

    def in_doubt(self, centers: Floats, slack: float, gamma: Floats) -> Iterator[ConstraintRows]:
        """Yield the rows in blocks, less those that surely hold with room for `slack` times their rounding."""
        sizes = 1 + np.abs(gamma) + squared_norms(centers) + self._delta
        room = slack * rounding_unit(centers.shape[1]) * max(self._weights) * sizes
        as_first, as_second = (weight * (gamma + self._delta) + room for weight in self._weights)
        return map(self.rows, near_pairs(centers, self._groups, lambda i, j: as_first[i] + as_second[j]))

    def tightest(self, centers: Floats, gamma: Floats, count: int) -> Ints:
        """Return, for each label, the `count` pairs whose rows are most violated or nearest to it."""
        as_first, as_second = (weight * (gamma + self._delta) for weight in self._weights)
        return nearest_pairs(centers, self._groups, as_first, as_second, count)

    @property
    def _groups(self) -> tuple[Ints, ...]:
        return rules_of(self.graph).sparsest.rivals.groups

    @property
    def _weights(self) -> tuple[float, float]:
        weights = self.alike.separation()
        assert weights is not None
        return weights

    @property
    def _delta(self) -> Floats:
        return per_label(self.alike.margin, len(self.graph)).false
