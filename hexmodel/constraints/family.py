"""Linear inequalities in D, γ_i and γ_j: as a family of constraints states them, and as rows for a solver."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from hexmodel.arrays import Bools, Floats, Ints, Matrix, as_floats, sums_by
from hexmodel.balls.model import ScoreModel, squared_distances
from hexmodel.errors import InputError, counted
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.rules import Rules
from hexmodel.margins import Margin, as_margin, per_label

#: Up to this many rows, building their Laplacian would cost more than a product with it.
_FEW_ROWS = 2000
_COEFFICIENTS = ("D", "gamma_i", "gamma_j", "constant")
_COLUMNS = ("kind", "i", "j", "a", "g_i", "g_j", "h")
#: α and β may be set within these limits.
SLOPE_LIMITS = (1e-4, 2e4)
#: The most that a row's coefficients may exceed those that `repair` works with. It is (α/2)² at the largest α.
MAX_SPREAD = 1e8


@dataclass(frozen=True, eq=False)
class Inequality:
    """One inequality for every rule of a kind: a linear form in ‖ν_i − ν_j‖², γ_i and γ_j is at most 0.

    Parameters
    ----------
    rule : {"implies", "excludes"}
        In an implication, label i is the child and j the parent. In an exclusion, i is first in ``graph.labels``.
    D, gamma_i, gamma_j, constant : float or sequence of float, default 0
        The coefficients of the squared distance between the centres and of the two squared radii, and the constant
        term. A sequence has one value for each rule of this kind in ``graph.sparsest()``. The solvers round a
        `fractions.Fraction`, and `validation.prove` takes it exactly.
    name : str, optional
        What messages call it.

    Examples
    --------
    Row (16), D/2 > γ_i + γ_j + 2δ, at δ = 1:

    >>> row_16 = Inequality("excludes", D=-1 / 2, gamma_i=1, gamma_j=1, constant=2)
    """

    rule: str
    _: KW_ONLY
    D: ArrayLike = 0.0
    gamma_i: ArrayLike = 0.0
    gamma_j: ArrayLike = 0.0
    constant: ArrayLike = 0.0
    name: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.rule, str) or self.rule not in ("implies", "excludes"):
            raise InputError(f"The rule of an Inequality must be 'implies' or 'excludes'; got {self.rule!r}.")


@dataclass(frozen=True, eq=False)
class ConstraintRows:
    """Inequalities a·D_ij + g_i·γ_i + g_j·γ_j + h ≤ 0, each array with one entry a row.

    `kind` is the place in `names` of the inequality that a row comes from. The rows hold no slack: `repair` adds
    the little that strict inequalities and rounding call for.
    """

    n_labels: int
    kind: Ints
    i: Ints
    j: Ints
    a: Floats
    g_i: Floats
    g_j: Floats
    h: Floats
    names: tuple[str, ...]

    @classmethod
    def of(cls, rules: Rules, inequalities: Sequence[Inequality] = ()) -> "ConstraintRows":
        """Write out each inequality for each of its rules."""
        names = tuple(each.name for each in inequalities)
        parts = [np.empty((len(_COLUMNS), 0))]
        for kind, inequality in enumerate(inequalities):
            pairs = rules.implications if inequality.rule == "implies" else rules.exclusions
            coefficients = [_per_rule(inequality, term, names[kind], len(pairs)) for term in _COEFFICIENTS]
            parts.append(np.array([np.full(len(pairs), kind), *pairs.T, *coefficients]))
        kind, i, j, a, g_i, g_j, h = np.hstack(parts)
        # A row in γ_j alone is turned round, so that lowering γ_i eases every row.
        turned = (g_i == 0) & (g_j > 0)
        i, j = np.where(turned, [j, i], [i, j])
        g_i, g_j = np.where(turned, [g_j, g_i], [g_i, g_j])
        return cls(rules.n_labels, kind.astype(np.int64), i.astype(np.int64), j.astype(np.int64), a, g_i, g_j, h, names)

    def __len__(self) -> int:
        return len(self.kind)

    def __getitem__(self, keep: Bools | Ints) -> "ConstraintRows":
        return replace(self, **{column: getattr(self, column)[keep] for column in _COLUMNS})

    def followed_by(self, others: "ConstraintRows") -> "ConstraintRows":
        """Return these rows and then more of the same family."""
        joined: dict[str, Any] = {name: np.append(getattr(self, name), getattr(others, name)) for name in _COLUMNS}
        return replace(self, **joined)

    def table(self) -> Floats:
        """Return i, j, a, g_i, g_j and h side by side."""
        return np.column_stack([self.i, self.j, self.a, self.g_i, self.g_j, self.h])

    def named(self, name: str) -> Bools:
        """Mark the rows of the inequality with this name."""
        return np.array([own == name for own in self.names], dtype=bool)[self.kind]

    @cached_property
    def G(self) -> Matrix:
        """The coefficients of γ, sparse, with shape (n_rows, n_labels)."""
        entries = np.concatenate([self.g_i, self.g_j])
        rows = np.tile(np.arange(len(self)), 2)
        labels = np.concatenate([self.i, self.j])
        return sparse.csr_array((entries, (rows, labels)), shape=(len(self), self.n_labels))

    @property
    def largest_coefficients(self) -> Floats:
        """The largest of |a|, |g_i| and |g_j| in each row."""
        return np.abs([self.a, self.g_i, self.g_j]).max(axis=0)

    def residuals(self, centers: Floats, gamma: Floats) -> Floats:
        """Return each row's left side, which is positive where the row is violated."""
        D = squared_distances(centers, self.i, self.j)
        return self.a * D + self.g_i * gamma[self.i] + self.g_j * gamma[self.j] + self.h

    def column_sums(self, z: Floats) -> Floats:
        """Return Gᵀz."""
        return sums_by(self.i, z * self.g_i, self.n_labels) + sums_by(self.j, z * self.g_j, self.n_labels)

    def laplacian(self, z: Floats) -> Matrix:
        """Return the sparse L with Σ z·a·D = tr(NᵀLN), where N holds the centres."""
        active = np.flatnonzero(z)
        i, j = self.i[active], self.j[active]
        weight = z[active] * self.a[active]
        places = np.concatenate([i, j, i, j]), np.concatenate([i, j, j, i])
        entries = np.concatenate([weight, weight, -weight, -weight])
        return sparse.csr_array((entries, places), shape=(self.n_labels,) * 2)

    def laplacian_times(self, z: Floats, centers: Floats) -> Floats:
        """Return ``laplacian(z) @ centers``."""
        if len(self) > _FEW_ROWS:
            return self.laplacian(z) @ centers
        return self._incidence @ ((z * self.a)[:, None] * (centers[self.i] - centers[self.j]))

    @cached_property
    def _incidence(self) -> Matrix:
        """A column for each row, with +1 at label i and −1 at label j."""
        labels = np.concatenate([self.i, self.j])
        rows = np.tile(np.arange(len(self)), 2)
        return sparse.csr_array((np.repeat([1.0, -1.0], len(self)), (labels, rows)), shape=(self.n_labels, len(self)))


