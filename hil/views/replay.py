"""A run as the source of a road."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from controller.config import Config
from hil.roads.naming import is_generated
from hil.roads.road import Road
from hil.runs import folder as files

EARLIER = "Earlier: "  # before what was done to a road for the run that stored it


def recalled(source: str | Path | Road, config: Config) -> str | Path | Road:
    """The road that a run stored, where `source` is a run or its record. Any other source is unchanged."""
    if not isinstance(source, str | os.PathLike) or is_generated(source):
        return source
    is_run = False
    with suppress(OSError):  # reading it as a file tells why
        folder = files.named_by(Path(source))
        is_experiment = bool(files.trials_in(folder))  # opening it tells more
        is_run = is_experiment or (folder / files.INFO).is_file()
    return _stored(folder, config) if is_run else source


def _stored(folder: Path, config: Config) -> Road:
    from hil.views.loading import load_run

    run = load_run(folder)
    same_draw = (run.config.envelope, run.config.rate_hz) == (config.envelope, config.rate_hz)
    road = run.road if same_draw else replace(run.road, jump_starts_s=None)
    notes = [f"The road command of {folder}, as stored."]
    if run.config.model_copy(update={"budget": config.budget}) != config:
        notes.append(f"That run had another config ({run.trial.config_name}); --config chooses this run's.")
    if run.trial.rig and run.config.simulation != config.simulation:
        notes.append(f"That run simulated the {run.trial.rig} rig; --rig chooses this run's.")
    notes += (EARLIER + note.removeprefix(EARLIER) for note in road.notes)
    return replace(road, notes=tuple(notes))
