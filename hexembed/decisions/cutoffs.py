"""Legal label sets from each label's probability and a cut-off. The probabilities need not obey the graph."""

import numpy as np
from scipy import sparse

from hexmodel.arrays import Bools, Floats, Ints
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.inference import map_inference
from hexmodel.probabilities import coherent


def above_threshold(
    probabilities: Floats, graph: LabelGraph, threshold: float | Floats, *, never_blank: bool = False
) -> Ints:
    """Take the labels above the threshold, the likeliest first, passing over any that an earlier one rules out.

    A higher threshold only stops sooner, so it never adds a label; the best Σ y·(p − t) could move to a rival branch.
    A row that then breaks a clause does get the legal set with the best such sum. With a threshold for each label,
    one that is above its own brings those that it implies.
    """
    capped = coherent(probabilities.copy(), graph)
    wanted = capped > threshold
    if never_blank:
        top = np.flatnonzero(rules_of(graph).depths == 0)
        wanted[np.arange(len(wanted)), top[capped[:, top].argmax(axis=1)]] = True
    if np.ndim(threshold):
        wanted = rules_of(graph).close(wanted).toarray()
    true = _greedily(wanted, capped, graph)
    if graph.clauses and (unmet := rules_of(graph).breaks_clause(true.T)).any():
        true[unmet] = map_inference(capped[unmet] - threshold, graph)
    return true.astype(np.int64)


def backed_off(predicted: Ints, probabilities: Floats, graph: LabelGraph, least: float) -> Ints:
    """Keep the predicted labels whose probability is at least `least`. Clauses may be left unmet.

    The likeliest set may miss a label that is more likely than not, when that is spread over many children. Such a
    label is added if it is sure enough too, and no label that was kept rules it out.
    """
    capped = coherent(probabilities.copy(), graph)
    supported = coherent(predicted.astype(np.float64), graph)  # less any label that lacks its parent
    wanted = (capped >= least) & ((supported > 0) | (capped > 0.5))
    return _greedily(wanted, supported + capped, graph).astype(np.int64)


def _greedily(wanted: Bools, priority: Floats, graph: LabelGraph) -> Bools:
    """Take the wanted labels by priority, except those that exclude one already taken or lie under such a label.

    A wanted label's parents must be wanted, and of no lower priority.
    """
    rules = rules_of(graph).sparsest
    clashing = np.flatnonzero(rules.rivals.clashes(sparse.csr_array(wanted)))
    if not len(clashing):
        return wanted
    left = wanted[clashing]
    top_down = np.argsort(rules.depths, kind="stable")  # so that a parent wins a tie with its child
    order = top_down[np.argsort(np.where(left, -priority[clashing], 1)[:, top_down], axis=1, kind="stable")]
    descendants = rules.ancestors.T.tocsr()
    for labels in order.T[: left.sum(axis=1).max()]:
        rows = np.flatnonzero(left[np.arange(len(left)), labels])
        if not len(rows):
            continue
        places, ruled_out = (rules.rivals.rows(labels[rows]) @ descendants).nonzero()
        left[rows[places], ruled_out] = False
    taken = wanted.copy()
    taken[clashing] = left
    return taken
