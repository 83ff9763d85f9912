"""The paper's balls as the last layer of a network."""

from copy import deepcopy

import torch
from torch import Tensor, nn

from hexembed.nn.balls import Balls, distances
from hexembed.nn.head import Head, in_full_precision, widened
from hexembed.nn.rules import Coherence
from hexembed.nn.start import start_linear
from hexmodel.arrays import Floats, as_count
from hexmodel.balls.model import ScoreModel
from hexmodel.graph import LabelGraph, rules_of

RANK = 128
#: The temperature's logarithm is this multiple of its parameter, so that it keeps up with the other parameters.
_PACE = 3.0


class BallHead(Head):
    """A linear embedding μ, and a ball for each label: a child's inside its parent's, and rivals' apart.

    The balls obey the graph whatever the parameters are, and so after every step of any optimiser. The scores are the
    logits (r_k − ‖μ − ν_k‖) / τ, with one learnt temperature τ. `loss` is their logistic loss, summed over the known
    labels. `predict` thresholds them at 0, and decodes only a row that then breaks a clause. `marginals` is their
    logistic function, which docs/theory.md proves coherent; it takes no account of clauses.

    Parameters
    ----------
    graph : LabelGraph
    in_features : int
        The width of the encoder's output.
    rank : int, default 128
        The dimension of the embedding.

    Examples
    --------
    >>> from hexembed import verify
    >>> graph = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])
    >>> bool(verify(BallHead(graph, 8).score_model(), graph))
    True
    """

    _PER_LABEL = ("balls.offsets", "balls.radii")

    def __init__(self, graph: LabelGraph, in_features: int, *, rank: int = RANK) -> None:
        super().__init__(graph)
        self.in_features = as_count(in_features, "in_features")
        self.rank = as_count(rank, "rank")
        self.linear = nn.Linear(in_features, rank)
        self.balls = Balls(rules_of(graph).sparsest, rank)
        self.log_temperature = nn.Parameter(torch.zeros(()))
        self.coherence = Coherence(rules_of(graph), in_groups=True)

    def reset_parameters(self, generator: torch.Generator | None = None) -> None:
        """Start again as a new head does. One that was built on the meta device, and not loaded, needs this."""
        start_linear(self.linear, generator)
        self.balls.reset_parameters(generator)
        nn.init.zeros_(self.log_temperature)

    @property
    def temperature(self) -> Tensor:
        """τ."""
        return (_PACE * widened(self.log_temperature)).exp()

    def forward(self, features: Tensor) -> Tensor:
        """Return the logits, with shape (..., n_labels), in float32 at least."""
        mu = widened(self.linear(features))
        with in_full_precision(mu):
            centers, radii = self.balls(mu.dtype)
            return (radii - distances(mu, centers)) / self.temperature

    def score_model(self) -> ScoreModel:
        """Return the balls in float64, as a model of the encoder's output. `verify` proves it."""
        with torch.no_grad():
            centers, radii = map(_as_array, deepcopy(self.balls).cpu()(torch.float64))
        weight, bias = _as_array(self.linear.weight), _as_array(self.linear.bias)
        return ScoreModel(weight.T, centers, radii * abs(radii), offset=bias)

    def extra_repr(self) -> str:
        return f"{self.graph!r}, in_features={self.in_features}, rank={self.rank}"

    def _losses(self, scores: Tensor, signs: Tensor, has_unknown: bool) -> Tensor:
        return (nn.functional.softplus(-signs * scores) * signs.abs()).sum(0)

    def _marginals(self, scores: Tensor) -> Tensor:
        return self.coherence(scores.sigmoid())

    def _guess(self, scores: Tensor) -> Tensor:
        return (scores > 0).to(scores.dtype)


def _as_array(values: Tensor) -> Floats:
    return values.detach().cpu().double().numpy()
