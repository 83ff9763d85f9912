"""What each acceleration of the low-rank solver gains.

    python -m benchmarks.ablation [CASE ...] [--without NAME ...] [--repeats N] [--hard COUNT] [--data FOLDER]

Each figure is the time without one acceleration over the time with all. The two take turns in one process, on one
thread. With --hard, it counts instead how many of the hard problems of `hexembed validate` are certified.
"""

import argparse
import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.cases import certified, warm_up
from benchmarks.datasets import add_data_option, amazon_by_title, encoded_amazon, load, presence
from benchmarks.timing import best_times, machine
from hexembed import FeatureEncoder, HexClassifier, Problem
from hexmodel.arrays import Floats, Ints
from hexmodel.certificate.dual import refutation
from hexmodel.losses import structured_hinge, unstructured
from hexmodel.problem import program_of
from hexmodel.program import solver_gap
from hexmodel.rows.compiled import compiled
from hexmodel.solution import Multipliers
from scalable import rank
from scalable.schedule import Schedule
from scalable.settings import Accelerations
from validation.cases.models import TOL, solve_low_rank
from validation.checks.hard_problems import hard_problems


@compiled
def plain_product(starts: Ints, columns: Ints, values: Floats, M: Floats) -> Floats:
    """A CSR matrix times M in plain numba. Adding four rows of M at a time saves most trips of the sum to memory."""
    product = np.zeros((len(starts) - 1, M.shape[1]), dtype=M.dtype)
    number, index = M.dtype.type, np.uintp  # an unsigned index needs no test for wrapping round
    for i in range(len(product)):
        whole = starts[i + 1] - (starts[i + 1] - starts[i]) % 4
        for entry in range(starts[i], whole, 4):
            k, v = columns[entry : entry + 4], values[entry : entry + 4]
            k0, k1, k2, k3 = index(k[0]), index(k[1]), index(k[2]), index(k[3])
            v0, v1, v2, v3 = number(v[0]), number(v[1]), number(v[2]), number(v[3])
            for j in range(M.shape[1]):
                product[i, j] += v0 * M[k0, j] + v1 * M[k1, j] + v2 * M[k2, j] + v3 * M[k3, j]
        for entry in range(index(whole), index(starts[i + 1])):
            k0, v0 = index(columns[entry]), number(values[entry])
            for j in range(M.shape[1]):
                product[i, j] += v0 * M[k0, j]
    return product


def hinge_in_numpy(block: Any, *arguments: Any, value: Any = unstructured._stepped_value) -> Any:
    return value(replace(block, large=False), *arguments)


def lobpcg_in_double(*arguments: Any) -> Floats:
    *problem, _precision, rng = arguments
    return rank._lobpcg(*problem, rng)


#: For each acceleration, the names that are replaced to do without it.
WITHOUT: dict[str, dict[str, Any]] = {
    "vector_product": {"hexmodel.rows.compiled._csr_times": plain_product},
    "compiled_hinge": {"hexmodel.losses.unstructured._stepped_value": hinge_in_numpy},
    "compiled_choice": {"hexmodel.rows.compiled.proximal_choice": structured_hinge._proximal_choice},
    "single_precision": {"scalable.lbfgs.ACCELERATIONS": Accelerations(single_range=1)},
    "single_memory": {"scalable.lbfgs.SINGLE_FROM": np.inf},
    "subspace": {"scalable.lagrangian.ACCELERATIONS": Accelerations(features_per_column=0)},
    "sparse_slopes": {"scalable.lagrangian._add_if_sparse": lambda *_: False},
    "tiles": {"hexmodel.rows.blocks.Block.tiles": lambda block: [(slice(None), block)]},
    "barrier": {"scalable.search.ACCELERATIONS": Accelerations(barrier_share=0)},
    "low_columns": {"scalable.search.refutation": lambda *arguments: refutation(*arguments[:-1])},
    "handed_iterate": {"scalable.search.Multipliers": lambda *fields: Multipliers(*fields[:4])},
    "centering": {"scalable.search.centered": lambda program, point: point},
    "resumed_schedule": {"scalable.schedule.Schedule.resumed": Schedule},
    "single_lobpcg": {"scalable.rank.lowest_directions": lobpcg_in_double},
    "kept_directions": {"scalable.search.first_directions": lambda program, earlier: np.zeros((program.side, 0))},
    "newton": {"scalable.newton.ACCELERATIONS": Accelerations(newton_work=0)},
    "parabola": {"scalable.newton._QuadraticModel.bend": lambda model, direction: 0 * direction},
    "small_duals": {"scalable.schedule.Schedule.follow": lambda *_: 1.0},
    "enlargement": {"hexmodel.presolve.Presolve.enlarged": lambda reduced, start, tol: start},
}


