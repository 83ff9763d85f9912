"""The hidden layers of `NeuralClassifier`, with the dropout of their training.

Random numbers come from NumPy, whose bits cost a small part of what PyTorch's dropout does on a CPU.
"""

from itertools import pairwise

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from hexembed.estimators.neural.network import Dense
from hexembed.nn.head import start_linear
from hexmodel.arrays import Matrix

#: A unit is dropped if a random byte is below its share of this.
_BYTE = 256
#: The first weights of a wide feature are about this large.
_WIDE_START = 0.01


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
        return tuple(map(as_dense, self.layers))


def as_dense(layer: nn.Module) -> Dense:
    """Return a copy of a linear layer in float64."""
    weights = layer.weight if isinstance(layer, WideLinear) else layer.weight.T
    return Dense(*(np.array(values.detach().numpy(), np.float64, order="C") for values in (weights, layer.bias)))


def _mask(like: Tensor, dropout: float, rng: np.random.Generator) -> Tensor:
    least = min(round(dropout * _BYTE), _BYTE - 1)
    random_bytes = rng.bit_generator.random_raw(like.numel() // 8 + 1).view(np.uint8)[: like.numel()]
    kept = torch.from_numpy((random_bytes >= least).view(np.uint8)).view(like.shape)
    return kept.to(like.dtype).mul_(_BYTE / (_BYTE - least))
