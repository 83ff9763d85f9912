"""Score a model on labelled rows, a batch at a time."""

from dataclasses import replace
from functools import partial
from typing import Any

from scipy import sparse

from hexembed.data.dataset import Dataset
from hexembed.decisions.beliefs import Coverage
from hexembed.estimators.base import beliefs_of
from hexembed.estimators.inputs.rows import on_rows
from hexembed.estimators.pipeline import encoded_by
from hexembed.metrics import Report, inconsistent_rows
from hexembed.metrics.evaluation import report_of
from hexembed.metrics.measures import Confusion, Truth
from hexembed.saving import classifier_of
from hexmodel.arrays import Matrix
from hexmodel.graph import without_clauses

#: The back-offs that make up the curve of answered against right.
BACK_OFFS = (*(step / 20 for step in range(20)), 0.98, 0.99)


def on_data(
    model: Any, data: Dataset, *, by_label: bool = False, threshold: float | None = None, back_off: float | None = None
) -> Report:
    """Score the model's predictions beside the constant baseline."""
    classifier = classifier_of(model)
    truth = Truth(data.Y, classifier.graph_, None)
    X = encoded_by(model, data.X)
    (predicted,) = _decided(classifier, X, truth, [{"threshold": threshold, "back_off": back_off}])
    probabilities = partial(on_rows, classifier.predict_proba, X)
    report = report_of(truth, predicted, probabilities, classifier.label_frequencies_, by_label=by_label)
    if threshold is not None or (back_off is None and classifier.back_off_ is None):
        return report
    # An answer that stops short of a clause is no contradiction. The table of answered rows counts those.
    n_inconsistent = inconsistent_rows(predicted, without_clauses(classifier.graph_))
    return replace(report, model=replace(report.model, inconsistent_rows=n_inconsistent))


def coverage_curve(model: Any, data: Dataset, also: float | None) -> dict[float, tuple[Coverage, ...]]:
    """Return the coverage of each level, at each of `BACK_OFFS` and perhaps at one more."""
    classifier = classifier_of(model)
    truth = Truth(data.Y, classifier.graph_, None)
    back_offs = sorted({*BACK_OFFS, also or 0.0})
    decided = _decided(classifier, encoded_by(model, data.X), truth, [{"back_off": value} for value in back_offs])
    return {value: Confusion(truth, given).coverage() for value, given in zip(back_offs, decided, strict=True)}


def _decided(classifier: Any, X: Any, truth: Truth, cutoffs: list[dict[str, Any]]) -> list[Matrix]:
    """Sparse booleans for each of some cut-offs. The rows are scored only once."""

    def of_batch(batch: Any) -> list[Matrix]:
        beliefs = beliefs_of(classifier, batch)
        return [sparse.csr_array(beliefs.decide(**cutoff) > 0) for cutoff in cutoffs]

    batches = [on_rows(of_batch, X, rows) for rows in truth.batches]
    return [sparse.vstack(parts, format="csr") for parts in zip(*batches, strict=True)]
