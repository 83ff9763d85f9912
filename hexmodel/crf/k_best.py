"""The k likeliest legal label sets of each row.

The best set takes the best term at every node. Any other is the best one with some *detours*: worse terms at some of
the nodes that it passes. Listing the nodes of a set in one fixed order, and adding detours only after the last one,
reaches each set once, and never before a better one (Lawler, 1972).
"""

import heapq
from itertools import count
from typing import Any

import numpy as np

from hexmodel.arrays import Floats, as_count
from hexmodel.crf.circuit import Circuit
from hexmodel.crf.sum_product import circuit_of
from hexmodel.graph import LabelGraph
from hexmodel.inference.scores import as_scores


def top_sets(scores: Any, graph: LabelGraph, k: int) -> list[list[tuple[list[int], float]]]:
    """Return each row's `k` likeliest legal sets under equation (2), best first, as (columns, probability).

    There are fewer if the graph has fewer. It raises `ProblemTooLargeError` where `marginals` does.
    """
    matrix = as_scores(scores, graph)
    k = as_count(k, "k")
    circuit = circuit_of(graph)
    factors = [part.tolist() for part in np.split(circuit.factors.indices, circuit.factors.indptr[1:-1])]
    found = []
    for rows in circuit.few_at_a_time(len(matrix)):
        best, regrets = _regrets(circuit, circuit.moderated(matrix[rows]))
        found += [_best_first(circuit, factors, *pair, k) for pair in zip(best.tolist(), regrets.T, strict=True)]
    return found


def _regrets(circuit: Circuit, scores: Floats) -> tuple[Floats, Floats]:
    """Return the log-probability of each row's best set, and what each term loses against its node's best.

    This is max-product on the logarithms of the shares, which are never large however large the scores are.
    """
    _, shares = circuit.upward(scores)
    values = np.zeros((circuit.n_values, len(scores)))
    regrets = []
    for layer, share in zip(circuit.layers, shares, strict=True):
        terms = layer.factors @ values + np.log(np.maximum(share, np.finfo(np.float64).smallest_subnormal))
        for run in layer.runs:
            values[run.nodes] = run.of(terms).max(axis=1)
            run.of(terms)[...] -= values[run.nodes, None]
        regrets.append(-terms)
    return values[-1], np.vstack(regrets)


def _best_first(
    circuit: Circuit, factors: list[list[int]], best: float, regrets: Floats, k: int
) -> list[tuple[list[int], float]]:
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
        n_passed = 0
        stack = [circuit.n_values - 1]
        while stack:
            if (factor := stack.pop()) < circuit.n_labels:
                labels.append(factor)
                continue
            usual, *others = terms_of(factor)
            stack += factors[detours.get(factor, usual)]
            n_passed += 1
            for term in others if n_passed > settled else ():
                heapq.heappush(queue, (regret + regrets[term], next(order), detours | {factor: term}, n_passed))
        found.append((sorted(labels), float(np.exp(best - regret))))
    return found
