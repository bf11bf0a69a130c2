"""`--live` in Chromium: one run, and an experiment."""

import time
from contextlib import contextmanager

import pytest
from browsing import arm, live_run
from playwright.sync_api import expect

from hil.drivers.sim import SimDriver
from hil.experiment import run_experiment


class Stalling(SimDriver):
    """Oversleeps once, for longer than a paced simulation skips."""

    stall_s = 0.03

    def read(self):
        if self.stall_s and self.rig.tick > 150:
            time.sleep(self.stall_s)
            self.stall_s = 0
        return super().read()


@contextmanager
def frozen(page):
    """As a browser treats a tab that has long been in the background: none of its script runs."""
    debugger = page.context.new_cdp_session(page)
    debugger.send("Debugger.enable")
    debugger.send("Debugger.pause")
    yield
    debugger.send("Debugger.disable")


def open_report(page, name):
    with page.expect_popup() as opened:
        page.get_by_role("link", name=name).click()
    expect(opened.value.locator("canvas").first).to_be_visible()  # so its script has run
    return opened.value


def test_one_run_from_arm_to_its_report_and_a_tab_that_slept_through_it(page):
    settings = {"driver": Stalling, "road": "iso-c", "duration_s": 120, "budget_n": 5}
    with live_run(policy=lambda state: -5 * state[1], **settings) as live:
        assert page.goto(live.url.partition("?")[0]).status == 403
        requests, asleep = [], page.context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        for each in asleep, page:
            each.goto(live.url)
            expect(each.locator("#status")).to_contain_text("Disarmed")
        expect(page.locator("#setup")).to_be_hidden()
        at_rest = page.locator("#road").get_attribute("transform")

        with frozen(asleep):
            arm(page)
            expect(page.locator("#authority")).to_have_text("100 %")
            expect(page.locator("#verdict")).to_have_text("The gate lets the force through")
            expect(page.locator("#budget")).to_contain_text("% left")
            expect(page.locator("#road")).not_to_have_attribute("transform", at_rest)
            page.get_by_role("button", name="Turn policy off").click()
            expect(page.locator("#authority")).to_have_text("0 %")
            page.get_by_role("button", name="Turn policy on").click()
            expect(page.locator("#authority")).to_have_text("100 %")
            page.get_by_role("button", name="Stop").dblclick()
            run = live.result()

    for each in asleep, page:
        expect(each.locator("#status")).to_contain_text("It is over. The motors are off")
        expect(each.locator("#ending")).to_contain_text("stopped early")
    assert run.outcome.timing.missed_ticks > 25
    expect(page.locator("#missed")).to_have_text(str(run.outcome.timing.missed_ticks))
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#failure")).to_be_hidden()
    assert all(url.startswith(live.url.partition("?")[0]) for url in requests)
    expect(open_report(asleep, "Open the report").locator("h1")).to_contain_text("on iso-c")

    assert (run.ok, run.summary["ended"], run["phase"][-1]) == (True, "stopped", "homing")
    commands = [event["command"] for event in run.events if event["event"] == "page_command"]
    assert commands == ["arm", "policy-off", "policy-on", "stop"]
    token = live.url.partition("=")[2].encode()
    assert not any(token in path.read_bytes() for path in run.folder.iterdir())


class SlowToLoad:
    """It leaves time to press Stop between two trials."""

    def reset(self):
        time.sleep(0.25)

    def __call__(self, state):
        return 0.0


@pytest.mark.parametrize("stopped", [False, True])
def test_an_experiment_counts_its_trials_and_can_be_stopped_between_them(page, stopped):
    compare = ["lqr", SlowToLoad if stopped else "passive"]
    with live_run(run_experiment, compare=compare, duration_s=0.3, out="both") as live:
        page.goto(live.url)
        expect(page.locator("#where")).to_contain_text("Trial 1 of 2")
        expect(page.locator("#knobs")).to_be_hidden()  # a retuned trial would spoil the comparison
        arm(page)
        if stopped:
            page.wait_for_function("() => document.body.innerText.includes('start by itself')")
            page.keyboard.press("Escape")
        result = live.result()
    assert result.ok
    assert [trial.completed for trial in result.trials] == [True] * (2 - stopped)
    over = "after 1 of 2 trials" if stopped else "all 2 trials are done"
    expect(page.locator("#status")).to_contain_text(over)
    if not stopped:
        expect(page.locator("#where")).to_contain_text("Trial 2 of 2")
        expect(open_report(page, "Open the experiment's report").locator("body")).to_contain_text("Passive")
