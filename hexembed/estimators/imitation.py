"""The rows on which the balls learn to repeat a wrapped classifier's decisions, and to mend them."""

import numpy as np
from scipy import sparse

from hexembed.estimators.rows import Rows
from hexmodel.arrays import Floats, Matrix
from hexmodel.graph import LabelGraph
from hexmodel.inference import map_inference


def votes(scores: Floats) -> Matrix:
    """Return the features of the balls: the wrapped classifier's decisions, as sparse 0 and 1."""
    return sparse.csr_array(scores > 0, dtype=np.float64)


def imitation_rows(scored: Rows, graph: LabelGraph, rng: np.random.Generator) -> Rows:
    """Pair the classifier's decisions with the best legal label sets."""
    signs = (2 * map_inference(scored.X, graph) - 1).astype(np.int8)
    return Rows(votes(scored.X), signs, scored.weights).merged()
