import re
import shutil
import socket
from contextlib import closing
from http.client import HTTPConnection
from types import SimpleNamespace

import numpy as np
import pytest
from browsing import live_run
from playwright.sync_api import expect

from hil.loop.channel import Channel
from hil.loop.columns import Row
from hil.loop.lifecycle import Phase
from hil.views.live import HOST, Address, Page
from hil.views.live.feed import Feed


def append(channel, count, **values):
    for _ in range(count):
        channel.append(Row(**{"tick": channel.block.written} | values))


@pytest.fixture(scope="module")
def _served(wild_run, tmp_path_factory):
    folder, address = shutil.copytree(wild_run.folder, tmp_path_factory.mktemp("live") / "run"), Address()
    with Channel.create() as channel, Page(channel, address) as page:
        page.show(wild_run.trial, folder)
        yield SimpleNamespace(channel=channel, address=address)


@pytest.fixture
def served(_served):
    """A page whose loop is the test itself."""
    block = _served.channel.block
    block.arm, block.stop, block.policy_on, block.phase, block.written = 0, 0, 1, 0, 0
    return _served


def ask(served, method, path, **changes):
    """A request as the page makes it, but for `changes` to its headers."""
    address = served.address
    here = f"{HOST}:{address.port}"
    headers = {"Host": here, "Origin": f"http://{here}", "X-Token": address.token}
    headers |= {name.replace("_", "-"): value for name, value in changes.items()}
    with closing(HTTPConnection(HOST, address.port, timeout=30)) as connection:
        connection.request(
            method, path, headers={name: each for name, each in headers.items() if each is not None}
        )
        response = connection.getresponse()
        return SimpleNamespace(status=response.status, headers=response.headers, body=response.read())


def test_arm_watch_switch_and_stop(page):
    with live_run(policy=lambda state: -5 * state[1], road="iso-c", duration_s=120, budget_n=5) as live:
        assert page.goto(live.url.partition("?")[0]).status == 403
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(live.url)
        expect(page.get_by_role("status")).to_contain_text("Disarmed")
        blank, at_rest = (
            page.locator("canvas").first.screenshot(),
            page.locator("#road").get_attribute("transform"),
        )

        page.get_by_role("button", name="Arm").click()
        expect(page.locator("#authority")).to_have_text("100 %")
        expect(page.locator("#verdict")).to_have_text("pass")
        expect(page.locator("#budget")).to_contain_text("% left")
        expect(page.locator("#road")).not_to_have_attribute("transform", at_rest)
        assert page.locator("canvas").first.screenshot() != blank
        page.get_by_role("button", name="Turn policy off").click()
        expect(page.locator("#authority")).to_have_text("0 %")
        page.get_by_role("button", name="Turn policy on").click()
        expect(page.locator("#authority")).to_have_text("100 %")
        page.get_by_role("button", name="Stop").click()
        expect(page.get_by_role("status")).to_contain_text("Done")
        run = live.result()

    assert (run.ok, run.summary["ended"], run["phase"][-1]) == (True, "stopped", "homing")
    commands = [event["command"] for event in run.events if event["event"] == "page_command"]
    assert commands == ["arm", "policy-off", "policy-on", "stop"]
    assert all(url.startswith(live.url.partition("?")[0]) for url in requests)
    token = live.url.partition("=")[2].encode()
    assert not any(token in path.read_bytes() for path in run.folder.iterdir())


def test_one_page_follows_the_trials_of_a_session(page, wild_run, lqr_run):
    address = Address(lasting=True)
    with Channel.create() as channel, Page(channel, address) as shown:
        channel.phase = Phase.DONE
        page.goto(shown.show(wild_run.trial, wild_run.folder))
        expect(page.get_by_role("status")).to_contain_text("may arm itself")
        shown.clear()
        channel.reset()
        assert (ask(SimpleNamespace(address=address), "POST", "/arm").status, channel.block.arm) == (503, 0)
        shown.show(lqr_run.trial, lqr_run.folder)
        expect(page.locator("h1")).to_have_text("Gated LQR on iso-c")


