"""Loads an ONNX model with its weights file, and validates it."""

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx.external_data_helper import uses_external_data

from ...data.cell_parsing import quote_text
from ...support.output_files import PathLike

MAX_FILE_BYTES = 1 << 26


def load_onnx_model(path: PathLike) -> tuple[onnx.ModelProto, list[Path]]:
    """Return the model at ``path`` with all its weights, and the paths of its weights files.

    Raises ``ValueError`` if a file is missing, damaged or too large, or if a weights file lies
    outside the model's directory.
    """
    path = Path(path)
    try:
        _check_file(path, str(path))
        model = onnx.load_model_from_string(path.read_bytes())
        if not model.graph.node:
            raise DecodeError
        tensors = [tensor for tensor in model.graph.initializer if uses_external_data(tensor)]
        weights_paths = {_resolve_weights_file(path, tensor) for tensor in tensors}
        onnx.load_external_data_for_model(model, str(path.parent))
    except OSError as error:
        raise ValueError(f"cannot read {error.filename or path}: {error.strerror}") from None
    except DecodeError:
        raise ValueError(f"{path} is damaged, or is not an ONNX model; export it again") from None
    except onnx.checker.ValidationError as error:
        raise ValueError(f"cannot read the weights of {path}: {summarize_error(error)}") from None
    return model, sorted(weights_paths)


def summarize_error(error: Exception) -> str:
    """Return the first line of a library's ``error``, without the backticks that mark options."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200].replace("`", "'")


def _check_file(path: Path, description: str) -> None:
    if not path.is_file():
        raise ValueError(f"{description} {'is not a file' if path.exists() else 'is missing'}")
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(f"{description} has {size:,} bytes; the limit is {MAX_FILE_BYTES:,}")


def _resolve_weights_file(model_path: Path, tensor: onnx.TensorProto) -> Path:
    """Return the file that holds ``tensor``, after checking its location and its size."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location, directory = entries.get("location", ""), model_path.parent.resolve()
    description = f"the weights file {quote_text(location)} of {model_path}"
    path = Path(directory, location).resolve()
    if not path.is_relative_to(directory):
        raise ValueError(f"{description} is outside the model's directory, so it is not read")
    _check_file(path, description)
    extent = [entries.get(key, "0") for key in ("offset", "length")]
    if not all(map(str.isdecimal, extent)) or sum(map(int, extent)) > path.stat().st_size:
        raise ValueError(f"{description} is truncated; export the model again")
    return path
