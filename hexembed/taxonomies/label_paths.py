"""Labels that are paths, such as ``pets > dogs > treats``. Each is named by its whole path."""

from collections.abc import Iterable
from itertools import pairwise

from hexembed.io import limits
from hexembed.io.wording import option
from hexmodel.graph.text.draft import GraphDraft
from hexmodel.graph.text.paths import ARROW, SLASH, Steps, is_root, path_joiner, split_path

__all__ = ["ARROW", "SLASH", "Steps", "artificial_root", "draft_of_paths", "is_root", "path_joiner", "split_path"]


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
            f"Correct {option('root')}, or leave it out."
        )
    return root
