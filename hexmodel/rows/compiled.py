"""The loops that NumPy and SciPy leave slow, for large problems only. Importing this module loads numba.

Each has a NumPy twin where it is called, which small problems use, so that they never wait for a compiler.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from scipy import sparse

from hexmodel.arrays import Floats, Ints, Matrix
from hexmodel.targets import Signs

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    # Sums may be reordered and fused, so that they vectorise. NaN and infinity keep their meaning.
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
}
#: A matrix with a smaller share of nonzero entries is quicker to compress and multiply than to multiply as it is.
_SPARSE_BELOW = 1 / 6

#: The row starts, the columns and the values of a CSR matrix.
_Compressed: TypeAlias = tuple[Any, Any, Floats]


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
def hinge_duals(scores: Floats, signs: Signs, last: Floats | None, step: float) -> tuple[Floats, Floats, Floats]:
    """`hexmodel.losses.unstructured._stepped_duals`."""
    duals = np.empty_like(scores)
    pairings = np.empty(len(scores))
    proximal_terms = np.empty(len(scores))
    for i in range(len(scores)):
        pairing = 0.0
        change = 0.0
        for k in range(scores.shape[1]):
            sign = np.float64(signs[i, k])
            violation = sign * (sign - scores[i, k])
            last_dual = 0.0 if last is None else last[i, k]
            dual = min(max(last_dual + step * violation, 0.0), 1.0)
            pairing += dual * violation
            change += (dual - last_dual) ** 2
            duals[i, k] = dual
        pairings[i] = pairing
        proximal_terms[i] = change / (2 * step)
    return duals, pairings, proximal_terms


@compiled
def squared_distances(centers: Floats, first: Ints, second: Ints) -> Floats:
    """‖ν_i − ν_j‖² for each pair."""
    distances = np.empty(len(first))
    for pair in range(len(distances)):
        nu_i = centers[first[pair]]
        nu_j = centers[second[pair]]
        total = 0.0
        for axis in range(len(nu_i)):
            total += (nu_i[axis] - nu_j[axis]) ** 2
        distances[pair] = total
    return distances


def times(A: Matrix, M: Floats) -> Floats:
    """Return A @ M in the precision of M, for a CSR matrix A."""
    return _csr_times(A.indptr, A.indices, A.data, np.ascontiguousarray(M))


def compressed(E: Floats) -> Matrix:
    """Return a dense matrix in CSR form."""
    starts, columns, values = _nonzeros(np.ascontiguousarray(E), E.size)
    return sparse.csr_array((values.copy(), columns.copy(), starts), shape=E.shape)


def both_products_if_sparse(E: Floats, by_label: Floats, by_row: Floats) -> tuple[Floats, Floats] | None:
    """Return E @ by_label and Eᵀ @ by_row from the nonzeros of a dense E, or None if they are too many to pay."""
    most = min(int(_SPARSE_BELOW * E.size), 2**30)
    nonzeros = _nonzeros(np.ascontiguousarray(E), most)
    if len(nonzeros[-1]) > most:
        return None
    return _csr_times(*nonzeros, by_label), _csr_times(*_transposed(*nonzeros, E.shape[1]), by_row)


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


@compiled
def _nonzeros(E: Floats, most: int) -> _Compressed:
    """The nonzeros of E, as far as the row with which they number more than `most`."""
    starts = np.zeros(len(E) + 1, dtype=np.int32)
    columns = np.empty(most + E.shape[1], dtype=np.int32)
    values = np.empty(len(columns), dtype=E.dtype)
    count = np.uintp(0)
    for i in range(len(E)):
        row = E[i]
        before = count
        for k in range(len(row)):  # no branch, which would be mispredicted at every nonzero
            columns[count] = k
            count += np.uintp(row[k] != 0)
        for entry in range(before, count):
            values[entry] = row[np.uintp(columns[entry])]
        starts[i + 1] = count
        if count > most:
            break
    return starts, columns[:count], values[:count]


@compiled
def _transposed(starts: Ints, columns: Ints, values: Floats, n_columns: int) -> _Compressed:
    """The transpose, by a counting sort."""
    places = np.zeros(n_columns + 2, dtype=np.int32)
    for column in columns:
        places[column + 2] += 1
    for column in range(n_columns):
        places[column + 2] += places[column + 1]
    rows = np.empty_like(columns)
    moved = np.empty_like(values)
    for i in range(len(starts) - 1):
        for entry in range(starts[i], starts[i + 1]):
            place = places[columns[entry] + 1]
            places[columns[entry] + 1] = place + 1
            rows[place] = i
            moved[place] = values[entry]
    return places[:-1], rows, moved
