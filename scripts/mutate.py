"""Break what keeps a run safe in one small way at a time, and list the breaks that no test notices.

Only the broken module runs uncompiled, and it meets only the tests that reach the broken line.
"""

import _thread
import argparse
import ast
import contextlib
import copy
import gc
import io
import os
import pickle
import re
import sys
import threading
import time
from collections import Counter, defaultdict
from importlib import import_module
from pathlib import Path

import pytest
from mutants_explained import EXPLAINED

ROOT = Path(__file__).parents[1]
PACKAGES = ("controller", "hil")
ENDLESS_S, ENDLESS_TIMES = 5, 5  # a test that takes so much longer than it did is in a loop
OPTIONS = [
    "-x",
    "--tb=no",
    "--assert=plain",
    "--noconftest",
    "--disable-plugin-autoload",
    "-pno:cacheprovider",
]
GATE_TESTS, KNOWN_TESTS = "control/test_gate.py", "control/test_known_gate.py"
TARGETS = {
    "controller.gate.check": [GATE_TESTS],
    "controller.gate.gate": [GATE_TESTS, KNOWN_TESTS],
    "controller.gate.known.gate": [KNOWN_TESTS],
    "controller.gate.known.reference": ["control/test_reference.py", KNOWN_TESTS],
    "hil.loop.lifecycle": ["loop/test_lifecycle.py"],
    "hil.station.monitors": ["loop/test_monitors.py"],
    "hil.station.servo": ["loop/test_road_servo.py"],
}
SWAPS = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Add],
    ast.Div: [ast.Mult],
    ast.Mod: [ast.Add],
    ast.Pow: [ast.Mult],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.GtE],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
}


def variations(node):
    """What could stand in this node's place."""
    match node:
        case ast.BinOp(op=op) | ast.AugAssign(op=op) | ast.BoolOp(op=op):
            yield from (_with(node, op=other()) for other in SWAPS.get(type(op), []))
        case ast.Compare(ops=ops):
            for index, op in enumerate(ops):
                for other in SWAPS.get(type(op), []):
                    yield _with(node, ops=[*ops[:index], other(), *ops[index + 1 :]])
        case ast.UnaryOp(operand=operand) | ast.Call(func=ast.Name(id="abs"), args=[operand]):
            yield operand
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value) | float(value)):
            yield ast.Constant(value + 1)
            if value and isinstance(value, float):
                yield ast.Constant(float(f"{1.1 * value:g}"))
        case ast.Name(id="min" | "max" as name):
            yield ast.Name({"min": "max", "max": "min"}[name], ast.Load())
        case ast.Attribute(value=ast.Name(id="Phase"), attr=phase):
            yield _with(node, attr="DONE" if phase == "RUNNING" else "RUNNING")
    if isinstance(node, ast.Assign | ast.AugAssign | ast.Raise) or (
        isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    ):
        yield ast.Pass()


def _with(node, **fields):
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def mutants(original, lines):
    """(line, what changed, the mutated tree), line by line."""
    pickled = pickle.dumps(original)
    nodes = [(getattr(node, "lineno", 0), index, node) for index, node in enumerate(ast.walk(original))]
    for line, index, node in sorted(each for each in nodes if not lines or each[0] in lines):
        for replacement in variations(node):
            tree = pickle.loads(pickled)
            victim = list(ast.walk(tree))[index]
            vars(victim).update(vars(copy.deepcopy(replacement)))
            victim.__class__ = type(replacement)
            change = f"{ast.unparse(node)} → {ast.unparse(replacement)}"
            yield line, " ".join(change.split()), ast.fix_missing_locations(tree)


