"""Differential test of the cells' and-inverter graphs against Icarus Verilog."""

import random
import subprocess

from perceptron_sim.backends.formal.abc_solver import Deadline
from perceptron_sim.backends.formal.cell_netlist import read_netlist
from perceptron_sim.backends.formal.linear_forms import word_to_form
from perceptron_sim.backends.formal.time_frames import TimeFrames
from perceptron_sim.backends.formal.word_arithmetic import WordArithmetic
from perceptron_sim.logic.cones import Cone
from tools import needs, needs_fpga

LEAVES = ["a", "b", "c", "$signed(a)", "b[2:1]", "{a, c}", "4'sd5", "-4'sd3", "3'd6", "2", "-7"]
OPERATORS = "+ + + - - * * & | ^ ~^ < <= > >= == != && ||".split()  # noqa: SIM905
SHIFTS = ["<<", ">>", "<<<", ">>>"]


def generate_expression(rng, depth, leaves):
    if not depth:
        return rng.choice(leaves)
    left, right = (generate_expression(rng, rng.randrange(depth), leaves) for _ in "lr")
    return rng.choice(
        [f"({left} {rng.choice(OPERATORS)} {right})"] * 6
        + [
            f"({left} {rng.choice(SHIFTS)} {rng.choice(['c', '1', 'a'])})",
            f"({rng.choice('-~!|&^')}({left}))",
            f"(c[0] ? {left} : {right})",
            "wide[c + 1 +: 3]",
        ]
    )


def generate_module(count):
    rng, leaves, lines = random.Random(0), list(LEAVES), []
    for index in range(count):
        shape = f"{rng.choice(['', 'signed'])} [{rng.randrange(12)}:0]"
        lines.append(f"wire {shape} t{index} = {generate_expression(rng, 3, leaves)};")
        leaves = [*LEAVES, *(f"t{n}" for n in range(index + 1)[-8:])]
    lines += [f"assign y[{12 * n} +: 12] = t{n};" for n in range(count)]
    ports = f"input [2:0] a, input signed [3:0] b, input [1:0] c, output [{12 * count - 1}:0] y"
    return (
        f"module m({ports});\nwire [9:0] wide = {{a, b, a}};\n" + "\n".join(lines) + "\nendmodule\n"
    )


@needs_fpga
@needs("iverilog", "vvp")
def test_random_expressions_agree_with_icarus_on_every_input(tmp_path):
    count = 300
    (tmp_path / "m.v").write_text(generate_module(count))
    (tmp_path / "tb.v").write_text(
        f"module tb; integer i; wire [{12 * count - 1}:0] y; m m(i[2:0], i[6:3], i[8:7], y);\n"
        'initial for (i = 0; i < 512; i = i + 1) #1 $display("%b", y); endmodule\n'
    )
    subprocess.run(["iverilog", "-o", "m.vvp", "m.v", "tb.v"], cwd=tmp_path, check=True)
    icarus_output = subprocess.check_output(["vvp", "m.vvp"], cwd=tmp_path, text=True).split()

    arithmetic, deadline = WordArithmetic(), Deadline(120)
    frames = TimeFrames(read_netlist(tmp_path / "m.v", deadline), arithmetic, deadline, None)
    bits = arithmetic.aig.add_variables(9)
    for port, word in zip("abc", (bits[:3], bits[3:7], bits[7:]), strict=True):
        frames.drive_input(port, word)
    y = frames.read_output("y")
    cone = Cone(arithmetic.aig, range(2 * len(arithmetic.aig)))
    columns = {bit: sum((i >> n & 1) << i for i in range(512)) for n, bit in enumerate(bits)}
    values = cone.simulate(columns, 512)
    assert [
        "".join(str(values[bit] >> i & 1) for bit in y[::-1]) for i in range(512)
    ] == icarus_output

    def evaluate_form(form, case):
        return sum(c * (values[2 * node] >> case & 1 if node else 1) for node, c in form.items())

    # The recorded equations and margins hold on the simulated values.
    for start in range(0, len(y), 12):
        form = word_to_form(y[start : start + 12])
        expanded, margins = (
            arithmetic.equations.expand_form(form),
            [*arithmetic.iter_margin_forms(y[start])],
        )
        for case in range(0, 512, 37):
            assert evaluate_form(expanded, case) == evaluate_form(form, case)
            assert {evaluate_form(m, case) > 0 for m in margins} == {values[y[start]] >> case & 1}
