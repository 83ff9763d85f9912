"""The rules of a label graph as linear constraints on (θ, γ)."""

from dataclasses import dataclass, fields
from enum import IntEnum
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from hexmodel.arrays import Bools, Floats, Ints, Matrix, as_floats, as_number, sums_by
from hexmodel.balls.model import ScoreModel, squared_distances
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, rules_of

#: Tightening keeps β in this range, so that no row becomes badly scaled.
BETA_RANGE = (0.05, 20.0)
#: α and β may be set within these limits.
SLOPE_LIMITS = (1e-4, 2e4)


class RowKind(IntEnum):
    """Which inequality a constraint row is."""

    PAPER_11 = 0
    PAPER_12 = 1
    PAPER_16 = 2
    TANGENT_IMPLICATION = 3
    TANGENT_EXCLUSION = 4


@dataclass(frozen=True, eq=False)
class ConstraintRows:
    """Inequalities a·D_ij + g_i·γ_i + g_j·γ_j + h ≤ 0, each field an array with one entry a row.

    Always g_i > 0. Label j is a parent if g_j < 0, and is excluded by i if g_j > 0. The rows hold no slack:
    `repair` adds the little that strict inequalities and rounding call for.
    """

    n_labels: int
    kind: Ints
    i: Ints
    j: Ints
    a: Floats
    g_i: Floats
    g_j: Floats
    h: Floats

    def __len__(self) -> int:
        return len(self.kind)

    def __getitem__(self, keep: Bools | Ints) -> "ConstraintRows":
        return ConstraintRows(self.n_labels, *(getattr(self, field.name)[keep] for field in fields(self)[1:]))

    @classmethod
    def stack(cls, n_labels: int, *families: tuple[Any, ...]) -> "ConstraintRows":
        """Join families of rows, each given as (kind, pairs, a, g_i, g_j, h) with scalars or arrays."""
        parts = [np.broadcast_arrays(kind, *pairs.T, *coefficients) for kind, pairs, *coefficients in families]
        kind, i, j, a, g_i, g_j, h = np.hstack([np.empty((7, 0)), *map(np.array, parts)])
        return cls(n_labels, kind.astype(np.int64), i.astype(np.int64), j.astype(np.int64), a, g_i, g_j, h)

    @cached_property
    def G(self) -> Matrix:
        """The coefficients of γ, sparse, with shape (n_rows, n_labels)."""
        entries = np.concatenate([self.g_i, self.g_j])
        places = np.tile(np.arange(len(self)), 2), np.concatenate([self.i, self.j])
        return sparse.csr_array((entries, places), shape=(len(self), self.n_labels))

    def residuals(self, centers: Floats, gamma: Floats) -> Floats:
        """Return each row's left side, which is positive where the row is violated."""
        distances = squared_distances(centers, self.i, self.j)
        return self.a * distances + self.g_i * gamma[self.i] + self.g_j * gamma[self.j] + self.h

    def column_sums(self, z: Floats) -> Floats:
        """Return Gᵀz."""
        return sums_by(self.i, z * self.g_i, self.n_labels) + sums_by(self.j, z * self.g_j, self.n_labels)

    def laplacian_times(self, z: Floats, centers: Floats) -> Floats:
        """Return ``laplacian(z) @ centers``. For few rows, building that matrix would be most of the cost."""
        if len(self) > 2000:
            return self.laplacian(z) @ centers
        return self._incidence @ ((z * self.a)[:, None] * (centers[self.i] - centers[self.j]))

    @cached_property
    def _incidence(self) -> Matrix:
        places = np.concatenate([self.i, self.j]), np.tile(np.arange(len(self)), 2)
        return sparse.csr_array((np.repeat([1.0, -1.0], len(self)), places), shape=(self.n_labels, len(self)))

    def laplacian(self, z: Floats) -> Matrix:
        """Return the sparse L with Σ z·a·D = tr(NᵀLN), where N holds the centres."""
        live = np.flatnonzero(z)
        i, j, weight = self.i[live], self.j[live], z[live] * self.a[live]
        places = np.concatenate([i, j, i, j]), np.concatenate([i, j, j, i])
        entries = np.concatenate([weight, weight, -weight, -weight])
        return sparse.csr_array((entries, places), shape=(self.n_labels,) * 2)


