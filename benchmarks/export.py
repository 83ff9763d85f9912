"""Exported files beside the models that they were written from, on the test rows of Enron, ImCLEF07A and Amazon.

    python -m benchmarks.export [--models FOLDER] [--data FOLDER]

Each model is what ``hexembed fit`` makes with no options. With --models they are kept, and a later run reuses them.
Set OMP_NUM_THREADS=1, since onnxruntime is given one thread.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import unicodedata
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from benchmarks.datasets import FILES, LEVELS, TEXTS, add_data_option, amazon_by_title
from benchmarks.figures import Figure, ratio
from benchmarks.timing import best_times, machine
from hexembed import export_onnx, load, read_dataset

N_ASKED = 100
N_MANY = 10_000


def fitted(name: str, data: Path, models: Path) -> tuple[Path, Any]:
    """Return the file of a set's model, and its test rows."""
    if name in FILES:
        train, test = (data / name / file for file in FILES[name])
        arguments, rows = [train], read_dataset(test).X
    else:
        reviews, held = amazon_by_title(data)
        reviews[TEXTS + LEVELS].to_csv(train := models / "reviews.csv", index=False)
        arguments, rows = [train, "--text", ",".join(TEXTS), "--labels", ",".join(LEVELS)], held[TEXTS]
    if not (path := models / f"{name}.model").exists():
        subprocess.run([sys.executable, "-m", "hexembed", "fit", *arguments, "-o", path], check=True)
    return path, rows


def figures(path: Path, rows: Any) -> Iterator[Figure]:
    model, exported = load(path), path.with_suffix(".onnx")
    export_onnx(model, exported)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported, options)
    pattern = json.loads(session.get_modelmeta().custom_metadata_map.get("word_pattern", "null"))

    def words(text: str) -> str:
        return " ".join(re.findall(pattern, unicodedata.normalize("NFKC", text).casefold()))

    def run(X: Any) -> list[Any]:
        """Both outputs. Splitting a text into words is part of the time."""
        cells = np.array([[words(row[name]) for name in TEXTS] for row in X], dtype=object) if pattern else X
        return session.run(None, {"X": cells})

    rows = np.array(rows.to_dict("records")) if pattern else rows
    form = list if pattern else np.asarray
    labels, probabilities = run(rows)
    differing = (labels != model.predict(form(rows))).any(axis=1).sum()
    yield Figure("rows whose labels differ", differing, f"of {len(rows):,}", at_most=0)
    error = np.abs(probabilities - model.predict_proba(form(rows))).max()
    yield Figure("largest error of a probability", error, at_most=1e-5)
    yield Figure("MB", exported.stat().st_size / 1e6, f"{path.stat().st_size / 1e6:.3g} as saved")

    starts = [f"import onnxruntime; onnxruntime.InferenceSession({str(exported)!r})"]
    starts.append(f"import hexembed; hexembed.load({str(path)!r})")
    commands = (partial(subprocess.run, [sys.executable, "-c", start], check=True) for start in starts)
    yield ratio("start-up / load", *best_times(*commands, repeats=2))

    singles = [form(rows[k : k + 1]) for k in range(N_ASKED)]
    times = best_times(lambda: list(map(run, singles)), lambda: list(map(model.predict, singles)), repeats=5)
    yield ratio("one row / predict", *np.divide(times, N_ASKED), at_most=1)
    many = form(rows[np.arange(N_MANY) % len(rows)])
    yield ratio(f"{N_MANY:,} rows / predict", *best_times(partial(run, many), partial(model.predict, many), repeats=2))


def main(arguments: list[str] | None = None) -> None:
    """Print the figures of each set."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", type=Path, metavar="FOLDER")
    add_data_option(parser)
    options = parser.parse_args(arguments)
    print(f"{machine()}, onnxruntime {onnxruntime.__version__}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in "enron", "imclef07a", "amazon_reviews":
            path, rows = fitted(name, options.data, options.models or Path(scratch))
            print(f"\n{name}", *figures(path, rows), sep="\n", flush=True)


if __name__ == "__main__":
    main()
