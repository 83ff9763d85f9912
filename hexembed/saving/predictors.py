"""What each kind of classifier has learnt, as plain values and arrays."""

import numpy as np

from hexembed.estimators.auto_regularization import stretched
from hexembed.estimators.fitted.balls import BallPredictor, Method
from hexembed.estimators.fitted.inference import InferencePredictor
from hexembed.estimators.inputs.label_features import LabelFeatures
from hexembed.estimators.probabilities.link import Link
from hexembed.io.records import as_record, require
from hexembed.saving.contents import Contents
from hexembed.saving.migrations import Arrays, Record
from hexembed.saving.solution import restore_solution, solution_state
from hexembed.saving.wrapped import distribution_state, restore_distribution, restore_scorer, scorer_arrays
from hexmodel.arrays import frozen
from hexmodel.balls.model import ScoreModel
from hexmodel.errors import InputError
from hexmodel.margins import per_label


def balls_state(balls: BallPredictor) -> tuple[Record, Arrays]:
    """Return what `restore_balls` needs. The model that predicts follows from the solution and the stretch."""
    if not _are_equal(balls.model, stretched(balls.solution.model, balls.pivot, balls.stretch)):
        raise InputError(
            "model_ is no longer solution_.model stretched by stretch_, so the file would predict otherwise. "
            "Assign them so that they agree, or use joblib.dump."
        )
    record, arrays = distribution_state(balls.distribution)
    figures, solution_arrays = solution_state(balls.solution)
    record |= {"method": as_record(balls.method), "solution": figures, "regularization": float(balls.regularization)}
    arrays |= solution_arrays | _link_arrays(balls.link)
    if balls.scorer is not None:
        arrays |= scorer_arrays(balls.scorer)
    if balls.trusted.any():
        arrays["trusted"] = balls.trusted.astype(np.int64)
    if balls.stretch != 1:
        record["stretch"] = balls.stretch
        arrays["pivot"] = balls.pivot
    if balls.label_features is not None:
        record["label_feature_names"] = list(balls.label_features.columns)
        arrays["label_features"] = balls.label_features.values
    return record, arrays


def restore_balls(contents: Contents, n_features: int, n_labels: int) -> BallPredictor:
    """Check what `balls_state` returned, and rebuild the predictor."""
    method = contents.value("method", Method)
    is_wrapped = method.wraps is not None
    solution = restore_solution(contents.part("solution"), n_labels if is_wrapped else n_features, n_labels)
    require(solution.constrained == (method.constraints is not None), "constrained")
    require(is_wrapped == ("coef" in contents.arrays), "wraps")
    require(np.min(per_label(method.margin, n_labels)) >= 0, "margin")
    require(is_wrapped or not method.keeps_legal_votes, "keeps_legal_votes")
    is_stretched = "stretch" in contents.values
    stretch = contents.value("stretch", float) if is_stretched else 1.0
    pivot = contents.array("pivot", solution.model.rank) if is_stretched else np.zeros(solution.model.rank)
    return BallPredictor(
        method=method,
        solution=solution,
        regularization=contents.value("regularization", float),
        model=stretched(solution.model, pivot, stretch),
        stretch=stretch,
        pivot=pivot,
        link=_link(contents, 0 if is_wrapped else solution.model.rank, n_labels),
        scorer=restore_scorer(contents, n_features, n_labels) if is_wrapped else None,
        trusted=contents.array_or_zeros("trusted", n_labels, dtype=np.int64) != 0,
        distribution=restore_distribution(contents, n_labels),
        label_features=_label_features(contents, solution.model) if "label_features" in contents.arrays else None,
    )


def inference_state(predictor: InferencePredictor) -> tuple[Record, Arrays]:
    """Return what `restore_inference` needs."""
    record, arrays = distribution_state(predictor.distribution)
    return record, arrays | _link_arrays(predictor.link) | scorer_arrays(predictor.scorer)


def restore_inference(contents: Contents, n_features: int, n_labels: int) -> InferencePredictor:
    """Check what `inference_state` returned, and rebuild the predictor."""
    scorer = restore_scorer(contents, n_features, n_labels)
    return InferencePredictor(scorer, _link(contents, 0, n_labels), restore_distribution(contents, n_labels))


def _label_features(contents: Contents, model: ScoreModel) -> LabelFeatures:
    psi = contents.array("label_features", len(model.gamma), None)
    require(model.V is not None and len(model.V) == psi.shape[1], "V")
    names = contents.value("label_feature_names", list[str])
    require(len(names) == len(set(names)) and len(names) in (0, psi.shape[1]), "label_feature_names")
    return LabelFeatures(frozen(psi.copy()), tuple(names))


def _link_arrays(link: Link) -> Arrays:
    arrays = {"link_slope": link.slope, "link_intercept": link.intercept}
    return arrays | {"link_tilt": link.tilt} if link.tilt.any() else arrays


def _link(contents: Contents, rank: int, n_labels: int) -> Link:
    slope = contents.array("link_slope", n_labels)
    require((slope > 0).all(), "link_slope")
    return Link(slope, contents.array("link_intercept", n_labels), contents.array_or_zeros("link_tilt", rank, n_labels))


def _are_equal(first: ScoreModel, second: ScoreModel) -> bool:
    names = ("U", "offset", "centers", "gamma")
    return all(np.array_equal(getattr(first, name), getattr(second, name)) for name in names)
