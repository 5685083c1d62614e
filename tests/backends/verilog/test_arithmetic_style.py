"""Tests the arithmetic export style: its text, its parameters and its equivalence to the model."""

import re
from itertools import product
from operator import mul
from pathlib import Path

import pytest

from hardware_builders import build_module
from icarus import assert_passes, simulate
from perceptron_sim import export, verify
from sample_models import build_gated_network, build_relu_network
from tools import ROOT, needs, needs_fpga

COUNTER = "output q[0], q[1]; q[0] = delay(~q[0]); q[1] = delay(q[0] ^ q[1])"
DESIGNS = {
    "bipolar": ("nand", {"bipolar": True}),
    "buses_and_registers": (COUNTER, {}),
    "network": (ROOT / "examples/full_adder.net", {"pipeline": 1}),
    "relu": (build_relu_network(), {"pipeline": 3, "valid": True, "enable": True}),
    "gated": (build_gated_network(), {}),
    "partial_sums": (None, {"weights": range(-20, 20), "input_format": "u3", "tie": 1}),
    "wide": (None, {"weights": [2**62, -(2**63)], "bias": -(2**40), "input_format": "s32"}),
    "name_collisions": ("W1 & BIAS | u & multiply & x & ~weight", {"named_ports": True}),
}


def simulate_overrides(directory, result, overrides, rows, input_bits=1):
    """Return ``y`` for each of ``overrides`` and ``rows``, whose codes are tied to the ports."""
    instances = []
    for index, (parameters, row) in enumerate(product(overrides, rows)):
        values = ", ".join(f".{name}({value})" for name, value in parameters.items())
        pins = ", ".join(f"{input_bits}'d{code % 2**input_bits}" for code in row)
        instances.append(f"{result.module} #({values}) dut{index} ({pins}, y[{index}]);")
    (directory / "top.v").write_text(
        f"module top; wire [0:{len(instances) - 1}] y; {' '.join(instances)}"
        'initial #1 $write("%b", y); endmodule'
    )
    return simulate(directory, "top.v", result.verilog).stdout


def test_and_gate_shows_its_weights_sum_and_comparison():
    text = build_module("and").render()
    assert re.findall(r"parameter signed \[7:0\] (\w+ = -?\d+)", text) == [
        "W1 = 5",
        "W2 = 5",
        "BIAS = -6",
    ]
    assert "assign u = BIAS + multiply(W1, x1) + multiply(W2, x2);\n  assign y = u > 0;" in text
    assert "assign y = x1 & x2;" in build_module("and", style="optimized").render()


@pytest.mark.parametrize(
    ("weight_count", "input_format", "is_arithmetic"),
    [(16, "u1", True), (17, "u1", False), (2, "u2", False)],
)
def test_default_style_depends_on_size_and_input_format(weight_count, input_format, is_arithmetic):
    module = build_module(weights=[1] * weight_count, bias=-1, input_format=input_format)
    assert ("BIAS" in module.render()) == is_arithmetic


@needs("iverilog")
def test_overriding_bias_turns_and_into_or(tmp_path):
    result, rows = export("and", output=tmp_path), list(product((0, 1), repeat=2))
    assert simulate_overrides(tmp_path, result, [{"BIAS": -6}, {"BIAS": 0}], rows) == "00010111"


@needs("iverilog")
@pytest.mark.parametrize(
    ("input_format", "codes"), [("u1", (0, 1)), ("s4", (-8, 1, 7)), ("u4", (0, 15))]
)
def test_extreme_parameters_do_not_overflow(tmp_path, input_format, codes):
    result = export(
        weights="1,0,-1", input_format=input_format, style="arithmetic", output=tmp_path
    )
    rows, settings = list(product(codes, repeat=3)), list(product((-128, 127), repeat=4))
    overrides = [dict(zip(("BIAS", "W1", "W2", "W3"), s, strict=True)) for s in settings]
    expected = [
        b + sum(map(mul, w, row, strict=True)) > 0 for (b, *w), row in product(settings, rows)
    ]
    outputs = simulate_overrides(tmp_path, result, overrides, rows, int(input_format[1]))
    assert outputs == "".join(f"{y:d}" for y in expected)


@needs("iverilog")
@pytest.mark.parametrize("name", DESIGNS)
def test_design_passes_its_testbench(tmp_path, name):
    design, options = DESIGNS[name]
    export(design, style="arithmetic", name=name, output=tmp_path, **options)
    assert_passes(tmp_path, name)


@needs_fpga
@pytest.mark.parametrize("name", ["buses_and_registers", "relu", "partial_sums"])
def test_design_is_proved(name):
    design, options = DESIGNS[name]
    assert verify(design, style="arithmetic", **options).result == "proved"


@needs_fpga
def test_edited_parameter_is_refuted(tmp_path):
    path = Path(export("and", output=tmp_path).verilog)
    path.write_text(path.read_text().replace("BIAS = -6", "BIAS = 0"))
    assert verify("and", verilog=path).result == "refuted"
    assert verify("or", verilog=path).result == "proved"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"style": "fast"}, "`style` must be 'arithmetic' or 'optimized'; got 'fast'"),
        ({"style": "arithmetic", "learner": True}, "`style` is for fixed weights"),
    ],
)
def test_invalid_style_is_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        build_module("and", **options)


def test_manual_shows_the_exported_and_gate():
    (shown,) = re.findall(
        r"```verilog\n(.*?)```", (ROOT / "docs/export.md").read_text("utf-8"), re.S
    )
    assert shown in build_module("and").render()
