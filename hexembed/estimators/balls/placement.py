"""Give each new label a ball among the trained ones, from the top of the graph down.

The other balls leave it a feasible `Region`, in which it takes the ball that is nearest to the one wished for.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import optimize

from hexmodel.arrays import Bools, Floats, dense
from hexmodel.graph.rules import Rules

#: A ball keeps this share of the lengths involved clear of the others, which is far more than rounding can take.
_SLACK = 1e-9
#: Where there is space, a ball reaches this share beyond those that it holds, which covers their slack.
_OVERSHOOT = 1e-6
#: Moving by one radius costs 1, and resizing this times (log ratio)²: a shrunken ball misses more than a moved one.
_RESIZING_COST = 10.0
#: The cost of leaving a ball to stick out by one radius. It is high, since that changes an old label's predictions.
_SPILLING_COST = 100.0
#: The search changes the logarithm of the radius by at most this.
_MAX_LOG_RATIO = 10.0
#: It starts this share of a radius off centre, since a distance has no gradient at 0.
_NUDGE = 1e-3
_SEARCH = {"maxiter": 100, "ftol": 1e-10}
_TINY = np.finfo(np.float64).tiny

#: An empty ball has γ = −δ − this, so that no score comes near −δ.
_EMPTY = 1.0
#: The quantile of its relatives' γ that a new label wishes for. The smaller balls are those that rivals have squeezed.
_TYPICAL = 0.75
#: However near a rival lies, a new ball keeps this share of its radius when they divide the space.
_LEAST_SHARE = 0.5


class Ball(NamedTuple):
    """A centre ν and a squared radius γ."""

    center: Floats
    gamma: float


class Spheres(NamedTuple):
    """Centres of shape (n, rank), and radii."""

    centers: Floats
    radii: Floats

    def distances(self, point: Floats) -> Floats:
        """Return how far each centre is from a point."""
        return np.linalg.norm(point - self.centers, axis=1)

    def reaches(self, point: Floats) -> Floats:
        """Return how far each sphere's far side is."""
        return self.distances(point) + self.radii

    def directions(self, point: Floats) -> Floats:
        """Return the gradient of each distance, or 0 where it has none."""
        return (point - self.centers) / np.maximum(self.distances(point), _TINY)[:, None]

    def joined(self, others: "Spheres") -> "Spheres":
        """Return these spheres and some others."""
        return Spheres(np.vstack([self.centers, others.centers]), np.concatenate([self.radii, others.radii]))

    def seen_from(self, origin: Floats, unit: float) -> "Spheres":
        """Return the same spheres in other coordinates."""
        return Spheres((self.centers - origin) / unit, self.radii / unit)


