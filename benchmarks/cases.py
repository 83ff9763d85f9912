"""The cases of the speed benchmark. Each yields its figures."""

import os
import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from joblib import parallel_config
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import hexembed
from benchmarks import commands, networks, one_row, taxonomy
from benchmarks.datasets import deepest_labels, default_folder, load, load_paths, presence, with_small_indices
from benchmarks.figures import Figure, ratio
from benchmarks.generated import documents, hierarchy, texts
from benchmarks.timing import best_times, timed
from hexembed import (
    CRFClassifier,
    FeatureEncoder,
    HexClassifier,
    LabelGraph,
    Problem,
    TangentConstraints,
    read_dataset,
    scalable,
)
from hexmodel.arrays import Matrix
from hexmodel.graph import toy_graphs
from hexmodel.inference.best_sets import solvers
from hexmodel.presolve import presolve
from hexmodel.problem import program_of
from hexmodel.rows.blocks import threads_over_blocks
from scalable.lagrangian import first_lagrangian
from scalable.rank import first_point
from validation import checker


def default_problem(X: Matrix, Y: Any, graph: LabelGraph) -> Problem:
    """Return the first problem that a default HexClassifier solves."""
    return Problem(X, Y, graph, loss="smooth_hinge", constraints=TangentConstraints(), fit_intercept=True)


def certified(problem: Problem, tol: float) -> hexembed.Solution:
    """Solve, checks and blocks included, and refuse to time a solve that stops short."""
    with warnings.catch_warnings(action="error", category=hexembed.ConvergenceWarning):
        return scalable.solve(replace(problem), tol=tol)


def linear_svc(X: Matrix, Y: Any, repeats: int = 3) -> float:
    """Return the best time of one-vs-rest LinearSVC, with its labels spread over the same threads."""
    peer = OneVsRestClassifier(LinearSVC(random_state=0), n_jobs=int(os.environ.get("OMP_NUM_THREADS", "1")))
    with warnings.catch_warnings(action="ignore"), parallel_config(backend="threading"):
        return best_times(partial(peer.fit, with_small_indices(X), Y), repeats=repeats)[0]


def peak_memory(limit: float) -> Figure:
    """Return the most that this process has held, with the interpreter, the libraries and the data."""
    unit = 1 if sys.platform == "darwin" else 1024
    return Figure("peak memory, GB", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9, at_most=limit)


def warm_up() -> None:
    """Load the compiled loops, or compile them."""
    graph = hierarchy(100)
    problem = default_problem(*documents(1000, 100, graph, words=10), graph)
    with warnings.catch_warnings(action="ignore"):
        for loss in "hinge", "smooth_hinge":
            scalable.solve(replace(problem, loss=loss), max_iter=25)


def rcv1() -> Iterator[Figure]:
    """training against one-vs-rest LinearSVC, and prediction against one product"""
    data = load("rcv1")
    peer = linear_svc(data.X, data.Y)
    (one,) = best_times(partial(certified, default_problem(data.X, data.Y, data.graph), 1e-2), repeats=3)
    yield ratio("one solve / LinearSVC", one, peer)
    classifier = HexClassifier(data.graph)
    (whole,) = best_times(partial(classifier.fit, data.X, data.Y), repeats=3)
    yield ratio("default fit / LinearSVC", whole, peer, at_most=3)
    solution = classifier.solution_
    yield Figure("its objective / 2,930", solution.objective / 2930, str(solution), at_most=1)
    (auto,) = best_times(partial(HexClassifier(data.graph, regularization="auto").fit, data.X, data.Y), repeats=2)
    yield ratio("auto / LinearSVC", auto, peer, at_most=12)
    yield peak_memory(1)
    W = np.random.default_rng(0).normal(size=(data.X.shape[1], len(data.graph)))
    free = replace(default_problem(data.X, data.Y, data.graph), constraints=None)
    with warnings.catch_warnings(action="ignore"):  # a rough model of the same rank, to give inference some work
        unconstrained = scalable.solve(free, rank=classifier.model_.rank, max_iter=100)
    ours, product, inference = best_times(
        partial(classifier.predict, data.X_test),
        lambda: data.X_test @ W > 0,
        lambda: hexembed.map_inference(unconstrained.model.scores(data.X_test), data.graph),
    )
    yield ratio("predict / thresholded product", ours, product, at_most=1)
    yield ratio("unconstrained scores and inference / predict", inference, ours)


