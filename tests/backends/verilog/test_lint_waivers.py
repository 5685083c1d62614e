"""Tests that a small export has exactly the lint waivers that Verilator requires."""

import re
import subprocess

import pytest

from hardware_builders import build_module
from tools import needs


@needs("verilator")
@pytest.mark.parametrize(
    ("design", "options", "expected"),
    [
        ("and", {}, {"WIDTH"}),
        ("and", {"style": "optimized"}, set()),
        (None, {"weights": "1,0", "style": "optimized"}, {"UNUSED"}),
        ("switch & b", {"named_ports": True, "style": "optimized"}, {"SYMRSVDWORD"}),
    ],
)
def test_each_waiver_suppresses_a_warning(tmp_path, design, options, expected):
    text = build_module(design, name="m", **options).render()
    # TIMESCALEMOD matters only beside another file, which test_writer.py covers.
    assert set(re.findall(r"lint_off (\w+)", text)) == {"TIMESCALEMOD", *expected}

    def list_warnings(verilog):
        (tmp_path / "m.v").write_text(verilog)
        command = ["verilator", "--lint-only", "-Wall", "m.v"]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return set(re.findall(r"%(?:Warning|Error)-(WIDTH|UNUSED|\w+)", run.stderr))

    assert list_warnings(text) == set()
    assert list_warnings(re.sub(r".*lint_off.*", "", text)) == expected
