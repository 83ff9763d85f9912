"""What a model holds about some rows, and the decisions that follow from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from hexembed.decisions.cutoffs import above_threshold, backed_off
from hexembed.io.wording import option
from hexmodel import crf
from hexmodel.arrays import Floats, Ints, as_count
from hexmodel.errors import InputError, ProblemTooLargeError
from hexmodel.graph import LabelGraph, columns_of, rules_of
from hexmodel.probabilities import coherent
from hexmodel.targets import Label, in_label_order

#: For each row, some lists of names with their probabilities, the likeliest first.
Ranked: TypeAlias = list[list[tuple[list[Label], float]]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Decision:
    """How a model's probabilities become its labels when nothing else is asked for."""

    #: One for all labels or one for each. None stands for the model's own labels: equation (1), or the balls' signs.
    threshold: float | Floats | None = None
    #: Whether a row's likeliest label is given even below the threshold.
    never_blank: bool = False
    back_off: float | None = None


class Beliefs:
    """Three outputs of shape (n_rows, n_labels), each computed only if a decision needs it.

    Parameters
    ----------
    predicted : callable
        The model's own labels.
    probabilities : callable
        Each label's probability.
    potentials : callable
        The scores s for which equation (2) is the distribution over label sets.
    decision : Decision, optional
    """

    def __init__(
        self,
        graph: LabelGraph,
        *,
        predicted: Callable[[], Ints],
        probabilities: Callable[[], Floats],
        potentials: Callable[[], Floats],
        decision: Decision | None = None,
    ) -> None:
        self.graph = graph
        self._predicted = predicted
        self._probabilities = probabilities
        self._potentials = potentials
        self._decision = decision or Decision()

    @cached_property
    def probabilities(self) -> Floats:
        return self._probabilities()

    def decide(self, *, threshold: Any = None, back_off: float | None = None) -> Ints:
        """Return indicators: those of the decision, those above a threshold, or those that are sure enough."""
        check_cutoffs(threshold, back_off)
        if threshold is not None:
            return above_threshold(self.probabilities, self.graph, as_threshold(threshold, self.graph, "threshold"))
        back_off = self._decision.back_off if back_off is None else float(back_off)
        if back_off is None:
            return self.whole
        return backed_off(self.whole, self.probabilities, self.graph, back_off)

    @cached_property
    def whole(self) -> Ints:
        """The labels of the decision, before any backing off."""
        if (threshold := self._decision.threshold) is None:
            return self._predicted()
        return above_threshold(self.probabilities, self.graph, threshold, never_blank=self._decision.never_blank)

    def top_paths(self, k: int) -> Ranked:
        """Return the k likeliest leaves, each with all that it implies, and no likelier than any of those."""
        k = as_count(k, "k")
        rules = rules_of(self.graph)
        leaves = np.setdiff1d(np.arange(rules.n_labels), rules.implications[:, 1])
        capped = coherent(self.probabilities.copy(), self.graph)
        best = leaves[np.argsort(-capped[:, leaves], axis=1, kind="stable")[:, :k]]
        paths = rules.ancestors.tolil().rows
        return [
            [(self._names(paths[leaf]), float(probabilities[leaf])) for leaf in row]
            for row, probabilities in zip(best, capped, strict=True)
        ]

    def top_sets(self, k: int) -> Ranked:
        """Return the k likeliest legal sets."""
        k = as_count(k, "k")
        try:
            found = crf.top_sets(self._potentials(), self.graph, k)
        except ProblemTooLargeError:
            raise ProblemTooLargeError(
                "The graph is too tangled to rank whole label sets. Ask for the top paths instead, or give fewer "
                "labels several parents and make each family wholly exclusive or wholly free."
            ) from None
        return [[(self._names(columns), probability) for columns, probability in row] for row in found]

    def _names(self, columns: list[int]) -> list[Label]:
        return [self.graph.labels[k] for k in sorted(columns)]


def check_cutoffs(threshold: Any, back_off: Any) -> None:
    """Refuse both at once, and a single number that is no probability."""
    if threshold is not None and back_off is not None:
        raise InputError(f"{option('threshold')} and {option('back_off')} both choose the labels. Give one of them.")
    if back_off is not None:
        _as_probability(back_off, "back_off")
    if threshold is not None and not _is_by_label(threshold):
        _as_probability(threshold, "threshold")


def as_threshold(given: Any, graph: LabelGraph, name: str) -> float | Floats:
    """Read one threshold, or one for each label: in their order, or by their names in a dict or a Series."""
    if not _is_by_label(given):
        return _as_probability(given, name)
    if isinstance(given, Mapping):
        columns_of(graph, given, name)  # refuses a name that is no label
        if missing := [label for label in graph.labels if label not in given]:
            raise InputError(f"{name} has nothing for label {missing[0]!r}. Give each label a threshold.")
        given = [given[label] for label in graph.labels]
    if len(given) != len(graph):
        raise InputError(
            f"{name} must be one number, or one for each of the {len(graph):,} labels; got {len(given):,}."
        )
    return in_label_order(np.array([_as_probability(value, name) for value in given]), given, graph.labels, name)


def _is_by_label(threshold: Any) -> bool:
    return isinstance(threshold, Mapping | list | tuple) or np.ndim(threshold) > 0


def _as_probability(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{option(name)} takes a probability from 0 to 1, such as 0.8; got {value!r}.")
    return float(value)
