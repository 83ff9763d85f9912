"""The public data sets of the benchmarks, read in place."""

import argparse
import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import GroupShuffleSplit

from hexembed import FeatureEncoder, LabelGraph, read_dataset
from hexmodel.arrays import Ints, Matrix
from hexmodel.graph import rules_of

#: Each set's folder, with its training files and then its test file.
FILES = {
    "enron": ("Enron_corr_trainvalid.arff", "Enron_corr_test.arff"),
    "rcv1": ("rcv1subset1_train.svm", "rcv1subset1_test.svm"),
    "imclef07a": ("ImCLEF07A_Train.arff", "ImCLEF07A_Test.arff"),
    "diatoms": ("Diatoms_train.arff", "Diatoms_test.arff"),
    "eisen_FUN": ("eisen_FUN.train.arff", "eisen_FUN.valid.arff", "eisen_FUN.test.arff"),
    "pheno_FUN": ("pheno_FUN.train.arff", "pheno_FUN.valid.arff", "pheno_FUN.test.arff"),
}
#: The Gene Ontology, which has too many labels for the linear balls. Only the networks are run on it.
ONTOLOGY = {"eisen_GO": ("eisen_GO.train.arff", "eisen_GO.valid.arff", "eisen_GO.test.arff")}
AMAZON = "amazon_reviews_9k.csv"
TEXTS, LEVELS = ["Title", "Text"], ["Cat1", "Cat2", "Cat3"]
#: The sets in which every row has exactly one path.
ONE_PATH = ("amazon_reviews", "imclef07a", "diatoms")


@dataclass(frozen=True, eq=False)
class Split:
    """Encoded features and closed labels. The graph excludes siblings that never meet in training."""

    X: Matrix
    Y: Ints
    X_test: Matrix
    Y_test: Ints
    graph: LabelGraph


def default_folder() -> Path:
    """Return $HEXEMBED_DATA, or shared/data beside the checkout."""
    return Path(os.environ.get("HEXEMBED_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


def add_data_option(parser: argparse.ArgumentParser) -> None:
    """Give a benchmark its ``--data`` option."""
    parser.add_argument("--data", type=Path, default=default_folder(), help="the folder that holds the data sets")


def load(name: str, folder: Path | None = None) -> Split:
    """Read one of `FILES` or `ONTOLOGY`. A validation file is joined to the training file."""
    home = (folder or default_folder()) / name
    first, *others = (home / file for file in (FILES | ONTOLOGY)[name])
    if name == "rcv1":
        train = read_dataset(first, graph=home / "hierarchy_edges.tsv", label_names=home / "labels.txt")
    else:
        train = read_dataset(first)
    *valid, test = (read_dataset(path, like=train) for path in others)
    join = pd.concat if isinstance(train.X, pd.DataFrame) else np.vstack
    X = join([part.X for part in (train, *valid)]) if valid else train.X
    Y = np.vstack([part.Y for part in (train, *valid)])
    encoder = FeatureEncoder().fit(X)
    return Split(encoder.transform(X), Y, encoder.transform(test.X), test.Y, train.graph.with_sibling_exclusions(Y))


def load_paths(name: str, folder: Path | None = None, seed: int = 0) -> Split:
    """Read one of `ONE_PATH`, with the graph of ``--exactly-one``. Only Amazon's split depends on the seed."""
    split = load(name, folder) if name in FILES else encoded_amazon(*amazon_by_title(folder, seed), FeatureEncoder())
    return replace(split, graph=split.graph.with_exactly_one(split.Y))


def amazon_by_title(folder: Path | None = None, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the reviews to train on, and those of a fifth of the titles to test on."""
    reviews = pd.read_csv((folder or default_folder()) / "amazon_reviews" / AMAZON).fillna("")
    kept, held = next(GroupShuffleSplit(1, test_size=0.2, random_state=seed).split(reviews, groups=reviews["Title"]))
    return reviews.iloc[kept], reviews.iloc[held]


def amazon_labels(reviews: pd.DataFrame, graph: LabelGraph) -> Ints:
    """Return the part of each review's path that a graph has."""
    known = set(graph.labels)
    chains = ([" > ".join(steps[:depth]) for depth in (1, 2, 3)] for steps in reviews[LEVELS].to_numpy().tolist())
    return graph.encode([[label for label in chain if label in known] for chain in chains])


def encoded_amazon(train: pd.DataFrame, test: pd.DataFrame, encoder: FeatureEncoder) -> Split:
    """Fit the encoder. The graph is the training rows' tree."""
    graph = LabelGraph.from_paths(train[LEVELS])
    X = encoder.fit_transform(train[TEXTS])
    return Split(X, amazon_labels(train, graph), encoder.transform(test[TEXTS]), amazon_labels(test, graph), graph)


def presence(X: Matrix) -> Matrix:
    """Return 1 for each word that a row has, and otherwise 0."""
    return (sparse.csr_array(X) != 0).astype(np.float64)


def with_small_indices(X: Matrix) -> Matrix:
    """Return features that LinearSVC takes, which refuses 64-bit sparse indices."""
    if not sparse.issparse(X):
        return X
    return sparse.csr_array((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), shape=X.shape)


def deepest_labels(Y: Ints, graph: LabelGraph) -> Ints:
    """Return the column of the deepest label of each row's path."""
    return (Y * (1 + rules_of(graph).depths)).argmax(axis=1)
