"""Targets in the forms in which users have them."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from hexembed import InputError, LabelGraph, LabelGraphError

torch = pytest.importorskip("torch")

from hexembed.nn import BallHead, CRFHead  # noqa: E402

GRAPH = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])
Y = np.array([[1, 1, 0], [0, 0, 1], [np.nan, 1, 0]])
SCORES = torch.arange(9.0).view(3, 3).sin()
FORMS = {
    "frame in another order": pd.DataFrame(Y, columns=GRAPH.labels)[["dog", "siamese", "cat"]],
    "sparse": sparse.csr_array(Y),
    "reversed": Y[::-1].copy()[::-1],
    "read-only": np.broadcast_to(Y, Y.shape),
    "bfloat16": torch.tensor(Y).bfloat16(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_read_alike(form):
    for head in CRFHead(GRAPH), BallHead(GRAPH, 2):
        assert head.loss(SCORES, FORMS[form]) == head.loss(SCORES, torch.tensor(Y))
    first, second = (CRFHead(GRAPH, 2).start_from(targets).linear.bias for targets in (FORMS[form], Y))
    assert torch.equal(first, second)


@pytest.mark.parametrize("names", [[["cat"], ["dog"], ["cat"]], [["cat", "siamese"], [], ["dog"]]])
def test_names_are_refused_with_the_remedy(names):
    with pytest.raises(InputError, match=r"graph\.encode"):
        CRFHead(GRAPH).loss(SCORES, names)


def test_the_start_needs_legal_rows():
    with pytest.raises(LabelGraphError, match="Row 1 of targets has 'siamese' but not 'cat'"):
        CRFHead(GRAPH, 2).start_from([[0, 0, 1], [1, 0, 0]])
    with pytest.raises(InputError, match="no rows"):
        CRFHead(GRAPH, 2).start_from(Y[:0])


def test_a_very_low_score_rules_a_label_out():
    head, scores = CRFHead(GRAPH), torch.tensor([5.0, -1e9, 0.0])
    assert head.marginals(scores).tolist() == [0, 0, 0.5]
    assert head.loss(scores, [0, 0, 1]).item() == pytest.approx(np.log(2))
