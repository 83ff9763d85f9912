"""The conditional random field of equation (2), as the last layer of a network.

`TensorCircuit` makes the passes over a `Circuit` in tensor operations, a few for each layer. Its tensors have a row for
each label, node or term, and a column for each row of scores.
"""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from hexembed.decisions.whole_circuit import circuit_for_maxima
from hexembed.nn.head import Head, in_full_precision, is_traced, is_transformed, start_linear
from hexembed.nn.rules import Coherence, Segments, Structure, add_to, max_by, sum_by
from hexmodel.arrays import as_count
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, broken_rows, rules_of
from hexmodel.inference.circuit import Circuit, Layer
from hexmodel.inference.crf import circuit_of, part_with_warning, prior_scores
from hexmodel.targets import as_signs


class CRFHead(Head):
    """A linear layer under P(y | x) ∝ exp(y·s) over the legal label sets: equation (2).

    `loss` is log Z − y·s, with unknown targets summed out. `marginals` are exact, and `predict` gives the likeliest
    set. All three obey implications, exclusions and clauses.

    Parameters
    ----------
    graph : LabelGraph
        If it is too tangled to sum over, the loss and the marginals use a part of it, with a warning. Predictions obey
        all of it, and the marginals are lowered where they would break an implication or an exclusion.
    in_features : int, optional
        The width of the encoder's output. Without it there is no layer, and the features are the scores.

    Examples
    --------
    >>> graph = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])
    >>> head = CRFHead(graph)
    >>> head.marginals(torch.zeros(1, 3)).tolist()  # four legal sets, all equally likely
    [[0.25, 0.5, 0.25]]
    >>> head.predict(torch.tensor([[3.0, -1.0, 1.0]])).tolist()
    [[1, 1, 0]]
    """

    _PER_LABEL = ("linear.weight", "linear.bias")

    def __init__(self, graph: LabelGraph, in_features: int | None = None) -> None:
        super().__init__(graph)
        self.in_features = None if in_features is None else as_count(in_features, "in_features")
        self.linear = nn.Identity() if in_features is None else nn.Linear(in_features, len(graph))
        #: The graph whose legal sets are summed over.
        self.summed = part_with_warning(graph)
        self.circuit = TensorCircuit(circuit_of(self.summed))
        self.coherence = Coherence(rules_of(graph), in_groups=self.summed is not graph)

    def reset_parameters(self, generator: torch.Generator | None = None) -> None:
        """Start again as a new head does. One that was built on the meta device, and not loaded, needs this."""
        if self.in_features is not None:
            start_linear(self.linear, generator)

    def forward(self, features: Tensor) -> Tensor:
        """Return the scores s, with shape (..., n_labels)."""
        return self.linear(features)

    def start_from(self, targets: Any) -> Self:
        """Set the bias so that the marginals start near the labels' frequencies in the training targets.

        With no bias, a label is the likelier the more descendants it has. Where labels are many and rare, a network
        that must unlearn this ends up clearly worse.
        """
        if self.in_features is None:
            raise InputError("This head has no layer, and so no bias to set. Give it in_features.")
        signs = as_signs(self._as_tensor(targets).detach().cpu().float().numpy(), self.graph.labels)
        if not len(signs):
            raise InputError("targets has no rows. Pass those of the training set.")
        self._refuse(torch.from_numpy(broken_rows(self.graph, signs)), torch.from_numpy(signs.T))
        with torch.no_grad():
            self.linear.bias.copy_(torch.from_numpy(prior_scores(signs, self.summed)))
        return self

    def log_partition(self, scores: Tensor) -> Tensor:
        """Return log Z for each row. Its gradient is the marginals."""
        with in_full_precision(scores):
            return self.circuit.log_partition(self._by_label(scores)).view(scores.shape[:-1])

    def extra_repr(self) -> str:
        return f"{self.graph!r}, in_features={self.in_features}"

    def _summed_graph(self) -> LabelGraph:
        return self.summed

    def _losses(self, scores: Tensor, signs: Tensor, has_unknown: bool) -> Tensor:
        true = signs.relu()
        losses = self.circuit.log_partition(scores) - (true * scores).sum(0)
        if not has_unknown:
            return losses
        # The sets that agree with the known targets are those with the largest y·σ. Those sums are whole numbers, so
        # the terms of such sets are found exactly, where a huge score for each known label would drown the others.
        agreement, allowed = self.circuit.best_terms(signs)
        if not is_traced():
            self._refuse(agreement < true.sum(0), signs)
        return losses - self.circuit.log_partition(scores * (signs == 0), allowed)

    def _marginals(self, scores: Tensor) -> Tensor:
        return self.coherence(self.circuit.sum_product(scores)[1])

    def _guess(self, scores: Tensor) -> Tensor:
        return self.circuit.best_set(scores)

    def _legal_set(self, scores: Tensor) -> Tensor:
        return self._guess(scores) if self.summed == self.graph else best_set(self.graph, scores)


def best_set(graph: LabelGraph, scores: Tensor) -> Tensor:
    """Equation (1) under all of a graph, for an exported program. Scores have shape (n_labels, n_rows)."""
    circuit = TensorCircuit(circuit_for_maxima(graph))
    return circuit.to(scores.device).best_set(scores)


