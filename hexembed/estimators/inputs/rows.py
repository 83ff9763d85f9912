"""Training rows: choose among them, merge their twins, weigh them, and take them a batch at a time.

Scaling the weights and λ together only scales the objective. But a gap is absolute once the objective is below 1,
and the priors of calibration are worth a few rows. So a fit divides both by a *unit*, the weight of one row.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from itertools import chain, pairwise
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hexmodel.arrays import Bools, Floats, Ints, Matrix
from hexmodel.balls.model import ScoreModel
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.from_rows import are_single_paths
from hexmodel.solution import Progress
from hexmodel.targets import KnownSigns, Signs

#: Rows are made sparse this many at a time, to be compared.
_ROWS_AT_ONCE = 1024
#: Rows repeat by their nature if each distinct one was given this many times on average.
_MANY_COPIES = 5

#: A quotient keeps this many digits, so that the rounding of the scale is lost and the solver takes the same steps.
DIGITS = 10
#: That moves no weight, and so no objective, by more than this share.
ROUNDING = 10.0 ** (1 - DIGITS)
#: Multiples of the smallest weight are counts of it only if their median is at most this. Otherwise a few rows
#: were made light, and the others are ordinary.
MAX_MEDIAN_COUNT = 8
#: From here on every float is a whole number.
_ALL_WHOLE = 2.0**52

#: A `Solution`, or the like record of a CRF.
Solved = TypeVar("Solved", bound=Any)

Result = TypeVar("Result")

#: A batch has about this many rows times labels, but no fewer rows than repay a step for each label.
BATCH_ENTRIES = 2**20
LEAST_BATCH_ROWS = 64


@dataclass(frozen=True, eq=False)
class Rows:
    """Features, targets as +1, −1 and 0 (unknown), and a weight for each row."""

    X: Any
    #: `KnownSigns` for a fit by family.
    signs: Any
    weights: Floats
    #: Each row's place in what `fit` was given, which is also its column in a precomputed kernel.
    places: Ints | None = None
    #: Whether they were merged from rows that repeat by their nature.
    were_repeats: bool = False

    def __len__(self) -> int:
        return len(self.signs)

    def __getitem__(self, keep: Bools | Ints) -> "Rows":
        if keep.dtype == bool:
            return self if keep.all() else self[np.flatnonzero(keep)]
        places = None if self.places is None else self.places[keep]
        return self._with_digests(Rows(take_rows(self.X, keep), self.signs[keep], self.weights[keep], places), keep)

    def reweighted(self, weights: Floats) -> Self:
        """Return the same rows with other weights."""
        return self._with_digests(replace(self, weights=weights), slice(None))

    def evenly_spaced(self, count: int) -> "Rows":
        """Return at most this many rows."""
        return self if len(self) <= count else self[np.arange(count) * len(self) // count]

    def mean(self) -> Floats:
        """Return the weighted mean of the features, as a matrix of one row."""
        return (self.weights @ self.X)[None] / self.weights.sum()

    def squares(self) -> Matrix:
        """Return the square of each feature."""
        return self.X.multiply(self.X) if sparse.issparse(self.X) else self.X**2

    def frequencies(self) -> Floats:
        """Return each label's weighted share of true entries among the known ones, or 0 if none is known."""
        true, known = self.label_weights()
        return np.divide(true, known, out=np.zeros_like(true), where=known > 0)

    def label_weights(self) -> tuple[Floats, Floats]:
        """Return the weight of each label's true entries, and of its known ones."""
        if isinstance(self.signs, KnownSigns):
            return self.weights @ self.signs.true, np.full(self.signs.shape[1], self.weights.sum())
        true = np.einsum("i,ij->j", self.weights, self.signs > 0)
        known = np.einsum("i,ij->j", self.weights, self.signs != 0)
        return true, known

    def merged(self) -> "Rows":
        """Return one row for each set of twins, with the summed weight, in an order that their content fixes.

        So repeating a row is exactly weighting it.
        """
        _, first, group = np.unique(self._digests[:, 1], return_index=True, return_inverse=True)
        weights = np.bincount(group, self.weights).astype(np.float64)
        merged = Rows(self.X[first], self.signs[first], weights, were_repeats=_are_repeats(group))
        return self._with_digests(merged, first)

    def without_twins(self) -> "Rows":
        """Return the rows of `merged`, in the order in which they first come."""
        _, first = np.unique(self.twins, return_index=True)
        return self[first].reweighted(self._weights_of_twins())

    @cached_property
    def twins(self) -> Ints:
        """A number for each row, shared by those with the same features and targets, counted as they first come."""
        return numbered(self._digests[:, 1].tolist())

    def recurring(self) -> Bools:
        """Whether new rows are likely to have each row's very features.

        They are where most rows have many twins, as categories and short names do, or where the same features come with
        other targets too. Other twins may be copies, or stand for a weight.
        """
        if self.were_repeats or _are_repeats(self.twins):
            return np.ones(len(self), dtype=bool)
        alike = numbered(self._digests[:, 0].tolist())
        _, first = np.unique(self.twins, return_index=True)
        return np.bincount(alike[first])[alike] > 1

    def weight_unit(self) -> float:
        """Return the weight that counts as one row, once twins are merged."""
        return weight_unit(self._weights_of_twins())

    def in_units_of(self, unit: float) -> Self:
        """Return the rows with their weights divided by `unit`."""
        return self.reweighted(in_units(self.weights, unit))

    def has_blank(self) -> bool:
        """Whether some row is known to have no label."""
        return bool((self.signs < 0).all(axis=1).any())

    def one_path_each(self, graph: LabelGraph) -> Signs | KnownSigns | None:
        """Return targets in memory that include those of every row, if each row has one path."""
        return self.signs if are_single_paths(rules_of(graph), self.signs) else None

    def in_memory(self) -> "Rows":
        """Return these rows, or a sample of them if this process does not hold them."""
        return self

    def for_calibration(self, model: ScoreModel) -> tuple[ScoreModel, "Rows"]:
        """Return rows in memory, and a model that gives them the embedding and the scores that `model` gives these."""
        return model, self

    def _weights_of_twins(self) -> Floats:
        return np.bincount(self.twins, self.weights).astype(np.float64)

    @cached_property
    def _digests(self) -> NDArray[np.bytes_]:
        """Two hashes of each row: of its features, and of those with its targets."""
        is_sparse = isinstance(self.signs, KnownSigns)
        targets = _nonzero_bytes(self.signs.true) if is_sparse else (signs.tobytes() for signs in self.signs)
        digests = np.empty((len(self), 2), dtype="S16")
        for row, (features, signs) in enumerate(zip(_row_bytes(self.X), targets, strict=True)):
            digest = blake2b(features, digest_size=16)
            digests[row, 0] = digest.digest()
            digest.update(signs)
            digests[row, 1] = digest.digest()
        return digests

    def _with_digests(self, rows: Any, places: Any) -> Any:
        """Hand the hashes on to the rows that were taken from these places, so that a fit reads X for them once."""
        if "_digests" in vars(self):
            vars(rows)["_digests"] = self._digests[places]
        return rows


