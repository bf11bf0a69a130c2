"""The live page over a loop that is the test itself, and its guards."""

import json
import re
import shutil
import socket
import time
from contextlib import closing
from http.client import HTTPConnection
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from playwright.sync_api import expect

from controller.signals import Verdict
from hil.loop.channel import Channel
from hil.loop.columns import Row
from hil.loop.lifecycle import PHASES, Phase
from hil.station.fit import Coverage
from hil.views.live import HOST, Address, Page
from hil.views.live.feed import Feed
from hil.views.live.messages import Shown

COVERED = Coverage(0.5, True, "the road takes half of the gate's room")
ROUTES = [
    *(("POST", path) for path in ("/arm", "/stop", "/confirm", "/choose", "/tune")),
    *(("GET", path) for path in ("/state/0", "/download/csv/1")),
]
OPENED_ROUTES = ["/", "/news", "/report/1"]  # these take the token in their address


def append(channel, count, **values):
    for _ in range(count):
        usual = {"tick": channel.block.written, "elapsed_ticks": 1, "phase": PHASES.index(Phase.RUNNING)}
        channel.append(Row(**usual | values))


@pytest.fixture(scope="module")
def _served(wild_run, tmp_path_factory):
    folder, address = shutil.copytree(wild_run.folder, tmp_path_factory.mktemp("live") / "run"), Address()
    with Channel.create() as channel, Page(channel, address) as page:

        def show(arms_itself=False):
            page.clear()
            channel.reset()
            page.show(Shown(wild_run.trial, folder, COVERED, None, arms_itself), Mock())

        def start():
            channel.block.consent = channel.block.powered = 1
            channel.phase = Phase.RUNNING

        page.add_result(wild_run)
        yield SimpleNamespace(channel=channel, address=address, page=page, show=show, start=start)


@pytest.fixture
def served(_served):
    _served.show()
    return _served


def ask(served, method, path, body=None, **changes):
    """A request as the page makes it, but for `changes` to its headers."""
    address = served.address
    here = f"{HOST}:{address.port}"
    headers = {"Host": here, "Origin": f"http://{here}", "X-Token": address.token}
    headers |= {name.replace("_", "-"): value for name, value in changes.items()}
    with closing(HTTPConnection(HOST, address.port, timeout=30)) as connection:
        connection.request(
            method, path, body, {name: each for name, each in headers.items() if each is not None}
        )
        response = connection.getresponse()
        return SimpleNamespace(status=response.status, headers=response.headers, body=response.read())


def test_stale_data_shows_as_stale_and_a_fault_as_text(page, served, wild_run):
    channel, status = served.channel, page.locator("#status")
    page.goto(served.address.url)
    expect(page.locator("h1")).to_have_text(f"{wild_run.info['policy']['name']} on {wild_run.road.name}")
    expect(page.locator("#arm")).to_be_enabled()

    page.context.set_offline(True)
    expect(status).to_contain_text("Stale")
    expect(page.locator("#arm")).to_be_disabled()
    expect(page.locator("#stop")).to_be_enabled()
    page.context.set_offline(False)
    expect(status).to_contain_text("Disarmed")

    served.start()  # the server answers, but the loop stands still
    append(channel, 50)
    expect(status).to_contain_text("may still be moving")
    expect(page.locator("#scopes")).to_have_css("filter", re.compile("grayscale"))

    channel.report_fault("<b>smoke</b>")
    channel.phase = Phase.FAULT
    expect(page.locator("#ending")).to_contain_text("<b>smoke</b>.")


def test_the_gate_the_budget_a_withdrawal_and_a_breach_are_told_in_words_as_they_happen(page, served):
    channel, status = served.channel, page.locator("#status")
    page.goto(served.address.url)
    served.start()

    def keep_up(locator, text, **values):
        """Rows must keep coming, or the page rightly calls itself stale."""
        for _ in range(500):
            append(channel, 2, **values)
            if text in locator.inner_text():
                return
            page.wait_for_timeout(20)
        pytest.fail(f"{locator.inner_text()!r} lacks {text!r}")

    append(channel, 1000, verdict=Verdict.ADMITTED.code, budget_left=-0.25)
    keep_up(page.locator("#verdict"), "it has a safe way back", budget_left=-0.25)
    expect(page.locator("#budget")).to_have_text("overspent by 25 %")
    channel.policy_error = "division by zero"
    keep_up(status, "withdrawn, because it failed (division by zero)", policy_faults=1)
    assert "doubtful" in status.get_attribute("class")
    expect(page.locator("#policy")).to_be_disabled()

    time_s = channel.block.written / 1000
    append(channel, 1, true_highest_travel_m=0.0171, policy_faults=1)  # between two ticks, and only once
    keep_up(status, f"at {time_s:.2f} s travel went past its limit of 17 mm", policy_faults=1)
    assert "bad" in status.get_attribute("class")
    channel.phase = Phase.DONE
    expect(page.locator("#ending h2")).to_contain_text("completed, but a limit was broken")
    expect(page.locator("#verdict")).to_have_text("The trial is over")


def test_a_stop_between_trials_is_for_the_next_that_would_arm_itself(served):
    served.start()
    served.channel.phase = Phase.DONE
    assert [ask(served, "POST", "/stop").status for _ in range(2)] == [200, 200]
    assert not served.channel.block.stop  # the trial that ended by itself is still `completed`
    served.show(arms_itself=True)
    assert served.channel.block.stop
    served.show(arms_itself=True)
    assert not served.channel.block.stop


