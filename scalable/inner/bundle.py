"""The proximal bundle method, which the paper uses for its nonsmooth objectives.

The Lagrangian, with its loss unsmoothed, is modelled by the maximum of its tangent planes at past points. Each step
minimises that model plus a proximal term, in the metric of the preconditioner. The weights that this puts on the
planes also combine their slopes w into the duals that the lower bound needs.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from hexmodel.arrays import Floats, Matrix
from hexmodel.balls.model import expanded_scores
from hexmodel.losses import shortfalls
from hexmodel.losses.structured_hinge import Mixture, with_mixture
from hexmodel.rows.blocks import Blocks, add_up
from scalable.lagrangian import Lagrangian, paired_loss, pull_back
from scalable.schedule import Pace

#: The method converges quickly only while the loss has fewer kinks at the optimum than there are planes.
MAX_PLANES = 100
#: The planes' gradients take no more memory than this, unless that leaves fewer than ten.
PLANE_BYTES = 2**28


@dataclass(frozen=True, eq=False)
class _Plane:
    """A tangent plane: its value at the centre, its gradient, and the slopes w behind it, block by block."""

    value: float
    gradient: Floats
    slopes: list[Matrix]


class Bundle:
    """The method's planes, which last from round to round through their slopes."""

    stride = 10

    def __init__(self) -> None:
        self._slopes: list[list[Matrix]] = []
        self._weights, self._reach = np.zeros(0), 1.0

    def run(
        self, lagrangian: Lagrangian, point: Floats, precondition: Callable[[Floats], Floats], pace: Pace
    ) -> Iterator[Floats]:
        self._lagrangian = lagrangian
        planes = _Planes(len(point), precondition)
        for slopes, weight in zip(self._slopes, self._weights, strict=True):
            if weight > 0 and len(planes.slopes) < planes.capacity - 2:
                planes.add(_tangent(lagrangian, point, slopes))
        centre = _tangent(lagrangian, point)
        planes.add(centre)
        value, reach, taken = centre.value, max(self._reach, 1.0), 0
        while True:
            weights, step, expected = planes.best_step(value, reach)
            self._slopes, self._weights, self._reach = list(planes.slopes), weights, reach
            moved = np.sum((lagrangian.multipliers(point) - lagrangian.z) ** 2 / lagrangian.penalties) / 2
            if expected <= 1e-15 * abs(value) or (taken >= 20 and expected <= 10 * pace.accuracy * moved):
                return
            trial = _tangent(lagrangian, point + step)
            planes.make_room(weights)
            fall = value - trial.value
            if fall >= 0.1 * expected:  # a serious step: the centre moves
                point, value = point + step, trial.value
                planes.recentre(step)
                planes.add(trial)
                reach *= 2 if fall >= expected / 2 else 1
            else:  # a null step: the model learns
                planes.add(replace(trial, value=trial.value - float(trial.gradient @ step)))
                reach /= 1.5 if abs(value - planes.values[-1]) > 10 * expected else 1
            taken += 1
            yield point

    def updated(self, point: Floats) -> Lagrangian:
        lagrangian = self._lagrangian
        if lagrangian.program.loss.smooth:
            return lagrangian.updated(point)
        live, parts = np.flatnonzero(self._weights), []
        for b, block in enumerate(lagrangian.blocks.parts):
            flips = sparse.vstack([self._slopes[k][b] for k in live], format="csr")
            shares = np.repeat(self._weights[live, None], len(block.signs), axis=1)
            parts.append(with_mixture(block, Mixture(flips, shares)))
        return replace(lagrangian, blocks=Blocks(tuple(parts)), z=lagrangian.multipliers(point))


class _Planes:
    """The cutting-plane model around a centre."""

    def __init__(self, size: int, precondition: Callable[[Floats], Floats]) -> None:
        self.capacity, self._precondition = int(np.clip(PLANE_BYTES // (16 * size), 10, MAX_PLANES)), precondition
        self.slopes: list[list[Matrix]] = []
        self.values, self._gram = np.zeros(0), np.zeros((0, 0))
        self._gradients, self._scaled = np.zeros((2, 0, size))

    def add(self, plane: _Plane) -> None:
        self.slopes.append(plane.slopes)
        self.values = np.append(self.values, plane.value)
        self._gradients = np.vstack([self._gradients, plane.gradient])
        self._scaled = np.vstack([self._scaled, self._precondition(plane.gradient)])
        products = self._gradients @ self._scaled[-1]
        self._gram = np.block([[self._gram, products[:-1, None]], [products]])

    def recentre(self, step: Floats) -> None:
        self.values = self.values + self._gradients @ step

    def make_room(self, weights: Floats) -> None:
        """If the bundle is full, drop the oldest of the planes that weigh least."""
        if len(self.values) >= self.capacity:
            k = int(np.argmin(weights))
            del self.slopes[k]
            self.values, self._gradients, self._scaled = (
                np.delete(array, k, axis=0) for array in (self.values, self._gradients, self._scaled)
            )
            self._gram = np.delete(np.delete(self._gram, k, axis=0), k, axis=1)

    def best_step(self, value: float, reach: float) -> tuple[Floats, Floats, float]:
        """Return the planes' weights, the step, and the fall that the model predicts."""
        # The Lagrangian is not convex in B, so a plane may lie above it. Such a plane is trusted no more for that.
        errors = np.abs(value - self.values)
        weights = _on_simplex(reach * self._gram, errors)
        fall = float(reach * weights @ self._gram @ weights + errors @ weights)
        return weights, -reach * (weights @ self._scaled), fall


def _on_simplex(H: Floats, linear: Floats) -> Floats:
    """Minimise αᵀHα / 2 + linearᵀα over α ≥ 0, Σα = 1, with a multiplier and a penalty for the sum."""
    penalty = 100 * np.min(np.diag(H) + linear) + np.finfo(np.float64).tiny
    H = H + penalty
    R = cholesky(H + np.diag(1e-12 * np.diag(H)), check_finite=False)
    pull = penalty
    for _ in range(2):
        weights = nnls(R, solve_triangular(R, pull - linear, trans="T", check_finite=False), maxiter=30 * len(R))[0]
        pull += penalty * (1 - weights.sum())
    return weights / weights.sum()


def _tangent(lagrangian: Lagrangian, point: Floats, slopes: list[Matrix] | None = None) -> _Plane:
    """Linearise the Lagrangian at a point, with the loss's own slopes there or with given ones."""
    (U, centers, bias), loss = lagrangian.parts(point), lagrangian.program.loss
    terms, used = [], []
    for b, block in enumerate(lagrangian.blocks.parts):
        mu = block.embed(U)
        scores = expanded_scores(mu, centers, bias)
        w = loss.evaluate(shortfalls(scores, block.signs), block.signs)[1] if slopes is None else slopes[b].toarray()
        block = replace(block, duals=w)
        terms.append((paired_loss(block, loss, scores), *pull_back(block, block.slopes(), mu, centers)))
        used.append(sparse.csr_array(w) if slopes is None else slopes[b])
    return _Plane(*lagrangian.completed(point, *add_up(terms)), used)
