"""Cut data down to a problem that the exact solver can take."""

from dataclasses import replace
from typing import Any

import click
import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA

from exact.limits import check_size
from hexembed.cli.reading import Reading, rows_of
from hexembed.data.dataset import Dataset
from hexembed.data.labels import subgraph
from hexembed.datasets import load_digits
from hexembed.estimators.training import as_constraints
from hexembed.features import FeatureEncoder
from hexmodel.errors import InputError, ProblemTooLargeError, counted
from hexmodel.problem import Problem

#: With these digits, rows and components, every label's ball holds some images at the optimum.
DIGITS, ROWS, COMPONENTS = ("three", "four", "five", "six", "seven", "eight"), 150, 20
#: Sparse features with no more entries are made dense, since the sparse method fails where all rows are equal.
DENSE_CELLS = 10**6


def reduced(
    path: str | None, reading: Reading, rows: int | None, components: int | None, seed: int
) -> tuple[Dataset, list[str]]:
    """Return encoded data, and what it is followed by each thing that was done to it, in words."""
    if path is None:
        data, steps = _digits(reading), ["scikit-learn's handwritten digits 3 to 8, labelled even, prime and so on"]
        rows, components = rows or ROWS, components or COMPONENTS
    else:
        data, steps = reading.first(path), [path]
    if rows and rows < len(data.Y):
        steps.append(f"{rows:,} random rows of {len(data.Y):,}")
        data = rows_of(data, np.sort(np.random.default_rng(seed).choice(len(data.Y), rows, replace=False)))
        data = _pruned(data) if reading.prune else data
    data = reading.for_training(data, steps[0])
    X = FeatureEncoder().fit_transform(data.X)
    if components and components < X.shape[1]:
        width, X = X.shape[1], _principal_components(X, components, seed)
        steps.append(f"{counted(X.shape[1], 'principal component')} of {width:,} features")
    return replace(data, X=X), steps


def exact_problem(data: Dataset, *, constraints: str | None, **settings: Any) -> Problem:
    """State the problem, or refuse it if it is past a limit of the exact solver."""
    problem = Problem(
        data.X, data.Y, data.graph, constraints=as_constraints(constraints), fit_intercept=True, **settings
    )
    try:
        check_size(problem)
    except ProblemTooLargeError as error:
        advice = f"To compare on a part of it, add --rows {ROWS} --components {COMPONENTS} --prune, or less."
        raise ProblemTooLargeError(f"{error} {advice}") from None
    return problem


def _digits(reading: Reading) -> Dataset:
    if replace(reading, prune=False, exclude_siblings=False, drop_conflicts=False) != Reading():
        raise click.UsageError("Options that say how to read a file need DATA. Give the file, or leave them out.")
    data = load_digits()
    chosen = data.Y[:, [data.graph.labels.index(name) for name in DIGITS]].any(axis=1)
    return _pruned(rows_of(data, np.flatnonzero(chosen)))


def _pruned(data: Dataset) -> Dataset:
    if not len(used := np.flatnonzero((data.Y == 1).any(axis=0))):
        raise InputError("No row of the sample has a label, so --prune would leave none. Raise --rows.")
    return replace(data, Y=data.Y[:, used], graph=subgraph(data.graph, used))


def _principal_components(X: Any, count: int, seed: int) -> Any:
    if sparse.issparse(X):  # Columns that no row uses change nothing, and would only take memory.
        X = X[:, np.union1d(X.indices, [0])]
    if sparse.issparse(X) and (count >= min(X.shape) or X.shape[0] * X.shape[1] <= DENSE_CELLS):
        X = X.toarray()
    with np.errstate(invalid="ignore", divide="ignore"):  # Constant features have no variance to share out.
        return PCA(min(count, *X.shape), random_state=seed % 2**32).fit_transform(X)
