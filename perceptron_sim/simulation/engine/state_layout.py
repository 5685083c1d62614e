"""The layout of a machine's registers and memories in its state buffer."""

import sys
from collections.abc import Iterable
from itertools import chain

import numpy as np

from perceptron_hdl import Range

from .expression_graph import Node, round_up_to_word_width
from .machine_ir import MemoryColumn
from .vectorization import VectorizationPlan

CACHE_LINE_BYTES = 64  # a vector access that straddles two cache lines costs twice as much
IN_PLACE_THRESHOLD_BYTES = 1024  # larger state does not fit in the CPU's registers
SCRATCH_ROW = -1  # the target of disabled writes; every stripe has one, and it is never read


def compute_storage_width(ranges: list[Range]) -> int:
    """Return the lane width that holds all ``ranges``. Only long vectors use 16-bit lanes."""
    required_bits = max(values.signed_bits for values in ranges)
    return 16 if required_bits <= 16 and len(ranges) >= 8 else round_up_to_word_width(required_bits)


class StateLayout:
    """Stores each pack and each stripe row contiguously, for access by one vector instruction.

    Attributes
    ----------
    offset
        The byte offset of each register node, and of row 0 of each memory column.
    bits
        The storage width of each register node and memory column.
    register_bytes
        The size of the registers, which are at the start of the buffer.
    in_place
        Whether the code accesses the registers in the buffer instead of in local copies.
    stride
        The distance in bytes between the rows of each memory column.
    """

    def __init__(self, plan: VectorizationPlan) -> None:
        self.offset: dict[Node | MemoryColumn, int] = {}
        self.stride: dict[MemoryColumn, int] = {}
        self.bits: dict[Node | MemoryColumn, int] = {}
        image = bytearray()
        for pack in plan.packs:
            bits = compute_storage_width([register.current.range for register in pack])
            image += bytes(-len(image) % min(bits // 8 * len(pack), CACHE_LINE_BYTES))
            for register in pack:
                self.offset[register.current] = len(image)
                self.bits[register.current] = bits
                image += _encode_integers([register.init], bits)
        self.register_bytes, self.in_place = len(image), len(image) > IN_PLACE_THRESHOLD_BYTES
        for stripe in plan.stripes:
            bits = compute_storage_width([column.range for column in stripe])
            size = bits // 8
            # The scratch row also staggers equally sized memories across cache sets.
            image += bytes(len(stripe) * size)
            image += bytes(-len(image) % CACHE_LINE_BYTES)
            for lane, column in enumerate(stripe):
                self.offset[column] = len(image) + lane * size
                self.bits[column] = bits
                self.stride[column] = len(stripe) * size
            image += _encode_integers(
                chain(*zip(*(column.init for column in stripe), strict=True)), bits
            )
        self.initial = np.frombuffer(image + bytes(1), np.uint8)
        unaligned = np.empty(len(self.initial) + CACHE_LINE_BYTES, np.uint8)
        self.buffer = unaligned[-unaligned.ctypes.data % CACHE_LINE_BYTES :][: len(self.initial)]
        self.buffer[:] = self.initial

    def read_value(self, node: Node) -> int:
        """Return the value of ``node``: a register, or a memory row at a constant address."""
        if node.op == "row":
            storage = node.detail
            byte_offset = self.offset[storage] + node.args[0].range.low * self.stride[storage]
        else:
            storage, byte_offset = node, self.offset[node]
        stored = self.buffer[byte_offset : byte_offset + self.bits[storage] // 8]
        return int.from_bytes(stored.tobytes(), sys.byteorder, signed=True)


def _encode_integers(values: Iterable[int], bits: int) -> bytes:
    return b"".join([value.to_bytes(bits // 8, sys.byteorder, signed=True) for value in values])
