"""`jounce lab` in Chromium, on the simulator and on the emulator. The tests of each share one lab."""

import csv
import io
import os
import signal
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from browsing import arm, choose, lab, ride
from emulated import emulated
from playwright.sync_api import expect

import hil
from controller.errors import InputError
from hil.session.menu import Menu
from hil.views.live.messages import Choice

MINE = """
class Mine:
    signals, parameters = ("pull_n",), {"gain": (0, 100)}

    def __init__(self, gain=10, secret=0):
        self.gain = gain

    def __call__(self, state):
        self.pull_n = -self.gain * state[1]
        return self.pull_n
"""


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    path = tmp_path_factory.mktemp("mine") / "mine.py"
    path.write_text(MINE)
    return f"{path}:Mine"


@pytest.fixture(scope="module")
def simulated(mine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with lab("--policy", mine, "--out", folder) as running:
        running.folder = folder
        yield running


@pytest.fixture
def opened(page, simulated):
    page.goto(simulated.url)
    expect(page.locator("#arm")).to_be_enabled()
    return page


def newest(page, folder):
    return hil.load_run(folder / f"trial-{page.locator('#results tr').count():03}")


def figures(row):
    """RMS and peak acceleration, peak travel, RMS force and tyre load, and the gate's ticks."""
    return [float(text) for text in row.locator("td").all_inner_texts()[2:8]]


def weigh(page, **weights):
    for name, value in weights.items():
        page.get_by_role("spinbutton", name=name).fill(str(value))


def download(page, what):
    page.get_by_label("What to download").select_option(label=what)
    with page.expect_download(timeout=120_000) as saved:
        page.get_by_role("button", name="Download").click()
    return ZipFile(saved.value.path())


def test_choose_tune_watch_and_stop_by_keyboard_alone(opened, simulated):
    page, keys = opened, opened.keyboard

    def tab_to(selector):
        for _ in range(60):
            keys.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"the keyboard never reaches {selector}")

    tab_to("#road-choice")
    keys.type("Sine")
    tab_to("[name=amplitude_m]")
    keys.type("2")
    tab_to("#duration")
    keys.type("60")
    tab_to("#knob-0")
    keys.press("End")
    expect(page.locator("h1")).to_have_text("mine.py:Mine(gain=100.0) on sine(amplitude_m=0.002)")
    expect(page.locator("#rehearsal")).to_contain_text("the gate can keep this road safe")
    tab_to("#arm")
    keys.press("Enter")
    expect(page.locator("#comfort")).to_contain_text("× LQR")
    gain = page.locator("#gain").inner_text()
    tab_to("#knob-0")
    keys.press("Home")
    tab_to("#knob-5")
    keys.press("PageUp")
    expect(page.locator("#gain")).not_to_have_text(gain)
    tab_to("#add-scope")
    keys.press("ArrowDown")
    expect(page.locator("#figures figure")).to_have_count(7)
    keys.press("Escape")
    expect(page.locator("#ending")).to_contain_text("Open the report")
    expect(page.locator("#ending h2")).to_contain_text("stopped early")

    run = newest(page, simulated.folder)
    assert run.changes[0].change.values == {"gain": 0}
    assert run.changes[-1].change.lqr["force_weight"] == 0.0251
    ours, lqr = (run.outcome.ride[car]["rms_body_accel_mps2"] for car in ("this", "lqr"))
    expect(page.locator("#comfort")).to_have_text(f"{ours / lqr:.2f} × LQR")
    state = page.request.get(
        f"{simulated.url.partition('?')[0]}state/0", headers={"X-Token": simulated.url.partition("=")[2]}
    )
    assert state.json()["news"]["moments"][-1] == {
        "label": "R = 0.0251",
        "colour": "#182230",
        "time_s": pytest.approx(run.changes[-1].time_s),
    }

    tab_to("#chart-own_pull_n canvas")
    keys.press("ArrowLeft")
    readout = page.locator("#chart-own_pull_n .readout b")
    keys.press("Home")
    for _ in range(5):
        keys.press("Shift+ArrowRight")
    expect(readout.last).not_to_contain_text("to")  # every tick, now that the trial is over
    time_s, pull_n = (float(text.split()[0].replace("−", "-")) for text in readout.all_inner_texts())
    assert pull_n == pytest.approx(np.interp(time_s, run["time_s"], run["own_pull_n"]), rel=1e-3, abs=1e-5)
    expect(page.locator("h1")).to_contain_text("gain=0")  # the next trial starts where this one was left


