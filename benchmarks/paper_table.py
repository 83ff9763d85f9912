"""Table 2 of the paper under two protocols, and a figure that shows why they differ.

python -m benchmarks.paper_table [enron] [rcv1] [--wipo TRAIN TEST] [--data FOLDER] [--figure FILE | --table-only]
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import f1_score, hamming_loss
from sklearn.model_selection import train_test_split

from benchmarks.datasets import Split, add_data_option, load, presence
from benchmarks.timing import best_times, machine
from hexembed import (
    FeatureEncoder,
    LabelGraph,
    PaperConstraints,
    Problem,
    Solution,
    Status,
    map_inference,
    read_dataset,
)
from hexembed.plots.canvas import COLORS, GREY
from hexmodel.arrays import Ints
from hexmodel.text import format_table
from scalable.solver import solve_quietly

MODELS: dict[str, dict[str, Any]] = {
    "unconstrained": {"loss": "separation_ranking", "constraints": None},
    "constrained": {"loss": "separation_ranking", "constraints": PaperConstraints()},
    "inference": {"loss": "structured_hinge", "constraints": None},
}
#: The two models that differ only in the constraints.
COMPARED = ("unconstrained", "constrained")
#: The paper's error in % and test time in seconds, for the three models in that order.
PAPER = {
    "enron": [(12.4, 0.054), (9.8, 0.054), (6.8, 0.481)],
    "wipo": [(21.0, 0.070), (2.6, 0.070), (2.7, 0.389)],
    "rcv1": [(27.1, 0.60), (4.0, 0.60), (29.3, 5.20)],
}
#: The λ that are tried under each protocol, and the lengths to which unit rows are stretched at λ = 1.
REGULARIZATIONS = {"unscaled": (0.3, 1, 3, 10, 30, 100, 300), "unit rows": (0.03, 0.1, 0.3, 1, 3, 10, 30)}
LENGTHS = (0.5, 1, 2, 3, 4, 6, 8)
HEADER = ["", "error %", "paper", "micro-F1", "inconsistent", "ms", "ratio", "paper", "gap", "rank", "training, s"]
CAUSES = ["", "error %", "false positives %", "training error %", "shortest fifth %", "longest fifth %", "at x = 0"]
UNCERTIFIED = "*"


@dataclass(frozen=True, eq=False)
class Experiment:
    """One data set under one protocol. Each model is trained once."""

    data: Split
    tol: float
    time_limit: float
    _solved: dict[tuple[str, float], Solution] = field(default_factory=dict, init=False)

    def solution(self, model: str, regularization: float = 1) -> Solution:
        """Train one of `MODELS`. Whatever reports it marks a solve that is not certified."""
        if (model, regularization) not in self._solved:
            problem = Problem(self.data.X, self.data.Y, self.data.graph, regularization=regularization, **MODELS[model])
            self._solved[model, regularization] = solve_quietly(problem, tol=self.tol, time_limit=self.time_limit)
        return self._solved[model, regularization]

    def predict(self, model: str, regularization: float = 1) -> Ints:
        """Label the test rows as that model does."""
        balls = self.solution(model, regularization).model
        if model == "inference":
            return map_inference(balls.scores(self.data.X_test), self.data.graph)
        return balls.predict(self.data.X_test)

    def error(self, model: str, regularization: float = 1) -> float:
        """Return the test error in %."""
        return percent_wrong(self.data.Y_test, self.predict(model, regularization))

    def is_certified(self, model: str, regularization: float = 1) -> bool:
        """Whether the solve reached `tol`."""
        return self.solution(model, regularization).status is Status.OPTIMAL

    def constant(self) -> Ints:
        """Give every test row each label's majority value in training."""
        return np.tile(self.data.Y.mean(axis=0) > 0.5, (len(self.data.Y_test), 1)).astype(np.int64)

    def varied(self, **changes: Any) -> "Experiment":
        """Return the same experiment on other features, rows or rules."""
        return replace(self, data=replace(self.data, **changes))

    def tuned(self, regularizations: tuple[float, ...]) -> dict[str, float]:
        """Return the λ at which each of `COMPARED` errs least on a quarter of the training rows, held out."""
        X, X_held, Y, Y_held = train_test_split(self.data.X, self.data.Y, test_size=0.25, random_state=0)
        trial = self.varied(X=X, Y=Y, X_test=X_held, Y_test=Y_held)
        return {model: min(regularizations, key=partial(trial.error, model)) for model in COMPARED}


