"""A fitted classifier's weight for each feature and label, if it has any."""

import numpy as np

from hexembed.decisions.features import Evidence
from hexembed.estimators.by_family.scorer import FamilyScorer
from hexembed.estimators.fitted.balls import BallPredictor
from hexembed.estimators.fitted.record import Fitted
from hexembed.estimators.wrapping.scorers import LinearScorer, PathScorer
from hexmodel.arrays import Floats
from hexmodel.errors import InputError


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
