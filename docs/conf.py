"""The settings of the site, which `make docs` builds.

Its source folder is the whole checkout, so that a page's relative links mean the same here as on GitHub.
"""

import sys
from pathlib import Path

import hexembed

sys.path.insert(0, str(Path(__file__).parent / "site"))

project = "hexembed"
release = hexembed.__version__
copyright = "2026 The hexembed contributors"

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx.ext.mathjax",
    "sphinx-mathjax-offline",  # copies MathJax into the site, which then needs no network
    "sphinx_gallery.gen_gallery",
    "api_pages",
    "file_links",
]

root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "examples/*.md"]
exclude_patterns = [".*", "build", "docs/README.md"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 6

default_role = "py:obj"
add_module_names = False
autodoc_default_options = {"members": True, "inherited-members": True}
autodoc_member_order = "bysource"
autodoc_mock_imports = ["torch"]
autodoc_typehints = "none"  # the docstrings give types and shapes in words
napoleon_use_ivar = True
napoleon_use_rtype = False

sphinx_gallery_conf = {
    "examples_dirs": "examples",
    "gallery_dirs": "docs/gallery",
    "ignore_pattern": r"^(?!.*plot_\d\d_)",  # all but the lessons
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
    "capture_repr": (),
    "write_computation_times": False,
}

html_theme = "furo"
html_title = f"hexembed {release}"
html_copy_source = False
html_static_path = ["site/style.css"]
html_css_files = ["style.css"]
html_extra_path = ["site/index.html"]
