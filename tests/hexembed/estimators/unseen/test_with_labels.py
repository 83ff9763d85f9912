"""Label features in the classifier, and labels that training never saw."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import average_precision_score
from sklearn.svm import LinearSVC

from benchmarks.unseen_labels import FAMILIES, MEASURES, draw_task, measure
from hexembed import HexClassifier, InputError, LabelGraph, Margins, TangentConstraints, load, save, verify

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

PSI = pd.DataFrame(
    [[1, 0, 0], [0, 1, 0], [1, 0, -1], [1, 0, 1], [0, 1, -1], [0, 1, 1], [1, 0, 0], [0.5, 0.5, 0]],
    index=["cat", "dog", "kitten", "lion", "puppy", "wolf", "lynx", "mammal"],
    columns=["feline", "canine", "size"],
    dtype=float,
)
LEAVES = ["kitten", "lion", "puppy", "wolf"]
GRAPH = LabelGraph(
    PSI.index[:6],
    implies=[("kitten", "cat"), ("lion", "cat"), ("puppy", "dog"), ("wolf", "dog")],
    excludes=[("cat", "dog"), ("kitten", "lion"), ("puppy", "wolf")],
)


def larger(*labels, implies=(), excludes=(), clauses=()):
    """The new labels come first, so that every old column moves."""
    rules = {"implies": [*GRAPH.implies, *implies], "excludes": [*GRAPH.excludes, *excludes], "clauses": clauses}
    return LabelGraph([*labels, *GRAPH.labels], **rules)


def rows(names, seed=0):
    y = np.repeat(names, 20)
    return PSI.loc[y].to_numpy() + 0.05 * np.random.default_rng(seed).normal(size=(len(y), 3)), y


#: A lynx lies halfway between a kitten and a lion, whose balls leave it no room if they are its rivals.
LYNX = {"implies": [("lynx", "cat")], "excludes": [("kitten", "lynx", "lion")]}
WITH_LYNX = larger("lynx", implies=LYNX["implies"])
X, y = rows(LEAVES)
X_NEW, Y_NEW = rows([*LEAVES, "lynx"], seed=1)
ANYWHERE = np.vstack([X_NEW, np.random.default_rng(0).uniform(-1.5, 1.5, size=(2000, 3))])


def fit(**settings):
    return HexClassifier(GRAPH, **{"label_features": PSI, "regularization": 0.1} | settings).fit(X, y)


@pytest.fixture(scope="module")
def trained():
    return fit()


def test_the_centres_are_linear_in_the_features_and_the_model_is_right(trained):
    assert_allclose(trained.model_.centers, PSI[:6].to_numpy() @ trained.model_.V, atol=1e-12)
    assert trained.score(X, y) == 1


@pytest.mark.parametrize(
    "given",
    [PSI[:6].to_numpy(), sparse.csr_array(PSI[:6].to_numpy()), PSI[::-1], dict(PSI.T.items())],
    ids=["array", "sparse", "shuffled", "dict"],
)
def test_every_form_gives_the_same_fit(trained, given):
    assert_allclose(clone(trained).set_params(label_features=given).fit(X, y).model_.gamma, trained.model_.gamma)


def test_classes_with_no_graph_are_matched_by_name_and_saved(tmp_path):
    clf = HexClassifier(label_features=PSI).fit(X, y)
    assert_allclose(clf.model_.centers, PSI.loc[clf.classes_].to_numpy() @ clf.model_.V, atol=1e-12)
    save(clf, tmp_path / "model")
    assert load(tmp_path / "model").fit(X, y).score(X, y) == 1
    with pytest.raises(InputError, match="no graph"):
        clf.with_labels(WITH_LYNX, PSI)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"estimator": LinearSVC()}, "cannot be used with estimator"),
        ({"label_features": PSI.to_numpy()}, r"6 rows, one for each label.*\(8, 3\)"),
        ({"label_features": PSI[[]]}, "at least one column"),
        ({"label_features": PSI.rename({"wolf": "wolves"})}, r"no row for the label 'wolf' \(did you mean 'wolves'"),
        ({"label_features": PSI.reset_index(drop=True)}, "set_index"),
        ({"label_features": PSI.rename({"lynx": "lion"})}, "several rows for 'lion'"),
        ({"label_features": PSI.rename(columns={"size": "canine"})}, "several columns named 'canine'"),
        ({"label_features": PSI.replace(-1, np.nan)}, "of 'kitten' are not all finite"),
        ({"label_features": PSI.assign(size="big")}, "real numbers"),
        ({"label_features": "size"}, "real numbers"),
    ],
)
def test_bad_label_features_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        fit(**settings)


@pytest.mark.parametrize(
    "settings",
    [{}, {"regularization": "auto"}, {"constraints": TangentConstraints(margin=0.25)}, {"loss": "logistic"}],
    ids=str,
)
def test_an_unseen_leaf_is_proved_and_predicted_and_the_others_are_as_before(settings):
    before = fit(**settings)
    after = before.with_labels(WITH_LYNX, PSI)
    assert verify(after.model_, WITH_LYNX, margin=getattr(settings.get("constraints"), "margin", 0))
    assert verify(after.solution_.model, WITH_LYNX)
    assert_array_equal(after.predict(ANYWHERE)[:, 1:], before.predict(ANYWHERE))
    probabilities = after.predict_proba(ANYWHERE)
    assert_allclose(probabilities[:, 1:], before.predict_proba(ANYWHERE), atol=1e-9)
    assert_array_equal(probabilities > 0.5, after.predict(ANYWHERE))
    assert (probabilities[:, 0] <= probabilities[:, 1]).all()
    assert after.predict(X_NEW)[Y_NEW == "lynx", 0].all()
    assert average_precision_score(Y_NEW == "lynx", after.predict_proba(X_NEW)[:, 0]) > 0.95
    assert before.graph_ == before.graph == GRAPH


def test_a_leaf_between_its_rivals_warns_unless_they_make_room(trained):
    graph = larger("lynx", **LYNX)
    with pytest.warns(UserWarning, match="pushed the ball of 'lynx' off .* make_room=True"):
        after = trained.with_labels(graph, PSI)
    assert_array_equal(after.predict(ANYWHERE)[:, 1:], trained.predict(ANYWHERE))
    assert after.score(X_NEW, Y_NEW) == 0.8
    after = trained.with_labels(graph, PSI, make_room=True)
    assert after.score(X_NEW, Y_NEW) > 0.95
    assert verify(after.model_, graph)
    assert (after.predict(ANYWHERE)[:, 1:] <= trained.predict(ANYWHERE)).all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The rules have pushed")
@pytest.mark.parametrize("family", FAMILIES)
def test_held_out_leaves_are_found_by_their_own_features_and_not_by_others(family):
    figures = dict(zip(MEASURES, measure(draw_task(0, family, rows_per_leaf=15)), strict=True))
    assert min(figures["unseen F1"], figures["make_room"]) > figures["with a wrong ψ"] + 0.4
    assert figures["AU(PRC)"] > 0.8


@pytest.mark.parametrize(
    "given",
    [[[1, 0, 0]], {"lynx": [1, 0, 0]}, PSI.loc[["lynx"]].iloc[:, ::-1], PSI.loc[list(WITH_LYNX.labels)].to_numpy()],
    ids=["new rows", "dict", "reordered columns", "all rows"],
)
def test_every_form_gives_the_same_new_ball(trained, given):
    expected = trained.with_labels(WITH_LYNX, PSI).model_
    assert_array_equal(trained.with_labels(WITH_LYNX, given).model_.centers, expected.centers)


def test_a_new_parent_is_predicted_wherever_a_child_is(trained):
    after = trained.with_labels(larger("mammal", implies=[("cat", "mammal"), ("dog", "mammal")]), PSI)
    assert_array_equal(after.predict(ANYWHERE)[:, 1:], trained.predict(ANYWHERE))
    assert after.predict(X)[:, 0].all()
    assert_allclose(after.predict_proba(X)[:, 1:], trained.predict_proba(X), atol=0.05)
    assert after.label_frequencies_[0] == 0.5


def test_an_old_ball_that_must_shrink_is_named(trained):
    graph = LabelGraph([*GRAPH.labels, "lynx"], implies=[("cat", "lynx")], excludes=[("lynx", "lion")])
    with pytest.warns(UserWarning, match="trained ball shrank for 'cat'") as caught:
        after = trained.with_labels(graph, PSI)
    assert caught[0].filename == __file__
    assert verify(after.model_, graph)


def test_an_empty_ball_warns():
    with pytest.warns(UserWarning, match="ball is empty for 'lynx'"):
        after = fit(regularization=1e4).with_labels(WITH_LYNX, PSI)
    assert not after.predict(ANYWHERE)[:, 0].any()


def test_a_clause_may_name_the_new_label(trained):
    graph = larger("lynx", **LYNX, clauses=[(["cat"], ["kitten", "lynx", "lion"])])
    after = trained.with_labels(graph, PSI, make_room=True)
    assert not graph.violations(after.predict(ANYWHERE)).any()
    P = pd.DataFrame(after.predict_proba(ANYWHERE), columns=graph.labels)
    assert_allclose(P.kitten + P.lynx + P.lion, P.cat, atol=1e-9)
    assert after.score(X_NEW, Y_NEW) > 0.95


def test_an_unconstrained_model_takes_the_ball_as_it_was_wished():
    after = fit(constraints=None).with_labels(WITH_LYNX, PSI)
    assert_allclose(after.model_.centers[0], PSI.loc["lynx"] @ after.model_.V)


@pytest.mark.parametrize("clauses", [[], [(["cat"], ["kitten", "lynx", "lion"])]], ids=["pairs", "clause"])
def test_both_classifiers_are_saved_and_pickled_whole(trained, tmp_path, clauses):
    graph = larger("lynx", **LYNX, clauses=clauses)
    after = trained.with_labels(graph, PSI.loc[["lynx"]], make_room=True)
    save(trained, tmp_path / "before")
    save(after, tmp_path / "after")
    loaded = load(tmp_path / "after")
    for same in (
        loaded,
        load(tmp_path / "before").with_labels(graph, PSI, make_room=True),
        pickle.loads(pickle.dumps(after)),
    ):
        assert_array_equal(same.predict_proba(ANYWHERE), after.predict_proba(ANYWHERE))
        assert same.label_features.equals(PSI.loc[list(graph.labels)])
    assert clone(loaded).fit(X_NEW, Y_NEW).score(X_NEW, Y_NEW) == 1


def test_margins_follow_their_labels_and_a_new_one_takes_its_siblings(tmp_path):
    margin = Margins(true=[0.4, 0.3, 0.1, 0.3, 0, 0], false=0.125)
    before = fit(loss_margin=Margins(true=[1, 1, 1, 2, 1, 1], false=1), constraints=TangentConstraints(margin=margin))
    save(before.with_labels(WITH_LYNX, PSI), tmp_path / "model")
    after = load(tmp_path / "model")
    assert after.constraints.margin == Margins(true=[0.2, *margin.true], false=0.125)
    assert after.loss_margin.true == (1.5, 1, 1, 1, 2, 1, 1)
    assert verify(after.model_, WITH_LYNX, margin=after.constraints.margin)
    assert after.predict(X_NEW)[Y_NEW == "lynx", 0].all()
    assert clone(after).fit(X_NEW, Y_NEW).score(X_NEW, Y_NEW) > 0.95


def test_labels_can_be_added_again(trained):
    graph = larger("mammal", "lynx", implies=[("lynx", "cat"), ("cat", "mammal")])
    once = trained.with_labels(WITH_LYNX, PSI)
    assert_array_equal(once.with_labels(graph, PSI).predict(ANYWHERE)[:, 1:], once.predict(ANYWHERE))


@pytest.mark.parametrize(
    ("graph", "given", "message"),
    [
        ("lynx", PSI, "must be a LabelGraph"),
        (GRAPH, PSI, "no new label"),
        (LabelGraph(["lynx", *GRAPH.labels[1:]]), PSI, "lacks the trained label 'cat'"),
        (LabelGraph(WITH_LYNX.labels, implies=[("wolf", "cat")]), PSI, "'wolf' implies 'cat', which the trained"),
        (WITH_LYNX, PSI[:6], "no row for the label 'lynx'"),
        (WITH_LYNX, [1, 0, 0], "must have 1 row"),
        (WITH_LYNX, None, "must have 1 row"),
        (WITH_LYNX, [[1, 0]], "2 columns, and had 3"),
        (WITH_LYNX, PSI.rename(columns={"size": "mass"}), "lacks the column 'size'"),
        (WITH_LYNX, 2 * PSI, "of 'cat' are not those of training"),
    ],
)
def test_a_bad_extension_is_refused(trained, graph, given, message):
    with pytest.raises(InputError, match=message):
        trained.with_labels(graph, given)


def test_new_labels_need_a_fit_with_label_features():
    with pytest.raises(NotFittedError):
        HexClassifier(GRAPH, label_features=PSI).with_labels(WITH_LYNX, PSI)
    with pytest.raises(InputError, match="fitted with label_features"):
        fit(label_features=None).with_labels(WITH_LYNX, PSI)


def test_a_row_that_names_its_entries_is_matched_by_name(trained):
    expected = trained.with_labels(WITH_LYNX, PSI).model_.centers
    assert_allclose(trained.with_labels(WITH_LYNX, {"lynx": PSI.loc["lynx"][::-1]}).model_.centers, expected)
    with pytest.raises(InputError, match="'lynx' repeat a name"):
        trained.with_labels(WITH_LYNX, {"lynx": pd.Series([1, 0, 0], index=["size"] * 3)})
