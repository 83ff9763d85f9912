"""The recipe of a network's training, the noise that it adds to the rows, and its choice on held-out rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from hexembed.estimators.inputs.rows import Rows, numbered
from hexmodel.arrays import Floats, Ints, Matrix
from hexmodel.solution import Status
from hexmodel.targets import Signs

#: (layers, noise, dropout), from clean data to data that a network would learn by heart. The second is tried first.
STRENGTHS = ((2, 0.15, 0.05), (2, 0.3, 0.15), (3, 0.6, 0.6), (3, 1.5, 0.6), (3, 2.5, 0.6))
_WIDTH = 512
#: So many rows get so many epochs at most, and sixteen times the rows get half as many.
_USUAL_ROWS = 2000
_USUAL_EPOCHS = 70
#: Wide features have weights enough to fit any rows in far fewer epochs.
_SHARE_IF_WIDE = 0.2
#: However few the rows, the longest training passes this many.
_FEWEST_ROWS_PASSED = 10_000
_MOST_EPOCHS = 400
#: Variation is tried if a set of labels has this many rows on average.
_ROWS_A_SET = 3
#: It slows learning, so a short trial undervalues it. It is taken unless it raises 1 − AU(PRC) by this share.
_ALLOWANCE = 0.05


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


class NoisyRows:
    """Scaled rows in float32, with a recipe's noise and variation.

    Gaussian noise has no direction. Variation has those in which rows with the same labels differ, so a label with
    few rows borrows the spread of all the others.
    """

    def __init__(self, X: Matrix, signs: Signs, recipe: Recipe, rng: np.random.Generator) -> None:
        self._X = X.astype(np.float32)
        self._noise = recipe.noise
        self._rng = rng
        self._variations = None
        if recipe.variation and not sparse.issparse(X):
            self._variations = (recipe.variation * _deviations(X, signs)).astype(np.float32)

    def __getitem__(self, rows: Ints) -> Matrix:
        rng = self._rng
        X = self._X[rows]
        if sparse.issparse(X):
            X.data *= 1 + self._noise * rng.standard_normal(X.nnz, np.float32)
            return X
        X += self._noise * rng.standard_normal(X.shape, np.float32)
        if self._variations is not None:
            others = rng.integers(len(self._variations), size=len(rows))
            X += self._variations[others] * rng.choice(np.array([-1, 1], np.float32), (len(rows), 1))
        return X


def label_sets(signs: Signs) -> Ints:
    """Return a number for each row, shared by those with the same targets."""
    return numbered(row.tobytes() for row in signs)


def _deviations(X: Floats, signs: Signs) -> Floats:
    """Each row less the mean of those with its targets."""
    sets = label_sets(signs)
    members = sparse.csr_array((np.ones(len(X)), (sets, np.arange(len(X)))))
    return X - (members @ X / np.bincount(sets)[:, None])[sets]


@dataclass(frozen=True)
class Candidates:
    """The recipes that the user's `fixed` settings leave open."""

    fixed: dict[str, Any]
    longest: int
    can_vary: bool

    @classmethod
    def for_rows(cls, rows: Rows, fixed: dict[str, Any], *, is_wide: bool) -> Self:
        """Suit the epochs to the number of rows."""
        epochs = _USUAL_EPOCHS * (_USUAL_ROWS / len(rows)) ** 0.25 * (_SHARE_IF_WIDE if is_wide else 1)
        longest = round(np.clip(max(epochs, _FEWEST_ROWS_PASSED / len(rows)), 2, _MOST_EPOCHS))
        return cls(fixed, longest, not is_wide and len(rows) >= _ROWS_A_SET * (label_sets(rows.signs).max() + 1))

    @property
    def usual(self) -> Recipe:
        """The recipe where nothing can be tried."""
        return self._changed(self._at(*STRENGTHS[1]), epochs=self.longest)

    def search(self, judge: Callable[[Recipe], float | None]) -> tuple[Recipe, tuple[Trial, ...]]:
        """Walk along `STRENGTHS` at half the epochs while that helps. Then try variation, and fewer epochs.

        If fewer are worse, the networks are still gaining, and get the `longest` training. That is too dear to try.
        `judge` gives a recipe's AU(PRC), or None if there is no time for it. Return the choice, and the trials.
        """
        found: dict[Recipe, float] = {}

        def walk(best: Recipe, steps: Iterable[Recipe], allowance: float = 0.0) -> Recipe:
            for step in (step for step in steps if step != best):
                for recipe in best, step:
                    if recipe not in found and (value := judge(recipe)) is not None:
                        found[recipe] = value
                if step not in found or best not in found or 1 - found[step] >= (1 + allowance) * (1 - found[best]):
                    break
                best = step
            return best

        weaker, start, *stronger = (self._at(*strength) for strength in STRENGTHS)
        best = walk(start, stronger)
        if self.can_vary:
            best = walk(best, [self._changed(best, variation=1.0)], _ALLOWANCE)
        if best == start:
            best = walk(best, [weaker])
        best = walk(best, [self._changed(best, epochs=max(1, best.epochs // 2))])
        if best.epochs == start.epochs:
            best = self._changed(best, epochs=self.longest)
        return best, tuple(Trial(*trial) for trial in found.items())

    def _at(self, n_layers: int, noise: float, dropout: float) -> Recipe:
        return self._changed(Recipe((_WIDTH,) * n_layers, noise, dropout, 0.0, self.longest // 2))

    def _changed(self, recipe: Recipe, **changes: Any) -> Recipe:
        return replace(recipe, **(changes | self.fixed))
