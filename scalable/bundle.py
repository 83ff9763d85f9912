"""The proximal bundle method, which the paper uses for its nonsmooth objectives (its reference [23]).

The Lagrangian, with its loss unsmoothed, is modelled by the maximum of its cutting planes at past points. Each step d
minimises that model plus the proximal term ‖d‖² / 2t, in the metric of the preconditioner. The weights that this puts
on the planes also combine their slopes w into the duals that the lower bound needs.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from hexmodel.arrays import Floats, Matrix
from hexmodel.balls.model import score_factors
from hexmodel.losses import RowLoss, shortfalls
from hexmodel.rows.blocks import Block, Blocks, add_up
from scalable.lagrangian import Lagrangian, chain_rule, pairing

#: The method converges quickly only while the loss has fewer kinks at the optimum than there are planes.
MAX_PLANES = 100
#: The planes' gradients take no more memory than this, unless that leaves fewer than `MIN_PLANES`.
PLANE_BYTES = 2**28
MIN_PLANES = 10
#: A step is serious if it achieves the first share of the predicted fall, and t doubles if it achieves the second.
_SERIOUS = 0.1
_GOOD = 0.5
#: After a null step, t shrinks by the first factor if the new plane's error is the second times the predicted fall.
_SHRINK = 1.5
_FAR_OFF = 10
#: A round takes at least this many steps, unless only rounding is left.
_FEWEST_STEPS = 20
_ROUNDING = 1e-15
#: The penalty on the sum of the planes' weights, relative to the best single plane's objective.
_SUM_PENALTY = 100
_JITTER = 1e-12


class _Slopes(NamedTuple):
    """The slopes of the loss in one block, sparse, and their dual objective."""

    w: Matrix
    dual_objective: float


@dataclass(frozen=True, eq=False)
class _Plane:
    """A cutting plane: its value at the centre, its gradient, and the slopes w behind it, block by block."""

    value: float
    gradient: Floats
    slopes: list[_Slopes]


class Bundle:
    """The method's planes, which last from round to round through their slopes."""

    stride = 10
    precision: type = np.float64

    def __init__(self) -> None:
        self._slopes: list[list[_Slopes]] = []
        self._weights = np.zeros(0)
        self._proximal_step = 1.0

    def run(
        self, lagrangian: Lagrangian, point: Floats, precondition: Callable[[Floats], Floats], accuracy: float
    ) -> Generator[Floats, None, None]:
        self._lagrangian = lagrangian
        planes = _Planes(len(point), precondition)
        for slopes, weight in zip(self._slopes, self._weights, strict=True):
            if weight > 0 and len(planes.slopes) < planes.capacity - 2:  # room for the centre's and a trial's
                planes.add(_cutting_plane(lagrangian, point, slopes))
        at_centre = _cutting_plane(lagrangian, point)
        planes.add(at_centre)
        value = at_centre.value
        t = max(self._proximal_step, 1.0)
        n_steps = 0
        while True:
            weights, step, predicted = planes.best_step(value, t)
            self._slopes = list(planes.slopes)
            self._weights = weights
            self._proximal_step = t
            if predicted <= _rounding_at(value):
                return
            if n_steps >= _FEWEST_STEPS and predicted <= self.stride * accuracy * lagrangian.gain_from_z(point):
                return
            trial = _cutting_plane(lagrangian, point + step)
            planes.make_room(weights)
            fall = value - trial.value
            if fall >= _SERIOUS * predicted:  # a serious step: the centre moves
                point = point + step
                value = trial.value
                planes.recentre(step)
                planes.add(trial)
                t *= 2 if fall >= _GOOD * predicted else 1
            else:  # a null step: the centre stays, and the model gains a plane
                planes.add(replace(trial, value=trial.value - float(trial.gradient @ step)))
                t /= _SHRINK if abs(value - planes.values[-1]) > _FAR_OFF * predicted else 1
            n_steps += 1
            yield point

    def updated(self, point: Floats) -> Lagrangian:
        lagrangian = self._lagrangian
        loss = lagrangian.program.loss
        if loss.smooth:
            return lagrangian.updated(point)
        active = np.flatnonzero(self._weights)
        parts = (
            loss.with_mean_slopes(block, [self._slopes[plane][b].w for plane in active], self._weights[active])
            for b, block in enumerate(lagrangian.blocks.parts)
        )
        return replace(lagrangian, blocks=Blocks(tuple(parts)), z=lagrangian.next_multipliers(point))


