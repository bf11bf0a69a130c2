"""Runs that 0.2.0 recorded: fed their inputs, today's supervisor makes the same decisions."""

from pathlib import Path

import numpy as np
import pytest

import controller
from controller.config import PRESETS, load_config
from controller.policies.hostile import HOSTILE

GOLDEN = Path(__file__).parent / "format_1" / "golden.npz"
POLICIES = {
    "hostile": ("random", 1),
    "budget": ("pump-travel", 0),
    "missed": ("pump-body", 0),
    "stop": ("push", 0),
}
QUIET = {"bench": "bench-state.onnx", "paper": "paper.onnx"}
BUDGETS_N = {"bench": 2.0, "paper": 0.3}


@pytest.mark.parametrize("case", ["quiet", *POLICIES])
@pytest.mark.parametrize("preset", PRESETS)
def test_a_golden_run_gives_the_same_decisions(preset, case):
    with np.load(GOLDEN) as golden:
        run = {
            name.partition("/")[2]: golden[name] for name in golden if name.startswith(f"{preset}-{case}/")
        }
    config = load_config(preset, budget={"force_rms_n": BUDGETS_N[preset] if case == "budget" else None})
    name, seed = POLICIES.get(case, (None, 0))
    supervisor = controller.load(config, HOSTILE[name](config, seed) if name else QUIET[preset])
    inputs = (
        run["measured"],
        np.append(0, run["force_n"][:-1]),
        run["elapsed_ticks"],
        run["offered_authority"],
    )
    decisions = [supervisor.tick(*each) for each in zip(*inputs, strict=True)]
    assert [decision.verdict.encode() for decision in decisions] == run["verdict"].tolist()
    # Another processor rounds a float32 network differently; all else is in float64.
    tolerance_n = 1e-6 if name else 1e-4
    assert [decision.force for decision in decisions] == pytest.approx(run["force_n"], abs=tolerance_n)
