"""The arguments of `fit`, in memory or in Dask arrays, as one checked record."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from hexembed.estimators.by_family.scorer import is_taxonomy
from hexembed.estimators.inputs.features import checked_features, input_errors
from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.inputs.targets import conflicts, read_known, read_targets
from hexmodel.arrays import as_features, count_rows, is_dask
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, from_rows, has_only_implications, rules_of, with_rules
from hexmodel.rows.samples import as_weights, check_row_counts
from hexmodel.targets import MANY_ENTRIES, KnownSigns, Signs

#: A taxonomy with fewer labels is fitted whole, however many its rows.
MANY_LABELS = 1000


@dataclass(frozen=True, eq=False, kw_only=True)
class Layout:
    """The columns of X and of Y, as training fixed them."""

    #: None if the rows have no columns, as raw text has none.
    n_features: int | None
    feature_names: NDArray[np.object_] | None
    graph: LabelGraph
    #: The column numbers or, if not `multilabel`, the class that each label of the graph stands for.
    classes: NDArray[Any]
    multilabel: bool
    #: Whether the graph's exclusions and clauses were found in the rows, and not given.
    has_found_rules: bool = False

    @property
    def label_names(self) -> list[Any]:
        """What the user calls each column of the targets."""
        return list(self.graph.labels) if self.multilabel else self.classes.tolist()


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The rows that have something to teach, and their layout."""

    rows: Rows
    layout: Layout
    #: How many rows `fit` was given, with those that were left out.
    n_given: int

    @property
    def has_one_path(self) -> bool:
        """Whether every row has one."""
        return self.rows.one_path_each(self.layout.graph) is not None

    def with_exactly_one(self) -> "TrainingSet":
        """Add the rules that say so, if every row has one path and the graph has only implications."""
        graph = self.layout.graph
        if not has_only_implications(graph) or (paths := self.rows.one_path_each(graph)) is None:
            return self
        graph = with_rules(graph, from_rows.with_exactly_one(rules_of(graph), paths))
        return replace(self, layout=replace(self.layout, graph=graph, has_found_rules=True))

    def written_out_unless_taxonomy(self) -> "TrainingSet":
        """Return the rows with a sign for each entry, unless they can be fitted by family."""
        if not self.is_by_family or is_taxonomy(self.layout.graph):
            return self
        return replace(self, rows=replace(self.rows, signs=self.rows.signs.written_out()))

    @property
    def is_by_family(self) -> bool:
        """Whether each family is to be fitted to the rows of its parent."""
        return isinstance(self.rows.signs, KnownSigns)


def in_memory(
    X: Any,
    y: Any,
    sample_weight: Any,
    *,
    graph: LabelGraph | None,
    on_conflict: str,
    numeric: bool,
    name: str,
    by_family: bool,
) -> TrainingSet:
    """Read rows that this process holds. Leave out those with no weight or no known label, and perhaps conflicts.

    With `by_family`, many targets are read as `KnownSigns`, if each row's are all known or all unknown.
    """
    if is_dask(X) or is_dask(y):
        raise InputError("This fit needs its rows in memory. Call compute() on the Dask array.")
    columns = BaseEstimator()
    with input_errors():
        X = checked_features(X, columns, name=name, numeric=numeric, reset=True)
        X = as_features(X) if numeric else X
        signs: Signs | KnownSigns
        if by_family and graph is not None and _is_large(graph, count_rows(X)) and (known := read_known(y, graph)):
            signs, is_labelled = known
            classes = None
        else:
            signs, graph, classes = read_targets(y, graph)
            is_labelled = np.count_nonzero(signs, axis=1) > 0
    check_row_counts(count_rows(X), len(signs))
    weights = as_weights(sample_weight, len(signs))
    useful = (weights > 0) & is_labelled
    if not useful.any():
        raise InputError("Every label is unknown (NaN) in every row that has a weight. Label some rows.")
    useful &= ~conflicts(signs, graph, useful, on_conflict)
    layout = Layout(
        n_features=getattr(columns, "n_features_in_", None),
        feature_names=getattr(columns, "feature_names_in_", None),
        graph=graph,
        classes=np.arange(len(graph)) if classes is None else classes,
        multilabel=classes is None,
    )
    return TrainingSet(Rows(X, signs, weights, places=np.arange(len(signs)))[useful], layout, len(signs))


def _is_large(graph: LabelGraph, n_rows: int) -> bool:
    n_labels = rules_of(graph).n_labels
    return n_labels >= MANY_LABELS and n_rows * n_labels > MANY_ENTRIES


def in_chunks(X: Any, y: Any, sample_weight: Any, graph: Any) -> TrainingSet:
    """Read rows whose features are a Dask array."""
    from hexembed.estimators.inputs.chunks import ChunkedRows

    classes = np.arange(rules_of(graph).n_labels)
    rows = ChunkedRows.read(X, y, sample_weight, graph)
    layout = Layout(n_features=X.shape[1], feature_names=None, graph=graph, classes=classes, multilabel=True)
    return TrainingSet(rows, layout, len(rows))
