"""What a model holds about some rows, and the decisions that follow from it."""

from collections.abc import Callable
from functools import cached_property
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from hexembed.decisions.cutoffs import above_threshold, backed_off
from hexembed.io.wording import option
from hexmodel import crf
from hexmodel.arrays import Floats, Ints, as_count
from hexmodel.crf.sum_product import coherent
from hexmodel.errors import InputError, ProblemTooLargeError
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.rows.targets import Label

#: For each row, some lists of names with their probabilities, the likeliest first.
Ranked: TypeAlias = list[list[tuple[list[Label], float]]]


class Beliefs:
    """Three outputs of shape (n_rows, n_labels), each computed only if a decision needs it.

    Parameters
    ----------
    predicted : callable
        The labels that are given when nothing else is asked for.
    probabilities : callable
        Each label's probability.
    potentials : callable
        The scores s for which equation (2) is the distribution over label sets.
    """

    def __init__(
        self,
        graph: LabelGraph,
        *,
        predicted: Callable[[], Ints],
        probabilities: Callable[[], Floats],
        potentials: Callable[[], Floats],
    ) -> None:
        self.graph = graph
        self._predicted = predicted
        self._probabilities = probabilities
        self._potentials = potentials

    @cached_property
    def probabilities(self) -> Floats:
        return self._probabilities()

    def decide(self, *, threshold: float | None = None, back_off: float | None = None) -> Ints:
        """Return indicators: the usual ones, those above a threshold, or those that are sure enough."""
        check_cutoffs(threshold, back_off)
        if threshold is not None:
            return above_threshold(self.probabilities, self.graph, float(threshold))
        if back_off is not None:
            return backed_off(self._predicted(), self.probabilities, self.graph, float(back_off))
        return self._predicted()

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
    """Refuse both at once, and any that is no probability."""
    given = {name: value for name, value in (("threshold", threshold), ("back_off", back_off)) if value is not None}
    if len(given) > 1:
        raise InputError(f"{option('threshold')} and {option('back_off')} both choose the labels. Give one of them.")
    for name, value in given.items():
        if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
            raise InputError(f"{option(name)} takes a probability from 0 to 1, such as 0.8; got {value!r}.")
