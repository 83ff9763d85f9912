"""How large a problem the full program can take."""

from scipy import sparse

from hexmodel.errors import InputError, ProblemTooLargeError
from hexmodel.inference import legal_sets
from hexmodel.problem import Problem, program_of

#: The side of θ: features, offset and label features.
MAX_SIDE = 200
#: Clarabel's memory grows with the fourth power of the side.
MAX_CLARABEL_SIDE = 120
#: Rows times labels, or times legal sets for the structured hinge: each is a variable and a cone.
MAX_SCORES = 100_000
#: Nonzero coefficients of θ in the scores.
MAX_COEFFICIENTS = 10_000_000


def side_of(problem: Problem) -> int:
    """Return the side of θ."""
    psi = problem.label_features
    return problem.X.shape[1] + problem.fit_intercept + (len(problem.graph) if psi is None else psi.shape[1])


def check_size(problem: Problem, solver: str = "auto") -> None:
    """Refuse a problem past a limit, without building anything."""
    program, X = program_of(problem), problem.X
    if not program.blocks.local:
        raise InputError("The exact solver needs the rows in memory. Pass X.compute(), or use scalable.solve.")
    side = side_of(problem)
    _check("θ would have a side of", side, MAX_SIDE)
    if solver == "clarabel":
        _check("With solver='clarabel', θ would have a side of", side, MAX_CLARABEL_SIDE)
    _check("Rows times labels come to", program.n_rows * program.n_labels, MAX_SCORES)
    if problem.loss == "structured_hinge":
        _check("Rows times legal label sets come to", program.n_rows * count_legal_sets(problem), MAX_SCORES)
    per_row = (X.count_nonzero(axis=1) if sparse.issparse(X) else (X != 0).sum(axis=1)) + problem.fit_intercept
    per_feature = program.n_labels if problem.label_features is None else (problem.label_features != 0).sum()
    _check("The coefficients of θ would number", int((per_row * (per_row + per_feature)).sum()), MAX_COEFFICIENTS)


def count_legal_sets(problem: Problem) -> int:
    """Return how many label sets the structured hinge has to be written out for."""
    try:
        return len(legal_sets(problem.graph))
    except ProblemTooLargeError as error:
        raise ProblemTooLargeError(f"{error} scalable.solve trains with the structured hinge by inference.") from None


def _check(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise ProblemTooLargeError(
            f"The problem is too large for the exact solver. {what} {size:,}, and the limit is {limit:,}. "
            "scalable.solve (hexembed fit) solves the same program in low-rank form and certifies its gap."
        )
