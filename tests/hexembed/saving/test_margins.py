"""A classifier with margins for each label, from its fit to its file."""

from dataclasses import replace

import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.svm import LinearSVC

from hexembed import HexClassifier, InputError, Margins, PaperConstraints, TangentConstraints, load, load_animals, save
from hexembed.cli.model_summary import of_model
from hexembed.saving import prove
from hexembed.saving.container import read_container, write_container
from tests.problems import PETS

MARGINS = Margins(true=[0.5, 1, 3], false=0.25)
X = [[0.0], [0.5], [2.0], [2.5], [6.0], [7.0]] * 3
Y = ["siamese", "siamese", "cat", "cat", "dog", "dog"] * 3


@pytest.mark.parametrize(
    "settings",
    [
        {"constraints": TangentConstraints(margin=MARGINS)},
        {"constraints": PaperConstraints(margin=MARGINS), "loss": "hinge", "solver": "exact"},
        {"constraints": TangentConstraints(margin=MARGINS), "estimator": LinearSVC()},
    ],
)
def test_it_is_proved_at_its_margins_and_loads_whole(tmp_path, settings):
    clf = clone(HexClassifier(PETS, loss_margin=MARGINS, regularization=0.1, **settings)).fit(X, Y)
    save(clf, tmp_path / "m")
    loaded = load(tmp_path / "m")
    assert (loaded.loss_margin, loaded.constraints) == (MARGINS, settings["constraints"])
    assert_array_equal(loaded.predict_proba(X), clf.predict_proba(X))
    assert prove(loaded)
    facts, found = of_model(loaded)
    assert found["proof"]["margin"] == found["settings"]["loss_margin"] == {"true": [0.5, 1, 3], "false": 0.25}
    assert "loss at margins of 0.5 to 3 for true labels" in facts["Setting"]


@pytest.mark.parametrize(
    ("true", "message"), [([0.5, 99.0, 3.0], "not proved"), ([1.0], "damaged"), (-1.0, "damaged"), ({}, "damaged")]
)
def test_a_file_with_other_margins_is_refused(tmp_path, true, message):
    clf = HexClassifier(PETS, constraints=TangentConstraints(margin=MARGINS), regularization=0.1, tighten=0)
    save(clf.fit(X, Y), tmp_path / "m")
    _, record, arrays = read_container(tmp_path / "m")
    record["classifier"]["fitted"]["predictor"]["method"]["margin"] = {"class": "Margins", "true": true, "false": 0.25}
    write_container(tmp_path / "m", record, arrays)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "m")


def test_a_wider_margin_for_true_labels_predicts_more_of_them():
    data = load_animals(n_samples=96)
    wide = Margins(true=1.8, false=0.2)
    eager, wary = (
        HexClassifier(data.graph, loss_margin=margins, tighten=0).fit(data.X, data.Y).predict(data.X).sum()
        for margins in (wide, replace(wide, true=0.2, false=1.8))
    )
    assert wary < data.Y.sum() < eager
