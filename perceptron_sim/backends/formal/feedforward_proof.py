"""Proofs that a module equals a circuit without registers, through any pipeline stages."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from ...logic.aig import FALSE, TRUE, Literal
from ...support.text_formatting import format_count
from ..verilog.fixed_module import FixedModule
from .abc_solver import Deadline, find_satisfying_assignment
from .cell_netlist import CellNetlist, Net
from .combinational_proof import CombinationalProof
from .port_binding import drive_inputs, read_outputs
from .reset_model import ResetModel
from .time_frames import TimeFrames
from .verify_result import VerifyResult
from .word_arithmetic import Word, WordArithmetic


class FeedforwardProof(CombinationalProof):
    """Checks that the outputs are the circuit's for the inputs of ``latency`` cycles before.

    The module is unrolled from an arbitrary state, so what holds in cycle ``latency`` holds in
    every later cycle. A separate check shows that a cycle with ``enable`` low changes nothing.
    """

    def __init__(
        self,
        netlist: CellNetlist,
        module: FixedModule,
        deadline: Deadline,
        resets: ResetModel | None = None,
    ) -> None:
        self.netlist, self.module, self.deadline = netlist, module, deadline
        self.resets = resets or ResetModel()
        self.has_asynchronous_reset = module.valid and self.resets.is_rst_asynchronous(netlist)
        self.arithmetic, latency = WordArithmetic(), module.latency
        self.aig = self.arithmetic.aig
        self.state: defaultdict[Net, Literal] = defaultdict(self.aig.add_variable)
        frames = self._create_frames()
        # An asynchronous reset may clear the data registers too, so it is held low here.
        reset = FALSE if self.has_asynchronous_reset else None
        samples = [self._drive_cycle(frames, cycle, reset=reset) for cycle in range(latency + 1)]
        y = read_outputs(frames, module, latency)
        later_input_bits = (bit for sample in samples[1:] for word in sample for bit in word)
        self.delay_text = format_count(latency, "cycle")
        super().__init__(
            frames,
            module.circuit,
            samples[0],
            y,
            initial_values={
                bit: netlist.initial_values[net]
                for net, bit in self.state.items()
                if net in netlist.initial_values
            },
            other_cycle_variables={*self.state.values(), *later_input_bits},
            timing_message=f"does not depend only on the inputs {self.delay_text} before",
        )

    def compute_verdict(self) -> VerifyResult:
        result = super().compute_verdict()
        if result.result != "proved" or not self.module.latency:
            return result
        properties = [
            f"from cycle {self.module.latency} on, the outputs are the model's for the inputs "
            f"{self.delay_text} before, with a new sample in every cycle"
        ]
        faults: list[tuple[Literal, str]] = []
        if self.module.valid:
            faults += self._generate_valid_faults()
            properties.append(
                f"out_valid is in_valid {self.delay_text} later, and is low until then after "
                "power-up or reset"
            )
        if self.module.enable:
            faults += self._generate_enable_faults()
            properties.append("while enable is low, every stage holds and the cycle does not count")
        for fault, reason in faults:
            if find_satisfying_assignment(self.aig, fault, self.deadline) is not None:
                return VerifyResult(result="refuted", reason=reason)
        assumptions = []
        if self.has_asynchronous_reset:
            assumptions.append(
                "rst is asynchronous, so outputs are not compared while it is high, nor the data "
                "of samples that it discards"
            )
        return replace(result, properties=tuple(properties), assumptions=tuple(assumptions))

    def _create_frames(self, get_state: Callable[[Net], Literal] | None = None) -> TimeFrames:
        get_state = get_state or self.state.__getitem__
        return TimeFrames(self.netlist, self.arithmetic, self.deadline, get_state)

    def _drive_cycle(
        self,
        frames: TimeFrames,
        cycle: int,
        *,
        x: list[Word] | None = None,
        enable: Literal | None = TRUE,
        valid: Literal | None = None,
        reset: Literal | None = None,
    ) -> list[Word]:
        """Drive every input in ``cycle``, with new variables where None. Return the words ``x``."""
        circuit, module = self.module.circuit, self.module
        x = x or [self.aig.add_variables(x_format.width) for x_format in circuit.input_formats]
        drive_inputs(frames, module, x, cycle)
        controls = {"enable": enable} if module.enable else {}
        controls |= {"in_valid": valid, "rst": reset} if module.valid else {}
        for port, bit in controls.items():
            frames.drive_input(port, [self.aig.add_variable() if bit is None else bit], cycle)
        return x

    def _generate_valid_faults(self) -> Iterator[tuple[Literal, str]]:
        """Yield a literal and a message for each way in which ``out_valid`` can be wrong."""
        aig, latency = self.aig, self.module.latency
        frames, in_valid = self._create_frames(), aig.add_variable()
        resets = aig.add_variables(latency + 1)
        if self.has_asynchronous_reset:
            resets[-1] = FALSE
        for cycle, reset in enumerate(resets):
            self._drive_cycle(frames, cycle, valid=None if cycle else in_valid, reset=reset)
        expected = aig.and_(in_valid, self.arithmetic.reduce_or(resets[:-1]) ^ 1)
        yield (
            self.arithmetic.xor(expected, *frames.read_output("out_valid", latency)),
            f"out_valid is not in_valid, {self.delay_text} later",
        )

        def build_early_result(frames: TimeFrames, first_cycle: int) -> Literal:
            cycles = range(first_cycle, first_cycle + latency)
            for cycle in cycles:
                self._drive_cycle(frames, cycle)
            return self.arithmetic.reduce_or(
                frames.read_output("out_valid", cycle)[0] for cycle in cycles
            )

        frames = self._create_frames()
        self._drive_cycle(frames, 0, enable=None, reset=TRUE)
        yield build_early_result(frames, 1), "reset leaves a result valid"
        if not self.resets.power_up_inputs:
            initial_values = self.netlist.initial_values
            frames = self._create_frames(lambda net: initial_values.get(net, self.state[net]))
            yield (
                build_early_result(frames, 0),
                "out_valid can be high after power-up; start the valid bits at 0, or give "
                "--assume-reset if the module is always reset first",
            )

    def _generate_enable_faults(self) -> Iterator[tuple[Literal, str]]:
        """Yield a literal and a message for each effect that a disabled cycle must not have."""
        arithmetic, module = self.arithmetic, self.module
        reset = FALSE if self.has_asynchronous_reset else None
        enabled, disabled, resetting = (self._create_frames() for _ in range(3))
        self._drive_cycle(enabled, 0, reset=FALSE)
        self._drive_cycle(disabled, 0, enable=FALSE, reset=FALSE)
        self._drive_cycle(resetting, 0, enable=FALSE, reset=reset)
        changes = [
            arithmetic.xor(disabled.read_net(net, 1), self.state[net])
            # Yosys also makes flip-flops, which nothing reads, for the locals of a function.
            for net in self.netlist.find_observable_registers()
        ]
        changes += [
            arithmetic.compare_not_equal(frames.read_output(port), enabled.read_output(port), False)
            for frames in (disabled, resetting)
            for port in self.netlist.outputs
        ]
        yield (
            arithmetic.reduce_or(changes),
            "a register or an output can change while enable is low",
        )
        if not module.valid:
            return

        # A reset in the disabled cycle must not affect the data that are still in the pipeline.
        changes = []
        for cycle in range(1, module.latency + 1):
            x = self._drive_cycle(disabled, cycle, valid=FALSE, reset=FALSE)
            self._drive_cycle(resetting, cycle, x=x, valid=FALSE, reset=FALSE)
            expected = read_outputs(disabled, module, cycle)
            pairs = zip(read_outputs(resetting, module, cycle), expected, strict=True)
            changes += [arithmetic.compare_not_equal(*pair, False) for pair in pairs]
        yield arithmetic.reduce_or(changes), "reset changes more than the valid bits"
