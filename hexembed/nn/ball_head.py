"""The paper's balls as the last layer of a network. They obey the graph whatever their parameters are."""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn

from hexembed.nn.crf_head import best_set
from hexembed.nn.head import Head, in_full_precision, start_linear, widened
from hexembed.nn.rules import Coherence, Structure, add_to, capped, levels_of, max_by
from hexmodel.arrays import Floats, as_count
from hexmodel.balls.model import ScoreModel
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.rules import Rules

RANK = 128
#: The temperature's logarithm is this multiple of its parameter, so that it keeps up with the other parameters.
_PACE = 3.0
#: The size of a top-level ball in logits, and the factor by which each level below it starts smaller.
_SIZE = 16.0
_SHRINKAGE = 0.5
#: A step of the optimiser moves no ball less than it moves one of this size.
_LEAST_UNIT = 2.0
#: In multiples of a ball's size: its first radius, and how far it starts from its parents if it has rivals or none.
_RADIUS = 0.7
_APART = 1.0
_TOGETHER = 0.3
#: Each rule holds with this share of the largest length to spare, which is far more than rounding takes in float64.
_SLACK = 1e-5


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
            return (radii - _distances(mu, centers)) / self.temperature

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

    def _legal_set(self, scores: Tensor) -> Tensor:
        if self.graph.clauses:
            return best_set(self.graph, scores)
        # Only rounding can make the balls break a rule. Two rivals then share 1, and both are dropped.
        return self.coherence(self._guess(scores)) > 0.5


def _as_array(values: Tensor) -> Floats:
    return values.detach().cpu().double().numpy()


class Group(Structure):
    """A large exclusive group, whose distances are one matrix product."""

    labels: Tensor

    def __init__(self, labels: np.ndarray) -> None:
        super().__init__()
        self.keep("labels", labels)


class Balls(Structure):
    """Centres and radii, made feasible by a differentiable `repair`.

    A centre is the mean of its parents' plus an offset, so that a ball takes its descendants along. Two rivals that
    overlap each give up half of the overlap, and then each child shrinks to fit its parents, from the top down.
    Shrinking a ball harms only its children, so one pass is enough. A radius may end below 0, and the ball empty.
    """

    depths: Tensor
    n_parents: Tensor
    first: Tensor
    second: Tensor

    def __init__(self, rules: Rules, rank: int) -> None:
        super().__init__()
        self.levels = levels_of(rules)
        self.groups = nn.ModuleList(Group(labels) for labels in rules.rivals.groups)
        self.keep("depths", rules.depths)
        self.keep("n_parents", np.bincount(rules.implications[:, 0], minlength=rules.n_labels))
        self.keep("first", rules.rivals.pairs[:, 0])
        self.keep("second", rules.rivals.pairs[:, 1])
        self.offsets = nn.Parameter(torch.empty(rules.n_labels, rank))
        self.radii = nn.Parameter(torch.empty(rules.n_labels))
        self.reset_parameters()

    def reset_parameters(self, generator: torch.Generator | None = None) -> None:
        """Give each ball the size of its level, and a random direction from its parents."""
        self.follow(self.radii.device)
        sizes = _SIZE * _SHRINKAGE ** self.depths.float()
        sizes = sizes / sizes.clamp(min=_LEAST_UNIT)
        lengths = torch.full_like(sizes, _TOGETHER)
        for rivals in self.first, self.second, *(group.labels for group in self.groups):
            lengths.index_fill_(0, rivals, _APART)
        directions = nn.functional.normalize(torch.empty_like(self.offsets).normal_(generator=generator))
        _start_at(self.offsets, (sizes * lengths)[:, None] * directions)
        _start_at(self.radii, _RADIUS * sizes)

    def forward(self, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """Return the centres, and radii with which each child is inside its parents and rivals are apart."""
        self.follow(self.radii.device)
        units = (_SIZE * _SHRINKAGE ** self.depths.to(dtype)).clamp(min=_LEAST_UNIT)
        centers = units[:, None] * self.offsets.to(dtype)
        radii = units * self.radii.to(dtype)
        for level in self.levels:
            shares = centers.index_select(0, level.parent) / self.n_parents[level.child, None]
            centers = add_to(centers, level.child, shares)
        slack = _SLACK * (1 + radii.abs().max() + centers.norm(dim=1).max()).detach()
        if len(self.first) or len(self.groups):
            radii = radii - (self._overlaps(centers, radii) + slack).relu() / 2
        return centers, self._nested(centers, radii, slack)

    def _overlaps(self, centers: Tensor, radii: Tensor) -> Tensor:
        """Each ball's largest r_i + r_j − ‖ν_i − ν_j‖ with a rival."""
        apart = (centers.index_select(0, self.first) - centers.index_select(0, self.second)).norm(dim=1)
        owners = [self.first, self.second]
        overlaps = 2 * [radii[self.first] + radii[self.second] - apart]
        for group in self.groups:
            own = centers.index_select(0, group.labels)
            is_itself = group.labels == group.labels[:, None]
            reach = (radii[group.labels] - _distances(own, own)).masked_fill(is_itself, -torch.inf)
            owners.append(group.labels)
            overlaps.append(radii[group.labels] + reach.amax(1))
        return max_by(torch.cat(owners), torch.cat(overlaps), len(radii))

    def _nested(self, centers: Tensor, radii: Tensor, slack: Tensor) -> Tensor:
        if not len(self.levels):
            return radii
        child = torch.cat([level.child for level in self.levels])
        parent = torch.cat([level.parent for level in self.levels])
        apart = (centers.index_select(0, child) - centers.index_select(0, parent)).norm(dim=1) + slack
        for level, own in zip(self.levels, apart.split([len(level.child) for level in self.levels]), strict=True):
            radii = capped(radii, level.child, radii[level.parent] - own)
        return radii


def _distances(points: Tensor, centers: Tensor) -> Tensor:
    """Return ‖μ − ν‖ for each point and centre, by one matrix product. Its gradient is finite also at 0."""
    squares = points.square().sum(-1, keepdim=True) + centers.square().sum(-1) - points @ (2 * centers.T)
    return squares.clamp(min=torch.finfo(squares.dtype).eps ** 2).sqrt()


def _start_at(parameter: Tensor, values: Tensor) -> None:
    """Set a parameter, unless `nn.init` would leave it alone. That is how transformers guards what it has loaded."""
    nn.init.constant_(parameter, torch.nan)
    with torch.no_grad():
        parameter.copy_(values.to(parameter).where(parameter.isnan(), parameter))
