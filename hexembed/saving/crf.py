"""What a `CRFClassifier` has learnt, as plain values and arrays."""

from dataclasses import asdict

from hexembed.estimators.by_family.scorer import FamilyScorer
from hexembed.estimators.crf.predictor import CRFPredictor, Tempering
from hexembed.estimators.crf.solver import CRFSolution
from hexembed.estimators.held_out.calibration import Rescaling
from hexembed.estimators.wrapping.scorers import LinearScorer
from hexembed.io.records import require
from hexembed.saving.by_family import is_by_family, restore_families
from hexembed.saving.contents import Contents
from hexembed.saving.graph import part_state, restore_part
from hexembed.saving.migrations import Arrays, Record
from hexembed.saving.solution import history_array, restore_history
from hexembed.saving.wrapped import scorer_arrays
from hexmodel.solution import Status

_RESCALING = ("typical", "stretch", "power", "prior")


def crf_state(crf: CRFPredictor) -> tuple[Record, Arrays]:
    """Return what `restore_crf` needs."""
    solution = crf.solution
    record, arrays = part_state(crf.summed)
    record |= {
        "regularization": float(crf.regularization),
        "heavy_scale": crf.heavy_scale,
        "solution": {
            "status": solution.status.value,
            "objective": solution.objective,
            "lower_bound": solution.lower_bound,
        },
        "rescaling": crf.rescaling and {name: getattr(crf.rescaling, name) for name in _RESCALING},
        "tempering": crf.tempering and asdict(crf.tempering),
    }
    arrays |= scorer_arrays(crf.scorer) | {"history": history_array(solution.history)}
    if crf.rescaling is not None:
        arrays["mean_scores"] = crf.rescaling.mean
    return record, arrays


def restore_crf(contents: Contents, n_features: int, n_labels: int) -> CRFPredictor:
    """Check what `crf_state` returned, and rebuild the predictor."""
    figures = contents.part("solution")
    solution = CRFSolution(
        status=Status(figures.value("status", str)),
        objective=figures.value("objective", float),
        lower_bound=figures.value("lower_bound", float | None),
        history=restore_history(contents),
    )
    is_rescaled = contents.value("rescaling", dict | None) is not None
    is_tempered = contents.value("tempering", dict | None) is not None
    return CRFPredictor(
        scorer=_scorer(contents, n_features, n_labels),
        rescaling=_rescaling(contents.part("rescaling"), n_labels) if is_rescaled else None,
        tempering=_tempering(contents.part("tempering")) if is_tempered else None,
        summed=restore_part(contents),
        solution=solution,
        regularization=contents.value("regularization", float),
        heavy_scale=contents.value("heavy_scale", float),
    )


def _scorer(contents: Contents, n_features: int, n_labels: int) -> LinearScorer:
    if is_by_family(contents):
        return restore_families(contents, FamilyScorer, n_features, n_labels)
    return LinearScorer(contents.array("coef", n_features, n_labels), contents.array("intercept", n_labels))


def _rescaling(contents: Contents, n_labels: int) -> Rescaling:
    numbers = {name: contents.value(name, float) for name in _RESCALING}
    require(numbers["typical"] > 0 and numbers["stretch"] > 0 and -1 < numbers["power"] <= 0, "rescaling")
    return Rescaling(mean=contents.array("mean_scores", n_labels), **numbers)


def _tempering(contents: Contents) -> Tempering:
    tempering = Tempering(scale=contents.value("scale", float), power=contents.value("power", float))
    require(tempering.scale > 0 and 0 <= tempering.power <= 1, "tempering")
    return tempering