def load_wipo(train_path: Path, test_path: Path) -> Split:
    """Read WIPO's two sparse Clus ARFF files."""
    train = read_dataset(train_path)
    test, encoder = read_dataset(test_path, like=train), FeatureEncoder().fit(train.X)
    graph = train.graph.with_sibling_exclusions(train.Y)
    return Split(encoder.transform(train.X), train.Y, encoder.transform(test.X), test.Y, graph)


def percent_wrong(Y: Ints, predicted: Ints) -> float:
    """Return the Hamming loss in %."""
    return 100 * hamming_loss(Y, predicted)


def table(name: str, experiment: Experiment, tuned: dict[str, float]) -> Iterator[list[str]]:
    """Yield the cells under `HEADER`. `ratio` is prediction time over that of the constrained model."""
    data = experiment.data

    def accuracy(predicted: Ints, paper: str = "") -> list[str]:
        f1 = f1_score(data.Y_test, predicted, average="micro", zero_division=0)
        inconsistent = data.graph.violations(predicted).sum()
        return [f"{percent_wrong(data.Y_test, predicted):.2f}", paper, f"{f1:.3f}", f"{inconsistent}"]

    def solve(model: str, regularization: float = 1) -> list[str]:
        solution = experiment.solution(model, regularization)
        mark = "" if experiment.is_certified(model, regularization) else UNCERTIFIED
        return [f"{solution.gap:.1e}{mark}", f"{solution.rank}", f"{solution.history[-1].seconds:.1f}"]

    solves = [solve(model) for model in MODELS]  # before the clock starts
    seconds = best_times(*(partial(experiment.predict, model) for model in MODELS))
    for k, model in enumerate(MODELS):
        error, paper_seconds = PAPER[name][k]
        ratios = [f"{seconds[k] / seconds[1]:.1f}", f"{paper_seconds / PAPER[name][1][1]:.1f}"]
        yield [model, *accuracy(experiment.predict(model), f"{error}"), f"{1000 * seconds[k]:.2f}", *ratios, *solves[k]]
    yield ["constant", *accuracy(experiment.constant()), *[""] * 6]
    for model, best in tuned.items():
        yield [
            f"{model}, tuned to {best:g}",
            *accuracy(experiment.predict(model, best)),
            *[""] * 3,
            *solve(model, best),
        ]


def causes(unscaled: Experiment, unit: Experiment) -> Iterator[list[str]]:
    """Yield the cells under `CAUSES`: where the errors fall, and how many labels a row with no word gets."""
    data = unscaled.data
    only_implications = unscaled.varied(graph=LabelGraph(data.graph.labels, implies=data.graph.implies))
    only_exclusions = unscaled.varied(graph=LabelGraph(data.graph.labels, excludes=data.graph.excludes))
    shortest, *_, longest = np.array_split(np.argsort(data.X_test.sum(axis=1), kind="stable"), 5)
    for title, experiment, model, regularization in [
        ("unscaled, unconstrained", unscaled, "unconstrained", 1),
        ("unscaled, implications alone", only_implications, "constrained", 1),
        ("unscaled, exclusions alone", only_exclusions, "constrained", 1),
        ("unscaled, constrained", unscaled, "constrained", 1),
        ("unit rows, unconstrained", unit, "unconstrained", 1),
        ("the same at the weakest λ", unit, "unconstrained", min(REGULARIZATIONS["unit rows"])),
    ]:
        balls = experiment.solution(model, regularization).model
        predicted = experiment.predict(model, regularization)
        percentages = [
            percent_wrong(data.Y_test, predicted),
            100 * np.mean(predicted > data.Y_test),
            percent_wrong(data.Y, balls.predict(experiment.data.X)),
            *(percent_wrong(data.Y_test[rows], predicted[rows]) for rows in (shortest, longest)),
        ]
        n_at_zero = balls.predict(np.zeros((1, data.X.shape[1]))).sum()
        mark = "" if experiment.is_certified(model, regularization) else UNCERTIFIED
        yield [title + mark, *(f"{each:.2f}" for each in percentages), f"{n_at_zero} of {len(data.graph)}"]


def draw(ax: Axes, steps: dict[float, tuple[Experiment, float]], tuned_error: float) -> None:
    """Draw both models' errors against whatever the steps vary. Each step is an experiment and a λ."""
    for model, color in zip(COMPARED, COLORS[1::-1], strict=True):
        errors = [experiment.error(model, regularization) for experiment, regularization in steps.values()]
        ax.plot(list(steps), errors, "o-", color=color, markersize=4, label=model)
        for (x, (experiment, regularization)), error in zip(steps.items(), errors, strict=True):
            if not experiment.is_certified(model, regularization):
                ax.annotate(UNCERTIFIED, (x, error), xytext=(3, 1), textcoords="offset points", color=color)
    first, _ = next(iter(steps.values()))
    ax.axhline(percent_wrong(first.data.Y_test, first.constant()), color=GREY, linewidth=1, label="constant")
    ax.axhline(tuned_error, color=COLORS[1], linewidth=1, linestyle="--", label="unconstrained, λ tuned")
    ax.set_xscale("log")
    ax.set_xticks(list(steps), [f"{x:g}" for x in steps])
    ax.minorticks_off()
    ax.spines[["top", "right"]].set_visible(False)


