"""Reading an ONNX file so that its bytes alone decide what it answers, wherever and whenever it runs."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from controller.errors import InputError

if TYPE_CHECKING:
    import onnx

MAX_BYTES = 100_000_000
RANDOM_OPERATORS = {
    "Bernoulli",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
    "Sampling",
}
# These are random in training only. Each has the place of the input that says so.
DROPOUTS = {"Dropout": 2, "BitmaskDropout": 2, "BiasDropout": 4, "BitmaskBiasDropout": 4}

_Part = TypeVar("_Part")


def read_model(path: Path) -> bytes:
    """The file's bytes, with any weights that it keeps in files beside it moved inside."""
    _require_small(path, path.stat().st_size)
    contents = path.read_bytes()
    # Names stand as plain text in the file. One that has none of these is spared the slow import of onnx.
    if not any(name.encode() in contents for name in ("location", *RANDOM_OPERATORS, *DROPOUTS)):
        return contents
    import onnx

    try:
        model = onnx.load_model_from_string(contents)
    except Exception as error:
        raise InputError(f"cannot load {path} as an ONNX model: {error}") from None
    outside = list(filter(onnx.external_data_helper.uses_external_data, _parts(model, onnx.TensorProto)))
    size_bytes = len(contents)
    for tensor in outside:
        size_bytes += _take_in(tensor, path, size_bytes)
    if operator := _random_operator(model):
        raise InputError(
            f"{path} draws random numbers ({operator}), so one input gives different outputs and no run "
            "could be verified; export the deterministic action, in evaluation mode"
        )
    return model.SerializeToString() if outside else contents


def with_metadata(contents: bytes, changes: Mapping[str, str]) -> bytes:
    if not changes:
        return contents
    import onnx

    model = onnx.load_model_from_string(contents)
    onnx.helper.set_model_props(model, {**{each.key: each.value for each in model.metadata_props}, **changes})
    return bytes(model.SerializeToString())


def _take_in(tensor: "onnx.TensorProto", path: Path, bytes_so_far: int) -> int:
    """Load its values from beside `path`, and return their size."""
    from onnx.external_data_helper import load_external_data_for_tensor

    place = {entry.key: entry.value for entry in tensor.external_data}
    weights = path.parent / place.get("location", "")
    try:
        size_bytes = int(place.get("length", 0)) or weights.stat().st_size - int(place.get("offset", 0))
        if bytes_so_far + size_bytes <= MAX_BYTES:
            load_external_data_for_tensor(tensor, str(path.absolute().parent))
    except Exception as error:
        raise InputError(f"{path} keeps its weights in {weights}, which cannot be read: {error}") from None
    _require_small(path, bytes_so_far + size_bytes)
    tensor.ClearField("data_location")
    tensor.ClearField("external_data")
    return size_bytes


def _require_small(path: Path, size_bytes: int) -> None:
    if size_bytes > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 10**6} MB with its weights, too large for a policy")


def _random_operator(model: "onnx.ModelProto") -> str | None:
    """A seed does not help: the draws still depend on how often the model has run."""
    import onnx

    for node in _parts(model, onnx.NodeProto):
        training = node.input[DROPOUTS[node.op_type] :][:1] if node.op_type in DROPOUTS else []
        if node.op_type in RANDOM_OPERATORS or any(name and not _is_false(model, name) for name in training):
            return str(node.op_type)
    return None


def _is_false(model: "onnx.ModelProto", name: str) -> bool:
    """Whether the value of that name is a constant, and false."""
    import onnx

    constants = [tensor for tensor in _parts(model, onnx.TensorProto) if tensor.name == name]
    for node in _parts(model, onnx.NodeProto):
        if node.op_type == "Constant" and name in node.output:
            constants += _parts(node, onnx.TensorProto)
    try:
        return bool(constants) and not any(onnx.numpy_helper.to_array(each).any() for each in constants)
    except (TypeError, ValueError):  # damaged
        return False


def _parts(message: Any, kind: type[_Part]) -> Iterator[_Part]:
    """All of that kind at any depth: in branches, loops, functions and attributes too."""
    if isinstance(message, kind):
        yield message
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _parts(part, kind)
