"""Lower bounds on the lowest eigenvalue of a symmetric matrix."""

import time
from collections.abc import Callable

import numpy as np
from scipy.linalg import LinAlgError, cholesky, eigvalsh, solve_triangular

from hexmodel.arrays import Floats

#: The chance that one test accepts a floor above the lowest eigenvalue.
FAILURE_PROBABILITY = 1e-6
_MAX_STEPS = 3000
_MAX_TESTS = 60
_EPS = np.finfo(np.float64).eps
#: An allowance for rounding of this share of the eigenvalue is not worth a second computation.
_NEGLIGIBLE = 1e-9


def dense_floor(Z: Floats, size: float) -> float:
    """Return the lowest eigenvalue, less an allowance for its rounding error. It is expected to be about −`size`."""
    eigenvalues = eigvalsh(Z)
    allowance = len(Z) * _EPS * np.abs(eigenvalues).max()
    floor = float(eigenvalues[0] - allowance)
    return floor if allowance <= _NEGLIGIBLE * size else max(floor, _graded_floor(Z, size))


def _graded_floor(Z: Floats, size: float) -> float:
    """The same by Cholesky's factorisation, whose rounding is relative to each diagonal entry and not to the largest.

    With large features Z has a few huge rows, beside which an eigenvalue of about −λ would be lost.
    """
    lowered = Z - np.diag(len(Z) * _EPS * np.abs(Z.diagonal()))
    for shift in 2 * size * 4.0 ** np.arange(_MAX_TESTS):
        try:
            factor = cholesky(lowered + shift * np.eye(len(Z)))
        except LinAlgError:
            continue
        inverse = solve_triangular(factor, np.eye(len(Z)))
        return float(np.linalg.norm(inverse, 2) ** -2 - shift * (1 + len(Z) * _EPS))
    return -np.inf


def probable_floor(
    apply: Callable[[Floats], Floats],
    diagonal: Floats,
    start: float,
    accuracy: float,
    rng: np.random.Generator,
    deadline: float = np.inf,
) -> float:
    """Return a number below every eigenvalue of Z, given only its products, or −∞ if none is found in time.

    Floors are tested from just under `start` < 0 downwards. Whatever Z is, a wrong one passes its test with
    probability at most `FAILURE_PROBABILITY`, over the random vector that the test starts from.
    """
    for _ in range(_MAX_TESTS):
        floor = start * (1 + accuracy)
        if (vector := refutation(apply, diagonal, floor, rng, deadline)) is None:
            return floor
        if time.perf_counter() >= deadline:
            break
        start = min(floor, float(np.vdot(vector, apply(vector))))
        accuracy = min(2 * accuracy, 1.0)
    return -np.inf


def refutation(
    apply: Callable[[Floats], Floats],
    diagonal: Floats,
    floor: float,
    rng: np.random.Generator,
    deadline: float = np.inf,
) -> Floats | None:
    """Return None if Z − floor·I passes as positive definite, and otherwise the unit vector at which the test ended.

    This is Lanczos in the form of conjugate gradients, on the matrix scaled to a unit diagonal, from a
    standard normal vector. While every curvature is positive, the residual polynomial has only positive roots,
    so it shrinks no component along an eigenvalue ≤ 0. A residual below ε therefore means that such a
    component began below ε, which has probability less than ε. A small Ritz residual would show less: that
    some eigenvalue is near, not that it is the lowest, and near an optimum the lowest ones are clustered.
    """
    if diagonal.min() <= floor:
        return np.eye(1, len(diagonal), int(diagonal.argmin())).T
    scale = (diagonal - floor)[:, None] ** -0.5
    residual = rng.standard_normal(scale.shape)
    direction = residual.copy()
    size = np.vdot(residual, residual)
    for _ in range(_MAX_STEPS):
        vector = scale * direction
        image = apply(vector) - floor * vector
        curvature = np.vdot(vector, image)
        if not curvature > 0 or time.perf_counter() >= deadline:
            break
        residual -= size / curvature * scale * image
        previous = size
        size = np.vdot(residual, residual)
        if size < FAILURE_PROBABILITY**2:
            return None
        direction = residual + size / previous * direction
    return vector / np.linalg.norm(vector)
