"""What a road holds, how rough it is, and what the rig would make of it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from controller.config import Config
from hil.roads.files import read_profile
from hil.roads.generate import ISO_SPEED_MPS
from hil.roads.grade import Spectrum, iri_m_per_km, spectrum
from hil.roads.naming import generated, is_generated
from hil.roads.options import RoadOptions
from hil.roads.profile import Profile
from hil.roads.road import Road
from hil.station.fit import Coverage, coverage
from hil.station.prepare import condition, prepare_road, require_road_file
from hil.station.settings import Station
from hil.views.replay import recalled

PREVIEW_S = 600.0  # of a longer file, only so much is conditioned unless more is asked for


@dataclass(frozen=True)
class Survey:
    before: Profile
    after: Road
    length_m: float | None  # None for a road against time, with no speed given
    iri_m_per_km: float | None
    spectrum: Spectrum | None
    coverage: Coverage

    def facts(self) -> dict[str, Any]:
        return {
            "name": self.before.name,
            "length_m": self.length_m,
            **_statistics(self.before.height_m),
            "iri_m_per_km": self.iri_m_per_km,
            "iso_class": self.spectrum.road_class if self.spectrum else None,
            "gd_n0_m3": self.spectrum.gd_n0_m3 if self.spectrum else None,
            "conditioned": {
                "name": self.after.name,
                "duration_s": self.after.duration_s,
                **_statistics(self.after.height_m),
            },
            "coverage": self.coverage._asdict(),
            "notes": self.after.notes,
        }


def survey(
    source: str, config: Config, station: Station, options: RoadOptions, duration_s: float | None, seed: int
) -> Survey:
    named = recalled(source, config)
    if isinstance(named, Road) or is_generated(source):
        unread = replace(options, speed_mps=None)  # here the speed serves to grade the road
        after = prepare_road(named, config, station, duration_s=duration_s, seed=seed, options=unread)
        raw = generated(source, config, duration_s, seed) if is_generated(source) else after
        before = Profile(raw.name, np.arange(len(raw.height_m)) / raw.rate_hz, raw.height_m, "s")
    else:
        require_road_file(source)
        before = read_profile(Path(source), options)
        after = _previewed(before, config, station, options, duration_s)
    covered = coverage(after, config, station)
    m_per_unit = 1.0 if before.axis == "m" else options.speed_mps
    if m_per_unit is None:
        return Survey(before, after, None, None, None, covered)
    even_m, spacing_m = before.even_height_m(), before.step * m_per_unit
    grades = iri_m_per_km(even_m, spacing_m), spectrum(even_m, spacing_m)
    return Survey(before, after, before.span * m_per_unit, *grades, covered)


def _previewed(
    profile: Profile, config: Config, station: Station, options: RoadOptions, duration_s: float | None
) -> Road:
    per_s = 1.0
    if profile.axis == "m":
        per_s = options.speed_mps or ISO_SPEED_MPS
        options = replace(options, speed_mps=per_s)
    else:
        options = replace(options, speed_mps=None)
    if duration_s is None and profile.span / per_s > PREVIEW_S:
        duration_s = PREVIEW_S
    return condition(profile, config, station, options, duration_s)


def _statistics(height_m: np.ndarray) -> dict[str, Any]:
    extremes = {"min_m": float(height_m.min()), "max_m": float(height_m.max())}
    return {"samples": len(height_m), **extremes, "std_m": float(height_m.std())}
