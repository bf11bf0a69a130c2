import os
from contextlib import ExitStack
from dataclasses import replace

import command
import pytest
from browsing import PATIENCE_S, chromium
from playwright.sync_api import expect

import hil
from controller.config import load_config
from hil.roads.generate import GENERATORS

# Windows allows no angle bracket in a file's name.
MARKUP = "&lt;b&gt;$x^$" if os.name == "nt" else "<img src=x onerror=window.hacked=1>$x^$"


@pytest.fixture(autouse=True)
def _own_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def wild_run(tmp_path_factory):
    """A policy that the gate must hold back. Its file and its road have markup for names."""
    policy = tmp_path_factory.mktemp("policy") / f"{MARKUP}.py"
    policy.write_text("def push(state): return 30.0 if state[1] > state[3] else -30.0")
    road = replace(GENERATORS["square"](load_config(), 2500, 0), name="</script><script>window.hacked=1//")
    return hil.run(policy=f"{policy}:push", road=road, budget_n=30, out=tmp_path_factory.mktemp("wild"))


@pytest.fixture(scope="session")
def lqr_run(tmp_path_factory):
    return hil.run(policy="none", road="iso-c", duration_s=4, out=tmp_path_factory.mktemp("lqr"))


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=1000 * PATIENCE_S / 4)
    with ExitStack() as stack:
        try:
            launched = stack.enter_context(chromium())
        except Exception as error:  # Playwright raises a bare one where its own driver cannot start
            (pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip)(
                f"no Chromium: {error}"
            )
        yield launched


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, or if markup ran."""
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert (errors, page.evaluate("window.hacked")) == ([], None)


@pytest.fixture
def jounce(capfd):
    """Runs a command, and returns what it printed: parsed, with --json."""

    def call(*arguments, status=0):
        code, out, err = command.call(capfd, *arguments)
        assert code == status, err
        return out if "--json" in arguments else out + err

    return call
