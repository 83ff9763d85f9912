import pytest

from hexembed import HexClassifier, load_animals


@pytest.fixture(scope="session")
def animals():
    return load_animals()


@pytest.fixture(scope="session")
def new_animals():
    return load_animals(n_samples=400, random_state=1)


@pytest.fixture(scope="session")
def fitted(animals):
    """The default classifier on the animals. Tests must not change it."""
    return HexClassifier(animals.graph).fit(animals.X, animals.Y)
