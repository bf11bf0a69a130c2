"""The keywords of `hil.run`, for the functions that pass them on."""

from pathlib import Path
from typing import Any, TypedDict

from controller.config import Config, load_config
from hil.drivers.base import Driver
from hil.roads import Road, RoadOptions
from hil.session.operator import Operator
from hil.station.settings import Station
from hil.views.live import Address


class TrialArguments(TypedDict, total=False):
    """Those that pre-flight settles into a Trial."""

    driver: str | type[Driver]
    port: str | None
    rig: str | None
    gated: bool
    station: str | Path | Station | None
    realtime: bool
    lift_uncertified_limits: bool
    policy: Any
    policy_output: str
    budget_n: float | None
    road: str | Path | Road | None
    road_options: RoadOptions | None
    duration_s: float | None
    seed: int


class Arguments(TrialArguments, total=False):
    out: str | Path | None
    yes: bool
    live: bool | Address
    report: bool
    operator: Operator | None


def require_known(arguments: Arguments) -> None:
    if unknown := [name for name in arguments if name not in Arguments.__optional_keys__]:
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}; a session takes those of hil.run")


def with_budget(config: str | Path | Config, budget_n: float | None) -> Config:
    return load_config(config) if budget_n is None else load_config(config, budget={"force_rms_n": budget_n})
