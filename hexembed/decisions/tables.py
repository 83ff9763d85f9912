"""Beliefs from anyone's scores or probabilities, which need not obey the graph.

Consistent probabilities q meet the inequalities A q ≤ b that legal sets do: a child's is at most its parent's, an
exclusive group's sum to at most their parent's or to 1, and those under *any of* to at least their parent's.
"""

import warnings
from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from hexembed.decisions.beliefs import Beliefs
from hexembed.decisions.coherence import reconciled
from hexmodel.arrays import Bools, Floats, Ints, Matrix
from hexmodel.errors import ProblemTooLargeError
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.satisfiability import inequalities
from hexmodel.inference import map_inference
from hexmodel.inference.crf import circuit_of, marginals, tractable_part
from hexmodel.probabilities import coherent

#: An inequality that is off by less than this is met.
_ROUNDING = 1e-12
#: The log-odds of an exact 1. They outweigh those of every other float, which lie within ±745.
_CERTAIN = 10_000.0
#: Bisection from ±2 · _CERTAIN reaches the spacing of floats in this many steps.
_HALVINGS = 66


def of_scores(scores: Floats, graph: LabelGraph) -> Beliefs:
    """Take the scores as those of equation (2)."""

    def probabilities() -> Floats:
        try:
            return marginals(scores, graph)
        except ProblemTooLargeError:
            warnings.warn(
                "The graph is too tangled for exact probabilities, so they are summed over a tree-like part of it. "
                "The labels obey all of it.",
                stacklevel=2,
            )
            return made_consistent(coherent(marginals(scores, tractable_part(graph)), graph), graph)

    return Beliefs(
        graph, predicted=lambda: map_inference(scores, graph), probabilities=probabilities, potentials=lambda: scores
    )


def of_probabilities(given: Floats, graph: LabelGraph) -> Beliefs:
    """Make the probabilities consistent.

    A row keeps its labels above ½ if they are legal and stay the ones above ½. Otherwise it gets the likeliest set.
    """
    probabilities = cache(lambda: made_consistent(given, graph))
    potentials = cache(lambda: potentials_of(probabilities(), graph))

    def predicted() -> Ints:
        Y = (given > 0.5).astype(np.int64)
        if (undecided := graph.violations(Y) | ((probabilities() > 0.5) != Y).any(axis=1)).any():
            Y[undecided] = map_inference(potentials()[undecided], graph)
        return Y

    return Beliefs(graph, predicted=predicted, probabilities=probabilities, potentials=potentials)


class _Bound(NamedTuple):
    """sign · (Σ q[members] − Σ q[others]) ≤ constant. The members are the labels that move to meet it."""

    members: Ints
    others: Ints
    #: 1 if the members' sum has an upper limit, and −1 if it has a lower one.
    sign: int
    constant: float

    def limit(self, q: Floats) -> Floats:
        return q[:, self.others].sum(axis=1) + self.sign * self.constant


def made_consistent(probabilities: Floats, graph: LabelGraph) -> Floats:
    """Return probabilities that obey the rules. A row that already does is unchanged.

    A child above its parent meets it. Then from the top down, each family's log-odds are shifted together until their
    sum fits the parent: the nearest such family in Kullback–Leibler divergence. So an exact 0 or 1 gives way only to
    another. A row that still breaks a clause, which takes rules that cross families, gets the marginals of its
    `potentials_of`, unless the graph is too tangled for those.
    """
    result = probabilities.copy()
    rows = np.flatnonzero(_is_inconsistent(probabilities, graph))
    if not len(rows):
        return result
    q = expit(reconciled(_log_odds(probabilities[rows]), graph))
    for bound in _bounds(graph):
        _meet(bound, q)
    if (left := _is_inconsistent(q, graph)).any():
        for bound in _bounds(graph):
            if bound.sign > 0:  # raising a family may have broken an exclusion that crosses levels
                _meet(bound, q)
        with suppress(ProblemTooLargeError):
            q[left] = marginals(potentials_of(q[left], graph), graph)
    is_moved = np.abs(q - probabilities[rows]) > _ROUNDING
    result[rows] = coherent(np.where(is_moved, q, probabilities[rows]), graph)
    return result


