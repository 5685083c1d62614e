"""The argmax in hardware. Fixed circuits and learning cores both use this module."""

from collections.abc import Callable, Sequence
from itertools import batched

from amaranth.hdl import Const, Module, Mux, Signal, Value

type StageBuilder = Callable[[Value, str, int], Value]
"""Takes a value, a signal name and a round number, and returns the value after that round."""


def build_argmax(
    m: Module,
    values: Sequence[Value],
    prefix: str = "",
    add_stage: StageBuilder | None = None,
    delay_comparison: StageBuilder = lambda value, name, round_number: value,
) -> tuple[Value, Value]:
    """Return the index of the largest of ``values``, and that value. The lowest index wins a tie.

    The comparators form a tournament tree of ``ceil(log2(len(values)))`` rounds, numbered from 1.

    Parameters
    ----------
    m
        The module that receives the intermediate signals.
    prefix
        The prefix of their names.
    add_stage
        Passes each winner to the next round, for example through a register. By default the tree
        is combinational.
    delay_comparison
        Passes the result and the operands of each comparison to the multiplexers of its round.
    """

    def add_wire(value: Value, name: str, round_number: int) -> Value:
        wire = Signal(value.shape(), name=f"{name}_stage{round_number}")
        m.d.comb += wire.eq(value)
        return wire

    add_stage = add_stage or add_wire
    entries: list[tuple[Value, Value]] = [(Const(k), value) for k, value in enumerate(values)]
    for round_number in range(1, 1 + (len(values) - 1).bit_length()):
        winners = []
        for position, pair in enumerate(batched(entries, 2, strict=False)):
            name = f"{prefix}best{position}"
            operand_name = f"{prefix}round{round_number}_operand"
            delayed = [
                (
                    delay_comparison(index, f"{operand_name}{number}_index", round_number),
                    delay_comparison(value, f"{operand_name}{number}", round_number),
                )
                for number, (index, value) in enumerate(pair, 2 * position)
            ]
            index, value = delayed[0]
            if len(pair) == 2:
                overtakes = Signal(name=f"{prefix}round{round_number}_overtakes{position}")
                m.d.comb += overtakes.eq(pair[1][1] > pair[0][1])
                select = delay_comparison(overtakes, f"{overtakes.name}_delayed", round_number)
                index, value = Mux(select, delayed[1][0], index), Mux(select, delayed[1][1], value)
            index = add_stage(index, name, round_number)
            winners.append((index, add_stage(value, f"{name}_sum", round_number)))
        entries = winners
    return entries[0]