def test_stale_data_shows_as_stale_and_a_fault_as_text(page, served, wild_run):
    channel, status = served.channel, page.get_by_role("status")
    page.goto(served.address.url)
    expect(page.locator("h1")).to_have_text(f"{wild_run.info['policy']['name']} on {wild_run.road.name}")
    expect(page.locator("#arm")).to_be_enabled()

    page.context.set_offline(True)
    expect(status).to_contain_text("Stale")
    expect(page.locator("#arm")).to_be_disabled()
    expect(page.locator("#stop")).to_be_enabled()
    page.context.set_offline(False)
    expect(status).to_contain_text("Disarmed")

    channel.phase = Phase.RUNNING  # the server answers, but the loop stands still
    append(channel, 50)
    expect(page.locator("#verdict")).to_have_text("pass")
    expect(status).to_contain_text("Stale")
    expect(page.locator("main")).to_have_css("filter", re.compile("grayscale"))

    channel.report_fault("<b>unplugged</b>")
    channel.phase = Phase.FAULT
    expect(status).to_have_text("Fault: <b>unplugged</b>")


@pytest.mark.parametrize(
    "change",
    [
        {"X_Token": None},
        {"X_Token": ""},
        {"X_Token": "wrong-é"},
        {"Host": "other.invalid", "Origin": "http://other.invalid"},
        {"Origin": "http://other.invalid"},
        {"Origin": f"http://{HOST}:1"},
        {"Origin": "null"},
    ],
)
def test_strangers_are_refused(served, change):
    assert [ask(served, *each, **change).status for each in (("POST", "/arm"), ("GET", "/state/0"))] == [
        403,
        403,
    ]
    assert not served.channel.block.arm


def test_a_command_takes_a_post_an_origin_and_the_token_in_a_header(served):
    with_token = f"?token={served.address.token}"
    assert ask(served, "GET", "/arm").status == 405
    assert ask(served, "POST", "/arm", Origin=None).status == 403
    assert ask(served, "POST", f"/arm{with_token}", X_Token=None).status == 403
    assert ask(served, "GET", f"/{with_token}", Host="other.invalid", Origin=None).status == 403
    assert not served.channel.block.arm
    assert (ask(served, "POST", "/arm").status, served.channel.block.arm) == (200, 1)


def test_the_page_cannot_be_framed_or_read_by_another_site(served):
    headers = ask(served, "GET", f"/?token={served.address.token}").headers
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert "Access-Control-Allow-Origin" not in headers
    assert Address().token != served.address.token


@pytest.mark.parametrize("cause", ["policy_faults", "model_failed", "tracking_failed"])
def test_nothing_rearms_and_a_failed_policy_stays_withdrawn(served, cause):
    served.channel.phase, served.channel.block.policy_on = Phase.RUNNING, 0
    append(served.channel, 1, **{cause: 1})
    assert [ask(served, "POST", path).status for path in ("/arm", "/policy-on", "/stop")] == [409, 409, 200]
    assert (served.channel.block.arm, served.channel.block.policy_on) == (0, 0)


def test_a_stalled_page_holds_up_no_other(served):
    append(served.channel, 8000, true_travel_m=0.0123456)
    here = f"{HOST}:{served.address.port}"
    request = f"GET /state/0 HTTP/1.1\r\nHost: {here}\r\nX-Token: {served.address.token}\r\n\r\n"
    with socket.create_connection((HOST, served.address.port)) as stalled:
        stalled.sendall(request.encode() * 50)
        assert ask(served, "POST", "/stop").status == 200


def test_a_late_page_gets_the_last_seconds_with_their_peaks(wild_run):
    with Channel.create() as channel:
        append(channel, 30_000)
        append(channel, 1, true_travel_m=0.016, verdict=2, compute_us=900)
        append(channel, 999, true_tyre_m=np.nan)
        news = Feed(channel, wild_run.trial, wild_run.folder).state(0)["news"]
    time_s, travel_mm = news["traces"]["travel_m"]
    assert (time_s[0], time_s[-1], max(travel_mm), len(time_s)) == (23, 30.999, 16, 1600)
    assert (news["verdict"], news["marks"][0], news["compute_us"]) == ("corrected", [[30, 30.001]], 900)
    assert np.isfinite(news["traces"]["tyre_m"]).all()  # a browser's JSON has no NaN
