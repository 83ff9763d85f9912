"""Write a file whole or not at all: into a temporary file beside it, which takes its place once it is finished."""

import os
import re
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from hexmodel.errors import InputError
from hexmodel.text import placed

FilePath: TypeAlias = str | os.PathLike[str]
#: The signals that ask a process to end, and by default end it with no `finally` run. Windows has no SIGHUP.
_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
#: A temporary name holds this much of its target's, and so stays within the 255 bytes that a name may have.
_NAME_LENGTH = 40
#: What `open` gives a new file, before the umask.
_DEFAULT_MODE = 0o666


def as_path(path: FilePath) -> Path:
    """Check that `path` is the name of a file."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, got {type(path).__name__}.")
    return Path(os.path.expanduser(path))


def try_replacing(path: FilePath) -> None:
    """Refuse a path that `replacing` could not write. Nothing is changed."""
    with _explained(path):
        target = _target(path)
        if not _is_stream(target):
            with _temporary_name(target) as name:
                name.touch(exist_ok=False)


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Yield a stream whose content takes the place of `path` once the block has ended without an error."""
    with _explained(path):
        target = _target(path)
        with target.open("ab") if _is_stream(target) else _replacement(target) as stream:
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


@contextmanager
def _replacement(target: Path) -> Iterator[BinaryIO]:
    """Yield a new file, which is renamed to `target` if the block ends without an error.

    Where the system allows, the file has no name until it is whole, so nothing remains however the process ends.
    """
    unnamed = _unnamed_file(target.parent)
    if unnamed is None:
        with _named_replacement(target) as stream:
            yield stream
        return
    with unnamed:
        with suppress(OSError):  # There may be no old file, and some file systems have no modes.
            os.chmod(unnamed.fileno(), target.stat().st_mode)
        yield unnamed
        _sync(unnamed)
        _put_in_place(unnamed, target)


def _unnamed_file(folder: Path) -> BinaryIO | None:
    """Open a file with no name, which Linux can do on most file systems."""
    if hasattr(os, "O_TMPFILE"):
        with suppress(OSError):
            return open(os.open(folder, os.O_TMPFILE | os.O_RDWR, _DEFAULT_MODE), "r+b")
    return None


def _put_in_place(unnamed: BinaryIO, target: Path) -> None:
    # A link cannot replace a file, so the new file has a name of its own for a moment.
    with _temporary_name(target) as name:
        try:
            # Only with src_dir_fd, which an absolute path ignores, does Python follow the link in /proc.
            os.link(f"/proc/self/fd/{unnamed.fileno()}", name, src_dir_fd=unnamed.fileno())
        except OSError:  # There is no /proc, or links are forbidden.
            pass
        else:
            name.replace(target)
            return
    unnamed.seek(0)
    with _named_replacement(target) as stream:
        shutil.copyfileobj(unnamed, stream)


@contextmanager
def _named_replacement(target: Path) -> Iterator[BinaryIO]:
    with _temporary_name(target) as name:
        with name.open("xb") as stream:
            with suppress(OSError):
                shutil.copymode(target, name)
            yield stream
            _sync(stream)
        name.replace(target)


def _sync(stream: BinaryIO) -> None:
    stream.flush()
    os.fsync(stream.fileno())


@contextmanager
def _temporary_name(target: Path) -> Iterator[Path]:
    """Yield a hidden name beside `target`. Its file is removed when the block ends, or a signal ends the process."""
    name = target.with_name(f".{target.name[:_NAME_LENGTH]}.{secrets.token_hex(6)}.tmp")

    def remove_and_end(number: int, _: object) -> None:
        with suppress(OSError):
            name.unlink()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        raise SystemExit(128 + number)  # The first process of a container outlives the signal.

    # Only the main thread may set a handler. One that the program has set itself stays in charge.
    is_main = threading.current_thread() is threading.main_thread()
    unhandled = [number for number in _ENDING_SIGNALS if is_main and signal.getsignal(number) is signal.SIG_DFL]
    try:
        for number in unhandled:
            signal.signal(number, remove_and_end)
        yield name
    finally:
        try:
            name.unlink(missing_ok=True)
        finally:
            for number in unhandled:
                signal.signal(number, signal.SIG_DFL)
