"""Impute and scale the numeric columns.

scikit-learn's SimpleImputer and StandardScaler are not used: their sums and squares overflow on values that a file
may well hold, such as 1e200, and their running means round otherwise than those of the models that are saved.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from hexmodel.arrays import Matrix, dense

#: A column is constant if its standard deviation is below this share of its largest value, since that is rounding.
CONSTANT_BELOW = 1e-14


@dataclass(frozen=True)
class NumericColumns:
    """What fills a gap in each numeric column (nothing means 0), and what divides the column if it is standardised."""

    count: int
    standardise: bool
    fill: list[float]
    scale: list[float]

    @classmethod
    def learn(cls, X: Matrix) -> Self:
        """Standardise dense numbers. Those that are sparse, or all 0 or 1, keep their zeros."""
        count = X.shape[1]
        if sparse.issparse(X):
            return cls(count, standardise=False, fill=[], scale=[])
        known = ~np.isnan(X)
        # Working on values within ±1 keeps the squares from overflowing.
        peak = np.abs(X).max(axis=0, where=known, initial=np.finfo(float).tiny)
        mean = (X / peak).sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
        if np.all((X == 0) | (X == 1) | ~known):
            return cls(count, standardise=False, fill=mean.round().tolist(), scale=[])
        deviation = np.where(known, X / peak - mean, 0.0).std(axis=0)
        scale = np.where(deviation > CONSTANT_BELOW, deviation * peak, 0.0)
        return cls(count, standardise=True, fill=(mean * peak).tolist(), scale=scale.tolist())

    def encode(self, X: Matrix) -> Matrix:
        """Return dense rows of about unit length if `standardise`, and otherwise sparse rows that are only imputed."""
        fill = np.array(self.fill)
        if self.standardise:
            X = dense(X)
            scale = np.array(self.scale)
            standardised = np.divide(X - fill, scale, out=np.zeros(X.shape), where=(scale > 0) & ~np.isnan(X))
            return standardised / np.sqrt(self.count)
        X = sparse.csr_array(X, copy=True)
        X.sum_duplicates()
        X.data = np.where(np.isnan(X.data), fill[X.indices] if self.fill else 0.0, X.data)
        X.eliminate_zeros()
        return X
