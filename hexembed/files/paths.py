"""Labels that are paths, such as ``pets > dogs > treats``. Each is named by its whole path."""

from collections.abc import Collection, Iterable
from itertools import pairwise
from typing import TypeAlias

from hexembed.files import limits
from hexmodel.graph_format import GraphDraft

#: The steps from the top down to a label. A plain name has one step.
Steps: TypeAlias = tuple[str, ...]

ARROW, SLASH = " > ", "/"


def is_root(name: str) -> bool:
    return name.casefold() == "root"


def path_joiner(names: Collection[str]) -> str:
    """Tell what joins the steps: a slash only if most names have one, since ``TCP/IP`` is no path."""
    slashes = sum(len(split_path(name, SLASH)) > 1 for name in names)
    return SLASH if slashes > len(names) / 2 and not any(">" in name for name in names) else ARROW


def split_path(name: str, joiner: str) -> Steps:
    """Return the steps of a path. A name with an empty step, such as ``>5 kg``, is no path."""
    steps = tuple(step.strip() for step in name.split(joiner.strip()))
    return steps if all(steps) else (name,)


def draft_of_paths(source: str, paths: dict[Steps, int], joiner: str, root: str | bool = True) -> GraphDraft:
    """Make a label of every beginning of the paths, given with their lines, but for the root."""
    draft = GraphDraft(source)
    start = 0 if artificial_root(draft, {steps[0] for steps in paths}, root) is None else 1
    for steps, line in paths.items():
        if len(steps) > limits.MAX_DEPTH:
            raise draft.error(f"This path is deeper than the limit of {limits.MAX_DEPTH} levels. Shorten it.", line)
        names = [joiner.join(steps[start:end]) for end in range(start + 1, len(steps) + 1)]
        draft.add(names, line)
        for parent, child in pairwise(names):
            draft.imply(child, parent, line)
    return draft


def artificial_root(draft: GraphDraft, tops: Iterable[str], root: str | bool) -> str | None:
    """Return the top node that is not a label, if there is one. See `read_graph` for `root`."""
    tops = sorted(tops)
    if isinstance(root, bool):
        return tops[0] if root and len(tops) == 1 and is_root(tops[0]) else None
    if tops != [root]:
        listed = ", ".join(map(repr, tops[:5])) + (", ..." if len(tops) > 5 else "")
        raise draft.error(
            f"{root!r} cannot be the root, which must be the only node at the top. The top holds: {listed}. "
            "Correct root= (--root), or leave it out."
        )
    return root
