"""The case of the speed benchmark in which a service predicts for one row of text at a time."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.datasets import AMAZON, default_folder
from benchmarks.figures import Figure, ratio
from benchmarks.timing import best_times
from hexembed import ConvergenceWarning, CRFClassifier, FeatureEncoder, HexClassifier, LabelGraph, load, save

N_ASKED = 100
#: A row costs the same whether or not the gap was certified, so a fit need not wait for that.
SECONDS_TO_FIT = 10


def one_row() -> Iterator[Figure]:
    """100 new Amazon reviews, one a call, through a loaded pipeline; against TF-IDF and a flat LinearSVC"""
    reviews = pd.read_csv(default_folder() / "amazon_reviews" / AMAZON).fillna("")
    X = reviews[["Title", "Text"]]
    texts = (X["Title"] + " " + X["Text"]).tolist()
    levels = reviews[["Cat1", "Cat2", "Cat3"]][N_ASKED:]
    leaves = levels.agg(" > ".join, axis=1).tolist()
    tree = LabelGraph.from_paths(levels)
    Y = tree.close(tree.encode(leaves))

    words = TfidfVectorizer(sublinear_tf=True)
    times = best_times(partial(FeatureEncoder().fit_transform, X), partial(words.fit_transform, texts), repeats=3)
    yield ratio("FeatureEncoder.fit_transform / TfidfVectorizer's, all rows", *times, at_most=2)

    peer = make_pipeline(words, LinearSVC(random_state=0)).fit(texts[N_ASKED:], leaves)
    ask_peer = partial(_each, peer.predict, [[text] for text in texts[:N_ASKED]])
    dicts = X[:N_ASKED].to_dict("records")
    frames = [pd.DataFrame([row]) for row in dicts]
    exclusive, one_path = tree.with_sibling_exclusions(Y), tree.with_exactly_one(Y)
    balls = partial(HexClassifier, time_limit=SECONDS_TO_FIT)
    for name, classifier in {
        "balls": balls(exclusive),
        "balls, exactly one": balls(one_path),
        "wrapped SVM": HexClassifier(exclusive, estimator=LinearSVC(random_state=0)),
        "wrapped SVM, exactly one": HexClassifier(one_path, estimator=LinearSVC(random_state=0)),
        "CRF, exactly one": CRFClassifier(one_path),
    }.items():
        model = _loaded(classifier, X[N_ASKED:], Y)
        asks = (partial(_each, model.predict, rows) for rows in (dicts, frames))
        of_peer, of_dicts, of_frames = best_times(ask_peer, *asks, repeats=10)
        yield ratio(f"{name}: dicts / peer", of_dicts, of_peer, at_most=2)
        yield ratio(f"{name}: DataFrames / peer", of_frames, of_peer, at_most=2)


def _each(predict: Callable[[Any], Any], rows: list[Any]) -> None:
    for row in rows:
        predict(row)


def _loaded(classifier: Any, X: Any, Y: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        save(make_pipeline(FeatureEncoder(), classifier).fit(X, Y), Path(folder, "model"))
        return load(Path(folder, "model"))


ALL = [one_row]
