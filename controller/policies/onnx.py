"""A policy in one ONNX file, and what its metadata says."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from numpy.typing import NDArray

from controller.arrays import Floats, Selection
from controller.config import Config
from controller.errors import InputError
from controller.model import STATES
from controller.policies.base import Policy, checked_number, checked_output
from controller.policies.naming import MOST_INPUTS, listed, with_history
from controller.policies.onnx_file import read_model, with_metadata
from controller.policies.onnx_graph import Graph, open_session
from controller.policies.schedule import period_ticks
from controller.specs import Spec

FORMAT = 1
ADJUSTMENT = "adjustment_n"  # a graph whose output has this name says that it adds to LQR
SAME_PLANT = 0.02  # relative
SETTINGS = ("inputs", "history", "output", "scale_n", "rate_hz", "latency_s")


def policy_metadata(config: Config, inputs: tuple[str, ...], made_by: str) -> dict[str, str]:
    """What an exported file says about itself."""
    return {
        "format": str(FORMAT),
        "inputs": ",".join(inputs),
        "rate_hz": repr(config.rate_hz),
        "plant": config.plant.model_dump_json(),
        "made_by": made_by,
    }


class OnnxPolicy(Policy):
    """`settings` take the place of the file's metadata of those names."""

    kind = "onnx"

    def __init__(
        self, path: Path, config: Config, episodes: int, settings: Mapping[str, Any] = MappingProxyType({})
    ) -> None:
        Spec(path.name, settings).require_among(SETTINGS)
        self.name, self.path, self._file = str(Spec(path.name, settings)), path, read_model(path)
        session = open_session(self._file, str(path))
        self._changes = {key: _as_text(key, value) for key, value in settings.items()}
        self.metadata = {**session.get_modelmeta().custom_metadata_map, **self._changes}
        if "rate_hz" in settings:
            self.metadata["any_loop"] = self._changes["any_loop"] = "1"
        self._read_metadata(config)
        self._graph = Graph(session, len(self.inputs), episodes, path.name)
        if "output" in self.metadata:
            self.output = checked_output(self.metadata["output"])
        elif session.get_outputs()[0].name == ADJUSTMENT:
            self.output = "adjustment"
        if not self.metadata.keys() & SETTINGS:
            self.notes += (
                f"{self.name} has no metadata, so it is given the state and its output is read as newtons. "
                f'If that runs from -1 to 1, scale it, as in --policy "{self.name}(scale_n=10)".',
            )

    def propose(self, inputs: Floats) -> NDArray[Any]:
        action = self._graph(inputs)
        return action if self._scale_n == 1 else self._scale_n * action.astype(float)

    def reset(self, episodes: Selection) -> None:
        self._graph.reset(episodes)

    def stored(self) -> bytes:
        return with_metadata(self._file, self._changes)

    def _read_metadata(self, config: Config) -> None:
        said = self.metadata
        try:
            version, frames = int(said.get("format", FORMAT)), int(said.get("history", 1))
            rate_hz, scale_n = float(said.get("rate_hz", config.rate_hz)), float(said.get("scale_n", 1))
            self.latency_s = float(said.get("latency_s", 0))
            trained_on = {key: float(value) for key, value in json.loads(said.get("plant", "{}")).items()}
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"{self.name} has unreadable metadata: {error}") from None
        if version > FORMAT:
            raise InputError(f"{self.path} has format {version}, from a later Jounce; upgrade to run it")
        step_s = period_ticks(rate_hz, config.rate_hz, self.name) * config.tick_s
        # What was trained in one loop has learned that loop's LQR, delay and limits too.
        if trained_on and not math.isclose(rate_hz, config.rate_hz) and "any_loop" not in said:
            raise InputError(
                f"{self.name} was made for {rate_hz:g} Hz and this config runs at {config.rate_hz:g} Hz; "
                "train one for it with `jounce train`, or use `--policy none`. To hold its force between "
                f'calls all the same, give "{self.path and self.path.name}(rate_hz={rate_hz:g})"'
            )
        checked_number(frames, f"history of {self.name}", 1, MOST_INPUTS)
        self.rate_hz, self._scale_n = rate_hz, checked_number(scale_n, f"scale_n of {self.name}")
        self.inputs = with_history(listed(said.get("inputs", STATES), "inputs"), frames, step_s, self.name)
        differences = [
            f"{key} {trained_on[key]:g}, here {value:g}"
            for key, value in config.plant
            if key in trained_on and not math.isclose(trained_on[key], value, rel_tol=SAME_PLANT)
        ]
        if differences:
            self.notes = (
                f"{self.name} was trained for another plant ({'; '.join(differences)}). "
                "The gate still holds; `jounce train` adapts it.",
            )


def _as_text(key: str, value: Any) -> str:
    return ",".join(listed(value, key)) if key == "inputs" else str(value)
