"""Data that needs no download."""

import numpy as np
from sklearn import datasets

from hexembed.data.dataset import Dataset
from hexembed.data.schema import Schema
from hexmodel.arrays import as_count, as_generator, as_number
from hexmodel.graph import LabelGraph
from hexmodel.graph.toy_graphs import animal_graph, sample_rows

_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_PROPERTIES = {
    "even": (0, 2, 4, 6, 8),
    "odd": (1, 3, 5, 7, 9),
    "prime": (2, 3, 5, 7),
    "composite": (4, 6, 8, 9),
    "square": (0, 1, 4, 9),
}
#: Where each kind of animal lies in the plane, and its most specific labels.
_ANIMALS = [
    ((-2.0, 0.0), ["lynx"]),
    ((-1.2, 0.4), ["cat"]),
    ((-0.6, 1.1), ["siamese"]),
    ((0.7, 1.1), ["poodle"]),
    ((1.4, 0.2), ["dog"]),
    ((0.0, -1.0), ["bird"]),
    ((2.6, -2.2), []),
    ((-2.6, -2.2), []),
]


def load_animals(*, n_samples: int = 160, random_state: int = 0) -> Dataset:
    """Generate a toy problem: points in the plane under eight labels such as siamese, cat and pet.

    The rules form a DAG with exclusions. A quarter of the rows are not animals and have no label.
    """
    kinds = np.arange(as_count(n_samples, "n_samples")) % len(_ANIMALS)
    places, labels = zip(*(_ANIMALS[kind] for kind in kinds), strict=True)
    X = np.array(places) + as_generator(random_state).normal(scale=0.22, size=(n_samples, 2))
    graph = animal_graph()
    return Dataset(X, graph.close(graph.encode(labels)), graph, Schema())


def make_dataset(
    graph: LabelGraph,
    *,
    n_samples: int = 200,
    n_features: int = 10,
    noise: float = 0.5,
    random_state: int | np.random.Generator | None = 0,
) -> Dataset:
    """Generate a toy problem for your own graph. Every row obeys all its rules, clauses included.

    The labels take turns to be true in a row, with all that they imply. Some rows get a second label, and a few get
    only what the clauses call for. Each label shifts its rows in a random direction of its own.

    Parameters
    ----------
    n_samples : int, default 200
        Every label occurs if there are at least as many rows as labels with no child.
    n_features : int, default 10
    noise : float, default 0.5
        The spread of the rows that have the same labels, as a share of one label's shift.
    random_state : int, Generator or None, default 0

    Examples
    --------
    >>> make_dataset(LabelGraph(["siamese", "cat"], implies=[("siamese", "cat")]), n_features=2)
    <Dataset: 200 rows, 2 features, 2 labels>
    """
    X, Y = sample_rows(
        graph,
        as_count(n_samples, "n_samples"),
        as_count(n_features, "n_features"),
        as_generator(random_state),
        noise=as_number(noise, "noise", allow_zero=True),
        every_label=True,
    )
    return Dataset(X, Y, graph, Schema())


def load_digits() -> Dataset:
    """Return scikit-learn's 1,797 handwritten digits, 8 × 8 pixels each, under fifteen labels.

    Each digit implies what is true of its number: even or odd, prime or composite, square. The digits exclude
    each other, even excludes odd, and prime excludes composite and square. The images are from the UCI set
    "Optical Recognition of Handwritten Digits", by E. Alpaydin and C. Kaynak.
    """
    graph = LabelGraph(
        [*_PROPERTIES, *_DIGITS],
        implies=[(_DIGITS[digit], name) for name, digits in _PROPERTIES.items() for digit in digits],
        excludes=[_DIGITS, ("even", "odd"), ("prime", "composite"), ("prime", "square")],
    )
    X, digits = datasets.load_digits(return_X_y=True)
    return Dataset(X, graph.close(graph.encode(_DIGITS[digit] for digit in digits)), graph, Schema())
