"""Data that needs no download."""

import numpy as np
from sklearn import datasets

from hexembed.data.dataset import Dataset
from hexembed.data.schema import Schema
from hexmodel.arrays import as_count, as_generator
from hexmodel.graph import LabelGraph
from hexmodel.graph.toy_graphs import animal_graph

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
