"""Prove conditions (5) and (6) for every input, from the balls alone."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from hexmodel.arrays import Ints, as_number
from hexmodel.balls.model import ScoreModel, exact_squared_distance, rounding_unit, squared_distances
from hexmodel.display.proofs import proof_html
from hexmodel.errors import InputError, counted
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.text.wording import NamedClause, abridged, clause_text
from hexmodel.rows.targets import Label

#: A length below this may have lost its square to underflow.
_UNDERFLOW = 1e-140
#: The text of a proof names this many rules of a kind, and counts the rest.
_MAX_NAMED = 3


@dataclass(frozen=True, kw_only=True, repr=False)
class Proof:
    """The report of `verify`: true if every implication and exclusion is proved.

    Attributes
    ----------
    margin : float
    n_rules : int
        The implications and exclusions of the sparsest equivalent graph, from which all the others follow.
    unproved : tuple of (label, "implies" or "excludes", label)
        Rules whose balls allow a violation. No input need reach the offending point.
    decoded : tuple of (A, B)
        The graph's clauses. The balls do not prove them, and decoding keeps them.
    """

    margin: float
    n_rules: int
    unproved: tuple[tuple[Label, str, Label], ...]
    decoded: tuple[NamedClause, ...] = ()

    def __bool__(self) -> bool:
        return not self.unproved

    def _repr_html_(self) -> str:
        return proof_html(self)

    def __repr__(self) -> str:
        if not self.decoded:
            return self._of_balls()
        named = abridged([f"[{clause_text(clause)}]" for clause in self.decoded], _MAX_NAMED)
        verb = "is" if len(self.decoded) == 1 else "are"
        return (
            f"{self._of_balls()}; {counted(len(self.decoded), 'clause')} {verb} not proved by the balls and {verb} "
            f"kept by decoding (an estimator's predict, or map_inference; ScoreModel.predict only thresholds): {named}"
        )

    def _of_balls(self) -> str:
        scope = f"for every input at margin {self.margin:g}"
        if self:
            return f"proved: {counted(self.n_rules, 'rule')} {'holds' if self.n_rules == 1 else 'hold'} {scope}"
        named = abridged([f"{first!r} {verb} {second!r}" for first, verb, second in self.unproved], _MAX_NAMED)
        return f"not proved {scope}: {named}, of {counted(self.n_rules, 'rule')}"


def verify(model: ScoreModel, graph: LabelGraph, *, margin: float = 0.0) -> Proof:
    """Prove that a model obeys a graph for every input, or name the rules for which that fails.

    The verdict is that of exact rational arithmetic on the stored centres and γ. It does not rely on the
    constraints that the model was trained with. Clauses are left to decoding, and the report lists them.

    Parameters
    ----------
    margin : float, default 0
        δ. An implication then means s_i ≥ −δ ⇒ s_j ≥ δ, and an exclusion s_i < −δ or s_j < −δ.

    Examples
    --------
    >>> graph = LabelGraph(["siamese", "cat"], implies=[("siamese", "cat")])
    >>> verify(ScoreModel([[1.0]], centers=[[1.0], [0.0]], gamma=[1.0, 4.0]), graph)
    proved: 1 rule holds for every input at margin 0
    >>> verify(ScoreModel([[1.0]], centers=[[1.0], [0.0]], gamma=[1.1, 4.0]), graph)
    not proved for every input at margin 0: 'siamese' implies 'cat', of 1 rule
    """
    check_labels(model, graph)
    margin = as_number(margin, "margin", allow_zero=True)
    rules = rules_of(graph).sparsest
    unproved = []
    for verb, pairs, holds in ("implies", rules.implications, nested), ("excludes", rules.exclusions, apart):
        for i, j in _in_doubt(model, pairs, margin, verb).tolist():
            D = exact_squared_distance(model.centers[i], model.centers[j])
            if not holds(Fraction(model.gamma[i]), Fraction(model.gamma[j]), D, Fraction(margin)):
                unproved.append((graph.labels[i], verb, graph.labels[j]))
    n_rules = len(rules.implications) + len(rules.exclusions)
    return Proof(margin=margin, n_rules=n_rules, unproved=tuple(unproved), decoded=graph.clauses)


def nested(gamma_i: Fraction, gamma_j: Fraction, D: Fraction, delta: Fraction) -> bool:
    """Whether √(γ_i + δ) + √D ≤ √(γ_j − δ), or the first ball is empty; squared twice to stay rational."""
    a = gamma_i + delta
    e = gamma_j - delta - a - D
    return a < 0 or (e >= 0 and 4 * a * D <= e * e)


def apart(gamma_i: Fraction, gamma_j: Fraction, D: Fraction, delta: Fraction) -> bool:
    """Whether √(γ_i + δ) + √(γ_j + δ) < √D, or a ball is empty; squared twice to stay rational."""
    a = gamma_i + delta
    b = gamma_j + delta
    e = D - a - b
    return a < 0 or b < 0 or (e > 0 and 4 * a * b < e * e)


def _in_doubt(model: ScoreModel, pairs: Ints, delta: float, verb: str) -> Ints:
    """Leave out the pairs that hold by more than floating point can be wrong.

    A rounded sum of two floats has the sign of the exact one, and nothing cancels after that, so both sides
    of the comparison have a small relative error.
    """
    i, j = pairs.T
    with np.errstate(over="ignore", invalid="ignore"):
        a = model.gamma[i] + delta
        D = squared_distances(model.centers, i, j)
        if verb == "implies":
            empty = a < 0
            left = np.sqrt(a) + np.sqrt(D)
            right = np.sqrt(model.gamma[j] - delta)
        else:
            b = model.gamma[j] + delta
            empty = (a < 0) | (b < 0)
            left = np.sqrt(a) + np.sqrt(b)
            right = np.sqrt(D)
        clear = (left * (1 + rounding_unit(model.rank)) + _UNDERFLOW < right) & np.isfinite(right)
    return pairs[~(empty | clear)]


def check_labels(model: Any, graph: LabelGraph) -> None:
    """Refuse anything but a ScoreModel with one ball for each label of the graph."""
    if not isinstance(model, ScoreModel):
        raise InputError(
            f"Expected a ScoreModel, got {type(model).__name__}. Pass solution.model, or a fitted "
            "classifier's solution_.model."
        )
    if len(model.gamma) != rules_of(graph).n_labels:
        raise InputError(
            f"The model has {counted(len(model.gamma), 'label')} and the graph has {len(graph):,}. "
            "Pass the graph that the model was trained with."
        )
