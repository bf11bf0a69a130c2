"""An experiment's settings: the plant, its limits, the road envelope and the controller."""

import math
import os
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, model_validator

from controller.errors import InputError, did_you_mean
from controller.settings import Places, Section, changed, merge, read_yaml, validate, with_tuples
from controller.specs import PolicyName

PRESETS = ("bench", "paper")
MAX_EXTENDS = 8
MAX_DELAY_TICKS = 20
MAX_HORIZON_TICKS = 2000
MOST_JITTER_TICKS = 0.5  # with more, one write could overtake another
MOST_LAG_TICKS = 5
GAP_SPACING_S = 0.05  # from the start of one gap to that of the next, for the guarantee to hold
# Friction and model error last far longer than a tick, so they count as white noise well above their size.
PUSH_NOISE_N = 2.0
USUAL_GAP_S = 0.003  # below 1 kHz, the usual three missed ticks would leave the safety sets empty


def _above_zero(value: float) -> float:
    if value < 1e-9:
        raise ValueError("give a number above zero")
    return value


Positive = Annotated[float, Field(le=1e9), AfterValidator(_above_zero)]
NonNegative = Annotated[float, Field(ge=0, le=1e9)]
Number = Annotated[float, Field(ge=-1e9, le=1e9)]
Gain = Annotated[float, Field(ge=0.5, le=2)]  # of an encoder: metres read for each metre moved
Row = tuple[Number, Number, Number, Number]
Matrix = tuple[Row, Row, Row, Row]
Diagonal = tuple[NonNegative, NonNegative, NonNegative, NonNegative]


def _around_zero(bounds: tuple[float | None, float | None]) -> tuple[float | None, float | None]:
    low, high = bounds
    if bounds == (None, None) or (low is not None and low >= 0) or (high is not None and high <= 0):
        raise ValueError("give [lowest, highest] with zero strictly between them")
    return bounds


Bounds = Annotated[tuple[float, float], AfterValidator(_around_zero)]
OpenBounds = Annotated[tuple[float | None, float | None], AfterValidator(_around_zero)]


class Plant(Section):
    body_mass_kg: Positive
    wheel_mass_kg: Positive
    spring_n_per_m: Positive
    tyre_spring_n_per_m: Positive
    damper_ns_per_m: NonNegative
    tyre_damper_ns_per_m: NonNegative
    force_gain: Positive = 1.0  # newtons delivered per newton commanded


class Sensing(Section):
    kind: Literal["encoders", "exact"]
    delay_ticks: Annotated[float, Field(ge=0, le=MAX_DELAY_TICKS)]  # need not be whole
    delay_error_ticks: Annotated[float, Field(ge=0, le=1)] = 0.0  # how far the true delay may lie from that
    # The most that each encoder may be off by.
    travel_error_m: Positive = 1e-5
    road_error_m: Positive = 2.5e-6
    body_error_m: Positive = 5e-6

    @model_validator(mode="after")
    def _only_the_estimator_allows_for_delay(self) -> Self:
        if self.kind == "exact" and self.delay_ticks:
            raise ValueError("exact sensing has no delay; set `delay_ticks: 0`, or use `kind: encoders`")
        return self


class Drive(Section):
    """The road plate's drive, as in the station's `road_plate`."""

    accel_mps2_per_a: Positive
    drag_per_s: Positive
    friction_mps2: NonNegative


class ShakeDownSettings(Section):
    """A buzz that frees the plates before the encoders are zeroed, and the bounds that hold after it."""

    force_n: Positive
    off_balance_n: NonNegative
    wheel_force_n: NonNegative


class Calibration(Section):
    """Where a station was found to differ from its station file. Lengths are the road encoder's."""

    travel_gain: Gain = 1.0
    body_gain: Gain = 1.0
    scale_error: Annotated[float, Field(ge=0, le=1)] = 0.0  # true motion may be this share larger than read
    road_drive: Drive | None = None
    shake_down: ShakeDownSettings | None = None

    @property
    def encoder_gains(self) -> tuple[float, float, float]:
        """Of the travel, road and body encoders."""
        return self.travel_gain, 1.0, self.body_gain


def _diagonal_or_matrix(weights: Any) -> Any:
    """Judge it as the one that it looks like, so that a mistake gets one message."""
    weights = with_tuples(weights)
    nested = isinstance(weights, tuple) and any(isinstance(each, tuple) for each in weights)
    return TypeAdapter(Matrix if nested else Diagonal).validate_python(weights, strict=True)


class Lqr(Section):
    """What a policy adds to. A `gain` K, for the force -K x, takes the place of the weights."""

    state_weights: Annotated[Diagonal | Matrix, BeforeValidator(_diagonal_or_matrix)]  # Q
    force_weight: Positive
    gain: Row | None = None


