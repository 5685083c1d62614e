"""Conversion of Boolean expressions such as ``a & (b | ~c)`` or ``A'B + AB'`` to an AIG."""

import re
from collections.abc import Sequence

from perceptron_hdl.feature_maps import MAX_INPUTS

from ..support.text_formatting import format_count
from .aig import FALSE, TRUE, Aig
from .bit_columns import compute_truth_tables
from .expression_syntax import Token, create_syntax_error, tokenize
from .implicit_products import ImplicitProducts
from .truth_tables import TruthTable

_NUMBERED_INPUT = re.compile(r"[xX]([1-9][0-9]{0,8})")
_OPERATORS = {"~": "not", "&": "and", "|": "or", "^": "xor", "<->": "xnor"}


def parse_expression(text: str) -> Aig:
    """Parse ``text`` into an AIG with output ``y``. :func:`assign_port_order` orders the inputs."""
    tokens = tokenize(text)
    steps = ImplicitProducts([tokens]).parse_tokens(text, tokens)
    names = [step.source_text for step in steps if step.kind == "name"]
    logic = Aig(assign_port_order(list(dict.fromkeys(names))))
    stack: list[int] = []
    for step in steps:
        if len(step.bits) > 1:
            raise create_syntax_error(text, step.offset, "only a circuit has buses; pick one bit")
        operands = [stack.pop() for _ in range(step.operand_count)][::-1]
        is_name = step.kind == "name"
        stack.append(
            logic.input(step.source_text)
            if is_name
            else build_step_literal(logic, text, step, operands)
        )
    logic.outputs["y"] = stack.pop()
    return logic


def assign_port_order(names: list[str]) -> list[str]:
    """Return the variable name of each port.

    A variable ``xN`` in ``names`` is assigned to port N, and the others to the unassigned ports in
    order. Ports are numbered from 1, or from 0 if ``x0`` exists. A port without a variable is an
    unused input. There is always at least one port.
    """
    numbered = {
        int(match[1]): name for name in sorted(names) if (match := _NUMBERED_INPUT.fullmatch(name))
    }
    zero_port = [name for name in names if name == "x0"]
    port_count = max(1 - len(zero_port), len(names) - len(zero_port), *numbered)
    if port_count > MAX_INPUTS:
        cause = (
            f"{numbered[port_count]} is input number"
            if port_count in numbered
            else "its inputs number"
        )
        raise ValueError(f"{cause} {port_count:,}, past the limit of {MAX_INPUTS:,} inputs")
    assigned = {*numbered.values(), *zero_port}
    others = (name for name in names if name not in assigned)
    return zero_port + [
        numbered.get(port) or next(others, f"x{port}") for port in range(1, port_count + 1)
    ]


def build_step_literal(logic: Aig, text: str, step: Token, operands: Sequence[int]) -> int:
    """Add the constant, operator or gate call ``step`` on ``operands`` to ``logic``.

    Returns its literal. ``text`` is the expression, for error messages.
    """
    if step.kind == "call":
        check_call(text, step)
    name = step.text if step.kind == "call" else _OPERATORS.get(step.kind, step.kind)
    return build_gate_literal(logic, name, operands)


def build_gate_literal(logic: Aig, gate: str, operands: Sequence[int]) -> int:
    """Add the gate named ``gate`` on ``operands`` to ``logic``, and return its literal."""
    match gate:
        case "0" | "1":
            return TRUE if gate == "1" else FALSE
        case "and" | "nand" | "not":
            return logic.and_all(operands) ^ (gate != "and")
        case "or" | "nor":
            return logic.or_all(operands) ^ (gate == "nor")
        case "xor" | "xnor":
            return logic.xor_all(operands) ^ (gate == "xnor")
        case "->":
            return logic.or_(operands[0] ^ 1, operands[1])
        case "mux":
            return logic.mux(operands[0], operands[2], operands[1])
    return logic.add_threshold(operands, [1] * len(operands), -(len(operands) // 2))


def check_call(text: str, call: Token) -> None:
    """Raise a syntax error in ``text`` if the gate ``call`` has an invalid operand count."""
    operand_count = call.operand_count
    is_valid, expected = {
        "not": (operand_count == 1, "one input"),
        "mux": (operand_count == 3, "a select, then the inputs for 0 and for 1"),
        "maj": (
            operand_count % 2 == 1 and 1 < operand_count < 256,
            "an odd number of inputs from 3 to 255",
        ),
    }.get(call.text.removesuffix("ority"), (operand_count > 1, "two or more inputs"))
    if not is_valid:
        raise create_syntax_error(
            text,
            call.offset,
            f"{call.text} takes {expected}, not {format_count(operand_count, 'input')},",
        )


def build_truth_table(logic: Aig) -> TruthTable:
    """Return the truth table of the output ``y`` of ``logic``."""
    (column,) = compute_truth_tables(logic, [logic.outputs["y"]])
    return TruthTable(tuple(logic.inputs), f"{column:0{1 << len(logic.inputs)}b}"[::-1])
