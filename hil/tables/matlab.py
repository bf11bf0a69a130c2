"""MAT files: SciPy reads those up to version 7, and h5py those of version 7.3, which are HDF5."""

import math
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from controller.errors import InputError
from hil.tables.column import Column
from hil.tables.limits import MAX_COLUMNS, MAX_VALUES, require_at_most
from hil.tables.units import speaks_of_units

MAX_STRUCT_DEPTH = 8
MAX_HDF5_ARRAYS = 10_000
TO_FILE_NAME = "ans"  # Simulink's To File block saves a row of times, and under it a row for each signal


def read_mat(path: Path) -> list[Column]:
    """Every vector, and the columns of every matrix, also inside structs and cell arrays."""
    from scipy.io import matlab

    with path.open("rb") as file:
        variables = _load_hdf5(file) if matlab.matfile_version(file)[0] == 2 else _load_classic(file)
    leaves = [leaf for name, value in variables.items() if name[:2] != "__" for leaf in _leaves(name, value)]
    texts = (f"{name}: {value}" for name, value in leaves if isinstance(value, str))
    remark = next(filter(speaks_of_units, texts), None)
    columns = [Column(*vector, unit_remark=remark) for leaf in leaves for vector in _vectors(*leaf)]
    if not columns:
        raise InputError(
            "it holds no arrays of numbers; save tables and timeseries as plain arrays or structs"
        )
    return columns


def _load_classic(file: BinaryIO) -> dict[str, Any]:
    from scipy.io import matlab

    # SciPy cannot size MATLAB's objects, such as strings and tables, and warns if there are two.
    with suppress(TypeError):
        require_at_most(sum(math.prod(shape) for _, shape, _ in matlab.whosmat(file)), MAX_VALUES, "values")
    with warnings.catch_warnings(action="ignore", category=matlab.MatReadWarning):
        return matlab.loadmat(file, simplify_cells=True)


def _load_hdf5(file: BinaryIO) -> dict[str, Any]:
    """The variables as SciPy would give them, with None for an object."""
    import h5py

    arrays = values = 0

    def load(node: Any, depth: int) -> Any:
        nonlocal arrays, values
        arrays, values = arrays + 1, values + getattr(node, "size", 0)
        require_at_most(depth, MAX_STRUCT_DEPTH, "levels of structs")
        require_at_most(arrays, MAX_HDF5_ARRAYS, "arrays")
        require_at_most(values, MAX_VALUES, "values")
        if {"MATLAB_object_decode", "MATLAB_sparse", "MATLAB_empty"} & set(node.attrs):
            return None
        if isinstance(node, h5py.Group):
            fields = {name: load(node[name], depth + 1) for name in node if not name.startswith("#")}
            if fields and not any("MATLAB_class" in node[name].attrs for name in fields):
                with suppress(TypeError):  # an array of structs is stored field by field
                    return [
                        dict(zip(fields, each, strict=True)) for each in zip(*fields.values(), strict=True)
                    ]
            return fields
        if h5py.check_ref_dtype(node.dtype):
            return [load(node.file[reference], depth + 1) for reference in node[()].flat]
        if node.attrs.get("MATLAB_class") == b"char":
            return "".join(map(chr, node[()].flat))
        return np.squeeze(node[()]).T

    with h5py.File(file) as root:
        return {name: load(root[name], 0) for name in root if not name.startswith("#")}


def _leaves(name: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    require_at_most(depth, MAX_STRUCT_DEPTH, "levels of structs")
    if isinstance(value, dict):
        for field, item in _fields(value).items():
            yield from _leaves(f"{name}.{field}", item, depth + 1)
    elif isinstance(value, list) or (type(value) is np.ndarray and value.dtype == object):
        for number, item in enumerate(np.ravel(value) if isinstance(value, np.ndarray) else value, 1):
            yield from _leaves(f"{name}.{number}", item, depth + 1)
    else:
        yield name, value


def _fields(struct: dict[str, Any]) -> dict[str, Any]:
    """A signal in Simulink's "structure with time" goes by its label, and its dimensions are no data."""
    if "values" not in struct:
        return struct
    label = struct.get("label")
    name = label if isinstance(label, str) and label else "values"
    others = {field: item for field, item in struct.items() if field not in ("label", "dimensions")}
    return {name if field == "values" else field: item for field, item in others.items()}


def _vectors(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    if not (isinstance(value, np.ndarray) and value.dtype.kind in "iuf" and value.size > 1):
        return
    if value.ndim == 1:
        yield name, value.astype(float, copy=False)
    elif value.ndim == 2:
        require_at_most(min(value.shape), MAX_COLUMNS, "columns")
        in_rows = len(value) < value.shape[1]
        for number, vector in enumerate(value if in_rows else value.T, 1):
            is_clock = name == TO_FILE_NAME and in_rows and number == 1
            yield f"{name}.{'time' if is_clock else number}", np.ascontiguousarray(vector, dtype=float)
