"""Balls that repeat a wrapped classifier's votes where they are legal, and mend the others.

If each row is one path of a forest they are written down. Otherwise they are trained on `imitation_rows`.
"""

import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from hexembed.estimators.fitted.predictors import votes, votes_as_features
from hexembed.estimators.inputs.rows import Rows, batches_of
from hexembed.estimators.inputs.training_set import TrainingSet
from hexembed.io.source import level_of_caller
from hexmodel.arrays import Bools, Floats, Ints, Matrix, dense
from hexmodel.balls.model import ScoreModel
from hexmodel.balls.proof import verify
from hexmodel.constraints import ConstraintFamily, TangentConstraints
from hexmodel.constraints.repair import repair
from hexmodel.errors import counted
from hexmodel.graph import LabelGraph, broken_rows, rules_of
from hexmodel.graph.from_rows import are_single_paths
from hexmodel.graph.rules import Rules, is_forest, parents_in_forest
from hexmodel.losses import RowLoss, shortfalls
from hexmodel.margins import largest
from hexmodel.solution import Progress, Solution, Status
from hexmodel.targets import KnownSigns, true_of

#: A row whose votes break a rule weighs this share. At full weight such rows cost the legal ones their margin.
CONFLICT_WEIGHT = 0.1
#: Less data is scaled up to this weight, since imitation cannot overfit and so has no use for more regularization.
LEAST_WEIGHT = 1000.0
#: The weight of each label's own path, which pays for its ball however few rows vote for it.
PATH_WEIGHT = 30.0
#: A warning names this many labels.
_MAX_NAMED = 5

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


def trusted_labels(scored: Rows, graph: LabelGraph) -> Bools:
    """Find the labels that, when predicted without an ancestor, were no more often wrong about it than right."""
    cast = scored.X > 0
    # Of each label's ancestors that got no vote, how many more were true than false.
    balance = np.where(cast, 0, scored.signs).astype(np.int32) @ rules_of(graph).ancestors.T
    return scored.weights @ (cast * balance) >= 0


def imitation_rows(scored: Rows, graph: LabelGraph, trusted: Bools) -> Rows:
    """Pair each row's votes with themselves if they are legal, and otherwise with the true labels.

    New rows get votes that training rows do not, so add the empty set, and each label with only its ancestors.
    """
    cast = votes_as_features(votes(scored.X, graph, trusted))
    chains = rules_of(graph).ancestors[np.unique(cast.indices)]
    X = sparse.vstack([cast, chains, sparse.csr_array((1, len(graph)))], format="csr", dtype=np.float64)
    signs = 2 * dense(X.astype(np.int8)) - 1
    weights = np.r_[scored.weights, np.full(chains.shape[0], PATH_WEIGHT), 1.0]
    broken = np.flatnonzero(broken_rows(graph, signs))
    signs[broken] = scored.signs[broken]
    weights *= max(1.0, LEAST_WEIGHT / weights.sum())
    weights[broken] *= CONFLICT_WEIGHT
    return Rows(X, signs, weights).merged()


def labels_without_ball(rows: Rows, decisions: Ints) -> Ints:
    """Return the labels that have a legal vote in the `imitation_rows`, and whose balls repeat none."""
    voted = dense(rows.X.astype(bool)) & (rows.signs > 0)
    return np.flatnonzero(voted.any(axis=0) & ~(voted & (decisions > 0)).any(axis=0))


def warn_of_labels_without_ball(labels: Ints, graph: LabelGraph) -> None:
    """Warn if there are any."""
    if not len(labels):
        return
    named = ", ".join(repr(graph.labels[k]) for k in labels[:_MAX_NAMED])
    more = f" and {len(labels) - _MAX_NAMED:,} more" if len(labels) > _MAX_NAMED else ""
    warnings.warn(
        f"The classifier votes for {counted(len(labels), 'label')} left without a ball: {named}{more}. Such a label is "
        "lost in a row whose votes break a rule. Lower the regularization, or decode by inference instead.",
        stacklevel=level_of_caller(),
    )


def suits_path_balls(data: TrainingSet) -> bool:
    """Whether the graph is a forest, and each row has one path or none. Then votes for several paths are wrong."""
    rules = rules_of(data.layout.graph)
    if not is_forest(rules):
        return False
    if data.has_one_path:
        return True
    true = true_of(data.rows.signs)
    return are_single_paths(rules, KnownSigns(true[np.flatnonzero(true.sum(axis=1))]))


