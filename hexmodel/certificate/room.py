"""Room for a solver's errors, so that its duals give a close bound and its point a close objective."""

from operator import itemgetter

import numpy as np

from hexmodel.arrays import Floats
from hexmodel.balls.model import ScoreModel
from hexmodel.presolve import Presolve
from hexmodel.program import Program

#: Easing λ may cost this share of `tol`, and takes at most the second share off it.
_FOR_EASING = 1 / 4
_MOST_EASING = 1 / 2
#: θ and γ are tried at 1 plus each of these.
_ENLARGEMENTS = (0, *np.logspace(-8, -2, 7))


def gap_scale(program: Program, objective: float) -> float:
    """Return what a solver's gap is a share of: the objective, but at least 1, or one row's weight if that is less.

    The reported gap is absolute below 1, so with tiny weights any model would meet it.
    """
    return max(min(1.0, program.mean_weight) or 1.0, objective)


def solver_gap(program: Program, objective: float, bound: float) -> float:
    """Return the gap that a solver aims to bring within `tol`."""
    return (objective - bound) / gap_scale(program, objective)


def eased_regularization(program: Program, objective: float, trace: float, tol: float) -> float:
    """Return a λ′ < λ to solve with, given a good model's objective and tr θ.

    Its duals have Z + λI ⪰ (λ − λ′)I, which leaves room for their errors, and bound the optimum (λ − λ′)·tr θ lower.
    That is far cheaper than scaling the duals where λ·tr θ is a small part of the objective.
    """
    affordable = _FOR_EASING * tol * gap_scale(program, objective)
    most = _MOST_EASING * program.regularization
    return program.regularization - (most if most * trace <= affordable else affordable / trace)


def best_multiple(reduced: Presolve, B: Floats, gamma: Floats) -> tuple[ScoreModel, float]:
    """Return the repaired model of t·θ and t·γ, for the best of a few t ≥ 1, and its objective.

    Every score grows by t. So scores that miss their margin by ε cost a share ε of λ·tr θ, and not ε times their
    weights, which is far less where the weights dwarf λ.
    """
    models = (reduced.finish(np.sqrt(1 + extra) * B, (1 + extra) * gamma) for extra in _ENLARGEMENTS)
    return min(((model, reduced.program.objective(model)) for model in models), key=itemgetter(1))
