"""The margins of the paper's section 4.2: one δ for all, or δ_k01 and δ_k10 for each label k."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hexmodel.arrays import Floats, Ints, as_floats, as_number
from hexmodel.errors import InputError, counted

#: A longer sequence of margins is printed as its length.
_MAX_SHOWN = 6


@dataclass(frozen=True, kw_only=True, repr=False)
class Margins:
    """Margins that differ by label, or between a label's two sides. They can stand wherever a single δ can.

    As `loss_margin`, they ask that label k score at least ``true[k]`` where it is true, and at most ``-false[k]``
    where it is false. As the `margin` of constraints or of `verify`, they turn (5) and (6) into

    - i implies j: s_i ≥ −false[i] ⇒ s_j ≥ true[j];
    - i excludes j: s_i < −false[i] or s_j < −false[j].

    Parameters
    ----------
    true, false : float or sequence of float
        The paper's δ_k01, the cost of missing a label, and δ_k10, that of predicting it wrongly. Each is 0 or more.
        A sequence follows ``graph.labels``.

    Examples
    --------
    >>> Margins(true=[4, 1, 1], false=0.5)
    Margins(true=(4.0, 1.0, 1.0), false=0.5)
    """

    true: float | tuple[float, ...]
    false: float | tuple[float, ...]

    def __post_init__(self) -> None:
        for side in ("true", "false"):
            object.__setattr__(self, side, _as_side(getattr(self, side), f"Margins.{side}"))

    def __repr__(self) -> str:
        true, false = (
            f"<{np.size(side):,} values>" if np.size(side) > _MAX_SHOWN else side for side in (self.true, self.false)
        )
        return f"Margins(true={true}, false={false})"


Margin: TypeAlias = float | Margins


class LabelMargins(NamedTuple):
    """δ_k01 and δ_k10, each with shape (n_labels,)."""

    true: Floats
    false: Floats

    def of_pairs(self, verb: str, pairs: Ints) -> tuple[Floats, Floats]:
        """Return the margins of labels i and j in (5) if the verb is "implies", and otherwise those in (6)."""
        i, j = pairs.T
        return self.false[i], (self.true if verb == "implies" else self.false)[j]


def as_margin(value: Any, name: str = "margin", *, allow_zero: bool = True) -> Margin:
    """Check a setting that is a number or `Margins`. Without `allow_zero`, some margin must be above 0."""
    if isinstance(value, Margins):
        if not allow_zero and not largest(value):
            raise InputError(f"{name} must be above 0 for some label; got {value}.")
        return value
    if isinstance(value, list | tuple | dict) or np.ndim(value):
        raise InputError(f"{name} must be one number, or Margins(true=..., false=...) with a value for each label.")
    return as_number(value, name, allow_zero=allow_zero)


def per_label(margin: Margin, n_labels: int) -> LabelMargins:
    """Write out both margins of every label."""
    sides = _sides(margin)
    for side in sides:
        if isinstance(side, tuple) and len(side) != n_labels:
            raise InputError(
                f"{margin} has {counted(len(side), 'value')} on a side, but the graph has "
                f"{counted(n_labels, 'label')}. Give one for each of graph.labels, or a single number."
            )
    return LabelMargins(*(np.full(n_labels, side, dtype=np.float64) for side in sides))


def of_labels(margin: Margin, labels: Ints) -> Margin:
    """Return the margins of some labels, numbered anew in this order."""
    if not isinstance(margin, Margins):
        return margin
    true, false = (tuple(side[k] for k in labels) if isinstance(side, tuple) else side for side in _sides(margin))
    return Margins(true=true, false=false)


def largest(margin: Margin) -> float:
    """Return the largest margin of any label, on either side."""
    return max(max(side) if isinstance(side, tuple) else side for side in _sides(margin))


def margin_text(margin: Margin) -> str:
    """Return ``margin 1``, or ``margins of 1 to 4 for true labels and 0.5 for false ones``."""
    if not isinstance(margin, Margins):
        return f"margin {margin:g}"
    ends = (sorted({np.min(side), np.max(side)}) for side in _sides(margin))
    true, false = (" to ".join(f"{end:g}" for end in side) for side in ends)
    return f"margins of {true} for true labels and {false} for false ones"


def _sides(margin: Margin) -> tuple[float | tuple[float, ...], float | tuple[float, ...]]:
    return (margin.true, margin.false) if isinstance(margin, Margins) else (margin, margin)


def _as_side(given: Any, name: str) -> float | tuple[float, ...]:
    if hasattr(given, "keys"):
        raise InputError(f"{name} goes by position. Pass [margins[label] for label in graph.labels].")
    values = as_floats(given, name)
    if not values.ndim:
        return as_number(given, name, allow_zero=True)
    if values.ndim > 1 or not values.size:
        raise InputError(f"{name} must be a number, or a sequence with one for each label; got shape {values.shape}.")
    return tuple(as_number(value, f"{name}[{k}]", allow_zero=True) for k, value in enumerate(values.tolist()))
