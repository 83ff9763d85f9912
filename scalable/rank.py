"""Read from the dual matrix Z whether B has too few columns, or some to spare."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hexmodel.arrays import Floats
from hexmodel.balls.model import ScoreModel
from hexmodel.certificate.dual import DENSE_SIDE, DualPoint
from scalable.lagrangian import Lagrangian, pack


@dataclass(frozen=True, eq=False, kw_only=True)
class Survey:
    """Estimates of the low end of the spectrum of Z/λ + I, which is positive semidefinite at an optimum.

    They come from small subspaces, so they err upwards and prove nothing.

    Attributes
    ----------
    B : ndarray
        The factor, rotated to orthogonal columns, longest first.
    slopes : ndarray
        The Rayleigh quotient of each column. A positive one is shrinking.
    inside, lowest : float
        The lowest eigenvalue within the span of B, and the lowest found anywhere.
    outside, directions : ndarray
        The lowest eigenvalues orthogonal to B, ascending, and their eigenvectors.
    """

    B: Floats
    slopes: Floats
    inside: float
    lowest: float
    outside: Floats
    directions: Floats

    def missing(self, tol: float) -> int:
        """Count the directions that would lower the objective enough to matter."""
        return int(np.sum(self.outside < min(-tol / 4, self.lowest / 5)))


def survey(dual: DualPoint, B: Floats, hints: Floats, rng: np.random.Generator) -> Survey:
    """Look at Z within and around the span of B, starting from the columns of `hints`."""
    program = dual.program
    small = program.side <= DENSE_SIDE

    def shifted(vectors: Floats) -> Floats:
        return (dual.matrix @ vectors if small else dual.apply(vectors)) / program.regularization + vectors

    basis, lengths, _ = np.linalg.svd(B, full_matrices=False)
    keep = lengths > 1e-8 * lengths.max(initial=0)
    basis, lengths = basis[:, keep], lengths[keep]
    within = basis.T @ shifted(basis)

    count = min(max(4, len(lengths) // 2), program.side - len(lengths))
    if small or program.side - len(lengths) < 5 * count:
        around = np.linalg.qr(basis, mode="complete")[0][:, len(lengths) :]
    else:
        around = _search_around(dual, basis, count, hints, rng)
    image = shifted(around)
    beside, across = around.T @ image, basis.T @ image
    outside, rotation = np.linalg.eigh(beside)
    return Survey(
        B=basis * lengths,
        slopes=np.diag(within),
        inside=np.linalg.eigvalsh(within).min(initial=0),
        lowest=np.linalg.eigvalsh(np.block([[within, across], [across.T, beside]])).min(initial=0),
        outside=outside[:count],
        directions=around @ rotation[:, :count],
    )


def _search_around(dual: DualPoint, basis: Floats, count: int, hints: Floats, rng: np.random.Generator) -> Floats:
    """Take a few steps of LOBPCG towards Z's lowest eigenvectors orthogonal to `basis`.

    SciPy's warns whenever it stops early, and silencing that is not safe among threads.
    """
    program = dual.program

    def deflate(vectors: Floats) -> Floats:
        return vectors - basis @ (basis.T @ vectors)

    # Negative curvature ties features to labels. A start on one side alone has more of it than one on both, and
    # either side can be mostly flat, so take both in turn.
    start = rng.standard_normal((program.side, count))
    start[: program.n_inputs, 0::2] *= 1e-3
    start[program.n_inputs :, 1::2] *= 1e-3
    reused = min(count - 2, hints.shape[1])
    start[:, :reused] = hints[:, :reused] + 1e-5 * start[:, :reused]
    scale = 1 / (np.maximum(dual.diagonal, 0) + program.regularization)[:, None]
    space = deflate(start)
    image = deflate(dual.apply(space))
    best = _lowest_in(space, image, count)
    for _ in range(6 if reused else 10):
        # The best vectors so far, their last step, and their preconditioned residuals.
        width = best.shape[1]
        kept = np.hstack([best, np.vstack([0 * best[:width], best[width:]])])
        space, image = space @ kept, image @ kept
        residuals = image[:, :width] - space[:, :width] @ (space[:, :width].T @ image[:, :width])
        fresh = deflate(scale * residuals)
        space, image = np.hstack([space, fresh]), np.hstack([image, deflate(dual.apply(fresh))])
        best = _lowest_in(space, image, count)
    return np.linalg.qr(deflate(space @ best))[0]


def _lowest_in(space: Floats, image: Floats, count: int) -> Floats:
    """Return the combinations of the columns, dependent or not, with the lowest Rayleigh quotients."""
    gram = space.T @ space
    unit = np.divide(1, np.sqrt(gram.diagonal()), out=np.zeros(len(gram)), where=gram.diagonal() > 1e-200)
    sizes, axes = np.linalg.eigh(gram * np.outer(unit, unit))
    whiten = unit[:, None] * axes[:, sizes > 1e-10] / np.sqrt(sizes[sizes > 1e-10])
    return whiten @ np.linalg.eigh(whiten.T @ (space.T @ image) @ whiten)[1][:, :count]


def narrowed(lagrangian: Lagrangian, found: Survey, bias: Floats) -> Floats:
    """Return B without its shortest columns, as far as they are shrinking and the Lagrangian falls without them."""
    B, spare = found.B, int(np.cumprod(found.slopes[::-1] > 0).sum())
    if not spare:
        return B
    value = lagrangian(pack(B, bias))[0]
    while spare and lagrangian(pack(B[:, :-spare], bias))[0] > value + 1e-14 * abs(value):
        spare //= 2
    return B[:, : B.shape[1] - spare]


def widened(lagrangian: Lagrangian, B: Floats, bias: Floats, found: Survey, count: int) -> Floats:
    """Return B with the first `count` directions as new columns."""
    if not count:
        return B
    value, eigenvalues = lagrangian(pack(B, bias))[0], found.outside[:count]
    columns = found.directions[:, :count] * np.sqrt(eigenvalues / eigenvalues[0])
    # Along θ + t·CCᵀ the Lagrangian is convex, and this is its slope at t = 0.
    slope = lagrangian.program.regularization * (eigenvalues @ (eigenvalues / eigenvalues[0]))
    # The other columns will make room, so the best length is well past the one that is best with them held still.
    t = float(np.median(np.sum(B**2, axis=0))) if B.size else 1.0
    for _ in range(12):
        trial = np.hstack([B, np.sqrt(t) * columns])
        if lagrangian(pack(trial, bias))[0] <= value - 2 * t * slope:
            break
        t /= 6
    return trial


def at_rank(model: ScoreModel, rank: int) -> ScoreModel:
    """Return the same model with columns of zeros added, up to `rank`."""

    def pad(factor: Any) -> Any:
        return None if factor is None else np.concatenate([factor, np.zeros((*factor.shape[:-1], extra))], axis=-1)

    extra = rank - model.rank
    return ScoreModel(pad(model.U), pad(model.centers), model.gamma, offset=pad(model.offset), V=pad(model.V))
