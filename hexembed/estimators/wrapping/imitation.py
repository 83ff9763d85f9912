"""How the balls learn to repeat a wrapped classifier's decisions where they are legal, and to mend the others."""

import warnings

import numpy as np
from scipy import sparse

from hexembed.estimators.inputs.rows import Rows
from hexmodel.arrays import Bools, Floats, Ints, Matrix, dense
from hexmodel.errors import counted
from hexmodel.graph import LabelGraph, broken_rows, rules_of

#: A row whose votes break a rule weighs this share. At full weight such rows cost the legal ones their margin.
CONFLICT_WEIGHT = 0.1
#: Less data is scaled up to this weight, since imitation cannot overfit and so has no use for more regularization.
LEAST_WEIGHT = 1000.0
#: The weight of each label's own path, which pays for its ball however few rows vote for it.
PATH_WEIGHT = 30.0
#: A warning names this many labels.
_MAX_NAMED = 5


def votes(scores: Floats, graph: LabelGraph, trusted: Bools) -> Matrix:
    """Return the features of the balls, as sparse 0 and 1: the labels that score above 0.

    A vote for a `trusted` label is a vote for its ancestors too.
    """
    cast = sparse.csr_array(scores > 0)
    cast = cast + cast.multiply(trusted) @ rules_of(graph).ancestors
    return sparse.csr_array(cast, dtype=np.float64).sorted_indices()


def trusted_labels(scored: Rows, graph: LabelGraph) -> Bools:
    """Find the labels that, when predicted without an ancestor, were no more often wrong about it than right."""
    cast = scored.X > 0
    # Of each label's ancestors that got no vote, how many more were true than false.
    balance = np.where(cast, 0, scored.signs).astype(np.int32) @ rules_of(graph).ancestors.T
    return scored.weights @ (cast * balance) >= 0


def imitation_rows(scored: Rows, graph: LabelGraph, trusted: Bools) -> Rows:
    """Pair each row's votes with themselves if they are legal, and otherwise with the true labels.

    New rows get votes that training rows do not, so add the empty set, and each label with only its ancestors.
    """
    cast = votes(scored.X, graph, trusted)
    chains = rules_of(graph).ancestors[np.unique(cast.indices)]
    X = sparse.vstack([cast, chains, sparse.csr_array((1, len(graph)))], format="csr", dtype=np.float64)
    signs = 2 * dense(X.astype(np.int8)) - 1
    weights = np.r_[scored.weights, np.full(chains.shape[0], PATH_WEIGHT), 1.0]
    broken = np.flatnonzero(broken_rows(graph, signs))
    signs[broken] = scored.signs[broken]
    weights *= max(1.0, LEAST_WEIGHT / weights.sum())
    weights[broken] *= CONFLICT_WEIGHT
    return Rows(X, signs, weights).merged()


def labels_without_ball(rows: Rows, decisions: Ints) -> Ints:
    """Return the labels that have a legal vote in the `imitation_rows`, and whose balls repeat none."""
    voted = dense(rows.X.astype(bool)) & (rows.signs > 0)
    return np.flatnonzero(voted.any(axis=0) & ~(voted & (decisions > 0)).any(axis=0))


def warn_of_labels_without_ball(labels: Ints, graph: LabelGraph, *, stacklevel: int = 2) -> None:
    """Warn if there are any. `stacklevel` counts from the caller, as if that had warned."""
    if not len(labels):
        return
    named = ", ".join(repr(graph.labels[k]) for k in labels[:_MAX_NAMED])
    more = f" and {len(labels) - _MAX_NAMED:,} more" if len(labels) > _MAX_NAMED else ""
    warnings.warn(
        f"The classifier votes for {counted(len(labels), 'label')} left without a ball: {named}{more}. Such a label is "
        "lost in a row whose votes break a rule. Lower the regularization, or decode by inference instead.",
        stacklevel=stacklevel + 1,
    )
