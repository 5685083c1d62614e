"""Phase-specialized code, compared with the generic code and with Amaranth's simulator."""

import random
from itertools import pairwise

import numpy as np
import pytest
from amaranth.hdl import Cat, Module, Mux, Shape, Signal

from perceptron_hdl import Format, Inputs, LearnerParameters, learning_core
from perceptron_sim.simulation.core_simulator import build_learning_bench
from perceptron_sim.simulation.engine import (
    InputFeed,
    SignalTap,
    SimulationBench,
    compiled_engine,
    control_phases,
    create_engine,
    known_bits,
    liveness,
    simulation_loop,
    state_layout,
)
from perceptron_sim.simulation.engine.control_phases import find_phases as find
from random_logic import add_memory, expression

CYCLES = 60


@pytest.fixture(autouse=True)
def short_traces(monkeypatch):
    for name, value in {
        "SPECIALIZATION_THRESHOLD_CYCLES": 0,
        "TRACE_WINDOW_COUNT": 2,
        "TRACE_WINDOW_CYCLES": 256,
        "TRACE_GAP_CYCLES": 101,
    }.items():
        monkeypatch.setattr(compiled_engine, name, value)


@pytest.fixture(params=["local", "in place"])
def register_layout(monkeypatch, request):
    if request.param == "in place":
        monkeypatch.setattr(state_layout, "IN_PLACE_THRESHOLD_BYTES", 0)


@pytest.fixture
def aggressive_specialization(monkeypatch):
    monkeypatch.setattr(compiled_engine, "MISS_RATE_LIMITS", (0.1, 1 / 16))
    monkeypatch.setattr(control_phases, "MAX_PHASES", 8)


def create_sequenced_bench(seed):
    """Return random logic controlled by a counter that the input occasionally overwrites."""
    rng, m = random.Random(seed), Module()
    x, step, history = Signal(8), Signal(3), Signal(3)
    m.d.sync += step.eq(Mux(step == rng.randint(2, 6), 0, step + 1))
    m.d.sync += history.eq(Cat(x[0], step[0], history[1]))
    with m.If((x > 240) & (step == 0 if seed % 2 else 1)):
        m.d.sync += step.eq(x)
    registers = [Signal(Shape(rng.randint(1, 6), rng.random() < 0.3)) for _ in range(4)]
    pool = [step, history, step == 1, *registers]
    state = [*registers, add_memory(rng, m, pool)]
    for register in registers:
        with m.If(expression(rng, pool, 1)[0]):
            m.d.sync += register.eq(expression(rng, pool))
        with m.Elif(step == rng.randrange(3)):
            m.d.sync += register.eq(expression(rng, [x, *pool], 1))
    stages = [x, *(Signal(8) for _ in range(3))]  # most of this pipeline's values are dead
    m.d.sync += [sink.eq(source + 1) for source, sink in pairwise(stages)]
    state.append(accumulator := Signal(8))
    with m.If(step == 1):
        m.d.sync += accumulator.eq(accumulator + stages[-1])
    taps = [SignalTap([expression(rng, pool) for _ in range(4)] + pool), SignalTap([x], step == 1)]
    return SimulationBench(m, [InputFeed(x)], taps, (x == 7) & (step == 0), state)


def run_batches(simulator, stimuli, limits, cycles):
    observations = []
    for stimulus in stimuli:
        batch = simulator.run(stimulus, limits, cycles)
        observations += [batch.cycles, batch.stopped, simulator.read_state()]
        observations += [column.tolist() for tap in batch.records for column in tap]
    return observations


def check_random_circuit(seed):
    """Compare both engines, and return whether specialized code was in use at the end.

    The phases are traced on a batch that leaves the counter undisturbed, unlike the later batches.
    """
    rng = np.random.default_rng(seed)
    stimuli = [
        [rng.integers(*bounds, CYCLES, np.uint8)] for bounds in ((8, 240), (0, 256), (0, 256))
    ]
    compiled, reference = (
        create_engine(create_sequenced_bench(seed), engine) for engine in ("compiled", "amaranth")
    )
    batches = stimuli, [CYCLES, 12], CYCLES
    assert run_batches(compiled, *batches) == run_batches(reference, *batches)
    return compiled._specialized_code is not None


