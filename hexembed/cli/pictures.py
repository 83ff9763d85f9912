"""Figures as files. Matplotlib loads only if one is drawn, and needs no display."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from hexembed.data.pruning import subgraph
from hexembed.io.output import check_writable
from hexmodel.arrays import Bools
from hexmodel.errors import InputError
from hexmodel.files import replacing
from hexmodel.graph import LabelGraph, columns_of, rules_of

SUFFIXES = (".png", ".svg", ".pdf")
DOTS_PER_INCH = 150


def check_path(path: str, *inputs: str | None) -> None:
    """Refuse a picture that could not be written."""
    check_writable(path, *inputs)
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: The name of a picture gives its format. End it in {' or '.join(SUFFIXES)}.")


def write(ax: Any, path: str) -> None:
    """Save the figure of these axes, and close it."""
    from matplotlib import pyplot

    with replacing(path) as stream:
        ax.figure.savefig(stream, format=Path(path).suffix[1:].lower(), dpi=DOTS_PER_INCH)
    pyplot.close(ax.figure)


def of_graph(graph: LabelGraph) -> Any:
    """Draw labels and rules: all of them, or as many levels as fit."""
    plots = _plots()
    depths = rules_of(graph).depths
    levels = int(np.sum(np.bincount(depths).cumsum() <= plots.graph.MAX_LABELS))
    if 0 < levels <= depths.max():
        warnings.warn(f"The picture has room for the top {levels} of {depths.max() + 1} levels only.", stacklevel=2)
        graph = _part(graph, depths < levels)
    return plots.plot_graph(graph)


def of_relatives(graph: LabelGraph, named: list[Any]) -> Any:
    """Draw some labels with those above and below them, or with none named, the whole graph."""
    if not named:
        return of_graph(graph)
    ancestors = rules_of(graph).ancestors
    is_named = np.isin(np.arange(len(graph)), columns_of(graph, named, "--label"))
    return of_graph(_part(graph, is_named @ ancestors | ancestors @ is_named))


def of_convergence(classifier: Any) -> Any:
    """Draw the gap along a classifier's last solve."""
    return _plots().plot_convergence(classifier.solution_)


def of_spectrum(classifier: Any) -> Any:
    """Draw the eigenvalues of the θ that a classifier has solved for, or that lies behind its network."""
    return _plots().plot_spectrum(classifier.solution_.model if hasattr(classifier, "solution_") else classifier.model_)


def of_coverage(model: Any, data: Any, back_off: float | None = None) -> Any:
    """Draw the share of some labelled rows that is answered against the share that is right, and mark a back-off."""
    from hexembed.cli.scoring import coverage_curve
    from hexembed.saving import classifier_of

    marked = classifier_of(model).back_off_ if back_off is None else back_off
    return _plots().curves.plot_coverage(coverage_curve(model, data, marked), marked)


def of_balls(model: Any, X: Any, named: list[Any]) -> Any:
    """Draw the named balls, or as many as fit, with the rows X as the balls see them."""
    from hexembed.estimators.fitted.predictors import balls_of
    from hexembed.estimators.pipeline import encoded_by
    from hexembed.saving import classifier_of

    plots = _plots()
    classifier = classifier_of(model)
    graph = classifier.graph_
    if X is not None:
        balls = balls_of(classifier)
        X = encoded_by(model, X)
        X = classifier.activations(X) if balls is None else balls.features(X, graph)
    labels = named or _foremost(graph, classifier.model_.gamma, plots.balls.MAX_BALLS)
    return plots.plot_balls(classifier.model_, graph, X=X, labels=labels)


def _part(graph: LabelGraph, is_drawn: Bools) -> LabelGraph:
    """The model keeps the clauses that a picture has no room for, so their loss needs no warning."""
    return subgraph(graph, np.flatnonzero(is_drawn), warn=lambda _: None)


def _foremost(graph: LabelGraph, gamma: Any, limit: int) -> list[Any] | None:
    """All labels, or if there are too many, the largest balls from the top level down."""
    order = np.lexsort((-gamma, rules_of(graph).depths))
    live = order[gamma[order] > 0]
    if len(live) <= limit:
        return None
    warnings.warn(
        f"Only {limit} of {len(live):,} balls are drawn, from the top down. Choose with --label.", stacklevel=2
    )
    return [graph.labels[k] for k in live[:limit]]


def _plots() -> Any:
    import matplotlib

    matplotlib.use("agg")
    from hexembed import plots

    return plots
