"""A few steps of LOBPCG (Knyazev, 2001) towards the lowest eigenvectors of Z.

SciPy's warns whenever it stops early, and silencing that is not safe among threads.
"""

from contextlib import suppress

import numpy as np

from hexmodel.arrays import Floats, whitening
from hexmodel.certificate.dual import DualPoint

#: The search ends when no eigenvalue of the lower half falls by this share of its distance from −λ in a step.
_SETTLED = 0.03
#: It takes at least this many steps from guesses, and from a random start.
_WARM_STEPS = 6
_COLD_STEPS = 10
_MOST_STEPS = 30
#: This many vectors always start at random, in case the guesses have missed a direction.
_ALWAYS_RANDOM = 2
#: The size of a random vector's minor part, and of the noise on a guess.
_MINOR = 1e-3
_NOISE = 1e-5


def lowest_directions(
    dual: DualPoint,
    basis: Floats,
    count: int,
    guesses: Floats,
    resolution: float,
    precision: type,
    rng: np.random.Generator,
) -> Floats:
    """Return up to `count` vectors, about orthogonal to `basis`, on which Z is as low as a few steps can make it.

    The steps are taken in `precision`, unless that overflows. Eigenvalues of Z/λ + I within `resolution` of 0 matter
    little.
    """
    if precision is np.float32:
        with suppress(FloatingPointError), np.errstate(all="ignore"):
            return _search(dual, basis.astype(np.float32), count, guesses, resolution, rng).astype(np.float64)
    return _search(dual, basis, count, guesses, resolution, rng)


def _search(
    dual: DualPoint, basis: Floats, count: int, guesses: Floats, resolution: float, rng: np.random.Generator
) -> Floats:
    program = dual.program

    def deflate(vectors: Floats) -> Floats:
        return vectors - basis @ (basis.T @ vectors)

    # Z's negative directions pair a part in the features with a part in the labels. They are found soonest from a
    # vector in one part alone, and either part can be mostly flat, so the vectors take turns.
    start = rng.standard_normal((program.side, count), dtype=basis.dtype)
    start[: program.n_inputs, 0::2] *= _MINOR
    start[program.n_inputs :, 1::2] *= _MINOR
    reused = min(count - _ALWAYS_RANDOM, guesses.shape[1])
    start[:, :reused] = guesses[:, :reused] + _NOISE * start[:, :reused]

    # Z is zero on the labels and features that have no dual. Vectors would settle there, and look no further.
    in_use = dual.apply(rng.standard_normal((program.side, 1))) != 0
    if in_use.sum() >= basis.shape[1] + count:
        start *= in_use

    jacobi = 1 / (np.maximum(dual.diagonal, 0) + program.regularization)[:, None]
    jacobi = jacobi.astype(basis.dtype)
    space = deflate(start)
    image = deflate(dual.apply(space))
    values, best = _ritz_pairs(space, image, count)
    for step in range(1, _MOST_STEPS + 1):
        # The next space holds the best vectors so far, their last step, and their preconditioned residuals.
        width = best.shape[1]
        last_step = np.vstack([np.zeros_like(best[:width]), best[width:]])
        kept = np.hstack([best, last_step])
        space = space @ kept
        image = image @ kept
        residuals = image[:, :width] - space[:, :width] @ (space[:, :width].T @ image[:, :width])
        fresh = deflate(jacobi * residuals)
        space = np.hstack([space, fresh])
        image = np.hstack([image, deflate(dual.apply(fresh))])
        before = values
        values, best = _ritz_pairs(space, image, count)
        lower = slice(min(len(before), len(values), count // 2))
        sizes = np.maximum(np.abs(values[lower] + program.regularization), resolution * program.regularization)
        if (
            step >= (_WARM_STEPS if reused else _COLD_STEPS)
            and (before[lower] - values[lower] <= _SETTLED * sizes).all()
        ):
            break
    return space @ best


def _ritz_pairs(space: Floats, image: Floats, count: int) -> tuple[Floats, Floats]:
    """Return the lowest Rayleigh quotients, and the combinations of the columns, dependent or not, that have them."""
    gram, projected = space.T @ space, space.T @ image
    if space.dtype == np.float32 and not np.isfinite([gram, projected]).all():
        raise FloatingPointError
    whiten = whitening(gram)
    values, vectors = np.linalg.eigh(whiten.T @ projected @ whiten)
    return values[:count], (whiten @ vectors[:, :count]).astype(space.dtype)
