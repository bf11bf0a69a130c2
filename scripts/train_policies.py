"""Remake the shipped policies in models/, as `jounce train` makes any other. Then run check_policies.py."""

import argparse

from controller.config import PRESETS, load_config, shipped
from hil.cli import terminal
from hil.learning.descent import train_by_descent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", choices=PRESETS, help="only this preset's")
    chosen = parser.parse_args().config
    for preset in [chosen] if chosen else PRESETS:
        path = shipped("models", f"{preset}.onnx")
        with terminal.progress() as progress:
            curve = train_by_descent(load_config(preset), path, progress=progress)
        best = min(curve, key=lambda point: point["score"])
        terminal.say(f"{path}: update {best['update']}, score {best['score']:.4f}")


if __name__ == "__main__":
    main()
