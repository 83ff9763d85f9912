"""What is said of each row, as values fit for JSON."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from hexembed.cli.decision_options import Wanted
from hexembed.cli.reading import rows_of
from hexembed.data.dataset import Dataset
from hexembed.data.request import Kept
from hexembed.decisions.beliefs import Beliefs, Ranked
from hexembed.decisions.features import Weighted
from hexembed.decisions.pipeline import encoded_by, feature_names_of
from hexembed.estimators.base import beliefs_of
from hexembed.estimators.fitted.evidence import evidence_of
from hexembed.estimators.fitted.record import fitted_of
from hexembed.saving import classifier_of
from hexmodel.arrays import Floats, Ints, as_features
from hexmodel.graph import LabelGraph, columns_of

#: Rows times labels that are scored at once.
BATCH = 2**20

Record: TypeAlias = dict[str, Any]


def of_model(model: Any, data: Dataset, kept: Kept, wanted: Wanted, top_features: int | None) -> Iterator[Record]:
    """Yield a model's record for each row."""
    classifier = classifier_of(model)
    graph = classifier.graph_
    evidence = evidence_of(fitted_of(classifier)) if top_features else None
    names = feature_names_of(model) if top_features else []
    for rows in _batches(len(data.Y), graph):
        X = encoded_by(model, rows_of(data, rows).X)
        records = _records(beliefs_of(classifier, X), rows, kept, wanted)
        if evidence and top_features:
            X = as_features(X)
            for k, record in enumerate(records):
                labels = columns_of(graph, record["predicted"], "The prediction")
                record["top_features"] = weights(evidence.strongest(labels, names, top_features, X[[k]]))
        yield from records


def of_table(
    values: Floats, believe: Callable[[Floats, LabelGraph], Beliefs], graph: LabelGraph, kept: Kept, wanted: Wanted
) -> Iterator[Record]:
    """Yield the record for each row of scores or probabilities."""
    for rows in _batches(len(values), graph):
        yield from _records(believe(values[rows], graph), rows, kept, wanted)


def weights(features: Weighted) -> list[Record]:
    """Return features with their weights, for JSON."""
    return [{"feature": name, "weight": weight} for name, weight in features]


def warn_if_threshold_yields(wanted: Wanted, graph: LabelGraph) -> None:
    """Under "exactly one", a user who raises the threshold would wait in vain for fewer labels."""
    if wanted.threshold is not None and graph.clauses:
        warnings.warn(
            "Where a rule such as 'one of' needs a label, it is given even below --threshold. "
            "--back-off leaves it out.",
            stacklevel=2,
        )


def _batches(n_rows: int, graph: LabelGraph) -> list[Ints]:
    step = max(1, BATCH // len(graph))
    return np.split(np.arange(n_rows), range(step, n_rows, step))


def _records(beliefs: Beliefs, rows: Ints, kept: Kept, wanted: Wanted) -> list[Record]:
    graph = beliefs.graph
    fields: dict[str, list[Any]] = {"row": (rows + 1).tolist()}
    if kept:
        fields["kept"] = [{name: cells[row] for name, cells in kept.items()} for row in rows.tolist()]
    fields["predicted"] = graph.decode(beliefs.decide(threshold=wanted.threshold, back_off=wanted.back_off))
    if wanted.top_paths:
        fields["top_paths"] = _ranked(beliefs.top_paths(wanted.top_paths))
    if wanted.top_sets:
        fields["top_sets"] = _ranked(beliefs.top_sets(wanted.top_sets))
    if wanted.probabilities:
        names = list(map(str, graph.labels))
        fields["probabilities"] = [dict(zip(names, row, strict=True)) for row in beliefs.probabilities.tolist()]
    return [dict(zip(fields, values, strict=True)) for values in zip(*fields.values(), strict=True)]


def _ranked(ranked: Ranked) -> list[list[Record]]:
    return [[{"labels": labels, "probability": probability} for labels, probability in row] for row in ranked]
