import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from hexembed import InputError, LabelGraph, Problem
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
