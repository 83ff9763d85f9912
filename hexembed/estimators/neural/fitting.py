"""One fit: the search on held-out rows, and then the networks on all the rows."""

import time
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from sklearn.metrics import average_precision_score

from hexembed.estimators.deadline import Deadline
from hexembed.estimators.inputs.held_out import novel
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
#: The search's share of a time limit, and the share of that for finding near twins among its rows.
_SEARCH_SHARE = 0.4
_TWINS_SHARE = 0.1
#: "auto" trains up to this many networks, as long as together they take fewer multiplications than this going forward.
MAX_NETWORKS = 4
_MULTIPLICATIONS = 6e11


@dataclass
class Fitting:
    """The steps of a fit. The networks of the search are kept while it lasts, in case it is interrupted."""

    trainer: "Trainer"
    watch: Watch
    deadline: Deadline
    graph: LabelGraph
    _tried: dict[Recipe, "Member"] = field(default_factory=dict, init=False)
    _seconds_an_epoch: float = field(default=0.0, init=False)

    def run(
        self, rows: Rows, candidates: Candidates, n_networks: int | None, rng: np.random.Generator
    ) -> NeuralPredictor:
        """Return the predictor. None for `n_networks` stands for "auto"."""
        recipe, trials = self._search(rows, candidates, rng) if len(rows) >= _FEWEST_ROWS else (candidates.usual, ())
        if self.watch.is_interrupted:
            recipe = max(trials, key=lambda trial: trial.average_precision).recipe
            members = [self._tried[recipe]]
        else:
            self._tried.clear()
            count = n_networks or int(np.clip(_MULTIPLICATIONS // _multiplications(rows, recipe), 1, MAX_NETWORKS))
            members = self._members(rows, recipe, count, rng)
        stopped = Status.INTERRUPTED if self.watch.is_interrupted else None
        stopped = stopped or (Status.TIME_LIMIT if self.deadline.was_felt else None)
        return NeuralPredictor(*self.trainer.exported(members), Training(recipe, trials, stopped))

    def _search(self, rows: Rows, candidates: Candidates, rng: np.random.Generator) -> tuple[Recipe, tuple[Trial, ...]]:
        deadline = self.deadline.part(_SEARCH_SHARE)
        [(kept, held)] = rows.folds(1, rng)
        held = held.evenly_spaced(max(_FEWEST_ROWS, _MAX_ENTRIES // len(self.graph)))
        held = held[novel(held, kept, deadline.part(_TWINS_SHARE))]
        seed = int(rng.integers(2**31))  # one for all, so that the trials differ by their recipes alone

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
        network, output = self.trainer.exported([self._tried[recipe]])
        log_odds = NeuralPredictor(network, output, Training(recipe, (), None)).log_odds(held.X, self.graph)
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
