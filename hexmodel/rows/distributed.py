"""Training rows in Dask arrays: each chunk becomes a block that stays where Dask put it.

Only this module imports Dask, and it is loaded only when a Dask array is passed.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np

from hexmodel.arrays import Floats, Matrix, by_rows, map_rows
from hexmodel.errors import counting_from
from hexmodel.graph import LabelGraph
from hexmodel.rows.blocks import COMPILED_FROM, Block, Blocks, add_up, make_block, selection
from hexmodel.rows.samples import Samples, as_weights, check_shapes, checked_rows
from hexmodel.targets import CheckedSigns, Label, Signs, as_indicators, as_signs, has_zero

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
    signs = signs_in_chunks(Y, graph.labels)
    check_shapes(X.shape, signs.shape[0])
    weights = as_weights(sample_weight, X.shape[0])

    feature_chunks = X.to_delayed().ravel()
    sign_chunks = signs.rechunk({0: X.chunks[0]}).to_delayed().ravel()
    spans = pairwise(np.cumsum([0, *X.chunks[0]]).tolist())
    shared_graph = dask.delayed(graph, traverse=False)
    tasks = []
    chunk_weights = []
    for features, targets, (start, stop) in zip(feature_chunks, sign_chunks, spans, strict=True):
        if start < stop:
            tasks.append(dask.delayed(_checked)(features, targets, shared_graph, start))
            chunk_weights.append(weights[start:stop])
    rows = dask.persist(*tasks, optimize_graph=False)

    basis = selection(_total([dask.delayed(_uses_of_features)(part) for part in rows]) > 0)
    settings = dask.delayed(_Arguments((basis, fit_intercept, signs.size >= COMPILED_FROM)), traverse=False)
    blocks = [dask.delayed(_block)(part, own, settings) for part, own in zip(rows, chunk_weights, strict=True)]
    indicators = map_rows(partial(as_indicators, dtype=np.float32), signs, len(graph), np.float32)
    return Samples(X, indicators, weights, basis, RemoteBlocks(dask.persist(*blocks, optimize_graph=False)))


def signs_in_chunks(Y: Any, labels: Sequence[Label]) -> Any:
    """Return σ as a Dask array. Whether false is written 0 or −1 is settled for the whole of Y, as in memory."""
    if not isinstance(Y, da.Array):
        signs = as_signs(Y, labels)
        return by_rows(signs if isinstance(signs, da.Array) else da.from_array(signs), "Y")
    Y = by_rows(Y, "Y")
    among_zeros = bool(_total([dask.delayed(has_zero)(chunk) for chunk in Y.to_delayed().ravel()]))
    return map_rows(partial(as_signs, labels=labels, among_zeros=among_zeros), Y, len(labels), np.int8)


def _total(terms: list[Any]) -> Any:
    while len(terms) > 1:
        terms = [dask.delayed(_add)(*terms[start : start + _FAN_IN]) for start in range(0, len(terms), _FAN_IN)]
    return terms[0].compute(optimize_graph=False)


def _add(first: Any, *others: Any) -> Any:
    return add_up([deepcopy(first), *others])  # a task may run twice, so it must leave its inputs alone


def _call(function: Callable[..., Any], block: Block, arguments: _Arguments) -> Any:
    return function(block, *arguments.values)


def _checked(X: Any, signs: Signs, graph: LabelGraph, first_row: int) -> tuple[Matrix, Signs]:
    with counting_from(first_row):
        return checked_rows(X, CheckedSigns(signs), graph, is_chunk=True)


def _uses_of_features(rows: tuple[Matrix, Signs]) -> Floats:
    return (rows[0] != 0).sum(axis=0)


def _block(rows: tuple[Matrix, Signs], weights: Floats, settings: _Arguments) -> Block:
    return make_block(*rows, weights, *settings.values)
