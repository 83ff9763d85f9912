"""Groups of labels that all exclude each other, and probabilities that sum to at most 1 in each."""

from functools import lru_cache
from itertools import islice

import networkx as nx
import numpy as np

from hexmodel.arrays import Floats, Ints
from hexmodel.graph.rivals import Rivals

#: The maximal groups are listed if there are at most this many, or at most as many as there are pairs.
_FEW_GROUPS = 1000


@lru_cache(maxsize=16)
def exclusive_groups(rivals: Rivals) -> tuple[Ints, ...]:
    """Return groups that hold every exclusion between them: the large ones, and the maximal ones of the loose pairs.

    Those can be exponentially many. A tangle that has too many is given as its pairs.
    """
    loose = nx.Graph(rivals.pairs.tolist())
    groups = list(rivals.groups)
    for labels in nx.connected_components(loose):
        tangle = nx.Graph(loose.edges(labels))
        most = max(_FEW_GROUPS, tangle.number_of_edges())
        cliques = list(islice(nx.find_cliques(tangle), most + 1))
        groups += [np.sort(clique) for clique in (cliques if len(cliques) <= most else tangle.edges)]
    return tuple(groups)


def shared(probabilities: Floats, rivals: Rivals) -> Floats:
    """Lower probabilities until none of the `exclusive_groups` sums to more than 1.

    A label that alone in its group is above ½ stands, and the others share what it leaves, in proportion.
    """
    factors = np.ones(probabilities.shape)
    for group in exclusive_groups(rivals):
        own = probabilities[:, group]
        above = own > 0.5
        stands = above & (above.sum(axis=1, keepdims=True) == 1)
        left = 1 - (own * stands).sum(axis=1, keepdims=True)
        wanted = (own * ~stands).sum(axis=1, keepdims=True)
        factor = np.divide(left, wanted, out=np.ones_like(left), where=wanted > left)
        factors[:, group] = np.minimum(factors[:, group], np.where(stands, 1, factor))
    return probabilities * factors