def test_specialized_code_matches_amaranth_on_untraced_inputs(
    monkeypatch, aggressive_specialization, register_layout
):
    skipped = []

    def record_dead_registers(*arguments):
        skipped.append(liveness.find_dead_registers(*arguments))
        return skipped[-1]

    monkeypatch.setattr(simulation_loop, "find_dead_registers", record_dead_registers)
    assert sum(map(check_random_circuit, range(10))) > 7
    assert any(skipped)


def test_injected_known_bits_bug_is_detected(monkeypatch, aggressive_specialization):
    monkeypatch.setattr(known_bits, "ALL_UNKNOWN", known_bits.KnownBits(0, -2))
    with pytest.raises(AssertionError):
        check_random_circuit(0)


def test_injected_liveness_bug_is_detected(monkeypatch, aggressive_specialization):
    def assume_unknown_bits_are_zero(bits):
        return known_bits.KnownBitsAnalysis(
            {node: known_bits.KnownBits(ones) for node, (ones, _) in bits.items()}
        )

    monkeypatch.setattr(liveness, "KnownBitsAnalysis", assume_unknown_bits_are_zero)
    with pytest.raises(AssertionError):
        for seed in range(4):
            check_random_circuit(seed)


@pytest.mark.parametrize(("core", "classes"), [("parallel", 2), ("pipelined", 2), ("folded", 3)])
def test_specialized_learning_core_matches_generic_code(
    monkeypatch, register_layout, core, classes
):
    rng = np.random.default_rng(0)
    codes, targets = rng.integers(-8, 8, (700, 4), np.int8), rng.integers(0, classes, 700)
    parameters = LearnerParameters.from_zero(Inputs(4, Format.parse("s4")), 8, classes=classes)
    bench, stimulus = build_learning_bench(
        learning_core(parameters, core), codes, targets, epochs=4
    )
    monkeypatch.setattr(compiled_engine, "MISS_RATE_LIMITS", (1 / 500, 0.3))
    specialized = create_engine(bench)
    observations = run_batches(specialized, [stimulus] * 4, [701], 10**6)
    assert specialized._specialized_code is not None

    monkeypatch.setattr(compiled_engine, "SPECIALIZATION_THRESHOLD_CYCLES", 10**9)
    assert observations == run_batches(create_engine(bench), [stimulus] * 4, [701], 10**6)


def test_stale_phases_are_discarded_and_traced_again():
    m, x, mode, total = Module(), Signal(8), Signal(), Signal(32)
    m.d.sync += [mode.eq(x[0]), total.eq(total + Mux(mode, 3, 1))]
    simulator = create_engine(SimulationBench(m, [InputFeed(x)], [], state=[total]))
    simulator.run([np.zeros(500, np.uint8)], [], 500)
    first = simulator._specialized_code
    simulator.run([np.ones(500, np.uint8)], [], 500)
    assert first is not None
    assert simulator._specialized_code is None
    simulator.run([np.ones(500, np.uint8)], [], 500)
    assert simulator._specialized_code is not None
    assert simulator.read_state() == [501 + 3 * 999]


def test_register_with_long_zero_intervals_gives_two_phases(monkeypatch, register_layout):
    def create_bench():
        m, x, enables, total = Module(), Signal(8), Signal(20), Signal(32)
        m.d.sync += [enables.eq(x * 99), total.eq(total + enables * 3 + ~enables.any())]
        return SimulationBench(m, [InputFeed(x)], [SignalTap([total])], state=[total])

    found_phases, x = [], np.repeat(np.uint8([0, 9, 0, 200, 3, 0]), 70)
    monkeypatch.setattr(
        compiled_engine, "find_phases", lambda *a: found_phases.append(find(*a)) or found_phases[-1]
    )
    batches = [[x], [x[::-1]]], [len(x)], len(x)
    assert run_batches(create_engine(create_bench()), *batches) == run_batches(
        create_engine(create_bench(), "amaranth"), *batches
    )
    assert len(found_phases[0]) == 2


def test_specialization_is_skipped_above_max_lines(monkeypatch, aggressive_specialization):
    assert check_random_circuit(2)
    monkeypatch.setattr(simulation_loop, "MAX_LINES", 0)
    assert not check_random_circuit(2)
