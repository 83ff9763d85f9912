"""Accuracy on public data sets, beside a constant predictor and the usual peers.

    python -m benchmarks.accuracy [SET ...] [--methods NAME ...] [--seed N] [--network-seeds N ...] [--data FOLDER]

First come the targets of the command with no options, which is the method `defaults`. Then it prints Markdown tables, a
line at a time: one with siblings excluded, and one under exactly-one rules for a set whose rows each have one path.
Every setting is either fixed here for all the sets or chosen on held-out training rows.
HiClass is included if it is installed: pip install "hexembed[benchmarks]". With the extra `torch`, the sets that
C-HMCNN was published on get a table of networks.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any, TypeAlias

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC

from benchmarks import defaults
from benchmarks.datasets import (
    FILES,
    ONE_PATH,
    ONTOLOGY,
    Split,
    add_data_option,
    load,
    load_paths,
    with_small_indices,
)
from hexembed import CRFClassifier, HexClassifier, InferenceClassifier, LabelGraph, NeuralClassifier, Status
from hexembed.metrics import evaluate, leaf_calibration_error, pooled_average_precision
from hexmodel.arrays import Floats
from hexmodel.graph import rules_of

#: AU(PRC) as Giunchiglia and Lukasiewicz published it for C-HMCNN, trained on train plus valid. Not rerun.
QUOTED = {"enron": 0.756, "imclef07a": 0.956, "diatoms": 0.758, "eisen_FUN": 0.306, "eisen_GO": 0.455}
HEADER = ("Method", "Hamming %", "Micro-F1", "Exact match", "AU(PRC)", "Brier", "Inconsistent rows")
PATH_HEADER = ("Method", "Leaf accuracy", "Micro-F1", "AU(PRC)", "Brier", "Calibration error")
NETWORK_HEADER = ("Head", "Seed", "AU(PRC)", "Micro-F1", "Exact match", "Inconsistent rows", "CPU seconds", "Recipe")
#: The settings of each network but the graph. With no graph, the CRF is a plain sigmoid for each label.
NETWORKS = {
    "crf_head": {"head": "crf"},
    "ball_head": {"head": "balls"},
    "sigmoid_head": {"graph": None, "decision": "map"},
}
#: The paper's setting converges slowly on hundreds of labels. A line says so if it stopped at this limit.
PAPER_MAX_ITER = 1500

#: A method's name, its test predictions, and its test probabilities if it has any.
Result: TypeAlias = tuple[str, Any, Floats | None]
Method: TypeAlias = Callable[[Split], Iterator[Result]]


def constant(split: Split) -> Iterator[Result]:
    frequencies = np.broadcast_to(split.Y.mean(axis=0), split.Y_test.shape)
    yield "Constant", frequencies > 0.5, frequencies


def on_raw_features(split: Split) -> Iterator[Result]:
    paper = HexClassifier(split.graph, loss="hinge", constraints="paper", fit_intercept=False, max_iter=PAPER_MAX_ITER)
    yield _result("**Paper**, λ = 1", paper.fit(split.X, split.Y), split)
    clf = HexClassifier(split.graph, regularization="auto").fit(split.X, split.Y)
    yield _result(f"**Linear**, auto: λ = {clf.regularization_:.2g}, stretch {clf.stretch_:g}", clf, split)


def crf(split: Split) -> Iterator[Result]:
    clf = CRFClassifier(split.graph).fit(split.X, split.Y)
    yield _result(f"**CRF**, λ = {clf.regularization_:.2g}", clf, split)


def flat_svc(split: Split) -> Iterator[Result]:
    yield "Flat LinearSVC on the leaves", defaults.flat_svc_leaves(split), None


def svc_under_rules(split: Split) -> Iterator[Result]:
    for name, kind in ("**Wrapping** LinearSVC", HexClassifier), ("**Inference** on LinearSVC", InferenceClassifier):
        yield _result(name, kind(split.graph, estimator=LinearSVC(random_state=0)).fit(split.X, split.Y), split)


def logistic_regression(split: Split) -> Iterator[Result]:
    clf = InferenceClassifier(split.graph, estimator=LogisticRegression(C=10, max_iter=1000)).fit(split.X, split.Y)
    yield _alone("Logistic regression", clf, split)


def linear_svc(split: Split) -> Iterator[Result]:
    yield from _around("LinearSVC", LinearSVC(random_state=0), split)


def mlp(split: Split) -> Iterator[Result]:
    """One hidden layer of 1024 units, or fewer if that would be over four million weights."""
    used = VarianceThreshold().fit(split.X).get_support().sum()
    width = min(1024, 4_000_000 // used)
    network = MLPClassifier((width,), alpha=1e-3, learning_rate_init=5e-3, max_iter=40, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the 40 epochs are meant
        fitted = make_pipeline(VarianceThreshold(), network).fit(split.X, split.Y)
    yield from _around("MLP", FrozenEstimator(fitted), split)


def kernel_ridge(split: Split) -> Iterator[Result]:
    """Ridge regression on RBF features, with the γ and α of the best AU(PRC) on a fifth of the training rows."""
    X, X_held, Y, Y_held = train_test_split(split.X, split.Y, test_size=0.2, random_state=0)
    areas = {}
    for gamma in (0.5, 1, 2):
        kernel = _kernel_ridge(gamma, 1, len(Y))[0].fit(X)
        features, held = kernel.transform(X), kernel.transform(X_held)
        for alpha in (0.01, 0.03, 0.1, 0.3, 1):
            scores = RidgeClassifier(alpha).fit(features, Y).decision_function(held)
            areas[gamma, alpha] = pooled_average_precision(Y_held, scores, split.graph)
    gamma, alpha = max(areas, key=areas.__getitem__)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "n_components > n_samples")  # in the smaller fit that calibrates
        clf = HexClassifier(split.graph, estimator=_kernel_ridge(gamma, alpha, len(split.Y))).fit(split.X, split.Y)
    yield _alone(f"Kernel ridge, γ = {gamma:g}, α = {alpha:g}", clf, split)
    yield _result("**Wrapping** kernel ridge", clf, split)


def hiclass(split: Split) -> Iterator[Result]:
    """One multiclass LinearSVC at each parent."""
    depths = rules_of(split.graph).depths
    levels = [np.flatnonzero(depths == depth) for depth in range(depths.max() + 1)]
    if not find_spec("hiclass"):
        return
    from hiclass import LocalClassifierPerParentNode

    steps = [np.where(split.Y[:, k].any(axis=1), k[split.Y[:, k].argmax(axis=1)].astype(str), "") for k in levels]
    clf = LocalClassifierPerParentNode(LinearSVC(random_state=0)).fit(
        with_small_indices(split.X), np.column_stack(steps)
    )
    paths = [[split.graph.labels[int(step)] for step in path if step] for path in clf.predict(split.X_test)]
    yield "HiClass, LinearSVC at each parent", split.graph.encode(paths), None


METHODS = (constant, logistic_regression, on_raw_features, crf, linear_svc, mlp, kernel_ridge)
PATH_METHODS = (flat_svc, hiclass, crf, svc_under_rules)


def _kernel_ridge(gamma: float, alpha: float, n_rows: int) -> Pipeline:
    return make_pipeline(Nystroem(gamma=gamma, n_components=min(2500, n_rows), random_state=0), RidgeClassifier(alpha))


def _around(name: str, peer: Any, split: Split) -> Iterator[Result]:
    decoded = InferenceClassifier(split.graph, estimator=peer).fit(split.X, split.Y)
    yield _alone(name, decoded, split)
    yield _result(f"**Wrapping** {name}", HexClassifier(split.graph, estimator=peer).fit(split.X, split.Y), split)
    yield _result(f"**Inference** on {name}", decoded, split)


def _alone(name: str, clf: Any, split: Split) -> Result:
    """The wrapped classifier's own decisions and ranking. Scores become probabilities by one slope."""
    scores = clf.estimator_.scores(split.X_test)
    return name, scores > 0, expit(clf.link_(scores))


