"""The loops that NumPy and SciPy leave slow, for large problems only. Importing this module loads numba.

Each has a NumPy twin where it is called, which small problems use, so that they never wait for a compiler.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from hexmodel.arrays import Floats, Ints, Matrix
from hexmodel.targets import Signs

_EPS = float(np.finfo(np.float64).eps)
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    # Sums may be reordered and fused, so that they vectorise. NaN and infinity keep their meaning.
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
}


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on its first call. A cache that is damaged or cannot be written costs only time."""
    uncached = numba.njit(**_OPTIONS)(function)
    try:
        dispatcher = numba.njit(cache=True, **_OPTIONS)(function)
    except (RuntimeError, OSError):  # There is no folder to keep the machine code in.
        return uncached

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal dispatcher
        tried = dispatcher
        n_ready = len(tried.overloads)
        try:
            return tried(*arguments)
        except Exception:  # Unpickling a damaged file can raise almost anything.
            # With machine code at hand the cache had no part, and the loop may have changed its arguments.
            if tried is uncached or tuple(map(numba.typeof, arguments)) in tried.signatures[:n_ready]:
                raise
        dispatcher = uncached
        _clear_cache(function)
        return uncached(*arguments)

    return call


def _clear_cache(function: Callable[..., Any]) -> None:
    """Let the next process fill the cache afresh. With nothing compiled yet, `recompile` only empties the index."""
    with suppress(RuntimeError, OSError):
        numba.njit(cache=True, **_OPTIONS)(function).recompile()


@compiled
def hinge_slopes(scores: Floats, signs: Signs, weights: Floats, last: Floats | None, step: float) -> float:
    """`hexmodel.losses.unstructured._stepped_value`. The scores become the derivatives."""
    proximal_weight = 0.5 / step
    total = 0.0
    for i in range(len(scores)):
        row = scores[i]
        weight = weights[i]
        loss = 0.0
        for k in range(len(row)):
            sign = np.float64(signs[i, k])
            violation = sign * (sign - row[k])  # 1 − σs, or 0 where the label is unknown
            last_dual = 0.0 if last is None else last[i, k]
            dual = min(max(last_dual + step * violation, 0.0), 1.0)
            loss += dual * violation - proximal_weight * (dual - last_dual) ** 2
            row[k] = -weight * sign * dual
        total += weight * loss
    return total


@compiled
def add_sparse_products(
    E: Floats, most_share: float, points: Floats, labels: Floats, by_row: Floats, by_label: Floats
) -> bool:
    """Add E @ labels to `by_row` and Eᵀ @ points to `by_label`, if at most this share of E is not zero. Say if so."""
    n_rows, n_labels = E.shape
    n_entries = 0
    for i in range(n_rows):
        for k in range(n_labels):
            n_entries += E[i, k] != 0
    if n_entries > most_share * E.size:
        return False
    used = np.empty(n_labels, dtype=np.uint32)
    for i in range(n_rows):
        n_used = np.uintp(0)
        for k in range(n_labels):  # with no branch, which could not be foreseen
            used[n_used] = k
            n_used += np.uintp(E[i, k] != 0)
        for k in used[:n_used]:
            slope = E[i, k]
            for j in range(labels.shape[1]):
                by_row[i, j] += slope * labels[k, j]
            for j in range(labels.shape[1]):
                by_label[k, j] += slope * points[i, j]
    return True


@compiled
def proximal_choice(terms: Floats, last: Floats, steps: Floats, values: Floats) -> None:
    """`hexmodel.losses.structured_hinge._proximal_choice`. The rows are innermost, so that each loop vectorises."""
    n_nodes, arity, n_rows = terms.shape
    points = np.empty((arity, n_rows))
    level, excess, count = np.empty(n_rows), np.empty(n_rows), np.empty(n_rows)
    for node in range(n_nodes):
        value, step = values[node], steps[node]
        for i in range(n_rows):
            value[i] = level[i] = -np.inf
        for a in range(arity):
            for i in range(n_rows):
                value[i] = max(value[i], terms[node, a, i])
        for a in range(arity):
            for i in range(n_rows):
                terms[node, a, i] -= value[i]
                points[a, i] = last[node, a, i] + step[i] * terms[node, a, i]
                level[i] = max(level[i], points[a, i] - 1)
        for _ in range(arity - 1):
            excess[:] = 0
            count[:] = 0
            for a in range(arity):
                for i in range(n_rows):
                    excess[i] += max(points[a, i] - level[i], 0.0)
                    count[i] += points[a, i] > level[i]
            n_rising = 0
            for i in range(n_rows):
                rise = (excess[i] - 1) / count[i]
                level[i] += rise
                n_rising += rise > _EPS
            if not n_rising:
                break
        for a in range(arity):
            for i in range(n_rows):
                share = max(points[a, i] - level[i], 0.0)
                value[i] += share * terms[node, a, i] - (share - last[node, a, i]) ** 2 / (2 * step[i])
                terms[node, a, i] = share


