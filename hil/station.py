"""One physical station: its wiring, its stroke and the ceilings that no experiment may raise."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from controller.config import NonNegative, Positive, shipped
from controller.settings import Section, merge, read_yaml, validate

Channel = Annotated[int, Field(ge=0, le=63)]


class Encoder(Section):
    channel: Channel
    m_per_count: float


class Accelerometer(Section):
    channel: Channel
    mps2_per_v: float


class SuspensionMotor(Section):
    channel: Channel
    n_per_v: float


class RoadMotor(Section):
    channel: Channel
    a_per_v: float


class Wiring(Section):
    travel: Encoder
    road: Encoder
    body: Encoder
    accelerometer: Accelerometer
    suspension_motor: SuspensionMotor
    road_motor: RoadMotor


class RoadPlate(Section):
    """The position servo that we close, and the plate that it drives."""

    stiffness_a_per_m: Positive
    damping_as_per_m: NonNegative
    accel_mps2_per_a: Positive
    drag_per_s: NonNegative
    friction_mps2: NonNegative
    stroke_above_home_m: Positive
    stroke_below_home_m: Positive
    stopping_reserve_m: Positive  # kept free at each end of the stroke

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
    road_plate: RoadPlate
    ceilings: Ceilings


def load_station(source: str | Path | Station | None = None) -> Station:
    """The vendor's station, with whatever the lab's own file changes."""
    if isinstance(source, Station):
        return source
    values, places = read_yaml(shipped("configs", "station.yaml"))
    if source is not None:
        changes, changed_places = read_yaml(Path(source))
        values, places = merge(values, changes), places | changed_places
    return validate(Station, values, places)
