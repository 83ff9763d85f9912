"""The time that `read_dataset` takes on a table of 50,000 rows, 20 numbers and a label, beside `pandas.read_csv`.

    python -m benchmarks.reading

Ours takes one thread. From version 3.1 pandas takes several for a large file, so it is timed both ways.
"""

import csv
import tempfile
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.figures import Figure, ratio
from benchmarks.timing import best_times, machine
from hexembed import read_dataset

N_ROWS, N_FEATURES = 50_000, 20
#: The options of `DataFrame.to_csv` for each way of writing the table.
STYLES: dict[str, dict[str, Any]] = {
    "every digit": {},
    "four decimals": {"float_format": "%.4f"},
    "every digit, quoted names": {"quoting": csv.QUOTE_NONNUMERIC},
}


def on_one_thread(path: Path) -> Any:
    with pd.option_context("mode.max_threads", 1) if hasattr(pd.options.mode, "max_threads") else nullcontext():
        return pd.read_csv(path)


def figures(path: Path) -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(N_ROWS, N_FEATURES))).add_prefix("x")
    table["label"] = rng.choice(["cat", "dog", "cat|pet", "dog|pet"], N_ROWS)
    for style, options in STYLES.items():
        table.to_csv(path, index=False, **options)
        reads = (partial(read, path) for read in (read_dataset, on_one_thread, pd.read_csv))
        ours, one_thread, all_threads = best_times(*reads, repeats=9)
        yield ratio(style, ours, one_thread, at_most=3)
        yield ratio("  against pandas on all cores", ours, all_threads)


def main() -> None:
    """Print the ratio for each way of writing the table."""
    print(f"{machine()}, pandas {pd.__version__}")
    with tempfile.TemporaryDirectory() as scratch:
        print(*figures(Path(scratch) / "numbers.csv"), sep="\n")


if __name__ == "__main__":
    main()
