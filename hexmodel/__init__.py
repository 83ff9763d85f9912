"""The mathematics that both solvers share, with no solver."""

from importlib.util import find_spec
from pathlib import Path


def require_ours(*names: str) -> None:
    """Raise an ImportError that names the cause if `exact`, `scalable` or `validation` is shadowed."""
    for name in names:
        spec = find_spec(name)
        ours = Path(__file__).resolve().parents[1] / name / "__init__.py"
        if spec is None or spec.origin is None or Path(spec.origin).resolve() != ours:
            found = "nothing" if spec is None else spec.origin or next(iter(spec.submodule_search_locations or ()))
            raise ImportError(
                f"hexembed needs its own package {name!r}, but that name finds {found}. Rename that script or "
                "folder, or, if it belongs to another package, install hexembed in a virtual environment of its own.",
                name=name,
            )
