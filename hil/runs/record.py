"""run.json, typed: the trial, and once the run is finished, how it went."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from controller.errors import InputError
from hil.host.saving import replacing
from hil.loop.trial import Trial
from hil.runs.folder import FORMAT, INFO
from hil.runs.outcome import Outcome

_BESIDE_THE_TRIAL = ("format", "late_ticks", "baselines_sha256", "summary")


@dataclass(frozen=True)
class Record:
    trial: Trial
    format: int = FORMAT
    late_ticks: int = 0  # on which the force reached the motor late; only the driver knows
    baselines_sha256: str | None = None
    summary: Outcome | None = None
    # The rest are not stored.
    older_controller: bool = False  # today's would not make the same decisions
    # What a reader is told of the LQR baseline.
    lqr_title: str = "LQR alone"
    lqr_caveats: tuple[str, ...] = ()

    @classmethod
    def from_json(cls, info: dict[str, Any], folder: Path) -> Self:
        fields = {key: value for key, value in info.items() if key in _BESIDE_THE_TRIAL}
        fields["trial"] = {key: value for key, value in info.items() if key not in _BESIDE_THE_TRIAL}
        try:
            return _RECORD.validate_python(fields, strict=False)  # type: ignore[return-value]
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(map(str, problem["loc"])).removeprefix("trial.")
            why = problem["msg"].removeprefix("Value error, ")
            why = f"it has no `{key}`" if problem["type"] == "missing" else f"`{key}`: {why}"
            raise InputError(f"{folder / INFO} is damaged: {why}") from None

    def to_json(self) -> str:
        fields = _RECORD.dump_python(self)
        beside = {key: fields[key] for key in _BESIDE_THE_TRIAL if fields[key] is not None}
        return json.dumps({"format": self.format, **fields["trial"], **beside}, indent=2, allow_nan=False)

    def save(self, folder: Path) -> None:
        with replacing(folder / INFO) as path:
            path.write_text(self.to_json() + "\n", encoding="utf-8")


_RECORD = TypeAdapter(Record)
