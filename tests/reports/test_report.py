import base64
import json
import os
import re
import shutil
from itertools import permutations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect
from scipy.io import loadmat

from controller.settings import merge
from controller.signals import ESTIMATE
from hil import load_run
from hil.runs.folder import sha256
from hil.runs.journal import ROWS_AT_ONCE
from hil.runs.metrics import METRICS
from hil.runs.record import Record
from hil.runs.run import Run
from hil.views.reports.answers import answers, cautions
from hil.views.reports.report import write_report
from hil.views.reports.rides import lineup_of, rides_of

INK = """(canvas, [red, green, blue]) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const near = (index, level) => Math.abs(data[index] - level) < 10;
    const matches = (_, at) => at % 4 == 0 && near(at, red) && near(at + 1, green) && near(at + 2, blue);
    return data.filter(matches).length;
}"""
BLUE, AMBER, RED = (0x1D, 0x5F, 0xD1), (0xF0, 0xB4, 0x29), (0xD1, 0x24, 0x2F)


MEASURED = {"summary": {"source": "measured"}}


def charts_in(report):
    data = re.search(r'id="data">(.*?)</script>', report.read_text(encoding="utf-8"))[1]
    return {chart["name"]: chart for chart in json.loads(data)["charts"]}


def floats(text):
    return np.frombuffer(base64.b64decode(text), "<f4")


def altered(run, **info):
    return Run(run.folder, Record.from_json(merge(run.info, info), run.folder))


def test_the_report_answers_and_draws_with_no_network(page, wild_run):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((wild_run.folder / "report.html").as_uri())
    expect(page.locator("h1")).to_have_text(f"{wild_run.info['policy']['name']} on {wild_run.road.name}")
    expect(page.locator(".answer strong")).to_have_text(["Yes", re.compile("^No, .* as rough"), "Not paced"])
    assert float(page.locator("#ride td").first.inner_text()) == pytest.approx(
        np.sqrt(np.mean(wild_run["true_body_accel_mps2"][:2500] ** 2)), rel=0.005
    )
    for name in (
        "body_accel",
        "travel",
        "tyre",
        "force",
        "road",
        "budget",
        "spectrum",
        "compute",
    ):
        assert page.locator(f"#chart-{name} canvas").evaluate(INK, BLUE) > 100, name
        expect(page.locator(f"#chart-{name}")).to_contain_text(re.compile("simulated|measured|computed"))
    # A policy that flips its force has no linear response, but the baselines have.
    expect(page.locator("#chart-transmissibility .key").first).to_contain_text("no estimate")
    assert page.locator("#chart-transmissibility canvas").evaluate(INK, (170, 178, 189)) > 100
    travel = page.locator("#chart-travel canvas")
    assert min(travel.evaluate(INK, AMBER), travel.evaluate(INK, RED)) > 100  # corrections and limits
    assert (requests, page.locator("img").count()) == ([page.url], 0)


def test_zooming_one_chart_zooms_the_rest_and_a_line_can_be_hidden(page, wild_run):
    page.goto((wild_run.folder / "report.html").as_uri())
    first, road = page.locator("canvas").first, page.locator("#chart-road canvas")
    whole = road.evaluate(INK, BLUE)
    first.drag_to(first, source_position={"x": 80, "y": 50}, target_position={"x": 200, "y": 50})
    assert road.evaluate(INK, BLUE) != whole
    first.dblclick()
    assert road.evaluate(INK, BLUE) == pytest.approx(whole, rel=0.02)
    page.locator("button.key").first.click()
    assert road.evaluate(INK, BLUE) == 0


def test_a_comparison_flags_different_roads(page, jounce, wild_run, lqr_run):
    result = jounce("report", wild_run.folder, lqr_run.folder, "--json")
    page.goto(Path(result["report"]).as_uri())
    expect(page.get_by_role("alert")).to_contain_text("The roads differ")
    expect(page.locator("#ride thead th")).to_contain_text([wild_run.info["policy"]["name"], "Gated LQR"])
    assert "roads differ" not in jounce("report", lqr_run.folder, lqr_run.folder)


@pytest.mark.parametrize(
    ("change", "caution"),
    [
        ({"hardware": True}, "Measured runs"),
        ({"summary": {"ended": "stopped"}}, "Some ended before"),
        ({"config": {"plant": {"body_mass_kg": 3.0}}}, "The cars"),
    ],
)
def test_other_unfair_matches_are_flagged(lqr_run, change, caution):
    [found] = cautions(lineup_of([lqr_run, altered(lqr_run, **change)]))
    assert found.startswith(caution)


def test_a_run_of_one_row_is_not_taken_for_a_whole_one(lqr_run):
    brief = altered(lqr_run, summary={"ended": "killed"})
    brief._rows = 1
    assert cautions(lineup_of([lqr_run, brief]))


