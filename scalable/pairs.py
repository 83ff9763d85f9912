"""Hold multipliers only for the pairs of a large exclusive group that are tight, or about to be.

Any subset of the rows gives a valid bound, and repair meets them all, so the choice affects speed alone.
"""

import numpy as np

from hexmodel.arrays import Floats, Ints, squared_norms
from hexmodel.presolve import Presolve
from hexmodel.program import Program
from hexmodel.solution import Multipliers
from scalable.lagrangian import unpack

#: Beside the pairs that have a multiplier, each label keeps this many of its tightest.
_PER_LABEL = 8
#: Of the last round's pairs the tightest stay too, this many times the labels, or balls would drift back into them.
_KEPT_PER_LABEL = 32


def with_earlier_pairs(program: Program, earlier: Multipliers | None) -> Program:
    """Return the program with the pairs that an earlier solve held, if they are pairs of its groups."""
    if program.groups is None or earlier is None or earlier.pairs is None:
        return program
    return program.with_pairs(earlier.pairs) if program.groups.holds(earlier.pairs) else program


def renewed(reduced: Presolve, point: Floats, z: Floats) -> tuple[Program, Floats]:
    """Return the program with the pairs that matter at `point`, and z for its rows."""
    program = reduced.program
    assert program.groups is not None
    B, bias = unpack(program, point)
    _, centers = program.split(B)
    gamma = bias + squared_norms(centers)
    gamma = np.where(reduced.drift, reduced.with_drifts(B, gamma), gamma)
    of_others, of_pairs = np.split(z, [len(z) - len(program.pairs)])
    held = _codes(program.pairs, program.n_labels)
    active = held[of_pairs > 0]
    residuals = program.rows.residuals(centers, gamma)[len(of_others) :]
    nearly_tight = held[np.argsort(-residuals, kind="stable")[: _KEPT_PER_LABEL * program.n_labels]]
    tightest = _codes(program.groups.tightest(centers, gamma, _PER_LABEL), program.n_labels)
    codes = np.unique(np.concatenate([active, nearly_tight, tightest]))
    kept = np.zeros(len(codes))
    kept[np.searchsorted(codes, active)] = of_pairs[of_pairs > 0]
    return program.with_pairs(np.column_stack(np.divmod(codes, program.n_labels))), np.concatenate([of_others, kept])


def _codes(pairs: Ints, n_labels: int) -> Ints:
    """One number for each pair, in the same order."""
    return pairs[:, 0] * n_labels + pairs[:, 1]
