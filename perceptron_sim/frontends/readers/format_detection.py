"""Detection of circuit text and circuit files, without importing any reader."""

import os
import re
from pathlib import Path

from ...support.output_files import PathLike

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".parquet")
VERILOG_SUFFIXES = (".v", ".sv")
CIRCUIT_SUFFIXES = (
    ".net",
    *TABLE_SUFFIXES,
    ".blif",
    ".pla",
    ".bench",
    ".aig",
    ".aag",
    *VERILOG_SUFFIXES,
)

DELAY_KEYWORD = "delay"
ASSIGNMENT_PATTERN = re.compile(r"(?<![<>=!])=(?![=>])")
COMPARISON_PATTERN = re.compile(r"(?<![-=<])>=?|<=?(?![-=]?>)|[≥≤]")  # excludes arrows

_SAMPLE_BYTES = 1 << 16
_LOGISIM_ROW = re.compile(rb'(?i)[-0-9a-fx\s,;"]++\|[-0-9a-fx\s,;"]++(#|$)')


def is_circuit_text(text: str) -> bool:
    """Whether a DESIGN has several statements, an assignment, a comparison or a register."""
    return bool(
        ";" in text
        or ASSIGNMENT_PATTERN.search(text)
        or COMPARISON_PATTERN.search(text)
        or re.search(rf"\b{DELAY_KEYWORD}\s*\(", text)
    )


def is_circuit_file(path: PathLike) -> bool:
    """Whether ``path`` has a circuit suffix, and is not a model that was saved under one.

    A ``.txt`` file may hold anything, so it must have a row of one of Logisim's truth tables.
    """
    if get_format_suffix(path) not in CIRCUIT_SUFFIXES:
        return False
    if not Path(path).is_file():
        return True
    with Path(path).open("rb") as file:
        head = file.read(_SAMPLE_BYTES).replace(b"\0", b"")  # UTF-16 pads ASCII with NUL bytes.
    if get_format_suffix(path) == ".txt" and not any(map(_LOGISIM_ROW.match, head.splitlines())):
        return False
    return not re.match(rb'\s*\{\s*"', head)


def is_table_file(path: PathLike) -> bool:
    return get_format_suffix(path) in TABLE_SUFFIXES


def is_verilog_file(design: object) -> bool:
    """Whether ``design`` is a path with a Verilog suffix."""
    return isinstance(design, str | os.PathLike) and get_format_suffix(design) in VERILOG_SUFFIXES


def get_format_suffix(path: PathLike) -> str:
    """Return the lower-case suffix that determines the format of ``path``."""
    return split_format_suffix(path)[1]


def split_format_suffix(path: PathLike) -> tuple[str, str]:
    """Return the stem of ``path`` and its format suffix.

    A ``.txt`` after another known suffix is ignored, as Notepad saves ``a.net`` as ``a.net.txt``.
    """
    name = Path(path).name
    for candidate in (re.sub(r"(?i)\.txt$", "", name), name):
        for suffix in (*CIRCUIT_SUFFIXES, ".json"):
            if candidate.lower().endswith(suffix):
                return candidate[: -len(suffix)], suffix
    return Path(name).stem, Path(name).suffix.lower()
