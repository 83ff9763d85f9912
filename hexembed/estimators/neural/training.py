"""The hidden layers of `NeuralClassifier` in PyTorch, and their training loop. Importing this module loads PyTorch.

Random numbers come from NumPy, whose bits cost a small part of what PyTorch's dropout does on a CPU.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil, inf

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from tqdm import tqdm

from hexembed.estimators.deadline import Deadline, Stage
from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.neural.network import BallOutput, CRFOutput, Dense, Network, Scaling
from hexembed.estimators.neural.search import Epoch, NoisyRows, Recipe
from hexembed.nn.ball_head import RANK, BallHead
from hexembed.nn.crf_head import CRFHead
from hexembed.nn.head import start_linear
from hexmodel.arrays import Matrix
from hexmodel.errors import SolverError
from hexmodel.graph import LabelGraph
from hexmodel.targets import as_indicators

#: A unit is dropped if a random byte is below its share of this.
_BYTE = 256
#: The first weights of a wide feature are about this large.
_WIDE_START = 0.01

_LEARNING_RATE = 3e-3
_BETAS = (0.9, 0.99)
_WEIGHT_DECAY = 0.1
#: The rate rises for this share of the steps, and then falls to 0.
_WARM_UP = 0.1
#: Multiples of the rate. A step in every score of a family adds up in its parent's probability, so those go slowly.
_PACE_OF_SCORES = 0.15
_PACE_OF_BALLS = 3.0
#: An epoch has this many steps, as far as the least and the most rows of a step allow.
_STEPS_AN_EPOCH = 12
_BATCH_RANGE = (16, 256)


class WideLinear(nn.Module):
    """A first layer for sparse rows. A step touches only the weights of the features that its rows have."""

    def __init__(self, n_features: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(n_features, width))
        self.bias = nn.Parameter(torch.empty(width))

    def forward(self, X: Matrix) -> Tensor:
        used, columns = np.unique(X.indices, return_inverse=True)
        compact = sparse.csr_array((X.data, columns, X.indptr), shape=(X.shape[0], len(used))).toarray()
        weights = nn.functional.embedding(torch.from_numpy(used).long(), self.weight, sparse=True)
        return torch.addmm(self.bias, torch.from_numpy(compact), weights)


class Perceptron(nn.Module):
    """Layers of GELU units. `reset_parameters` gives them their first values."""

    def __init__(self, n_features: int, widths: tuple[int, ...], *, is_wide: bool, drops_last: bool) -> None:
        super().__init__()
        first = (WideLinear if is_wide else nn.Linear)(n_features, widths[0])
        self.layers = nn.ModuleList([first, *(nn.Linear(*sizes) for sizes in pairwise(widths))])
        self.n_dropped = len(widths) if drops_last else len(widths) - 1

    def reset_parameters(self, generator: torch.Generator) -> None:
        """Draw the first weights."""
        for layer in self.layers:
            if isinstance(layer, WideLinear):
                nn.init.uniform_(layer.weight, -_WIDE_START, _WIDE_START, generator=generator)
                nn.init.zeros_(layer.bias)
            else:
                start_linear(layer, generator)

    def forward(self, X: Matrix, dropout: float, rng: np.random.Generator) -> Tensor:
        """Return the last layer's activations in training, for scaled rows in float32."""
        values = X if sparse.issparse(X) else torch.from_numpy(X)
        for depth, layer in enumerate(self.layers):
            values = nn.functional.gelu(layer(values))
            if dropout and depth < self.n_dropped:
                values = values * _mask(values, dropout, rng)
        return values

    def exported(self) -> tuple[Dense, ...]:
        """Return the layers in NumPy."""
        return tuple(map(_as_dense, self.layers))


def _as_dense(layer: nn.Module) -> Dense:
    """Return a copy of a linear layer in float64."""
    weights = layer.weight if isinstance(layer, WideLinear) else layer.weight.T
    return Dense(*(np.array(values.detach().numpy(), np.float64, order="C") for values in (weights, layer.bias)))