def _result(name: str, clf: Any, split: Split) -> Result:
    if clf.threshold_ is not None:
        name += f", threshold {clf.threshold_:g}"
    if hasattr(clf, "solution_") and clf.solution_.status is not Status.OPTIMAL:
        name += f" (stopped at a gap of {clf.solution_.gap:.2f})"
    return name, clf.predict(split.X_test), clf.predict_proba(split.X_test)


def _print_line(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def report(name: str, split: Split, methods: list[Method]) -> None:
    """Print a data set's table."""
    conflicts = split.graph.violations(split.Y_test).sum()
    print(f"\n### {name}\n\n{len(split.Y_test):,} test rows, of which {conflicts} break an exclusion.\n")
    _print_line(*HEADER)
    _print_line("---", *["---:"] * (len(HEADER) - 1))
    for method in methods:
        for title, predicted, probabilities in method(split):
            found = evaluate(split.Y_test, predicted, split.graph, probabilities=probabilities).model
            decisions = f"{100 * found.hamming_loss:.3f}", f"{found.micro_f1:.3f}", f"{found.exact_match:.3f}"
            ranking = (
                ("", "") if probabilities is None else (f"{found.average_precision:.3f}", f"{found.brier_score:.4f}")
            )
            _print_line(title, *decisions, *ranking, str(found.inconsistent_rows))
    if name in QUOTED:
        _print_line("C-HMCNN, as quoted", "", "", "", f"{QUOTED[name]:.3f}", "", "")


def report_paths(name: str, split: Split, methods: list[Method]) -> None:
    """Print the table of a data set under exactly-one rules."""
    print(
        f"\n### {name}, exactly one\n\n{len(split.Y):,} training and {len(split.Y_test):,} test rows; {split.graph}.\n"
    )
    _print_line(*PATH_HEADER)
    _print_line("---", *["---:"] * (len(PATH_HEADER) - 1))
    for method in methods:
        for title, predicted, probabilities in method(split):
            found = evaluate(split.Y_test, predicted, split.graph, probabilities=probabilities).model
            ranking = ["", "", ""]
            if probabilities is not None:
                error = leaf_calibration_error(split.Y_test, probabilities, split.graph)
                ranking = [f"{found.average_precision:.3f}", f"{found.brier_score:.4f}", f"{error:.3f}"]
            _print_line(title, f"{found.leaf_accuracy:.3f}", f"{found.micro_f1:.3f}", *ranking)


def report_networks(name: str, split: Split, heads: list[str], seeds: list[int]) -> None:
    """Print a line for each fit of a `NeuralClassifier`, and the means over the seeds.

    The graph is the hierarchy alone, as C-HMCNN has it, or that of ``--exactly-one`` if every row has one path.
    """
    graph = LabelGraph(split.graph.labels, implies=split.graph.implies)
    graph = graph.with_exactly_one(split.Y) if name in ONE_PATH else graph
    # C-HMCNN leaves the ontology's three top terms, which every row has, out of the score.
    scored = rules_of(graph).depths > (0 if name in ONTOLOGY else -1)
    Y_test = split.Y_test[:, scored]
    print(f"\n### {name}, networks\n\n{len(Y_test):,} test rows; {scored.sum():,} labels scored; {graph}.\n")
    _print_line(*NETWORK_HEADER)
    _print_line("---", *["---:"] * (len(NETWORK_HEADER) - 2), "---")
    formats = (".4f", ".3f", ".3f", ".0f", ".0f")
    for head in heads:
        figures = []
        for seed in seeds:
            started = time.process_time()
            clf = NeuralClassifier(**{"graph": graph, **NETWORKS[head]}, random_state=seed).fit(split.X, split.Y)
            seconds = time.process_time() - started
            predicted = clf.predict(split.X_test)
            area = average_precision_score(Y_test.ravel(), clf.predict_proba(split.X_test)[:, scored].ravel())
            f1 = f1_score(Y_test.ravel(), predicted[:, scored].ravel())
            exact_match = (predicted == split.Y_test).all(axis=1).mean()
            figures.append([area, f1, exact_match, graph.violations(predicted).sum(), seconds])
            _print_line(head, str(seed), *map(format, figures[-1], formats), f"{clf.n_networks_} of {clf.recipe_}")
        _print_line(f"**{head}**", "mean", *map(format, np.mean(figures, axis=0), formats), "")
    _print_line("C-HMCNN, as quoted", "", f"{QUOTED[name]:.3f}", *[""] * 5)


def main(arguments: list[str] | None = None) -> None:
    """Run the chosen data sets, one after another."""
    sets = list(dict.fromkeys([*ONE_PATH, *FILES, *ONTOLOGY]))
    methods = ["defaults", *sorted({method.__name__ for method in METHODS + PATH_METHODS})]
    installed = [*methods, *(NETWORKS if find_spec("torch") else ())]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="SET", help=f"any of {', '.join(sets)}; by default all")
    parser.add_argument("--methods", nargs="+", choices=[*methods, *NETWORKS], default=installed, help="by default all")
    parser.add_argument("--seed", type=int, default=0, help="which titles of amazon_reviews are tested on")
    parser.add_argument("--network-seeds", type=int, nargs="+", default=[0, 1, 2], metavar="N", help="by default 0 1 2")
    add_data_option(parser)
    options = parser.parse_args(arguments)
    if unknown := set(options.names) - set(sets):
        parser.error(f"unknown set {min(unknown)!r}; choose from {', '.join(sets)}")
    if not options.data.is_dir():
        parser.error(f"there is no folder {options.data}; name the one that holds the data sets with --data")
    if "defaults" in options.methods:
        print("\n### The command with no options\n")
        for figure in defaults.figures(options.names or sets, options.data, options.seed):
            print(figure, flush=True)
    for name in options.names or sets:
        if name in ONE_PATH and (chosen := [each for each in PATH_METHODS if each.__name__ in options.methods]):
            report_paths(name, load_paths(name, options.data, options.seed), chosen)
        if name in FILES and (chosen := [each for each in METHODS if each.__name__ in options.methods]):
            report(name, load(name, options.data), chosen)
        if name in QUOTED and (heads := [head for head in NETWORKS if head in options.methods]):
            report_networks(name, load(name, options.data), heads, options.network_seeds)


if __name__ == "__main__":
    main()
