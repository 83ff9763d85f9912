import json
import os
import pickle
import shutil
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from hexembed import (
    CRFClassifier,
    FeatureEncoder,
    HexClassifier,
    InferenceClassifier,
    InputError,
    LabelGraph,
    load,
    save,
)
from hexembed.features import embedding, text_model
from hexembed.features.embedding import FOLDER_VARIABLE
from hexembed.features.encoder import encoding_of
from hexembed.saving.codec import encode
from hexmodel.arrays import dense
from tests.fixtures.encoders import saved_and_loaded
from tests.text_models import MINILM, WIDTH, write_tiny

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
needs_extra = pytest.mark.text

NOTES = pd.DataFrame({"note": ["my dog barks", "a puppy on its lead", "boil the pasta", "bake a cake"]})
Y = ["pets", "pets", "food", "food"]
GRAPH = LabelGraph(["pets", "food"], excludes=[("pets", "food")])
#: No word of these is in `NOTES`.
NEW = pd.DataFrame({"note": ["terriers love walks", "roast potatoes with garlic"]})


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_tiny(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def saved(tiny, tmp_path):
    """A model that was trained on tmp_path/text, saved in both ways, with its scores of `NEW`."""
    shutil.copytree(tiny, tmp_path / "text")
    model = make_pipeline(FeatureEncoder(text_model=tmp_path / "text"), CRFClassifier(GRAPH)).fit(NOTES, Y)
    save(model, tmp_path / "model")
    joblib.dump(model, tmp_path / "pickle")
    return model.decision_function(NEW)


@pytest.fixture(params=["load", "joblib"])
def reopen(request, saved, tmp_path):
    return lambda: load(tmp_path / "model") if request.param == "load" else joblib.load(tmp_path / "pickle")


@pytest.fixture
def offline(monkeypatch):
    """Forget the open models, and keep the hub's client from the network."""
    return lambda: (
        text_model._opened.cache_clear(),
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", 1),
    )


def embedded(encoder, X):
    return normalize(dense(encoder.transform(X))[:, -WIDTH:])


@needs_extra
@pytest.mark.parametrize(
    "classifier",
    [
        HexClassifier(GRAPH, regularization=0.1),
        HexClassifier(GRAPH, estimator=LinearSVC()),
        CRFClassifier(GRAPH.with_exactly_one(GRAPH.encode(Y))),
        InferenceClassifier(GRAPH),
    ],
    ids=["balls", "wrapped", "crf", "inference"],
)
def test_every_method_understands_words_that_training_lacked(classifier, tmp_path):
    model = make_pipeline(FeatureEncoder(text_model=MINILM), clone(classifier)).fit(NOTES, Y)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.predict_labels(NEW) == [["pets"], ["food"]]
    assert_array_equal(loaded.predict_proba(NEW), model.predict_proba(NEW))
    assert loaded[0].get_params() == model[0].get_params()
    assert {word for word, _ in loaded.top_features("food", 999)} >= {"pasta", "cake"}
    assert not any("embedding" in word for word, _ in loaded.top_features("food", 999, row=NOTES[3:]))


@needs_extra
def test_the_embedding_is_the_models_own_about_the_training_mean():
    from sentence_transformers import SentenceTransformer

    vectors = SentenceTransformer(MINILM).encode(NOTES["note"].tolist()).astype(float)
    centered = vectors - vectors.mean(axis=0)
    words = dense(FeatureEncoder().fit_transform(NOTES))
    expected = np.hstack([words, centered / np.linalg.norm(centered, axis=1, keepdims=True)]) / np.sqrt(2)
    encoder = FeatureEncoder(text_model=MINILM)
    assert_allclose(dense(encoder.fit_transform(NOTES)), expected, atol=1e-6)
    assert encoder.get_feature_names_out()[[0, -1]].tolist() == ["note=a", "embedding[383]"]


@needs_extra
def test_a_model_from_the_hub_is_pinned_and_needs_no_network_again(offline, tmp_path, monkeypatch):
    encoder = FeatureEncoder(text_model=MINILM).fit(NOTES)
    expected = encoder.transform(NEW)
    assert len(encoding_of(encoder).embedding.revision) == 40
    offline()
    assert_allclose(saved_and_loaded(encoder).transform(NEW), expected, atol=1e-6)

    text_model.open_model(MINILM)._network.save(str(tmp_path / "copy"), create_model_card=False)
    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", str(tmp_path / "empty cache"))
    offline()
    with pytest.raises(InputError, match=f"Check its name and the network.*{FOLDER_VARIABLE}"):
        saved_and_loaded(encoder).transform(NEW)
    with pytest.raises(InputError, match="Check its name and the network"):
        clone(encoder).fit(NOTES)
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "copy"))
    assert_allclose(saved_and_loaded(encoder).transform(NEW), expected, atol=1e-6)


