"""The rules that the rows of an indicator matrix bear out: any pairs, or those of a hierarchy's families.

A *family* is the top level, or the direct children of one label. A rule is proposed unless a row refutes it. Rules
that are harmless one by one can together rule out a label or a row with unknown entries, so some may be withdrawn.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from hexmodel.arrays import Bools, Ints, Matrix, dense
from hexmodel.errors import LabelGraphError
from hexmodel.graph.rivals import Rivals, as_members, as_pairs, entries, pairs_across
from hexmodel.graph.rules import Clause, Rules, as_clauses
from hexmodel.graph.satisfiability import Completer, Demand, culprits, impossible_labels
from hexmodel.graph.violations import breaks_rule
from hexmodel.targets import KnownSigns, Signs, true_of, unknown_of


def column_names(Y: Any) -> list[Any]:
    """Return a DataFrame's columns, or the column numbers of another matrix."""
    try:
        return list(Y.columns if hasattr(Y, "columns") else range(np.shape(Y)[1]))
    except (IndexError, ValueError):
        raise LabelGraphError("Y must be a matrix of 0 and 1 with one column per label.") from None


def rules_of_data(signs: Signs, min_support: int) -> Rules:
    """Return the sparsest form of the rules that no row refutes and at least `min_support` rows support."""
    n_labels = signs.shape[1]
    true = signs > 0
    false = signs < 0
    both_true = _cooccurrences(true, true)
    only_first_true = _cooccurrences(true, false)
    implications = _implications(supported=both_true >= min_support, unrefuted=only_first_true == 0)

    closed = dense(Rules(n_labels, implications, Rivals.of(n_labels)).close(true))
    never_together = _cooccurrences(closed, closed) == 0
    each_seen_alone = np.minimum(only_first_true, only_first_true.T) >= min_support
    exclusions = as_pairs(np.argwhere(np.triu(never_together & each_seen_alone, 1)))
    return Rules(n_labels, implications, Rivals.of(n_labels, pairs=exclusions)).sparsest


def _cooccurrences(first: Bools, second: Bools) -> Ints:
    """Count, for each pair of columns (i, j), the rows with first[i] and second[j]."""
    return sparse.csr_array(first.T, dtype=np.int32) @ second.astype(np.int32)


def _implications(*, supported: Bools, unrefuted: Bools) -> Ints:
    """Give each label its parents, general labels first. Both matrices are indexed by (child, parent).

    A parent must come earlier, so equal columns make no cycle. All that it implies must be unrefuted for the child
    too, which does not follow where some entries are unknown.
    """
    ancestors = np.eye(len(supported), dtype=bool)
    placed = np.zeros(len(supported), dtype=bool)
    candidates = supported & unrefuted
    for child in np.argsort(candidates.sum(axis=1), kind="stable"):
        parents = np.flatnonzero(placed & candidates[child])
        has_refuted_ancestor = (ancestors[parents] & ~unrefuted[child]).any(axis=1)
        ancestors[child] |= ancestors[parents[~has_refuted_ancestor]].any(axis=0)
        placed[child] = True
    np.fill_diagonal(ancestors, False)
    return as_pairs(np.argwhere(ancestors))


def with_sibling_exclusions(rules: Rules, signs: Signs | KnownSigns, min_support: int) -> Rules:
    """Add the pairs of siblings that no row has together, and that no label implies together."""
    true = rules.close(true_of(signs))
    supported = true.sum(axis=0) >= min_support
    groups = [group[supported[group]] for group in rules.sibling_groups()]
    return _extended(rules, _more_rivals(rules, groups, sparse.vstack([true, rules.ancestors])), [], signs)


def with_exactly_one(rules: Rules, signs: Signs | KnownSigns) -> Rules:
    """Make each family exclusive that never has two members in a row. Add its clause if it never lacks one either."""
    families = rules.families()
    true = rules.close(true_of(signs))
    n_members, has_parent = _by_family(true, families)
    n_possible, _ = _by_family(true + unknown_of(signs), families)
    is_exclusive = (n_members > 1).sum(axis=0) == 0
    is_covered = (has_parent > (n_possible > 0)).sum(axis=0) == 0
    groups = [np.array(members) for _, members in compress(families, is_exclusive)]
    by_support = np.argsort(n_members.sum(axis=0), kind="stable")
    clauses = [families[k] for k in by_support if is_exclusive[k] and is_covered[k]]
    return _extended(rules, _more_rivals(rules, groups, rules.ancestors), clauses, signs)


