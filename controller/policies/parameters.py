"""Changing a policy's parameters, and LQR's weights, between two ticks."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from controller.arrays import Floats
from controller.config import Lqr
from controller.design import Design
from controller.errors import InputError
from controller.lqr import is_stable, lqr_gain
from controller.policies.base import checked_values
from controller.settings import changed


class Change(NamedTuple):
    """Checked, and with nothing left to compute in the tick. It holds only what JSON can."""

    values: dict[str, float]  # of the policy's parameters
    lqr: dict[str, Any] | None = None  # the whole section, if it changes
    lqr_gain: list[float] | None = None


class Tuning:
    """Checks one change after another. LQR's build on those before."""

    def __init__(
        self, design: Design, name: str, ranges: Mapping[str, tuple[float, float]], passive: bool
    ) -> None:
        self._design, self._name, self._ranges, self._passive = design, name, ranges, passive
        self._lqr = design.config.lqr

    def checked(self, values: Mapping[str, Any], lqr: Mapping[str, Any] | None = None) -> Change:
        change = Change(checked_values(values, self._ranges, self._name))
        if lqr is None:
            return change
        if self._passive:
            raise InputError("the passive car has no LQR to change")
        if not self._design.knows_road:
            raise InputError("LQR can change only under `gate.road: known`; the envelope's sets depend on it")
        self._lqr, gain = retuned(self._design, self._lqr, lqr)
        return Change(change.values, self._lqr.model_dump(mode="json"), gain.tolist())


def retuned(design: Design, lqr: Lqr, changes: Mapping[str, Any]) -> tuple[Lqr, Floats]:
    """`lqr` with other weights or another gain, and its K."""
    if not isinstance(changes, Mapping):
        raise InputError(f'give the changes to LQR by name, as in {{"force_weight": 0.02}}, not {changes!r}')
    plain = {key: value.tolist() if hasattr(value, "tolist") else value for key, value in changes.items()}
    if lqr.gain and plain and "gain" not in plain:
        raise InputError("this LQR is a given gain, in place of weights; set gain to None to use them")
    lqr, model = changed(lqr, **plain), design.model.prompt
    gain = lqr_gain(model, lqr)
    if not is_stable(model, gain):
        raise InputError(f"the gain {gain.tolist()} does not stabilise the model; the force is -K x")
    return lqr, gain
