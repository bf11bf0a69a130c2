"""One ONNX file that adds an actor's force to an earlier policy's, and to explore, a shaking as well.

So an exploring run is like any other: it keeps its policy, and `jounce verify` can recompute it.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

from controller.arrays import Floats
from controller.config import Config
from controller.design import design_of
from controller.errors import InputError
from controller.model import STATES
from controller.policies.naming import TIME
from controller.policies.onnx import ADJUSTMENT, OnnxPolicy, policy_metadata
from hil.learning.export import TOLERANCE, Graph, write_checked
from hil.learning.model_based.task import START_N
from hil.learning.network import Actor

TONES, BAND_HZ = 48, (1.0, 100.0)
PROBE_TICKS = 50


class Shaking(NamedTuple):
    """A sum of equal sines, which stirs every frequency that matters and has no steps."""

    amplitude_n: float
    rad_per_s: Floats
    phases: Floats

    @classmethod
    def drawn(cls, rms_n: float, config: Config, random: np.random.Generator) -> "Shaking":
        low, high = np.log(np.minimum(BAND_HZ, config.rate_hz / 4))
        tones_hz = np.exp(random.uniform(low, high, TONES))
        return cls(rms_n * (2 / TONES) ** 0.5, 2 * np.pi * tones_hz, random.uniform(0, 2 * np.pi, TONES))


def _buildable(start: Path, config: Config) -> OnnxPolicy:
    """Its graph becomes part of ours, so it must be of our making, and be used just as it was made."""
    policy = OnnxPolicy(start, config, 1)
    altered = policy.metadata.keys() & {"history", "scale_n", "latency_s", "any_loop"}
    if altered or onnx.load_model_from_string(policy.stored()).producer_name != "jounce":
        raise InputError(
            "MBPO starts only from a policy as Jounce wrote it; adapt this one first, without --driver"
        )
    return policy


def export_on_top(
    actor: Actor,
    seen: Sequence[str],
    start: Path | None,
    path: Path,
    config: Config,
    made_by: str,
    shaking: Shaking | None = None,
) -> None:
    """`seen` is the actor's inputs. With a `start`, the last of them is START_N."""
    under, own = start and _buildable(start, config), [name for name in seen if name != START_N]
    inputs = tuple(dict.fromkeys([*(under.inputs if under else ()), *own, *[TIME] * bool(shaking)]))
    gives_total = bool(under and under.output == "total")

    def picking(names: Sequence[str]) -> Floats:
        return np.eye(len(inputs))[:, [inputs.index(name) for name in names]]

    graph, forces = Graph(), []
    memories: dict[str, tuple[str, int]] = {}
    to_seen, to_start_n = picking(own), np.eye(1, len(seen), len(seen) - 1)
    if under:
        less_lqr = gives_total * picking(STATES) @ design_of(config).lqr_gain
        to_seen = np.column_stack([to_seen, less_lqr])
        model = onnx.load_model_from_string(under.stored())
        force, memories = graph.embed(model, graph.node("MatMul", "input", picking(under.inputs)))
        forces.append(force)
    x = graph.node("MatMul", "input", to_seen)
    forces.append(graph.actor(actor, graph.node("Gemm", forces[0], to_start_n, x) if under else x))
    if shaking:
        angles = graph.node("Gemm", "input", picking([TIME]) * shaking.rad_per_s, shaking.phases)
        forces.append(
            graph.node("MatMul", graph.node("Sin", angles), np.full((TONES, 1), shaking.amplitude_n))
        )
    model = graph.model(
        {"input": len(inputs), **{name: width for name, (_, width) in memories.items()}},
        {
            "force_n" if gives_total else ADJUSTMENT: (graph.node("Sum", *forces), 1),
            **{result: (result, width) for result, width in memories.values()},
        },
    )

    def acts_as_their_sum(draft: Path) -> bool:
        file = OnnxPolicy(draft, config, 1)
        for values in (
            np.random.default_rng(0).normal(size=(PROBE_TICKS, 1, len(inputs))).cumsum(axis=0) * 1e-4
        ):
            under_n = under.propose(values @ picking(under.inputs)).item() if under else 0.0
            wanted_n = under_n + actor(values @ to_seen + under_n * to_start_n).item()
            if shaking:
                angles = values[0, inputs.index(TIME)] * shaking.rad_per_s + shaking.phases
                wanted_n += shaking.amplitude_n * np.sin(angles).sum()
            if not abs(file.propose(values).item() - wanted_n) <= TOLERANCE * np.ptp(actor.range_n):
                return False
        return True

    said = policy_metadata(config, inputs, made_by) | {"output": "total" if gives_total else "adjustment"}
    write_checked(model, said, path, acts_as_their_sum)