def sum_text(terms: Iterable[tuple[Any, str]], written: Callable[[Any], str] = "{:g}".format) -> str:
    """Write coefficients and their symbols as ``2 a − c + 1``. A constant's symbol is empty."""
    text = ""
    for coefficient, symbol in terms:
        if coefficient:
            plus, minus = (" + ", " − ") if text else ("", "−")
            size = "" if abs(coefficient) == 1 and symbol else written(abs(coefficient))
            text += (minus if coefficient < 0 else plus) + f"{size} {symbol}".strip()
    return text or "0"


def _per_rule(inequality: Inequality, term: str, name: str, n_rules: int) -> Floats:
    values = as_floats(getattr(inequality, term), f"{term} of {name}")
    if values.shape not in ((), (n_rules,)):
        raise InputError(
            f"{term} of {name} has shape {values.shape}, but graph.sparsest().{inequality.rule} has "
            f"{counted(n_rules, 'rule')}. Give one value for each, or a single number."
        )
    return np.broadcast_to(values, n_rules)


class ConstraintFamily(ABC):
    """Linear inequalities that are sufficient for conditions (5) and (6). Subclass it to try your own.

    A subclass defines `inequalities`. ``validation.prove`` decides whether they are sufficient, and a
    solver refuses to return a model for which they were not.

    Attributes
    ----------
    margin : float or Margins, default 0
        The δ at which the inequalities are meant to give (5) and (6).

    Examples
    --------
    >>> class Halves(ConstraintFamily):
    ...     def inequalities(self, graph):
    ...         yield Inequality("implies", D=2, gamma_i=2, gamma_j=-1)
    ...         yield Inequality("excludes", D=-1, gamma_i=2, gamma_j=2)
    """

    margin: Margin = 0.0
    #: Whether a classifier's fit moves it from solve to solve, by `tightened`.
    adaptive: ClassVar[bool] = False

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    @abstractmethod
    def inequalities(self, graph: LabelGraph) -> Iterable[Inequality]:
        """Return what must hold for each rule of ``graph.sparsest()``."""

    def rows(self, graph: LabelGraph) -> ConstraintRows:
        """Write out the inequalities for the sparsest graph equivalent to `graph`."""
        return ConstraintRows.of(rules_of(graph).sparsest, inequalities_of(self, graph))

    def separation(self) -> tuple[float, float] | None:
        """Return (v, w) if every exclusion's only row says v (γ_i + δ) + w (γ_j + δ) < D, with v and w at least 1.

        `repair` and the low-rank solver then write out the rows of a large group only for balls near each other.
        """
        return None

    def within_groups(self, graph: LabelGraph) -> "ConstraintFamily | None":
        """Return a family whose `separation` is the row of every pair in the graph's groups, if there is one."""
        return None if self.separation() is None else self

    def tightened(self, graph: LabelGraph, model: ScoreModel) -> "ConstraintFamily":
        """Return constraints that leave `model` more room, and that it meets if it met these."""
        raise InputError(f"{self} cannot be tightened. Only PaperConstraints and TangentConstraints can.")