class Target:
    """A module and its tests, and the plugin that has pytest run the likeliest of them first."""

    def __init__(self, name):
        self.module, self.files = import_module(name), TARGETS[name]
        source = Path(self.module.__file__).read_text(encoding="utf-8")
        # Neither compiler options nor zip's check are logic.
        self.tree = ast.parse(re.sub(r"(?m)^@njit.*|, strict=\w+", "", source))
        self.original = dict(vars(self.module))
        self.importers = [
            (module, key)
            for module in list(sys.modules.values())
            if getattr(module, "__name__", "").partition(".")[0] in PACKAGES and module is not self.module
            for key, value in vars(module).items()
            if key in self.original and value is self.original[key] and not key.startswith("__")
        ]
        self.reaching, self.took_s, self.kills = defaultdict(set), {}, defaultdict(Counter)
        self.line = None  # that is broken

    def passes(self, tree, line=None):
        self.line = line
        names = {key: value for key, value in self.original.items() if key.startswith("__")}
        try:
            exec(compile(tree, self.module.__name__, "exec"), names)
            self._install(names)
        except Exception:
            return False
        files = [str(ROOT / "tests" / name) for name in self.files]
        with contextlib.redirect_stdout(io.StringIO()):
            passed = pytest.main([*OPTIONS, *files], plugins=[self]) == 0
        self._install(self.original)
        return passed

    def pytest_collection_modifyitems(self, items):
        for item in items:  # so that the next mutant's names are imported afresh
            sys.modules.pop(item.module.__name__, None)
        if line := self.line:
            reaching = self.reaching[line] or self.took_s  # a constant may matter to any test
            nearby = sum((self.kills[each] for each in range(line - 2, line + 3)), Counter())
            items[:] = sorted(
                (item for item in items if item.nodeid in reaching),
                key=lambda item: self.took_s[item.nodeid] / (0.05 + nearby[item.nodeid]),
            )

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item):
        with self._patience(item.nodeid) if self.line else self._tracing(item.nodeid):
            return (yield)

    def pytest_runtest_logreport(self, report):
        self.kills[self.line][report.nodeid] += report.failed

    @contextlib.contextmanager
    def _patience(self, test):
        timer = threading.Timer(ENDLESS_S + ENDLESS_TIMES * self.took_s[test], _thread.interrupt_main)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    @contextlib.contextmanager
    def _tracing(self, test):
        def trace(frame, event, _):
            if frame.f_code.co_filename != self.module.__name__:
                return None
            self.reaching[frame.f_lineno].add(test)
            return trace

        started = time.perf_counter()
        sys.settrace(trace)
        try:
            yield
        finally:
            sys.settrace(None)
            self.took_s[test] = time.perf_counter() - started

    def _install(self, names):
        vars(self.module).update(names)
        for module, key in self.importers:
            setattr(module, key, names[key])


def unexplained_survivors(name, lines):
    target = Target(name)
    for _ in range(2):  # the first time, other modules are compiled
        assert target.passes(target.tree), f"the tests of {name} fail with no mutation"
    gc.freeze()  # pytest collects garbage several times in each run
    results = [
        (line, change, target.passes(tree, line)) for line, change, tree in mutants(target.tree, lines)
    ]
    survivors = [(line, change) for line, change, survived in results if survived]
    assert target.passes(target.tree, -1), f"a mutant of {name} spoiled the tests for those after it"
    print(f"{name}: {len(results)} mutants, {len(survivors)} survived")
    unexplained = 0
    for line, change in survivors:
        reason = next((why for pattern, why in EXPLAINED[name].items() if re.search(pattern, change)), None)
        unexplained += reason is None
        print(f"  line {line}: {change}: {reason or 'UNEXPLAINED'}", flush=True)
    return unexplained


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", metavar="MODULE", help=f"any of {', '.join(TARGETS)}")
    parser.add_argument("--lines", nargs="+", type=int, help="break only these")
    given = parser.parse_args()
    # A mutant may hand compiled code a stray index, which must raise. Such code is cached apart.
    os.environ |= {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(ROOT / "build" / "bounds-checked")}
    for name in ("controller.supervisor", *TARGETS):  # all that must see a mutant
        import_module(name)
    unexplained = sum(unexplained_survivors(name, given.lines) for name in given.modules or TARGETS)
    sys.exit(f"{unexplained} survivors are unexplained" if unexplained else 0)


if __name__ == "__main__":
    main()
