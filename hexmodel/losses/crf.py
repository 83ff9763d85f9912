"""The negative log-likelihood of equation (2), on the balls' scores."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from hexmodel.arrays import Bools, Floats, Matrix
from hexmodel.constraints import ConstraintRows
from hexmodel.errors import InputError, counted
from hexmodel.graph import LabelGraph
from hexmodel.inference.circuit import Circuit
from hexmodel.inference.crf import circuit_of, part_with_warning
from hexmodel.losses.balancing import refined
from hexmodel.losses.row_loss import ConstrainedProgram, RowLoss, Smoothed
from hexmodel.rows.blocks import Block, Blocks
from hexmodel.targets import Signs

#: Balancing solves its linear program up to this many times.
_REFINEMENTS = 6
#: One pass of that program moves no amount down by more than this multiple of the residual.
_FARTHEST = 1e9
#: An amount this many times the residual is as cheap to move as any larger one.
_ROOMY = 1e4


@dataclass(frozen=True, eq=False)
class CRF(RowLoss):
    """log Z − y·s, which is log Σ exp Σ (m − 1) over the labels on which each legal set y′ differs from y.

    A valid dual is w = E|y′ − y| under some distribution over the legal sets, and the conjugate is at most Σw less
    that distribution's entropy. A block's working set holds it, as the flows of the graph's circuit.
    """

    graph: LabelGraph
    circuit: Circuit
    name = "crf"
    log_odds_per_score = 1.0
    has_margin = False
    predicts_by_inference = True
    allows_presolve = False  # under a clause, a label that is never true competes with its siblings' scores
    imbalance_allowance = 1e-10  # `refined` leaves a tiny share of all the weight, which γ multiplies

    @classmethod
    def over(cls, graph: LabelGraph) -> Self:
        part = part_with_warning(graph)
        return cls(part, circuit_of(part))

    @property
    def max_curvature(self) -> float:  # type: ignore[override]
        """The trace of the labels' covariance is at most this."""
        return len(self.graph) / 4

    def check_targets(self, blocks: Blocks) -> None:
        if count := blocks.sum(_block_partly_unknown):
            raise InputError(
                f"Y has {counted(count, 'row')} with some unknown (NaN) targets. Summing those out is not convex, so "
                "the loss 'crf' cannot take them. Use CRFClassifier, which can, or another loss."
            )

    def evaluate(self, m: Floats, signs: Signs) -> tuple[Floats, Floats]:
        scores = signs * (1 - np.where(signs == 0, 0, m))
        log_Z, marginals = self.circuit.marginals(scores)
        return _losses(log_Z, scores, signs), _duals(marginals, signs)

    def conjugate(self, block: Block) -> Floats:
        return block.duals.sum(axis=1) - self.circuit.entropy(block.working_set) * block.signs.any(axis=1)

    def shrunk(self, block: Block, scale: float) -> Block:
        """Mix each row's distribution with its target."""
        if scale == 1:
            return block
        of_targets = self.circuit.flows_of_sets(block.signs > 0)
        return self.with_flows(block, scale * block.working_set + (1 - scale) * of_targets)

    def bends_at(self, w: Floats, clearance: float) -> Bools:
        """Under a clause, several scores can move together at no cost."""
        return super().bends_at(w, clearance) & (not self.graph.clauses)

    def smoothed(self, block: Block, scores: Floats, step: float) -> Smoothed:
        log_Z, flows = self.circuit.upward(scores)
        self.circuit.downward(flows)
        return Smoothed(_losses(log_Z, scores, block.signs), self.with_flows(block, np.vstack(flows)))

    def value_and_derivatives(self, block: Block, scores: Floats, step: float) -> tuple[float, Floats]:
        log_Z, E = self.circuit.marginals(scores)
        E -= block.signs > 0
        E *= _known_weights(block)[:, None]
        return float(block.weights @ _losses(log_Z, scores, block.signs)), E

    def curvature(self, block: Block, scores: Floats, step: float, w: Floats) -> Floats:
        return w * (1 - w)

    def with_flows(self, block: Block, flows: Floats) -> Block:
        """Return the block with these flows, of shape (n_terms, n_rows), and with their duals."""
        return replace(block, duals=_duals((self.circuit.labels_of_terms @ flows).T, block.signs), working_set=flows)

    def balance(self, program: ConstrainedProgram, blocks: Blocks, z: Floats) -> tuple[Blocks, Floats]:
        """Find balanced totals of the flows near the present ones, and bring the rows' flows to those from the top."""
        circuit = self.circuit
        totals, weight = blocks.sum(_block_totals, slice(None))
        found = _balanced_totals(circuit, program.rows, totals, z, weight, program.counts[0])
        if found is None:  # the targets themselves are balanced, with a bound of 0
            return blocks.map(self.shrunk, 0.0), np.zeros_like(z)
        wanted, z = found
        for layer in reversed(circuit.layers):
            nodes = slice(layer.runs[0].nodes.start - circuit.n_labels, layer.runs[-1].nodes.stop - circuit.n_labels)
            owners = circuit.owners[nodes, layer.terms]
            blocks = blocks.map(_block_conserved, circuit, nodes, layer.terms, owners)
            totals, _ = blocks.sum(_block_totals, layer.terms)
            blocks = blocks.map(_block_moved, layer.terms, owners, *_moves(owners, totals, wanted[layer.terms]))
        return blocks.map(_block_with_duals, self), z


