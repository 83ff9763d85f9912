"""Make any model meet the constraints, by lowering γ.

The rows of a large exclusive group are made only for the few pairs whose balls are near, here and in training.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from hexmodel.arrays import Floats, Ints, squared_norms
from hexmodel.balls.model import ScoreModel, rounding_unit
from hexmodel.balls.proof import PAIRS_AT_ONCE, check_labels, near_pairs
from hexmodel.constraints.family import ConstraintFamily, ConstraintRows, repairable_rows
from hexmodel.graph import LabelGraph, rules_of, with_rules
from hexmodel.graph.rivals import NO_GROUP, Rivals
from hexmodel.graph.rules import Rules
from hexmodel.margins import per_label

#: A row's slack, as a multiple of the rounding error of its terms.
_SLACK = 4


@dataclass(frozen=True, eq=False)
class GroupRows:
    """A graph's groups under `constraints`, which give each of their pairs the row of the family `uniform`."""

    graph: LabelGraph
    constraints: ConstraintFamily
    uniform: ConstraintFamily

    @classmethod
    def of(cls, graph: LabelGraph, constraints: ConstraintFamily | None) -> "GroupRows | None":
        """Return None if the graph has no large group, or the family needs every pair written out."""
        if not rules_of(graph).sparsest.rivals.groups or not isinstance(constraints, ConstraintFamily):
            return None
        uniform = constraints.within_groups(graph)
        return None if uniform is None else cls(graph, constraints, uniform)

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
        return self.uniform.rows(with_rules(self.graph, alone))

    def possibly_violated(self, centers: Floats, slack: float, gamma: Floats) -> Iterator[ConstraintRows]:
        """Yield the rows in blocks, less those that surely hold with room for `slack` times their rounding."""
        sizes = 1 + np.abs(gamma) + squared_norms(centers) + self._delta
        rounding = slack * rounding_unit(centers.shape[1]) * max(self._weights) * sizes
        as_first, as_second = (weight * (gamma + self._delta) + rounding for weight in self._weights)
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
        weights = self.uniform.separation()
        assert weights is not None
        return weights

    @property
    def _delta(self) -> Floats:
        return per_label(self.uniform.margin, len(self.graph)).false


def nearest_pairs(centers: Floats, groups: Sequence[Ints], as_first: Floats, as_second: Floats, count: int) -> Ints:
    """Return, for each label of a group, the `count` pairs i < j with the least D − as_first[i] − as_second[j]."""
    found = []
    for group in groups:
        points = centers[group] - centers[group[0]]
        first, second = squared_norms(points) - [as_first[group], as_second[group]]
        places = np.arange(len(group))
        for own in np.array_split(places, min(len(group), 1 + len(group) ** 2 // PAIRS_AT_ONCE)):
            slack = (-2 * points[own]) @ points.T
            slack += np.where(own[:, None] < places, first[own, None] + second, second[own, None] + first)
            slack[np.arange(len(own)), own] = np.inf
            n_kept = min(count, len(group) - 1)
            others = np.argpartition(slack, n_kept - 1)[:, :n_kept]
            found.append(group[np.column_stack([own.repeat(n_kept), others.ravel()])])
    return np.sort(np.vstack(found))


def repair(model: ScoreModel, graph: LabelGraph, constraints: ConstraintFamily) -> ScoreModel:
    """Return the model with its balls shrunk until every constraint row holds, with room for rounding.

    This always succeeds, since lowering γ harms only the rows in which a label is the parent.
    """
    check_labels(model, graph)
    groups = GroupRows.of(graph, constraints)
    rows = repairable_rows(constraints, graph if groups is None else groups.other_rules)
    return replace(model, gamma=repaired_gamma(rows, rules_of(graph).depths, model.centers, model.gamma, groups))


def repaired_gamma(
    rows: ConstraintRows,
    depths: Ints,
    centers: Floats,
    gamma: Floats,
    groups: GroupRows | None = None,
) -> Floats:
    """Settle the exclusions, and then the implications from parents to children. `groups` has more exclusions."""
    gamma = gamma.copy()
    stages = np.where(rows.g_j < 0, depths[rows.i], 0)
    for stage in np.union1d(stages, [0]):
        own = rows[stages == stage]
        # The slack grows with |γ|, so a long step can call for a second, tiny one.
        while True:
            more = groups.possibly_violated(centers, 2 * _SLACK, gamma) if groups and stage == 0 else ()
            if not (lowering := _lowering(chain([own], more), centers, gamma)).any():
                break
            gamma -= lowering
            if not np.isfinite(gamma).all():
                raise OverflowError("The model's centres or radii are too large to repair in float64.")
    return gamma


def _lowering(parts: Iterable[ConstraintRows], centers: Floats, gamma: Floats) -> Floats:
    """How far each γ must fall, if each row's labels fall alike."""
    lowering = np.zeros_like(gamma)
    for part in filter(len, parts):
        steps = excess(part, centers, gamma) / (part.g_i + np.maximum(part.g_j, 0))
        if steps.any():
            np.maximum.at(lowering, part.i, steps)
            np.maximum.at(lowering, part.j, steps * (part.g_j > 0))
    return lowering


def excess(rows: ConstraintRows, centers: Floats, gamma: Floats) -> Floats:
    """Return how far each row must fall to hold with twice its slack, or 0 if it holds with its slack."""
    sizes = np.abs(gamma) + squared_norms(centers)
    terms = rows.largest_coefficients * (1 + sizes[rows.i] + sizes[rows.j]) + np.abs(rows.h)
    slack = _SLACK * rounding_unit(centers.shape[1]) * terms
    residuals = rows.residuals(centers, gamma)
    return np.where(residuals + slack <= 0, 0, residuals + 2 * slack)
