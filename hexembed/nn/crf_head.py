"""The conditional random field of equation (2), as the last layer of a network."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from hexembed.nn.circuit import TensorCircuit
from hexembed.nn.head import Head, in_full_precision, is_traced
from hexembed.nn.rules import Coherence
from hexembed.nn.start import start_linear
from hexmodel.arrays import as_count
from hexmodel.crf import circuit_of
from hexmodel.crf.prior import prior_scores
from hexmodel.crf.tractable import part_with_warning
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, broken_rows, rules_of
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
