"""Yosys runs that share a work directory and a timeout."""

import json
import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ....support.external_tools import run_yosys_with_timeout
from .flat_module import Cell, FlatModule, Json, Net, find_fan_in, to_json_design


class YosysSession:
    """Runs scripts in ``work_directory``. Raises ``TimeoutError`` after ``timeout_seconds``."""

    def __init__(self, work_directory: Path, timeout_seconds: float) -> None:
        self.work_directory = work_directory
        self._end_time = time.monotonic() + timeout_seconds

    def run_script(self, script: str) -> None:
        """Run ``script``, and raise Yosys's error message as a ``ValueError``."""
        self.write_file("script.ys", script)
        remaining_seconds = self._end_time - time.monotonic()
        run_yosys_with_timeout(["-s", "script.ys"], self.work_directory, remaining_seconds)

    def write_file(self, name: str, text: str) -> None:
        (self.work_directory / name).write_text(text, encoding="utf-8")

    def read_file(self, name: str) -> str:
        return (self.work_directory / name).read_text(encoding="utf-8", errors="replace")

    def export_modules(self, script: str) -> Json:
        """Run ``script``, and return the resulting modules in Yosys's JSON format."""
        self.run_script(f"{script}\nwrite_json result.json\n")
        modules: Json = json.loads(self.read_file("result.json"))["modules"]
        return modules

    def transform_cells(
        self, cells: Iterable[Cell], nets: Sequence[Net], script: str
    ) -> FlatModule:
        """Apply ``script`` to ``cells``. The result's port ``nets`` corresponds to ``nets``."""
        self.write_file("cells.json", json.dumps(to_json_design(cells, {"nets": nets})))
        return FlatModule.from_json(
            "top", self.export_modules(f"read_json cells.json\n{script}")["top"]
        )

    def find_satisfiable_nets(self, cells: Iterable[Cell], nets: Sequence[Net]) -> set[Net]:
        """Return the ``nets`` that are 1 in one satisfying assignment, or none if all are always 0.

        Inputs and registers are unconstrained, and ``x`` is 0.
        """
        if not (candidates := [net for net in dict.fromkeys(nets) if net != "0"]):
            return set()
        if "1" in candidates:
            return {"1"}
        drivers = {net: cell for cell in cells if not cell.is_register for net in cell.outputs}
        cone = {drivers[net] for net in find_fan_in(candidates, drivers) if net in drivers}
        defined_cells = (replace(cell, inputs=replace_unknown_constants(cell)) for cell in cone)
        self.write_file(
            "cells.json", json.dumps(to_json_design(defined_cells, {"nets": candidates}))
        )
        self.run_script(
            "read_json cells.json\n"
            "tee -q -o sat.txt sat -ignore_unknown_cells -prove nets 0 -show nets\n"
        )
        model = re.search(r"^ +\\nets .* ([01]+)$", self.read_file("sat.txt"), re.MULTILINE)
        values = model[1][::-1] if model else ""
        return {net for net, value in zip(candidates, values, strict=False) if value == "1"}


def replace_unknown_constants(cell: Cell) -> dict[str, list[Net]]:
    """Return the inputs of ``cell`` with 0 for each constant that is neither 0 nor 1."""
    return {
        port: ["0" if isinstance(net, str) and net != "1" else net for net in nets]
        for port, nets in cell.inputs.items()
    }
