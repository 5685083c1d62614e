# amaranth: UnusedElaboratable=no
"""Memory ports, packed words and lookup tables."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from amaranth.hdl import Const, Module, Shape, Signal, Value
from amaranth.lib.memory import Memory, ReadPort, WritePort

from ..multiply_accumulate import Term
from ..ranges import Range


def connect_read_port(
    m: Module, port: ReadPort, name: str, address: Value, enable: Value | int
) -> Signal:
    """Return a signal ``name`` with the word at ``address``, one cycle after ``enable``."""
    port.addr.name, port.en.name, port.data.name = f"{name}_address", f"{name}_read", name
    m.d.comb += [port.addr.eq(address), port.en.eq(enable)]
    return port.data


def connect_write_port(
    m: Module, port: WritePort, name: str, address: Value, word: Value, enable: Value
) -> None:
    """Write ``word`` to ``address`` while ``enable`` is high. ``name`` names the signals."""
    port.addr.name, port.en.name, port.data.name = f"{name}_address", f"{name}_write", name
    m.d.comb += [port.addr.eq(address), port.data.eq(word), port.en.eq(enable)]


def pack_fields(numbers: Sequence[int], shapes: Sequence[Shape]) -> int:
    """Pack ``numbers`` of the given ``shapes`` into one word, with the first in the low bits."""
    word = 0
    for number, shape in zip(reversed(numbers), reversed(shapes), strict=True):
        word = word << shape.width | number % (1 << shape.width)
    return word


def unpack_fields(word: Value, shapes: Sequence[Shape]) -> list[Value]:
    """Slice ``word`` into fields of the given ``shapes``: the inverse of :func:`pack_fields`."""
    ends = accumulate(shape.width for shape in shapes)
    fields = zip(shapes, ends, strict=True)
    return [
        word[end - shape.width : end].as_signed() if shape.signed else word[end - shape.width : end]
        for shape, end in fields
    ]


def add_lookup_table(
    m: Module, name: str, columns: Mapping[str, Sequence[int]], row: Value, enable: Value | int = 1
) -> dict[str, Term]:
    """Return the entry at ``row`` of each of ``columns``, one cycle after ``enable``.

    The columns share one ROM. A column whose entries are all equal is a plain constant.
    """
    ranges = {key: Range(min(column), max(column)) for key, column in columns.items()}
    entries = {key: Term(Const(values.low), values) for key, values in ranges.items()}
    if stored := [key for key, values in ranges.items() if values.low < values.high]:
        shapes = [ranges[key].shape for key in stored]
        words = [
            pack_fields(entry, shapes) for entry in zip(*map(columns.get, stored), strict=True)
        ]
        width = sum(shape.width for shape in shapes)
        m.submodules[name] = rom = Memory(shape=width, depth=len(words), init=words)
        word = connect_read_port(m, rom.read_port(), f"{name}_word", row, enable)
        for key, field in zip(stored, unpack_fields(word, shapes), strict=True):
            entries[key] = Term(Signal(field.shape(), name=key), ranges[key])
            m.d.comb += entries[key].value.eq(field)
    return entries
