import ast
import re
import warnings
from pathlib import Path
from unittest.mock import patch

import pytest

from hexembed import HexClassifier, InputError, load_animals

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


@pytest.fixture(scope="session")
def offered():
    """Call a reader that must refuse for a `cause`. Return the options that it advises, which must all then read."""

    def offered(cause, read, *arguments, **given):
        with pytest.raises(InputError, match=cause) as refusal:
            read(*arguments, **given)
        choices = []
        for options, n_labels in re.findall(r"\n  (.+?) gives (?:\d+ rows? of )?(\d+) label", str(refusal.value)):
            keywords = ast.parse(f"read({options})", mode="eval").body.keywords
            choices.append({keyword.arg: ast.literal_eval(keyword.value) for keyword in keywords})
            with warnings.catch_warnings(action="ignore"):
                result = read(*arguments, **given | choices[-1])
            assert len(getattr(result, "graph", result)) == int(n_labels)
        return choices

    return offered


def pytest_collection_modifyitems(items):
    """A reader warns when it leaves out something, so an unexpected warning is a failure."""
    for item in items:
        if item.path.is_relative_to(HERE) and item.path.relative_to(HERE).parts[0] in ("data", "io", "taxonomies"):
            item.add_marker(pytest.mark.filterwarnings("error::UserWarning"), append=False)
