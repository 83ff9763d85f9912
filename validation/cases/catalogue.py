"""The graphs and models that the checks share, each made when it is first needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from zlib import crc32

import numpy as np

from hexmodel.arrays import Floats, as_count
from hexmodel.balls.model import ScoreModel
from hexmodel.balls.proof import check_labels, empty_labels, empty_text
from hexmodel.constraints import ConstraintFamily, ConstraintRows, PaperConstraints, TangentConstraints
from hexmodel.errors import InputError, SolverError, counted
from hexmodel.graph import LabelGraph, describe, rules_of, without_clauses
from hexmodel.graph.toy_graphs import animal_graph
from hexmodel.inference import legal_sets
from hexmodel.margins import Margin, Margins
from hexmodel.problem import tighten
from validation.cases.graphs import (
    BOTH,
    SMALL,
    all_graphs,
    built_in_graphs,
    built_in_graphs_with_clauses,
    count_rules,
    one_rule,
    rules_by_verb,
    sample_parts,
    separate_rules,
    subgraph,
)
from validation.cases.models import draw_margins, draw_model, solve_exactly, solve_low_rank, toy_problem

#: Up to this many rules, random models of a user's whole graph are drawn too.
MAX_RULES_DRAWN = 5_000
#: The propositions are decided for every graph of this many labels or fewer.
EVERY_GRAPH = 5
#: They are decided for a user's graph whose connected parts are small, and have this many legal sets in all.
MAX_SETS = 200
#: A control has this many draws in which to be caught, and stops at the first that is.
CONTROL_DRAWS = 1000
#: For the two labels of a rule: the margins that are meant, and those that the rows are written with.
MIX_UPS = {
    "true and false margins swapped": (Margins(true=0.25, false=2), Margins(true=2, false=0.25)),
    "one label's margins for both": (Margins(true=(0.25, 2), false=(0.25, 2)), Margins(true=0.25, false=0.25)),
}


@dataclass(frozen=True, eq=False)
class Case:
    """A model, the margin at which it is to obey its graph, the rows it was drawn from and μ of its data."""

    graph: LabelGraph
    model: ScoreModel
    margin: Margin
    rows: ConstraintRows | None = None
    points: Floats | None = None


class Catalogue:
    """What one run tests on: the built-in graphs, or a user's."""

    def __init__(self, graph: LabelGraph | None, seed: int, thorough: bool) -> None:
        if graph is not None:
            rules_of(graph)
        if not isinstance(thorough, bool | np.bool_):
            raise InputError(f"thorough must be True or False; got {thorough!r}.")
        self.graph = graph
        self.seed = as_count(seed, "seed", least=0)
        self.thorough = thorough
        #: Where `drawn` found no feasible model. The other draws may still show which row is to blame.
        self.failed_draws: list[str] = []

    def rng(self, purpose: str) -> np.random.Generator:
        """Return a stream for one purpose, so that a check draws the same alone as in the whole suite."""
        return np.random.default_rng([self.seed, crc32(purpose.encode())])

    @cached_property
    def graphs(self) -> list[LabelGraph]:
        """Small graphs, of pairs alone, with every one that follows written out. A user's small graph is repeated."""
        rng = self.rng("graphs")
        graph = self.graph
        if graph is None:
            return [small.densest() for small in built_in_graphs(300 if self.thorough else 15, rng)]
        count = 200 if self.thorough else 20
        if len(graph) <= SMALL:
            return [without_clauses(graph).densest()] * count
        return [subgraph(graph, labels) for labels in sample_parts(graph, count, rng)]

    @cached_property
    def with_clauses(self) -> list[LabelGraph]:
        """The graphs on which decoding is tried. A user's is taken whole."""
        if self.graph is None:
            return built_in_graphs_with_clauses(100 if self.thorough else 10, self.rng("clauses"))
        return [self.graph] if self.graph.clauses else []

    @property
    def on_clauses(self) -> str:
        """What a report adds to its scope if the user's graph has clauses."""
        if self.graph is None or not self.graph.clauses:
            return ""
        return " The paper's claims are about its implications and exclusions; its clauses are kept by decoding."

    @cached_property
    def by_cases(self) -> list[LabelGraph]:
        """The sparsest graphs for which Propositions 5 and 6 are decided: all small ones, a user's parts, or none."""
        if self.graph is None:
            return [graph for n_labels in range(1, EVERY_GRAPH + 1) for graph in all_graphs(n_labels)]
        pairs = without_clauses(self.graph)
        parts = rules_of(pairs).components()
        if len(parts) > MAX_SETS or any(len(labels) > SMALL for labels in parts):
            return []
        graphs = [subgraph(pairs, labels).sparsest() for labels in parts]
        return graphs if sum(len(legal_sets(graph)) for graph in graphs) <= MAX_SETS else []

    @property
    def on_cases(self) -> str:
        """What a report adds to its scope if it has the propositions."""
        if self.graph is None:
            return f" The proofs by cases cover all {len(self.by_cases)} graphs of up to {EVERY_GRAPH} labels."
        if self.by_cases or not self.verbs:
            return ""
        return (
            f" The graph is too large for a proof by cases, which takes connected parts of up to {SMALL} labels, with "
            f"{MAX_SETS} legal sets in all."
        )

    def to_solve(self, count: int) -> list[LabelGraph]:
        """The first few graphs, or eight times as many in a thorough run."""
        return self.graphs[: 8 * count if self.thorough else count]

    @cached_property
    def verbs(self) -> list[str]:
        """The kinds of rule that occur."""
        return BOTH if self.graph is None else list(rules_by_verb(rules_of(self.graph)))

    @property
    def scope(self) -> str:
        """Say what is tested."""
        return self._source() + self.on_clauses

    def _source(self) -> str:
        if self.graph is None:
            drawn = counted(len(self.graphs) - 5, "random graph")
            return f"Seed {self.seed}: a chain, a tree, a diamond, an exclusive group, the animals and {drawn}."
        whole = f"Seed {self.seed}: a graph of {describe(self.graph)}."
        if len(self.graph) <= SMALL:
            return whole
        if not self.verbs:
            return f"{whole} Training uses its first {SMALL} labels."
        covered = len({label for part in self.graphs for label in part.labels})
        return (
            f"{whole} Legal sets are listed for a sample: {counted(len(self.graphs), 'sub-graph')} of at most "
            f"{SMALL} labels, {covered:,} labels in all. Training uses the first of these. "
            "Random feasible models are drawn for "
            + ("the whole graph too." if self._large else "the sub-graphs, and not for the whole graph.")
        )

    @cached_property
    def _large(self) -> list[LabelGraph]:
        """The user's graph, if it was sampled and yet models of all of it can be drawn."""
        if self.graph is None or len(self.graph) <= SMALL:
            return []
        n_rules = count_rules(rules_of(self.graph))
        return [self.graph] * 2 if n_rules <= MAX_RULES_DRAWN else []

    @cached_property
    def drawn(self) -> list[Case]:
        """Random feasible models of the small graphs, of a large one, and of many rules that stand alone."""
        rng = self.rng("drawn")
        return self._draw(lambda turn, graph: (1.0, 0.0, rng.lognormal(0.5))[turn % 3], rng)

    @cached_property
    def drawn_with_label_margins(self) -> list[Case]:
        """The same, with two random margins for each label."""
        rng = self.rng("label margins")
        return self._draw(lambda turn, graph: draw_margins(len(graph), rng), rng)

    def _draw(self, margin_of: Callable[[int, LabelGraph], Margin], rng: np.random.Generator) -> list[Case]:
        if not self.verbs:
            return []
        cases = []
        for k, graph in enumerate([*self.graphs, *self._large, *[separate_rules(self.verbs, 60)] * 6]):
            margin = margin_of(k, graph)
            for constraints in _settings(graph, margin, k, rng):
                rows = constraints.rows(graph)
                try:
                    model = draw_model(graph, rows, margin, int(rng.integers(1, 6)), rng)
                except SolverError as error:
                    self.failed_draws.append(f"On a graph of {describe(graph.sparsest())}, with {constraints}: {error}")
                else:
                    cases.append(Case(graph, model, margin, rows))
        return cases

    @cached_property
    def trained(self) -> list[Case]:
        """Models from both solvers: under the paper's rows, and under tangent rows before and after tightening."""
        rng = self.rng("trained")
        cases = []
        for k, graph in enumerate(self.to_solve(6) if self.verbs else []):
            paper = toy_problem(graph, "hinge", PaperConstraints(), rng, noise=0.2)
            tangent = toy_problem(graph, "smooth_hinge", TangentConstraints(margin=k % 2), rng, noise=0.2)
            # Ten iterations are far from the optimum, and the promise holds there too.
            rough = solve_low_rank(tangent, tol=1e-2, max_iter=10 if k % 3 == 2 else 300)
            for problem, solution, margin in [
                (paper, solve_exactly(paper), 1),
                (tangent, rough, k % 2),
                (tangent, solve_exactly(tighten(tangent, rough)), k % 2),
            ]:
                cases.append(Case(graph, solution.model, margin, points=solution.model.embed(problem.X)))
        return cases

    def flawed(
        self, verbs: list[str], rows_of: Callable[[LabelGraph], ConstraintRows], margin: Margin
    ) -> Iterator[Case]:
        """Yield models of one rule, of the first kind in `verbs` that occurs. They have rank 1, to be read easily."""
        rng = self.rng("flawed")
        for verb in [verb for verb in verbs if verb in self.verbs][:1]:
            source = animal_graph().densest() if self.graph is None else self.graph
            i, j = rules_by_verb(rules_of(source))[verb][0]
            graph = one_rule(source.labels[i], verb, source.labels[j])
            for _ in range(CONTROL_DRAWS):
                yield Case(graph, draw_model(graph, rows_of(graph), margin, 1, rng), margin)

    def with_margins_mixed_up(self, flaw: str) -> Iterator[Case]:
        """Yield models whose rows have margins in the wrong places, in one of the ways of `MIX_UPS`."""
        meant, used = MIX_UPS[flaw]
        for case in self.flawed(BOTH, TangentConstraints(margin=used).rows, used):
            yield replace(case, margin=meant)


def no_rows(graph: LabelGraph) -> ConstraintRows:
    """Return no constraints at all."""
    return ConstraintRows.of(rules_of(graph))


def own_graph(graph: LabelGraph | None, model: ScoreModel) -> LabelGraph:
    """Check that a user's model comes with its graph."""
    if graph is None:
        raise InputError("A model is checked against its graph. Pass the graph that it was trained with first.")
    check_labels(model, graph)
    return graph


def on_empty_balls(graph: LabelGraph, model: ScoreModel) -> str:
    """Return what a report adds to its scope if the user's model has empty balls."""
    empty = empty_labels(model, graph.labels)
    return f" The model has {empty_text(empty)}." if empty else ""


def _settings(graph: LabelGraph, margin: Margin, turn: int, rng: np.random.Generator) -> list[ConstraintFamily]:
    """Both kinds of constraint, with their default α and β and with random ones in turn."""
    n_rules = count_rules(rules_of(graph).sparsest)
    return [
        PaperConstraints(margin=margin, alpha=rng.lognormal(0.7, 0.7) if turn % 2 else 2.0),
        TangentConstraints(margin=margin, beta=tuple(rng.lognormal(size=n_rules)) if turn % 2 else 1.0),
    ]
