"""`CRFHead` against a list of all the legal sets."""

import numpy as np
import pytest
from hypothesis import given, settings
from scipy.special import logsumexp, softmax

from hexembed import InputError, LabelGraph, LabelGraphError
from hexmodel.inference import crf, legal_sets
from tests.hexembed.decisions.graphs import seeds, tangle, tree

torch = pytest.importorskip("torch")

from hexembed.nn import CRFHead  # noqa: E402


def draw(seed, n_rows=6):
    """A graph, its legal sets, scores, and legal targets of which the later rows are partly unknown."""
    rng = np.random.default_rng(seed)
    graph = tangle(rng, n_clauses=rng.integers(3)) if seed % 2 else tree(rng)
    sets = legal_sets(graph).astype(float)
    Y = sets[rng.integers(len(sets), size=n_rows)]
    Y[rng.random(Y.shape) < np.linspace(0, 1, n_rows)[:, None]] = np.nan
    return graph, sets, 3 * rng.normal(size=Y.shape), Y


def enumerated_losses(sets, scores, Y):
    agrees = ((sets == Y[:, None]) | np.isnan(Y[:, None])).all(axis=2)
    return logsumexp(scores @ sets.T, axis=1) - logsumexp(scores @ sets.T, b=agrees, axis=1)


@given(seeds)
def test_it_agrees_with_enumeration(seed):
    graph, sets, scores, Y = draw(seed)
    head = CRFHead(graph)
    s = torch.tensor(scores)
    np.testing.assert_allclose(head.log_partition(s), logsumexp(scores @ sets.T, axis=1), atol=1e-12)
    np.testing.assert_allclose(head.loss(s, Y, reduction="none"), enumerated_losses(sets, scores, Y), atol=1e-12)
    np.testing.assert_allclose(head.marginals(s), softmax(scores @ sets.T, axis=1) @ sets, atol=1e-12)
    np.testing.assert_array_equal(head.predict(s), sets[(scores @ sets.T).argmax(axis=1)])


@given(seeds)
def test_tied_scores_give_a_best_legal_set(seed):
    graph, sets, scores, _ = draw(seed)
    scores = np.sign(scores.round(-1) + scores * (seed % 3 == 0))
    predicted = CRFHead(graph).predict(torch.tensor(scores)).numpy()
    assert not graph.violations(predicted).any()
    np.testing.assert_array_equal((predicted * scores).sum(axis=1), (scores @ sets.T).max(axis=1))


@given(seeds)
@settings(max_examples=8)
def test_first_and_second_derivatives(seed):
    graph, _, scores, Y = draw(seed, n_rows=3)
    head = CRFHead(graph)
    s = torch.tensor(scores / 3, requires_grad=True)
    assert torch.autograd.gradcheck(lambda s: head.loss(s, Y, reduction="none"), s)
    assert torch.autograd.gradgradcheck(lambda s: head.loss(s, Y), s, fast_mode=True)
    assert torch.autograd.gradcheck(head.marginals, s, fast_mode=True)


def test_many_known_labels_cost_the_unknown_ones_no_digits_in_float32():
    graph = LabelGraph(range(3000))
    scores = torch.randn(4, 3000, generator=torch.Generator().manual_seed(0), requires_grad=True)
    Y = torch.ones(4, 3000)
    Y[:, ::2] = torch.nan
    CRFHead(graph).loss(scores, Y, reduction="sum").backward()
    expected = (scores.sigmoid() - Y).nan_to_num().detach()
    np.testing.assert_allclose(scores.grad, expected, atol=1e-6)


@given(seeds)
def test_huge_scores_give_finite_answers(seed):
    graph, _, scores, Y = draw(seed)
    head = CRFHead(graph)
    s = torch.tensor(1e20 * scores, dtype=torch.float32, requires_grad=True)
    head.loss(s, Y).backward()
    assert s.grad.isfinite().all()
    np.testing.assert_allclose(head.marginals(s).detach(), head.predict(s), atol=1e-6)


@given(seeds)
def test_targets_are_refused_exactly_if_no_legal_set_agrees(seed):
    graph, sets, scores, _ = draw(seed)
    head = CRFHead(graph)
    for row in np.random.default_rng(seed).choice([0, 1, np.nan], (6, 1, len(graph)), p=[0.4, 0.2, 0.4]):
        if ((sets == row) | np.isnan(row)).all(axis=1).any():
            assert head.loss(torch.tensor(scores[:1]), row) >= -1e-12
        else:
            with pytest.raises(LabelGraphError, match="Row 0 of targets"):
                head.loss(torch.tensor(scores[:1]), row)


@given(seeds)
def test_a_tangled_graph_is_summed_in_part_and_obeyed_in_full(seed):
    rng = np.random.default_rng(seed)
    graph = LabelGraph(range(6), implies=[(2, 0), (2, 1), (3, 2)], excludes=[(0, 4), (4, 5), (5, 1)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(crf, "_TANGLE", 0)
        patch.setattr(crf, "_TANGLE_PER_LABEL", 0)
        with pytest.warns(UserWarning, match="too tangled"):
            head = CRFHead(graph)
    scores = 3 * rng.normal(size=(20, 6))
    sets = legal_sets(graph)
    np.testing.assert_array_equal(head.predict(torch.tensor(scores)), sets[(scores @ sets.T).argmax(axis=1)])
    p = head.marginals(torch.tensor(scores)).numpy()
    assert all((p[:, child] <= p[:, parent]).all() for child, parent in graph.implies)
    assert all((p[:, i] + p[:, j] <= 1 + 1e-12).all() for i, j in graph.excludes)


@given(seeds)
@settings(max_examples=15)
def test_the_start_has_the_frequencies_of_the_targets(seed):
    graph, sets, _, _ = draw(seed)
    rng = np.random.default_rng(seed)
    Y = sets[rng.choice(len(sets), 2000, p=rng.dirichlet(np.full(len(sets), 0.3)))]
    head = CRFHead(graph, 2).start_from(Y)
    np.testing.assert_allclose(head.marginals(head(torch.zeros(2))).detach(), Y.mean(axis=0), atol=2e-3)


def test_a_head_with_no_layer_has_no_start():
    with pytest.raises(InputError, match="in_features"):
        CRFHead(LabelGraph(["a"])).start_from([[1]])