def default_fit(name: str) -> Callable[[], Any]:
    data = load(name)
    return partial(HexClassifier(data.graph).fit, data.X, data.Y)


def enron_hinge() -> Callable[[], Any]:
    data = load("enron")
    return partial(certified, Problem(data.X, data.Y, data.graph), 1e-3)


def enron_words(loss: str) -> Callable[[], Any]:
    data = load("enron")
    return partial(certified, Problem(presence(data.X), data.Y, data.graph, loss=loss, constraints=None), 1e-2)


def amazon_fit(regularization: float) -> Callable[[], Any]:
    data = encoded_amazon(*amazon_by_title(), FeatureEncoder())
    graph = data.graph.with_sibling_exclusions(data.Y)
    return partial(HexClassifier(graph, regularization=regularization).fit, data.X, data.Y)


CASES: dict[str, Callable[[], Callable[[], Any]]] = {
    **{name: partial(default_fit, name) for name in ("rcv1", "imclef07a", "enron")},
    "amazon": partial(amazon_fit, 1.0),
    "amazon_weak": partial(amazon_fit, 0.125),
    "enron_hinge": enron_hinge,
    "enron_structured": partial(enron_words, "structured_hinge"),
}


def without(name: str, work: Callable[[], Any]) -> Any:
    """Do some work without one acceleration."""
    with ExitStack() as stack:
        for target, replacement in WITHOUT[name].items():
            stack.enter_context(patch(target, replacement))
        return work()


def count_certified(problems: list[Problem]) -> int:
    """Count the problems that are solved to the gap that `hexembed validate` asks for."""
    solved = ((program_of(problem), solve_low_rank(problem)) for problem in problems)
    return sum(solver_gap(program, each.objective, each.lower_bound) <= TOL for program, each in solved)


def print_ratios(cases: list[str], names: list[str], repeats: int) -> None:
    warm_up()
    if "vector_product" in names:
        without("vector_product", warm_up)
    for case in cases:
        work = CASES[case]()
        with_all, *others = best_times(work, *(partial(without, name, work) for name in names), repeats=repeats)
        print(f"\n{case}: {with_all:.3g} s with all", flush=True)
        for name, seconds in zip(names, others, strict=True):
            print(f"  without {name:<18}{seconds / with_all:6.2f}", flush=True)


def print_counts(count: int, names: list[str]) -> None:
    work = partial(count_certified, [hard.problem for hard in hard_problems(count, np.random.default_rng(0))])
    print(f"\nhard problems: {work()} of {count} are certified with all", flush=True)
    for name in names:
        print(f"  without {name:<18}{without(name, work):6}", flush=True)


def main(arguments: list[str] | None = None) -> None:
    """Print a ratio for each case and acceleration, or a count of the hard problems for each acceleration."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; by default all")
    parser.add_argument("--without", nargs="+", choices=WITHOUT, default=list(WITHOUT))
    parser.add_argument("--repeats", type=int, default=3, help="take the best of this many runs")
    parser.add_argument("--hard", type=int, metavar="COUNT", help="solve this many hard problems, such as 336")
    add_data_option(parser)
    options = parser.parse_args(arguments)
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown case {min(unknown)!r}; choose from {', '.join(CASES)}")
    print(machine(), flush=True)
    with threadpool_limits(1), patch.dict(os.environ, HEXEMBED_DATA=str(options.data)):
        if options.hard:
            print_counts(options.hard, options.without)
        else:
            print_ratios(options.cases or list(CASES), options.without, options.repeats)


if __name__ == "__main__":
    main()
