"""Training rows in Dask arrays: each chunk becomes a block that stays where Dask put it.

Only this module imports Dask, and it is loaded only when a Dask array is passed.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
import numpy as np

from hexmodel.arrays import Floats, Matrix
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph
from hexmodel.rows.blocks import COMPILED_FROM, Block, Blocks, add_up, make_block, selection
from hexmodel.rows.samples import Samples, as_weights, check_shapes, checked_rows
from hexmodel.rows.targets import Signs, as_indicators, as_signs

#: Sums are taken this many terms at a time.
_FAN_IN = 8


@dataclass(frozen=True, eq=False)
class RemoteBlocks(Blocks):
    """Blocks as Dask tasks. If a worker goes, the scheduler computes its blocks again from their recipes."""

    def map(self, function: Callable[..., Block], *arguments: Any) -> "RemoteBlocks":
        return RemoteBlocks(dask.persist(*self._tasks(function, arguments), optimize_graph=False))

    def sum(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return deepcopy(_total(self._tasks(function, arguments)))  # what arrives from a worker may be read-only

    def _tasks(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> list[Any]:
        shared = dask.delayed(_Arguments(arguments), traverse=False)  # one task, so it travels once to each worker
        return [dask.delayed(_call)(function, part, shared) for part in self.parts]


@dataclass(frozen=True, eq=False)
class _Arguments:
    values: tuple[Any, ...]


def samples_in_chunks(X: Any, Y: Any, sample_weight: Any, graph: LabelGraph, fit_intercept: bool) -> Samples:
    """Prepare rows that Dask holds. Only the weights and one flag for each feature come to this process."""
    X = by_rows(X, "X")
    Y = by_rows(Y if isinstance(Y, da.Array) else da.from_array(as_indicators(as_signs(Y, graph.labels))), "Y")
    check_shapes(X.shape, Y.shape[0])
    weights, edges = as_weights(sample_weight, X.shape[0]), np.cumsum([0, *X.chunks[0]]).tolist()
    chunks = zip(
        X.to_delayed().ravel(), Y.rechunk({0: X.chunks[0]}).to_delayed().ravel(), edges, edges[1:], strict=False
    )
    shared_graph = dask.delayed(graph, traverse=False)
    checked = [(dask.delayed(_checked)(x, y, shared_graph, a), weights[a:b]) for x, y, a, b in chunks if a < b]
    rows = dask.persist(*(task for task, _ in checked), optimize_graph=False)
    basis = selection(_total([dask.delayed(_used)(part) for part in rows]) > 0)
    settings = dask.delayed(_Arguments((basis, fit_intercept, Y.size >= COMPILED_FROM)), traverse=False)
    blocks = [dask.delayed(_block)(part, own, settings) for part, (_, own) in zip(rows, checked, strict=True)]
    return Samples(X, Y, weights, basis, RemoteBlocks(dask.persist(*blocks, optimize_graph=False)))


def by_rows(array: Any, name: str) -> Any:
    """Return a Dask matrix in chunks of whole rows."""
    if not isinstance(array, da.Array) or array.ndim != 2:
        raise InputError(f"{name} must be a Dask array with two dimensions. For a DataFrame, use to_dask_array.")
    if np.isnan(array.shape).any():
        raise InputError(f"The chunks of {name} have unknown sizes. Call {name}.compute_chunk_sizes() first.")
    return array.rechunk({1: -1})


def map_rows(function: Callable[[Any], Any], X: Any, width: int, dtype: Any = np.float64) -> Any:
    """Apply a function lazily to each chunk of rows, giving a dense Dask array with `width` columns."""
    X = by_rows(X, "X")
    return X.map_blocks(_mapped, function, chunks=(X.chunks[0], (width,)), meta=np.empty((0, 0), dtype=dtype))


def _total(terms: list[Any]) -> Any:
    while len(terms) > 1:
        terms = [dask.delayed(_add)(*terms[start : start + _FAN_IN]) for start in range(0, len(terms), _FAN_IN)]
    return terms[0].compute(optimize_graph=False)


def _add(first: Any, *others: Any) -> Any:
    return add_up([deepcopy(first), *others])  # a task may run twice, so it must leave its inputs alone


def _call(function: Callable[..., Any], block: Block, arguments: _Arguments) -> Any:
    return function(block, *arguments.values)


def _mapped(chunk: Any, function: Callable[[Any], Any], block_info: Any = None) -> Any:
    with _counting_from(block_info[0]["array-location"][0][0]):
        return function(chunk)


def _checked(X: Any, Y: Any, graph: LabelGraph, first_row: int) -> tuple[Matrix, Signs]:
    with _counting_from(first_row):
        return checked_rows(X, Y, graph)


@contextmanager
def _counting_from(first_row: int) -> Iterator[None]:
    """Make an error about a row of a chunk name that row by its place in the whole array."""
    try:
        yield
    except InputError as error:
        message = re.sub(r"^Row (\d+)", lambda match: f"Row {int(match[1]) + first_row}", str(error))
        raise type(error)(message.replace(" In all, ", " In its chunk, ")) from None


def _used(rows: tuple[Matrix, Signs]) -> Floats:
    return (rows[0] != 0).sum(axis=0)


def _block(rows: tuple[Matrix, Signs], weights: Floats, settings: _Arguments) -> Block:
    return make_block(*rows, weights, *settings.values)
