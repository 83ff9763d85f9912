"""What a pretrained text model adds on the Amazon reviews, and how well a category is found by its name alone.

python -m benchmarks.text_model [gain] [new] [--methods NAME ...] [--seeds N] [--data FOLDER]

It needs the extra `text`. The reviews are embedded once, which takes some minutes.
"""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, f1_score
from sklearn.svm import LinearSVC

from benchmarks.datasets import LEVELS, TEXTS, Split, add_data_option, amazon_by_title, amazon_labels, encoded_amazon
from hexembed import CRFClassifier, FeatureEncoder, HexClassifier, LabelGraph
from hexembed.features.text_model import open_model
from hexembed.metrics import evaluate
from hexmodel.arrays import Floats, Ints
from hexmodel.text import format_table

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
#: What `hexembed fit` trains by default, with --wrap svm, and with --method balls.
METHODS = {
    "crf": CRFClassifier,
    "svm": lambda graph: HexClassifier(graph, estimator=LinearSVC(random_state=0), regularization="auto"),
    "balls": lambda graph: HexClassifier(graph, regularization="auto"),
}
LEAST_GAIN = 0.03
#: A leaf may be hidden if it has this many training rows, and this many siblings.
FEWEST_ROWS = 10
FEWEST_SIBLINGS = 2
#: Similarities times this give the peer its probabilities, which rank rows better than they do themselves.
SHARPNESS = 30
MEASURES = ("F1, new leaves", "AU(PRC), new leaves", "Right, rows of old leaves", "Right, all rows")


def one_path(split: Split) -> Split:
    """Return the split with the rules of --exactly-one."""
    return replace(split, graph=split.graph.with_exactly_one(split.Y))


def gain(options: argparse.Namespace) -> Iterator[list[str]]:
    """Leaf accuracy without the text model and with it, for each split by title."""
    yield ["Method", "Split", "Words", "With the text model", "Gain", f"At least {LEAST_GAIN}"]
    found: dict[str, list[tuple[float, float]]] = {method: [] for method in options.methods}
    for seed in range(options.seeds):
        reviews = amazon_by_title(options.data, seed)
        splits = [one_path(encoded_amazon(*reviews, FeatureEncoder(text_model=name))) for name in (None, MODEL)]
        for method in options.methods:
            words, both = (_leaf_accuracy(METHODS[method](split.graph), split) for split in splits)
            found[method].append((words, both))
            yield _line(method, str(seed), words, both)
    for method, pairs in found.items():
        yield _line(method, "mean", *np.mean(pairs, axis=0))


def _line(method: str, split: str, words: float, both: float) -> list[str]:
    verdict = "met" if both - words >= LEAST_GAIN else "MISSED"
    return [method, split, f"{words:.3f}", f"{both:.3f}", f"{both - words:+.3f}", verdict]


def _leaf_accuracy(classifier: Any, split: Split) -> float:
    return evaluate(
        split.Y_test, classifier.fit(split.X, split.Y).predict(split.X_test), split.graph
    ).model.leaf_accuracy


def new(options: argparse.Namespace) -> Iterator[list[str]]:
    """Hide one leaf of each family from training, add it by name, and test on the first split's test rows."""
    train, test = amazon_by_title(options.data)
    test = test[_leaves(test).isin(_leaves(train))]
    tree = LabelGraph.from_paths(train[LEVELS])
    whole = tree.with_exactly_one(amazon_labels(train, tree))
    leaves = sorted(set(_leaves(train)))
    truth = np.searchsorted(leaves, _leaves(test))
    figures: dict[str, list[list[float]]] = {}
    for seed in range(options.seeds):
        hidden = _hidden(train, seed)
        for name, chosen, probabilities in _contenders(train, test, hidden, whole, leaves, options.methods):
            figures.setdefault(name, []).append(
                _measures(truth, chosen, probabilities, np.searchsorted(leaves, hidden))
            )
    share = _leaves(test).isin(hidden).mean()
    print(f"The last draw hides {len(hidden)} of {len(leaves)} leaves, which have {share:.0%} of {len(test):,} rows.")
    yield ["Method", *MEASURES]
    for name, draws in figures.items():
        yield [name, *(f"{each.mean():.2f} ({each.min():.2f} to {each.max():.2f})" for each in np.transpose(draws))]


