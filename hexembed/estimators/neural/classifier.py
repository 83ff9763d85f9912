"""A multilayer perceptron under a label graph, for those who write no training loop."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn import exceptions
from sklearn.metrics import average_precision_score

from hexembed.estimators.base import GraphClassifier
from hexembed.estimators.deadline import Deadline, Stage
from hexembed.estimators.decision import FoldTrial, Trained
from hexembed.estimators.fitted.record import FittedAttribute, fitted_of
from hexembed.estimators.held_out import Fold, Folds
from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.inputs.training_set import TrainingSet
from hexembed.estimators.neural.network import NeuralPredictor, Scaling
from hexembed.estimators.neural.search import Candidates, Epoch, Recipe, Training, Trial
from hexembed.io.source import level_of_caller
from hexembed.io.wording import option
from hexmodel.arrays import Floats, as_count, as_generator, as_number
from hexmodel.balls.model import ScoreModel
from hexmodel.errors import ConvergenceWarning, InputError
from hexmodel.graph import LabelGraph
from hexmodel.inference.crf import part_with_warning
from hexmodel.solution import Status

if TYPE_CHECKING:
    from hexembed.estimators.neural.training import Member, NetworkTrainer

HEADS = ("crf", "balls")


#: Fewer rows than this are too few to hold some out.
_FEWEST_ROWS = 50
#: Trials are judged on at most about this many entries of Y.
_MAX_ENTRIES = 2_000_000
#: "auto" trains up to this many networks, as long as together they take fewer multiplications than this going forward.
MAX_NETWORKS = 4
_MULTIPLICATIONS = 6e11


class CutShortWarning(ConvergenceWarning, exceptions.ConvergenceWarning):
    """Some training was left out. A filter for our ConvergenceWarning catches it, and so does scikit-learn's."""


