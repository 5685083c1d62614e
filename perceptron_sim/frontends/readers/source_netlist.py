"""Named signals as a source file defines them, and the checks common to all formats."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from typing import Protocol

from perceptron_hdl.circuit import Register
from perceptron_hdl.feature_maps import MAX_INPUTS

from ...data.cell_parsing import quote_text
from ...logic.aig import Aig
from ...logic.mapping import MAX_GATES
from ...support.output_files import PathLike
from ...support.text_formatting import escape_unprintable

MAX_SIGNALS = 200_000
MAX_PORTS = MAX_INPUTS
MAX_NESTING_DEPTH = 50  # of block and subcircuit instances
GATE_LIMIT_MESSAGE = f"the logic passes the limit of {MAX_GATES:,} two-input gates"
_MAX_UNTRIMMED_GATES = 4 * MAX_GATES  # includes logic that no output depends on
_MAX_LOOP_NAMES = 6


class HasInputs(Protocol):
    """A definition of a signal in terms of other signals."""

    @property
    def inputs(self) -> Sequence[str]: ...


class LineError(ValueError):
    """An error on a line of the source. The caller adds the file's name."""

    def __init__(self, line: int, problem: str, *, unit: str = "line") -> None:
        super().__init__(f"{unit} {line}: {escape_unprintable(problem)}")


@contextmanager
def annotate_errors_with_line(line: int) -> Iterator[None]:
    """Prefix the message of a ``ValueError`` with ``line``, unless it already has a line."""
    try:
        yield
    except LineError:
        raise
    except ValueError as error:
        raise LineError(line, str(error)) from None


@contextmanager
def annotate_errors_with_path(path: PathLike) -> Iterator[None]:
    """Prefix the message of a ``ValueError`` with ``path``, unless it starts with that path."""
    try:
        yield
    except ValueError as error:
        if str(error).startswith(str(path)):
            raise
        separator = "," if isinstance(error, LineError) else ":"
        raise ValueError(f"{escape_unprintable(str(path))}{separator} {error}") from None


class SourceNetlist[D: HasInputs]:
    """Inputs, outputs and the definition of every other signal, in any order.

    Attributes
    ----------
    outputs
        The signal that drives each output.
    lines
        The line that defines each signal.
    labels
        A signal's name in messages and in the circuit, where it differs from its key.
    undefined_errors, loop_errors
        A more specific error to raise if a signal is read but undefined, or is part of a loop.
    """

    def __init__(self) -> None:
        self.inputs: list[str] = []
        self.outputs: dict[str, str] = {}
        self.definitions: dict[str, D | Register] = {}
        self.lines: dict[str, int] = {}
        self.labels: dict[str, str] = {}
        self.undefined_errors: dict[str, LineError] = {}
        self.loop_errors: dict[str, LineError] = {}
        self._output_lines: dict[str, int] = {}

    def get_label(self, signal: str) -> str:
        return self.labels.get(signal, signal)

    def add_input(self, signal: str, line: int) -> None:
        self._declare_signal(signal, line)
        self.inputs.append(signal)
        check_port_count(len(self.inputs), line)

    def add_output(self, name: str, line: int, signal: str | None = None) -> None:
        """Add the output ``name``, driven by ``signal`` or else by the signal of that name."""
        if name in self.outputs:
            raise LineError(line, f"the output {quote_text(name)} is listed twice")
        self.outputs[name], self._output_lines[name] = signal or name, line
        check_port_count(len(self.outputs), line)

    def define_signal(self, signal: str, line: int, definition: D | Register) -> None:
        self._declare_signal(signal, line)
        self.definitions[signal] = definition

    def _declare_signal(self, signal: str, line: int) -> None:
        if signal in self.lines:
            raise make_multiple_drivers_error(
                self.get_label(signal), self.lines[signal], line, signal in self.definitions
            )
        self.lines[signal] = line
        check_signal_count(len(self.lines), line)

    @property
    def registers(self) -> list[Register]:
        return [
            definition
            for definition in self.definitions.values()
            if isinstance(definition, Register)
        ]

    def iter_levels(self) -> Iterator[dict[str, D]]:
        """Yield groups of definitions that read only inputs, registers and earlier groups."""
        self._check_drivers()
        logic = {
            signal: definition
            for signal, definition in self.definitions.items()
            if not isinstance(definition, Register)
        }
        graph = TopologicalSorter[str](dict.fromkeys(logic, ()))
        for signal, definition in logic.items():
            graph.add(signal, *(operand for operand in definition.inputs if operand in logic))
        try:
            graph.prepare()
        except CycleError as error:
            raise self._make_loop_error(error.args[1][1:]) from None
        while ready := graph.get_ready():
            yield {signal: logic[signal] for signal in ready}
            graph.done(*ready)

    def _check_drivers(self) -> None:
        if not self.outputs:
            raise ValueError("the circuit has no output")
        for signal, definition in self.definitions.items():
            for operand in definition.inputs:
                if operand not in self.lines:
                    label = self.get_label(operand)
                    name = quote_text(label) if label else "an internal signal"
                    error = LineError(
                        self.lines[signal], f"{name} is neither an input nor assigned"
                    )
                    raise self.undefined_errors.get(operand, error)
        for name, signal in self.outputs.items():
            if signal not in self.lines:
                problem = f"the output {quote_text(name)} is never assigned"
                raise LineError(self._output_lines[name], problem)

    def _make_loop_error(self, signals: list[str]) -> LineError:
        for signal in signals:
            if signal in self.loop_errors:
                return self.loop_errors[signal]
        first = min(range(len(signals)), key=lambda index: self.lines[signals[index]])
        names = [self.get_label(signal)[:40] for signal in signals[first:] + signals[:first]]
        names = [*dict.fromkeys(filter(None, names))] or ["a signal"]
        if len(names) > _MAX_LOOP_NAMES:
            names[_MAX_LOOP_NAMES:] = ["..."]
        path = [*names, names[0]]
        return LineError(
            self.lines[signals[first]],
            f"{' -> '.join(path)} is a loop with no register; every loop must pass through one",
        )


def make_multiple_drivers_error(
    name: str, first_line: int, line: int, assigned: bool = True
) -> LineError:
    """Return the error for a second driver of ``name``. The first is ``assigned``, or an input."""
    if assigned:
        first_line, line = sorted((first_line, line))
        return LineError(
            line, f"{quote_text(name)} is assigned twice, here and on line {first_line}"
        )
    return LineError(
        line, f"{quote_text(name)} already has a value, as an input on line {first_line}"
    )


def check_gate_count(logic: Aig) -> None:
    if len(logic.gates) > _MAX_UNTRIMMED_GATES:
        raise ValueError(GATE_LIMIT_MESSAGE)


def check_signal_count(count: int, line: int) -> None:
    if count > MAX_SIGNALS:
        raise LineError(line, f"the circuit passes the limit of {MAX_SIGNALS:,} signals")


def check_port_count(count: int, line: int) -> None:
    if count > MAX_PORTS:
        problem = f"the circuit passes the limit of {MAX_PORTS:,} inputs and as many outputs"
        raise LineError(line, problem)
