"""A linear system as a policy: from python-control, from SciPy, or as A, B, C and D in a MAT file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
from scipy.linalg import block_diag, expm

from controller.arrays import Floats, Selection
from controller.errors import InputError
from controller.model import STATES
from controller.policies.base import Policy, PolicyOutput, checked_number, checked_output
from controller.policies.naming import listed
from controller.policies.schedule import period_ticks
from controller.specs import Spec

SETTINGS = ("inputs", "output", "rate_hz", "latency_s")
MOST_STATES = 1000
EACH_CALL = -1.0  # as MATLAB's Ts: discrete, with no period of its own
MAT_TITLE = b"MATLAB 5.0 MAT-file, written by Jounce".ljust(116)  # SciPy's has the time, so no two match


class Matrices(NamedTuple):
    a: Any
    b: Any
    c: Any
    d: Any
    period_s: float = 0.0  # 0 if it is continuous


@dataclass(frozen=True)
class Linear:
    """A python-control or SciPy system, or a tuple (A, B, C, D), with the attributes of a policy."""

    system: Any
    inputs: Sequence[str] | str | None = None
    output: str | None = None
    rate_hz: float | None = None
    latency_s: float = 0.0


def is_system(thing: Any) -> bool:
    """Told by where its class is from, since python-control need not be installed."""
    homes = [f"{kind.__module__}." for kind in type(thing).__mro__]
    return isinstance(thing, Linear) or any(home.startswith(("control.", "scipy.signal.")) for home in homes)


class LinearPolicy(Policy):
    """x' = A x + B u, force = C x + D u, from x = 0.

    A continuous system is solved exactly for inputs that run straight from one call's to the next's. Unlike a
    zero-order hold, that adds no lag of half a period.
    """

    kind = "linear"

    def __init__(self, linear: Any, loop_hz: float, episodes: int, name: str, path: Path | None) -> None:
        linear = linear if isinstance(linear, Linear) else Linear(linear)
        self.name, self.path, self.latency_s = name, path, linear.latency_s
        self._matrices = a, b, c, d, period_s = _checked(linear.system, name)
        self.inputs, self.output = _inputs(linear, d.size, name), _output(linear)
        self.rate_hz = 1 / period_s if period_s > 0 and linear.rate_hz is None else linear.rate_hz
        step_s = period_ticks(self.rate_hz, loop_hz, name) / loop_hz
        if period_s > 0 and not np.isclose(period_s, step_s, rtol=1e-5, atol=0):
            raise InputError(f"{name} is discrete at {1 / period_s:g} Hz, so give it no other rate_hz")
        a, b, b_next = (a, b, 0 * b) if period_s else _first_order_hold(a, b, step_s)
        # With z = x - b_next u for the state, one product gives the force and the next z.
        self._step = np.block([[c, d + c @ b_next], [a, b + a @ b_next]]).T
        self._b_next, self._z_and_u = b_next, np.zeros((episodes, len(self._step)))
        self._z, self._u = np.hsplit(self._z_and_u, [len(a)])
        self._starting = np.arange(episodes)

    def propose(self, inputs: Floats) -> Floats:
        self._u[:] = inputs
        if len(self._starting):
            self._z[self._starting] = -inputs[self._starting] @ self._b_next.T
            self._starting = self._starting[:0]
        after = self._z_and_u.dot(self._step)
        self._z[:] = after[:, 1:]
        return after[:, 0]

    def reset(self, episodes: Selection) -> None:
        self._starting = np.union1d(self._starting, np.arange(len(self._z))[episodes])

    def stored(self) -> bytes:
        from scipy.io import savemat

        said = {key: getattr(self, key) for key in SETTINGS} | {"inputs": ",".join(self.inputs)}
        variables = dict(zip(("A", "B", "C", "D", "Ts"), self._matrices, strict=True))
        savemat(file := BytesIO(), variables | {key: value for key, value in said.items() if value})
        return MAT_TITLE + file.getvalue()[len(MAT_TITLE) :]


def read_system(path: Path) -> Linear:
    """The variables A, B, C and D, and any of Ts and SETTINGS, in either case."""
    from scipy.io import loadmat

    try:
        found = {key.lower(): value for key, value in loadmat(path, squeeze_me=True).items()}
    except NotImplementedError:
        raise InputError(f"{path} is in MATLAB's format 7.3; save it with '-v7'") from None
    except Exception as error:
        raise InputError(f"cannot read {path} as a MAT file: {error}") from None
    if missing := [key.upper() for key in "abcd" if key not in found]:
        raise InputError(
            f"{path} has no {missing[0]}. In MATLAB: [A, B, C, D, Ts] = ssdata(K); save k.mat A B C D Ts"
        )
    period_s = checked_number(found.get("ts", 0.0), f"Ts in {path}", EACH_CALL)
    matrices = Matrices(found["a"], found["b"], found["c"], found["d"], period_s)
    return Linear(matrices, **{key: found[key] for key in SETTINGS if key in found})


def with_settings(system: Any, name: str, settings: Mapping[str, Any]) -> Linear:
    Spec(name, settings).require_among(SETTINGS)
    return replace(system if isinstance(system, Linear) else Linear(system), **settings)


def _first_order_hold(a: Floats, b: Floats, step_s: float) -> tuple[Floats, Floats, Floats]:
    """The three matrices of x[k+1] = a x[k] + b u[k] + b_next u[k+1]."""
    states, inputs = b.shape
    rates = np.eye(states + 2 * inputs, k=inputs)  # of x, u, and u's rise over a step
    rates[:states] = np.hstack([a, b, 0 * b]) * step_s
    a, from_level, from_rise = np.hsplit(expm(rates)[:states], [states, states + inputs])
    return a, from_level - from_rise, from_rise


def _checked(system: Any, name: str) -> Matrices:
    try:
        *given, period_s = _matrices_of(system)
        if any(map(np.iscomplexobj, given)):
            raise ValueError("it has complex numbers")
        a, b, c, d = (np.asarray(each, dtype=float) for each in given)
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{name} is no proper linear system: {error}") from None
    states = round(a.size**0.5)
    inputs = b.size // states if states else d.size
    d = np.zeros(inputs) if d.size == 1 and not d.any() else d  # as MATLAB reads D = 0
    is_turned = b.ndim == 2 and states and len(b) != states
    if is_turned or (a.size, b.size, c.size, d.size) != (states**2, states * inputs, states, inputs):
        shapes = ", ".join(str([*each.shape]) for each in (a, b, c, d))
        raise InputError(f"{name} must have one output: A [n, n], B [n, m], C [1, n], D [1, m], not {shapes}")
    if states > MOST_STATES or not all(np.isfinite(each).all() for each in (a, b, c, d)):
        raise InputError(f"{name} must have finite matrices, and at most {MOST_STATES} states")
    a, b = a.reshape(states, states), b.reshape(states, inputs)
    return Matrices(a, b, c.reshape(1, states), d.reshape(1, inputs), period_s)


def _matrices_of(system: Any) -> Matrices:
    if isinstance(system, tuple | list):
        return Matrices(*system)
    period_s = EACH_CALL if system.dt is True else float(system.dt or 0)
    if type(system).__module__.startswith("scipy"):
        system = system.to_ss()
    if hasattr(system, "A"):
        return Matrices(system.A, system.B, system.C, system.D, period_s)
    # python-control needs Slycot to convert a transfer function of several inputs.
    from scipy.signal import tf2ss

    if system.noutputs != 1:
        raise ValueError(f"it has {system.noutputs} outputs, and a force is one")
    a, b, c, d = zip(*map(tf2ss, system.num[0], system.den[0]), strict=True)
    return Matrices(block_diag(*a), block_diag(*b), np.hstack(c), np.hstack(d), period_s)


def _inputs(linear: Linear, count: int, name: str) -> tuple[str, ...]:
    labels = [label for label in getattr(linear.system, "input_labels", ()) if not label.startswith("u[")]
    inputs = listed((labels or STATES) if linear.inputs is None else linear.inputs, f"inputs of {name}")
    if len(inputs) != count:
        raise InputError(
            f"{name} takes {count} input{'s' * (count != 1)}, and {len(inputs)} are named; name them as in "
            "Linear(system, inputs=['body_accel_mps2']), or after the file as (inputs='body_accel_mps2')"
        )
    return inputs


def _output(linear: Linear) -> PolicyOutput | None:
    labels = [each for each in getattr(linear.system, "output_labels", ()) if each in get_args(PolicyOutput)]
    output = next(iter(labels), None) if linear.output is None else linear.output
    return None if output is None else checked_output(str(output))