@dataclass(frozen=True, kw_only=True)
class PaperConstraints:
    """The constraints of Theorems 3 and 4, with D the squared distance between two centres.

    For i ⇒ j: (11) γ_i + δ + (1 + α) D ≤ γ_j − δ, and (12) (α/2)² D ≥ γ_i + δ.
    For i excludes j: (16) D/2 > γ_i + γ_j + 2δ.

    Parameters
    ----------
    margin : float, default 1
        δ ≥ 0 of conditions (5) and (6).
    alpha : float, default 2
        α of Theorem 3, from 1e-4 to 2e4. It has nothing to do with regularization.
    """

    margin: float = 1.0
    alpha: float = 2.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "margin", as_number(self.margin, "margin", allow_zero=True))
        object.__setattr__(self, "alpha", as_number(self.alpha, "alpha"))
        _check_slope(np.array(self.alpha), "alpha")

    def rows(self, graph: LabelGraph) -> ConstraintRows:
        """Write out the inequalities for the sparsest graph equivalent to `graph`."""
        rules, delta, alpha = rules_of(graph).sparsest, self.margin, self.alpha
        return ConstraintRows.stack(
            len(graph),
            (RowKind.PAPER_11, rules.implications, 1 + alpha, 1, -1, 2 * delta),
            (RowKind.PAPER_12, rules.implications, -((alpha / 2) ** 2), 1, 0, delta),
            (RowKind.PAPER_16, rules.exclusions, -1 / 2, 1, 1, 2 * delta),
        )


@dataclass(frozen=True, kw_only=True, repr=False)
class TangentConstraints:
    """One tangent plane to each rule's exact condition on the balls. They are ours, not the paper's.

    For i ⇒ j: (1 + β)(γ_i + δ) + (1 + 1/β) D ≤ γ_j − δ.
    For i excludes j, i first in ``graph.labels``: (1 + β)(γ_i + δ) + (1 + 1/β)(γ_j + δ) < D.

    Parameters
    ----------
    margin : float, default 0
        δ ≥ 0 of conditions (5) and (6). Consistent predictions need none.
    beta : float or sequence of float, default 1
        Where the plane touches; any β from 1e-4 to 2e4 is sound. A sequence has one value for each rule of
        ``graph.sparsest()``: its `implies`, then its `excludes`. `tighten` chooses them.
    """

    margin: float = 0.0
    beta: float | tuple[float, ...] = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "margin", as_number(self.margin, "margin", allow_zero=True))
        beta = as_floats(self.beta, "beta")
        if beta.ndim > 1:
            raise InputError(f"beta must be a number, or a sequence with one for each rule; got shape {beta.shape}.")
        _check_slope(beta, "beta")
        object.__setattr__(self, "beta", tuple(beta.tolist()) if beta.ndim else float(beta))

    def __repr__(self) -> str:
        many = isinstance(self.beta, tuple) and len(self.beta) > 6
        beta = f"<{np.size(self.beta):,} values>" if many else self.beta
        return f"TangentConstraints(margin={self.margin}, beta={beta})"

    def rows(self, graph: LabelGraph) -> ConstraintRows:
        """Write out the inequalities for the sparsest graph equivalent to `graph`."""
        rules, delta = rules_of(graph).sparsest, self.margin
        n_rules = len(rules.implications) + len(rules.exclusions)
        if isinstance(self.beta, tuple) and len(self.beta) != n_rules:
            raise InputError(
                f"beta has {len(self.beta)} values, but graph.sparsest() has {n_rules} rules. "
                "Give one value for each, implications first, or a single number."
            )
        p, q = np.split(np.broadcast_to(self.beta, n_rules), [len(rules.implications)])
        return ConstraintRows.stack(
            len(graph),
            (RowKind.TANGENT_IMPLICATION, rules.implications, 1 + 1 / p, 1 + p, -1, (2 + p) * delta),
            (RowKind.TANGENT_EXCLUSION, rules.exclusions, -1, 1 + q, 1 + 1 / q, (2 + q + 1 / q) * delta),
        )


Constraints: TypeAlias = PaperConstraints | TangentConstraints


def _check_slope(values: Floats, name: str) -> None:
    low, high = SLOPE_LIMITS
    if not (usable := (low <= values) & (values <= high)).all():
        raise InputError(
            f"{name} must lie between {low:g} and {high:g}, beyond which rounding swamps the constraint; "
            f"got {values[~usable][0]:g}."
        )


def touching(constraints: Constraints, graph: LabelGraph, model: ScoreModel) -> TangentConstraints:
    """Return the tangent constraints that leave `model` the most room. It meets them if it met the old ones."""
    rules = rules_of(graph).sparsest
    i, j = np.vstack([rules.implications, rules.exclusions]).T
    is_implication = np.arange(len(i)) < len(rules.implications)
    if isinstance(constraints, PaperConstraints):
        previous = np.where(is_implication, 2 / constraints.alpha, 1.0)
    else:
        previous = np.broadcast_to(constraints.beta, len(i))
    reach = model.gamma + constraints.margin
    other = np.where(is_implication, squared_distances(model.centers, i, j), reach[j])
    defined = (reach[i] > 0) & (is_implication | (reach[j] > 0))
    best = np.sqrt(np.divide(other, reach[i], out=previous**2, where=defined))
    beta = np.clip(best, np.minimum(previous, BETA_RANGE[0]), np.maximum(previous, BETA_RANGE[1]))
    return TangentConstraints(margin=constraints.margin, beta=tuple(np.where(defined, beta, previous)))
