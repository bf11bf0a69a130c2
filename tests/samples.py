"""Comparing what an earlier release stored with what is read from it."""

from pathlib import Path


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def holds(whole, part):
    if isinstance(part, dict):
        return all(holds(whole[key], value) for key, value in part.items())
    return whole == part
