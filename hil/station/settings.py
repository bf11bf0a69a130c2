"""One physical station: its wiring, its stroke and the ceilings that no experiment may raise."""

import hashlib
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from controller.config import Calibration, Config, Drive, NonNegative, Positive, shipped
from controller.errors import InputError
from controller.settings import Places, Section, changed, merge, read_yaml, validate

ENCODERS = ("travel", "road", "body")
MOTORS = ("suspension_motor", "road_motor")
ROLES = (*ENCODERS, "accelerometer", *MOTORS)
SCALE_KEYS = dict(zip(ROLES, (*["m_per_count"] * 3, "mps2_per_v", "n_per_v", "a_per_v"), strict=True))
FULL_SCALE_V = 10.0
RULER_TOLERANCE = 0.025  # how far from a ruler `check` lets the road encoder be; `identify` covers that


def _usable_scale(scale: float) -> float:
    if not 1e-9 <= abs(scale) <= 1e9:
        raise ValueError("a scale has a size from 1e-9 to 1e9, and either sign")
    return scale


Channel = Annotated[int, Field(ge=0, le=63)]
Scale = Annotated[float, AfterValidator(_usable_scale)]


class Encoder(Section):
    channel: Channel
    m_per_count: Scale


class Accelerometer(Section):
    channel: Channel
    mps2_per_v: Scale


class SuspensionMotor(Section):
    channel: Channel
    n_per_v: Scale


class RoadMotor(Section):
    channel: Channel
    a_per_v: Scale


class Enables(Section):
    channels: Annotated[tuple[Channel, ...], Field(min_length=1)]
    running: tuple[Literal[0, 1], ...]

    @model_validator(mode="after")
    def _one_level_each(self) -> Self:
        if not len(self.running) == len(self.channels) == len(set(self.channels)):
            raise ValueError("list each channel once, and give `running` one level for each")
        return self

    @property
    def stopped(self) -> tuple[int, ...]:
        return tuple(1 - level for level in self.running)


class Wiring(Section):
    travel: Encoder
    road: Encoder
    body: Encoder
    accelerometer: Accelerometer
    suspension_motor: SuspensionMotor
    road_motor: RoadMotor
    enables: Enables

    @model_validator(mode="after")
    def _no_channel_is_shared(self) -> Self:
        for roles in (ENCODERS, MOTORS):
            if len({getattr(self, role).channel for role in roles}) < len(roles):
                raise ValueError(f"give each of {', '.join(roles)} a channel of its own")
        return self

    def scale(self, role: str) -> float:
        return float(getattr(getattr(self, role), SCALE_KEYS[role]))


class Board(Section):
    type: str
    identifier: str | int
    options: str
    spare_outputs: tuple[Channel, ...]


class SerialLink(Section):
    port: str | None
    baud: Annotated[int, Field(ge=1, le=1_000_000_000)]


class RoadPlate(Section):
    """The position servo that we close, and the plate that it drives."""

    stiffness_a_per_m: Positive
    damping_as_per_m: NonNegative
    accel_mps2_per_a: Positive
    drag_per_s: Positive
    friction_mps2: NonNegative
    stroke_above_home_m: Positive
    stroke_below_home_m: Positive
    stopping_reserve_m: Positive  # kept free at each end of the stroke

    @model_validator(mode="after")
    def _home_is_usable(self) -> Self:
        if self.stopping_reserve_m > min(self.stroke_above_home_m, self.stroke_below_home_m):
            raise ValueError("stopping_reserve_m must fit in the stroke on both sides of home")
        return self

    @property
    def usable_m(self) -> tuple[float, float]:
        """The lowest and highest height that a road may command."""
        reserve_m = self.stopping_reserve_m
        return reserve_m - self.stroke_below_home_m, self.stroke_above_home_m - reserve_m


class Ceilings(Section):
    force_n: Positive
    travel_m: Positive
    road_current_a: Positive
    road_speed_mps: Positive
    road_accel_mps2: Positive


class Station(Section):
    format: Literal[1] = 1
    wiring: Wiring
    board: Board
    serial: SerialLink
    road_plate: RoadPlate
    ceilings: Ceilings

    @property
    def ceilings_v(self) -> tuple[float, float]:
        """The most that the suspension motor and the road motor may be given."""
        return (
            min(self.ceilings.force_n / abs(self.wiring.suspension_motor.n_per_v), FULL_SCALE_V),
            min(self.ceilings.road_current_a / abs(self.wiring.road_motor.a_per_v), FULL_SCALE_V),
        )


def load_station(source: str | Path | Station | None = None) -> Station:
    """The vendor's station, with whatever the lab's own file changes."""
    return source if isinstance(source, Station) else read_station(source)[0]


def read_station(path: str | Path | None) -> tuple[Station, Places]:
    """The station, and the line that each setting came from."""
    values, places = read_yaml(shipped("configs", "station.yaml"))
    if path is not None:
        changes, changed_places = read_yaml(Path(path))
        values, places = merge(values, changes), places | changed_places
    return validate(Station, values, places), places


def with_drive(station: Station, drive: Drive | None) -> Station:
    """The station, with a road drive that was measured or is simulated in place of its file's."""
    return changed(station, road_plate=drive.model_dump()) if drive else station


def metres_per_count(station: Station, calibration: Calibration) -> dict[str, float]:
    """For each of ENCODERS, with its measured gain taken out."""
    gains = zip(ENCODERS, calibration.encoder_gains, strict=True)
    return {role: station.wiring.scale(role) / gain for role, gain in gains}


def wiring_hash(station: Station) -> str:
    """Changes whenever a channel, a sign or a scale does."""
    return hashlib.sha256(station.wiring.model_dump_json().encode()).hexdigest()[:16]


def require_within_ceilings(config: Config, station: Station) -> None:
    """An experiment may tighten the station's ceilings, never raise them."""
    for key in ("force_n", "travel_m"):
        limits, ceiling = getattr(config.limits, key), getattr(station.ceilings, key)
        if max(map(abs, limits)) > ceiling:
            raise InputError(
                f"limits.{key} is {list(limits)}, beyond the station's ceilings.{key} of {ceiling:g}; "
                "tighten the limit"
            )
    for role, key in zip(MOTORS, ("force_n", "road_current_a"), strict=True):
        most = FULL_SCALE_V * abs(station.wiring.scale(role))
        if getattr(station.ceilings, key) > most:
            raise InputError(
                f"at wiring.{role}.{SCALE_KEYS[role]}, {FULL_SCALE_V:g} V gives only {most:g}; "
                f"lower the station's ceilings.{key} to that"
            )
