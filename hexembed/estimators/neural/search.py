"""Choose a recipe on held-out rows, with a few short trainings."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.neural.noise import label_sets
from hexembed.estimators.neural.recipe import Recipe, Trial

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
