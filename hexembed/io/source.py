"""A text file, however it was saved, and the messages that point into it."""

import codecs
import gzip
import inspect
import io
import os
import re
import warnings
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from hexembed.io import limits
from hexmodel.errors import InputError
from hexmodel.graph.text.hex_format import tidy
from hexmodel.text import placed

FilePath: TypeAlias = str | os.PathLike[str]

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_NOT_TEXT = {
    b"hexembed model 1\n": "This is a saved model. Give a file of data or rules here.",
    b"PK\x03\x04": "This is a workbook or a zip archive. Save the sheet as CSV, or unpack the archive.",
    b"\xd0\xcf\x11\xe0": "This is an Excel workbook. Save the sheet as CSV.",
    b"BZh91AY": "This file is compressed with bzip2. Unpack it, or compress it with gzip.",
    b"\xfd7zXZ": "This file is compressed with xz. Unpack it, or compress it with gzip.",
}


@dataclass(frozen=True)
class Source:
    """The name of a file and its text, in which every line ends with a plain newline."""

    name: str
    text: str = ""

    @property
    def suffix(self) -> str:
        """The file's extension in lower case, looking past ``.gz``."""
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def tidied(self) -> "Source":
        """Return the same file with composed accents and plain spaces."""
        return Source(self.name, tidy(self.text))

    def statements(self, comment: str | tuple[str, ...] = ()) -> Iterator[tuple[int, str]]:
        """Yield the number and stripped content of each line that is neither blank nor a comment."""
        for line, content in enumerate(map(str.strip, self.lines), start=1):
            if content and not content.startswith(comment):
                yield line, content

    def error(self, message: str, line: int = 0, kind: type[InputError] = InputError) -> InputError:
        """Return an error that starts with its place."""
        return kind(placed(message, self.name, line))

    def warn(self, message: str, line: int = 0) -> None:
        """Say what was assumed or left out, in a warning that points at the code that asked for the file."""
        warnings.warn(placed(message, self.name, line), stacklevel=_level_of_caller())


def as_path(path: FilePath) -> Path:
    """Check that `path` is the name of a file."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, got {type(path).__name__}.")
    return Path(os.path.expanduser(path))


def read_source(path: FilePath) -> Source:
    """Read a file that may be gzipped, in UTF-8, UTF-16, UTF-32 or Windows-1252, with any line ends."""
    file = Source(str(as_path(path)))
    text = _decode(_read_bytes(file), file).replace("\r\n", "\n").replace("\r", "\n")
    # Files that were joined keep a byte-order mark each, and old Windows tools end with Ctrl-Z.
    text = text.replace("\n\ufeff", "\n").lstrip("\ufeff").rstrip("\x1a")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise file.error("This is not text: it holds a zero byte. Save the file as UTF-8 text.", line)
    if not text or text.isspace():
        raise file.error("The file is empty. Check that it was saved in full.")
    return Source(file.name, text)


def _level_of_caller() -> int:
    """The `stacklevel` of the nearest frame outside hexembed, for the function that calls this one."""
    frame = inspect.currentframe()
    level = 0
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "hexembed":
        frame = frame.f_back
        level += 1
    return level


def _read_bytes(file: Source) -> bytes:
    try:
        with open(file.name, "rb") as stream:
            data = _read_within_limit(stream, file)
        if data.startswith(b"\x1f\x8b"):
            data = _read_within_limit(gzip.GzipFile(fileobj=io.BytesIO(data)), file)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise file.error("The gzip data is damaged or cut short. Fetch or compress the file again.") from None
    except OSError as error:
        raise file.error(f"Cannot read it: {error.strerror}. Check the path.") from None
    for magic, message in _NOT_TEXT.items():
        if data.startswith(magic):
            raise file.error(message)
    return data


def _read_within_limit(stream: io.BufferedIOBase, file: Source) -> bytes:
    data = io.BytesIO()
    while chunk := stream.read(2**24):
        data.write(chunk)
        if data.tell() > limits.MAX_BYTES:
            raise file.error(f"It holds more than the limit of {limits.MAX_BYTES:,} bytes. Use fewer rows.")
    return data.getvalue()


def _decode(data: bytes, file: Source) -> str:
    encoding = _wide_or_marked_encoding(data)
    try:
        return data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
    # Windows-1252 would garble a file that is UTF-8 but for a few bytes.
    valid = len(re.findall(r"[^\x00-\x7f]", data.decode("utf-8", "ignore")))
    if not encoding and valid < data.decode("utf-8", "replace").count("\ufffd"):
        text = data.decode("cp1252", "replace")
        if "\ufffd" not in text:
            return text
    raise file.error("The text is damaged, or its encoding is mixed or unknown. Save it as UTF-8.", line)


def _wide_or_marked_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    even = data[0:400:2]
    odd = data[1:400:2]
    if odd.count(0) > len(odd) / 2 > even.count(0):
        return "utf-16-le"
    return "utf-16-be" if even.count(0) > len(even) / 2 > odd.count(0) else None