def _leaves(reviews: pd.DataFrame) -> pd.Series:
    return reviews[LEVELS].agg(" > ".join, axis=1)


def _hidden(train: pd.DataFrame, seed: int) -> list[str]:
    counts = train.groupby(LEVELS).size().rename("rows").reset_index()
    n_siblings = counts.groupby(LEVELS[:2])["rows"].transform("size") - 1
    eligible = counts[(counts["rows"] >= FEWEST_ROWS) & (n_siblings >= FEWEST_SIBLINGS)]
    return _leaves(eligible.groupby(LEVELS[:2]).sample(random_state=seed)).tolist()


def _contenders(
    train: pd.DataFrame, test: pd.DataFrame, hidden: list[str], whole: LabelGraph, leaves: list[str], methods: list[str]
) -> Iterator[tuple[str, Ints, Floats]]:
    """Yield each one's name, the place among `leaves` that it gives each row, and its probabilities for them."""
    model = open_model(MODEL)
    rows = model.embed(["\n".join(filter(None, map(str.strip, cells))) for cells in test[TEXTS].to_numpy()], "")
    for what, names in ("name", [leaf.rpartition(" > ")[2] for leaf in leaves]), ("path", leaves):
        odds = np.exp(SHARPNESS * rows @ model.embed(names, "").T)
        yield f"Similarity to the {what}", odds.argmax(axis=1), odds / odds.sum(axis=1, keepdims=True)

    encoder = FeatureEncoder(text_model=MODEL)
    split = one_path(encoded_amazon(train[~_leaves(train).isin(hidden)], test, encoder))

    def answers(classifier: Any) -> tuple[Ints, Floats]:
        predicted, probabilities = (
            pd.DataFrame(output(split.X_test), columns=classifier.graph_.labels).reindex(columns=leaves, fill_value=0)
            for output in (classifier.predict, classifier.predict_proba)
        )
        return predicted.to_numpy().argmax(axis=1), probabilities.to_numpy()

    if "crf" in methods:
        crf = METHODS["crf"](split.graph).fit(split.X, split.Y)
        yield "CRF, without the new leaves", *answers(crf)
        yield "CRF, with_labels", *answers(crf.with_labels(whole, encoder.embed_labels(whole.labels)))
    if "balls" in methods:
        psi = encoder.embed_labels({label: label for label in whole.labels})
        balls = HexClassifier(split.graph, label_features=psi, regularization=0.1, tol=0.05).fit(split.X, split.Y)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # of empty and displaced balls, which the figures count
            yield "Balls, with_labels", *answers(balls.with_labels(whole, psi, make_room=True))


def _measures(truth: Ints, chosen: Ints, probabilities: Floats, hidden: Ints) -> list[float]:
    """The figures of `MEASURES`. Those of the new leaves are pooled over them."""
    is_new, says_new = truth[:, None] == hidden, chosen[:, None] == hidden
    return [
        f1_score(is_new, says_new, average="micro"),
        average_precision_score(is_new, probabilities[:, hidden], average="micro"),
        (chosen == truth)[~is_new.any(axis=1)].mean(),
        (chosen == truth).mean(),
    ]


def main(arguments: list[str] | None = None) -> None:
    """Print the chosen tables."""
    tables = {"gain": gain, "new": new}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="TABLE", help="gain or new; by default both")
    parser.add_argument("--methods", nargs="+", choices=list(METHODS), default=list(METHODS), help="by default all")
    parser.add_argument("--seeds", type=int, default=3, help="how many splits, or draws of the hidden leaves")
    add_data_option(parser)
    options = parser.parse_args(arguments)
    if unknown := set(options.names) - set(tables):
        parser.error(f"there is no table {unknown.pop()!r}")
    for name in options.names or tables:
        print(format_table(list(tables[name](options))), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
