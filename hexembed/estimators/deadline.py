"""What ends a fit early, which is its time limit or its callback, and the warning that it then gives."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from enum import Enum
from math import inf
from typing import Any, TypeVar

from sklearn import exceptions

from hexembed.io.clock import command_started
from hexmodel.arrays import as_number
from hexmodel.errors import InputError
from hexmodel.solution import NO_CONJUGATE, Status, StoppedShortWarning

Item = TypeVar("Item")

#: A command's fit ends at this share of the limit, since the model is still to be proved and saved.
_COMMAND_SHARE = 0.9

REMEDIES = dict.fromkeys(
    Status, "Scale the features to about unit length (FeatureEncoder does), or raise regularization or tol."
) | {
    Status.MAX_ITER: "Raise max_iter, or scale the features to about unit length (FeatureEncoder does).",
    Status.TIME_LIMIT: "Raise time_limit.",
    Status.STATIONARY: NO_CONJUGATE,
    Status.INTERRUPTED: "Fit again, and let it finish.",
}


class Stage(Enum):
    """The share of a fit's time by which some work must end, so that it cannot starve the work that follows."""

    #: Trying settings, where the final model cannot start from the best trial.
    SEARCH = 0.4
    TRAINING = 0.9
    #: Calibration, and whatever else comes last.
    FIT = 1.0


class Deadline:
    """The one clock of a fit, which every loop asks between its steps. In a command it counts from the start of that.

    Attributes
    ----------
    stopped : Status or None
        Why no further solve may start: TIME_LIMIT, or INTERRUPTED by the callback.
    was_felt : bool
        Whether any work was left undone for want of time.
    """

    def __init__(self, time_limit: float | None = None, callback: Callable[[Any], bool | None] | None = None) -> None:
        if callback is not None and not callable(callback):
            raise InputError(f"callback must be a function of one record of progress; got {callback!r}.")
        self._callback = callback
        self._start = time.perf_counter()
        self._seconds = inf if time_limit is None else as_number(time_limit, "time_limit")
        if (started := command_started.get()) is not None:
            self._seconds = started + _COMMAND_SHARE * self._seconds - self._start
        self.stopped: Status | None = None
        self.was_felt = False

    @property
    def is_limited(self) -> bool:
        return self._seconds < inf

    @property
    def is_interrupted(self) -> bool:
        return self.stopped is Status.INTERRUPTED

    @property
    def elapsed(self) -> float:
        """Seconds since the fit began."""
        return time.perf_counter() - self._start

    def left(self, stage: Stage) -> float:
        """Return the seconds until a stage must end, or 0 once it should have."""
        return max(stage.value * self._seconds - self.elapsed, 0.0)

    def allows(self, stage: Stage, seconds: float = 0.0) -> bool:
        """Whether a stage has time for work that takes so long. If not, that work counts as left undone."""
        if seconds < self.left(stage):
            return True
        self.was_felt = True
        return False

    def during(self, stage: Stage, items: Iterable[Item], *, share: float = 1.0) -> Iterator[Item]:
        """Yield the first item, and each further one if there is as much time left as the one before took.

        The items may use this share of the time that the stage has left.
        """
        reserve = (1 - share) * self.left(stage) if self.is_limited else 0.0
        previous = None
        for item in items:
            now = self.elapsed
            if previous is not None and not self.allows(stage, now - previous + reserve):
                return
            previous = now
            yield item

    def must_stop(self, stage: Stage = Stage.TRAINING, seconds: float = 0.0) -> bool:
        """Whether the solves must end before a step that takes so long. Once they must, that stays so."""
        if self.stopped is None and not self.allows(stage, seconds):
            self.stopped = Status.TIME_LIMIT
        return self.stopped is not None

    def report(self, progress: Any) -> bool:
        """Hand a record of progress to the callback, which may end the fit. Return whether the solves have stopped."""
        if self.stopped is None and self._callback is not None and self._callback(progress):
            self.stopped = Status.INTERRUPTED
        return self.stopped is not None

    def noted_in(self, solution: Any) -> Any:
        """Return a solution whose status is TIME_LIMIT if it is finished itself, but other work was left undone."""
        is_finished = solution.status in (Status.OPTIMAL, Status.STATIONARY)
        return replace(solution, status=Status.TIME_LIMIT) if self.was_felt and is_finished else solution


class FitWarning(StoppedShortWarning, exceptions.ConvergenceWarning):
    """A fit stopped short. A filter for our ConvergenceWarning catches it, and so does one for scikit-learn's."""

    def outcome(self, tol: str) -> str:
        if self.gap <= self.tol:
            return f"Training stopped short ({self.status.value}) in a stage before or after the solve."
        return f"Training stopped short ({self.status.value}), at a gap of {self.gap:.1e} with {tol}."
