"""Validation of block instantiations in a circuit file."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from ....logic.expression_syntax import Token, create_syntax_error
from ....support.text_formatting import format_count
from ..source_netlist import MAX_NESTING_DEPTH, LineError
from .block_scope import BlockScope


def check_nesting(blocks: Mapping[str, BlockScope]) -> None:
    """Reject recursive ``blocks``, and nesting deeper than ``MAX_NESTING_DEPTH``."""
    callees = {
        name: {
            step.text: assignment.statement.find_line(step.offset)
            for assignment in scope.assignments
            for step in (assignment.value if isinstance(assignment.value, list) else ())
            if step.kind == "call" and step.text in blocks
        }
        for name, scope in blocks.items()
    }
    depths: dict[str, int] = {}
    try:
        for name in TopologicalSorter(callees).static_order():
            depths[name] = 1 + max((depths[callee] for callee in callees[name]), default=0)
            if depths[name] > MAX_NESTING_DEPTH:
                problem = f"blocks are nested past the limit of {MAX_NESTING_DEPTH}"
                raise LineError(blocks[name].block.line, problem)
    except CycleError as error:
        name, callee, *_ = error.args[1][::-1]
        through = "" if callee == name else f", through {callee}"
        raise LineError(callees[name][callee], f"the block {name} uses itself{through}") from None


def count_block_instances(
    text: str,
    call: Token,
    block: BlockScope,
    input_widths: Sequence[int],
    output_widths: Sequence[int],
) -> int:
    """Return the number of parallel instances of ``block`` that ``call`` needs.

    Parameters
    ----------
    text
        The statement, for error messages.
    input_widths, output_widths
        The width of each argument and of each target. A call inside an expression has no targets,
        and requires a block with one output.
    """
    for side, count, ports in (
        ("input", len(input_widths), block.inputs),
        ("output", len(output_widths) or 1, block.outputs),
    ):
        if count != len(ports):
            names = ", ".join(map(_get_port_name, ports))
            problem = f"{call.text} has {format_count(len(ports), side)} ({names}), not {count},"
            raise create_syntax_error(text, call.offset, problem)

    inputs = list(zip(input_widths, block.inputs, strict=True))
    outputs = list(zip(output_widths, block.outputs, strict=False))
    instance_count = max([1, *(width // len(port) for width, port in outputs or inputs)])
    # An input that is as wide as its port is shared by all instances.
    for buses, multiples in (outputs, {instance_count}), (inputs, {1, instance_count}):
        for width, port in buses:
            if width not in (allowed := sorted(multiple * len(port) for multiple in multiples)):
                raise ValueError(
                    f"{_get_port_name(port)} of {call.text} gets {format_count(width, 'bit')} "
                    f"here, not {' or '.join(map(str, allowed))}"
                )
    return instance_count


def _get_port_name(bits: Sequence[str]) -> str:
    return bits[0].partition("[")[0]
