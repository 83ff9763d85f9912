"""Tangent planes to the exact conditions on the balls. docs/theory.md proves them."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hexmodel.arrays import Floats, as_floats
from hexmodel.balls.model import ScoreModel, squared_distances
from hexmodel.constraints.family import ConstraintFamily, Inequality, check_slope, has_rows_of
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.rivals import NO_GROUP
from hexmodel.graph.rules import Rules
from hexmodel.margins import Margin, as_margin, per_label

#: Tightening keeps β in this range, so that no row becomes badly scaled.
BETA_RANGE = (0.05, 20.0)
#: A longer sequence of β is printed as its length.
_MAX_SHOWN = 6


@dataclass(frozen=True, kw_only=True, repr=False)
class TangentConstraints(ConstraintFamily):
    """One tangent plane to each rule's exact condition on the balls. They are ours, not the paper's.

    For i ⇒ j: (1 + β)(γ_i + δ) + (1 + 1/β) D ≤ γ_j − δ.
    For i excludes j, i first in ``graph.labels``: (1 + β)(γ_i + δ) + (1 + 1/β)(γ_j + δ) < D.

    Parameters
    ----------
    margin : float or Margins, default 0
        δ ≥ 0 of conditions (5) and (6). Consistent predictions need none. With `Margins`, γ_k + δ has k's false
        margin and γ_k − δ its true one.
    beta : float or sequence of float, default 1
        Where the plane touches; any β from 1e-4 to 2e4 is sound. A sequence has one value for each rule of
        ``graph.sparsest()``: its `implies`, then its `excludes`. `tighten` chooses them. If the graph's large groups
        hold over 100,000 pairs, it may leave those out, and they then have β = 1.
    """

    margin: Margin = 0.0
    beta: float | tuple[float, ...] = 1.0
    adaptive: ClassVar[bool] = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "margin", as_margin(self.margin))
        beta = as_floats(self.beta, "beta")
        if beta.ndim > 1:
            raise InputError(f"beta must be a number, or a sequence with one for each rule; got shape {beta.shape}.")
        check_slope(beta, "beta")
        object.__setattr__(self, "beta", tuple(beta.tolist()) if beta.ndim else float(beta))

    def __repr__(self) -> str:
        beta = f"<{np.size(self.beta):,} values>" if np.size(self.beta) > _MAX_SHOWN else self.beta
        return f"{type(self).__name__}(margin={self.margin}, beta={beta})"

    def inequalities(self, graph: LabelGraph) -> Iterator[Inequality]:
        """Yield the plane of each implication, and that of each exclusion."""
        rules = rules_of(graph).sparsest
        for_implications, for_exclusions = np.split(beta_of_each(self, rules), [len(rules.implications)])
        margins = per_label(self.margin, rules.n_labels)
        yield from implication(for_implications, *margins.of_pairs("implies", rules.implications))
        yield from exclusion(for_exclusions, *margins.of_pairs("excludes", rules.exclusions))

    def separation(self) -> tuple[float, float] | None:
        """Return the weights of an exclusion's plane, if all have the same one."""
        if isinstance(self.beta, tuple) or not has_rows_of(self, TangentConstraints):
            return None
        return 1 + self.beta, 1 + 1 / self.beta

    def within_groups(self, graph: LabelGraph) -> ConstraintFamily | None:
        if _leaves_out_groups(self, rules_of(graph).sparsest):
            return self._with_beta(1.0).within_groups(graph)
        return super().within_groups(graph)

    def tightened(self, graph: LabelGraph, model: ScoreModel) -> "TangentConstraints":
        """Move each plane towards where it is exact for `model`: β = √(D/a) in an implication, else √(b/a)."""
        rules = rules_of(graph).sparsest
        if rules.rivals.are_too_many_to_list and (self.beta == 1 or _leaves_out_groups(self, rules)):
            rules = rules.outside_groups()
        previous = beta_of_each(self, rules)
        i, j = np.vstack([rules.implications, rules.exclusions]).T
        is_implication = np.arange(len(i)) < len(rules.implications)
        widened = model.gamma + per_label(self.margin, rules.n_labels).false
        a = widened[i]
        b = widened[j]
        D = squared_distances(model.centers, i, j)
        defined = (a > 0) & (is_implication | (b > 0))
        exact = np.sqrt(np.divide(np.where(is_implication, D, b), a, out=previous**2, where=defined))
        beta = np.clip(exact, np.minimum(previous, BETA_RANGE[0]), np.maximum(previous, BETA_RANGE[1]))
        return self._with_beta(tuple(np.where(defined, beta, previous).tolist()))

    def _with_beta(self, beta: float | tuple[float, ...]) -> "TangentConstraints":
        moved = copy(self)  # a subclass may have another constructor
        object.__setattr__(moved, "beta", beta)
        return moved


def _leaves_out_groups(family: TangentConstraints, rules: Rules) -> bool:
    n_others = len(rules.implications) + len(rules.rivals.pairs)
    return isinstance(family.beta, tuple) and len(family.beta) == n_others and rules.rivals.are_too_many_to_list


def beta_of_each(family: TangentConstraints, rules: Rules) -> Floats:
    """Return the β of each implication, and then of each exclusion."""
    if _leaves_out_groups(family, rules):
        first, second = rules.rivals.group_of[rules.exclusions.T]
        in_group = np.append(np.zeros(len(rules.implications), dtype=bool), (first == second) & (first != NO_GROUP))
        beta = np.ones(len(in_group))
        beta[~in_group] = family.beta
        return beta
    n_rules = len(rules.implications) + len(rules.exclusions)
    if isinstance(family.beta, tuple) and len(family.beta) != n_rules:
        raise InputError(
            f"beta has {len(family.beta)} values, but graph.sparsest() has {n_rules} rules. "
            "Give one value for each, implications first, or a single number."
        )
    return np.broadcast_to(family.beta, n_rules)


def implication(beta: Any, delta_i: Any, delta_j: Any) -> Iterator[Inequality]:
    """(1 + β)(γ_i + δ_i) + (1 + 1/β) D ≤ γ_j − δ_j. The solvers pass floats, and the proofs fractions or symbols."""
    constant = (1 + beta) * delta_i + delta_j
    yield Inequality("implies", D=1 + 1 / beta, gamma_i=1 + beta, gamma_j=-1, constant=constant, name="nesting")


def exclusion(beta: Any, delta_i: Any, delta_j: Any) -> Iterator[Inequality]:
    """(1 + β)(γ_i + δ_i) + (1 + 1/β)(γ_j + δ_j) < D."""
    constant = (1 + beta) * delta_i + (1 + 1 / beta) * delta_j
    yield Inequality("excludes", D=-1, gamma_i=1 + beta, gamma_j=1 + 1 / beta, constant=constant, name="separation")
