"""Whether a config is certified for a rig, and what a run may do while it is not."""

from controller.config import Config, Measured, load_config
from controller.design import design_of, largest_envelope
from controller.errors import InputError
from hil.roads import Road
from hil.roads.naming import scaled
from hil.station.fit import coverage
from hil.station.settings import Station, wiring_hash

UNCERTIFIED_SHARE = 0.5  # of the force ceiling, the stroke and the gate's room for the road
DELAY_ROUNDING_TICKS = 0.01  # `identify` writes hundredths
LIFT = "--lift-uncertified-limits"


def why_uncertified(config: Config, station: Station) -> str | None:
    identified, sensing = config.identified, config.sensing
    if identified is None:
        return "the model has not been identified on this rig"
    if identified.wiring != wiring_hash(station):
        return "the model was identified elsewhere, or with other wiring"
    if identified.measured is None or identified.delay_s is None:
        return "the config does not record what was measured"
    if departures := _departures(config, identified.measured):
        return f"the config departs from what was measured, in {', '.join(departures)}"
    late_ticks = identified.delay_s * config.rate_hz - sensing.delay_ticks
    if abs(late_ticks) > sensing.delay_error_ticks + DELAY_ROUNDING_TICKS:
        return f"`sensing` does not allow for the measured delay of {identified.delay_s * 1e3:.3g} ms"
    return None


def _departures(config: Config, measured: Measured) -> list[str]:
    """The keys that give another rate, plant or calibration, a tighter bound, or a wider limit."""
    keys = ["rate_hz"] if config.rate_hz != measured.rate_hz else []
    keys += [f"plant.{key}" for key, value in measured.plant if getattr(config.plant, key) != value]
    for section in ("uncertainty", "sensing"):
        bounds = {key: value for key, value in getattr(measured, section) if key.endswith(("_n", "_m"))}
        ours = getattr(config, section)
        keys += [f"{section}.{key}" for key, bound in bounds.items() if getattr(ours, key) < bound]
    shift_ticks = abs(config.sensing.delay_ticks - measured.sensing.delay_ticks)
    if round(shift_ticks + measured.sensing.delay_error_ticks - config.sensing.delay_error_ticks, 9) > 0:
        keys.append("sensing.delay_ticks" if shift_ticks else "sensing.delay_error_ticks")
    for key, value in measured.calibration:
        ours = getattr(config.calibration, key)
        is_wider = (key == "scale_error" and ours > value) or (key == "shake_down" and ours is None)
        if ours != value and not is_wider:
            keys.append(f"calibration.{key}")
    if config.gate.tracking_error_m < (measured.tracking_error_m or 0):
        keys.append("gate.tracking_error_m")
    for key in ("travel_m", "force_n"):
        (low, high), (lowest, highest) = getattr(config.limits, key), getattr(measured, key)
        if low < lowest or high > highest:
            keys.append(f"limits.{key}")
    return keys


def derated(config: Config, station: Station) -> Config:
    """With an uncertified run's share of the force and of any envelope, so that the gate plans in them."""
    most_n, (low_n, high_n) = UNCERTIFIED_SHARE * station.ceilings.force_n, config.limits.force_n
    config = load_config(config, limits={"force_n": (max(low_n, -most_n), min(high_n, most_n))})
    if design_of(config).knows_road:
        return config
    halved = load_config(config, envelope={"jump_mps": UNCERTIFIED_SHARE * config.envelope.jump_mps})
    return largest_envelope(halved)


def lowered(road: Road, derated_config: Config, station: Station, pinned: bool) -> Road:
    """The road within an uncertified run's share of the stroke and the gate's room. A mild one stays."""
    lowest_m, highest_m = station.road_plate.usable_m
    stroke = max(road.height_m.min() / lowest_m, road.height_m.max() / highest_m) / UNCERTIFIED_SHARE
    room = UNCERTIFIED_SHARE if design_of(derated_config).knows_road else 1  # an envelope is halved already
    share = max(stroke, (coverage(road, derated_config, station).ratio or 0) / room)
    if share <= 1:
        return road
    if pinned:
        raise InputError(
            f"at this --scale, {road.name} is {share:.2f} times the most that an uncertified rig is given; "
            f"give less, run `jounce identify`, or add {LIFT}"
        )
    percent = max(int(97 / share), 1)
    return scaled(road, percent / 100, f"The road is lowered to {percent} % of its height.")