def potentials_of(q: Floats, graph: LabelGraph) -> Floats:
    """Return the scores of equation (2) whose marginals are the consistent probabilities q.

    This is Bethe's formula, with a factor for each exclusive group and its parent. It is exact on a tree whose families
    are free, exclusive or under *exactly one*, and an approximation on other graphs.

    Around a loop of rules it counts the same certainty twice, until sure labels can lose to the empty set. That cannot
    happen if the factors of each label share one weight, though that is further off for doubtful rows. So a row gets
    whichever of the two makes q likelier, or the shared weights if the graph is too tangled to tell.
    """
    A, b = _inequalities(graph)
    n_pairs = len(b) - len(graph.clauses)
    A = A[:n_pairs]
    log_none_of_group = _log(b[:n_pairs] - q @ A.T)
    members = A > 0

    def bethe(weights: Floats) -> Floats:
        as_member = weights @ members
        as_parent = weights @ (A < 0)
        return (1 - as_parent) * _log(q) + (as_member - 1) * _log(1 - q) - (weights * log_none_of_group) @ A

    most_factors = members.multiply(members.sum(axis=0)).max(axis=1).toarray()
    shared = bethe(1 / most_factors)
    if (most_factors == 1).all() or tractable_part(graph) is not graph:
        return shared
    plain = bethe(np.ones(n_pairs))
    return np.where(_log_likelihood(q, plain, graph) > _log_likelihood(q, shared, graph), plain, shared)


def _log_likelihood(q: Floats, scores: Floats, graph: LabelGraph) -> Floats:
    """q·s − log Z as a column. It is highest for the scores whose marginals are q."""
    log_Z, _ = circuit_of(graph).marginals(scores)
    return (np.einsum("ik,ik->i", q, scores) - log_Z)[:, None]


def _is_inconsistent(q: Floats, graph: LabelGraph) -> Bools:
    A, b = _inequalities(graph)
    return (q @ A.T > b + _ROUNDING).any(axis=1)


def _meet(bound: _Bound, q: Floats) -> None:
    """Shift the members' log-odds by as little as meets the bound, in place."""
    limit = bound.limit(q)
    rows = np.flatnonzero(bound.sign * (q[:, bound.members].sum(axis=1) - limit) > _ROUNDING)
    if not len(rows):
        return
    entries = np.ix_(rows, bound.members)
    if len(bound.members) == 1:
        q[entries] = limit[rows, None]
        return
    log_odds = _log_odds(q[entries])
    too_little = np.zeros((len(rows), 1))
    enough = np.full((len(rows), 1), -bound.sign * 2 * _CERTAIN)
    for _ in range(_HALVINGS):
        shift = (too_little + enough) / 2
        is_met = bound.sign * (expit(log_odds + shift).sum(axis=1) - limit[rows])[:, None] <= 0
        too_little = np.where(is_met, too_little, shift)
        enough = np.where(is_met, shift, enough)
    q[entries] = expit(log_odds + enough)


@lru_cache(maxsize=4)
def _inequalities(graph: LabelGraph) -> tuple[Matrix, Floats]:
    """(A, b), with the clauses' rows last."""
    A, b = inequalities(rules_of(graph).sparsest)
    return A.tocsr(), b


@lru_cache(maxsize=4)
def _bounds(graph: LabelGraph) -> list[_Bound]:
    """The inequalities from the top down. At one depth the lower limits come first, so the upper ones hold at last."""
    A, b = _inequalities(graph)
    n_pairs = len(b) - len(graph.clauses)
    bounds = []
    for row, (start, stop) in enumerate(zip(A.indptr[:-1], A.indptr[1:], strict=True)):
        sign = 1 if row < n_pairs else -1
        labels = A.indices[start:stop]
        moves = A.data[start:stop] == sign
        if moves.any():
            bounds.append(_Bound(labels[moves], labels[~moves], sign, float(b[row])))
    depths = rules_of(graph).depths
    return sorted(bounds, key=lambda bound: (depths[bound.members].min(), bound.sign))


def _log_odds(probabilities: Floats) -> Floats:
    return np.clip(logit(np.clip(probabilities, 0, 1)), -_CERTAIN, _CERTAIN)


def _log(values: Floats) -> Floats:
    return np.log(np.maximum(values, np.finfo(np.float64).tiny))
