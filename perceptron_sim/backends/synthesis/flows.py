# amaranth: UnusedElaboratable=no
"""The complete tool flow for a device or a board, including its output files."""

import shlex
import shutil
from dataclasses import fields
from itertools import pairwise
from pathlib import Path
from typing import Any

from perceptron_hdl import Learner
from perceptron_hdl.bus import BusLearner

from ...simulation.throughput import measure_samples_per_cycle
from ...support import external_tools
from ...support.output_files import OutputTransaction
from ..verilog.verilog_module import VerilogModule
from .board_bitstream import build_demo_bitstream
from .measurement import Measurement, measure_module
from .size_limits import check_size, suggest_size_reductions
from .synthesis_results import BoardDemoInfo, SynthResult, Throughput
from .targets import BOARDS, DEVICES

MISTAKE_RATES = (0, 0.1, 0.5)


def synthesize_for_device(
    module: VerilogModule, target: str, output_directory: Path | None, files: OutputTransaction
) -> SynthResult:
    """Measure ``module`` on ``target``. Keep the Verilog and logs in any ``output_directory``."""
    name, component = module.name, module.component
    unwrapped = Learner(component.core) if isinstance(component, BusLearner) else component
    check_size(unwrapped, target)
    verilog = module.render()
    if output_directory:
        files.write_text(output_directory / f"{name}.v", verilog)
    with external_tools.create_work_directory() as work_directory:
        measurement = measure_module(verilog, name, target, work_directory=work_directory)
        if output_directory:
            _copy_logs(work_directory, output_directory / f"{name}_{target}", files)

    larger_target = dict(pairwise(DEVICES)).get(target)
    throughput = []
    if isinstance(component, Learner) and measurement.fmax_mhz:
        for mistake_rate in MISTAKE_RATES:
            samples_per_cycle = measure_samples_per_cycle(component, mistake_rate)
            throughput.append(
                Throughput(
                    mistake_rate, samples_per_cycle, samples_per_cycle * measurement.fmax_mhz * 1e6
                )
            )
    return _create_result(
        measurement,
        files,
        module=name,
        target=target,
        samples_per_second=throughput[1].samples_per_second if throughput else None,
        throughput=tuple(throughput),
        advice=None
        if measurement.fits
        else f"Try {suggest_size_reductions(unwrapped, larger_target)}.",
    )


def synthesize_for_board(
    table: str, target: str, stem: Path, files: OutputTransaction
) -> SynthResult:
    """Build the demo that learns ``table``, as the file ``STEM_TARGET`` plus its extension."""
    board = BOARDS[target]
    path = Path(f"{stem}_{target}.{board.bitstream_extension}")
    temporary_path = files.create_temporary_file(path)
    with external_tools.create_work_directory() as work_directory:
        measurement, bitstream = build_demo_bitstream(
            [int(y) for y in table], board, work_directory
        )
        temporary_path.write_bytes(bitstream)
        _copy_logs(work_directory, path.with_suffix(""), files)
    demo = BoardDemoInfo(
        table,
        learnable=table not in ("0110", "1001"),
        controls={name: marking for name, (_, _, marking) in board.pins.items()},
        load=f"{board.load_command} {shlex.quote(str(path))}",
    )
    return _create_result(
        measurement, files, module=stem.name, target=target, bitstream=str(path), demo=demo
    )


def _copy_logs(work_directory: Path, log_directory: Path, files: OutputTransaction) -> None:
    for path in [work_directory / "netlist.json", *sorted(work_directory.glob("*.log"))]:
        shutil.copyfile(path, files.create_temporary_file(log_directory / path.name))


def _create_result(
    measurement: Measurement, files: OutputTransaction, **other_fields: Any
) -> SynthResult:
    measured = {
        field.name: getattr(measurement, field.name) for field in fields(measurement) if field.init
    }
    return SynthResult(**measured, **other_fields, files=files.targets)
