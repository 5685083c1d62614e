"""The BENCH, BLIF and AIGER readers."""

import pytest

from tools import ROOT

CASES = ROOT / "tests/cases/logic"
ADDER = {"s": "01101001", "co": "00010111"}
BLIF_ADDER = """\
.model adder  # two half adders
.inputs a b \\
  ci
.outputs s co
.subckt half x=a y=b s=p c=g
.subckt half x=p y=ci s=s c=t
.names g t co
00 0
.end

.model half
.inputs x y
.outputs s c
.names x y only
10 1
01 1
.conn only s
.names x y c
11 1
.end
"""
HEAD = ".model m\n.inputs a b clk\n.outputs y\n"


def test_bench_gates_in_any_order_with_numeric_names(read):
    text = "# adder\nINPUT(0)\nINPUT(1)\ninput( ci )\nOUTPUT(s)\nOUTPUT(co)\n"
    text += "co = NAND(7, 8)\ns=xor(0,1,ci)\n7 = NAND(0, 1)\n8 = NOT(9)\n9 = AND(ci, p)\n"
    adder = read("a.bench", text + "p = BUFF(o)\no = OR(0, 1)\n")
    assert (adder.inputs, adder.tables, len(adder.neurons)) == ("0 1 ci", ADDER, 2)


def test_bench_flip_flop(read):
    toggle = read("a.bench", "INPUT(t)\nOUTPUT(q)\nq = DFF(d)\nd = XOR(q, t)\n")
    assert toggle.run("1 0 1 1 0") == {"q": "01101"}


def test_bench_lut_has_first_input_as_least_significant_bit(read):
    assert read(CASES / "lut.bench").tables == {"r": "0001"}
    text = "INPUT(a)\nINPUT(b)\nOUTPUT(y)\nOUTPUT(z)\ny = LUT 0x2 (a, b)\nz = LUT 0x08 (b, vdd)"
    assert read("a.bench", text).tables == {"y": "0010", "z": "0101"}


@pytest.mark.parametrize(
    ("name", "clock"), [("abc_counter.bench", "0"), ("yosys_counter.blif", "")]
)
def test_counters_written_by_abc_and_yosys(read, name, clock):
    reset_and_enable = ["01", "01", "00", "01", "01", "01", "10", "00"]
    outputs = read(CASES / name).run(" ".join(clock + row for row in reset_and_enable))
    assert outputs == {"q[0]": "01001010", "q[1]": "00111000"}


def test_blif_subcircuits(read):
    adder = read("a.blif", BLIF_ADDER)
    assert (adder.inputs, adder.tables, len(adder.neurons)) == ("a b ci", ADDER, 2)


def test_blif_constants_and_feedthrough(read):
    text = ".inputs a\n.outputs zero one a\n.names zero\n.names one\n1\n"
    assert read("a.blif", text).circuit.outputs == (("zero", "0"), ("one", "1"), ("a", "a"))


@pytest.mark.parametrize(
    ("latch", "inputs", "y"),
    [("re clk 1", "a b", "1010"), ("re clk 2", "a b", "0010"), ("re copy 0", "a b", "0010")],
)
def test_blif_latch_initial_value_and_clock(read, latch, inputs, y):
    design = read("a.blif", f"{HEAD}.latch a y {latch}\n.names clk copy\n1 1\n")
    assert (design.inputs, design.run("00 10 00 00")) == (inputs, {"y": y})