def numbered(keys: Iterable[bytes]) -> Ints:
    """Return a number for each key, shared by equal ones, counted as they first come."""
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def take_rows(X: Any, rows: Any) -> Any:
    """Return some rows of an array, a CSR matrix, a DataFrame or a list."""
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def _are_repeats(twins: Ints) -> bool:
    """Rows that were all copied alike are not."""
    counts = np.bincount(twins)
    return bool(counts.mean() >= _MANY_COPIES * np.gcd.reduce(counts))


def _row_bytes(X: Any) -> Iterator[bytes]:
    """Bytes that tell rows apart. A wrapped classifier may take rows of any kind, such as text."""
    X = X.to_numpy() if hasattr(X, "iloc") else X
    if getattr(X, "ndim", None) == 2 and X.dtype.kind in "biuf":
        return _nonzero_bytes(X)
    return (pickle.dumps(row.tolist() if isinstance(row, np.ndarray) else row) for row in X)


def _nonzero_bytes(X: Matrix) -> Iterator[bytes]:
    """Each row's nonzero entries, which are the same bytes whether X is dense or sparse."""
    for first_row in range(0, X.shape[0], _ROWS_AT_ONCE):
        batch = sparse.csr_array(X[first_row : first_row + _ROWS_AT_ONCE].astype(np.float64))
        batch.sum_duplicates()
        batch.eliminate_zeros()
        columns = batch.indices.astype(np.int64)
        for start, stop in pairwise(batch.indptr.tolist()):
            yield columns[start:stop].tobytes() + batch.data[start:stop].tobytes()


