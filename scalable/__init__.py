"""The semidefinite program in low-rank form, with a certified gap: the paper's Section 5.

The θ ⪰ 0 of equation (8) is replaced by its factor, θ = BBᵀ, as Burer and Monteiro (2003) proposed for semidefinite
programs at large. With B = [U; V], Lemma 2 then gives the scores as (9) and the constraints' distances as (10), the
trace of θ is ‖B‖², and θ ⪰ 0 holds by itself. An augmented Lagrangian takes care of (11), (12) and (16).

The price is convexity. A stationary B is optimal only if the dual matrix Z + λI is positive semidefinite, and if it
is not, its negative directions are the columns that B lacks (Journée et al., the paper's reference [14]).

    solver          the options and the outer loop
    search          the steps of one round
    lagrangian      the function that a round minimises
    lbfgs, bundle   the inner solvers, with `newton` for small problems on which they are slow
    preconditioner  the metric in which they work
    rank            the spectrum of Z, and the columns to add or drop
    schedule        the penalties, and the length of a round
    stopping        the clock, the history, and when to stop
    settings        the constants
"""

from scalable.solver import solve

__all__ = ["solve"]
