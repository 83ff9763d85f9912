import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted

from hexembed.features import FeatureEncoder
from hexmodel.arrays import dense
from hexmodel.errors import InputError
from tests.fixtures.encoders import saved_and_loaded

FRAME = pd.DataFrame(
    {
        "size": pd.array([1, None, 3], dtype="Int64"),
        "city": pd.Categorical(["New York", "Oslo", None]),
        "grade": ["A+", "A-", "A+"],
        "note": ["good good dog", None, "Bad dog!"],
    }
)


@parametrize_with_checks([FeatureEncoder()])
def test_estimator_contract(estimator, check):
    check(estimator)


def test_dense_numbers_are_standardised_and_divided_by_root_n():
    X = np.random.default_rng(0).normal(5, 3, size=(20, 4))
    assert_allclose(FeatureEncoder().fit_transform(X), StandardScaler().fit_transform(X) / 2)


def test_missing_constant_and_empty_columns_give_zero():
    encoder = FeatureEncoder().fit([[1, 0.1, np.nan, 0], [3, 0.1, np.nan, 0]])
    assert_allclose(encoder.transform([[np.nan, 9, 9, 9], [4, 0.1, np.nan, 0]]), [[0] * 4, [1, 0, 0, 0]], atol=1e-15)


def test_sparse_rows_get_unit_length_and_stay_sparse():
    X = sparse.csr_array([[3, 4, np.nan], [0, 0, 0], [3e200, 0, 4e200]])
    encoded = FeatureEncoder().fit_transform(X)
    assert_allclose(encoded.toarray(), [[0.6, 0.8, 0], [0, 0, 0], [0.6, 0, 0.8]])
    assert np.isnan(X[0, 2])


def test_binary_rows_are_sparse_if_training_was_mostly_zero():
    encoded = FeatureEncoder().fit(np.eye(9)).transform(np.ones((1, 9)))
    assert_allclose(encoded.toarray(), np.full((1, 9), 1 / 3))
    assert_allclose(FeatureEncoder().fit([[1, 0], [1, 1], [1, 0]]).transform([[np.nan, np.nan]]), [[1, 0]])


def test_text_is_tf_idf():
    texts = ["good good dog", "a bad dog", "Bad cat!"]
    expected = TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+").fit_transform(texts)
    assert_allclose(dense(FeatureEncoder().fit_transform(pd.DataFrame({"t": texts}))), expected.toarray())


def test_categories_are_one_hot():
    frame = pd.DataFrame({"k": ["b", "a", "B", "b"]})
    with pytest.warns(UserWarning, match="two categories"):
        assert_array_equal(FeatureEncoder().fit_transform(frame), OneHotEncoder().fit_transform(frame).toarray())


@pytest.mark.parametrize("kind", [Decimal, Fraction])
def test_decimals_and_fractions_are_numbers(kind):
    exact = pd.DataFrame({"price": [kind("1.5"), None, kind("2.5"), 9]})
    floats = pd.DataFrame({"price": [1.5, None, 2.5, 9]})
    assert_array_equal(FeatureEncoder().fit_transform(exact), FeatureEncoder().fit_transform(floats))


def test_a_dict_is_a_row_with_its_keys_in_any_order():
    frame = FRAME.drop(columns="city")
    rows = frame.to_dict("records")
    encoder = FeatureEncoder().fit(frame)
    expected = dense(encoder.transform(frame))
    assert_array_equal(dense(FeatureEncoder().fit_transform(rows)), expected)
    assert_array_equal(dense(encoder.transform([dict(reversed(row.items())) for row in rows])), expected)
    with pytest.raises(InputError, match=r"(?s)unseen.*Note"):
        encoder.transform([{"size": 1, "grade": "A+", "Note": "dog"}])
    with pytest.raises(InputError, match="no names"):
        FeatureEncoder().fit([[1.0], [2.0]]).transform([{"size": 1}])


def test_sparse_output_has_the_indices_that_liblinear_takes():
    X = sparse.csr_array(([1.0, 2.0], (np.arange(2), np.arange(2))))
    assert FeatureEncoder().fit_transform(X).indices.dtype == np.int32


