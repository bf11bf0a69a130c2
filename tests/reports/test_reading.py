"""A report as its reader meets it in Chromium: of simulated runs, and of measured ones on the emulator."""

import re
import shutil
from contextlib import chdir, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from emulated import emulated
from playwright.sync_api import expect
from scipy import stats

import hil
from controller.design import design_of
from controller.signals import ESTIMATE
from hil.experiment import run_experiment
from hil.session.operator import Operator
from hil.views.reports import plots
from hil.views.reports.figures import draw
from hil.views.reports.report import report_page
from hil.views.reports.rides import rides_of

A4_PX = 703  # between the page's margins
PUSH_N = 30.0
WEIGHTS = "Q = diag(450, 30, 5, 0.01) and R = 0.01"
# Anything that sticks out of the page or of its card, and any number that takes more than a line.
CUT = """() => {
    const lines = (node) => {
        const range = document.createRange();
        range.selectNodeContents(node);
        return new Set([...range.getClientRects()].map((box) => box.top)).size;
    };
    const boxes = [document.documentElement, ...document.querySelectorAll(".card")];
    const numbers = [...document.querySelectorAll(".figures td, .interval span, #means td > *")];
    return [
        ...boxes.filter((each) => each.scrollWidth > each.clientWidth + 1),
        ...numbers.filter((each) => !each.children.length && lines(each) > 1),
    ].map((each) => each.id || each.textContent.slice(0, 40));
}"""
# In a file, as a session starts a new loop after a policy that imports a module such as this.
POLICIES = f"""
def pushes(state): return {PUSH_N} if state[1] > state[3] else -{PUSH_N}
def skyhook(state): return -30 * state[1]
class Fails:
    inputs = ("time_s",)
    def __call__(self, inputs): return 1 / 0 if inputs[0] >= 1.25 else 3.0
"""


class Stopper(Operator):
    @contextmanager
    def watching(self, channel, *_):
        yield lambda: channel.block.written > 300 and setattr(channel.block, "stop", 1)


def drive(source, folder):
    (folder / "my.py").write_text(POLICIES)
    pushes, skyhook, fails = (f"{folder / 'my.py'}:{name}" for name in ("pushes", "skyhook", "Fails"))
    with emulated() as rig, chdir(folder):
        rig.pass_check()
        station = {"driver": "serial", "port": rig.url, "lift_uncertified_limits": True}
        given = {"yes": True, "report": False, **(station if source == "measured" else {})}
        experiment = run_experiment(compare=["lqr", skyhook], repeat=2, road="iso-c", duration_s=2.2, **given)
        with hil.Session(road="sine(amplitude_m=0.002, frequency_hz=2)", duration_s=2, **given) as session:
            made = SimpleNamespace(
                source=source,
                trials=[hil.load_run(experiment.folder / trial.folder) for trial in experiment.trials],
                pushed=session.run(policy=pushes),
                failed=session.run(policy=fails, budget_n=0.5),
                stopped=session.run(policy=skyhook, duration_s=60, realtime=True, operator=Stopper()),
                scaled=session.run(policy="lqr", road="bump(height_m=0.2)", duration_s=1),
            )
            made.replayed = session.run(policy="lqr", road=made.scaled.folder, duration_s=None)
            if source == "measured":
                rig.inject("jump:travel@0.3")
                made.harmed = session.run(policy="lqr", duration_s=5)
            else:
                made.harmed = session.run(policy=pushes, gated=False)
    return made


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    return drive("simulated", tmp_path_factory.mktemp("simulated"))


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    return drive("measured", tmp_path_factory.mktemp("measured"))


