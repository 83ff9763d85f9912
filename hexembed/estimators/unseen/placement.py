"""Give each new label a ball among the trained ones, from the top of the graph down."""

from dataclasses import dataclass, field

import numpy as np

from hexembed.estimators.unseen.room import Ball, Room, Spheres
from hexmodel.arrays import Bools, Floats, dense
from hexmodel.graph.rules import Rules

#: An empty ball has γ = −δ − this, so that no score comes near −δ.
_EMPTY = 1.0
#: The quantile of its relatives' γ that a new label wishes for. The smaller balls are those that rivals have squeezed.
_TYPICAL = 0.75
#: However near a rival lies, a new ball keeps this share of its radius when they divide the room.
_LEAST_SHARE = 0.5


def typical_gamma(gamma: Floats) -> float:
    """Return a usual γ among the balls that are not empty, or that of an empty ball if all are."""
    return float(np.quantile(gamma[gamma > 0], _TYPICAL)) if (gamma > 0).any() else -_EMPTY


@dataclass(eq=False, kw_only=True)
class Placement:
    """Balls for all the labels: the trained ones, and for the others those wished for, until `settle` places them."""

    rules: Rules
    centers: Floats
    gamma: Floats
    is_new: Bools
    #: Each label's δ: its outer sphere is where s = −δ, and its inner one where s = δ.
    outer_margins: Floats
    inner_margins: Floats
    #: Whether old balls give way to new rivals that are no deeper.
    make_room: bool
    #: The labels that have had their turn, and those of them whose balls were placed.
    _visited: Bools = field(init=False)
    _placed: Bools = field(init=False)

    def __post_init__(self) -> None:
        self.centers = self.centers.copy()
        self.gamma = self.gamma.copy()
        self._visited = np.zeros_like(self.is_new)
        self._placed = np.zeros_like(self.is_new)

    def settle(self) -> None:
        """Place each new ball, and cut down each old one that then breaks a rule."""
        # At each depth the new labels come first, and first of all those that must hold old balls.
        holds_old = self.rules.ancestors.T @ ~self.is_new
        may_change = (self.rules.ancestors @ self.is_new) | self.make_room
        for label in np.lexsort((~holds_old, ~self.is_new, self.rules.depths)).tolist():
            if self.is_new[label] or (may_change[label] and self._is_in_the_way(label)):
                wish = self._wish(label)
                ball = self._room(label).nearest(wish) if wish.gamma > 0 else wish
                self.centers[label] = ball.center
                self.gamma[label] = ball.gamma if ball.gamma > 0 else -self.outer_margins[label] - _EMPTY
                self._placed[label] = True
            self._visited[label] = True

    @property
    def _waiting(self) -> Bools:
        return self.is_new & ~self._placed

    @property
    def _outer_squares(self) -> Floats:
        return self.gamma + self.outer_margins

    def _is_in_the_way(self, label: int) -> bool:
        """Whether an old ball sticks out of a placed one above it, or meets a new rival that it must give way to."""
        if self._outer_squares[label] < 0:
            return False
        room = self._room_within(
            label,
            containers=self._inner(self._above(label) & self._placed),
            rivals=self._outer(self._rivals(label) & self._placed & self.is_new & self.make_room),
        )
        return room.largest_gamma(self.centers[label]) < self.gamma[label]

    def _wish(self, label: int) -> Ball:
        """A new ball leaves later rivals their share, but is no smaller than one that it must hold."""
        gamma = self.gamma[label]
        if self.is_new[label]:
            shared = self._share(label) ** 2 * gamma if gamma > 0 else gamma
            gamma = np.max(self._contents(label).radii ** 2 + self.inner_margins[label], initial=shared)
        return Ball(self.centers[label].copy(), gamma)

    def _share(self, label: int) -> float:
        """The share of its radius that a new ball keeps if it and each yielding rival shrink alike until they touch."""
        rivals = self._outer(self._topmost(self._rivals(label)) & self._yielding(label))
        shares = rivals.distances(self.centers[label]) / (np.sqrt(self._outer_squares[label]) + rivals.radii)
        return max(shares.min(initial=1), _LEAST_SHARE)

    def _yielding(self, label: int) -> Bools:
        """The labels that will make way for this one, when their turn comes."""
        return ~self._visited if self.make_room and self.is_new[label] else self._waiting

    def _room(self, label: int) -> Room:
        containers = self._inner(self._above(label))
        if not self.is_new[label]:  # an old label may lose rows, but gains none
            containers = containers.joined(self._outer(np.arange(len(self.gamma)) == label))
        rivals = self._outer(self._topmost(self._rivals(label) & ~self._yielding(label)))
        return self._room_within(label, containers=containers, rivals=rivals)

    def _room_within(self, label: int, *, containers: Spheres, rivals: Spheres) -> Room:
        return Room(
            containers=containers,
            rivals=rivals,
            contents=self._contents(label),
            outer_margin=self.outer_margins[label],
            inner_margin=self.inner_margins[label],
        )

    def _contents(self, label: int) -> Spheres:
        return self._outer(self._topmost(self._below(label) & ~self._waiting))

    def _above(self, label: int) -> Bools:
        return dense(self.rules.ancestors[[label]])[0] & (np.arange(len(self.gamma)) != label)

    def _below(self, label: int) -> Bools:
        return dense(self.rules.ancestors[:, [label]])[:, 0] & (np.arange(len(self.gamma)) != label)

    def _rivals(self, label: int) -> Bools:
        """All that a label excludes, also through its ancestors and theirs."""
        ancestors = self.rules.ancestors
        return (self.rules.rivals.rows(ancestors[[label]].indices) @ ancestors.T).sum(axis=0) > 0

    def _topmost(self, labels: Bools) -> Bools:
        """Those of some labels that imply no other of them. The others end up inside their balls."""
        return labels & (self.rules.ancestors @ labels.astype(np.int64) == 1)

    def _outer(self, labels: Bools) -> Spheres:
        """Where s ≥ −δ, for those of some labels that have such points."""
        labels = labels & (self._outer_squares >= 0)
        return Spheres(self.centers[labels], np.sqrt(self._outer_squares[labels]))

    def _inner(self, labels: Bools) -> Spheres:
        """Where s ≥ δ. Nothing fits in a radius of 0, which stands for an empty set too."""
        return Spheres(self.centers[labels], np.sqrt(np.maximum(self.gamma - self.inner_margins, 0)[labels]))
