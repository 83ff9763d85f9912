"""Where the path of regularizations ends, given each step's held-out loss and whether it was hard to solve."""

import pytest

from hexembed.estimators.held_out import Path, Step

BENDING = [120, 100, 85, 84, 82, 79, 79, 79, 79]
STEADY = [100, 97, 94, 91, 88, 88, 88, 88]
STEEP = [1000, 200, 180, 50, 50, 50, 50]
SURE = Path(1, gain=0.01, patience=3, is_sure=True)
NOISY = Path(1, gain=0.01, patience=3)


@pytest.mark.parametrize(
    ("path", "losses", "is_hard", "best", "n_steps"),
    [
        pytest.param(SURE, BENDING, True, 85, 4, id="hard and levelling off"),
        pytest.param(SURE, BENDING, False, 79, 9, id="easy"),
        pytest.param(NOISY, BENDING, True, 79, 9, id="few rows"),
        pytest.param(SURE, STEADY, True, 88, 8, id="hard and steady"),
        pytest.param(SURE, [808, 808, 738, 730, 683, 680, 680, 680], True, 683, 8, id="hard, just off a plateau"),
        pytest.param(SURE, [1500, 1323, 1110, 1059, 1038, 1], True, 1038, 5, id="hard and slowly levelling off"),
        pytest.param(SURE, STEEP, True, 50, 5, id="hard and steep"),
        pytest.param(Path(1), [9, 8, 7.99, 1], False, 8, 3, id="a step that gains too little"),
        pytest.param(Path(1), [100, 96, 95, 1], False, 95, 3, id="small gains that fade"),
        pytest.param(Path(1), [100, 97, 95, 94.9, 1], False, 95, 4, id="small gains that last"),
        pytest.param(Path(1), STEEP, False, 50, 5, id="a shelf after a clear gain"),
        pytest.param(Path(1), [9, 9, 9, 5, 6, 1], False, 5, 5, id="a plateau at the start"),
        pytest.param(Path(1, blind_steps=2), [9, 8, 10, 7, 8, 1], False, 7, 5, id="blind steps"),
        pytest.param(Path(1), [1, 1e-4, 1e-8], False, 1e-4, 2, id="nothing left to gain"),
    ],
)
def test_where_the_path_ends(path, losses, is_hard, best, n_steps):
    left = iter(losses)
    step, _ = path.walk(lambda regularization, _: Step(regularization, next(left), None, is_hard), lambda: False)
    assert (step.loss, len(losses) - len(list(left))) == (best, n_steps)
    assert step.regularization == 4 ** -losses.index(best)


@pytest.mark.parametrize(("first", "last", "chosen"), [(8.2, 8.5, 0.5), (9, 8.5, 0.25), (9, 8, 0.125)])
def test_the_best_half_step_is_learnt_afresh(first, last, chosen):
    losses = {1: first, 0.25: 8, 0.0625: last, chosen: 8}
    step = Path(1).settle(None, lambda at, start: Step(at, losses[at], "warm" if start else "afresh"), lambda: False)
    assert (step.regularization, step.found) == (chosen, "afresh")