@needs_extra
def test_a_moved_folder_is_pointed_to(saved, reopen, tmp_path, monkeypatch):
    assert (tmp_path / "pickle").stat().st_size < 10_000  # It does not hold the text model.
    (tmp_path / "text").rename(tmp_path / "moved")
    with pytest.raises(InputError, match=f"There is no folder .*text.*{FOLDER_VARIABLE}"):
        reopen().predict(NEW)
    model = reopen()
    model[0].set_params(text_model=tmp_path / "moved")
    save(model, tmp_path / "again")
    assert_allclose(load(tmp_path / "again").decision_function(NEW), saved, atol=1e-6)
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "moved"))
    assert_allclose(reopen().decision_function(NEW), saved, atol=1e-6)


@needs_extra
def test_a_relative_folder_is_found_from_elsewhere_and_moves_with_its_project(tiny, tmp_path, monkeypatch):
    shutil.copytree(tiny, tmp_path / "project" / "text")
    monkeypatch.chdir(tmp_path / "project")
    encoder = FeatureEncoder(text_model="text").fit(NOTES)
    monkeypatch.chdir(tmp_path)
    assert_allclose(pickle.loads(pickle.dumps(encoder)).transform(NEW), encoder.transform(NEW), atol=1e-6)
    monkeypatch.chdir((tmp_path / "project").rename(tmp_path / "deployed"))
    assert_allclose(pickle.loads(pickle.dumps(encoder)).transform(NEW), encoder.transform(NEW), atol=1e-6)


@needs_extra
@pytest.mark.parametrize(
    ("change", "message"),
    [({"seed": 1}, "weights in .* differ"), ({"pooling": "cls"}, "same weights"), ({"max_tokens": 63}, "same weights")],
)
def test_another_model_is_refused(saved, reopen, tiny, tmp_path, monkeypatch, change, message):
    shutil.rmtree(tmp_path / "text")
    write_tiny(tmp_path / "text", **change)
    with pytest.raises(InputError, match=message):
        reopen().predict(NEW)
    monkeypatch.setenv(FOLDER_VARIABLE, str(tiny))
    assert_allclose(reopen().decision_function(NEW), saved, atol=1e-6)


@needs_extra
def test_a_change_of_one_bit_is_refused(reopen, tmp_path):
    from safetensors.numpy import load_file, save_file

    weights = {name: values.copy() for name, values in load_file(tmp_path / "text" / "model.safetensors").items()}
    weights["embeddings.word_embeddings.weight"].view(np.int32)[-1, -1] ^= 1
    save_file(weights, tmp_path / "text" / "model.safetensors", metadata={"format": "pt"})
    with pytest.raises(InputError, match=r"weights in .* differ"):
        reopen().predict(NEW)


@needs_extra
@pytest.mark.parametrize("file", ["modules.json", "config.json"])
def test_code_that_comes_with_a_model_is_not_run(tiny, tmp_path, file):
    folder = shutil.copytree(tiny, tmp_path / "text")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    record = json.loads((folder / file).read_text())
    if file == "modules.json":
        record[0]["type"] = "own.Module"
    else:
        record |= {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / file).write_text(json.dumps(record))
    with pytest.raises(InputError, match="code of its own is never run"):
        FeatureEncoder(text_model=folder).fit(NOTES)
    assert not (tmp_path / "ran").exists()


def edit(file, change):
    record = json.loads(file.read_text()) if file.exists() else {}
    file.write_text(json.dumps(record | change))


