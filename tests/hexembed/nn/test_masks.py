"""A score of −∞ rules a label out."""

import numpy as np
import pytest
from hypothesis import given, settings
from scipy.special import logsumexp, softmax

from hexembed import LabelGraph
from hexmodel.inference import legal_sets
from tests.hexembed.decisions.graphs import seeds, tangle, tree

torch = pytest.importorskip("torch")

from hexembed.nn import BallHead, CRFHead  # noqa: E402

GRAPH = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])


@pytest.mark.parametrize("mask", [-torch.inf, torch.finfo(torch.float64).min])
@given(seeds)
@settings(max_examples=25)
def test_the_answers_are_those_of_the_sets_that_remain(mask, seed):
    rng = np.random.default_rng(seed)
    graph = tangle(rng, n_clauses=rng.integers(3)) if seed % 2 else tree(rng)
    sets = legal_sets(graph).astype(float)
    true = sets[rng.integers(len(sets))]
    is_masked = (true == 0) & (rng.random(len(graph)) < 0.6)
    is_known = rng.random(len(graph)) < 0.7
    targets = np.where(is_known, true, np.nan)
    scores = 3 * rng.normal(size=len(graph))
    masked = torch.tensor(np.where(is_masked, mask, scores), requires_grad=True)

    sets = sets[~sets[:, is_masked].any(axis=1)]
    totals = sets @ scores
    agrees = (sets == true)[:, is_known].all(axis=1)
    crf, balls = CRFHead(graph), BallHead(graph, 1)
    loss = crf.loss(masked, targets)
    assert loss.item() == pytest.approx(logsumexp(totals) - logsumexp(totals[agrees]), abs=1e-12)
    assert crf.log_partition(masked).item() == pytest.approx(logsumexp(totals), abs=1e-12)
    marginals = softmax(totals) @ sets
    np.testing.assert_allclose(crf.marginals(masked).detach(), marginals, atol=1e-12)
    expected = marginals - softmax(totals[agrees]) @ sets[agrees]
    np.testing.assert_allclose(torch.autograd.grad(loss, masked)[0], expected, atol=1e-12)

    logistic = np.logaddexp(0, (1 - 2 * true) * scores)[is_known & ~is_masked].sum()
    assert balls.loss(masked, targets).item() == pytest.approx(logistic, abs=1e-7)
    assert not balls.marginals(masked)[is_masked].any()
    for head in crf, balls:
        np.testing.assert_array_equal(head.predict(masked), sets[totals.argmax()])


@pytest.mark.parametrize("kind", [CRFHead, BallHead])
@pytest.mark.parametrize("precision", [torch.float16, torch.bfloat16])
def test_a_mask_in_mixed_precision(kind, precision):
    torch.manual_seed(0)
    head = kind(GRAPH, 2)
    with torch.autocast("cpu", precision):
        scores = head(torch.ones(2, 2))
        scores = scores + torch.tensor([-1e9, -1e9, 0]).to(scores.dtype)
        loss = head.loss(scores, [[0, 0, 1], [np.nan, 0, 0]])
    loss.backward()
    assert 0 < loss < 100
    assert all(parameter.grad.isfinite().all() for parameter in head.parameters())
    assert not head.predict(scores)[:, :2].any()


@pytest.mark.parametrize("kind", [CRFHead, BallHead])
def test_a_true_label_that_is_ruled_out_has_a_huge_loss(kind):
    assert 1e20 < kind(GRAPH, 2).loss(torch.tensor([0, -torch.inf, 0]), [0, 1, 0]) < torch.inf
