"""A trained network and its head in NumPy, which predict without PyTorch."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, ndtr

from hexembed.decisions.coherence import as_log_odds
from hexembed.estimators.calibration import Link
from hexembed.estimators.fitted.record import fitted_of
from hexembed.estimators.inputs.rows import in_batches
from hexembed.estimators.neural.search import Training
from hexmodel.arrays import Floats, Ints, Matrix, as_features, dense
from hexmodel.balls.model import ScoreModel
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.inference import map_inference
from hexmodel.inference.crf import marginals
from hexmodel.probabilities import ball_probabilities, coherent, shared, signed_distances

#: Features are *wide* if they are mostly zero and more than this many. Their rows are never made dense.
MANY_FEATURES = 2048
#: A wide row is scaled to about this length.
_WIDE_LENGTH = 8.0
#: Rows are taken in batches as if they had this many labels, which is about the width of a layer.
_USUAL_WIDTH = 512
#: Scaled features are clipped here, so that no layer overflows.
MAX_INPUT = 1e6
#: A column is constant if it varies by less than this share of its size, since that is rounding.
_CONSTANT_BELOW = 1e-12
#: Among columns that share a scale, none's entries are on average more than this multiple of the median column's.
_MOST_UNEQUAL = 10.0


@dataclass(frozen=True, eq=False)
class Scaling:
    """(x − mean) / scale for each feature, so that noise of one size suits them all. A scale of 0 drops a feature."""

    mean: Floats
    scale: Floats
    is_wide: bool

    @classmethod
    def learn(cls, X: Matrix) -> Self:
        """Standardise each column, unless the entries are mostly zero.

        Such columns share one scale, since a rare word would otherwise outweigh all the common ones.
        """
        n_rows, n_features = X.shape
        is_mostly_zero = (X != 0).sum() < n_rows * n_features / 2
        X = sparse.csr_array(X) if is_mostly_zero else dense(X)
        # Working on values within ±1 keeps the squares from overflowing.
        peak = np.maximum(abs(X).max(axis=None if is_mostly_zero else 0), np.finfo(np.float64).tiny)
        X = X / peak
        if is_mostly_zero:
            shares = _shares_of_peak(X)
            X.data /= shares[X.indices]
            peak = peak * shares
        mean = X.mean(axis=0)
        if not is_mostly_zero:
            deviation = X.std(axis=0)
            return cls(peak * mean, peak * deviation * (deviation > _CONSTANT_BELOW), is_wide=False)
        squared_length = X.multiply(X).sum() / n_rows
        is_used = (X != 0).sum(axis=0) > 0
        if n_features > MANY_FEATURES:
            return cls(np.zeros(n_features), is_used * peak * np.sqrt(squared_length) / _WIDE_LENGTH, is_wide=True)
        variance = (squared_length - mean @ mean) / max(1, is_used.sum())
        return cls(peak * mean, is_used * peak * np.sqrt(variance) if variance > 0 else 0 * mean, is_wide=False)

    def __call__(self, X: Matrix) -> Matrix:
        """Return the scaled rows, which are sparse if they are wide."""
        if not self.is_wide:
            return _divided(dense(X), self.mean, self.scale)
        X = sparse.csr_array(X, copy=True)
        X.sum_duplicates()
        X.data = _divided(X.data, 0.0, self.scale[X.indices])
        return X


@dataclass(frozen=True, eq=False)
class Dense:
    """One layer, with weights of shape (n_inputs, n_outputs)."""

    weights: Floats
    bias: Floats


@dataclass(frozen=True, eq=False)
class Network:
    """Some multilayer perceptrons with GELU units, side by side on the same scaled features."""

    scaling: Scaling
    members: tuple[tuple[Dense, ...], ...]

    @property
    def width(self) -> int:
        """The number of outputs."""
        return sum(len(layers[-1].bias) for layers in self.members)

    def __call__(self, X: Matrix) -> Floats:
        """Return the last hidden layers' activations, with shape (n_samples, width)."""
        scaled = self.scaling(X)
        return np.hstack([_through(layers, scaled) for layers in self.members])


def _shares_of_peak(X: Matrix) -> Floats:
    """What divides each column of CSR rows within ±1. It is alike for all but such as an income among indicators."""
    sizes = abs(X).sum(axis=0) / np.maximum((X != 0).sum(axis=0), 1)
    limit = _MOST_UNEQUAL * np.median(sizes[sizes > 0]) if sizes.any() else 1.0
    shares = np.maximum(sizes, limit)
    return shares / shares.max()


def _through(layers: tuple[Dense, ...], values: Matrix) -> Floats:
    for layer in layers:
        values = values @ layer.weights + layer.bias
        values *= ndtr(values)
    return values


def _divided(values: Floats, mean: Floats | float, scale: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.divide(values - mean, scale, out=np.zeros(values.shape), where=scale > 0).clip(-MAX_INPUT, MAX_INPUT)


@dataclass(frozen=True, eq=False)
class CRFOutput:
    """What a `CRFHead` has learnt."""

    linear: Dense
    #: The graph whose legal sets are summed over, if it is not the classifier's own.
    summed: LabelGraph | None

    def scores(self, activations: Floats) -> Floats:
        return activations @ self.linear.weights + self.linear.bias

    def log_odds(self, scores: Floats, graph: LabelGraph) -> Floats:
        if self.summed is None:
            return as_log_odds(marginals(scores, graph))
        return as_log_odds(coherent(shared(marginals(scores, self.summed), rules_of(graph).rivals), graph))


@dataclass(frozen=True, eq=False)
class BallOutput:
    """What a `BallHead` has learnt."""

    model: ScoreModel
    temperature: float

    def scores(self, activations: Floats) -> Floats:
        return signed_distances(self.model, activations) / self.temperature

    def log_odds(self, scores: Floats, graph: LabelGraph) -> Floats:
        probabilities = ball_probabilities(scores, graph)
        return np.where(probabilities == expit(scores), scores, as_log_odds(probabilities))


@dataclass(frozen=True, eq=False)
class NeuralPredictor:
    """Hidden layers, a head, and how they were trained."""

    network: Network
    output: CRFOutput | BallOutput
    training: Training

    @property
    def scorer(self) -> None:
        """No classifier is wrapped."""

    @property
    def link(self) -> Link:
        """The scores need none."""
        output = self.output
        return Link.uniform(len(output.model.gamma if isinstance(output, BallOutput) else output.linear.bias))

    def activations(self, X: Any, graph: LabelGraph) -> Floats:
        return in_batches(self.network, as_features(X), _USUAL_WIDTH)

    def scores(self, X: Any, graph: LabelGraph) -> Floats:
        return in_batches(lambda rows: self.output.scores(self.network(rows)), as_features(X), _USUAL_WIDTH)

    def potentials(self, X: Any, graph: LabelGraph) -> Floats:
        return self.scores(X, graph)

    def decide(self, X: Any, graph: LabelGraph) -> Ints:
        """Equation (1). A row whose thresholded scores are legal is not searched, and the balls' break only clauses."""
        return map_inference(self.scores(X, graph), graph)

    def log_odds(self, X: Any, graph: LabelGraph) -> Floats:
        return self.output.log_odds(self.scores(X, graph), graph)


def balls_behind_network(classifier: Any) -> ScoreModel | None:
    """Return the balls of a fitted `NeuralClassifier`, or None for another head or classifier."""
    output = getattr(fitted_of(classifier).predictor, "output", None)
    return output.model if isinstance(output, BallOutput) else None
