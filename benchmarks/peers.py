"""The time to the same gap, for the low-rank solver and three solvers of semidefinite programs, over growing sizes.

    python -m benchmarks.peers [--time-limit SECONDS] [--figure FILE]

The problem is the paper's program with the hinge, on generated rows under a tree. Each solver goes up the sizes
until it runs out of time, refuses a size, or falls short of the gap. All run on one thread.
"""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import exact.solver
import scalable.solver
from benchmarks.cases import warm_up
from benchmarks.timing import machine, timed
from hexembed import Problem, ProblemTooLargeError, ScoreModel, SolverError, repair
from hexembed.plots.canvas import COLORS, GREY
from hexmodel.graph import toy_graphs
from hexmodel.solution import Solution, relative_gap
from hexmodel.text import format_table

GAPS = (1e-3, 1e-5)
OURS = "scalable"
#: A solve that takes less than this many seconds is timed three times, and the best counts.
_QUICK = 1.0


class Size(NamedTuple):
    """The rows, the features, and the shape of the tree of labels."""

    n_rows: int
    n_features: int
    branching: int
    depth: int

    def problem(self) -> Problem:
        graph = toy_graphs.tree(self.branching, self.depth)
        X, Y = toy_graphs.sample_rows(graph, self.n_rows, self.n_features, np.random.default_rng(0), noise=2)
        return Problem(X, Y, graph)

    def __str__(self) -> str:
        return f"{self.n_rows:,} × {self.n_features} × {len(toy_graphs.tree(self.branching, self.depth))}"


SIZES = [
    Size(12, 2, 2, 1),
    Size(25, 4, 2, 2),
    Size(50, 8, 3, 2),
    Size(100, 15, 4, 2),
    Size(200, 30, 5, 2),
    Size(400, 60, 3, 3),
    Size(1600, 120, 3, 3),
    Size(6400, 240, 3, 3),
    Size(25_600, 480, 3, 3),
]

#: From a problem, a gap and a time limit, to the seconds taken and the gap reached.
Solver: TypeAlias = Callable[[Problem, float, float], tuple[float, float]]


def certifying(solve: Callable[..., Solution], problem: Problem, gap: float, limit: float) -> tuple[float, float]:
    """Time one of hexembed's two solvers, with its repair and its bound."""
    seconds, solution = timed(partial(solve, problem, tol=gap, time_limit=limit))
    return seconds, solution.gap


def csdp(problem: Problem, gap: float, limit: float) -> tuple[float, float]:
    """Time CSDP's own run. Its model is repaired like the others, but its bound is taken on trust."""
    with tempfile.TemporaryDirectory() as folder:
        path, answer = Path(folder, "problem.dat-s"), Path(folder, "answer.txt")
        exact.write_sdpa(problem, path)
        # Its gap is relative to the sum of both objectives, and so about half of ours.
        Path(folder, "param.csdp").write_text(f"axtol=1e-8\natytol=1e-8\nobjtol={gap / 4}\n")
        command = ["csdp", path.name, answer.name]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        seconds, run = timed(
            partial(subprocess.run, command, cwd=folder, capture_output=True, text=True, timeout=limit, env=one_thread)
        )
        if not (bound := re.search(r"Primal objective value: (\S+)", run.stdout)):
            return seconds, np.inf
        gamma, rest = np.split(np.loadtxt(answer, max_rows=1), [len(problem.graph)])
    side = problem.X.shape[1] + len(gamma)
    upper = np.triu_indices(side)
    theta = np.zeros((side, side))
    theta[upper] = theta.T[upper] = rest[: len(upper[0])]
    model = repair(ScoreModel.from_theta(theta, gamma), problem.graph, problem.constraints)
    return seconds, relative_gap(problem.objective(model), float(bound[1]))


SOLVERS: dict[str, Solver] = {
    OURS: partial(certifying, scalable.solver.solve_quietly),
    "SCS": partial(certifying, partial(exact.solver.solve_quietly, solver="scs")),
    "Clarabel": partial(certifying, partial(exact.solver.solve_quietly, solver="clarabel")),
    "CSDP": csdp,
}


def time_to_gap(solve: Solver, problem: Problem, gap: float, limit: float) -> float:
    """Return the seconds, or ∞ if the solver gives up."""
    try:
        seconds, reached = solve(problem, gap, limit)
    except (ProblemTooLargeError, SolverError, subprocess.TimeoutExpired):
        return np.inf
    if reached > gap or seconds > limit:
        return np.inf
    return seconds if seconds > _QUICK else min(seconds, *(solve(problem, gap, limit)[0] for _ in range(2)))


