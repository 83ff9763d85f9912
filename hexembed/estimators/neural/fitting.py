"""One fit: the search on held-out rows, and then the networks on all the rows."""

import time
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from sklearn.metrics import average_precision_score

from hexembed.estimators.deadline import TRAINING_SHARE
from hexembed.estimators.held_out import decision
from hexembed.estimators.held_out.decision import Trained
from hexembed.estimators.held_out.folds import Fold, Folds
from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.neural.predictor import NeuralPredictor
from hexembed.estimators.neural.recipe import Recipe, Training, Trial, Watch
from hexembed.estimators.neural.search import Candidates
from hexmodel.graph import LabelGraph
from hexmodel.solution import Status

if TYPE_CHECKING:
    from hexembed.nn.training import Member, Trainer

#: Fewer rows than this are too few to hold some out.
_FEWEST_ROWS = 50
#: Trials are judged on at most about this many entries of Y.
_MAX_ENTRIES = 2_000_000
#: The search's share of a time limit.
_SEARCH_SHARE = 0.4
#: "auto" trains up to this many networks, as long as together they take fewer multiplications than this going forward.
MAX_NETWORKS = 4
_MULTIPLICATIONS = 6e11


@dataclass
class Fitting:
    """The steps of a fit. The best network of the search stands for the final ones on held-out rows."""

    trainer: "Trainer"
    watch: Watch
    folds: Folds
    graph: LabelGraph
    _tried: dict[Recipe, "Member"] = field(default_factory=dict, init=False)
    _seconds_an_epoch: float = field(default=0.0, init=False)
    #: The network that has learnt from each fold.
    _of_fold: dict[Fold, "Member"] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.deadline = self.folds.deadline.part(TRAINING_SHARE)

    def run(self, candidates: Candidates, n_networks: int | None) -> Trained:
        """Learn from all the rows of the folds. None for `n_networks` stands for "auto"."""
        rows = self.folds.rows
        recipe, trials = self._search(candidates) if len(rows) >= _FEWEST_ROWS else (candidates.usual, ())
        if trials:
            best = max(trials, key=lambda trial: trial.average_precision).recipe
            self._of_fold[self._first] = self._tried[best]
            self._tried.clear()
        if self.watch.is_interrupted:
            recipe = best
            members = list(self._of_fold.values())
        else:
            count = n_networks or int(np.clip(_MULTIPLICATIONS // _multiplications(rows, recipe), 1, MAX_NETWORKS))
            members = self._members(rows, recipe, count, self.folds.rng)
        stopped = Status.INTERRUPTED if self.watch.is_interrupted else None
        stopped = stopped or (Status.TIME_LIMIT if self.deadline.was_felt else None)
        training = Training(recipe, trials, stopped)
        return Trained(self._predictor(members, training), self.folds, partial(self._trial, training))

    def _predictor(self, members: list["Member"], training: Training) -> NeuralPredictor:
        return NeuralPredictor(*self.trainer.exported(members), training)

    @property
    def _first(self) -> Fold:
        return next(self.folds.holding())

    def _trial(self, training: Training, fold: Fold) -> decision.Trial | None:
        """A network that was cut short would not be like the final ones."""
        deadline = self.folds.deadline
        if fold not in self._of_fold and not self.watch.is_interrupted and not deadline.was_felt:
            seed = int(self.folds.rng.integers(2**31))
            member = self.trainer.train(fold.kept, training.recipe, seed, stage="Fold", deadline=deadline)
            if not self.watch.is_interrupted and not deadline.was_felt:
                self._of_fold[fold] = member
        if fold not in self._of_fold:
            return None
        return decision.Trial(self._predictor([self._of_fold[fold]], training), fold.new)

    def _search(self, candidates: Candidates) -> tuple[Recipe, tuple[Trial, ...]]:
        deadline = self.deadline.part(_SEARCH_SHARE)
        kept = self._first.kept
        held = self._first.new.evenly_spaced(max(_FEWEST_ROWS, _MAX_ENTRIES // len(self.graph)))
        seed = int(self.folds.rng.integers(2**31))  # one for all, so that the trials differ by their recipes alone

        def judge(recipe: Recipe) -> float | None:
            if self.watch.is_interrupted or not deadline.allows(self._seconds_an_epoch * recipe.epochs):
                return None
            started = time.perf_counter()
            self._tried[recipe] = self.trainer.train(kept, recipe, seed, stage="Trial", deadline=deadline)
            self._seconds_an_epoch = (time.perf_counter() - started) / recipe.epochs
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
        for number, seed in self.deadline.during(enumerate(rng.integers(2**31, size=count).tolist(), start=1)):
            stage = f"Network {number} of {count}"
            first = members[0] if members else None
            member = self.trainer.train(rows, recipe, seed, stage=stage, deadline=self.deadline, like=first)
            if self.watch.is_interrupted:
                return members or [member]
            members.append(member)
        return members


def _multiplications(rows: Rows, recipe: Recipe) -> int:
    """The cost of one network's forward passes, counted alike for both heads."""
    sizes = [rows.X.shape[1], *recipe.hidden_layer_sizes, rows.signs.shape[1]]
    return recipe.epochs * len(rows) * sum(inputs * outputs for inputs, outputs in pairwise(sizes))
