"""What built a run's decisions."""

import hashlib
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

import controller

# Raise it with any change that gives other decisions from the same record. `verify` then checks the runs
# of earlier ones against their own sets, and does not recompute them.
DECISIONS = 3
DECIDING_PACKAGES = ("jounce", "numpy", "scipy", "numba", "onnxruntime", "daqp", "osqp")


@cache
def versions() -> dict[str, str]:
    """Where all of these are the same, so is every bit of every decision."""
    machine = {"python": platform.python_version(), "system": platform.system(), "cpu": _cpu()}
    own = {"controller": _code_hash(), "decisions": str(DECISIONS)}
    return {name: version(name) for name in DECIDING_PACKAGES} | own | machine


def _code_hash() -> str:
    """Installs from different commits can share a version number."""
    sources = sorted(Path(controller.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:16]


def _cpu() -> str:
    from llvmlite.binding import get_host_cpu_name

    return f"{platform.machine()} {get_host_cpu_name()}"