@pytest.fixture(params=["simulated", "measured"])
def runs(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def show(page):
    def open_report(*shown):
        Path("report.html").write_bytes(report_page(shown))
        page.goto(Path("report.html").absolute().as_uri())

    return open_report


def readout(page):
    cells = page.get_by_role("status").locator("> *").all_inner_texts()
    return dict(zip(cells[::2], cells[1::2], strict=True))


def number(text):
    return float(text.replace("−", "-").split()[0])


def test_an_experiment_leads_with_means_and_gives_a_policy_one_colour(page, show, runs):
    show(*reversed(runs.trials))
    expect(page.locator("body")).not_to_contain_text("Not like for like")
    lead = page.locator("section").first
    expect(lead).to_contain_text(WEIGHTS)
    for cell, key in enumerate(("rms_body_accel_mps2", "rms_tyre_load_n")):
        lqr, own = (
            [runs.trials[each].outcome.ride["this"][key] for each in pair] for pair in ((0, 3), (1, 2))
        )
        text = lead.locator("tr", has_text="skyhook").locator("td").nth(cell).inner_text()
        mean, half_width, ratio, _ = map(float, re.findall(r"[\d.]+", text))
        expected = np.mean(own), stats.t.ppf(0.975, 1) * stats.sem(own), np.mean(own) / np.mean(lqr)
        assert (mean, half_width, ratio) == pytest.approx(expected, abs=0.006)
    colours = [
        set(page.locator(".key", has_text=name).evaluate_all("keys => keys.map(key => key.style.cssText)"))
        for name in ("skyhook", "Gated LQR")
    ]
    assert [len(each) for each in colours] == [1, 1] and colours[0] != colours[1]
    expect(page.locator("#chart-body_accel .key:not(.band)")).to_have_count(2)  # on one road


def test_a_measured_run_is_only_probably_better_than_a_simulated_lqr(page, show, runs):
    run, answer = runs.trials[1], page.locator(".answer").nth(1)
    show(run)
    ours, lqr = run.outcome.ride["this"], run.outcome.ride["lqr"]
    gain = 100 - 100 * ours["rms_body_accel_mps2"] / lqr["rms_body_accel_mps2"]
    word = "Probably" if runs.source == "measured" else "Yes"
    expect(answer.locator("strong")).to_have_text(f"{word}, {gain:.0f} % smoother")
    expect(answer).to_contain_text(f"tyre load {ours['rms_tyre_load_n'] / lqr['rms_tyre_load_n']:.2f} times")
    expect(answer).to_contain_text(f"That LQR is simulated on the same road, and has {WEIGHTS}")
    for order in (runs.trials[:2], runs.trials[1::-1]):
        show(*order)
        answer = page.locator("#answers tr", has_text="skyhook").locator("td").nth(1)
        expect(answer).to_contain_text(re.compile(r"^Yes, .* That LQR is the run trial-1", re.DOTALL))


def test_the_keyboard_alone_finds_the_worst_moment_and_reads_each_tick(page, show, runs):
    run = runs.pushed
    show(run)
    while "Worst travel" not in page.evaluate("document.activeElement.closest('button')?.innerText ?? ''"):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    travel_mm = 1000 * run.output("travel_m")
    assert abs(number(readout(page)["my.py:pushes"])) == pytest.approx(np.abs(travel_mm).max(), abs=0.02)

    states, seen = np.column_stack([run[name] for name in ESTIMATE.names]), set()
    page.keyboard.press("Home")
    for _ in range(40):
        page.keyboard.press("Shift+ArrowRight")
        read = readout(page)
        [row] = np.flatnonzero(run["tick"] == round(1000 * number(read["Time"])))
        push_n = PUSH_N if states[row, 1] > states[row, 3] else -PUSH_N
        asked_n = run["authority"][row] * push_n - design_of(run.config).lqr_gain @ states[row]
        found = [number(read[key]) for key in ("my.py:pushes", "Force asked for", "Force given")]
        assert found == pytest.approx([travel_mm[row], asked_n, run["applied_force_n"][row]], 1e-3, 1e-6)
        assert read["Gate"] == run["verdict"][row]
        seen.add(read["Gate"])
    assert "corrected" in seen


def test_a_withdrawal_has_its_time_and_the_budget_is_told(page, show, runs):
    run = runs.failed
    show(run)
    failed_s = run["time_s"][run["policy_faults"] > 0][0]
    expect(page.locator("#landmarks")).to_contain_text(f"Policy withdrawn at {failed_s:.3f} s")
    expect(page.locator(".answer").nth(1)).to_contain_text(
        f"At {failed_s:.2f} s it failed: {run.outcome.policy_error}"
    )
    held_back_s = run.outcome.policy_time.held_back_s
    assert held_back_s > 0
    expect(page.locator(".facts")).to_contain_text(re.compile(rf"0.5 N RMS.*held back for {held_back_s:g} s"))


def test_a_stopped_run_gives_its_planned_length_and_is_not_judged(page, show, runs):
    run = runs.stopped
    driven = f"{(run['tick'][run['phase'] == 'running'][-1] + 1) / 1000:g} of 60 s"
    show(run)
    expect(page.locator("header")).to_contain_text(driven)
    expect(page.locator(".answer strong").nth(1)).to_have_text(
        re.compile("Too short to judge|Nothing to compare")
    )
    expect(page.locator(".answer").first).to_contain_text("guarantee")
    show(runs.pushed, run)
    caution = page.get_by_role("alert").filter(has_text="Some ended before")
    expect(caution).to_have_text(
        f"Not like for like. Some ended before their road did: 2. my.py:skyhook, after {driven}."
    )


def test_a_fault_leaves_the_guarantee_in_the_answer(page, show, measured):
    show(measured.harmed)
    expect(page.locator(".answer").first).to_contain_text(
        re.compile("Fault at.*guarantee did not", re.DOTALL)
    )
    expect(page.locator("header")).to_contain_text(re.compile(r"0\.\d+ of 5 s, measured"))
    expect(page.locator("#landmarks")).to_contain_text("Cut short at")


def test_a_breach_is_marked_with_its_time(page, show, simulated):
    run = simulated.harmed
    outside = np.maximum(-run["true_lowest_travel_m"], run["true_highest_travel_m"]) > 0.017
    first_s = run["time_s"][outside][0]
    page.add_init_script("""const pen = CanvasRenderingContext2D.prototype, write = pen.fillText;
        window.written = [];
        pen.fillText = function (text, ...at) {
            written.push(`${this.canvas.closest("figure").id}: ${text}`);
            write.call(this, text, ...at);
        };""")
    show(run)
    expect(page.locator(".answer").first).to_contain_text("No, a limit was broken")
    expect(page.locator(".answer").first).to_contain_text(f"first broke at {first_s:.3f} s")
    assert f"chart-travel: Limit broken at {first_s:.3f} s" in page.evaluate("written")


def test_a_replay_keeps_its_roads_history(page, show, runs):
    assert runs.scaled.road.notes
    show(runs.replayed)
    for note in runs.scaled.road.notes:
        expect(page.locator(".facts")).to_contain_text(f"Earlier: {note}")


@pytest.fixture
def little_room(monkeypatch):
    """So that two seconds are a long run."""
    for name, points in {
        "BINS": 40,
        "TRACE_TICKS": 1000,
        "PEAK_TICKS": 300,
        "SPANS": 4,
        "FEWEST_POINTS": 1,
    }.items():
        monkeypatch.setattr(plots, name, points)


def test_a_long_run_is_an_envelope_with_every_tick_where_it_matters(page, show, runs, little_room):
    run = runs.pushed
    chart = plots.charts_of(rides_of([run]))["traces"][1]
    line, travel_mm, time_s = chart.lines[0], 1000 * run.output("travel_m"), run["time_s"]
    points = np.searchsorted(line.x, time_s, side="right") - 1
    assert ((line.low[points] <= travel_mm) & (travel_mm <= line.y[points])).all()
    exact = (line.x[points] == time_s) & (line.low[points] == line.y[points])
    assert 0 < exact.sum() <= 1100
    for peak in (travel_mm.argmax(), travel_mm.argmin()):
        assert exact[peak - 10 : peak + 11].all()
    changed_n = np.abs(run["proposed_n"] - run["force_n"]) * (run["verdict"] == "corrected")
    assert exact[changed_n.argmax()]
    shaded_s = sum((end - start) * np.prod(share) for start, end, *share in chart.marks[0].spans)
    assert shaded_s == pytest.approx(run.outcome.verdicts["corrected"] / 1000, rel=0.01)

    show(run)
    canvas, binned_s = page.locator("#chart-travel canvas"), np.median(time_s[~exact][:5])
    canvas.scroll_into_view_if_needed()
    canvas.hover(position={"x": 54 + (canvas.bounding_box()["width"] - 66) * binned_s / time_s[-1], "y": 50})
    assert " to " in readout(page)["my.py:pushes"]


def test_nothing_is_cut_and_no_number_breaks(page, show, runs):
    for shown in ([runs.failed], runs.trials, [*runs.trials, runs.pushed, runs.failed, runs.stopped]):
        show(*shown)
        for width, media in ((1920, "screen"), (1280, "screen"), (380, "screen"), (A4_PX, "print")):
            page.set_viewport_size({"width": width, "height": 900})
            page.emulate_media(media=media)
            assert page.evaluate(CUT) == [], width
        page.emulate_media(media="screen")


def test_figures_differ_by_more_than_colour_and_the_page_leads_to_them(page, show, jounce, wild_run):
    show(wild_run)
    expect(page.locator("#files")).to_contain_text("--figures svg")
    result = jounce("report", wild_run.folder, "--out", "paper", "--figures", "svg", "--json")
    page.goto(Path(result["report"]).absolute().as_uri())
    links = page.locator("#files a").evaluate_all("links => links.map(link => link.href)")
    assert links == [Path(path).absolute().as_uri() for path in result["figures"]]

    [key] = draw(plots.charts_of(rides_of([wild_run]))["traces"][0]).legends
    assert len({str(line._unscaled_dash_pattern) for line in key.get_lines()[:3]}) == 3
    assert len({patch.get_hatch() for patch in key.get_patches()}) == len(key.get_patches()) > 1


def test_a_damaged_experiment_is_refused(jounce, runs):
    folder = shutil.copytree(runs.trials[0].folder.parent, Path("copy"))
    assert "Ratio to Gated LQR" in jounce("report", folder)
    for text in ("{", "[]", '{"trials": [{}]}'):
        (folder / "experiment.json").write_text(text)
        assert "experiment.json is damaged" in jounce("report", folder, status=2)