def _losses(log_Z: Floats, scores: Floats, signs: Signs) -> Floats:
    return (log_Z - np.einsum("ik,ik->i", scores, signs > 0)) * signs.any(axis=1)


def _duals(marginals: Floats, signs: Signs) -> Floats:
    return np.clip(signs * ((signs > 0) - marginals), 0, 1)


def _known_weights(block: Block) -> Floats:
    return block.weights * block.signs.any(axis=1)


def _balanced_totals(
    circuit: Circuit, rows: ConstraintRows, totals: Floats, z: Floats, weight: float, true: Floats
) -> tuple[Floats, Floats] | None:
    """Change the total flows and z as little as will conserve flow, and make marginals + Gᵀz the weight of true rows.

    That is a linear program, and the targets' own flows with z = 0 are always a solution of it.
    """
    active = np.flatnonzero(z > 0)
    conservation = circuit.owners - circuit.factors[:, circuit.n_labels :].T
    A = sparse.block_array([[circuit.labels_of_terms, rows.G[active].T], [conservation, None]], format="csr")
    b = np.concatenate([true, np.zeros(conservation.shape[0] - 1), [weight]])
    amounts = _nearest_solution(A, b, np.concatenate([totals, z[active]]))
    if amounts is None:
        return None
    z = np.zeros_like(z)
    z[active] = amounts[len(totals) :]
    return amounts[: len(totals)], z


def _nearest_solution(A: Matrix, b: Floats, amounts: Floats) -> Floats | None:
    """Return x ≥ 0 near `amounts` with Ax = b to rounding, if one is found."""

    def moved(amounts: Floats, unit: float, least: Floats, most: Floats) -> Floats | None:
        # The variables are each amount's rise and its fall. A large amount has the more room to move.
        costs = abs(A).sum(axis=0) / np.sqrt(1 + np.minimum(amounts / unit, _ROOMY))
        limits = np.concatenate([np.full(len(amounts), np.inf), np.minimum(amounts / unit, _FARTHEST)])
        both_ways = LinearConstraint(sparse.hstack([A, -A]), least, most)
        result = milp(np.tile(costs, 2), bounds=Bounds(0, limits), constraints=both_ways, options={"presolve": False})
        if not result.success:
            return None
        rise, fall = result.x.reshape(2, -1)
        return np.maximum(amounts + unit * (rise - fall), 0)

    return refined(A, b, amounts, moved, _REFINEMENTS)


def _moves(owners: Matrix, totals: Floats, wanted: Floats) -> tuple[Floats, Floats]:
    """Return the share of its flow that each term gives up, and its share of what its node's terms give up."""
    lacking = np.maximum(wanted - totals, 0)
    lacking_in_node = owners.T @ (owners @ lacking)
    gives = (totals > wanted) & (lacking_in_node > 0)
    given = np.divide(totals - wanted, totals, out=np.zeros_like(totals), where=gives)
    return given, np.divide(lacking, lacking_in_node, out=np.zeros_like(totals), where=lacking > 0)


def _block_partly_unknown(block: Block) -> int:
    return int(np.count_nonzero(~block.signs.all(axis=1) & (_known_weights(block) > 0)))


def _block_totals(block: Block, terms: slice) -> tuple[Floats, float]:
    weights = _known_weights(block)
    return block.working_set[terms] @ weights, float(weights.sum())


def _block_conserved(block: Block, circuit: Circuit, nodes: slice, terms: slice, owners: Matrix) -> Block:
    """Share out among a layer's terms, in their present proportions, what now flows into their nodes."""
    flows = block.working_set.copy()
    inflows = circuit.factors[:, circuit.n_labels :][:, nodes].T @ flows
    if nodes.stop == len(circuit.arities):
        inflows[-1] = 1  # the root's
    proportions = np.maximum(flows[terms], np.finfo(np.float64).tiny)
    flows[terms] = proportions / (owners.T @ (owners @ proportions)) * (owners.T @ inflows)
    return replace(block, working_set=flows)


def _block_moved(block: Block, terms: slice, owners: Matrix, given: Floats, received: Floats) -> Block:
    flows = block.working_set.copy()
    freed = given[:, None] * flows[terms]
    flows[terms] += received[:, None] * (owners.T @ (owners @ freed)) - freed
    return replace(block, working_set=flows)


def _block_with_duals(block: Block, loss: CRF) -> Block:
    return loss.with_flows(block, block.working_set)
