"""Cases of the speed benchmark on what a user waits for: whole commands, and fits under a time limit."""

import csv
import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.datasets import AMAZON, FILES, default_folder, load_paths
from benchmarks.figures import Figure, ratio
from benchmarks.generated import documents, hierarchy, texts
from benchmarks.taxonomy import run_command, write_rows
from benchmarks.timing import best_times, timed
from hexembed import ConvergenceWarning, CRFClassifier, HexClassifier, LabelGraph, read_graph, write_graph


def flat_svm_seconds() -> float:
    """Return the best time of TF-IDF and a flat LinearSVC on all the reviews."""
    reviews = pd.read_csv(default_folder() / "amazon_reviews" / AMAZON).fillna("")
    words = reviews["Title"] + " " + reviews["Text"]
    leaves = reviews[["Cat1", "Cat2", "Cat3"]].agg(" > ".join, axis=1)
    flat = make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC(random_state=0))
    return best_times(partial(flat.fit, words, leaves), repeats=2)[0]


def amazon_commands() -> Iterator[Figure]:
    """all 9,046 reviews, start-up and saving included; against TF-IDF and a flat LinearSVC"""
    peer = flat_svm_seconds()
    with tempfile.TemporaryDirectory() as empty:
        first, _ = _fit_amazon(NUMBA_CACHE_DIR=empty)
        one, _ = _fit_amazon(NUMBA_CACHE_DIR=empty)
        two, _ = _fit_amazon(NUMBA_CACHE_DIR=empty, OMP_NUM_THREADS="2", OPENBLAS_NUM_THREADS="2")
    yield ratio("no option / TF-IDF and LinearSVC", one, peer, at_most=5)
    yield ratio("the same with nothing compiled / compiled", first, one)
    yield ratio("the same on one thread / two", one, two, at_least=1.5)
    wrapping, _ = _fit_amazon("--exclude-siblings", "--wrap", "svm")
    yield ratio("--wrap svm / TF-IDF and LinearSVC", wrapping, peer, at_most=6)


def amazon_balls() -> Iterator[Figure]:
    """the same with --method balls --exclude-siblings, on three seeds"""
    peer = flat_svm_seconds()
    for seed in "012":
        seconds, solution = _fit_amazon("--exclude-siblings", "--method", "balls", "--seed", seed)
        yield ratio(f"seed {seed} / TF-IDF and LinearSVC", seconds, peer, at_most=12)
        yield Figure(f"seed {seed}: certified gap", solution["gap"], at_most=1e-2)


def first_run() -> Iterator[Figure]:
    """hexembed fit --method balls on Enron, with nothing compiled and then again"""
    data = default_folder() / "enron" / FILES["enron"][0]
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "hexembed", "fit", data, "--method", "balls", "-o", Path(folder, "model")]
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}
        run = partial(subprocess.run, command, capture_output=True, check=True, env=environment)
        yield ratio("first run / second", timed(run)[0], timed(run)[0])


def stream() -> Iterator[Figure]:
    """peak memory for 1,000,000 rows against 10,000; generated texts of 10 words, and probabilities of 12 labels"""
    graph = hierarchy(12, branching=3)
    rows, leaves = texts(5000, graph, n_words=2000, words=10)
    probabilities = np.random.default_rng(0).random((5000, len(graph))).round(4).astype(str).tolist()
    with tempfile.TemporaryDirectory() as folder:
        train, rules, model, new, out = (
            Path(folder, name) for name in ("train.csv", "rules.hex", "m", "new.csv", "out")
        )
        write_rows(train, rows, leaves, graph)
        write_graph(graph, rules)
        run_command(
            "fit", train, "--text", "text", "--labels", "category", "--graph", rules, "--wrap", "svm", "-o", model
        )
        for command, header, cells in (
            (("predict", model, new, "--keep", "text"), ["text"], [[row] for row in rows]),
            (("decode", new, "--graph", rules), [f"p({label})" for label in graph.labels], probabilities),
        ):
            runs = []
            for n_rows in 10_000, 1_000_000:
                with new.open("w", newline="", encoding="utf-8") as file:
                    csv.writer(file).writerow(header)
                    csv.writer(file).writerows(islice(cycle(cells), n_rows))
                runs.append(run_command(*command, "-o", out))
            few, many = runs
            detail = f"{1000 * many.gigabytes:.0f} MB / {1000 * few.gigabytes:.0f} MB; {many.seconds:.0f} s"
            yield Figure(f"{command[0]}: memory", many.gigabytes / few.gigabytes, detail, at_most=1.1)


def time_limit() -> Iterator[Figure]:
    """from the start of fit, or of the command, to its end; against the limit"""
    wordnet = read_graph(default_folder() / "hierarchies" / "wordnet.parent-child.txt", order="parent-child")
    group = LabelGraph(range(3000), excludes=[range(3000)])
    amazon = load_paths("amazon_reviews")
    fits = {
        "WordNet, 200 rows": (HexClassifier(wordnet), *documents(200, 1000, wordnet)),
        "a group of 3,000": (HexClassifier(group), *documents(3000, 1000, group)),
        "Amazon, auto": (HexClassifier(amazon.graph, regularization="auto"), amazon.X, amazon.Y),
        "Amazon, wrapping LinearSVC": (HexClassifier(amazon.graph, estimator=LinearSVC()), amazon.X, amazon.Y),
        "Amazon, CRF, auto": (CRFClassifier(amazon.graph), amazon.X, amazon.Y),
    }
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        CRFClassifier(amazon.graph, regularization=1, max_iter=2).fit(amazon.X, amazon.Y)  # loads its compiled loops
    for name, (classifier, X, Y) in fits.items():
        with warnings.catch_warnings(action="ignore"):
            seconds, _ = timed(partial(classifier.set_params(time_limit=5).fit, X, Y))
        yield ratio(f"{name}: {classifier.solution_.status.value}", seconds, 5, at_most=1.2)
    with tempfile.TemporaryDirectory() as folder:
        command = _amazon_command(folder, "--time-limit", "10")
        seconds, run = timed(partial(subprocess.run, command, capture_output=True, check=False))
    yield ratio(f"Amazon, the command: {json.loads(run.stdout)['solution']['status']}", seconds, 10, at_most=1.2)


def _fit_amazon(*options: str, **variables: str) -> tuple[float, dict[str, Any]]:
    """Run the command with some environment variables. Return its seconds, and the solution that it reports."""
    with tempfile.TemporaryDirectory() as folder:
        command = _amazon_command(folder, *options)
        seconds, run = timed(
            partial(subprocess.run, command, capture_output=True, check=True, env=os.environ | variables)
        )
    return seconds, json.loads(run.stdout)["solution"]


def _amazon_command(folder: str, *options: str) -> list[str]:
    data = str(default_folder() / "amazon_reviews" / AMAZON), "--text", "Title,Text", "--labels", "Cat1,Cat2,Cat3"
    return [sys.executable, "-m", "hexembed", "fit", *data, *options, "--json", "-o", str(Path(folder, "model"))]


ALL = [amazon_commands, amazon_balls, first_run, stream, time_limit]
