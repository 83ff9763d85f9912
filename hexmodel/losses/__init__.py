"""The losses, each with the dual form that the lower bound needs.

With m = 1 − σ·s the shortfall of an entry from its margin, every loss of a row is a maximum over duals w,

    loss(m) = max_w  w·(m − 1) + worth(w),

where w lies in a convex subset of [0, 1]ˡ and is 0 for unknown targets. The best w is the slope in m.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import entr, expit

from hexmodel.arrays import Floats
from hexmodel.rows.targets import Signs


def shortfalls(scores: Floats, signs: Signs) -> Floats:
    """Return m = 1 − σ·s, and −∞ for unknown targets, which then cost nothing under any loss."""
    m = 1 - signs * scores
    if not signs.all():
        m[signs == 0] = -np.inf
    return m


class Loss(ABC):
    """A convex loss. Arguments have shape (n_samples, n_labels)."""

    #: Whether every w in [0, 1]ˡ is a valid dual, so that entries may be raised one by one.
    labelwise = True
    #: Whether the slopes are continuous.
    smooth = True

    @abstractmethod
    def evaluate(self, m: Floats, signs: Signs) -> tuple[Floats, Floats]:
        """Return each row's loss, and the slopes w."""

    @abstractmethod
    def worth(self, w: Floats, signs: Signs) -> Floats:
        """Return each row's term of the lower bound."""

    def project(self, w: Floats, signs: Signs) -> Floats:
        """Return valid duals near `w`."""
        return np.where(signs == 0, 0, np.clip(w, 0, 1))


class Hinge(Loss):
    """Σ max(0, m): the right side of (27) with δ = 1."""

    smooth = False

    def evaluate(self, m: Floats, signs: Signs) -> tuple[Floats, Floats]:
        return np.maximum(m, 0).sum(axis=1), (m > 0).astype(np.float64)

    def worth(self, w: Floats, signs: Signs) -> Floats:
        return w.sum(axis=1)


class SmoothHinge(Loss):
    """Σ of 0 for m ≤ 0, m²/2 up to m = 1, and m − ½ beyond."""

    def evaluate(self, m: Floats, signs: Signs) -> tuple[Floats, Floats]:
        positive = np.maximum(m, 0)
        w = np.minimum(positive, 1)
        return np.einsum("ik,ik->i", w, positive - w / 2), w

    def worth(self, w: Floats, signs: Signs) -> Floats:
        return np.einsum("ik,ik->i", w, 1 - w / 2)


class Logistic(Loss):
    """Σ log(1 + exp(−σ·s))."""

    def evaluate(self, m: Floats, signs: Signs) -> tuple[Floats, Floats]:
        return np.logaddexp(0, m - 1).sum(axis=1), expit(m - 1)

    def worth(self, w: Floats, signs: Signs) -> Floats:
        return (entr(w) + entr(1 - w)).sum(axis=1)


class SeparationRanking(Loss):
    """log(1 + Σ_true exp m) + log(1 + Σ_false exp m).

    It is a smooth upper bound on the worst true label's hinge plus the worst false label's. The paper
    smooths that loss as its reference [24] does; this smoothing is ours.
    """

    labelwise = False

    def evaluate(self, m: Floats, signs: Signs) -> tuple[Floats, Floats]:
        true = signs > 0
        tops = [np.where(side, m, 0).max(axis=1, keepdims=True, initial=0) for side in (true, ~true)]
        powers = np.exp(m - np.where(true, *tops))
        totals = [np.exp(-top) + total for top, total in zip(tops, _side_sums(powers, signs), strict=True)]
        losses = tops[0] + tops[1] + np.log(totals[0] * totals[1])
        return losses.ravel(), powers / np.where(true, *totals)

    def worth(self, w: Floats, signs: Signs) -> Floats:
        left_over = np.maximum(1 - np.hstack(_side_sums(w, signs)), 0)
        return (w + entr(w)).sum(axis=1) + entr(left_over).sum(axis=1)

    def project(self, w: Floats, signs: Signs) -> Floats:
        w = super().project(w, signs)
        return w / np.maximum(np.where(signs > 0, *_side_sums(w, signs)), 1)


def _side_sums(values: Floats, signs: Signs) -> list[Floats]:
    """Sum each row over its true labels and over its false ones, as two columns."""
    return [np.einsum("ik,ik->i", values, side)[:, None] for side in (signs > 0, signs < 0)]


LOSSES: dict[str, Loss] = {
    "hinge": Hinge(),
    "smooth_hinge": SmoothHinge(),
    "logistic": Logistic(),
    "separation_ranking": SeparationRanking(),
}
