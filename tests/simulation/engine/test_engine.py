# amaranth: UnusedElaboratable=no
import numpy as np
import pytest
from amaranth.hdl import ClockDomain, Instance, Module, Signal
from amaranth.lib.memory import Memory

from perceptron_sim.simulation.engine import (
    ENGINES,
    InputFeed,
    SignalTap,
    SimulationBench,
    create_engine,
)


def create_accumulator_bench():
    """Return a bench that accumulates a table and stops once the total exceeds 100."""
    m, index, item, total = Module(), Signal(2), Signal(8), Signal(8)
    m.d.sync += [index.eq(index + 1), total.eq(total + item)]
    return SimulationBench(
        m, [InputFeed(item, index)], [SignalTap([total], index == 0)], total > 100, [total]
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_batch_ends_on_cycle_limit_record_limit_or_stop(engine):
    simulation, table = create_engine(create_accumulator_bench(), engine), [np.uint8([1, 2, 3, 4])]

    batch = simulation.run(table, [9], cycles=6)
    assert (batch.cycles, batch.records[0][0].tolist(), simulation.read_state()) == (
        6,
        [0, 10],
        [13],
    )

    batch = simulation.run(table, [2], cycles=99)
    assert (batch.cycles, batch.records[0][0].tolist(), batch.stopped) == (7, [20, 30], False)

    batch = simulation.run(table, [99], cycles=99)
    assert (batch.stopped, simulation.read_state()) == (True, [103])


def test_run_rejects_undersized_stimulus():
    x = Signal(16)
    simulation = create_engine(SimulationBench(Module(), [InputFeed(x)], [SignalTap([x])]))
    for rows in (np.zeros(4, np.uint8), np.zeros(3, np.uint16)):
        with pytest.raises(IndexError, match="requires 2 bytes per cycle"):
            simulation.run([rows], [4], 4)


def test_only_identical_memories_are_merged():
    def create_bench():
        m, word, read_values = Module(), Signal(64), []
        for lane in range(10):
            memory = Memory(shape=8, depth=8, init=[lane == 8])  # lanes 8 and 9 differ
            m.submodules += memory
            writer, reader = memory.write_port(), memory.read_port()
            m.d.comb += [writer.addr.eq(word[:3]), writer.data.eq(word[3:]), writer.en.eq(1)]
            m.d.comb += reader.addr.eq(word.word_select(lane, 6))
            if lane == 9:
                m.d.comb += writer.en.eq(word[63])
            read_values.append(reader.data)
        return SimulationBench(m, [InputFeed(word)], [SignalTap(read_values)])

    words = [np.random.default_rng(0).integers(0, 2**64, 40, np.uint64)]
    compiled, reference = (
        create_engine(create_bench(), engine).run(words, [40], 40).records for engine in ENGINES
    )
    assert np.array_equal(compiled, reference)


def add_instance(m, y):
    m.submodules += Instance("SB_LUT4", o_O=y)


def add_second_clock(m, y):
    m.domains.other = ClockDomain()
    m.d.other += y.eq(~y)


def add_division(m, y):
    m.d.sync += y.eq(y // 3)


@pytest.mark.parametrize(
    ("add_logic", "feature"),
    [(add_instance, "Instance"), (add_second_clock, "second clock"), (add_division, "//")],
)
def test_unsupported_logic_raises_not_implemented_error(add_logic, feature):
    m, y = Module(), Signal(4)
    add_logic(m, y)
    with pytest.raises(NotImplementedError, match=feature):
        create_engine(SimulationBench(m, [], [SignalTap([y])]))
