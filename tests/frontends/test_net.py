from fractions import Fraction

import pytest

from perceptron_sim.model.evaluation import compute_outputs
from perceptron_sim.model.input_vectors import enumerate_input_rows

ADDER = {"sum": "01101001", "cout": "00010111"}
HALF = "block half(a, b) -> s, c; s = a ^ b; c = a & b; end; "


def test_weighted_sum_defines_one_neuron(read):
    adder = read("examples/full_adder.net")
    assert adder.tables == ADDER
    assert adder.neurons == {
        "cout": (("a", "b", "cin"), (1, 1, 1), -1),
        "sum": (("a", "b", "cin", "cout"), (1, 1, 1, -2), 0),
    }


@pytest.mark.parametrize(
    ("text", "table"),
    [
        ("y = a + b > 1", "0001"),
        ("y = 0.1a + 0.2·b >= 0.3", "0001"),
        ("y = -a - b >= -1", "1110"),
        ("y = a + b <= 1", "1110"),
        ("y = a < b", "0100"),
        ("y = (2*(a - 1/2) + ~b ≥ 2)", "0010"),
        ("a + b' > 1", "0010"),
        ("y = a + a - b*2 > 0", "0010"),
        ("y = a + b", "0111"),
    ],
)
def test_inequality_notations(read, text, table):
    assert read(text).tables == {"y": table}


def test_decimal_weights_are_exact(read):
    model = read("y = 0.5*a + 0.25*b > 0.6").model
    assert model.row(model.circuit.neurons[0]) == (Fraction(-3, 5), 0.5, 0.25)


def test_named_gates_keep_their_structure(read):
    xor = read("t = nand(a, b); y = nand(nand(a, t), nand(b, t)); output y")
    assert (len(xor.neurons), xor.tables) == (4, {"y": "0110"})
    assert xor.neurons["t"] == (("a", "b"), (-5, -5), 6)
    assert len(read("y = not(and(a, b))").neurons) == 2
    assert len(read("y = ~and(a, b)").neurons) == 1
    assert list(read("examples/xor.net").neurons) == ["either", "not_both", "y"]


def test_gates_accept_inverted_and_constant_inputs(read):
    gates = read("p = nand(a, b, c); q = nor(a, ~b, 0); r = maj(a, b, c); s = xnor(a, b, c)")
    assert gates.tables == {"p": "11111110", "q": "00110000", "r": "00010111", "s": "10010110"}
    assert len(gates.neurons) == 5


def test_expressions_share_neurons_and_keep_named_signals(read):
    adder = read("sum = a ^ b ^ cin; cout = a&b | cin&(a ^ b)")
    assert (adder.tables, len(adder.neurons)) == (ADDER, 2)
    assert read("output y; y = t | c; t = a & b").neurons["y"][0] == ("t", "c")


def test_wires_and_constants_add_no_neuron(read):
    wires = read("p = a; q = 1; r = ~a; s = p")
    assert wires.circuit.outputs == (("p", "a"), ("q", "1"), ("r", "r"), ("s", "a"))


@pytest.mark.parametrize(
    ("text", "inputs"),
    [
        ("y = b & t; t = a | b", "b a"),
        ("y = x2 & ~x10 & x1", "x1 x2 x10"),
        ("y = d[0] | e | d[1]", "d[1] d[0] e"),
        ("F(C, B, A) = A'B + C", "C B A"),
        ("F(A, B, C) = Σm(1)", "A B C"),
        ("f = Σm(1); g = Σm(7)", "x1 x2 x3"),
        ("S = A'B + AB'; C = AB", "A B"),
        ("input en, a, b; y = en a + ab", "en a b"),
        ("input AB, C; y = AB + C", "AB C"),
    ],
)
def test_input_order_is_inferred(read, text, inputs):
    assert read(text).inputs == inputs


def test_bus_in_single_bit_inequality_is_unsigned_number(read):
    less = read("input a[1:0], b[1:0]; y = a < b")
    assert less.tables["y"] == "".join(str(int(a < b)) for a in range(4) for b in range(4))


def test_alu_example_on_all_inputs(read):
    alu = read("examples/alu.net").circuit
    for number, row in enumerate(compute_outputs(alu, enumerate_input_rows(alu)).tolist()):
        op, a, b = number >> 8, number >> 4 & 15, number & 15
        total = a + 16 - b if op & 1 else a + b
        y = [total & 15, total & 15, a & b, a | b][op]
        assert "".join(map(str, row)) == f"{y:04b}{total >> 4}{y == 0:d}"


