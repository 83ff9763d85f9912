"""What every family of constraints provides, and what training needs of its rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar

import numpy as np

from hexmodel.arrays import Floats
from hexmodel.balls.model import ScoreModel
from hexmodel.constraints.inequalities import ConstraintRows, Inequality
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.margins import Margin, as_margin, per_label

#: α and β may be set within these limits.
SLOPE_LIMITS = (1e-4, 2e4)
#: The most that a row's coefficients may exceed those that `repair` works with. It is (α/2)² at the largest α.
MAX_SPREAD = 1e8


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
