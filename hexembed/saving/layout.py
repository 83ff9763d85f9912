"""The label graph, and the columns of X and Y, as plain values and arrays."""

import numpy as np

from hexembed.estimators.inputs.training_set import Layout
from hexembed.io.records import require
from hexembed.saving.contents import Contents
from hexembed.saving.migrations import Arrays, Record
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.rows.targets import Label


def layout_state(layout: Layout) -> tuple[Record, Arrays]:
    """Return what `restore_layout` needs."""
    rules = rules_of(layout.graph)
    record = {
        "labels": list(layout.graph.labels),
        "clauses": [[list(premises), list(conclusions)] for premises, conclusions in rules.clauses],
        "classes": None if layout.multilabel else layout.classes.tolist(),
        "n_features": layout.n_features,
        "feature_names": [] if layout.feature_names is None else list(layout.feature_names),
    }
    return record, {"implications": rules.implications, "exclusions": rules.exclusions}


def restore_layout(contents: Contents) -> Layout:
    """Check what `layout_state` returned, and rebuild the layout."""
    graph = _graph(contents)
    n_features = contents.value("n_features", int)
    require(n_features > 0, "n_features")
    names = contents.value("feature_names", list[str])
    require(len(names) in (0, n_features), "feature_names")
    listed = contents.value("classes", list | None)
    classes = np.arange(len(graph)) if listed is None else np.array(listed)
    require(classes.shape == (len(graph),) and classes.dtype.kind in "biufU", "classes")
    return Layout(
        n_features=n_features,
        feature_names=np.array(names, dtype=object) if names else None,
        graph=graph,
        classes=classes,
        multilabel=listed is None,
    )


def _graph(contents: Contents) -> LabelGraph:
    labels = contents.value("labels", list)
    implies = _named_pairs(contents, "implications", labels)
    excludes = _named_pairs(contents, "exclusions", labels)
    return LabelGraph(labels, implies=implies, excludes=excludes, clauses=_named_clauses(contents, labels))


def _named_clauses(contents: Contents, labels: list[Label]) -> list[list[list[Label]]]:
    clauses = contents.value("clauses", list[list[list[int]]])
    require(all(0 <= k < len(labels) for clause in clauses for side in clause for k in side), "clauses")
    return [[[labels[k] for k in side] for side in clause] for clause in clauses]


def _named_pairs(contents: Contents, name: str, labels: list[Label]) -> list[tuple[Label, Label]]:
    pairs = contents.array(name, None, 2, dtype=np.int64)
    require(((pairs >= 0) & (pairs < len(labels))).all(), name)
    return [(labels[i], labels[j]) for i, j in pairs.tolist()]
