"""Where a design's safety sets come from: shipped, cached, or built now. Stale ones are never used."""

import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from controller.config import PRESETS, shipped
from controller.errors import InputError
from controller.folders import user_folder
from controller.sets import SafetySets

SHIPPED = ("bench-known", *PRESETS)


def find_sets(key: str, build: Callable[[], SafetySets]) -> SafetySets:
    for name in (*SHIPPED, None):
        with suppress(InputError, OSError):  # a missing or damaged file is built again
            sets = SafetySets.load(shipped("models", f"{name}.npz") if name else _cached(key))
            if sets.key == key:
                return sets
    sets = build()
    remember(sets)
    return sets


def remember(sets: SafetySets) -> None:
    with suppress(OSError):  # the cache only saves time
        partial = _cached(uuid.uuid4().hex)
        sets.save(partial)
        partial.replace(_cached(sets.key))


def _cached(key: str) -> Path:
    return user_folder("cache") / f"sets-{key}.npz"
