"""Prove conditions (5) and (6) for every input, from the balls alone.

With δ_i and δ_j the margins of a rule's two labels, a = γ_i + δ_i, b = γ_j + δ_j and c = γ_j − δ_j. The conditions on
these are decided in rationals and, where that is enough, in floats.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import InitVar, dataclass
from fractions import Fraction
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from hexmodel.arrays import Bools, Floats, Ints, squared_norms
from hexmodel.balls.model import (
    UNDERFLOW,
    ScoreModel,
    check_is_model,
    exact_squared_distance,
    rounding_unit,
    squared_distances,
)
from hexmodel.balls.witnesses import Counterexamples, Rule, Witness, find_counterexamples, rule_text
from hexmodel.errors import InputError, abridged, counted, listed
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.rivals import Rivals, as_pairs
from hexmodel.graph.rules import Rules
from hexmodel.graph.violations import NamedClause, clause_text
from hexmodel.margins import LabelMargins, Margin, as_margin, margin_text, per_label
from hexmodel.targets import Label
from hexmodel.text import Displayed

#: The text of a proof names this many rules of a kind, and counts the rest.
_MAX_NAMED = 3
#: The distances within an exclusive group are formed this many at a time.
PAIRS_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class _Grounds:
    """What a proof's details are computed from. `unproved` has the failing pairs under "implies" and "excludes"."""

    model: ScoreModel
    labels: tuple[Label, ...]
    margins: LabelMargins
    rules: Rules
    unproved: dict[str, Ints]

    def named(self, pairs_by_verb: dict[str, Ints]) -> Iterator[Rule]:
        for verb, pairs in pairs_by_verb.items():
            yield from ((self.labels[i], verb, self.labels[j]) for i, j in pairs.tolist())


@dataclass(frozen=True, kw_only=True, repr=False)
class Proof(Displayed):
    """The report of `verify`: true if every implication and exclusion is proved.

    Attributes
    ----------
    margin : float or Margins
    n_rules : int
        The implications and exclusions of the sparsest equivalent graph, from which all the others follow.
    unproved : tuple of (label, "implies" or "excludes", label)
        Rules whose balls allow a violation. Each is in one of `witnesses`, `unreached` and `borderline`.
    decoded : tuple of (A, B)
        The graph's clauses. The balls do not prove them, and decoding keeps them.

    The other attributes are worked out when they are first read.
    """

    margin: Margin
    n_rules: int
    unproved: tuple[Rule, ...]
    decoded: tuple[NamedClause, ...] = ()
    #: None in a pickle of release 0.1.0.
    _grounds: InitVar[_Grounds | None] = None

    def __post_init__(self, _grounds: _Grounds | None) -> None:
        object.__setattr__(self, "_grounds", _grounds)

    def __bool__(self) -> bool:
        return not self.unproved

    @cached_property
    def slack(self) -> dict[Rule, float]:
        """Each rule's room, as a distance in the embedding: below 0 if it is unproved, unless the balls just touch.

        It is ∞ if the margin leaves no ball that could break the rule, and −∞ if it leaves a child no parent.
        """
        grounds = self._known()
        by_verb = {"implies": grounds.rules.implications, "excludes": grounds.rules.exclusions}
        code = [len(grounds.labels), 1]
        slacks = []
        for verb, pairs in by_verb.items():
            verdicts = ~np.isin(pairs @ code, grounds.unproved[verb] @ code)
            slacks += _slack(grounds.model, verb, pairs, grounds.margins, verdicts).tolist()
        return dict(zip(grounds.named(by_verb), slacks, strict=True))

    @property
    def witnesses(self) -> tuple[Witness, ...]:
        """For each unproved rule that some input breaks, its `rule` and such an input `x`."""
        return self._counterexamples.witnesses

    @property
    def unreached(self) -> tuple[Rule, ...]:
        """The unproved rules whose overlap no input reaches. This is found in floating point, and is no proof."""
        return self._counterexamples.unreached

    @property
    def borderline(self) -> tuple[Rule, ...]:
        """The unproved rules that rounding leaves open: no input was found to break them, and none is ruled out."""
        return self._counterexamples.borderline

    @cached_property
    def empty(self) -> tuple[Label, ...]:
        """The labels with γ ≤ 0, which have a positive score nowhere."""
        return empty_labels(self._known().model, self._known().labels)

    @cached_property
    def n_vacuous(self) -> int:
        """The proved rules that no prediction can test, as the child's ball, or one of an exclusion's, is empty."""
        grounds = self._known()
        is_empty = grounds.model.gamma <= 0
        rivals = grounds.rules.rivals
        of_child = is_empty[grounds.rules.implications[:, 0]].sum() - is_empty[grounds.unproved["implies"][:, 0]].sum()
        of_either = len(rivals) - len(rivals.among(np.flatnonzero(~is_empty)))
        return int(of_child + of_either - is_empty[grounds.unproved["excludes"]].any(axis=1).sum())

    @cached_property
    def _counterexamples(self) -> Counterexamples:
        grounds = self._known()
        return find_counterexamples(grounds.model, grounds.labels, grounds.unproved, grounds.margins)

    def _known(self) -> _Grounds:
        if (grounds := vars(self).get("_grounds")) is None:
            raise InputError("This proof was stored without its model. Call verify(model, graph) again.")
        return grounds

    def __repr__(self) -> str:
        parts = [verdict_text(self)]
        if vars(self).get("_grounds") is not None and self.empty:
            parts.append(empty_text(self.empty, self.n_vacuous))
        if self.decoded:
            named = abridged([f"[{clause_text(clause)}]" for clause in self.decoded], _MAX_NAMED)
            verb = "is" if len(self.decoded) == 1 else "are"
            parts.append(
                f"{counted(len(self.decoded), 'clause')} {verb} not proved by the balls and {verb} kept by decoding "
                f"(an estimator's predict, or map_inference; ScoreModel.predict only thresholds): {named}"
            )
        return "; ".join(parts)


