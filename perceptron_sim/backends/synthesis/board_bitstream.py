"""Builds the learning demo's bitstream for a development board."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from amaranth.build import Attrs, Pins, Resource
from amaranth.hdl import Module
from amaranth.lib import io, wiring

from perceptron_hdl.board_demo import BoardDemo

from ...support import external_tools
from .measurement import Measurement, count_cells, parse_routed_mhz, run_nextpnr, synthesize_netlist
from .targets import Board

ROWS_PER_SECOND = 3


def build_demo_bitstream(
    table: Sequence[int], board: Board, work_directory: Path, *, period: int | None = None
) -> tuple[Measurement, bytes]:
    """Return the measurement and the bitstream of a demo that learns the truth table ``table``.

    ``period`` is the number of cycles per row. By default it gives ``ROWS_PER_SECOND``.
    """
    external_tools.require_packages("amaranth_boards")
    platform = resolve_name(board.platform)()
    platform.add_resources(getattr(platform, "break_off_pmod", []))
    period = period or round(platform.default_clk_frequency / ROWS_PER_SECOND)

    m = Module()
    m.submodules.demo = demo = BoardDemo(table=table, period=period)
    for name, (resource, index, _) in board.pins.items():
        is_button = demo.signature.members[name].flow == wiring.In
        pin = platform.request(resource, index, dir="-")
        m.submodules[f"pin_{name}"] = buffer = io.Buffer("i" if is_button else "o", pin)
        port = getattr(demo, name)
        m.d.comb += port.eq(buffer.i) if is_button else buffer.o.eq(port)
    for index, ball in enumerate(board.pulled_high_pins):
        pull_up_attributes = Attrs(IO_TYPE="LVCMOS33", PULLMODE="UP", DRIVE="4")
        platform.add_resources([Resource("high", index, Pins(ball, dir="o"), pull_up_attributes)])
        m.submodules[f"high_{ball}"] = pin = io.Buffer(
            "o", platform.request("high", index, dir="-")
        )
        m.d.comb += pin.o.eq(1)

    # Amaranth supplies the pins, the clock and the power-on reset. Its build script is not used,
    # as it needs a shell and looks for the tools on the PATH.
    family = board.device.family
    constraints_name = f"top.{family.constraints_format}"
    files = platform.prepare(m, "top").files
    for name in ("top.il", constraints_name):
        (work_directory / name).write_text(files[name], encoding="utf-8")

    netlist = synthesize_netlist("read_rtlil top.il", "top", board.device, work_directory)
    options = [
        f"--{family.constraints_format}",
        constraints_name,
        f"--{family.layout_format}",
        "layout.txt",
    ]
    nextpnr_log = run_nextpnr(board.device, "netlist", work_directory, "board", *options)
    external_tools.run_tool(family.packer, ["layout.txt", "bitstream"], work_directory)
    measurement = count_cells(netlist["modules"]["top"], family, nextpnr_log)
    bitstream = (work_directory / "bitstream").read_bytes()
    return replace(measurement, seed_mhz=parse_routed_mhz(nextpnr_log)), bitstream
