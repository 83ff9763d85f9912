import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference
from sklearn.exceptions import UndefinedMetricWarning

from hexembed import InputError, LabelGraph, metrics

GRAPH = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])
TRUE = [["siamese"], ["cat"], ["cat", "dog"]]
PREDICTED = [[1, 0, 0], [1, 1, 0], [0, 0, 1]]


def test_a_case_worked_by_hand():
    report = metrics.evaluate(TRUE, PREDICTED, GRAPH, baseline=[0.2, 0.6, 0.4])
    assert report.to_dict()["model"] == pytest.approx(
        {
            "hamming_loss": 3 / 9,
            "micro_f1": 6 / 9,
            "exact_match": 0,
            "hierarchical_precision": 4 / 5,
            "hierarchical_recall": 4 / 5,
            "hierarchical_f1": 4 / 5,
            "inconsistent_rows": 1,
            "average_precision": None,
            "brier_score": None,
        }
    )
    assert (report.baseline.hamming_loss, report.baseline.exact_match) == pytest.approx((2 / 9, 1 / 3))
    assert json.loads(json.dumps(report.to_dict()))["conflicting_rows"] == 1
    lines = [line.split() for line in str(report).splitlines()]
    assert lines[0][-2:] == ["model", "constant"]
    assert ["Hamming", "loss", "33.33%", "22.22%"] in lines
    assert str(report).endswith("break a rule in 1 row.")


def random_case(seed):
    rng = np.random.default_rng(seed)
    Y = rng.integers(2, size=(12, 4))
    Y[0] = 1
    return Y, rng.random(Y.shape).round(1), rng.uniform(0.1, 2, size=12), LabelGraph(range(4))


@given(st.integers(0, 10**6))
def test_figures_are_scikit_learns(seed):
    Y, P, weights, graph = random_case(seed)
    ours = metrics.evaluate(Y, P > 0.5, graph, probabilities=P, sample_weight=weights).model
    expected = {
        "hamming_loss": reference.hamming_loss(Y, P > 0.5, sample_weight=weights),
        "micro_f1": reference.f1_score(Y, P > 0.5, average="micro", sample_weight=weights),
        "exact_match": reference.accuracy_score(Y, P > 0.5, sample_weight=weights),
        "average_precision": reference.average_precision_score(Y, P, average="micro", sample_weight=weights),
        "brier_score": reference.mean_squared_error(Y, P, sample_weight=weights),
    }
    assert {name: getattr(ours, name) for name in expected} == pytest.approx(expected)


@given(st.integers(0, 10**6))
def test_unknown_rows_and_columns_count_for_nothing(seed):
    Y, P, _, graph = random_case(seed)
    wide, scores = np.pad(Y.astype(float), (0, 1), constant_values=np.nan), np.pad(P, (0, 1), constant_values=0.9)
    padded = metrics.evaluate(wide, scores > 0.5, LabelGraph(range(5)), probabilities=scores)
    assert padded.model == metrics.evaluate(Y, P > 0.5, graph, probabilities=P).model


def test_single_measures():
    assert metrics.inconsistent_rows([["siamese"], ["cat", "dog"], ["dog"]], GRAPH) == 2
    assert metrics.hierarchical_precision(["siamese"], ["cat"], GRAPH) == 1
    assert metrics.hierarchical_recall(["siamese"], ["cat"], GRAPH) == 0.5
    assert metrics.hierarchical_f1(["siamese", "dog"], ["cat", "cat"], GRAPH, sample_weight=[1, 0]) == 2 / 3
    scores = pd.DataFrame({"dog": [-1.0], "cat": [3.0], "siamese": [-2.0]})
    assert metrics.pooled_average_precision(["dog"], scores, GRAPH) == 0.5


def test_zero_division_is_scikit_learns():
    assert metrics.hierarchical_precision(["dog"], [[]], GRAPH, zero_division=1) == 1
    with pytest.warns(UndefinedMetricWarning):
        assert metrics.hierarchical_precision(["dog"], [[]], GRAPH) == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Y_pred": PREDICTED[:2]}, r"Y_pred must have shape \(3, 3\)"),
        ({"Y_pred": ["cat", None, "dog"]}, "Row 1 of Y_pred"),
        ({"Y_true": [None] * 3}, "no known label"),
        ({"probabilities": np.full((3, 3), 2)}, "between 0 and 1"),
        ({"baseline": [0.5]}, r"baseline must have shape \(3,\)"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        metrics.evaluate(**{"Y_true": TRUE, "Y_pred": PREDICTED, "graph": GRAPH} | change)


def test_an_unknown_scorer_is_refused():
    with pytest.raises(InputError, match="did you mean 'micro_f1'"):
        metrics.scorer("microf1")
