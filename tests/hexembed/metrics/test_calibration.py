import numpy as np
import pytest

from hexembed import InputError, LabelGraph
from hexembed.metrics import leaf_calibration_error

GRAPH = LabelGraph(["pets", "cats", "dogs"], implies=[("cats", "pets"), ("dogs", "pets")])


def test_a_case_worked_by_hand():
    P = [[1, 1, 0], [1, 0.4, 0.6], [1, 0.6, 0.4], [1, 0.6, 0.4]]
    true = ["cats", "dogs", "pets", None]
    assert leaf_calibration_error(true, P, GRAPH) == pytest.approx(2 / 3 * 0.1)
    assert leaf_calibration_error(true, P, GRAPH, sample_weight=[0, 1, 3, 5]) == pytest.approx(0.6 - 0.25)


def test_errors_in_different_bins_do_not_cancel():
    P = [[1, 0.9, 0], [1, 0.1, 0]]
    assert leaf_calibration_error(["dogs", "cats"], P, GRAPH) == pytest.approx(0.9)
    assert leaf_calibration_error(["dogs", "cats"], P, GRAPH, n_bins=1) == pytest.approx(0)


def test_rows_with_no_known_leaf_are_refused():
    with pytest.raises(InputError, match="known leaves"):
        leaf_calibration_error([[1, np.nan, np.nan]], [[1, 0.5, 0.5]], GRAPH)
