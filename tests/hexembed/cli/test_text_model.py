import sys

import pytest

from tests.text_models import MINILM, write_tiny

FIT = "fit notes.csv --text note --labels label --exactly-one -o my.model"


@pytest.fixture(autouse=True)
def notes(folder):
    rows = ["my dog barks,pets", "a puppy on its lead,pets", "boil the pasta,food", "bake a cake,food"]
    (folder / "notes.csv").write_text("\n".join(["note,label", *rows]))
    (folder / "new.csv").write_text("note,label\nterriers love walks,pets\nroast potatoes with garlic,food\n")


@pytest.mark.text
@pytest.mark.parametrize(
    "method", ["--regularization 0.1", "--wrap svm", "--method crf", "--method inference", "--method neural"]
)
def test_every_method_takes_a_text_model(run, monkeypatch, method):
    monkeypatch.setattr("hexembed.estimators.neural.search._MOST_EPOCHS", 30)
    run(f"{FIT} {method} --text-model {MINILM}")
    predicted = run("predict my.model new.csv")
    assert predicted.stdout.split() == ["row,predicted", "1,pets", "2,food"]
    assert not predicted.stderr


@pytest.mark.text
def test_other_weights_are_bad_input_and_the_proof_needs_none(run, folder):
    run(f"{FIT} --text-prompt 'query: ' --text-model", write_tiny(folder / "text"))
    write_tiny(folder / "other", seed=1).replace((folder / "text").rename(folder / "old").with_name("text"))
    assert "differ" in run("predict my.model new.csv", code=2).stderr
    run("verify my.model")


def test_the_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    assert "hexembed[text]" in run(f"{FIT} --text-model {MINILM}", code=2).stderr


def test_a_prompt_needs_a_model(run):
    assert "Add --text-model" in run(f"{FIT} --text-prompt query", code=2).stderr
