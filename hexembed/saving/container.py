"""The envelope of a saved model: a version, a checksum, one line of JSON and raw arrays."""

import hashlib
import json
import math
import re
from typing import Any, BinaryIO, NoReturn

import numpy as np
from numpy.typing import NDArray

from hexembed.io import limits
from hexembed.io.source import Source
from hexembed.saving.codec import FORMAT_VERSION, Arrays
from hexmodel.files import FilePath, as_path, replacing

MAGIC = b"hexembed model "
#: How each kind of number is stored.
_DTYPES = {"f": "<f8", "i": "<i8", "u": "<i8", "b": "|b1"}
#: An array is stored in one of these if that loses nothing, and is widened again as it is read.
_NARROW_DTYPES = {"<f8": "<f4", "<i8": "<u2"}
#: Every number takes at most this many bytes in memory.
_ITEM_BYTES = 8
_MAX_DIMENSIONS = 8
#: Neither of the first two lines is longer.
_LINE_BYTES = 128
_READ_BYTES = 2**20


def write_container(path: FilePath, record: dict[str, Any], arrays: Arrays) -> None:
    """Write plain values and numeric arrays, whole or not at all."""
    packed = [_packed(name, array) for name, array in arrays.items()]
    header = json.dumps({**record, "arrays": [entry for entry, _ in packed]}, allow_nan=False, separators=(",", ":"))
    body = b"".join([header.encode(), b"\n", *(data for _, data in packed)])
    if max(len(body), sum(_ITEM_BYTES * array.size for array in arrays.values())) > limits.MAX_BYTES:
        raise Source(str(path)).error(f"The model is past the limit of {limits.MAX_BYTES:,} bytes. Use joblib.dump.")
    with replacing(path) as stream:
        stream.write(MAGIC + f"{FORMAT_VERSION}\n{len(body)} {hashlib.sha256(body).hexdigest()}\n".encode())
        stream.write(body)


def read_container(path: FilePath) -> tuple[int, dict[str, Any], Arrays]:
    """Return the version, and what `write_container` was given. Nothing is allocated on the file's word alone."""
    file = Source(str(as_path(path)))
    try:
        with open(file.name, "rb") as stream:
            version = _checked_version(stream.readline(_LINE_BYTES), file)
            body = _checked_body(stream, file)
    except OSError as error:
        raise file.error(f"Cannot read it: {error.strerror}. Check the path.") from None
    try:
        end = body.index(b"\n")
        record = json.loads(body[:end].decode(), parse_constant=_refuse)
        arrays = _unpacked(record.pop("arrays"), memoryview(body)[end + 1 :])
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        raise file.error("The checksum holds, but the content is not a saved model. Save the model again.") from None
    return version, record, arrays


def _checked_version(line: bytes, file: Source) -> int:
    match = re.fullmatch(re.escape(MAGIC) + rb"([1-9][0-9]*)\n", line)
    if match and int(match[1]) > FORMAT_VERSION:
        raise file.error(
            f"It has format version {int(match[1])}, and this hexembed reads up to {FORMAT_VERSION}. Upgrade hexembed."
        )
    if not match and (line.startswith(MAGIC) or MAGIC.startswith(line)):
        raise file.error("The file is empty, cut short or altered. Copy it again in binary mode, or save it again.")
    if not match:
        raise file.error("This is not a saved model. Give a file written by `hexembed fit -o` or hexembed.save.")
    return int(match[1])


def _checked_body(stream: BinaryIO, file: Source) -> bytearray:
    match = re.fullmatch(rb"([1-9][0-9]*) ([0-9a-f]{64})\n", stream.readline(_LINE_BYTES))
    if not match or (size := int(match[1])) > limits.MAX_BYTES:
        raise file.error("The file is cut short or altered in its second line. Copy or save it again.")
    body = bytearray()
    while len(body) <= size and (chunk := stream.read(_READ_BYTES)):
        body += chunk
    if len(body) < size:
        raise file.error(f"The file is cut short: it has {len(body):,} of {size:,} bytes. Copy or save it again.")
    if len(body) > size or hashlib.sha256(body).hexdigest() != match[2].decode():
        raise file.error("The file was altered: its checksum does not match. Copy or save it again.")
    return body


def _packed(name: str, array: NDArray[Any]) -> tuple[dict[str, Any], bytes]:
    """An array's entry in the index, and its bytes. One that is mostly zero keeps a bit for each zero."""
    values = _narrowed(np.ravel(array).astype(_DTYPES[array.dtype.kind], copy=False))
    present = (values != 0) | np.signbit(values)
    masked = bool(present.sum() < len(values) / 2)
    entry = {"name": name, "dtype": values.dtype.str, "shape": array.shape, "masked": masked}
    return entry, np.packbits(present).tobytes() + values[present].tobytes() if masked else values.tobytes()


def _narrowed(values: NDArray[Any]) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        narrow = values.astype(_NARROW_DTYPES.get(values.dtype.str, values.dtype))
    return narrow if np.array_equal(narrow, values) else values


def widened(array: NDArray[Any]) -> NDArray[Any]:
    """Return numbers in the type in which they are read from a file."""
    return array.astype(_DTYPES[array.dtype.kind][1:], copy=False) if array.dtype.kind in _DTYPES else array


def _unpacked(index: Any, data: memoryview) -> Arrays:
    arrays = {}
    room = limits.MAX_BYTES // _ITEM_BYTES
    for entry in index:
        shape = entry["shape"]
        if len(shape) > _MAX_DIMENSIONS or not all(type(length) is int and length >= 0 for length in shape):
            _refuse(entry)
        room -= math.prod(shape)
        if room < 0 or entry["dtype"] not in (*_DTYPES.values(), *_NARROW_DTYPES.values()):
            _refuse(entry)
        take = _take_masked if entry["masked"] else _take
        values, data = take(data, entry["dtype"], math.prod(shape))
        arrays[entry["name"]] = widened(values).reshape(shape)
    if len(data) or len(arrays) < len(index):
        _refuse(index)
    return arrays


def _take(data: memoryview, dtype: str, count: int) -> tuple[NDArray[Any], memoryview]:
    """Copy the next values, aligned and in this machine's byte order, and return the bytes that are left."""
    values = np.frombuffer(data, dtype, count)
    return values.astype(dtype[1:]), data[values.nbytes :]


def _take_masked(data: memoryview, dtype: str, count: int) -> tuple[NDArray[Any], memoryview]:
    bits, data = _take(data, "|u1", (count + 7) // 8)
    present = np.unpackbits(bits, count=count).view(bool)
    values = np.zeros(count, dtype[1:])
    values[present], data = _take(data, dtype, int(present.sum()))
    return values, data


def _refuse(value: Any) -> NoReturn:
    raise ValueError(value)
