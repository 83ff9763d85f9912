"""Measures of accuracy and consistency that know the label graph, and leave unknown (NaN) labels out.

`Y_true` may have any form that `HexClassifier.fit` takes, and gets its implied labels. It may break a rule.
`Y_pred` may have the same forms, and is taken as it is. The columns of a DataFrame and the index of a Series of
frequencies are matched to the labels by name.
"""

from hexembed.metrics import scoring
from hexembed.metrics.evaluation import (
    evaluate,
    hierarchical_f1,
    hierarchical_precision,
    hierarchical_recall,
    inconsistent_rows,
    leaf_calibration_error,
    pooled_average_precision,
)
from hexembed.metrics.ranking import fmax, precision_at_k
from hexembed.metrics.report import Figures, Report
from hexembed.metrics.scoring import scorer

__all__ = [
    "Figures",
    "Report",
    "evaluate",
    "fmax",
    "hierarchical_f1",
    "hierarchical_precision",
    "hierarchical_recall",
    "inconsistent_rows",
    "leaf_calibration_error",
    "pooled_average_precision",
    "precision_at_k",
    "scorer",
]

# The name that pickles of release 0.1.0 have for this function.
_score = scoring.score
