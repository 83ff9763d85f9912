"""The score model: every label is a ball in a shared embedding space."""

from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from hexmodel.arrays import (
    Floats,
    Ints,
    as_features,
    as_floats,
    as_matrix,
    dense,
    frozen,
    is_dask,
    map_rows,
    squared_norms,
)
from hexmodel.errors import InputError, counted

#: Differences of centres are formed this many entries at a time.
_CHUNK_ENTRIES = 2**18
#: Underflow changes no sum of squares or of products by as much as this.
UNDERFLOW = 1e-290
_SMALLEST = Fraction(np.finfo(np.float64).smallest_subnormal)
_LARGEST = float(np.finfo(np.float64).max)
#: A solver's θ may miss being symmetric and semidefinite by this share of max(1, its largest entry).
_INACCURACY = 1e-3


@dataclass(frozen=True, eq=False, repr=False)
class ScoreModel:
    """Score label k as s_k(x) = γ_k − ‖μ − ν_k‖², with μ = Uᵀx + offset: equation (9).

    A label is predicted where its score is positive, that is, where μ lies inside its ball.

    Parameters
    ----------
    U : array of shape (n_features, rank)
    centers : array of shape (n_labels, rank)
        The centres ν of the balls.
    gamma : array of shape (n_labels,)
        Their squared radii. A ball with γ ≤ 0 is never predicted.
    offset : array of shape (rank,), optional
        The offset u of equation (7).
    V : array of shape (n_label_features, rank), optional
        With label features Ψ, the factor for which ``centers = Ψ @ V``. Only `theta` and `trace` read it.

    Examples
    --------
    >>> model = ScoreModel(U=[[1.0]], centers=[[0.0], [1.0]], gamma=[1.0, 9.0])
    >>> model.scores([[2.0]]).tolist(), model.predict([[2.0]]).tolist()
    ([[-3.0, 8.0]], [[0, 1]])
    """

    U: Floats
    centers: Floats
    gamma: Floats
    _: KW_ONLY
    offset: Floats | None = None
    V: Floats | None = None

    def __post_init__(self) -> None:
        rank = self._store("U", (None, None), "(n_features, rank)")[1]
        n_labels = self._store("centers", (None, rank), f"(n_labels, {rank}), with as many columns as U")[0]
        self._store("gamma", (n_labels,), f"({n_labels},), one value for each centre")
        if self.offset is not None:
            self._store("offset", (rank,), f"({rank},), one value for each column of U")
        if self.V is not None:
            self._store("V", (None, rank), f"(n_label_features, {rank}), with as many columns as U")

    def _store(self, name: str, shape: tuple[int | None, ...], wanted: str) -> tuple[int, ...]:
        """Replace a field by a checked, read-only copy, so that a proof about it stays true."""
        array = np.array(as_floats(getattr(self, name), name), order="C")
        if array.ndim != len(shape) or any(n not in (None, m) for n, m in zip(shape, array.shape, strict=True)):
            raise InputError(f"{name} must have shape {wanted}; got {array.shape}.")
        if not np.isfinite(array).all():
            where = np.argwhere(~np.isfinite(array))[0]
            raise InputError(f"{name}{where.tolist()} is {array[tuple(where)]}. Every value must be finite.")
        object.__setattr__(self, name, frozen(array))
        return array.shape

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()  # pickling forgets that the arrays are read-only

    def __repr__(self) -> str:
        features = counted(len(self.U), "feature")
        labels = counted(len(self.gamma), "label")
        return f"<ScoreModel: {features}, {labels}, rank {self.rank}>"

    @property
    def rank(self) -> int:
        """The dimension of the embedding."""
        return self.U.shape[1]

    def factor(self) -> Floats:
        """Return B. Its rows are the features, the offset if any, then the labels."""
        return np.vstack(self._factors())

    def theta(self) -> Floats:
        """Return θ = BBᵀ of equation (8). Its rows are the features, the offset if any, then the labels."""
        B = self.factor()
        return B @ B.T

    def spectrum(self) -> Floats:
        """Return the eigenvalues of θ that are above rounding error, largest first, without forming θ."""
        B = self.factor()
        values = np.linalg.svdvals(B)
        return values[values > values.max(initial=0) * max(B.shape) * np.finfo(np.float64).eps] ** 2

    @classmethod
    def from_theta(
        cls, theta: Any, gamma: Any, *, fit_intercept: bool = False, label_features: Any = None
    ) -> "ScoreModel":
        """Return the model with this θ and γ, such as another solver's answer. The options are those of its `Problem`.

        Slightly negative eigenvalues count as 0. Solvers meet constraints only roughly, so `repair` the model next.
        """
        gamma = as_floats(gamma, "gamma")
        if gamma.ndim != 1 or not gamma.size:
            raise InputError(f"gamma must have shape (n_labels,), one value for each label; got {gamma.shape}.")
        if not isinstance(fit_intercept, bool | np.bool_):
            raise InputError(f"fit_intercept must be True or False; got {fit_intercept!r}.")
        psi = None if label_features is None else dense(as_matrix(label_features, "label_features"))
        if psi is not None and len(psi) != len(gamma):
            raise InputError(f"label_features has {len(psi)} rows and gamma has {len(gamma)}. Give both one a label.")
        theta = dense(as_matrix(theta, "theta"))
        n_inputs = len(theta) - (len(gamma) if psi is None else psi.shape[1])
        n_features = n_inputs - int(fit_intercept)
        if theta.shape != (len(theta),) * 2 or n_features < 1:
            raise InputError(
                "theta must be square, with a row for each feature, for the offset if there is one, and for each label "
                f"or label feature: {len(theta) - n_features + 1} or more. Its shape is {theta.shape}."
            )
        B = _factor(theta)
        V = B[n_inputs:]
        offset = B[n_features] if fit_intercept else None
        if psi is None:
            return cls(B[:n_features], V, gamma, offset=offset)
        return cls(B[:n_features], psi @ V, gamma, offset=offset, V=V)

    def trace(self) -> float:
        """Return tr θ without forming θ."""
        return float(sum(np.vdot(factor, factor) for factor in self._factors()))

    def _factors(self) -> list[Floats]:
        offset = [] if self.offset is None else [self.offset]
        return [self.U, *offset, self.centers if self.V is None else self.V]

    def embed(self, X: Any) -> Floats:
        """Return μ for each row of X, dense or sparse, with shape (n_samples, rank)."""
        X = as_features(X)
        if X.shape[1] != len(self.U):
            raise InputError(
                f"X has {counted(X.shape[1], 'feature')}, but the model takes {len(self.U):,}. "
                "Prepare X as the training data was prepared."
            )
        with np.errstate(over="ignore", invalid="ignore"):
            return X @ self.U if self.offset is None else X @ self.U + self.offset

    def scores(self, X: Any) -> Floats:
        """Return the scores, with shape (n_samples, n_labels).

        The sign of each is exact for the computed μ, so rounding cannot break a rule that `verify` proves.
        A Dask array gives a lazy one.
        """
        if is_dask(X):
            return map_rows(self.scores, X, len(self.gamma))
        return ball_scores(self.embed(X), self.centers, self.gamma)

    def predict(self, X: Any) -> Ints:
        """Return 1 where a score is positive and 0 elsewhere, each label alone: equation (22)."""
        return (self.scores(X) > 0).astype(np.int64)


