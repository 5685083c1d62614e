"""How long `perceptron-sim verify` takes, from start to exit, beside Yosys's own SAT proof.

Run: python benchmarks/proofs.py (needs the ``fpga`` extra; takes a few minutes).
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from perceptron_hdl import Format
from perceptron_sim import export
from perceptron_sim.support import external_tools

PEER_SECONDS = 30
# Inputs, their format, and weight bits.
GATES = [(16, "u1", 6), (32, "u1", 6), (64, "s8", 8), (64, "s8", 16), (784, "u8", 16)]


def time_verify(*arguments: str) -> str:
    command = [sys.executable, "-m", "perceptron_sim", "verify", *arguments, "--json"]
    start = time.perf_counter()
    output_text = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    return f"{json.loads(output_text)['result']} | {time.perf_counter() - start:.1f}"


def render_reference_verilog(weights: list[int], bias: int, number_format: Format) -> str:
    numbers = range(1, len(weights) + 1)
    ports = "".join(f"input [{number_format.width - 1}:0] x{n}, " for n in numbers)
    x = [f"$signed(x{n})" if number_format.signed else f"$signed({{1'b0, x{n}}})" for n in numbers]
    terms = "".join(f"{code} * ({weight}) + " for code, weight in zip(x, weights, strict=True))
    return f"module plain({ports}output y); assign y = {terms}({bias}) > 0; endmodule\n"


def time_yosys_sat(directory: Path) -> str:
    """A miter of the export and the plain sum, as one would prove it without this tool."""
    script = (
        "read_verilog neuron.v plain.v; proc; flatten; opt; wreduce; "
        "miter -equiv -flatten -make_assert neuron plain miter; sat -verify -prove-asserts miter"
    )
    start = time.perf_counter()
    try:
        external_tools.run_yosys_with_timeout(["-p", script], directory, PEER_SECONDS)
    except TimeoutError:
        return f"over {PEER_SECONDS}"
    except ValueError as error:
        return f"fails: {error}"
    return f"{time.perf_counter() - start:.1f}"


def main() -> None:
    external_tools.prepare_yosys()
    print("| design | result | seconds | Yosys `sat`, seconds |")
    print("| --- | --- | --- | --- |")
    for count, input_format, bits in GATES:
        number_format, rng, half = Format.parse(input_format), random.Random(0), 1 << bits - 1
        weights = [rng.randrange(-half, half) for _ in range(count)]
        bias = -(sum(weights) * (number_format.code_range.low + number_format.code_range.high) // 2)
        options = [f"--bias={bias}", f"--input-format={input_format}"]
        correct_weights, faulty_weights = (
            f"--weights={','.join(map(str, [weights[0] + error, *weights[1:]]))}"
            for error in (0, 1)
        )
        title = f"{count} × {input_format}, {bits}-bit weights"
        with tempfile.TemporaryDirectory() as name:
            directory = Path(name)
            exported = export(
                output=directory,
                name="neuron",
                weights=weights,
                bias=bias,
                input_format=number_format,
            )
            (directory / "plain.v").write_text(
                render_reference_verilog(weights, bias, number_format)
            )
            print(
                f"| {title} | {time_verify(correct_weights, *options)} "
                f"| {time_yosys_sat(directory)} |",
                flush=True,
            )
            outcome = time_verify(faulty_weights, *options, f"--verilog={exported.verilog}")
            print(f"| the same, one weight off by one | {outcome} | |", flush=True)
    for classes in 2, 10:
        outcome = time_verify(
            "--learner",
            "--core=parallel",
            "--inputs=64",
            "--input-format=s8",
            f"--classes={classes}",
        )
        print(f"| parallel learner, 64 × s8, {classes} classes | {outcome} | |", flush=True)
    for core in "pipelined", "folded":
        outcome = time_verify("--learner", "--inputs=8", f"--core={core}")
        print(f"| {core} learner, at small sizes | {outcome} | |", flush=True)


if __name__ == "__main__":
    main()