def protocols(unit: Experiment) -> dict[str, Experiment]:
    """Return the experiment on rows of 0 and 1, and on rows of unit length."""
    return {"unscaled": unit.varied(X=presence(unit.data.X), X_test=presence(unit.data.X_test)), "unit rows": unit}


def print_table(name: str, protocol: str, experiment: Experiment, tuned: dict[str, float]) -> None:
    """Print the rows of Table 2 for one data set under one protocol."""
    print(f"\n{name}, {protocol}\n{format_table([HEADER, *table(name, experiment, tuned)])}", flush=True)


def report(name: str, unit: Experiment, axes: list[Axes]) -> None:
    """Print one data set's tables, and draw its row of the figure."""
    data = unit.data
    experiments = protocols(unit)
    unscaled = experiments["unscaled"]
    print(f"\n{name}: {data.X.shape[0]:,} training and {len(data.Y_test):,} test rows, {data.graph}")
    print(f"The median length of an unscaled row is {np.median(np.sqrt(unscaled.data.X.sum(axis=1))):.1f}.")
    tuned_errors = {}
    for ax, (protocol, experiment) in zip(axes[:2], experiments.items(), strict=True):
        tuned = experiment.tuned(REGULARIZATIONS[protocol])
        print_table(name, protocol, experiment, tuned)
        tuned_errors[protocol] = experiment.error("unconstrained", tuned["unconstrained"])
        draw(ax, {each: (experiment, each) for each in REGULARIZATIONS[protocol]}, tuned_errors[protocol])
        ax.set(title=f"{name}, {protocol}", xlabel="λ")
    print(f"\n{name}, where the errors fall\n{format_table([CAUSES, *causes(unscaled, unit)])}", flush=True)
    stretched = {length: (unit.varied(X=length * data.X, X_test=length * data.X_test), 1.0) for length in LENGTHS}
    draw(axes[2], stretched, tuned_errors["unit rows"])
    axes[2].set(title=f"{name}, unit rows stretched, λ = 1", xlabel="length of every row")
    axes[0].set_ylabel("test error, %")


def main(arguments: list[str] | None = None) -> None:
    """Train, print each data set's tables, and save the figure."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="enron, rcv1 or wipo; by default all that are at hand")
    parser.add_argument("--wipo", nargs=2, type=Path, metavar=("TRAIN", "TEST"), help="WIPO's two ARFF files")
    parser.add_argument("--tol", type=float, default=1e-2, help="the gap to certify")
    parser.add_argument("--time-limit", type=float, default=600, help="seconds for each solve (default 600)")
    parser.add_argument("--table-only", action="store_true", help="only the three models at λ = 1, and no figure")
    parser.add_argument("--figure", type=Path, default=Path("paper_table.png"), help="(default paper_table.png)")
    add_data_option(parser)
    options = parser.parse_args(arguments)
    if unknown := set(options.names) - set(PAPER):
        parser.error(f"unknown data set {min(unknown)!r}; choose from {', '.join(PAPER)}")
    if not options.figure.parent.is_dir():
        parser.error(f"the folder {options.figure.parent} does not exist")
    print(machine())
    names = list(options.names or PAPER)
    if "wipo" in names and not options.wipo:
        print("\nwipo: not measured. Pass its files with --wipo TRAIN TEST.")
        names.remove("wipo")
    splits = {name: load_wipo(*options.wipo) if name == "wipo" else load(name, options.data) for name in names}
    units = {name: Experiment(data, options.tol, options.time_limit) for name, data in splits.items()}
    if options.table_only or not names:
        for name, unit in units.items():
            for protocol, experiment in protocols(unit).items():
                print_table(name, protocol, experiment, {})
        return
    figure = Figure(figsize=(10, 0.4 + 2.9 * len(names)), layout="constrained")
    for name, axes in zip(names, figure.subplots(len(names), 3, sharey="row", squeeze=False), strict=True):
        report(name, units[name], list(axes))
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(options.figure)
    print(f"\n{UNCERTIFIED} marks a solve that is not certified to {options.tol:g}. The figure is in {options.figure}.")


if __name__ == "__main__":
    main()
