"""How large a table may be, and what becomes of a file that cannot be read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from controller.errors import InputError

MAX_BYTES = 1_000_000_000
MAX_VALUES = 100_000_000
MAX_COLUMNS = 1000


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Refuses a file that is too large, and puts the file's name on whatever goes wrong inside."""
    try:
        require_at_most(path.stat().st_size, MAX_BYTES, "bytes")
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:  # each format's library has its own errors for a damaged file
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        raise InputError(f"{path} is damaged, or is not what its extension says: {error}") from error


def require_at_most(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise InputError(f"too large, with {count:,} {things} where the limit is {limit:,}; split the file")
