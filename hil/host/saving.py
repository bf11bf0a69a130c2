"""Writing files so that neither a kill nor a second writer leaves one that is not whole."""

import filecmp
import os
import re
import secrets
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from controller.errors import InputError
from hil.host import system

Writer = Callable[[Path], object]  # fills the file that it is given, whatever that is called

DRAFT_NAME = re.compile(r"(?P<of>.+)\.[0-9a-f]{8}\.partial")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a name to write to. The file takes its real name only once it is whole and on the disk."""
    with _drafting(path) as draft:
        yield draft
        _sync(draft)
        draft.replace(path)


@contextmanager
def saving(path: Path) -> Iterator[Path]:
    """As `replacing`, but it makes the folder, and a failure is the user's to put right."""
    with _in_users_folder(path), replacing(path) as draft:
        yield draft


def create(writers: Mapping[Path, Writer]) -> None:
    """Write new files, and replace none. Of two callers that want one name, one is refused.

    It completes a call that was killed: some of the files may exist, if they hold what it would write.
    If they hold anything else, nothing is written.
    """
    require_new(writers)
    existing = [path for path in writers if os.path.lexists(path)]
    for path in existing:
        with _in_users_folder(path), _drafting(path) as draft:
            writers[path](draft)
            if not (path.is_file() and filecmp.cmp(draft, path, shallow=False)):
                raise _taken(path)
    for path, write in writers.items():
        if path not in existing:
            _create_one(path, write)
        remove_drafts(path)


def require_new(paths: Collection[Path]) -> None:
    """Refuse a job that has no file left to write."""
    if paths and all(map(os.path.lexists, paths)):
        raise _taken(next(iter(paths)))


def remove_drafts(path: Path) -> None:
    """Clear what killed writers of `path` left. Only for a caller that no other writer may now overtake."""
    with suppress(OSError):
        for other in path.parent.iterdir():
            if (draft := DRAFT_NAME.fullmatch(other.name)) and draft["of"] == path.name:
                other.unlink()


def _create_one(path: Path, write: Writer) -> None:
    with _in_users_folder(path), _drafting(path) as draft:
        try:
            write(draft)
            _sync(draft)
            system.name_without_replacing(draft, path)
        except OSError:
            require_new([path])  # whoever came first may also have cleared this draft
            raise


@contextmanager
def _drafting(path: Path) -> Iterator[Path]:
    draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _in_users_folder(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _sync(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _taken(path: Path) -> InputError:
    return InputError(f"{path} exists, and nothing is overwritten; remove it, or give another --out")
