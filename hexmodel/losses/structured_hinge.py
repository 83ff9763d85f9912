"""The structured hinge (26): the loss that needs inference, and that Proposition 6 makes unnecessary.

Inference is one pass up the graph's circuit, in which each node takes the largest of its terms. To smooth the loss,
each node takes a proximal step instead: it chooses the shares q of its terms that maximise

    q·(the terms' values) − ‖q − q₀‖² / 2t,

where q₀ are its shares of the last round. For a label with no rule this is the plain hinge's step. So one pass up and
one down give the smoothed loss and its slopes, over all the legal sets at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hexmodel.arrays import Floats, Matrix
from hexmodel.errors import ProblemTooLargeError
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.inference import map_inference
from hexmodel.inference.circuit import Circuit
from hexmodel.inference.compiler import MAX_TANGLE, compile_rules, simplified
from hexmodel.losses.flows import LossOverSets, duals_of_marginals, shares_of_flows
from hexmodel.losses.row_loss import Smoothed, finite_shortfalls, strictly_inside
from hexmodel.rows.blocks import Block, Blocks, add_up
from hexmodel.targets import Signs

#: A label with this score is true in every set that has any probability.
_CERTAIN = 1000.0


@dataclass(frozen=True)
class StructuredHinge(LossOverSets):
    """The largest Σ m over the labels on which a legal set y′ differs from the target y.

    A row of w is a valid dual if it is a convex combination of such |y′ − y|. There the conjugate is 0.
    """

    graph: LabelGraph
    name = "structured_hinge"
    smooth = False

    @classmethod
    def over(cls, graph: LabelGraph) -> Self:
        return cls(graph)

    @cached_property
    def circuit(self) -> Circuit:  # type: ignore[override]
        """Only training needs it, since `evaluate` can fall back on an integer program."""
        if (circuit := compile_rules(simplified(rules_of(self.graph)), MAX_TANGLE, for_maxima=True)) is None:
            raise ProblemTooLargeError(
                f"The graph is too tangled to train with the structured hinge: inference would take more than "
                f"{MAX_TANGLE:,} steps a row. Use the loss 'hinge' under constraints, which needs no inference."
            )
        return circuit

    def evaluate(self, m: Floats, signs: Signs) -> tuple[Floats, Floats]:
        m = np.where(signs == 0, 0, m)
        most_violated = map_inference(-signs * m, self.graph)
        w = ((2 * most_violated - 1) * signs < 0).astype(np.float64)
        return np.einsum("ik,ik->i", w, m), w

    def conjugate(self, block: Block) -> Floats:
        return np.zeros(len(block.duals))

    def smoothed(self, block: Block, scores: Floats, step: float) -> Smoothed:
        m = finite_shortfalls(scores, block.signs)
        losses, by_layer = self._upward(block, scores, step)
        shares = np.vstack(by_layer)
        w = duals_of_marginals(self.circuit.downward(by_layer).T, block.signs)
        proximal_terms = np.maximum(np.einsum("ik,ik->i", w, m) - losses, 0)
        block = replace(block, duals=w, flows=np.vstack(by_layer), shares=shares)
        return Smoothed(losses, block, float(block.weights @ proximal_terms))

    def value_and_derivatives(self, block: Block, scores: Floats, step: float) -> tuple[float, Floats]:
        losses, by_layer = self._upward(block, scores, step)
        signs = np.ascontiguousarray(block.signs.T)
        E = self.circuit.downward(by_layer)
        E -= signs > 0
        E *= signs != 0
        E *= block.weights
        return float(block.weights @ losses), E.T

    def curvature(self, block: Block, scores: Floats, step: float, w: Floats) -> Floats:
        return step * strictly_inside(w)

    def with_first_duals(self, blocks: Blocks, kept: Sequence[Matrix]) -> Blocks:
        return blocks.map(self._at_targets)

    def with_mean_slopes(self, block: Block, slopes: Sequence[Matrix], shares: Floats) -> Block:
        sets = (block.signs * (1 - 2 * w.toarray()) for w in slopes)
        flows = add_up(share * self._flows_of(signs) for share, signs in zip(shares, sets, strict=True))
        return self._with_shares(block, flows)

    def _at_targets(self, block: Block) -> Block:
        return self._with_shares(block, self._flows_of(block.signs))

    def _flows_of(self, signs: Signs) -> Floats:
        """The flows of each row's legal set, or of all that fit it if some labels are unknown."""
        return self.circuit.flows(_CERTAIN * signs.astype(np.float64))

    def _with_shares(self, block: Block, flows: Floats) -> Block:
        return replace(self.with_flows(block, flows), shares=shares_of_flows(self.circuit.owners, flows))

    def _upward(self, block: Block, scores: Floats, step: float) -> tuple[Floats, list[Floats]]:
        """Return each row's smoothed loss and, layer by layer, the terms' shares that attain it."""
        circuit = self.circuit
        choose = _proximal_choice
        if block.large:
            from hexmodel.rows.compiled import proximal_choice as choose
        # A label that is true adds s − σ to the total of a set. The loss is the best total less the target's.
        values = np.empty((circuit.n_values, len(scores)))
        signs = np.ascontiguousarray(block.signs.T)
        gains = np.subtract(scores.T, signs, out=values[: circuit.n_labels], dtype=np.float64)
        gains *= signs != 0
        of_target = np.einsum("ki,ki->i", gains, signs > 0)
        by_layer = []
        for layer in circuit.layers:
            terms = layer.factors @ values
            for run in layer.runs:
                # A share moves as much flow as its node has. So a node with little gets a longer step, up to 1.
                steps = 2 * step / np.maximum(run.of(block.flows[layer.terms]).sum(axis=1), min(step, 1))
                choose(run.of(terms), run.of(block.shares[layer.terms]), steps, values[run.nodes])
            by_layer.append(terms)
        return values[-1] - of_target, by_layer


def _proximal_choice(terms: Floats, last: Floats, steps: Floats, values: Floats) -> None:
    """Replace the values of each node's terms by their new shares, and fill in the nodes' `values`.

    The first two arguments have shape (n_nodes, arity, n_rows), and the others (n_nodes, n_rows).
    """
    peaks = terms.max(axis=1)
    regrets = terms - peaks[:, None]
    shares = _onto_simplex(last + steps[:, None] * regrets)
    values[...] = peaks + (shares * regrets).sum(axis=1) - ((shares - last) ** 2).sum(axis=1) / (2 * steps)
    terms[...] = shares


def _onto_simplex(points: Floats) -> Floats:
    """Project onto q ≥ 0, Σq = 1 along the second axis. Michelot's method raises a level until the excess sums to 1."""
    level = points.max(axis=1, keepdims=True) - 1
    for _ in range(points.shape[1] - 1):
        excess = np.maximum(points - level, 0)
        rise = (excess.sum(axis=1, keepdims=True) - 1) / np.count_nonzero(excess, axis=1, keepdims=True)
        level += rise
        if rise.max() <= np.finfo(np.float64).eps:
            break
    return np.maximum(points - level, 0)
