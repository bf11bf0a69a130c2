"""The files of a training, and making room for a new one."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from controller.errors import InputError
from controller.policies.onnx_file import read_model
from hil.host.saving import replacing
from hil.learning.settings import Settings
from hil.runs.folder import owning_new

SETTINGS = "training.json"
START = "start.onnx"  # a copy of the policy to adapt, which may have changed or gone by the time of a resume
POLICY = "policy.onnx"
TABLE, PLOT = "curves.csv", "curves.png"
RUNS = "runs"  # on a rig


@contextmanager
def new_training(out: Path | None) -> Iterator[Path]:
    """A new folder. It is cleared again if nothing came of it, which leaves `out` free for the next try."""
    with owning_new(out, "train") as folder:
        try:
            yield folder
        finally:
            if not has_begun(folder):
                with suppress(OSError):
                    for name in (SETTINGS, START):
                        (folder / name).unlink(missing_ok=True)
                    (folder / RUNS).rmdir()


def has_begun(folder: Path) -> bool:
    """Whether it holds a checkpoint or a run."""
    return any(folder.glob("*.npz")) or any(folder.glob(f"{RUNS}/*"))


def save_settings(settings: Settings, folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(folder / SETTINGS) as draft:
            draft.write_text(settings.model_dump_json(indent=2), encoding="utf-8")
        if settings.start and not (folder / START).exists():
            with replacing(folder / START) as draft:
                draft.write_bytes(read_model(Path(settings.start)))
    except OSError as error:
        raise InputError(f"cannot train in {folder}: {error}") from None


def load_settings(folder: Path) -> Settings:
    try:
        return Settings.model_validate_json((folder / SETTINGS).read_bytes())
    except OSError as error:
        raise InputError(
            f"{folder} is not a training: cannot read its {SETTINGS}: {error.strerror}"
        ) from None
    except ValueError as error:
        raise InputError(f"{folder / SETTINGS} is damaged, or from a later Jounce: {error}") from None