def test_seven_segment_example_displays_digits(read):
    tables = read("examples/seven_segment.net").tables
    lit = ["".join(name for name in tables if tables[name][digit] == "1") for digit in range(10)]
    assert " ".join(lit) == "abcdef bc abdeg abcdg bcfg acdfg acdefg abc abcdefg abcdfg"


def test_counter_example_counts_when_enabled(read):
    counts = zip(*read("examples/counter.net").run("1 1 0 " + "1 " * 16).values(), strict=True)
    assert [int("".join(bits), 2) for bits in counts] == [0, 1, 2, *range(2, 16), 0, 1]


def test_loop_may_pass_through_register_in_block(read):
    toggle = read("block ff(d) -> q; q = delay(d); end; y = ff(y ^ t)")
    assert toggle.run("1 0 1 1 0") == {"y": "01101"}


def test_block_output_may_be_its_input(read):
    assert read("block swap(a, b) -> b, a; end; p, q = swap(a, ~b)").tables == {
        "p": "1010",
        "q": "0011",
    }


def test_comments_line_endings_and_continuations(read):
    text = "\ufeffINPUTS a b,\r\n  c // three\r\n\r\n\ty = a &  # and\r\n b |\r\nc;\r\n"
    assert read("notepad.net.txt", text).tables == {"y": "01010111"}
    assert read("wide.net", "y = a ⊕ b\n".encode("utf-16")).tables == {"y": "0110"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("input a; y = a & ) b", "line 2: expected a variable"),
        ("input a; why", "line 2: expected input, output, block"),
        ("input a, cin; y = a & cim", "line 2: unknown name 'cim'"),
        ("y = a; z = b; y = c", "line 3: 'y' is assigned twice, here and on line 1"),
        ("input a; a = 1", "line 2: 'a' already has a value, as an input on line 1"),
        ("y = a; output y, z", "line 2: the output 'z' is never assigned"),
        ("z = s; q = nor(r, p); p = nor(s, q)", "line 2: q -> p -> q is a loop with no register"),
        ("y = a; block f(a) -> y; y = f(a); end", "line 3: the block f uses itself"),
        ("block f(a) -> y; y = g(a); end; block g(a) -> y; y = f(a); end; y = a", ", through"),
        ("block f(a) -> y; y = a", "line 1: the block f has no `end`"),
        ("block f(a) -> y; y = b; end; y = f(a)", "line 2: unknown name 'b'"),
        (HALF + "y = half(a, b)", "line 5: half has 2 outputs (s, c), not 1"),
        (HALF + "s[1:0], c = half(a, b)", "line 5: c of half gets 1 bit here, not 2"),
        ("input a[3:0]; y = ~a", "line 2: a bus of 4 bits meets 1 bit"),
        ("input a[0:3]; y = a[0]", "line 1: list a bus with its top bit first: a[3:0]"),
        ("input a[3:0]; y = a[4]", "line 2: unknown name 'a[4]'"),
        ("y = a*b + c > 0", "line 1: a neuron cannot multiply two signals"),
        ("y = nand(a + b > 1, c)", "line 1: "),
        ("y = 1e99*1e99*a > 0", "line 1: this product has more than 100 digits"),
        ("y = dealy(a)", "did you mean delay?"),
        ("p, q = a & b", "line 1: only a block with several outputs"),
        ("s = A ^ B; c = AB", 'line 2: AB can be read two ways; write "A & B"'),
        ("input a[99999:0]; y = 1", "line 1: a[99999:0] passes the limit of 4,096 bits"),
        ("input a,\n b,\n 3c\ny = a", "line 3: expected a name"),
        ("input a\ny = a &\n\n  b", "line 4: unknown name 'b'"),
        ("input a\ny = a &\n a & )", "line 3: expected a variable"),
        ("input a\ny = a &\n a; y = a", "line 3: 'y' is assigned twice, here and on line 2"),
        ("y[1:0] = 1", "line 1: on a bus, 1 can be read two ways"),
        ("y = a + b => 1", 'line 1: => can be read two ways; write >= for "at least"'),
        ("a <- b", "line 1: <- can be read two ways"),
        ("input a[200:0]; y = a > 0", "line 2: weights have at most"),
    ],
)
def test_error_names_line(assert_rejected, text, message):
    assert_rejected(message, text)


def test_error_names_file_and_line(assert_rejected):
    assert_rejected("a.net, line 3: unknown name 'b'", "a.net", "# one\ninput a; output y\ny = b\n")


def test_exponential_block_expansion_hits_signal_limit(assert_rejected):
    blocks = (f"block b{n + 1}(a) -> y; y = b{n}(b{n}(a)); end; " for n in range(40))
    text = "block b0(a) -> y; y = not(a); end; " + "".join(blocks) + "y = b40(a)"
    assert_rejected("passes the limit of 20,000 assigned signals", text)
