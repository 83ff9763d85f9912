"""Where the path of regularizations ends, given each step's held-out error and whether it was hard to solve."""

from types import SimpleNamespace

import numpy as np
import pytest

from hexembed import Status
from hexembed.estimators import auto_regularization as auto
from hexembed.estimators.inputs.rows import Rows

BENDING = [100, 85, 84, 82, 79, 79, 79, 79]
STEADY = [100, 97, 94, 91, 88, 88, 88, 88]
STEEP = [1000, 200, 180, 50, 50, 50, 50]


@pytest.mark.parametrize(
    ("errors", "status", "n_rows", "best", "n_steps"),
    [
        (BENDING, Status.MAX_ITER, 2000, 85, 3),
        (BENDING, Status.INTERRUPTED, 2000, 79, 8),
        (BENDING, Status.MAX_ITER, 100, 79, 8),
        (STEADY, Status.MAX_ITER, 2000, 88, 8),
        (STEEP, Status.MAX_ITER, 2000, 50, 5),
    ],
    ids=["hard and levelling off", "easy", "few rows", "hard and steady", "hard and steep"],
)
def test_where_the_path_ends(errors, status, n_rows, best, n_steps, monkeypatch):
    left = iter(errors)
    monkeypatch.setattr(
        auto._Fold, "advance", lambda fold, *_: setattr(fold, "solution", SimpleNamespace(status=status))
    )
    monkeypatch.setattr(auto, "_best_stretch", lambda _, regularization: auto.Choice(regularization, error=next(left)))
    rng = np.random.default_rng(0)
    rows = Rows(rng.normal(size=(n_rows, 2)), np.ones((n_rows, 1), dtype=np.int8), np.ones(n_rows))
    choice = auto.choose_settings(rows, lambda *_: None, SimpleNamespace(stopped=None), None, rng)
    assert (choice.error, len(errors) - len(list(left))) == (best, n_steps)
