"""Later files follow the training file, through a Dataset, a model or a saved schema."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.pipeline import Pipeline

from hexembed.data.dataset import read_dataset
from hexembed.data.schema import Schema
from hexembed.features import FeatureEncoder
from hexembed.io import limits
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph

ZOO = LabelGraph(
    ["pet", "cat", "dog", "pug", "fish"],
    implies=[("cat", "pet"), ("dog", "pet"), ("pug", "dog")],
    excludes=[("cat", "dog", "fish")],
)


@pytest.fixture
def train(write):
    return read_dataset(write("size,code,a,b\n1,k,pet,cat\n2,7a,pet,dog\n"), labels=["a", "b"])


def test_columns_go_by_name_and_keep_their_kind(write, train):
    test = read_dataset(write("B;extra;Code;A;size\ndog;z;7;pet;0,5\n"), like=train)
    assert test.X.to_dict("list") == {"size": [0.5], "code": ["7"]}
    assert list(test.X["code"].cat.categories) == ["7a", "k", "7"]
    assert (test.graph, test.Y.tolist()) == (train.graph, [[1, 0, 1]])


def test_a_file_for_prediction_needs_no_labels(write, train):
    assert np.isnan(read_dataset(write("size,code\n1,k\n"), like=train).Y).all()
    assert np.isnan(read_dataset(write("size,code,b\n1,k,junk\n"), like=train, labels=False).Y).all()


def test_a_single_column_of_text_may_hold_commas(write):
    train = read_dataset(write("text,label\ngood dog,a\n"))
    assert read_dataset(write("text\nyes, good\nno, bad\n"), like=train).X["text"].tolist() == [
        "yes, good",
        "no, bad",
    ]


@pytest.mark.parametrize(("text", "name"), [("size,a,b\n1,pet,cat\n", "code"), ("size,code,a\n1,k,pet\n", "b")])
def test_a_missing_column_is_named(write, train, text, name):
    with pytest.raises(InputError, match=f"no column '{name}'"):
        read_dataset(write(text), like=train)


def test_a_new_label_is_reported_and_its_ancestors_kept(write, train):
    with pytest.warns(UserWarning, match="line 2: The graph has no label 'pet > cow'"):
        assert read_dataset(write("size,code,a,b\n1,k,pet,cow\n"), like=train).Y.tolist() == [[1, 0, 0]]


def test_a_new_label_is_an_error_if_the_graph_was_given(write):
    train = read_dataset(write("x,label\n1,cat\n"), graph=ZOO)
    with pytest.raises(InputError, match="no label 'cow'"):
        read_dataset(write("x,label\n1,cow\n"), like=train)


def test_pruning_keeps_the_labels_in_use_and_their_rules(write):
    train = read_dataset(write("x,label\n1,cat\n2,dog\n"), graph=ZOO, prune=True)
    assert train.graph == LabelGraph(ZOO.labels[:3], implies=ZOO.implies[:2], excludes=[("cat", "dog")])
    assert read_dataset(write("x,label\n1,pug\n"), like=train, graph=ZOO).Y.tolist() == [[1, 0, 1]]


def test_too_many_entries_point_to_pruning(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 4)
    with pytest.raises(InputError, match="prune="):
        read_dataset(write("x,label\n1,cat\n"), graph=ZOO)


def test_models_with_and_without_a_schema(write, train):
    classifier = SimpleNamespace(graph_=train.graph, n_features_in_=2)
    with pytest.warns(UserWarning, match="line 1: Training recorded no column names.*'u' is taken as the first"):
        assert read_dataset(write("u,v\n3,4\n"), like=classifier).X.tolist() == [[3, 4]]
    with pytest.raises(InputError, match="3 feature columns, not the 2"):
        read_dataset(write("u,v,w\n3,4,5\n"), like=classifier)
    pipeline = Pipeline([("encode", FeatureEncoder().fit(train.X)), ("classify", classifier)])
    path = write("code,a,b,size\nk,pet,cat,3\n")
    assert read_dataset(path, like=pipeline).X.to_dict("list") == {"size": [3], "code": ["k"]}
    pipeline.schema_ = train.schema
    assert read_dataset(path, like=pipeline).Y.tolist() == [[1, 1, 0]]


def test_a_schema_survives_json(train):
    assert Schema.from_dict(json.loads(json.dumps(train.schema.to_dict()))) == train.schema


@pytest.mark.parametrize(
    "change",
    [
        {"width": True},
        {"width": 3},
        {"kinds": ["a", "b"]},
        {"categories": [[1], []]},
        {"index_base": 2},
        {"new": 1},
    ],
)
def test_a_damaged_schema_is_refused(train, change):
    with pytest.raises(InputError, match="record of the training file"):
        Schema.from_dict(train.schema.to_dict() | change)


@pytest.mark.parametrize(
    "options",
    [
        {"like": "train.csv"},
        {"labels": False},
        {"labels": [1]},
        {"separator": ""},
        {"label_names": {"a"}},
        {"graph": 3},
    ],
)
def test_bad_options(write, options):
    with pytest.raises(InputError):
        read_dataset(write("x,label\n1,a\n"), **options)


def test_a_pipeline_with_no_schema_keeps_the_kinds_that_its_encoder_saw(write):
    train = read_dataset(write("title,code,x,label\nwar and peace,01,1,a\nmoby dick,A,2,b\n1984,B,3,a\n"))
    encoder = FeatureEncoder().fit(train.X)
    pipeline = Pipeline([("encode", encoder), ("classify", SimpleNamespace(graph_=train.graph))])
    test = read_dataset(write("x,code,title,label\n1,01,007,b\n"), like=pipeline)
    assert test.X.to_dict("list") == {"title": ["007"], "code": ["01"], "x": [1]}
    assert (test.schema.kinds, test.schema.label_columns) == (train.schema.kinds, ("label",))


def test_a_model_with_no_schema_refuses_where_the_first_feature_is_in_doubt(write):
    model = SimpleNamespace(graph_=ZOO, n_features_in_=3)
    assert read_dataset(write("cat 0:1\n"), like=model).X.toarray().tolist() == [[1, 0, 0]]
    assert read_dataset(write("cat 3:1\n"), like=model).X.toarray().tolist() == [[0, 0, 1]]
    with pytest.raises(InputError, match=r"from 0 or from 1.*'# Column indices are one-based'"):
        read_dataset(write("cat 1:1\n"), like=model)
    declared = write("# Column indices are one-based\ncat 1:1\n")
    assert read_dataset(declared, like=model).X.toarray().tolist() == [[1, 0, 0]]


def test_a_category_in_another_case_is_pointed_out(write, train):
    with pytest.warns(UserWarning, match="line 3: 'K' in column 'code' is read as a new category. If it is 'k'"):
        read_dataset(write("size,code\n1,z\n1,K\n"), like=train)
