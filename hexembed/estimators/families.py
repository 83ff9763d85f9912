"""Fit a taxonomy a family at a time, each from the rows of its parent and the features that those have.

A CRF or a wrapped classifier learns each family's choice. All that does not depend on which is here.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from hexembed.decisions.coherence import SURE
from hexembed.estimators.calibration import fit_factor
from hexembed.estimators.deadline import Deadline, Stage
from hexembed.estimators.fitted.scorers import LinearScorer
from hexembed.estimators.held_out import Folds
from hexembed.estimators.inputs.rows import Rows
from hexmodel.arrays import Floats, Ints, with_narrow_indices
from hexmodel.graph import LabelGraph, rules_of

#: Settings are chosen on this many draws of a family, by its rows, and on at most this many rows of each.
_DRAWS = 24
_MOST_ROWS = 3000


@dataclass(frozen=True, eq=False)
class Family:
    """Some siblings, and the training rows that have their parent."""

    members: Ints
    places: Ints
    may_stop: bool

    def rows(self, rows: Rows, most: int | None = None) -> tuple[Rows, Ints]:
        """Return its rows, with a target for each member and only the features that they use; and those features."""
        places = self.places
        own = rows[places if most is None or len(places) <= most else places[np.arange(most) * len(places) // most]]
        signs = 2 * own.signs.true[:, self.members].toarray().view(np.int8) - 1
        if not sparse.issparse(own.X):
            return Rows(own.X, signs, own.weights), np.arange(own.X.shape[1])
        features = np.union1d(own.X.indices, [0])  # a matrix needs a column
        X = own.X[:, features]
        X = sparse.csr_array((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), shape=X.shape)
        return Rows(X, signs, own.weights), features


#: From a family and its rows to a score for each member, beside 0 for stopping.
Learner: TypeAlias = Callable[[Family, Rows], LinearScorer]


class Draw(NamedTuple):
    """A family's rows, split. The held-out ones weigh as their family was drawn."""

    family: Family
    kept: Rows
    held: Rows


def families_of(rows: Rows, graph: LabelGraph) -> list[Family]:
    """Return the families that have a row and a choice. In the others all choices stay equally likely."""
    rules = rules_of(graph)
    by_label = rows.signs.true.T.tocsr()
    clauses = set(rules.clauses)
    found = []
    for parent, members in rules.families():
        places = by_label[list(parent)].indices if parent else np.arange(len(rows))
        found.append(Family(np.array(members), places, may_stop=(parent, members) not in clauses))
    return [family for family in found if len(family.places) and len(family.members) + family.may_stop > 1]


def in_time(families: list[Family], deadline: Deadline) -> Iterator[Family]:
    """Yield the families that there is time for. Under a limit, those with the most rows come first."""
    if deadline.is_limited:
        families = sorted(families, key=lambda family: -len(family.places))
    return deadline.during(Stage.TRAINING, families)


def fit_families(families: Iterable[Family], rows: Rows, learn: Learner) -> tuple[Any, Floats]:
    """Return sparse coefficients of shape (n_features, n_labels), and the intercepts."""
    n_labels = rows.signs.shape[1]
    intercept = np.zeros(n_labels)
    columns = [(np.zeros(0, dtype=np.int64), np.zeros(0))] * n_labels
    for family in families:
        own, features = family.rows(rows)
        scorer = learn(family, own)
        intercept[family.members] = scorer.intercept
        for label, weights in zip(family.members, scorer.coef.T, strict=True):
            columns[label] = features[weights != 0], weights[weights != 0]
    features, values = map(np.concatenate, zip(*columns, strict=True))
    starts = np.cumsum([0, *(len(own) for own, _ in columns)])
    coef = with_narrow_indices(sparse.csc_array((values, features, starts), shape=(rows.X.shape[1], n_labels)).tocsr())
    return coef, intercept


def draws_of(families: list[Family], rows: Rows, rng: np.random.Generator) -> Iterator[Draw]:
    """Draw families in proportion to their rows, so that a few speak for all the choices that rows make."""
    if not families:
        return
    ends = np.cumsum([len(family.places) for family in families])
    drawn = np.searchsorted(ends, (np.arange(_DRAWS) + rng.random()) * ends[-1] / _DRAWS, side="right")
    for number, n_draws in zip(*np.unique(drawn, return_counts=True), strict=True):
        own, _ = families[number].rows(rows, _MOST_ROWS)
        for fold in Folds(own, rng, Deadline()).holding():
            weights = n_draws * fold.held.weights / fold.held.weights.sum()
            yield Draw(families[number], fold.kept, replace(fold.encoded, weights=weights))


def held_out_factor(draws: list[Draw], scorers: dict[Family, LinearScorer]) -> tuple[float, float]:
    """Return the factor on the scores under which the held-out choices are likeliest, and their mean loss."""
    parts = []
    for family, _, held in (draw for draw in draws if draw.family in scorers):
        scores = scorers[family].scores(held.X)
        if family.may_stop:
            scores = np.column_stack([scores, np.zeros(len(scores))])
        chosen = np.where((held.signs > 0).any(axis=1), held.signs.argmax(axis=1), -1)
        leads = scores - scores[np.arange(len(scores)), chosen, None]
        # A choice that the fit never saw says nothing of the scale of the others.
        weights = held.weights * (leads.max(axis=1) < SURE / 2)
        parts.append((leads.ravel(), np.full(len(leads), leads.shape[1]), weights))
    if not any(weights.any() for _, _, weights in parts):
        return 1.0, 0.0
    # Families differ in size, so the rows' leads lie end to end.
    leads, sizes, weights = map(np.concatenate, zip(*parts, strict=True))
    weights /= weights.mean()

    def loss(potentials: Floats) -> tuple[float, Floats]:
        log_Z = np.logaddexp.reduceat(potentials, sizes.cumsum() - sizes)
        return float(weights @ log_Z), weights.repeat(sizes) * np.exp(potentials - log_Z.repeat(sizes))

    factor, least_loss = fit_factor(leads, loss, Deadline())
    return factor, least_loss / len(weights)
