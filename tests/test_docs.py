"""Each page's examples, run in order in an empty folder.

A block whose first line is `# name.ext` is saved as that file. Otherwise `sh` and `python` blocks are run.
`shell` blocks need a rig, the checkout or minutes, so their commands are only parsed.
"""

import re
import shlex
from pathlib import Path

import command
import pytest
import typer

from controller.config import load_config
from hil.cli.app import build_app
from hil.learning.evaluation import evaluate

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
APP = typer.main.get_command(build_app())


def commands(block):
    return filter(
        None, (shlex.split(line, comments=True) for line in block.replace("\\\n", " ").splitlines())
    )


def parse(words):
    if words[0] == "jounce":
        APP.commands[words[1]].make_context(words[1], words[2:])
    for word in words:
        assert not word.startswith("scripts/") or (ROOT / word).is_file()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_work(page, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    for language, block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8")):
        if named := re.match(r"# ([\w-]+\.\w+)\n", block):
            Path(named[1]).write_text(block, encoding="utf-8")
        elif language == "python":
            exec(block, {"__name__": "__main__"})
        elif language == "shell":
            for words in commands(block):
                parse(words)
        elif language == "sh":
            for program, *arguments in commands(block):
                status, _, errors = command.call(capfd, *arguments)
                assert (program, status) == ("jounce", 0), errors


def test_the_student_labs_questions_on_the_gate_have_their_answers():
    def ride(weights):
        plain, gated = evaluate(load_config(**weights), ["lqr"], baselines=[], duration_s=3, jobs=1).results
        return plain.measures, gated.measures

    page = (ROOT / "docs/student-lab.md").read_text(encoding="utf-8")
    rows = (list(map(float, row.split("|"))) for row in re.findall(r"(?m)^\|( \d.*)\|$", page))
    mine, still = ({"lqr": {"state_weights": tuple(row[:4]), "force_weight": row[4]}} for row in rows)
    for weights in ({}, mine):
        plain, gated = ride(weights)
        assert (gated["overridden"], gated["rms_body_accel_mps2"]) == (0, plain["rms_body_accel_mps2"])
    plain, gated = ride(still)
    assert gated["peak_travel_m"] < 0.017 < 0.019 < plain["peak_travel_m"]
    assert plain["peak_body_accel_mps2"] > 4 * gated["peak_body_accel_mps2"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