class Limits(Section):
    """[lowest, highest] for each output; null leaves a side open."""

    travel_m: Bounds
    body_accel_mps2: OpenBounds
    tyre_m: OpenBounds
    force_n: Bounds


class Envelope(Section):
    """The road that the safety sets allow for, as its vertical velocity."""

    jump_mps: NonNegative
    jump_s: Annotated[float, Field(gt=0, le=10)]
    at_any_time: bool  # false: as in the paper, only a jump that starts now
    noise_std_mps: NonNegative = 0.0
    confidence: Annotated[float, Field(ge=0.5, lt=1)] = 1 - 1e-6  # β, for each row on each tick


class Uncertainty(Section):
    """Bounds on the forces that the model leaves out."""

    friction_n: NonNegative = 0.0
    body_force_n: NonNegative = 0.0
    wheel_force_n: NonNegative = 0.0
    off_balance_n: NonNegative = 0.0  # what friction may be holding when the encoders are zeroed


class GateSettings(Section):
    road: Literal["known", "envelope"] = "envelope"
    # On a known road:
    missed_ticks: Annotated[int, Field(ge=0, le=100)] = 3  # in a gap, of which 50 ms hold at most one
    jitter_ticks: Annotated[float, Field(ge=0, le=MOST_JITTER_TICKS)] = 0.0
    tracking_error_m: Positive = 4e-4
    slew_n_per_tick: Positive = 0.5
    push_noise_n: Annotated[float, Field(ge=0.2, le=100)] = PUSH_NOISE_N  # more makes the filter quicker
    # Under the envelope:
    later_moves_s: Annotated[tuple[Positive, ...], Field(min_length=1, max_length=40)]
    # Under both:
    solver: Literal["daqp", "osqp"] = "daqp"
    warm_pivots: Annotated[int, Field(ge=0, le=1000)] = 100
    max_iterations: Annotated[int, Field(ge=1, le=100_000)] | None = None  # by default, what suits the solver
    withdraw_on_model_error: bool = True


class Budget(Section):
    """Actuator effort: `force_rms_n` squared refills a store that holds `window_s` of it."""

    force_rms_n: Positive | None = None
    window_s: Positive = 5.0


class Simulation(Section):
    """The simulated rig, where it differs from the controller's model."""

    plant: Plant | None = None
    delay_ticks: Annotated[float, Field(ge=0, le=MAX_DELAY_TICKS)] | None = None  # need not be whole
    friction_n: NonNegative = 0.0
    end_stop_m: Positive | None = None
    accel_noise_std_mps2: NonNegative = 0.0
    accel_bias_mps2: float = 0.0
    # What wear adds:
    breakaway_share: NonNegative = 0.0  # friction at rest is this much above `friction_n`
    breakaway_mps: Positive = 0.005  # the sliding speed over which that fades
    guide_friction_n: NonNegative = 0.0  # between each plate and its guides
    cogging_n: NonNegative = 0.0
    cogging_period_m: Positive = 0.003
    hardening_per_m2: Number = 0.0  # the spring's force is k x (1 + hardening x²)
    amplifier_lag_ticks: Annotated[float, Field(ge=0, le=MOST_LAG_TICKS)] = (
        0.0  # a time constant, after the delay
    )
    jitter_ticks: Annotated[float, Field(ge=0, le=MOST_JITTER_TICKS)] = 0.0
    encoder_gains: tuple[Gain, Gain, Gain] = (1.0, 1.0, 1.0)  # travel, road and body
    road_drive: Drive | None = None  # by default, the station file's


class Measured(Section):
    """What an identification vouches for. A config that departs from it is no longer certified."""

    rate_hz: Positive
    plant: Plant
    sensing: Sensing
    uncertainty: Uncertainty
    travel_m: Bounds  # the limits that the bounds were stretched to
    force_n: Bounds
    calibration: Calibration = Calibration()
    tracking_error_m: Positive | None = None


class Identified(Section):
    """Which rig the plant and its uncertainty were measured on."""

    date: str
    wiring: str  # the station's wiring hash, or a word for where else the data came from
    wheel_fit_percent: float
    body_fit_percent: float
    delay_s: NonNegative | None = None  # as measured, before it was rounded to ticks
    measured: Measured | None = None


