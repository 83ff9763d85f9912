import pickle
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline

from hexembed import FeatureEncoder, InferenceClassifier, InputError, load, read_dataset, save

FIXTURES = Path(__file__).parents[2] / "fixtures" / "version1"
ROW = {"id": 7, "price": 20, "brand": None, "review": "puppy bone"}
DOGS = ["pets", "pets > dogs"]


@pytest.fixture(scope="module")
def model():
    return load(FIXTURES / "text.model")


@pytest.mark.parametrize("X", [ROW, [ROW], pd.DataFrame([ROW]), pd.Series(ROW)], ids=lambda X: type(X).__name__)
def test_columns_are_matched_by_name(model, X):
    ordered = pd.DataFrame([ROW])[model.feature_names_in_]
    assert model.predict_labels(X) == [DOGS]
    assert model.predict_labels(X, back_off=1) == [[]]
    assert model.top_paths(X, 1)[0][0][0] == model.top_sets(X, 1)[0][0][0] == DOGS
    assert model.score(X, [DOGS]) == 1
    assert {name for name, _ in model.top_features(DOGS, row=X)} & {"puppy", "bone"}
    for method in "predict", "predict_proba", "decision_function":
        assert_array_equal(getattr(model, method)(X), getattr(Pipeline(model.steps), method)(ordered))


def test_it_stays_a_pipeline(model, tmp_path):
    assert isinstance(model, Pipeline)
    assert repr(model) == repr(Pipeline(model.steps))
    assert not hasattr(model[:-1], "predict")
    assert not hasattr(model[:-1], "predict_labels")
    save(model, tmp_path / "again")
    shop = read_dataset(FIXTURES / "shop.csv", like=model)
    for copy in pickle.loads(pickle.dumps(model)), load(tmp_path / "again"), clone(model).fit(shop.X, shop.Y):
        assert copy.predict_labels(ROW) == [DOGS]


def test_missing_columns_are_named(model):
    with pytest.raises(InputError, match=r"lacks 'review' \(did you mean 'Review'\?\), 'brand'"):
        model.predict_labels({"Review": "bone", "price": 1})
    with pytest.raises(InputError, match="A dict is one row"):
        model.predict_labels(ROW | {"review": ["bone", "kettle"]})


def test_a_file_of_numbers_gives_its_names_too(tmp_path):
    (tmp_path / "t.csv").write_text("weight,age,labels\n1,5,cat\n2,4,cat\n8,5,dog\n9,4,dog\n")
    data = read_dataset(tmp_path / "t.csv")
    trained = make_pipeline(FeatureEncoder(), InferenceClassifier(data.graph)).fit(data.X, data.Y)
    trained.schema_ = data.schema
    save(trained, tmp_path / "m")
    model = load(tmp_path / "m")
    for X in {"age": 1, "weight": 9}, pd.DataFrame({"age": [1], "weight": [9]}), pd.DataFrame([[9, 1]]), [[9, 1]]:
        assert model.predict_labels(X) == [["dog"]]
    assert model.top_features("dog", 1)[0][0] == "weight"


def test_words_name_their_column_only_if_there_are_several(tmp_path):
    X = pd.DataFrame({"title": ["a leash", "a pan"], "text": ["my puppy", "my stove"]})
    for columns, expected in (["title"], {"leash"}), (["title", "text"], {"title=leash", "text=puppy"}):
        save(make_pipeline(FeatureEncoder(), InferenceClassifier()).fit(X[columns], ["dogs", "home"]), tmp_path / "m")
        assert {name for name, _ in load(tmp_path / "m").top_features("dogs", len(columns))} == expected


def test_a_bare_classifier_still_checks_the_order():
    X = pd.DataFrame({"a": [0.0, 1.0], "b": [1.0, 0.0]})
    with pytest.raises(InputError, match="same order"):
        InferenceClassifier().fit(X, ["x", "y"]).predict_labels(X[["b", "a"]])


def test_a_row_that_is_no_dict_among_dicts_is_named():
    with pytest.raises(InputError, match="Row 1 of X is None"):
        load(FIXTURES / "text.model").predict([{"review": "a"}, None])
