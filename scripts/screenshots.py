"""Remake the pages' pictures: `python scripts/screenshots.py`. It needs Chromium and an idle machine."""

import io
import re
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect

import hil

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))

from browsing import arm, choose, chromium, lab, ride

WIDTH, LAB_WIDTH = 1200, 1400


def save(page, name, down_to):
    box = page.locator(down_to).bounding_box()
    clip = {"x": 0, "y": 0, "width": page.viewport_size["width"], "height": box["y"] + box["height"] + 10}
    picture = Image.open(io.BytesIO(page.screenshot(clip=clip, full_page=True))).convert("RGB")
    picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1).save(
        ROOT / "docs/images" / name, optimize=True
    )


with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
    page = browser.new_page(viewport={"width": WIDTH, "height": 900})

    run = hil.run(duration_s=6, realtime=True, out=Path(scratch, "report"))
    page.goto((run.folder / "report.html").as_uri())
    save(page, "report.png", down_to="#chart-travel")

    with chdir(scratch), lab() as running:
        page.set_viewport_size({"width": LAB_WIDTH, "height": 1130})
        page.goto(running.url)
        page.add_style_tag(content="main { --height: 110px !important } #drawing, #folder { display: none }")
        for controller in ("Passive: the motor is off", "Learned: bench.onnx"):
            choose(page, controller, Duration=6)
            ride(page)
        choose(page, "LQR", Duration=12)
        arm(page)
        expect(page.locator("#time")).to_have_text(re.compile(r"^2\.[4-9]"), timeout=60_000)
        page.get_by_role("spinbutton", name="Q₂").fill("1000")
        page.keyboard.press("Enter")
        expect(page.locator("#time")).to_have_text(re.compile(r"^(9|10)\."), timeout=60_000)
        save(page, "lab.png", down_to="main")
