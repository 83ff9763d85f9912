"""Choose the rows to train on, hold some out, and train the pipeline in a way that survives Ctrl-C."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC

from hexembed.cli.messages import Exit, on_terminal, tell
from hexembed.cli.reading import knows_a_label, rows_of
from hexembed.data.dataset import Dataset
from hexembed.data.schema import LISTS
from hexembed.decisions.beliefs import leaves_of
from hexembed.estimators import CRFClassifier, HexClassifier, InferenceClassifier, NeuralClassifier
from hexembed.estimators.inputs.targets import read_entries
from hexembed.estimators.kinds import default_logistic_regression
from hexembed.features import FeatureEncoder
from hexembed.io.formats import LEVELS, NO_LABELS, TAGS, UNKNOWN_BLANKS
from hexembed.saving import save
from hexmodel.errors import InputError, counted
from hexmodel.graph import rules_of
from hexmodel.graph.from_rows import are_single_paths
from hexmodel.solution import Status
from hexmodel.targets import KnownSigns

_CLASSIFIERS = {
    "balls": HexClassifier,
    "crf": CRFClassifier,
    "inference": InferenceClassifier,
    "neural": NeuralClassifier,
}
_FINISHED = (Status.OPTIMAL.value, Status.STATIONARY.value)


class Blanks(NamedTuple):
    """How many rows there are of each kind."""

    n_unlabelled: int
    n_partly_known: int
    n_without_label: int
    #: Counted only where no row has several paths.
    n_stopping_early: int


def labelled_rows(data: Dataset) -> tuple[Dataset, Blanks]:
    """Return the rows of which some label is known, and the counts."""
    true, unknown = read_entries(data.Y, data.graph)
    n_unknown = unknown.sum(axis=1)
    is_labelled = n_unknown < len(data.graph)
    has_label = true.sum(axis=1) > 0
    has_leaf = true @ leaves_of(data.graph).astype(np.int64) > 0
    are_paths = are_single_paths(rules_of(data.graph), KnownSigns(true[has_label]))
    blanks = Blanks(
        n_unlabelled=int(np.sum(~is_labelled)),
        n_partly_known=int(np.sum(is_labelled & (n_unknown > 0))),
        n_without_label=int(np.sum(~has_label & (n_unknown == 0))),
        n_stopping_early=int(np.sum(has_label & ~has_leaf & (n_unknown == 0))) if are_paths else 0,
    )
    return rows_of(data, np.flatnonzero(is_labelled)) if blanks.n_unlabelled else data, blanks


def facts_of_blanks(blanks: Blanks, data: Dataset) -> dict[str, str]:
    """Give a line to each kind that occurs, with the option that reads blanks the other way if there is one."""
    has_option = data.schema.label_form in (LEVELS, LISTS, TAGS)

    def line(count: int, outcome: str, other: str | None = None, other_outcome: str = "") -> str:
        is_offered = has_option and other not in (None, data.schema.blanks)
        remedy = f"; --blanks {other} {other_outcome}" if is_offered else ""
        return f"{counted(count, 'row')}, {outcome}{remedy}" if count else ""

    facts = {
        "Unlabelled": line(blanks.n_unlabelled, "left out", NO_LABELS, "reads a blank row as having no label"),
        "Partly known": line(blanks.n_partly_known, "used as far as known"),
        "No label": line(
            blanks.n_without_label, "so a prediction may be blank", UNKNOWN_BLANKS, "reads them as unlabelled"
        ),
        "Stop early": line(
            blanks.n_stopping_early,
            "so a predicted path may stop there too",
            UNKNOWN_BLANKS,
            "reads the rest as unknown",
        ),
    }
    return {name: fact for name, fact in facts.items() if fact}


def hold_out(data: Dataset, share: float, seed: int) -> tuple[Dataset, Dataset]:
    """Split off whole groups at random, as near to `share` of the rows as they come.

    GroupShuffleSplit takes a share of the groups instead, which may be any share of the rows if their sizes differ.
    """
    groups = np.arange(data.Y.shape[0]) if data.groups is None else data.groups
    sizes = np.bincount(groups)
    if len(sizes) < 2:
        unit = "row" if data.groups is None else "value in the --group column"
        raise InputError(f"--holdout cannot split data that has only one {unit}. Leave it out.")
    order = np.random.default_rng(seed).permutation(len(sizes))
    rows_held = np.cumsum(sizes[order])[:-1]  # by the first group, the first two, and so on; the last is always kept
    n_groups = 1 + np.abs(rows_held - share * len(groups)).argmin()
    held = np.isin(groups, order[:n_groups])
    if not all(knows_a_label(data.Y[part]) for part in (held, ~held)):
        raise InputError("No label is known on one side of the split. Change --holdout or --seed, or label more rows.")
    return rows_of(data, np.flatnonzero(~held)), rows_of(data, np.flatnonzero(held))


def fit(
    data: Dataset,
    output: str | None,
    *,
    method: str,
    seed: int,
    wrap: str | None = None,
    text_model: str | None = None,
    text_prompt: str | None = None,
    **settings: Any,
) -> tuple[Pipeline, bool]:
    """Train a model and save it. Return it, and whether Ctrl-C cut the training short."""
    encoder = FeatureEncoder(text_model=text_model, text_prompt=text_prompt)
    X = encoder.fit_transform(data.X)  # A text model may take minutes, in which Ctrl-C must abort at once.
    if wrap:
        svm = LinearSVC(random_state=seed % 2**32)  # scikit-learn's seeds have 32 bits
        settings["estimator"] = svm if wrap == "svm" else default_logistic_regression()
    if on_terminal() and (wrap or method == "inference"):
        tell("Fitting the linear classifier...")
    classifier = _CLASSIFIERS[method](data.graph, random_state=seed, **settings)
    model = make_pipeline(encoder, classifier)
    # A classifier with no callback has no best model so far, so Ctrl-C aborts at once.
    can_stop = "callback" in classifier.get_params()
    with _deferred_interrupt() if can_stop else nullcontext(threading.Event()) as pressed:
        if can_stop:
            classifier.set_params(callback=lambda progress: pressed.is_set(), verbose=on_terminal())
        classifier.fit(X, data.Y)
        if can_stop:
            classifier.set_params(callback=None, verbose=False)
        model.schema_ = data.schema
        if output is not None:
            save(model, output)
    return model, pressed.is_set()


def exit_code(found: dict[str, Any]) -> Exit:
    """Judge a model by its proof and then by its gap, as far as it has them."""
    if found["proof"]["proved"] is False:
        return Exit.CHECK_FAILED
    if found.get("training", {}).get("stopped"):
        return Exit.STOPPED_SHORT
    solution = found["solution"]
    return Exit.DONE if solution is None or solution["status"] in _FINISHED else Exit.STOPPED_SHORT


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Let the first Ctrl-C only set an event. The second raises KeyboardInterrupt as usual."""
    pressed = threading.Event()
    usual = signal.getsignal(signal.SIGINT)

    def note(*_: Any) -> None:
        signal.signal(signal.SIGINT, usual)
        pressed.set()
        tell("\nStopping with the best model so far. Press Ctrl-C again to abort.")

    if usual is not signal.default_int_handler or threading.current_thread() is not threading.main_thread():
        yield pressed
        return
    signal.signal(signal.SIGINT, note)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, usual)
