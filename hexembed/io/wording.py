"""How a reader's messages name an option and quote a value."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

MAX_SHOWN_LENGTH = 80

_as_flags = ContextVar("as_flags", default=False)


def option(name: str) -> str:
    """Name an option as its user writes it: ``label_names=`` in Python, ``--label-names`` on the command line."""
    return f"--{name.replace('_', '-')}" if _as_flags.get() else f"{name}="


def setting(name: str, value: str | bool | list[str]) -> str:
    """Name an option with its value: ``header=False`` in Python, ``--no-header`` on the command line."""
    if not _as_flags.get():
        return f"{name}={value!r}"
    if isinstance(value, bool):
        return "--keep-root" if name == "root" else option(name if value else f"no_{name}")
    if isinstance(value, list):  # One line of CSV.
        value = ",".join('"' + item.replace('"', '""') + '"' if {",", '"'} & set(item) else item for item in value)
    return f"{option(name)} {shlex.quote(value)}"


def settings(values: Mapping[str, Any]) -> str:
    """Name several options with their values."""
    return (" " if _as_flags.get() else ", ").join(setting(name, value) for name, value in values.items())


@contextmanager
def options_as_flags() -> Iterator[None]:
    """Let `option` speak to a user of the command line, in this thread and until the block ends."""
    token = _as_flags.set(True)
    try:
        yield
    finally:
        _as_flags.reset(token)


def shown(value: str, length: int = MAX_SHOWN_LENGTH) -> str:
    """Quote a value from a file, cut short if it is long."""
    if len(value) > length:
        value = value[: length - len("...")] + "..."
    return repr(value)
