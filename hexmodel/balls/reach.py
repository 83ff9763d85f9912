"""The embeddings that inputs reach: the affine set u + range(Uᵀ), and the way back from it to an input."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import qr, solve_triangular

from hexmodel.arrays import Floats, Ints, squared_norms
from hexmodel.balls.model import UNDERFLOW, ScoreModel, rounding_unit


@dataclass(frozen=True, eq=False)
class Reach:
    """Coordinates z on that set, with μ = u + Qz, from a QR factorization of Uᵀ with column pivoting.

    The pivots are a few strong features that reach it all, so an input needs no others.

    Attributes
    ----------
    features : ndarray of shape (n_axes,)
        The pivots.
    Q : ndarray of shape (rank, n_axes)
    R : ndarray of shape (n_axes, n_axes)
        Upper triangular, with QR = U[features]ᵀ.
    condition : float
        About how many times the rounding of U the axes may be off by.
    """

    model: ScoreModel
    features: Ints
    Q: Floats
    R: Floats
    condition: float

    @classmethod
    def of(cls, model: ScoreModel) -> Self:
        """Factorize U. If an axis seems to be missing, features in tiny units may yet supply it."""
        peaks = np.abs(model.U).max(axis=1, initial=0)
        used = np.flatnonzero(peaks)
        if not len(used):
            return cls(model, used, np.zeros((model.rank, 0)), np.zeros((0, 0)), 1.0)
        for scales in np.full(len(used), peaks.max()), peaks[used]:
            Q, R, order = qr(model.U[used].T / scales, mode="economic", pivoting=True)
            strengths = np.abs(np.diag(R))
            n_axes = np.count_nonzero(strengths > rounding_unit(model.rank) * strengths[0])
            if n_axes == model.rank:
                break
        pivots = order[:n_axes]
        condition = strengths[0] / strengths[n_axes - 1]
        return cls(model, used[pivots], Q[:, :n_axes], R[:n_axes, :n_axes] * scales[pivots], condition)

    @property
    def n_axes(self) -> int:
        return len(self.features)

    @property
    def origin(self) -> Floats:
        """u, the embedding of x = 0."""
        return np.zeros(self.model.rank) if self.model.offset is None else self.model.offset

    def cut(self) -> tuple[Floats, Floats, Floats]:
        """Return the balls that this set cuts from the model's: their centres z, their γ, and its possible error."""
        moved = self.model.centers - self.origin
        centers = moved @ self.Q
        gamma = self.model.gamma - squared_norms(moved - centers @ self.Q.T)
        sizes = np.abs(self.model.gamma) + squared_norms(moved)
        return centers, gamma, self.condition * rounding_unit(self.model.rank) * sizes + UNDERFLOW

    def inputs(self, points: Floats) -> Floats:
        """Return, for each row z, the values of `features` that lead there when all other features are 0."""
        if not np.diag(self.R).all():  # it underflowed, so no float is large enough
            return np.full(points.shape, np.inf)
        return solve_triangular(self.R, points.T, check_finite=False).T if self.n_axes else points

    def embed(self, values: Floats) -> tuple[Floats, Floats]:
        """Return μ for each row of `inputs`, and how far from it another order of summation could land."""
        U = self.model.U[self.features]
        terms = np.abs(values) @ np.abs(U) + np.abs(self.origin)
        return values @ U + self.origin, rounding_unit(self.n_axes) * terms.sum(axis=1)
