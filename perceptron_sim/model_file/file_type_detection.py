"""Identifies a file of another type that was given as a model file, for the error message."""

import re
from pathlib import Path

from ..support.output_files import PathLike

_CONVERT_ADVICE = "make one with the convert command, from the network and rows of its data"
_ESTIMATOR_ADVICE = "in Python, give the fitted classifier to convert or from_sklearn"
_EXPORT_ADVICE = "export it as Verilog or BLIF"

# For each file type: its extensions, a pattern for the start of its content, and the advice.
_FILE_TYPES = {
    "an ONNX model": (".onnx", rb"\x08[\x01-\x20][\x12\x3a\x42]", _CONVERT_ADVICE),
    "a Python pickle": (".pkl .pickle .joblib", rb"\x80[\x02-\x05]", _ESTIMATOR_ADVICE),
    "a neural network's weights": (
        ".pt .pth .h5 .keras .tflite .safetensors .npy .npz",
        rb"\x89HDF|\x93NUMPY",
        "export the network as ONNX, and give that to the convert command",
    ),
    "a spreadsheet": (".xlsx .xls .ods", None, "save it as CSV"),
    "a waveform": (".vcd .fst", rb"\s*\$(date|version|timescale)", "draw it with `view`"),
    "VHDL": (".vhd .vhdl", None, _EXPORT_ADVICE),
    "a schematic": (".circ .dig", None, _EXPORT_ADVICE),
    "a netlist of another tool": (".edif .edf .il", None, _EXPORT_ADVICE),
    "a BLIF file": (".blif", rb"\s*\.(model|inputs)\b", "give it as a DESIGN that ends in .blif"),
    "a PLA file": (".pla", rb"\s*\.[io] +\d", "give it as a DESIGN that ends in .pla"),
    "a BENCH file": (".bench", rb"\s*INPUT\(", "give it as a DESIGN that ends in .bench"),
    "an AIGER file": (".aig .aag", rb"a[ia]g \d", "give it as a DESIGN that ends in .aig"),
    "Verilog": (".v .sv", rb"\s*(module\s|`timescale)", "give it as a DESIGN that ends in .v"),
    "a circuit file": (".net", rb"\s*(input|block)\s", "give it as a DESIGN that ends in .net"),
    "a compressed archive": (".zip .gz", rb"PK\x03\x04|\x1f\x8b", "unpack it first"),
}
_COMMENTS = rb"(?:\xef\xbb\xbf)?(?:\s*+(?:#|//).*+\n)*+"


def reject_other_file_types(path: PathLike, content: bytes) -> None:
    """Raise ``ValueError`` unless ``content``, read from ``path``, can be a model file."""
    suffix, head = Path(path).suffix.lower(), content[:4096]
    if head.lstrip(b"\xef\xbb\xbf\xfe\xff\0 \t\r\n").startswith(b"{"):
        return
    by_extension = (
        file_type
        for file_type, (extensions, _, _) in _FILE_TYPES.items()
        if suffix in extensions.split()
    )
    by_content = (
        file_type
        for file_type, (_, start, _) in _FILE_TYPES.items()
        if start and re.match(_COMMENTS + b"(?:" + start + b")", head)
    )
    if file_type := next(by_extension, None) or next(by_content, None):
        raise ValueError(
            f"{path} is {file_type}, not a perceptron-sim model; {_FILE_TYPES[file_type][2]}"
        )
    if suffix != ".json":
        raise ValueError(
            f"{path} is no model file, and its name does not end as a circuit's does: "
            ".net, .csv, .blif, .pla, .bench, .aig, .aag or .v"
        )
