"""The compiled engine, compared with Amaranth's simulator on random circuits."""

import random

import numpy as np
import pytest
from amaranth.hdl import Cat, Module, Mux, ResetSignal, Shape, Signal
from hypothesis import given, settings
from hypothesis import strategies as st

from perceptron_sim.simulation.engine import (
    InputFeed,
    SignalTap,
    SimulationBench,
    bit_parallel,
    compiled_engine,
    create_engine,
    expression_graph,
    llvm_expressions,
    state_layout,
    vectorization,
)
from random_logic import add_memory, expression, shape

CYCLES = 24


def create_random_bench(seed):
    """Return random logic, with one random expression repeated across vectorizable lanes."""
    rng, m = random.Random(seed), Module()
    vectorization, lane_shape = rng.choice([4, 5, 8, 19]), shape(rng)
    inputs = [Signal(shape(rng)) for _ in range(3)]
    xs = [Signal(Shape(16, lane_shape.signed)) for _ in range(vectorization)]
    ws = [
        Signal(lane_shape, init=rng.getrandbits(lane_shape.width - 1)) for _ in range(vectorization)
    ]
    registers = [Signal(s, init=rng.getrandbits(s.width - 1)) for s in map(shape, [rng] * 3)]
    pool, state, feeds = inputs + registers, registers + ws, [Cat(inputs), Cat(xs)]

    if rng.random() < 0.4:
        state.append(add_memory(rng, m, pool))
    else:  # Amaranth's simulator resets a read port's register, where its netlist does not
        m.d.comb += ResetSignal().eq(xs[0][:3] == 0)
    expression_seed = rng.random()
    terms = [
        expression(random.Random(expression_seed), [x, w, x, w, pool[0]])
        for x, w in zip(xs, ws, strict=True)
    ]
    with m.If(xs[1][0] | (rng.random() < 0.5)):
        m.d.sync += [w.eq(term) for w, term in zip(ws, terms, strict=True)]
    pool += [sum(terms), Cat(term[0] for term in terms).any()]

    for target in [Signal(shape(rng)) for _ in range(6)] + registers:
        domain = m.d.sync if any(target is r for r in registers) else m.d.comb
        with m.If(expression(rng, pool, 1)[0]):
            domain += target.eq(expression(rng, pool))
        with m.Elif(expression(rng, pool, 1).any()):
            domain += target[rng.randrange(len(target)) :][:20].eq(expression(rng, pool))
        pool.append(target)
    return SimulationBench(
        m,
        [InputFeed(f) for f in feeds],
        [SignalTap(pool), SignalTap(pool[:2], pool[-1][0])],
        0,
        state,
    )


def create_ring_bench(seed):
    """Return interdependent vectors, scalars and a memory that only ``read_state`` observes."""
    rng, m, x = random.Random(seed), Module(), Signal(16)
    rows = [
        [Signal(register_shape, init=rng.randrange(2)) for _ in range(rng.choice([1, 8, 8, 11]))]
        for register_shape in (Shape(rng.choice([1, 5, 15, 20]), False) for _ in range(6))
    ]
    pool = [x, *(rng.choice(row) for row in rows)]
    state = [add_memory(rng, m, pool), *(register for row in rows for register in row)]
    for row in rows:
        expression_seed, shared, (a, b) = rng.random(), rng.choice(pool), rng.sample(rows, 2)
        with m.If(x[rng.randrange(2)] | (rng.random() < 0.5)):
            for lane, register in enumerate(row):
                operands = [a[lane % len(a)], b[lane % len(b)], shared]
                m.d.sync += register.eq(
                    sum(operands) + expression(random.Random(expression_seed), operands)
                )
    return SimulationBench(
        m, [InputFeed(x), InputFeed(Signal())], [SignalTap([x]), SignalTap([x])], 0, state
    )


def create_stateless_bench(seed):
    rng, m = random.Random(seed), Module()
    pool = [Signal(shape(rng)) for _ in range(4)]
    feed = InputFeed(Cat(pool[:3]))
    for _ in range(12):
        pool.append(Signal(shape(rng)))
        m.d.comb += pool[-1].eq(expression(rng, pool[:-1]))
    return SimulationBench(m, [feed, InputFeed(pool[3])], [SignalTap(pool), SignalTap(pool[:1])])


def create_narrow_bench(seed):
    rng, m = random.Random(seed), Module()
    pool = [Signal(Shape(rng.randint(1, 9), rng.random() < 0.5)) for _ in range(7)]
    for count in range(3, len(pool)):
        m.d.comb += pool[count].eq(expression(rng, pool[:count]))
    return SimulationBench(
        m, [InputFeed(Cat(pool[:2])), InputFeed(pool[2])], [SignalTap(pool), SignalTap(pool[:1])]
    )