def times_by_size(solve: Solver, sizes: list[Size], gap: float, limit: float) -> list[float]:
    """Return the time at each size, and ∞ from the first at which the solver gives up.

    Each size takes several times as long as the one before, so none is tried after one that took half the limit.
    """
    times = []
    for size in sizes:
        times.append(time_to_gap(solve, size.problem(), gap, limit))
        if times[-1] > limit / 2:
            break
    return times + [np.inf] * (len(sizes) - len(times))


def fastest_peer(times: dict[str, list[float]]) -> np.ndarray:
    """Return the least time of the other solvers at each size."""
    return np.min([seconds for name, seconds in times.items() if name != OURS], axis=0)


def overtaken_at(times: dict[str, list[float]]) -> int | None:
    """Return the place of the size from which we are faster than every peer, wherever either side finishes."""
    ours, peer = np.array(times[OURS]), fastest_peer(times)
    first = max(np.flatnonzero(np.isfinite(peer) & (peer <= ours)), default=-1) + 1
    return int(first) if np.isfinite(ours[first:]).any() else None


def table(times: dict[str, list[float]], sizes: list[Size]) -> Iterator[list[str]]:
    """Yield a header, and then the seconds at each size."""
    yield ["rows × features × labels", *times, "fastest peer / ours"]
    for size, ours, peer, *row in zip(sizes, times[OURS], fastest_peer(times), *times.values(), strict=True):
        cells = [f"{seconds:.3g}" if seconds < np.inf else "-" for seconds in row]
        yield [str(size), *cells, f"{peer / ours:.3g}" if max(ours, peer) < np.inf else ""]


def draw(ax: Axes, times: dict[str, list[float]], sizes: list[Size], limit: float) -> None:
    """Draw each solver's times, with a ring on the fastest peer and a line at the size where we overtake it."""
    places = range(len(sizes))
    for (name, seconds), color in zip(times.items(), COLORS, strict=False):
        ax.plot(places, seconds, "o-", color=color, markersize=4, label=name)
    ax.plot(places, fastest_peer(times), "o", color=GREY, markersize=10, fillstyle="none", label="fastest peer")
    if (place := overtaken_at(times)) is not None:
        ax.axvline(place, color=GREY, linewidth=1, linestyle=":", label="scalable is fastest from here")
    ax.axhline(limit, color=GREY, linewidth=1, linestyle="--", label="time limit")
    ax.set_xticks(places, map(str, sizes), rotation=40, ha="right")
    ax.set(yscale="log", xlabel="rows × features × labels")
    ax.spines[["top", "right"]].set_visible(False)


def main(arguments: list[str] | None = None) -> None:
    """Print a table for each gap, and save the figure."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--time-limit", type=float, default=20, help="seconds for each solve (default 20)")
    parser.add_argument("--sizes", type=int, default=len(SIZES), metavar="COUNT", help="only the smallest so many")
    parser.add_argument("--figure", type=Path, default=Path("peers.png"), help="(default peers.png)")
    options = parser.parse_args(arguments)
    if not options.figure.parent.is_dir():
        parser.error(f"the folder {options.figure.parent} does not exist")
    print(machine())
    solvers = dict(SOLVERS)
    if shutil.which("csdp") is None:
        print("CSDP: not measured. Install coinor-csdp.")
        del solvers["CSDP"]
    sizes = SIZES[: options.sizes]
    figure = Figure(figsize=(10, 4.6), layout="constrained")
    with threadpool_limits(1):
        warm_up()
        for gap, ax in zip(GAPS, figure.subplots(1, len(GAPS), sharey=True), strict=True):
            times = {name: times_by_size(solve, sizes, gap, options.time_limit) for name, solve in solvers.items()}
            print(f"\nseconds to a gap of {gap:g}\n{format_table(list(table(times, sizes)))}", flush=True)
            draw(ax, times, sizes, options.time_limit)
            ax.set_title(f"to a gap of {gap:g}")
    figure.axes[0].set_ylabel("seconds")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=7, frameon=False)
    figure.savefig(options.figure)
    print(f"\nThe figure is in {options.figure}.")


if __name__ == "__main__":
    main()
