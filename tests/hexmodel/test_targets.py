import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from hexembed import InputError, LabelGraph, Problem, map_inference, metrics
from hexmodel.targets import CheckedSigns, as_indicators, as_signs

LABELS = ["a", "b"]


@given(arrays(np.int8, (3, 2), elements=st.integers(-1, 1)), st.sampled_from([np.int8, np.int64, np.float32]))
def test_indicators_of_any_type_read_back_as_their_signs(signs, dtype):
    indicators = as_indicators(signs, dtype)
    assert_array_equal(as_signs(indicators, LABELS), signs)
    with_nan = np.float64 if dtype is np.int64 else np.float32
    assert indicators.dtype == (dtype if signs.all() else with_nan)


def test_checked_signs_stand_for_y():
    signs = np.array([[1, 0], [-1, 1]], dtype=np.int8)
    assert as_signs(CheckedSigns(signs), LABELS) is signs
    assert_array_equal(Problem(np.eye(2), CheckedSigns(signs), LabelGraph(LABELS)).Y, [[1, np.nan], [0, 1]])


def test_an_error_keeps_its_row_through_a_pickle():
    with pytest.raises(InputError) as caught:
        as_signs([[0, 1], [1, 2]], LABELS)
    error = pickle.loads(pickle.dumps(caught.value)).counted_from(10)
    assert error.row == 11
    assert str(error).startswith("Row 11 of Y has 2 for label 'b'.")


def test_a_setting_that_no_float_holds_is_refused():
    with pytest.raises(InputError, match="regularization must be a finite number"):
        Problem(np.eye(2), np.eye(2), LabelGraph(LABELS), regularization=10**400)


GRAPH = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])
Y = np.array([[1, 1, 0], [0, 1, 0], [0, 0, 1]])
P = np.array([[0.8, 0.9, 0.1], [0.2, 0.7, 0.6], [0.1, 0.3, 0.9]])


def results(P, frequencies):
    report = metrics.evaluate(Y, Y, GRAPH, probabilities=P, baseline=frequencies)
    return report, metrics.pooled_average_precision(Y, P, GRAPH), map_inference(P - 0.5, GRAPH).tolist()


@given(st.permutations(GRAPH.labels))
def test_the_order_of_named_columns_changes_nothing(order):
    frame = pd.DataFrame(P, columns=GRAPH.labels)[order]
    assert results(frame, frame.iloc[0]) == results(P, P[0])


@pytest.mark.parametrize("columns", [None, ["s0", "s1", "s2"], ["siamese", "cat", "hound"]])
def test_names_that_do_not_contradict_the_positions_go_by_position(columns):
    frame = pd.DataFrame(P, columns=columns)
    assert results(frame, frame.iloc[0]) == results(P, P[0])


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("scores", lambda frame: map_inference(frame, GRAPH)),
        ("scores", lambda frame: metrics.pooled_average_precision(Y, frame, GRAPH)),
        ("probabilities", lambda frame: metrics.evaluate(Y, Y, GRAPH, probabilities=frame)),
        ("baseline", lambda frame: metrics.evaluate(Y, Y, GRAPH, baseline=frame.mean())),
    ],
)
def test_a_misspelt_name_among_shuffled_ones_is_refused(name, call):
    with pytest.raises(InputError, match=f"{name} has no column for label 'dog' .did you mean 'dogs'"):
        call(pd.DataFrame(P, columns=["dogs", "siamese", "cat"]))


@pytest.mark.parametrize("labels", [[1, 2, 3], [2, 0, 1]])
def test_default_column_numbers_go_by_position_in_inference_and_a_baseline(labels):
    graph = LabelGraph(labels)
    assert_array_equal(map_inference(pd.DataFrame([[1, -1, -1]]), graph), [[1, 0, 0]])
    assert metrics.evaluate(Y, Y, graph, baseline=pd.Series(P[0])) == metrics.evaluate(Y, Y, graph, baseline=P[0])


def test_shuffled_integer_columns_are_names():
    frame = pd.DataFrame([[1, -1, -1]], columns=[1, 2, 0])
    assert_array_equal(map_inference(frame, LabelGraph([2, 0, 1])), [[0, 0, 1]])


def test_metrics_match_numbered_probabilities_to_integer_labels_as_they_match_the_truth():
    graph = LabelGraph([2, 0, 1])
    found = metrics.evaluate(pd.DataFrame(Y), pd.DataFrame(Y), graph, probabilities=pd.DataFrame(P))
    assert found.model.brier_score == pytest.approx(np.mean((Y - P) ** 2))
