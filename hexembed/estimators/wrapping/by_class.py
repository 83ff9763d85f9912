"""Wrap a classifier by class: a multiclass one, each of whose classes is a label and stands for that label's path.

A copy is fitted to the rows' deepest labels, or one to each family's members. A frozen one is matched to the graph by
its classes, or by its columns of levels.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.multiclass import OneVsRestClassifier

from hexembed.decisions.beliefs import leaves_of
from hexembed.decisions.coherence import SURE
from hexembed.estimators import kinds
from hexembed.estimators.calibration import Curve, fit_curve, fit_slope
from hexembed.estimators.deadline import Deadline, Stage
from hexembed.estimators.families import Family, draws_of, families_of, fit_families, held_out_factor, in_time
from hexembed.estimators.fitted.scorers import ClassScorer, FamilyOdds, LinearScorer, PathScorer
from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.inputs.training_set import TrainingSet
from hexmodel.arrays import Bools, Floats, Ints, count_rows, dense
from hexmodel.errors import InputError, counted, did_you_mean
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.paths import ARROW, SLASH, is_missing, is_root, split_path
from hexmodel.graph.rules import TOP, is_forest, parents_in_forest

#: In place of a row's deepest label, if it has none or several.
_NO_PATH = -1


@dataclass(frozen=True, eq=False)
class Classes:
    """A fitted multiclass classifier, and the label of each of its classes."""

    scorer: ClassScorer
    labels: Ints
    #: Whether the scores are the logarithms of its own probabilities, up to a constant for each row.
    has_probabilities: bool

    def scores(self, X: Any) -> Floats:
        """Return one score for each row and class."""
        return self.scorer.scores(X)

    def as_paths(self, curve: Curve, graph: LabelGraph) -> PathScorer:
        """Return the scorer of the labels, given the one curve that all classes share."""
        return PathScorer.over(graph, self.scorer, self.labels, curve.repeated(len(self.labels)))


@dataclass(frozen=True, eq=False)
class FittedClasses:
    """A multiclass classifier that is kept as it is."""

    estimator: Any
    #: For a precomputed kernel, the training rows that it was fitted to, and so its columns of X.
    kernel_columns: Ints | None = None

    def scores(self, X: Any) -> Floats:
        """Return its log-probabilities, or else its decision function, or else its predictions as ±1."""
        estimator = self.estimator
        X = kinds.kernel_against(X, self.kernel_columns)
        if kinds.gives_log_odds(estimator):
            scores = _log_probabilities(estimator.predict_proba(X))
        elif hasattr(estimator, "decision_function"):
            scores = _for_each_class(estimator.decision_function(X).reshape(count_rows(X), -1))
        else:
            scores = 2.0 * (np.reshape(estimator.predict(X), (-1, 1)) == estimator.classes_) - 1
        if scores.shape[1] != len(estimator.classes_) or not np.isfinite(scores).all():
            raise InputError(f"{type(estimator).__name__} must give one finite score for each class, and does not.")
        return scores


@dataclass(frozen=True, eq=False)
class FittedLevels:
    """A classifier that predicts a column of names for each level. A path's score adds up those of its steps."""

    estimator: Any
    #: Of shape (n_paths, n_levels): the label at each level as text, whole and as its last step. Blanks pad a path.
    names: NDArray[np.str_]
    steps: NDArray[np.str_]
    has_probabilities: bool

    def scores(self, X: Any) -> Floats:
        """Return the sum of the steps' log-probabilities, or else minus the number of steps that were not predicted."""
        scores = np.zeros((count_rows(X), len(self.names)))
        if not self.has_probabilities:
            for level, predicted in enumerate(np.asarray(self.estimator.predict(X)).T):
                scores -= ~self.matches(predicted, level)
            return scores
        for level, probabilities in enumerate(self.estimator.predict_proba(X)):
            scores += _log_probabilities(probabilities @ self.matches(self.estimator.classes_[level], level))
        return scores

    def matches(self, values: Any, level: int) -> Bools:
        """Whether each value is each path's step at a level."""
        texts = np.array(["" if is_missing(value) else str(value).strip() for value in values])[:, None]
        return (texts == self.names[:, level]) | (texts == self.steps[:, level])


