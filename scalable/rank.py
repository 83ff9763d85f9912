"""The columns of B: the first ones, and what the dual matrix Z says of those that are missing or to spare.

Z + λI is the Lagrangian's gradient in θ. So adding a column v to B, which adds vvᵀ to θ, lowers the Lagrangian
exactly if vᵀ(Z + λI)v < 0: the way out of a saddle point of the Burer–Monteiro form.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hexmodel.arrays import Floats, Matrix, orthonormal, squared_norms, whitening
from hexmodel.balls.model import ScoreModel
from hexmodel.certificate.dual import DualPoint
from hexmodel.program import Program
from hexmodel.rows.blocks import Block
from hexmodel.solution import Multipliers
from scalable.lagrangian import Lagrangian, pack
from scalable.settings import RANKS

#: Values of the Lagrangian that agree to this share are equal.
_ROUNDING = 1e-14
#: LOBPCG ends when no eigenvalue of the lower half falls by this share of its distance from −λ in a step.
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


@dataclass(frozen=True, eq=False, kw_only=True)
class Spectrum:
    """Estimates of the lowest eigenvalues of Z/λ + I, which is positive semidefinite at an optimum.

    They are Ritz values from small subspaces, so they err upwards and prove nothing.

    Attributes
    ----------
    B : ndarray
        The factor, rotated to orthogonal columns, longest first.
    quotients : ndarray
        The Rayleigh quotient of each column. A column is shrinking if that is above the barrier's lift, or 0.
    inside, lowest : float
        The lowest eigenvalue within the span of B, and the lowest found anywhere.
    outside, directions : ndarray
        The lowest eigenvalues orthogonal to B, ascending, and their eigenvectors.
    """

    B: Floats
    quotients: Floats
    inside: float
    lowest: float
    outside: Floats
    directions: Floats

    @property
    def guesses(self) -> Floats:
        """The directions from which to seek those of the next round."""
        return self.directions[:, : np.count_nonzero(self.outside < 0) + RANKS.spare_guesses]

    def missing(self, tol: float) -> int:
        """Count the directions that would lower the objective enough to matter."""
        clearly_low = max(RANKS.of_lowest * self.lowest, RANKS.of_inside * self.inside)
        count = int(np.sum(self.outside < min(-RANKS.of_tol * tol, clearly_low)))
        return min(count, RANKS.fewest_directions) if self.inside < -RANKS.rough else count


def estimate_spectrum(
    dual: DualPoint, B: Floats, guesses: Floats, precision: type, rng: np.random.Generator
) -> Spectrum:
    """Look at Z within and around the span of B. Only the search from `guesses` runs in the given precision."""
    program = dual.program

    def shifted(vectors: Floats) -> Floats:
        """(Z/λ + I) @ vectors."""
        return (dual.matrix @ vectors if dual.is_dense else dual.apply(vectors)) / program.regularization + vectors

    basis, lengths, _ = np.linalg.svd(B, full_matrices=False)
    keep = lengths > RANKS.negligible * lengths.max(initial=0)
    basis = basis[:, keep]
    lengths = lengths[keep]
    rank = len(lengths)

    within = basis.T @ shifted(basis)
    inside = np.linalg.eigvalsh(within).min(initial=0)

    wanted = rank // 2 if dual.is_dense else min(rank // 2, 2 * guesses.shape[1] or rank)
    count = min(max(RANKS.fewest_directions, wanted), program.side - rank)
    if dual.is_dense or program.side - rank < RANKS.room_to_iterate * count:
        complement = np.linalg.qr(basis, mode="complete").Q[:, rank:]
    else:
        found = lowest_directions(dual, basis, count, guesses, -inside, precision, rng)
        complement = orthonormal(found - basis @ (basis.T @ found))

    # The Rayleigh–Ritz projection onto the two subspaces, block by block.
    image = shifted(complement)
    across = basis.T @ image
    beside = complement.T @ image
    outside, rotation = np.linalg.eigh(beside)
    return Spectrum(
        B=basis * lengths,
        quotients=np.diag(within),
        inside=inside,
        lowest=np.linalg.eigvalsh(np.block([[within, across], [across.T, beside]])).min(initial=0),
        outside=outside[:count],
        directions=complement @ rotation[:, :count],
    )


def narrowed(lagrangian: Lagrangian, spectrum: Spectrum, bias: Floats) -> Floats:
    """Return B without its shortest columns, as far as they are shrinking and the Lagrangian falls without them."""
    B = spectrum.B
    squared_lengths = squared_norms(B.T)
    costs = lagrangian.program.regularization * spectrum.quotients * squared_lengths
    spare = int(np.cumprod((costs > lagrangian.barrier.value(squared_lengths))[::-1]).sum())
    if not spare:
        return B
    value, _ = lagrangian(pack(B, bias))
    while spare and lagrangian(pack(B[:, :-spare], bias))[0] > value + _ROUNDING * abs(value):
        spare //= 2
    return B[:, : B.shape[1] - spare]


def widened(lagrangian: Lagrangian, B: Floats, bias: Floats, spectrum: Spectrum, count: int) -> Floats:
    """Return B with the first `count` directions as new columns C, the steeper ones longer."""
    if not count:
        return B
    value, _ = lagrangian(pack(B, bias))
    eigenvalues = spectrum.outside[:count]
    squared_lengths = eigenvalues / eigenvalues[0]
    C = spectrum.directions[:, :count] * np.sqrt(squared_lengths)
    # Along θ + t·CCᵀ the Lagrangian is convex, and this is its slope at t = 0.
    slope = lagrangian.program.regularization * (eigenvalues @ squared_lengths)
    # The other columns will adjust, so the best t is well past the one that is best with them held still.
    # The Lagrangian may therefore rise, by up to twice the fall that its slope predicts, as long as it does not double.
    t = float(np.median(np.sum(B**2, axis=0))) if B.size else 1.0
    for _ in range(RANKS.most_backtracks):
        trial = np.hstack([B, np.sqrt(t) * C])
        if lagrangian(pack(trial, bias))[0] <= value + min(-2 * t * slope, abs(value)):
            break
        t /= RANKS.backtrack
    return trial


def at_rank(model: ScoreModel, rank: int) -> ScoreModel:
    """Return the same model with columns of zeros added, up to `rank`."""
    extra = rank - model.rank

    def pad(factor: Any) -> Any:
        return None if factor is None else np.concatenate([factor, np.zeros((*factor.shape[:-1], extra))], axis=-1)

    return ScoreModel(pad(model.U), pad(model.centers), model.gamma, offset=pad(model.offset), V=pad(model.V))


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

    This is LOBPCG (Knyazev, 2001). SciPy's warns whenever it stops early, and silencing that is not safe among threads.
    The steps are taken in `precision`, unless that overflows. Eigenvalues of Z/λ + I within `resolution` of 0 matter
    little.
    """
    if precision is np.float32:
        with suppress(FloatingPointError), np.errstate(all="ignore"):
            return _lobpcg(dual, basis.astype(np.float32), count, guesses, resolution, rng).astype(np.float64)
    return _lobpcg(dual, basis, count, guesses, resolution, rng)


