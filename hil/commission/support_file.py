"""The one file that a lab sends us about a check. It is plain JSON, so they can read what they send."""

import getpass
import json
import os
import platform
import re
import traceback
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import datetime
from importlib.metadata import PackageNotFoundError, version
from itertools import count
from pathlib import Path
from typing import Any

from controller.config import Config
from controller.errors import InputError
from controller.folders import user_folder
from hil.commission.finding import Finding, passed
from hil.commission.probe import LOG_COLUMNS
from hil.host import saving
from hil.runs.versions import versions
from hil.station.settings import Station

FORMAT = 1
DRIVER_PACKAGES = ("pyserial", "quanser_api")


@dataclass
class SupportFile:
    """Filled in as the check goes, so that it can be saved however that ends."""

    driver: str
    config: Config
    station: Station
    port: str | None = None
    device: str = ""
    findings: list[Finding] = field(default_factory=list)
    lateness_s: list[float] = field(default_factory=list)
    logs: list[list[list[float | None]]] = field(default_factory=list)  # as `Probe.logs`
    error: BaseException | None = None  # what cut the check short

    def save(self, out: Path | None = None) -> Path:
        """As `out`, or else in the working folder; where that cannot be done, in the user's own."""
        text = json.dumps(self._contents())

        def save_as(path: Path) -> Path:
            saving.create({path: lambda draft: draft.write_text(text, encoding="utf-8")})
            return path

        try:
            return save_as(out or _unused_name(Path()))
        except InputError:
            return save_as(_unused_name(user_folder("state")))

    def _contents(self) -> dict[str, Any]:
        texts = {
            "versions": _versions(),
            "driver": self.driver,
            "port": self.port,
            "device": self.device,
            "config": self.config.model_dump(mode="json"),
            "station": self.station.model_dump(mode="json"),
            "error": self.error and _described(self.error),
        }
        return {
            "format": FORMAT,
            "time": datetime.now().astimezone().isoformat(timespec="seconds"),
            "passed": passed(self.findings) and self.error is None,
            "findings": [asdict(each) | {"detail": _anonymous(each.detail)} for each in self.findings],
            **_anonymous(texts),
            "host": {"cores": os.cpu_count(), "lateness_s": self.lateness_s},
            "traces": [
                dict(zip(LOG_COLUMNS, zip(*log, strict=True), strict=True)) for log in self.logs if log
            ],
        }


def _unused_name(folder: Path) -> Path:
    stem = f"check-{datetime.now():%Y%m%d-%H%M%S}"
    paths = (folder / f"{stem}{f'-{number}' if number > 1 else ''}.json" for number in count(1))
    return next(path for path in paths if not os.path.lexists(path))


def _versions() -> dict[str, str]:
    found = versions() | {"platform": platform.platform()}
    for name in DRIVER_PACKAGES:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def _described(error: BaseException) -> dict[str, Any]:
    frames = traceback.extract_tb(error.__traceback__)
    where = [f"{Path(frame.filename).name}:{frame.lineno} {frame.name}" for frame in frames]
    return {"type": type(error).__name__, "message": str(error), "where": where}


def _anonymous(value: Any) -> Any:
    """With `~` for the home folder and `USER` for the user's name, in every text inside `value`."""
    if isinstance(value, dict):
        return {key: _anonymous(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_anonymous(item) for item in value]
    if not isinstance(value, str):
        return value
    names = []
    with suppress(RuntimeError):  # an account may have no home, and no name
        if (home := Path.home()).name:
            parts = map(re.escape, re.split(r"[\\/]", str(home)))
            value = re.sub(r"[\\/]+".join(parts), "~", value, flags=re.IGNORECASE)
            names.append(home.name)
    with suppress(KeyError, OSError, ImportError):
        names.append(getpass.getuser())
    for name in names:
        value = re.sub(rf"(?<![^\W\d_]){re.escape(name)}(?![^\W\d_])", "USER", value, flags=re.IGNORECASE)
    return value
