"""What a run's folder holds before the first tick: enough to recover and recompute it."""

import hashlib
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import controller
from controller.errors import InputError
from controller.policies.onnx_file import read_model
from hil.loop import columns
from hil.runs import folder as files
from hil.station.settings import wiring_hash

if TYPE_CHECKING:
    from hil.session.preflight import Plan

DECIDING_PACKAGES = ("jounce", "numpy", "scipy", "numba", "onnxruntime", "daqp", "osqp")


@contextmanager
def own_folder(out: str | Path | None, label: str) -> Iterator[Path]:
    """A new folder that no other run can take. It is cleared again if no tick was ever recorded in it."""
    with files.owning_new(out, label) as folder:
        try:
            yield folder
        finally:
            journal = folder / files.JOURNAL
            if not ((folder / files.TABLE).exists() or (journal.exists() and journal.stat().st_size)):
                with suppress(OSError):
                    for name in files.BEFORE_FIRST_TICK:
                        (folder / name).unlink(missing_ok=True)


def describe(folder: Path, plan: "Plan", config_name: str) -> dict[str, Any]:
    """Copy in the policy, the sets and the road, then write run.json, which makes the folder a run."""
    driver, setup, road = plan.driver, plan.driver.setup, plan.road
    try:
        plan.supervisor.design.sets.save(folder / files.SETS)
        np.save(folder / files.ROAD, road.height_m)
        (folder / files.JOURNAL).touch()  # so a run without one has lost it
        info = {
            "format": files.FORMAT,
            "started": datetime.now().astimezone().isoformat(timespec="seconds"),
            "driver": plan.driver_name,
            "port": setup.port,
            "hardware": driver.hardware,
            "realtime": driver.hardware or setup.realtime,
            "seed": setup.seed,
            "config_name": config_name,
            "policy": _copy_policy(folder, plan),
            "road": {
                "name": road.name,
                "ticks": len(road.height_m),
                "notes": road.notes,
                "fade_s": road.fade_s,
                "jump_starts_s": road.jump_starts_s,
                "sha256": files.road_sha256(road.height_m),
            },
            "sets": {"key": plan.supervisor.design.sets.key, "sha256": files.sha256(folder / files.SETS)},
            "uncertified": plan.uncertified,
            "force_limit_n": plan.force_limit_n,
            "watchdog_s": setup.watchdog_s if driver.hardware or setup.realtime else None,
            "max_missed_ticks": plan.max_missed_ticks,
            "notes": list(plan.notes),
            "versions": versions(),
            "config": setup.config.model_dump(mode="json"),
            "station": setup.station.model_dump(mode="json"),
            "wiring": wiring_hash(setup.station),
            "journal": {
                "columns": columns.COLUMNS,
                "whole": columns.WHOLE,
                "labels": columns.LABELS,
                "unknown": () if hasattr(driver, "plants") else columns.TRUE,
            },
        }
        files.write_info(folder, info)
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}") from None
    return info


def versions() -> dict[str, str]:
    """Where all of these are the same, so is every bit of every decision."""
    machine = {"python": platform.python_version(), "system": platform.system(), "cpu": _cpu()}
    return {name: version(name) for name in DECIDING_PACKAGES} | {"controller": _code_hash()} | machine


def _code_hash() -> str:
    """Installs from different commits can share a version number."""
    sources = sorted(Path(controller.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:16]


def _cpu() -> str:
    from llvmlite.binding import get_host_cpu_name

    return f"{platform.machine()} {get_host_cpu_name()}"


def _copy_policy(folder: Path, plan: "Plan") -> dict[str, Any]:
    policy = plan.supervisor.policy
    if policy is None:
        kind = "passive" if plan.supervisor.passive else "none"
        return {"name": kind, "kind": kind, "file": None, "sha256": None, "output": None, "metadata": {}}
    kind = "python" if policy.path is None or policy.path.suffix.lower() == ".py" else "onnx"
    copy = None
    if policy.path:
        copy = folder / files.POLICY[kind]
        copy.write_bytes(read_model(policy.path) if kind == "onnx" else policy.path.read_bytes())
    return {
        "name": policy.name,
        "kind": kind,
        "file": copy and copy.name,
        "sha256": copy and files.sha256(copy),
        "output": plan.supervisor.policy_output,
        "metadata": dict(policy.metadata),
    }
