"""How well `with_labels` predicts leaves that training never saw, on generated data.

python -m benchmarks.unseen_labels [--seeds N]
"""

import argparse
import warnings
from typing import NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score, f1_score

from hexembed import HexClassifier, LabelGraph
from hexmodel.arrays import Floats, Ints
from hexmodel.text import format_table

N_GROUPS = 3
N_ATTRIBUTES = 4
N_FEATURES = 20
#: Lengths among the features, where one unit of an attribute is 1/3.
GROUP_DISTANCE = 4 / 3
NOISE = 0.2 / 3
#: The defaults of `with_labels` were chosen on lower seeds.
FIRST_SEED = 100
FAMILIES = ("free", "exclusive", "exactly one")
THRESHOLD = 0.4
MEASURES = (
    "seen F1",
    "unseen F1",
    "make_room",
    f"at threshold {THRESHOLD}",
    "with a wrong ψ",
    "AU(PRC)",
    "seen F1, make_room",
)


class Task(NamedTuple):
    """The last leaf of each group is unseen. They are the last labels of `whole`, and `seen` has all the others."""

    seen: LabelGraph
    whole: LabelGraph
    psi: Floats
    X: Floats
    Y: Ints
    X_test: Floats
    Y_test: Ints


def draw_task(seed: int, family: str, *, leaves_per_group: int = 8, rows_per_leaf: int = 30) -> Task:
    """ψ is a label's group and, for a leaf, some normal attributes. A row is a noisy linear image of its leaf's."""
    rng = np.random.default_rng(seed)
    n_labels = N_GROUPS * (1 + leaves_per_group)
    attributes = rng.normal(size=(n_labels, N_ATTRIBUTES))
    attributes[:N_GROUPS] = 0
    psi = np.hstack([np.eye(N_GROUPS)[np.arange(n_labels) % N_GROUPS], attributes])
    axes = np.linalg.qr(rng.normal(size=(N_FEATURES, psi.shape[1]))).Q.T
    means = psi * np.repeat([GROUP_DISTANCE, 1 / 3], [N_GROUPS, N_ATTRIBUTES]) @ axes

    def rows(graph: LabelGraph) -> tuple[Floats, Ints]:
        leaves = np.repeat(graph.labels[N_GROUPS:], rows_per_leaf)
        return means[leaves] + NOISE * rng.normal(size=(len(leaves), N_FEATURES)), graph.close(graph.encode(leaves))

    seen = _graph(n_labels - N_GROUPS, family)
    whole = _graph(n_labels, family)
    return Task(seen, whole, psi, *rows(seen), *rows(whole))


def _graph(n_labels: int, family: str) -> LabelGraph:
    children = {group: range(N_GROUPS + group, n_labels, N_GROUPS) for group in range(N_GROUPS)}
    return LabelGraph(
        range(n_labels),
        implies=[(leaf, group) for group, leaves in children.items() for leaf in leaves],
        excludes=[list(children), *(children.values() if family != "free" else [])],
        clauses=[([group], leaves) for group, leaves in children.items() if family == "exactly one"],
    )


def measure(task: Task) -> list[float]:
    """Return the figures of `MEASURES`. A wrong ψ has the attributes of another unseen leaf."""
    n_seen = len(task.seen)
    trained = HexClassifier(task.seen, label_features=task.psi[:n_seen]).fit(task.X, task.Y)
    seen = np.s_[:, N_GROUPS:n_seen]
    figures = [f1_score(task.Y_test[seen], trained.predict(task.X_test)[seen], average="micro")]
    own = task.psi[n_seen:]
    exchanged = np.hstack([own[:, :N_GROUPS], np.roll(own[:, N_GROUPS:], 1, axis=0)])
    truth = task.Y_test[:, n_seen:]
    right = trained.with_labels(task.whole, own)
    roomy = trained.with_labels(task.whole, own, make_room=True)
    wrong = trained.with_labels(task.whole, exchanged, make_room=True)
    for larger, threshold in (right, None), (roomy, None), (right, THRESHOLD), (wrong, None):
        figures.append(f1_score(truth, larger.predict(task.X_test, threshold=threshold)[:, n_seen:], average="micro"))
    figures.append(average_precision_score(truth, right.predict_proba(task.X_test)[:, n_seen:], average="micro"))
    return [*figures, f1_score(task.Y_test[seen], roomy.predict(task.X_test)[seen], average="micro")]


def main(arguments: list[str] | None = None) -> None:
    """Print the mean and the range over the seeds, for each kind of family."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=10)
    warnings.simplefilter("ignore", UserWarning)  # of displaced balls, which the figures count
    seeds = range(FIRST_SEED, FIRST_SEED + parser.parse_args(arguments).seeds)
    columns = [["siblings", *MEASURES]]
    for family in FAMILIES:
        figures = np.array([measure(draw_task(seed, family)) for seed in seeds])
        columns.append([family, *(f"{each.mean():.2f} ({each.min():.2f} to {each.max():.2f})" for each in figures.T)])
    print(format_table(list(zip(*columns, strict=True))))


if __name__ == "__main__":
    main()
