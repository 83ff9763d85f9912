"""Inputs that break a rule, found from the balls and confirmed by their scores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from scipy.linalg import qr, solve_triangular

from hexmodel.arrays import Bools, Floats, Ints, frozen, squared_norms
from hexmodel.balls.model import UNDERFLOW, ScoreModel, rounding_unit
from hexmodel.margins import LabelMargins, per_label
from hexmodel.targets import Label

#: Such as ("cat", "excludes", "dog").
Rule: TypeAlias = tuple[Label, str, Label]

_RULES_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Reach:
    """The embeddings that inputs reach, u + range(Uᵀ), and the way back from one to an input.

    Coordinates z on that set, with μ = u + Qz, come from a QR factorization of Uᵀ with column pivoting. The pivots
    are a few strong features that reach it all, so an input needs no others.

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


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Witness:
    """An input that breaks a rule.

    Attributes
    ----------
    rule : (label, "implies" or "excludes", label)
    x : ndarray of shape (n_features,)
        An input of the `ScoreModel`. It has no more nonzero entries than the model's rank.
    scores : (float, float)
        Those of the rule's two labels at `x`.
    illegal : bool
        Whether ``model.predict([x])`` breaks the rule. At margin 0 it always does. At a larger margin, False says that
        the scores break only condition (5) or (6), and that no input was found whose prediction is illegal.
    """

    rule: Rule
    scores: tuple[float, float]
    illegal: bool
    _n_features: int
    _features: Ints
    _values: Floats

    @property
    def x(self) -> Floats:
        """The input. It is written out on request, since thousands of wide ones would fill the memory."""
        return _written_out(self._n_features, self._features, self._values)

    def __repr__(self) -> str:
        outcome = "breaks" if self.illegal else "is within the margin of breaking"
        return (
            f"<Witness: x {outcome} {rule_text(self.rule)}, with scores {self.scores[0]:.4g} and {self.scores[1]:.4g}>"
        )


class Counterexamples(NamedTuple):
    """What became of each unproved rule."""

    witnesses: tuple[Witness, ...]
    unreached: tuple[Rule, ...]
    borderline: tuple[Rule, ...]


def rule_text(rule: Rule) -> str:
    """Return ``'cat' excludes 'dog'``."""
    return f"{rule[0]!r} {rule[1]} {rule[2]!r}"


def find_counterexamples(
    model: ScoreModel, labels: Sequence[Label], unproved: Mapping[str, Ints], margins: LabelMargins
) -> Counterexamples:
    """Find an input that breaks each unproved rule, given as pairs by verb, or that there is none."""
    if not any(map(len, unproved.values())):
        return Counterexamples((), (), ())
    witnesses = []
    unreached: list[Rule] = []
    borderline: list[Rule] = []
    with np.errstate(all="ignore"):  # what overflows is neither confirmed nor ruled out
        search = _Search(Reach.of(model), labels)
        for verb, pairs in _in_batches(unproved):
            # An illegal prediction breaks the rule at every margin, so it is preferred.
            found = search.witnesses(verb, pairs, per_label(0.0, len(labels)))
            if np.any(margins):
                found = [
                    first or second for first, second in zip(found, search.witnesses(verb, pairs, margins), strict=True)
                ]
            for (i, j), witness, ruled_out in zip(pairs, found, search.rules_out(verb, pairs, margins), strict=True):
                if witness is not None:
                    witnesses.append(witness)
                else:
                    (unreached if ruled_out else borderline).append((labels[i], verb, labels[j]))
    return Counterexamples(tuple(witnesses), tuple(unreached), tuple(borderline))


def breaks(verb: str, pairs: Ints, scores: Floats, margins: LabelMargins) -> Bools:
    """Whether each rule's two scores break (5) or (6). At a margin of 0, a score of 0 is no prediction, as in (22)."""
    delta_i, delta_j = margins.of_pairs(verb, pairs)
    first, second = scores.T
    if verb == "implies":
        return (first > -delta_i) & ((second < delta_j) | (second <= 0))
    return (first > -delta_i) & (second > -delta_j)


