"""Lower bounds on the lowest eigenvalue of a symmetric matrix."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigvalsh

from hexmodel.arrays import Floats

#: The chance that one test accepts a floor above the lowest eigenvalue.
FAILURE_PROBABILITY = 1e-6
_MAX_STEPS = 3000
_MAX_TESTS = 60


def dense_floor(Z: Floats) -> float:
    """Return the lowest eigenvalue, less an allowance for its rounding error."""
    eigenvalues = eigvalsh(Z)
    return float(eigenvalues[0] - len(Z) * np.finfo(np.float64).eps * np.abs(eigenvalues).max())


def probable_floor(
    apply: Callable[[Floats], Floats],
    diagonal: Floats,
    start: float,
    accuracy: float,
    rng: np.random.Generator,
) -> float:
    """Return a number below every eigenvalue of Z, given only its products, or −∞ if none is found.

    Floors are tested from just under `start` < 0 downwards. Whatever Z is, a wrong one passes its test with
    probability at most `FAILURE_PROBABILITY`, over the random vector that the test starts from.
    """
    for _ in range(_MAX_TESTS):
        floor = start * (1 + accuracy)
        start = _refute(apply, diagonal, floor, rng)
        if start > floor:
            return floor
        accuracy = min(2 * accuracy, 1.0)
    return -np.inf


def _refute(apply: Callable[[Floats], Floats], diagonal: Floats, floor: float, rng: np.random.Generator) -> float:
    """Return +∞ if Z − floor·I passes as positive definite, and otherwise a value at or below `floor`.

    This is Lanczos in the form of conjugate gradients, on the matrix scaled to a unit diagonal, from a
    standard normal vector. While every curvature is positive, the residual polynomial has only positive roots,
    so it shrinks no component along an eigenvalue ≤ 0. A residual below ε therefore means that such a
    component began below ε, which has probability less than ε. A small Ritz residual would show less: that
    some eigenvalue is near, not that it is the lowest, and near an optimum the lowest ones are clustered.
    """
    if diagonal.min() <= floor:
        return float(diagonal.min())
    scale = (diagonal - floor)[:, None] ** -0.5
    residual = rng.standard_normal(scale.shape)
    direction, size = residual.copy(), np.vdot(residual, residual)
    for _ in range(_MAX_STEPS):
        vector = scale * direction
        image = apply(vector) - floor * vector
        curvature = np.vdot(vector, image)
        if not curvature > 0:
            return float(floor + curvature / np.vdot(vector, vector))
        residual -= size / curvature * scale * image
        previous, size = size, np.vdot(residual, residual)
        if size < FAILURE_PROBABILITY**2:
            return np.inf
        direction = residual + size / previous * direction
    return floor
