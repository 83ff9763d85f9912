"""The conditional random field of equation (2): P(y | x) ∝ exp(y·s(x)) over the legal label sets.

Its marginals, its likeliest sets and its likelihood are all passes over the graph's circuit. A graph that is too
tangled for one has a `tractable_part`.
"""

import heapq
import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from itertools import count
from typing import Any, TypeAlias

import numpy as np
from scipy import optimize
from scipy.special import expit

from hexmodel.arrays import Floats, as_count
from hexmodel.errors import ProblemTooLargeError
from hexmodel.graph import LabelGraph, describe, rules_of, with_rules
from hexmodel.graph.rivals import Rivals, as_pairs
from hexmodel.graph.rules import TOP, among_siblings
from hexmodel.inference.best_sets import as_scores
from hexmodel.inference.circuit import Circuit
from hexmodel.inference.compiler import MAX_TANGLE, Families, compile_rules, simplified
from hexmodel.probabilities import coherent
from hexmodel.targets import Signs

#: From scores to each row's log Z and marginals, as `Circuit.marginals` gives them.
SumProduct: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]

#: Training passes over the circuit hundreds of times, so it takes only this much tangle: in all, and for each label.
_TANGLE = 5_000
_TANGLE_PER_LABEL = 30
#: exp(−x) is lost beside 1 from here on.
_NEGLIGIBLE = 40.0

#: `prior_scores` pulls towards its first guess with the weight of so many rows.
#: That keeps the score of a label that is never true finite.
_PULL = 0.05
#: A label counts as true in this many more rows, and as false in as many.
_IMAGINED_ROWS = 0.3
_MAX_ITERATIONS = 100
#: Unknown targets are filled in for about this many rows.
_SAMPLE = 2000


def marginals(scores: Any, graph: LabelGraph) -> Floats:
    """Return the probability of each label under P(y) ∝ exp(y·s) over the legal label sets: equation (2).

    They are exact, and so coherent: a child's is at most its parent's, those of an exclusive group sum to at most 1,
    and those under *exactly one* sum to their parent's. On a tree whose families are each exclusive or free, with or
    without a clause, the cost is linear in the labels.

    Parameters
    ----------
    scores : array-like of shape (n_rows, n_labels)
        Finite numbers of any size, though sets that tie at a huge total share their probability only up to the
        rounding of that total. Columns follow ``graph.labels``; a DataFrame's are matched by name.
    graph : LabelGraph
        What is built for a graph on the first call is kept for later ones.

    Returns
    -------
    ndarray of shape (n_rows, n_labels)

    Raises
    ------
    ProblemTooLargeError
        If the graph is too tangled, whatever the scores. Counting legal sets is #P-hard in general.

    Examples
    --------
    >>> graph = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])
    >>> marginals([[0, 0, 0]], graph).tolist()  # four legal sets, all equally likely
    [[0.25, 0.5, 0.25]]
    """
    matrix = as_scores(scores, graph)
    circuit = circuit_of(graph)
    return coherent(circuit.marginals(circuit.moderated(matrix))[1], graph)


def top_sets(scores: Any, graph: LabelGraph, k: int) -> list[list[tuple[list[int], float]]]:
    """Return each row's `k` likeliest legal sets under equation (2), best first, as (columns, probability).

    There are fewer if the graph has fewer. A score beyond ±65,536 may be taken to force or forbid its label, and the
    sets that go against it then come last in any order. It raises `ProblemTooLargeError` where `marginals` does.
    """
    matrix = as_scores(scores, graph)
    k = as_count(k, "k")
    circuit = circuit_of(graph)
    factors = [part.tolist() for part in np.split(circuit.factors.indices, circuit.factors.indptr[1:-1])]
    found = []
    for rows in circuit.few_at_a_time(len(matrix)):
        scores = circuit.moderated(matrix[rows])
        shares = np.vstack(circuit.upward(scores)[1])
        for own_shares, regrets in zip(shares.T, circuit.regrets(scores).T, strict=True):
            found.append(_best_first(circuit, factors, own_shares, regrets, k))
    return found