def enron() -> Iterator[Figure]:
    """the paper's constraints at regularization 1"""
    data = load("enron")
    peer = linear_svc(data.X, data.Y)
    for loss, tol in ("hinge", 1e-6), ("hinge", 1e-3), ("smooth_hinge", 1e-3):
        (ours,) = best_times(partial(certified, Problem(data.X, data.Y, data.graph, loss=loss), tol), repeats=2)
        yield ratio(f"{loss}, gap {tol:g} / LinearSVC", ours, peer, at_most=20)


def structured() -> Iterator[Figure]:
    """Enron as 0 and 1, no constraints, gap 1e-2"""
    data = load("enron")
    problem = Problem(presence(data.X), data.Y, data.graph, constraints=None)
    solves = (partial(certified, replace(problem, loss=loss), 1e-2) for loss in ("structured_hinge", "hinge"))
    yield ratio("structured hinge / hinge", *best_times(*solves, repeats=2), at_most=4)


def words() -> Iterator[Figure]:
    """RCV1 as 0 and 1, the ranking loss, no constraints, gap 1e-2; against one-vs-rest LinearSVC"""
    data = load("rcv1")
    X = presence(data.X)
    problem = Problem(X, data.Y, data.graph, loss="separation_ranking", constraints=None)
    seconds, _ = timed(partial(certified, problem, 1e-2))
    yield ratio("one solve / LinearSVC", seconds, linear_svc(X, data.Y, repeats=2), at_most=10)


def threads() -> Iterator[Figure]:
    """a fit with "auto" on one thread against two; beside it, matrix products that share nothing"""

    def on(n_threads: int, work: Callable[[], Any]) -> None:
        with threadpool_limits(n_threads):
            work()

    def products(A: Matrix) -> None:
        for _ in range(200):
            A @ A

    for name in "rcv1", "imclef07a":
        data = load(name)
        fit = partial(HexClassifier(data.graph, regularization="auto").fit, data.X, data.Y)
        one, two = best_times(partial(on, 1, fit), partial(on, 2, fit), repeats=2)
        yield ratio(f"{name}: one thread / two", one, two, at_least=1.5)
    matrices = np.ones((2, 300, 300))
    with threadpool_limits(1), ThreadPoolExecutor(2) as pool:
        one, two = best_times(*(lambda run=run: list(run(products, matrices)) for run in (map, pool.map)), repeats=3)
    yield ratio("products: one thread / two", one, two)


def amazon() -> Iterator[Figure]:
    """exactly one path a row, against a flat LinearSVC on the leaves; the features are made beforehand"""
    data = load_paths("amazon_reviews")
    X, Y = data.X, data.Y
    automatic = CRFClassifier(data.graph).fit(X, Y)
    chosen = automatic.regularization_
    fits = {
        "CRF, regularization 1": CRFClassifier(data.graph, regularization=1),
        f"CRF, regularization {chosen:.2g} as chosen": CRFClassifier(data.graph, regularization=chosen),
        "CRF, auto": automatic,
        "wrapping LinearSVC": HexClassifier(data.graph, estimator=LinearSVC(random_state=0)),
    }
    flat = partial(LinearSVC(random_state=0).fit, with_small_indices(X), deepest_labels(Y, data.graph))
    peer, *ours = best_times(flat, *(partial(classifier.fit, X, Y) for classifier in fits.values()), repeats=2)
    for name, seconds, limit in zip(fits, ours, [4, 4, np.inf, np.inf], strict=True):
        yield ratio(f"{name} / LinearSVC", seconds, peer, at_most=limit)


def gradient() -> Iterator[Figure]:
    """one value and gradient of the Lagrangian at rank 32, against its five matrix products in NumPy and SciPy"""
    for name in "rcv1", "imclef07a":
        data, rng = load(name), np.random.default_rng(0)
        program = program_of(default_problem(data.X, data.Y, data.graph))
        point = first_point(
            program, program.model(rng.normal(size=(program.side, 32)) / 8, np.ones(len(data.graph))), 32, rng
        )
        lagrangian, X = first_lagrangian(presolve(program), None), data.X @ program.basis
        U, centers = rng.normal(size=(X.shape[1], 32)), rng.normal(size=(len(data.graph), 32))

        def products(X: Matrix = X, U: Matrix = U, centers: Matrix = centers) -> object:
            mu = X @ U
            E = mu @ centers.T
            return X.T @ (E @ centers), E.T @ mu

        (peer,) = best_times(products, repeats=50)
        with threads_over_blocks():
            (ours,) = best_times(partial(lagrangian, point), repeats=50)
        yield ratio(f"{name}: gradient / products", ours, peer, at_most=1.5)


