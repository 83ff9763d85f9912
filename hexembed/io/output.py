"""Write a file whole or not at all."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from hexembed.io.source import FilePath, as_path
from hexmodel.errors import InputError


def check_writable(path: FilePath, *inputs: FilePath | None) -> None:
    """Refuse a path that `replacing` could not write, or that is one of the `inputs`. Nothing is changed."""
    with _explained(path):
        target = _target(path)
        for source in map(as_path, filter(None, inputs)):
            if target.is_file() and source.exists() and target.samefile(source):
                raise InputError(f"{path}: Writing it would destroy the input {source}. Choose another name.")
        if not _is_stream(target):
            draft = _draft(target)
            draft.touch(exist_ok=False)
            draft.unlink()


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Yield a stream whose content takes the place of `path` once the block has ended without an error."""
    with _explained(path):
        target = _target(path)
        if _is_stream(target):
            with target.open("ab") as stream:
                yield stream
            return
        draft = _draft(target)
        try:
            with draft.open("xb") as stream:
                with suppress(OSError):  # There may be no old file, and some file systems have no modes.
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _target(path: FilePath) -> Path:
    """The file to replace: what a link points to, and not the link."""
    target = as_path(path)
    if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
        raise InputError(f"{os.fspath(path) or '.'}: This is a folder. Give the name of a file to write.")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"{path}: Cannot write it: the file is read-only. Choose another name.")
    if not target.parent.is_dir():
        raise InputError(f"{path}: Cannot write it: the folder {target.parent} does not exist. Create it first.")
    return target if _is_stream(target) else Path(os.path.realpath(target))


def _is_stream(target: Path) -> bool:
    """Whether it is a pipe, a device or an open descriptor, which must be written to and never replaced."""
    return target.exists() and (not target.is_file() or bool(re.match(r"/dev/(std|fd/)", str(target))))


def _draft(target: Path) -> Path:
    return target.with_name(f".{target.name[:40]}.{secrets.token_hex(6)}.tmp")


@contextmanager
def _explained(path: FilePath) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{path}: Cannot write it: {error.strerror}. Check the path and the free space.") from None
