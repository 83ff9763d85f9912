"""Balls that repeat every vote for one path of a forest. They are written down, and need no solver.

Each depth has axes of its own, on which a label has a *code* that none of its siblings has. A vote for a label moves
the embedding by its code, and its ball is centred where the votes for it and its ancestors lead. The ball is too small
to reach a sibling's centre, the parent's, or the sum of two siblings' codes. Codes shrink with depth, so it still holds
all the paths below it. Votes for several paths therefore keep at most the labels that those have in common.
"""

import time
from typing import Any

import numpy as np
from scipy import sparse

from hexembed.estimators.inputs.rows import Rows
from hexmodel.arrays import Floats, Ints, Matrix, dense
from hexmodel.balls.model import ScoreModel
from hexmodel.balls.proof import verify
from hexmodel.constraints import ConstraintFamily
from hexmodel.constraints.repair import repair
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.rules import is_forest, parents_in_forest
from hexmodel.losses import RowLoss, shortfalls
from hexmodel.margins import largest
from hexmodel.solution import Progress, Solution, Status
from hexmodel.targets import true_of

#: A code is a label's place among its siblings in this base, with an axis for each value of each digit.
BASE = 32
#: A digit's squared length is this many times its label's γ. Above 2, siblings meet (16) and the tangent at β = 1.
_SPREAD = 3.0
#: A parent's γ is this many times the squared length of a child's code: enough for (11), and for three children.
_GROWTH = 4.0
#: The deepest balls have a γ of the loss's `sure_score` and this many times the margin δ.
_MARGINS = 4.0
#: Beyond this γ, rounding swamps the smallest balls.
_MAX_GAMMA = 1e16
#: A loss below this leaves no entry on the wrong side, however loose `tol` is.
_MAX_LOSS = 0.01
#: About this many scores are held at a time.
_ENTRIES_AT_ONCE = 2**20


def has_single_paths(rows: Rows, graph: LabelGraph) -> bool:
    """Whether the graph is a forest in which no row has two labels at one depth. Votes for several paths are wrong."""
    rules = rules_of(graph)
    levels = sparse.eye_array(rules.depths.max() + 1, format="csr")[rules.depths]
    return is_forest(rules) and (true_of(rows.signs) @ levels).max() <= 1


def solve_for_paths(
    graph: LabelGraph, loss: RowLoss, constraints: ConstraintFamily | None, *, fit_intercept: bool, tol: float
) -> Solution | None:
    """Solve the problem with λ = 0 whose rows, as features and as targets, are the empty set and each label's path.

    No loss is negative, so 0 is a lower bound. Return None if these balls are not within `tol` of it, as with a forest
    that is too deep for floats, or with constraints that ask for other proportions.
    """
    started = time.perf_counter()
    margin = 0.0 if constraints is None else constraints.margin
    model = _written_down(graph, loss.sure_score + _MARGINS * largest(margin), fit_intercept)
    if model is None:
        return None
    if constraints is not None:
        model = repair(model, graph, constraints)
    paths = sparse.vstack([rules_of(graph).ancestors, sparse.csr_array((1, len(graph)))], "csr", dtype=np.float64)
    objective = _loss_of_repeating(paths, model, loss)
    if not objective <= min(tol, _MAX_LOSS) or (constraints is not None and not verify(model, graph, margin=margin)):
        return None
    figures: dict[str, Any] = {"objective": objective, "lower_bound": 0.0}
    seconds = time.perf_counter() - started
    progress = Progress(
        iteration=1, seconds=seconds, estimated_gap=objective, violation=0.0, rank=model.rank, **figures
    )
    return Solution(
        model=model, status=Status.OPTIMAL, history=(progress,), constrained=constraints is not None, **figures
    )


def _written_down(graph: LabelGraph, deepest_gamma: float, fit_intercept: bool) -> ScoreModel | None:
    rules = rules_of(graph)
    places = _places_among_siblings(parents_in_forest(rules))
    gamma = np.empty(rules.n_labels)
    blocks = []
    size = deepest_gamma
    for depth in range(rules.depths.max(), -1, -1):
        if size > _MAX_GAMMA:
            return None
        level = np.flatnonzero(rules.depths == depth)
        codes = _codes(places[level])
        blocks.append(np.zeros((rules.n_labels, codes.shape[1])))
        blocks[-1][level] = np.sqrt(_SPREAD * size) * codes
        gamma[level] = size
        size *= _GROWTH * _SPREAD * codes[0].sum()
    U = np.hstack(blocks[::-1])
    return ScoreModel(U, rules.ancestors @ U, gamma, offset=np.zeros(U.shape[1]) if fit_intercept else None)


def _places_among_siblings(parents: Ints) -> Ints:
    order = np.argsort(parents, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - np.searchsorted(parents[order], parents[order])
    return places


def _codes(places: Ints) -> Floats:
    """Rows of 0 and 1, with a 1 for each digit."""
    digits = [places % BASE]
    while (places := places // BASE).any():
        digits.append(places % BASE)
    return np.hstack([np.eye(digit.max() + 1)[digit] for digit in digits])


def _loss_of_repeating(label_sets: Matrix, model: ScoreModel, loss: RowLoss) -> float:
    total = 0.0
    step = max(1, _ENTRIES_AT_ONCE // label_sets.shape[1])
    for start in range(0, label_sets.shape[0], step):
        batch = label_sets[start : start + step]
        signs = 2 * dense(batch.astype(np.int8)) - 1
        total += loss.evaluate(shortfalls(model.scores(batch), signs), signs)[0].sum()
    return float(total)