class NeuralClassifier(GraphClassifier):
    """Multilayer perceptrons under a `CRFHead` or a `BallHead`, trained by AdamW on the CPU.

    Fitting needs the extra ``torch``; predicting, saving and loading do not. The problem is not convex, so no gap is
    certified. The rules hold all the same.

    Parameters
    ----------
    graph : LabelGraph, optional
        None means no rules.
    head : {"crf", "balls"}
        Equation (2), which is the more accurate, or the paper's balls, which need no inference.
    hidden_layer_sizes : sequence of int, or "auto"
        The widths of the layers of GELU units. "auto", here and for the next four, chooses by AU(PRC) on a fifth of the
        rows. It tries two and three layers of 512.
    noise : float or "auto"
        The standard deviation of the Gaussian noise on the standardised features in training. Wide sparse features
        are multiplied by 1 plus this noise.
    dropout : float or "auto"
        The share of the hidden units that is dropped at each step.
    variation : float or "auto"
        More noise, shaped by the data: this multiple of how another row differs from the mean of those with its labels.
        Wide sparse features get none.
    epochs : int or "auto"
        Passes over the rows, for each network.
    n_networks : int or "auto"
        How many networks are trained, and their scores or embeddings averaged. "auto" is up to four, if they are cheap.
    mixed_precision : bool or "auto"
        Whether to train the layers in bfloat16. "auto" does so on a CPU that has instructions for it.
    decision, precision, exactly_one
        As for `CRFClassifier`.
    on_conflict : {"raise", "drop"}
        What to do with training rows that break a rule. Dropping them warns.
    time_limit : float, optional
        Seconds, for the whole fit. To keep to it, trials and networks are left out and a schedule is run faster.
    random_state : int, default 0
        Seeds everything. PyTorch's own generator is left as it was.
    callback : callable, optional
        Called after each epoch with a record of `stage`, `epoch`, `recipe`, `loss` and `seconds`. Return True to stop
        with the best model so far.
    verbose : bool, default False
        Whether to show progress on standard error.

    Attributes
    ----------
    recipe_
        The `hidden_layer_sizes`, `noise`, `dropout`, `variation` and `epochs` that were used.
    n_networks_ : int
    trials_ : tuple
        The `recipe` and the held-out `average_precision` of each trial.
    model_ : ScoreModel
        With ``head="balls"``, the balls. Its features are the `activations`, and `verify` proves it.
    graph_, threshold_
        As for `CRFClassifier`.
    back_off_, classes_, multilabel_, label_frequencies_
        As for `HexClassifier`.

    Examples
    --------
    >>> graph = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])
    >>> clf = NeuralClassifier(graph, hidden_layer_sizes=[64]).fit(np.eye(3), [["siamese"], ["cat"], ["dog"]])
    >>> clf.predict_labels([[1, 0, 0]])
    [['siamese', 'cat']]
    """

    estimator = None
    n_jobs = None
    by_family = False

    recipe_ = FittedAttribute[Recipe]("predictor.training.recipe")
    trials_ = FittedAttribute[tuple[Trial, ...]]("predictor.training.trials")
    model_ = FittedAttribute[ScoreModel]("predictor.output.model")

    def __init__(
        self,
        graph: LabelGraph | None = None,
        *,
        head: str = "crf",
        hidden_layer_sizes: Any = "auto",
        noise: float | str = "auto",
        dropout: float | str = "auto",
        variation: float | str = "auto",
        epochs: int | str = "auto",
        n_networks: int | str = "auto",
        mixed_precision: bool | str = "auto",
        decision: Any = "auto",
        precision: float | None = None,
        exactly_one: bool = True,
        on_conflict: str = "raise",
        time_limit: float | None = None,
        random_state: Any = 0,
        callback: Callable[[Epoch], bool | None] | None = None,
        verbose: bool = False,
    ) -> None:
        self.graph = graph
        self.head = head
        self.hidden_layer_sizes = hidden_layer_sizes
        self.noise = noise
        self.dropout = dropout
        self.variation = variation
        self.epochs = epochs
        self.n_networks = n_networks
        self.mixed_precision = mixed_precision
        self.decision = decision
        self.precision = precision
        self.exactly_one = exactly_one
        self.on_conflict = on_conflict
        self.time_limit = time_limit
        self.random_state = random_state
        self.callback = callback
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the recipe and train. See `HexClassifier.fit` for the forms of X and y.

        The CRF sums out an unknown (NaN) target, and the balls leave it out of their loss.
        """
        deadline = Deadline(self.time_limit, self.callback)
        self._fit(X, y, sample_weight, lambda data: self._train(data, deadline))
        if stopped := self._predictor().training.stopped:
            remedy = (
                f"Raise {option('time_limit')}." if stopped is Status.TIME_LIMIT else "Fit again, and let it finish."
            )
            message = f"Training stopped short ({stopped.value}). The model obeys the graph but may be less accurate."
            warnings.warn(f"{message} {remedy}", CutShortWarning, stacklevel=2)
        return self

    def activations(self, X: Any) -> Floats:
        """Return the last hidden layers' output for each row, which is what the head takes."""
        return self._apply(self._predictor().activations, X)

    @property
    def n_networks_(self) -> int:
        return len(self._predictor().network.members)

    def _predictor(self) -> NeuralPredictor:
        predictor = fitted_of(self).predictor
        assert isinstance(predictor, NeuralPredictor)
        return predictor

    def _train(self, data: TrainingSet, deadline: Deadline) -> Trained:
        if not isinstance(self.head, str) or self.head not in HEADS:
            raise InputError(f"head must be 'crf' or 'balls'; got {self.head!r}.")
        n_networks = _unless_auto(self.n_networks, "n_networks", as_count)
        mixed_precision = _unless_auto(self.mixed_precision, "mixed_precision", _as_switch)
        rng = as_generator(self.random_state)
        chosen = {name: _unless_auto(getattr(self, name), name, check) for name, check in _OF_RECIPE.items()}
        import_module("hexembed.nn")  # It names the extra that is missing, if PyTorch is.
        from hexembed.estimators.neural.training import NetworkTrainer

        rows = data.rows.merged()
        scaling = Scaling.learn(rows.X)
        fixed = {name: value for name, value in chosen.items() if value is not None}
        candidates = Candidates.for_rows(rows, fixed, is_wide=scaling.is_wide)
        graph = data.layout.graph
        trained = graph if data.layout.multilabel else graph.with_exactly_one(np.eye(len(graph)))
        if self.head == "crf":
            trained = part_with_warning(trained, stacklevel=level_of_caller())
        trainer = NetworkTrainer(
            graph=trained,
            is_whole=trained is graph,
            has_balls=self.head == "balls",
            scaling=scaling,
            mixed_precision=mixed_precision,
            deadline=deadline,
            verbose=self.verbose,
        )
        return _NetworkFit(trainer, Folds(rows, rng, deadline), graph).run(candidates, n_networks)