class TensorLayer(Structure):
    """The nodes of one height."""

    #: Each term's node, counted from the layer's first.
    owners: Tensor

    def __init__(self, circuit: Circuit, layer: Layer) -> None:
        super().__init__()
        self.start = layer.runs[0].nodes.start
        self.stop = layer.runs[-1].nodes.stop
        self.factors = Segments.of_matrix(layer.factors)
        arities = circuit.arities[self.start - circuit.n_labels : self.stop - circuit.n_labels]
        self.keep("owners", np.repeat(np.arange(len(arities)), arities))

    def softmax(self, terms: Tensor) -> tuple[Tensor, Tensor]:
        """Return each node's log-sum-exp, and each term's share of it."""
        peaks = self.max(terms.detach())
        weights = (terms - self.to_terms(peaks)).exp_()
        totals = sum_by(self.owners, weights, self.stop - self.start)
        return peaks + totals.log(), weights / self.to_terms(totals)

    def max(self, terms: Tensor) -> Tensor:
        """Return each node's largest term."""
        return max_by(self.owners, terms, self.stop - self.start)

    def first(self, marked: Tensor) -> Tensor:
        """Keep the first of each node's marked terms."""
        # In floats, since Apple's GPUs take no extreme of 64-bit integers in most versions of PyTorch.
        earliness = -torch.arange(len(self.owners), dtype=torch.float32, device=marked.device)[:, None]
        return earliness == self.to_terms(self.max(earliness.where(marked, -torch.inf)))

    def to_terms(self, of_nodes: Tensor) -> Tensor:
        """Give each term its node's value."""
        return of_nodes.index_select(0, self.owners)


class TensorCircuit(nn.Module):
    """A graph's legal sets. Methods take scores of shape (n_labels, n_rows).

    `allowed` marks, layer by layer, the terms that may be chosen. It must leave each node one.
    """

    def __init__(self, circuit: Circuit) -> None:
        super().__init__()
        self.n_labels = circuit.n_labels
        self.n_values = circuit.n_values
        self.layers: Any = nn.ModuleList(TensorLayer(circuit, layer) for layer in circuit.layers)

    def log_partition(self, scores: Tensor, allowed: list[Tensor] | None = None) -> Tensor:
        """Return log Z. Its gradient is one pass down, and nothing of the pass up is recorded for it.

        `torch.func` records its gradients anyway, so it is given the plain pass up, which it can batch too.
        """
        if is_transformed() or not (scores.requires_grad and torch.is_grad_enabled()):
            return self._upward(scores, allowed)[0]
        return _LogPartition.apply(scores, self, allowed)

    def sum_product(self, scores: Tensor, allowed: list[Tensor] | None = None) -> tuple[Tensor, Tensor]:
        """Return log Z and the marginals."""
        log_Z, shares = self._upward(scores, allowed)
        return log_Z, self._downward(shares)

    def best_terms(self, scores: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return the largest y·s of a legal set, and mark the terms that attain their node's maximum."""
        values = self._with_nodes(scores)
        best = []
        for layer in self.layers:
            terms = layer.factors.sum(values)
            peaks = layer.max(terms)
            values[layer.start : layer.stop] = peaks
            best.append(terms == layer.to_terms(peaks))
        return values[-1], best

    def best_set(self, scores: Tensor) -> Tensor:
        """Return 0 and 1 for a legal set with the largest y·s: equation (1)."""
        _, best = self.best_terms(scores)
        return self._downward([layer.first(best[k]).to(scores.dtype) for k, layer in enumerate(self.layers)])

    def _upward(self, scores: Tensor, allowed: list[Tensor] | None) -> tuple[Tensor, list[Tensor]]:
        values = self._with_nodes(scores)
        shares = []
        for height, layer in enumerate(self.layers):
            terms = layer.factors.sum(values)
            nodes, own_shares = layer.softmax(terms if allowed is None else terms.where(allowed[height], -torch.inf))
            values[layer.start : layer.stop] = nodes
            shares.append(own_shares)
        return nodes[-1], shares

    def _downward(self, shares: list[Tensor]) -> Tensor:
        inflows = shares[0].new_zeros((self.n_values, shares[0].shape[1]))
        inflows[-1] = 1
        for height in reversed(range(len(shares))):
            layer = self.layers[height]
            flows = shares[height] * layer.to_terms(inflows[layer.start : layer.stop])
            add_to(inflows, layer.factors.members, flows.index_select(0, layer.factors.owners))
        return inflows[: self.n_labels]

    def _with_nodes(self, scores: Tensor) -> Tensor:
        return torch.cat([scores, scores.new_zeros((self.n_values - self.n_labels, scores.shape[1]))])


class _LogPartition(torch.autograd.Function):
    """log Z, whose gradient is the marginals."""

    @staticmethod
    def forward(context: Any, scores: Tensor, circuit: TensorCircuit, allowed: list[Tensor] | None) -> Tensor:
        log_Z, marginals = circuit.sum_product(scores, allowed)
        context.save_for_backward(scores, marginals)
        context.circuit = circuit
        context.allowed = allowed
        return log_Z.clone()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        scores, marginals = context.saved_tensors
        if torch.is_grad_enabled():  # a second derivative is wanted, so the passes must be recorded after all
            _, marginals = context.circuit.sum_product(scores, context.allowed)
        return gradient * marginals, None, None
