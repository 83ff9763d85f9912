"""How large a problem the full program can take."""

from scipy import sparse

from exact.losses import form_of
from hexmodel.errors import InputError, ProblemTooLargeError
from hexmodel.problem import Problem, lean_program_of

#: The side of θ: features, offset and label features.
MAX_SIDE = 200
#: Clarabel's memory grows with the fourth power of the side.
MAX_CLARABEL_SIDE = 120
#: Rows times labels, or times any other pieces of the loss: each is a variable and a cone.
MAX_SCORES = 100_000
#: Nonzero coefficients of θ in the scores.
MAX_COEFFICIENTS = 10_000_000


def side_of(problem: Problem) -> int:
    """Return the side of θ."""
    psi = problem.label_features
    return problem.X.shape[1] + problem.fit_intercept + (len(problem.graph) if psi is None else psi.shape[1])


def check_size(problem: Problem, solver: str = "auto") -> None:
    """Refuse a problem past a limit, without building anything."""
    program = lean_program_of(problem)
    if not program.blocks.local:
        raise InputError("The exact solver needs the rows in memory. Pass X.compute(), or use scalable.solve.")
    side = side_of(problem)
    _check("θ would have a side of", side, MAX_SIDE)
    if solver == "clarabel":
        _check("With solver='clarabel', θ would have a side of", side, MAX_CLARABEL_SIDE)
    _check("Rows times labels come to", program.n_rows * program.n_labels, MAX_SCORES)
    for pieces, count in form_of(problem).pieces_per_row().items():
        _check(f"Rows times {pieces} come to", program.n_rows * count, MAX_SCORES)
    _check("The coefficients of θ would number", _count_coefficients(problem), MAX_COEFFICIENTS)


def _count_coefficients(problem: Problem) -> int:
    """The nonzero coefficients of xᵀPx and of xᵀAψ, over all rows."""
    X = problem.X
    psi = problem.label_features
    per_row = (X.count_nonzero(axis=1) if sparse.issparse(X) else (X != 0).sum(axis=1)) + problem.fit_intercept
    of_labels = len(problem.graph) if psi is None else (psi != 0).sum()
    return int((per_row * (per_row + of_labels)).sum())


def _check(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise ProblemTooLargeError(
            f"The problem is too large for the exact solver. {what} {size:,}, and the limit is {limit:,}. "
            "scalable.solve (hexembed fit) solves the same program in low-rank form and certifies its gap."
        )
