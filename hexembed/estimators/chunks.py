"""What a fit needs of rows that stay in Dask arrays."""

from typing import Any

import numpy as np

from hexembed.estimators.rows import Rows
from hexembed.estimators.targets import read_labels
from hexmodel.arrays import is_dask
from hexmodel.balls.model import ScoreModel
from hexmodel.graph import LabelGraph
from hexmodel.problem import Problem
from hexmodel.rows.distributed import by_rows, map_rows
from hexmodel.rows.targets import as_indicators, as_signs

#: The embeddings and labels of about this many rows come to the client, to calibrate the probabilities.
SAMPLE = 10_000


def closed_targets(y: Any, graph: LabelGraph) -> Any:
    """Return indicators with the implied labels added: lazily, if y is a Dask array."""
    if not is_dask(y):
        return as_indicators(read_labels(y, graph))
    return map_rows(lambda chunk: graph.close(chunk).astype(np.float32), by_rows(y, "Y"), len(graph), np.float32)


def embedded_sample(problem: Problem, model: ScoreModel) -> tuple[ScoreModel, Rows]:
    """Return evenly spaced rows with their embedding as features, and the same balls as a model of those."""
    every = slice(None, None, -(-problem.X.shape[0] // SAMPLE))
    mu = map_rows(model.embed, problem.X, model.rank)[every].compute()
    signs = as_signs(problem.Y[every].compute(), problem.graph.labels)
    weights = np.ones(len(mu)) if problem.sample_weight is None else problem.sample_weight[every]
    rows = Rows(mu, signs, weights if weights.any() else np.ones(len(mu)))
    return ScoreModel(np.eye(model.rank), model.centers, model.gamma), rows
