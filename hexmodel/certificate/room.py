"""How to state a problem to a solver so that its duals, errors and all, give a close bound."""

from hexmodel.program import Program

#: Easing λ may cost this share of `tol`, and takes at most the second share off it.
_FOR_EASING = 1 / 4
_MOST_EASING = 1 / 2


def gap_unit(program: Program) -> float:
    """Return the objective below which a solver's gap is absolute: 1, or one row's weight if that is less.

    The reported gap is absolute below 1, so with tiny weights any model would meet it.
    """
    return min(1.0, program.mean_weight) or 1.0


def eased_regularization(program: Program, objective: float, trace: float, tol: float) -> float:
    """Return a λ′ < λ to solve with, given a good model's objective and tr θ.

    Its duals have Z + λI ⪰ (λ − λ′)I, which leaves room for their errors, and bound the optimum (λ − λ′)·tr θ lower.
    That is far cheaper than scaling the duals where λ·tr θ is a small part of the objective.
    """
    affordable = _FOR_EASING * tol * max(gap_unit(program), objective)
    most = _MOST_EASING * program.regularization
    return program.regularization - (most if most * trace <= affordable else affordable / trace)
