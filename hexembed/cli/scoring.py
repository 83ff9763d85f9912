"""Score a model on labelled rows, a batch at a time."""

from functools import partial
from typing import Any

from scipy import sparse

from hexembed.data.dataset import Dataset
from hexembed.decisions.pipeline import encoded_by
from hexembed.estimators.base import beliefs_of
from hexembed.estimators.inputs.batches import on_rows
from hexembed.metrics import Report
from hexembed.metrics.evaluation import report_of
from hexembed.metrics.truth import Truth
from hexembed.saving import classifier_of


def on_data(model: Any, data: Dataset, *, by_label: bool = False, **cutoffs: float | None) -> Report:
    """Score the model's predictions beside the constant baseline."""
    classifier = classifier_of(model)
    truth = Truth(data.Y, classifier.graph_, None)
    X = encoded_by(model, data.X)

    def decided(batch: Any) -> Any:
        return sparse.csr_array(beliefs_of(classifier, batch).decide(**cutoffs) > 0)

    predicted = sparse.vstack([on_rows(decided, X, rows) for rows in truth.batches], format="csr")
    probabilities = partial(on_rows, classifier.predict_proba, X)
    return report_of(truth, predicted, probabilities, classifier.label_frequencies_, by_label=by_label)
