"""numba's cache only ever saves time."""

import os
import subprocess
import sys

import numpy as np
import pytest

from hexmodel.rows.compiler import compiled

PROGRAM = """
import numpy as np
from hexmodel.rows.compiled import squared_distances
for _ in range(2):
    assert squared_distances(np.array([[0.0, 0.0], [3.0, 4.0]]), np.array([0]), np.array([1])) == [25]
"""


def run(cache, before=""):
    settings = {"NUMBA_CACHE_DIR": str(cache), "NUMBA_DEBUG_CACHE": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.check_output([sys.executable, "-c", before + PROGRAM], env=os.environ | settings, text=True)


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_cache_that_cannot_be_written(tmp_path):
    run(tmp_path, before="import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))")
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_passed_over_and_then_filled_again(tmp_path, suffix):
    run(tmp_path)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(b"")
    run(tmp_path)
    run(tmp_path)
    assert "data loaded" in run(tmp_path)


def test_a_loop_that_fails_is_not_run_again():
    @compiled
    def count(calls):
        calls[0] += 1
        if calls[0] > 1:
            raise ValueError

    calls = np.zeros(1)
    count(calls)
    with pytest.raises(ValueError):  # noqa: PT011
        count(calls)
    assert calls == [2]
