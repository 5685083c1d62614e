"""The result types of ``synth``."""

from dataclasses import dataclass

from ...support.result_repr import add_repr_methods
from .measurement import Measurement


@dataclass(frozen=True)
class Throughput:
    """A learner's throughput when the fraction ``mistake_rate`` of its samples are mistakes."""

    mistake_rate: float
    samples_per_cycle: float
    samples_per_second: float


@dataclass(frozen=True)
class BoardDemoInfo:
    """The demo's truth ``table``, the board's label for each control, and the ``load`` command."""

    table: str
    learnable: bool
    controls: dict[str, str]
    load: str


@add_repr_methods("module", "target", "fits", "luts", "flip_flops", "fmax_mhz")
@dataclass(frozen=True, kw_only=True)
class SynthResult(Measurement):
    """A measurement, with a learner's throughput or a board's bitstream.

    ``samples_per_second`` is at a mistake rate of 0.1. ``advice`` is for an oversized design.
    """

    module: str
    target: str
    samples_per_second: float | None = None
    throughput: tuple[Throughput, ...] = ()
    advice: str | None = None
    bitstream: str | None = None
    demo: BoardDemoInfo | None = None
    files: tuple[str, ...] = ()