def _lobpcg(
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


def first_point(program: Program, model: ScoreModel | None, max_rank: int, rng: np.random.Generator) -> Floats:
    """Return the point of a model, cut down to `max_rank`, or a random one."""
    if model is None:
        return _random_point(program, min(RANKS.first, max_rank, program.n_labels), rng)
    psi = program.label_features
    V: Matrix = None if psi is None else np.linalg.lstsq(psi, model.centers)[0]
    B = program.factor(replace(model, V=V))
    if model.rank > max_rank:
        principal_axes = np.linalg.svd(B, full_matrices=False).Vh
        B = B @ principal_axes[:max_rank].T
    _, centers = program.split(B)
    return pack(B, model.gamma - squared_norms(centers))


def first_directions(program: Program, earlier: Multipliers | None) -> Floats:
    """Return the guesses at Z's lowest eigenvectors that an earlier solve has left, if their shape fits."""
    if earlier is None or earlier.directions is None or len(earlier.directions) != program.side:
        return np.zeros((program.side, 0))
    return earlier.directions


def _random_point(program: Program, rank: int, rng: np.random.Generator) -> Floats:
    """Return small random centres, a U that sends rows towards their labels' centres, and the mean of σ as b."""
    true, false = program.counts
    mean_signs = (true - false) / np.maximum(true + false, np.finfo(np.float64).tiny)
    centers = RANKS.center_size * rng.standard_normal((program.n_labels, rank))
    B = program.join(program.blocks.sum(_block_covariance, mean_signs, centers), centers)
    U, centers = program.split(B)
    mean_square = program.blocks.sum(_block_squared_lengths, U) / (program.mean_weight * program.n_rows)
    B[: program.n_inputs] *= RANKS.embedding_size / np.sqrt(mean_square or 1)
    B[program.n_inputs :] *= RANKS.center_size / np.sqrt(np.mean(centers**2) or 1)
    return pack(B, mean_signs)


def _block_covariance(block: Block, mean_signs: Floats, centers: Floats) -> Floats:
    """Σ weight · x (σ − mean σ)ᵀ, times the centres."""
    return block.gather(block.weights[:, None] * (block.signs @ centers - mean_signs @ centers))


def _block_squared_lengths(block: Block, U: Floats) -> float:
    return float(block.weights @ squared_norms(block.embed(U)))