@dataclass(frozen=True, eq=False)
class NoChoice:
    """In place of a classifier, if all training rows have the same class."""

    def scores(self, X: Any) -> Floats:
        return np.zeros((count_rows(X), 1))


def _log_probabilities(probabilities: Any) -> Floats:
    """Return logarithms that are finite also at 0."""
    return np.log(np.maximum(np.asarray(probabilities, dtype=np.float64), np.exp(-SURE)))


def _path_ends(rows: Rows, graph: LabelGraph) -> Ints:
    """Return the label that implies all of a row's true labels, or `_NO_PATH`."""
    true = rows.signs > 0
    lengths = rules_of(graph).ancestors.sum(axis=1).astype(np.int32)
    deepest = (true * lengths).argmax(axis=1)
    return np.where(lengths[deepest] == true.sum(axis=1), deepest, _NO_PATH)


def _deepest_labels(rows: Rows, graph: LabelGraph) -> tuple[Rows, Ints]:
    """Return the rows whose deepest label is known, and those labels. Refuse a row that has none, or several."""
    ends = _path_ends(rows, graph)
    is_empty = ~(rows.signs > 0).any(axis=1)
    if (wrong := (ends == _NO_PATH) & (~is_empty | rows.signs.all(axis=1))).any():
        first = int(wrong.argmax())
        raise InputError.at_row(
            first if rows.places is None else rows.places[first],
            f" of Y has {'no label' if is_empty[first] else 'labels on several paths'}, but multiclass=True needs one "
            f"deepest label a row. Leave out such rows ({counted(int(wrong.sum()), 'row')} in all), or that setting.",
        )
    known = ~is_empty & ~_may_go_deeper(rows, ends, graph)
    if not known.any():
        raise InputError("No row's deepest label is known, which multiclass=True needs. Leave that setting out.")
    return rows[known], ends[known]


def fit_by_class(estimator: Any, rows: Rows, graph: LabelGraph) -> Classes:
    """Fit a copy of a classifier to each row's deepest label."""
    return _fit_classes(estimator, *_deepest_labels(rows, graph), "the deepest labels")


def _fit_classes(estimator: Any, rows: Rows, y: Ints, target: str) -> Classes:
    """Fit a copy of a classifier to a number for each row, which are then the `labels` of its classes."""
    if (y == y[0]).all():
        is_linear = kinds.is_linear(estimator)
        scorer = LinearScorer(np.zeros((rows.X.shape[1], 1)), np.zeros(1)) if is_linear else NoChoice()
        return Classes(scorer, y[:1], has_probabilities=True)
    fitted = kinds.fit_copy(estimator, rows, y, target)
    return _classes_of(fitted, fitted.classes_, kinds.kernel_columns_of(estimator, rows))


def _classes_of(fitted: Any, labels: Ints, kernel_columns: Ints | None = None) -> Classes:
    """Keep a fitted multiclass classifier, as its coefficients if it is linear."""
    if not kinds.is_linear(fitted):
        return Classes(FittedClasses(fitted, kernel_columns), labels, kinds.gives_log_odds(fitted))
    parts = fitted.estimators_ if isinstance(fitted, OneVsRestClassifier) else [fitted]
    coef = np.vstack([dense(part.coef_) for part in parts])
    intercept = np.hstack([np.broadcast_to(part.intercept_, len(np.atleast_2d(dense(part.coef_)))) for part in parts])
    scorer = LinearScorer(_for_each_class(coef.T), _for_each_class(intercept[None])[0])
    return Classes(scorer, labels, isinstance(fitted, LogisticRegression | LogisticRegressionCV))


def fit_class_curve(classes: Classes, rows: Rows, graph: LabelGraph, deadline: Deadline) -> Curve:
    """Fit one curve for all classes, which keeps their order, to the rows that have one of them."""
    ends = _path_ends(rows, graph)
    is_class = ends[:, None] == classes.labels
    usable = (is_class.sum(axis=1) == 1) & ~_may_go_deeper(rows, ends, graph)
    if not usable.any():
        return Curve.identity(1)
    rows = rows[usable]
    scored = Rows(classes.scores(rows.X), 2 * is_class[usable].astype(np.int8) - 1, rows.weights)
    slope = 1.0 if classes.has_probabilities else fit_slope(scored, deadline)
    curve = fit_curve(replace(scored, X=slope * scored.X), np.zeros_like(classes.labels), _over_classes, deadline)
    return replace(curve, knots=curve.knots / slope, slopes=slope * curve.slopes)


