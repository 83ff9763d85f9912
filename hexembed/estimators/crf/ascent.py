"""Stochastic dual coordinate ascent (Shalev-Shwartz and Zhang, 2013), with a row's flows as its dual variables.

On text, whose rows are nearly orthogonal, it needs a handful of passes where L-BFGS needs fifty.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hexmodel.arrays import Floats, Ints
from hexmodel.inference.circuit import Circuit
from hexmodel.rows.blocks import Block, Blocks

#: This share of a pass goes to all rows alike, and the rest to each by the root of its own duality gap.
_UNIFORM_SHARE = 0.1


class Iterate(NamedTuple):
    """Coefficients with their objective, and a number that is below the optimum if the objective is convex."""

    W: Floats
    objective: float
    bound: float


class Ascent:
    """Each row's flows, and W = Σ weight · x (y − their marginals)ᵀ / λ. They begin at the targets', where W = 0."""

    def __init__(self, blocks: Blocks, circuit: Circuit, shape: tuple[int, int]) -> None:
        parts = blocks.parts
        X = sparse.vstack([sparse.csr_array(block.X) for block in parts], format="csr")
        factors = circuit.factors
        self._circuit = circuit
        self._rows = X.indptr.astype(np.int64), X.indices.astype(np.int64), X.data
        self._wiring = circuit.first_terms, factors.indptr.astype(np.int64), factors.indices.astype(np.int64)
        self._weights = np.concatenate([block.weights for block in parts])
        self._flows = np.vstack([circuit.flows_of_sets(block.signs > 0).T for block in parts]).copy(order="C")
        self._of_targets = np.nonzero(self._flows)
        views = np.split(self._flows, np.cumsum([len(block.signs) for block in parts])[:-1])
        self._blocks = replace(blocks, parts=tuple(map(_with_flows, parts, views)))
        self._W = np.zeros(shape)
        self._best_W = np.zeros(shape)  # filled in place, since fresh memory would cost a fifth of a pass
        self._regularization = np.inf

    def passes(self, regularization: float, rng: np.random.Generator) -> Iterator[Iterate]:
        """Yield the best iterate after each pass. A later call goes on from here, with a λ that is no stronger."""
        from hexembed.estimators.crf.compiled import ascend

        self._weaken(regularization)
        weights, W = self._weights, self._W
        least_objective = np.inf
        order = rng.permutation(len(weights))
        while True:
            ascend(order, self._rows, weights / regularization, self._wiring, self._flows, W)
            measured = self._blocks.map(_measured, self._circuit, W).parts
            losses, entropies, gaps = np.hstack([block.duals for block in measured])
            penalty = regularization * np.vdot(W, W) / 2
            if (objective := float(weights @ losses + penalty)) < least_objective:
                least_objective = objective
                self._best_W[:] = W
            yield Iterate(self._best_W, least_objective, float(weights @ entropies - penalty))
            order = _next_order(weights * np.maximum(gaps, 0), rng)

    def _weaken(self, regularization: float) -> None:
        """Move the flows towards the targets' by the factor by which λ falls, which leaves W as it is."""
        share = regularization / self._regularization
        assert share <= 1  # or some flows would turn negative
        self._flows *= share
        self._flows[self._of_targets] += 1 - share
        self._regularization = regularization


def _with_flows(block: Block, flows: Floats) -> Block:
    return replace(block, flows=flows)


def _measured(block: Block, circuit: Circuit, W: Floats) -> Block:
    """The block with, in place of its duals, each row's loss, its entropy, and its part of the duality gap."""
    scores = block.embed(W)
    figures = np.empty((3, len(scores)))
    for rows in circuit.few_at_a_time(len(scores)):
        flows = np.ascontiguousarray(block.flows[rows].T)
        log_Z, _ = circuit.upward(scores[rows])
        entropy = circuit.entropy(flows)
        of_target = np.einsum("ik,ik->i", scores[rows], block.signs[rows] > 0)
        of_flows = np.einsum("ik,ki->i", scores[rows], circuit.labels_of_terms @ flows)
        figures[:, rows] = log_Z - of_target, entropy, log_Z - of_flows - entropy
    return replace(block, duals=figures)


def _next_order(gaps: Floats, rng: np.random.Generator) -> Ints:
    """About as many visits as there are rows, shuffled."""
    need = np.sqrt(gaps)
    visits = _UNIFORM_SHARE + (1 - _UNIFORM_SHARE) * (need / need.mean() if need.any() else 1 + need)
    counts = np.floor(visits + rng.random(len(gaps))).astype(np.int64)
    return rng.permutation(np.repeat(np.arange(len(gaps)), counts))
