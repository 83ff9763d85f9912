"""Every graph of implications and exclusions on a few labels, up to renaming and equivalence."""

from collections.abc import Iterator
from functools import cache
from itertools import permutations, product

import numpy as np

from hexmodel.arrays import Bools, Floats, Ints, as_count
from hexmodel.errors import ProblemTooLargeError
from hexmodel.graph import LabelGraph

#: With more labels, the number that names a graph would not fit a float.
MAX_LABELS = 6
#: The entries of a graph's matrix. It has every rule that follows, and 0 on the diagonal.
_IMPLIES = 1
_EXCLUDES = 2


def all_graphs(n_labels: int) -> list[LabelGraph]:
    """Return one graph of each kind that has exactly this many labels, from 1 to 6.

    Two graphs are of one kind if, after a renaming of the labels, they have the same legal sets. The graphs have
    implications and exclusions, and every label can be true. Each is the sparsest of its kind, with the labels
    0, 1, … and parents before their children.

    Examples
    --------
    >>> [len(all_graphs(n)) for n in range(1, 6)]
    [1, 3, 11, 63, 518]
    """
    n_labels = as_count(n_labels, "n_labels")
    if n_labels > MAX_LABELS:
        raise ProblemTooLargeError(f"all_graphs lists graphs of up to {MAX_LABELS} labels; got {n_labels}.")
    return [_sparsest(matrix) for matrix in _matrices(n_labels)]


def label_sets(n_labels: int) -> Bools:
    """Return all 2ⁿ label sets, legal or not."""
    return np.array(list(product([False, True], repeat=n_labels)), dtype=bool).reshape(2**n_labels, n_labels)


@cache
def _matrices(n_labels: int) -> tuple[Ints, ...]:
    """Every graph has a label with no child, so each comes from a smaller one by adding such a label."""
    if n_labels == 0:
        return (np.zeros((0, 0), dtype=np.int64),)
    digits = _digits(n_labels)
    kinds: dict[float, Ints] = {}
    for smaller in _matrices(n_labels - 1):
        for matrix in _with_a_leaf(smaller):
            kinds.setdefault((digits @ matrix.ravel()).min(), matrix)
    return tuple(kinds.values())


def _with_a_leaf(smaller: Ints) -> Iterator[Ints]:
    """The new label's ancestors are a legal set. It inherits their rivals, and excludes a rival's descendants."""
    implies = smaller == _IMPLIES
    excludes = smaller == _EXCLUDES
    sets = label_sets(len(smaller))
    is_legal = ~((sets @ implies) & ~sets | (sets @ excludes) & sets).any(axis=1)
    has_descendants = ~((sets @ implies.T) & ~sets).any(axis=1)
    for ancestors, rivals in product(sets[is_legal], sets[has_descendants]):
        if not (rivals & ancestors | (ancestors @ excludes) & ~rivals).any():
            matrix = np.pad(smaller, (0, 1))
            matrix[-1, :-1] = _IMPLIES * ancestors + _EXCLUDES * rivals
            matrix[:-1, -1] = _EXCLUDES * rivals
            yield matrix


def _digits(n_labels: int) -> Floats:
    """For each renaming, the weights that read a matrix as a number in base 3. The least of those names its kind."""
    weights = np.zeros((n_labels, n_labels))
    weights[~np.eye(n_labels, dtype=bool)] = 3.0 ** np.arange(n_labels * (n_labels - 1))
    return np.array([weights[np.ix_(order, order)].ravel() for order in permutations(range(n_labels))])


def _sparsest(matrix: Ints) -> LabelGraph:
    """Leave out each rule that follows from one about a parent."""
    implies = matrix == _IMPLIES
    excludes = matrix == _EXCLUDES
    inherited = implies @ excludes
    return LabelGraph(
        range(len(matrix)),
        implies=np.argwhere(implies & ~(implies @ implies)).tolist(),
        excludes=np.argwhere(np.triu(excludes & ~inherited & ~inherited.T)).tolist(),
    )
