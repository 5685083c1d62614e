"""Area and clock rate of a Verilog module after synthesis, placement and routing."""

import json
import logging
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import Any

from ...support import external_tools
from ...support.errors import CheckFailed
from .port_registers import add_port_registers
from .targets import DEVICES, Device, DeviceFamily

log = logging.getLogger(__name__)

# Unreachably high, so that nextpnr optimizes timing as far as it can.
TARGET_FREQUENCY_MHZ = 500
RESOURCE_LABELS = {
    "ICESTORM_LC": "logic cells",
    "ICESTORM_RAM": "RAMs",
    "TRELLIS_COMB": "logic cells",
    "TRELLIS_FF": "flip-flops",
    "MULT18X18D": "DSPs",
    "DP16KD": "RAMs",
}


@dataclass(frozen=True)
class ResourceShortage:
    resource: str
    needed: int
    available: int


@dataclass(frozen=True)
class Measurement:
    """A module's resource use on a device. Only ``wrapper_flip_flops`` counts the wrapper.

    Attributes
    ----------
    luts, carries, flip_flops, dsps, rams
        Cell counts after synthesis.
    logic_cells
        The device's logic cells after packing, including those used for carries and LUT RAM.
    wrapper_flip_flops
        The registers added around the module, one per port bit.
    shortages
        The resources of which the module and its wrapper need more than the device has.
    fmax_mhz
        The median of ``seed_mhz``. None if nothing was routed, or there is no timed path.
    """

    luts: int
    carries: int
    flip_flops: int
    dsps: int
    rams: int
    logic_cells: int
    wrapper_flip_flops: int = 0
    shortages: tuple[ResourceShortage, ...] = ()
    seed_mhz: tuple[float, ...] = ()
    fits: bool = field(init=False)
    fmax_mhz: float | None = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "fits", not self.shortages)
        object.__setattr__(self, "fmax_mhz", median(self.seed_mhz) if self.seed_mhz else None)


def measure_module(
    verilog: str,
    module: str,
    target: str,
    *,
    work_directory: Path | None = None,
    seeds: Sequence[int] = (1, 2, 3),
) -> Measurement:
    """Measure ``module`` of the source ``verilog`` on ``target``, with registers on its ports.

    It is routed once for each of ``seeds``. The netlists and logs remain in ``work_directory``.
    """
    device = DEVICES[target]
    context = (
        nullcontext(work_directory) if work_directory else external_tools.create_work_directory()
    )
    with context as directory:
        (directory / "design.v").write_text(verilog, encoding="utf-8")
        netlist = synthesize_netlist("read_verilog design.v", module, device, directory)
        top = netlist["modules"][module]
        measurement = count_cells(top, device.family, run_nextpnr(device, "netlist", directory))
        register_count = add_port_registers(top, device.family)
        (directory / "wrapped.json").write_text(json.dumps(netlist), encoding="utf-8")
        utilization = parse_utilization(run_nextpnr(device, "wrapped", directory))
        shortages = tuple(
            ResourceShortage(RESOURCE_LABELS.get(resource, resource), needed, available)
            for resource, (needed, available) in utilization.items()
            if needed > available
        )
        rates = _measure_clock_rates(device, directory, seeds) if seeds and not shortages else ()
    return replace(
        measurement, wrapper_flip_flops=register_count, shortages=shortages, seed_mhz=rates
    )


def synthesize_netlist(read_command: str, module: str, device: Device, work_directory: Path) -> Any:
    """Map the design that ``read_command`` loads to ``device``. Return the flat JSON netlist."""
    log.info("Synthesizing for %s.", device.family.name)
    # The equivalence check that ends abc9 changes no cell, and can take five times as long as
    # the rest of synthesis.
    script = (
        f"{read_command}\nscratchpad -set abc9.verify 0\n"
        f"synth_{device.family.name} {device.synthesis_options} -top {module}\n"
        "setattr -mod -unset keep_hierarchy\nsetattr -unset keep_hierarchy\n"
        f"flatten -noscopeinfo\nhierarchy -top {module}\nwrite_json netlist.json"
    )
    try:
        external_tools.run_yosys_script(script, work_directory)
    except CheckFailed as error:
        if f"Re-definition of module `\\{module}'" not in str(error):
            raise
        raise ValueError(f"the device has a cell called {module}; give another `name`") from None
    return json.loads((work_directory / "netlist.json").read_text(encoding="utf-8"))


def count_cells(top: Any, family: DeviceFamily, nextpnr_log: str) -> Measurement:
    """Count the cells of the JSON module ``top``, and its logic cells in ``nextpnr_log``."""
    cell_types = [cell["type"] for cell in top["cells"].values()]
    prefixes = family.lut, family.carry, family.flip_flop, family.dsp, family.ram
    luts, carries, flip_flops, dsps, rams = (
        sum(cell_type.startswith(prefix) for cell_type in cell_types) for prefix in prefixes
    )
    return Measurement(
        luts, carries, flip_flops, dsps, rams, parse_utilization(nextpnr_log)[family.logic_cell][0]
    )


def run_nextpnr(
    device: Device, netlist: str, work_directory: Path, step: str = "", *options: str
) -> str:
    """Run nextpnr and return its log, named after ``step``. Without ``options`` it only packs."""
    arguments = [
        *device.nextpnr_options,
        "--json",
        f"{netlist}.json",
        *(options or ["--pack-only"]),
    ]
    name = f"nextpnr-{step or f'pack-{netlist}'}"
    return external_tools.run_tool(
        f"nextpnr-{device.family.name}", arguments, work_directory, log_name=name
    )


def parse_utilization(nextpnr_log: str) -> dict[str, tuple[int, int]]:
    """Return the needed and the available count of each resource in ``nextpnr_log``."""
    rows = re.findall(r"(\w+): +(\d+)/ *(\d+) +\d+%", nextpnr_log)
    return {resource: (int(needed), int(available)) for resource, needed, available in rows}


def parse_routed_mhz(nextpnr_log: str) -> tuple[float, ...]:
    """Return the last clock rate in ``nextpnr_log``, if any. Earlier ones are estimates."""
    rates = re.findall(r"Max frequency for clock .*: ([\d.]+) MHz", nextpnr_log)
    return tuple(map(float, rates[-1:]))


def _measure_clock_rates(
    device: Device, work_directory: Path, seeds: Sequence[int]
) -> tuple[float, ...]:
    def place_and_route(seed: int) -> tuple[float, ...]:
        options = ["--seed", str(seed), "--freq", str(TARGET_FREQUENCY_MHZ), "--timing-allow-fail"]
        return parse_routed_mhz(
            run_nextpnr(device, "wrapped", work_directory, f"seed-{seed}", *options)
        )

    log.info("Placing and routing.")
    with ThreadPoolExecutor() as pool:
        return tuple(rate for rates in pool.map(place_and_route, seeds) for rate in rates)