def test_a_mixed_frame_with_unseen_values():
    encoder = FeatureEncoder().fit(FRAME)
    terms = ["city=New York", "city=Oslo", "grade=A+", "grade=A-", "note=bad", "note=dog", "note=good"]
    assert encoder.get_feature_names_out().tolist() == ["size", *terms]
    new = pd.DataFrame({"size": [2, None], "city": ["Oslo", "Rome"], "grade": ["A-", "B"], "note": ["DOG", "cat"]})
    third = np.sqrt(1 / 3)
    with pytest.warns(UserWarning, match="No word or category is known in 1 row"):
        assert_allclose(dense(encoder.transform(new)), [[0, 0, third, 0, third, 0, third, 0], [0] * 8], atol=1e-15)


def test_numbered_categories_survive_a_gap():
    encoder = FeatureEncoder().fit(pd.DataFrame({"k": pd.Categorical([1, 2])}))
    assert encoder.transform(pd.DataFrame({"k": [2, None]})).tolist() == [[0, 1], [0, 0]]


@given(arrays(float, (5, 3), elements=st.floats(allow_infinity=False) | st.just(0.0)), st.booleans())
def test_any_training_rows_come_out_bounded_and_restore_exactly(X, as_sparse):
    X = sparse.csr_array(X) if as_sparse else X
    encoder = FeatureEncoder().fit(X)
    encoded = dense(encoder.transform(X))
    assert np.sum(encoded**2) <= 5 * 1.1
    assert_array_equal(dense(saved_and_loaded(encoder).transform(X)), encoded)


def test_a_frame_restores_exactly():
    encoder = FeatureEncoder().fit(FRAME)
    restored = saved_and_loaded(encoder)
    assert_array_equal(dense(restored.transform(FRAME)), dense(encoder.transform(FRAME)))
    assert_array_equal(restored.feature_names_in_, FRAME.columns)


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: saved.clear(),
        lambda saved: saved["names"].pop(),
        lambda saved: saved["settings"].update(min_df=0),
        lambda saved: saved["encoding"]["numbers"]["fill"].update(items=[None]),
        lambda saved: saved["encoding"]["numbers"]["scale"].update(items=[]),
        lambda saved: saved["encoding"]["terms"]["items"][0].update(column=2),
        lambda saved: saved["encoding"]["terms"]["items"][0]["terms"].update(items=["a", "a"]),
        lambda saved: saved["encoding"]["terms"]["items"][0].update(weights="ab"),
    ],
)
def test_a_damaged_state_is_refused(damage):
    with pytest.raises(InputError, match="damaged"):
        saved_and_loaded(FeatureEncoder().fit(FRAME), damage)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([["a b"]], "DataFrame"),
        (np.array([[1, "a"]], dtype=object), "DataFrame"),
        ([[np.inf]], "infinity"),
        ([[10**400] * 2], "too large"),
        (pd.DataFrame({"x": [1, 10**400]}, dtype=object), "Column 'x'"),
        ([{"x": 10**400}], "Column 'x'"),
        ({"x": 1}, "Put one row in a list"),
        (pd.DataFrame({"x": [np.inf]}), "Column 'x'"),
        (pd.DataFrame({"x": pd.to_datetime(["2020-01-01"])}), "Column 'x'"),
        (pd.DataFrame({"x": pd.Categorical([None])}), "empty in every row"),
        (FRAME[:0], "at least one row"),
    ],
)
def test_what_cannot_be_fitted_leaves_the_encoder_unfitted(X, message):
    for encoder in FeatureEncoder(), FeatureEncoder().fit(FRAME):
        with pytest.raises(InputError, match=message):
            encoder.fit(X)
        with pytest.raises(NotFittedError):
            check_is_fitted(encoder)


def test_what_cannot_be_transformed():
    encoder = FeatureEncoder().fit(FRAME)
    for X, message in [(FRAME.drop(columns="note"), "note"), (FRAME.assign(size="big"), "Column 'size'")]:
        with pytest.raises(InputError, match=message):
            encoder.transform(X)


def test_of_very_many_sparse_columns_those_that_training_fills_are_kept():
    def rows(*columns):
        return sparse.csr_array(([3.0] * len(columns), (range(len(columns)), columns)), (len(columns), 50_000_000))

    encoder = pickle.loads(pickle.dumps(FeatureEncoder().fit(rows(49_999_998, 7))))
    assert encoder.get_feature_names_out().tolist() == ["x7", "x49999998"]
    encoded = encoder.transform(rows(7, 8, 49_999_998, 49_999_999, 0))
    assert encoded.toarray().tolist() == [[1, 0], [0, 0], [0, 1], [0, 0], [0, 0]]
