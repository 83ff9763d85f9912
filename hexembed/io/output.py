"""Check before the work that a file can be written, and is not one of the inputs."""

import os
import sys

from hexembed.io.source import STANDARD_INPUT
from hexmodel.errors import InputError
from hexmodel.files import FilePath, as_path, try_replacing
from hexmodel.text import placed


def check_writable(path: FilePath, *inputs: FilePath | None) -> None:
    """Refuse a path that `replacing` could not write, or that is one of the `inputs`. Nothing is changed."""
    for source in filter(None, inputs):
        if _is_read_from(path, source):
            name = "that is redirected from it" if source == STANDARD_INPUT else as_path(source)
            raise InputError(placed(f"Writing it would destroy the input {name}. Choose another name.", path))
    try_replacing(path)


def _is_read_from(path: FilePath, source: FilePath) -> bool:
    """Whether `source` is the regular file at `path`: by any name, or as the standard input."""
    target = as_path(path)
    try:
        read = os.fstat(sys.stdin.fileno()) if source == STANDARD_INPUT else as_path(source).stat()
        return target.is_file() and os.path.samestat(target.stat(), read)
    except (OSError, ValueError, AttributeError):  # There is no such input, which reading it will report.
        return False
