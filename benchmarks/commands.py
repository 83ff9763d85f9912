"""Cases of the speed benchmark that run whole commands, each in an interpreter of its own."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.datasets import AMAZON, default_folder
from benchmarks.figures import Figure, ratio
from benchmarks.timing import best_times, timed


def amazon_commands() -> Iterator[Figure]:
    """all 9,046 reviews with --exclude-siblings, start-up and saving included; against TF-IDF and a flat LinearSVC"""
    path = default_folder() / "amazon_reviews" / AMAZON
    reviews = pd.read_csv(path).fillna("")
    texts = reviews["Title"] + " " + reviews["Text"]
    leaves = reviews[["Cat1", "Cat2", "Cat3"]].agg(" > ".join, axis=1)
    flat = make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC(random_state=0))
    (peer,) = best_times(partial(flat.fit, texts, leaves), repeats=3)
    with tempfile.TemporaryDirectory() as folder:
        options = ["--text", "Title,Text", "--labels", "Cat1,Cat2,Cat3", "--exclude-siblings", "--json"]
        command = [sys.executable, "-m", "hexembed", "fit", str(path), *options, "-o", str(Path(folder, "model"))]
        for name, method, limit in ("--wrap svm", ["--wrap", "svm"], 6), ("the default", [], 20):
            seconds, run = timed(partial(subprocess.run, command + method, capture_output=True, check=True))
            yield ratio(f"{name} / TF-IDF and LinearSVC", seconds, peer, at_most=limit)
            yield Figure(f"{name}: certified gap", json.loads(run.stdout)["solution"]["gap"], at_most=1e-2)


ALL = [amazon_commands]
