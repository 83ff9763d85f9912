"""The first step: walk from strong regularization to weak while the held-out loss falls."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

MAX_STEPS = 14
#: A step must also gain this much, or rows that are easy to tell apart would drive λ towards 0.
LEAST_GAIN = 1e-3
#: A step that was hard to solve, as the final solve would be, must gain this share. A rise by as much is a clear loss.
CLEAR_GAIN = 0.05
#: The path levels off at a step that gains less than this share of the clear gain before it.
_LEVEL = 0.2

Found = TypeVar("Found")


@dataclass(frozen=True)
class Step(Generic[Found]):
    """A λ, its held-out loss, and what was learnt with it."""

    regularization: float
    loss: float
    found: Found
    is_hard: bool = False


#: Learns with a λ, starting from what the step before has found if there is one.
Attempt: TypeAlias = Callable[[float, Found | None], Step[Found]]


@dataclass(frozen=True)
class Path:
    """The λ of each step, and when they end. The defaults suit a likelihood, which is smooth in λ."""

    first: float
    factor: float = 4
    #: The share of the loss that a step must gain, since a weaker λ takes longer to solve.
    gain: float = 0.005
    #: The path ends after this many steps that do not.
    patience: int = 1
    #: Whether so many rows are held out that it may also end at one clear loss, or where a hard step levels off.
    is_sure: bool = False
    #: It does not end within this many steps.
    blind_steps: int = 0

    def walk(self, attempt: Attempt[Found], must_stop: Callable[[], bool]) -> tuple[Step[Found], list[float]]:
        """Return the best step, and the loss of each."""
        best = step = attempt(self.first, None)
        losses = [best.loss]
        has_gained = False
        idle_steps = 0
        for number in range(1, self.blind_steps + MAX_STEPS):
            is_past = idle_steps == self.patience or (self.is_sure and _is_clearly_past(step, best, losses))
            if is_past or best.loss <= LEAST_GAIN or must_stop():
                break
            step = attempt(self.first / self.factor**number, step.found)
            can_see = number > self.blind_steps
            # Under a λ that is far too strong, the loss starts out on a plateau.
            is_on_plateau = not has_gained and step.loss <= max(best.loss, losses[-1])
            if self._gains(step.loss, best.loss, is_hard=step.is_hard):
                best = step
                has_gained = can_see
                idle_steps = 0
            elif can_see and not is_on_plateau:
                idle_steps += 1
            losses.append(step.loss)
        return best, losses

    def settle(self, given: float | None, attempt: Attempt[Found], must_stop: Callable[[], bool]) -> Step[Found]:
        """Return the step at a given λ, or else at the best one, to within half a step.

        It is learnt afresh, so that a λ which was chosen gives the very same model when it is given.
        """
        if given is not None:
            return attempt(given, None)
        best, losses = self.walk(attempt, must_stop)
        if must_stop():
            return best
        afresh = attempt(best.regularization * self.factor ** self._half_step(best.loss, losses), None)
        return best if must_stop() else afresh

    def _half_step(self, least: float, losses: list[float]) -> float:
        """½ for a stronger λ, −½ for a weaker one, or 0: by the parabola through the best loss and those beside it."""
        place = losses.index(least)
        if not 0 < place < len(losses) - 1:
            return 0
        before, after = losses[place - 1], losses[place + 1]
        if not self._gains(least, (3 * before + 6 * least - after) / 8):
            return 1 / 2
        return -1 / 2 if self._gains((3 * after + 6 * least - before) / 8, least) else 0

    def _gains(self, loss: float, before: float, *, is_hard: bool = False) -> bool:
        return loss < (1 - (CLEAR_GAIN if is_hard else self.gain)) * before - LEAST_GAIN


def _is_clearly_past(step: Step[Found], best: Step[Found], losses: list[float]) -> bool:
    """Whether the last step lost clearly, or was hard and gained little beside a clear gain before it."""
    if step.loss > (1 + CLEAR_GAIN) * best.loss:
        return True
    if not step.is_hard or len(losses) < 3:
        return False
    first, second, third = losses[-3:]
    before, now = 1 - second / first, 1 - third / second
    return before > CLEAR_GAIN and now < min(CLEAR_GAIN, _LEVEL * before)