def riding(rms, peak, **info):
    rides = {"this": (rms, peak), "lqr": (1, 1)}
    keys = ("rms_body_accel_mps2", "peak_body_accel_mps2")
    return {
        "summary": {"ride": {name: dict(zip(keys, each, strict=True)) for name, each in rides.items()}},
        **info,
    }


def timed(missed, latest_us):
    timing = {
        "missed_ticks": missed,
        "late_us": {"median": 1, "p99": 1, "p999": 1, "max": latest_us},
        "compute_us": {"max": 50},
    }
    return {"summary": {"timing": timing}}


@pytest.mark.parametrize(
    ("change", "question", "headline"),
    [
        ({"summary": {"fault": "unplugged"}}, 0, "Cut short by a fault"),
        ({"summary": {"certificate": {"reasons": ["the gate was off"]}}}, 0, "Yes, without the guarantee"),
        (riding(0.6, 0.9), 1, "Yes, 40 % smoother"),
        (riding(0.6, 1.5), 1, "40 % smoother, but a higher peak"),
        (riding(1.01, 1), 1, "About the same"),
        (riding(1.3, 1), 1, "No, 30 % rougher"),
        (merge(riding(0.6, 0.9), MEASURED), 1, "Probably, 40 % smoother"),
        (merge(riding(0.6, 1.5), MEASURED), 1, "Probably 40 % smoother, but a higher peak"),
        (merge(riding(1.3, 1), MEASURED), 1, "Probably not, 30 % rougher"),
        ({"policy": {"kind": "none"}}, 1, "This is LQR"),
        (timed(0, 200), 2, "Yes"),
        (timed(0, 5000), 2, "No tick missed, but some late"),
        (timed(3, 200), 2, "No, 3 ticks missed"),
    ],
)
def test_the_answers(wild_run, change, question, headline):
    [ride, *_] = rides_of([altered(wild_run, **change)])
    assert answers(ride, [ride])[question].headline == headline


def test_a_run_of_lqr_on_the_same_road_replaces_the_simulated_one(wild_run):
    def answer(overridden, hardware):
        lqr = altered(wild_run, hardware=hardware, **riding(2, 2, policy={"kind": "none"}))
        lqr = altered(lqr, summary={"verdicts": {"corrected": overridden, "backup": 0, "recover": 0}})
        rides = rides_of([altered(wild_run, hardware=hardware, **riding(0.5, 0.5)), lqr])
        return answers(rides[0], rides)[1]

    assert answer(0, hardware=False).headline == "Yes, 75 % smoother"
    assert answer(7, hardware=False).headline == "Yes, 50 % smoother"  # its plain twin
    assert "overrode that LQR on 7 ticks" in answer(7, hardware=True).details[-1]


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_the_order_of_the_runs_changes_no_answer(lqr_run, order):
    """A policy is judged by the LQR that it adds to, and other weights by the LQR that was driven first."""
    softer = {"config": {"lqr": {"force_weight": 1.0}}, "started": "2999"}
    runs = {
        "Yes, 25 % smoother": altered(lqr_run, **riding(1.5, 1.5, policy={"kind": "onnx"})),
        "This is LQR": altered(lqr_run, **riding(2, 2)),
        "No, 50 % rougher": altered(lqr_run, **riding(3, 3, **softer)),
    }
    headlines = [list(runs)[place] for place in order]
    rides = rides_of([runs[headline] for headline in headlines])
    found = [answers(ride, rides)[1] for ride in rides]
    assert [answer.headline for answer in found] == headlines
    assert all("Q = diag(450, 30, 5, 0.01) and R = 0.01" in " ".join(answer.details) for answer in found)


@pytest.mark.parametrize(
    "damage",
    [Path.unlink, lambda path: os.truncate(path, 1000), lambda path: np.save(path, 0 * np.load(path))],
    ids=["lost", "cut", "zeroed"],
)
def test_baselines_that_are_not_whole_are_simulated(wild_run, tmp_path, damage):
    folder = shutil.copytree(wild_run.folder, tmp_path / "copy")
    damage(folder / "baselines.npy")
    write_report([load_run(folder)], folder / "report.html")
    assert charts_in(folder / "report.html") == charts_in(wild_run.folder / "report.html")


