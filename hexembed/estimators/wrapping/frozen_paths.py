"""Recognise a fitted classifier of paths, by its classes or by its columns of levels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from hexembed.estimators.inputs.training_set import TrainingSet
from hexembed.estimators.wrapping import kinds
from hexembed.estimators.wrapping.path_fitting import NO_PATH, Classes, classes_of, log_probabilities, path_ends
from hexmodel.arrays import Bools, Floats, Ints, count_rows, dense
from hexmodel.errors import InputError, did_you_mean
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.paths import ARROW, SLASH, is_missing, is_root, split_path
from hexmodel.graph.rules import TOP, is_forest, parents_in_forest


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
            scores += log_probabilities(probabilities @ self.matches(self.estimator.classes_[level], level))
        return scores

    def matches(self, values: Any, level: int) -> Bools:
        """Whether each value is each path's step at a level."""
        texts = np.array(["" if is_missing(value) else str(value).strip() for value in values])[:, None]
        return (texts == self.names[:, level]) | (texts == self.steps[:, level])


def frozen_classes(frozen: Any, data: TrainingSet, *, multiclass: bool) -> Classes | None:
    """Return the classes of a frozen classifier of paths, or None if it has an output for each label."""
    graph = data.layout.graph
    fitted = frozen.estimator
    predicted = dense(fitted.predict(data.rows[np.array([0])].X))
    if predicted.ndim == 2 and predicted.shape[1] > 1:
        is_indicators = predicted.dtype.kind in "biuf" and (predicted.shape[1] == len(graph) or not _has_numbers(graph))
        return None if is_indicators else _levels(fitted, predicted.shape[1], data)
    if len(graph) == 1 or not hasattr(fitted, "classes_"):
        return None
    classes = np.asarray(fitted.classes_).tolist()
    names = data.layout.label_names
    labels = _labels_of(classes, names, graph)
    if None in labels and (classes == list(range(len(names))) or set(labels) == {None}) and len(classes) == len(names):
        labels = list(range(len(names)))  # they are in the order of the columns
        if not multiclass and not graph.clauses:
            return None
    if set(classes) == set(names) and not multiclass and not graph.clauses:
        return None
    if None in labels:
        odd = classes[labels.index(None)]
        raise InputError(
            f"The classes of the frozen classifier must be labels or their paths, but {odd!r} is only a class"
            f"{did_you_mean(odd, names)}. Correct it, or fit to an indicator matrix whose columns follow graph.labels."
        )
    return classes_of(fitted, np.array(labels))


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
    is_end = rules.depths == n_levels - 1
    is_end[np.setdiff1d(np.arange(len(graph)), rules.implications[:, 1])] = True
    is_end[np.setdiff1d(path_ends(data.rows, graph), NO_PATH)] = True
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
