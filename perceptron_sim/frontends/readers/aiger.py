"""Reader for binary (``aig``) and ASCII (``aag``) AIGER files, with symbols and reset values.

The readers of Yosys and aigverse hang on a truncated file, so neither is used.
"""

import re
from collections.abc import Iterator, Sequence
from io import BytesIO

from ...data.cell_parsing import quote_text
from ...logic.aig import Aig
from .gate_netlist import GateNetlist, LogicGate
from .source_netlist import GATE_LIMIT_MESSAGE, MAX_SIGNALS, LineError, check_port_count

_SYMBOL = re.compile(r"([ilobcjf])([0-9]{1,9}) (.+)")
_INVALID_GATES_MESSAGE = "its binary gate section is truncated or corrupt"


class _AigerStream:
    """A cursor over the file's bytes. ``line`` is the number of the last line that was read."""

    def __init__(self, data: bytes) -> None:
        self.stream, self.line = BytesIO(data), 0

    def read_line(self) -> str:
        self.line += 1
        return self.stream.readline().decode(errors="replace").strip()

    def read_integers(
        self, description: str, min_count: int, max_count: int, text: str | None = None
    ) -> list[int]:
        """Parse the integers in ``text``, or in the next line. ``description`` is for errors."""
        words = (self.read_line() if text is None else text).split()
        are_integers = all(re.fullmatch("[0-9]{1,10}", word) for word in words)
        if not are_integers or not min_count <= len(words) <= max_count:
            raise LineError(self.line, f"expected {description}")
        return [int(word) for word in words]

    def read_varint(self) -> int:
        """Read a binary integer of seven bits per byte, least significant first."""
        number = 0
        for shift in range(0, 35, 7):
            if not (byte := self.stream.read(1)):
                break
            if byte == b"\n":  # An editor counts this byte as a line break.
                self.line += 1
            number |= (byte[0] & 0x7F) << shift
            if byte[0] < 0x80:
                return number
        raise ValueError(_INVALID_GATES_MESSAGE)


def read_aiger(data: bytes) -> GateNetlist:
    """Parse the AIGER file ``data``. Bad-state properties become outputs."""
    file = _AigerStream(data)
    header = file.read_line()
    is_binary = header.startswith("aig ")
    count_text = header[4:] if is_binary or header.startswith("aag ") else ""
    counts = file.read_integers("an AIGER header, such as aag 3 2 0 1 1", 5, 9, count_text)
    _, input_count, latch_count, output_count, gate_count, bad_count, *other_counts = *counts, 0
    if any(other_counts):
        raise LineError(1, "constraints, justice and fairness are not parts of a circuit")
    check_port_count(max(input_count, output_count + bad_count), 1)
    if latch_count + gate_count > MAX_SIGNALS:
        raise LineError(1, GATE_LIMIT_MESSAGE)

    # Each signal is named by its literal. The binary format omits the literals that it defines.
    netlist = GateNetlist()
    netlist.define_signal("0", 1, LogicGate.from_name("0"))
    signals: dict[str, str] = {}
    for index in range(input_count):
        literal = 2 * index + 2 if is_binary else file.read_integers("an input's literal", 1, 1)[0]
        signals[f"i{index}"] = signal = _get_signal_name(literal, file.line)
        netlist.add_input(signal, file.line)
    for index in range(latch_count):
        implicit_literal = 2 * (input_count + index) + 2 if is_binary else None
        signals[f"l{index}"] = _read_latch(file, netlist, implicit_literal)
    outputs = {}
    for key in (*(f"o{i}" for i in range(output_count)), *(f"b{i}" for i in range(bad_count))):
        (literal,) = file.read_integers("an output's literal", 1, 1)
        outputs[key] = file.line, _add_inverter_if_needed(netlist, literal, file.line)
    first_gate_literal = 2 * (input_count + latch_count) + 2 if is_binary else None
    for literal, *operands in _read_gates(file, gate_count, first_gate_literal):
        netlist.define_signal(_get_signal_name(literal, file.line), file.line, _build_and(operands))

    symbols = dict(_read_symbols(file))
    netlist.labels = {signal: symbols.get(key, key) for key, signal in signals.items()}
    input_names = set()
    for name in map(netlist.get_label, netlist.inputs):
        if name in input_names:
            raise ValueError(f"two inputs have the same name, {quote_text(name)}")
        input_names.add(name)
    for key, (line, signal) in outputs.items():
        netlist.add_output(symbols.get(key, key), line, signal)
    return netlist


def _read_latch(file: _AigerStream, netlist: GateNetlist, implicit_literal: int | None) -> str:
    """Add the next latch to ``netlist``, and return its signal."""
    fields = [] if implicit_literal is None else [implicit_literal]
    fields += file.read_integers("a latch and its next value", 2 - len(fields), 3 - len(fields))
    literal, next_literal, reset_value, *_ = *fields, 0
    if reset_value not in (0, 1, literal):
        problem = f"a latch's reset value must be 0, 1 or its own literal; got {reset_value}"
        raise LineError(file.line, problem)
    signal = _get_signal_name(literal, file.line)
    next_signal = _add_inverter_if_needed(netlist, next_literal, file.line)
    netlist.add_flip_flop(signal, file.line, next_signal, initial_value=reset_value == 1)
    return signal


def _read_gates(file: _AigerStream, count: int, first_literal: int | None) -> Iterator[list[int]]:
    """Yield each gate's literal and its two operands. ``first_literal`` is None for ASCII."""
    for index in range(count):
        if first_literal is None:
            yield file.read_integers("a gate's three literals", 3, 3)
            continue
        literal = first_literal + 2 * index
        larger = literal - file.read_varint()
        smaller = larger - file.read_varint()
        if smaller < 0 or larger == literal:
            raise ValueError(_INVALID_GATES_MESSAGE)
        yield [literal, larger, smaller]


def _read_symbols(file: _AigerStream) -> Iterator[tuple[str, str]]:
    """Yield the key and the name of each symbol, such as ``("i0", "enable")``."""
    while (text := file.read_line()) and not re.match(r"c(?![0-9]+ )", text):
        if not (symbol := _SYMBOL.fullmatch(text)):
            raise LineError(file.line, "expected a name, such as i0 enable; is the header right?")
        yield f"{symbol[1]}{int(symbol[2])}", symbol[3]


def _get_signal_name(literal: int, line: int) -> str:
    if literal < 2 or literal & 1:
        raise LineError(line, f"a signal needs an even literal from 2 up, not {literal}")
    return str(literal)


def _build_and(operands: Sequence[int]) -> LogicGate:
    def build_gate(aig: Aig, literals: Sequence[int]) -> int:
        pairs = zip(literals, operands, strict=True)
        return aig.and_all(literal ^ (operand & 1) for literal, operand in pairs)

    return LogicGate([str(operand & ~1) for operand in operands], build_gate)


def _add_inverter_if_needed(netlist: GateNetlist, literal: int, line: int) -> str:
    """Return the signal for ``literal``, after defining it if ``literal`` is complemented."""
    if literal & 1 and str(literal) not in netlist.lines:
        netlist.define_signal(str(literal), line, _build_and([literal]))
    return str(literal)
