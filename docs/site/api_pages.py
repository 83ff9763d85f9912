"""A Sphinx extension that gives each public name a page of its docstrings, and links the names in api.md to them."""

import inspect
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.ext.autodoc.mock import _MockObject
from sphinx.util.inspect import stringify_signature

import hexembed

#: Public modules that `hexembed` does not export.
MODULES = ["hexembed.nn", "validation"]
#: Records that users get and never build, by the module that defines each.
RECORDS = {
    "Certificate": "hexmodel.certificate.record",
    "Progress": "hexmodel.solution",
    "Proof": "hexmodel.balls.proof",
}
OUR_PACKAGES = ("hexembed", "hexmodel", "exact", "scalable", "validation")


def directives() -> Iterator[tuple[str, str]]:
    """Yield each page's name, and the directive that fills it."""
    for name in hexembed.__all__:
        value = getattr(hexembed, name)
        if inspect.ismodule(value):
            yield name, f"automodule:: {value.__name__}"
        else:
            yield name, f"auto{'class' if inspect.isclass(value) else 'function'}:: hexembed.{name}"
    for module in MODULES:
        yield module, f"automodule:: {module}"
    for name, module in RECORDS.items():
        yield name, f"autoclass:: {module}.{name}()"


def write_pages(app: Sphinx) -> None:
    folder = Path(app.srcdir, "docs", "reference")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, directive in directives():
        page = f"{name}\n{'=' * len(name)}\n\n.. currentmodule:: hexembed\n\n.. {directive}\n"
        (folder / f"{name}.rst").write_text(page, encoding="utf-8")


def link_names(app: Sphinx, docname: str, source: list[str]) -> None:
    if docname == "docs/api":
        for name, _ in directives():
            source[0] = re.sub(rf"(?<!\[)`{re.escape(name)}`", rf"[\g<0>](reference/{name}.rst)", source[0])
        source[0] += "\n```{toctree}\n:hidden:\n:glob:\n\nreference/*\n```\n"


def skip_borrowed(app: Sphinx, what: str, name: str, member: Any, skip: bool, options: Any) -> bool:
    """Leave out what a class inherits from Python or a library, whose own manual describes it."""
    function = getattr(member, "fget", None) or getattr(member, "func", member)  # a property, or a cached one
    return skip or not str(getattr(function, "__module__", "")).startswith(OUR_PACKAGES)


def own_signature(app: Sphinx, what: str, name: str, value: Any, options: Any, signature: str, returns: str) -> Any:
    """Show a head's own parameters, which those of the stand-in for `torch.nn.Module` would hide."""
    if inspect.isclass(value) and issubclass(value, _MockObject):
        _, *parameters = inspect.signature(value.__init__).parameters.values()
        return stringify_signature(inspect.Signature(parameters), show_annotation=False), None
    return None


def setup(app: Sphinx) -> None:
    # The site is built without PyTorch, and Sphinx's stand-ins for its classes refuse an annotation `Tensor | None`.
    _MockObject.__or__ = _MockObject.__ror__ = lambda self, other: self
    app.connect("builder-inited", write_pages)
    app.connect("source-read", link_names)
    app.connect("autodoc-skip-member", skip_borrowed)
    app.connect("autodoc-process-signature", own_signature)
