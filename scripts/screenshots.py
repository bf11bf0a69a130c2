"""Remake the pages' pictures: `python scripts/screenshots.py`. It needs Chromium and an idle machine."""

import io
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect

import hil

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))

from browsing import chromium, live_run

WIDTH = 1200


def save(page, name, down_to):
    box = page.locator(down_to).bounding_box()
    clip = {"x": 0, "y": 0, "width": WIDTH, "height": box["y"] + box["height"] + 10}
    picture = Image.open(io.BytesIO(page.screenshot(clip=clip, full_page=True))).convert("RGB")
    picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1).save(
        ROOT / "docs/images" / name, optimize=True
    )


with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
    page = browser.new_page(viewport={"width": WIDTH, "height": 900})

    run = hil.run(duration_s=6, realtime=True, out=Path(scratch, "report"))
    page.goto((run.folder / "report.html").as_uri())
    save(page, "report.png", down_to="#chart-travel")

    with live_run(duration_s=60, budget_n=6, out=Path(scratch, "demo")) as live:
        page.goto(live.url)
        page.get_by_role("button", name="Arm").click()
        expect(page.locator("#time")).to_contain_text("9.", timeout=60_000)
        save(page, "live.png", down_to="main")