@dataclass(frozen=True, kw_only=True)
class Region:
    """The exact conditions on one ball. Its outer sphere is where s = −δ, and its inner one where s = δ."""

    #: Its outer sphere must lie inside each of these, and apart from each of the rivals.
    containers: Spheres
    rivals: Spheres
    #: Its inner sphere should hold these.
    contents: Spheres
    #: The δ of each sphere.
    outer_margin: float
    inner_margin: float

    def largest_gamma(self, center: Floats) -> float:
        """Return the largest γ that the containers and the rivals allow at a centre. It is −∞ if they allow none."""
        inside = (1 - _SLACK) * self.containers.radii - self.containers.distances(center)
        apart = (1 - _SLACK) * self.rivals.distances(center) - self.rivals.radii
        outer = np.concatenate([inside, apart]).min(initial=np.inf)
        return outer**2 - (1 + _SLACK) * self.outer_margin if outer > 0 else -np.inf

    def nearest(self, wish: Ball) -> Ball:
        """Return a ball that fits and is near `wish`, whose γ must be positive. If none is found, γ is at most 0."""
        in_place = self._shrunk(wish)
        if in_place.gamma == wish.gamma and not self._spill(wish):
            return wish
        nudge = _NUDGE * np.sqrt(wish.gamma) * np.random.default_rng(0).normal(size=len(wish.center))
        # Rivals make the region non-convex, so the search also starts amid the containers, and amid the contents.
        middles = [spheres.centers.mean(axis=0) for spheres in (self.containers, self.contents) if len(spheres.radii)]
        found = [self._shrunk(self._grown(self._search(wish, start + nudge))) for start in (wish.center, *middles)]
        return min([in_place, *found], key=lambda ball: self._cost(ball, wish))

    def _grown(self, ball: Ball) -> Ball:
        reach = (1 + _OVERSHOOT) * self.contents.reaches(ball.center)
        return Ball(ball.center, np.max(reach**2 + self.inner_margin, initial=ball.gamma))

    def _shrunk(self, ball: Ball) -> Ball:
        return Ball(ball.center, min(ball.gamma, self.largest_gamma(ball.center)))

    def _spill(self, ball: Ball) -> float:
        """How far the contents stick out, in all."""
        inner = np.sqrt(max(ball.gamma - self.inner_margin, 0))
        return float(np.maximum(self.contents.reaches(ball.center) - inner, 0).sum())

    def _cost(self, ball: Ball, wish: Ball) -> float:
        if not ball.gamma > 0:
            return np.inf
        moved = np.sum((ball.center - wish.center) ** 2) / wish.gamma
        log_ratio = np.log(ball.gamma / wish.gamma) / 2
        return moved + _RESIZING_COST * log_ratio**2 + _SPILLING_COST * self._spill(ball) / np.sqrt(wish.gamma)

    def _search(self, wish: Ball, start: Floats) -> Ball:
        """Minimise `_cost` locally from one centre, in coordinates where `wish` is the unit ball."""
        unit = np.sqrt(wish.gamma)
        region = Region(
            containers=self.containers.seen_from(wish.center, unit),
            rivals=self.rivals.seen_from(wish.center, unit),
            contents=self.contents.seen_from(wish.center, unit),
            outer_margin=self.outer_margin / wish.gamma,
            inner_margin=self.inner_margin / wish.gamma,
        )
        n_contents = len(self.contents.radii)
        found = optimize.minimize(
            region._cost_and_gradient,
            np.r_[(start - wish.center) / unit, 0, np.zeros(n_contents)],
            jac=True,
            method="SLSQP",
            bounds=[*[(None, None)] * len(start), (-_MAX_LOG_RATIO, _MAX_LOG_RATIO), *[(0, None)] * n_contents],
            constraints={"type": "ineq", "fun": region._clearances, "jac": region._clearance_gradients},
            options=_SEARCH,
        )
        center, radius, _ = region._unpacked(found.x)
        return Ball(wish.center + unit * center, wish.gamma * radius**2)

    def _unpacked(self, point: Floats) -> tuple[Floats, float, Floats]:
        """The search moves the centre, the logarithm of the radius, and how far each of the contents may stick out."""
        rank = self.contents.centers.shape[1]
        return point[:rank], float(np.exp(point[rank])), point[rank + 1 :]

    def _cost_and_gradient(self, point: Floats) -> tuple[float, Floats]:
        center, radius, spills = self._unpacked(point)
        value = center @ center + _RESIZING_COST * np.log(radius) ** 2 + _SPILLING_COST * spills.sum()
        return value, np.r_[2 * center, 2 * _RESIZING_COST * np.log(radius), np.full_like(spills, _SPILLING_COST)]

    def _clearances(self, point: Floats) -> Floats:
        """By how much each condition holds."""
        center, radius, spills = self._unpacked(point)
        outer = np.sqrt(radius**2 + self.outer_margin)
        inside = self.containers.radii - self.containers.distances(center) - outer
        apart = self.rivals.distances(center) - self.rivals.radii - outer
        around = radius + spills - np.sqrt(self.contents.reaches(center) ** 2 + self.inner_margin)
        return np.concatenate([inside, apart, around])

    def _clearance_gradients(self, point: Floats) -> Floats:
        center, radius, spills = self._unpacked(point)
        limits = np.vstack([-self.containers.directions(center), self.rivals.directions(center)])
        growth = radius**2 / np.sqrt(radius**2 + self.outer_margin)
        reaches = self.contents.reaches(center)[:, None]
        pulls = self.contents.directions(center) * reaches / np.maximum(np.sqrt(reaches**2 + self.inner_margin), _TINY)
        return np.block(
            [
                [limits, np.full((len(limits), 1), -growth), np.zeros((len(limits), len(spills)))],
                [-pulls, np.full((len(spills), 1), radius), np.eye(len(spills))],
            ]
        )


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
                ball = self._region(label).nearest(wish) if wish.gamma > 0 else wish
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
        region = self._region_within(
            label,
            containers=self._inner(self._above(label) & self._placed),
            rivals=self._outer(self._rivals(label) & self._placed & self.is_new & self.make_room),
        )
        return region.largest_gamma(self.centers[label]) < self.gamma[label]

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

    def _region(self, label: int) -> Region:
        containers = self._inner(self._above(label))
        if not self.is_new[label]:  # an old label may lose rows, but gains none
            containers = containers.joined(self._outer(np.arange(len(self.gamma)) == label))
        rivals = self._outer(self._topmost(self._rivals(label) & ~self._yielding(label)))
        return self._region_within(label, containers=containers, rivals=rivals)

    def _region_within(self, label: int, *, containers: Spheres, rivals: Spheres) -> Region:
        return Region(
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
