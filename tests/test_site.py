"""The site that `make docs` built is whole, and needs no network. And the citation is that of this release."""

import json
import re
from functools import cache
from html import unescape
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

import hexembed
from tests.browser import PHONE, chromium, fits_the_window, opened, require

ROOT = Path(__file__).parents[1]
LESSONS = sorted((ROOT / "examples").glob("plot_[0-9][0-9]_*.py"))


@pytest.fixture(scope="module")
def site():
    folder = ROOT / "build" / "site"
    require((folder / "index.html").exists(), "the site is not built; `make docs` builds it")
    return folder


@cache
def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.slow
def test_every_link_leads_somewhere_and_nothing_is_loaded_from_outside(site):
    for page in site.rglob("*.html"):
        for tag, address in set(re.findall(r'<(\w+)\b[^>]*? (?:href|src)="([^"]*)"', text_of(page))):
            link = urlsplit(unescape(address))
            if link.netloc:
                assert tag == "a", (page, address)
            elif not link.scheme:
                target = (page.parent / unquote(link.path)).resolve() if link.path else page
                assert target.is_file(), (page, address)
                assert not link.fragment or f'id="{unquote(link.fragment)}"' in text_of(target), (page, address)


@pytest.mark.slow
def test_each_lesson_has_its_figure_and_its_notebook(site):
    course = text_of(site / "docs" / "examples.html")
    for lesson in LESSONS:
        assert f'href="gallery/{lesson.stem}.html"' in course
        page = text_of(site / "docs" / "gallery" / f"{lesson.stem}.html")
        assert f"sphx_glr_{lesson.stem}_001.png" in page
        notebook = site / re.search(r'href="\.\./\.\./([^"]*\.ipynb)"', page)[1]
        cells = ["".join(cell["source"]) for cell in json.loads(text_of(notebook))["cells"] if "outputs" in cell]
        code, script = (
            [line for line in text.splitlines() if line and not line.startswith("#")]
            for text in ("\n".join(cells), text_of(lesson).split('"""', 2)[2])
        )
        assert code == script


@pytest.mark.slow
def test_each_public_name_leads_to_its_docstring(site):
    index = text_of(site / "docs" / "api.html").partition("<article")[2].partition("</article>")[0]
    for name in hexembed.__all__:
        assert f'href="reference/{name}.html"' in index
        assert 'class="sig sig-object py"' in text_of(site / "docs" / "reference" / f"{name}.html"), name
    pages = {page.stem: text_of(page) for page in (site / "docs" / "reference").iterdir()}
    assert 'id="hexembed.HexClassifier.predict"' in pages["HexClassifier"]  # inherited
    assert 'id="hexembed.LabelGraph.implies"' in pages["LabelGraph"]  # a cached property
    assert "kwargs" not in pages["hexembed.nn"]


@pytest.mark.slow
def test_every_formula_is_typeset_offline_and_fits_a_phone(site):
    pages = [page for page in site.rglob("*.html") if 'class="math ' in text_of(page)]
    assert pages
    with chromium() as browser:
        for path in pages:
            with opened(browser, path, PHONE) as page:
                page.evaluate("MathJax.startup.promise.then(() => document.fonts.ready).then(() => {})")
                assert page.locator(".math > mjx-container").count() == page.locator(".math").count(), path
                assert not page.locator("mjx-merror, mjx-mtext[style*=red]").all_inner_texts(), path
                assert fits_the_window(page), path


def test_the_citation_names_this_release_and_the_holder_of_the_licence():
    citation = text_of(ROOT / "CITATION.cff").splitlines()
    holder = re.search(r"Copyright \(c\) \d+ (.*)", text_of(ROOT / "LICENSE"))[1]
    assert f"version: {hexembed.__version__}" in citation
    assert f"  - name: {holder}" in citation
