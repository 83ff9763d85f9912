"""Where a solve begins: at random, or where an earlier one ended."""

from dataclasses import replace

import numpy as np

from hexmodel.arrays import Floats, Matrix, squared_norms
from hexmodel.balls.model import ScoreModel
from hexmodel.losses import Hinge
from hexmodel.presolve import Presolve
from hexmodel.program import Program
from hexmodel.rows.blocks import Block, Blocks
from hexmodel.solution import Multipliers
from scalable.lagrangian import Lagrangian, pack

FIRST_RANK = 16


def first_lagrangian(reduced: Presolve, resume: Multipliers | None) -> Lagrangian:
    """Return the Lagrangian with zero multipliers, or with those of `resume` where their shapes fit."""
    program = reduced.program
    rows, blocks, z = program.rows[reduced.live], program.blocks, np.zeros(len(program.rows))
    if resume is not None:
        z = resume.z if len(resume.z) == len(z) else z
        wanted = isinstance(program.loss, Hinge) and blocks.local
        if wanted and [w.shape for w in resume.w] == [block.signs.shape for block in blocks.parts]:
            pairs = zip(blocks.parts, resume.w, strict=True)
            blocks = Blocks(tuple(replace(b, duals=w.toarray() * (b.signs != 0)) for b, w in pairs))
    # The loss holds a label's γ about as firmly as its rarer side weighs. Each row's penalty matches that.
    stiffness = program.counts.min(axis=0) + program.mean_weight
    first, second = stiffness[rows.i], stiffness[rows.j]
    give = rows.g_i**2 / first + rows.g_j**2 / second + rows.a**2 / np.minimum(first, second)
    return Lagrangian(
        program=program,
        blocks=blocks,
        rows=rows,
        drift=reduced.drift,
        z=z[reduced.live],
        penalties=1 / give,
        sharpness=1.0,
    )


def first_point(program: Program, model: ScoreModel | None, max_rank: int, rng: np.random.Generator) -> Floats:
    """Return the point of a model, cut down to `max_rank`, or a random one."""
    if model is None:
        return _random_point(program, min(FIRST_RANK, max_rank, program.n_labels), rng)
    psi = program.label_features
    V: Matrix = None if psi is None else np.linalg.lstsq(psi, model.centers)[0]
    B = program.factor(replace(model, V=V))
    if model.rank > max_rank:
        B = B @ np.linalg.svd(B, full_matrices=False)[2][:max_rank].T
    return pack(B, model.gamma - squared_norms(program.split(B)[1]))


def _random_point(program: Program, rank: int, rng: np.random.Generator) -> Floats:
    """Return small random centres, a U that sends rows towards their labels, and b from the base rates."""
    true, false = program.counts
    balance = (true - false) / np.maximum(true + false, np.finfo(np.float64).tiny)
    centers = 0.1 * rng.standard_normal((program.n_labels, rank))
    B = program.join(program.blocks.sum(_block_pull, balance, centers), centers)
    U, centers = program.split(B)
    spread = program.blocks.sum(_block_spread, U) / (program.mean_weight * program.n_rows)
    B[: program.n_inputs] *= 0.3 / np.sqrt(spread or 1)
    B[program.n_inputs :] *= 0.1 / np.sqrt(np.mean(centers**2) or 1)
    return pack(B, balance)


def _block_pull(block: Block, balance: Floats, centers: Floats) -> Floats:
    return block.gather(block.weights[:, None] * (block.signs @ centers - balance @ centers))


def _block_spread(block: Block, U: Floats) -> float:
    return float(block.weights @ squared_norms(block.embed(U)))
