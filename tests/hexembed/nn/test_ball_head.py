"""`BallHead` obeys its graph whatever its parameters are, and so does the model that it exports."""

import numpy as np
import pytest
from hypothesis import given, settings

from hexembed import LabelGraph, verify
from hexmodel.graph import without_clauses
from hexmodel.inference import legal_sets
from hexmodel.probabilities import ball_probabilities, signed_distances
from tests.hexembed.decisions.graphs import seeds, tangle, tree

torch = pytest.importorskip("torch")

from hexembed.nn import BallHead  # noqa: E402

#: Its group is too large to be held as pairs.
CROWD = LabelGraph(range(42), implies=[(k, 0) for k in range(2, 42)], excludes=[range(2, 42), (0, 1)])


def draw(seed, spread=0.3):
    """A head whose parameters were moved at random, and features whose embeddings lie among its balls."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    graph = CROWD if seed % 7 == 0 else tangle(rng, n_clauses=rng.integers(3)) if seed % 2 else tree(rng)
    head = BallHead(graph, 3, rank=3).double()
    with torch.no_grad():
        for parameter in head.balls.parameters():
            parameter += spread * torch.randn_like(parameter)
        head.linear.weight.copy_(torch.eye(3))
    centers = head.score_model().centers
    return head, torch.tensor(rng.dirichlet(np.full(len(graph), 0.1), 40) @ centers + rng.normal(size=(40, 3)))


@given(seeds)
@pytest.mark.parametrize("spread", [0, 1, 1e6])
def test_any_parameters_are_proved(spread, seed):
    head, _ = draw(seed, spread)
    assert verify(head.score_model(), head.graph)


def test_balls_with_one_centre_are_proved_and_have_a_gradient():
    head = BallHead(CROWD, 2, rank=2)
    for parameter in head.balls.offsets, head.linear.bias:
        torch.nn.init.zeros_(parameter)
    assert verify(head.score_model(), CROWD)
    head.loss(head(torch.zeros(1, 2)), torch.zeros(1, 42)).backward()
    assert all(parameter.grad.isfinite().all() for parameter in head.parameters())


@given(seeds)
def test_the_exported_model_is_the_head(seed):
    head, X = draw(seed)
    with torch.no_grad():
        head.log_temperature += 0.2
        logits = head(X)
        exported = signed_distances(head.score_model(), X.numpy()) / head.temperature.item()
    np.testing.assert_allclose(exported, logits, atol=1e-6)
    np.testing.assert_allclose(ball_probabilities(exported, head.graph), head.marginals(logits), atol=1e-6)
    np.testing.assert_array_equal(head.score_model().predict(X.numpy()), logits > 0)


@given(seeds)
def test_the_logits_are_coherent_before_anything_mends_them(seed):
    head, X = draw(seed)
    logits = head(X).detach().numpy()
    column = head.graph.labels.index
    assert all((logits[:, column(i)] < logits[:, column(j)]).all() for i, j in head.graph.implies)
    assert all((logits[:, column(i)] + logits[:, column(j)] < 0).all() for i, j in head.graph.excludes)
    np.testing.assert_array_equal(head.marginals(torch.tensor(logits)) > 0.5, logits > 0)


def test_a_row_between_many_rivals_has_probabilities_that_sum_to_1():
    head = BallHead(CROWD, 2)
    logits = torch.full((2, 42), -0.1)
    logits[:, 0] = 5
    logits[1, 2] = 0.05
    probabilities = head.marginals(logits)
    np.testing.assert_allclose(probabilities[:, 2:].sum(1), 1, rtol=1e-5)
    assert probabilities[1, 2] == logits[1, 2].sigmoid()


@given(seeds)
def test_predictions_are_the_best_legal_sets(seed):
    head, X = draw(seed)
    logits = head(X).detach()
    sets = legal_sets(head.graph)
    np.testing.assert_array_equal(head.predict(logits), sets[(logits.numpy() @ sets.T).argmax(axis=1)])
    assert not without_clauses(head.graph).violations((logits > 0).numpy()).any()


@given(seeds)
@settings(max_examples=6)
def test_gradients_pass_through_the_repair(seed):
    head, X = draw(seed)
    names, parameters = zip(*head.named_parameters(), strict=True)
    Y = head.predict(head(X[:3])).double()
    Y[0, 0] = torch.nan

    def loss(*values):
        return head.loss(torch.func.functional_call(head, dict(zip(names, values, strict=True)), X[:3]), Y)

    assert torch.autograd.gradcheck(loss, parameters, fast_mode=True)


def test_an_unknown_target_costs_nothing():
    head = BallHead(LabelGraph(["a", "b"]), 1)
    loss = head.loss(torch.tensor([[0.0, 9.0]]), [[1, np.nan]])
    assert loss.item() == pytest.approx(np.log(2))
