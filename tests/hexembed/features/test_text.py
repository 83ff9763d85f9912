import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from hexembed import CRFClassifier, FeatureEncoder, HexClassifier, InputError, LabelGraph, load, read_dataset, save
from hexmodel.arrays import dense

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

NOTES = pd.DataFrame({"note": ["not good at all", "very good", "not very dry", "not good"]})
TREES = LabelGraph(["oak", "elm"], excludes=[("oak", "elm")])


@pytest.mark.parametrize(("ngram_range", "min_df"), [((1, 2), 1), ((1, 3), 2), ((2, 2), 1)])
def test_settings_mean_what_they_do_in_scikit_learn(ngram_range, min_df):
    encoded = FeatureEncoder(ngram_range=ngram_range, min_df=min_df).fit_transform(NOTES)
    peer = TfidfVectorizer(ngram_range=ngram_range, min_df=min_df, sublinear_tf=True)
    assert_allclose(dense(encoded), peer.fit_transform(NOTES["note"]).toarray())


@pytest.mark.parametrize("settings", [{"ngram_range": 2}, {"ngram_range": (2, 1)}, {"min_df": 0}, {"min_df": 9}])
def test_wrong_settings(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        FeatureEncoder(**settings).fit(NOTES)


def test_settings_are_saved(tmp_path):
    model = make_pipeline(FeatureEncoder(ngram_range=(1, 2), min_df=2), HexClassifier(TREES))
    save(model.fit(NOTES, ["oak", "elm", "elm", "oak"]), tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded[0].get_params() == model[0].get_params()
    assert_allclose(loaded.decision_function(NOTES), model.decision_function(NOTES))


@pytest.mark.parametrize(
    ("oak", "elm", "new"),
    [
        ("这棵橡树很高大", "那边的榆树生病了", ["我喜欢橡树", "榆树生病"]),
        ("どんぐりが落ちています", "並木が枯れてしまった", ["どんぐりを拾う", "並木は枯れた"]),
        ("ต้นโอ๊กสูงมาก", "ใบไม้ร่วงหมดแล้ว", ["โอ๊กสูง", "ใบไม้ร่วง"]),
    ],
    ids=["Chinese", "Japanese", "Thai"],
)
def test_scripts_with_no_spaces(oak, elm, new):
    model = make_pipeline(FeatureEncoder(), HexClassifier(TREES, regularization=0.01))
    model.fit(pd.DataFrame({"note": [oak, elm]}), ["oak", "elm"])
    oak_scores, elm_scores = model.decision_function(pd.DataFrame({"note": new})).T
    assert (oak_scores > elm_scores).tolist() == [True, False]


def test_single_words_are_text_if_named_so(write):
    data = read_dataset(write("query,label\nAcorn,oak\nacorn,oak\nsamara,elm\n"), text="query")
    encoder = FeatureEncoder().fit(data.X.iloc[[0, 1, 2]])
    assert encoder.get_feature_names_out().tolist() == ["query=acorn", "query=samara"]
    assert dense(encoder.transform([{"query": "a big ACORN"}])).tolist() == [[1, 0]]


@pytest.mark.parametrize("other", ["CLAY", "clay.", "ｃｌａｙ"])
def test_categories_that_look_alike(write, other):
    train = read_dataset(write("soil,label\nclay,oak\nsand,elm\n"))
    with pytest.warns(UserWarning, match="line 2: .* is read as a new category. If it is 'clay'"):
        read_dataset(write(f"soil\n{other}\n"), like=train)
    with pytest.warns(UserWarning, match="in column 'soil' are two categories") as caught:
        FeatureEncoder().fit(pd.DataFrame({"soil": ["clay", other, "sand"]}))
    assert caught[0].filename == __file__


def test_rows_that_encode_to_nothing():
    encoder = FeatureEncoder().fit(NOTES)
    encoder.transform([{"note": "good"}, {"note": None}])
    with pytest.warns(UserWarning, match="No word or category is known in 1 row of 2, such as 'sehr gut'"):
        encoder.transform([{"note": "good"}, {"note": "sehr gut"}])


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, pd.DataFrame])
def test_features_too_small_to_learn_from(container):
    X = np.tile(np.eye(2), (4, 1))
    y = ["oak", "elm"] * 4
    with pytest.warns(UserWarning, match="same answer, and no feature is larger than 0.0001"):
        HexClassifier(TREES).fit(container(X * 1e-4), y)
    assert CRFClassifier(TREES, regularization=1e-7).fit(container(X * 0.01), y).score(X * 0.01, y) == 1


def test_the_size_of_features_is_judged_in_any_sparse_format():
    X = sparse.lil_array(np.tile(np.eye(2), (8, 1)))
    assert HexClassifier(TREES, estimator=LinearSVC()).fit(X, ["oak", "elm"] * 8).predict_labels(X)[0] == ["oak"]
