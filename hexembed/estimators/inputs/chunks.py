"""Training rows that stay in Dask arrays. This module is loaded only when one is passed."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import dask
import numpy as np

from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.inputs.targets import closed, read_labels
from hexmodel.arrays import Floats, as_features, by_rows, is_dask, map_rows
from hexmodel.balls.model import ScoreModel
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.from_rows import are_single_paths
from hexmodel.rows.distributed import signs_in_chunks
from hexmodel.rows.samples import as_weights, check_shapes
from hexmodel.targets import CheckedSigns, Signs

#: About this many rows, or their embeddings, come to the client to calibrate the probabilities or to choose λ.
SAMPLE = 10_000


@dataclass(frozen=True, eq=False)
class ChunkedRows(Rows):
    """Rows whose features and targets are Dask arrays. Only their weights are in this process."""

    @classmethod
    def read(cls, X: Any, y: Any, sample_weight: Any, graph: LabelGraph) -> Self:
        """Read the targets lazily, with the implied labels added. The `Problem` checks each chunk where it lies."""
        X = by_rows(X, "X")
        if is_dask(y):
            signs = map_rows(partial(closed, graph=graph), signs_in_chunks(y, graph.labels), len(graph), np.int8)
        else:
            signs = signs_in_chunks(CheckedSigns(read_labels(y, graph)), graph.labels)
        check_shapes(X.shape, len(signs))
        return cls(X, signs, as_weights(sample_weight, len(signs)))

    def label_weights(self) -> tuple[Floats, Floats]:
        masks = np.stack([self.signs > 0, self.signs != 0])
        true, known = (self.weights[:, None] * masks).sum(axis=1).compute()
        return true, known

    def one_path_each(self, graph: LabelGraph) -> Signs | None:
        """Only the distinct paths of each chunk come to the client."""
        chunks = dask.compute(*(dask.delayed(_distinct_paths)(chunk, graph) for chunk in self.signs.to_delayed().flat))
        return None if any(paths is None for paths in chunks) else np.vstack(chunks)

    def merged(self) -> Self:
        """Twins may lie in different chunks, so they stay apart."""
        return self

    def in_memory(self) -> Rows:
        every = slice(None, None, math.ceil(len(self) / SAMPLE))
        rows = Rows(as_features(self.X[every].compute()), self.signs[every].compute(), self.weights[every])
        return rows[(rows.weights > 0) & rows.signs.any(axis=1)].merged()

    def for_calibration(self, model: ScoreModel) -> tuple[ScoreModel, Rows]:
        """Return evenly spaced rows with their embedding as features, and the same balls as a model of those."""
        every = slice(None, None, math.ceil(len(self) / SAMPLE))
        mu = map_rows(model.embed, self.X, model.rank)[every].compute()
        weights = self.weights[every]
        rows = Rows(mu, self.signs[every].compute(), weights if weights.any() else np.ones(len(mu)))
        return ScoreModel(np.eye(model.rank), model.centers, model.gamma), rows


def _distinct_paths(signs: Signs, graph: LabelGraph) -> Signs | None:
    return np.unique(signs, axis=0) if are_single_paths(rules_of(graph), signs) else None
