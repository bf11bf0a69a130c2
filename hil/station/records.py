"""What outlives a run: who owns a rig, whether it was left at home, and whether its wiring was checked."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from controller.errors import InputError
from controller.folders import user_folder
from hil.station.settings import Station, wiring_hash


@dataclass(frozen=True)
class OwnedRig:
    """A rig has no homing, so a file remembers when the road plate may be away from home."""

    address: str
    _away: Path

    @property
    def needs_homing(self) -> bool:
        """True after an unclean stop: the operator must confirm home before arming, even with `--yes`."""
        return self._away.exists()

    def confirm_home(self, confirm: Callable[[str], bool]) -> None:
        """After an unclean stop, go no further without the operator's word."""
        if self.needs_homing and not confirm(
            "The last stop was unclean, and zero is wherever the plates stand. "
            "Is the road plate at its home mark?"
        ):
            raise InputError(
                "not armed: after an unclean stop, move the road plate to its home mark "
                "and confirm at the prompt"
            )

    def mark_away(self) -> None:
        """Call before the amplifiers go on, so that even a power cut leaves the mark."""
        _write(self._away, address=self.address)

    def mark_home(self) -> None:
        """Call after a clean stop, or on the operator's word."""
        self._away.unlink(missing_ok=True)


@contextmanager
def claim_rig(address: str) -> Iterator[OwnedRig]:
    """Own the rig at `address`. The claim ends with the block or with this process, however it dies."""
    path = _folder("rigs") / _digest(address)
    try:
        claim = FileLock(path.with_suffix(".lock"), thread_local=False).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"the rig at {address} is in use by another Jounce process; stop that first"
        ) from None
    with claim:
        yield OwnedRig(address, path.with_suffix(".away"))


def require_checked(driver_name: str, station: Station, device: str | None = None) -> None:
    """Refuse wiring that `jounce check` has not passed. Give `device` as soon as the driver is open."""
    if not any(_folder("checks").glob(_check_name(driver_name, station, device))):
        on_device = f" on {device!r}" if device else ""
        raise InputError(
            f"this rig has not passed a check{on_device} with its present wiring and road plate settings; "
            f"run `jounce check --driver {driver_name}` with the same --port and --station first"
        )


def record_check(driver_name: str, station: Station, device: str, *, passed: bool) -> None:
    """A failure withdraws any earlier pass of that wiring on that device, whatever its road plate."""
    path = _folder("checks") / _check_name(driver_name, station, device)
    if passed:
        _write(path, driver=driver_name, device=device, wiring=station.wiring.model_dump())
    else:
        for earlier in path.parent.glob(f"{path.stem}.*"):
            earlier.unlink()


def _check_name(driver_name: str, station: Station, device: str | None) -> str:
    """The road plate counts too: a forgotten --station must not bring back the default stroke and drive."""
    on_device = "*" if device is None else _digest(device)
    road_plate = _digest(station.road_plate.model_dump_json())
    return f"{_digest(driver_name.lower())}-{wiring_hash(station)}-{on_device}.{road_plate}"


def _folder(name: str) -> Path:
    folder = user_folder("state") / name
    folder.mkdir(exist_ok=True)
    return folder


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def _write(path: Path, **facts: object) -> None:
    with path.open("w", encoding="utf-8") as file:
        json.dump({"format": 1, "time": datetime.now().astimezone().isoformat(), **facts}, file)
        file.flush()
        os.fsync(file.fileno())
