"""What the structured hinge and the CRF share: each row's dual is a distribution over the legal sets y′.

Then w = E|y′ − y|. The distribution is kept as its flows through the graph's circuit, which shows that w is valid.

Balancing speaks only of totals over the rows that know the same labels, which are a *cohort*. With no unknown target
there is one cohort, so the linear program that finds balanced totals does not grow with the rows.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from hexmodel.arrays import Bools, Floats, Ints, Matrix
from hexmodel.inference.circuit import Circuit
from hexmodel.losses.row_loss import ConstrainedProgram, RowLoss
from hexmodel.rows.blocks import Block, Blocks
from hexmodel.targets import Signs

#: The linear program is solved up to this many times, until its residual is the second share of its terms.
_REFINEMENTS = 6
_BALANCED = 1e-14
#: One pass of it moves no amount down by more than this multiple of the residual.
_FARTHEST = 1e9
#: An amount this many times the residual is as cheap to move as any larger one.
_ROOMY = 1e4


class LossOverSets(RowLoss):
    """A loss whose blocks hold `flows`, of shape (n_terms, n_rows)."""

    circuit: Circuit
    predicts_by_inference = True
    allows_presolve = False  # under a clause, a label that is never true competes with its siblings' scores
    imbalance_allowance = 1e-10  # balancing leaves a tiny share of all the weight, which γ multiplies

    def with_flows(self, block: Block, flows: Floats) -> Block:
        """Return the block with these flows, and with their duals."""
        marginals = self.circuit.labels_of_terms @ flows
        return replace(block, duals=duals_of_marginals(marginals.T, block.signs), flows=flows, shares=None)

    def balance(self, program: ConstrainedProgram, blocks: Blocks, z: Floats) -> tuple[Blocks, Floats]:
        """Find balanced totals of the flows near the present ones, and bring the rows' flows to those from the top."""
        circuit = self.circuit
        cohorts = _Cohorts(np.unique(np.concatenate(blocks.sum(_block_cohort_keys))))
        totals, weights = blocks.sum(_block_totals, cohorts, slice(None))
        found = _balanced_totals(circuit, program, cohorts, totals, weights, z)
        if found is None:  # the targets themselves are balanced, with a bound of 0
            return blocks.map(self.shrunk, 0.0), np.zeros_like(z)
        wanted, z = found
        for layer in reversed(circuit.layers):
            nodes = slice(layer.nodes.start - circuit.n_labels, layer.nodes.stop - circuit.n_labels)
            owners = circuit.owners[nodes, layer.terms]
            blocks = blocks.map(_block_conserved, circuit, nodes, layer.terms, owners)
            totals, _ = blocks.sum(_block_totals, cohorts, layer.terms)
            moves = _moves(owners, totals, wanted[layer.terms])
            blocks = blocks.map(_block_moved, cohorts, layer.terms, owners, *moves)
        return blocks.map(_block_with_duals, self), z


def duals_of_marginals(marginals: Floats, signs: Signs) -> Floats:
    """Return w = E|y′ − y| on the known labels."""
    return np.clip(signs * ((signs > 0) - marginals), 0, 1)


def shares_of_flows(owners: Matrix, flows: Floats) -> Floats:
    """Return each term's share of its node. Where a node has no flow, its terms have equal shares."""
    positive = np.maximum(flows, np.finfo(np.float64).tiny)
    return positive / (owners.T @ (owners @ positive))


class _Cohorts(NamedTuple):
    """For each cohort, which labels it knows, as a string of bits. They are sorted."""

    keys: NDArray[Any]

    @staticmethod
    def keys_of(signs: Signs) -> NDArray[Any]:
        bits = np.packbits(signs != 0, axis=1)
        return bits.view(f"S{bits.shape[1]}").ravel()

    def of_rows(self, block: Block) -> Ints:
        return np.searchsorted(self.keys, self.keys_of(block.signs))

    def known(self, n_labels: int) -> Bools:
        """Return an array of shape (n_cohorts, n_labels)."""
        return np.unpackbits(self.keys.view(np.uint8).reshape(len(self.keys), -1), axis=1, count=n_labels).view(bool)


