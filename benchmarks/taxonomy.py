"""The command line on a taxonomy of thousands of labels, beside HiClass."""

import csv
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from benchmarks.timing import timed
from hexembed import LabelGraph
from hexmodel.arrays import Ints
from hexmodel.graph import rules_of

#: A process starts with its parent's peak memory as its own, so a small one starts the command and prints its peak.
_MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


class Run(NamedTuple):
    """What a command took, from the start of its interpreter."""

    seconds: float
    gigabytes: float


def write_rows(path: Path, texts: list[str], leaves: Ints, graph: LabelGraph) -> None:
    """Write a table with the columns text and category."""
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = zip(texts, (graph.labels[leaf] for leaf in leaves), strict=True)
        csv.writer(file).writerows([("text", "category"), *rows])


def run_command(*arguments: object) -> Run:
    """Run hexembed in a process of its own, which must end with code 0."""
    command = [sys.executable, "-m", "hexembed", *map(str, arguments)]
    measured = [sys.executable, "-c", _MEASURE, *command]
    seconds, run = timed(lambda: subprocess.run(measured, stdout=subprocess.PIPE, check=True))
    return Run(seconds, int(run.stdout) * (1 if sys.platform == "darwin" else 1024) / 1e9)


def share_right(predictions: Path, leaves: Ints, graph: LabelGraph) -> float:
    """Return the share of rows whose predicted labels have the true leaf."""
    with predictions.open(newline="", encoding="utf-8") as file:
        rows = zip(csv.DictReader(file), leaves, strict=True)
        return float(np.mean([graph.labels[leaf] in row["predicted"].split("|") for row, leaf in rows]))


def hiclass_seconds(texts: list[str], leaves: Ints, graph: LabelGraph) -> float:
    """Time HiClass's fit alone, with a LinearSVC at each parent, on TF-IDF that is made beforehand."""
    from hiclass import LocalClassifierPerParentNode

    rules = rules_of(graph)
    rows, labels = rules.ancestors[leaves].nonzero()
    steps = np.full((len(leaves), rules.depths.max() + 1), "", dtype="U8")
    steps[rows, rules.depths[labels]] = labels
    X = TfidfVectorizer(sublinear_tf=True).fit_transform(texts)
    return timed(lambda: LocalClassifierPerParentNode(LinearSVC(random_state=0)).fit(X, steps))[0]
