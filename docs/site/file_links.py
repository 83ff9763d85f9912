"""A Sphinx extension for the relative links that GitHub can follow and MyST cannot.

MyST already turns a link to a page into a cross-reference, and one to any other file into a download.
"""

import re
import shutil
from pathlib import Path

from sphinx.application import Sphinx

LINK = re.compile(r"\[(?P<text>[^\[\]]+)\]\((?P<path>[\w./-]+)(#[^)]*)?\)")


def page_for(path: Path, root: Path) -> str | None:
    """Return the page of the site that stands in for a file or folder, if one does."""
    if path == root / "examples":
        return "/docs/gallery/index.rst"
    if path.match("examples/plot_[0-9][0-9]_*.py"):
        return f"/docs/gallery/{path.stem}.rst"
    if path in (root / "docs", root / "docs" / "README.md"):
        return "/docs/index.md"
    return None


def rewrite_links(app: Sphinx, docname: str, source: list[str]) -> None:
    page = Path(app.env.doc2path(docname))

    def rewritten(link: re.Match[str]) -> str:
        path = (page.parent / link["path"]).resolve()
        if stand_in := page_for(path, Path(app.srcdir)):
            return f"[{link['text']}]({stand_in})"
        if path.suffix == ".html" and path.is_file():
            return f'<a href="{link["path"]}">{link["text"]}</a>'
        return link["text"] if path.is_dir() else link[0]

    if page.suffix == ".md":
        source[0] = LINK.sub(rewritten, source[0])


def copy_html_pages(app: Sphinx, error: Exception | None) -> None:
    """Put the pages that are HTML already, such as the playground, beside the others."""
    if error is None:
        for page in Path(app.srcdir, "docs").glob("*.html"):
            shutil.copy(page, Path(app.outdir, "docs"))


def setup(app: Sphinx) -> None:
    app.connect("source-read", rewrite_links)
    app.connect("build-finished", copy_html_pages)