def check_is_model(model: Any) -> None:
    """Refuse anything but a ScoreModel."""
    if not isinstance(model, ScoreModel):
        raise InputError(
            f"Expected a ScoreModel, got {type(model).__name__}. Pass solution.model, or a fitted "
            "classifier's solution_.model."
        )


def rounding_unit(rank: int) -> float:
    """Bound the rounding error of a score near zero, as a multiple of |γ| + ‖ν‖².

    The terms of the expanded score sum to at most 10 (|γ| + ‖ν‖²) in size there, as ‖μ‖ ≤ ‖ν‖ + √γ, and a
    dot product of length r is off by at most r · eps / 2 of that.
    """
    return 8 * (rank + 4) * float(np.finfo(np.float64).eps)


def expanded_scores(mu: Floats, centers: Floats, bias: Floats) -> Floats:
    """Return b + 2 μ·ν − ‖μ‖², where b = γ − ‖ν‖², as a single matrix product."""
    points, labels = score_factors(mu, centers, bias)
    return points @ labels.T


def score_factors(mu: Floats, centers: Floats, bias: Floats) -> tuple[Floats, Floats]:
    """Return (μ, 1, ‖μ‖²) for each row and (2ν, b, −1) for each label, whose inner products are the scores."""
    points = np.empty((len(mu), mu.shape[1] + 2), dtype=mu.dtype)
    points[:, :-2] = mu
    points[:, -2] = 1
    points[:, -1] = squared_norms(mu)
    labels = np.empty((len(centers), mu.shape[1] + 2), dtype=mu.dtype)
    labels[:, :-2] = 2 * centers
    labels[:, -2] = bias
    labels[:, -1] = -1
    return points, labels


