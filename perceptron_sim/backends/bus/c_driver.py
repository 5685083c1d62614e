"""The C driver: ``templates/driver.h``, rendered from the register definitions."""

from collections.abc import Iterator
from itertools import accumulate

from amaranth.hdl import Shape

from perceptron_hdl import LearnerParameters, Range
from perceptron_hdl.bus.registers import (
    HEADER,
    WORD_BITS,
    BusRegister,
    RegisterMap,
    SampleLayout,
)

from ..verilog.templates import render_template


def render_c_driver(
    name: str, parameters: LearnerParameters, registers: RegisterMap, notes: str
) -> str:
    """Return the driver of module ``name``. ``notes`` are comments that define the codes."""
    prefix, layout = name.upper(), SampleLayout.from_parameters(parameters)
    input_format = parameters.features.format
    field_type = _format_integer_type(Shape(layout.field_bits, input_format.signed))
    sizes = {
        "ID": f"{registers['id'].fields[0].reset:#010x}u",
        "INPUTS": parameters.input_count,
        "FEATURES": parameters.feature_count,
        "CLASSES": parameters.class_count,
        "NEURONS": len(parameters.weight_rows),
        "WEIGHTS": parameters.weight_count,
        "SLOT_BITS": parameters.slot_bits,
    }
    accessors = {}
    for register in registers["weight"], registers["margin"]:
        key = register.name
        accessors[f"{key}_type"] = _format_typedef(name, register)
        accessors[f"get_{key}"] = _format_block(_iter_getter_statements(name, register))
        accessors[f"set_{key}"] = _format_block(_iter_setter_statements(name, register))
    return render_template(
        "backends/bus/templates/driver.h",
        name=name,
        prefix=prefix,
        notes=notes.strip().replace("??", r"?\x3f"),  # two question marks begin a trigraph
        sizes="\n".join(f"#define {prefix}_{key} {value}" for key, value in sizes.items()),
        registers="\n\n".join(
            "\n".join(_iter_register_macros(prefix, register)) for register in registers.values()
        ),
        sample=_format_block(_iter_sample_members(prefix, layout, field_type)),
        fan_in=_format_block(_iter_fan_in_statements(parameters)),
        field_type=field_type,
        field_bits=layout.field_bits,
        clipped=_format_clip_expression(input_format.shape),
        **accessors,
    )


def _iter_fan_in_statements(parameters: LearnerParameters) -> Iterator[str]:
    yield "if (neuron < 0) return -1;"
    layer_ends = accumulate(map(len, parameters.layer_weights))
    for end, fan_in in zip(layer_ends, parameters.layer_fan_ins, strict=True):
        yield f"if (neuron < {end}) return {fan_in};"
    yield "return -1;"


def _iter_register_macros(prefix: str, register: BusRegister) -> Iterator[str]:
    """Yield macros for the register's offset, each field's mask, and multi-bit fields' shifts."""
    yield f"// {register.description} ({register.access.value})."
    yield f"#define {prefix}_REG_{register.name.upper()} {register.address:#04x}u"
    for field in register.fields:
        macro = f"{prefix}_{register.name}_{field.name}".upper()
        if field.description:
            yield f"#define {macro} {field.mask:#x}u  // {field.description}"
            if field.width > 1:
                yield f"#define {macro}_SHIFT {field.shift}"


def _iter_sample_members(prefix: str, layout: SampleLayout, field_type: str) -> Iterator[str]:
    yield from (f"uint8_t {field.name};  // {field.description}" for field in HEADER)
    yield f"uint8_t reserved[{WORD_BITS // 8 - len(HEADER)}];"
    yield f"{field_type} x[{prefix}_INPUTS];"
    if padding_count := -layout.input_count % layout.inputs_per_word:
        yield f"{field_type} padding[{padding_count}];"


def _format_clip_expression(shape: Shape) -> str:
    """Return a C expression that saturates the ``int32_t`` variable ``x`` to ``shape``."""
    if shape.width == WORD_BITS:
        return "x"
    codes = Range.from_shape(shape)
    return f"(x < {codes.low} ? {codes.low} : x > {codes.high} ? {codes.high} : x)"


def _format_integer_type(shape: Shape) -> str:
    return f"{'' if shape.signed else 'u'}int{shape.width}_t"


def _is_integer(register: BusRegister) -> bool:
    """Whether the register fits a C99 integer. A wider one is a struct of words."""
    return len(register.addresses) <= 2


def _format_typedef(name: str, register: BusRegister) -> str:
    (field,), words = register.fields, len(register.addresses)
    if _is_integer(register):
        c_type = _format_integer_type(Shape(words * WORD_BITS, field.signed))
        return f"typedef {c_type} {name}_{register.name};  // {field.width} bits"
    c_type = f"struct {{ uint32_t word[{words}]; }}"
    return f"typedef {c_type} {name}_{register.name};  // {field.width} bits, the lowest word first"


def _format_word_addresses(name: str, register: BusRegister) -> list[str]:
    first = f"base + {name.upper()}_REG_{register.name.upper()}"
    return [
        first,
        *(f"{first} + {4 * word_index}" for word_index in range(1, len(register.addresses))),
    ]


def _iter_getter_statements(name: str, register: BusRegister) -> Iterator[str]:
    """Yield statements that read ``register`` through the pointer of the same name."""
    reads = [
        f"{name.upper()}_READ({address})" for address in _format_word_addresses(name, register)
    ]
    value = register.name
    if not _is_integer(register):
        yield from (
            f"{value}->word[{word_index}] = {read};" for word_index, read in enumerate(reads)
        )
    elif len(reads) == 1:
        yield f"*{value} = ({name}_{value}){reads[0]};"
    else:
        yield f"uint64_t low = {reads[0]};"
        yield f"uint64_t high = {reads[1]};"
        yield f"*{value} = ({name}_{value})(high << 32 | low);"


def _iter_setter_statements(name: str, register: BusRegister) -> Iterator[str]:
    """Yield statements that range-check the variable named after ``register``, and write it."""
    (field,), value, count = register.fields, register.name, len(register.addresses)
    if _is_integer(register):
        checked, bits = value, field.width
        words = [f"(uint32_t){value}", f"(uint32_t)((uint64_t){value} >> 32)"][:count]
    else:
        words = [f"{value}.word[{word_index}]" for word_index in range(count)]
        checked = f"(int32_t){words[-1]}" if field.signed else words[-1]
        bits = field.width % WORD_BITS
    if field.width % WORD_BITS:
        codes = Range.from_shape(Shape(bits, field.signed))
        lower_check = f"{checked} < {codes.low} || " if field.signed else ""
        yield f"if ({lower_check}{checked} > {codes.high}) return -1;"
    for address, word in zip(_format_word_addresses(name, register), words, strict=True):
        yield f"{name.upper()}_WRITE({address}, {word});"


def _format_block(statements: Iterator[str]) -> str:
    return "\n".join(f"    {statement}" for statement in statements)
