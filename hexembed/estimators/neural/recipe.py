"""The settings of one network's training, the record of a fit, and its progress."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from tqdm import tqdm

from hexmodel.solution import Status


@dataclass(frozen=True)
class Recipe:
    """A network's layers, and how hard it is kept from learning its rows by heart."""

    hidden_layer_sizes: tuple[int, ...]
    noise: float
    dropout: float
    variation: float
    epochs: int

    def __str__(self) -> str:
        layers = " + ".join(map(str, self.hidden_layer_sizes))
        variation = f", variation {self.variation:g}" if self.variation else ""
        return f"{layers} units, noise {self.noise:g}, dropout {self.dropout:g}{variation}, {self.epochs:,} epochs"


@dataclass(frozen=True)
class Trial:
    """A recipe, and the AU(PRC) of its network on the held-out rows."""

    recipe: Recipe
    average_precision: float


@dataclass(frozen=True)
class Training:
    """How a model came about. It holds no bound, since the problem is not convex."""

    recipe: Recipe
    trials: tuple[Trial, ...]
    #: TIME_LIMIT or INTERRUPTED if some training was left out.
    stopped: Status | None


@dataclass(frozen=True)
class Epoch:
    """What a callback is given after each pass over the rows. `loss` is their mean, under noise and dropout."""

    stage: str
    epoch: int
    recipe: Recipe
    loss: float
    seconds: float


@dataclass(kw_only=True)
class Watch:
    """Reports the epochs of a fit, and notes whether the callback has ended it."""

    callback: Callable[[Epoch], bool | None] | None
    verbose: bool
    is_interrupted: bool = field(default=False, init=False)
    _started: float = field(default_factory=time.perf_counter, init=False)

    def bar(self, stage: str, recipe: Recipe) -> tqdm:
        """Return the progress bar of one network."""
        title = f"{stage} (noise {recipe.noise:g}, dropout {recipe.dropout:g})"
        return tqdm(total=recipe.epochs, desc=title, unit="epoch", disable=not self.verbose)

    def report(self, stage: str, epoch: int, recipe: Recipe, loss: float) -> None:
        """Hand an epoch to the callback, which may end the fit."""
        seconds = time.perf_counter() - self._started
        if self.callback is not None and self.callback(Epoch(stage, epoch, recipe, loss, seconds)):
            self.is_interrupted = True
