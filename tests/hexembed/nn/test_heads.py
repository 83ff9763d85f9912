"""Both heads in a user's training loop."""

import io
import os
import pickle

import numpy as np
import pytest

from hexembed import InputError, LabelGraph, LabelGraphError, load_animals, verify

torch = pytest.importorskip("torch")

from hexembed.nn import BallHead, CRFHead  # noqa: E402

DATA = load_animals()
GRAPH = DATA.graph
X = torch.tensor(np.asarray(DATA.X), dtype=torch.float32)
Y = torch.tensor(np.asarray(DATA.Y))


@pytest.fixture(params=[CRFHead, BallHead])
def kind(request):
    torch.manual_seed(0)
    return request.param


def network(kind):
    return torch.nn.Sequential(torch.nn.Linear(X.shape[1], 32), torch.nn.GELU(), kind(GRAPH, 32))


def gradients(model, loss):
    return torch.cat([gradient.flatten() for gradient in torch.autograd.grad(loss, list(model.parameters()))])


@pytest.mark.parametrize("precision", [None, torch.bfloat16, torch.float16])
def test_a_plain_loop_learns_and_keeps_the_rules_after_every_step(kind, precision):
    model = network(kind)
    head = model[-1]
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.02)
    for step in range(120):
        with torch.autocast("cpu", precision, enabled=precision is not None):
            scores = model(X)
            loss = head.loss(scores, Y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if precision is None and kind is BallHead and step < 30:
            assert verify(head.score_model(), GRAPH)
    assert loss.dtype == head.marginals(scores).dtype == torch.float32
    assert not GRAPH.violations(head.predict(scores).numpy()).any()
    assert (head.predict(scores) == Y).float().mean() > 0.97


def test_the_state_dict_holds_the_parameters_alone(kind):
    model, fresh = network(kind), network(kind)
    assert set(model.state_dict()) == {name for name, _ in model.named_parameters()}
    file = io.BytesIO()
    torch.save(model.state_dict(), file)
    file.seek(0)
    fresh.load_state_dict(torch.load(file, weights_only=True))
    assert torch.equal(fresh(X), model(X))
    assert torch.equal(pickle.loads(pickle.dumps(model))(X), model(X))


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16, torch.float16])
def test_the_module_can_be_cast(kind, dtype):
    model = network(kind)
    expected = model[-1].marginals(model(X)).detach()
    model.to(dtype)
    probabilities = model[-1].marginals(model(X.to(dtype))).detach()
    assert probabilities.dtype == torch.promote_types(dtype, torch.float32)
    np.testing.assert_allclose(probabilities, expected, atol=0.03)


def test_no_tensor_is_left_on_another_device(kind, monkeypatch):
    """The meta device has no values, so the check of the targets is left out, as it is when compiling."""
    monkeypatch.setattr(torch.compiler, "is_compiling", lambda: True)
    monkeypatch.setattr("hexembed.nn.head.in_full_precision", lambda like: torch.enable_grad())
    monkeypatch.setattr("hexembed.nn.ball_head.in_full_precision", lambda like: torch.enable_grad())
    model = network(kind).to("meta")
    scores = model(X.to("meta"))
    assert gradients(model, model[-1].loss(scores, Y.float())).is_meta
    assert model[-1].marginals(scores).is_meta


@pytest.mark.slow
def test_a_whole_step_compiles_to_one_graph(kind):
    """HEXEMBED_TORCH_BACKEND=inductor generates the C++ too, which takes a minute for each head."""
    backend = os.environ.get("HEXEMBED_TORCH_BACKEND", "aot_eager")
    model = network(kind)
    partly = Y.float().where(torch.rand(Y.shape) < 0.8, torch.nan)

    def step(X, Y):
        scores = model(X)
        return model[-1].loss(scores, Y), model[-1].marginals(scores).detach()

    (loss, marginals), (expected, expected_marginals) = (
        each(X, partly) for each in (torch.compile(step, fullgraph=True, backend=backend), step)
    )
    torch.testing.assert_close(marginals, expected_marginals, rtol=1e-4, atol=1e-5)
    torch.testing.assert_close(gradients(model, loss), gradients(model, expected), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("shape", [(), (0,), (2, 3)])
def test_rows_may_have_any_shape(kind, shape):
    model = network(kind)
    count = int(np.prod(shape))
    scores = model(X[:count].reshape(*shape, X.shape[1]))
    losses = model[-1].loss(scores, Y[:count].reshape(scores.shape), reduction="none")
    assert losses.shape == shape
    assert model[-1].marginals(scores).shape == model[-1].predict(scores).shape == scores.shape
    torch.testing.assert_close(losses.sum(), model[-1].loss(model(X[:count]), Y[:count], reduction="sum"))


def test_bad_input_is_named(kind):
    head = kind(LabelGraph(["cat", "animal"], implies=[("cat", "animal")]), 5)
    scores = head(torch.zeros(2, 5))
    with pytest.raises(LabelGraphError, match=r"Row 1 of targets has 'cat' but not 'animal'.*graph\.close"):
        head.loss(scores, [[1, 1], [1, 0]])
    with pytest.raises(InputError, match="Row 0 of targets has -1 for 'cat'"):
        head.loss(scores, [[-1, 1], [1, 1]])
    with pytest.raises(InputError, match="shape of the scores"):
        head.loss(scores, [0, 1])
    with pytest.raises(InputError, match=r"scores = head\(features\)"):
        head.predict(torch.zeros(2, 5))
    with pytest.raises(InputError, match="NaN or infinite"):
        head.predict(scores * torch.nan)
    with pytest.raises(InputError, match="reduction"):
        head.loss(scores, [[1, 1], [0, 0]], reduction="max")
    with pytest.raises(LabelGraphError, match="graph must be a LabelGraph"):
        kind(5, head.graph)
