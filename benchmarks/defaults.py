"""What `hexembed fit` gives with no option but the columns, beside its peers and against its targets."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_selection import VarianceThreshold
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split
from sklearn.svm import LinearSVC

from benchmarks.datasets import (
    FILES,
    LEVELS,
    ONE_PATH,
    TEXTS,
    Split,
    amazon_by_title,
    deepest_labels,
    load,
    load_paths,
    with_small_indices,
)
from benchmarks.figures import Figure
from hexembed.metrics import evaluate
from hexmodel.arrays import Floats, Ints, Matrix

#: The best leaf accuracy that any linear model here had reached with options.
LEAST_LEAF_ACCURACY = {"imclef07a": 0.81, "diatoms": 0.60}
#: What the peer on several paths a row is tuned over.
C_VALUES = (0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000)
THRESHOLDS = np.arange(1, 40) / 40


def figures(names: list[str], folder: Path, seed: int) -> Iterator[Figure]:
    """Yield those of each set, and at last the mean lead on the sets with several paths a row."""
    leads = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            if name == "amazon_reviews":
                yield from _of_amazon(folder, seed, Path(scratch))
            elif name in ONE_PATH:
                found = _fit(*_files(name, folder, Path(scratch)))
                yield Figure(f"{name}: leaf accuracy", found["leaf_accuracy"], at_least=LEAST_LEAF_ACCURACY[name])
            elif name in FILES:
                found = _fit(*_files(name, folder, Path(scratch)))
                peer = tuned_logistic_regression(load(name, folder))
                leads.append(found["micro_f1"] - peer)
                yield _lead(f"{name}: micro-F1 − logistic regression's", found["micro_f1"], peer, at_least=-0.01)
                yield Figure(f"{name}: blank rows", found["blank_share"], at_most=0.02)
    if len(leads) > 1:
        yield Figure(f"mean lead in micro-F1 on {len(leads)} sets", float(np.mean(leads)), at_least=0)


def flat_svc_leaves(split: Split) -> Ints:
    """Return the test predictions of one multiclass LinearSVC on the leaves, with their ancestors added."""
    clf = LinearSVC(random_state=0).fit(with_small_indices(split.X), deepest_labels(split.Y, split.graph))
    return split.graph.close(np.eye(len(split.graph), dtype=int)[clf.predict(split.X_test)])


def tuned_logistic_regression(split: Split) -> float:
    """Return the test micro-F1 of one-vs-rest, with the C and threshold that are best on a quarter of the training."""
    X, X_held, Y, Y_held = train_test_split(split.X, split.Y, test_size=0.25, random_state=0)
    found = {}
    for C in C_VALUES:
        probabilities = _one_vs_rest(C, X, Y, X_held)
        found |= {(C, t): f1_score(Y_held.ravel(), probabilities.ravel() > t) for t in THRESHOLDS}
    C, threshold = max(found, key=found.__getitem__)
    return float(f1_score(split.Y_test.ravel(), _one_vs_rest(C, split.X, split.Y, split.X_test).ravel() > threshold))


def _one_vs_rest(C: float, X: Matrix, Y: Ints, X_new: Matrix) -> Floats:
    used = VarianceThreshold().fit(X)
    X, X_new = used.transform(X), used.transform(X_new)
    probabilities = np.tile(Y.mean(axis=0), (X_new.shape[0], 1))
    for label in np.flatnonzero(Y.std(axis=0)):
        probabilities[:, label] = LogisticRegression(C=C, max_iter=2000).fit(X, Y[:, label]).predict_proba(X_new)[:, 1]
    return probabilities


def _of_amazon(folder: Path, seed: int, scratch: Path) -> Iterator[Figure]:
    rng = np.random.default_rng(seed)
    train, test = amazon_by_title(folder, seed)
    titles = pd.concat([train, test])["Title"].unique()
    prices = dict(zip(titles, rng.lognormal(3, 1, len(titles)).round(2), strict=True))
    train, test = (part.assign(price=part["Title"].map(prices)) for part in (train, test))
    test.to_csv(scratch / "test.csv", index=False)

    def fit(rows: pd.DataFrame, *options: str) -> dict[str, Any]:
        rows.to_csv(scratch / "train.csv", index=False)
        columns = "--text", ",".join(TEXTS), "--labels", ",".join(LEVELS)
        return _fit(scratch / "train.csv", "--test", scratch / "test.csv", *columns, *options)

    split = load_paths("amazon_reviews", folder, seed)
    peer = evaluate(split.Y_test, flat_svc_leaves(split), split.graph).model.leaf_accuracy
    assert peer is not None
    plain = fit(train)["leaf_accuracy"]
    yield _lead("amazon: leaf accuracy − a flat LinearSVC's", plain, peer, at_least=0.02)

    is_blank = rng.random(len(train)) < 0.1
    blanked = train.assign(**{level: train[level].mask(is_blank, "") for level in LEVELS})
    with_blanks, without = (fit(rows)["leaf_accuracy"] for rows in (blanked, train[~is_blank]))
    yield _lead("amazon: a tenth unlabelled − those dropped", with_blanks, without, at_least=-0.01)
    priced = fit(train, "--features", "price")["leaf_accuracy"]
    yield _lead("amazon: with a random price − without", priced, plain, at_least=-0.01)

    levels = fit(train, "--precision", "0.9")["coverage"]
    detail = "by level, " + ", ".join(f"{level['right']:.3f} of {level['answered']:.0%}" for level in levels)
    yield Figure("amazon: leaves right at --precision 0.9", levels[-1]["right"], detail, at_least=0.88, at_most=0.93)


def _files(name: str, folder: Path, scratch: Path) -> list[str | Path]:
    """The arguments that name a set's files. A validation file is joined to the training file."""
    train, *valid, test = (folder / name / file for file in FILES[name])
    if valid:
        rows = valid[0].read_bytes().partition(b"@DATA")[2]
        (scratch / train.name).write_bytes(train.read_bytes() + rows)
        train = scratch / train.name
    if name != "rcv1":
        return [train, "--test", test]
    home = folder / name
    return [train, "--test", test, "--graph", home / "hierarchy_edges.tsv", "--label-names", home / "labels.txt"]


def _fit(*arguments: str | Path) -> dict[str, Any]:
    """Run the command, and return its figures on the test rows."""
    command = [sys.executable, "-m", "hexembed", "fit", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["test"]["model"]


def _lead(what: str, ours: float, other: float, **target: float) -> Figure:
    return Figure(what, ours - other, f"{ours:.3f} against {other:.3f}", **target)
