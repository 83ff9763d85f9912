"""Table 2 of the paper, measured: error and prediction time without constraints, with them, and with inference.

python -m benchmarks.paper_table [enron] [rcv1] [--wipo TRAIN TEST] [--data FOLDER]
"""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import f1_score, hamming_loss

from benchmarks.datasets import Split, add_data_option, load
from benchmarks.timing import best_times, machine
from hexembed import FeatureEncoder, PaperConstraints, Problem, ScoreModel, map_inference, read_dataset, scalable
from hexmodel.arrays import Ints
from hexmodel.tables import format_table

ROWS: dict[str, dict[str, Any]] = {
    "unconstrained": {"loss": "separation_ranking", "constraints": None},
    "constrained": {"loss": "separation_ranking", "constraints": PaperConstraints()},
    "inference": {"loss": "structured_hinge", "constraints": None},
}
#: The paper's error in % and test time in seconds, for the three rows in that order.
PAPER = {
    "enron": [(12.4, 0.054), (9.8, 0.054), (6.8, 0.481)],
    "wipo": [(21.0, 0.070), (2.6, 0.070), (2.7, 0.389)],
    "rcv1": [(27.1, 0.60), (4.0, 0.60), (29.3, 5.20)],
}
HEADER = ["", "error %", "paper", "micro-F1", "inconsistent", "ms", "ratio", "paper", "gap", "rank"]


def load_wipo(train_path: Path, test_path: Path) -> Split:
    """Read WIPO's two sparse Clus ARFF files."""
    train = read_dataset(train_path)
    test, encoder = read_dataset(test_path, like=train), FeatureEncoder().fit(train.X)
    graph = train.graph.with_sibling_exclusions(train.Y)
    return Split(encoder.transform(train.X), train.Y, encoder.transform(test.X), test.Y, graph)


def predict(row: str, model: ScoreModel, data: Split) -> Ints:
    """Label the test rows as that row of the table does."""
    return map_inference(model.scores(data.X_test), data.graph) if row == "inference" else model.predict(data.X_test)


def table(name: str, data: Split, tol: float, time_limit: float | None) -> Iterator[list[str]]:
    """Yield the cells of one data set's rows. `ratio` is prediction time over that of the constrained model."""

    def accuracy(predicted: Ints, paper: str) -> list[str]:
        f1 = f1_score(data.Y_test, predicted, average="micro", zero_division=0)
        inconsistent = data.graph.violations(predicted).sum()
        return [f"{100 * hamming_loss(data.Y_test, predicted):.2f}", paper, f"{f1:.3f}", f"{inconsistent}"]

    solutions = [
        scalable.solve(Problem(data.X, data.Y, data.graph, regularization=1, **options), tol=tol, time_limit=time_limit)
        for options in ROWS.values()
    ]
    predictors = [partial(predict, row, solution.model, data) for row, solution in zip(ROWS, solutions, strict=True)]
    seconds = best_times(*predictors)
    for k, (row, solution) in enumerate(zip(ROWS, solutions, strict=True)):
        error, paper_seconds = PAPER[name][k]
        speed = [
            f"{1000 * seconds[k]:.2f}",
            f"{seconds[k] / seconds[1]:.1f}",
            f"{paper_seconds / PAPER[name][1][1]:.1f}",
        ]
        yield [row, *accuracy(predictors[k](), f"{error}"), *speed, f"{solution.gap:.1e}", f"{solution.rank}"]
    constant = np.tile(data.Y.mean(axis=0) > 0.5, (len(data.Y_test), 1)).astype(np.int64)
    yield ["constant", *accuracy(constant, ""), *[""] * 5]


def main(arguments: list[str] | None = None) -> None:
    """Train and print each data set's table."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="enron, rcv1 or wipo; by default all that are at hand")
    parser.add_argument("--wipo", nargs=2, type=Path, metavar=("TRAIN", "TEST"), help="WIPO's two ARFF files")
    parser.add_argument("--tol", type=float, default=1e-2, help="the gap to certify")
    parser.add_argument("--time-limit", type=float, help="seconds for each solve")
    add_data_option(parser)
    options = parser.parse_args(arguments)
    if unknown := set(options.names) - set(PAPER):
        parser.error(f"unknown data set {min(unknown)!r}; choose from {', '.join(PAPER)}")
    print(machine())
    for name in options.names or PAPER:
        if name == "wipo" and not options.wipo:
            print("\nwipo: not measured. Pass its files with --wipo TRAIN TEST.")
            continue
        data = load_wipo(*options.wipo) if name == "wipo" else load(name, options.data)
        print(f"\n{name}: {data.X.shape[0]:,} training and {len(data.Y_test):,} test rows, {data.graph}")
        print(format_table([HEADER, *table(name, data, options.tol, options.time_limit)]), flush=True)


if __name__ == "__main__":
    main()