def _best_first(
    circuit: Circuit, factors: list[list[int]], shares: Floats, regrets: Floats, k: int
) -> list[tuple[list[int], float]]:
    """Return one row's k best sets.

    The best set takes the best term at every node. Any other is the best one with some *detours*: worse terms at some
    of the nodes that it passes. Listing the nodes of a set in one fixed order, and adding detours only after the last
    one, reaches each set once, and never before a better one (Lawler, 1972).
    """
    ranked: dict[int, list[int]] = {}

    def terms_of(node: int) -> list[int]:
        """The node's k best terms, best first."""
        if node not in ranked:
            start, stop = circuit.first_terms[node - circuit.n_labels :][:2]
            ranked[node] = (start + np.argsort(regrets[start:stop], kind="stable")[:k]).tolist()
        return ranked[node]

    # Each entry is (regret, a tie-breaker, the detours by node, how many nodes come before a new detour).
    order = count(1)
    queue: list[tuple[float, int, dict[int, int], int]] = [(0.0, 0, {}, 0)]
    found: list[tuple[list[int], float]] = []
    while queue and len(found) < k:
        regret, _, detours, settled = heapq.heappop(queue)
        labels = []
        passed = []
        stack = [circuit.n_values - 1]
        while stack:
            if (factor := stack.pop()) < circuit.n_labels:
                labels.append(factor)
                continue
            usual, *others = terms_of(factor)
            passed.append(detours.get(factor, usual))
            stack += factors[passed[-1]]
            for term in others if len(passed) > settled else ():
                worse = regret + regrets.item(term)
                heapq.heappush(queue, (worse, next(order), detours | {factor: term}, len(passed)))
        of_best = found[0][1] if found else shares[passed].prod().item()
        found.append((sorted(labels), of_best * math.exp(-regret)))
    return found


def each_alone(scores: Floats) -> tuple[Floats, Floats]:
    """Sum-product with no rules."""
    return np.logaddexp(0, scores).sum(axis=1), expit(scores)


def conditioned(sum_product: SumProduct, scores: Floats, signs: Signs) -> tuple[Floats, Floats]:
    """Sum over the legal sets that agree with the known targets, of which there must be one.

    Return log Σ exp(the unknown labels' y·s), and the marginals. A known label gets a score that outweighs all that
    the unknown ones could gain by going against it.
    """
    unknown = signs == 0
    decisive = np.einsum("ik,ik->i", np.abs(scores) + 1, unknown)[:, None] + np.log(signs.shape[1]) + _NEGLIGIBLE
    log_Z, marginals = sum_product(np.where(unknown, scores, decisive * signs))
    return log_Z - decisive[:, 0] * (signs > 0).sum(axis=1), marginals


def negative_log_likelihood(sum_product: SumProduct, scores: Floats, signs: Signs) -> tuple[Floats, Floats]:
    """Return −log P(the known targets) for each row, and its derivatives in the scores."""
    losses, derivatives = sum_product(scores)
    true = signs > 0
    losses -= np.einsum("ik,ik->i", scores, true)
    derivatives -= true
    if len(rows := np.flatnonzero(~signs.all(axis=1))):
        log_completions, conditional = conditioned(sum_product, scores[rows], signs[rows])
        losses[rows] -= log_completions
        derivatives[rows] -= conditional * (signs[rows] == 0)
    return losses, derivatives


