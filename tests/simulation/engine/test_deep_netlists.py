# amaranth: UnusedElaboratable=no
"""Netlists that are deeper than Python's default recursion limit."""

from itertools import pairwise

import numpy as np
from amaranth.hdl import Cat, Module, Mux, Signal

from perceptron_sim.simulation.engine import (
    InputFeed,
    SignalTap,
    SimulationBench,
    compiled_engine,
    create_engine,
)

DEPTH = 1100


def test_adder_chain_in_generic_and_specialized_code(monkeypatch):
    m, phase, chain = Module(), Signal(), [Signal(8) for _ in range(DEPTH + 1)]
    m.d.comb += [sink.eq(source + phase) for source, sink in pairwise(chain)]
    m.d.sync += [chain[0].eq(chain[-1]), phase.eq(~phase)]
    engine = create_engine(SimulationBench(m, [], [], state=chain[:1]))
    engine.run([], [], 6)
    assert engine.read_state() == [3 * DEPTH % 256]

    monkeypatch.setattr(compiled_engine, "TRACE_GAP_CYCLES", 101)
    engine.specialize([], 100)
    engine.run([], [], 100)
    assert engine._specialized_code is not None
    assert engine.read_state() == [53 * DEPTH % 256]


def test_multiplexer_chain_with_a_chain_of_enables():
    m, x, total = Module(), Signal(8), Signal(16)
    enable, value = x[0], total + 1
    for index in range(DEPTH):
        next_enable, next_value = Signal(), Signal(16)
        m.d.comb += next_enable.eq(enable & (x != 2 * index + 3))
        m.d.comb += next_value.eq(Mux(x != 1000 + index + total[:8], value, total))
        enable, value = next_enable, next_value
    m.d.sync += total.eq(Mux(enable, value, total))
    engine = create_engine(SimulationBench(m, [InputFeed(x)], [], state=[total]))
    engine.run([np.uint8([1, 0, 1, 3, 255, 1])], [], 6)
    assert engine.read_state() == [3]


def test_parallel_chains_that_share_a_vector():
    m, registers, ends = Module(), [Signal(8, init=lane) for lane in range(4)], []
    for register in registers:
        chain = [register, *(Signal(8) for _ in range(DEPTH // 2))]
        m.d.comb += [sink.eq(source + 1) for source, sink in pairwise(chain)]
        m.d.sync += register.eq(chain[-1])
        ends.append(chain[-1])
    engine = create_engine(SimulationBench(m, [], [SignalTap([sum(ends)])]))
    expected = [sum((lane + cycle * (DEPTH // 2)) % 256 for lane in range(4)) for cycle in (1, 2)]
    assert engine.run([], [2], 2).records[0][0].tolist() == expected


def test_shift_register_whose_stages_cannot_share_a_vector():
    m, stages = Module(), [Signal(65, init=index) for index in range(DEPTH)]
    m.d.sync += [sink.eq(source) for source, sink in pairwise(stages)]
    engine = create_engine(SimulationBench(m, [], [], state=[stages[-1]]))
    engine.run([], [], 7)
    assert engine.read_state() == [DEPTH - 8]


def test_value_that_spans_many_feeds():
    bits = [Signal() for _ in range(70)]
    feeds = [InputFeed(bit) for bit in bits]
    engine = create_engine(SimulationBench(Module(), feeds, [SignalTap([Cat(bits)])]))
    stimulus = [np.uint8([index % 2]) for index in range(70)]
    assert engine.run(stimulus, [1], 1).records[0][0].tolist() == [int("10" * 35, 2)]