def are_single_paths(rules: Rules, signs: Signs | KnownSigns) -> bool:
    """Whether each labelled row is one path from the top, which may stop above a leaf.

    An unknown entry refutes nothing. But where most are unknown, as when only one true label of each row was noted,
    the rows do not bear it out either.
    """
    true = rules.close(true_of(signs))
    unknown = unknown_of(signs) > true
    n_unknown = unknown.sum(axis=1)
    is_labelled = n_unknown < rules.n_labels
    if 2 * n_unknown[is_labelled].sum() > is_labelled.sum() * rules.n_labels:
        return False
    n_members, _ = _by_family(true, rules.families())
    may_start = (true + unknown) @ (rules.depths == 0).astype(np.int64) > 0
    return bool(may_start.all() and not (n_members > 1).nnz)


def _by_family(true: Matrix, families: list[Clause]) -> tuple[Matrix, Matrix]:
    """Sparse, of shape (n_rows, n_families): how many members each row has, and whether it has the parent."""
    parents, members = (as_members(side, true.shape[1]).T.astype(np.int64) for side in zip(*families, strict=True))
    # The first family is the top level, whose parent every row has.
    has_parent = sparse.hstack([sparse.csr_array(np.ones((true.shape[0], 1))), true @ parents[:, 1:]], format="csr")
    return true @ members, has_parent.astype(bool)


def _more_rivals(rules: Rules, families: list[Ints], sets: Matrix) -> Rivals:
    """The exclusions of `rules`, and one between any two members of a family that no row of `sets` has together.

    The members that no row has with an earlier one stay a group, and only the others are paired off.
    """
    families = [family for family in families if len(family) > 1]
    members = as_members(families, rules.n_labels)
    of_members = sparse.csr_array(sets.multiply(members.sum(axis=0) > 0))
    of_members.eliminate_zeros()
    together = (of_members.T @ of_members).tocsr()
    has_met = entries(members @ sparse.triu(together, 1, format="csr"), *members.nonzero())
    groups = []
    split = []
    for family, (start, end) in zip(families, pairwise(members.indptr), strict=True):
        groups.append(family[~has_met[start:end]])
        if len(paired_off := family[has_met[start:end], None]):
            split.append([*paired_off, groups[-1]])
    pairs = pairs_across(split)
    pairs = pairs[~entries(together, *pairs.T)]
    return Rivals.of(rules.n_labels, [*rules.rivals.groups, *groups], np.vstack([rules.rivals.pairs, pairs]))


def _extended(rules: Rules, rivals: Rivals, clauses: list[Clause], signs: Signs | KnownSigns) -> Rules:
    """Add exclusions and clauses, less those that would rule out a label or a row that is legal now.

    Of the new rules that are to blame for one, the earliest of `clauses` is withdrawn, or else an exclusion.
    """
    stated = set(rules.clauses)
    new = [clause for clause in clauses if clause not in stated]
    if len(rivals) == len(rules.rivals) and not new:
        return rules
    extended = replace(rules, rivals=rivals, clauses=as_clauses([*stated, *new]))
    demands = list(_refused_demands(rules, extended, signs)) if extended.clauses else []
    if not demands:
        return extended
    completer = Completer(extended)
    for demand in demands:
        while (outcome := completer.complete(demand)).legal_set is None:
            extended = _without_one(extended, culprits(extended, demand, outcome.involved), new, rules)
            completer = Completer(extended)
    return extended


def _refused_demands(rules: Rules, extended: Rules, signs: Signs | KnownSigns) -> Iterator[Demand]:
    """Yield the rows and labels that `rules` allow and `extended` do not. What a row implies counts as true."""
    if not isinstance(signs, KnownSigns):  # the new rules are those that no known entries refute
        closed = np.where(dense(rules.close(signs > 0)), np.int8(1), signs)
        refused = closed[breaks_rule(extended, closed)]
        yield from map(Demand.of_row, refused[~breaks_rule(rules, refused)])
    general_first = sorted(impossible_labels(extended), key=lambda label: (rules.depths[label], label))
    yield from (Demand([label]) for label in general_first)


def _without_one(extended: Rules, blamed: Rules, new_clauses: list[Clause], original: Rules) -> Rules:
    withdrawn = next(filter(set(blamed.clauses).__contains__, new_clauses), None)
    if withdrawn is not None:
        return replace(extended, clauses=tuple(clause for clause in extended.clauses if clause != withdrawn))
    pair = blamed.exclusions[~original.rivals.between(*blamed.exclusions.T)][-1]
    return replace(extended, rivals=extended.rivals.without(*pair))
