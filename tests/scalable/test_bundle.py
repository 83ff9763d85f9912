import numpy as np
import pytest

from hexembed import Problem, Status, load_animals, scalable

ANIMALS = load_animals(n_samples=8)
NONE_TRUE = np.zeros((1, len(ANIMALS.graph)))
ONE_KNOWN_A_LABEL = np.where(np.eye(*ANIMALS.Y.shape), ANIMALS.Y, np.nan)


@pytest.mark.parametrize("Y", [NONE_TRUE, ONE_KNOWN_A_LABEL], ids=["none_true", "one_known_a_label"])
@pytest.mark.parametrize("loss", ["hinge", "smooth_hinge", "logistic", "separation_ranking"])
@pytest.mark.parametrize("regularization", [0.01, 100])
def test_an_optimum_of_zero_is_reached(Y, loss, regularization):
    """With no constraints and one sign for each label, the thresholds alone take the loss to 0."""
    problem = Problem(ANIMALS.X[: len(Y)], Y, ANIMALS.graph, loss=loss, regularization=regularization, constraints=None)
    solution = scalable.solve(problem, method="bundle", tol=1e-6)
    assert solution.status is Status.OPTIMAL
    assert solution.objective == pytest.approx(0, abs=1e-6)