def times(A: Matrix, M: Floats) -> Floats:
    """Return A @ M in the precision of M, for a CSR matrix A and a thin M.

    A row of the product is a sum of rows of M. Left to itself, the compiler keeps that sum in memory, since it does
    not know the width. `_sum_in_vectors` keeps it in registers, and takes every array to be contiguous.
    """
    return _csr_times(*map(np.ascontiguousarray, (A.indptr, A.indices, A.data, M)))


def _sum_in_vectors(n_bytes: int) -> Any:
    """Return the code for ``out[:] = Σ values[e] · M[columns[e], first : first + len(out)]``, in two vectors.

    One vector covers the beginning of `out` and the other its end, so `out` must be one to two vectors long.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        out, columns, values, M = (
            context.make_array(signature.args[k])(context, builder, arguments[k]) for k in range(4)
        )
        _, column_type, value_type, entry_type = (array.dtype for array in signature.args[:4])
        entry_bytes = entry_type.bitwidth // 8
        lanes = n_bytes // entry_bytes
        vector = ir.VectorType(context.get_value_type(entry_type), lanes)
        zero = ir.Constant(vector, None)
        first_lane = ir.Constant(ir.VectorType(cgutils.int32_t, lanes), None)
        width = builder.extract_value(M.shape, 1)

        def item(array: Any, index: Any, given: Any, wanted: Any) -> Any:
            return context.cast(builder, builder.load(builder.gep(array.data, [index])), given, wanted)

        def vector_at(array: Any, index: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [index]), vector.as_pointer())

        offsets = cgutils.intp_t(0), builder.sub(out.nitems, cgutils.intp_t(lanes))
        sums = [cgutils.alloca_once_value(builder, zero) for _ in offsets]
        with cgutils.for_range(builder, values.nitems) as entry:
            start = builder.add(builder.mul(item(columns, entry.index, column_type, numba.intp), width), arguments[4])
            value = builder.insert_element(zero, item(values, entry.index, value_type, entry_type), cgutils.int32_t(0))
            in_all_lanes = builder.shuffle_vector(value, zero, first_lane)
            for offset, total in zip(offsets, sums, strict=True):
                part = builder.load(vector_at(M, builder.add(start, offset)), align=entry_bytes)
                term = builder.fmul(in_all_lanes, part, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for offset, total in zip(offsets, sums, strict=True):
            builder.store(builder.load(total), vector_at(out, offset), align=entry_bytes)

    def typed(typing_context: Any, out: Any, columns: Any, values: Any, M: Any, first: Any) -> Any:
        if any(array.layout != "C" for array in (out, columns, values, M)):
            return None  # numba then refuses the call
        return numba.void(out, columns, values, M, numba.intp), generate

    return intrinsic(typed)


_sum_16, _sum_32, _sum_64, _sum_128 = map(_sum_in_vectors, (16, 32, 64, 128))


@compiled
def _csr_times(starts: Ints, columns: Ints, values: Floats, M: Floats) -> Floats:
    width = M.shape[1]
    product = np.empty((len(starts) - 1, width), dtype=M.dtype)
    piece = min(width, 256 // M.itemsize)
    n_bytes = piece * M.itemsize
    for i in range(len(product) if width else 0):
        own_columns = columns[starts[i] : starts[i + 1]]
        own_values = values[starts[i] : starts[i + 1]]
        for start in range(0, width, piece):
            first = min(start, width - piece)  # the last piece may overlap the one before
            out = product[i, first : first + piece]
            if n_bytes > 128:
                _sum_128(out, own_columns, own_values, M, first)
            elif n_bytes > 64:
                _sum_64(out, own_columns, own_values, M, first)
            elif n_bytes > 32:
                _sum_32(out, own_columns, own_values, M, first)
            elif n_bytes >= 16:
                _sum_16(out, own_columns, own_values, M, first)
            else:
                for j in range(width):
                    total = 0.0
                    for entry in range(len(own_values)):
                        total += own_values[entry] * M[np.uintp(own_columns[entry]), j]
                    out[j] = total
    return product