def verify(model: ScoreModel, graph: LabelGraph, *, margin: Margin = 0.0) -> Proof:
    """Prove that a model obeys a graph for every input, or name the rules for which that fails.

    The verdict is that of exact rational arithmetic on the stored centres and γ. It does not rely on the
    constraints that the model was trained with. Clauses are left to decoding, and the report lists them.

    Parameters
    ----------
    margin : float or Margins, default 0
        δ. An implication then means s_i ≥ −δ ⇒ s_j ≥ δ, and an exclusion s_i < −δ or s_j < −δ.

    Returns
    -------
    Proof
        It also has each rule's `slack`, the `witnesses` that break unproved rules, and the `empty` labels.

    Examples
    --------
    >>> graph = LabelGraph(["siamese", "cat"], implies=[("siamese", "cat")])
    >>> verify(ScoreModel([[1.0]], centers=[[1.0], [0.0]], gamma=[1.0, 4.0]), graph)
    proved: 1 rule holds for every input at margin 0
    >>> proof = verify(ScoreModel([[1.0]], centers=[[1.0], [0.0]], gamma=[4.0, 4.0]), graph)
    >>> proof
    not proved for every input at margin 0: 'siamese' implies 'cat', of 1 rule
    >>> proof.slack, proof.witnesses[0].x.tolist()
    ({('siamese', 'implies', 'cat'): -1.0}, [2.5])
    """
    check_labels(model, graph)
    margin = as_margin(margin)
    margins = per_label(margin, len(graph))
    rules = rules_of(graph).sparsest
    unproved = {
        "implies": rules.implications[~holds(model, "implies", rules.implications, margins)],
        "excludes": not_apart(model, rules.rivals, margins),
    }
    grounds = _Grounds(model, graph.labels, margins, rules, unproved)
    return Proof(
        margin=margin,
        n_rules=len(rules.implications) + len(rules.rivals),
        unproved=tuple(grounds.named(grounds.unproved)),
        decoded=graph.clauses,
        _grounds=grounds,
    )


def empty_labels(model: ScoreModel, labels: Sequence[Label]) -> tuple[Label, ...]:
    """Return the labels whose balls hold no point."""
    return tuple(labels[k] for k in np.flatnonzero(model.gamma <= 0).tolist())


def verdict_text(proof: Proof) -> str:
    """Say whether the implications and exclusions are proved, and no more."""
    scope = f"for every input at {margin_text(proof.margin)}"
    if proof:
        return f"proved: {counted(proof.n_rules, 'rule')} {'holds' if proof.n_rules == 1 else 'hold'} {scope}"
    return f"not proved {scope}: {rules_text(proof.unproved)}, of {counted(proof.n_rules, 'rule')}"


def empty_text(empty: Sequence[Label], n_vacuous: int = 0) -> str:
    """Return ``2 empty balls make 3 rules vacuous: 'cat', 'dog'``."""
    effect = f" {'makes' if len(empty) == 1 else 'make'} {counted(n_vacuous, 'rule')} vacuous" if n_vacuous else ""
    return f"{counted(len(empty), 'empty ball')}{effect}: {listed(empty)}"


def rules_text(rules: Sequence[Rule]) -> str:
    """Name the first few rules, and count the rest."""
    return abridged([rule_text(rule) for rule in rules], _MAX_NAMED)


def check_labels(model: Any, graph: LabelGraph) -> None:
    """Refuse anything but a ScoreModel with one ball for each label of the graph."""
    check_is_model(model)
    if len(model.gamma) != rules_of(graph).n_labels:
        raise InputError(
            f"The model has {counted(len(model.gamma), 'label')} and the graph has {len(graph):,}. "
            "Pass the graph that the model was trained with."
        )


def nested(a: Fraction, c: Fraction, D: Fraction) -> bool:
    """Whether √a + √D ≤ √c, or the first ball is empty; squared twice to stay rational."""
    e = c - a - D
    return a < 0 or (e >= 0 and 4 * a * D <= e * e)