def _balanced_totals(
    circuit: Circuit, program: ConstrainedProgram, cohorts: _Cohorts, totals: Floats, weights: Floats, z: Floats
) -> tuple[Floats, Floats] | None:
    """Change the total flows and z as little as will conserve flow, and make marginals + Gᵀz the weight of true rows.

    That is a linear program, and the targets' own flows with z = 0 are always a solution of it.
    """
    active = np.flatnonzero(z > 0)
    for_each_cohort = sparse.eye_array(len(weights))
    known = cohorts.known(circuit.n_labels)
    marginals = sparse.kron(circuit.labels_of_terms, np.ones((1, len(weights))), format="coo")
    marginals.data = marginals.data * known[marginals.col % len(weights), marginals.row]
    conservation = sparse.kron(circuit.owners - circuit.factors[:, circuit.n_labels :].T, for_each_cohort)
    A = sparse.block_array([[marginals, program.rows.G[active].T], [conservation, None]], format="csr")
    b = np.concatenate([program.counts[0], np.zeros(conservation.shape[0] - len(weights)), weights])
    amounts = _nearest_solution(A, b, np.concatenate([totals.ravel(), z[active]]))
    if amounts is None:
        return None
    z = np.zeros_like(z)
    z[active] = amounts[totals.size :]
    return amounts[: totals.size].reshape(totals.shape), z


def _nearest_solution(A: Matrix, b: Floats, amounts: Floats) -> Floats | None:
    """Return x ≥ 0 near `amounts` with Ax = b to rounding, if one is found.

    A linear program's own tolerance is far coarser, so each pass removes what the last one has left.
    """
    sizes = abs(A)
    for _ in range(_REFINEMENTS):
        residual = b - A @ amounts
        unit = np.abs(residual).max(initial=0)
        rounding = _BALANCED * (sizes @ amounts).max(initial=0)
        if unit <= rounding:
            return amounts
        # Clauses make A's rows dependent. The residual's rounding is then outside its range, and needs this slack.
        slack = rounding / 4 / unit
        # The variables are each amount's rise and its fall. A large amount has the more room to move.
        costs = sizes.sum(axis=0) / np.sqrt(1 + np.minimum(amounts / unit, _ROOMY))
        limits = np.concatenate([np.full(len(amounts), np.inf), np.minimum(amounts / unit, _FARTHEST)])
        both_ways = LinearConstraint(sparse.hstack([A, -A]), residual / unit - slack, residual / unit + slack)
        result = milp(np.tile(costs, 2), bounds=Bounds(0, limits), constraints=both_ways, options={"presolve": False})
        if not result.success:
            break
        rise, fall = result.x.reshape(2, -1)
        amounts = np.maximum(amounts + unit * (rise - fall), 0)
    return None


def _moves(owners: Matrix, totals: Floats, wanted: Floats) -> tuple[Floats, Floats]:
    """Return the share of its flow that each term gives up, and its share of what its node's terms give up."""
    lacking = np.maximum(wanted - totals, 0)
    lacking_in_node = owners.T @ (owners @ lacking)
    gives = (totals > wanted) & (lacking_in_node > 0)
    given = np.divide(totals - wanted, totals, out=np.zeros_like(totals), where=gives)
    return given, np.divide(lacking, lacking_in_node, out=np.zeros_like(totals), where=lacking > 0)


def _block_cohort_keys(block: Block) -> list[NDArray[Any]]:
    return [np.unique(_Cohorts.keys_of(block.signs))]


def _block_totals(block: Block, cohorts: _Cohorts, terms: slice) -> tuple[Floats, Floats]:
    """Each cohort's total flows, of shape (n_terms, n_cohorts), and its weight."""
    n_rows = len(block.weights)
    weights = sparse.csr_array(
        (block.weights, (cohorts.of_rows(block), np.arange(n_rows))), (len(cohorts.keys), n_rows)
    )
    return block.flows[terms] @ weights.T, weights.sum(axis=1)


def _block_conserved(block: Block, circuit: Circuit, nodes: slice, terms: slice, owners: Matrix) -> Block:
    """Share out among a layer's terms, in their present proportions, what now flows into their nodes."""
    flows = block.flows.copy()
    inflows = circuit.factors[:, circuit.n_labels :][:, nodes].T @ flows
    if nodes.stop == len(circuit.arities):
        inflows[-1] = 1  # the root's
    flows[terms] = shares_of_flows(owners, flows[terms]) * (owners.T @ inflows)
    return replace(block, flows=flows)


def _block_moved(
    block: Block, cohorts: _Cohorts, terms: slice, owners: Matrix, given: Floats, received: Floats
) -> Block:
    flows = block.flows.copy()
    own = cohorts.of_rows(block)
    freed = given[:, own] * flows[terms]
    flows[terms] += received[:, own] * (owners.T @ (owners @ freed)) - freed
    return replace(block, flows=flows)


def _block_with_duals(block: Block, loss: LossOverSets) -> Block:
    return loss.with_flows(block, block.flows)
