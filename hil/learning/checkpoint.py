"""A trainer's state on disk: arrays and JSON in one file, with nothing that could run as code."""

import json
from pathlib import Path
from typing import Any, TypeVar
from zipfile import BadZipFile

import jax
import numpy as np

from controller.errors import InputError
from hil.host.saving import replacing
from hil.runs.migrations import checkpoint_arrays

FORMAT = 2

Tree = TypeVar("Tree")


def save_checkpoint(path: Path, tree: Any, notes: dict[str, Any]) -> None:
    """`path` is replaced whole or not at all."""
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, *jax.tree.leaves(tree), notes=json.dumps(notes), format=FORMAT)


def load_checkpoint(path: Path, like: Tree) -> tuple[Tree, dict[str, Any]]:
    """The arrays, nested as those of `like` are, and the notes."""
    nesting = jax.tree.structure(like)
    try:
        with path.open("rb") as file:
            stored = dict(np.load(file))
        if (version := int(stored.pop("format"))) <= FORMAT:
            notes = json.loads(str(stored.pop("notes")))
            arrays = checkpoint_arrays(version, list(stored.values()), len(jax.tree.leaves(like)))
            return jax.tree.unflatten(nesting, arrays), notes
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        raise InputError(f"the checkpoint {path} is damaged: {error}") from None
    raise InputError(f"{path} has format {version}, from a later Jounce; upgrade to resume it")
