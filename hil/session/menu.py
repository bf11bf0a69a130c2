"""What the lab's page may choose from. Files and code get here only from the command line."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from controller.config import Config, load_config, shipped
from controller.errors import InputError
from controller.specs import Spec
from controller.sweeps import variants
from hil.roads.generate import GENERATORS
from hil.roads.naming import parameters_of
from hil.session.arguments import Arguments, with_budget
from hil.session.operator import Operator
from hil.session.preflight import try_policy
from hil.views.live.messages import Choice

EXAMPLES = {
    "Skyhook": "skyhook.py:Skyhook",
    "PID on acceleration": "pid.py:Pid",
    "Sliding mode": "sliding_mode.py:SlidingMode",
    "Disturbance observer": "observer.py:Observer",
    "Preview of the road": "preview.py:Preview",
    "MPC": "mpc.py:Mpc",
}
ROADS = {
    "square": "Square wave",
    "step": "Step",
    "bump": "Bump",
    "pothole": "Pothole",
    "sine": "Sine",
    "sweep": "Sine sweep",
    "stepped-sine": "Stepped sine",
    "flat": "Flat",
    "paper": "The paper's random road",
}
# By the ending of an argument's name: how the page shows it, and the factor from SI units to that.
UNITS = {"per_s": ("/s", 1), "m": ("mm", 1000), "s": ("s", 1), "hz": ("Hz", 1), "mps": ("m/s", 1)}
LISTS = ("frequencies_hz",)  # the page has no field for these


class Item(NamedTuple):
    group: str
    title: str
    source: str  # as `--policy` or `--road` takes it


class Menu:
    def __init__(self, config: str | Path | Config, policies: Sequence[str], roads: Sequence[str]) -> None:
        self._source, self._config = config, load_config(config)
        self.controllers = _without_repeats([Item("Yours", each, each) for each in policies], self._shipped())
        own_roads = [*roads, *[self._config.road] * (self._config.road not in GENERATORS)]
        self.roads = _without_repeats([Item("Yours", each, each) for each in own_roads], _generators())

    def described(self) -> dict[str, Any]:
        """For the page."""
        roads = [
            {"group": group, "title": title, "fields": _fields(source), "seeded": _is_random(source)}
            | {
                "duration_s": self._config.duration_s
                if source in GENERATORS.keys() - {"stepped-sine"}
                else None
            }
            for group, title, source in self.roads
        ]
        controllers = [{"group": group, "title": title} for group, title, _ in self.controllers]
        return {"controllers": controllers, "roads": roads, "lqr": self._config.lqr.model_dump()}

    def first_choice(self, simulated: bool) -> Choice:
        """One's own, or else the config's. A rig starts with LQR alone."""
        usual = {"controller": (simulated and self._config.policy) or "lqr", "road": self._config.road}
        places = {
            key: 0 if items[0].group == "Yours" else [each.source for each in items].index(usual[key])
            for key, items in (("controller", self.controllers), ("road", self.roads))
        }
        return Choice.model_validate(places)

    def trial(self, choice: Choice) -> tuple[str | Path | Config, Arguments]:
        """The config and the arguments for `Session.run`."""
        if choice.controller >= len(self.controllers) or choice.road >= len(self.roads):
            raise InputError("that is not on this lab's menu")
        policy, road = self.controllers[choice.controller].source, self.roads[choice.road].source
        config = load_config(self._source, lqr=choice.lqr) if choice.lqr else self._source
        if choice.values:
            tried = try_policy(with_budget(config, choice.budget_n), policy, Operator()).policy
            Spec(policy, choice.values).require_among(tried.parameters if tried else ())
            policy = str(variants(policy, {name: [value] for name, value in choice.values.items()})[0].policy)
        Spec(road, choice.arguments).require_among([field["key"] for field in _fields(road)])
        return self._source if load_config(config) == self._config else config, Arguments(
            policy=policy,
            road=str(Spec(road, choice.arguments)),
            duration_s=choice.duration_s,
            seed=choice.seed,
            budget_n=choice.budget_n,
            gated=choice.gated,
        )

    def _shipped(self) -> list[Item]:
        usual, family = self._config.policy, "bench" if self._config.sensing.kind == "encoders" else "paper"
        learned = sorted(shipped("models", "").glob(f"{family}*.onnx"), key=lambda path: path.stem)
        return [
            Item("Plain", "Passive: the motor is off", "passive"),
            Item("Plain", "LQR", "lqr"),
            *(Item("Learned", f"Learned: {path.name}", path.name) for path in learned),
            *([Item("The config's", Path(usual).name, usual)] if usual else []),
            *(Item("Examples", title, f"examples/{name}") for title, name in EXAMPLES.items()),
        ]


def _generators() -> list[Item]:
    rough = [name for name in GENERATORS if name.startswith("iso-")]
    return [
        *(Item("Test roads", ROADS.get(name, name), name) for name in GENERATORS if name not in rough),
        *(Item("Rough roads, by ISO 8608", f"Rough road, class {name[-1].upper()}", name) for name in rough),
    ]


def _without_repeats(own: list[Item], others: list[Item]) -> list[Item]:
    items: dict[str, Item] = {}
    for item in (*own, *others):
        items.setdefault(item.source, item)
    return list(items.values())


def _is_random(road: str) -> bool:
    return road.startswith(("iso-", "paper"))


def _fields(road: str) -> list[dict[str, Any]]:
    fields = []
    for key, parameter in parameters_of(road).items() if road in GENERATORS else ():
        if key not in LISTS and (parts := re.fullmatch(rf"(.*?)_({'|'.join(UNITS)})", key)):
            (unit, factor), title = UNITS[parts[2]], parts[1].replace("_", " ").capitalize()
            fields.append(
                {"key": key, "title": title, "unit": unit, "factor": factor, "usual": parameter.default}
            )
    return fields
