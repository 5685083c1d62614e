"""A parser for the declaration section of a VCD (IEEE 1364, clause 18)."""

import re
from codecs import BOM_UTF8
from dataclasses import dataclass
from mmap import mmap

from .trace_variables import Variable
from .vcd_writer import WRITER_NAME

_COMMAND = re.compile(rb"\s*\$(?!dump)(\w+)\b(.*?)(?:(\$end)(?!\S)|\Z)", re.DOTALL)
_VARIABLE = re.compile(rb"\s*(\S+)\s+(\d{1,30})\s+(\S+)\s+(\S.*?)\s*", re.DOTALL)
_TIMESCALE = re.compile(r"(\d{1,9})(?:\.0*)?\s*([munpf]?s)")
_NON_BIT_TYPES = ("real", "realtime", "shortreal", "real_parameter", "string")
_SIGNED_TYPES = ("integer", "int", "shortint", "longint", "byte")


class VcdParseError(Exception):
    """A syntax error at byte ``offset`` of the file."""

    def __init__(self, cause: str, offset: int) -> None:
        super().__init__(cause)
        self.offset = offset


@dataclass(frozen=True)
class Declaration:
    """A variable and its signal number, which is shared by variables with one identifier code."""

    variable: Variable
    signal: int


@dataclass(frozen=True)
class VcdHeader:
    """The contents of a VCD's declaration section.

    Attributes
    ----------
    signals
        The signal number of each identifier code, starting at 1.
    timescale
        The unit of the timestamps, such as ``(10, "ps")``.
    is_own_trace
        Whether ``VcdWriter`` wrote the file.
    size
        The byte offset of the body.
    """

    declarations: list[Declaration]
    signals: dict[bytes, int]
    timescale: tuple[int, str]
    is_own_trace: bool
    size: int


def read_header(text: mmap) -> VcdHeader:
    declarations = []
    signals: dict[bytes, int] = {}
    scope: list[str] = []
    timescale, is_own_trace = (1, "ticks"), False
    offset = len(BOM_UTF8) if text[:3] == BOM_UTF8 else 0
    while command := _COMMAND.match(text, offset):
        keyword, offset = command[1], command.end()
        if keyword == b"enddefinitions" or not command[3]:
            break
        body = _decode_text(command[2])
        if keyword != b"comment" and {"$var", "$scope", "$upscope"} & set(body.split()):
            raise VcdParseError(f"${keyword.decode()} has no $end", command.start(1))
        if keyword == b"scope":
            scope.append(body.partition(" ")[2].removeprefix("\\"))
        elif keyword == b"upscope":
            del scope[-1:]
        elif keyword == b"version":
            is_own_trace = body == WRITER_NAME
        elif keyword == b"timescale" and (timescale_match := _TIMESCALE.fullmatch(body.lower())):
            timescale = int(timescale_match[1]) or 1, timescale_match[2]
        elif keyword == b"var":
            if not (fields := _VARIABLE.fullmatch(command[2])):
                raise VcdParseError("a $var needs a type, width, code and name", command.start(1))
            var_type = _decode_text(fields[1])
            name, bit_range = _parse_reference(_decode_text(fields[4]))
            width = 0 if var_type in _NON_BIT_TYPES else int(fields[2])
            variable = Variable(
                tuple(filter(None, scope)),
                name,
                width,
                var_type in _SIGNED_TYPES,
                is_analog=not width,
                bit_range="" if bit_range == f"[{width - 1}:0]" else bit_range,
                is_event=var_type == "event",
            )
            signal = signals.setdefault(fields[3], len(signals) + 1)
            declarations.append(Declaration(variable, signal))
    return VcdHeader(declarations, signals, timescale, is_own_trace, offset)


def _decode_text(raw_text: bytes) -> str:
    """Decode ``raw_text`` and normalize its whitespace."""
    return " ".join(raw_text.decode(errors="replace").split())


def _parse_reference(reference: str) -> tuple[str, str]:
    """Split ``reference`` into its unescaped name, with any array index, and its bit range."""
    reference = reference.replace(" [", "[")
    name = re.sub(r"(?<=.)\[-?\d+:-?\d+\]$", "", reference)
    return name.removeprefix("\\"), reference.removeprefix(name)