class _Search:
    """Looks for each rule's overlap on the line through the centres of the two balls that inputs reach."""

    def __init__(self, reach: Reach, labels: Sequence[Label]) -> None:
        self._reach = reach
        self._labels = labels
        self._centers, self._gamma, self._error = reach.cut()

    def witnesses(self, verb: str, pairs: Ints, margins: LabelMargins) -> list[Witness | None]:
        """Try the middle of each overlap."""
        reach = self._reach
        start, end, direction = self._overlap(verb, pairs, margins, np.zeros(len(self._gamma)))
        values = reach.inputs(self._centers[pairs[:, 0]] + ((start + end) / 2)[:, None] * direction)
        found: list[Witness | None] = [None] * len(pairs)
        tried = np.flatnonzero((start <= end) & np.isfinite(values).all(axis=1))
        scores = self._scores(verb, pairs[tried], values[tried], margins)
        broken = breaks(verb, pairs[tried], scores, margins)
        for k, (first, second) in zip(tried[broken], scores[broken].tolist(), strict=True):
            found[k] = Witness(
                rule=(self._labels[pairs[k, 0]], verb, self._labels[pairs[k, 1]]),
                scores=(first, second),
                illegal=first > 0 and (second > 0) == (verb == "excludes"),
                _n_features=len(reach.model.U),
                _features=reach.features,
                _values=frozen(values[k]),
            )
        return found

    def rules_out(self, verb: str, pairs: Ints, margins: LabelMargins) -> Bools:
        """Whether there is no overlap, even if each ball is off by its rounding error in the worse direction."""
        error = self._error + rounding_unit(self._reach.model.rank) * np.max(margins, axis=0)
        start, end, _ = self._overlap(verb, pairs, margins, error)
        return (start > end) & np.isfinite(error[pairs]).all(axis=1)

    def _overlap(self, verb: str, pairs: Ints, margins: LabelMargins, error: Floats) -> tuple[Floats, Floats, Floats]:
        """Where a rule is broken: from `start` to `end`, measured from centre i along `direction`, towards centre j."""
        i, j = pairs.T
        steps = self._centers[j] - self._centers[i]
        distance = np.hypot.reduce(steps, axis=1, initial=0)
        direction = np.where(distance[:, None] > 0, steps / distance[:, None], np.eye(1, self._reach.n_axes))
        outer = self._gamma + margins.false + error
        # With no axis there is one point to reach, and so no room inside a ball.
        radii = np.where(outer < 0, -np.inf, np.sqrt(outer) if self._reach.n_axes else 0)
        if verb == "excludes":
            return np.maximum(-radii[i], distance - radii[j]), np.minimum(radii[i], distance + radii[j]), direction
        inner = self._gamma - margins.true - error
        parent_starts = distance - np.sqrt(np.maximum(inner[j], 0))  # a ball that seems empty may still hold its centre
        return -radii[i], np.minimum(radii[i], parent_starts), direction

    def _scores(self, verb: str, pairs: Ints, values: Floats, margins: LabelMargins) -> Floats:
        """Score each rule's two labels at its input: by the whole model, wherever rounding could change the outcome."""
        model = self._reach.model
        mu, drift = self._reach.embed(values)
        squared = np.column_stack([squared_norms(mu - model.centers[label]) for label in pairs.T])
        scores = model.gamma[pairs] - squared
        sizes = np.abs(model.gamma[pairs]) + squared + squared_norms(model.centers)[pairs]
        error = rounding_unit(model.rank) * sizes + drift[:, None] * (2 * np.sqrt(squared) + drift[:, None]) + UNDERFLOW
        delta_i, delta_j = margins.of_pairs(verb, pairs)
        thresholds = np.column_stack([-delta_i, delta_j if verb == "implies" else -delta_j])
        clear = (np.abs(scores - thresholds) > error) & (np.abs(scores) > error)
        for k in np.flatnonzero(~clear.all(axis=1)):
            scores[k] = model.scores([_written_out(len(model.U), self._reach.features, values[k])])[0, pairs[k]]
        return scores


def _in_batches(pairs_by_verb: Mapping[str, Ints]) -> Iterator[tuple[str, Ints]]:
    for verb, pairs in pairs_by_verb.items():
        for start in range(0, len(pairs), _RULES_AT_ONCE):
            yield verb, pairs[start : start + _RULES_AT_ONCE]


def _written_out(n_features: int, features: Ints, values: Floats) -> Floats:
    x = np.zeros(n_features)
    x[features] = values
    return x