def weight_unit(weights: Floats) -> float:
    """Return the greatest common divisor of weights that are counts, and the lower median of any others.

    So it is 1 for rows that were given no weights, unless all were repeated in proportion.

    Examples
    --------
    >>> [weight_unit(np.array(weights)) for weights in ([2.0, 3.0], [50.0, 100.0], [0.1, 0.2, 0.2], [0.3, 0.7, 0.9])]
    [1.0, 50.0, 0.1, 0.7]
    """
    weights = weights[weights > 0]
    if _are_whole(weights):
        return float(np.gcd.reduce(weights.astype(np.int64)))
    smallest = float(weights.min())
    median = float(np.quantile(weights, 0.5, method="lower"))
    if median <= (MAX_MEDIAN_COUNT + 0.5) * smallest and _are_whole(in_units(weights, smallest)):
        return smallest
    return median


def in_units(values: Any, unit: float) -> Any:
    """Divide a number or an array by the unit, to `DIGITS` digits. A unit of 1 changes nothing."""
    if unit == 1:
        return values
    distinct, places = np.unique(values, return_inverse=True)
    quotients = np.array([float(f"{value / unit:.{DIGITS}g}") for value in distinct.tolist()])
    return quotients[places] if np.ndim(values) else quotients.item()


def in_weights(solution: Solved, unit: float) -> Solved:
    """Return a solution with its objectives and bounds multiplied by the unit again."""
    history = tuple(progress_in_weights(progress, unit) for progress in solution.history)
    return replace(solution, history=history, **_figures_in_weights(solution, unit))


def progress_in_weights(progress: Progress, unit: float) -> Progress:
    """Return a solve's progress with its objective and bound multiplied by the unit again."""
    return replace(progress, **_figures_in_weights(progress, unit))


def _figures_in_weights(figures: Any, unit: float) -> dict[str, Any]:
    if unit == 1:
        return {}
    if figures.lower_bound is None:
        return {"objective": unit * figures.objective}
    bound = figures.lower_bound - ROUNDING * abs(figures.lower_bound)  # it must hold for the weights as they were given
    return {"objective": unit * figures.objective, "lower_bound": unit * bound}


def _are_whole(weights: Floats) -> bool:
    return bool(weights.max() < _ALL_WHOLE and (weights == weights.round()).all())


def batches_of(n_rows: int, n_labels: int) -> list[slice]:
    """Return the rows of each batch."""
    step = max(LEAST_BATCH_ROWS, BATCH_ENTRIES // n_labels)
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def each_batch(function: Callable[[Any], Result], X: Any, n_labels: int) -> Iterator[Result]:
    """Yield a function's result for each batch of a matrix or a DataFrame. Anything else is one batch."""
    is_table = (isinstance(X, np.ndarray) or sparse.issparse(X) or hasattr(X, "iloc")) and X.ndim == 2
    if not is_table or len(batches := batches_of(X.shape[0], n_labels)) < 2:
        yield function(X)
        return
    X = X.tocsr() if sparse.issparse(X) else X
    for rows in batches:
        yield on_rows(function, X, rows)


def on_rows(function: Callable[[Any], Result], X: Any, rows: slice) -> Result:
    """Apply a function to some rows. An error that names one of them gives its number among all."""
    try:
        return function(take_rows(X, rows))
    except InputError as error:
        if error.row is None:
            raise
        raise error.counted_from(rows.start) from None


def in_batches(function: Callable[[Any], NDArray[Any]], X: Any, n_labels: int) -> NDArray[Any]:
    """Return ``function(X)``, for a function that treats each row alone."""
    parts = each_batch(function, X, n_labels)
    first = next(parts)
    if (second := next(parts, None)) is None:
        return first
    whole = np.empty((X.shape[0], *first.shape[1:]), first.dtype)
    for rows, part in zip(batches_of(len(whole), n_labels), chain([first, second], parts), strict=True):
        whole[rows] = part
    return whole