def test_aiger_ascii_and_binary(read):
    """A toggle that starts at 1, and its input AND NOT its state."""
    names = "i0 t\nl0 state\no0 q\no1 rises\nc\nany comment\n"
    text = "aag 5 1 1 2 3\n2\n4 11 1\n4\n6\n10 9 7\n6 5 2\n8 4 3\n" + names
    binary = b"aig 5 1 1 2 3\n11 1\n4\n6\n\x01\x03\x04\x01\x01\x02" + names.encode()
    for design in (read("a.aag", text), read("a.aig", binary)):
        assert (design.inputs, design.run("0 1 0 1 1")) == ("t", {"q": "11001", "rises": "00010"})


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.bench", "INPUT(a)\nOUTPUT(y)\ny = FOO(a)", "line 3: unknown gate 'FOO'"),
        ("a.bench", "INPUT(a)\nOUTPUT(y)\ny = NOT(a, a)", "line 3: NOT cannot have 2 inputs"),
        ("a.bench", "INPUT(a)\nOUTPUT(y)\ny = AND(a, b)", "line 3: 'b' is neither an input"),
        ("a.bench", "INPUT(a)\nOUTPUT(y)\ny = AND(a, y)", "line 3: y -> y is a loop"),
        ("a.bench", "INPUT(a)\nOUTPUT y", "line 2: expected INPUT(a)"),
        ("a.bench", "INPUT(a)\ny = AND(a, )", "line 2: input 2 of this gate has no name"),
        ("a.bench", "INPUT(a)\ny = LUT 0x8 (a)", "line 2: a LUT of 1 input needs a hexadecimal"),
        ("a.bench", "INPUT(a)\ny = DFFRSE(a, a, gnd, gnd, gnd)", "line 2: the last four pins"),
        ("a.blif", ".inputs a \\\n b \\\n a", "line 3: 'a' already has a value"),
        ("a.blif", HEAD + ".clock c\n.names c\n", "as an input on line 4"),
        ("a.blif", HEAD + ".subckt n =a\n.model n", "line 4: expected each port once"),
        (
            "a.blif",
            HEAD + ".subckt n z=y\n.model n\n.inputs x\n.outputs z\n.conn x z",
            "line 4: the input 'x' of 'n' is not connected",
        ),
        ("a.aig", "aig 6 5 0 1 1\n12\n\x0a\x00?\n", "line 4: expected a name"),
        ("a.aig", "aig 3 2 0 1 1\n6\n\x05\x05", "gate section is truncated or corrupt"),
        ("a.bench", "INPUT(a)", "a.bench: the circuit has no output"),
        ("a.blif", HEAD, "line 3: the output 'y' is never assigned"),
        ("a.blif", HEAD + ".names a y\n1 1\n.names b y\n1 1", "line 6: 'y' is assigned twice"),
        ("a.blif", HEAD + ".names a b y\n11 1\n11 0", "line 6: this row contradicts line 5"),
        ("a.blif", HEAD + ".names a b y\n1z 1", "line 5: a row needs a 0, 1 or -"),
        ("a.blif", HEAD + ".latch a y ah clk 0", "line 4: type ah is a latch"),
        ("a.blif", HEAD + ".latch a y fe clk 0", "line 4: a falling edge"),
        ("a.blif", HEAD + ".latch a q re clk\n.latch q y re b", "line 5: 'b' is a second clock"),
        ("a.blif", HEAD + ".latch clk y re clk", "line 4: the clock 'clk' also feeds logic"),
        ("a.blif", HEAD + ".subckt m a=a b=b y=y", "line 4: the model 'm' uses itself"),
        ("a.blif", HEAD + ".gate nand2 a=a b=b O=y", "line 4: cannot read this .gate"),
        ("a.aag", "aag 3 2 0 1 1\n2\n4\n6\n6 2 9\n", "line 5: '8' is neither an input"),
        ("a.aag", "aag 3 2 0 1 1\n2\n4\n6\n", "line 5: expected a gate's three literals"),
        ("a.aig", "aig 3 2 0 1 1\n6\n", "gate section is truncated"),
        ("a.aig", "aig 999999999 2 0 1 999999997\n", "line 1: the logic passes the limit"),
        ("a.aig", "\x89PNG", "line 1: expected an AIGER header"),
    ],
)
def test_error_names_line(assert_rejected, name, text, message):
    assert_rejected(message, name, text)
