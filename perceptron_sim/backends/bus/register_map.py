"""The register map, as a page of Markdown."""

from collections.abc import Iterable, Iterator

from perceptron_hdl import LearnerParameters
from perceptron_hdl.bus.registers import HEADER, BusRegister, Field, RegisterMap, SampleLayout

from ..verilog.templates import render_template


def render_register_map(name: str, parameters: LearnerParameters, registers: RegisterMap) -> str:
    """Return ``NAME_registers.md`` for module ``name``, with its ``parameters``' sample layout."""
    layout = SampleLayout.from_parameters(parameters)
    size = layout.field_bits // 8
    sample = [(str(field.shift // 8), field.name, field.description) for field in HEADER]
    inputs = f"Codes in {parameters.features.format}, in {layout.field_bits} bits each"
    sample.append(
        (_format_byte_range(4, 3 + layout.input_count * size), f"x[{layout.input_count}]", inputs)
    )
    return render_template(
        "backends/bus/templates/registers.md",
        name=name,
        registers=_format_table(
            ("offset", "register", "access", "meaning"),
            map(_format_register_row, registers.values()),
        ),
        fields=_format_table(
            ("register", "bits", "field", "reset", "meaning"), _iter_field_rows(registers)
        ),
        sample=_format_table(("bytes", "field", "meaning"), sample),
        sample_bytes=4 + 4 * layout.word_count,
    )


def _format_register_row(register: BusRegister) -> tuple[str, ...]:
    offsets = ", ".join(f"0x{offset:02X}" for offset in register.addresses)
    return offsets, register.name.upper(), register.access.value, register.description


def _iter_field_rows(registers: RegisterMap) -> Iterator[tuple[object, ...]]:
    for register in registers.values():
        for index, field in enumerate(register.fields):
            heading = "" if index else register.name.upper()
            description = (
                "Two's complement, with its sign extended" if field.signed else field.description
            )
            reset = f"0x{field.reset:X}" if field.reset else 0
            yield heading, _format_bit_range(field), field.name, reset, description


def _format_bit_range(field: Field) -> str:
    top = field.shift + field.width - 1
    return f"{top}:{field.shift}" if field.width > 1 else str(top)


def _format_byte_range(first: int, last: int) -> str:
    return f"{first} to {last}" if last > first else str(first)


def _format_table(headings: tuple[str, ...], rows: Iterable[Iterable[object]]) -> str:
    lines = (headings, ["---"] * len(headings), *rows)
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
