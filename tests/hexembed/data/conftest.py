import pytest

from hexembed import LabelGraph, read_dataset


@pytest.fixture
def read(write):
    """Read some text as a data file."""
    return lambda text, name="file.txt", /, **options: read_dataset(write(text, name), **options)


@pytest.fixture(scope="session")
def names():
    """The true labels of each row of a data set, as sets."""
    return lambda data: list(map(set, data.graph.decode(data.Y == 1)))


@pytest.fixture(scope="session")
def trees():
    return LabelGraph(["tree", "oak", "elm", "old"], implies=[("oak", "tree"), ("elm", "tree")])
