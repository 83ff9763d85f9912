"""When to stop minimising, so that a solve with a time limit still ends with a model and a bound, and on time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

#: Finishing, by an assessment and an eigenvalue test, is taken to cost this many assessments.
_FINISH = 2
#: At most this share of the limit is set aside for it, and it may run over by the second share.
_MOST_RESERVE = 0.5
_GRACE = 0.1
#: Until one has been timed, an assessment is taken to cost this many times the setting up of the solve.
_FIRST_ASSESSMENT = 3


class Clock:
    """The time since a solve began, and what its assessments have taken."""

    def __init__(self, limit: float | None) -> None:
        self._started = time.perf_counter()
        self._limit = np.inf if limit is None else limit
        self._assessment = 0.0
        #: The reading of `time.perf_counter` at which even a test that is under way is given up.
        self.deadline = np.inf

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    @property
    def is_up(self) -> bool:
        """Whether only the time to finish is left."""
        return self.seconds + min(_FINISH * self._assessment, _MOST_RESERVE * self._limit) >= self._limit

    @property
    def allows_assessment(self) -> bool:
        return time.perf_counter() + self._assessment < self.deadline

    @property
    def allows_steps(self) -> bool:
        return not self.is_up or self.deadline == np.inf

    def after_setting_up(self, *, is_strict: bool) -> None:
        """Guess the first assessment's time. Only a strict clock, for a large problem, ever goes without a bound."""
        self._assessment = _FIRST_ASSESSMENT * self.seconds
        if is_strict:
            self.deadline = self._started + (1 + _GRACE) * self._limit

    @contextmanager
    def assessing(self) -> Iterator[None]:
        before = self.seconds
        yield
        self._assessment = self.seconds - before