def solve_for_paths(
    graph: LabelGraph, loss: RowLoss, constraints: ConstraintFamily | None, *, fit_intercept: bool, tol: float
) -> Solution | None:
    """Solve the problem with λ = 0 whose rows, as features and as targets, are the empty set and each label's path.

    No loss is negative, so 0 is a lower bound. Return None if no balls that can be written down are within `tol` of
    it, which takes constraints that fix the proportions of a parent's ball to its child's.
    """
    started = time.perf_counter()
    margin = 0.0 if constraints is None else constraints.margin
    paths = sparse.vstack([rules_of(graph).ancestors, sparse.csr_array((1, len(graph)))], "csr", dtype=np.float64)
    for model in _written_down(graph, constraints, loss.sure_score + _MARGINS * largest(margin)):
        objective = _loss_of_repeating(paths, model, loss)
        if objective <= min(tol, _MAX_LOSS) and (constraints is None or verify(model, graph, margin=margin)):
            break
    else:
        return None
    model = replace(model, offset=np.zeros(model.rank)) if fit_intercept else model
    figures: dict[str, Any] = {"objective": objective, "lower_bound": 0.0}
    seconds = time.perf_counter() - started
    progress = Progress(
        iteration=1, seconds=seconds, estimated_gap=objective, violation=0.0, rank=model.rank, **figures
    )
    return Solution(
        model=model, status=Status.OPTIMAL, history=(progress,), constrained=constraints is not None, **figures
    )


def _written_down(graph: LabelGraph, constraints: ConstraintFamily | None, least_gamma: float) -> Iterator[ScoreModel]:
    """Yield the balls to try, the better first."""
    if (model := _shrinking_balls(rules_of(graph), least_gamma)) is not None:
        yield model if constraints is None else repair(model, graph, constraints)
    # Any balls that `verify` proves meet the tangent constraints, at the β that suits each rule.
    if constraints is None or isinstance(constraints, TangentConstraints):
        yield _concentric_balls(rules_of(graph), least_gamma)


def _shrinking_balls(rules: Rules, least_gamma: float) -> ScoreModel | None:
    """Balls that shrink by a fixed factor at each depth, or None if the forest is too deep for that in floats.

    Each depth has axes of its own, on which a label has a *code* that none of its siblings has. A vote for a label
    moves the embedding by its code, and its ball is centred where the votes for it and its ancestors lead. The ball is
    too small to reach a sibling's centre, the parent's, or the sum of two siblings' codes. Codes shrink with depth, so
    it still holds all the paths below it. Votes for several paths therefore keep the labels that those have in common.
    """
    places = _places_among_siblings(parents_in_forest(rules))
    gamma = np.empty(rules.n_labels)
    blocks = []
    size = least_gamma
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
    return ScoreModel(U, rules.ancestors @ U, gamma)


def _concentric_balls(rules: Rules, least_gamma: float) -> ScoreModel:
    """Balls whose size is polynomial in the number of labels, however deep the forest.

    A label shares its centre with its *heir*, the child with the largest ball, and is larger only by a shell that holds
    the other children. Votes along a line of heirs move the embedding straight towards that centre. A vote for another
    child turns off at a right angle, along its code, so votes for several paths miss the balls of the leaves.
    """
    gap = np.sqrt(2 * least_gamma)
    parents = parents_in_forest(rules)
    places = _places_among_siblings(parents)
    blocks = [np.flatnonzero(rules.depths == depth) for depth in range(rules.depths.max() + 1)]
    codes = sparse.block_diag([_codes(places[level]) for level in blocks], "csr")[np.argsort(np.concatenate(blocks))]
    code_lengths = np.sqrt(dense(codes.sum(axis=1)).ravel())
    directions = dense(codes) / code_lengths[:, None]
    radii = np.full(rules.n_labels, gap)
    # The distance to a label's centre from where its own path leads, and from where its parent's does.
    from_own, from_parent = np.zeros((2, rules.n_labels))
    heirs = []
    for parent, family in sorted(rules.families(), key=lambda family: -rules.depths[family[1][0]]):
        others = sorted(family, key=radii.__getitem__)
        heir = others.pop() if parent else None
        widest = radii[others].max(initial=0)
        from_parent[others] = (2 * widest + gap) * code_lengths[others]
        if heir is not None:
            from_own[parent[0]] = from_parent[heir] = radii[heir] + widest + gap
            radii[parent[0]] = np.hypot(from_parent[heir], from_parent[others].max(initial=0)) + widest + gap
            heirs.append(heir)
    for heir in reversed(heirs):
        directions[heir] = directions[parents[heir]]
    directions = directions[:, directions.any(axis=0)]
    U = (from_parent - from_own)[:, None] * directions
    return ScoreModel(U, rules.ancestors @ U + from_own[:, None] * directions, radii**2)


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
    for rows in batches_of(*label_sets.shape):
        batch = label_sets[rows]
        signs = 2 * dense(batch.astype(np.int8)) - 1
        total += loss.evaluate(shortfalls(model.scores(batch), signs), signs)[0].sum()
    return float(total)
