"""Labels that are paths, such as ``pets > dogs > treats``. Each is named by its whole path."""

from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise

from hexembed.io import limits
from hexembed.io.wording import option, shown
from hexmodel.graph.hex_format import GraphDraft
from hexmodel.graph.paths import ARROW, SLASH, Steps, is_root, path_joiner, split_path

__all__ = ["ARROW", "SLASH", "Steps", "artificial_root", "draft_of_paths", "is_root", "path_joiner", "split_path"]

#: What may stand between the steps, from the likeliest down.
PATH_MARKS = (">>", ">", "&gt;", SLASH, "::", "--", "»", "›", "\\")


def draft_of_paths(source: str, paths: dict[Steps, int], joiner: str, root: str | bool = True) -> GraphDraft:
    """Make a label of every beginning of the paths, given with their lines, but for the root."""
    draft = GraphDraft(source)
    draft.root = artificial_root(draft, {steps[0] for steps in paths}, root)
    start = 0 if draft.root is None else 1
    for steps, line in paths.items():
        if len(steps) > limits.MAX_DEPTH:
            raise draft.error(f"This path is deeper than the limit of {limits.MAX_DEPTH} levels. Shorten it.", line)
        names = [joiner.join(steps[start:end]) for end in range(start + 1, len(steps) + 1)]
        draft.add(names, line)
        for parent, child in pairwise(names):
            draft.imply(child, parent, line)
    return draft


def draft_of_tree(source: str, paths: dict[Steps, int], root: str | bool = True) -> GraphDraft:
    """Like `draft_of_paths`, but if no name comes twice, each label is called by its own name alone."""
    draft = draft_of_paths(source, paths, ARROW, root)
    start = 0 if draft.root is None else 1
    nodes = {steps[start:end] for steps in paths for end in range(start + 1, len(steps) + 1)}
    if len(nodes) > len(draft.labels):
        raise draft.error("A name holds ' > ' and cannot be told from a path. Respell it.")
    names = {ARROW.join(steps): steps[-1] for steps in nodes}
    return _called(draft, names) if len(set(names.values())) == len(names) else draft


def renamed(draft: GraphDraft, names: Mapping[str, str], root: str | bool) -> GraphDraft:
    """Give labels that are ids their names. If two have one name, all are called by their whole paths."""
    names = {label: names.get(label, label) for label in draft.labels}
    edges = [(child, parent) for child, parent in draft.implies if child != parent]
    parent_of = dict(edges)
    if len(parent_of) < len(edges):
        if len(set(names.values())) < len(names):
            raise draft.error(
                f"Two labels have one name, and paths cannot tell them apart. Leave out {option('name_column')}."
            )
        return _called(draft, names)
    paths: dict[Steps, int] = {}
    for label, line in draft.labels.items():
        chain = [label]
        while chain[-1] in parent_of:
            chain.append(parent_of[chain[-1]])
            if len(chain) > limits.MAX_DEPTH:
                return draft  # Building the graph names the cycle, or the limit.
        steps = tuple(names[step] for step in reversed(chain))
        if steps in paths:
            raise draft.error(f"Two labels in one place are called {shown(steps[-1])}. Rename one.", line)
        paths[steps] = line
    return draft_of_tree(draft.source, paths, root)


def lists_every_parent(paths: Collection[Steps]) -> bool:
    """Whether some paths have several steps, and each of those continues another path."""
    parents = {steps[:-1] for steps in paths if len(steps) > 1}
    return bool(parents) and parents.issubset(paths)


def artificial_root(draft: GraphDraft, tops: Iterable[str], root: str | bool) -> str | None:
    """Return the top node that is not a label, if there is one. See `read_graph` for `root`."""
    tops = sorted(tops)
    if isinstance(root, bool):
        return tops[0] if root and len(tops) == 1 and is_root(tops[0]) else None
    if tops != [root]:
        listed = ", ".join(map(repr, tops[:5])) + (", ..." if len(tops) > 5 else "")
        raise draft.error(
            f"{root!r} cannot be the root, which must be the only node at the top. The top holds: {listed}. "
            f"Correct {option('root')}, or leave it out."
        )
    return root


def _called(draft: GraphDraft, names: Mapping[str, str]) -> GraphDraft:
    labels = {names[label]: line for label, line in draft.labels.items()}
    implies = {(names[child], names[parent]): line for (child, parent), line in draft.implies.items()}
    return GraphDraft(draft.source, labels, implies, root=draft.root)
