"""The features that speak most for a label, in a model that has a weight for each feature."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from hexembed.estimators.fitted.predictors import BallPredictor
from hexembed.estimators.fitted.record import Fitted
from hexembed.estimators.fitted.scorers import FamilyScorer, LinearScorer, PathScorer
from hexembed.features.embedding import Coordinate
from hexmodel.arrays import Floats, Matrix
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, rules_of

#: Features by name with their weights, the highest first.
Weighted: TypeAlias = list[tuple[str, float]]


class Evidence:
    """How far each feature moves a label ahead of its rivals, the labels that it excludes.

    Adding the same weights to all of some rivals changes no choice among them, so only their differences mean
    anything. A label's evidence is its weights less its rivals' mean, by how often each was true in training.

    Parameters
    ----------
    weights : ndarray or sparse array of shape (n_features, n_labels)
    frequencies : ndarray of shape (n_labels,)
    summed : bool
        Whether a label set scores the sum of its labels. Each label then stands for its descendants too, in the
        shares in which they come with it.
    """

    def __init__(self, weights: Matrix, graph: LabelGraph, frequencies: Floats, *, summed: bool) -> None:
        self._weights = weights
        self._rivals = rules_of(graph).sparsest.rivals
        self._own, self._n_others, self._branches = _shares(graph, frequencies, summed)

    def strongest(self, labels: Sequence[int], names: Sequence[Any], k: int, row: Matrix | None = None) -> Weighted:
        """Return up to k features that speak for some labels together: anywhere, or by their values in one row."""
        of_rivals = _per(self._n_others[list(labels)]) @ self._rivals.rows(labels) @ self._branches
        contrast = sparse.coo_array((self._own[list(labels)] - of_rivals).sum(axis=0)[None])
        if row is None:
            features = np.arange(self._weights.shape[0])
            values = np.ones(len(features))
        else:
            entries = sparse.coo_array(row, copy=True)
            entries.sum_duplicates()
            features = entries.col
            values = entries.data
        weights = self._weights
        chosen = (
            weights[features][:, contrast.col] if sparse.issparse(weights) else weights[np.ix_(features, contrast.col)]
        )
        evidence = values * (chosen @ contrast.data)
        ranked = np.argsort(-evidence, kind="stable")
        best = islice((j for j in ranked if not isinstance(names[features[j]], Coordinate)), min(k, len(ranked)))
        return [(str(names[features[j]]), float(evidence[j])) for j in best if evidence[j] > 0]


def numbered_features(count: int) -> list[str]:
    """Return scikit-learn's names for columns that have none."""
    return [f"x{j}" for j in range(count)]


def _shares(graph: LabelGraph, frequencies: Floats, summed: bool) -> tuple[Matrix, Floats, Matrix]:
    """For each label: its own shares of the weights, the frequency of the rows it is told from, and its branch."""
    rules = rules_of(graph).sparsest
    members = rules.ancestors.T if summed else sparse.eye_array(rules.n_labels)
    branches = members @ sparse.diags_array(frequencies)

    # The rows that a label is told from: those of its rivals, and any others that have its parent.
    of_parent = np.ones(rules.n_labels)
    np.minimum.at(of_parent, rules.implications[:, 0], frequencies[rules.implications[:, 1]])
    others = np.maximum(rules.rivals.sums(frequencies), of_parent - frequencies)
    others[frequencies == 0] = 0  # nothing speaks for a label that training never saw
    return sparse.csr_array(_per(frequencies) @ branches), others, branches


def _per(totals: Floats) -> Matrix:
    """The matrix that divides rows by their totals, and clears those whose total is 0."""
    return sparse.diags_array(np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0))


def evidence_of(fitted: Fitted) -> Evidence:
    """Return the weights of the linear classifier, or else of the balls."""
    predictor = fitted.predictor
    graph = fitted.layout.graph
    if isinstance(predictor.scorer, LinearScorer):
        return Evidence(
            predictor.scorer.coef, graph, fitted.frequencies, summed=not isinstance(predictor.scorer, FamilyScorer)
        )
    if isinstance(paths := predictor.scorer, PathScorer) and isinstance(paths.classes, LinearScorer):
        return Evidence(_weights_of_branches(paths, paths.classes, fitted), graph, fitted.frequencies, summed=False)
    if predictor.scorer is None and isinstance(predictor, BallPredictor):
        # The gradient of equation (9) at x = 0. Its quadratic term is the same for all labels, so between rivals
        # this is exact for every x.
        model = predictor.model
        centers = model.centers if model.offset is None else model.centers - model.offset
        return Evidence(2 * model.U @ centers.T, graph, fitted.frequencies, summed=False)
    raise InputError(
        "Only a linear model has a weight for each feature. Wrap a linear classifier such as LinearSVC, with any "
        "other steps in a pipeline before this one, or use sklearn.inspection.permutation_importance."
    )


def _weights_of_branches(paths: PathScorer, classes: LinearScorer, fitted: Fitted) -> Floats:
    """For each label, the mean weights of the classes that imply it, by how often their labels were true."""
    shares = paths.labels_of_classes.multiply(fitted.frequencies[paths.labels, None])
    totals = shares.sum(axis=0)
    return classes.coef @ shares / np.where(totals > 0, totals, 1)
