"""Break the gate and the lifecycle in one small way at a time, and list the breaks that no test notices."""

import _thread
import ast
import contextlib
import copy
import io
import os
import re
import sys
import threading
import types
from pathlib import Path

os.environ["NUMBA_DISABLE_JIT"] = "1"  # so that a mutant needs no compiling, and a stray index raises

import pytest

ROOT = Path(__file__).parents[1]
ENDLESS_S = 15  # a mutant that takes this long is in a loop, which any test run would show
TARGETS = {
    "controller.gate.check": "tests/control/test_gate.py",
    "controller.gate.gate": "tests/control/test_gate.py",
    "hil.loop.lifecycle": "tests/loop/test_lifecycle.py",
}
SWAPS = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Add],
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
# Mutants that no test can or should tell from the original, by a pattern on the change.
EXPLAINED = {
    r"→ (breaches|stray) -=": "only its size is used",
    r"→ (1000001|10001)\.0$": "any large number serves",
    r"^1 → 2$": "any negative age means no plan",
    r"^4 → 5$": "only which values an error names",
    r"→ sets.margins \+ LEAST_GIVE": "that variable takes either sign",
    r"→ .* (<|>|>=) .*(tolerance_n|SAME_ACTION_N|ROW_TOLERANCE)$": "differs only at the tolerance itself",
    r"→ index <= _ACTION": "the action is written again just after",
}


def variations(node):
    """What could stand in this node's place."""
    match node:
        case ast.BinOp(op=op) | ast.AugAssign(op=op) | ast.BoolOp(op=op):
            yield from (_with(node, op=other()) for other in SWAPS.get(type(op), []))
        case ast.Compare(ops=[op]):
            yield from (_with(node, ops=[other()]) for other in SWAPS.get(type(op), []))
        case ast.UnaryOp(operand=operand) | ast.Call(func=ast.Name(id="abs"), args=[operand]):
            yield operand
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value) | float(value)):
            yield ast.Constant(value + 1)
        case ast.Name(id="min" | "max" as name):
            yield ast.Name({"min": "max", "max": "min"}[name], ast.Load())
        case ast.Attribute(value=ast.Name(id="Phase"), attr=phase):
            yield _with(node, attr="DONE" if phase == "RUNNING" else "RUNNING")
    if isinstance(node, ast.Assign | ast.AugAssign) or (
        isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    ):
        yield ast.Pass()


def _with(node, **fields):
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def mutants(source):
    """(line, what changed, the mutated tree)."""
    source = re.sub(
        r"(?m)^@njit.*|, strict=True", "", source
    )  # neither compiler options nor zip's check are logic
    for index, node in enumerate(ast.walk(ast.parse(source))):
        for replacement in variations(node):
            tree = ast.parse(source)
            victim = list(ast.walk(tree))[index]
            vars(victim).update(vars(copy.deepcopy(replacement)))
            victim.__class__ = type(replacement)
            change = f"{ast.unparse(node)} → {ast.unparse(replacement)}"
            yield node.lineno, change, ast.fix_missing_locations(tree)


def passes(name, tree, tests):
    module = sys.modules[name] = types.ModuleType(name)
    sys.modules.pop(tests.removesuffix(".py").replace("/", "."), None)
    with contextlib.redirect_stdout(io.StringIO()):
        try:
            exec(compile(tree, name, "exec"), vars(module))
        except Exception:
            return False
        options = ["-x", "--tb=no", "-p", "no:cacheprovider", "--noconftest", "--disable-plugin-autoload"]
        patience = threading.Timer(ENDLESS_S, _thread.interrupt_main)
        patience.start()
        passed = pytest.main([*options, str(ROOT / tests)]) == 0
        patience.cancel()
        return passed


def main():
    unexplained = 0
    for name, tests in TARGETS.items():
        source = (ROOT / f"{name.replace('.', '/')}.py").read_text(encoding="utf-8")
        assert passes(name, ast.parse(source), tests), f"{tests} fails with no mutation"
        results = [(line, change, passes(name, tree, tests)) for line, change, tree in mutants(source)]
        survivors = sorted((line, change) for line, change, survived in results if survived)
        print(f"{name}: {len(results)} mutants, {len(survivors)} survived")
        for line, change in survivors:
            reason = next((why for pattern, why in EXPLAINED.items() if re.search(pattern, change)), None)
            unexplained += reason is None
            print(f"  line {line}: {change}: {reason or 'UNEXPLAINED'}")
    sys.exit(f"{unexplained} survivors are unexplained" if unexplained else 0)


if __name__ == "__main__":
    main()
