"""The sparse coefficients of a fit by family, as arrays."""

from typing import TypeVar

import numpy as np
from scipy import sparse

from hexembed.estimators.by_family.scorer import FamilyScorer, is_taxonomy
from hexembed.io.records import require
from hexembed.saving.contents import Contents
from hexembed.saving.graph import restore_graph
from hexembed.saving.migrations import Arrays

_Scorer = TypeVar("_Scorer", bound=FamilyScorer)


def family_arrays(scorer: FamilyScorer) -> Arrays:
    """Return what `restore_families` needs. The two long arrays are as narrow as they can be with nothing lost."""
    with np.errstate(over="ignore"):
        singles = scorer.coef.data.astype(np.float32)
    are_labels_few = scorer.coef.shape[1] <= np.iinfo(np.uint16).max
    return {
        "coef": singles if np.array_equal(singles, scorer.coef.data) else scorer.coef.data,
        "coef_labels": scorer.coef.indices.astype(np.uint16 if are_labels_few else np.int64),
        "coef_starts": scorer.coef.indptr.astype(np.int64, copy=False),
        "intercept": scorer.intercept,
        "family_stretch": np.array([scorer.stretch]),
    }


def is_by_family(contents: Contents) -> bool:
    """Whether a file holds such a fit."""
    return "coef_starts" in contents.arrays


def restore_families(contents: Contents, kind: type[_Scorer], n_features: int, n_labels: int) -> _Scorer:
    """Check what `family_arrays` returned, and rebuild the scorer."""
    values = contents.array("coef", None)
    labels = contents.array("coef_labels", len(values), dtype=np.int64)
    require(((labels >= 0) & (labels < n_labels)).all(), "coef_labels")
    starts = contents.array("coef_starts", n_features + 1, dtype=np.int64)
    require(starts[0] == 0 and starts[-1] == len(values) and (starts[1:] >= starts[:-1]).all(), "coef_starts")
    (stretch,) = contents.array("family_stretch", 1).tolist()
    require(stretch > 0, "family_stretch")
    graph = restore_graph(contents)
    require(is_taxonomy(graph), "clauses")
    labels, starts = labels.astype(np.int32), starts.astype(np.int32)  # no file has room for more
    coef = sparse.csr_array((values, labels, starts), shape=(n_features, n_labels))
    return kind(coef, contents.array("intercept", n_labels), graph, stretch)
