"""The arguments of `fit`, in memory or in Dask arrays, as one checked record."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.inputs.targets import are_indicators, conflicts, read_known, read_targets
from hexembed.features.frames import dicts_as_frame
from hexmodel.arrays import as_features, count_rows, is_dask, with_narrow_indices
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, from_rows, has_only_implications, rules_of, with_rules
from hexmodel.graph.rules import is_exclusive_forest
from hexmodel.rows.samples import as_weights, check_row_counts
from hexmodel.targets import MANY_ENTRIES, KnownSigns, Signs

#: With `by_family="auto"`, a taxonomy with fewer labels is fitted whole, however many its rows.
MANY_LABELS = 1000

_REMEDY = "Pass y as indicators, such as graph.close(graph.encode(names)) or read_dataset's Y"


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
        return self.layout.has_found_rules or self._paths is not None

    def with_exactly_one(self) -> "TrainingSet":
        """Add the rules that say so, if every row has one path and the graph has only implications."""
        graph = self.layout.graph
        if not has_only_implications(graph) or self._paths is None:
            return self
        graph = with_rules(graph, from_rows.with_exactly_one(rules_of(graph), self._paths))
        return replace(self, layout=replace(self.layout, graph=graph, has_found_rules=True))

    def whole_or_by_family(self, by_family: bool | None) -> "TrainingSet":
        """Return the rows with a sign for each entry, unless the fit is by family. None stands for "auto"."""
        if self.is_by_family and is_taxonomy(self.layout.graph):
            return self
        if by_family and self.is_by_family:
            raise InputError(
                "by_family=True needs a tree whose families are all exclusive, and whose clauses, of which there must "
                "be some, each say exactly one of a family. Pass exactly_one=True, and rows that each have one path."
            )
        if by_family:
            raise InputError(
                "by_family=True needs a graph, and rows in memory that are each wholly known or unlabelled. Leave the "
                "other rows out, or that setting."
            )
        if not self.is_by_family:
            return self
        return replace(self, rows=replace(self.rows, signs=self.rows.signs.written_out()))

    @property
    def is_by_family(self) -> bool:
        """Whether each family is to be fitted to the rows of its parent."""
        return isinstance(self.rows.signs, KnownSigns)

    @cached_property
    def _paths(self) -> Signs | KnownSigns | None:
        return self.rows.one_path_each(self.layout.graph)


def as_by_family(setting: Any, obstacle: str | None) -> bool | None:
    """Read `by_family`, with None for "auto". `obstacle` is what among the other settings rules such a fit out."""
    if isinstance(setting, str) and setting == "auto":
        return None if obstacle is None else False
    if not isinstance(setting, bool | np.bool_):
        raise InputError(f"by_family must be 'auto', True or False; got {setting!r}.")
    if setting and obstacle is not None:
        raise InputError(f"by_family=True does not go with {obstacle}. Change one of the two.")
    return bool(setting)


def in_memory(
    X: Any,
    y: Any,
    sample_weight: Any,
    *,
    graph: LabelGraph | None,
    on_conflict: str,
    numeric: bool,
    name: str,
    by_family: bool | None,
) -> TrainingSet:
    """Read rows that this process holds. Leave out those with no weight or no known label, and perhaps conflicts.

    With `by_family`, the targets are read as `KnownSigns` if each row's are all known or all unknown. With None, they
    are read so if they are also many.
    """
    if is_dask(X) or is_dask(y):
        raise InputError("This fit needs its rows in memory. Call compute() on the Dask array.")
    columns = BaseEstimator()
    with input_errors():
        X = checked_features(X, columns, name=name, numeric=numeric, reset=True)
        X = as_features(X) if numeric else X
        signs: Signs | KnownSigns
        if by_family is None:
            by_family = graph is not None and _is_large(graph, count_rows(X))
        if by_family and graph is not None and (known := read_known(y, graph)):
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


def is_taxonomy(graph: LabelGraph) -> bool:
    """Whether every legal set is one path, and the clauses, of which there are some, ask only that it goes on."""
    rules = rules_of(graph)
    return bool(rules.clauses) and is_exclusive_forest(rules.sparsest) and set(rules.clauses) <= set(rules.families())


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


def checked_features(X: Any, columns: BaseEstimator, *, name: str, numeric: bool, reset: bool) -> Any:
    """Return X in a form whose rows can be chosen: a matrix if `numeric`, else whatever a wrapped classifier may take.

    `columns` has the ``n_features_in_`` and ``feature_names_in_`` that X must match or, if `reset`, is given them.
    `name` is what messages call the estimator.
    """
    if numeric and not reset and _is_ready(X, columns):
        return with_narrow_indices(X)
    if numeric:
        X = dicts_as_frame(X, None if reset else columns)
        X = validate_data(columns, X, reset=reset, accept_sparse="csr", ensure_all_finite=False, estimator=name)
        return with_narrow_indices(X)
    if sparse.issparse(X):
        X = with_narrow_indices(X.tocsr())
    elif not isinstance(X, list | tuple) and not hasattr(X, "iloc"):
        X = np.asarray(X)
    if getattr(X, "ndim", 2) != 1:
        validate_data(columns, X, reset=reset, skip_check_array=True)
    return X


def _is_ready(X: Any, columns: BaseEstimator) -> bool:
    """Whether scikit-learn's checks, which take longer than predicting one row does, would pass X on as it is."""
    is_plain = type(X) in (np.ndarray, sparse.csr_array, sparse.csr_matrix) and X.dtype == np.float64 and X.ndim == 2
    if not is_plain or hasattr(columns, "feature_names_in_"):
        return False
    return X.shape[0] > 0 and X.shape[1] == getattr(columns, "n_features_in_", None)


@contextmanager
def input_errors() -> Iterator[None]:
    """Raise scikit-learn's and NumPy's complaints about the data as InputError."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(str(error)) from error
    except OverflowError as error:
        raise InputError("The data has a number that is too large for a float. Scale it, or leave it out.") from error


def refuse_names_in_search(classifier: Any, y: Any, graph: LabelGraph) -> None:
    """Raise if this fit is one of a cross-validation that needs indicators, and y is none.

    scikit-learn's scorers fail on names, but a search takes the failure for a score of NaN, and keeps its first
    candidate. Only an error in `fit` stops it, and `fit` is not told how it will be scored, so this looks at the call
    that it comes from.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__") == "sklearn.model_selection._validation":
            call = frame.f_locals
            if type(_innermost(call.get("estimator"))) is type(classifier) and not are_indicators(y, graph):
                _refuse(call)


def _refuse(call: Mapping[str, Any]) -> None:
    if call.get("method", "predict") != "predict":
        raise InputError(f"cross_val_predict numbers the names in y in its own way. {_REMEDY}.")
    scorers = getattr(call.get("scorer"), "_scorers", {"": call.get("scorer")}).values()
    metrics = (getattr(scorer, "_score_func", None) for scorer in scorers)
    if any(getattr(metric, "__module__", "").startswith("sklearn.") for metric in metrics):
        raise InputError(
            f"scikit-learn's scorers cannot compare names with the indicators that predict gives. {_REMEDY}, or score "
            "by hexembed.metrics.scorer, such as scorer('exact_match')."
        )


def _innermost(estimator: Any) -> Any:
    """What a pipeline or a search passes its predictions on from."""
    if hasattr(estimator, "steps"):
        return _innermost(estimator.steps[-1][1])
    return _innermost(estimator.estimator) if hasattr(estimator, "refit") else estimator
