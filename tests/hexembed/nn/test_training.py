"""A fit of `NeuralClassifier` neither reads nor changes what PyTorch keeps for the whole process."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest
from scipy import sparse

from hexembed import NeuralClassifier, load_animals

torch = pytest.importorskip("torch")

DATA = load_animals()
WIDE = sparse.random_array((len(DATA.Y), 3000), density=0.02, format="csr", rng=0)

pytestmark = pytest.mark.parametrize(("head", "X"), [("crf", DATA.X), ("balls", DATA.X), ("crf", WIDE)])


def probabilities(head, X, **options):
    recipe = {"hidden_layer_sizes": [8, 8], "noise": 0.1, "dropout": 0.1, "variation": 0, "epochs": 2, "n_networks": 3}
    classifier = NeuralClassifier(DATA.graph, head=head, random_state=0, **recipe, **options)
    return classifier.fit(X, DATA.Y).predict_proba(X)


def test_fits_in_two_threads_give_the_model_of_one_alone(head, X):
    alone = probabilities(head, X)
    barrier = Barrier(2, timeout=60)

    def in_step(epoch):
        barrier.wait()

    with ThreadPoolExecutor(2) as pool:
        fits = [pool.submit(probabilities, head, X, callback=in_step) for _ in range(2)]
    for fit in fits:
        np.testing.assert_array_equal(fit.result(), alone)


def test_the_users_own_random_numbers_are_undisturbed_during_a_fit(head, X):
    drawn = []
    torch.manual_seed(1)
    probabilities(head, X, callback=lambda epoch: drawn.append(torch.rand(())))
    torch.manual_seed(1)
    assert len(drawn) >= 6
    assert drawn == [torch.rand(()) for _ in drawn]


def test_a_fit_under_another_default_device(head, X):
    expected = probabilities(head, X)
    torch.set_default_device("meta")
    try:
        np.testing.assert_array_equal(probabilities(head, X), expected)
    finally:
        torch.set_default_device(None)


@pytest.mark.parametrize("mixed_precision", [False, True])
def test_a_fit_under_the_callers_autocast(head, X, mixed_precision):
    expected = probabilities(head, X, mixed_precision=mixed_precision)
    with torch.autocast("cpu", torch.bfloat16):
        np.testing.assert_array_equal(probabilities(head, X, mixed_precision=mixed_precision), expected)
