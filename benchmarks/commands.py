"""Cases of the speed benchmark on what a user waits for: whole commands, and fits under a time limit."""

import csv
import json
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.datasets import AMAZON, default_folder, load_paths
from benchmarks.figures import Figure, ratio
from benchmarks.generated import documents, hierarchy, texts
from benchmarks.taxonomy import run_command, write_rows
from benchmarks.timing import best_times, timed
from hexembed import ConvergenceWarning, CRFClassifier, HexClassifier, LabelGraph, read_graph, write_graph


def amazon_commands() -> Iterator[Figure]:
    """all 9,046 reviews with --exclude-siblings, start-up and saving included; against TF-IDF and a flat LinearSVC"""
    reviews = pd.read_csv(default_folder() / "amazon_reviews" / AMAZON).fillna("")
    words = reviews["Title"] + " " + reviews["Text"]
    leaves = reviews[["Cat1", "Cat2", "Cat3"]].agg(" > ".join, axis=1)
    flat = make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC(random_state=0))
    (peer,) = best_times(partial(flat.fit, words, leaves), repeats=3)
    with tempfile.TemporaryDirectory() as folder:
        for name, method, limit in ("--wrap svm", ["--wrap", "svm"], 6), ("--method balls", ["--method", "balls"], 20):
            command = _amazon_command(folder, "--exclude-siblings", *method)
            seconds, run = timed(partial(subprocess.run, command, capture_output=True, check=True))
            yield ratio(f"{name} / TF-IDF and LinearSVC", seconds, peer, at_most=limit)
            yield Figure(f"{name}: certified gap", json.loads(run.stdout)["solution"]["gap"], at_most=1e-2)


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


def _amazon_command(folder: str, *options: str) -> list[str]:
    data = str(default_folder() / "amazon_reviews" / AMAZON), "--text", "Title,Text", "--labels", "Cat1,Cat2,Cat3"
    return [sys.executable, "-m", "hexembed", "fit", *data, *options, "--json", "-o", str(Path(folder, "model"))]


ALL = [amazon_commands, stream, time_limit]
