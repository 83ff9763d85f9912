"""What two solutions say of each other. Each holds its optimum in an interval, from its bound to its objective."""

from hexmodel.solution import Solution, relative_gap


def difference(first: Solution, second: Solution) -> float:
    """Return the difference of the objectives, relative to max(1, the larger)."""
    return abs(first.objective - second.objective) / max(1, first.objective, second.objective)


def excess(solution: Solution, optimum: Solution) -> float:
    """Return how far an objective is above the optimal one: as a share of that, unless that may be 0."""
    return (solution.objective - optimum.objective) / (optimum.objective if optimum.lower_bound > 0 else 1)


def overlap(first: Solution, second: Solution) -> float:
    """Return the relative width that the intervals share. It is negative if a bound exceeds an objective."""
    return relative_gap(min(first.objective, second.objective), max(first.lower_bound, second.lower_bound))


def distance_from_optimum(first: Solution, second: Solution) -> float:
    """Return how far the worse objective can be above an optimum that the two have in common."""
    return relative_gap(max(first.objective, second.objective), max(first.lower_bound, second.lower_bound))