def growth() -> Iterator[Figure]:
    """ten times the rows, features or labels of 5,000 × 5,000 × 50; 60 iterations at rank 16, all overheads included"""

    def cost(n_rows: int, n_features: int, n_labels: int) -> tuple[float, float]:
        graph = hierarchy(n_labels)
        X, Y = documents(n_rows, n_features, graph)

        def solve() -> hexembed.Solution:
            with warnings.catch_warnings(action="ignore"):
                return scalable.solve(default_problem(X, Y, graph), rank=16, max_iter=60, tol=1e-9)

        (seconds,) = best_times(solve, repeats=2)
        tracemalloc.start()
        iterations, memory = solve().history[-1].iteration, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return seconds / iterations, memory / 1e6

    base = np.array([5000, 5000, 50])
    base_seconds, base_memory = cost(*base.tolist())
    for name, factors in zip(["rows", "features", "labels"], 1 + 9 * np.eye(3, dtype=int), strict=True):
        seconds, memory = cost(*(base * factors).tolist())
        yield ratio(f"{name}: time per iteration", seconds, base_seconds, at_most=12)
        yield Figure(f"{name}: memory", memory / base_memory, f"{memory:.0f} MB / {base_memory:.0f} MB", at_most=12)


def _generated(n_rows: int, n_features: int, n_labels: int, words: int, gigabytes: float) -> Iterator[Figure]:
    graph = hierarchy(n_labels)
    X, Y = documents(n_rows, n_features, graph, words=words)
    seconds, solution = timed(lambda: scalable.solve(default_problem(X, Y, graph), tol=1e-2))
    yield Figure("gap", solution.gap, f"rank {solution.rank}, {X.nnz:,} nonzeros", at_most=1e-2)
    yield peak_memory(gigabytes)
    yield ratio("one solve / LinearSVC", seconds, linear_svc(X, Y, repeats=1))


def wide() -> Iterator[Figure]:
    """WIPO's shape, generated: 1,352 × 74,435, 183 labels"""
    return _generated(1352, 74_435, 183, 1000, 1)


def tall() -> Iterator[Figure]:
    """200,000 × 20,000 sparse, 100 labels, generated"""
    return _generated(200_000, 20_000, 100, 30, 2)


def eisen_go() -> Iterator[Figure]:
    """3,573 labels in a DAG of depth 14; the default HexClassifier"""
    train = read_dataset(default_folder() / "eisen_GO" / "eisen_GO.train.arff")
    valid, test = (
        read_dataset(default_folder() / "eisen_GO" / f"eisen_GO.{part}.arff", like=train) for part in ("valid", "test")
    )
    encoder, Y = FeatureEncoder(), np.vstack([train.Y, valid.Y])
    X = encoder.fit_transform(np.vstack([train.X, valid.X]))
    seconds, classifier = timed(partial(HexClassifier(train.graph).fit, X, Y))
    score = partial(f1_score, test.Y, average="micro")
    constant = score(np.tile(Y.mean(axis=0) > 0.5, (len(test.Y), 1)))
    yield Figure("seconds", seconds, str(hexembed.verify(classifier.solution_.model, train.graph)), at_most=300)
    yield peak_memory(2)
    yield Figure("gap", classifier.solution_.gap, f"rank {classifier.solution_.rank}")
    yield Figure(
        "micro-F1, against the constant's", score(classifier.predict(encoder.transform(test.X))), at_least=constant
    )


def group() -> Iterator[Figure]:
    """one exclusive group of 10,000 labels; the graph is built anew, and nothing is kept from an earlier call"""
    rng = np.random.default_rng(0)
    labels = range(10_000)
    scores = rng.normal(size=(200, len(labels)))

    def decode(clauses: list[Any]) -> None:
        solvers.cache_clear()
        hexembed.map_inference(scores, LabelGraph(labels, excludes=[labels], clauses=clauses))

    peer, *ours = best_times(partial(np.sort, scores), partial(decode, []), partial(decode, [([], labels)]), repeats=5)
    for name, seconds in zip(["at most one", "exactly one"], ours, strict=True):
        yield ratio(f"{name}: build, decode 200 rows / sort", seconds, peer, at_most=100)
    graph = LabelGraph(labels, excludes=[labels])
    model = hexembed.ScoreModel(np.eye(32), rng.normal(size=(len(labels), 32)), np.full(len(labels), 3.0))
    seconds, model = timed(partial(hexembed.repair, model, graph, TangentConstraints()))
    yield Figure("repair at rank 32: seconds", seconds)
    seconds, proof = timed(partial(hexembed.verify, model, graph))
    yield Figure("verify: seconds", seconds, str(proof))
    yield peak_memory(1)


