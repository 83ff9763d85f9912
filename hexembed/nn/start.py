"""First values of parameters. A generator of None is PyTorch's own, which all the threads of a process share."""

import torch
from torch import Tensor, nn


def start_linear(layer: nn.Linear, generator: torch.Generator | None) -> None:
    """Draw what `nn.Linear` draws, which takes no generator."""
    bound = layer.in_features**-0.5
    for parameter in layer.parameters():
        nn.init.uniform_(parameter, -bound, bound, generator=generator)


def start_at(parameter: Tensor, values: Tensor) -> None:
    """Set a parameter, unless `nn.init` would leave it alone. That is how transformers guards what it has loaded."""
    nn.init.constant_(parameter, torch.nan)
    with torch.no_grad():
        parameter.copy_(values.to(parameter).where(parameter.isnan(), parameter))
