"""The register definitions, from which the hardware, the driver and the map are generated."""

import zlib
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property

from ..learner_parameters import LearnerParameters

WORD_BITS = 32
ADDRESS_BITS = 8


class Access(Enum):
    READ = "read"
    WRITE = "write"
    READ_WRITE = "read, write"
    CLEAR = "read, write 1 to clear"


@dataclass(frozen=True)
class Field:
    """A field of ``width`` bits at bit offset ``shift``. A signed field is read sign-extended."""

    name: str
    shift: int
    width: int
    description: str
    signed: bool = False
    reset: int = 0

    @property
    def mask(self) -> int:
        return (1 << self.width) - 1 << self.shift


@dataclass(frozen=True)
class BusRegister:
    """Fields at the byte offset ``address``. Wide registers span words, lowest first."""

    name: str
    address: int
    access: Access
    description: str
    fields: tuple[Field, ...]

    @cached_property
    def addresses(self) -> range:
        """The byte offset of each word of the register."""
        bits = max(field.shift + field.width for field in self.fields)
        return range(self.address, self.address + 4 * -(-bits // WORD_BITS), 4)

    def pack(self, **values: int) -> int:
        """Return the register value in which the named fields hold ``values`` and the rest 0."""
        shifts = {field.name: field.shift for field in self.fields}
        return sum(int(value) << shifts[name] for name, value in values.items())


RegisterMap = dict[str, BusRegister]
"""Registers by name, in address order."""


@dataclass(frozen=True)
class SampleLayout:
    """A sample in memory: the word ``HEADER``, then each input in a field of 1, 2 or 4 bytes."""

    input_count: int
    field_bits: int

    @classmethod
    def from_parameters(cls, parameters: LearnerParameters) -> SampleLayout:
        width = parameters.features.format.width
        return cls(parameters.input_count, next(bits for bits in (8, 16, 32) if bits >= width))

    @property
    def inputs_per_word(self) -> int:
        return WORD_BITS // self.field_bits

    @property
    def word_count(self) -> int:
        """The number of input words after the header."""
        return -(-self.input_count // self.inputs_per_word)


HEADER = (
    Field("target", 0, 8, "The sample's class. An out-of-range value disables learning"),
    Field("learn", 8, 8, "1 to learn from the sample, 0 only to classify it"),
    Field("last", 16, 8, "1 if the sample ends an epoch"),
)


def _create_flag_fields(**descriptions: str) -> tuple[Field, ...]:
    return tuple(Field(name, bit, 1, text) for bit, (name, text) in enumerate(descriptions.items()))


def _create_value_field(
    width: int = WORD_BITS, *, signed: bool = False, reset: int = 0
) -> tuple[Field, ...]:
    return (Field("value", 0, width, "", signed, reset),)


STATUS = _create_flag_fields(
    busy="A sample has begun, and its result has not been delivered",
    dma="Samples are coming from the DMA stream",
    weight_busy="A weight command is pending",
    converged="The last complete epoch had no mistake",
    saturated="A weight has saturated since reset",
)
EVENTS = _create_flag_fields(
    result="RESULT became valid",
    epoch="The last result of an epoch was delivered",
    converged="STATUS.converged rose",
    saturated="STATUS.saturated rose",
    misaligned="A sample was truncated, and not learned from",
    refused="A write was refused, and changed nothing",
)


def build_register_map(parameters: LearnerParameters) -> RegisterMap:
    """Return the registers of a core. ``parameters`` sets field widths, but no address."""
    class_bits, slot_bits = parameters.class_bits, parameters.slot_bits
    events = EVENTS
    range_flag: tuple[Field, ...] = ()
    if parameters.input_bounds:
        range_flag = (Field("out_of_range", 29, 1, "An input was outside its training range"),)
        events += (replace(range_flag[0], shift=len(EVENTS)),)
    result = (
        Field("y", 0, class_bits, "The class, from before any update"),
        Field("mistake", class_bits, 1, "y differs from the target"),
        *range_flag,
        Field("pending", 30, 1, "The result is being computed"),
        Field("valid", 31, 1, "The result is valid until the next sample starts"),
    )
    hidden_sizes = parameters.layer_fan_ins[1:]
    neuron_description = (
        "The neuron, counted layer by layer" if hidden_sizes else "The class's number"
    )
    command: tuple[Field, ...] = (
        Field("slot", 0, slot_bits, "0 for the bias, 1 for the first feature's weight, and so on"),
        Field("neuron", slot_bits, parameters.neuron_bits, neuron_description),
        Field("write", 31, 1, "1 to write WEIGHT to that weight, 0 to read it into WEIGHT"),
    )
    command = tuple(field for field in command if field.width)  # two classes share one neuron
    control = _create_flag_fields(reset="Reset the core, its weights and every register")
    enables = tuple(
        replace(event, description=f"irq follows EVENTS.{event.name}") for event in events
    )
    margin = _create_value_field(parameters.margin_shape.width, reset=parameters.margin)
    weight = _create_value_field(parameters.weight_bits, signed=True)
    sizes = (
        parameters.input_count,
        parameters.feature_count,
        *hidden_sizes,
        parameters.class_count,
    )
    widths = (parameters.features.format, parameters.weight_bits, parameters.margin_shape.width)
    identity = _create_value_field(reset=zlib.crc32(" ".join(map(str, sizes + widths)).encode()))

    read, write, read_write = Access.READ, Access.WRITE, Access.READ_WRITE
    rows = [
        ("id", 0x00, read, "A checksum of the sizes that a driver relies on", identity),
        ("control", 0x04, write, "Commands", control),
        ("status", 0x08, read, "Status flags", STATUS),
        ("events", 0x0C, Access.CLEAR, "Latched events", events),
        ("irq_enable", 0x10, read_write, "The events that raise irq", enables),
        ("sample_start", 0x14, write, "Starts a sample with its first word", HEADER),
        (
            "sample_data",
            0x18,
            write,
            "Takes each further word of the sample",
            _create_value_field(),
        ),
        ("result", 0x1C, read, "The result of the sample that was written last", result),
        ("samples", 0x20, read, "Samples since reset, modulo 2^32", _create_value_field()),
        (
            "mistakes",
            0x24,
            read,
            "Mistakes on learning samples, modulo 2^32",
            _create_value_field(),
        ),
        (
            "updates",
            0x28,
            read,
            "Samples that caused an update, modulo 2^32",
            _create_value_field(),
        ),
        ("weight_command", 0x2C, write, "Reads or writes one weight", command),
        ("weight", 0x30, read_write, "The weight code to write, or last read", weight),
        ("margin", 0x40, read_write, "The margin, in codes of the sum", margin),
    ]
    return {row[0]: BusRegister(*row) for row in rows}
