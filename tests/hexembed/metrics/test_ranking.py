"""Precision at k and Fmax, against their definitions written out in sets."""

from statistics import mean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexembed import InputError, LabelGraph, load_animals
from hexembed.metrics import fmax, precision_at_k

DATA = load_animals(n_samples=12)
GRAPH = DATA.graph
PAIR = LabelGraph(["a", "b"])
generators = st.integers(0, 10**6).map(np.random.default_rng)


@given(generators, st.integers(1, len(GRAPH)))
def test_precision_at_k_is_its_definition(rng, k):
    scores = rng.normal(size=DATA.Y.shape).round()
    ranked = [sorted(range(len(GRAPH)), key=lambda label: -row[label]) for row in scores]
    expected = mean(y[labels[:k]].sum() / k for y, labels in zip(DATA.Y, ranked, strict=True))
    assert precision_at_k(DATA.Y, scores, GRAPH, k=k) == pytest.approx(expected)


@given(generators)
def test_fmax_is_its_definition(rng):
    probabilities = (rng.random(DATA.Y.shape) ** 3 * rng.random((len(DATA.Y), 1))).round(2)
    expected = 0
    for percent in range(1, 101):
        predicted = GRAPH.decode(GRAPH.close(probabilities >= percent / 100))
        rows = [(set(P), set(T)) for P, T in zip(predicted, GRAPH.decode(DATA.Y), strict=True) if T]
        if recall := mean(len(P & T) / len(T) for P, T in rows):
            precision = mean(len(P & T) / len(P) for P, T in rows if P)
            expected = max(expected, 2 * precision * recall / (precision + recall))
    assert fmax(DATA.Y, probabilities, GRAPH) == pytest.approx(expected)


@pytest.mark.parametrize("measure", [precision_at_k, fmax])
def test_weights_repeat_rows_and_unknown_labels_are_left_out(measure):
    rng = np.random.default_rng(0)
    P, counts = rng.random(DATA.Y.shape), rng.integers(4, size=len(DATA.Y))
    repeated = measure(DATA.Y.repeat(counts, axis=0), P.repeat(counts, axis=0), GRAPH)
    assert measure(DATA.Y, P, GRAPH, sample_weight=counts) == pytest.approx(repeated)
    assert measure([[np.nan, 1]], [[0.9, 0.5]], PAIR) == 1 > measure([[0, 1]], [[0.9, 0.5]], PAIR)


def test_what_cannot_be_measured_is_refused():
    assert fmax([[1, 0]], [[0, 0]], PAIR) == 0
    with pytest.raises(InputError, match="no true label"):
        fmax([[0, 0]], [[0.5, 0.5]], PAIR)
    with pytest.raises(InputError, match="between 0 and 1"):
        fmax([[1, 0]], [[2, 0]], PAIR)
    with pytest.raises(InputError, match="at most the number of labels, 2"):
        precision_at_k([[1, 0]], [[2, 0]], PAIR, k=3)
