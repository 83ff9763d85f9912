"""The time that a fit has left, and the stages that share it."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any, TypeVar

from hexembed.io.clock import command_started
from hexmodel.arrays import as_number
from hexmodel.solution import Status

Item = TypeVar("Item")

#: The share of its time that a fit gives to training. The rest is for calibration.
TRAINING_SHARE = 0.9
#: The share of a command's time that is kept for proving and saving the model.
_SAVING_SHARE = 0.1


@dataclass
class Deadline:
    """When a fit, or a stage of it, should end, by `time.perf_counter`."""

    end: float = inf
    #: The deadline that this is a part of.
    whole: "Deadline | None" = None
    #: Whether some work was left undone for its sake.
    was_felt: bool = field(default=False, init=False)

    @classmethod
    def after(cls, time_limit: float | None) -> "Deadline":
        """Start the clock of a fit. In a command it has been running from the start, and leaves time to save."""
        if time_limit is None:
            return cls()
        seconds = as_number(time_limit, "time_limit")
        if (started := command_started.get()) is None:
            return cls(time.perf_counter() + seconds)
        return cls(started + (1 - _SAVING_SHARE) * seconds)

    @property
    def left(self) -> float:
        """Seconds, or 0 once it has passed."""
        return max(self.end - time.perf_counter(), 0.0)

    def part(self, share: float) -> "Deadline":
        """Return the deadline of a stage that may take this share of the time that is left."""
        return Deadline(time.perf_counter() + share * self.left, self)

    def allows(self, seconds: float) -> bool:
        """Whether there is time for work that takes so long. If not, that work counts as left undone."""
        if seconds < self.left:
            return True
        self.feel()
        return False

    def feel(self) -> None:
        """Note that work was left undone."""
        self.was_felt = True
        if self.whole is not None:
            self.whole.feel()

    def noted_in(self, solution: Any) -> Any:
        """Return a solution whose status does not say that all went to its end, if some other stage did not."""
        is_finished = solution.status in (Status.OPTIMAL, Status.STATIONARY)
        return replace(solution, status=Status.TIME_LIMIT) if self.was_felt and is_finished else solution

    def pace(self) -> Callable[[], bool]:
        """Return a function to call after each step of a loop. It says whether one more like the last fits."""
        latest = time.perf_counter()

        def has_time() -> bool:
            nonlocal latest
            previous, latest = latest, time.perf_counter()
            return self.allows(latest - previous)

        return has_time

    def during(self, items: Iterable[Item]) -> Iterator[Item]:
        """Yield the first item, and the others while there is time to work on them."""
        has_time = self.pace()
        for k, item in enumerate(items):
            if k and not has_time():
                return
            yield item
