# ruff: noqa: RUF009 (declare_option and include_options return dataclass fields)
"""The complete options of each command: the shared groups, and its own."""

from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

from .declaration import Options, declare_option, include_options
from .option_groups import (
    CircuitOptions,
    EngineOptions,
    HardwareOptions,
    TableOptions,
    TrainingOptions,
)
from .value_types import (
    CALLBACK,
    CYCLE_RANGE,
    FLAG,
    FLOAT,
    INTEGERS,
    PATH,
    TEXT,
    TEXT_LIST,
    ValueType,
    make_number_type,
)

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from concurrent.futures import Executor

    from ..support.output_files import PathLike

MAX_TIME_LIMIT_SECONDS = 1_000_000
MAX_CLOCK_MHZ = 10_000


@dataclass(frozen=True, kw_only=True)
class ProgressOptions(Options):
    progress: Callable[[int, int], None] | None = declare_option(
        "Called as `progress(done, total)` during the run.", CALLBACK, python_only=True
    )


@dataclass(frozen=True, kw_only=True)
class SimulationOutputOptions(Options):
    output: PathLike | None = declare_option("Save the model.", PATH, "MODEL.json", short_flag="-o")
    vcd: PathLike | None = declare_option(
        "Write the waveform, and a GTKWave save file.", PATH, "FILE.vcd"
    )


@dataclass(frozen=True, kw_only=True)
class DemoOptions(Options):
    output: PathLike = declare_option(
        "The output directory.", PATH, "DIR", default="demo", short_flag="-o"
    )
    report: PathLike | None = declare_option(
        "Write a page that replays the training runs.", PATH, "PAGE.html"
    )


@dataclass(frozen=True, kw_only=True)
class GateOptions(SimulationOutputOptions, EngineOptions):
    circuit: CircuitOptions = include_options(CircuitOptions)
    report: PathLike | None = declare_option(
        "Write a page that draws the network.", PATH, "PAGE.html"
    )


@dataclass(frozen=True, kw_only=True)
class TrainOptions(ProgressOptions, SimulationOutputOptions):
    table: TableOptions = include_options(TableOptions)
    training: TrainingOptions = include_options(TrainingOptions)
    report: PathLike | None = declare_option(
        "Write a page that replays the run.", PATH, "PAGE.html"
    )
    trace_cycles: str | range | None = declare_option(
        "Trace only the cycles from A up to B, which is excluded.", CYCLE_RANGE, "A:B"
    )
    keep_trace: bool = declare_option(
        "Keep the waveform in the result's `story`.", FLAG, default=False, python_only=True
    )

    def validate(self) -> None:
        if self.trace_cycles is not None and not (self.vcd or self.report or self.keep_trace):
            raise ValueError("`trace_cycles` limits a trace; add `vcd=FILE` or `report=PAGE.html`")


@dataclass(frozen=True, kw_only=True)
class PredictOptions(EngineOptions):
    circuit: CircuitOptions = include_options(CircuitOptions)
    encoding: str | None = declare_option(
        "The data file's text encoding, such as cp1252.", TEXT, "NAME", default_text="detected"
    )
    output: PathLike | None = declare_option(
        "Write the rows with their results appended.", PATH, "OUT.csv", short_flag="-o"
    )


@dataclass(frozen=True, kw_only=True)
class SweepOptions(ProgressOptions):
    table: TableOptions = include_options(TableOptions)
    training: TrainingOptions = include_options(TrainingOptions)
    input_bits: tuple[int, ...] = declare_option(
        "The input widths to compare.", INTEGERS, "N,N,…", default=(2, 3, 4, 5, 6, 8, 12, 16)
    )
    weight_bits: tuple[int, ...] = declare_option(
        "The weight widths to compare.", INTEGERS, "N,N,…", default=(2, 3, 4, 5, 6, 8, 12)
    )
    output: PathLike | None = declare_option(
        "Save a model of the narrowest pair, trained on all the rows.",
        PATH,
        "MODEL.json",
        short_flag="-o",
    )
    executor: Executor | None = declare_option(
        "Runs the jobs, one for each input width.",
        ValueType("concurrent.futures.Executor"),
        default_text="one process per CPU",
        python_only=True,
    )

    def validate(self) -> None:
        if self.training.layers:
            raise ValueError("sweep compares the widths of a single layer; drop `layers`")


@dataclass(frozen=True, kw_only=True)
class ViewOptions(Options):
    output: PathLike | None = declare_option(
        "Write a self-contained page.", PATH, "PAGE.html", short_flag="-o"
    )
    signals: Sequence[str] = declare_option(
        "Names, scopes or patterns such as real.w*.",
        TEXT_LIST,
        "NAME,…",
        default=(),
        short_flag="-s",
    )
    cycles: str | range | None = declare_option(
        "Show only the cycles from A up to B, which is excluded.", CYCLE_RANGE, "A:B"
    )
    clock: str | None = declare_option(
        "The signal whose rising edges count the cycles.", TEXT, "NAME", default_text="detected"
    )


@dataclass(frozen=True, kw_only=True)
class ExportOptions(Options):
    hardware: HardwareOptions = include_options(HardwareOptions)
    output: PathLike = declare_option(
        "The output directory.", PATH, "DIR", required=True, short_flag="-o"
    )
    clock_mhz: Fraction = declare_option(
        "The clock rate in the constraint file of a clocked module.",
        make_number_type(
            lambda mhz: 0 < mhz <= MAX_CLOCK_MHZ, f"positive and at most {MAX_CLOCK_MHZ:,}"
        ),
        "F",
        default=100,
    )


@dataclass(frozen=True, kw_only=True)
class VerifyOptions(Options):
    hardware: HardwareOptions = include_options(HardwareOptions)
    verilog: PathLike | None = declare_option("Prove this file, not a new export.", PATH, "FILE.v")
    time_limit: float = declare_option(
        "The result is undecided after this many seconds.", FLOAT, "SECONDS", default=60
    )
    assume_reset: bool | None = declare_option(
        "Assume that the module is reset in its first cycle.",
        FLAG,
        default_text="if a register with an asynchronous reset has no initial value",
    )

    def validate(self) -> None:
        if not 0 < self.time_limit <= MAX_TIME_LIMIT_SECONDS:
            raise ValueError(
                f"`time_limit` must be above 0 and at most {MAX_TIME_LIMIT_SECONDS:,} s; "
                f"got {self.time_limit:g}"
            )


@dataclass(frozen=True, kw_only=True)
class SynthOptions(Options):
    hardware: HardwareOptions = include_options(HardwareOptions)
    target: str = declare_option(
        "The device or board.",
        TEXT,
        "ice40-hx8k|ecp5-25k|ecp5-85k|icebreaker|ulx3s",
        required=True,
    )
    output: PathLike | None = declare_option(
        "Keep the tools' files and logs in this directory.", PATH, "DIR", short_flag="-o"
    )
