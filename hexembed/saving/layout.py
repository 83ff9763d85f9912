"""The label graph, and the columns of X and Y, as plain values and arrays."""

import numpy as np

from hexembed.estimators.inputs.training_set import Layout
from hexembed.io.records import require
from hexembed.saving.contents import Contents
from hexembed.saving.graph import graph_state, restore_graph
from hexembed.saving.migrations import Arrays, Record


def layout_state(layout: Layout) -> tuple[Record, Arrays]:
    """Return what `restore_layout` needs."""
    record, arrays = graph_state(layout.graph)
    record |= {
        "classes": None if layout.multilabel else layout.classes.tolist(),
        "has_found_rules": layout.has_found_rules,
        "n_features": layout.n_features,
        "feature_names": [] if layout.feature_names is None else list(layout.feature_names),
    }
    return record, arrays


def restore_layout(contents: Contents) -> Layout:
    """Check what `layout_state` returned, and rebuild the layout."""
    graph = restore_graph(contents)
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
        has_found_rules=contents.value("has_found_rules", bool),
    )
