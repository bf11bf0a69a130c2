"""Where Jounce keeps a user's files."""

import os
from pathlib import Path
from typing import Literal

import platformdirs


def user_folder(kind: Literal["cache", "state"]) -> Path:
    """The per-user folder of that kind, or the one inside JOUNCE_HOME where that is set."""
    usual = platformdirs.user_cache_path if kind == "cache" else platformdirs.user_state_path
    home = os.environ.get("JOUNCE_HOME")
    folder = Path(home, kind) if home else usual("jounce", appauthor=False)
    folder.mkdir(parents=True, exist_ok=True)
    return folder
