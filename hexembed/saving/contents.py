"""Values and arrays from a file, checked as they are read."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hexembed.io.records import as_type, require
from hexembed.saving.migrations import Arrays, Record

_WIDE_TYPES = {np.float32: np.float64, np.uint16: np.int64}


@dataclass(frozen=True)
class Contents:
    """One part of a file's record, and all the file's arrays. What is missing raises KeyError."""

    values: Record
    arrays: Arrays

    def value(self, name: str, annotation: Any) -> Any:
        """Return a value of this type."""
        return as_type(self.values[name], annotation, name)

    def part(self, name: str) -> "Contents":
        """Return the record under this name."""
        return Contents(self.value(name, dict), self.arrays)

    def array(self, name: str, *shape: int | None, dtype: type = np.float64) -> NDArray[Any]:
        """Return a finite array of this shape, in which None stands for any length."""
        array = self.arrays[name]
        array = array.astype(_WIDE_TYPES.get(array.dtype.type, array.dtype), copy=False)
        require(array.dtype == dtype and array.ndim == len(shape) and np.isfinite(array).all(), name)
        require(all(wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)), name)
        return array

    def array_or_zeros(self, name: str, *shape: int, dtype: type = np.float64) -> NDArray[Any]:
        """Return an array that is left out of the file when it is zero."""
        return self.array(name, *shape, dtype=dtype) if name in self.arrays else np.zeros(shape, dtype)
