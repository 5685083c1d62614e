"""Tests the Verilog writer, mostly by comparing Icarus with Amaranth's simulator."""

import operator
import random
import re
import subprocess

import pytest
from amaranth.hdl import Array, Cat, Const, EnableInserter, Module, Mux, Shape, Signal
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import Component, In, Out
from amaranth.sim import Simulator

from icarus import simulate
from perceptron_hdl import Format, Inputs, LearnerParameters, learning_core
from perceptron_sim.backends.verilog.verilog_conversion import to_verilog
from tools import needs

OPERATIONS = [
    *(getattr(operator, name) for name in "add sub mul and_ or_ xor eq ne lt le gt ge".split()),  # noqa: SIM905
    lambda a, b: ~a,
    lambda a, b: -a,
    lambda a, b: abs(a),
    lambda a, b: ~a[0] & b.any(),
    lambda a, b: a.all() ^ b.xor(),
    lambda a, b: a[-1] ^ b[0],
    lambda a, b: a[len(a) // 2 :],
    lambda a, b: a.as_signed(),
    lambda a, b: a.as_unsigned(),
    lambda a, b: a << b[:2],
    lambda a, b: a >> b[:2],
    lambda a, b: a.shift_right(1) + Cat(),
    # Amaranth's simulator, unlike its netlist, reads undefined bits past the end of a bare `~a`.
    lambda a, b: Mux(1, a, a).bit_select(b[:2], 3),
    lambda a, b: a[:3].matches("1-0"[: len(a)], 0),
    lambda a, b: Array([a, b, -3])[b[:2]].as_value(),
    lambda a, b: Cat(a[-1], b),
    lambda a, b: Mux(a, b, a),
    lambda a, b: Mux(a[0], ~b[0], a < b),
    lambda a, b: Mux(a > b, Mux(b[0], a + b, 3), a),
]
RESULT_COUNT = 30


class RandomDesign(Component):
    """Random statements on inputs and registers of mixed widths and signs."""

    def __init__(self, seed):
        self.seed = seed
        shapes = [Shape(width, signed) for width in (1, 3) for signed in (False, True)]
        super().__init__(
            {**dict(zip("abcd", map(In, shapes), strict=True)), "y": Out(8 * RESULT_COUNT)}
        )
        self.x = [self.a, self.b, self.c, self.d]

    def elaborate(self, platform):
        rng, modules = random.Random(self.seed), [Module() for _ in range(3)]
        modules[0].submodules += EnableInserter(self.c.any())(modules[1]), modules[2]
        values = [*self.x, Const(5), Const(-2), Signal(3, init=6)]

        def generate_expression(depth=2):
            if not depth:
                return rng.choice(values)
            return rng.choice(OPERATIONS)(
                generate_expression(depth - 1), generate_expression(rng.randrange(depth))
            )

        def add_assignment(m, domain, target, depth):
            kind = rng.randrange(5) if depth else 0
            if kind < 2:
                selector = generate_expression(0)[:1]
                part = [
                    target,
                    target,
                    target[1:],
                    target.word_select(selector, 2),
                    Cat(target[-1], target[:-1]),
                ]
                m.d[domain] += rng.choice(part).eq(generate_expression(3))
            elif kind < 4:
                for block in m.If, m.Elif, lambda _: m.Else():
                    with block(generate_expression().as_unsigned()):
                        for _ in range(rng.randrange(3)):
                            add_assignment(m, domain, target, depth - 1)
            else:
                with m.Switch(Cat(generate_expression(), 0)[:2]):
                    for patterns in rng.choice([[(0,), (1, 3)], [("1-",), (2,)]]):
                        with m.Case(*patterns):
                            add_assignment(m, domain, target, depth - 1)

        for index in range(RESULT_COUNT):
            shape = Shape(rng.choice((1, 3, 8)), rng.random() < 0.5)
            result = Signal(shape, init=-shape.signed, name=rng.choice(["result", "reg", "y"]))
            # The halves of some results have different drivers.
            for target in (result[:4], result[4:]) if shape.width == 8 and index % 2 else (result,):
                m, domain = rng.choice(modules), rng.choice(("comb", "sync"))
                for _ in range(rng.randint(1, 2)):
                    add_assignment(m, domain, target, 2 * (target is result))
            modules[0].d.comb += self.y.word_select(index, 8).eq(result)
            values.append(result)
        return modules[0]


class MemoryDesign(RandomDesign):
    """A memory with each kind of port."""

    def elaborate(self, platform):
        m = Module()
        m.submodules.rows = rows = Memory(shape=4, depth=4, init=[3, 9, 4, 12])
        write = rows.write_port(granularity=2)
        reads = (
            rows.read_port(),
            rows.read_port(transparent_for=[write]),
            rows.read_port(domain="comb"),
        )
        m.d.comb += [write.addr.eq(self.c), write.data.eq(self.d), write.en.eq(Cat(self.a, self.b))]
        m.d.comb += [port.addr.eq(self.d[1:]) for port in reads]
        m.d.comb += self.y.eq(Cat(port.data for port in reads))
        return m


def simulate_in_amaranth(circuit, words):
    outputs = []

    async def drive_inputs(ctx):
        for word in words:
            ctx.set(Cat(circuit.x), word)
            await ctx.tick()
            outputs.append(ctx.get(circuit.y))

    simulator = Simulator(circuit)
    simulator.add_clock(1e-6)
    simulator.add_testbench(drive_inputs)
    simulator.run()
    return outputs


@needs("iverilog")
@pytest.mark.parametrize(
    ("kind", "seed"), [*((RandomDesign, seed) for seed in range(4)), (MemoryDesign, 0)]
)
def test_icarus_matches_amaranth_on_random_designs(kind, seed, tmp_path):
    words = random.Random(0).sample(range(256), 60)
    steps = "".join(f'x = {word}; #1 clk = 1; #1 clk = 0; $display("%0d", y);' for word in words)
    (tmp_path / "all.v").write_text(
        f"{to_verilog(kind(seed), 'random_design')}"
        "module top; reg clk = 0; reg [7:0] x; wire [239:0] y; "
        "random_design dut(clk, 1'b0, x[0], x[1], x[4:2], x[7:5], y); "
        f"initial begin #1 {steps} end endmodule"
    )
    printed = simulate(tmp_path, "all.v").stdout.split()
    assert list(map(int, printed)) == simulate_in_amaranth(kind(seed), words)


def test_only_keep_hierarchy_attribute_is_written():
    class DesignWithAttributes(RandomDesign):
        def elaborate(self, platform):
            m, adder = Module(), Module()
            total = Signal(4, attrs={"keep_hierarchy": 1, "private": "yes"})
            adder.d.comb += total.eq(self.x[2] + self.x[3])
            m.submodules.adder = adder
            m.d.sync += self.y.eq(total)
            return m

    verilog = to_verilog(DesignWithAttributes(0), "top")
    assert "(* keep_hierarchy *)\nmodule top__adder (" in verilog
    assert verilog.count("(*") == 1


def render_learner(kind):
    parameters = LearnerParameters.from_zero(Inputs(3, Format.parse("s8")))
    return to_verilog(learning_core(parameters, kind), "chip")


def test_source_names_are_preserved():
    parallel, folded = render_learner("parallel"), render_learner("folded")
    assert "reg [15:0] w1;" in parallel or "output reg  [15:0] w1" in parallel
    assert "localparam IDLE = " in folded and "_state <= IDLE;" in folded
    assert not re.search(r"\b(_\w+|signal\w*|port_\d\w*)\b", re.sub("//.*", "", parallel + folded))


def test_each_submodule_is_written_once_under_a_heading():
    text = render_learner("parallel")
    assert len(re.findall(r"^  chip__weight_update(_v2)? update_w\d", text, re.M)) == 3
    assert text.count("\nmodule chip__weight_update") == 2  # the bias has a constant input
    assert len(re.findall(r"^// .+\nmodule chip__", text, re.M)) == text.count("\nmodule chip__")


@needs("iverilog", "verilator")
@pytest.mark.parametrize("timescale", ["`timescale 1ns / 1ps", ""])
@pytest.mark.parametrize("order", [1, -1])
def test_export_compiles_in_any_order_with_user_file(timescale, order, tmp_path):
    (tmp_path / "chip.v").write_text(render_learner("parallel"))
    (tmp_path / "mine.v").write_text(
        f"{timescale}\nmodule mine(input a, output b); assign b = a; endmodule\n"
    )
    files = ["chip.v", "mine.v"][::order]
    subprocess.run(
        ["verilator", "--lint-only", "-Wall", "-Wno-MULTITOP", *files], cwd=tmp_path, check=True
    )
    subprocess.run(["iverilog", "-g2005", *files], cwd=tmp_path, check=True)