def write_layered(tiny, folder):
    """Save the tiny model behind a router, with a dense layer. Return the folders of its transformer and that layer."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Router

    router = Router({"any": [*SentenceTransformer(str(tiny)), Dense(WIDTH, WIDTH)]}, default_route="any")
    SentenceTransformer(modules=[router]).save(str(folder), create_model_card=False)
    return folder / "any_0_Transformer", folder / "any_2_Dense"


def never(*args, **kwargs):
    pytest.fail(f"It was called with {args}.")


@pytest.fixture
def unbuilt(monkeypatch):
    """From the call on, fail if a model is built."""
    return lambda: monkeypatch.setattr("sentence_transformers.SentenceTransformer", never)


@needs_extra
@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize(
    ("file", "change", "culprit"),
    [
        ("sentence_bert_config.json", {"model_kwargs": {"allow_all_kernels": True}}, "allow_all_kernels"),
        ("sentence_bert_config.json", {"model_args": {"kernel_config": {}}}, "kernel_config"),
        ("sentence_bert_config.json", {"config_kwargs": {"_configuration_file": "other.json"}}, "_configuration_file"),
        ("sentence_bert_config.json", {"tokenizer_name_or_path": "./other"}, "tokenizer_name_or_path"),
        ("sentence_bert_config.json", {"modality_config": {"text": {"method": "save_pretrained"}}}, "save_pretrained"),
        ("sentence_xlnet_config.json", {"model_args": {"gguf_file": "other"}}, "gguf_file"),
        ("config.json", {"text_config": {"quantization_config": {"quant_method": "eetq"}}}, "quantization_config"),
        ("config.json", {"configuration_files": ["config.1.json"]}, "configuration_files"),
        ("adapter_config.json", {"base_model_name_or_path": "./other"}, "adapter"),
    ],
)
def test_settings_that_bring_in_code_are_refused_unbuilt(tiny, tmp_path, unbuilt, is_nested, file, change, culprit):
    folder = write_layered(tiny, tmp_path)[0] if is_nested else shutil.copytree(tiny, tmp_path, dirs_exist_ok=True)
    if "xlnet" in file:
        (folder / "sentence_bert_config.json").unlink()
    edit(folder / file, change)
    unbuilt()
    with pytest.raises(InputError, match=f"asks for [^.]*{culprit}"):
        FeatureEncoder(text_model=tmp_path).fit(NOTES)


@needs_extra
def test_an_activation_must_be_a_layer(tiny, tmp_path, unbuilt):
    _, layer = write_layered(tiny, tmp_path)
    assert embedded(FeatureEncoder(text_model=tmp_path).fit(NOTES), NEW).any()
    edit(layer / "config.json", {"activation_function": "torch.get_num_threads"})
    unbuilt()
    with pytest.raises(InputError, match=r"asks for the activation 'torch\.get_num_threads'"):
        FeatureEncoder(text_model=tmp_path).fit(NOTES)


@needs_extra
def test_the_model_that_a_saved_file_names_is_checked_too(reopen, tmp_path, unbuilt):
    edit(tmp_path / "text" / "sentence_bert_config.json", {"model_kwargs": {"allow_all_kernels": True}})
    unbuilt()
    with pytest.raises(InputError, match="asks for the option 'allow_all_kernels'"):
        reopen().predict(NEW)


@needs_extra
@pytest.mark.parametrize("file", ["sentence_bert_config.json", "config.json"])
def test_no_kernel_that_a_model_names_is_asked_for(saved, reopen, tmp_path, monkeypatch, offline, file):
    offline()
    monkeypatch.setattr("transformers.integrations.hub_kernels.get_kernel", never)
    kernel = {"attn_implementation": "nobody/attention"}
    edit(tmp_path / "text" / file, kernel if file == "config.json" else {"model_kwargs": kernel})
    assert_allclose(reopen().decision_function(NEW), saved, atol=1e-6)


@needs_extra
def test_a_model_cannot_have_its_weights_unpickled(tiny, tmp_path):
    import torch
    from safetensors.torch import load_file

    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    folder = shutil.copytree(tiny, tmp_path / "text")
    torch.save(load_file(tiny / "model.safetensors") | {"marker": Marker()}, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    edit(folder / "config.json", {"dtype": None})  # which is then looked up in the weights
    edit(folder / "sentence_bert_config.json", {"model_kwargs": {"weights_only": False}})
    with pytest.raises(InputError, match="cannot be opened"):
        FeatureEncoder(text_model=folder).fit(NOTES)
    assert not (tmp_path / "ran").exists()


@needs_extra
@pytest.mark.parametrize("kind", ["static", "words"])
def test_a_model_with_no_transformer(tiny, tmp_path, kind):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, StaticEmbedding, WordEmbeddings
    from sentence_transformers.sentence_transformer.modules.tokenizer import WhitespaceTokenizer

    vectors = np.random.default_rng(0).normal(size=(57, WIDTH)).astype(np.float32)
    if kind == "static":
        modules = [StaticEmbedding(SentenceTransformer(str(tiny)).tokenizer, vectors)]
    else:
        words = WhitespaceTokenizer(["padding", "dog", "puppy", "pasta", "cake"])
        modules = [WordEmbeddings(words, vectors[:5]), Pooling(WIDTH)]
    SentenceTransformer(modules=modules).save(str(tmp_path), create_model_card=False)
    assert len(np.unique(embedded(FeatureEncoder(text_model=tmp_path).fit(NOTES), NOTES), axis=0)) == 4


@needs_extra
@pytest.mark.parametrize(
    ("kind", "message"), [("bag of words", "the module '.*BoW'"), ("unpooled", "cannot be opened")]
)
def test_a_model_that_embeds_no_text_from_tokens_is_refused(tiny, tmp_path, kind, message):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import BoW

    first = BoW(["dog", "cake"]) if kind == "bag of words" else SentenceTransformer(str(tiny))[0]
    SentenceTransformer(modules=[first]).save(str(tmp_path), create_model_card=False)
    with pytest.raises(InputError, match=message):
        FeatureEncoder(text_model=tmp_path).fit(NOTES)


@needs_extra
@pytest.mark.parametrize("group", [None, "some.group"])
def test_the_users_switches_of_progress_bars_stay(tiny, group):
    from huggingface_hub import utils as hub
    from transformers.utils import logging

    logging.enable_progress_bar()
    hub.disable_progress_bars(group)
    try:
        FeatureEncoder(text_model=tiny, verbose=False).fit(NOTES)
        assert hub.are_progress_bars_disabled(group)
        assert hub.are_progress_bars_disabled() == (group is None)
        assert logging.is_progress_bar_enabled()
    finally:
        hub.enable_progress_bars()


@needs_extra
def test_a_folder_that_holds_no_model(tmp_path):
    with pytest.raises(InputError, match="was saved in this folder"):
        FeatureEncoder(text_model=tmp_path).fit(NOTES)


@needs_extra
def test_prompts(tiny, tmp_path):
    declared = write_tiny(tmp_path, prompts={"query": "ask ", "Classification": "sort "})
    for encoder, prompt in [
        (FeatureEncoder(text_model=declared), "sort "),
        (FeatureEncoder(text_model=declared, text_prompt=""), ""),
        (FeatureEncoder(text_model=tiny, text_prompt="say "), "say "),
    ]:
        by_hand = FeatureEncoder(text_model=tiny).fit(prompt + NOTES)
        restored = saved_and_loaded(encoder.fit(NOTES))
        assert_allclose(embedded(restored, NEW), embedded(by_hand, prompt + NEW), atol=1e-5)


@needs_extra
@settings(max_examples=15)
@given(st.lists(st.none() | st.text(st.characters(), max_size=20) | st.just("cut \ud83d"), min_size=1, max_size=5))
def test_any_text_is_encoded_alike_alone_and_among_others(tiny, cells):
    encoder = FeatureEncoder(text_model=tiny).fit(NOTES)
    together = embedded(encoder, [{"note": cell} for cell in cells])
    vars(encoding_of(encoder).embedding)["_model"]._remembered.clear()
    assert_allclose(np.vstack([embedded(encoder, [{"note": cell}]) for cell in cells]), together, atol=1e-4)
    assert together.any(axis=1).tolist() == [bool(cell and cell.strip()) for cell in cells]


@needs_extra
def test_only_text_is_embedded_and_a_long_column_cuts_off_no_other(tiny):
    rows = pd.DataFrame({"body": ["so long " * 99] * 4, "kind": list("abab"), "size": [1, 2, 3, 4], **NOTES})
    with pytest.warns(UserWarning, match="reads 64 tokens of a row, and about 100% of the rows are longer"):
        encoder = FeatureEncoder(text_model=tiny).fit(rows)
    assert len(np.unique(embedded(encoder, rows).round(3), axis=0)) == 4
    assert_allclose(embedded(encoder, rows.assign(kind="b", size=0)), embedded(encoder, rows), atol=1e-12)


def test_the_strongest_directions_are_damped_to_the_next():
    vectors = np.random.default_rng(0).normal(size=(100, 12)) * [9, 5, 2, *[1] * 9]
    D = embedding._damping(vectors, 100)
    before, after = (np.linalg.eigvalsh(np.cov(rows.T)) for rows in (vectors, vectors - vectors @ D.T @ D))
    assert_allclose(after, np.minimum(before, before[-3]))


@needs_extra
def test_the_damping_is_saved(tiny):
    rows = pd.DataFrame({"note": [f"{'a' * k} {'b' * (k % 7)}c" for k in range(1, 30)]})
    encoder = FeatureEncoder(text_model=tiny)
    encoded = dense(encoder.fit_transform(rows))
    assert len(encoding_of(encoder).embedding.damping) == 1
    assert_allclose(dense(saved_and_loaded(encoder).transform(rows)), encoded, atol=1e-5)


@needs_extra
def test_one_text_in_every_row_embeds_to_nothing(tiny):
    same = pd.DataFrame({"note": ["the same"] * 3})
    assert not embedded(FeatureEncoder(text_model=tiny).fit(same), same).any()


@needs_extra
def test_each_text_is_embedded_once_in_bounded_memory(tiny, monkeypatch):
    text_model._opened.cache_clear()
    monkeypatch.setattr(text_model, "_MEMORY", 2 * 4 * WIDTH)
    run, texts = text_model.TextModel._run, []
    monkeypatch.setattr(text_model.TextModel, "_run", lambda self, new, p: texts.extend(new) or run(self, new, p))
    FeatureEncoder(text_model=tiny).fit_transform(pd.concat([NOTES, NOTES]))
    assert [texts.count(note) for note in NOTES["note"]] == [1, 1, 1, 1]
    assert len(text_model.open_model(str(tiny))._remembered) == 2


@needs_extra
@pytest.mark.parametrize("verbose", [None, False, True])
def test_progress_stays_out_of_logs(tiny, capsys, monkeypatch, verbose):
    text_model._opened.cache_clear()
    monkeypatch.setattr(text_model, "_PATIENCE", 0)
    capsys.readouterr()
    FeatureEncoder(text_model=tiny, verbose=verbose).fit(NOTES)
    shown = capsys.readouterr().err
    assert "Embedding" in shown if verbose else not shown


@needs_extra
@pytest.mark.parametrize(
    "damage", [{"columns": [1]}, {"mean": [0.0]}, {"damping": [[1.0]]}, {"name": ""}, {"prompt": 1}]
)
def test_a_damaged_record(tiny, damage):
    encoder = FeatureEncoder(text_model=tiny).fit(NOTES)
    with pytest.raises(InputError, match=f"damaged: {next(iter(damage))!r}"):
        saved_and_loaded(encoder, lambda saved: saved["encoding"]["embedding"].update(encode(damage)))


@needs_extra
def test_a_model_opens_without_the_extra_and_asks_for_it_to_predict(reopen, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    model = reopen()
    with pytest.raises(ImportError, match=r"hexembed\[text\]"):
        model.predict(NEW)


def test_a_fit_without_the_extra_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ImportError, match=r"hexembed\[text\]"):
        FeatureEncoder(text_model=MINILM).fit(NOTES)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.eye(2), {"text_model": MINILM}, "needs a column of text"),
        (pd.DataFrame({"kind": ["oak", "elm"]}), {"text_model": MINILM}, "needs a column of text"),
        (NOTES, {"text_model": ""}, "name on the hub, or its folder"),
        (NOTES, {"text_model": 3}, "name on the hub, or its folder"),
        (NOTES, {"text_model": "./no/such"}, "is not a folder"),
        (NOTES, {"text_model": __file__}, "is not a folder"),
        (NOTES, {"text_prompt": "query: "}, "is for a text model"),
        (NOTES, {"text_model": MINILM, "text_prompt": 1}, "must be a string"),
    ],
)
def test_wrong_settings_are_refused_before_any_model_is_opened(X, options, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(InputError, match=message):
        FeatureEncoder(**options).fit(X)


def test_an_encoder_from_before_text_models():
    encoder = FeatureEncoder().fit(NOTES)
    old = pickle.loads(pickle.dumps(encoder))
    del old.text_model, old.text_prompt, old.verbose, vars(encoding_of(old))["embedding"]
    old = pickle.loads(pickle.dumps(old))
    assert_array_equal(dense(old.transform(NOTES)), dense(encoder.transform(NOTES)))
    assert old.get_params() == encoder.get_params()


def test_a_subclass_has_its_own_transform_called():
    class Doubled(FeatureEncoder):
        def transform(self, X):
            return 2 * super().transform(X)

    assert_array_equal(dense(Doubled().fit_transform(NOTES)), 2 * dense(FeatureEncoder().fit_transform(NOTES)))