def run_batches(seed, engine, create_bench=create_random_bench):
    bench = create_bench(seed)
    simulator = create_engine(bench, engine)
    rng, observations = np.random.default_rng(seed), []
    for _ in range(2):
        stimulus = rng.integers(0, 256, (2, CYCLES, 40), np.uint8)
        stimulus[:, ::3] = rng.choice(np.uint8([0, 127, 128, 255]), stimulus[:, ::3].shape)
        sizes = [-(-len(feed.target) // 8) for feed in bench.feeds]
        rows = [array[:, :size] for array, size in zip(stimulus, sizes, strict=True)]
        batch = simulator.run(rows, [CYCLES, CYCLES // 2], CYCLES)
        observations += [batch.cycles, simulator.read_state()]
        observations += [column.tolist() for tap in batch.records for column in tap]
    return observations


@pytest.mark.parametrize("create_bench", [create_random_bench, create_stateless_bench])
@settings(max_examples=60)
@given(seed=st.integers(0, 2**32))
def test_engines_agree(create_bench, seed):
    assert run_batches(seed, "compiled", create_bench) == run_batches(
        seed, "amaranth", create_bench
    )


@pytest.mark.parametrize("limit", [0, 10**6], ids=["in place", "local"])
def test_interdependent_registers_update_simultaneously(monkeypatch, limit):
    monkeypatch.setattr(state_layout, "IN_PLACE_THRESHOLD_BYTES", limit)
    for seed in range(8):
        assert run_batches(seed, "compiled", create_ring_bench) == run_batches(
            seed, "amaranth", create_ring_bench
        )
    for seed in range(8 if limit == 0 else 0):
        assert run_batches(seed, "compiled") == run_batches(seed, "amaranth")


def test_switch_from_unoptimized_to_optimized_code_preserves_results(monkeypatch):
    # With one iteration, registers that are not isomorphic share vectors.
    monkeypatch.setattr(vectorization, "MAX_REFINEMENT_ITERATIONS", 1)
    for name, value in {
        "MAX_EAGERLY_OPTIMIZED_LINES": 0,
        "OPTIMIZATION_CYCLES_PER_LINE": 1e-9,
        "MAX_BASIC_BLOCK_LINES": 3,
    }.items():
        monkeypatch.setattr(compiled_engine, name, value)
    for seed, create_bench in enumerate([create_random_bench, create_ring_bench] * 3):
        assert run_batches(seed, "compiled", create_bench) == run_batches(
            seed, "amaranth", create_bench
        )


def test_injected_read_after_write_bug_is_detected(monkeypatch):
    monkeypatch.setattr(llvm_expressions.LlvmExpressionWriter, "preserve_pack", lambda *_: None)
    with pytest.raises(AssertionError):
        for seed in range(8):
            assert run_batches(seed, "compiled", create_ring_bench) == run_batches(
                seed, "amaranth", create_ring_bench
            )


def test_sign_peepholes_and_similar_patterns_match_amaranth():
    def create_bench(_):
        m, c, d, w, x = Module(), Signal(), Signal(), Signal(Shape(9, True)), Signal(Shape(5, True))
        values = [
            Mux(c, -a, Mux(d, b, zero)) for a, b, zero in [(x, x, 0), (x, w, 0), (x, x, 1)]
        ] + [
            w + Mux(c, a, ~b) + carry
            for a, b, carry in [(x, x, ~c), (x, w, ~c), (x, x, c), (*[Mux(d, x, 0)] * 2, ~c)]
        ]
        signs = [x[:2].as_signed(), x[:3].as_signed()]
        values += [Mux(s < 0, -w, Mux(s[bit], w, 0)) for s in signs for bit in (0, 1)]
        return SimulationBench(
            m, [InputFeed(Cat(c, d, w)), InputFeed(x)], [SignalTap(values), SignalTap([c])]
        )

    assert run_batches(0, "compiled", create_bench) == run_batches(0, "amaranth", create_bench)


def test_bit_parallel_evaluator_matches_array_evaluator(monkeypatch):
    bit_parallel_count = 0
    for seed in range(100):
        monkeypatch.setattr(bit_parallel, "MAX_MEAN_WIDTH", -1)
        expected = run_batches(seed, "compiled", create_narrow_bench)
        monkeypatch.setattr(bit_parallel, "MAX_MEAN_WIDTH", 1000)
        monkeypatch.setattr(bit_parallel.BitParallelEvaluator, "block_size", 7 + seed)
        assert run_batches(seed, "compiled", create_narrow_bench) == expected
        bit_parallel_count += isinstance(
            create_engine(create_narrow_bench(seed))._evaluator, bit_parallel.BitParallelEvaluator
        )
    assert bit_parallel_count > 20


def test_injected_truncation_bug_is_detected(monkeypatch):
    monkeypatch.setattr(
        expression_graph.Node, "is_within", lambda node, _: node.op == "add" or node.bits == 1
    )
    with pytest.raises(AssertionError):
        for seed in range(5):
            assert run_batches(seed, "compiled") == run_batches(seed, "amaranth")