def _for_each_class(columns: Floats) -> Floats:
    """A binary classifier has one column, which is by how much the second class is ahead."""
    columns = np.asarray(columns, dtype=np.float64)
    return np.ascontiguousarray(np.hstack([-columns, columns]) / 2 if columns.shape[1] == 1 else columns)


def _may_go_deeper(rows: Rows, ends: Ints, graph: LabelGraph) -> Bools:
    """Whether some label below the end of each row's path is unknown."""
    descendants = rules_of(graph).ancestors.T.tocsr()
    return descendants[ends].multiply(rows.signs == 0).sum(axis=1) > 0


def _over_classes(potentials: Floats) -> tuple[Floats, Floats]:
    return logsumexp(potentials, axis=1), softmax(potentials, axis=1)


def fit_by_family(
    estimator: Any, rows: Rows, graph: LabelGraph, rng: np.random.Generator, deadline: Deadline
) -> FamilyOdds:
    """Fit every family, and a few of them a second time, to calibrate the scores."""
    learn = partial(_fit_family, kinds.unwrapped(estimator))
    families = families_of(rows, graph)
    coef, intercept = fit_families(in_time(families, deadline), rows, learn)
    coef.data = _in_single_precision(coef.data)
    draws = list(draws_of(families, rows, rng))
    scorers = {family: learn(family, kept) for family, kept, _ in deadline.during(Stage.FIT, draws)}
    factor, _ = held_out_factor(draws, scorers)
    return FamilyOdds(coef, intercept, graph, factor)


def _fit_family(estimator: Any, family: Family, rows: Rows) -> LinearScorer:
    """The classes are the members, and one more for the rows that stop."""
    stop = len(family.members)
    y = np.where((rows.signs > 0).any(axis=1), rows.signs.argmax(axis=1), stop)
    classes = _fit_classes(estimator, rows, y, "a family's members")
    assert isinstance(classes.scorer, LinearScorer)
    coef = np.zeros((rows.X.shape[1], stop + 1))
    intercept = np.full(stop + 1, -SURE)  # for the choices that no row makes
    coef[:, classes.labels] = classes.scorer.coef
    intercept[classes.labels] = classes.scorer.intercept
    if family.may_stop:
        return LinearScorer(coef[:, :stop] - coef[:, stop:], intercept[:stop] - intercept[stop])
    return LinearScorer(coef[:, :stop], intercept[:stop])


def _in_single_precision(values: Floats) -> Floats:
    """Round weights to 7 digits, unless some are out of that range. They then take half the space in a saved file."""
    with np.errstate(over="ignore"):
        rounded = values.astype(np.float32).astype(np.float64)
    return rounded if (np.abs(rounded - values) <= np.finfo(np.float32).eps * np.abs(values)).all() else values


def match_frozen(frozen: Any, data: TrainingSet, *, multiclass: bool) -> Classes | Ints:
    """Return a frozen classifier's classes or, if it has an output for each label, the label of each output."""
    graph = data.layout.graph
    fitted = frozen.estimator
    predicted = dense(fitted.predict(data.rows[np.array([0])].X))
    if predicted.ndim == 2 and predicted.shape[1] > 1:
        is_indicators = predicted.dtype.kind in "biuf" and (predicted.shape[1] == len(graph) or not _has_numbers(graph))
        return np.arange(len(graph)) if is_indicators else _levels(fitted, predicted.shape[1], data)
    if len(graph) == 1 or not hasattr(fitted, "classes_"):
        return np.arange(len(graph))
    classes = np.asarray(fitted.classes_).tolist()
    names = data.layout.label_names
    labels = _labels_of(classes, names, graph)
    are_columns = None in labels and len(classes) == len(names)
    are_columns = are_columns and (classes == list(range(len(names))) or set(labels) == {None})
    if are_columns:
        labels = list(range(len(names)))
    if (are_columns or set(classes) == set(names)) and not multiclass and not graph.clauses:
        return np.array(labels)
    if None in labels:
        odd = classes[labels.index(None)]
        raise InputError(
            f"The classes of the frozen classifier must be labels or their paths, but {odd!r} is only a class"
            f"{did_you_mean(odd, names)}. Correct it, or fit to an indicator matrix whose columns follow graph.labels."
        )
    return _classes_of(fitted, np.array(labels))


