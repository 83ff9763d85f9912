"""A `Solution` as plain values and arrays: the balls, the certificate and its history."""

import numpy as np

from hexembed.saving.contents import Contents
from hexembed.saving.migrations import Arrays, Record
from hexmodel.arrays import Floats
from hexmodel.balls.model import ScoreModel
from hexmodel.solution import Progress, Solution, Status

#: The columns of the history, which are fields of `Progress`.
HISTORY = {
    "iteration": int,
    "seconds": float,
    "objective": float,
    "lower_bound": float,
    "estimated_gap": float,
    "violation": float,
    "rank": int,
}


def solution_state(solution: Solution) -> tuple[Record, Arrays]:
    """Return what `restore_solution` needs."""
    model = solution.model
    record = {
        "status": solution.status.value,
        "objective": float(solution.objective),
        "lower_bound": float(solution.lower_bound),
        "constrained": solution.constrained,
        "has_offset": model.offset is not None,
    }
    if solution.solver is not None:
        record["solver"] = solution.solver
    arrays = {"U": model.U, "centers": model.centers, "gamma": model.gamma}
    arrays["history"] = history_array(solution.history)
    if model.offset is not None:
        arrays["offset"] = model.offset
    if model.V is not None:
        arrays["V"] = model.V
    return record, arrays


def restore_solution(contents: Contents, n_inputs: int, n_labels: int) -> Solution:
    """Check what `solution_state` returned, and rebuild the solution."""
    model = ScoreModel(
        contents.array("U", n_inputs, None),
        contents.array("centers", n_labels, None),
        contents.array("gamma", n_labels),
        offset=contents.array("offset", None) if contents.value("has_offset", bool) else None,
        V=contents.array("V", None, None) if "V" in contents.arrays else None,
    )
    return Solution(
        model=model,
        status=Status(contents.value("status", str)),
        objective=contents.value("objective", float),
        lower_bound=contents.value("lower_bound", float),
        history=restore_history(contents),
        constrained=contents.value("constrained", bool),
        solver=contents.value("solver", str) if "solver" in contents.values else None,
    )


def history_array(history: tuple[Progress, ...]) -> Floats:
    """Return a row for each round."""
    rows = np.array([[getattr(progress, name) for name in HISTORY] for progress in history], np.float64)
    return np.nan_to_num(rows.reshape(-1, len(HISTORY)))


def restore_history(contents: Contents) -> tuple[Progress, ...]:
    """Rebuild the history from its array."""
    return tuple(map(_progress, contents.array("history", None, len(HISTORY)).tolist()))


def _progress(row: list[float]) -> Progress:
    return Progress(**{name: kind(value) for (name, kind), value in zip(HISTORY.items(), row, strict=True)})