def test_arm_is_only_for_the_trial_that_the_page_shows(served):
    assert ask(served, "POST", "/arm?trial=another").status == 409
    served.page.clear()
    assert ask(served, "POST", "/arm").status == 409
    assert not served.channel.block.consent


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
def test_strangers_are_refused_on_every_route(served, change):
    token = "wrong" if "X_Token" in change else served.address.token
    routes = [*ROUTES, *(("GET", f"{path}?token={token}") for path in OPENED_ROUTES)]
    assert {ask(served, *route, **change).status for route in routes} == {403}
    assert not (served.channel.block.consent or served.channel.block.stop)


def test_a_command_takes_a_post_an_origin_and_the_token_in_a_header(served):
    with_token = f"?token={served.address.token}"
    assert ask(served, "GET", "/arm").status == 405
    assert ask(served, "POST", "/arm", Origin=None).status == 403
    assert ask(served, "POST", f"/arm{with_token}", X_Token=None).status == 403
    assert not served.channel.block.consent
    assert (ask(served, "POST", "/arm").status, served.channel.block.consent) == (200, 1)


def test_no_page_can_be_framed_or_read_by_another_site_and_a_report_can_command_nothing(served):
    lab, report = (ask(served, "GET", f"{path}?token={served.address.token}") for path in ("/", "/report/1"))
    for headers in lab.headers, report.headers:
        assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
        assert "unsafe-eval" not in headers["Content-Security-Policy"]
        assert "Access-Control-Allow-Origin" not in headers
    assert "sandbox" in report.headers["Content-Security-Policy"]
    assert Address().token != served.address.token


@pytest.mark.parametrize(
    "trials", ["0", "2", "1,2", "-1", "..", "1/../../run.json", "%2Fetc", "1,", "9" * 99]
)
def test_a_download_reaches_only_this_sessions_trials(served, trials):
    assert ask(served, "GET", f"/download/csv/{trials}").status == 404
    assert ask(served, "GET", f"/report/{trials}?token={served.address.token}").status == 404


@pytest.mark.parametrize(
    "body",
    [
        '{"controller": "mine.py:Name"}',
        '{"policy": 1}',
        '{"values": {"gain": "1+1"}}',
        '{"duration_s": NaN}',
        "[" * 9999,
    ],
    ids=lambda body: body[:20],
)
def test_a_choice_holds_nothing_but_numbers(served, body):
    assert [ask(served, "POST", path, body).status for path in ("/choose", "/tune")] == [400, 400]


def test_only_the_lab_takes_a_choice(served):
    assert (ask(served, "POST", "/choose", "{}").status, served.channel.block.stop) == (409, 0)


@pytest.mark.parametrize("cause", ["policy_faults", "model_failed", "tracking_failed"])
def test_nothing_rearms_and_a_failed_policy_stays_withdrawn(served, cause):
    served.start()
    served.channel.block.policy_on = 0
    append(served.channel, 2, **{cause: 1})
    assert [ask(served, "POST", path).status for path in ("/arm", "/policy-on", "/stop")] == [409, 409, 200]
    assert (served.channel.block.policy_on, served.channel.block.stop) == (0, 1)


def test_a_stalled_page_holds_up_no_other(served):
    served.start()
    append(served.channel, 2000, true_travel_m=0.0123456)
    here, token = f"{HOST}:{served.address.port}", served.address.token
    request = f"GET /state/0?signal=travel_m HTTP/1.1\r\nHost: {here}\r\nX-Token: {token}\r\n\r\n"
    with socket.create_connection((HOST, served.address.port)) as stalled:
        stalled.sendall(request.encode() * 50)
        assert ask(served, "POST", "/stop").status == 200


def test_a_trial_stops_if_its_page_dies(served):
    served.start()
    served.page._server.child.kill()
    deadline_s = time.monotonic() + 30
    while not served.channel.block.stop:
        assert time.monotonic() < deadline_s
        time.sleep(0.01)
    served.show()
    assert (ask(served, "POST", "/arm").status, served.channel.block.stop) == (200, 0)


def test_a_late_page_gets_the_last_seconds_with_their_peaks(wild_run):
    with Channel.create() as channel:
        feed = Feed(channel, Shown(wild_run.trial, wild_run.folder, COVERED, None, False), 1)
        append(channel, 7000)
        append(channel, 1, true_travel_m=0.016, verdict=2, compute_us=900, late_us=5500, elapsed_ticks=3)
        append(channel, 999, true_tyre_m=np.nan)
        feed.follow()
        news = json.loads(json.dumps(feed.news(0, ["travel_m", "tyre_m", "no such signal"]), allow_nan=False))
    ours, _lqr = news["traces"]["travel_m"]
    assert (news["x"][-1], max(ours["y"]), news["x"][np.argmax(ours["y"]) + 1]) == (
        7.998,
        16,
        pytest.approx(7, abs=3e-3),
    )
    assert (news["verdict"], news["marks"]["corrected"], news["compute_us"]) == (
        "corrected",
        [[7, 7.001]],
        900,
    )
    assert news["missed_ticks"] == 2  # this trial was not paced, so it waited out none
