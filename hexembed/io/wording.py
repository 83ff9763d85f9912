"""How a reader's messages name an option and quote a value."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

MAX_SHOWN_LENGTH = 80

_as_flags = ContextVar("as_flags", default=False)


def option(name: str) -> str:
    """Name an option as its user writes it: ``label_names=`` in Python, ``--label-names`` on the command line."""
    return f"--{name.replace('_', '-')}" if _as_flags.get() else f"{name}="


@contextmanager
def options_as_flags() -> Iterator[None]:
    """Let `option` speak to a user of the command line, in this thread and until the block ends."""
    token = _as_flags.set(True)
    try:
        yield
    finally:
        _as_flags.reset(token)


def shown(value: str) -> str:
    """Quote a value from a file, cut short if it is long."""
    if len(value) > MAX_SHOWN_LENGTH:
        value = value[: MAX_SHOWN_LENGTH - len("...")] + "..."
    return repr(value)
