"""`name(key=value, ...)`, alone and wherever a policy is named."""

from pathlib import Path

import numpy as np
import pytest
from command import call
from hypothesis import given, settings
from hypothesis import strategies as st

import controller
import hil
from controller.errors import InputError
from controller.specs import PolicyName, Spec, parse_spec, parse_values, split_specs
from hil.learning.evaluation import _File, evaluate

STATE = [0.0, 0.01, 0.0, 0.0]
SOURCE = """
class Damper:
    def __init__(self, gain=1, note=""):
        self.gain = gain
    def __call__(self, state):
        return -self.gain * state[1]

def damper(state, gain=1):
    return -gain * state[0]
damper.inputs = ["body_velocity_mps"]

def twenty(state):
    return -20 * state[1]
"""

texts = st.text("ab\\/:,()[]=# 'é", max_size=8)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts
flat = scalars | st.lists(scalars, max_size=3) | st.tuples(scalars)
arguments = st.dictionaries(
    st.sampled_from(["gain", "k2", "λ"]), flat | st.dictionaries(texts, flat, max_size=2)
)


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = Path("Bob's (old) [1]", "mine.py")
    path.parent.mkdir()
    path.write_text(SOURCE)
    return path


@settings(max_examples=60, derandomize=True, deadline=None)
@given(arguments)
def test_a_spec_survives_being_written_listed_and_read(values):
    spec = Spec("Name", values)
    name = PolicyName("total:", r"C:\Program Files (x86)\Bob's\a.py", str(spec))
    first, listed, last = split_specs(f"lqr,{name}, odd (/b.onnx,")
    assert (first, PolicyName.of(listed), last) == ("lqr", name, "odd (/b.onnx")
    assert parse_spec(name.call) == spec


def test_values_are_read_as_python_reads_them_but_for_backslashes():
    spec = parse_spec(r" A ( k=[[1, -2e-3]], pole=-1+2j, file='C:\new\Users', raw=r'a\b', ) ")
    assert spec == Spec("A", {"k": [[1, -0.002]], "pole": -1 + 2j, "file": r"C:\new\Users", "raw": r"a\b"})
    assert parse_values("10, 2.5,[1,2],'a,b',", "k") == [10, 2.5, [1, 2], "a,b"]
    assert str(Spec("A", {"k": np.float64(0.5), "q": np.arange(2)})) == "A(k=0.5, q=[0, 1])"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A(k=open('made', 'w'))", "k is no literal"),
        ("A(k=2*3)", "no literal"),
        ("A(k=soft)", "in quotes"),
        ("A(k=1e999)", "finite"),
        (f"A(k={'9' * 400})", "finite"),
        ("A(k={1})", "no literal"),
        ("A(k={[]: 1})", "no literal"),
        ("A(40)", "key=value"),
        ("A(k=1,5)", "point in decimals"),
        ("A(k=1", "key=value"),
        ("A(k=1)(j=2)", "key=value"),
        ("A(k=1) # more", "key=value"),
        ("A(**{'k': 1})", "key=value"),
        ("A(k='\0')", "cannot read"),
        ("A(k=1, k=2)", "k twice"),
        ("A(k=[[[[[1]]]]])", "nested over 4"),
        (f"A(k={'[' * 900}{']' * 900})", "cannot read"),
        (f"A(k={'-' * 1900}1)", "no literal|cannot read"),
        (f"A(k=[{'1,' * 1000}])", "over 2000 characters"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_anything_else_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_spec(text)
    assert not Path("made").exists()


@pytest.mark.parametrize("name", ["Damper(gain=40, note='a.py:b/c')", "damper(gain=40)"])
def test_arguments_reach_a_class_and_a_function(file, name):
    supervisor = controller.load("paper", f"{file}:{name}")
    assert (supervisor.step(STATE).proposed, supervisor.policy.name) == (-0.4, f"mine.py:{name}")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (":Damper(gian=4)", "no argument 'gian'; it takes gain, note"),
        (":damper(state=4)", "it takes gain$"),
        (":twenty(gain=4)", "it takes none"),
        ("(gain=4)", "arguments follow a Python name"),
    ],
)
def test_a_wrong_argument_is_named(file, name, message):
    with pytest.raises(InputError, match=message):
        controller.load("paper", f"{file}{name}")


def test_a_config_finds_the_file_beside_it(file):
    config = file.with_name("mine.yaml")
    config.write_text("extends: paper\npolicy: total:mine.py:Damper(gain=40, note='c:/d')\n")
    supervisor = controller.load(config)
    supervisor.step(STATE)
    assert (supervisor.policy_output, supervisor.propose()[0]) == ("total", -0.4)


def test_workers_get_the_arguments(file, monkeypatch):
    source = _File.source
    monkeypatch.setattr(_File, "source", lambda self, folder: source(self._replace(path="absent"), folder))
    policies = [f"total:{file}:Damper(gain=20, note='a/b')", f"total:{file}:twenty", f"total:{file}:Damper"]
    _, given, fixed, default = evaluate("paper", policies, baselines=(), episodes=2, jobs=1).results
    assert given.mean("cost") == fixed.mean("cost") != default.mean("cost")


def test_compare_and_verify(file, capfd):
    names = [f"{file}:Damper(gain=20,note=',')", f"{file}:damper(gain=5)"]
    options = "--config", "paper", "--duration", 0.5, "--out", "both", "--json"
    status, facts, _ = call(capfd, "dry-run", "--compare", ",".join(names), *options)
    assert (status, [trial["policy"] for trial in facts["trials"]]) == (0, names)
    assert hil.load_run("both/trial-2").trial.policy.name == "mine.py:damper(gain=5)"
    for name, status in (names[1], 0), (f"{file}:damper(gain=6)", 3):
        assert call(capfd, "verify", "both/trial-2", "--policy", name)[0] == status
