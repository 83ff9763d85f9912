"""What is said of each row, as values fit for JSON."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np

from hexembed.cli.options import Wanted
from hexembed.data.request import Kept, Unlabelled
from hexembed.decisions.beliefs import Beliefs, Ranked
from hexembed.estimators.base import beliefs_of, check_rows
from hexembed.estimators.fitted.evidence import Weighted, evidence_of
from hexembed.estimators.fitted.record import fitted_of
from hexembed.estimators.inputs.rows import take_rows
from hexembed.estimators.pipeline import encoded_by, feature_names_of
from hexembed.features.encoder import FeatureEncoder, UnknownRows, encoding_of
from hexembed.io.table import Chunks
from hexembed.saving import classifier_of
from hexmodel.arrays import Floats, Ints, as_features
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, columns_of, rules_of

#: Rows times labels that are scored at once.
BATCH = 2**20

Record: TypeAlias = dict[str, Any]


def checked(model: Any, chunks: Chunks[Unlabelled]) -> Chunks[Unlabelled]:
    """Return chunks whose reading fails on a value that the model cannot take: a missing one, if it has no encoder."""

    def read() -> Iterator[Unlabelled]:
        n_done = 0
        for chunk in chunks:
            try:
                check_rows(classifier_of(model), chunk.X)
            except InputError as error:
                raise error.counted_from(n_done) from None
            n_done += chunk.X.shape[0]
            yield chunk

    return chunks if getattr(model, "steps", [])[:-1] else Chunks(read)


def of_model(model: Any, chunks: Iterable[Unlabelled], wanted: Wanted, top_features: int | None) -> Iterator[Record]:
    """Yield a model's record for each row."""
    classifier = classifier_of(model)
    graph = classifier.graph_
    evidence = evidence_of(fitted_of(classifier)) if top_features else None
    names = feature_names_of(model) if top_features else []
    encode = BatchEncoder(model)
    for rows, (features, kept) in _batches(chunks, graph):
        X = encode(features)
        records = _records(beliefs_of(classifier, X), rows, kept, wanted)
        if evidence and top_features:
            X = as_features(X)
            for k, record in enumerate(records):
                labels = columns_of(graph, record["predicted"], "The prediction")
                if wanted.deepest:
                    labels = np.unique(rules_of(graph).ancestors[labels].indices).tolist()
                record["top_features"] = weights(evidence.strongest(labels, names, top_features, X[[k]]))
        yield from records
    encode.warn()


def of_table(
    chunks: Iterable[Unlabelled], believe: Callable[[Floats, LabelGraph], Beliefs], graph: LabelGraph, wanted: Wanted
) -> Iterator[Record]:
    """Yield the record for each row of scores or probabilities."""
    for rows, (values, kept) in _batches(chunks, graph):
        yield from _records(believe(values, graph), rows, kept, wanted)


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


def _batches(chunks: Iterable[Unlabelled], graph: LabelGraph) -> Iterator[tuple[range, Unlabelled]]:
    """As many rows as are scored at once, with their numbers in the file."""
    step = max(1, BATCH // len(graph))
    n_done = 0
    for X, kept in chunks:
        numbers = range(n_done + 1, n_done + 1 + X.shape[0])
        for rows in (slice(start, start + step) for start in range(0, len(numbers), step)):
            yield numbers[rows], Unlabelled(take_rows(X, rows), {name: cells[rows] for name, cells in kept.items()})
        n_done += len(numbers)


def _records(beliefs: Beliefs, rows: range, kept: Kept, wanted: Wanted) -> list[Record]:
    graph = beliefs.graph
    fields: dict[str, list[Any]] = {"row": list(rows)}
    if kept:
        fields["kept"] = [dict(zip(kept, cells, strict=True)) for cells in zip(*kept.values(), strict=True)]
    predicted = beliefs.decide(threshold=wanted.threshold, back_off=wanted.back_off)
    fields["predicted"] = graph.decode(_deepest(predicted, graph) if wanted.deepest else predicted)
    if wanted.top_paths:
        fields["top_paths"] = _ranked(beliefs.top_paths(wanted.top_paths))
    if wanted.top_sets:
        fields["top_sets"] = _ranked(beliefs.top_sets(wanted.top_sets))
    if wanted.probabilities:
        names = list(map(str, graph.labels))
        fields["probabilities"] = [dict(zip(names, row, strict=True)) for row in beliefs.probabilities.tolist()]
    return [dict(zip(fields, values, strict=True)) for values in zip(*fields.values(), strict=True)]


def _deepest(predicted: Ints, graph: LabelGraph) -> Ints:
    """The labels that no other of the row implies."""
    return predicted * (predicted @ rules_of(graph).ancestors == 1)


def _ranked(ranked: Ranked) -> list[list[Record]]:
    return [[{"labels": labels, "probability": probability} for labels, probability in row] for row in ranked]


class BatchEncoder:
    """A model's first steps. It counts the rows with no known word, of which the encoder would warn for each batch."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._unknown: UnknownRows | None = None
        first = model.steps[0][1] if hasattr(model, "steps") else None
        if isinstance(first, FeatureEncoder):
            first.set_params(verbose=False)  # a text model would draw a bar for each batch
            encoding = encoding_of(first)
            if encoding.terms and encoding.embedding is None:
                self._unknown = UnknownRows(encoding)

    def __call__(self, X: Any) -> Any:
        if self._unknown is None:
            return encoded_by(self._model, X)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            encoded = encoded_by(self._model, X)
        self._unknown.add(X, encoded)
        return encoded

    def warn(self) -> None:
        """Speak of all the rows so far."""
        if self._unknown is not None:
            self._unknown.warn()
