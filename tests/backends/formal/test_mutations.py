"""Mutation testing: ``verify`` must not prove a mutant that Icarus distinguishes from its export.

Set ``MUTANT_COUNT`` (per design) and ``MUTATION_SEED`` in the environment for a wider run.
"""

import os
import random
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from perceptron_sim import export, verify
from tools import ROOT, needs, needs_fpga

pytestmark = [needs_fpga, needs("iverilog", "vvp")]

MUTANT_COUNT = int(os.environ.get("MUTANT_COUNT", "3"))
MUTATION_SEED = int(os.environ.get("MUTATION_SEED", "0"))
CYCLE_COUNT = 3000

TINY_LEARNER = {"learner": True, "inputs": 2, "input_format": "u1", "weight_bits": 2, "margin": 0}
DESIGNS = {
    "neuron": {"weights": [3, -2, 1], "bias": 5, "input_format": "s4"},
    "pipeline": {"design": "xor", "pipeline": 2, "valid": True, "enable": True},
    "counter": {"design": ROOT / "examples" / "counter.net"},
    "parallel": TINY_LEARNER | {"input_format": "s2", "weight_bits": 4, "margin": 0.2},
    "pipelined": TINY_LEARNER | {"core": "pipelined"},
    "folded": TINY_LEARNER | {"core": "folded"},
}

# A pattern and its replacement, in which PORT stands for a random one-bit input.
MUTATION_OPERATORS = [
    (r" & ", " | "),
    (r" \| ", " & "),
    (r" \^ ", " | "),
    (r" \+ ", " - "),
    (r" - ", " + "),
    (r" >= ", " > "),
    (r" > ", " >= "),
    (r" < ", " > "),
    (r" == ", " != "),
    (r"~", ""),
    (r"\$signed\(", "("),
    (r"\b(\d+)'s?[bdh]\w+", r"(\g<0> ^ \1'd1)"),
    (r"(?m)^ {4,}\w+ <?= .*;$", ";"),
    (r"if \((.*)\) begin", r"if ((\1) & PORT) begin"),
    (r"if \((.*)\) begin", r"if ((\1) | PORT) begin"),
    (r"(assign \w+ =|\w+ <=) (.*);", r"\1 PORT ? (\2) : 0;"),
    (r"(assign \w+ =|\w+ <=) (.*);", r"\1 PORT ? 0 : (\2);"),
]

TESTBENCH = """
module bench;
  integer cycle, phase, seed = 1, enabled_cycles = 0;
  reg clock = 0;
  {declarations}
  original expected({expected_ports});
  mutant actual({actual_ports});
  initial begin
    for (cycle = 0; cycle < {cycle_count}; cycle = cycle + 1) begin
      phase = cycle / 100;
      {stimulus}
      #1 if ({mismatch}) begin $display("DIFFERENT"); $finish; end
      enabled_cycles = enabled_cycles + {enable};
      clock = 1;
      #1 clock = 0;
    end
    $finish;
  end
endmodule
"""
CONTROL_STIMULUS = {
    "rst": "phase % 3 == 2 && $random(seed) % 16 == 0",
    "weight_valid": "phase % 2 && $random(seed) % 4 == 0",
    "m_axis_tready": "phase % 5 < 2 || $random(seed) % 2",
}


def list_ports(text):
    """Return the direction, range and name of each port of the first module."""
    header = re.search(r"(?ms)^module .*?\);", text)[0]
    return re.findall(r"(input|output) +(?:wire|reg)(?: +signed)? +(\[.*\] )?(\w+)", header)


def generate_mutants(text, rng):
    """Yield ``text`` with one random edit, and a description of that edit."""
    ports = list_ports(text)
    bit_inputs = [name for way, bits, name in ports if way == "input" and not bits] or ["x1[0]"]
    bit_inputs = [name for name in bit_inputs if name != "clk"]
    sites = [
        (match, replacement)
        for pattern, replacement in MUTATION_OPERATORS
        for match in re.finditer(pattern, text)
    ]
    for match, replacement in rng.sample(sites, len(sites)):
        edit = match.expand(replacement.replace("PORT", rng.choice(bit_inputs)))
        line_number = text.count("\n", 0, match.start()) + 1
        description = f"line {line_number}: {match[0].strip()!r} -> {edit!r}"
        yield text[: match.start()] + edit + text[match.end() :], description


def build_testbench(text, pipeline_latency):
    """Compare all outputs in all cycles, except a pipeline's data until it has flushed."""
    declarations, stimulus, mismatches = [], [], []
    connections = {"expected": [], "actual": []}
    ports = list_ports(text)
    for direction, bits, name in ports:
        for instance, pins in connections.items():
            net = f"{instance}_{name}" if direction == "output" else name
            pins.append(f".{name}({'clock' if name == 'clk' else net})")
        if direction == "output":
            declarations.append(f"wire {bits}expected_{name}, actual_{name};")
            first_cycle = 0 if name == "out_valid" else pipeline_latency
            mismatches.append(
                f"enabled_cycles >= {first_cycle} && expected_{name} !== actual_{name}"
            )
        elif name != "clk":
            declarations.append(f"reg {bits}{name};")
            stimulus.append(f"{name} = {CONTROL_STIMULUS.get(name, '$random(seed)')};")
    return TESTBENCH.format(
        declarations="\n".join(declarations),
        expected_ports=", ".join(connections["expected"]),
        actual_ports=", ".join(connections["actual"]),
        cycle_count=CYCLE_COUNT,
        stimulus="\n".join(stimulus),
        mismatch=" || ".join(mismatches),
        enable="enable" if any(name == "enable" for _, _, name in ports) else "1",
    )


def is_distinguishable(directory):
    """Return whether Icarus shows a difference. An invalid or oscillating mutant shows none."""
    compile_command = ["iverilog", "-o", "bench.vvp", "original.v", "mutant.v", "bench.v"]
    if subprocess.run(compile_command, cwd=directory, capture_output=True).returncode:
        return False
    try:
        output = subprocess.check_output(["vvp", "bench.vvp"], cwd=directory, timeout=10)
    except subprocess.TimeoutExpired:
        return False
    return b"DIFFERENT" in output


@pytest.mark.parametrize("design", DESIGNS)
def test_verify_proves_no_mutant_that_icarus_distinguishes(design, tmp_path):
    options, mutant_path = DESIGNS[design], tmp_path / "mutant.v"
    export(**options, name="original", output=tmp_path)
    text = Path(export(**options, name="mutant", output=tmp_path).verilog).read_text()
    text = re.sub(r"//.*", "", text)
    (tmp_path / "bench.v").write_text(build_testbench(text, options.get("pipeline", 0)))
    assert not is_distinguishable(tmp_path)

    verdicts, proved_edits = Counter(), []
    for mutant, description in generate_mutants(text, random.Random(MUTATION_SEED)):
        mutant_path.write_text(mutant)
        if not is_distinguishable(tmp_path):
            continue
        try:
            verdict = verify(**options, verilog=mutant_path).result
        except ValueError:
            verdict = "refused"
        verdicts[verdict] += 1
        if verdict in ("proved", "partial"):
            proved_edits.append(description)
        if verdicts.total() == MUTANT_COUNT:
            break
    print(design, dict(verdicts))
    assert not proved_edits
    assert verdicts["refuted"]