def apart(a: Fraction, b: Fraction, D: Fraction) -> bool:
    """Whether √a + √b < √D, or a ball is empty; squared twice to stay rational."""
    e = D - a - b
    return a < 0 or b < 0 or (e > 0 and 4 * a * b < e * e)


def holds(model: ScoreModel, verb: str, pairs: Ints, margins: LabelMargins) -> Bools:
    """Decide each rule of one kind as rational arithmetic does, and in floats where they cannot be wrong.

    A rounded sum of two floats has the sign of the exact one, and nothing cancels after that, so both `_sides` have a
    small relative error.
    """
    needed, available = _sides(model, verb, pairs, margins)
    verdicts = (needed == -np.inf) | _clearly_below(needed, available, model.rank)
    refuted = _clearly_below(available, needed, model.rank)
    for rule in np.flatnonzero(~verdicts & ~refuted):
        i, j = pairs[rule]
        a = Fraction(model.gamma[i]) + Fraction(margins.false[i])
        D = exact_squared_distance(model.centers[i], model.centers[j])
        if verb == "implies":
            verdicts[rule] = nested(a, Fraction(model.gamma[j]) - Fraction(margins.true[j]), D)
        else:
            verdicts[rule] = apart(a, Fraction(model.gamma[j]) + Fraction(margins.false[j]), D)
    return verdicts


def not_apart(model: ScoreModel, rivals: Rivals, margins: LabelMargins) -> Ints:
    """Return, in order, the exclusions that do not hold. A group's pairs are decided only where the balls are near."""
    with np.errstate(over="ignore"):
        radii = _radii(model.gamma + margins.false) * (1 + rounding_unit(model.rank))

    def needed(i: Ints, j: Ints) -> Floats:
        reach = radii[i] + radii[j]
        return reach * np.abs(reach)  # it stays −∞ beside an empty ball

    suspects = chain([rivals.pairs], near_pairs(model.centers, rivals.groups, needed))
    return as_pairs(np.vstack([pairs[~holds(model, "excludes", pairs, margins)] for pairs in suspects]))


def _slack(model: ScoreModel, verb: str, pairs: Ints, margins: LabelMargins, verdicts: Bools) -> Floats:
    """Return √c − √a − √D or √D − √a − √b for each rule, and 0 where floats contradict its exact verdict."""
    needed, available = _sides(model, verb, pairs, margins)
    with np.errstate(invalid="ignore"):
        slack = np.where(needed == -np.inf, np.inf, available - needed)
    return np.where(verdicts, np.fmax(slack, 0), np.fmin(slack, 0))


def _sides(model: ScoreModel, verb: str, pairs: Ints, margins: LabelMargins) -> tuple[Floats, Floats]:
    """The length that each rule needs, and the length that it has. The radius of an empty ball is −∞."""
    i, j = pairs.T
    with np.errstate(over="ignore", invalid="ignore"):
        outer = _radii(model.gamma + margins.false)
        distance = np.sqrt(squared_distances(model.centers, i, j))
        if verb == "implies":
            return outer[i] + distance, _radii(model.gamma - margins.true)[j]
        return outer[i] + outer[j], distance


def _radii(squared: Floats) -> Floats:
    return np.where(squared < 0, -np.inf, np.sqrt(np.abs(squared)))


def _clearly_below(first: Floats, second: Floats, rank: int) -> Bools:
    """Whether one length is below another by more than rounding, underflow or overflow can account for."""
    return (first * (1 + rounding_unit(rank)) + np.sqrt(UNDERFLOW) < second) & np.isfinite(second)


def near_pairs(centers: Floats, groups: Sequence[Ints], needed: Callable[[Ints, Ints], Floats]) -> Iterator[Ints]:
    """Yield, a block at a time, pairs i < j within a group. Any other has D > needed(i, j), whatever the rounding.

    `needed` is given a column of labels i and a row of labels j.
    """
    for group in groups:
        step = max(1, PAIRS_AT_ONCE // len(group))
        with np.errstate(all="ignore"):
            points = centers[group] - centers[group[0]]  # so that less cancels, if the group is far from the origin
            sizes = (1 - rounding_unit(centers.shape[1])) * squared_norms(points) - UNDERFLOW
        sizes[~(sizes < np.finfo(np.float64).max / 4)] = np.nan  # what could overflow clears no pair
        for start in range(0, len(group), step):
            rows = slice(start, start + step)
            first = group[rows]
            second = group[start:]
            with np.errstate(all="ignore"):
                least_D = (-2 * points[rows]) @ points[start:].T
                least_D += sizes[rows, None]
                least_D += sizes[start:]
                i, j = np.nonzero(~(least_D > needed(first[:, None], second)))
            if (i < j).any():
                yield np.column_stack([first[i[i < j]], second[j[i < j]]])
