"""Seeded random Verilog modules, built from the constructs that synthesis tends to reinterpret."""

import random

INPUT_WIDTHS = {"a": 3, "b": 4, "c": 2}
RESULT_WIDTH = 4

_LEAVES = ["a", "b", "c", "$signed(a)", "b[2:1]", "{a, c}", "a[0]", "4'sd5", "-4'sd3", "3'd6", "2"]
_UNKNOWN_LEAVES = ["3'b1x0", "b[a]", "a[c +: 2]", "table_[a]", "nets[c]", "(c[0] ? a : 3'bxx1)"]
_DIVISIONS = ["{a / c}", "{b % $signed(a)}"]
_OPERATORS = ["+", "-", "&", "|", "^", "<", ">=", "==", "!=", "===", "!==", "&&", "||"]
_PRAGMAS = ["", "// synopsys full_case\n", "/* synthesis parallel_case */"]
_QUALIFIERS = ["", "", "(* full_case *)", "(* parallel_case *)"]
_SHARED_DECLARATIONS = """\
reg [2:0] table_ [0:4];
initial begin table_[0] = 5; table_[1] = 2; table_[2] = 7; table_[4] = 1; end
wire [1:0] nets [0:1];
assign nets[0] = a[2:1];
assign nets[1] = b[1:0];
integer i;
"""


class RandomVerilog:
    """Generates a module ``top`` whose output ``y`` concatenates independent random blocks."""

    def __init__(self, seed, *, use_division):
        self.rng = random.Random(seed)
        self.unknown_leaves = _UNKNOWN_LEAVES + (_DIVISIONS if use_division else [])

    def generate_module(self, block_count):
        ports = "input [2:0] a, input signed [3:0] b, input [1:0] c"
        header = f"module top({ports}, output [{RESULT_WIDTH * block_count - 1}:0] y);\n"
        blocks = "".join(map(self.generate_block, range(block_count)))
        return f"{header}{_SHARED_DECLARATIONS}{blocks}endmodule\n"

    def generate_block(self, index):
        result, words = f"r{index}", f"words{index}"
        statements = " ".join(self.generate_statement(2, result, words) for _ in range(2))
        return (
            f"reg {self.rng.choice(['', 'signed'])} [3:0] {result}; reg [3:0] {words} [0:1];\n"
            f"always @* begin {result} = b ^ {{a, c}}; {words}[0] = a; {words}[1] = b;\n"
            f"{statements} end\nassign y[{RESULT_WIDTH * index} +: {RESULT_WIDTH}] = {result};\n"
        )

    def generate_expression(self, depth, result):
        rng = self.rng
        if depth == 0:
            is_unknown = rng.random() < 0.2
            return rng.choice(self.unknown_leaves if is_unknown else [*_LEAVES, result, result])
        left, right = (self.generate_expression(rng.randrange(depth), result) for _ in range(2))
        return rng.choice(
            [
                *[f"({left} {rng.choice(_OPERATORS)} {right})"] * 5,
                f"({left} {rng.choice(['<<', '>>', '>>>'])} {rng.choice(['c', '1', 'nets[c]'])})",
                f"({rng.choice('-~!|&^')}({left}))",
                f"({self.generate_expression(0, result)} ? {left} : {right})",
            ]
        )

    def generate_statement(self, depth, result, words):
        rng, value = self.rng, self.generate_expression(2, result)
        if depth == 0:
            return rng.choice(
                [
                    *[f"{result} = {value};"] * 4,
                    f"{result}[{rng.choice(['a', 'c', 'nets[c]'])}] = {value};",
                    f"begin {words}[c] = {value}; {result} = {words}[0] ^ {words}[1]; end",
                    f"{result} = {words}[{rng.choice(['c', 'a[0]'])}];",
                    f"for (i = 1; i < 4; i = i + 1) {result}[i] = {result}[i - 1] ^ b[i];",
                ]
            )
        first, second, third = (
            f"begin {self.generate_statement(rng.randrange(depth), result, words)} end\n"
            for _ in range(3)
        )
        keyword = rng.choice(["case", "casez", "casex"])
        digits = {"case": "00110011x", "casez": "0011?", "casex": "0011x"}[keyword]
        labels = ["2'b" + "".join(rng.choices(digits, k=2)) for _ in range(2)]
        unknown_selectors = [] if keyword == "casex" else ["nets[c]", f"{result}[1:0]"]
        selector = rng.choice(["c", "a[1:0]", *unknown_selectors])
        macro = rng.choice(["YOSYS", "SYNTHESIS", "FORMAL"])
        case_statement = (
            f"{rng.choice(_QUALIFIERS)} {keyword} ({selector}) {rng.choice(_PRAGMAS)}"
            f"{labels[0]}: {first} {labels[1]}: {second} "
            f"{rng.choice(['', f'default: {third}'])} endcase"
        )
        return rng.choice(
            [
                *[f"if ({value}) {first} else {second}"] * 2,
                f"if ({value}) {first}",
                *[case_statement] * 3,
                f"\n// synthesis translate_off\n{first}// synthesis translate_on\n",
                f"\n`ifdef {macro}\n{first}`else\n{second}`endif\n",
            ]
        )
