"""The chart that the report and the live page share, on a page of its own."""

import numpy as np
import pytest
from playwright.sync_api import expect

from hil.views.charts import envelope
from hil.views.pages import render

RAMP = {"label": "ramp", "colour": "#1d5fd1", "x": list(range(11)), "y": list(range(100, 111))}
BAND = {"label": "band", "colour": "#1d5fd1", "x": [0, 10], "y": [1, 1], "low": [-1, 1]}
OPACITY = """([at, value]) => plot.canvas.getContext("2d")
    .getImageData(plot.x.pixel(at), plot.y.pixel(value), 1, 1).data[3] / 255"""


@pytest.fixture
def plot(page):
    """The canvas of `window.plot`, which shows RAMP from 0 to 10 s."""
    chart = {"title": "Ramp", "unit": "mm", "lines": [RAMP], "limits": [200]}
    start = """window.plot = new Plot(append(document.body, "figure"), data, [0, 10], { zoomable: true });"""
    html = render("base.html", title="", data=chart).decode()
    page.set_content(html.replace("</script>\n</body>", f"{start}</script></body>"))
    return page.locator("canvas")


def test_the_cursor_reads_by_mouse_and_by_keyboard(page, plot):
    values = page.get_by_role("status").locator("b")
    plot.hover(position={"x": page.evaluate("plot.x.pixel(2.9)"), "y": 50})
    expect(values).to_have_text(["3.000 s", "103"])
    for key, time_s in (("ArrowRight", 4), ("End", 10), ("ArrowRight", 10), ("ArrowLeft", 9), ("Home", 0)):
        plot.press(key)
        expect(values).to_have_text([f"{time_s}.000 s", f"{100 + time_s}"])


def test_the_axis_fits_the_data_when_zoomed(page, plot):
    assert page.evaluate("plot.heights()") == pytest.approx([-16, 216])  # zero and the limit
    for key in ("Home", "+"):
        plot.press(key)
    assert page.evaluate("[...plot.view, ...plot.heights()]") == pytest.approx([0, 5, 99.6, 105.4])
    plot.press("0")
    assert page.evaluate("plot.view") == [0, 10]


def test_a_bin_is_a_band_and_reads_as_a_range(page, plot):
    page.evaluate("line => plot.show({ lines: [line] })", BAND)
    assert {page.evaluate(OPACITY, [at, value]) for at in (0.3, 9.7) for value in (-0.7, 0.7)} == {64 / 255}
    plot.press("ArrowRight")
    expect(page.get_by_role("status")).to_contain_text("−1 to 1")


def test_spans_shade_by_the_share_of_time_that_they_cover(page, plot):
    brief = [[at, at + 0.0001] for at in np.arange(0, 5, 0.001)]
    page.evaluate("spans => plot.show({ marks: [{ label: 'a', colour: 'red', spans }] })", [*brief, [6, 8]])
    shades = [page.evaluate(OPACITY, [at, 20]) for at in (2.5, 5.5, 7.5)]
    assert shades == pytest.approx([0.025, 0, 0.25], abs=0.01)


def test_new_data_keeps_the_focus_and_the_cursor(page, plot):
    plot.press("End")
    page.evaluate("line => plot.show({ lines: [line] }, [1, 11])", RAMP | {"y": [7] * 11})
    expect(page.get_by_role("status").locator("b")).to_have_text(["10.000 s", "7"])
    page.get_by_role("button").focus()
    page.evaluate("line => plot.show({ lines: [line] })", RAMP)
    expect(page.get_by_role("button")).to_be_focused()


@pytest.mark.parametrize("length", [1, 2, 200, 10_007])
def test_an_envelope_holds_every_value_and_keeps_single_rows(length):
    values = np.random.default_rng(length).normal(size=length)
    rows = np.arange(length)
    along, high, low = envelope(rows, values, rows[(rows % 50 == 0) | (rows < 10)])
    bins = np.searchsorted(along, rows, side="right") - 1
    assert ((low[bins] <= values) & (values <= high[bins])).all()
    assert (high[:9] == low[:9]).all()
    assert (along[-1], high[-1], low[-1]) == (length - 1, values[-1], values[-1])