def ball_scores(mu: Floats, centers: Floats, gamma: Floats) -> Floats:
    """Return γ − ‖μ − ν‖² with exact signs: the fast formula, redone wherever it leaves the sign in doubt."""
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        sizes = squared_norms(centers)
        scores = expanded_scores(mu, centers, gamma - sizes)
        magnitudes = np.abs(scores)
        settled = magnitudes > rounding_unit(centers.shape[1]) * (np.abs(gamma) + sizes) + UNDERFLOW
        if settled.all() and magnitudes.max(initial=0) < np.inf:
            return scores
        unsettled = ~settled | (magnitudes == np.inf)
        for k in np.flatnonzero(unsettled.any(axis=0)):
            rows = np.flatnonzero(unsettled[:, k])
            scores[rows, k] = _direct_scores(mu[rows], centers[k], gamma[k])
    return scores


def _direct_scores(mu: Floats, center: Floats, gamma: float) -> Floats:
    """One ball's scores by the form in which nothing cancels until the end, and where need be in rationals."""
    differences = mu - center
    finite = np.isfinite(mu).all(axis=1)
    scores = np.where(finite, gamma - squared_norms(differences), -np.inf)  # an overflowing μ is in no ball
    in_doubt = np.abs(scores) < rounding_unit(len(center)) * abs(gamma) + UNDERFLOW
    if gamma > _LARGEST / 2:  # rounding alone may have taken the distance past the largest float
        in_doubt |= finite & (scores == -np.inf)
    for row in np.flatnonzero(in_doubt & differences.any(axis=1)):
        scores[row] = _with_its_sign(Fraction(gamma) - exact_squared_distance(mu[row], center))
    return scores


def _with_its_sign(score: Fraction) -> float:
    """The nearest finite float that is 0 only if the score is."""
    sign = (score > 0) - (score < 0)
    return sign * float(min(max(abs(score), _SMALLEST), Fraction(_LARGEST)))


def exact_squared_distance(p: Floats, q: Floats) -> Fraction:
    """Return ‖p − q‖² with no rounding."""
    differences = (Fraction(a) - Fraction(b) for a, b in zip(p.tolist(), q.tolist(), strict=True))
    return sum((difference * difference for difference in differences), Fraction(0))


def squared_distances(centers: Floats, first: Ints, second: Ints) -> Floats:
    """Return D = ‖ν_i − ν_j‖² for each pair of labels: equation (10)."""
    step = _CHUNK_ENTRIES // max(1, centers.shape[1])
    if len(first) <= step:
        return squared_norms(centers[first] - centers[second])
    chunks = (slice(start, start + step) for start in range(0, len(first), step))
    return np.concatenate([squared_norms(centers[first[part]] - centers[second[part]]) for part in chunks])


def _factor(theta: Floats) -> Floats:
    """Lemma 1: B with θ = BBᵀ, its longest column first, and none for an eigenvalue that is only rounding."""
    allowed = _INACCURACY * max(1.0, np.abs(theta).max())
    if np.abs(theta - theta.T).max() > allowed:
        raise InputError("theta is not symmetric. If a solver gave one triangle of it, fill in the other.")
    eigenvalues, vectors = np.linalg.eigh((theta + theta.T) / 2)
    if eigenvalues[0] < -allowed:
        raise InputError(
            f"theta has the eigenvalue {eigenvalues[0]:.3g}, so it is not positive semidefinite. "
            "Check the order of its entries, and that the solver converged."
        )
    kept = np.flatnonzero(eigenvalues > len(theta) * np.finfo(np.float64).eps * max(eigenvalues[-1], 0))[::-1]
    return vectors[:, kept] * np.sqrt(eigenvalues[kept])
