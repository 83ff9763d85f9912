"""The playground's verdicts are the library's, and it answers to a mouse, a finger and a keyboard."""

from itertools import product
from math import log2
from pathlib import Path

import numpy as np
import pytest
from matplotlib.path import Path as Polygon

import hexembed as hx
from tests.browser import DESKTOP, PHONE, chromium, fits_the_window, opened

pytestmark = pytest.mark.slow

PAGE = Path(__file__).parents[1] / "docs" / "playground.html"
CONDITIONS = ("paper", "tangent", "exact")
#: Set the controls to each case in turn, and read what the page then shows.
SHOW = """([rule, cases]) => cases.map(sliders => {
    const byId = id => document.getElementById(id);
    byId(rule).checked = true;
    for (const [id, value] of Object.entries(sliders)) byId(id).value = value;
    byId(rule).dispatchEvent(new Event("input", {bubbles: true}));
    const point = byId("point");
    const shift = point.getAttribute("visibility") === "visible" && point.transform.baseVal[0].matrix;
    return {
        ...Object.fromEntries([...byId("verdicts").children].map(li => [li.id, li.children[1].textContent])),
        point: shift ? [shift.e, -shift.f] : null,
        breach: byId("breach").textContent,
        pair: ["cx", "cy"].map(name => +byId("pair").getAttribute(name)),
    };
})"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def grid(alpha, beta):
    """Balls that lie apart, overlap, nest, share a centre and just touch, and parents that the margin empties."""
    places = [(0, 0), (0.5, 0), (1, 0), (1.5, 2), (-2, 0), (-3, -2)]
    constants = {"alpha": log2(alpha), "beta": log2(beta)}
    return [
        {"x1": x, "y1": y, "r1": r1, "x2": x2, "y2": 0, "r2": r2, "delta": delta, **constants}
        for (x, y), x2, r1, r2, delta in product(places, (0, 2), (0.5, 1, 2), (0.5, 1, 2, 4), (0, 0.75))
    ]


@pytest.mark.parametrize(("alpha", "beta"), [(2, 1), (1, 4), (8, 0.5)])
@pytest.mark.parametrize("rule", ["implies", "excludes"])
def test_what_it_shows_on_a_grid_is_what_the_library_finds(browser, rule, alpha, beta):
    graph, cases = hx.LabelGraph([1, 2], **{rule: [(1, 2)]}), grid(alpha, beta)
    with opened(browser, PAGE) as page:
        shown = page.evaluate(SHOW, [rule, cases])
        outlines = {name: page.get_attribute(f"#{name}-region", "points") for name in CONDITIONS}
    regions = {
        name: Polygon(np.array([corner.split(",") for corner in outline.split()], dtype=float))
        for name, outline in outlines.items()
    }
    assert all({each[name] for each in shown} == {"✓ met", "✗ not met"} for name in CONDITIONS)

    for case, seen in zip(cases, shown, strict=True):
        centers, delta = [[case["x1"], case["y1"]], [case["x2"], case["y2"]]], case["delta"]
        model = hx.ScoreModel(np.eye(2), centers, [case["r1"] ** 2, case["r2"] ** 2])
        holds = {"exact": bool(hx.verify(model, graph, margin=delta))}
        for name, family in (
            ("paper", hx.PaperConstraints(margin=delta, alpha=alpha)),
            ("tangent", hx.TangentConstraints(margin=delta, beta=beta)),
        ):
            worst = family.rows(graph).residuals(model.centers, model.gamma).max()
            holds[name] = worst <= 0 if rule == "implies" else worst < 0
        assert {name: seen[name] == "✓ met" for name in CONDITIONS} == holds, case

        for name, region in regions.items():  # on the outline itself, either answer will do
            assert holds[name] in {region.contains_point(seen["pair"], radius=room) for room in (-1, 1)}, case

        assert (seen["point"] is None) == holds["exact"], case
        if seen["point"]:
            first, second = model.scores([seen["point"]])[0]
            rounding = 1e-5  # SVG holds single precision
            assert first >= -delta - rounding, case
            assert second < delta if rule == "implies" else second >= -delta - rounding, case
            if min(abs(first), abs(second)) > rounding:
                is_illegal = graph.violations(model.predict([seen["point"]]))[0]
                assert ("labels break the rule" in seen["breach"]) == is_illegal, case


def drag(page, start, end):
    """Drag between two places of the plane, with a finger if the device has one."""
    to_screen = """([x, y]) => new DOMPoint(x, -y).matrixTransform(document.getElementById("plane").getScreenCTM())"""
    start, end = (page.evaluate(f"place => ({to_screen})(place).toJSON()", place) for place in (start, end))
    if page.evaluate("navigator.maxTouchPoints"):
        screen = page.context.new_cdp_session(page)
        for kind, places in (("touchStart", [start]), ("touchMove", [end]), ("touchEnd", [])):
            points = [{"x": place["x"], "y": place["y"]} for place in places]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    else:
        page.mouse.move(start["x"], start["y"])
        page.mouse.down()
        page.mouse.move(end["x"], end["y"])
        page.mouse.up()


def verdicts(page):
    return [text == "✓ met" for text in page.locator("#verdicts strong").all_inner_texts()]


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["mouse", "finger"])
def test_a_ball_is_moved_and_resized(browser, device):
    with opened(browser, PAGE, device) as page:
        assert fits_the_window(page)
        assert verdicts(page) == [True, True, True]
        drag(page, [1.5, 1], [-3, 0])
        assert [page.input_value(slider) for slider in ("#x1", "#y1", "#x2")] == ["-3", "0", "0"]
        assert verdicts(page) == [False, False, False]
        drag(page, [-3, -1.25], [-3, -0.5])
        assert page.input_value("#r1") == "0.5"
        assert verdicts(page) == [False, False, True]


def test_the_keyboard_reaches_every_control(browser):
    with opened(browser, PAGE) as page:
        page.keyboard.press("Tab")
        page.keyboard.press("ArrowRight")
        assert page.is_checked("#excludes")
        assert verdicts(page) == [False, False, False]
        keys = {"alpha": "End", "beta": "ArrowRight", "delta": "Home", "x1": "End", "y1": "End", "r1": "Home"}
        for slider, key in (keys | {"x2": "Home", "y2": "Home", "r2": "ArrowLeft"}).items():
            page.keyboard.press("Tab")
            assert page.evaluate("document.activeElement.id") == slider
            page.keyboard.press(key)
        assert page.get_attribute("#alpha", "aria-valuetext") == "8.00"
        assert verdicts(page) == [True, True, True]