def prior_scores(signs: Signs, graph: LabelGraph) -> Floats:
    """Return scores of shape (n_labels,) that nearly maximise the likelihood of legal targets under equation (2)."""
    circuit = circuit_of(graph)
    guess = _given_parents(signs, graph)
    if signs.all():
        frequencies = (signs > 0).mean(axis=0)
    else:
        sample = signs[:: 1 + len(signs) // _SAMPLE]
        frequencies = conditioned(circuit.marginals, np.tile(guess, (len(sample), 1)), sample)[1].mean(axis=0)
    pull = _PULL / len(signs)
    units = 1 / np.sqrt(np.abs(frequencies * (1 - frequencies)) + 1 / len(signs))

    def objective(steps: Floats) -> tuple[float, Floats]:
        change = units * steps
        log_Z, marginals = circuit.marginals((guess + change)[None])
        value = log_Z[0] - frequencies @ change + pull * change @ change / 2
        return value, units * (marginals[0] - frequencies + pull * change)

    options = {"maxiter": _MAX_ITERATIONS}
    return guess + units * optimize.minimize(objective, 0 * guess, jac=True, method="L-BFGS-B", options=options).x


def _given_parents(signs: Signs, graph: LabelGraph) -> Floats:
    """The answer on a forest with no other rule: a label's log-odds given its parent, less what its children add."""
    child, parent = simplified(rules_of(graph)).implications.T
    frequencies = (signs > 0).sum(axis=0) / np.maximum((signs != 0).sum(axis=0), 1)
    of_parents = np.ones(len(graph))
    np.minimum.at(of_parents, child, frequencies[parent])
    imagined = _IMAGINED_ROWS / len(signs)
    log_odds = np.log((frequencies + imagined) / (np.maximum(of_parents - frequencies, 0) + imagined))
    return log_odds - np.bincount(parent, np.logaddexp(0, log_odds[child]), len(graph))


def circuit_of(graph: LabelGraph) -> Circuit:
    """Return the circuit of a graph's legal sets, or refuse a graph that is too tangled."""
    rules_of(graph)
    if (circuit := circuit_within(graph, MAX_TANGLE)) is None:
        raise ProblemTooLargeError(
            f"The graph is too tangled for exact sums over its legal label sets: beyond its tree-like parts they would "
            f"take more than {MAX_TANGLE:,} steps a row. Give fewer labels several parents, or make each family "
            "wholly exclusive or wholly free. CRFClassifier falls back on a part of the graph that is like that, and "
            "map_inference has no such limit."
        )
    return circuit


@lru_cache(maxsize=16)
def circuit_within(graph: LabelGraph, max_tangle: int) -> Circuit | None:
    """Return the circuit, or None if the labels that are not tree-like would add more than `max_tangle` to its size."""
    return compile_rules(simplified(rules_of(graph)), max_tangle)


def tractable_part(graph: LabelGraph) -> LabelGraph:
    """Return the graph itself if it is quick to sum over, and otherwise the same labels with some of its rules.

    Each label then keeps its deepest parent. Each family is cut greedily into groups that exclude each other, and a
    clause is kept if it is about whole groups of one family. Whatever obeys the graph obeys that part.
    """
    if circuit_within(graph, _TANGLE + _TANGLE_PER_LABEL * len(graph)) is not None:
        return graph
    rules = simplified(rules_of(graph))
    parents = np.full(rules.n_labels, TOP)
    for child, parent in sorted(rules.implications.tolist(), key=lambda pair: rules.depths[pair[1]]):
        parents[child] = parent
    children = np.flatnonzero(parents != TOP)
    implications = as_pairs(np.column_stack([children, parents[children]]))
    rivals = Rivals.of(rules.n_labels, _exclusive_groups(among_siblings(rules, parents)))
    forest = replace(rules, implications=implications, rivals=rivals)
    return with_rules(graph, replace(forest, clauses=tuple(Families(forest).plain_clauses())))


def part_with_warning(graph: LabelGraph, *, stacklevel: int = 2) -> LabelGraph:
    """Return `tractable_part` to train on, and say so if it is not the whole. `stacklevel` counts from the caller."""
    part = tractable_part(graph)
    if part is not graph:
        warnings.warn(
            f"The graph ({describe(graph)}) is too tangled for quick exact sums, so the likelihood sums over a part "
            f"of it ({describe(part)}). Predictions obey all of it.",
            stacklevel=stacklevel + 1,
        )
    return part


def _exclusive_groups(siblings: Rivals) -> list[list[int]]:
    """Keep the large groups. Grow the others from the label with the most rivals, until every label is in one."""
    groups = [group.tolist() for group in siblings.groups]
    rivals = [set(row) for row in siblings.loose.tolil().rows]
    free = set(range(siblings.n_labels)).difference(*groups)
    for first in sorted(free, key=lambda label: (-len(rivals[label]), label)):
        candidates = {first} & free
        group = []
        while candidates:
            group.append(min(candidates, key=lambda label: (-len(rivals[label]), label)))
            free.remove(group[-1])
            candidates = (free if len(group) == 1 else candidates) & rivals[group[-1]]
        groups.append(group)
    return groups
