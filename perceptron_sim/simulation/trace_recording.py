"""Sends the trace of a run to a VCD with its GTKWave save file, to memory, or to both."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from ..model.code_arrays import Array
from ..support.output_files import OutputTransaction, PathLike, is_stream
from .waves.gtkwave import is_saved_by_gtkwave, render_save_file
from .waves.trace_variables import UNBOUNDED_STOP, Variable
from .waves.vcd_writer import VcdWriter
from .waves.waveform_recorder import WaveformRecorder


class Recording:
    """A context manager that records the range ``cycles`` of a run.

    The trace is written to ``vcd`` through ``files``, and stored in ``recorder`` if
    ``keep_in_memory`` is set. A recording with neither destination is falsy.
    """

    def __init__(
        self,
        files: OutputTransaction,
        vcd: PathLike | None,
        *,
        keep_in_memory: bool = False,
        cycles: range = range(UNBOUNDED_STOP),
    ) -> None:
        self.cycles = cycles
        self.recorder: WaveformRecorder | None = None
        self._vcd, self._keep_in_memory = vcd, keep_in_memory
        self._writer: VcdWriter | None = None
        self._file = None if vcd is None else files.create_temporary_file(vcd).open("wb")
        self.is_piped = vcd is not None and is_stream(vcd)
        self._save_file_path: Path | None = None
        if vcd is not None and not self.is_piped:
            save_file = Path(vcd).with_suffix(".gtkw")
            if not is_saved_by_gtkwave(save_file):
                self._save_file_path = files.create_temporary_file(save_file)

    def __bool__(self) -> bool:
        return self._keep_in_memory or self._vcd is not None

    def begin_trace(self, variables: Sequence[Variable]) -> None:
        """Start a trace of ``variables`` that replaces any earlier one. A pipe allows only one."""
        self.recorder = WaveformRecorder(variables) if self._keep_in_memory else None
        if self._file and self._writer:
            self._file.seek(0)
            self._file.truncate()
        if self._file:
            self._writer = VcdWriter(self._file, variables)
        if self._save_file_path and self._vcd:
            self._save_file_path.write_bytes(
                render_save_file(Path(self._vcd).name, variables).encode()
            )

    def write(self, first_cycle: int, columns: Sequence[Array]) -> None:
        """Append ``columns``, one per variable, whose first row is the cycle ``first_cycle``."""
        for sink in (self._writer, self.recorder):
            if sink:
                sink.write(first_cycle, columns)

    def validate_cycle_range(self, cycle_count: int) -> None:
        """Raise ``ValueError`` if ``cycles`` starts after a run of ``cycle_count`` cycles ended."""
        if self and cycle_count <= self.cycles.start:
            raise ValueError(
                f"the run ended before cycle {self.cycles.start:,}; "
                "give `trace_cycles` an earlier start"
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        if self._writer:
            self._writer.close()
        if self._file:
            self._file.close()
