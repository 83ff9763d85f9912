"""The constraints of the paper's Theorems 3 and 4."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hexmodel.arrays import as_number
from hexmodel.balls.model import ScoreModel
from hexmodel.constraints.family import ConstraintFamily, Inequality, check_slope, has_rows_of
from hexmodel.constraints.tangent import TangentConstraints
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.margins import Margin, as_margin, per_label


@dataclass(frozen=True, kw_only=True)
class PaperConstraints(ConstraintFamily):
    """The constraints of Theorems 3 and 4, with D the squared distance between two centres.

    For i ⇒ j: (11) γ_i + δ + (1 + α) D ≤ γ_j − δ, and (12) (α/2)² D ≥ γ_i + δ.
    For i excludes j: (16) D/2 > γ_i + γ_j + 2δ.

    Parameters
    ----------
    margin : float or Margins, default 1
        δ ≥ 0 of conditions (5) and (6). With `Margins`, γ_k + δ has k's false margin and γ_k − δ its true one.
    alpha : float, default 2
        α of Theorem 3, from 1e-4 to 2e4. It has nothing to do with regularization.
    """

    margin: Margin = 1.0
    alpha: float = 2.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "margin", as_margin(self.margin))
        object.__setattr__(self, "alpha", as_number(self.alpha, "alpha"))
        check_slope(np.array(self.alpha), "alpha")

    def inequalities(self, graph: LabelGraph) -> Iterator[Inequality]:
        """Yield (11), (12) and (16)."""
        rules = rules_of(graph).sparsest
        margins = per_label(self.margin, rules.n_labels)
        yield from implication(self.alpha, *margins.of_pairs("implies", rules.implications))
        yield from exclusion(*margins.of_pairs("excludes", rules.exclusions))

    def separation(self) -> tuple[float, float] | None:
        """Return the weights of (16), unless a subclass has rows of its own."""
        return (2.0, 2.0) if has_rows_of(self, PaperConstraints) else None

    def tightened(self, graph: LabelGraph, model: ScoreModel) -> ConstraintFamily:
        """Tighten the tangent constraints that follow from these: β = 2/α for an implication, and 1 otherwise."""
        if type(self).inequalities is not PaperConstraints.inequalities:  # a subclass's own would be lost
            return super().tightened(graph, model)
        rules = rules_of(graph).sparsest
        if rules.rivals.are_too_many_to_list:
            rules = rules.outside_groups()
        beta = (2 / self.alpha,) * len(rules.implications) + (1.0,) * len(rules.exclusions)
        return TangentConstraints(margin=self.margin, beta=beta).tightened(graph, model)


def implication(alpha: Any, delta_i: Any, delta_j: Any) -> Iterator[Inequality]:
    """Theorem 3. The solvers pass floats, and the proofs fractions or symbols."""
    yield Inequality("implies", D=1 + alpha, gamma_i=1, gamma_j=-1, constant=delta_i + delta_j, name="row (11)")
    yield Inequality("implies", D=-((alpha / 2) ** 2), gamma_i=1, constant=delta_i, name="row (12)")


def exclusion(delta_i: Any, delta_j: Any) -> Iterator[Inequality]:
    """Theorem 4."""
    yield Inequality("excludes", D=-1 / 2, gamma_i=1, gamma_j=1, constant=delta_i + delta_j, name="row (16)")
