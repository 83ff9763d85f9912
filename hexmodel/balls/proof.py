"""Prove conditions (5) and (6) for every input, from the balls alone."""

from collections.abc import Iterator, Sequence
from dataclasses import InitVar, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hexmodel.arrays import Ints
from hexmodel.balls import conditions
from hexmodel.balls.model import ScoreModel
from hexmodel.balls.witnesses import Counterexamples, Rule, Witness, find_counterexamples, rule_text
from hexmodel.display.proofs import proof_html
from hexmodel.errors import InputError, counted
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.rules import Rules
from hexmodel.graph.text.wording import NamedClause, abridged, clause_text, listed
from hexmodel.margins import LabelMargins, Margin, as_margin, margin_text, per_label
from hexmodel.rows.targets import Label

#: The text of a proof names this many rules of a kind, and counts the rest.
_MAX_NAMED = 3


@dataclass(frozen=True, eq=False)
class _Grounds:
    """What a proof is about, and by verb the pairs of labels that do not hold. Its details follow from these."""

    model: ScoreModel
    labels: tuple[Label, ...]
    margins: LabelMargins
    rules: Rules
    unproved: dict[str, Ints]

    def named(self, pairs_by_verb: dict[str, Ints]) -> Iterator[Rule]:
        for verb, pairs in pairs_by_verb.items():
            yield from ((self.labels[i], verb, self.labels[j]) for i, j in pairs.tolist())


@dataclass(frozen=True, kw_only=True, repr=False)
class Proof:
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
            slacks += conditions.slack(grounds.model, verb, pairs, grounds.margins, verdicts).tolist()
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

    def _repr_html_(self) -> str:
        return proof_html(repr(self), {} if vars(self).get("_grounds") is None else self.slack, self.unproved)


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
        "implies": rules.implications[~conditions.holds(model, "implies", rules.implications, margins)],
        "excludes": conditions.not_apart(model, rules.rivals, margins),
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