def inequalities_of(constraints: ConstraintFamily, graph: LabelGraph) -> list[Inequality]:
    """Return what a family yields, each with a name."""
    given = constraints.inequalities(graph)
    listed = list(given) if isinstance(given, Iterable) else [given]
    for item in listed:
        if not isinstance(item, Inequality):
            raise InputError(f"{type(constraints).__name__}.inequalities must yield Inequality objects; got {item!r}.")
    return [each if each.name else replace(each, name=f"inequality {k + 1}") for k, each in enumerate(listed)]


def repairable_rows(constraints: ConstraintFamily | None, graph: LabelGraph) -> ConstraintRows:
    """Return a family's rows, if any model can be made to meet them by lowering γ from the top of the graph down."""
    rules = rules_of(graph)
    if constraints is None:
        return ConstraintRows.of(rules)
    if not isinstance(constraints, ConstraintFamily):
        raise InputError(
            "constraints must be PaperConstraints(), TangentConstraints(), an instance of your own ConstraintFamily, "
            f"or None; got {constraints!r}."
        )
    per_label(as_margin(constraints.margin, f"The margin of {constraints}"), rules.n_labels)
    rows = constraints.rows(graph)
    j_is_above_i = rules.depths[rows.j] < rules.depths[rows.i]
    requirements = {
        "Every coefficient must be finite.": np.isfinite([rows.a, rows.g_i, rows.g_j, rows.h]).all(axis=0),
        "gamma_i must be above 0, or be 0 with gamma_j above 0, so that a smaller ball meets it.": rows.g_i > 0,
        "gamma_j may be below 0 only for a parent.": (rows.g_j >= 0) | j_is_above_i,
        f"No coefficient may exceed {MAX_SPREAD:g} times the positive ones of γ, or rounding swamps them.": (
            rows.largest_coefficients <= MAX_SPREAD * (rows.g_i + np.maximum(rows.g_j, 0))
        ),
    }
    for requirement, met in requirements.items():
        if not met.all():
            row = int(np.argmin(met))
            first = graph.labels[rows.i[row]]
            second = graph.labels[rows.j[row]]
            raise InputError(
                f"In {constraints}, {rows.names[rows.kind[row]]} cannot be used for {first!r} and {second!r}. "
                f"{requirement}"
            )
    return rows


def has_rows_of(constraints: ConstraintFamily, family: type[ConstraintFamily]) -> bool:
    """Whether a subclass of `family` leaves its rows as they are."""
    return type(constraints).inequalities is family.inequalities and type(constraints).rows is family.rows


def check_slope(values: Floats, name: str) -> None:
    """Refuse an α or β beyond `SLOPE_LIMITS`."""
    low, high = SLOPE_LIMITS
    usable = (low <= values) & (values <= high)
    if not usable.all():
        raise InputError(
            f"{name} must lie between {low:g} and {high:g}, beyond which rounding swamps the constraint; "
            f"got {values[~usable][0]:g}."
        )
