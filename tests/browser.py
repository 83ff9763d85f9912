"""Headless Chromium, for the tests of the site and the playground."""

import os
import shutil
from contextlib import contextmanager
from importlib.util import find_spec

import pytest

DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


def require(is_there, remedy):
    """Skip for want of something, or fail if the site's tests are demanded."""
    if not is_there:
        (pytest.fail if os.environ.get("HEXEMBED_NEEDS_SITE") else pytest.skip)(remedy)


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    require(program, "chromium is not on the PATH")
    require(find_spec("playwright"), "the extra 'docs' is absent; `make docs` installs it")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@contextmanager
def opened(browser, path, device=DESKTOP):
    """Open a file while offline. It must raise no error, and ask only for files that exist."""
    faults = []
    with browser.new_context(offline=True, **device) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("requestfailed", lambda request: faults.append(request.url))
        page.goto(path.as_uri())
        yield page
        assert not faults


def fits_the_window(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
