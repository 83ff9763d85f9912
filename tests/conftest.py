import importlib
import importlib.util
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.extras import PACKAGES

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_sessionstart():
    """Where the extras are required, one that does not import fails the run before any test can skip."""
    if os.environ.get("HEXEMBED_NEEDS_EXTRAS"):
        for package in PACKAGES.values():
            importlib.import_module(package)


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    """Mark the tests of a module that imports an extra's package, and skip those whose extra is absent."""
    for extra, package in PACKAGES.items():
        is_absent = importlib.util.find_spec(package) is None
        for item in items:
            if hasattr(item.module, package):
                item.add_marker(extra)
            if is_absent and item.get_closest_marker(extra):
                item.add_marker(pytest.mark.skip(reason=f"the extra {extra!r} is absent; `make test-extras` runs this"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets: $HEXEMBED_DATA, or shared/data beside the checkout."""
    folder = Path(os.environ.get("HEXEMBED_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent; set HEXEMBED_DATA to their folder")
    return folder
