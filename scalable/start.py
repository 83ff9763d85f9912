"""Where a solve begins: at random, or where an earlier one ended."""

from dataclasses import replace

import numpy as np

from hexmodel.arrays import Floats, Matrix, squared_norms
from hexmodel.balls.model import ScoreModel
from hexmodel.constraints import ConstraintRows
from hexmodel.presolve import Presolve
from hexmodel.program import Program
from hexmodel.rows.blocks import Block
from hexmodel.solution import Multipliers
from scalable.lagrangian import Lagrangian, pack

FIRST_RANK = 16
#: A random start has these root mean squares: of the centres' coordinates, and of the length of μ.
_CENTER_SIZE = 0.1
_EMBEDDING_SIZE = 0.3


def first_lagrangian(reduced: Presolve, earlier: Multipliers | None) -> Lagrangian:
    """Return the Lagrangian with zero multipliers, or with those of an earlier solve where their shapes fit."""
    program = reduced.program
    rows = program.rows[reduced.live]
    blocks = program.blocks
    z = np.zeros(len(program.rows))
    if earlier is not None:
        blocks = program.loss.with_kept_duals(blocks, earlier.w)
        z = earlier.z if len(earlier.z) == len(z) else z
    return Lagrangian(
        program=program,
        blocks=blocks,
        rows=rows,
        drift=reduced.drift,
        z=z[reduced.live],
        penalties=_first_penalties(program, rows),
        proximal_step=1.0,
    )


def first_point(program: Program, model: ScoreModel | None, max_rank: int, rng: np.random.Generator) -> Floats:
    """Return the point of a model, cut down to `max_rank`, or a random one."""
    if model is None:
        return _random_point(program, min(FIRST_RANK, max_rank, program.n_labels), rng)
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


def _first_penalties(program: Program, rows: ConstraintRows) -> Floats:
    """Give each row the ρ at which its penalty curves as much as the loss does along the row's gradient.

    The loss's curvature in a label's γ is about the weight of that label's rarer side.
    """
    curvature = program.counts.min(axis=0) + program.mean_weight
    of_i = curvature[rows.i]
    of_j = curvature[rows.j]
    return 1 / (rows.g_i**2 / of_i + rows.g_j**2 / of_j + rows.a**2 / np.minimum(of_i, of_j))


def _random_point(program: Program, rank: int, rng: np.random.Generator) -> Floats:
    """Return small random centres, a U that sends rows towards their labels' centres, and the mean of σ as b."""
    true, false = program.counts
    mean_signs = (true - false) / np.maximum(true + false, np.finfo(np.float64).tiny)
    centers = _CENTER_SIZE * rng.standard_normal((program.n_labels, rank))
    B = program.join(program.blocks.sum(_block_covariance, mean_signs, centers), centers)
    U, centers = program.split(B)
    mean_square = program.blocks.sum(_block_squared_lengths, U) / (program.mean_weight * program.n_rows)
    B[: program.n_inputs] *= _EMBEDDING_SIZE / np.sqrt(mean_square or 1)
    B[program.n_inputs :] *= _CENTER_SIZE / np.sqrt(np.mean(centers**2) or 1)
    return pack(B, mean_signs)


def _block_covariance(block: Block, mean_signs: Floats, centers: Floats) -> Floats:
    """Σ weight · x (σ − mean σ)ᵀ, times the centres."""
    return block.gather(block.weights[:, None] * (block.signs @ centers - mean_signs @ centers))


def _block_squared_lengths(block: Block, U: Floats) -> float:
    return float(block.weights @ squared_norms(block.embed(U)))
