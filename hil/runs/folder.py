"""The files of a run, and making room for a new one."""

import hashlib
import itertools
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from controller.errors import InputError
from hil.host.saving import DRAFT_NAME

FORMAT = 2

INFO = "run.json"
TABLE = "run.parquet"
EVENTS = "events.jsonl"
CHANGES = "changes.jsonl"
REPORT = "report.html"
SETS = "sets.npz"
ROAD = "road.npy"
BASELINES = "baselines.npy"
BASELINE_NAMES = ("lqr", "passive")  # along that file's second axis
POLICY = {"onnx": "policy.onnx", "python": "policy.py", "linear": "policy.mat"}
JOURNAL = "run.journal"  # bare rows of float64, until they become the table
OWNER_LOCK, RECORDER_LOCK = "run.lock", "recorder.lock"
BEFORE_FIRST_TICK = (INFO, EVENTS, CHANGES, SETS, ROAD, JOURNAL, *POLICY.values())


def require_unused(folder: str | Path | None) -> None:
    def counts(file: Path) -> bool:  # a command that was killed before it stored anything leaves these
        return not (file.name == OWNER_LOCK or DRAFT_NAME.fullmatch(file.name))

    with suppress(OSError):  # `new_folder` tells why
        path = None if folder is None else Path(folder)
        if path and (path.is_file() or (path.is_dir() and any(map(counts, path.iterdir())))):
            raise InputError(
                f"{folder} is not an empty folder, and nothing is overwritten; give another --out"
            )


def new_folder(out: str | Path | None, label: str = "") -> Path:
    """Make `out`, which must be new or empty; without it, a folder under `runs` that is named by the time."""
    require_unused(out)
    try:
        if out is not None:
            Path(out).mkdir(parents=True, exist_ok=True)
            return Path(out).absolute()
        name = "-".join(filter(None, (f"{datetime.now():%Y%m%d-%H%M%S}", label)))
        Path("runs").mkdir(exist_ok=True)
        for count in itertools.count(1):
            folder = Path("runs", name if count == 1 else f"{name}-{count}").absolute()
            with suppress(FileExistsError):
                folder.mkdir()
                break
        return folder
    except (OSError, ValueError) as error:
        raise InputError(f"cannot make the folder {out or 'runs'}: {error}; give another --out") from None


@contextmanager
def owning(folder: Path) -> Iterator[Path]:
    """Keep every other command from recording in `folder`, until the block or this process ends."""
    try:
        lock = FileLock(folder / OWNER_LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another run is being recorded in {folder}; give another --out") from None
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}; give another --out") from None
    try:
        with lock:
            yield folder
    finally:
        remove_locks(folder)


@contextmanager
def owning_new(out: str | Path | None, label: str) -> Iterator[Path]:
    """Own a `new_folder`. If it was made here and stays empty, it is removed again."""
    existed = out is not None and Path(out).is_dir()
    folder = new_folder(out, label)
    try:
        with owning(folder):
            require_unused(folder)  # another command may have come and gone meanwhile
            yield folder
    finally:
        if not existed:
            with suppress(OSError):
                folder.rmdir()


def named_by(path: Path) -> Path:
    """The folder, where `path` is a run's own table or description; any other path as it is."""
    return path.parent if path.name in (TABLE, INFO) and path.with_name(INFO).is_file() else path


def trials_in(folder: Path) -> list[Path]:
    """The runs of an experiment's folder, even a killed one's; none for any other."""
    return sorted(info.parent for info in folder.glob(f"trial-*/{INFO}"))


class NotInRun(InputError, KeyError):
    """A column that a run lacks: a slip in a script, or damage to the run."""

    __str__ = InputError.__str__  # KeyError's would quote the message


def read_info(folder: Path) -> dict[str, Any]:
    """run.json as it was stored. Only `migrations.read_record` knows what each format holds."""
    if not (folder / INFO).is_file():
        if trials := trials_in(folder):
            raise InputError(f"{folder} is an experiment; give one of its runs, such as {trials[0]}")
        why = f"it has no {INFO}" if folder.exists() else "there is no such folder"
        raise InputError(f"{folder} is not a run: {why}")
    try:
        info: dict[str, Any] = json.loads((folder / INFO).read_bytes())
        stored_format = info["format"]
    except (OSError, ValueError, TypeError, KeyError, RecursionError) as error:
        raise InputError(f"{folder / INFO} is damaged: {error!r}") from None
    if stored_format not in range(1, FORMAT + 1):
        raise InputError(f"{folder} has format {stored_format!r} and this Jounce reads {FORMAT}; upgrade it")
    return info


def read_events(folder: Path) -> list[dict[str, Any]]:
    events = []
    with suppress(FileNotFoundError):
        for line in (folder / EVENTS).read_bytes().splitlines():
            with suppress(ValueError):  # torn by a kill or a full disk
                events.append(json.loads(line))
    return events


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def remove_locks(folder: Path) -> None:
    for name in (OWNER_LOCK, RECORDER_LOCK):
        with suppress(OSError):
            (folder / name).unlink()