class _Planes:
    """The cutting-plane model around a centre."""

    def __init__(self, size: int, precondition: Callable[[Floats], Floats]) -> None:
        bytes_per_plane = 2 * size * np.dtype(np.float64).itemsize
        self.capacity = int(np.clip(PLANE_BYTES // bytes_per_plane, MIN_PLANES, MAX_PLANES))
        self.slopes: list[list[_Slopes]] = []
        self.values = np.zeros(0)
        self._precondition = precondition
        self._gradients = np.zeros((0, size))
        self._preconditioned = np.zeros((0, size))
        self._gram = np.zeros((0, 0))

    def add(self, plane: _Plane) -> None:
        self.slopes.append(plane.slopes)
        self.values = np.append(self.values, plane.value)
        self._gradients = np.vstack([self._gradients, plane.gradient])
        self._preconditioned = np.vstack([self._preconditioned, self._precondition(plane.gradient)])
        products = self._gradients @ self._preconditioned[-1]
        self._gram = np.block([[self._gram, products[:-1, None]], [products]])

    def recentre(self, step: Floats) -> None:
        self.values = self.values + self._gradients @ step

    def make_room(self, weights: Floats) -> None:
        """If the bundle is full, drop the oldest of the planes that weigh least."""
        if len(self.values) < self.capacity:
            return
        k = int(np.argmin(weights))
        del self.slopes[k]
        self.values = np.delete(self.values, k)
        self._gradients = np.delete(self._gradients, k, axis=0)
        self._preconditioned = np.delete(self._preconditioned, k, axis=0)
        self._gram = np.delete(np.delete(self._gram, k, axis=0), k, axis=1)

    def best_step(self, value: float, t: float) -> tuple[Floats, Floats, float]:
        """Solve the dual of the proximal problem. Return the planes' weights, the step, and the predicted fall."""
        # The Lagrangian is not convex in B, so a plane may lie above it. Its linearisation error counts either way.
        errors = np.abs(value - self.values)
        weights = _on_simplex(t * self._gram, errors, _rounding_at(value))
        predicted = float(t * weights @ self._gram @ weights + errors @ weights)
        return weights, -t * (weights @ self._preconditioned), predicted


def _rounding_at(value: float) -> float:
    """The largest fall that is only rounding. As in the relative gap, a value counts as at least 1."""
    return _ROUNDING * max(1.0, abs(value))


def _on_simplex(H: Floats, linear: Floats, negligible: float) -> Floats:
    """Minimise αᵀHα / 2 + linearᵀα over α ≥ 0, Σα = 1, by two steps of the method of multipliers on the sum."""
    alone = np.diag(H) + linear
    if alone.min() <= negligible:  # a flat plane through the centre: no step can do better
        return np.eye(len(H))[np.argmin(alone)]
    penalty = _SUM_PENALTY * alone.min()
    H = H + penalty
    R = cholesky(H + np.diag(_JITTER * np.diag(H)), check_finite=False)
    multiplier = penalty
    for _ in range(2):
        right_side = solve_triangular(R, multiplier - linear, trans="T", check_finite=False)
        weights, _residual = nnls(R, right_side, maxiter=30 * len(R))
        multiplier += penalty * (1 - weights.sum())
    return weights / weights.sum()


def _cutting_plane(lagrangian: Lagrangian, point: Floats, slopes: list[_Slopes] | None = None) -> _Plane:
    """Linearise the Lagrangian at a point, with the loss's own slopes there or with given ones."""
    balls = lagrangian.balls(point)
    loss = lagrangian.program.loss
    terms = []
    used = []
    for b, block in enumerate(lagrangian.blocks.parts):
        mu = block.embed(balls.U)
        points, labels = score_factors(mu, balls.centers, balls.bias)
        scores = points @ labels.T
        used.append(_slopes_at(block, loss, scores) if slopes is None else slopes[b])
        block = replace(block, duals=used[-1].w.toarray())
        value = used[-1].dual_objective - pairing(block, scores)
        E = block.slopes()
        terms.append((value, *chain_rule(block, mu, E @ labels, E.T @ points)))
    return _Plane(*lagrangian.with_trace_and_constraints(point, *add_up(terms)), used)


def _slopes_at(block: Block, loss: RowLoss, scores: Floats) -> _Slopes:
    """At its own slopes, the affine function below the loss touches it."""
    losses, w = loss.evaluate(shortfalls(scores, block.signs), block.signs)
    return _Slopes(sparse.csr_array(w), float(block.weights @ losses) + pairing(replace(block, duals=w), scores))
