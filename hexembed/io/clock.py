"""When the command that is running started, so that its time limit counts from then."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

#: By `time.perf_counter`, or None outside a command.
command_started: ContextVar[float | None] = ContextVar("command_started", default=None)


@contextmanager
def timed_as_command() -> Iterator[None]:
    """Start that clock, in this thread and until the block ends."""
    token = command_started.set(time.perf_counter())
    try:
        yield
    finally:
        command_started.reset(token)
