"""Rebuild sim_traces/ and hdl/verilog/ from the demo."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from perceptron_sim import demo

ROOT = Path(__file__).parent.parent
TRACES, VERILOG = ROOT / "sim_traces", ROOT / "hdl" / "verilog"

with TemporaryDirectory() as temporary_directory:
    files = [Path(file) for file in demo(output=temporary_directory).files]
    for directory in (TRACES, VERILOG):
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir()
    for file in files:
        shutil.copy(file, VERILOG if file.suffix == ".v" else TRACES)