def test_a_refusal_and_a_stop_before_arm_leave_the_lab_ready(opened, simulated):
    page, rows = opened, opened.locator("#results tr").count()
    choose(page, "LQR", "Square wave", Period=0.01)
    expect(page.locator("#rehearsal")).to_contain_text("period_s must be at least")
    expect(page.locator("#arm")).to_be_disabled()
    choose(page, Period=3)
    weigh(page, **{"Q₁": 1e300})
    expect(page.locator("#rehearsal")).to_contain_text("less than or equal to")
    page.reload()
    page.get_by_role("button", name="Reset").click()
    expect(page.locator("#arm")).to_be_enabled()
    page.get_by_role("button", name="Stop").dblclick()
    expect(page.locator("#ending")).to_contain_text("nothing moved, and nothing was recorded")
    expect(page.locator("#arm")).to_be_enabled()
    expect(page.locator("#ending a, #failure:visible")).to_have_count(0)
    expect(page.locator("#results tr")).to_have_count(rows)


def test_the_student_lab_from_passive_to_no_gate_and_the_figure_for_the_paper(opened, simulated):
    page = opened
    choose(page, "Passive: the motor is off", "Square wave", Duration=0.6)
    passive = figures(ride(page))
    choose(page, "LQR")
    lqr = figures(ride(page))
    weigh(page, **{"Q₂": 1000})
    still = figures(ride(page))
    assert newest(page, simulated.folder).config.lqr.state_weights == (450, 1000, 5, 0.01)
    expect(page.locator("#chart-body_accel_mps2")).to_contain_text("Gate changed the force")
    page.get_by_label("Safety gate on").uncheck()
    expect(page.locator("#rehearsal")).to_contain_text("no gate guards this trial")
    ungated = figures(row := ride(page))
    expect(row).to_contain_text("No, a limit was broken")
    expect(page.locator("#ending")).to_contain_text("travel went past its limit")
    page.get_by_label("Safety gate on").check()
    assert lqr[0] < passive[0] and lqr[-1] == 0 < still[-1]
    assert still[2] < 17 < 19 < ungated[2]

    for box in page.locator("#results input").all()[:2]:
        box.check()
    with page.expect_popup(timeout=120_000) as compared:
        page.get_by_role("link", name="Compare").click()
    expect(compared.value.locator("h1")).to_contain_text("2 runs compared")
    expect(compared.value.locator("canvas").first).to_be_visible()
    data, run = download(page, "Data, as CSV"), newest(page, simulated.folder)
    assert len(data.namelist()) == 2
    table = csv.DictReader(io.StringIO(data.read(f"{run.folder.name}.csv").decode()))
    assert [float(row["travel_m"]) for row in table] == run["travel_m"].tolist()
    pictures = download(page, "Figures, as SVG")
    assert b"<svg" in pictures.read("travel.svg")


@pytest.mark.parametrize("width", [380, 1280, 1920])
def test_nothing_overflows_and_stop_is_always_on_the_screen(opened, width):
    opened.set_viewport_size({"width": width, "height": 600})
    for end in (0, 1e6):
        opened.evaluate("end => scrollTo(0, end)", end)
        expect(opened.locator("#stop")).to_be_in_viewport(ratio=1)
        opened.locator("#stop").click(trial=True)
    assert opened.evaluate("document.documentElement.scrollWidth") <= width


def test_in_print_the_scopes_and_the_list_stay_and_the_controls_go(opened):
    opened.set_viewport_size({"width": 718, "height": 1000})  # A4, less its margins
    opened.emulate_media(media="print")
    expect(opened.locator("#stop:visible, #setup:visible, #actions:visible")).to_have_count(0)
    expect(opened.locator("#chart-travel_m:visible, #trials:visible")).to_have_count(2)
    assert opened.evaluate("document.documentElement.scrollWidth") <= 718


