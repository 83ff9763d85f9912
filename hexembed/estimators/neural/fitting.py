"""One fit: the search on held-out rows, and then the networks on all the rows."""

from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from sklearn.metrics import average_precision_score

from hexembed.estimators import decision
from hexembed.estimators.deadline import Stage
from hexembed.estimators.decision import Trained
from hexembed.estimators.held_out import Fold, Folds
from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.neural.network import NeuralPredictor
from hexembed.estimators.neural.search import Candidates, Recipe, Training, Trial
from hexmodel.graph import LabelGraph
from hexmodel.solution import Status

if TYPE_CHECKING:
    from hexembed.estimators.neural.training import Member, NetworkTrainer

#: Fewer rows than this are too few to hold some out.
_FEWEST_ROWS = 50
#: Trials are judged on at most about this many entries of Y.
_MAX_ENTRIES = 2_000_000
#: "auto" trains up to this many networks, as long as together they take fewer multiplications than this going forward.
MAX_NETWORKS = 4
_MULTIPLICATIONS = 6e11


@dataclass
class Fitting:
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

    def _trial(self, training: Training, fold: Fold) -> decision.Trial | None:
        """A network that was cut short would not be like the final ones."""
        if fold not in self._of_fold and not self._is_cut_short:
            seed = int(self.folds.rng.integers(2**31))
            member = self.trainer.train(fold.kept, training.recipe, seed, title="Fold", stage=Stage.FIT)
            if not self._is_cut_short:
                self._of_fold[fold] = member
        if fold not in self._of_fold:
            return None
        return decision.Trial(self._predictor([self._of_fold[fold]], training), fold.new)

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
