"""Where a config's safety sets come from: shipped, cached, or built now. Stale ones are never used."""

import uuid
from contextlib import suppress

from controller.config import PRESETS, Config, shipped
from controller.errors import InputError
from controller.folders import user_folder
from controller.sets import Progress, SafetySets, build_sets, sets_key


def sets_for(config: Config, progress: Progress | None = None) -> SafetySets:
    key = sets_key(config)
    cached = user_folder("cache") / f"sets-{key}.npz"
    for path in [*(shipped("models", f"{preset}.npz") for preset in PRESETS), cached]:
        with suppress(InputError):  # a missing or damaged file is built again
            if (sets := SafetySets.load(path)).key == key:
                return sets
    sets = build_sets(config, progress)
    partial = cached.with_name(f"{uuid.uuid4().hex}.partial")
    with suppress(OSError):  # the cache only saves time
        sets.save(partial)
        partial.replace(cached)
    return sets
