"""Exclusions that follow from others: a label inherits those of its ancestors. Every label here can be true."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from hexmodel.arrays import Bools, Ints, Matrix
from hexmodel.graph.pairs import entries, n_pairs_in, pairs_across
from hexmodel.graph.rivals import NO_GROUP, Rivals


def without_inherited(rivals: Rivals, ancestors: Matrix, proper_ancestors: Matrix) -> Rivals:
    """Leave out each exclusion in which a proper ancestor of one label excludes the other or an ancestor of it."""
    if not rivals or not proper_ancestors.nnz:
        return rivals
    pairs = [rivals.pairs[~_are_inherited(rivals, ancestors, proper_ancestors)]]
    groups = []
    above = rivals.members.T.astype(bool) @ ancestors
    for group, n_clashes in zip(rivals.groups, rivals.clashes(above), strict=True):
        if n_clashes == n_pairs_in(len(group)):  # its own exclusions are the only ones at or above it
            groups.append(group)
        else:
            own_groups, own_pairs = _what_remains(group, rivals, ancestors)
            groups += own_groups
            pairs.append(own_pairs)
    return Rivals.of(rivals.n_labels, groups, np.vstack(pairs))


def _are_inherited(rivals: Rivals, ancestors: Matrix, proper_ancestors: Matrix) -> Bools:
    """Whether each loose pair is inherited."""
    inherited = np.zeros(len(rivals.pairs), dtype=bool)
    excluded_from_above = proper_ancestors @ rivals.loose
    groups_above = proper_ancestors @ rivals.members
    first, second = rivals.pairs.T
    for own, other in ((first, second), (second, first)):
        pair, above_other = ancestors[other].nonzero()
        inherited[pair[entries(excluded_from_above, own[pair], above_other)]] = True
        is_grouped = rivals.group_of[above_other] != NO_GROUP
        pair, above_other = pair[is_grouped], above_other[is_grouped]
        found = entries(groups_above, own[pair], rivals.group_of[above_other])
        inherited[pair[found & ~entries(proper_ancestors, own[pair], above_other)]] = True
    return inherited


def _what_remains(group: Ints, rivals: Rivals, ancestors: Matrix) -> tuple[list[Ints], Ints]:
    """The groups and pairs of one group that are not inherited.

    Members are of one *kind* if they imply the same labels of the other exclusions. Only the kinds are compared.
    """
    above = np.unique(ancestors[group].indices)
    among = rivals.among(above)
    others = Rivals(len(above), among.pairs, tuple(own for own in among.groups if above[own[0]] not in group))
    telling = ancestors[group][:, above].multiply(others.counts > 0).tocsr()
    telling.eliminate_zeros()
    places: dict[bytes, list[int]] = {}
    for place, implied in enumerate(np.split(telling.sorted_indices().indices, telling.indptr[1:-1])):
        places.setdefault(implied.tobytes(), []).append(place)
    kinds = [group[own] for own in places.values()]

    sets = sparse.csr_array(telling[[own[0] for own in places.values()]], dtype=np.int64)
    in_groups = sets @ others.members
    grouped = sets.multiply(others.group_of != NO_GROUP)
    stays = (sets @ others.loose @ sets.T + in_groups @ in_groups.T - grouped @ grouped.T).toarray() == 0
    n_components, component = csgraph.connected_components(stays, directed=False)
    groups = []
    crossing = []
    for number in range(n_components):
        joined = np.flatnonzero(component == number)
        if (within := stays[np.ix_(joined, joined)]).all():
            groups.append(np.concatenate([kinds[kind] for kind in joined]))
            continue
        for k, kind in enumerate(joined):
            groups.append(kinds[kind])
            if len(later := joined[k + 1 :][within[k, k + 1 :]]):
                crossing.append([kinds[kind], np.concatenate([kinds[other] for other in later])])
    return groups, pairs_across(crossing)
