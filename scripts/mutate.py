"""Break what keeps a run safe in one small way at a time, and list the breaks that no test notices.

Only the broken code runs uncompiled, and the tests that caught a break nearby go first.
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
import signal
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
ENDLESS_S, ENDLESS_TIMES = 1, 3  # a test that takes so much longer than with no mutation is in a loop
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
    "controller.gate.known.reference": ["control/test_reference.py"],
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


def names_in(statement):
    return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}


def defined_by(statement):
    if isinstance(statement, ast.Assign):
        return set().union(*map(names_in, statement.targets))
    return {statement.name} if isinstance(statement, ast.FunctionDef | ast.ClassDef) else set()


class Target:
    """A module and its tests, and the plugin that has pytest run the likeliest of them first."""

    def __init__(self, name):
        self.module, self.files = import_module(name), [str(ROOT / "tests" / each) for each in TARGETS[name]]
        source = Path(self.module.__file__).read_text(encoding="utf-8")
        self.lines = source.splitlines()
        # Neither compiler options nor zip's check are logic.
        self.tree = ast.parse(re.sub(r"(?m)^@(njit.*|kernel|inlined)$|, strict=\w+", "", source))
        self.original = dict(vars(self.module))
        self.importers = [
            (module, key)
            for module in list(sys.modules.values())
            if getattr(module, "__name__", "").partition(".")[0] in PACKAGES and module is not self.module
            for key, value in vars(module).items()
            if key in self.original and value is self.original[key] and not key.startswith("__")
        ]
        self.took_s, self.kills, self.line = Counter(), defaultdict(Counter), 0
        self.mutated, self.endless = False, 0

    def passes(self, tree, line=0):
        """With `tree`'s version of that line, and of all that depends on it."""
        self.line, namespace, (places, names) = line, vars(self.module), self.affected(line)
        self.mutated = tree is not self.tree
        stems = tuple(Path(each).stem for each in self.files)
        for name in [name for name in sys.modules if name.endswith(stems)]:  # to import the mutant's names
            del sys.modules[name]
        try:
            for name in names:
                del namespace[name]
            exec(compile(ast.Module([tree.body[each] for each in places], []), "mutant", "exec"), namespace)
            self._install(namespace)
            with contextlib.redirect_stdout(io.StringIO()):
                return pytest.main([*OPTIONS, *self.files], plugins=[self]) == 0
        except Exception:
            return False
        finally:
            self._install(self.original)

    def pytest_collection_modifyitems(self, items):
        nearby = sum((self.kills[each] for each in range(self.line - 5, self.line + 1)), Counter())
        items.sort(key=lambda item: self.took_s[item.nodeid] / (0.02 + nearby[item.nodeid]))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item):
        """Patience is counted in processor time, so that a busy machine kills no mutant."""
        done, started_s = threading.Event(), time.process_time()

        def watch():
            while self.mutated and not done.wait(0.1):
                if time.process_time() > started_s + ENDLESS_S + ENDLESS_TIMES * self.took_s[item.nodeid]:
                    self.endless += 1
                    _thread.interrupt_main()
                    done.set()

        threading.Thread(target=watch).start()
        try:
            return (yield)
        finally:
            done.set()
            if not self.mutated:
                self.took_s[item.nodeid] = time.process_time() - started_s

    def pytest_runtest_logreport(self, report):
        self.kills[self.line][report.nodeid] += report.failed

    def affected(self, line):
        """The places of the statements that the line bears on, and the names that they define."""
        statements, names, places = list(enumerate(self.tree.body)), set(), set()
        found = {place for place, each in statements if each.lineno <= line <= each.end_lineno}
        while found - places:
            places |= found
            names = names.union(*(defined_by(self.tree.body[place]) for place in places))
            found = {place for place, each in statements if names & names_in(each)}
        return sorted(places), names

    def _install(self, names):
        vars(self.module).update(names)
        for module, key in self.importers:
            setattr(module, key, names[key])


def unexplained_survivors(name, lines):
    target = Target(name)
    for _ in range(2):  # the first time, code is compiled
        assert target.passes(target.tree), f"the tests of {name} fail with no mutation"
    gc.freeze()  # pytest collects garbage several times in each run
    print(name, flush=True)
    sound = []
    tried = survived = unexplained = 0
    for line, change, tree in mutants(target.tree, lines):
        tried += 1
        if (places := target.affected(line)[0]) != sound:  # or every mutant there would seem caught
            assert target.passes(target.tree, line), f"the tests fail with line {line} uncompiled"
            sound = places
        if target.passes(tree, line):
            where = f"{target.lines[line - 1].strip()} | {change}"
            reasons = (why for pattern, why in EXPLAINED[name].items() if re.search(pattern, where))
            reason = next(reasons, None)
            survived, unexplained = survived + 1, unexplained + (reason is None)
            print(f"  line {line}: {change}: {reason or 'UNEXPLAINED'}", flush=True)
    assert target.passes(target.tree), f"a mutant of {name} spoiled the tests for those after it"
    print(f"  {tried} mutants, of which {target.endless} did not end and {survived} survived", flush=True)
    return unexplained


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", metavar="MODULE", help=f"any of {', '.join(TARGETS)}")
    parser.add_argument("--lines", nargs="+", type=int, metavar="N", help="break only these")
    given = parser.parse_args()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # ends a loop; a background job ignores it
    # A mutant may hand compiled code a stray index, which must raise. Such code is cached apart.
    os.environ |= {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(ROOT / "build" / "bounds-checked")}
    for name in ("controller.supervisor", *TARGETS):  # all that must see a mutant
        import_module(name)
    # Compiled, these would go on calling the kernels of other modules as they were.
    gate, known = import_module("controller.gate.gate"), import_module("controller.gate.known.gate")
    gate.decide_quickly = known.decide_quickly = gate.decide_quickly.py_func
    known._decide = known._decide.py_func
    unexplained = sum(unexplained_survivors(name, given.lines) for name in given.modules or TARGETS)
    sys.exit(f"{unexplained} survivors are unexplained" if unexplained else 0)


if __name__ == "__main__":
    main()
