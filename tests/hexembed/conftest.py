from pathlib import Path
from unittest.mock import patch

import pytest

from hexembed import HexClassifier, load_animals

HERE = Path(__file__).parent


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


@pytest.fixture(scope="session")
def batches_of():
    """Return a context in which predictions and metrics take so many rows at a time."""
    return lambda n_rows: patch.multiple("hexembed.estimators.inputs.rows", BATCH_ENTRIES=0, LEAST_BATCH_ROWS=n_rows)


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    """Save text or bytes under a name, in place of the last file of that name, and return the path."""
    folder = tmp_path_factory.mktemp("files")

    def save(content, name="file.txt"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return save


def pytest_collection_modifyitems(items):
    """A reader warns when it assumes or leaves out something, so an unexpected warning is a failure."""
    for item in items:
        if item.path.is_relative_to(HERE) and item.path.relative_to(HERE).parts[0] in ("data", "io", "taxonomies"):
            item.add_marker(pytest.mark.filterwarnings("error::UserWarning"), append=False)
