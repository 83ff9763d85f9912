"""Cut data down to a problem that the exact solver can take."""

from dataclasses import replace
from typing import Any, NamedTuple

import click
import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA

from exact.sdp import check_size
from hexembed.cli.reading import Reading, rows_of
from hexembed.data.dataset import Dataset
from hexembed.data.pruning import subgraph
from hexembed.datasets import load_digits
from hexembed.features import FeatureEncoder
from hexmodel.constraints import ConstraintFamily, as_constraints
from hexmodel.errors import InputError, ProblemTooLargeError, counted
from hexmodel.problem import Problem

#: With these digits, rows and components, every label's ball holds some images at the optimum.
DIGITS = ("three", "four", "five", "six", "seven", "eight")
ROWS = 150
COMPONENTS = 20
#: Sparse features with no more entries are made dense, since the sparse method fails where all rows are equal.
DENSE_CELLS = 10**6


class Reduced(NamedTuple):
    """Encoded data, where it came from, and each thing that was done to it, in words."""

    data: Dataset
    source: str
    reductions: list[str]


def reduced(path: str | None, reading: Reading, rows: int | None, components: int | None, seed: int) -> Reduced:
    """Read a file, or else the digits, and keep at most so many rows and principal components."""
    if path is None:
        data = _digits(reading)
        source = "scikit-learn's handwritten digits 3 to 8, labelled even, prime and so on"
        rows = rows or ROWS
        components = components or COMPONENTS
    else:
        data = reading.first(path)
        source = path
    reductions = []
    if rows and rows < len(data.Y):
        reductions.append(f"{rows:,} random rows of {len(data.Y):,}")
        chosen = np.random.default_rng(seed).choice(len(data.Y), rows, replace=False)
        data = rows_of(data, np.sort(chosen))
        if reading.prune:
            data = _pruned(data)
    data = reading.for_training(data, source)
    X = FeatureEncoder().fit_transform(data.X)
    width = X.shape[1]
    if components and components < width:
        X = _principal_components(X, components, seed)
        reductions.append(f"{counted(X.shape[1], 'principal component')} of {width:,} features")
    return Reduced(replace(data, X=X), source, reductions)


def constraints_with(name: str | None, given: dict[str, float]) -> ConstraintFamily | None:
    """Return the family of this name with the margin and α that were given."""
    family: Any = as_constraints(name)
    for setting in given:
        if not hasattr(family, setting):
            raise click.UsageError(f"--constraints {name or 'none'} has no {setting}. Add --constraints paper.")
    return replace(family, **given) if given else family


def exact_problem(data: Dataset, *, constraints: ConstraintFamily | str | None, **settings: Any) -> Problem:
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
    if replace(reading, prune=False, exclude_siblings=False, exactly_one=None, drop_conflicts=False) != Reading():
        raise click.UsageError("Options that say how to read a file need DATA. Give the file, or leave them out.")
    data = load_digits()
    chosen = data.Y[:, [data.graph.labels.index(name) for name in DIGITS]].any(axis=1)
    return _pruned(rows_of(data, np.flatnonzero(chosen)))


def _pruned(data: Dataset) -> Dataset:
    used = np.flatnonzero((data.Y == 1).any(axis=0))
    if not len(used):
        raise InputError("No row of the sample has a label, so --prune would leave none. Raise --rows.")
    return replace(data, Y=data.Y[:, used], graph=subgraph(data.graph, used))


def _principal_components(X: Any, count: int, seed: int) -> Any:
    if sparse.issparse(X):  # Columns that no row uses change nothing, and would only take memory.
        X = X[:, np.union1d(X.indices, [0])]  # Column 0 stays, so that there is at least one.
    if sparse.issparse(X) and (count >= min(X.shape) or X.shape[0] * X.shape[1] <= DENSE_CELLS):
        X = X.toarray()
    with np.errstate(invalid="ignore", divide="ignore"):  # Constant features have no variance to share out.
        return PCA(min(count, *X.shape), random_state=seed % 2**32).fit_transform(X)
