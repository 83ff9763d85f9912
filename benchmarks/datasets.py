"""The five public data sets of the benchmarks, read in place."""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hexembed import FeatureEncoder, LabelGraph, read_dataset
from hexmodel.arrays import Ints, Matrix

#: Each set's folder, with its training files and then its test file.
FILES = {
    "enron": ("Enron_corr_trainvalid.arff", "Enron_corr_test.arff"),
    "rcv1": ("rcv1subset1_train.svm", "rcv1subset1_test.svm"),
    "imclef07a": ("ImCLEF07A_Train.arff", "ImCLEF07A_Test.arff"),
    "diatoms": ("Diatoms_train.arff", "Diatoms_test.arff"),
    "eisen_FUN": ("eisen_FUN.train.arff", "eisen_FUN.valid.arff", "eisen_FUN.test.arff"),
}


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
    """Read one of `FILES`. A validation file is joined to the training file."""
    home = (folder or default_folder()) / name
    first, *others = (home / file for file in FILES[name])
    if name == "rcv1":
        train = read_dataset(first, graph=home / "hierarchy_edges.tsv", label_names=home / "labels.txt")
    else:
        train = read_dataset(first)
    *valid, test = (read_dataset(path, like=train) for path in others)
    X = np.vstack([part.X for part in (train, *valid)]) if valid else train.X
    Y = np.vstack([part.Y for part in (train, *valid)])
    encoder = FeatureEncoder().fit(X)
    return Split(encoder.transform(X), Y, encoder.transform(test.X), test.Y, train.graph.with_sibling_exclusions(Y))
