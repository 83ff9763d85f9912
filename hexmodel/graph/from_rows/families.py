"""Rules for the families of a hierarchy, as the rows bear them out: exclusions, and exactly one.

A *family* is the top level, or the direct children of one label. A rule is proposed unless a row refutes it. Rules
that are harmless one by one can together rule out a label or a row with unknown entries, so some may be withdrawn.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy import sparse

from hexmodel.arrays import Bools, Ints, Matrix, dense
from hexmodel.graph.pairs import entries, pairs_across, pairs_within
from hexmodel.graph.rivals import SMALL_GROUP, Rivals
from hexmodel.graph.rules import Clause, Rules, as_clauses
from hexmodel.graph.satisfiability.completion import Completer, Demand
from hexmodel.graph.satisfiability.culprits import culprits, impossible_labels
from hexmodel.graph.violations import breaks_rule
from hexmodel.rows.targets import Signs


def with_sibling_exclusions(rules: Rules, signs: Signs, min_support: int) -> Rules:
    """Add the pairs of siblings that no row has together, and that no label implies together."""
    true = rules.close(signs > 0)
    supported = true.sum(axis=0) >= min_support
    groups = [group[supported[group]] for group in rules.sibling_groups()]
    return _extended(rules, _more_rivals(rules, groups, sparse.vstack([true, rules.ancestors])), [], signs)


def with_exactly_one(rules: Rules, signs: Signs) -> Rules:
    """Make each family exclusive that never has two members in a row. Add its clause if it never lacks one either."""
    true = _closed_by_label(rules, signs)
    possible = true | (signs.T == 0)
    groups = []
    support = {}
    for clause in rules.families():
        parent, members = map(list, clause)
        if (true[members].sum(axis=0) > 1).any():
            continue
        groups.append(np.array(members))
        has_parent = true[parent].all(axis=0)
        if possible[members].any(axis=0)[has_parent].all():
            support[clause] = int(true[members].sum())
    return _extended(
        rules, _more_rivals(rules, groups, rules.ancestors), sorted(support, key=support.__getitem__), signs
    )


def lacks_exactly_one(rules: Rules, signs: Signs) -> bool:
    """Whether every row is one path from the top to a leaf, and `with_exactly_one` would rule out some legal set."""
    if not len(signs) or not _are_paths(rules, signs):
        return False
    if not rules.clauses:
        return True  # the empty set is legal
    stricter = with_exactly_one(rules, signs)
    breaches = [Demand(A, set(B)) for A, B in set(stricter.clauses) - set(rules.clauses)]
    blocks = stricter.rivals.blocks() if len(stricter.rivals) > len(rules.rivals) else ()
    new_pairs = (pair for block in blocks for pair in block[~rules.rivals.between(*block.T)].tolist())
    return any(map(Completer(rules).allows, chain(breaches, map(Demand, new_pairs))))


def _closed_by_label(rules: Rules, signs: Signs) -> Bools:
    """The true labels with all that they imply, of shape (n_labels, n_rows)."""
    return dense(rules.close(signs > 0).T.tocsr())


def _are_paths(rules: Rules, signs: Signs) -> bool:
    """Whether each family has as many true members as it has true parents: one, or none."""
    true = _closed_by_label(rules, signs)
    return all(
        np.array_equal(true[list(members)].sum(axis=0), true[list(parent)].all(axis=0))
        for parent, members in rules.families()
    )


def _more_rivals(rules: Rules, families: list[Ints], sets: Matrix) -> Rivals:
    """The exclusions of `rules`, and one between any two members of a family that no row of `sets` has together."""
    together = (sets.T @ sets).tocsr()
    groups = []
    split = []
    for family in families:
        if len(family) > SMALL_GROUP:
            # Those that meet no earlier member stay a group, and only the others are paired off.
            has_met = sparse.triu(together[family][:, family], 1).sum(axis=0) > 0
            groups.append(family[~has_met])
            split.append([*family[has_met, None], groups[-1]])
    pairs = np.vstack(
        [pairs_within([family for family in families if len(family) <= SMALL_GROUP]), pairs_across(split)]
    )
    pairs = pairs[~entries(together, *pairs.T)]
    return Rivals.of(rules.n_labels, [*rules.rivals.groups, *groups], np.vstack([rules.rivals.pairs, pairs]))


def _extended(rules: Rules, rivals: Rivals, clauses: list[Clause], signs: Signs) -> Rules:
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


def _refused_demands(rules: Rules, extended: Rules, signs: Signs) -> Iterator[Demand]:
    """Yield the rows and labels that `rules` allow and `extended` do not. What a row implies counts as true."""
    closed = np.where(dense(rules.close(signs > 0)), np.int8(1), signs)
    refused = closed[breaks_rule(extended, closed)]
    yield from map(Demand.of_row, refused[~breaks_rule(rules, refused)])
    yield from (Demand([label]) for label in impossible_labels(extended))


def _without_one(extended: Rules, blamed: Rules, new_clauses: list[Clause], original: Rules) -> Rules:
    withdrawn = next(filter(set(blamed.clauses).__contains__, new_clauses), None)
    if withdrawn is not None:
        return replace(extended, clauses=tuple(clause for clause in extended.clauses if clause != withdrawn))
    pair = blamed.exclusions[~original.rivals.between(*blamed.exclusions.T)][-1]
    return replace(extended, rivals=extended.rivals.without(*pair))