@pytest.mark.skipif(os.name == "nt", reason="Ctrl-C cannot be sent to one process")
def test_ctrl_c_closes_the_lab_and_leaves_only_whole_trials(opened, simulated):
    simulated.process.send_signal(signal.SIGINT)
    assert simulated.process.wait() == 0
    expect(opened.locator("#status")).to_contain_text("The lab is closed. The motors are off")
    saved = list(simulated.folder.iterdir()) if simulated.folder.exists() else []
    assert [(each / "run.parquet").exists() for each in saved] == [True] * opened.locator(
        "#results tr"
    ).count()


def test_on_a_rig_a_measured_result_a_fault_the_home_mark_and_a_pulled_cable(page):
    ending = page.locator("#ending")
    with emulated(lock_step_s=10) as rig:
        rig.pass_check()
        with lab("--driver", "serial", "--port", rig.url, "--out", "rig") as running:
            page.goto(running.url)
            expect(page.locator("#rehearsal")).to_contain_text("Uncertified")
            expect(page.locator("#rehearsal")).to_contain_text("The watchdog cuts the motors")
            expect(page.locator("#gated")).to_be_hidden()
            choose(page, "Skyhook", Duration=1.1)
            row = ride(page)
            expect(row).to_contain_text("Probably")
            expect(ending).to_contain_text("The motors are off, and the road plate is at home.")
            assert not rig.log[-1].enabled
            with page.expect_popup() as report:
                ending.get_by_role("link").click()
            expect(report.value.locator("body")).to_contain_text("Probably")
            report.value.close()

            choose(page, Duration=60)
            arm(page)
            expect(page.locator("#authority")).to_have_text("100 %")
            weigh(page, gain=40)
            page.keyboard.press("Enter")
            expect(page.locator("#knob-0")).to_have_value("40")
            while not Path("rig/trial-002/changes.jsonl").exists():
                page.wait_for_timeout(20)
            expect(page.locator("#comfort")).to_contain_text("× LQR")
            rig.inject("jump:body")
            expect(ending).to_contain_text("cut short by a fault")
            expect(ending).to_contain_text("move the road plate back to its home mark")
            rig.emulator.faults.clear()
            expect(page.locator("#question")).to_be_visible()
            expect(page.locator("#arm")).to_be_disabled()
            page.get_by_role("button", name="Yes, it is at its home mark").click()

            arm(page)
            expect(page.locator("#status")).to_have_text("Running")
            rig.inject("unplug")
            expect(ending).to_contain_text(
                "The link to the rig was lost. Check its cable", use_inner_text=True
            )
            expect(ending).not_to_contain_text(rig.url, use_inner_text=True)
            expect(page.locator("#results tr")).to_have_count(3)
    assert hil.load_run("rig/trial-002").changes[0].change.values == {"gain": 40}


@pytest.mark.parametrize(
    ("asked", "why"),
    [
        ({"controller": 99}, "not on this lab's menu"),
        ({"values": {"secret": 1.0}}, "no argument 'secret'"),
        ({"values": {"gain=1, secret": 1.0}}, "no argument"),
        ({"arguments": {"x) /../other": 1.0}}, "no argument"),
    ],
)
def test_a_choice_reaches_only_what_the_menu_offers(mine, asked, why):
    with pytest.raises(InputError, match=why):
        Menu("bench", [mine], []).trial(Choice(**asked))


@pytest.mark.parametrize("config", ["bench", "paper"])
def test_the_menu_starts_at_the_configs_own_trial(config):
    menu = Menu(config, [], [])
    _, asked = menu.trial(menu.first_choice(simulated=True))
    assert (asked["policy"], asked["road"]) == (f"{config}.onnx", "square" if config == "bench" else "paper")
    assert menu.trial(menu.first_choice(simulated=False))[1]["policy"] == "lqr"