def google() -> Iterator[Figure]:
    """Google's 5,795 categories and 50,000 generated texts; whole commands, with --exactly-one"""
    path = default_folder() / "hierarchies" / "google_product_taxonomy.en-US.txt"
    graph = hexembed.read_graph(path)
    rows, leaves = texts(100_000, graph)
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        train, new, model, predicted = (Path(folder, name) for name in ("train.csv", "new.csv", "model", "out.csv"))
        taxonomy.write_rows(train, rows[::2], leaves[::2], graph)
        taxonomy.write_rows(new, rows[1::2], leaves[1::2], graph)
        options = "--text", "text", "--labels", "category", "--graph", path, "--exactly-one", "-o", model
        for method in "--method crf", "--wrap svm":
            fit = taxonomy.run_command("fit", train, *options, *method.split())
            yield Figure(f"{method}: fit and save, GB", fit.gigabytes, f"{fit.seconds:.0f} s", at_most=3)
            run = taxonomy.run_command("predict", model, new, "-o", predicted)
            yield Figure(f"{method}: load and predict 50,000, GB", run.gigabytes, f"{run.seconds:.0f} s", at_most=3)
            yield Figure(f"{method}: leaves right", taxonomy.share_right(predicted, leaves[1::2], graph))
            seconds.append(fit.seconds)
    if find_spec("hiclass"):
        peer = taxonomy.hiclass_seconds(rows[::2], leaves[::2], graph)
        yield ratio("the faster command / HiClass's fit", min(seconds), peer, at_most=5)


def checking() -> Iterator[Figure]:
    """the check of a certificate file, in CPU time; generated rows under 30 labels, tangent constraints"""
    graph = toy_graphs.tree(5, 2)
    for side, n_rows, loss, limit in (60, 1000, "hinge", 60), (60, 1000, "logistic", 60), (150, 300, "hinge", np.inf):
        data = hexembed.make_dataset(graph, n_samples=n_rows, n_features=side - len(graph))
        problem = Problem(data.X, data.Y, graph, loss=loss, constraints=TangentConstraints())
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "certificate.json")
            hexembed.write_certificate(problem, certified(problem, 1e-2), path)
            started = time.process_time()
            checker.check(path.read_text())
        yield Figure(f"side {side}, {n_rows:,} rows, {loss}: seconds", time.process_time() - started, at_most=limit)


def start() -> Iterator[Figure]:
    """a new interpreter"""

    def python(*arguments: str) -> Callable[[], Any]:
        return partial(subprocess.run, [sys.executable, *arguments], capture_output=True, text=True, check=True)

    for name, arguments in (
        ("import hexembed", ["-c", "import hexembed"]),
        ("hexembed --help", ["-m", "hexembed", "--help"]),
    ):
        ours, bare = best_times(python(*arguments), python("-c", "pass"), repeats=5)
        imports = {line.split("|")[-1].strip() for line in python("-X", "importtime", *arguments)().stderr.splitlines()}
        yield Figure(f"{name}: seconds", ours, f"Python alone takes {bare:.3f} s", at_most=0.5)
        yield Figure(f"{name}: of cvxpy, matplotlib, numba", len(imports & {"cvxpy", "matplotlib", "numba"}), at_most=0)


def cluster() -> Iterator[Figure]:
    """one gradient at rank 16 on two Dask workers of one thread each, against the same rows in memory"""
    import dask.array as da
    from distributed import Client, LocalCluster

    graph, rng = hierarchy(100), np.random.default_rng(0)
    options: dict[str, Any] = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as workers, Client(workers):
        for n_rows in 10_000, 100_000, 1_000_000:
            X = da.random.default_rng(0).normal(size=(n_rows, 50), chunks=(n_rows // 4, -1))
            Y = da.tile(da.from_array(graph.close(np.eye(100)).astype(np.int8)), (25, 1)).rechunk(-1)
            Y = da.tile(Y, (n_rows // 2500, 1))
            programs = [program_of(default_problem(x, y, graph)) for x, y in [(X, Y), (X.compute(), Y.compute())]]
            point = first_point(programs[1], None, 16, rng)
            with threads_over_blocks():
                times = best_times(*(partial(first_lagrangian(presolve(p), None), point) for p in programs), repeats=5)
            yield ratio(f"{n_rows:,} × 50, 100 labels: Dask / in memory", times[0], times[1])


ALL = [rcv1, enron, structured, words, threads, amazon, gradient, growth, wide, tall, eisen_go, group, google]
ALL += [checking, start, cluster, *networks.ALL, *commands.ALL, *one_row.ALL]
