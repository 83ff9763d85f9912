"""Read from the dual matrix Z whether B has too few columns, or some to spare.

Z + λI is the Lagrangian's gradient in θ. So adding a column v to B, which adds vvᵀ to θ, lowers the Lagrangian
exactly if vᵀ(Z + λI)v < 0: the way out of a saddle point of the Burer–Monteiro form.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hexmodel.arrays import Floats, orthonormal
from hexmodel.balls.model import ScoreModel
from hexmodel.certificate.dual import DualPoint
from scalable.lagrangian import Lagrangian, pack
from scalable.lobpcg import lowest_directions

#: A column shorter than this share of the longest is dropped.
_NEGLIGIBLE = 1e-8
#: At least this many directions are sought outside B, and more as B widens.
_FEWEST_DIRECTIONS = 4
#: They are sought by iteration only in a space this many times as large as their number.
_ROOM_TO_ITERATE = 5
#: A direction is missing if its eigenvalue is below −tol by the first share, and below the lowest by the second.
_OF_TOL = 1 / 4
_OF_LOWEST = 1 / 5
#: New columns are shortened by this factor, in squared length, at most this many times.
_BACKTRACK = 6
_MAX_BACKTRACKS = 40
_ROUNDING = 1e-14


@dataclass(frozen=True, eq=False, kw_only=True)
class Spectrum:
    """Estimates of the lowest eigenvalues of Z/λ + I, which is positive semidefinite at an optimum.

    They are Ritz values from small subspaces, so they err upwards and prove nothing.

    Attributes
    ----------
    B : ndarray
        The factor, rotated to orthogonal columns, longest first.
    quotients : ndarray
        The Rayleigh quotient of each column. A column with a positive one is shrinking.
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

    def missing(self, tol: float) -> int:
        """Count the directions that would lower the objective enough to matter."""
        return int(np.sum(self.outside < min(-_OF_TOL * tol, _OF_LOWEST * self.lowest)))


def estimate_spectrum(
    dual: DualPoint, B: Floats, guesses: Floats, precision: type, rng: np.random.Generator
) -> Spectrum:
    """Look at Z within and around the span of B. Only the search from `guesses` runs in the given precision."""
    program = dual.program

    def shifted(vectors: Floats) -> Floats:
        """(Z/λ + I) @ vectors."""
        return (dual.matrix @ vectors if dual.is_dense else dual.apply(vectors)) / program.regularization + vectors

    basis, lengths, _ = np.linalg.svd(B, full_matrices=False)
    keep = lengths > _NEGLIGIBLE * lengths.max(initial=0)
    basis = basis[:, keep]
    lengths = lengths[keep]
    rank = len(lengths)

    within = basis.T @ shifted(basis)
    inside = np.linalg.eigvalsh(within).min(initial=0)

    count = min(max(_FEWEST_DIRECTIONS, rank // 2), program.side - rank)
    if dual.is_dense or program.side - rank < _ROOM_TO_ITERATE * count:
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
    spare = int(np.cumprod(spectrum.quotients[::-1] > 0).sum())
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
    for _ in range(_MAX_BACKTRACKS):
        trial = np.hstack([B, np.sqrt(t) * C])
        if lagrangian(pack(trial, bias))[0] <= value + min(-2 * t * slope, abs(value)):
            break
        t /= _BACKTRACK
    return trial


def at_rank(model: ScoreModel, rank: int) -> ScoreModel:
    """Return the same model with columns of zeros added, up to `rank`."""
    extra = rank - model.rank

    def pad(factor: Any) -> Any:
        return None if factor is None else np.concatenate([factor, np.zeros((*factor.shape[:-1], extra))], axis=-1)

    return ScoreModel(pad(model.U), pad(model.centers), model.gamma, offset=pad(model.offset), V=pad(model.V))
