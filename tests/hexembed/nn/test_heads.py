"""Both heads in a user's training loop."""

import io
import os
import pickle
from collections import defaultdict
from functools import partial
from unittest import mock

import numpy as np
import pytest

from hexembed import InputError, LabelGraph, LabelGraphError, load_animals, verify

torch = pytest.importorskip("torch")

from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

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


class Operations(TorchDispatchMode):
    """Keeps the last tensor that each call of an operation was given."""

    def __init__(self):
        super().__init__()
        self.operands = defaultdict(list)

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.operands[operation.overloadpacket.__name__] += list(filter(torch.is_tensor, args))[-1:]
        return operation(*args, **(kwargs or {}))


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


def test_the_state_dict_holds_the_parameters_and_one_record(kind):
    model, fresh = network(kind), network(kind)
    assert set(model.state_dict()) == {"2._extra_state", *dict(model.named_parameters())}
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


@pytest.mark.parametrize("by_assignment", [False, True])
def test_no_tensor_is_left_on_another_device(kind, by_assignment, monkeypatch):
    """The meta device has no values, so the check of the targets is left out, as it is when compiling."""
    monkeypatch.setattr(torch.compiler, "is_compiling", lambda: True)
    monkeypatch.setattr("hexembed.nn.head.in_full_precision", lambda like: torch.enable_grad())
    monkeypatch.setattr("hexembed.nn.ball_head.in_full_precision", lambda like: torch.enable_grad())
    model = network(kind)
    if by_assignment:
        model.load_state_dict({name: values.to("meta") for name, values in model.named_parameters()}, assign=True)
    else:
        model.to("meta")
    with torch.inference_mode():
        assert model[-1].marginals(model(X.to("meta"))).is_meta
    with Operations() as operations:
        assert gradients(model, model[-1].loss(model(X.to("meta")), Y.float())).is_meta
    assert {index.device.type for index in operations.operands["index_select"]} == {"meta"}


def test_a_head_that_was_moved_needs_no_copy_in_its_first_step(kind):
    """A compiled or exported step would otherwise hold that copy."""
    head = kind(GRAPH, 3).to("meta")
    with Operations() as operations, mock.patch("hexembed.nn.head.in_full_precision"):
        head.marginals(torch.zeros(Y.shape, device="meta"))
    assert all(values.is_meta for values in operations.operands["_to_copy"])


def test_the_default_device_does_not_matter_to_a_head_on_the_cpu(kind):
    model = network(kind)
    scores = 9 * torch.randn(Y.shape)

    def results():
        head = model[-1]
        return head.loss(model(X), DATA.Y), head.marginals(scores), head.predict(scores)

    expected = results()
    with torch.device("meta"):
        found = results()
    torch.testing.assert_close(found, expected)


def test_no_extreme_is_taken_in_integers(kind):
    """Apple's GPUs lack that operation in most versions of PyTorch."""
    model = network(kind)
    with Operations() as operations:
        model[-1].predict(model(X))
    assert {values.dtype for values in operations.operands["scatter_reduce_"]} == {torch.float32}


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_function_transforms_give_autograds_derivatives(kind):
    model = network(kind).double()
    rows = X[:4].double()
    partly = Y[:4].double().where(torch.rand(Y[:4].shape) < 0.7, torch.nan)
    parameters = dict(model.named_parameters())

    def loss(parameters, rows, targets):
        return model[-1].loss(torch.func.functional_call(model, parameters, rows), targets)

    def by_autograd(rows, targets):
        found = torch.autograd.grad(loss(parameters, rows, targets), list(parameters.values()))
        return dict(zip(parameters, found, strict=True))

    for targets in Y[:4], partly:
        torch.testing.assert_close(torch.func.grad(loss)(parameters, rows, targets), by_autograd(rows, targets))
        by_row = torch.func.vmap(torch.func.grad(loss), in_dims=(None, 0, 0))(parameters, rows, targets)
        torch.testing.assert_close({name: each[3] for name, each in by_row.items()}, by_autograd(rows[3], targets[3]))

    of_scores, scores = partial(model[-1].loss, targets=partly), model(rows).detach()
    expected = torch.autograd.functional.hessian(of_scores, scores)
    torch.testing.assert_close(torch.func.hessian(of_scores)(scores), expected)


def test_a_state_dict_serves_a_functional_call(kind):
    model, other = network(kind), network(kind)
    assert torch.equal(torch.func.functional_call(model, other.state_dict(), X), other(X))
    found = torch.func.grad(lambda state: torch.func.functional_call(model, state, X).sum())(other.state_dict())
    torch.testing.assert_close(found["0.bias"], torch.autograd.grad(other(X).sum(), other[0].bias)[0])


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
