"""Where Jounce keeps a user's files."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal


def user_folder(kind: Literal["cache", "state"]) -> Path:
    """The per-user folder of that kind, or the one inside JOUNCE_HOME where that is set."""
    import platformdirs  # late, since every import of the package runs this file

    usual = platformdirs.user_cache_path if kind == "cache" else platformdirs.user_state_path
    home = os.environ.get("JOUNCE_HOME")
    folder = Path(home, kind) if home else usual("jounce", appauthor=False)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cache_kernels_where_writable() -> None:
    """Numba caches beside the source. On Windows it hangs where the user may not write there."""
    trial = Path(__file__).parent / "__pycache__" / f"writable-{os.getpid()}"
    try:
        trial.mkdir(parents=True, exist_ok=True)
    except OSError:
        with suppress(OSError):  # left to whatever first needs that folder, which can say so
            os.environ.setdefault("NUMBA_CACHE_DIR", str(user_folder("cache").absolute() / "kernels"))
        if numba := sys.modules.get("numba"):  # it reads its settings as it is imported
            numba.config.reload_config()
    else:
        with suppress(OSError):
            trial.rmdir()