def _mask(like: Tensor, dropout: float, rng: np.random.Generator) -> Tensor:
    least = min(round(dropout * _BYTE), _BYTE - 1)
    random_bytes = rng.bit_generator.random_raw(like.numel() // 8 + 1).view(np.uint8)[: like.numel()]
    kept = torch.from_numpy((random_bytes >= least).view(np.uint8)).view(like.shape)
    return kept.to(like.dtype).mul_(_BYTE / (_BYTE - least))


@dataclass(frozen=True)
class Member:
    """One trained network."""

    body: Perceptron
    head: CRFHead | BallHead


@dataclass(frozen=True, kw_only=True)
class NetworkTrainer:
    """Trains networks of one shape. `graph` is the head's, and `is_whole` says that it is the classifier's too."""

    graph: LabelGraph
    is_whole: bool
    has_balls: bool
    scaling: Scaling
    #: None leaves it to the CPU.
    mixed_precision: bool | None
    deadline: Deadline
    verbose: bool

    def train(
        self, rows: Rows, recipe: Recipe, seed: int, *, title: str, stage: Stage, like: Member | None = None
    ) -> Member:
        """Train a network by the end of a stage. It keeps the balls of `like`, so the two can be averaged."""
        # Whatever modes the caller is in.
        with torch.inference_mode(False), torch.enable_grad(), torch.autocast("cpu", enabled=False):
            member = self._untrained(rows, recipe.hidden_layer_sizes, torch.Generator("cpu").manual_seed(seed), like)
            self._descend(member, rows, recipe, np.random.default_rng(seed), title, stage)
        return member

    def exported(self, members: list[Member]) -> tuple[Network, CRFOutput | BallOutput]:
        """Return the mean of some networks, as their layers side by side under one head."""
        network = Network(self.scaling, tuple(member.body.exported() for member in members))
        layers = [_as_dense(member.head.linear) for member in members]
        weights = np.vstack([layer.weights for layer in layers]) / len(layers)
        bias = np.mean([layer.bias for layer in layers], axis=0)
        if isinstance(head := members[0].head, BallHead):
            return network, BallOutput(replace(head.score_model(), U=weights, offset=bias), head.temperature.item())
        return network, CRFOutput(Dense(weights, bias), None if self.is_whole else self.graph)

    def _untrained(
        self, rows: Rows, widths: tuple[int, ...], generator: torch.Generator, like: Member | None
    ) -> Member:
        # On the meta device, layers draw nothing from PyTorch's own generator, which other threads use too.
        with torch.device("meta"):
            # Dropout in the last layer would push μ away from every ball in training, and not in prediction.
            body = Perceptron(rows.X.shape[1], widths, is_wide=self.scaling.is_wide, drops_last=not self.has_balls)
            rank = min(RANK, len(self.graph) + 1)
            head = BallHead(self.graph, widths[-1], rank=rank) if self.has_balls else CRFHead(self.graph, widths[-1])
        for module in body, head:
            module.to_empty(device="cpu").float().reset_parameters(generator)
        if isinstance(head, CRFHead):
            head.start_from(as_indicators(rows.signs))
        elif like is not None:
            head.balls = like.head.balls.requires_grad_(False)
            head.log_temperature = like.head.log_temperature.requires_grad_(False)
        return Member(body, head)

    def _descend(
        self, member: Member, rows: Rows, recipe: Recipe, rng: np.random.Generator, title: str, stage: Stage
    ) -> None:
        deadline = self.deadline
        noisy = NoisyRows(self.scaling(rows.X), rows.signs, recipe, rng)
        Y = torch.from_numpy(as_indicators(rows.signs, np.int8))
        weights = torch.from_numpy(rows.weights / rows.weights.max()).float()
        weights /= weights.mean()
        n_batches = ceil(len(rows) / np.clip(len(rows) / _STEPS_AN_EPOCH, *_BATCH_RANGE))
        optimizers = _optimizers(member)
        in_bfloat16 = _has_bfloat16() if self.mixed_precision is None else self.mixed_precision
        seconds = deadline.left(stage)
        heading = f"{title} (noise {recipe.noise:g}, dropout {recipe.dropout:g})"
        with tqdm(total=recipe.epochs, desc=heading, unit="epoch", disable=not self.verbose) as bar:
            for epoch in range(recipe.epochs):
                total = 0.0
                for number, batch in enumerate(np.array_split(rng.permutation(len(rows)), n_batches)):
                    by_steps = (epoch + (number + 0.5) / n_batches) / recipe.epochs
                    # In the second half of its time, the clock hurries a schedule that would not end by itself.
                    by_clock = 1 - 2 * deadline.left(stage) / seconds if 0 < seconds < inf else 0.0
                    if not deadline.allows(stage):
                        return
                    # A cache of the cast weights would last until the outermost autocast ends, and so go stale.
                    with torch.autocast("cpu", torch.bfloat16, enabled=in_bfloat16, cache_enabled=False):
                        scores = member.head(member.body(noisy[batch], recipe.dropout, rng))
                    loss = member.head.loss(scores, Y[batch], reduction="none") @ weights[batch]
                    _step(optimizers, loss / len(batch), max(by_steps, by_clock))
                    total += loss.item()
                if not np.isfinite(total):
                    raise SolverError("Training diverged. Lower the noise, or pass mixed_precision=False.")
                bar.set_postfix_str(f"loss {total / len(rows):.4g}", refresh=False)
                bar.update()
                if deadline.report(Epoch(title, epoch + 1, recipe, total / len(rows), deadline.elapsed)):
                    return


def _optimizers(member: Member) -> list[torch.optim.Optimizer]:
    """AdamW, which decays the layers' weights alone, and for a wide first layer its sparse form."""
    head = member.head
    layers = member.body.layers
    has_balls = isinstance(head, BallHead)
    groups = [
        ([layer.weight for layer in layers if not isinstance(layer, WideLinear)], 1.0, _WEIGHT_DECAY),
        ([layer.bias for layer in (*layers, head.linear)], 1.0, 0.0),
        ([head.linear.weight], 1.0 if has_balls or not head.graph.implies else _PACE_OF_SCORES, _WEIGHT_DECAY),
        ([*head.balls.parameters(), head.log_temperature] if has_balls else [], _PACE_OF_BALLS, 0.0),
    ]
    settings = [{"params": params, "pace": pace, "weight_decay": decay} for params, pace, decay in groups if params]
    optimizers = [torch.optim.AdamW(settings, betas=_BETAS, fused=True)]
    if isinstance(layers[0], WideLinear):
        optimizers.append(torch.optim.SparseAdam([{"params": [layers[0].weight], "pace": 1.0}], betas=_BETAS))
    return optimizers


def _step(optimizers: list[torch.optim.Optimizer], loss: torch.Tensor, share_done: float) -> None:
    rate = _LEARNING_RATE * min(share_done / _WARM_UP, (1 - share_done) / (1 - _WARM_UP))
    loss.backward()
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            group["lr"] = rate * group["pace"]
        optimizer.step()
        optimizer.zero_grad()


def _has_bfloat16() -> bool:
    """Whether the CPU multiplies in bfloat16, which is otherwise far slower. PyTorch has no public name for this."""
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())