class Config(Section):
    format: Literal[1] = 1
    rate_hz: Annotated[float, Field(ge=20, le=20_000)]
    plant: Plant
    sensing: Sensing
    lqr: Lqr
    limits: Limits
    envelope: Envelope
    uncertainty: Uncertainty = Uncertainty()
    calibration: Calibration = Calibration()
    gate: GateSettings
    budget: Budget = Budget()
    simulation: Simulation = Simulation()
    identified: Identified | None = None
    policy: str | None = None
    road: str = "square"
    duration_s: Positive = 12.0

    @model_validator(mode="after")
    def _horizon_is_bounded(self) -> Self:
        if self.gate.road == "envelope" and sum(self.move_ticks) > MAX_HORIZON_TICKS:
            raise ValueError(
                f"gate.later_moves_s spans over {MAX_HORIZON_TICKS} ticks; about 0.2 s is enough"
            )
        return self

    @property
    def tick_s(self) -> float:
        return 1 / self.rate_hz

    @property
    def move_ticks(self) -> tuple[int, ...]:
        """How long each move of a plan is held. The first is this tick's action."""
        return (1, *map(self.ticks, self.gate.later_moves_s))

    @property
    def limits_as_read(self) -> Limits:
        """What the sensors' readings must keep to, so that the true motion keeps to `limits`."""
        stretch = 1 + self.calibration.scale_error
        motion = self.limits.model_dump(exclude={"force_n"})
        return changed(
            self.limits, **{name: [end and end / stretch for end in ends] for name, ends in motion.items()}
        )

    @property
    def shake_down(self) -> ShakeDownSettings | None:
        """Only the loop shakes a rig down, so the envelope, which serves any caller, does not count on it."""
        applies = self.gate.road == "known" and self.sensing.kind == "encoders"
        return self.calibration.shake_down if applies else None

    @property
    def uncertainty_in_runs(self) -> Uncertainty:
        shaken = self.shake_down.model_dump(exclude={"force_n"}) if self.shake_down else {}
        return changed(self.uncertainty, **shaken)

    @property
    def simulated_plant(self) -> Plant:
        return self.simulation.plant or self.plant

    @property
    def simulated_delay_ticks(self) -> float:
        delay_ticks = self.simulation.delay_ticks
        return self.sensing.delay_ticks if delay_ticks is None else delay_ticks

    def as_measured(self) -> dict[str, Any]:
        """The values for `identified.measured` that vouch for this very config."""
        limits = self.limits.model_dump(include={"travel_m", "force_n"}, mode="json")
        whole = self.model_dump(include=set(Measured.model_fields), mode="json")
        return whole | limits | {"tracking_error_m": self.gate.tracking_error_m}

    def ticks(self, duration_s: float) -> int:
        """The whole ticks that cover a duration."""
        return ticks_covering(duration_s, self.rate_hz)


def ticks_covering(duration_s: float, rate_hz: float) -> int:
    return math.ceil(duration_s * rate_hz * (1 - 1e-12))


def shipped(folder: Literal["configs", "models"], name: str) -> Path:
    """The path of a file that is installed with the package."""
    return Path(str(files(f"controller.{folder}") / name))


def load_config(source: str | Path | Config = "bench", **changes: Any) -> Config:
    """A preset by name, or a YAML file, with `changes` laid over it section by section."""
    if not isinstance(source, Config):
        values, places = _read(str(source), Path(), MAX_EXTENDS)
        match values:
            case {"plant": dict(model), "simulation": {"plant": dict(differences)}}:
                values["simulation"]["plant"] = model | differences
        match changes.get("rate_hz", values.get("rate_hz")), values.get("gate"):
            case int(rate_hz) | float(rate_hz), dict(gate) if 0 < rate_hz < 1000:
                gate.setdefault("missed_ticks", int(USUAL_GAP_S * rate_hz))
        source = validate(Config, values, places)
    return changed(source, **changes) if changes else source


def _read(name: str, folder: Path, extends_left: int) -> tuple[dict[str, Any], Places]:
    path = shipped("configs", f"{name.lower()}.yaml") if name.lower() in PRESETS else folder / name
    if not path.is_file():
        hint = did_you_mean(path, ".yaml")
        raise InputError(f"no config {name!r}: give a YAML file or one of {', '.join(PRESETS)}{hint}")
    values, places = read_yaml(path)
    for key in ("policy", "road"):  # a file named by a config lies beside that config
        named = PolicyName.of(value) if isinstance(value := values.get(key), str) else None
        if named and os.path.isfile(path.parent / named.file):  # noqa: PTH113 (never raises)
            values[key] = str(named._replace(file=str(path.parent.resolve() / named.file)))
    parent = values.pop("extends", None)
    if parent is None:
        return values, places
    if not extends_left:
        raise InputError(f"{places['extends',]}: `extends` runs in a circle, or over {MAX_EXTENDS} files")
    base, base_places = _read(str(parent), path.parent, extends_left - 1)
    return merge(base, values), base_places | places
