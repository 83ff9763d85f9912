"""The loops that NumPy and SciPy leave slow, for large problems only. Importing this module loads numba.

Each has a NumPy twin where it is called, which small problems use, so that they never wait for a compiler.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from hexmodel.arrays import Floats, Ints
from hexmodel.rows.targets import Signs


def _compile(function: Callable[..., Any]) -> Callable[..., Any]:
    options: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # there is no folder to keep the machine code in
        return numba.njit(**options)(function)


@_compile
def csr_times(starts: Ints, columns: Ints, values: Floats, M: Floats) -> Floats:
    """X @ M."""
    out = np.zeros((len(starts) - 1, M.shape[1]))
    for i in range(len(out)):
        target, p, end = out[i], starts[i], starts[i + 1]
        while p + 4 <= end:  # four entries at a time, so that the sum is stored a quarter as often
            a, b, c, d = M[columns[p]], M[columns[p + 1]], M[columns[p + 2]], M[columns[p + 3]]
            u, v, w, x = values[p], values[p + 1], values[p + 2], values[p + 3]
            for q in range(len(target)):
                target[q] += u * a[q] + v * b[q] + w * c[q] + x * d[q]
            p += 4
        for rest in range(p, end):
            a, u = M[columns[rest]], values[rest]
            for q in range(len(target)):
                target[q] += u * a[q]
    return out


@_compile
def hinge_slopes(scores: Floats, signs: Signs, weights: Floats, last: Floats | None, sharpness: float) -> float:
    """Overwrite the scores with −weight·σ·w for w = clip(last + sharpness·m, 0, 1). Return the smoothed loss."""
    total, half = 0.0, 0.5 / sharpness
    for i in range(len(scores)):
        row, weight, loss = scores[i], weights[i], 0.0
        for k in range(len(row)):
            sign = np.float64(signs[i, k])
            m, w0 = sign * (sign - row[k]), 0.0 if last is None else last[i, k]
            w = min(max(w0 + sharpness * m, 0.0), 1.0)
            loss += w * m - half * (w - w0) ** 2
            row[k] = -weight * sign * w
        total += weight * loss
    return total


@_compile
def squared_distances(centers: Floats, first: Ints, second: Ints) -> Floats:
    """‖ν_i − ν_j‖² for each pair."""
    out = np.empty(len(first))
    for e in range(len(out)):
        a, b, total = centers[first[e]], centers[second[e]], 0.0
        for q in range(len(a)):
            total += (a[q] - b[q]) ** 2
        out[e] = total
    return out