def test_an_hour_fits_in_ten_megabytes_and_keeps_a_one_tick_peak(wild_run, tmp_path):
    tick = np.arange(3_600_000)
    needed = ["true_travel_m", "true_body_accel_mps2", "true_tyre_m", "true_road_m", "applied_force_n"]
    needed += ["compute_us", "budget_left", "force_n", "proposed_n", "elapsed_ticks", *ESTIMATE.names]
    columns = {name: np.resize(wild_run[name], len(tick)) for name in needed}
    columns["true_travel_m"][[1_234_567, 3_000_001]] = 0.0185, -0.0181
    words = {name: wild_run.table[name].take(tick % 2500) for name in ("phase", "verdict")}
    watched = dict.fromkeys(["model_failed", "tracking_error"], 0 * tick)
    table = pa.table({"tick": tick, "time_s": tick / 1000, **watched, **columns, **words})
    pq.write_table(table, tmp_path / "run.parquet", row_group_size=ROWS_AT_ONCE)
    np.lib.format.open_memmap(tmp_path / "baselines.npy", "w+", float, (len(tick), 2, 4))  # all zero
    info = wild_run.info | {"baselines_sha256": sha256(tmp_path / "baselines.npy")}
    hour = Run(tmp_path, Record.from_json(merge(info, {"road": {"ticks": len(tick)}}), tmp_path))

    write_report([hour], tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 10e6
    line = charts_in(tmp_path / "report.html")["travel"]["lines"][0]
    time_s, travel_mm = floats(line["x"]), floats(line["y"])
    assert (travel_mm.max(), travel_mm.min()) == pytest.approx((18.5, -18.1))
    assert time_s[[travel_mm.argmax(), travel_mm.argmin()]] == pytest.approx([1234.567, 3000.001], abs=3e-4)


@pytest.mark.parametrize("rows", [0, 1])
def test_a_run_that_barely_began_has_a_report(page, lqr_run, tmp_path, rows):
    folder = shutil.copytree(lqr_run.folder, tmp_path / "brief")
    pq.write_table(lqr_run.table.slice(0, rows), folder / "run.parquet")
    (folder / "run.json").write_text(
        json.dumps({key: each for key, each in lqr_run.info.items() if key != "summary"})
    )
    (folder / "events.jsonl").unlink()
    page.goto((load_run(folder).folder / "report.html").as_uri())
    expect(page.locator(".answer").first).to_contain_text("the run was killed")


def test_figures_are_saved_once(jounce, wild_run):
    arguments = ("report", wild_run.folder, "--out", "paper", "--figures", "SVG")
    saved = jounce(*arguments, "--json")["figures"]
    assert {Path(path).stem for path in saved} == set(charts_in(Path("paper/report.html")))
    assert {ElementTree.parse(path).getroot().tag for path in saved} == {"{http://www.w3.org/2000/svg}svg"}
    Path("paper/report.html").unlink()
    assert "nothing is overwritten" in jounce(*arguments, status=2)


def test_exports_hold_every_value_exactly(jounce, wild_run):
    jounce("export", wild_run.folder, "--out", "tables")
    types = pyarrow.csv.ConvertOptions(column_types=wild_run.table.schema)
    assert pyarrow.csv.read_csv("tables/run.csv", convert_options=types).equals(wild_run.table)
    mat = loadmat("tables/run.mat", squeeze_me=True)
    assert json.loads(mat["info"]) == json.loads((wild_run.folder / "run.json").read_bytes())
    for name in wild_run.columns:
        values = mat[f"{name}_names"][mat[name].astype(int) - 1] if f"{name}_names" in mat else mat[name]
        assert np.array_equal(values, wild_run[name]), name


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export", "--out", "mine.csv"], "nothing is overwritten"),
        (["export", "--out", "mine.csv/under"], "cannot write"),
        (["export", "--out", "new.xlsx"], "must end in .csv or .mat"),
        (["export", "--out", "new.csv", "--format", "mat"], "--format is mat"),
        (["report", "--out", "mine.html"], "nothing is overwritten"),
        (["report", "--out", "new.png"], "--figures"),
        (["report", "--figures", "jpg"], "'--figures': 'jpg' is not one of"),
        (["report", "nowhere"], "is not a run"),
    ],
)
def test_bad_input_is_refused_and_nothing_lost(jounce, lqr_run, tmp_path, arguments, message):
    mine = {"mine.csv": "a", "mine.html": "b"}
    for name, text in mine.items():
        Path(name).write_text(text)
    assert message in jounce(*arguments, lqr_run.folder, status=2)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == mine


def test_the_docs_name_every_metric():
    manual = (Path(__file__).parents[2] / "docs/reports.md").read_text(encoding="utf-8")
    assert [name for name in METRICS if f"`{name}`" not in manual] == []


def test_a_plate_that_strays_is_named_and_drawn(jounce):
    Path("strict.yaml").write_text("extends: bench\ngate: {tracking_error_m: 2.0e-5}")
    said = jounce("dry-run", "--config", "strict.yaml", "--rig", "worn", "--duration", "2", "--out", "run")
    run, report = load_run("run"), Path("run", "report.html")
    first_s = run["time_s"][run["tracking_failed"] > 0][0]
    for text in (said, report.read_text(encoding="utf-8")):
        assert f"At {first_s:.2f} s the road plate strayed from its forecast" in " ".join(text.split())
    assert charts_in(report)["tracking"]["limits"] == [pytest.approx(0.02)]
