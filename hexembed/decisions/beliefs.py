"""What a model holds about some rows, the decisions that follow from it, and how many rows those answer.

A cut-off, which is a threshold or a back-off, gives legal label sets even if the probabilities do not obey the graph.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from hexembed.io.wording import option
from hexmodel.arrays import Bools, Floats, Ints, Matrix, as_count
from hexmodel.errors import InputError, ProblemTooLargeError
from hexmodel.graph import LabelGraph, columns_of, rules_of
from hexmodel.inference import crf, map_inference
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
        leaves = np.flatnonzero(leaves_of(self.graph))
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


def above_threshold(
    probabilities: Floats, graph: LabelGraph, threshold: float | Floats, *, never_blank: bool = False
) -> Ints:
    """Take the labels above the threshold, the likeliest first, passing over any that an earlier one rules out.

    A higher threshold only stops sooner, so it never adds a label; the best Σ y·(p − t) could move to a rival branch.
    A row that then breaks a clause does get the legal set with the best such sum. With a threshold for each label,
    one that is above its own brings those that it implies.
    """
    capped = coherent(probabilities.copy(), graph)
    wanted = highest_thresholds(capped, graph, never_blank=never_blank) > threshold
    if np.ndim(threshold):
        wanted = rules_of(graph).close(wanted).toarray()
    true = _greedily(wanted, capped, graph)
    if graph.clauses and (unmet := rules_of(graph).breaks_clause(true.T)).any():
        true[unmet] = map_inference(capped[unmet] - threshold, graph)
    return true.astype(np.int64)


def highest_thresholds(capped: Floats, graph: LabelGraph, *, never_blank: bool) -> Floats:
    """Return the threshold below which `above_threshold` wants each label, given no child is above its parent."""
    if not never_blank:
        return capped
    top = np.flatnonzero(rules_of(graph).depths == 0)
    highest = capped.copy()
    highest[np.arange(len(capped)), top[capped[:, top].argmax(axis=1)]] = np.inf
    return highest


def backed_off(predicted: Ints, probabilities: Floats, graph: LabelGraph, least: float) -> Ints:
    """Keep the predicted labels whose probability is at least `least`. Clauses may be left unmet.

    The likeliest set may miss a label that is more likely than not, when that is spread over many children. Such a
    label is added if it is sure enough too, and no label that was kept rules it out.
    """
    capped = coherent(probabilities.copy(), graph)
    supported = coherent(predicted.astype(np.float64), graph)  # less any label that lacks its parent
    wanted = (capped >= least) & may_stand(supported, capped)
    return _greedily(wanted, supported + capped, graph).astype(np.int64)


def may_stand(predicted: Floats | Ints, capped: Floats) -> Bools:
    """Whether `backed_off` gives each label at some back-off, for probabilities with no child above its parent."""
    return (predicted > 0) | (capped > 0.5)


def _greedily(wanted: Bools, priority: Floats, graph: LabelGraph) -> Bools:
    """Take the wanted labels by priority, except those that exclude one already taken or lie under such a label.

    A wanted label's parents must be wanted, and of no lower priority.
    """
    rules = rules_of(graph).sparsest
    clashing = np.flatnonzero(rules.rivals.clashes(sparse.csr_array(wanted)))
    if not len(clashing):
        return wanted
    left = wanted[clashing]
    top_down = np.argsort(rules.depths, kind="stable")  # so that a parent wins a tie with its child
    order = top_down[np.argsort(np.where(left, -priority[clashing], 1)[:, top_down], axis=1, kind="stable")]
    descendants = rules.ancestors.T.tocsr()
    for labels in order.T[: left.sum(axis=1).max()]:
        rows = np.flatnonzero(left[np.arange(len(left)), labels])
        if not len(rows):
            continue
        places, ruled_out = (rules.rivals.rows(labels[rows]) @ descendants).nonzero()
        left[rows[places], ruled_out] = False
    taken = wanted.copy()
    taken[clashing] = left
    return taken


@dataclass(frozen=True)
class Coverage:
    """The answers at one level, which are the labels given at that level, and the leaves given above it.

    Attributes
    ----------
    answered : float
        The share of rows that have one.
    right : float or None
        The share of the answers that are true, in the rows whose own answer is known. None if there is none.
    """

    answered: float
    right: float | None


def leaves_of(graph: LabelGraph) -> Bools:
    """Whether each label has no child."""
    return np.bincount(rules_of(graph).implications[:, 1], minlength=len(graph)) == 0


def coverage(given: Matrix, true: Matrix, unknown: Matrix, weights: Floats, graph: LabelGraph) -> tuple[Coverage, ...]:
    """Return that of each level, from sparse booleans with a column for each label."""
    rules = rules_of(graph)
    is_leaf = leaves_of(graph)
    judged, hits = given > unknown, given.multiply(true)
    levels = []
    for depth in range(rules.depths.max() + 1):
        are_answers = ((rules.depths == depth) | (is_leaf & (rules.depths < depth))).astype(np.int64)
        answered = np.average(given @ are_answers > 0, weights=weights)
        # Of a row whose true answer is unknown, only the wrong answers could be judged.
        counted = weights * ((true @ are_answers > 0) | (unknown @ are_answers == 0))
        total = counted @ (judged @ are_answers)
        levels.append(Coverage(float(answered), float(counted @ (hits @ are_answers) / total) if total else None))
    return tuple(levels)
