"""Speed and memory, each beside its peer and its target.

    python -m benchmarks.speed [CASE ...] [--threads N] [--data FOLDER]

Every case runs in a process of its own, so that its peak memory is its own, and with the same number of threads
for hexembed and its peer. The compiled loops are loaded before any clock starts.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from benchmarks import cases
from benchmarks.datasets import add_data_option
from benchmarks.timing import machine

CASES = {case.__name__: case for case in cases.ALL}


def main(arguments: list[str] | None = None) -> None:
    """Run the chosen cases, one after another."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; by default all")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    add_data_option(parser)
    options = parser.parse_args(arguments)
    if unknown := set(options.names) - set(CASES):
        parser.error(f"unknown case {min(unknown)!r}; choose from {', '.join(CASES)}")
    if options.here:
        cases.warm_up()
        for figure in CASES[options.names[0]]():
            print(figure, flush=True)
        return
    print(f"{machine()}; {options.threads} thread(s)", flush=True)
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], str(options.threads))
    environment = os.environ | threads | {"HEXEMBED_DATA": str(options.data.resolve())}
    for name in options.names or CASES:
        print(f"\n{name}: {CASES[name].__doc__}", flush=True)
        command = [sys.executable, "-m", "benchmarks.speed", "--here", name]
        subprocess.run(command, cwd=Path(__file__).parents[1], env=environment, check=True)


if __name__ == "__main__":
    main()
