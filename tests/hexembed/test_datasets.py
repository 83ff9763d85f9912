import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexembed import HexClassifier, InputError, make_dataset
from hexmodel.graph import toy_graphs
from tests.problems import PETS, generators


@given(generators, st.integers(2, 12), st.integers(0, 5), st.booleans())
def test_rows_obey_the_graph_and_every_label_occurs(rng, n_labels, n_spare_rows, has_clauses):
    graph = (toy_graphs.random_graph_with_clauses if has_clauses else toy_graphs.random_graph)(n_labels, rng)
    n_samples = len(set(graph.labels) - {parent for _, parent in graph.implies}) + n_spare_rows
    data = make_dataset(graph, n_samples=n_samples, n_features=3, random_state=rng)
    assert data.graph is graph
    assert (data.X.shape, data.Y.shape) == ((n_samples, 3), (n_samples, n_labels))
    assert not graph.violations(data.Y).any()
    assert data.Y.any(axis=0).all()


def test_the_seed_decides():
    assert np.array_equal(make_dataset(PETS).X, make_dataset(PETS).X)
    assert not np.array_equal(make_dataset(PETS).X, make_dataset(PETS, random_state=1).X)


def test_the_labels_can_be_learned_as_far_as_the_noise_allows():
    def accuracy(noise):
        data = make_dataset(PETS, noise=noise)
        return HexClassifier(PETS).fit(data.X[:100], data.Y[:100]).score(data.X[100:], data.Y[100:])

    assert accuracy(0.5) > 0.95
    assert accuracy(10) < 0.7


@pytest.mark.parametrize("option", [{"n_samples": 0}, {"n_features": 1.5}, {"noise": -1}, {"random_state": "a"}])
def test_a_bad_option_is_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        make_dataset(PETS, **option)


def test_it_needs_a_graph():
    with pytest.raises(InputError, match="must be a LabelGraph"):
        make_dataset(["cat", "dog"])
