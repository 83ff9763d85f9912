"""Training rows that are new at every draw."""

import numpy as np
from scipy import sparse

from hexembed.estimators.neural.recipe import Recipe
from hexmodel.arrays import Floats, Ints, Matrix
from hexmodel.targets import Signs


class NoisyRows:
    """Scaled rows in float32, with a recipe's noise and variation.

    Gaussian noise has no direction. Variation has those in which rows with the same labels differ, so a label with
    few rows borrows the spread of all the others.
    """

    def __init__(self, X: Matrix, signs: Signs, recipe: Recipe, rng: np.random.Generator) -> None:
        self._X = X.astype(np.float32)
        self._noise = recipe.noise
        self._rng = rng
        self._variations = None
        if recipe.variation and not sparse.issparse(X):
            self._variations = (recipe.variation * _deviations(X, signs)).astype(np.float32)

    def __getitem__(self, rows: Ints) -> Matrix:
        rng = self._rng
        X = self._X[rows]
        if sparse.issparse(X):
            X.data *= 1 + self._noise * rng.standard_normal(X.nnz, np.float32)
            return X
        X += self._noise * rng.standard_normal(X.shape, np.float32)
        if self._variations is not None:
            others = rng.integers(len(self._variations), size=len(rows))
            X += self._variations[others] * rng.choice(np.array([-1, 1], np.float32), (len(rows), 1))
        return X


def label_sets(signs: Signs) -> Ints:
    """Return a number for each row, shared by those with the same targets."""
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in signs])


def _deviations(X: Floats, signs: Signs) -> Floats:
    """Each row less the mean of those with its targets."""
    sets = label_sets(signs)
    members = sparse.csr_array((np.ones(len(X)), (sets, np.arange(len(X)))))
    return X - (members @ X / np.bincount(sets)[:, None])[sets]
