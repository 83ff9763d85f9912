"""Write a file whole or not at all."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from hexmodel.errors import InputError
from hexmodel.files.drafts import draft_of, try_draft_of
from hexmodel.files.paths import FilePath, as_path
from hexmodel.text import placed


def try_replacing(path: FilePath) -> None:
    """Refuse a path that `replacing` could not write. Nothing is changed."""
    with _explained(path):
        target = _target(path)
        if not _is_stream(target):
            try_draft_of(target)


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Yield a stream whose content takes the place of `path` once the block has ended without an error."""
    with _explained(path):
        target = _target(path)
        with target.open("ab") if _is_stream(target) else draft_of(target) as stream:
            yield stream


def _target(path: FilePath) -> Path:
    """The file to replace: what a link points to, and not the link."""
    target = as_path(path)
    if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
        raise InputError(placed("This is a folder. Give the name of a file to write.", os.fspath(path) or "."))
    if target.exists() and not os.access(target, os.W_OK):
        raise _unwritable(path, "the file is read-only", "Choose another name.")
    if not target.parent.is_dir():
        raise _unwritable(path, f"the folder {target.parent} does not exist", "Create it first.")
    return target if _is_stream(target) else Path(os.path.realpath(target))


def _is_stream(target: Path) -> bool:
    """Whether it is a pipe, a device or an open descriptor, which must be written to and never replaced."""
    return target.exists() and (not target.is_file() or bool(re.match(r"/dev/(std|fd/)", str(target))))


@contextmanager
def _explained(path: FilePath) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _unwritable(path, error.strerror, "Check the path and the free space.") from None


def _unwritable(path: FilePath, cause: str | None, remedy: str) -> InputError:
    return InputError(placed(f"Cannot write it: {cause}. {remedy}", path))
