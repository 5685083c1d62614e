"""A layer's plan as Amaranth statements, with registers between its stages."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from amaranth.hdl import Cat, Const, Module, Signal, Value

from ..pipeline_schedule import DelayLine
from .adder_graph import ONE, Adder, AdderGraph, Bit
from .layer_plan import LayerPlan


class _Wire(NamedTuple):
    """The bit at ``bit_index`` of ``word``, which is stored inverted if ``flipped``."""

    word: DelayLine
    bit_index: int
    flipped: bool = False


def elaborate_layer(
    m: Module,
    layer: LayerPlan,
    inputs: Sequence[DelayLine],
    start_cycle: int,
    *,
    use_prefixes: bool,
) -> Iterator[tuple[str, Value, int]]:
    """Add the logic of ``layer`` to ``m``. Yield each sum's name, its total and its cycle.

    Parameters
    ----------
    inputs
        The signals ``layer.inputs``.
    start_cycle
        The cycle of the first stage.
    use_prefixes
        Whether the names of a sum's signals start with the name of its node.
    """
    wires = [_Wire(word, index) for word in inputs for index in range(word.width)]
    shared = _GraphBuilder(m, wires, start_cycle)
    shared.build_adders(layer.shared, f"{next(iter(layer.plans))}_shared")
    for name, plan in layer.plans.items():
        wires = [shared.wires[wire] for wire in layer.input_wires[name][1:]]
        builder, stage = _GraphBuilder(m, wires, start_cycle), plan.graph.last_stage
        prefix = f"{name}_sum" if use_prefixes else "sum"
        builder.build_adders(plan.graph, prefix, plan.unchained_column_count)
        yield name, builder.gather_bits(plan.total, stage, False), start_cycle + stage


class _GraphBuilder:
    """Builds the adders of one graph, whose ``input_wires`` start at wire 1."""

    def __init__(self, m: Module, input_wires: Sequence[_Wire], start_cycle: int) -> None:
        self._m, self._start_cycle, self.wires = m, start_cycle, dict(enumerate(input_wires, 1))

    def build_adders(self, graph: AdderGraph, prefix: str, unchained_column_count: int = 0) -> None:
        """Declare a signal for each adder, named ``prefix`` and a number."""
        for number, adder in enumerate(graph.adders, 1):
            value = self._build_adder(
                adder, unchained_column_count if adder is graph.adders[-1] else 0
            )
            flips = [*map(bool, graph.flipped[adder.first : adder.first + len(value)])]
            mask = sum((flip ^ adder.inverted) << index for index, flip in enumerate(flips))
            signal = Signal(len(value), name=f"{prefix}{number}")
            self._m.d.comb += signal.eq(_invert_bits(value, mask))
            word = DelayLine(self._m, signal.name, signal, self._start_cycle + adder.stage)
            for index, flip in enumerate(flips):
                self.wires[adder.first + index] = _Wire(word, index, flip)

    def gather_bits(self, bits: Sequence[Bit], stage: int, inverted: bool) -> Value:
        """Concatenate ``bits`` as they are in ``stage``, using as few slices as possible."""
        parts, mask, start = [], 0, 0
        for stop, bit in enumerate(bits, 1):
            if bit <= ONE:
                parts.append(Const(bit ^ inverted, 1))
            else:
                word, index, flipped = self.wires[bit >> 1]
                mask |= (flipped ^ bit & 1 ^ inverted) << stop - 1
                following = self.wires.get(bits[stop] >> 1) if stop < len(bits) else None
                if following and following[:2] == (word, index + 1):
                    continue
                value, width = word.get_value_at(self._start_cycle + stage), stop - start
                parts.append(value if width == len(value) else value[index + 1 - width : index + 1])
            start = stop
        return _invert_bits(Cat(*parts), mask)

    def _build_adder(self, adder: Adder, unchained_column_count: int) -> Value:
        a, b, carry, _, inverted, stage = adder
        chain_length = len(a) - unchained_column_count if adder.chained else 0
        if chain_length:
            # The carry goes in through an extra low column. Dropping that column again also
            # keeps synthesis from merging adders into one many-operand sum, at twice the size.
            left = self.gather_bits([carry, *a[:chain_length]], stage, inverted)
            right = self.gather_bits([ONE ^ inverted, *b[:chain_length]], stage, inverted)
            value = (left + right)[1:]
        else:
            value = self.gather_bits([carry], stage, inverted)
        for pair in zip(a[chain_length:], b[chain_length:], strict=True):
            x, y = (self.gather_bits([bit], stage, inverted) for bit in pair)
            value = Cat(value[:-1], (x + y + value[-1])[:2])
        return value


def _invert_bits(value: Value, mask: int) -> Value:
    return value ^ Const(mask, len(value)) if mask else value
