"""Stochastic dual coordinate ascent (Shalev-Shwartz and Zhang, 2013), with a row's flows as its dual variables.

On text, whose rows are nearly orthogonal, it needs a handful of passes where L-BFGS needs fifty.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hexembed.estimators.crf.likelihood import Likelihood
from hexmodel.arrays import Floats
from hexmodel.crf.circuit import Circuit
from hexmodel.rows.blocks import Block

#: The flows of all rows are held at once, so there may be at most this many.
MAX_FLOWS = 2**27
#: This share of a pass goes to all rows alike, and the rest to each by the root of its own duality gap.
_UNIFORM_SHARE = 0.1


class Iterate(NamedTuple):
    """Coefficients with their objective, and a number that is below the optimum if the objective is convex."""

    W: Floats
    objective: float
    bound: float


def suits(likelihood: Likelihood) -> bool:
    """Whether the dual exists, its variables fit in this process, and the problem repays the wait for a compiler."""
    if not (likelihood.blocks.local and likelihood.blocks.parts[0].large and likelihood.is_convex):
        return False
    return likelihood.n_rows * likelihood.circuit.n_terms <= MAX_FLOWS


def passes(likelihood: Likelihood, regularization: float, rng: np.random.Generator) -> Iterator[Iterate]:
    """Yield an iterate after each pass over the rows, from W = 0, where each row's flows are those of its target."""
    from hexembed.estimators.crf.compiled import ascend

    circuit = likelihood.circuit
    parts = likelihood.blocks.parts
    X = sparse.vstack([sparse.csr_array(block.X) for block in parts], format="csr")
    rows = X.indptr.astype(np.int64), X.indices.astype(np.int64), X.data
    wiring = circuit.first_terms, circuit.factors.indptr.astype(np.int64), circuit.factors.indices.astype(np.int64)
    weights = np.concatenate([block.weights for block in parts])
    flows = np.vstack([circuit.flows_of_sets(block.signs > 0).T for block in parts]).copy(order="C")
    views = np.split(flows, np.cumsum([len(block.signs) for block in parts])[:-1])
    blocks = replace(likelihood.blocks, parts=tuple(map(_with_flows, parts, views)))

    W = np.zeros(likelihood.shape)
    order = rng.permutation(len(flows))
    while True:
        ascend(order, rows, weights / regularization, wiring, flows, W)
        measured = blocks.map(_measured, circuit, W).parts
        losses, entropies, gaps = np.hstack([block.duals for block in measured])
        penalty = regularization * np.vdot(W, W) / 2
        yield Iterate(W.copy(), float(weights @ losses + penalty), float(weights @ entropies - penalty))
        order = _next_order(weights * np.maximum(gaps, 0), rng)


def _with_flows(block: Block, flows: Floats) -> Block:
    return replace(block, working_set=flows)


def _measured(block: Block, circuit: Circuit, W: Floats) -> Block:
    """The block with, in place of its duals, each row's loss, its entropy, and its part of the duality gap."""
    scores = block.embed(W)
    figures = np.empty((3, len(scores)))
    for rows in circuit.few_at_a_time(len(scores)):
        flows = np.ascontiguousarray(block.working_set[rows].T)
        log_Z, _ = circuit.upward(scores[rows])
        entropy = circuit.entropy(flows)
        of_target = np.einsum("ik,ik->i", scores[rows], block.signs[rows] > 0)
        of_flows = np.einsum("ik,ki->i", scores[rows], circuit.labels_of_terms @ flows)
        figures[:, rows] = log_Z - of_target, entropy, log_Z - of_flows - entropy
    return replace(block, duals=figures)


def _next_order(gaps: Floats, rng: np.random.Generator) -> np.ndarray:
    """About as many visits as there are rows, shuffled."""
    need = np.sqrt(gaps)
    visits = _UNIFORM_SHARE + (1 - _UNIFORM_SHARE) * (need / need.mean() if need.any() else 1 + need)
    counts = np.floor(visits + rng.random(len(gaps))).astype(np.int64)
    return rng.permutation(np.repeat(np.arange(len(gaps)), counts))
