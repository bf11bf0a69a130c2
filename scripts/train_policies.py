"""Remake the shipped policies, as `jounce train` makes any other. Then run check_policies.py."""

import argparse
import shutil
import tempfile
from pathlib import Path

from controller.config import load_config, shipped
from hil.cli import terminal
from hil.learning.folder import POLICY
from hil.learning.settings import Settings
from hil.learning.training import train
from hil.station.settings import load_station

RECIPES = {
    "bench.onnx": ("bench", {"memory": True}),
    "bench-preview.onnx": ("bench", {"memory": True, "preview_s": 1.0}),
    "bench-state.onnx": ("bench", {}),
    "paper.onnx": ("paper", {}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=RECIPES, help="repeat for more")
    parser.add_argument("--out", type=Path, default=shipped("models", ""), help="a folder instead of models/")
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    for name in given.only or RECIPES:
        preset, recipe = RECIPES[name]
        # An interrupted training must not leave an early checkpoint in a shipped policy's place.
        with tempfile.TemporaryDirectory() as folder, terminal.progress() as progress:
            settings = Settings(
                method="descent", config=load_config(preset), station=load_station(), **recipe
            )
            curve = train(settings, Path(folder), progress)["descent"]
            path = shutil.copy(Path(folder, POLICY), given.out / name)
        best = min(curve, key=lambda point: point["score"])
        terminal.say(f"{path}: update {best['update']}, score {best['score']:.4f}")


if __name__ == "__main__":
    main()