@dataclass
class _NetworkFit:
    """The steps of a fit. The best network of the search stands for the final ones on held-out rows."""

    trainer: "NetworkTrainer"
    folds: Folds
    graph: LabelGraph
    _tried: dict[Recipe, "Member"] = field(default_factory=dict, init=False)
    _seconds_an_epoch: float = field(default=0.0, init=False)
    #: The network that has learnt from each fold.
    _of_fold: dict[Fold, "Member"] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.deadline = self.folds.deadline

    def run(self, candidates: Candidates, n_networks: int | None) -> Trained:
        """Learn from all the rows of the folds. None for `n_networks` stands for "auto"."""
        rows = self.folds.rows
        recipe, trials = self._search(candidates) if len(rows) >= _FEWEST_ROWS else (candidates.usual, ())
        if trials:
            best = max(trials, key=lambda trial: trial.average_precision).recipe
            self._of_fold[self._first] = self._tried[best]
            self._tried.clear()
        if self.deadline.is_interrupted:
            recipe = best
            members = list(self._of_fold.values())
        else:
            count = n_networks or int(np.clip(_MULTIPLICATIONS // _multiplications(rows, recipe), 1, MAX_NETWORKS))
            members = self._members(rows, recipe, count, self.folds.rng)
        stopped = self.deadline.stopped or (Status.TIME_LIMIT if self.deadline.was_felt else None)
        training = Training(recipe, trials, stopped)
        return Trained(self._predictor(members, training), self.folds, partial(self._trial, training))

    def _predictor(self, members: list["Member"], training: Training) -> NeuralPredictor:
        return NeuralPredictor(*self.trainer.exported(members), training)

    @property
    def _first(self) -> Fold:
        return next(self.folds.holding())

    @property
    def _is_cut_short(self) -> bool:
        return self.deadline.is_interrupted or self.deadline.was_felt

    def _trial(self, training: Training, fold: Fold) -> FoldTrial | None:
        """A network that was cut short would not be like the final ones."""
        if fold not in self._of_fold and not self._is_cut_short:
            seed = int(self.folds.rng.integers(2**31))
            member = self.trainer.train(fold.kept, training.recipe, seed, title="Fold", stage=Stage.FIT)
            if not self._is_cut_short:
                self._of_fold[fold] = member
        if fold not in self._of_fold:
            return None
        return FoldTrial(self._predictor([self._of_fold[fold]], training), fold.new)

    def _search(self, candidates: Candidates) -> tuple[Recipe, tuple[Trial, ...]]:
        kept = self._first.kept
        held = self._first.new.evenly_spaced(max(_FEWEST_ROWS, _MAX_ENTRIES // len(self.graph)))
        seed = int(self.folds.rng.integers(2**31))  # one for all, so that the trials differ by their recipes alone

        def judge(recipe: Recipe) -> float | None:
            seconds = self._seconds_an_epoch * recipe.epochs
            if self.deadline.is_interrupted or not self.deadline.allows(Stage.SEARCH, seconds):
                return None
            started = self.deadline.elapsed
            self._tried[recipe] = self.trainer.train(kept, recipe, seed, title="Trial", stage=Stage.SEARCH)
            self._seconds_an_epoch = (self.deadline.elapsed - started) / recipe.epochs
            return self._average_precision(recipe, held)

        return candidates.search(judge)

    def _average_precision(self, recipe: Recipe, held: Rows) -> float:
        known = held.signs != 0
        if not (true := held.signs[known] > 0).any():
            return 0.0
        log_odds = self._predictor([self._tried[recipe]], Training(recipe, (), None)).log_odds(held.X, self.graph)
        weights = np.broadcast_to(held.weights[:, None], known.shape)[known]
        return float(average_precision_score(true, log_odds[known], sample_weight=weights))

    def _members(self, rows: Rows, recipe: Recipe, count: int, rng: np.random.Generator) -> list["Member"]:
        """Train one network whatever the time, and each further one only if it can be finished."""
        members: list[Member] = []
        seeds = rng.integers(2**31, size=count).tolist()
        for number, seed in self.deadline.during(Stage.TRAINING, enumerate(seeds, start=1)):
            title = f"Network {number} of {count}"
            first = members[0] if members else None
            member = self.trainer.train(rows, recipe, seed, title=title, stage=Stage.TRAINING, like=first)
            if self.deadline.is_interrupted:
                return members or [member]
            members.append(member)
        return members


def _multiplications(rows: Rows, recipe: Recipe) -> int:
    """The cost of one network's forward passes, counted alike for both heads."""
    sizes = [rows.X.shape[1], *recipe.hidden_layer_sizes, rows.signs.shape[1]]
    return recipe.epochs * len(rows) * sum(inputs * outputs for inputs, outputs in pairwise(sizes))


def _unless_auto(value: Any, name: str, check: Callable[[Any, str], Any]) -> Any:
    """A checked setting, or None for "auto"."""
    return None if isinstance(value, str) and value == "auto" else check(value, name)


def _as_size(value: Any, name: str) -> float:
    return as_number(value, name, allow_zero=True)


def _as_share(value: Any, name: str) -> float:
    if (share := _as_size(value, name)) >= 1:
        raise InputError(f"{name} must be 'auto', or at least 0 and below 1; got {value!r}.")
    return share


def _as_switch(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True, False or 'auto'; got {value!r}.")
    return bool(value)


def _as_widths(sizes: Any, name: str) -> tuple[int, ...]:
    listed = sizes if isinstance(sizes, list | tuple | np.ndarray) else [sizes]
    if not len(listed):
        raise InputError(f"{name} must list at least one width. CRFClassifier is the model with none.")
    return tuple(as_count(size, f"Each of {name}") for size in listed)


#: The settings that make a `Recipe`, each with its check.
_OF_RECIPE: dict[str, Callable[[Any, str], Any]] = {
    "hidden_layer_sizes": _as_widths,
    "noise": _as_size,
    "dropout": _as_share,
    "variation": _as_size,
    "epochs": as_count,
}