def _has_numbers(graph: LabelGraph) -> bool:
    return any(str(label).isdigit() for label in graph.labels)


def _labels_of(classes: list[Any], names: list[Any], graph: LabelGraph) -> list[Any]:
    """Each class's column, or None. A class is a label's name, its path, or its last step if no other has that."""
    by_name = {name: k for k, name in enumerate(names)}
    if by_name.keys() >= set(classes) or not is_forest(rules_of(graph)):
        return [by_name.get(name) for name in classes]
    steps = _last_steps(graph)
    by_path: dict[tuple[str, ...], int | None] = {}
    for k, step in enumerate(steps):
        by_path[step,] = None if (step,) in by_path else k
    by_path |= {tuple(steps[j] for j in chain): k for k, chain in enumerate(_chains(graph))}

    def column(name: Any) -> int | None:
        if name in by_name or not isinstance(name, str):
            return by_name.get(name)
        paths = [split_path(name, joiner) for joiner in (ARROW, SLASH)]
        paths += [path[1:] for path in paths if is_root(path[0])]
        return next((by_path[path] for path in paths if path in by_path), None)

    return [column(name) for name in classes]


def _levels(fitted: Any, n_levels: int, data: TrainingSet) -> Classes:
    """The classes are the paths that end at a leaf, at the last level, or where a training row's does."""
    graph = data.layout.graph
    rules = rules_of(graph)
    if not is_forest(rules):
        raise InputError(
            f"The frozen {type(fitted).__name__} predicts a column for each level, which needs a graph in which no "
            "label has two parents. Fit it to one deepest label a row, or to an indicator matrix."
        )
    is_end = leaves_of(graph) | (rules.depths == n_levels - 1)
    is_end[np.setdiff1d(_path_ends(data.rows, graph), _NO_PATH)] = True
    labels = np.flatnonzero(is_end & (rules.depths < n_levels))
    chains = _chains(graph)
    padded = np.array([chains[k] + [len(graph)] * (n_levels - len(chains[k])) for k in labels])
    names = np.array([*map(str, graph.labels), ""])[padded]
    steps = np.array([*_last_steps(graph), ""])[padded]
    levels = FittedLevels(fitted, names, steps, is_classifier(fitted) and kinds.gives_log_odds(fitted))
    _require_known_steps(levels, data)
    return Classes(levels, labels, levels.has_probabilities)


def _require_known_steps(levels: FittedLevels, data: TrainingSet) -> None:
    predicted = np.asarray(levels.estimator.predict(data.rows.X))
    for level, column in enumerate(predicted.T):
        values = [value for value in dict.fromkeys(column.tolist()) if not is_missing(value) and value != ""]
        if values and not (known := levels.matches(values, level).any(axis=1)).all():
            raise InputError(
                f"The frozen {type(levels.estimator).__name__} predicts {values[known.argmin()]!r} in column {level}, "
                "and the graph has no such label at that level. Build the graph from the same paths."
            )


def _chains(graph: LabelGraph) -> list[list[int]]:
    """For each label of a forest, the labels from the top down to it."""
    rules = rules_of(graph)
    return [sorted(above, key=rules.depths.__getitem__) for above in rules.ancestors.tolil().rows]


def _last_steps(graph: LabelGraph) -> list[str]:
    """For each label of a forest, its name without its parent's, if it is named by its path."""
    names = [str(label) for label in graph.labels]
    parents: Ints = parents_in_forest(rules_of(graph))
    steps = []
    for name, parent in zip(names, parents.tolist(), strict=True):
        prefixes = [] if parent == TOP else [names[parent] + joiner for joiner in (ARROW, SLASH)]
        steps.append(next((name.removeprefix(prefix) for prefix in prefixes if name.startswith(prefix)), name))
    return steps
