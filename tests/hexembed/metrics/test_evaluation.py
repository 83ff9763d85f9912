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
    figures = report.to_dict()["model"]
    assert figures.pop("level_accuracy") == pytest.approx((1 / 3, 0))
    assert figures.pop("coverage") == ({"answered": 2 / 3, "right": 1}, {"answered": 1, "right": 2 / 3})
    assert figures == pytest.approx(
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
            "macro_f1": (2 / 3 + 2 / 4 + 1) / 3,
            "leaf_accuracy": 2 / 3,
            "blank_share": 0,
        }
    )
    assert (report.baseline.hamming_loss, report.baseline.exact_match) == pytest.approx((2 / 9, 1 / 3))
    assert json.loads(json.dumps(report.to_dict()))["conflicting_rows"] == 1
    lines = [line.split() for line in str(report).splitlines()]
    assert lines[0][-2:] == ["model", "constant"]
    assert ["Hamming", "loss", "33.33%", "22.22%"] in lines
    assert "break a rule in 1 row." in str(report)
    assert lines[-1] == ["Level", "2", "100.0%", "66.7%"]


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
        "macro_f1": reference.f1_score(Y, P > 0.5, average="macro", sample_weight=weights),
        "exact_match": reference.accuracy_score(Y, P > 0.5, sample_weight=weights),
        "average_precision": reference.average_precision_score(Y, P, average="micro", sample_weight=weights),
        "brier_score": reference.mean_squared_error(Y, P, sample_weight=weights),
    }
    assert {name: getattr(ours, name) for name in expected} == pytest.approx(expected)


@pytest.mark.slow
@given(st.integers(0, 10**6))
def test_unknown_rows_and_columns_count_for_nothing(seed):
    Y, P, _, graph = random_case(seed)
    Y[~Y.any(axis=1), 0] = 1  # a row with no true leaf may have the unknown one, and is then left out
    P[(P <= 0.5).all(axis=1), 0] = 0.6  # and one that predicts only the unknown label is not blank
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


SHOP = LabelGraph.from_paths(["pets > cats", "pets > dogs", "home > garden", "books"])
SHOP = SHOP.with_exactly_one(SHOP.encode(["pets > cats", "pets > dogs", "home > garden", "books"]))


def shop_figures(true, predicted, **options):
    return metrics.evaluate(true, SHOP.close(SHOP.encode(predicted)), SHOP, **options).model


def test_levels_leaves_and_blanks_with_weights():
    true = ["pets > cats", "pets > cats", "books", "home > garden"]
    figures = shop_figures(true, ["pets > cats", "pets > dogs", "books", []], sample_weight=[1, 2, 3, 4])
    assert figures.level_accuracy == pytest.approx((0.6, 0.4))
    assert (figures.leaf_accuracy, figures.blank_share) == pytest.approx((0.4, 0.4))


@pytest.mark.parametrize("predicted", ["pets", "pets > cats", []])
@pytest.mark.parametrize("true", [["pets"], []])
def test_a_row_whose_leaf_is_not_in_the_graph_is_wrong(true, predicted):
    assert shop_figures([true, ["books"]], [predicted, "books"]).leaf_accuracy == 0.5


def test_a_row_whose_leaf_is_unknown_is_left_out():
    true = pd.DataFrame(0.0, index=[0, 1], columns=SHOP.labels)
    true.loc[0, ["pets", "pets > cats", "pets > dogs"]] = [1, np.nan, np.nan]
    true.loc[1, "books"] = 1
    assert shop_figures(true, ["books", "books"]).leaf_accuracy == 1
    assert shop_figures(true[:1], ["books"]).leaf_accuracy is None


def test_a_dag_and_rows_with_several_paths():
    dag = LabelGraph(["a", "b", "ab", "deep", "c"], implies=[("ab", "a"), ("ab", "b"), ("deep", "ab"), ("deep", "a")])
    predicted = dag.close(dag.encode([["deep", "c"], ["deep"], ["ab", "c"], ["a", "b", "c"]]))
    figures = metrics.evaluate([["deep", "c"]] * 4, predicted, dag).model
    assert (figures.level_accuracy, figures.leaf_accuracy) == ((0.75, 0.5, 0.25), 0.25)


@given(st.integers(0, 10**6))
def test_the_table_by_label_is_scikit_learns(seed):
    Y, P, weights, graph = random_case(seed)
    table = pd.DataFrame(metrics.evaluate(Y, P > 0.9, graph, sample_weight=weights, by_label=True).by_label)
    expected = reference.precision_recall_fscore_support(Y, P > 0.9, sample_weight=weights, zero_division=np.nan)
    np.testing.assert_allclose(table[["precision", "recall", "f1", "support"]].astype(float).T, expected)


def test_the_table_by_label_prints_on_request():
    assert metrics.evaluate(TRUE, PREDICTED, GRAPH).by_label is None
    report = metrics.evaluate(["cat"], ["cat"], GRAPH, by_label=True)
    lines = [line.split() for line in str(report).splitlines()]
    assert lines[-2:] == [["cat", "1", "1", "1.000", "1.000", "1.000"], ["dog", "0", "0", "-", "-", "-"]]
    assert report.model.macro_f1 == 1
