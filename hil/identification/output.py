"""The files that an identification leaves: its figures, its plot and its config."""

import json
import os
import re
from contextlib import suppress
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
import yaml
from matplotlib.figure import Figure

from controller.config import PRESETS
from hil.host.saving import create
from hil.identification.fit import Fit, held_out
from hil.identification.log import PLATES
from hil.identification.result import Identification

SUMMARY, PLOT, CONFIG = "identified.json", "identified.png", "identified.yaml"
CLOSE_UP_S = 1.5


class _Dumper(yaml.SafeDumper):
    """Quotes text that YAML 1.2 takes for a number, such as the wiring hash 4021e77315086294."""


_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+.\de]+$", re.I), None)


def save(result: Identification, folder: Path, extends: str | Path) -> dict[str, Path | None]:
    """Write into `folder`, overwriting nothing. `extends` names the config that `result` started from."""
    contents = {SUMMARY: json.dumps(result.summary(), indent=2).encode()}
    if result.changes:
        values = {"format": 1, "extends": _seen_from(folder, extends), **result.changes}
        heading = f"# Measured by `jounce identify`; {SUMMARY} has the intervals.\n"
        contents[CONFIG] = (
            heading + yaml.dump(values, None, _Dumper, sort_keys=False, allow_unicode=True)
        ).encode()
    image = BytesIO()  # drawn first, so that a kill meanwhile leaves the folder free
    _figure(result.fit).savefig(image, format="png", dpi=120)
    contents[PLOT] = image.getvalue()
    create({folder / name: partial(Path.write_bytes, data=data) for name, data in contents.items()})
    return {"config": folder / CONFIG if result.changes else None, "plot": folder / PLOT}


def _seen_from(folder: Path, config: str | Path) -> str:
    """Relative, so that a lab's folder can move as a whole."""
    if str(config).lower() in PRESETS:
        return str(config).lower()
    path = Path(config).resolve()
    with suppress(ValueError):  # on Windows, no relative path leads to another drive
        path = Path(os.path.relpath(path, folder.resolve()))
    return path.as_posix()


def _figure(fit: Fit) -> Figure:
    """For each plate: all the logs end to end, and a close-up of the liveliest held-out stretch."""
    time_s = np.cumsum(np.concatenate([np.full(len(log.road_m), log.tick_s) for log in fit.logs]))
    unseen = np.concatenate([held_out(log) for log in fit.logs])
    measured_mm = 1000 * np.concatenate([log.plates_m for log in fit.logs])
    predicted_mm = 1000 * np.concatenate(fit.predicted_m)
    stretches = np.flatnonzero(np.diff(unseen, prepend=False, append=False)).reshape(-1, 2)
    first, last = max(stretches, key=lambda ends: measured_mm[slice(*ends)].std())
    close_up = slice(first, min(last, np.searchsorted(time_s, time_s[first] + CLOSE_UP_S)))

    figure = Figure(figsize=(12, 6), layout="constrained")
    rows = figure.subplots(len(PLATES), 2, sharex="col", sharey="row", width_ratios=(2, 1))
    for (whole, close), plate, measured, predicted in zip(
        rows, PLATES, measured_mm.T, predicted_mm.T, strict=True
    ):
        for axes, shown in (whole, slice(None)), (close, close_up):
            axes.plot(time_s[shown], measured[shown], color="0.65", linewidth=2, label="logged")
            axes.plot(time_s[shown], predicted[shown], color="C0", linewidth=0.7, label="predicted")
            axes.plot(time_s[shown], (measured - predicted)[shown], color="C3", linewidth=0.7, label="error")
            axes.margins(x=0)
        for start, end in stretches:
            shade = whole.axvspan(time_s[start], time_s[end - 1], color="C1", alpha=0.12, linewidth=0)
        shade.set_label("held out of the fit")
        whole.set_ylabel(f"{plate} height (mm)")
        whole.set_title(f"{plate.capitalize()}: {fit.fit_percent[plate]:.1f} % on held-out data", loc="left")
        close.set_title("A held-out stretch", loc="left")
    for axes in rows[-1]:
        axes.set_xlabel("time (s)")
    figure.legend(*rows[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure
